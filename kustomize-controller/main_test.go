package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/eventserver"
	"github.com/winchcd/winch/internal/render"
	"github.com/winchcd/winch/internal/testenv"
)

const (
	shardLabel = "sharding.fluxcd.io/key"
	author     = "Ann <ann@example.com>"
)

var (
	env    *testenv.Env
	shared *controlplane.Controller
	// forwarded has the events of every controller that a test does not point elsewhere.
	forwarded *eventserver.Server
)

func TestMain(m *testing.M) {
	render.RunIfWorker()
	testenv.ExecMain(main)
	// The tests mostly wait, so more of them can run at once than there are cores.
	_ = flag.Set("test.parallel", "8")
	testenv.Main(m, controlplane.Options{Audit: true}, func(e *testenv.Env) (err error) {
		env, forwarded = e, eventserver.Start()
		shared, err = e.StartShared(controlplane.ControllerOptions{
			Name: "kustomize-controller", Args: []string{"--watch-label-selector=!" + shardLabel, "--concurrent=8", forwarded.Flag()},
		})
		return err
	})
}

// files maps paths to content. In content, @ns@ stands for the test's namespace.
type files map[string]string

// fixture is a namespace with a GitRepository named repo, whose artifacts the test serves itself.
type fixture struct {
	testenv.Objects
	// shard is set once the test has a controller of its own.
	shard string

	server    *httptest.Server
	artifacts sync.Map
	commits   int
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	f := &fixture{Objects: env.Objects(t, env.Namespace(t))}
	f.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := f.artifacts.Load(r.URL.Path)
		if tarball, found := body.([]byte); found {
			_, _ = w.Write(tarball)
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(f.server.Close)
	f.Apply(`{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: repo},
  spec: {interval: 1h, url: "https://git.example.com/repo.git"}}`)
	return f
}

// ownController runs a controller for the Kustomizations that f makes from now on. Its user is f.NS.
func (f *fixture) ownController(options controlplane.ControllerOptions) *controlplane.Controller {
	f.Helper()
	f.shard, options.Name = f.NS, f.NS
	options.Args = append([]string{"--watch-label-selector=" + shardLabel + "=" + f.NS, forwarded.Flag()}, options.Args...)
	return env.RunController(f.T, options)
}

func flags(args ...string) controlplane.ControllerOptions {
	return controlplane.ControllerOptions{Args: args}
}

// publish makes tree the source's artifact, at a new revision, which it returns.
func (f *fixture) publish(tree files) string {
	f.Helper()
	return f.publishAs(f.tarball(tree), func(*meta.Artifact) {})
}

func (f *fixture) publishAs(tarball []byte, edit func(*meta.Artifact)) string {
	f.Helper()
	artifact := f.serve(tarball)
	edit(artifact)
	f.advertise("GitRepository", "repo", artifact)
	return artifact.Revision
}

// serve makes an artifact at a new revision.
func (f *fixture) serve(tarball []byte) *meta.Artifact {
	f.commits++
	path := fmt.Sprintf("/%d.tar.gz", f.commits)
	f.artifacts.Store(path, tarball)
	return &meta.Artifact{
		Path: path, URL: f.server.URL + path, Revision: fmt.Sprintf("main@sha1:%040x", f.commits),
		Digest: fmt.Sprintf("sha256:%x", sha256.Sum256(tarball)), LastUpdateTime: metav1.Now(),
		Metadata: map[string]string{meta.CommitSubjectKey: fmt.Sprint("Commit ", f.commits), meta.CommitAuthorKey: author},
	}
}

// advertise puts an artifact in a source's status.
func (f *fixture) advertise(kind, name string, artifact *meta.Artifact) {
	f.Helper()
	source := f.Exists(kind, name)
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(artifact)
	f.Must(errors.Join(err, unstructured.SetNestedField(source.Object, fields, "status", "artifact")))
	f.Must(env.Client.Status().Update(f.Context(), source))
}

func (f *fixture) tarball(tree files, extra ...*tar.Header) []byte {
	f.Helper()
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(tree)) {
		content := f.Expand(tree[name])
		f.Must(archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(content))}))
		_, err := archive.Write([]byte(content))
		f.Must(err)
	}
	for _, header := range extra {
		f.Must(archive.WriteHeader(header))
	}
	f.Must(archive.Close())
	f.Must(zipped.Close())
	return packed.Bytes()
}

// configMap returns the manifest of a ConfigMap whose key "value" holds value.
func configMap(name, value string) string { return markedConfigMap(name, value, "") }

func markedConfigMap(name, value, metadata string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s, namespace: '@ns@', %s}\ndata:\n  value: %q\n", name, metadata, value)
}

func deployment(name, image string) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s, namespace: "@ns@"}
spec:
  replicas: 1
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec: {containers: [{name: app, image: %[2]q, ports: [{containerPort: 80}]}]}
`, name, image)
}

const widgetKind = "Widget.v1.@ns@.example.com"

// widgetCRD defines Widget in a group of the test's own, and keeps any field.
const widgetCRD = `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.@ns@.example.com}
spec:
  group: "@ns@.example.com"
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

func widget(name string) string {
	return fmt.Sprintf("---\napiVersion: '@ns@.example.com/v1'\nkind: Widget\nmetadata: {name: %s, namespace: '@ns@'}\nspec: {size: 1}\n", name)
}

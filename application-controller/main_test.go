package main

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/eventserver"
	"github.com/winchcd/winch/internal/gitserver"
	"github.com/winchcd/winch/internal/render"
	"github.com/winchcd/winch/internal/testenv"
)

const controlNamespace = argov1.DefaultControlNamespace

var (
	env    *testenv.Env
	shared *controlplane.Controller
	git    *gitserver.Server
	// forwarded has the events of every application-controller.
	forwarded *eventserver.Server
	// quickFlags have commits noticed without a refresh.
	quickFlags = []string{"--poll-interval=1s", "--min-retry-delay=50ms"}
)

func TestMain(m *testing.M) {
	render.RunIfWorker()
	testenv.ExecMain(main)
	// The tests mostly wait, so more of them can run at once than there are cores.
	_ = flag.Set("test.parallel", "8")
	// Deletions need the first two, and the third shows that it has started. No other runs, so a test sets the status of its workloads itself.
	options := controlplane.Options{
		Audit: true, ControllerManager: true, ControllerManagerFlags: []string{"--controllers=garbage-collector-controller,namespace-controller,serviceaccount-controller"},
	}
	testenv.Main(m, options, func(e *testenv.Env) error {
		env, forwarded = e, eventserver.Start()
		root, err := controlplane.ProjectRoot()
		if err != nil {
			return err
		}
		if git, err = gitserver.Start(gitserver.Options{Dir: filepath.Join(e.Dir, "git")}); err != nil {
			return err
		}
		if err := e.Apply(context.Background(), []byte("{apiVersion: v1, kind: Namespace, metadata: {name: "+controlNamespace+"}}")); err != nil {
			return err
		}
		_, err = e.StartShared(controlplane.ControllerOptions{
			Name: "source-controller", Binary: filepath.Join(root, "bin", "source-controller"), Storage: true, Args: []string{"--concurrent=8", "--min-retry-delay=50ms"},
		})
		if err != nil {
			return fmt.Errorf("%w; 'make controllers' builds it", err)
		}
		shared, err = e.StartShared(controlplane.ControllerOptions{Name: "application-controller", Args: append(slices.Clone(quickFlags), forwarded.Flag())})
		return err
	})
}

type (
	application = argov1.Application
	// files maps paths to content.
	files map[string]string
)

// fixture is a destination namespace and a Git repository. In text, @ns@ stands for that namespace, @repo@ for the
// repository's URL and @control@ for the control namespace. Tests share that one, so names there start with @ns@.
type fixture struct {
	testenv.Objects
	// control has the objects of the control namespace. Its @ns@ is that namespace, so expand names first.
	control testenv.Objects
	repo    *gitserver.Repo
	tree    files
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	f := &fixture{
		Objects: env.Objects(t, env.Namespace(t)),
		control: env.Objects(t, controlNamespace),
	}
	var err error
	f.repo, err = git.NewRepo(f.NS)
	f.Must(err)
	t.Cleanup(f.calm)
	return f
}

// ownController runs a controller with a control namespace of its own, which f uses from now on. Its user is f.NS.
func (f *fixture) ownController(args ...string) *controlplane.Controller {
	f.Helper()
	f.control.NS = env.Namespace(f.T)
	return f.startController(args...)
}

// startController runs a controller for the control namespace that f has.
func (f *fixture) startController(args ...string) *controlplane.Controller {
	f.Helper()
	return env.RunController(f.T, controlplane.ControllerOptions{
		Name: f.NS, Args: slices.Concat(quickFlags, []string{"--control-namespace=" + f.control.NS, forwarded.Flag()}, args),
	})
}

// name returns what an object of this test is called in the control namespace.
func (f *fixture) name(short string) string { return f.NS + "-" + short }

// commit makes tree the whole of the repository, and returns the commit.
func (f *fixture) commit(tree files) string {
	f.Helper()
	f.Must(f.repo.Delete(slices.Collect(maps.Keys(f.tree))...))
	f.tree = files{}
	for path, content := range tree {
		f.tree[path] = f.text(content)
	}
	commit, err := f.repo.Publish("A change", f.tree)
	f.Must(err)
	return commit
}

// declare applies YAML documents to the control namespace.
func (f *fixture) declare(manifests string) {
	f.Helper()
	f.control.Apply(f.text(manifests))
}

// app creates or replaces an Application. spec is YAML whose fields replace the
// defaults: the repository's folder "app", synced to the namespace with prune and selfHeal.
func (f *fixture) app(short, spec string, finalizers ...string) {
	f.Helper()
	f.declare(f.appManifest(short, spec, finalizers...))
}

func (f *fixture) appManifest(short, spec string, finalizers ...string) string {
	f.Helper()
	var fields, given map[string]any
	f.Must(yaml.Unmarshal([]byte(f.text(`{project: default, source: {repoURL: "@repo@", path: app},
  destination: {server: "https://kubernetes.default.svc", namespace: "@ns@"}, syncPolicy: {automated: {prune: true, selfHeal: true}}}`)), &fields))
	f.Must(yaml.Unmarshal([]byte(f.text(spec)), &given))
	maps.Copy(fields, given)
	maps.DeleteFunc(fields, func(_ string, value any) bool { return value == nil })
	object := f.control.Ref(argov1.ApplicationKind, f.name(short))
	object.SetFinalizers(finalizers)
	object.Object["spec"] = fields
	manifest, err := yaml.Marshal(object.Object)
	f.Must(err)
	return "---\n" + string(manifest)
}

func (f *fixture) text(text string) string {
	return strings.NewReplacer("@repo@", f.repo.URL, "@control@", f.control.NS).Replace(f.Expand(text))
}

// calm stops the polling of a finished test's repository.
func (f *fixture) calm() {
	var list sourcev1.GitRepositoryList
	ctx := context.WithoutCancel(f.Context())
	f.Must(env.Client.List(ctx, &list, client.InNamespace(f.control.NS)))
	for _, source := range list.Items {
		if source.Spec.URL == f.repo.URL {
			f.Must(client.IgnoreNotFound(env.Client.Patch(ctx, &source, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"suspend":true}}`)))))
		}
	}
}

// configMap returns the manifest of a ConfigMap whose key "value" holds value. Each annotation is "key: value".
func configMap(name, value string, annotations ...string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, annotations: {%s}}, data: {value: %q}}\n",
		name, strings.Join(annotations, ", "), value)
}

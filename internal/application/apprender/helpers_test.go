package apprender

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/render"
	"github.com/winchcd/winch/internal/testenv"
)

var engine *render.Renderer

func TestMain(m *testing.M) {
	render.RunIfWorker()
	engine = render.New(render.Options{})
	defer engine.Close()
	m.Run()
}

const commit = "0123456789abcdef0123456789abcdef01234567"

// tree maps paths to file contents.
type tree map[string]string

func (files tree) with(more tree) tree {
	all := maps.Clone(files)
	maps.Copy(all, more)
	return all
}

func (files tree) in(folder string) tree {
	moved := tree{}
	for name, content := range files {
		moved[folder+"/"+name] = content
	}
	return moved
}

func (files tree) write(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

// artifact has a folder for its URL.
func (files tree) artifact(t *testing.T) meta.ArtifactReference {
	t.Helper()
	dir := files.write(t)
	snapshot, err := artifact.FromDir(dir)
	must(t, err)
	defer snapshot.Release()
	return meta.ArtifactReference{URL: dir, Digest: snapshot.Digest(), Revision: "main@sha1:" + commit}
}

// app is the Application "web", bound for the namespace "prod", with a Renderer of its own.
type app struct {
	Request
	t        *testing.T
	renderer *Renderer
	opened   int
}

func newApp(t *testing.T, source string, files tree) *app {
	t.Helper()
	a := &app{t: t, renderer: New(engine)}
	a.ControlNamespace = "argocd"
	a.App = &argov1.Application{ObjectMeta: metav1.ObjectMeta{Name: "web", Namespace: "argocd"}}
	a.App.Spec.Destination.Namespace = "prod"
	a.Open = func(_ context.Context, ref meta.ArtifactReference) (*artifact.Artifact, error) {
		a.opened++
		return artifact.FromDir(ref.URL)
	}
	return a.and(source, files)
}

// and adds a source, which is given as YAML.
func (a *app) and(source string, files tree) *app {
	a.t.Helper()
	spec := argov1.Source{RepoURL: "https://git.example.com/repo.git"}
	must(a.t, yaml.UnmarshalStrict([]byte(source), &spec))
	a.Inputs.Sources = append(a.Inputs.Sources, spec)
	a.Inputs.Artifacts = append(a.Inputs.Artifacts, files.artifact(a.t))
	return a
}

func (a *app) try() (*Result, error) { return a.renderer.Render(a.t.Context(), "key", a.Request) }

func (a *app) render() *Result {
	a.t.Helper()
	result, err := a.try()
	must(a.t, err)
	return result
}

// afresh renders as another process would.
func (a *app) afresh() *Result {
	a.t.Helper()
	result, err := New(engine).Render(a.t.Context(), "key", a.Request)
	must(a.t, err)
	return result
}

func (a *app) fails(parts ...string) {
	a.t.Helper()
	_ = a.failure(parts...)
}

func (a *app) failure(parts ...string) error {
	a.t.Helper()
	result, err := a.try()
	if err == nil || result != nil {
		a.t.Fatalf("got %v, %v; want only an error with %q", result, err, parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			a.t.Errorf("the error lacks %q: %v", part, err)
		}
	}
	return err
}

func (a *app) isUnsupported(what string) {
	a.t.Helper()
	failure := lifecycle.AsFailure(a.failure(what))
	equal(a.t, failure.Reason, meta.UnsupportedReason)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// names lists a result's objects in order, with spaces between.
func names(result *Result) string {
	var list []string
	for _, m := range result.Manifests {
		list = append(list, m.ID.Name)
	}
	return strings.Join(list, " ")
}

func objectsOf(t *testing.T, result *Result) []map[string]any {
	t.Helper()
	objects := make([]map[string]any, len(result.Manifests))
	for i, m := range result.Manifests {
		must(t, json.Unmarshal(m.JSON, &objects[i]))
	}
	return objects
}

// dataOf returns the first object's data.
func dataOf(t *testing.T, result *Result) map[string]any {
	t.Helper()
	return table(objectsOf(t, result)[0]["data"])
}

// sameObjects compares a result with a tool's output, in any order.
func sameObjects(t *testing.T, result *Result, stream string) {
	t.Helper()
	var want []map[string]any
	for decoder := kubeyaml.NewYAMLToJSONDecoder(strings.NewReader(stream)); ; {
		var object map[string]any
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			break
		} else if must(t, err); object != nil {
			want = append(want, object)
		}
	}
	if len(want) == 0 {
		t.Fatal("the tool printed no objects")
	}
	got := objectsOf(t, result)
	for _, objects := range [][]map[string]any{got, want} {
		slices.SortFunc(objects, func(a, b map[string]any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	}
	equal(t, got, want)
}

func run(t *testing.T, dir, tool string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testenv.Tool(t, tool), args...)
	var stderr strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = dir, []string{"HOME=" + t.TempDir()}, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %s: %v: %s", tool, args, err, &stderr)
	}
	return string(out)
}

func configMap(name, data string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\ndata: {" + data + "}\n"
}

const deployment = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 1
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      initContainers:
      - {name: setup, image: "busybox:1"}
      containers:
      - {name: app, image: "example.com/web:1.0"}
      - {name: proxy, image: "example.com:5000/proxy:2.0"}
`

// chart has the given templates/t.yaml.
func chart(name, template string) tree {
	return tree{"Chart.yaml": "apiVersion: v2\nname: " + name + "\nversion: 1.2.3\n", "templates/t.yaml": template}
}

// showValues is a template that keeps all of its values in data.values.
var showValues = configMap("{{ .Chart.Name }}", "values: {{ toJson .Values | quote }}")

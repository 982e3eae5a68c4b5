package apply_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/application"
	"github.com/winchcd/winch/internal/apply"
	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/live"
	"github.com/winchcd/winch/internal/plan"
	"github.com/winchcd/winch/internal/testenv"
)

var env *testenv.Env

func TestMain(m *testing.M) {
	// No garbage collector runs, so an object that is deleted in the foreground stays to be looked at.
	testenv.Main(m, controlplane.Options{Audit: true}, func(e *testenv.Env) error {
		env = e
		return nil
	})
}

// fixture is an Application called shop whose destination is the test's namespace. Its requests are those of the user f.NS.
type fixture struct {
	testenv.Objects
	// app and settings, which is argocd-cm, take effect with the next start.
	app      *argov1.Application
	settings map[string]string
	applier  *apply.Applier
	known    inventory.Set
}

func newFixture(t *testing.T, spec string) *fixture {
	t.Helper()
	t.Parallel()
	return (&fixture{Objects: testenv.Objects{T: t, Env: env, NS: env.Namespace(t)}}).another("shop", spec)
}

// another returns a further Application with the same destination.
func (f *fixture) another(name, spec string) *fixture {
	f.Helper()
	other := &fixture{Objects: f.Objects, app: &argov1.Application{}, settings: f.settings}
	other.app.Name, other.app.Namespace = name, "argocd"
	other.start(spec)
	return other
}

// start makes an Applier that knows nothing, as after a restart.
func (f *fixture) start(spec string) {
	f.Helper()
	f.app.Spec = argov1.ApplicationSpec{Destination: argov1.Destination{Namespace: f.NS}}
	f.Must(yaml.UnmarshalStrict([]byte(f.Expand(spec)), &f.app.Spec))
	settings, err := application.ParseSettings(f.settings, nil)
	f.Must(err)
	rules, err := settings.Rules(f.app, "argocd")
	f.Must(err)
	user, err := env.User(f.NS, controlplane.AdminGroup)
	f.Must(err)
	local, err := cluster.Local(user.Config)
	f.Must(err)
	f.applier, err = apply.New(live.NewWatcher(f.Context(), argov1.NameLabel), apply.Config{
		Cluster: local, Policy: rules.Policy, Judge: rules.Judge, Concurrency: 4,
	})
	f.Must(err)
	f.Cleanup(f.applier.Close)
}

func options(items ...string) string {
	return "syncPolicy: {syncOptions: [" + strings.Join(items, ", ") + "]}\n"
}

func (f *fixture) object(document string) *unstructured.Unstructured {
	f.Helper()
	object := &unstructured.Unstructured{}
	f.Must(yaml.Unmarshal([]byte(f.Expand(document)), &object.Object))
	return object
}

func (f *fixture) render(documents ...string) (manifests []plan.Manifest) {
	f.Helper()
	for _, document := range documents {
		object := f.object(document)
		encoded, err := json.Marshal(object.Object)
		f.Must(err)
		manifest, err := plan.NewManifest(object.GetAPIVersion(), object.GetKind(), f.NS, object.GetName(), encoded)
		f.Must(err)
		manifests = append(manifests, manifest)
	}
	return manifests
}

func (f *fixture) record(_ context.Context, ids inventory.Set) error {
	f.known = f.known.With(ids)
	return nil
}

func (f *fixture) try(mode apply.Mode, documents ...string) (apply.Report, error) {
	return f.applier.Apply(f.Context(), apply.Request{
		Manifests: f.render(documents...), Mode: mode, Interval: time.Hour,
		Record: func(ctx context.Context, ids inventory.Set, _ []string) error { return f.record(ctx, ids) },
	})
}

// sync returns what changed, as "KIND/NAME ACTION".
func (f *fixture) sync(documents ...string) string {
	f.Helper()
	report, err := f.try(apply.Sync, documents...)
	f.Must(err)
	return f.list(report.Changes)
}

// heal does not wait for the watch to report an edit.
func (f *fixture) heal(documents ...string) string {
	f.Helper()
	f.applier.Distrust()
	report, err := f.try(apply.Heal, documents...)
	f.Must(err)
	return f.list(report.Changes)
}

func (f *fixture) list(changes []apply.Change) string {
	var lines []string
	for _, change := range changes {
		lines = append(lines, strings.Replace(change.String(), f.NS+"/", "", 1))
	}
	slices.Sort(lines)
	return strings.Join(lines, ", ")
}

// differences returns what a manual Application would show.
func (f *fixture) differences(documents ...string) string {
	f.Helper()
	differences, err := f.applier.Preview(f.Context(), apply.PreviewRequest{Manifests: f.render(documents...), Detail: true})
	f.Must(err)
	var lines []string
	for _, d := range differences {
		f.Must(d.Err)
		lines = append(lines, fmt.Sprint(d.ID.Name, " ", d.Kind, " ", d.Fields))
	}
	return strings.Join(lines, ", ")
}

func (f *fixture) refuses(document string, parts ...string) {
	f.Helper()
	if _, err := f.try(apply.Sync, document); err == nil || !f.ContainsAll(err.Error(), parts) {
		f.Fatalf("got the error %v, want one with %q", err, parts)
	}
}

// prune deletes all that is known, and returns what it deleted.
func (f *fixture) prune(request apply.PruneRequest) string {
	f.Helper()
	f.sync()
	request.Stale = f.known
	report, err := f.applier.Prune(f.Context(), request)
	f.Must(err)
	return f.list(report.Changes)
}

func (f *fixture) has(kind, name, path, wanted string) {
	f.Helper()
	f.Equal(path+" of "+name, testenv.Field(f.Find(kind, name), strings.Split(path, " ")...), f.Expand(wanted))
}

func (f *fixture) kubectl(input string, args ...string) {
	f.Helper()
	command := exec.CommandContext(f.Context(), testenv.Tool(f.T, "kubectl"),
		append(args, "--kubeconfig", env.Kubeconfig, "--cache-dir", env.Dir+"/kubectl", "--namespace", f.NS)...)
	command.Stdin = strings.NewReader(f.Expand(input))
	if output, err := command.CombinedOutput(); err != nil {
		f.Fatalf("kubectl %v: %v\n%s", args, err, output)
	}
}

func configMap(name, metadata, data string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, %s}, data: {%s}}", name, metadata, data)
}

func withOptions(items string) string {
	return fmt.Sprintf("annotations: {argocd.argoproj.io/sync-options: %q}", items)
}

// deployment is called web. Each argument is further fields, of its spec, its pods' spec and their container.
func deployment(spec, pod, container string) string {
	fields := func(text string) string { return strings.TrimPrefix(text+", ", ", ") }
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {%sselector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {%scontainers: [{name: main, ports: [{containerPort: 80}], %s}]}}}}`, fields(spec), fields(pod), container)
}

const container = "spec template spec containers 0 "

func service(selector string, port int) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {%s}, ports: [{port: %d}]}}", selector, port)
}

func job(metadata, image string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: task, %s},
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: %q}]}}}}`, metadata, image)
}

const (
	widgetCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.@ns@.example.com}, spec: {
  group: "@ns@.example.com", scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true,
  schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: integer}, parts: {type: array, items: {type: string}}}}}}}}]}}`
	crdKind = "CustomResourceDefinition.v1.apiextensions.k8s.io"
	crdName = "widgets.@ns@.example.com"
)

func widget(metadata, spec string) string {
	return fmt.Sprintf(`{apiVersion: "@ns@.example.com/v1", kind: Widget, metadata: {name: w, %s}, spec: {%s}}`, metadata, spec)
}

package release

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	"github.com/winchcd/winch/internal/apply"
	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/health"
	"github.com/winchcd/winch/internal/helm/template"
	"github.com/winchcd/winch/internal/helmrelease"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/live"
	"github.com/winchcd/winch/internal/plan"
	"github.com/winchcd/winch/internal/refwatch"
	"github.com/winchcd/winch/internal/render"
	"github.com/winchcd/winch/internal/testenv"
)

var (
	env      *testenv.Env
	local    *cluster.Cluster
	watcher  *live.Watcher
	renderer *render.Renderer
)

func TestMain(m *testing.M) {
	template.RunIfWorker()
	testenv.Main(m, controlplane.Options{Audit: true}, func(e *testenv.Env) (err error) {
		env, watcher, renderer = e, live.NewWatcher(context.Background(), helmv2.NameLabel), render.New(render.Options{})
		local, err = cluster.Local(e.Config)
		return err
	})
}

// fixture is one release, named web, in a namespace of its own.
type fixture struct {
	*testing.T
	namespace string
	// chart is the chart's folder.
	chart  string
	config Config
	client *Client
	// woken has a value once the client has called Wake.
	woken chan struct{}
}

func newFixture(t *testing.T, templates ...string) *fixture {
	t.Parallel()
	f := &fixture{T: t, namespace: env.Namespace(t), woken: make(chan struct{}, 1)}
	f.config = Config{
		Cluster: local, Watcher: watcher, Renderer: renderer, Concurrency: 4,
		Owner: types.NamespacedName{Namespace: f.namespace, Name: "web"}, Place: Place{"web", f.namespace, f.namespace},
		Wake: func() {
			select {
			case f.woken <- struct{}{}:
			default:
			}
		},
	}
	f.setChart(templates...)
	f.restart("")
	return f
}

// restart makes a new client, which knows nothing, with a spec's rules for health and drift.
func (f *fixture) restart(spec string) {
	f.Helper()
	var err error
	hr := f.helmRelease(spec)
	f.config.Judge, err = health.NewJudge(hr.Spec.HealthCheckExprs)
	f.must(err)
	if hr.Spec.DriftDetection != nil {
		f.config.Ignore, err = plan.ParseIgnore(hr.Spec.DriftDetection.Ignore)
		f.must(err)
	}
	f.client, err = New(f.config)
	f.must(err)
	f.Cleanup(f.client.Close)
}

func (f *fixture) setChart(templates ...string) {
	f.chart = f.TempDir()
	f.addFile("Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.2.3\nappVersion: v9\n")
	for i, content := range templates {
		f.addFile(fmt.Sprintf("templates/%d.yaml", i), content)
	}
}

func (f *fixture) addFile(name, content string) {
	f.Helper()
	path := filepath.Join(f.chart, name)
	f.must(os.MkdirAll(filepath.Dir(path), 0o700))
	f.must(os.WriteFile(path, []byte(content), 0o600))
}

func (f *fixture) helmRelease(spec string) *helmv2.HelmRelease {
	f.Helper()
	hr := &helmv2.HelmRelease{ObjectMeta: metav1.ObjectMeta{Namespace: f.config.Owner.Namespace, Name: f.config.Owner.Name}}
	hr.Spec.ReleaseName = f.config.Place.Name
	f.must(yaml.UnmarshalStrict([]byte(spec), &hr.Spec))
	return hr
}

// prepare returns what the controller would pass to an action.
func (f *fixture) prepare(verb Verb, spec string) (template.Request, Options) {
	f.Helper()
	hr, dir := f.helmRelease(spec), f.chart
	refs := refwatch.Unwatched(f.Context(), env.Client)
	defer refs.Close()
	refs.Begin(true)
	desired, err := helmrelease.Resolve(f.Context(), hr, helmrelease.Chart{
		Identity: template.Identity{Name: "app", Version: "1.2.3"},
		Files:    render.Source{Open: func(context.Context) (*artifact.Artifact, error) { return artifact.FromDir(dir) }},
	}, refs, helmrelease.Options{})
	f.must(err)
	options := OptionsFor(hr, verb, false)
	options.Inputs = desired.Inputs
	return desired.Request, options
}

// patience bounds a wait that fails.
const patience = 20 * time.Second

// running is an action under way.
type running struct {
	f      *fixture
	cancel context.CancelFunc
	waits  chan Wait
	done   chan struct{}

	revision *Revision
	err      error
}

// start begins an action. A rollback is to revision 1.
func (f *fixture) start(verb Verb, spec string) *running {
	f.Helper()
	request, options := f.prepare(verb, spec)
	ctx, cancel := context.WithCancel(f.Context())
	r, c := &running{f: f, cancel: cancel, waits: make(chan Wait, 1000), done: make(chan struct{})}, f.client
	options.Waiting = func(wait Wait) { r.waits <- wait }
	f.Cleanup(func() { <-r.done })
	go func() {
		defer close(r.done)
		switch verb {
		case Install:
			r.revision, r.err = c.Install(ctx, request, options)
		case Upgrade:
			r.revision, r.err = c.Upgrade(ctx, request, options)
		case Rollback:
			r.revision, r.err = c.Rollback(ctx, 1, options)
		case Test:
			r.revision, r.err = c.Test(ctx, options)
		case Uninstall:
			r.revision, r.err = c.Uninstall(ctx, options)
		}
	}()
	return r
}

func (f *fixture) do(verb Verb, spec string) *Revision {
	f.Helper()
	return f.start(verb, spec).succeeds()
}

// waitsFor returns once the action says that it waits for something.
func (r *running) waitsFor(text string) Wait {
	r.f.Helper()
	for limit := time.After(patience); ; {
		select {
		case wait := <-r.waits:
			if strings.Contains(wait.Message, text) {
				return wait
			}
		case <-r.done:
			r.f.Fatalf("the action ended without waiting for %q: %v", text, r.err)
		case <-limit:
			r.f.Fatalf("the action does not wait for %q", text)
		}
	}
}

func (r *running) end() {
	r.f.Helper()
	select {
	case <-r.done:
	case <-time.After(patience):
		r.f.Fatal("the action does not end")
	}
}

func (r *running) succeeds() *Revision {
	r.f.Helper()
	r.end()
	r.f.must(r.err)
	return r.revision
}

// fails checks the error, and the status of the revision, which is "" for none.
func (r *running) fails(status string, texts ...string) {
	r.f.Helper()
	if r.end(); r.err == nil {
		r.f.Fatal("the action succeeded")
	}
	r.f.contains(r.err.Error(), texts...)
	if strings.Contains(r.err.Error(), "xyzzy") {
		r.f.Errorf("the error shows a secret: %v", r.err)
	}
	if (r.revision == nil) != (status == "") || (r.revision != nil && r.revision.Status != status) {
		r.f.Errorf("want the status %q, got %+v", status, r.revision)
	}
}

func (f *fixture) helm(args ...string) string {
	f.Helper()
	command := exec.CommandContext(f.Context(), testenv.Tool(f, "helm"), append(args, "--namespace", f.namespace)...)
	command.Env = []string{"HOME=" + f.TempDir(), "KUBECONFIG=" + env.Kubeconfig}
	output, err := command.CombinedOutput()
	if err != nil {
		f.Fatalf("helm %v: %v\n%s", args, err, output)
	}
	return string(output)
}

// history returns the stored revisions, as in "1:superseded 2:deployed".
func (f *fixture) history() string {
	f.Helper()
	all, err := f.client.storage.list(f.Context())
	f.must(err)
	var entries []string
	for _, e := range all {
		entries = append(entries, fmt.Sprintf("%d:%s", e.version, e.status))
	}
	return strings.Join(entries, " ")
}

// stub names an object, given as Kind/name. A kind that is not built in is in the fixture's own group.
func (f *fixture) stub(name string) *unstructured.Unstructured {
	kind, name, _ := strings.Cut(name, "/")
	versions := map[string]string{"Deployment": "apps/v1", "Job": "batch/v1", "ClusterRole": "rbac.authorization.k8s.io/v1", "CustomResourceDefinition": "apiextensions.k8s.io/v1", "Widget": f.group() + "/v1"}
	object := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": kind}}
	if versions[kind] != "" {
		object.SetAPIVersion(versions[kind])
	}
	object.SetNamespace(f.config.Place.Namespace)
	object.SetName(name)
	return object
}

func (f *fixture) group() string { return f.namespace + ".example.com" }

// find returns nil for an object that does not exist.
func (f *fixture) find(name string) *unstructured.Unstructured {
	f.Helper()
	object := f.stub(name)
	err := env.Client.Get(f.Context(), client.ObjectKeyFromObject(object), object)
	if apierrors.IsNotFound(err) {
		return nil
	}
	f.must(err)
	return object
}

// field returns part of an object as text. The path is separated by spaces.
func (f *fixture) field(name, path string) string {
	f.Helper()
	object := f.find(name)
	if object == nil {
		f.Fatalf("%s does not exist", name)
	}
	value, found, _ := unstructured.NestedFieldNoCopy(object.Object, strings.Fields(path)...)
	if !found {
		return ""
	}
	return fmt.Sprint(value)
}

func (f *fixture) exist(want bool, names ...string) {
	f.Helper()
	for _, name := range names {
		if object := f.find(name); (object != nil && object.GetDeletionTimestamp() == nil) != want {
			f.Errorf("%s exists: want %t", name, want)
		}
	}
}

// managers lists an object's field managers, as in "helm-controller:Apply".
func (f *fixture) managers(name string) string {
	f.Helper()
	var managers []string
	for _, entry := range f.find(name).GetManagedFields() {
		managers = append(managers, entry.Manager+":"+string(entry.Operation))
	}
	return strings.Join(managers, " ")
}

func (f *fixture) mergePatch(patch string) client.Patch {
	f.Helper()
	encoded, err := yaml.YAMLToJSON([]byte(patch))
	f.must(err)
	return client.RawPatch(types.MergePatchType, encoded)
}

// edit changes an object as a person would.
func (f *fixture) edit(name, patch string) {
	f.Helper()
	f.must(env.Client.Patch(f.Context(), f.stub(name), f.mergePatch(patch), client.FieldOwner("kubectl-edit")))
}

// setStatus stands in for the controllers and the kubelet, which this cluster lacks.
func (f *fixture) setStatus(name, status string) {
	f.Helper()
	f.must(env.Client.Status().Patch(f.Context(), f.stub(name), f.mergePatch("status: "+status)))
}

func (f *fixture) rollOut(name string) {
	f.Helper()
	f.setStatus(name, fmt.Sprintf(`{observedGeneration: %s, replicas: %[2]s, updatedReplicas: %[2]s, readyReplicas: %[2]s, availableReplicas: %[2]s,
  conditions: [{type: Available, status: "True"}, {type: Progressing, status: "True", reason: NewReplicaSetAvailable}]}`,
		f.field(name, "metadata generation"), f.field(name, "spec replicas")))
}

func (f *fixture) endJob(name string, succeeded bool) {
	f.Helper()
	const start = `startTime: "2026-01-01T00:00:00Z"`
	if succeeded {
		f.setStatus(name, `{`+start+`, completionTime: "2026-01-01T00:00:01Z", succeeded: 1, conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]}`)
	} else {
		f.setStatus(name, `{`+start+`, conditions: [{type: FailureTarget, status: "True"}, {type: Failed, status: "True", reason: BackoffLimitExceeded}]}`)
	}
}

// drift does what the controller does between actions, and returns the objects that differ.
func (f *fixture) drift(mode apply.Mode) string {
	f.Helper()
	latest, err := f.client.Latest(f.Context())
	f.must(err)
	objects, err := f.client.Objects(f.Context(), latest.Version)
	f.must(err)
	report, err := f.client.Applier.Apply(f.Context(), apply.Request{
		Manifests: objects.Manifests, Mode: mode, Interval: time.Hour, Record: func(context.Context, inventory.Set, []string) error { return nil },
	})
	f.must(err)
	f.client.Applier.Sweep()
	if len(report.Drift) == 0 && len(report.Changes) > 0 {
		f.Errorf("without drift, it wrote %v", report.Changes)
	}
	return describe(report.Drift)
}

func describe(differences []apply.Difference) string {
	var lines []string
	for _, d := range differences {
		lines = append(lines, fmt.Sprint(d.ID.Name, d.Fields))
	}
	return strings.Join(lines, " ")
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) equal(want, got any) {
	f.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		f.Errorf("(-want +got):\n%s", diff)
	}
}

func (f *fixture) contains(text string, parts ...string) {
	f.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			f.Errorf("%q is not in: %s", part, text)
		}
	}
}

// eventually waits until get returns want.
func (f *fixture) eventually(want string, get func() string) {
	f.Helper()
	testenv.Eventually(f, func() error {
		if got := get(); got != want {
			return fmt.Errorf("want %q, got %q", want, got)
		}
		return nil
	})
}

// object returns a template. Annotations are the inside of a YAML map.
func object(apiVersion, kind, name, annotations, rest string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata:\n  name: %s\n  annotations: {%s}\n%s\n", apiVersion, kind, name, annotations, rest)
}

func configMap(name, annotations string) string {
	return object("v1", "ConfigMap", name, annotations, "data: {{ toJson (.Values.data | default dict) }}")
}

func deployment(name, container string) string {
	return object("apps/v1", "Deployment", name, "", `spec:
  replicas: {{ .Values.replicas | default 1 }}
  selector: {matchLabels: {app: `+name+`}}
  template:
    metadata: {labels: {app: `+name+`}}
    spec: {containers: [{name: main, image: "example.com/app:1", `+container+`}]}`)
}

const podSpec = "{restartPolicy: Never, containers: [{name: main, image: example.com/task}]}"

func job(name, annotations string) string {
	return object("batch/v1", "Job", name, annotations, "spec: {template: {spec: "+podSpec+"}}")
}

func pod(name, annotations string) string {
	return object("v1", "Pod", name, annotations, "spec: "+podSpec)
}

// when leaves a template out unless a value is set.
func when(value, content string) string {
	return "{{ if .Values." + value + " }}\n" + content + "{{ end }}"
}

// latest returns the newest revision's number and status.
func (f *fixture) latest() string {
	f.Helper()
	revision, err := f.client.Latest(f.Context())
	if f.must(err); revision == nil {
		return "none"
	}
	return fmt.Sprint(revision.Version, " ", revision.Status)
}

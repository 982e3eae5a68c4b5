package detail

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"connectrpc.com/connect"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	pb "github.com/winchcd/winch/dashboard/api/v1"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/gitserver"
	"github.com/winchcd/winch/internal/inspect"
	"github.com/winchcd/winch/internal/render"
	"github.com/winchcd/winch/internal/testenv"
)

const (
	controlNamespace = "argocd"
	kindKs, kindHR   = "Kustomization", "HelmRelease"
	kindApp          = "Application"
)

var (
	env *testenv.Env
	// own has the dashboard's installed role and no more, as in the multi-tenant profile.
	own   *rest.Config
	kinds = []string{kindKs, kindHR, kindApp}
)

func TestMain(m *testing.M) {
	render.RunIfWorker()
	testenv.Main(m, controlplane.Options{ControllerManager: true, ControllerManagerFlags: []string{
		"--controllers=deployment-controller,replicaset-controller,job-controller,serviceaccount-controller",
	}}, func(e *testenv.Env) error {
		env = e
		kubeconfig, err := e.InstalledRights("dashboard")
		if err != nil {
			return err
		}
		// InstalledRights takes a role to be named after its folder, and this one is not.
		if err := e.Apply(context.Background(), []byte(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: winch-dashboard},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: winch-dashboard}, subjects: [{kind: User, name: dashboard}]}`)); err != nil {
			return err
		}
		if own, err = clientcmd.BuildConfigFromFlags("", kubeconfig); err != nil {
			return err
		}
		root, err := controlplane.ProjectRoot()
		err = errors.Join(err, startKubelet(e), e.Apply(context.Background(), []byte("{apiVersion: v1, kind: Namespace, metadata: {name: "+controlNamespace+"}}")))
		for _, name := range []string{"source-controller", "kustomize-controller", "helm-controller", "application-controller"} {
			if err == nil {
				_, err = e.StartShared(controlplane.ControllerOptions{
					Name: name, Binary: filepath.Join(root, "bin", name), Storage: name == "source-controller", Args: []string{"--min-retry-delay=50ms"},
				})
			}
		}
		return err
	})
}

// fixture is one application, named after its namespace, which the account deployer applies there.
type fixture struct {
	testenv.Objects
	*Reader
	kind string
	// home has the application itself.
	home testenv.Objects
	repo *gitserver.Repo
}

// newFixture publishes manifests, which are a template of the chart too, and makes no application yet.
func newFixture(t *testing.T, kind, manifests string) *fixture {
	t.Parallel()
	f := &fixture{Objects: testenv.Objects{T: t, Env: env, NS: env.Namespace(t)}, kind: kind}
	if f.home = f.Objects; kind == kindApp {
		f.home.NS = controlNamespace
	}
	f.configure(Options{})
	git, err := gitserver.Start(gitserver.Options{})
	f.Must(err)
	t.Cleanup(func() { _ = git.Close() })
	f.repo, err = git.NewRepo("app")
	f.Must(err)
	f.publish(manifests)
	f.Apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: deployer}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: deployer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: deployer, namespace: @ns@}]`)
	if kind != kindApp {
		f.Apply(fmt.Sprintf(`{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: app}, spec: {interval: 1h, url: %q, ref: {branch: main}}}`, f.repo.URL))
	}
	return f
}

func (f *fixture) configure(options Options) {
	options.ControlNamespace, options.InPod = controlNamespace, true
	f.Reader = New(options)
	f.Cleanup(f.Close)
}

func (f *fixture) publish(manifests string) (commit string) {
	f.Helper()
	commit, err := f.repo.Publish("A change", map[string]string{
		"chart/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}", "chart/templates/all.yaml": f.Expand(manifests),
	})
	f.Must(err)
	return commit
}

// create adds spec, which is YAML in flow style, to the application's.
func (f *fixture) create(spec string) {
	f.Helper()
	f.Apply(map[string]string{
		kindKs: `{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: @ns@}, spec: {interval: 1h, path: chart/templates,
  prune: true, targetNamespace: @ns@, serviceAccountName: deployer, sourceRef: {kind: GitRepository, name: app}, ` + spec + `}}`,
		kindHR: `{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: @ns@}, spec: {interval: 1h, serviceAccountName: deployer,
  install: {disableWait: true}, upgrade: {disableWait: true}, driftDetection: {mode: warn},
  chart: {spec: {chart: chart, reconcileStrategy: Revision, sourceRef: {kind: GitRepository, name: app}}}, ` + spec + `}}`,
		kindApp: `{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: @ns@, namespace: argocd}, spec: {sourceRepos: ["*"],
  destinations: [{server: "*", namespace: @ns@}], destinationServiceAccounts: [{server: "*", namespace: "*", defaultServiceAccount: deployer}]}}
---
{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: @ns@, namespace: argocd}, spec: {project: @ns@, syncPolicy: {automated: {}},
  source: {repoURL: "` + f.repo.URL + `", path: chart/templates}, destination: {name: in-cluster, namespace: @ns@}, ` + spec + `}}`,
	}[f.kind])
}

func (f *fixture) edit(spec string) {
	f.Helper()
	f.home.Patch(f.kind, f.NS, "test", f.Expand("spec: {"+spec+"}"))
}

func (f *fixture) describe() *inspect.Description {
	f.Helper()
	d, err := inspect.Describe(f.home.Exists(f.kind, f.NS))
	f.Must(err)
	return d
}

// synced waits until a sync has succeeded.
func (f *fixture) synced(id int64) {
	f.Helper()
	testenv.Eventually(f.T, func() error {
		d := f.describe()
		syncs := d.Delivery.Syncs
		return testenv.Want(len(syncs) > 0 && syncs[0].ID == id && syncs[0].Result == "Succeeded", "sync %d to succeed: %+v, %v", id, syncs, d.Ready)
	})
}

// hold makes syncs wait for an approval.
func (f *fixture) hold() {
	f.Helper()
	if f.kind == kindApp {
		f.edit("syncPolicy: null")
	} else {
		f.edit("sync: {mode: Manual}")
	}
}

// commit returns once the controller has rendered it.
func (f *fixture) commit(manifests string) {
	f.Helper()
	commit := f.publish(manifests)
	if f.kind == kindApp {
		f.home.Patch(f.kind, f.NS, "test", "metadata: {annotations: {argocd.argoproj.io/refresh: normal}}")
	} else {
		f.Patch("GitRepository", "app", "test", "metadata: {annotations: {reconcile.fluxcd.io/requestedAt: r"+rand.Text()+"}}")
	}
	testenv.Eventually(f.T, func() error {
		d := f.describe()
		sync := d.Delivery.Sync
		return testenv.Want(sync != nil && strings.Contains(sync.Revision, commit[:12]) && d.Ready != nil, "commit %s to be seen: %+v, %v", commit, sync, d.Ready)
	})
}

// as returns the application for a user, who is lent nothing.
func (f *fixture) as(user string, groups ...string) Subject {
	f.Helper()
	viewer := rest.CopyConfig(own)
	viewer.Impersonate = rest.ImpersonationConfig{UserName: user, Groups: groups}
	return Subject{Object: f.home.Exists(f.kind, f.NS), Viewer: viewer}
}

// lent returns it for a user with no rights but the loan.
func (f *fixture) lent() Subject {
	f.Helper()
	subject := f.as("nobody")
	subject.Own = own
	return subject
}

// grant gives a user rules in the namespace.
func (f *fixture) grant(user, rules string) {
	f.Helper()
	f.Apply(fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: granted}, rules: [%s]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: granted},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: granted}, subjects: [{kind: User, name: %q}]}`, rules, user))
}

func (f *fixture) ref(kind, name string) *pb.Ref {
	return &pb.Ref{Group: map[string]string{"Deployment": "apps", "ReplicaSet": "apps", "Job": "batch"}[kind], Kind: kind, Namespace: f.NS, Name: f.Expand(name)}
}

func (f *fixture) look(subject Subject) *View {
	f.Helper()
	seen, err := f.Look(f.Context(), subject)
	f.Must(err)
	return seen
}

func (f *fixture) resource(subject Subject, ref *pb.Ref) *pb.GetResourceResponse {
	f.Helper()
	response, err := f.Resource(f.Context(), subject, ref)
	f.Must(err)
	return response
}

func (f *fixture) diff(subject Subject, request *pb.GetDiffRequest) *pb.GetDiffResponse {
	f.Helper()
	response, err := f.Diff(f.Context(), subject, request)
	f.Must(err)
	return response
}

// pod waits for one that is none of the known ones.
func (f *fixture) pod(known ...string) (name string) {
	f.Helper()
	testenv.Eventually(f.T, func() error {
		for _, n := range f.look(f.lent()).Nodes {
			if name = n.Ref.Name; n.Ref.Kind == "Pod" && !slices.Contains(known, name) {
				return nil
			}
		}
		return errors.New("want a pod in the tree")
	})
	return name
}

// failPull does what a kubelet would.
func (f *fixture) failPull(pod, message string) {
	f.Helper()
	f.SetStatus("Pod", pod, fmt.Sprintf(`phase: Pending, containerStatuses: [{name: main, image: web, imageID: "", ready: false, restartCount: 0,
  state: {waiting: {reason: ImagePullBackOff, message: %q}}, lastState: {terminated: {exitCode: 1, message: HUSH-last-words}}}]`, message))
}

// watching is a call of Watch.
type watching struct {
	*fixture
	latest atomic.Pointer[View]
	ended  chan error
}

func (f *fixture) watch(subject Subject) *watching {
	w := &watching{fixture: f, ended: make(chan error, 1)}
	go func() {
		w.ended <- f.Watch(f.Context(), subject, func(v *View) error { w.latest.Store(v); return nil })
	}()
	return w
}

// shows waits until the outline has each part, or with a "!" before it, lacks it.
func (w *watching) shows(parts ...string) {
	w.Helper()
	testenv.Eventually(w.T, func() error {
		if seen := w.latest.Load(); seen != nil {
			return w.match(outline(seen), parts)
		}
		return errors.New("nothing was shown")
	})
}

func (f *fixture) match(text string, parts []string) error {
	for _, part := range parts {
		if part, unwanted := strings.CutPrefix(f.Expand(part), "!"); strings.Contains(text, part) == unwanted {
			return fmt.Errorf("want %q to be there: %t, in:\n%s", part, !unwanted, text)
		}
	}
	return nil
}

func (f *fixture) has(text string, parts ...string) {
	f.Helper()
	f.Must(f.match(text, parts))
}

func (f *fixture) refused(err error, code connect.Code, parts ...string) {
	f.Helper()
	if err == nil || connect.CodeOf(err) != code {
		f.Fatalf("want %s, not %v", code, err)
	}
	f.has(err.Error(), parts...)
}

// outline has a line for each node, cause and warning.
func outline(v *View) string {
	kindOf := map[string]string{}
	for _, n := range v.Nodes {
		kindOf[n.Id] = n.Ref.Kind
	}
	var out strings.Builder
	line := func(words ...string) {
		out.WriteString(strings.Join(strings.Fields(strings.Join(words, " ")), " ") + "\n")
	}
	for _, n := range v.Nodes {
		var parents strings.Builder
		for _, id := range n.Parents {
			parents.WriteString(kindOf[id] + ">")
		}
		line(n.Role, parents.String()+n.Ref.Kind, n.Ref.Name, n.Sync, n.Health, n.Gap, n.Summary, n.Message)
	}
	for _, c := range v.Causes {
		line("cause", c.Severity, c.Reason, c.Object.Kind, c.Object.Name, c.Message)
	}
	for _, warning := range v.Warnings {
		line("warning", warning)
	}
	return out.String()
}

func configMap(name, data string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {%s} }\n", name, data)
}

// deployment runs on the stand-in kubelet's node.
func deployment(value string) string {
	return `---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web} }
  template:
    metadata: {labels: {app: web} }
    spec:
      nodeName: ` + nodeName + `
      containers: [{name: main, image: "web:1", env: [{name: SETTING, value: "` + value + `"}]}]
      initContainers: [{name: setup, image: "setup:1"}]
`
}

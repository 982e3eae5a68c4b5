package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/testenv"
)

const (
	stagedSource = `source: {repoURL: "https://git.invalid/shop.git", path: k8s, targetRevision: main}`
	inCluster    = `destination: {server: "https://kubernetes.default.svc", namespace: shop}`
	cascading    = "finalizers: [" + argov1.ResourcesFinalizer + "]"
)

// addArgo makes an object of one of Argo CD's kinds. metadata and spec are the insides of YAML mappings.
func (s *stage) addArgo(k *kind, name, metadata, spec string) actor {
	s.t.Helper()
	env.MustApply(s.t, s.namespace, fmt.Sprintf("{apiVersion: argoproj.io/v1alpha1, kind: %s, metadata: {name: %s, %s}, spec: {%s}}", k.name, name, metadata, spec))
	return actor{s.t, ref{k, s.namespace, name}}
}

func (s *stage) addApplication(name, metadata string) actor {
	s.t.Helper()
	return s.addArgo(applicationKind, name, metadata, stagedSource+", "+inCluster)
}

// stands merges YAML into status. In it, NS is the namespace, and NOW dates a condition to the present spec.
func (a actor) stands(status string) actor {
	a.t.Helper()
	now := fmt.Sprintf(`observedGeneration: %d, lastTransitionTime: "2026-01-01T00:00:00Z"`, a.read().GetGeneration())
	var parsed fields
	check(a.t, yaml.Unmarshal([]byte(strings.NewReplacer("NOW", now, "NS", a.namespace).Replace("{"+status+"}")), &parsed))
	a.writeStatus(parsed)
	return a
}

// compares gives an Application a status that is Ready, in both shapes.
func (a actor) compares(sync, health string) actor {
	a.t.Helper()
	return a.stands(fmt.Sprintf(`sync: {status: %[1]s, revision: %[3]s}, health: {status: %[2]s}, winch: {cluster: local, sync: {status: %[1]s},
		health: {status: %[2]s}, conditions: [{type: Ready, status: "True", reason: Succeeded, message: applied, NOW}]}`, sync, health, strings.Repeat("a", 40)))
}

func (a actor) isUnready(reason, message string) actor {
	a.t.Helper()
	return a.stands(fmt.Sprintf(`winch: {conditions: [{type: Ready, status: "False", reason: %s, message: %q, NOW}]}`, reason, message))
}

// holding lists inventory ids in an Application's status.
func (a actor) holding(ids ...string) actor {
	a.t.Helper()
	var entries []string
	for _, id := range ids {
		version := "v1"
		if strings.Contains(id, "argoproj.io") {
			version = "v1alpha1"
		}
		entries = append(entries, fmt.Sprintf("{id: %s, v: %s}", id, version))
	}
	return a.stands("winch: {inventory: {entries: [" + strings.Join(entries, ", ") + "]}}")
}

func (a actor) owning() string {
	return fmt.Sprintf("ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: %s, name: %s, uid: %s, controller: true}]", a.kind.name, a.name, a.read().GetUID())
}

func (a actor) labelling() string {
	return fmt.Sprintf("labels: {%s: %q, %s: %s}", argov1.NameLabel, (&argov1.Application{ObjectMeta: metav1.ObjectMeta{Name: a.name}}).LabelValue(), argov1.NamespaceLabel, a.namespace)
}

func TestAppListAndGetShowArgoCDsColumns(t *testing.T) {
	s := newBareProject(t)
	s.addArgo(applicationKind, "shop", "labels: {team: shop}", stagedSource+", "+inCluster+`, syncPolicy: {automated: {prune: true}}`).compares("Synced", "Healthy")
	s.addArgo(applicationKind, "blog", "", `project: web, destination: {name: far}, source: {repoURL: "https://me:hunter2@git.invalid/blog"}`).
		compares("OutOfSync", "Degraded").stands(`conditions: [{type: SyncError, message: "bad \u001b[2Jthing"}],
		resources: [{group: apps, version: v1, kind: Deployment, namespace: b, name: web, status: OutOfSync}, {kind: Secret, name: old, status: OutOfSync, requiresPruning: true}],
		operationState: {phase: Failed, message: no luck, operation: {initiatedBy: {username: ana}}, syncResult: {revision: abc, resources: [
			{group: apps, version: v1, kind: Deployment, namespace: b, name: web, status: SyncFailed, message: is invalid},
			{group: batch, kind: Job, name: migrate, hookType: PreSync, hookPhase: Succeeded}]}}`)
	wantOutput(t, s.answers("app list", 0), `
NAME   PROJECT   SYNC STATUS   HEALTH STATUS
blog   web       OutOfSync     Degraded
shop   default   Synced        Healthy
`)
	wantOutput(t, strings.Join(strings.Fields(s.answers("app list -o wide", 0)), " "), "NAME CLUSTER NAMESPACE PROJECT STATUS HEALTH SYNCPOLICY CONDITIONS REPO PATH TARGET "+
		"NS/blog far - web OutOfSync Degraded Manual SyncError https://***@git.invalid/blog - - "+
		"NS/shop https://kubernetes.default.svc shop default Synced Healthy Auto-Prune <none> https://git.invalid/shop.git k8s main")
	for flags, want := range map[string]string{
		"-l team=shop": "NS/shop\n", "-p web": "NS/blog\n", "-p web -p default": "NS/blog\nNS/shop\n", "-r https://git.invalid/shop/": "NS/shop\n",
		"-c in-cluster": "NS/shop\n", "--cluster far": "NS/blog\n", "-p web -c in-cluster": "",
	} {
		wantOutput(t, s.answers("app list -o name "+flags, 0), want)
	}
	s.answers("app list -A", 0, "NAMESPACE ", "\nNS ")
	var listed []argov1.Application
	if check(t, json.Unmarshal([]byte(s.answers("app list -o json", 0)), &listed)); len(listed) != 2 || listed[1].Status.Sync.Status != "Synced" {
		t.Errorf("got %+v", listed)
	}

	out := s.answers("app get blog", 0, "Name:           NS/blog\n", "Health Status:  Degraded\n", "Operation:      Failed: no luck\n", "  By:           ana\n", "bad �[2Jthing")
	contains(t, strings.Join(strings.Fields(out), " "), "apps Deployment b web OutOfSync - is invalid", "old OutOfSync - requires pruning", "migrate Succeeded PreSync")
	lacks(t, out+s.answers("get apps -o wide", 0, "git.invalid/blog"), "hunter2", "\x1b")
	s.answers("get all --status-selector health=Degraded", 0, "application/blog")
	contains(t, start(t, env.Kubeconfig, "app get "+s.namespace+"/shop").succeeds(), "Sync Policy:    Auto-Prune\n")
	start(t, env.Kubeconfig, "app get nothing").fails("Application argocd/nothing does not exist")
	s.winch("app get other/shop").exits(exitUsage, []string{"give one or the other"})
	s.winch("app history a/b/c").exits(exitUsage, []string{"neither NAME nor NAMESPACE/NAME"})
	for line, want := range map[string]string{
		"-n NS app sync ": "blog shop", "-n NS app wait shop ": "blog", "app diff NS/s": "NS/shop", "-n NS app list ": "", "app diff x -o ": "text markdown",
	} {
		if got, _ := tabOffers(t, env.Kubeconfig, strings.ReplaceAll(line, "NS", s.namespace)); got != strings.ReplaceAll(want, "NS", s.namespace) {
			t.Errorf("%q offers %q, want %q", line, got, want)
		}
	}
}

func TestAppWaitHeedsEachGoal(t *testing.T) {
	s := newBareProject(t)
	shop := s.addApplication("shop", "labels: {team: shop}").compares("OutOfSync", "Healthy").stands("operationState: {phase: Running, message: wave 1}")
	s.winch("app wait shop --health").succeeds()
	waiting := s.winch("app wait -l team=shop")
	waiting.says("a sync is running: wave 1")
	shop.stands("operationState: {phase: Failed, message: the hook failed}")
	waiting.says("sync is OutOfSync")
	s.winch("app wait shop --operation").fails("ended as Failed: the hook failed")

	// What a request that has no answer yet finds is the state before it.
	shop.edit(fmt.Sprintf(`{"metadata": {"annotations": {%q: "normal"}}}`, argov1.RefreshAnnotation))
	shop.compares("Synced", "Healthy")
	waiting.says("a refresh is asked for")
	shop.edit(fmt.Sprintf(`{"metadata": {"annotations": {%q: null}}, "operation": {"sync": {}}}`, argov1.RefreshAnnotation))
	waiting.says("a sync is asked for")
	shop.edit(`{"operation": null}`)
	waiting.says("the latest spec is not reconciled yet")
	shop.compares("Synced", "Healthy")
	waiting.succeeds("synced, healthy, no sync is running")
	s.winch("wait app/shop --for revision=aaaaaaa").succeeds()

	s.winch("app wait shop --delete --sync").exits(exitUsage, nil)
	s.winch("app wait -l team=typo").fails("found nothing to wait for")
	going := s.winch("app wait shop --delete")
	going.says("nobody has deleted it")
	check(t, env.Client.Delete(t.Context(), shop.read()))
	going.succeeds("gone")
}

func TestAppRollbackTakesArgoCDsEntriesByRevision(t *testing.T) {
	s := newBareProject(t)
	entry := func(id int, revision, source string) string {
		return fmt.Sprintf(`{id: %d, revision: %s, deployedAt: "2026-01-0%dT00:00:00Z", initiatedBy: {username: ana}, %s}`, id, revision, id+1, source)
	}
	shop := s.addApplication("shop", "").compares("Synced", "Healthy").stands("history: [" + strings.Join([]string{
		entry(0, "aaa", stagedSource), entry(1, "bbb", strings.Replace(stagedSource, "k8s", "old", 1)), entry(2, "ccc", stagedSource), entry(3, "ddd", stagedSource),
	}, ", ") + "]")
	s.answers("app history shop", 0, "3    2026-01-04T00:00:00Z   ddd        Manual    ana        Succeeded", "\n0 ")
	s.winch("app rollback shop 1").fails("other sources or parameters")
	s.winch("app rollback shop 9").fails("has no sync 9")

	answer := func(line, revision, phase string) *command {
		c := s.winch(line)
		c.says("operation requested by")
		application := &argov1.Application{}
		check(t, env.Client.Get(t.Context(), types.NamespacedName{Namespace: s.namespace, Name: "shop"}, application))
		if got := application.Operation.Sync.Revision; got != revision {
			t.Errorf("%s asked for %s, want %s", line, got, revision)
		}
		s.winch("app sync shop --revision other").fails("has an operation already")
		shop.writeStatus(fields{"operationState": fields{"operation": application.Operation, "phase": phase, "message": "as staged"}})
		shop.edit(`{"operation": null}`)
		return c
	}
	answer("app rollback shop", "ccc", "Succeeded").succeeds("the sync succeeded")
	answer("app rollback shop 0", "aaa", "Failed").fails("ended as Failed: as staged")
	s.winch("app sync shop --revision a --revision b").fails("has 1 sources, and 2 revisions")
	s.winch("app sync shop --revision=").exits(exitUsage, []string{"must not be empty"})
	shop.edit(`{"spec": {"syncPolicy": {"automated": {}}}}`)
	s.winch("app rollback shop 2").fails("automated sync would undo")
}

func TestDeleteSaysWhatTheResourcesFinalizerTakes(t *testing.T) {
	s := newBareProject(t)
	set := s.addArgo(applicationSetKind, "fleet", "", "generators: [], template: {}")
	s.addApplication("child", cascading+", "+set.owning()).compares("Synced", "Healthy").holding("shop_data__PersistentVolumeClaim", "shop_web_apps_Deployment")
	root := s.addApplication("root", cascading).compares("Synced", "Healthy").holding("NS_fleet_argoproj.io_ApplicationSet")
	s.answers("delete app root", exitUsage, "Application NS/root takes its objects with it, because it has the resources finalizer, which deletes its workloads",
		"ApplicationSet NS/fleet takes the 1 Applications", "Application NS/child takes its objects with it", "what these hold goes too: PersistentVolumeClaim/shop/data")
	s.answers("delete app child", exitUsage, "will create it again")
	s.addArgo(appProjectKind, "default", "", "")
	s.answers("delete appproject default", exitUsage, "the project permits everything to these: Application NS/child, Application NS/root")

	root.edit(`{"operation": {"sync": {"prune": true}}, "metadata": {"annotations": {"argocd.argoproj.io/deletion-approved": "2099-01-01T00:00:00Z"}}}`)
	exported := s.answers("export app --all", 0, "left out Application NS/child", "finalizers:\n  - "+argov1.ResourcesFinalizer)
	lacks(t, exported, "operation", "deletion-approved", "status")

	root.edit(`{"metadata": {"finalizers": null}}`)
	s.winch("delete app root --yes").succeeds("leaves its objects in place, because it has no resources finalizer", "deleted")
}

func TestSuspendAnnotatesArgoKinds(t *testing.T) {
	s := newBareProject(t)
	shop, set := s.addApplication("shop", ""), s.addArgo(applicationSetKind, "fleet", "", "generators: [], template: {}")
	s.addArgo(appProjectKind, "web", "", "")
	c := s.winch("suspend --all")
	c.succeeds()
	wantOutput(t, strings.ReplaceAll(c.progress(), s.namespace, "NS"), "ApplicationSet NS/fleet: suspended\nApplication NS/shop: suspended\n")
	for _, each := range []actor{shop, set} {
		if got := each.read().GetAnnotations()[argov1.SkipReconcileAnnotation]; got != "true" {
			t.Errorf("%s has the annotation %q", each.ref, got)
		}
	}
	s.winch("app sync shop").fails("is suspended: `winch resume application shop")
	resuming := s.winch("resume appset fleet")
	set.stands(fmt.Sprintf(`winch: {lastHandledReconcileAt: %q, conditions: [{type: Ready, status: "True", reason: Succeeded, message: all made, NOW}]}`, set.requested()))
	resuming.succeeds("ready: all made")
}

func TestTreeAndTraceGoThroughApplicationsAndSets(t *testing.T) {
	s := newStage(t)
	root := s.addApplication("root", "labels: {kustomize.toolkit.fluxcd.io/name: app, kustomize.toolkit.fluxcd.io/namespace: "+s.namespace+"}").
		compares("Synced", "Healthy").holding("NS_fleet_argoproj.io_ApplicationSet")
	s.kustomization.stands("inventory: {entries: [{id: NS_root_argoproj.io_Application, v: v1alpha1}]}")
	set := s.addArgo(applicationSetKind, "fleet", root.labelling(), "generators: [], template: {}")
	long := strings.Repeat("shop-", 14) + "eu"
	child := s.addApplication(long, set.owning()).compares("Synced", "Healthy").holding("NS_web__ConfigMap").stands(`winch: {
		syncs: [{id: 4, trigger: Manual, approver: ana, result: Succeeded, digest: d, startedAt: "2026-03-02T09:00:00Z", artifact: {revision: ` + oldRevision + `, digest: in, path: "", url: ""}}],
		inputs: [{digest: in, sources: [{repoURL: "https://me:hunter2@git.invalid/then", path: then}],
			artifacts: [{revision: "` + oldRevision + `", digest: x, url: u, path: gitrepository/NS/app/x.tar.gz, subject: Raise the limits, author: Ben}]}]}`)
	env.MustApply(t, s.namespace, "{apiVersion: v1, kind: ConfigMap, metadata: {name: web, "+child.labelling()+"}}")

	wantOutput(t, s.answers("tree ks app", 0), `
Kustomization/NS/app (Ready)
└── Application/NS/root (Ready, Synced, Healthy)
    └── ApplicationSet/NS/fleet (Ready unknown)
        └── Application/NS/`+long+` (Ready, Synced, Healthy)
            └── ConfigMap/NS/web
`)
	out := s.answers("trace cm/web", 0, "Applied by:   Application/NS/"+long+" (Ready)\n  Project:    default\n"+
		"  Source:     GitRepository/NS/app https://***@git.invalid/then path then at main@sha1:aaaaaaaa\n", "Raise the limits", "  Approver:   ana\n"+
		"Generated by: ApplicationSet/NS/fleet (Ready unknown)\nDeclared in:  Application/NS/root (Ready)\n", "Declared in:  Kustomization/NS/app")
	lacks(t, out, "hunter2", "Note")
	s.answers("trace app/"+long, 0, "Owner:        ApplicationSet/NS/fleet\nApplied by:   Application/NS/root")
}

func TestWhyFindsAnApplicationsCause(t *testing.T) {
	s := newStage(t)
	shop := s.addApplication("shop", "").compares("Synced", "Healthy").stands("winch: {sources: [{kind: GitRepository, name: app}]}")
	s.addApplication("root", "").compares("Synced", "Healthy").holding("NS_shop_argoproj.io_Application")
	s.answers("why app root", 0, "Application/NS/root is healthy")
	shop.isUnready(argov1.NotPermittedReason, "AppProject 'web' forbids it")
	s.answers("why app root", 1, "Application/NS/shop: AppProject 'web' forbids it\n  via Application/NS/root; change what it asks for")
	shop.isUnready(argov1.ClusterUnreachableReason, "cluster far does not answer")
	s.answers("why app shop", 1, "cluster far does not answer", "winch cluster list")
	shop.isUnready(meta.ArtifactFailedReason, "no artifact")
	s.source.report("", "False", "authentication failed", oldRevision)
	s.answers("why app shop", 1, "GitRepository/NS/app: authentication failed\n  via Application/NS/shop")
	s.answers("events --for app/shop", 0)

	env.MustApply(t, s.namespace, "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1}}}}")
	set := s.addArgo(applicationSetKind, "fleet", "", "generators: [], template: {}").stands(`winch: {conditions: [{type: Ready, status: "True", reason: Succeeded, message: made, NOW}]},
		applicationStatus: [{application: dev, step: "1", status: Healthy, message: ""}, {application: test, step: "2", status: Progressing, message: ""},
			{application: prod, step: "3", status: Waiting, message: ""}]`)
	s.addApplication("dev", set.owning()).compares("Synced", "Healthy")
	test := s.addApplication("test", set.owning()).compares("Synced", "Progressing").holding("NS_data__PersistentVolumeClaim")
	s.addApplication("prod", set.owning()).compares("OutOfSync", "Healthy").isUnready(meta.AwaitingApprovalReason, "it awaits a sync")
	s.answers("why app test", 1, "PersistentVolumeClaim/NS/data: it is not bound")
	s.answers("why appset fleet", 1, "ApplicationSet/NS/fleet: its RollingSync stays at step 2 until these are synced and healthy: test\n")
	test.isUnready("BuildFailed", "the chart is broken")
	s.answers("why app prod", 1, "Application/NS/test: the chart is broken\n  via Application/NS/prod > ApplicationSet/NS/fleet;")
}

func TestCommandsCopeWhoeverHasTheArgoCRDs(t *testing.T) {
	t.Parallel()
	e := testenv.New(t, controlplane.Options{})
	check(t, e.Apply(t.Context(), []byte(`
{apiVersion: v1, kind: Namespace, metadata: {name: argocd}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: flux-system}}
---
{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: shop, namespace: argocd}, spec: {`+stagedSource+", "+inCluster+`}}
---
{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: app, namespace: flux-system}, spec: {interval: 1m, url: "https://git.invalid/app"}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: flux, namespace: flux-system}, rules: [{verbs: [list], resources: ["*"], apiGroups: [
  source.toolkit.fluxcd.io, source.extensions.fluxcd.io, kustomize.toolkit.fluxcd.io, helm.toolkit.fluxcd.io, image.toolkit.fluxcd.io, notification.toolkit.fluxcd.io]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: flux, namespace: flux-system},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: flux}, subjects: [{kind: User, name: tenant}]}`)))
	tenant, err := e.User("tenant")
	check(t, err)
	winch := func(line string) *command { return start(t, e.Kubeconfig, line) }
	until := func(kubeconfig, line string) (c *command) {
		testenv.Eventually(t, func() error {
			c = start(t, kubeconfig, line)
			<-c.done
			return testenv.Want(c.code == exitSuccess, "winch %s to succeed: %s", line, c.progress())
		})
		return c
	}
	contains(t, strings.Join(strings.Fields(winch("get all").succeeds()), " "), "flux-system gitrepository/app", "argocd application/shop")
	lacks(t, winch("get all -n flux-system").succeeds(), "shop")
	until(tenant.Kubeconfig, "get all").says("you may not list the applications of namespace argocd")

	// Argo CD's CRD differs in that, and its controller writes no status.winch.
	objects := testenv.Objects{T: t, Env: e, NS: "argocd"}
	objects.SetStatus("Application", "shop", `sync: {status: Synced, revision: abc}, health: {status: Healthy}, resources: [{version: v1, kind: Namespace, name: argocd}]`)
	crd := func(name string) client.Object {
		return testenv.Objects{T: t, Env: e}.Ref("CustomResourceDefinition.v1.apiextensions.k8s.io", name+".argoproj.io")
	}
	check(t, e.Client.Patch(t.Context(), crd("applications"), client.RawPatch(types.JSONPatchType, []byte(`[{"op": "remove", "path": "/spec/versions/0/subresources"}]`))))
	until(tenant.Kubeconfig, "get all -n flux-system")
	winch("suspend --all -A").succeeds("GitRepository flux-system/app: suspended")
	contains(t, winch("get apps").succeeds(), "False       Unknown   Synced   Healthy   its status is Argo CD's")
	contains(t, winch("app list").succeeds(), "shop   default   Synced        Healthy")
	contains(t, winch("tree app shop").succeeds(), "(Synced, Healthy, run by Argo CD)\n└── Namespace/argocd")
	contains(t, winch("why app shop").succeeds(), "Argo CD runs it")
	winch("app wait shop").succeeds()
	winch("trace namespace/argocd").exits(exitFailure, nil)
	for line, code := range map[string]int{"app sync shop": exitFailure, "reconcile app shop": exitFailure, "app diff shop": exitDiffTrouble} {
		winch(line).exits(code, []string{"`winch migrate argocd` takes it over"})
	}

	for _, name := range []string{"applications", "applicationsets", "appprojects"} {
		check(t, e.Client.Delete(t.Context(), crd(name)))
	}
	testenv.Eventually(t, func() error {
		c := winch("app list")
		<-c.done
		return testenv.Want(strings.Contains(c.progress(), "--components-extra application-controller"), "advice in %s", c.progress())
	})
	until(tenant.Kubeconfig, "get all -n flux-system")
	winch("events").succeeds()
	contains(t, winch("trace namespace/argocd").exits(exitFailure, nil), "nothing: no Kustomization")
	winch("delete source git app --yes").succeeds("deleted")
}

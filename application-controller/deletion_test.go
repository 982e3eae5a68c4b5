package main

import (
	"fmt"
	"testing"
	"time"

	apimeta "k8s.io/apimachinery/pkg/api/meta"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/testenv"
)

const cascade = argov1.ResourcesFinalizer

func inFolder(folder string) string { return `source: {repoURL: "@repo@", path: ` + folder + "}\n" }

func (f *fixture) deleteApp(short string) {
	f.Helper()
	f.control.Remove(argov1.ApplicationKind, f.name(short))
}

func (f *fixture) appGoes(short string) {
	f.Helper()
	f.control.Goes(argov1.ApplicationKind, f.name(short))
}

func (f *fixture) prunePending(short string, parts ...string) *application {
	f.Helper()
	return f.await(short, func(app *application) error {
		pending := apimeta.FindStatusCondition(app.Status.Winch.Conditions, meta.PrunePendingCondition)
		return testenv.Want(pending != nil && f.ContainsAll(pending.Message, parts), "a prune pending with %q", parts)
	})
}

func (f *fixture) confirmDeletion(short string, at time.Time) {
	f.Helper()
	f.edit(short, fmt.Sprintf("metadata: {annotations: {%s: %q}}", argov1.DeletionApprovedAnnotation, at.Format(time.RFC3339)))
}

func TestOnlyTheResourcesFinalizerDeletesObjects(t *testing.T) {
	f := newFixture(t)
	revision := f.commit(files{
		"plain/all.yaml": configMap("stays", "1"),
		"app/all.yaml": configMap("goes", "1") + configMap("kept", "1", "argocd.argoproj.io/sync-options: Delete=false") +
			configMap("asks", "1", "argocd.argoproj.io/sync-options: Delete=confirm") + hookJob("backup", "PreDelete"),
	})
	f.app("plain", inFolder("plain"), argov1.PostDeleteFinalizer)
	f.app("web", "", cascade+"/background")
	f.synced("plain", revision)
	f.synced("web", revision)
	f.confirmDeletion("web", time.Now().Add(-time.Hour))

	f.deleteApp("plain")
	f.appGoes("plain")
	f.Exists("ConfigMap", "stays")

	f.deleteApp("web")
	f.hookRun("backup", "")
	f.Exists("ConfigMap", "goes")
	f.FinishJob("backup", true)
	f.Goes("ConfigMap", "goes")
	f.prunePending("web", "ConfigMap/@ns@/asks", "confirm-deletion")
	f.Exists("ConfigMap", "asks")
	f.confirmDeletion("web", time.Now())
	f.appGoes("web")
	f.Absent("ConfigMap", "asks")
	f.Exists("ConfigMap", "kept")
}

func TestAFailedDeleteHookIsReportedAndOneAfterwardsRuns(t *testing.T) {
	f := newFixture(t)
	revision := f.commit(files{"app/all.yaml": configMap("a", "1") + hookJob("backup", "PreDelete") + hookJob("sweep", "PostDelete")})
	f.app("web", "", cascade)
	f.synced("web", revision)
	f.deleteApp("web")
	run := f.hookRun("backup", "")
	f.FinishJob("backup", false)
	f.reports("web", argov1.DeletionError, "Job/@ns@/backup failed")
	f.Exists("ConfigMap", "a")

	f.Equal("refusal", f.send("web", meta.SyncRequest{Action: meta.ActionSync}).Refusal, "")
	f.hookRun("backup", run)
	f.FinishJob("backup", true)
	f.hookRun("sweep", "")
	f.Absent("ConfigMap", "a")
	f.Equal("whether it waits for its hook", f.control.Find(appKind, f.name("web")) != nil, true)
	f.FinishJob("sweep", true)
	f.appGoes("web")
}

func TestAppsOfAppsCascade(t *testing.T) {
	f := newFixture(t)
	const toControl = `destination: {name: in-cluster, namespace: "@control@"}`
	project := `{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: "@ns@"}, spec: {sourceRepos: ["*"], destinations: [{server: "*", namespace: "*"}]}}`
	tree := files{
		"root/middle.yaml":  f.appManifest("middle", inFolder("middle")+toControl, cascade),
		"root/project.yaml": project,
		"middle/one.yaml":   f.appManifest("one", inFolder("one")+"project: '@ns@'", cascade),
		"middle/two.yaml":   f.appManifest("two", inFolder("two")+"project: '@ns@'", cascade),
		"one/all.yaml":      configMap("one", "1"),
		"two/all.yaml":      configMap("two", "1"),
	}
	revision := f.commit(tree)
	f.app("root", inFolder("root")+toControl, cascade)
	f.synced("one", revision)
	f.synced("two", revision)
	f.synced("root", revision)

	delete(tree, "middle/two.yaml")
	delete(tree, "two/all.yaml")
	revision = f.commit(tree)
	f.appGoes("two")
	f.Absent("ConfigMap", "two")
	f.synced("middle", revision)
	f.Exists("ConfigMap", "one")

	f.deleteApp("root")
	f.appGoes("root")
	f.Absent("ConfigMap", "one")
	f.control.Absent(argov1.ApplicationKind, f.name("middle"), f.name("one"))
	f.control.Absent(argov1.AppProjectKind, f.NS)
}

func TestAnObjectThatMovesIsHandedOver(t *testing.T) {
	f := newFixture(t)
	const toControl = `destination: {name: in-cluster, namespace: "@control@"}`
	tree := files{
		"root/one.yaml": f.appManifest("one", inFolder("one"), cascade),
		"one/all.yaml":  configMap("moves", "1") + configMap("stays", "1"),
		"two/all.yaml":  configMap("other", "1"),
	}
	revision := f.commit(tree)
	f.app("root", inFolder("root")+toControl, cascade)
	f.app("two", inFolder("two")+"syncPolicy: null", cascade)
	f.synced("one", revision)
	moves, stays := f.Exists("ConfigMap", "moves").GetUID(), f.Exists("ConfigMap", "stays").GetUID()

	tree["one/all.yaml"], tree["two/all.yaml"] = configMap("stays", "1"), configMap("moves", "1")+configMap("other", "1")
	revision = f.commit(tree)
	f.prunePending("one", "ConfigMap/@ns@/moves", "@ns@-two' is to take it over")
	f.ended(f.operate("two", "{sync: {}}"), argov1.OperationSucceeded)
	f.synced("one", revision)

	// A successor that cannot even be compared yet holds the deletion.
	tree["root/one.yaml"] = f.appManifest("renamed", inFolder("one")+"project: mistyped", cascade)
	f.commit(tree)
	f.reports("renamed", argov1.InvalidSpecError, "mistyped")
	f.prunePending("one", "@ns@-renamed")
	tree["root/one.yaml"] = f.appManifest("renamed", inFolder("one"), cascade)
	revision = f.commit(tree)
	f.appGoes("one")
	f.synced("renamed", revision)
	f.Equal("UIDs", []any{f.Exists("ConfigMap", "moves").GetUID(), f.Exists("ConfigMap", "stays").GetUID()}, []any{moves, stays})
}

func TestABrokenNeighbourHoldsAPruneOnlyIfTheCommitTouchedIt(t *testing.T) {
	f := newFixture(t)
	tree := files{"one/all.yaml": configMap("a", "1") + configMap("b", "1") + configMap("c", "1"), "two/all.yaml": configMap("[broken", "1")}
	revision := f.commit(tree)
	f.app("one", inFolder("one"))
	f.app("two", inFolder("two"))
	f.synced("one", revision)
	f.reports("two", argov1.ComparisonError, "all.yaml")

	tree["one/all.yaml"] = configMap("a", "1") + configMap("b", "1")
	f.synced("one", f.commit(tree))
	f.Goes("ConfigMap", "c")

	tree["one/all.yaml"], tree["two/b.yaml"] = configMap("a", "1"), configMap("b", "1")
	f.outOfSync("one", f.commit(tree))
	f.prunePending("one", "until it is known whether these claim them", "@ns@-two")
	f.Exists("ConfigMap", "b")
	f.confirmDeletion("one", time.Now())
	f.Goes("ConfigMap", "b")
}

func TestASharedObjectIsReportedAndANamespaceInUseIsKept(t *testing.T) {
	f := newFixture(t)
	inner := testenv.Objects{T: t, Env: env, NS: f.NS + "-inner"}
	revision := f.commit(files{
		"one/all.yaml": configMap("both", "1") + "---\n{apiVersion: v1, kind: Namespace, metadata: {name: '@ns@-inner'}}",
		"one/more.yaml": `{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Namespace, metadata: {name: '@ns@-flux'}},
  {apiVersion: v1, kind: Namespace, metadata: {name: '@ns@-records'}}, {apiVersion: v1, kind: Namespace, metadata: {name: '@ns@-idle'}}]}`,
		"two/all.yaml": configMap("both", "2"),
	})
	f.app("one", inFolder("one"), cascade)
	f.synced("one", revision)
	f.Apply(`{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: tenant},
  spec: {interval: 1h, prune: true, sourceRef: {kind: GitRepository, name: none}}}`)
	f.SetStatus("Kustomization", "tenant", "cluster: local, inventory: {entries: [{id: '@ns@-inner_theirs__ConfigMap', v: v1}]}")
	// These two are as Flux left them, with no status.cluster. The last applies to another cluster.
	f.Apply(`{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: flux},
  spec: {interval: 1h, prune: true, sourceRef: {kind: GitRepository, name: none}}}
---
{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: flux}, spec: {interval: 1h, chartRef: {kind: HelmChart, name: none}}}
---
{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: remote},
  spec: {interval: 1h, prune: true, sourceRef: {kind: GitRepository, name: none}, kubeConfig: {secretRef: {name: none}}}}`)
	f.SetStatus("Kustomization", "flux", "inventory: {entries: [{id: '@ns@-flux_theirs__ConfigMap', v: v1}]}")
	f.SetStatus("HelmRelease", "flux", "storageNamespace: '@ns@-records'")
	f.SetStatus("Kustomization", "remote", "inventory: {entries: [{id: '@ns@-idle_theirs__ConfigMap', v: v1}]}")

	f.app("two", inFolder("two"))
	f.synced("two", revision)
	f.reports("one", argov1.SharedResourceWarning, "ConfigMap/@ns@/both", "@ns@-two")
	f.deleteApp("one")
	f.appGoes("one")
	f.valueIs("both", "2")
	inner.Exists("Namespace", inner.NS)
	f.Exists("Namespace", "@ns@-flux")
	f.Exists("Namespace", "@ns@-records")
	idle := f.Find("Namespace", "@ns@-idle")
	f.Equal("the idle namespace is deleted", idle == nil || idle.GetDeletionTimestamp() != nil, true)
}

func TestARootThatRendersItselfAndItsProjectIsDeleted(t *testing.T) {
	f := newFixture(t)
	const spec = `{project: "@ns@", source: {repoURL: "@repo@", path: root}, destination: {name: in-cluster, namespace: "@control@"}}`
	const project = `{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: "@ns@", finalizers: [` + cascade + `]},
  spec: {sourceRepos: ["*"], destinations: [{server: "*", namespace: "*"}]}}`
	revision := f.commit(files{
		"root/self.yaml": f.appManifest("root", spec, cascade), "root/project.yaml": project,
		"root/early.yaml": configMap("@ns@-early", "1", "argocd.argoproj.io/sync-wave: '-1'"),
	})
	f.declare(project)
	f.app("root", spec, cascade)
	f.synced("root", revision)
	f.deleteApp("root")
	f.appGoes("root")
	f.control.Absent("ConfigMap", f.name("early"))
	f.control.Goes(argov1.AppProjectKind, f.NS)
}

func TestARootIsDeletedThoughItsChildRendersItsProject(t *testing.T) {
	f := newFixture(t)
	const toControl = `destination: {name: in-cluster, namespace: "@control@"}` + "\n"
	const project = `{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: "@ns@"}, spec: {sourceRepos: ["*"], destinations: [{server: "*", namespace: "*"}]}}`
	revision := f.commit(files{
		"root/child.yaml": f.appManifest("projects", inFolder("projects")+toControl, cascade), "projects/project.yaml": project,
		"root/early.yaml": configMap("@ns@-early", "1", "argocd.argoproj.io/sync-wave: '-1'"),
	})
	f.declare(project)
	f.app("root", inFolder("root")+toControl+`project: "@ns@"`, cascade)
	f.synced("root", revision)
	f.synced("projects", revision)
	f.deleteApp("root")
	f.appGoes("root")
	f.control.Absent("ConfigMap", f.name("early"))
	f.control.Exists(argov1.AppProjectKind, f.NS)
}

// The new name follows the branch under another spelling, so nothing but their parent ties the two together.
func TestARenamedApplicationHandsOverItsLaterWaves(t *testing.T) {
	f := newFixture(t)
	tree := files{
		"app/all.yaml":    configMap("first", "1") + hookJob("migrate", "PreSync") + configMap("data", "1", "argocd.argoproj.io/sync-wave: '1'"),
		"root/child.yaml": f.appManifest("old", "", cascade),
	}
	revision := f.commit(tree)
	f.app("root", inFolder("root"))
	run := f.hookRun("migrate", "")
	f.FinishJob("migrate", true)
	f.synced("old", revision)
	before := f.Exists("ConfigMap", "data").GetUID()

	tree["app/more.yaml"] = configMap("more", "1")
	tree["root/child.yaml"] = f.appManifest("new", `source: {repoURL: "@repo@", path: app, targetRevision: refs/heads/main}`, cascade)
	revision = f.commit(tree)
	f.appGoes("old")
	testenv.Eventually(t, func() error {
		if job := f.Find("Job", "migrate"); job != nil && string(job.GetUID()) != run {
			run = string(job.GetUID())
			f.FinishJob("migrate", true)
		}
		return testenv.Want(testenv.Field(f.Find("ConfigMap", "data"), "metadata", "labels", argov1.NameLabel) == f.name("new"), "the handover")
	})
	f.synced("new", revision)
	f.Equal("the UID", f.Exists("ConfigMap", "data").GetUID(), before)
}

func TestPruneLastWaitsForHealth(t *testing.T) {
	f := newFixture(t)
	f.app("web", "")
	f.synced("web", f.commit(files{"app/all.yaml": configMap("soon", "1") + configMap("last", "1", "argocd.argoproj.io/sync-options: PruneLast=true")}))
	revision := f.commit(files{"app/all.yaml": workload("web", "web:1")})
	f.Goes("ConfigMap", "soon")
	f.prunePending("web", "ConfigMap/@ns@/last", "PruneLast")
	f.Exists("ConfigMap", "last")
	f.RollOut("web", 1)
	f.synced("web", revision)
	f.Goes("ConfigMap", "last")
}

func TestAStrangerThatLostItsProjectHoldsNoPrune(t *testing.T) {
	f := newFixture(t)
	f.declare(`{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: "@ns@"}, spec: {sourceRepos: ["*"], destinations: [{server: "*", namespace: "*"}]}}`)
	revision := f.commit(files{"one/all.yaml": configMap("a", "1") + configMap("b", "1"), "two/all.yaml": configMap("c", "1")})
	f.app("one", inFolder("one"))
	f.app("two", inFolder("two")+"project: '@ns@'")
	f.synced("one", revision)
	f.synced("two", revision)
	f.control.Remove(argov1.AppProjectKind, f.NS)
	f.reports("two", argov1.InvalidSpecError, "there is no AppProject")
	f.commit(files{"one/all.yaml": configMap("a", "1"), "two/all.yaml": configMap("c", "1")})
	f.Goes("ConfigMap", "b")
}

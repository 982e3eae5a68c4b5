package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/testenv"
)

// handedOver waits until owner has the ConfigMap x, which must be the same object, and from has let it go.
func (f *fixture) handedOver(uid any, from, owner string) {
	f.Helper()
	f.Becomes("ConfigMap", "x", owner, "metadata", "labels", kustomizev1.NameLabel)
	if from != "" {
		f.await(from, func(k *kustomization) error {
			return testenv.Want(len(k.Status.Conditions) == 1 && !slices.ContainsFunc(k.Status.Inventory.Entries, func(e meta.InventoryEntry) bool {
				return strings.Contains(e.ID, "_x_")
			}), "x to be let go")
		})
	}
	f.Equal("the uid of x", any(f.Exists("ConfigMap", "x").GetUID()), uid)
}

func twoFolders(a, b string) files {
	return files{"a/all.yaml": configMap("a", "1") + a, "b/all.yaml": configMap("b", "1") + b}
}

func TestAMovedObjectWaitsForAnotherShard(t *testing.T) {
	f := newFixture(t)
	first := f.publish(twoFolders(configMap("x", "1")+configMap("gone", "1"), ""))
	f.kustomize("a", "path: a")
	second := f.ownController(flags())
	f.kustomize("b", "path: b")
	f.ready("a", first)
	f.ready("b", first)
	uid := f.Exists("ConfigMap", "x").GetUID()

	second.Kill()
	revision := f.publish(twoFolders("", configMap("x", "1")))
	k := f.prunePending("a", "2 objects", "@ns@/b")
	f.Equal("Ready meanwhile", lifecycle.IsReady(k) && k.Status.LastAppliedRevision == revision, true)
	f.inventoryIs(k, "@ns@_a__ConfigMap", "@ns@_gone__ConfigMap", "@ns@_x__ConfigMap")
	f.Must(second.Restart(f.Context()))
	f.handedOver(uid, "a", "b")
	f.Absent("ConfigMap", "gone")
}

func TestAGatedClaimantKeepsTheObjectAlive(t *testing.T) {
	f := newFixture(t)
	first := f.publish(twoFolders(configMap("x", "1")+configMap("gone", "1"), ""))
	f.kustomize("a", "path: a")
	f.kustomize("b", "{path: b, dependsOn: [{name: a}], sync: {mode: Manual}}")
	f.granted("b", f.approval("b", first))
	f.ready("b", first)
	uid := f.Exists("ConfigMap", "x").GetUID()

	revision := f.publish(twoFolders("", configMap("x", "2")))
	f.prunePending("a", "ConfigMap/@ns@/x is not pruned because '@ns@/b' is to take it over")
	f.Absent("ConfigMap", "gone")
	override := f.approval("a", revision)
	override.Prune = true
	f.granted("a", override)
	f.valueIs("x", "1")
	f.granted("b", f.approval("b", revision))
	f.handedOver(uid, "a", "b")
}

func TestObjectsSurviveARenameAndANewKustomization(t *testing.T) {
	f := newFixture(t)
	// The parent is in another shard, so that it can be made late.
	oldChild, keeper := f.child("old", "path: old"), f.child("keeper", "path: keeper")
	newChild, thirdChild := f.child("new", "path: new"), f.child("third", "path: third")
	parent := f.ownController(flags())
	f.kustomize("parent", "path: parent")
	first := f.publish(files{
		"parent/a.yaml": oldChild + keeper, "old/a.yaml": configMap("x", "1") + configMap("gone", "1"), "keeper/a.yaml": configMap("k", "1"),
	})
	f.ready("old", first)
	uid := f.Exists("ConfigMap", "x").GetUID()

	f.publish(files{"parent/a.yaml": newChild + keeper, "new/a.yaml": configMap("x", "1") + configMap("n", "1"), "keeper/a.yaml": configMap("k", "1")})
	f.Goes("Kustomization", "old")
	f.handedOver(uid, "", "new")
	f.Absent("ConfigMap", "gone")

	parent.Kill()
	f.publish(files{
		"parent/a.yaml": newChild + keeper + thirdChild,
		"new/a.yaml":    configMap("n", "1"), "third/a.yaml": configMap("x", "1"), "keeper/a.yaml": configMap("k", "1"),
	})
	f.prunePending("new", "@ns@/parent")
	f.Must(parent.Restart(f.Context()))
	f.handedOver(uid, "new", "third")
}

func TestWhoIsAwaitedBeforeAPrune(t *testing.T) {
	f := newFixture(t)
	tree := func(broken string, names ...string) files {
		all := files{"broken/a.yaml": broken, "paused/README": "", "unset/a.yaml": configMap("unset", "${v}")}
		for _, name := range names {
			all["app/"+name+".yaml"] = configMap(name, "1")
		}
		return all
	}
	first := f.publish(tree("kind: [broken", "a", "b", "x", "y"))
	f.kustomize("app", "path: app")
	f.kustomize("paused", "{path: paused, suspend: true}")
	f.kustomize("broken", "path: broken")
	f.kustomize("unset", "{path: unset, postBuild: {substituteFrom: [{kind: Secret, name: missing}]}}")
	f.ready("app", first)
	f.failing("broken", kustomizev1.BuildFailedReason)
	f.failing("unset", kustomizev1.BuildFailedReason)

	// Neither the suspended one nor those that were broken already hold a prune up.
	f.publish(tree("kind: [broken", "a", "x", "y"))
	f.Goes("ConfigMap", "b")

	// But one that the same commit breaks may be where the object went, and a later commit does not change that.
	uid := f.Exists("ConfigMap", "x").GetUID()
	f.publish(tree(configMap("x", "1")+"kind: [broken", "a", "y"))
	f.prunePending("app", "@ns@/broken")
	revision := f.publish(tree(configMap("x", "1")+"kind: [broken", "a", "y", "z"))
	f.await("broken", func(k *kustomization) error {
		return testenv.Want(k.Status.Claims.Revision == revision, "the revision")
	})
	f.ready("app", revision)
	f.request("app")
	f.prunePending("app", "@ns@/broken")
	f.publish(tree(configMap("x", "1"), "a", "y"))
	f.handedOver(uid, "app", "broken")

	revision = f.publish(tree("kind: [again", "a"))
	f.prunePending("app", "@ns@/broken")
	request := f.approval("app", revision)
	request.Prune = true
	f.granted("app", request)
	f.Goes("ConfigMap", "y")
}

func TestSomePrunesNeedAPerson(t *testing.T) {
	f := newFixture(t)
	option := func(name, value string) string {
		return markedConfigMap(name, "1", "annotations: {argocd.argoproj.io/sync-options: '"+value+"'}")
	}
	f.kustomize("app", "")
	f.ready("app", f.publish(files{"a.yaml": configMap("a", "1") + option("careful", "Validate=false, Prune=confirm") + option("never", "Prune=false")}))
	revision := f.publish(configMaps("a"))
	f.ready("app", revision)
	f.prunePending("app", "ConfigMap/@ns@/careful", "winch sync --prune")
	request := f.approval("app", revision)
	f.granted("app", request)
	f.syncsAre("app", "Manual Succeeded jo", "Auto Succeeded", "Auto Succeeded")
	f.Exists("ConfigMap", "careful")
	request.Prune = true
	f.granted("app", request)
	f.Goes("ConfigMap", "careful")
	f.Exists("ConfigMap", "never")

	revision = f.publish(files{"README": ""})
	f.failing("app", kustomizev1.PruneBlockedReason)
	request = f.approval("app", revision)
	f.refused("app", request, "renders no objects")
	request.Prune = true
	f.granted("app", request)
	f.inventoryIs(f.ready("app", revision))
	f.Absent("ConfigMap", "a")

	f.ready("app", f.publish(files{"a.yaml": option("last", "Delete=confirm")}))
	f.Remove("Kustomization", "app")
	f.prunePending("app", "ConfigMap/@ns@/last")
	f.send("app", meta.SyncRequest{Action: meta.ActionSync, Prune: true})
	f.Goes("Kustomization", "app")
	f.Absent("ConfigMap", "last")
}

func TestANamespaceOrCRDThatAnotherApplierUsesIsKept(t *testing.T) {
	f := newFixture(t)
	inner := &fixture{Objects: env.Objects(t, f.NS+"-inner")}
	definitions := widgetCRD + "---\n{apiVersion: v1, kind: Namespace, metadata: {name: '@ns@-inner'}}\n"
	users := widget("w") + inner.Expand(configMap("inside", "1"))
	first := f.publish(twoFolders(definitions, users))
	f.kustomize("a", "path: a")
	f.kustomize("b", "{path: b, dependsOn: [{name: a}]}")
	f.ready("b", first)
	f.publish(twoFolders("", users))
	f.prunePending("a", "Namespace/@ns@-inner is not pruned because it holds objects of '@ns@/b'", "CustomResourceDefinition/widgets")
	f.Exists(widgetKind, "w")
	f.Exists("Namespace", "@ns@-inner")
	f.publish(twoFolders("", ""))
	f.Goes("CustomResourceDefinition", "widgets.@ns@.example.com")
}

func TestANamespaceIsKeptForAnApplierThatReachesItByAnotherKubeconfig(t *testing.T) {
	f := newFixture(t)
	f.kubeconfigSecret("value", env.Kubeconfig, unedited)
	f.Apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: second}, data: {value: %s}}", testenv.Field(f.Exists("Secret", "cluster"), "data", "value")))
	users := env.Objects(t, f.NS+"-inner").Expand(configMap("inside", "1"))
	first := f.publish(twoFolders("---\n{apiVersion: v1, kind: Namespace, metadata: {name: '@ns@-inner'}}\n", users))
	f.kustomize("a", "{path: a, kubeConfig: {secretRef: {name: cluster}}}")
	f.kustomize("b", "{path: b, kubeConfig: {secretRef: {name: second}}, dependsOn: [{name: a}]}")
	f.ready("b", first)
	f.publish(twoFolders("", users))
	f.prunePending("a", "Namespace/@ns@-inner is not pruned because it holds objects of '@ns@/b'")
	f.Exists("Namespace", "@ns@-inner")
}

func TestANamespaceIsGivenUpWithASparedObjectInIt(t *testing.T) {
	f := newFixture(t)
	f.kustomize("app", "")
	f.ready("app", f.publish(files{"a.yaml": "{apiVersion: v1, kind: Namespace, metadata: {name: '@ns@'}}\n" +
		markedConfigMap("data", "1", "labels: {kustomize.toolkit.fluxcd.io/prune: disabled}")}))
	f.Remove("Kustomization", "app")
	f.Goes("Kustomization", "app")
	f.Exists("Namespace", "@ns@")
}

func TestDependantsAreDeletedBeforeWhatTheyDependOn(t *testing.T) {
	f := newFixture(t)
	// By name alone, z-db would be deleted first.
	revision := f.publish(files{
		"parent/a.yaml": f.child("z-db", "path: db") + f.child("app", "path: app, deletionPolicy: WaitForTermination, dependsOn: [{name: z-db}]"),
		"db/a.yaml":     configMap("db", "1"), "app/a.yaml": markedConfigMap("app", "1", "finalizers: [example.com/hold]"),
	})
	f.kustomize("parent", "path: parent")
	f.ready("app", revision)
	f.Remove("Kustomization", "parent")
	f.failing("z-db", meta.ProgressingReason, "dependants to be deleted first: @ns@/app")
	f.Exists("ConfigMap", "db")
	f.Patch("ConfigMap", "app", "test", "metadata: {finalizers: null}")
	f.Goes("Kustomization", "z-db")
	f.Absent("ConfigMap", "db")
}

func TestAGatewaysNotFoundIsNoProofThatAKindIsGone(t *testing.T) {
	f := newFixture(t)
	proxy := env.Proxy(t)
	f.ownController(controlplane.ControllerOptions{Kubeconfig: proxy.Kubeconfig})
	f.kustomize("app", "retryInterval: 1s")
	f.ready("app", f.publish(files{"a.yaml": configMap("a", "1") + deployment("web", "x")}))
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if strings.HasPrefix(r.URL.Path, "/apis/apps") {
			http.NotFound(w, r)
		} else {
			server.ServeHTTP(w, r)
		}
	})
	revision := f.publish(configMaps("a"))
	f.inventoryIs(f.failing("app", kustomizev1.PruneFailedReason, "Deployment/@ns@/web"), "@ns@_a__ConfigMap", "@ns@_web_apps_Deployment")
	proxy.Intercept(nil)
	f.ready("app", revision)
	f.Absent("Deployment", "web")
}

func TestAnObjectThatMovesBehindAnErrorIsNotPruned(t *testing.T) {
	f := newFixture(t)
	tree := func(here, there string) files {
		return files{
			"a/all.yaml": configMap("a", "1") + here, "my base/all.yaml": configMap("b", "1") + there, "b/broken.yaml": "kind: [broken",
			"b/kustomization.yaml": "resources:\r\n  - broken.yaml\r\n  - ../my base/all.yaml # read only after the error\r\n",
		}
	}
	first := f.publish(tree(configMap("x", "1")+configMap("gone", "1"), ""))
	f.kustomize("a", "path: a")
	f.kustomize("b", "path: b")
	f.ready("a", first)
	f.failing("b", kustomizev1.BuildFailedReason)
	f.publish(tree(configMap("x", "1"), ""))
	f.Goes("ConfigMap", "gone")

	revision := f.publish(tree("", configMap("x", "1")))
	f.await("b", func(k *kustomization) error {
		return testenv.Want(k.Status.Claims.Revision == revision, "the revision")
	})
	f.request("a")
	f.prunePending("a", "@ns@/b")
	f.Exists("ConfigMap", "x")
}

// A commit that c has yet to hear of moves x there, and then the artifact is lost.
func TestADeletionWithoutAnArtifactWaitsForTheOthersToAgree(t *testing.T) {
	f := newFixture(t)
	x := "\n---\n" + configMap("x", "1")
	tree := twoFolders(x, "")
	tree["c/all.yaml"] = configMap("c", "1")
	f.kustomize("a", "path: a")
	f.kustomize("b", "path: b")
	slow := f.ownController(flags())
	f.kustomize("c", "path: c")
	revision := f.publish(tree)
	for _, name := range []string{"a", "b", "c"} {
		f.ready(name, revision)
	}
	uid := f.Exists("ConfigMap", "x").GetUID()

	slow.Kill()
	tree["a/all.yaml"], tree["c/all.yaml"] = configMap("a", "1"), configMap("c", "1")+x
	moved := f.commit(tree)
	f.ready("b", moved.Revision)
	f.prunePending("a", f.NS+"/c")
	f.SetStatus("GitRepository", "repo", "artifact: null")
	f.failing("b", meta.ArtifactFailedReason)
	f.Remove("Kustomization", "a")
	f.prunePending("a", f.NS+"/b", f.NS+"/c")

	f.advertise("GitRepository", "repo", moved)
	f.Must(slow.Restart(f.Context()))
	f.Goes("Kustomization", "a")
	f.handedOver(uid, "", "c")
}

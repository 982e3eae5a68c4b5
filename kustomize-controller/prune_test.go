package main

import (
	"net/http"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/events"
	"github.com/winchcd/winch/internal/eventserver"
	"github.com/winchcd/winch/internal/testenv"
)

func TestPruneSparesWhatIsNotOursToDelete(t *testing.T) {
	f := newFixture(t)
	f.kustomize("app", "")
	f.ready("app", f.publish(files{"all.yaml": configMap("stays", "1") + configMap("pruned", "1") + configMap("by-hand", "1") +
		configMap("relabelled", "1") + markedConfigMap("in-git", "1", "labels: {kustomize.toolkit.fluxcd.io/prune: disabled}")}))
	f.Patch("ConfigMap", "by-hand", "kubectl-annotate", "metadata: {annotations: {kustomize.toolkit.fluxcd.io/prune: Disabled}}")
	f.request("app")
	f.kustomize("app", "sync: {selfHeal: false}")
	f.request("app")
	f.Patch("ConfigMap", "relabelled", "other", "metadata: {labels: {kustomize.toolkit.fluxcd.io/namespace: other}}")

	k := f.ready("app", f.publish(files{"all.yaml": configMap("stays", "1")}))
	f.Absent("ConfigMap", "pruned")
	for _, name := range []string{"in-git", "by-hand", "relabelled"} {
		f.Exists("ConfigMap", name)
	}
	f.inventoryIs(k, "@ns@_stays__ConfigMap")
}

func TestWithoutPruneObjectsOnlyLeaveTheInventory(t *testing.T) {
	f := newFixture(t)
	f.kustomize("app", "prune: false")
	f.ready("app", f.publish(files{"a.yaml": configMap("a", "1")}))
	f.inventoryIs(f.ready("app", f.publish(files{"b.yaml": configMap("b", "1")})), "@ns@_b__ConfigMap")
	f.Exists("ConfigMap", "a")
}

// Covers Kustomization: spec.sync.allowEmpty
func TestAnEmptyRenderIsHeld(t *testing.T) {
	f := newFixture(t)
	f.kustomize("app", "")
	first := f.publish(files{"a.yaml": configMap("a", "1")})
	f.ready("app", first)
	revision := f.publish(files{"a.yaml": "# Nothing is left.\n"})
	f.inventoryIs(f.failing("app", kustomizev1.PruneBlockedReason, "allowEmpty"), "@ns@_a__ConfigMap")
	f.Exists("ConfigMap", "a")
	f.kustomize("app", "sync: {allowEmpty: true}")
	f.inventoryIs(f.ready("app", revision))
	feed := f.feed("app")
	feed.Await(kustomizev1.PruneBlockedReason, "allowEmpty").Advises(events.Error).Names(revision, "Commit 2", author)
	feed.Verdicts(eventserver.Status(first), eventserver.Status(revision), eventserver.Success(revision))
	f.Absent("ConfigMap", "a")
}

func TestANamespaceOrCRDIsNotPrunedFromUnderWantedObjects(t *testing.T) {
	f := newFixture(t)
	f.kustomize("app", "")
	f.ready("app", f.publish(files{"a.yaml": widget("w") + widgetCRD + "---\n{apiVersion: v1, kind: Namespace, metadata: {name: '@ns@'}}"}))
	f.ready("app", f.publish(files{"a.yaml": widget("w")}))
	f.syncIs("app", meta.OutOfSync, "Namespace/@ns@ is not pruned because Widget/@ns@/w", "CustomResourceDefinition/widgets")
	f.feed("app").Await(kustomizev1.PruneBlockedReason, "Namespace/"+f.NS+" is not pruned").Advises(events.Info)
	f.Exists("Namespace", "@ns@")
	f.Exists(widgetKind, "w")

	f.ready("app", f.publish(files{"a.yaml": configMap("a", "1")}))
	f.Goes("CustomResourceDefinition", "widgets.@ns@.example.com")
}

func TestWinchsOwnNamespaceAndCRDsAreNeverPruned(t *testing.T) {
	f := newFixture(t)
	f.ownController(controlplane.ControllerOptions{Namespace: f.NS + "-home"})
	crd := strings.ReplaceAll(widgetCRD, "example.com", "toolkit.fluxcd.io")
	f.kustomize("app", "")
	f.ready("app", f.publish(files{"a.yaml": configMap("a", "1") + crd + "---\n{apiVersion: v1, kind: Namespace, metadata: {name: '@ns@-home'}}"}))
	f.ready("app", f.publish(files{"a.yaml": configMap("a", "1")}))
	f.syncIs("app", meta.OutOfSync, "Winch runs in it", "Winch's own CRDs")
	f.Remove("Kustomization", "app")
	f.Goes("Kustomization", "app")
	f.Absent("ConfigMap", "a")
	f.Exists("Namespace", "@ns@-home")
	f.Exists("CustomResourceDefinition", "widgets.@ns@.toolkit.fluxcd.io")
}

func role(kind, name string) string {
	return "---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: " + kind + ", metadata: {name: '" + name + "', namespace: '@ns@'}}\n"
}

func TestRolesThatShareAnInventoryIDAreNotMistakenForEachOther(t *testing.T) {
	f := newFixture(t)
	f.Apply(role("Role", "a:_b"))
	f.kustomize("app", "")
	kept := role("Role", "e_:f")
	f.ready("app", f.publish(files{"a.yaml": role("Role", "a_:b") + role("Role", "b__c:d") + role("Role", "e:_f") + kept}))
	uid := f.Exists("Role", "e_:f").GetUID()

	k := f.ready("app", f.publish(files{"a.yaml": kept}))
	f.inventoryIs(k, "@ns@_e___f_rbac.authorization.k8s.io_Role")
	f.Absent("Role", "a_:b", "b__c:d")
	f.Exists("Role", "a:_b")
	f.Equal("the uid of the role that is still wanted", f.Exists("Role", "e_:f").GetUID(), uid)

	f.ready("app", f.publish(files{"a.yaml": role("Role", "other")}))
	f.Absent("Role", "e_:f", "e:_f")
}

func TestAStoredInventoryIsReadWithCare(t *testing.T) {
	f := newFixture(t)
	f.kustomize("app", "")
	k := f.ready("app", f.publish(files{"a.yaml": role("ClusterRole", "@ns@") + role("Role", "a__b") + deployment("old", "x")}))
	uid := f.Exists("ClusterRole", "@ns@").GetUID()

	k.Status.Inventory.Entries = []meta.InventoryEntry{
		{ID: f.Expand("stray_@ns@_rbac.authorization.k8s.io_ClusterRole"), Version: "v1"},
		{ID: f.Expand("@ns@_a__b_rbac.authorization.k8s.io_Role"), Version: "v1"},
		{ID: f.Expand("@ns@_old_apps_Deployment"), Version: "v1beta1"},
		{ID: f.Expand("@ns@_x_gone.example.com_Gone"), Version: "v1"},
	}
	f.Must(env.Client.Status().Update(f.Context(), k))
	k = f.ready("app", f.publish(files{"a.yaml": role("ClusterRole", "@ns@")}))
	f.inventoryIs(k, "_@ns@_rbac.authorization.k8s.io_ClusterRole")
	f.Equal("the uid of the role listed under a stray namespace", f.Exists("ClusterRole", "@ns@").GetUID(), uid)
	f.Absent("Role", "a__b")
	f.Absent("Deployment", "old")
}

func TestADeleteLosesTheRaceWithAnEdit(t *testing.T) {
	f := newFixture(t)
	proxy := env.Proxy(t)
	f.ownController(controlplane.ControllerOptions{Kubeconfig: proxy.Kubeconfig})
	f.kustomize("app", "")
	f.ready("app", f.publish(files{"a.yaml": configMap("a", "1") + configMap("b", "1")}))
	protect := f.MergePatch("metadata: {labels: {kustomize.toolkit.fluxcd.io/prune: disabled}}")
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodDelete {
			if err := env.Client.Patch(r.Context(), f.Ref("ConfigMap", "b"), protect, client.FieldOwner("test")); err != nil {
				t.Error(err)
			}
		}
		server.ServeHTTP(w, r)
	})
	f.ready("app", f.publish(files{"a.yaml": configMap("a", "1")}))
	f.Equal("label", f.Exists("ConfigMap", "b").GetLabels()[kustomizev1.PruneKey], "disabled")
}

func TestAnErrorIsNotTakenForAbsence(t *testing.T) {
	f := newFixture(t)
	proxy := env.Proxy(t)
	f.ownController(controlplane.ControllerOptions{Kubeconfig: proxy.Kubeconfig})
	f.kustomize("app", "retryInterval: 1s")
	f.ready("app", f.publish(files{"a.yaml": configMap("a", "1") + deployment("web", "x")}))
	var revision string
	for _, code := range []int{http.StatusServiceUnavailable, http.StatusNotFound} {
		proxy.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if strings.HasSuffix(r.URL.Path, "/deployments/web") {
				http.Error(w, "from a gateway", code)
			} else {
				server.ServeHTTP(w, r)
			}
		})
		revision = f.publish(files{"a.yaml": configMap("a", "1")})
		k := f.await("app", func(k *kustomization) error {
			return testenv.Want(k.Status.LastAttemptedRevision == revision && k.Status.History[0].Metadata["revision"] == revision, "an outcome")
		})
		f.failing("app", kustomizev1.PruneFailedReason, "Deployment/@ns@/web")
		f.inventoryIs(k, "@ns@_a__ConfigMap", "@ns@_web_apps_Deployment")
	}
	proxy.Intercept(nil)
	f.ready("app", revision)
	f.Absent("Deployment", "web")
}

// Covers Kustomization: spec.deletionPolicy
func TestDeletionPolicies(t *testing.T) {
	f := newFixture(t)
	cases := map[string]struct {
		spec    string
		deleted bool
	}{
		"mirror-on": {"prune: true", true}, "mirror-off": {"prune: false, deletionPolicy: MirrorPrune", false},
		"delete": {"prune: false, deletionPolicy: Delete", true}, "orphan": {"deletionPolicy: Orphan", false},
		"suspended": {"deletionPolicy: Delete", false},
	}
	tree := files{"wait/a.yaml": markedConfigMap("slow", "1", "finalizers: [example.com/hold]")}
	for name := range cases {
		tree[name+"/a.yaml"] = configMap(name, "1")
	}
	revision := f.publish(tree)
	for name, c := range cases {
		f.kustomize(name, "{path: "+name+", "+c.spec+"}")
		f.ready(name, revision)
		if name == "suspended" {
			f.Patch("Kustomization", name, "winch", "spec: {suspend: true}")
		}
		f.Remove("Kustomization", name)
		f.Goes("Kustomization", name)
		f.Equal("deletion under "+name, f.Find("ConfigMap", name) == nil, c.deleted)
	}

	f.kustomize("wait", "{path: wait, deletionPolicy: WaitForTermination}")
	f.ready("wait", revision)
	f.Remove("Kustomization", "wait")
	f.failing("wait", meta.ProgressingReason, "waiting for 1 objects")
	f.Patch("ConfigMap", "slow", "test", "metadata: {finalizers: null}")
	f.Goes("Kustomization", "wait")
	f.Absent("ConfigMap", "slow")
}

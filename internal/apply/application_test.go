package apply_test

import (
	"fmt"
	"strings"
	"testing"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/application"
	"github.com/winchcd/winch/internal/apply"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/live"
	"github.com/winchcd/winch/internal/testenv"
)

const (
	trackingID = "metadata annotations " + argov1.TrackingAnnotation
	ownerLabel = "metadata labels " + argov1.NameLabel
)

func TestObjectsGetArgosMarks(t *testing.T) {
	f := newFixture(t, "")
	role := `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: "@ns@:view"}}`
	f.sync(configMap("a", "", ""), role)
	f.has("ConfigMap", "a", trackingID, "shop:/ConfigMap:@ns@/a")
	f.has("ConfigMap", "a", "metadata labels", "map[winch.dev/application:shop winch.dev/application-namespace:argocd]")
	f.has("ClusterRole", "@ns@:view", trackingID, "shop:rbac.authorization.k8s.io/ClusterRole:@ns@/@ns@:view")
	f.Equal("the prune", f.prune(apply.PruneRequest{}), f.Expand("ClusterRole/@ns@:view deleted, ConfigMap/a deleted"))

	f.settings = map[string]string{"application.resourceTrackingMethod": "label", "application.instanceLabelKey": "example.com/app"}
	f.app.Namespace = "team"
	f.start("")
	f.sync(configMap("b", "", ""))
	f.has("ConfigMap", "b", "metadata labels example.com/app", "team_shop")
	f.has("ConfigMap", "b", trackingID, "<nil>")

	f.settings = map[string]string{"application.resourceTrackingMethod": "annotation+label", "installationID": "east"}
	f.start("")
	f.sync(configMap("c", "", ""))
	f.has("ConfigMap", "c", "metadata labels "+argov1.TrackingLabel, "team_shop")
	f.has("ConfigMap", "c", "metadata annotations", "map[argocd.argoproj.io/installation-id:east argocd.argoproj.io/tracking-id:team_shop:/ConfigMap:@ns@/c]")
}

func TestACRDIsSharedAndNeverDeleted(t *testing.T) {
	f := newFixture(t, "")
	f.sync(widgetCRD, widget("", "size: 1"))
	f.has(crdKind, crdName, "metadata annotations", "<nil>")
	f.Equal("another Application's sync", f.another("mall", options("FailOnSharedResource=true")).sync(widgetCRD), "")
	f.Equal("the prune", f.prune(apply.PruneRequest{Confirmed: true}), "Widget/w deleted")
	f.Equal("the cascade", f.prune(apply.PruneRequest{OwnerDeleted: true, Confirmed: true}), "")
	f.Exists(crdKind, crdName)
}

func TestFluxControlsOnlyPreventDeletion(t *testing.T) {
	f := newFixture(t, "")
	const controls = "annotations: {kustomize.toolkit.fluxcd.io/ssa: IfNotPresent, kustomize.toolkit.fluxcd.io/reconcile: disabled}"
	kept := configMap("kept", "labels: {kustomize.toolkit.fluxcd.io/prune: disabled}", "")
	const force = "annotations: {kustomize.toolkit.fluxcd.io/force: enabled}"
	f.sync(configMap("a", controls, "k: one"), kept, job(force, "one"))
	f.Equal("the second sync", f.sync(configMap("a", controls, "k: two")), "ConfigMap/a configured")
	f.refuses(job(force, "two"), "immutable")
	f.Equal("the prune", f.prune(apply.PruneRequest{}), "ConfigMap/a deleted, Job/task deleted")
}

func TestRequestsAreThoseOfAKustomization(t *testing.T) {
	f := newFixture(t, "")
	count := func(version int) int {
		requests := env.Requests(t, f.NS)
		f.sync(configMap("a", "", fmt.Sprint("k: v", version)), service("app: web", version), deployment("", "", fmt.Sprint("image: v", version)))
		n := 0
		for _, request := range requests() {
			if request.Name != "" {
				n++
			}
		}
		return n
	}
	f.Equal("the requests to create, to change nothing, and to change three objects", []int{count(1), count(1), count(2)}, []int{6, 0, 6})
}

func TestFieldsThatGitNeverHeldAreKept(t *testing.T) {
	f := newFixture(t, "")
	first := deployment("replicas: 2", "nodeSelector: {disk: ssd, zone: a}", "image: one")
	f.sync(first)
	f.kubectl("", "set", "env", "deployment/web", "DEBUG=1")
	f.Patch("Deployment", "web", "kubectl-edit", "{metadata: {labels: {team: a}}, spec: {minReadySeconds: 5, template: {spec: {nodeSelector: {gpu: big}}}}}")
	f.Equal("the differences", f.differences(first), "")
	f.Equal("the heal", f.heal(first), "")

	f.Patch("Deployment", "web", "kubectl-edit", "spec: {replicas: 7}")
	f.Equal("the heal of a field from Git", f.heal(first), "Deployment/web configured")
	f.has("Deployment", "web", "spec replicas", "2")

	// Once Git has held a field, it goes when Git drops it.
	f.sync(deployment("replicas: 2, minReadySeconds: 5", "nodeSelector: {disk: ssd, zone: a}", "image: one"))
	f.start("")
	f.sync(deployment("replicas: 2", "nodeSelector: {disk: ssd}", "image: two"))
	f.has("Deployment", "web", "spec minReadySeconds", "<nil>")
	f.has("Deployment", "web", "spec template spec nodeSelector", "map[disk:ssd gpu:big]")
	f.has("Deployment", "web", container+"env", "[map[name:DEBUG value:1]]")
	f.has("Deployment", "web", "metadata labels team", "a")
}

func TestASelectorKeepsTheKeysOfARollout(t *testing.T) {
	f := newFixture(t, "")
	f.sync(service("app: web, tier: front", 80))
	f.Patch("Service", "web", "rollouts-controller", "spec: {selector: {hash: abc}}")
	f.Equal("the heal", f.heal(service("app: web, tier: front", 80)), "")
	f.sync(service("app: web, tier: front", 81))
	f.has("Service", "web", "spec selector", "map[app:web hash:abc tier:front]")
	f.start("")
	f.sync(service("app: shop", 81))
	f.has("Service", "web", "spec selector", "map[app:shop hash:abc]")

	f.start(options("ServerSideApply=true"))
	f.sync(service("app: shop", 81))
	f.has("Service", "web", "spec selector", "map[app:shop]")
}

func TestWhatOnlyClientSideApplyTakes(t *testing.T) {
	f := newFixture(t, "")
	withEnv := func(spec string, pairs ...string) string {
		var items []string
		for _, pair := range pairs {
			items = append(items, fmt.Sprintf("{name: %s, value: %q}", pair[:1], pair[1:]))
		}
		return deployment(spec, "", "image: one, env: ["+strings.Join(items, ", ")+"]")
	}
	f.sync(withEnv("minReadySeconds: 3", "A1", "B1", "A2"))
	f.Patch("Deployment", "web", "kubectl-edit", "spec: {template: {spec: {hostname: mine}}}")
	for _, pairs := range [][]string{{"A1", "B1", "A3"}, {"A1", "A3", "C1", "C2"}, {"A3"}, {"A3", "A4"}, {"B1", "B2"}, {"D1"}} {
		f.Equal(fmt.Sprint("the sync of ", pairs), f.sync(withEnv("", pairs...)), "Deployment/web configured")
		var wanted []string
		for _, pair := range pairs {
			wanted = append(wanted, fmt.Sprintf("map[name:%s value:%s]", pair[:1], pair[1:]))
		}
		f.has("Deployment", "web", container+"env", fmt.Sprint(wanted))
		f.has("Deployment", "web", "spec minReadySeconds", "<nil>")
		f.has("Deployment", "web", "spec template spec hostname", "mine")
		f.Equal(fmt.Sprint("the heal of ", pairs), f.heal(withEnv("", pairs...)), "")
	}

	// The defaults of the one strategy are invalid in the other.
	f.sync(withEnv("strategy: {type: Recreate}", "D1"))
	f.has("Deployment", "web", "spec strategy", "map[type:Recreate]")

	f.sync(widgetCRD, widget("", "size: 1, parts: null"))
	f.Equal("the heal of a null", f.heal(widgetCRD, widget("", "size: 1, parts: null")), "")

	f.start(options("ServerSideApply=true"))
	f.refuses(withEnv("", "A1", "A2"), "duplicate entries")
}

// Covers Application: spec.syncPolicy.syncOptions
func TestValidateFalseDropsUnknownFields(t *testing.T) {
	f := newFixture(t, "")
	misspelt := func(image string) string { return deployment("replica: {count: 2}", "", "image: "+image) }
	f.refuses(misspelt("one"), "Deployment/@ns@/web", ".spec.replica")
	f.refuses(configMap("a", withOptions("Validate=no"), ""), "ConfigMap/@ns@/a", "argocd.argoproj.io/sync-options", "Validate takes true, false")

	f.start(options("Validate=false"))
	f.sync(misspelt("one"))
	f.sync(misspelt("two"))
	f.has("Deployment", "web", container+"image", "two")
	f.Equal("the heal", f.heal(misspelt("two")), "")
	f.refuses(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a, `+withOptions("Validate=true")+`}, datum: {k: v}}`, ".datum")
}

func TestReplaceOverwrites(t *testing.T) {
	f := newFixture(t, options("Replace=true", "ServerSideApply=true"))
	f.sync(configMap("a", "", "k: one, old: x"), service("app: web", 80))
	f.Patch("ConfigMap", "a", "kubectl-edit", "{metadata: {finalizers: [example.com/guard]}, data: {mine: x}}")
	before := f.Exists("ConfigMap", "a").GetUID()
	f.Equal("the heal", f.heal(configMap("a", "", "k: one, old: x")), "")
	f.sync(configMap("a", "", "k: two, new: x"), service("app: web", 81))
	f.has("ConfigMap", "a", "data", "map[k:two new:x]")
	f.has("ConfigMap", "a", "metadata finalizers", "[example.com/guard]")
	f.has("ConfigMap", "a", "metadata uid", string(before))
	f.start(options("Replace=true"))
	f.sync(configMap("a", "", "k: two"))
	f.has("ConfigMap", "a", "data", "map[k:two]")
}

func TestForceRecreates(t *testing.T) {
	f := newFixture(t, options("Force=true"))
	f.sync(job("", "one"))
	f.refuses(job("", "two"), "immutable")
	f.Equal("a forced sync", f.sync(job(withOptions("Force=true"), "two")), "Job/task created")

	both := withOptions("Force=true,Replace=true")
	f.sync(job(both, "two"), configMap("a", both, "k: one"))
	before := f.Exists("ConfigMap", "a").GetUID()
	f.Patch("ConfigMap", "a", "kubectl-edit", "data: {k: mine}")
	f.Equal("the heal", f.heal(job(both, "two"), configMap("a", both, "k: one")), "ConfigMap/a configured")
	f.has("ConfigMap", "a", "metadata uid", string(before))
	f.Equal("the sync", f.sync(job(both, "three"), configMap("a", both, "k: two")), "ConfigMap/a created, Job/task created")

	f.refuses(job(both, ""), "replacement is refused")
	f.has("Job", "task", container+"image", "three")
}

func TestAMissingKindMayWaitForItsOperator(t *testing.T) {
	f := newFixture(t, "")
	settings, patient := configMap("a", "", ""), widget(withOptions("SkipDryRunOnMissingResource=true"), "size: 1")
	if _, err := f.try(apply.Sync, settings, widget("", "size: 1")); err == nil {
		t.Fatal("a kind that is not served was applied")
	}
	f.Absent("ConfigMap", "a")
	f.Equal("the differences", f.differences(patient), "w Create []")

	done := make(chan struct{})
	go func() {
		defer close(done)
		// The outcome depends on how soon the CRD comes.
		_, _ = f.try(apply.Sync, settings, patient)
	}()
	f.Becomes("ConfigMap", "a", "a", "metadata", "name")
	f.Apply(widgetCRD)
	<-done
	testenv.Eventually(t, func() error {
		_, err := f.try(apply.Sync, settings, patient)
		return err
	})
	f.Exists("Widget.v1.@ns@.example.com", "w")
}

func TestATenantsObjectsMayNeedEachOther(t *testing.T) {
	f := newFixture(t, "")
	const rbac = "{apiVersion: rbac.authorization.k8s.io/v1, "
	role := func(name, rule string) string {
		return rbac + "kind: Role, metadata: {name: " + name + "}, rules: [{" + rule + "}]}"
	}
	binding := func(name string) string {
		return rbac + "kind: RoleBinding, metadata: {name: " + name + "}, subjects: [{kind: User, name: " + name + "}], roleRef: {kind: Role, name: " + name + "}}"
	}
	f.Apply(role("tenant", `apiGroups: ["*"], resources: ["*"], verbs: [get, create, patch]`) + "\n---\n" + binding("tenant"))
	config := f.applier.Config
	config.User = "tenant"
	var err error
	f.applier, err = apply.New(live.Blind(), config)
	f.Must(err)
	// The server takes a moment to grant the rights.
	testenv.Eventually(t, func() error {
		_, err := f.try(apply.Sync, role("reader", `apiGroups: [""], resources: [pods], verbs: [get]`), binding("reader"),
			"{apiVersion: v1, kind: ServiceAccount, metadata: {name: runner}}",
			"{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {serviceAccountName: runner, containers: [{name: main, image: one}]}}")
		return err
	})
}

func TestFailOnSharedResource(t *testing.T) {
	f := newFixture(t, options("FailOnSharedResource=true"))
	f.another("mall", "").sync(configMap("a", "", "k: theirs"))
	f.refuses(configMap("a", "", "k: ours"), "argocd/mall", "FailOnSharedResource")
	f.Apply(configMap("b", `annotations: {argocd.argoproj.io/tracking-id: "old:/ConfigMap:@ns@/b"}`, ""))
	f.refuses(configMap("b", "", ""), "'old'")
	f.has("ConfigMap", "a", "data k", "theirs")

	f.start("")
	f.sync(configMap("a", "", "k: ours"))
	f.has("ConfigMap", "a", ownerLabel, "shop")
}

func TestOptionsSayWhatMayBeDeleted(t *testing.T) {
	for name, test := range map[string]struct {
		option  string
		request apply.PruneRequest
		deleted string
	}{
		"a prune":               {request: apply.PruneRequest{}, deleted: "allowed helm nodelete plain"},
		"a confirmed prune":     {request: apply.PruneRequest{Confirmed: true}, deleted: "allowed confirm helm nodelete plain"},
		"a cascade":             {request: apply.PruneRequest{OwnerDeleted: true}, deleted: "allowed noprune plain"},
		"Prune=false for all":   {"Prune=false", apply.PruneRequest{Confirmed: true}, "allowed confirm"},
		"Prune=confirm for all": {"Prune=confirm", apply.PruneRequest{}, "allowed"},
		"Delete=false for all":  {"Delete=false", apply.PruneRequest{OwnerDeleted: true}, "allowed"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, options(test.option))
			f.sync(configMap("plain", "", ""), configMap("allowed", withOptions("Prune=true,Delete=true"), ""),
				configMap("noprune", withOptions("Prune=false"), ""), configMap("nodelete", withOptions("Delete=false"), ""),
				configMap("confirm", withOptions("Prune=confirm, Delete=confirm"), ""), configMap("helm", "annotations: {helm.sh/resource-policy: keep}", ""),
				configMap("taken", "", ""), configMap("copy", "", ""))
			f.Patch("ConfigMap", "taken", "argocd-controller", `metadata: {annotations: {argocd.argoproj.io/tracking-id: "mall:/ConfigMap:@ns@/taken"}}`)
			f.Patch("ConfigMap", "copy", "operator", `metadata: {annotations: {argocd.argoproj.io/tracking-id: "shop:/ConfigMap:@ns@/plain"}}`)
			f.Equal("the deleted", strings.NewReplacer("ConfigMap/", "", " deleted", "", ",", "").Replace(f.prune(test.request)), test.deleted)
		})
	}
}

func TestPropagation(t *testing.T) {
	f := newFixture(t, "")
	for i, test := range []struct{ option, finalizer, left string }{
		{"", "", "[foregroundDeletion]"},
		{"PrunePropagationPolicy=background", "", "<nil>"},
		{"PrunePropagationPolicy=orphan", "", "[orphan]"},
		{"PrunePropagationPolicy=orphan", argov1.ResourcesFinalizer, "[foregroundDeletion]"},
		{"", argov1.ResourcesFinalizer + "/foreground", "[foregroundDeletion]"},
		{"", argov1.ResourcesFinalizer + "/background", "<nil>"},
	} {
		name := fmt.Sprint("c", i)
		f.app.Finalizers, f.known = []string{test.finalizer}, nil
		f.start(options(test.option))
		f.sync(configMap(name, "", ""))
		f.Equal("the prune", f.prune(apply.PruneRequest{OwnerDeleted: test.finalizer != ""}), "ConfigMap/"+name+" deleted")
		f.has("ConfigMap", name, "metadata finalizers", test.left)
	}
}

func TestAFinalizerFollowsGit(t *testing.T) {
	f := newFixture(t, "")
	f.sync(configMap("a", "", ""))
	f.sync(configMap("a", "finalizers: [example.com/cascade]", ""))
	f.has("ConfigMap", "a", "metadata finalizers", "[example.com/cascade]")
	f.sync(configMap("a", "", ""))
	f.has("ConfigMap", "a", "metadata finalizers", "<nil>")
}

func TestLeftoversAreWatched(t *testing.T) {
	f := newFixture(t, "")
	f.sync(configMap("plain", "", ""), configMap("spared", withOptions("Prune=false"), ""), configMap("gone", "", ""), configMap("taken", "", ""),
		configMap("extra", "annotations: {argocd.argoproj.io/compare-options: IgnoreExtraneous}", ""))
	f.Remove("ConfigMap", "gone")
	f.another("mall", "").sync(configMap("taken", "", ""))
	f.start("")
	leftovers := func() string {
		counted, quiet, err := f.applier.Leftovers(f.Context(), f.known.With(inventory.Set{"ns_w_example.com_Unserved": "v1"}))
		f.Must(err)
		f.applier.Sweep()
		return strings.ReplaceAll(fmt.Sprint(counted.IDs(), quiet.IDs()), "ConfigMap/"+f.NS+"/", "")
	}
	f.Equal("the leftovers", leftovers(), "[plain spared] [extra]")
	requests := env.Requests(t, f.NS)
	leftovers()
	for _, request := range requests() {
		f.Equal("the object that an idle pass read", request.Name, "")
	}
	f.Remove("ConfigMap", "plain")
	testenv.Eventually(t, func() error {
		select {
		case <-f.applier.Changes():
			return testenv.Want(leftovers() == "[spared] [extra]", "the deleted one to go")
		default:
			return testenv.Want(false, "a wake")
		}
	})
}

// Covers Application: spec.syncPolicy.managedNamespaceMetadata.labels, spec.syncPolicy.managedNamespaceMetadata.annotations
func TestCreateNamespace(t *testing.T) {
	f := newFixture(t, "")
	ensure := func(policy string, documents ...string) bool {
		f.start(`{destination: {namespace: "@ns@-new"}, syncPolicy: {` + policy + "}}")
		namespace, wanted := application.Namespace(f.app, f.render(documents...))
		if wanted {
			f.Must(application.EnsureNamespace(f.Context(), f.applier, f.app, namespace))
		}
		return wanted
	}
	const create, rendered = "syncOptions: [CreateNamespace=true], ", `{apiVersion: v1, kind: Namespace, metadata: {name: "@ns@-new"}}`
	f.Equal("whether it is wanted", []bool{ensure("managedNamespaceMetadata: {labels: {a: b}}"), ensure(create, rendered)}, []bool{false, false})
	ensure(create + "managedNamespaceMetadata: {labels: {a: b, c: d}, annotations: {e: f}}")
	f.has("Namespace", "@ns@-new", "metadata annotations", "map[e:f]")
	f.Patch("Namespace", "@ns@-new", "kubectl-label", "metadata: {labels: {mine: x}}")
	ensure(create + "managedNamespaceMetadata: {labels: {a: z}}")
	ensure(create)
	f.has("Namespace", "@ns@-new", "metadata labels", "map[a:z kubernetes.io/metadata.name:@ns@-new mine:x]")
	f.has("Namespace", "@ns@-new", "metadata annotations", "<nil>")

	other := f.another("mall", "")
	other.sync(rendered)
	ensure(create + "managedNamespaceMetadata: {labels: {a: z}}")
	f.Equal("the heal of an Application that renders it", other.heal(rendered), "")
}

package main

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/testenv"
)

// Covers Kustomization: spec.path, spec.prune, spec.sourceRef.kind, spec.sourceRef.name, spec.sourceRef.apiVersion
func TestTheClusterFollowsTheSource(t *testing.T) {
	f := newFixture(t)
	role := `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: "@ns@:reader", namespace: stray}}`
	first := f.publishAs(f.tarball(files{
		"k8s/production/all.yaml": deployment("web", "web:1") + configMap("old", "1") + configMap("kept", "1"),
		"k8s/production/role.yml": role, "k8s/staging/other.yaml": configMap("staging", "1"),
	}), func(artifact *meta.Artifact) {
		artifact.Metadata = map[string]string{meta.OriginRevisionKey: "v1@sha1:abc"}
	})
	f.kustomize("app", `{path: ./k8s/production, sourceRef: {apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, name: repo}}`)
	f.Patch("Kustomization", "app", "test", "metadata: {annotations: {event.toolkit.fluxcd.io/env: prod}}")

	k := f.ready("app", first)
	f.inventoryIs(k, "_@ns@__reader_rbac.authorization.k8s.io_ClusterRole", "@ns@_kept__ConfigMap", "@ns@_old__ConfigMap", "@ns@_web_apps_Deployment")
	f.Equal("message", lifecycle.Ready(k).Message, "Applied revision: "+first)
	f.Equal("conditions", len(k.Status.Conditions), 1)
	f.Equal("origin", k.Status.LastAppliedOriginRevision, "v1@sha1:abc")
	f.Equal("sync", k.Status.Sync, &meta.SyncStatus{Status: meta.Synced, Revision: first, Digest: k.Status.History[0].Digest})
	f.Equal("finalizers", k.Finalizers, []string{meta.Finalizer})
	web := f.Exists("Deployment", "web")
	f.Equal("labels", web.GetLabels(), map[string]string{kustomizev1.NameLabel: "app", kustomizev1.NamespaceLabel: f.NS})
	f.Equal("manager", web.GetManagedFields()[0].Manager, "kustomize-controller")
	f.Absent("ConfigMap", "staging")

	second := f.publish(files{"k8s/production/all.yaml": deployment("web", "web:1") + configMap("kept", "2") + configMap("new", "2")})
	k = f.ready("app", second)
	f.inventoryIs(k, "@ns@_kept__ConfigMap", "@ns@_new__ConfigMap", "@ns@_web_apps_Deployment")
	f.valueIs("kept", "2")
	f.Absent("ConfigMap", "old")
	f.Absent("ClusterRole", "@ns@:reader")
	f.Equal("the untouched Deployment's version", f.Exists("Deployment", "web").GetResourceVersion(), web.GetResourceVersion())
	event := f.event(meta.ProgressingReason, "ConfigMap/@ns@/kept configured\nConfigMap/@ns@/new created")
	f.Equal("event metadata", event.Annotations, map[string]string{
		"kustomize.toolkit.fluxcd.io/revision": second, "event.toolkit.fluxcd.io/env": "prod",
		"kustomize.toolkit.fluxcd.io/commit-subject": "Commit 2", "kustomize.toolkit.fluxcd.io/commit-author": author,
	})
	f.event(meta.ProgressingReason, "ConfigMap/@ns@/old deleted\nClusterRole/@ns@:reader deleted")
}

func TestHistoryKeepsFiveOutcomes(t *testing.T) {
	f := newFixture(t)
	f.kustomize("app", "")
	var k *kustomization
	for _, value := range []string{"a", "b", "c", "d", "e", "f", "d"} {
		k = f.ready("app", f.publish(files{"a.yaml": configMap("a", value)}))
	}
	var got []string
	for _, entry := range k.Status.History {
		got = append(got, fmt.Sprintf("%s x%d", strings.TrimLeft(entry.Metadata["revision"][len("main@sha1:"):], "0"), entry.TotalReconciliations))
	}
	f.Equal("history", got, []string{"7 x2", "6 x1", "5 x1", "3 x1", "2 x1"})

	f.publish(files{"a.yaml": configMap("Not_A_Name", "")})
	k = f.failing("app", kustomizev1.ReconciliationFailedReason)
	f.Equal("the newest entry", k.Status.History[0].LastReconciledStatus, kustomizev1.ReconciliationFailedReason)
	f.Equal("event type", f.event(kustomizev1.ReconciliationFailedReason).Type, corev1.EventTypeWarning)
	f.Equal("retrying", apimeta.FindStatusCondition(k.Status.Conditions, meta.ReconcilingCondition).Reason, meta.ProgressingWithRetryReason)
}

func TestDefinitionsComeFirstAndAStageIsValidatedWhole(t *testing.T) {
	f := newFixture(t)
	namespace := "---\n{apiVersion: v1, kind: Namespace, metadata: {name: '@ns@-inner'}}\n"
	inner := strings.ReplaceAll(configMap("inner", "1"), "@ns@", "@ns@-inner")
	all := widget("w") + inner + configMap("a", "1") + widgetCRD + namespace
	f.publish(files{"all.yaml": all + configMap("Not_A_Name", "")})
	f.kustomize("app", "")
	k := f.failing("app", kustomizev1.ReconciliationFailedReason, "ConfigMap/@ns@/Not_A_Name dry-run failed")
	f.Absent("ConfigMap", "a")
	f.inventoryIs(k, "_widgets.@ns@.example.com_apiextensions.k8s.io_CustomResourceDefinition", "_@ns@-inner__Namespace")

	f.ready("app", f.publish(files{"all.yaml": all}))
	f.Exists(widgetKind, "w")
}

func TestObjectsCanOptOut(t *testing.T) {
	f := newFixture(t)
	all := func(value string) files {
		return files{"all.yaml": markedConfigMap("disabled", value, "labels: {kustomize.toolkit.fluxcd.io/reconcile: Disabled}") +
			markedConfigMap("ignored", value, "annotations: {kustomize.toolkit.fluxcd.io/ssa: ignore}") +
			markedConfigMap("once", value, "annotations: {kustomize.toolkit.fluxcd.io/ssa: IfNotPresent}") +
			configMap("paused", value) + configMap("theirs", value)}
	}
	f.Apply(markedConfigMap("theirs", "theirs", "annotations: {kustomize.toolkit.fluxcd.io/reconcile: disabled}"))
	f.kustomize("app", "")
	k := f.ready("app", f.publish(all("1")))
	f.Equal("listed objects", len(k.Status.Inventory.Entries), 5)
	f.Patch("ConfigMap", "paused", "kubectl-annotate", "metadata: {annotations: {kustomize.toolkit.fluxcd.io/reconcile: disabled}}")

	f.ready("app", f.publish(all("2")))
	f.Absent("ConfigMap", "disabled", "ignored")
	f.valueIs("once", "1")
	f.valueIs("paused", "1")
	f.valueIs("theirs", "theirs")
	f.Patch("ConfigMap", "paused", "kubectl-annotate", "metadata: {annotations: null}")
	f.Becomes("ConfigMap", "paused", "2", "data", "value")
	f.Remove("ConfigMap", "once")
	f.Becomes("ConfigMap", "once", "2", "data", "value")
}

func TestHandMadeObjectsAreTakenOver(t *testing.T) {
	f := newFixture(t)
	f.ownController(flags("--override-manager=legacy"))
	for name, manager := range map[string]string{
		"taken": "kubectl-client-side-apply", "merged": "kubectl-create", "overridden": "legacy-tool", "spared": "flux-client-side-apply",
	} {
		object := f.Ref("ConfigMap", name)
		object.Object["data"] = map[string]any{"value": "hand", "extra": "hand"}
		object.SetAnnotations(map[string]string{"kubectl.kubernetes.io/last-applied-configuration": "{}"})
		f.Must(env.Client.Create(f.Context(), object, client.FieldOwner(manager)))
	}
	uid := f.Exists("ConfigMap", "taken").GetUID()
	f.kustomize("app", "")
	f.ready("app", f.publish(files{"all.yaml": configMap("taken", "git") + configMap("overridden", "git") + configMap("spared", "git") +
		markedConfigMap("merged", "git", "annotations: {kustomize.toolkit.fluxcd.io/ssa: Merge}")}))

	for name, data := range map[string]string{
		"taken": "map[value:git]", "overridden": "map[value:git]", "merged": "map[extra:hand value:git]", "spared": "map[extra:hand value:git]",
	} {
		f.Equal("the data of "+name, testenv.Field(f.Exists("ConfigMap", name), "data"), data)
	}
	taken := f.Exists("ConfigMap", "taken")
	f.Equal("uid", taken.GetUID(), uid)
	f.Equal("annotations", len(taken.GetAnnotations()), 0)
}

func TestHandEditsAreUndoneAtOnce(t *testing.T) {
	f := newFixture(t)
	f.kustomize("app", "")
	f.ready("app", f.publish(files{"all.yaml": configMap("a", "git") + configMap("b", "git") + deployment("web", "web:1")}))

	f.Patch("ConfigMap", "a", "anyone", "data: {value: hand}")
	f.Becomes("ConfigMap", "a", "git", "data", "value")
	f.Patch("ConfigMap", "a", "kubectl-edit", "data: {added: hand}")
	f.Becomes("ConfigMap", "a", "<nil>", "data", "added")
	f.Remove("ConfigMap", "b")
	f.Becomes("ConfigMap", "b", "git", "data", "value")
	uid := f.Exists("ConfigMap", "b").GetUID()
	f.Patch("ConfigMap", "b", "anyone", "metadata: {labels: null}")
	f.Becomes("ConfigMap", "b", "app", "metadata", "labels", kustomizev1.NameLabel)
	f.Equal("the uid after losing the labels", f.Exists("ConfigMap", "b").GetUID(), uid)

	f.Patch("Deployment", "web", "kubectl-rollout", "spec: {paused: true, template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}}}")
	f.Becomes("Deployment", "web", "<nil>", "spec", "paused")
	f.request("app")
	f.Equal("the restart", testenv.Field(f.Exists("Deployment", "web"), "spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt"), "now")
}

func TestAnotherControllerIsNotFought(t *testing.T) {
	f := newFixture(t)
	f.kustomize("app", "")
	f.ready("app", f.publish(files{"a.yaml": configMap("a", "git")}))
	for range 5 {
		f.Patch("ConfigMap", "a", "stubborn-operator", "data: {value: theirs}")
		f.Becomes("ConfigMap", "a", "git", "data", "value")
	}
	// Whenever the test is too slow for one delay, the next is twice as long.
	f.await("app", func(k *kustomization) error {
		f.Patch("ConfigMap", "a", "stubborn-operator", "data: {value: theirs}")
		return testenv.Want(k.Status.Sync.Status == meta.OutOfSync && strings.Contains(k.Status.Sync.Message, "stubborn-operator"), "the other manager named")
	})
	f.Becomes("ConfigMap", "a", "git", "data", "value")
	f.syncIs("app", meta.Synced)
}

func TestTwoKustomizationsDoNotFightOverAnObject(t *testing.T) {
	f := newFixture(t)
	revision := f.publish(files{"one/a.yaml": configMap("a", "one"), "two/a.yaml": configMap("a", "two")})
	f.kustomize("one", "path: one")
	f.ready("one", revision)
	f.kustomize("two", "path: two")
	f.syncIs("one", meta.OutOfSync, "ConfigMap/@ns@/a", "'@ns@/two'")
	f.syncIs("two", meta.Synced, "ConfigMap/@ns@/a", "'@ns@/one' renders it too")
	f.request("one")
	f.valueIs("a", "two")
	f.Remove("Kustomization", "two")
	f.Becomes("ConfigMap", "a", "one", "data", "value")
}

func TestAKeyRemovedFromStringDataLeavesTheSecret(t *testing.T) {
	f := newFixture(t)
	secret := "apiVersion: v1\nkind: Secret\nmetadata:\n  name: s\n  namespace: '@ns@'\n  annotations:\nstringData:\n  empty:\n  a: '1'\n"
	f.kustomize("app", "")
	f.ready("app", f.publish(files{"s.yaml": secret + "  b: '2'\n"}))
	f.ready("app", f.publish(files{"s.yaml": secret}))
	f.Equal("data", testenv.Field(f.Exists("Secret", "s"), "data"), "map[a:MQ== empty:]")
}

// Covers Kustomization: spec.force
func TestForceRecreatesOnlyForAValidReplacement(t *testing.T) {
	f := newFixture(t)
	frozen := func(value, metadata string) files {
		return files{"a.yaml": markedConfigMap("a", value, metadata) + "immutable: true\n"}
	}
	f.kustomize("app", "")
	f.ready("app", f.publish(frozen("1", "")))
	revision := f.publish(frozen("2", ""))
	f.failing("app", kustomizev1.ReconciliationFailedReason, "immutable")
	f.kustomize("app", "force: true")
	f.ready("app", revision)
	f.valueIs("a", "2")

	f.publish(frozen("3", "labels: {'not a key': x}"))
	f.failing("app", kustomizev1.ReconciliationFailedReason, "replacement is refused")
	f.valueIs("a", "2")

	f.kustomize("app", "")
	f.ready("app", f.publish(frozen("4", "annotations: {kustomize.toolkit.fluxcd.io/force: Enabled, kustomize.toolkit.fluxcd.io/prune: disabled}")))
	f.publish(frozen("5", ""))
	f.failing("app", kustomizev1.ReconciliationFailedReason, "pruning is disabled")
	f.valueIs("a", "4")
}

// Covers Kustomization: spec.ignore[].paths
func TestIgnoredFieldsSurviveOtherChanges(t *testing.T) {
	f := newFixture(t)
	image := []string{"spec", "template", "spec", "containers", "0", "image"}
	f.kustomize("app", "ignore: [{paths: [/spec/replicas, /spec/minReadySeconds, /spec/template/spec/containers/0/image]}]")
	f.ready("app", f.publish(files{"a.yaml": deployment("web", "web:1")}))
	f.Equal("replicas at creation", testenv.Field(f.Exists("Deployment", "web"), "spec", "replicas"), "1")

	f.Patch("Deployment", "web", "kubectl-edit", "spec: {replicas: 5, minReadySeconds: 7}")
	f.Apply(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: {containers: [{name: app, image: theirs}]}}}}`)
	f.ready("app", f.publish(files{"a.yaml": deployment("web", "web:2") + "  revisionHistoryLimit: 3\n"}))
	web := f.Exists("Deployment", "web")
	f.Equal("fields", []string{
		testenv.Field(web, "spec", "revisionHistoryLimit"), testenv.Field(web, "spec", "replicas"), testenv.Field(web, "spec", "minReadySeconds"), testenv.Field(web, image...),
	}, []string{"3", "5", "7", "theirs"})
	for _, entry := range web.GetManagedFields() {
		if entry.Manager == "kustomize-controller" && strings.Contains(entry.FieldsV1.String(), "f:image") {
			t.Error("the image was claimed although another applier holds it")
		}
	}

	f.kustomize("app", "ignore: [{paths: [spec.replicas]}]")
	f.failing("app", kustomizev1.ReconciliationFailedReason, "spec.ignore[0].paths", "JSON Pointer")
}

// Covers Kustomization: spec.ignore[].target.group, spec.ignore[].target.version, spec.ignore[].target.kind
// Covers Kustomization: spec.ignore[].target.name, spec.ignore[].target.namespace
// Covers Kustomization: spec.ignore[].target.labelSelector, spec.ignore[].target.annotationSelector
func TestIgnoreRulesReachOnlyTheirTargets(t *testing.T) {
	f := newFixture(t)
	spec, annotations := "ignore:\n", ""
	for name, values := range selectors {
		for i, outcome := range []string{"hit", "miss"} {
			spec += fmt.Sprintf("- {target: {%s: %q}, paths: [/metadata/annotations/%s-%s]}\n", name, values[i], name, outcome)
			annotations += fmt.Sprintf("%s-%s: VALUE, ", name, outcome)
		}
	}
	f.kustomize("app", spec)
	for _, value := range []string{"first", "second"} {
		f.ready("app", f.publish(files{"a.yaml": selectable(strings.ReplaceAll(annotations, "VALUE", value))}))
	}
	got := f.Exists("Deployment", "web").GetAnnotations()
	for name := range selectors {
		f.Equal("the rules by "+name, []string{got[name+"-hit"], got[name+"-miss"]}, []string{"first", "second"})
	}
}

// Covers Kustomization: spec.suspend
func TestSuspensionStopsAllWork(t *testing.T) {
	f := newFixture(t)
	f.kustomize("app", "")
	f.kustomize("witness", "{path: witness}")
	first := f.publish(files{"a.yaml": configMap("a", "1"), "witness/README": ""})
	f.ready("app", first)
	f.kustomize("app", "suspend: true")
	f.metricBecomes(shared, `winch_object_suspended{kind="Kustomization",name="app",namespace="@ns@"}`, 1)

	f.Patch("ConfigMap", "a", "anyone", "data: {value: hand}")
	second := f.publish(files{"a.yaml": configMap("a", "2"), "witness/README": ""})
	f.ready("witness", second)
	f.valueIs("a", "hand")
	f.kustomize("app", "")
	f.ready("app", second)
	f.valueIs("a", "2")
}

func TestForceReplacesAServiceButNeverACRD(t *testing.T) {
	f := newFixture(t)
	service := "---\n{apiVersion: v1, kind: Service, metadata: {name: lb, namespace: '@ns@'},\n" +
		"  spec: {type: LoadBalancer, loadBalancerClass: example.com/%s, ports: [{port: 80, nodePort: 30007}]}}\n"
	f.kustomize("app", "force: true")
	for _, class := range []string{"one", "two"} {
		f.ready("app", f.publish(files{"a.yaml": fmt.Sprintf(service, class) + widgetCRD}))
	}
	f.Apply(widget("by-hand"))
	f.publish(files{"a.yaml": fmt.Sprintf(service, "two") + strings.Replace(widgetCRD, "name: v1", "name: v2", 1)})
	f.failing("app", kustomizev1.ReconciliationFailedReason, "everything in it would be deleted")
	f.Exists(widgetKind, "by-hand")
}

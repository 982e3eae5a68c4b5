package main

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/testenv"
)

// createAs makes an object as that field manager.
func (f *fixture) createAs(manager, manifest string) {
	f.Helper()
	object := &unstructured.Unstructured{}
	f.Must(yaml.Unmarshal([]byte(strings.TrimPrefix(f.text(manifest), "---\n")), object))
	object.SetNamespace(f.NS)
	f.Must(env.Client.Create(f.Context(), object, client.FieldOwner(manager)))
}

// trackedMap is a ConfigMap that Argo CD applied for the Application "web".
func trackedMap(name, value string, annotations ...string) string {
	return configMap(name, value, append(annotations, fmt.Sprintf("%s: '@ns@-web:/ConfigMap:@ns@/%s'", argov1.TrackingAnnotation, name))...)
}

// inherit makes the Application "web", with the status that Argo CD left, before Winch sees it.
func (f *fixture) inherit(spec, status string, finalizers ...string) {
	f.Helper()
	f.declare(strings.Replace(f.appManifest("web", spec, finalizers...), "metadata:\n", "metadata:\n  annotations: {"+argov1.SkipReconcileAnnotation+": 'true'}\n", 1))
	f.control.SetStatus(appKind, f.name("web"), f.text(status))
	f.edit("web", "metadata: {annotations: {"+argov1.SkipReconcileAnnotation+": null}}")
}

func TestATakeoverRepeatsNoSyncOfArgoCDs(t *testing.T) {
	f := newFixture(t)
	revision := f.commit(files{"app/all.yaml": hookJob("migrate", "PreSync") + configMap("a", "1")})
	f.createAs("argocd-controller", trackedMap("a", "hotfix"))
	f.createAs("argocd-controller", trackedMap("extra", "1", "argocd.argoproj.io/compare-options: IgnoreExtraneous"))
	f.inherit("syncPolicy: {automated: {prune: true}}", fmt.Sprintf(`history: [{id: 7, revision: %[1]q, deployedAt: "2026-01-01T00:00:00Z"}],
  resources: [{version: v1, kind: ConfigMap, namespace: "@ns@", name: a}, {version: v1, kind: ConfigMap, namespace: "@ns@", name: extra}],
  operationState: {phase: Succeeded, startedAt: "2026-01-01T00:00:00Z", operation: {sync: {}}, syncResult: {revision: %[1]q, source: {repoURL: "@repo@", path: app}}}`, revision))
	f.outOfSync("web", revision)
	f.refresh("web")
	f.valueIs("a", "hotfix")
	f.Exists("ConfigMap", "extra")
	f.Absent("Job", "migrate")

	revision = f.commit(files{"app/all.yaml": configMap("a", "2")})
	history := f.synced("web", revision).Status.History
	f.valueIs("a", "2")
	f.Equal("the history", []any{len(history), history[0].ID, history[1].ID > 7}, []any{2, int64(7), true})
}

func TestATakeoverPrunesNothingWhoseReplacementIsMissing(t *testing.T) {
	f := newFixture(t)
	revision := f.commit(files{"app/all.yaml": configMap("new", "1")})
	f.createAs("argocd-controller", trackedMap("old", "1"))
	f.inherit("syncPolicy: {automated: {prune: true}}", fmt.Sprintf(`resources: [{version: v1, kind: ConfigMap, namespace: "@ns@", name: old}],
  operationState: {phase: Succeeded, startedAt: "2026-01-01T00:00:00Z", operation: {sync: {}}, syncResult: {revision: %q, source: {repoURL: "@repo@", path: app}}}`, revision))
	f.Goes("ConfigMap", "old")
	f.Exists("ConfigMap", "new")
}

func TestAHeldSetThatWouldChangeNothingHoldsNoPrune(t *testing.T) {
	f := newFixture(t)
	controller := f.ownController()
	f.set("set", everyFolder, strings.ReplaceAll(folderTemplate, "{{name}}", "{{path}}"))
	f.synced("a", f.commit(files{"a/all.yaml": configMap("a", "1") + configMap("b", "1")}))
	controller.Kill()
	env.RunController(t, controlplane.ControllerOptions{Name: f.name("held"), Args: append([]string{"--control-namespace=" + f.control.NS, "--hold"}, quickFlags...)})
	f.outOfSync("a", f.commit(files{"a/all.yaml": configMap("a", "1")}))
	f.ended(f.operate("a", "{sync: {prune: true}}"), argov1.OperationSucceeded)
	f.Goes("ConfigMap", "b")
}

func TestALabelAloneMakesNothingAnApplicationsToDelete(t *testing.T) {
	f := newFixture(t)
	revision := f.commit(files{"app/all.yaml": configMap("helms", "1") + configMap("argos", "2")})
	for name, manager := range map[string]string{"helms": "helm", "argos": "argocd-controller", "unrendered": "argocd-controller"} {
		f.createAs(manager, "{apiVersion: v1, kind: ConfigMap, metadata: {name: "+name+", labels: {"+argov1.TrackingLabel+": '@ns@-web'}}, data: {value: '1'}}")
	}
	f.inherit("syncPolicy: null", `resources: [{version: v1, kind: ConfigMap, namespace: "@ns@", name: unrendered}]`, cascade)
	f.outOfSync("web", revision)
	f.deleteApp("web")
	f.appGoes("web")
	f.Absent("ConfigMap", "argos")
	f.Exists("ConfigMap", "helms")
	f.Exists("ConfigMap", "unrendered")
}

func TestDeleteHooksRunForAnApplicationThatOnlyArgoCDSynced(t *testing.T) {
	f := newFixture(t)
	revision := f.commit(files{"app/all.yaml": hookJob("backup", "PreDelete") + configMap("a", "2")})
	f.createAs("argocd-controller", trackedMap("a", "1"))
	f.app("web", "syncPolicy: null", cascade, argov1.PreDeleteFinalizer)
	f.outOfSync("web", revision)
	f.deleteApp("web")
	f.hookRun("backup", "")
	f.Exists("ConfigMap", "a")
	f.FinishJob("backup", true)
	f.appGoes("web")
	f.Absent("ConfigMap", "a")
}

func TestAHeldControllerOnlyCompares(t *testing.T) {
	f := newFixture(t)
	f.ownController("--hold")
	revision := f.commit(files{"app/all.yaml": configMap("a", "1")})
	f.app("web", "")
	f.set("set", listOf("new"), folderTemplate)
	f.setSays("set", "ResourcesUpToDate", "False", "it would create @ns@-new")
	f.outOfSync("web", revision)
	f.refresh("web")
	f.Absent("ConfigMap", "a")
	f.control.Absent(appKind, f.name("new"))
	f.ended(f.operate("web", "{sync: {}}"), argov1.OperationSucceeded)
	f.Equal("what a person synced", testenv.Field(f.Exists("ConfigMap", "a"), "data", "value"), "1")
}

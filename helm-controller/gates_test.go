package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/events"
	"github.com/winchcd/winch/internal/eventserver"
)

func (f *fixture) syncIs(name string, state meta.SyncState) *helmRelease {
	f.Helper()
	return f.await(name, string(state), func(hr *helmRelease) bool { return hr.Status.Sync != nil && hr.Status.Sync.Status == state })
}

// Covers HelmRelease: spec.driftDetection.mode
func TestDriftUnderEachMode(t *testing.T) {
	f := newFixture(t)
	edit := func(name, mode string) {
		f.release(name, mode)
		f.ready(name, 1)
		f.patch("ConfigMap", name, "data: {value: edited}")
	}
	edit("unset", "")
	resource := f.syncIs("unset", meta.OutOfSync).Status.Sync.Resources[0]
	f.Equal("the drift", []any{resource.Fields, resource.Manager}, []any{[]string{"/data/value"}, "on-call"})
	edit("disabled", "driftDetection: {mode: disabled}")
	f.Equal("sync", f.request("disabled").Status.Sync.Status, meta.Synced)
	edit("warn", "driftDetection: {mode: warn}")
	f.condition("warn", helmv2.DriftedCondition, metav1.ConditionTrue, meta.DriftDetectedReason, "ConfigMap/@ns@/warn")
	f.event("DriftDetected: ConfigMap/@ns@/warn")
	if events := f.eventText(); strings.Contains(events, "ConfigMap/"+f.NS+"/unset") {
		t.Errorf("someone was alerted:\n%s", events)
	}
	for _, name := range []string{"unset", "disabled", "warn"} {
		f.valueIs(name, "edited")
	}

	edit("enabled", "driftDetection: {mode: enabled}")
	f.eventually("the edit undone", func() bool { return f.value("enabled") == "good" })
	f.Must(env.Client.Delete(f.Context(), f.Ref("ConfigMap", "enabled")))
	f.eventually("the object back", func() bool { return f.value("enabled") == "good" })
	f.storageIs("enabled", "deployed")
	f.feed("warn").Await(meta.DriftDetectedReason).Advises(events.Error)
	f.feed("enabled").Await(meta.DriftDetectedReason, "was deleted", "has been put back").Advises(events.Info)
	f.feed("enabled").Verdicts(eventserver.Success("1.0.0"))

	f.Equal("the refusal", f.ask("warn", approvalOf(f.ready("warn", 1))), "")
	f.syncIs("warn", meta.Synced)
	f.valueIs("warn", "good")
	f.storageIs("warn", "deployed")
}

// Covers HelmRelease: spec.driftDetection.ignore[].paths, spec.driftDetection.ignore[].target.group, spec.driftDetection.ignore[].target.version
// Covers HelmRelease: spec.driftDetection.ignore[].target.kind, spec.driftDetection.ignore[].target.name, spec.driftDetection.ignore[].target.namespace
// Covers HelmRelease: spec.driftDetection.ignore[].target.labelSelector, spec.driftDetection.ignore[].target.annotationSelector
func TestIgnoredFieldsAreNoDrift(t *testing.T) {
	f := newFixture(t)
	ignoring := func(target string) string {
		return "driftDetection: {mode: warn, ignore: [{paths: [/data/value], target: {" + target + "}}]}"
	}
	all := ignoring("version: v1, kind: ConfigMap, name: a.*, namespace: '@ns@', labelSelector: tier=web, annotationSelector: team=shop")
	f.release("app", all)
	f.ready("app", 1)
	f.patch("ConfigMap", "app", "data: {value: edited}")
	f.Equal("sync", f.request("app").Status.Sync.Status, meta.Synced)
	for _, other := range []string{"group: apps", "version: v2", "kind: Secret", "name: b", "namespace: b", "labelSelector: tier=db", "annotationSelector: team=b"} {
		f.release("app", ignoring(other))
		f.condition("app", helmv2.DriftedCondition, metav1.ConditionTrue, meta.DriftDetectedReason)
	}
	f.release("app", all, "values: {value: second}")
	f.ready("app", 2)
	f.valueIs("app", "second")
}

// Covers HelmRelease: spec.sync.mode
func TestApprovalAndRollback(t *testing.T) {
	f := newFixture(t)
	const manual = "sync: {mode: Manual}, driftDetection: {mode: enabled}"
	f.release("app", manual)
	first := approvalOf(f.failing("app", meta.AwaitingApprovalReason))
	f.storageIs("app")
	f.Equal("the refusal", f.ask("app", first), "")
	installed := f.ready("app", 1).Status.Syncs[0]
	f.Equal("the record", []any{installed.Trigger, installed.Approver, installed.Result}, []any{meta.TriggerManual, "jo", meta.ResultSucceeded})

	f.release("app", manual, "values: {value: second}")
	hr := f.condition("app", meta.SyncPendingCondition, metav1.ConditionTrue, meta.AwaitingApprovalReason)
	f.Equal("what would change", hr.Status.Sync.Resources[0].Fields, []string{"/data/value"})
	f.Equal("a stale approval is refused", strings.Contains(f.ask("app", first), "look at the diff again"), true)
	// Healing goes back to the release, and not to what is held. Nor does force pass the gate.
	f.patch("ConfigMap", "app", "data: {value: edited}")
	f.eventually("the edit undone", func() bool { return f.value("app") == "good" })
	f.request("app", helmv2.ForceAtAnnotation)
	f.storageIs("app", "deployed")
	f.Equal("the refusal", f.ask("app", approvalOf(hr)), "")
	f.ready("app", 2)

	f.release("app", "values: {value: second}")
	f.Equal("the refusal", f.ask("app", meta.SyncRequest{Action: meta.ActionRollback, To: installed.ID}), "")
	f.condition("app", meta.SyncPendingCondition, metav1.ConditionTrue, meta.RolledBackReason)
	f.request("app")
	f.Equal("the record", f.ready("app", 3).Status.Syncs[0].Result, meta.ResultSucceeded)
	f.valueIs("app", "good")
	f.release("app", "values: {value: third}")
	f.ready("app", 4)
}

// Covers HelmRelease: spec.sync.windows[].kind, spec.sync.windows[].schedule, spec.sync.windows[].duration
// Covers HelmRelease: spec.sync.windows[].timeZone, spec.sync.windows[].manualSync
func TestAWindowHoldsARelease(t *testing.T) {
	f := newFixture(t)
	tokyo, err := time.LoadLocation("Asia/Tokyo")
	f.Must(err)
	denied := func(manualSync bool) string {
		return fmt.Sprintf("sync: {windows: [{kind: Deny, schedule: '0 %d * * *', duration: 2h, timeZone: Asia/Tokyo, manualSync: %t}]}",
			time.Now().In(tokyo).Hour(), manualSync)
	}
	f.release("app", denied(false))
	approval := approvalOf(f.failing("app", meta.WindowClosedReason))
	f.Equal("it is refused", strings.Contains(f.ask("app", approval), "blocks manual syncs"), true)
	f.release("app", denied(true))
	f.Equal("the refusal", f.ask("app", approval), "")
	f.ready("app", 1)
}

// Covers HelmRelease: spec.sync.selfHeal, spec.sync.rollbackOnFailure
func TestAKustomizationsSettingsAreNotPassedOver(t *testing.T) {
	f := newFixture(t)
	for _, sync := range []string{"selfHeal: true", "rollbackOnFailure: true"} {
		f.release("app", "sync: {"+sync+"}")
		f.failing("app", meta.UnsupportedReason, "spec.driftDetection.mode")
	}
	f.storageIs("app")
}

// Covers HelmRelease: spec.dependsOn[].kind, spec.dependsOn[].name, spec.dependsOn[].namespace, spec.dependsOn[].readyExpr
func TestDependenciesOfBothKindsAreWatched(t *testing.T) {
	f := newFixture(t)
	f.ownController("--requeue-dependency=1h")
	other := env.Namespace(t)
	f.release("app", `dependsOn: [{name: db}, {kind: Kustomization, name: base, namespace: `+other+`, readyExpr: "dep.spec.path == 'done'"}]`)
	f.failing("app", meta.DependencyNotReadyReason, "@ns@/db")
	f.release("db")
	f.failing("app", meta.DependencyNotReadyReason, other+"/base")
	f.storageIs("app")
	f.create("Kustomization", other+"/base", "interval: 1h, prune: true, path: done, sourceRef: {kind: GitRepository, name: none}")
	f.ready("app", 1)
}

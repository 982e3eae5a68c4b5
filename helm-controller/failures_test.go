package main

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	"github.com/winchcd/winch/apis/meta"
)

// Covers HelmRelease: spec.install.remediation.retries, spec.install.remediation.remediateLastFailure
// Covers HelmRelease: spec.healthCheckExprs[].apiVersion, spec.healthCheckExprs[].kind, spec.healthCheckExprs[].current, spec.healthCheckExprs[].failed
func TestAFailedInstallIsRetried(t *testing.T) {
	f := newFixture(t)
	f.release("app", "values: {value: bad}, install: {remediation: {retries: 2}}")
	hr := f.failing("app", helmv2.RetriesExceededReason, "3 failed", "ConfigMap/@ns@/app")
	f.Equal("failures and health", []any{hr.Status.InstallFailures, hr.Status.Health.Status}, []any{int64(3), meta.HealthDegraded})
	f.storageIs("app", "failed")
	f.event("UninstallSucceeded")
	f.release("app")
	f.ready("app", 2)

	f.release("clean", "values: {value: bad}, install: {remediation: {remediateLastFailure: true}}")
	f.failing("clean", helmv2.RetriesExceededReason)
	f.condition("clean", helmv2.RemediatedCondition, metav1.ConditionTrue, helmv2.UninstallSucceededReason)
	f.storageIs("clean")
	f.valueIs("clean", "")
}

// Covers HelmRelease: spec.upgrade.remediation.retries, spec.upgrade.remediation.remediateLastFailure, spec.upgrade.remediation.strategy
func TestAFailedUpgradeIsRemediated(t *testing.T) {
	f := newFixture(t)
	f.release("app")
	f.ready("app", 1)
	f.release("app", "values: {value: bad}, upgrade: {remediation: {retries: 1}}")
	hr := f.failing("app", helmv2.RetriesExceededReason, "2 failed", "Helm upgrade failed", "ConfigMap/@ns@/app")
	f.Equal("what made the newest revision", []any{hr.Status.History[0].Version, hr.Status.History[0].Action}, []any{5, helmv2.ActionRollback})
	f.Equal("sync", hr.Status.Sync.Status, meta.OutOfSync)
	f.valueIs("app", "good")
	f.request("app", helmv2.ResetAtAnnotation)
	f.await("app", "through its retries again", func(hr *helmRelease) bool {
		return hr.Status.History[0].Version == 9 && hr.Status.Conditions[0].Reason == helmv2.RetriesExceededReason
	})
	// Taking the change back needs no revision.
	f.release("app")
	f.ready("app", 9)

	f.release("app", "values: {value: bad}, upgrade: {remediation: {remediateLastFailure: false}}")
	f.failing("app", helmv2.RetriesExceededReason, "1 failed")
	f.valueIs("app", "bad")
	f.release("app", "values: {value: bad}, upgrade: {remediation: {remediateLastFailure: true, strategy: uninstall}}")
	f.condition("app", helmv2.RemediatedCondition, metav1.ConditionTrue, helmv2.UninstallSucceededReason)
	f.failing("app", helmv2.RetriesExceededReason)
	f.storageIs("app")

	f.release("never", "values: {value: bad}")
	f.failing("never", helmv2.RetriesExceededReason)
	f.release("never", "values: {value: bad2}, upgrade: {remediation: {retries: 1}}")
	f.failing("never", helmv2.MissingRollbackTargetReason)
}

// Covers HelmRelease: spec.install.strategy.name, spec.install.strategy.retryInterval, spec.upgrade.strategy.name, spec.upgrade.strategy.retryInterval
func TestRetryOnFailureNeverRemediates(t *testing.T) {
	f := newFixture(t)
	const often, seldom = "{strategy: {name: RetryOnFailure, retryInterval: 1s}}", "{strategy: {name: RetryOnFailure, retryInterval: 1h}}"
	f.release("often", "values: {value: bad}, install: "+often+", upgrade: "+often)
	f.release("seldom", "values: {value: bad}, install: "+often+", upgrade: "+seldom)
	f.await("often", "retried", func(hr *helmRelease) bool { return hr.Status.UpgradeFailures >= 3 })
	hr := f.failing("seldom", helmv2.UpgradeFailedReason)
	f.Equal("the failures", []int64{hr.Status.InstallFailures, hr.Status.UpgradeFailures}, []int64{1, 1})
	f.remove("HelmRelease", "often")
}

// Covers HelmRelease: spec.test.enable, spec.test.ignoreFailures
// Covers HelmRelease: spec.install.remediation.ignoreTestFailures, spec.upgrade.remediation.ignoreTestFailures
func TestTestsDecideWhetherAReleaseIsGood(t *testing.T) {
	f := newFixture(t)
	f.release("app", "values: {test: one}, test: {enable: true}")
	f.finishJob("one", true)
	f.condition("app", meta.ReadyCondition, metav1.ConditionTrue, helmv2.TestSucceededReason)

	f.release("app", "values: {value: two, test: two}, test: {enable: true, ignoreFailures: true}")
	f.finishJob("two", false)
	f.condition("app", helmv2.TestSuccessCondition, metav1.ConditionFalse, helmv2.TestFailedReason)
	f.ready("app", 2)

	f.release("app", "values: {value: three, test: three}, test: {enable: true, ignoreFailures: true}",
		"upgrade: {remediation: {ignoreTestFailures: false, remediateLastFailure: true}}")
	f.finishJob("three", false)
	f.failing("app", helmv2.RetriesExceededReason, "Helm test failed", "three")
	// The second revision failed its test too.
	f.valueIs("app", "good")

	f.release("lenient", "values: {test: four}, test: {enable: true}, install: {remediation: {ignoreTestFailures: true}}")
	f.finishJob("four", false)
	f.ready("lenient", 1)
	f.release("none", "test: {enable: true}")
	f.condition("none", meta.ReadyCondition, metav1.ConditionTrue, helmv2.TestSucceededReason)
}

func TestAReleaseWhoseStatusWasLostIsNotUninstalledForAFailedTest(t *testing.T) {
	t.Run("install", func(t *testing.T) {
		newFixture(t).failTestAfterLostStatus("install: {remediation: {retries: 3}}", helmv2.RetriesExceededReason, "Helm test failed")
	})
	t.Run("upgrade", func(t *testing.T) {
		newFixture(t).failTestAfterLostStatus("upgrade: {remediation: {retries: 1, strategy: uninstall}}", helmv2.MissingRollbackTargetReason)
	})
}

func (f *fixture) failTestAfterLostStatus(remediation, reason string, message ...string) {
	controller := f.ownController()
	f.release("app", "values: {test: one}, test: {enable: true}, "+remediation)
	f.finishJob("one", true)
	f.condition("app", meta.ReadyCondition, metav1.ConditionTrue, helmv2.TestSucceededReason)
	uid := f.Exists("ConfigMap", "app").GetUID()
	controller.Kill()
	hr := f.ready("app", 1)
	hr.Status = helmv2.HelmReleaseStatus{}
	f.Must(env.Client.Status().Update(f.Context(), hr))
	f.Remove("Job", "one")
	f.Goes("Job", "one")

	f.Must(controller.Restart(f.Context()))
	f.finishJob("one", false)
	f.failing("app", reason, message...)
	f.Equal("the object's UID", f.Exists("ConfigMap", "app").GetUID(), uid)
}

// Covers HelmRelease: spec.healthCheckExprs[].inProgress
func TestAFixCancelsTheWaitOnABrokenRelease(t *testing.T) {
	f := newFixture(t)
	f.release("app", "timeout: 1h, values: {value: slow}")
	f.working("app", "Helm install", "ConfigMap/@ns@/app")
	f.release("app", "timeout: 1h")
	f.Equal("failures", f.ready("app", 2).Status.Failures, int64(0))
	f.event("HealthCheckCanceled")

	f.release("app", "timeout: 1h, values: {value: slow}")
	f.working("app", "Helm upgrade", "ConfigMap/@ns@/app")
	f.Equal("the refusal", f.ask("app", meta.SyncRequest{Action: meta.ActionTerminate}), "")
	f.failing("app", meta.SyncTerminatedReason, "by jo")
	f.request("app")
	f.storageIs("app", "failed", "deployed", "failed")

	f.release("app", "timeout: 1h, values: {value: slow, again: true}")
	f.working("app", "Helm upgrade", "ConfigMap/@ns@/app")
	f.remove("HelmRelease", "app")
	f.storageIs("app")
}

func TestAKillLeavesNothingPending(t *testing.T) {
	f := newFixture(t)
	controller := f.ownController()
	// Whether the release waits depends on another ConfigMap's value, so that the same inputs can fail and succeed.
	const gated = `timeout: 1h, upgrade: {remediation: {remediateLastFailure: true}}, healthCheckExprs: [{apiVersion: v1, kind: ConfigMap,
  failed: "data.value == 'bad'", current: "has(data.open) && data.open == data.value"}]`
	interrupt := func(action, value string, version int) {
		t.Helper()
		f.working("app", "Helm "+action, "ConfigMap/@ns@/app")
		controller.Kill()
		if status := f.helm("status", "app"); !strings.Contains(status, "pending-"+action) {
			t.Fatalf("helm shows:\n%s", status)
		}
		f.patch("ConfigMap", "app", "data: {open: "+value+"}")
		f.Must(controller.Restart(f.Context()))
		if version > 0 {
			f.ready("app", version)
		}
	}
	f.release("app", gated)
	interrupt("install", "good", 2)
	f.release("app", gated, "values: {value: second}")
	interrupt("upgrade", "second", 4)
	f.event("PendingRelease")

	f.patch("ConfigMap", "app", "data: {open: none}")
	f.release("app", gated, "values: {value: bad}")
	interrupt("rollback", "second", 0)
	f.failing("app", helmv2.RetriesExceededReason)
	f.valueIs("app", "second")
	if status := f.helm("status", "app"); !strings.Contains(status, "STATUS: deployed") {
		t.Errorf("helm shows:\n%s", status)
	}
}

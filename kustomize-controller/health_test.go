package main

import (
	"fmt"
	"strings"
	"testing"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/testenv"
)

func healthy(status metav1.ConditionStatus) func(*kustomization) error {
	return func(k *kustomization) error {
		return testenv.Want(apimeta.IsStatusConditionPresentAndEqual(k.Status.Conditions, meta.HealthyCondition, status), "Healthy=%s", status)
	}
}

// Covers Kustomization: spec.wait
func TestWaitHoldsReadyUntilObjectsAreHealthy(t *testing.T) {
	f := newFixture(t)
	// With one worker, a wait that held it would stop the other Kustomization.
	f.ownController(flags("--concurrent=1"))
	tree := func(image string) files {
		return files{"app/a.yaml": deployment("web", image), "other/a.yaml": configMap("a", image)}
	}
	first := f.publish(tree("web:1"))
	f.kustomize("app", "{path: app, wait: true, healthChecks: [{kind: Deployment, name: overridden}]}")
	f.Equal("applied before healthy", f.awaitingHealth("app", first).Status.LastAppliedRevision, "")
	f.kustomize("other", "path: other")
	f.ready("other", first)

	second := f.publish(tree("web:2"))
	f.awaitingHealth("app", second)
	f.event(meta.HealthCheckCanceledReason, second)
	f.RollOut("web", 1)
	f.Must(healthy(metav1.ConditionTrue)(f.ready("app", second)))

	f.RollOut("web", 0)
	f.Equal("Ready during a lapse", lifecycle.IsReady(f.await("app", healthy(metav1.ConditionUnknown))), true)
	f.SetStatus("Deployment", "web", `conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]`)
	f.failing("app", meta.HealthCheckFailedReason, "Deployment/@ns@/web status: 'Failed'", "deadline")
	f.RollOut("web", 1)
	f.ready("app", second)

	f.kustomize("app", "path: app")
	f.Equal("conditions without checks", len(f.ready("app", second).Status.Conditions), 1)
}

// Covers Kustomization: spec.timeout
func TestAWaitTimesOutAndStillRecovers(t *testing.T) {
	f := newFixture(t)
	revision := f.publish(files{"a.yaml": deployment("web", "web:1")})
	f.kustomize("app", "{wait: true, timeout: 1s}")
	f.condition("app", metav1.ConditionUnknown, meta.ProgressingReason, "timeout of 30s")
	f.RollOut("web", 0)
	f.failing("app", meta.HealthCheckFailedReason, "timeout waiting for", "Deployment/@ns@/web", "Available: 0/1")
	f.RollOut("web", 1)
	f.ready("app", revision)
}

// Covers Kustomization: spec.healthChecks[].apiVersion, spec.healthChecks[].kind
// Covers Kustomization: spec.healthChecks[].name, spec.healthChecks[].namespace
func TestHealthChecksFollowObjectsThatOthersMake(t *testing.T) {
	f := newFixture(t)
	elsewhere := env.Namespace(t)
	revision := f.publish(files{"a.yaml": deployment("unchecked", "x")})
	f.kustomize("app", fmt.Sprintf(`healthChecks:
- {kind: Deployment, name: web}
- {apiVersion: v1, kind: ConfigMap, name: flag, namespace: %s}
- {apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, name: app}`, elsewhere))
	f.awaitingHealth("app", revision)
	f.Apply(deployment("web", "x") + configMap("flag", "in the wrong namespace"))
	f.RollOut("web", 1)
	f.request("app")
	f.awaitingHealth("app", revision)
	env.MustApply(t, elsewhere, "{apiVersion: v1, kind: ConfigMap, metadata: {name: flag}}")
	f.ready("app", revision)
}

// Covers Kustomization: spec.healthCheckExprs[].apiVersion, spec.healthCheckExprs[].kind, spec.healthCheckExprs[].current
// Covers Kustomization: spec.healthCheckExprs[].inProgress, spec.healthCheckExprs[].failed
func TestExpressionsJudgeCustomKinds(t *testing.T) {
	f := newFixture(t)
	revision := f.publish(files{"a.yaml": widgetCRD + widget("w")})
	f.kustomize("app", `
wait: true
healthCheckExprs:
- {apiVersion: "@ns@.example.com/v1", current: "false"}
- {apiVersion: other.example.com/v1, kind: Widget, current: "false"}
- {apiVersion: "@ns@.example.com/v9", kind: Widget, inProgress: status.busy, failed: status.broken, current: status.done}`)
	f.awaitingHealth("app", revision)
	f.Patch(widgetKind, "w", "operator", "status: {busy: true, broken: true, done: true}")
	f.request("app")
	f.awaitingHealth("app", revision)
	f.Patch(widgetKind, "w", "operator", "status: {busy: false}")
	f.failing("app", meta.HealthCheckFailedReason, "Widget/@ns@/w", "failed expression")
	f.Patch(widgetKind, "w", "operator", "status: {broken: false}")
	f.ready("app", revision)

	f.kustomize("app", `healthCheckExprs: [{apiVersion: v1, current: "status.("}]`)
	f.failing("app", meta.InvalidCELExpressionReason, "spec.healthCheckExprs[0].current")
}

func TestAJobMustCompleteAndIsNotRerunWhenItsTTLRemovesIt(t *testing.T) {
	f := newFixture(t)
	job := `{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, namespace: "@ns@"},
  spec: {ttlSecondsAfterFinished: 0, template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}`
	first := f.publish(files{"job.yaml": job})
	f.kustomize("app", "wait: true")
	f.awaitingHealth("app", first)
	f.SetStatus("Job", "migrate", `startTime: "2026-01-01T00:00:00Z", active: 1`)
	f.request("app")
	f.awaitingHealth("app", first)

	f.FinishJob("migrate", true)
	f.ready("app", first)
	f.Remove("Job", "migrate")
	f.ready("app", f.publish(files{"job.yaml": job, "b.yaml": configMap("b", "1")}))
	f.Absent("Job", "migrate")

	// One that failed does not pass by being removed.
	f.awaitingHealth("app", f.publish(files{"job.yaml": strings.Replace(job, "image: a", "image: b", 1)}))
	f.FinishJob("migrate", false)
	f.failing("app", meta.HealthCheckFailedReason, "Job/@ns@/migrate")
	f.Remove("Job", "migrate")
	f.failing("app", meta.HealthCheckFailedReason, "removed by its TTL")
}

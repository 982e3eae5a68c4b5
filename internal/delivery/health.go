package delivery

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/apply"
	"github.com/winchcd/winch/internal/health"
	"github.com/winchcd/winch/internal/plan"
	"github.com/winchcd/winch/internal/text"
)

// blindPoll is how often health is read where it cannot be watched.
const blindPoll = 5 * time.Second

// wait is one thing that is being waited for. A restart gives it the whole timeout again.
type wait struct {
	since  time.Time
	failed bool
}

func (r *run) timeLeft(what string) time.Duration {
	if r.waits[what] == nil {
		r.waits[what] = &wait{since: time.Now()}
	}
	return r.waitTimeout() - time.Since(r.waits[what].since)
}

func (r *run) waitTimeout() time.Duration { return cmp.Or(r.WaitTimeout, r.Timeout) }

// await reports whether judge finds everything healthy. Its error says that
// something failed or took too long, which then stands until all is well.
func (r *run) await(what string, failedBefore bool, judge func(explain bool) (apply.HealthReport, error)) (bool, error) {
	left := r.timeLeft(what)
	w := r.waits[what]
	report, err := judge(left <= 0 && !w.failed)
	switch {
	case err != nil:
		// Not knowing is no reason to roll back, so it is not reported as ill health of the sync.
		return false, r.fail(meta.HealthCheckFailedReason, fmt.Errorf("%s: %w", unreadableHealth, err))
	case len(report.Unhealthy) == 0:
		delete(r.waits, what)
		return true, nil
	case report.Has(health.Failed) && !r.Patient:
		err = fmt.Errorf("health check failed: %s", report)
	case left <= 0 || w.failed || failedBefore:
		err = fmt.Errorf("health check failed: timeout waiting for: %s", report)
	default:
		r.lookAgain(left)
	}
	if report.Blind {
		r.lookAgain(blindPoll)
	}
	w.failed, r.timedOut = err != nil, err != nil
	return false, r.fail(meta.HealthCheckFailedReason, err)
}

const unreadableHealth = "health could not be read"

func failedUnhealthy(op *meta.SyncRecord) bool {
	return op.Result == meta.ResultFailed && op.Reason == meta.HealthCheckFailedReason && !strings.HasPrefix(op.Message, unreadableHealth)
}

// awaitObjects holds a sync until some of its own objects are healthy.
// A paused one holds only an Application's, where it may be a canary that awaits promotion.
func (r *run) awaitObjects(ctx context.Context, op *meta.SyncRecord, what string, pick func(plan.Manifest) bool) (bool, error) {
	healthy, err := r.await(what, failedUnhealthy(op), func(explain bool) (apply.HealthReport, error) {
		report, err := r.Applier.HealthOf(ctx, false, explain, func(m plan.Manifest) bool { return pick(m) && r.counts(m) })
		report.Unhealthy = slices.DeleteFunc(report.Unhealthy, func(u apply.Unhealthy) bool { return u.Paused && r.Application == nil })
		return report, err
	})
	if !healthy && err == nil && r.outcome.Waiting == "" {
		r.outcome.Waiting = fmt.Sprintf("Waiting for the health of %s of revision %s", what, op.Artifact.Revision)
	}
	return healthy, err
}

// isHealthy is false if the health of the applied objects cannot be read.
func (r *run) isHealthy(ctx context.Context) bool {
	report, err := r.Applier.HealthOf(ctx, false, false, r.counts)
	return err == nil && len(report.Unhealthy) == 0
}

// counts reports whether an object's health is part of the applier's. The applier's own object would wait for itself.
func (r *run) counts(m plan.Manifest) bool { return !m.IgnoreHealth && m.ID != r.Self }

// runChecks runs the spec's health checks, and reports whether they pass.
func (r *run) runChecks(ctx context.Context, op *meta.SyncRecord) (bool, error) {
	if !r.Checks {
		return true, nil
	}
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	sameSpec := r.Ready.ObservedGeneration == r.Object.GetGeneration()
	if !sameSpec || r.Requested {
		delete(r.waits, "checks")
	}
	failedBefore := sameSpec && !r.Requested && !r.began && r.Ready.Reason == meta.HealthCheckFailedReason && !strings.HasPrefix(r.Ready.Message, unreadableHealth)
	healthy, err := r.await("checks", failedBefore, func(explain bool) (apply.HealthReport, error) { return r.Kind.Check(ctx, explain) })

	revision := op.Artifact.Revision
	if r.target != nil && r.target.Digest == op.Digest {
		revision = r.target.Artifact.Revision
	}
	condition := &metav1.Condition{Status: metav1.ConditionTrue, Reason: meta.SucceededReason, Message: "Health check passed"}
	switch {
	case err != nil:
		condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, meta.HealthCheckFailedReason, r.secrets().Text(err.Error())
	case !healthy:
		condition.Status, condition.Reason = metav1.ConditionUnknown, meta.ProgressingReason
		condition.Message = fmt.Sprintf("Running health checks for revision %s with a timeout of %s", revision, r.Timeout)
		// What has been healthy gets the timeout to recover before it costs Ready. Scaling up is such a lapse.
		lapse := succeeded(op) && sameSpec && !r.Requested && r.Ready.Status == metav1.ConditionTrue && revision == r.AppliedRevision
		if r.outcome.Unverified = true; !lapse {
			r.outcome.Waiting = condition.Message
		}
	}
	r.outcome.Healthy = condition
	return healthy, err
}

// summarizeHealth takes the worst of the applied objects, or before any are, of those that would be.
func (r *run) summarizeHealth(ctx context.Context, blind bool) *meta.HealthStatus {
	previewed := r.active == nil && r.previewed
	report, err := r.Applier.HealthOf(ctx, previewed, false, r.counts)
	switch {
	case err != nil:
		return &meta.HealthStatus{Status: meta.HealthUnknown, Message: text.Cut(r.secrets().Text(err.Error()), longestMessage)}
	case blind || (report.Total == 0 && r.active == nil):
		return &meta.HealthStatus{Status: meta.HealthUnknown}
	}
	missing := 0
	report.Unhealthy = slices.DeleteFunc(report.Unhealthy, func(u apply.Unhealthy) bool {
		if u.Status == health.NotFound {
			missing++
		}
		return u.Status == health.NotFound || u.Paused
	})
	status := &meta.HealthStatus{Status: meta.Healthy}
	switch {
	case report.Has(health.Failed) || (r.timedOut && len(report.Unhealthy) > 0):
		status.Status, status.Message = meta.HealthDegraded, report.String()
	case missing > 0 && missing == report.Total:
		status.Status = meta.HealthMissing
	case len(report.Unhealthy) > 0:
		status.Status, status.Message = meta.HealthProgressing, report.String()
	case len(report.Paused) > 0:
		status.Status, status.Message = meta.HealthSuspended, report.Paused[0].String()+" is suspended"
	}
	status.Message = text.Cut(r.secrets().Text(status.Message), longestMessage)
	return status
}

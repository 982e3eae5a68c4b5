package reconciler

import (
	"cmp"
	"context"
	"errors"
	"time"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/delivery"
	"github.com/winchcd/winch/internal/helm/release"
	"github.com/winchcd/winch/internal/helmrelease"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/support"
	"github.com/winchcd/winch/internal/window"
)

// work is one pass over one HelmRelease.
type work struct {
	*reconciler
	pass  *pass
	hr    *helmRelease
	state *state

	input    *delivery.Input
	delivery delivery.Delegated
	// desired is nil if the chart or the values cannot be had, and input.HeadErr then says why.
	desired *helmrelease.Desired
	// stored is the newest revision, or nil. foreign is true if someone else made it.
	stored  *release.Revision
	foreign bool
	// approved is true if this pass granted a person's request to sync.
	approved bool
	// pending says why the desired release is not made.
	pending delivery.Note
}

func (r *reconciler) begin(p *pass) *work {
	w := &work{reconciler: r, pass: p, hr: p.Object, state: r.stateOf(p.Object)}
	w.state.distrusted = w.state.distrusted || p.FromScratch
	w.input = &delivery.Input{
		Host: host{p}, Object: w.hr, Status: &w.hr.Status.Delivery, Requested: p.Requested, Prune: true,
		Policy:   meta.SyncPolicy{AllowEmpty: true},
		Interval: w.interval(), RetryInterval: w.interval(), Timeout: w.hr.Timeout(nil), QuietDrift: driftDetectionOf(w.hr).Mode == "",
	}
	w.delivery = w.state.driver.Delegate(w.input)
	return w
}

func (w *work) interval() time.Duration { return max(w.hr.Interval(), time.Second) }

// Reconcile implements lifecycle.Handler.
func (r *reconciler) Reconcile(ctx context.Context, p *pass) (lifecycle.Outcome, error) {
	w := r.begin(p)
	op := w.state.operation
	if op != nil && op.finished() {
		w.collect(ctx)
	}
	specErr := w.prepare(ctx)
	if w.state.operation != nil {
		if specErr == nil {
			w.supervise(op)
		}
		return w.busy(), nil
	}
	if specErr == nil {
		specErr = w.connect(ctx)
	}
	if specErr != nil {
		return w.blind(specErr)
	}
	if errors.Is(w.input.HeadErr, errSourceBusy) && lifecycle.Ready(w.hr) == nil && time.Since(w.state.seen) < newChartPatience {
		// A new chart is ready in a moment, which is not worth a status of its own.
		return lifecycle.Outcome{Postponed: true, RequeueAfter: newChartPatience}, nil
	}
	w.input.Applier = w.state.target.Applier
	w.approved = w.delivery.Answer(ctx, func(past *meta.SyncRecord) error { return w.canReturn(ctx, past) })
	w.resetCounts()

	observed, err := w.advance(ctx)
	if w.state.operation != nil {
		return w.busy(), nil
	}
	if err != nil && lifecycle.AsFailure(err).Reason == helmv2.StateErrorReason {
		return w.blind(err)
	}
	if lifecycle.Superseded(err) || ctx.Err() != nil {
		return lifecycle.Outcome{}, cmp.Or(err, ctx.Err())
	}
	return w.conclude(ctx, observed, err)
}

const newChartPatience = 3 * time.Second

// prepare reads the spec, the chart and the values. Its error means that nothing can be done, not even healing.
func (w *work) prepare(ctx context.Context) (err error) {
	in := w.input
	w.takeRequests()
	if err := support.HelmRelease(&w.hr.Spec); err != nil {
		return err
	}
	if sync := w.hr.Spec.Sync; sync != nil {
		in.Policy.Mode = sync.Mode
		if in.Windows, err = window.Parse(sync.Windows); err != nil {
			return lifecycle.Stall(meta.InvalidWindowReason, err)
		}
	}
	if w.desired, in.HeadErr = w.resolve(ctx); in.HeadErr != nil {
		if lifecycle.AsFailure(in.HeadErr).Reason == meta.AccessDeniedReason {
			return in.HeadErr
		}
		return nil
	}
	in.Head = delivery.NewRender(w.desired.Artifact, w.desired.Digest, nil, w.desired.Secrets)
	w.pass.EventMetadata = eventMetadata(
		&helmv2.Snapshot{ChartVersion: w.desired.ChartVersion, ConfigDigest: w.desired.ConfigDigest, OCIDigest: w.desired.OCIDigest}, w.desired.Artifact)
	w.delivery = w.state.driver.Delegate(in)
	// Once a sync has begun, a dependency's blip does not stop it.
	if !w.delivery.Underway() {
		in.Blocked = w.Dependencies.Check(ctx, w.hr, w.hr.Spec.DependsOn)
	}
	return nil
}

// blind ends a pass that could not look at the release.
func (w *work) blind(err error) (lifecycle.Outcome, error) {
	w.hr.Status.Sync, w.hr.Status.Health = &meta.SyncStatus{Status: meta.SyncUnknown}, &meta.HealthStatus{Status: meta.HealthUnknown}
	// The newest chart is not being tried while it is held back.
	w.pass.Advisory = lifecycle.IsHeld(w.hr)
	return lifecycle.Outcome{}, err
}

func (w *work) busy() lifecycle.Outcome {
	status, message := &w.hr.Status, w.state.operation.progress()
	status.Sync, status.Health = &meta.SyncStatus{Status: meta.OutOfSync}, &meta.HealthStatus{Status: meta.HealthProgressing, Message: message}
	if w.desired != nil {
		message = w.desired.Secrets.Text(message)
		status.Sync.Revision, status.Sync.Digest, status.Health.Message = w.desired.Artifact.Revision, w.desired.Digest, message
	}
	w.pass.RemoveCondition(meta.SyncPendingCondition)
	return lifecycle.Outcome{InProgress: true, Message: message}
}

package reconciler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/delivery"
	"github.com/winchcd/winch/internal/events"
	"github.com/winchcd/winch/internal/lifecycle"
)

// firstFetch is how long a new Application goes without a status while its source is fetched.
const firstFetch = 2 * time.Second

// Reconcile implements lifecycle.Handler.
func (r *reconciler) Reconcile(ctx context.Context, p *pass) (lifecycle.Outcome, error) {
	h := r.newHost(p)
	h.continueHistory()
	if err := h.prepare(ctx); err != nil {
		return lifecycle.Outcome{}, h.giveUp(err)
	}
	inputs, sourceErr := h.findInputs(ctx, h.app.Spec.AllSources())
	if wait := h.awaitRefresh(ctx); wait > 0 {
		return lifecycle.Outcome{Postponed: true, RequeueAfter: wait}, nil
	} else if h.state.refresh.over {
		// What was asked for may have arrived just after the sources were read.
		inputs, sourceErr = h.findInputs(ctx, h.app.Spec.AllSources())
	}
	if left := firstFetch - time.Since(h.state.seen); left > 0 && isWaiting(sourceErr) && lifecycle.Ready(h.app) == nil {
		return lifecycle.Outcome{Postponed: true, RequeueAfter: left}, nil
	}
	if p.FromScratch || h.app.Annotations[argov1.RefreshAnnotation] == "hard" {
		h.distrust()
	}

	in := h.input(ctx)
	if in.HeadErr = sourceErr; sourceErr == nil {
		revision := inputs.Artifacts[0].Revision
		doneChanging := r.Precedence.Enter(&h.state.turn, revision)
		defer doneChanging()
		if h.renderHead(ctx, inputs, in); h.onlyRecords(in) {
			doneChanging()
			key := h.key
			if delay := r.Precedence.GiveWay(&h.state.turn, revision, false, func() { r.controller.Resume(key) }); delay > 0 {
				return lifecycle.Outcome{Postponed: true, Distrusted: true, RequeueAfter: delay}, nil
			}
		}
	}
	if err := h.adopt(ctx, in.Head); err != nil {
		return lifecycle.Outcome{}, h.giveUp(h.fail(kustomizev1.ReconciliationFailedReason, err))
	}
	in.Application.Inherited = h.inherits(in)
	h.releaseHold(in)
	h.takeOperation(ctx, in)
	r.watchingNeighbours.Remove(h.key)
	outcome, err := h.state.driver.Run(ctx, in)
	return h.conclude(in, outcome, err)
}

func isWaiting(err error) bool { return err != nil && lifecycle.AsFailure(err).Waiting }

// onlyRecords reports whether the pass has a new revision that leaves the render as it was, and nothing else to do.
func (h *host) onlyRecords(in *delivery.Input) bool {
	was := h.app.Status.Winch.Sync
	return in.Head != nil && was != nil && was.Digest == in.Head.Digest && was.Revision != in.Head.Artifact.Revision &&
		!h.pass.Requested && h.app.Operation == nil && lifecycle.IsReady(h.app)
}

// releaseHold ends a rollback's hold once it holds nothing back that a person would not have to approve anyway.
func (h *host) releaseHold(in *delivery.Input) {
	status := &h.app.Status.Winch
	if hold := status.Rollback; hold != nil && in.Head != nil && (h.automation() != nil || in.Head.Digest != hold.FromDigest) {
		status.Rollback = nil
	}
}

// giveUp ends a pass that can do nothing, not even compare.
func (h *host) giveUp(err error) error {
	status := &h.app.Status.Winch
	status.Sync, status.Health = &meta.SyncStatus{Status: meta.SyncUnknown}, &meta.HealthStatus{Status: meta.HealthUnknown}
	if reason := lifecycle.AsFailure(err).Reason; reason == argov1.InvalidSpecReason || reason == argov1.NotPermittedReason {
		// It reads nothing now, and so will claim nothing. See isShutOut.
		status.Sources = nil
	}
	h.refuseOperation(err)
	h.answerRefresh()
	h.describe(&delivery.Input{HeadErr: err}, delivery.Outcome{}, err)
	return err
}

// conclude puts the outcome of a pass in status.
func (h *host) conclude(in *delivery.Input, outcome delivery.Outcome, err error) (lifecycle.Outcome, error) {
	p, status := h.pass, &h.app.Status.Winch
	if errors.Is(err, context.Canceled) || lifecycle.Superseded(err) {
		return lifecycle.Outcome{}, err
	}
	delivery.SetNotes(p, outcome)
	p.Advisory = status.Rollback != nil && in.HeadErr == nil
	if outcome.Blamed != nil {
		p.EventMetadata = events.About(*outcome.Blamed)
		p.Advisory = p.Advisory || outcome.Attempt.Result == meta.ResultSucceeded
	}
	if outcome.PrunePending.Reason == "" {
		h.watchingNeighbours.Remove(h.key)
	}
	p.Unverified, h.state.news = outcome.Unverified, h.state.news || outcome.Announced
	if applied := outcome.Applied; applied != nil && (err == nil || outcome.Finished) {
		if err == nil && h.outdated == nil {
			h.announceSuccess(applied, outcome)
		}
		status.LastAppliedRevision, h.state.news = applied.Revision, false
	}
	if h.outdated != nil {
		status.Sync.Status = meta.SyncUnknown
		if err == nil || isWaiting(err) {
			err = lifecycle.Retry(meta.ArtifactFailedReason, h.outdated, cmp.Or(outcome.Next, h.app.Interval()))
		}
	}
	h.answerRefresh()
	h.describe(in, outcome, err)
	h.endOperation()
	h.trimInputs()
	h.follow(h.key, h.state, h.read)
	status.Sources = h.read
	if err == nil && outcome.Waiting != "" {
		return lifecycle.Outcome{InProgress: true, Message: outcome.Waiting, RequeueAfter: outcome.Next}, nil
	}
	return lifecycle.Outcome{
		Reason: kustomizev1.ReconciliationSucceededReason, Message: "Applied revision: " + status.LastAppliedRevision, RequeueAfter: outcome.Next,
	}, err
}

// announceSuccess tells the notification controller of every new outcome. The cluster has had an Event for any change.
func (h *host) announceSuccess(applied *meta.ArtifactReference, outcome delivery.Outcome) {
	status := &h.app.Status.Winch
	if ready := lifecycle.Ready(h.app); !h.state.news && !outcome.Finished && !h.pass.Requested &&
		ready != nil && ready.Reason == kustomizev1.ReconciliationSucceededReason && applied.Revision == status.LastAppliedRevision {
		return
	}
	metadata := events.About(*applied)
	metadata[events.CommitStatusKey] = events.CommitStatusUpdate
	h.pass.Event(events.Event{
		Severity: events.Info, Reason: kustomizev1.ReconciliationSucceededReason, Message: fmt.Sprint("Synced to revision ", applied.Revision),
		Metadata: metadata, ForwardOnly: true, Advisory: status.Rollback != nil,
	})
}

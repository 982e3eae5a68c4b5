package reconciler

import (
	"context"
	"errors"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/delivery"
	"github.com/winchcd/winch/internal/events"
	"github.com/winchcd/winch/internal/lifecycle"
)

// Reconcile implements lifecycle.Handler.
func (r *reconciler) Reconcile(ctx context.Context, p *pass) (lifecycle.Outcome, error) {
	k := p.Object
	s := r.stateOf(client.ObjectKeyFromObject(k))
	h := &host{reconciler: r, pass: p, state: s}
	if p.FromScratch {
		h.distrust()
	}
	s.news = s.news || p.Requested

	source, sourceErr := r.artifactOf(ctx, k)
	revision := ""
	if source != nil {
		revision = source.Revision
		p.EventMetadata = events.About(source.Reference())
	}
	doneChanging := r.Precedence.Enter(&s.turn, revision)
	defer doneChanging()
	if source != nil && (p.Requested || revision != k.Status.LastAttemptedRevision || generationIsNew(k)) {
		p.Working(ctx, "Reconciling revision "+revision)
	}
	if err := h.prepare(ctx, sourceErr); err != nil {
		h.publishBroken(ctx, source, err)
		k.Status.Sync, k.Status.Health = &meta.SyncStatus{Status: meta.SyncUnknown}, &meta.HealthStatus{Status: meta.HealthUnknown}
		// The newest commit is not being tried while it is held back.
		p.Advisory = lifecycle.IsHeld(k)
		return lifecycle.Outcome{}, err
	}

	in := h.input(source)
	if in.HeadErr = sourceErr; source != nil {
		if in.Head, in.HeadErr = h.renderHead(ctx, source); in.HeadErr != nil {
			h.publishBroken(ctx, source, in.HeadErr)
		} else {
			in.Blocked = h.gateOnDependencies(ctx, in.Head)
			unchanged := len(k.Status.Syncs) > 0 && k.Status.Syncs[0].Digest == in.Head.Digest && revision != k.Status.LastAttemptedRevision
			if unchanged {
				doneChanging()
			}
			if delay := r.postponement(p, s, revision, unchanged, in.Blocked); delay > 0 {
				return lifecycle.Outcome{Postponed: true, Distrusted: true, RequeueAfter: delay}, nil
			}
		}
		k.Status.LastAttemptedRevision = revision
	}
	s.awaited.Store(false)
	r.watchingNeighbours.Remove(client.ObjectKeyFromObject(k))
	in.Shared = r.sharedWith(ctx, k)
	outcome, err := s.driver.Run(ctx, in)
	return h.conclude(ctx, in, outcome, err)
}

// prepare compiles the spec and connects to the cluster. Its error means that nothing can be done, not even healing.
func (h *host) prepare(ctx context.Context, sourceErr error) error {
	k, s := h.pass.Object, h.state
	if s.rules.generation != k.Generation {
		var err error
		if s.rules, err = compile(k); err != nil {
			return err
		}
	}
	if sourceErr != nil && lifecycle.AsFailure(sourceErr).Stalled {
		return sourceErr
	}
	return retry(k, kustomizev1.ReconciliationFailedReason, h.connect(ctx))
}

// gateOnDependencies checks dependencies when there is something new to let through, or someone asked.
func (h *host) gateOnDependencies(ctx context.Context, head *delivery.Render) error {
	k := h.pass.Object
	if syncs, ready := k.Status.Syncs, lifecycle.Ready(k); len(syncs) > 0 && syncs[0].Digest == head.Digest &&
		!h.pass.Requested && !generationIsNew(k) && ready.Reason != meta.DependencyNotReadyReason &&
		(head.Artifact.Revision == k.Status.LastAppliedRevision || head.Artifact.Revision == syncs[0].Artifact.Revision) {
		return nil
	}
	return h.checkDependencies(ctx, k, head.Artifact.Revision)
}

// postponement returns how long to put a pass off, if the stored status is good enough to stand a little longer.
func (r *reconciler) postponement(p *pass, s *state, revision string, unchanged bool, blocked error) time.Duration {
	_, lagging := errors.AsType[laggingError](blocked)
	if p.Requested || !lifecycle.IsReady(p.Object) || (!unchanged && !lagging) {
		return 0
	}
	if lagging {
		// On most commits the dependency catches up in a moment, and Ready need not flicker.
		return s.turn.Patience(revision)
	}
	key := client.ObjectKeyFromObject(p.Object)
	return r.Precedence.GiveWay(&s.turn, revision, s.awaited.Load(), func() { r.controller.Resume(key) })
}

// retry returns a failure that is tried again at the Kustomization's retry interval, unless err already says otherwise.
func retry(k *kustomization, reason string, err error) error {
	if _, decided := errors.AsType[*lifecycle.Failure](err); decided || err == nil {
		return err
	}
	return lifecycle.Retry(reason, err, retryInterval(k))
}

func retryInterval(k *kustomization) time.Duration { return max(k.RetryInterval(), time.Second) }

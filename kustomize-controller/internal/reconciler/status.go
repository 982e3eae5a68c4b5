package reconciler

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/delivery"
	"github.com/winchcd/winch/internal/events"
	"github.com/winchcd/winch/internal/lifecycle"
)

const historyLength = 5

// generationIsNew reports whether no pass has concluded on the present spec.
func generationIsNew(k *kustomization) bool {
	ready := lifecycle.Ready(k)
	return ready == nil || ready.ObservedGeneration != k.Generation
}

// conclude puts the outcome of a pass in Flux's terms.
func (h *host) conclude(ctx context.Context, in *delivery.Input, outcome delivery.Outcome, err error) (lifecycle.Outcome, error) {
	p, k, s := h.pass, h.pass.Object, h.state
	delivery.SetNotes(p, outcome)
	// Under a rollback's hold, only a commit that cannot be built gets a verdict.
	p.Advisory = k.Status.Rollback != nil && in.HeadErr == nil
	if outcome.Blamed != nil {
		p.EventMetadata = events.About(*outcome.Blamed)
		// No success will be announced for it again, so a failure status would stay for good.
		p.Advisory = p.Advisory || outcome.Attempt.Result == meta.ResultSucceeded
	}
	if !in.Checks {
		p.RemoveCondition(meta.HealthyCondition)
	} else if healthy := outcome.Healthy; healthy != nil {
		p.SetCondition(meta.HealthyCondition, healthy.Status, healthy.Reason, healthy.Message)
	}
	if outcome.PrunePending.Reason == "" {
		h.watchingNeighbours.Remove(client.ObjectKeyFromObject(k))
	}
	p.Unverified = outcome.Unverified
	s.news = s.news || outcome.Announced

	if err == nil && outcome.Waiting != "" {
		return lifecycle.Outcome{InProgress: true, Message: outcome.Waiting, RequeueAfter: outcome.Next}, nil
	}
	reason := kustomizev1.ReconciliationSucceededReason
	if err != nil {
		reason = lifecycle.AsFailure(err).Reason
	}
	if applied := outcome.Applied; applied != nil && (err == nil || outcome.Finished) {
		if err == nil {
			h.announceSuccess(ctx, applied, outcome)
		}
		recordHistory(p, applied, outcome.Attempt.Digest, kustomizev1.ReconciliationSucceededReason, outcome.Finished || s.news)
		k.Status.LastAppliedRevision, k.Status.LastAppliedOriginRevision = applied.Revision, applied.OriginRevision
		s.news = false
	} else if attempt := outcome.Attempt; err != nil && in.Head != nil && in.Blocked == nil && attempt != nil && attempt.Digest == in.Head.Digest {
		recordHistory(p, &in.Head.Artifact, attempt.Digest, reason, outcome.Announced || p.Requested)
	}
	return lifecycle.Outcome{Reason: reason, Message: "Applied revision: " + k.Status.LastAppliedRevision, RequeueAfter: outcome.Next}, err
}

// announceSuccess tells the notification controller of every new outcome. The
// cluster gets an Event only for work or a recovery, and one is enough for a pass.
func (h *host) announceSuccess(ctx context.Context, applied *meta.ArtifactReference, outcome delivery.Outcome) {
	k := h.pass.Object
	if !h.state.news && !outcome.Finished && lifecycle.IsReady(k) && applied.Revision == k.Status.LastAppliedRevision {
		return
	}
	ready := cmp.Or(lifecycle.Ready(k), &metav1.Condition{})
	recovered := ready.Status == metav1.ConditionFalse && ready.Reason != meta.DependencyNotReadyReason
	message := fmt.Sprintf("Reconciliation finished in %s, next run in %s", time.Since(h.pass.Started).Round(time.Millisecond), k.Interval())
	metadata := events.About(*applied)
	metadata[events.CommitStatusKey] = events.CommitStatusUpdate
	h.pass.Event(events.Event{
		Severity: events.Info, Reason: kustomizev1.ReconciliationSucceededReason, Message: message, Metadata: metadata,
		ForwardOnly: outcome.Announced || (!h.state.news && !recovered), Advisory: k.Status.Rollback != nil,
	})
	log.FromContext(ctx).Info(message, "revision", applied.Revision)
}

// recordHistory notes an outcome, unless it only repeats the last one with no work behind it.
func recordHistory(p *pass, from *meta.ArtifactReference, digest, reason string, worked bool) {
	history := p.Object.Status.History
	if !worked && len(history) > 0 && history[0].LastReconciledStatus == reason && history[0].Metadata["revision"] == from.Revision &&
		!generationIsNew(p.Object) {
		return
	}
	now := metav1.Now()
	entry := meta.Snapshot{Digest: digest, LastReconciledStatus: reason, FirstReconciled: now}
	if i := slices.IndexFunc(history, func(s meta.Snapshot) bool { return s.Digest == digest && s.LastReconciledStatus == reason }); i >= 0 {
		entry = history[i]
		history = slices.Delete(history, i, i+1)
	}
	entry.TotalReconciliations++
	entry.LastReconciled, entry.LastReconciledDuration = now, metav1.Duration{Duration: time.Since(p.Started).Round(time.Millisecond)}
	entry.Metadata = map[string]string{"revision": from.Revision}
	if from.OriginRevision != "" {
		entry.Metadata["originRevision"] = from.OriginRevision
	}
	p.Object.Status.History = slices.Insert(history[:min(len(history), historyLength-1)], 0, entry)
}

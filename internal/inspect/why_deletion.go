package inspect

import (
	"context"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	generatorv1 "github.com/winchcd/winch/apis/generator/v1beta1"
	"github.com/winchcd/winch/apis/meta"
)

// ofDeletion says what keeps one of Winch's objects from going.
func (w *walk) ofDeletion(ctx context.Context, o *object) causes {
	finalizers := o.raw.GetFinalizers()
	if !slices.Contains(finalizers, meta.Finalizer) && !slices.Contains(finalizers, new(generatorv1.ArtifactGenerator).FormerFinalizer()) &&
		(!o.isArgo() || !holdsDeletion(o)) {
		return ofFinalizers(o, verbatim)
	}
	ready := o.ready()
	if ready == nil || ready.Status == metav1.ConditionTrue || (o.suspended() && o.application == nil) {
		return w.ofUnseen(ctx, o, "that it is being deleted")
	}
	own := because(o.Ref, Failing, ready.Reason, "its deletion is held: "+ready.Message)
	if o.suspended() {
		return because(o.Ref, Held, ReasonSuspended, "its deletion waits while it is suspended")
	}
	if prune := o.holds(meta.PrunePendingCondition); prune != nil && ready.Reason == meta.ProgressingReason {
		own[0].Severity, own[0].Reason = Held, prune.Reason
	}
	if !o.nests() || o.remote() {
		return own
	}
	defer w.among(o.Ref)()
	members, err := w.members(ctx, o)
	if err != nil {
		return inOrder(own, becauseUnlisted(o.Ref, "stored release", err))
	}
	w.prefetch(ctx, members)
	terminating := slices.DeleteFunc(members, func(ref Ref) bool {
		member, err := w.get(ctx, ref)
		return GapOf(err) == Missing || (err == nil && !member.deleting())
	})
	quote := w.quoterFor(ctx, o)
	behind := inOrder(w.ofHooks(ctx, o, w.hooksOf(ctx, o, ready.Message), quote), w.ofMembers(ctx, o, terminating, true, quote))
	if own[0].Severity == Held {
		return inOrder(own, behind)
	}
	return inOrder(behind, own)
}

// ofFinalizers says what keeps any object from going.
func ofFinalizers(o *object, quote quoter) causes {
	message := "it has been terminating since " + o.raw.GetDeletionTimestamp().UTC().Format(time.RFC3339)
	if finalizers := o.raw.GetFinalizers(); len(finalizers) > 0 {
		return because(o.Ref, Failing, ReasonFinalizer, message+", and waits for the finalizers "+strings.Join(finalizers, ", "))
	}
	for _, condition := range []string{"NamespaceDeletionDiscoveryFailure", "NamespaceFinalizersRemaining", "NamespaceContentRemaining"} {
		if found := o.holds(condition); found != nil {
			return because(o.Ref, Failing, found.Reason, message+": "+quote(found.Message))
		}
	}
	return because(o.Ref, Waiting, meta.ProgressingReason, message)
}

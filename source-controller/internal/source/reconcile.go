package source

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/connect"
	"github.com/winchcd/winch/internal/events"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/source-controller/internal/storage"
)

// faultConditions are present only while their fault lasts.
var faultConditions = []string{
	sourcev1.ArtifactOutdatedCondition, sourcev1.FetchFailedCondition, sourcev1.IncludeUnavailableCondition,
	sourcev1.BuildFailedCondition, sourcev1.StorageOperationFailedCondition,
}

// result is the artifact that a pass ends with.
type result struct {
	storage.Record
	// announcement is set if the pass made the artifact.
	announcement string
}

// Reconcile makes the stored artifact match upstream. The record on disk is
// the only cache, and its artifact is checked against its digest at every pass,
// so a pass from scratch needs nothing more.
func (h *handler[T]) Reconcile(ctx context.Context, pass *lifecycle.Pass[T]) (lifecycle.Outcome, error) {
	pass.RemoveCondition(faultConditions...)
	if apimeta.IsStatusConditionFalse(pass.Object.CommonStatus().Conditions, sourcev1.SourceVerifiedCondition) {
		pass.RemoveCondition(sourcev1.SourceVerifiedCondition)
	}
	outcome, err := h.obtain(ctx, pass)
	if errors.Is(err, ErrNotYet) {
		return lifecycle.Outcome{Postponed: true, RequeueAfter: NotYetDelay}, nil
	}
	if err != nil {
		h.reportFault(pass, err)
		return lifecycle.Outcome{}, err
	}
	h.publish(ctx, pass, outcome)
	reason, message := h.kind.Stored(pass.Object)
	return lifecycle.Outcome{Reason: reason, Message: message}, nil
}

func (h *handler[T]) bound(ctx context.Context, object T) (context.Context, context.CancelFunc) {
	timeout := h.kind.Timeout(object)
	return context.WithTimeoutCause(ctx, timeout, fmt.Errorf("timed out after %s (spec.timeout)", timeout))
}

func (h *handler[T]) obtain(ctx context.Context, pass *lifecycle.Pass[T]) (result, error) {
	bounded, cancel := h.bound(ctx, pass.Object)
	defer cancel()
	upstream, err := h.kind.Resolve(bounded, pass.Object, pass.Refs)
	if err != nil {
		return result{}, err
	}
	defer upstream.Close()

	encoded, err := json.Marshal([]any{pass.Object.GetUID(), upstream.Inputs()})
	if err != nil {
		return result{}, err
	}
	inputs := fmt.Sprintf("%x", sha256.Sum256(encoded))
	if record, stored := h.Storage.Lookup(h.OwnerOf(pass.Object), inputs); stored {
		upstream.Observe(record.Notes)
		return result{Record: record}, nil
	}

	pass.Working(ctx, "building an artifact")
	made, err := h.build(bounded, pass, upstream, inputs)
	if err != nil {
		if revision, old := upstream.Revision(), pass.Object.GetArtifact(); revision != "" && old != nil && revision != old.Revision {
			pass.SetCondition(sourcev1.ArtifactOutdatedCondition, metav1.ConditionTrue, sourcev1.NewRevisionReason,
				fmt.Sprintf("upstream has the new revision '%s'", revision))
		}
		nameAttempt(pass, upstream)
		return result{}, err
	}
	upstream.Observe(made.Notes)
	return made, nil
}

// nameAttempt has a failure's event name the revision that could not be stored.
// It is advisory, since a source's success sets no commit status that would replace a failure.
func nameAttempt[T Object](pass *lifecycle.Pass[T], upstream Upstream) {
	attempt := meta.Artifact{Revision: upstream.Revision()}
	if describer, ok := upstream.(Describer); ok {
		attempt.Metadata = describer.Metadata()
	}
	pass.EventMetadata, pass.Advisory = events.About(attempt.Reference()), attempt.Revision != ""
}

func (h *handler[T]) build(ctx context.Context, pass *lifecycle.Pass[T], upstream Upstream, inputs string) (result, error) {
	content, err := upstream.Fetch(ctx)
	if err != nil {
		return result{}, err
	}
	owner := h.OwnerOf(pass.Object)
	record, err := h.Storage.Put(owner, content.FileName, storage.Record{
		Inputs: inputs, Verified: content.Verified, Notes: content.Notes,
		Artifact: meta.Artifact{Revision: content.Revision, Metadata: content.Metadata},
	}, content.Write)
	if err != nil {
		return result{}, storageFault(fmt.Errorf("storing the artifact: %w", err))
	}
	if h.History.Complete(ctx) {
		h.Collect(ctx, owner, pass.Object.GetArtifact())
	}
	return result{Record: record, announcement: content.Announcement}, nil
}

func storageFault(err error) error {
	return Fault(sourcev1.StorageOperationFailedCondition, lifecycle.Fail(meta.FailedReason, err))
}

// publish puts the artifact in status, and records an event if there is news.
func (h *handler[T]) publish(ctx context.Context, pass *lifecycle.Pass[T], outcome result) {
	old, artifact := pass.Object.GetArtifact(), &outcome.Artifact
	sameContent := old != nil && old.Digest == artifact.Digest
	if sameContent && old.Revision == artifact.Revision {
		artifact.LastUpdateTime = old.LastUpdateTime
	}
	h.advertise(pass, artifact)
	pass.RemoveCondition(sourcev1.SourceVerifiedCondition)
	if outcome.Verified != "" {
		pass.SetCondition(sourcev1.SourceVerifiedCondition, metav1.ConditionTrue, meta.SucceededReason, outcome.Verified)
	}

	_, message := h.kind.Stored(pass.Object)
	pass.EventMetadata = events.AboutStored(artifact)
	event := events.Event{Severity: events.Info, Reason: meta.SucceededReason, Message: message}
	ready := lifecycle.Ready(pass.Object)
	recovered := ready != nil && ready.Status == metav1.ConditionFalse
	switch {
	case !sameContent:
		event.Reason, event.Message = sourcev1.NewArtifactReason, cmp.Or(outcome.announcement, message)
	case recovered:
	case old.Revision != artifact.Revision:
		event.Severity = events.Trace
	default:
		return
	}
	log.FromContext(ctx).Info("Stored an artifact", "revision", artifact.Revision, "digest", artifact.Digest)
	pass.Event(event)
}

func (h *handler[T]) advertise(pass *lifecycle.Pass[T], artifact *meta.Artifact) {
	artifact.URL = h.Storage.URL(artifact)
	h.kind.SetArtifact(pass.Object, artifact)
	reason, message := h.kind.Stored(pass.Object)
	pass.SetCondition(sourcev1.ArtifactInStorageCondition, metav1.ConditionTrue, reason, message)
}

// reportFault sets the fault's condition. The last artifact stays, if it can still be served.
func (h *handler[T]) reportFault(pass *lifecycle.Pass[T], err error) {
	if _, unreached := errors.AsType[connect.Error](err); unreached {
		err = Fault(sourcev1.FetchFailedCondition, err)
	}
	if f, found := errors.AsType[fault](err); found {
		status := metav1.ConditionTrue
		if f.condition == sourcev1.SourceVerifiedCondition {
			status = metav1.ConditionFalse
		}
		pass.SetCondition(f.condition, status, lifecycle.AsFailure(err).Reason, err.Error())
	}
	if artifact := pass.Object.GetArtifact(); artifact != nil && h.Storage.Intact(h.OwnerOf(pass.Object), artifact) {
		h.advertise(pass, artifact)
		return
	}
	// Its return to status is what wakes the consumers.
	h.kind.SetArtifact(pass.Object, nil)
	pass.RemoveCondition(sourcev1.ArtifactInStorageCondition, sourcev1.ArtifactOutdatedCondition)
}

package lifecycle

import (
	"context"
	"maps"
	"sync"
	"time"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/events"
	"github.com/winchcd/winch/internal/refwatch"
	"github.com/winchcd/winch/internal/text"
)

const (
	progressDelay       = time.Second
	maxConditionMessage = 20000
)

// Pass is one run of a handler on one object.
type Pass[T Object] struct {
	// Object is the handler's own copy. Changes to its status are written in
	// one patch when the pass ends, and only if there are any.
	Object T
	// Requested is true if the requestedAt annotation asked for this pass.
	Requested bool
	// FromScratch is true if no cache may be trusted: on request, on the
	// object's first pass in this process, and once per --full-resync.
	FromScratch bool
	// Refs reads Secrets and ConfigMaps, and brings the object back when they change.
	Refs *refwatch.Reader
	// EventMetadata, such as the revision, goes into every event recorded from
	// now on, including the one for a failure.
	EventMetadata map[string]string
	// Advisory makes every event from now on advisory.
	Advisory bool
	// Unverified is set by a handler that succeeded without being able to
	// check everything, so that the last-verified metric stands still.
	Unverified bool
	Started    time.Time

	writer     *statusWriter[T]
	record     func(events.Event)
	afterwards []func(T)

	mu       sync.Mutex
	progress *time.Timer
	working  string
	ended    bool
}

// SetCondition sets a condition for the object's current generation. Ready,
// Reconciling and Stalled are not the handler's to set.
func (p *Pass[T]) SetCondition(conditionType string, status metav1.ConditionStatus, reason, message string) {
	setCondition(p.Object, conditionType, status, reason, message)
}

// RemoveCondition removes conditions, if present.
func (p *Pass[T]) RemoveCondition(conditionTypes ...string) {
	for _, conditionType := range conditionTypes {
		apimeta.RemoveStatusCondition(&p.Object.CommonStatus().Conditions, conditionType)
	}
}

// Afterwards edits the object's metadata or spec once the pass's status is stored, to remove a request that it
// answers. If someone has changed the spec meanwhile, nothing is edited and another pass follows.
func (p *Pass[T]) Afterwards(edit func(T)) { p.afterwards = append(p.afterwards, edit) }

// Event records an event. The one for a failure is recorded without being asked for.
func (p *Pass[T]) Event(event events.Event) {
	metadata := maps.Clone(p.EventMetadata)
	maps.Copy(metadata, event.Metadata)
	event.Metadata, event.Advisory = metadata, event.Advisory || p.Advisory
	p.record(event)
}

// Working says that the pass has real work to do. If the pass is still running
// a second after it started, status shows it as Progressing with this message.
// An idle pass should not call it, however slow, so that status stays still.
func (p *Pass[T]) Working(ctx context.Context, message string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.working = message
	if p.progress != nil {
		return
	}
	p.progress = time.AfterFunc(progressDelay-time.Since(p.Started), func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.ended || ctx.Err() != nil || isProgressing(p.writer.saved) {
			return
		}
		// The handler is still changing p.Object, so start from what is stored.
		object := clone(p.writer.saved)
		markProgressing(object, p.working)
		// A write that is cut off may still be stored, and the pass would take it for someone else's and lose its result.
		saveCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), statusTimeout)
		defer cancel()
		if err := p.writer.save(saveCtx, object); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).V(1).Info("Could not report progress", "error", err.Error())
		}
	})
}

// Checkpoint writes the status now, for what must be stored before the handler
// goes on. It also proves that the handler started from the stored status.
func (p *Pass[T]) Checkpoint(ctx context.Context) error { return p.checkpoint(ctx, false) }

// CheckpointWorking is Checkpoint for a status that must not stand beside an earlier success.
// An earlier failure stays, so that retries do not make it flicker.
func (p *Pass[T]) CheckpointWorking(ctx context.Context, message string) error {
	p.Working(ctx, message)
	return p.checkpoint(ctx, apimeta.IsStatusConditionTrue(p.Object.CommonStatus().Conditions, meta.ReadyCondition))
}

func (p *Pass[T]) checkpoint(ctx context.Context, working bool) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	object := clone(p.Object)
	// A new object has no Ready to disturb, and this saves it a write of its own.
	if working || isProgressing(p.writer.saved) || Ready(object) == nil {
		markProgressing(object, p.working)
	}
	return p.writer.save(ctx, object)
}

// end stops progress reports, waiting for one that is being written.
func (p *Pass[T]) end() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ended = true
	if p.progress != nil {
		p.progress.Stop()
	}
}

// Ready returns an object's Ready condition, or nil. During a pass it is the
// outcome of the pass before.
func Ready(object Object) *metav1.Condition {
	return apimeta.FindStatusCondition(object.CommonStatus().Conditions, meta.ReadyCondition)
}

// IsReady reports whether an object is Ready at its current generation.
func IsReady(object Object) bool {
	ready := Ready(object)
	return ready != nil && ready.Status == metav1.ConditionTrue &&
		object.CommonStatus().ObservedGeneration == object.GetGeneration()
}

func isProgressing(object Object) bool {
	ready := Ready(object)
	return ready != nil && ready.Status == metav1.ConditionUnknown && ready.ObservedGeneration == object.GetGeneration()
}

func markProgressing(object Object, message string) {
	if message == "" {
		message = "Reconciliation in progress"
	}
	setCondition(object, meta.ReadyCondition, metav1.ConditionUnknown, meta.ProgressingReason, message)
	setCondition(object, meta.ReconcilingCondition, metav1.ConditionTrue, meta.ProgressingReason, message)
	apimeta.RemoveStatusCondition(&object.CommonStatus().Conditions, meta.StalledCondition)
}

func setCondition(object Object, conditionType string, status metav1.ConditionStatus, reason, message string) {
	apimeta.SetStatusCondition(&object.CommonStatus().Conditions, metav1.Condition{
		Type: conditionType, Status: status, Reason: reason,
		Message: text.Cut(message, maxConditionMessage), ObservedGeneration: object.GetGeneration(),
	})
}

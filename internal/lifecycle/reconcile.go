package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/events"
	"github.com/winchcd/winch/internal/stream"
)

const (
	cacheLag        = 10 * time.Millisecond
	longestCacheLag = 30 * time.Second
	statusTimeout   = 30 * time.Second
	// shortestInterval keeps "interval: 0s" and its like from spinning.
	shortestInterval = time.Second
)

func (c *Controller[T]) reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if c.mgr.Replaced != nil && c.mgr.Replaced(ctx) {
		return reconcile.Result{}, nil
	}
	key, object := request.NamespacedName, c.empty()
	err := c.mgr.GetCache().Get(ctx, key, object)
	if apierrors.IsNotFound(err) || (err == nil && !c.owns(object)) {
		c.forget(key)
		deleteMetrics(c.kind, key)
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	deleted := !object.GetDeletionTimestamp().IsZero()
	if (deleted && !slices.ContainsFunc(object.GetFinalizers(), c.isOurFinalizer)) || (!deleted && object.Suspended() && !isStatic(object)) {
		c.forget(key)
		recordState(c.kind, object)
		return reconcile.Result{}, nil
	}

	m := c.remember(key, object.GetUID())
	// The wait is bounded because versions go backwards when etcd is restored. Writes are locked anyway.
	if stream.Newer(m.written, object.GetResourceVersion()) && time.Since(m.writtenAt) < longestCacheLag {
		return reconcile.Result{RequeueAfter: cacheLag}, nil
	}
	writer := &statusWriter[T]{client: c.mgr.GetClient(), api: c.mgr.GetAPIReader(), empty: c.empty, saved: object}
	var result reconcile.Result
	if isStatic(object) {
		err = c.retire(ctx, writer, m)
	} else {
		result, err = c.run(ctx, writer, m, deleted)
	}
	m.written, m.writtenAt = writer.saved.GetResourceVersion(), time.Now()
	switch {
	case ctx.Err() != nil || apierrors.IsNotFound(err):
		return reconcile.Result{}, nil //nolint:nilerr // The process is stopping, or the object is gone.
	case apierrors.IsConflict(err) || errors.Is(err, errSuperseded):
		return reconcile.Result{RequeueAfter: 10 * cacheLag}, nil
	}
	return result, err
}

// run makes one pass. Its error is that of a write to the object itself.
func (c *Controller[T]) run(ctx context.Context, writer *statusWriter[T], m *memory, deleted bool) (reconcile.Result, error) {
	if _, foreign := c.handler.(ForeignFinalizers); !deleted && !foreign && !controllerutil.ContainsFinalizer(writer.saved, meta.Finalizer) {
		if err := writer.setFinalizers(ctx, append(slices.Clone(writer.saved.GetFinalizers()), meta.Finalizer)); err != nil {
			return reconcile.Result{}, err
		}
	}
	pass := c.newPass(writer, m)
	// No commit is to blame for how a deletion goes.
	pass.Advisory = deleted
	m.refs.Begin(pass.FromScratch)
	outcome, err := c.handle(ctx, pass, deleted)
	switch {
	case ctx.Err() != nil:
		// A shutdown is not the object's failure. The next leader starts from the last checkpoint.
		return reconcile.Result{}, ctx.Err()
	case errors.Is(err, errSuperseded):
		return reconcile.Result{}, err
	case err == nil && deleted:
		announceEnd(pass, m, meta.DeletedReason, c.kind+" was deleted")
		return reconcile.Result{}, c.release(ctx, writer)
	case err == nil && outcome.Postponed:
		if pass.FromScratch && outcome.Distrusted {
			c.scheduleAudit(m)
		}
		return reconcile.Result{RequeueAfter: outcome.RequeueAfter, Priority: new(handler.LowPriority)}, nil
	}
	m.refs.End()
	if pass.FromScratch {
		c.scheduleAudit(m)
	}

	var result reconcile.Result
	if err != nil {
		result = c.concludeFailure(ctx, pass, AsFailure(err), m)
	} else {
		result = c.conclude(pass, outcome, m)
	}
	if pass.Requested {
		pass.Object.CommonStatus().LastHandledReconcileAt = requestToken(pass.Object)
	}
	saveCtx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	if err := writer.save(saveCtx, pass.Object); err != nil {
		return reconcile.Result{}, err
	}
	recordState(c.kind, pass.Object)
	recordPass(c.kind, pass.Object, pass.Started, err == nil && !outcome.InProgress && !pass.Unverified)
	return result, writer.edit(saveCtx, pass.afterwards)
}

// scheduleAudit has a spread, which keeps audits from staying in step after a restart.
func (c *Controller[T]) scheduleAudit(m *memory) {
	audit := c.mgr.Options.FullResync
	m.nextAudit = time.Now().Add(audit - rand.N(audit/4+1)) //nolint:gosec // Jitter.
}

func (c *Controller[T]) release(ctx context.Context, writer *statusWriter[T]) error {
	return writer.setFinalizers(ctx, slices.DeleteFunc(slices.Clone(writer.saved.GetFinalizers()), c.isOurFinalizer))
}

func (c *Controller[T]) newPass(writer *statusWriter[T], m *memory) *Pass[T] {
	object := clone(writer.saved)
	token := requestToken(object)
	if !m.begun {
		m.begun, m.failing = true, mayHaveAlerted(object)
	}
	requested := token != "" && token != object.CommonStatus().LastHandledReconcileAt
	return &Pass[T]{
		Object: object, Requested: requested, FromScratch: requested || time.Now().After(m.nextAudit),
		Refs: m.refs, EventMetadata: map[string]string{}, Started: time.Now(),
		writer: writer, record: func(event events.Event) {
			m.noteVerdict(event)
			c.mgr.Events.Record(object, event)
		},
	}
}

func (c *Controller[T]) handle(ctx context.Context, pass *Pass[T], deleted bool) (outcome Outcome, err error) {
	defer pass.end()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error (%T), see the controller's log", cause)
			log.FromContext(ctx).Error(err, "The pass panicked", "stack", string(debug.Stack()))
			c.handler.Forget(client.ObjectKeyFromObject(pass.Object))
		}
	}()
	if deleted {
		return Outcome{}, c.handler.Finalize(ctx, pass)
	}
	return c.handler.Reconcile(ctx, pass)
}

func (c *Controller[T]) conclude(pass *Pass[T], outcome Outcome, m *memory) reconcile.Result {
	if outcome.InProgress {
		markProgressing(pass.Object, outcome.Message)
	} else {
		pass.SetCondition(meta.ReadyCondition, metav1.ConditionTrue, outcome.Reason, outcome.Message)
		pass.RemoveCondition(meta.ReconcilingCondition, meta.StalledCondition)
		pass.Object.CommonStatus().ObservedGeneration = pass.Object.GetGeneration()
		if !IsHeld(pass.Object) {
			announceRecovery(pass, m, outcome.Reason, outcome.Message)
		}
	}
	m.backoff = 0
	next := max(min(c.jitter(pass.Object.Interval()), time.Until(m.nextAudit)), shortestInterval)
	if outcome.RequeueAfter > 0 && outcome.RequeueAfter < next {
		return reconcile.Result{RequeueAfter: outcome.RequeueAfter, Priority: new(0)}
	}
	return reconcile.Result{RequeueAfter: next, Priority: new(handler.LowPriority)}
}

func (c *Controller[T]) concludeFailure(ctx context.Context, pass *Pass[T], failure *Failure, m *memory) reconcile.Result {
	var before metav1.Condition
	if ready := Ready(pass.Object); ready != nil {
		before = *ready
	}
	message := failure.Error()
	pass.SetCondition(meta.ReadyCondition, metav1.ConditionFalse, failure.Reason, message)
	repeat := *Ready(pass.Object) == before && !pass.Requested

	if !failure.Waiting {
		log.FromContext(ctx).Error(failure, "Reconciliation failed", "reason", failure.Reason)
		pass.Event(events.Event{Severity: events.Error, Reason: failure.Reason, Message: message, ForwardOnly: repeat})
	} else if !repeat {
		log.FromContext(ctx).Info("Waiting", "reason", failure.Reason, "for", message)
		pass.Event(events.Event{Severity: events.Info, Reason: failure.Reason, Message: message, ForwardOnly: true, Advisory: true})
	}

	if failure.Stalled {
		pass.SetCondition(meta.StalledCondition, metav1.ConditionTrue, failure.Reason, message)
		pass.RemoveCondition(meta.ReconcilingCondition)
		pass.Object.CommonStatus().ObservedGeneration = pass.Object.GetGeneration()
		return reconcile.Result{RequeueAfter: failure.RetryAfter}
	}
	pass.SetCondition(meta.ReconcilingCondition, metav1.ConditionTrue, meta.ProgressingWithRetryReason, message)
	pass.RemoveCondition(meta.StalledCondition)
	if failure.RetryAfter > 0 {
		return reconcile.Result{RequeueAfter: failure.RetryAfter, Priority: new(0)}
	}
	// A failing object is never looked at less often than a healthy one.
	m.backoff = min(max(2*m.backoff, c.mgr.Options.MinRetryDelay), c.mgr.Options.MaxRetryDelay, max(pass.Object.Interval(), shortestInterval))
	return reconcile.Result{RequeueAfter: m.backoff, Priority: new(0)}
}

func (c *Controller[T]) jitter(interval time.Duration) time.Duration {
	spread := float64(c.mgr.Options.JitterPercentage) / 100
	return time.Duration(float64(interval) * (1 + spread*(2*rand.Float64()-1))) //nolint:gosec // Jitter.
}

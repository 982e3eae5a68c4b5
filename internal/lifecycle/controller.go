// Package lifecycle is what every kind shares: the finalizer, suspension,
// sharding, conditions, the status patch, retries, failure events and metrics.
// A kind supplies a Handler, which does the work and returns an outcome.
package lifecycle

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/manager"
	"github.com/winchcd/winch/internal/refwatch"
)

// Object is a custom resource with the common spec and status fields.
type Object interface {
	client.Object
	CommonStatus() *meta.Status
	Suspended() bool
	Interval() time.Duration
}

// Handler does one kind's work. Calls for one object never overlap.
type Handler[T Object] interface {
	// Reconcile is one pass. Its error is usually a Failure.
	Reconcile(ctx context.Context, pass *Pass[T]) (Outcome, error)
	// Finalize cleans up after a deleted object, suspended or not. The
	// finalizer stays while it returns an error.
	Finalize(ctx context.Context, pass *Pass[T]) error
	// Forget drops what is held in memory for an object that is gone,
	// suspended, or now another shard's.
	Forget(key types.NamespacedName)
}

// Scoped is a Handler that works on only some of its shard's objects.
type Scoped interface {
	Handles(object client.Object) bool
}

// ForeignFinalizers is a Handler whose kind gets no finalizer of Winch's, because
// its users set their own. Finalize runs for an object that has one of those.
type ForeignFinalizers interface {
	Finalizes(finalizer string) bool
}

// Annotated is a Handler with annotations of its own whose changes bring a pass.
type Annotated interface {
	Annotations() []string
}

// Outcome is how a pass ended when it did not fail.
type Outcome struct {
	// Reason and Message become the Ready condition's.
	Reason, Message string
	// InProgress leaves Ready Unknown: the work goes on without holding a worker.
	InProgress bool
	// RequeueAfter brings the next pass forward from the object's interval.
	RequeueAfter time.Duration
	// Postponed discards the pass, and runs it again after RequeueAfter, behind other work.
	Postponed bool
	// Distrusted says that a postponed pass from scratch has dropped its caches, so the next need not do it again.
	Distrusted bool
}

// Controller runs a Handler on the objects of one kind.
type Controller[T Object] struct {
	mgr     *manager.Manager
	kind    string
	empty   func() T
	handler Handler[T]
	inner   controller.Controller
	queue   atomic.Pointer[priorityqueue.PriorityQueue[reconcile.Request]]

	mu       sync.Mutex
	memories map[types.NamespacedName]*memory
}

// memory is what is kept about an object between passes.
type memory struct {
	uid  types.UID
	refs *refwatch.Reader
	// written is the resource version of the last write, which the cache may not have yet.
	written   string
	writtenAt time.Time
	nextAudit time.Time
	backoff   time.Duration
	// failing is true from an alert about a failure until one about the recovery. It is set once begun is.
	begun, failing bool
}

// New adds a controller to mgr for the kind that empty returns.
func New[T Object](mgr *manager.Manager, empty func() T, h Handler[T]) (*Controller[T], error) {
	kind, err := mgr.GetClient().GroupVersionKindFor(empty())
	if err != nil {
		return nil, err
	}
	c := &Controller[T]{mgr: mgr, kind: kind.Kind, empty: empty, handler: h, memories: map[types.NamespacedName]*memory{}}
	c.inner, err = controller.New(strings.ToLower(kind.Kind), mgr, controller.Options{
		Reconciler:              reconcile.Func(c.reconcile),
		MaxConcurrentReconciles: mgr.Options.Concurrent,
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](
			mgr.Options.MinRetryDelay, mgr.Options.MaxRetryDelay),
		NewQueue: func(name string, limiter workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
			queue := priorityqueue.New(name, func(o *priorityqueue.Opts[reconcile.Request]) { o.RateLimiter = limiter })
			c.queue.Store(&queue)
			return queue
		},
	})
	if err != nil {
		return nil, err
	}
	own := source.Kind(mgr.GetCache(), empty(), &handler.TypedEnqueueRequestForObject[T]{}, predicate.TypedFuncs[T]{
		CreateFunc: func(e event.TypedCreateEvent[T]) bool { return c.owns(e.Object) },
		UpdateFunc: func(e event.TypedUpdateEvent[T]) bool { return c.needsPass(e.ObjectOld, e.ObjectNew) },
	})
	return c, c.inner.Watch(own)
}

func (c *Controller[T]) needsPass(before, after T) bool {
	if c.owns(before) != c.owns(after) {
		return true
	}
	if h, has := c.handler.(Annotated); has && c.owns(after) && slices.ContainsFunc(h.Annotations(), func(key string) bool {
		return after.GetAnnotations()[key] != "" && before.GetAnnotations()[key] != after.GetAnnotations()[key]
	}) {
		return true
	}
	return c.owns(after) && (before.GetGeneration() != after.GetGeneration() ||
		before.GetUID() != after.GetUID() ||
		before.Suspended() != after.Suspended() ||
		requestToken(before) != requestToken(after) ||
		before.GetAnnotations()[meta.SyncRequestAnnotation] != after.GetAnnotations()[meta.SyncRequestAnnotation] ||
		before.GetDeletionTimestamp().IsZero() != after.GetDeletionTimestamp().IsZero())
}

func (c *Controller[T]) owns(object T) bool {
	h, scoped := c.handler.(Scoped)
	return c.mgr.Owns(object) && (!scoped || h.Handles(object))
}

// isOurFinalizer also accepts one that the kind had under Flux, which nothing else would remove.
func (c *Controller[T]) isOurFinalizer(name string) bool {
	if h, foreign := c.handler.(ForeignFinalizers); foreign {
		return h.Finalizes(name)
	}
	kind, hadAnother := any(c.empty()).(interface{ FormerFinalizer() string })
	return name == meta.Finalizer || (hadAnother && name == kind.FormerFinalizer())
}

func requestToken(object client.Object) string {
	return object.GetAnnotations()[meta.RequestedAtAnnotation]
}

// Wake queues a pass for an object, ahead of periodic work. It does not block.
func (c *Controller[T]) Wake(key types.NamespacedName) { c.enqueue(key, 0) }

// Hurry is Wake, ahead of those that were only woken.
func (c *Controller[T]) Hurry(key types.NamespacedName) { c.enqueue(key, 1) }

// Resume ends the wait of a postponed pass, which stays behind those that were woken.
func (c *Controller[T]) Resume(key types.NamespacedName) { c.enqueue(key, handler.LowPriority) }

func (c *Controller[T]) enqueue(key types.NamespacedName, priority int) {
	// Before the queue exists there is nothing to do: every object gets a first pass.
	if queue := c.queue.Load(); queue != nil {
		(*queue).AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, reconcile.Request{NamespacedName: key})
	}
}

// Watch wakes the objects that affected returns when an object of another
// kind, or of the same kind, changes. before is nil for a creation and after
// is nil for a deletion. Neither may be modified.
func (c *Controller[T]) Watch(
	kind client.Object, affected func(ctx context.Context, before, after client.Object) []types.NamespacedName,
) error {
	type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]
	wake := func(ctx context.Context, before, after client.Object) {
		for _, key := range affected(ctx, before, after) {
			c.Wake(key)
		}
	}
	return c.inner.Watch(source.Kind(c.mgr.GetCache(), kind, handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, _ queue) {
			if !e.IsInInitialList {
				wake(ctx, nil, e.Object)
			}
		},
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, _ queue) { wake(ctx, e.ObjectOld, e.ObjectNew) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, _ queue) { wake(ctx, e.Object, nil) },
	}))
}

// remember returns an object's memory. That of an earlier object of the same name is dropped.
func (c *Controller[T]) remember(key types.NamespacedName, uid types.UID) *memory {
	c.mu.Lock()
	m := c.memories[key]
	c.mu.Unlock()
	if m != nil && m.uid == uid {
		return m
	}
	c.forget(key)
	m = &memory{uid: uid, refs: c.mgr.Refs.Reader(func() { c.Wake(key) })}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.memories[key] = m
	return m
}

func (c *Controller[T]) forget(key types.NamespacedName) {
	c.mu.Lock()
	m := c.memories[key]
	delete(c.memories, key)
	c.mu.Unlock()
	if m != nil {
		m.refs.Close()
		c.handler.Forget(key)
	}
}

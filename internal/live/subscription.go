package live

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/health"
	"github.com/winchcd/winch/internal/stream"
)

// Subscription is one applier's view of one cluster. Its methods are for one
// goroutine at a time; those of its handles are for any.
type Subscription struct {
	watcher *Watcher
	cluster *cluster.Cluster
	judge   *health.Judge
	// ownRights is true if the subscriber acts with the rights that the watches have.
	ownRights bool
	wake      func()
	changes   chan struct{}
	handles   map[handleKey]*Handle
}

type handleKey struct {
	resource cluster.Resource
	name     types.NamespacedName
	managed  bool
}

// Subscribe returns a Subscription that calls wake when a tracked object's
// content or health changes, or a watch breaks or recovers. wake must not block.
func (w *Watcher) Subscribe(c *cluster.Cluster, judge *health.Judge, ownRights bool, wake func()) *Subscription {
	return &Subscription{
		watcher: w, cluster: c, judge: judge, ownRights: ownRights, wake: wake,
		changes: make(chan struct{}, 1), handles: map[handleKey]*Handle{},
	}
}

// Track follows an object from now on; read it only after Track returns. A
// managed object shares its kind's watch, and any other gets one of its own.
func (s *Subscription) Track(ctx context.Context, resource cluster.Resource, name types.NamespacedName, managed bool) (*Handle, error) {
	key := handleKey{resource, name, managed}
	handle := s.handles[key]
	if handle == nil {
		handle = &Handle{subscription: s, name: name}
		watch := watchKey{cluster: s.cluster, resource: resource}
		if !managed {
			watch.only = name
		} else if s.cluster.Confined() {
			watch.only.Namespace = name.Namespace
		}
		s.watcher.attach(watch, handle)
		s.handles[key] = handle
	}
	handle.used = true
	if handle.watch.stream == nil {
		return handle, nil
	}
	return handle, handle.watch.stream.Wait(ctx)
}

// Sweep stops following the objects that were not tracked since the last Sweep.
func (s *Subscription) Sweep() {
	for key, handle := range s.handles {
		if !handle.used {
			if handle.watch.stream != nil && handle.Err() != nil {
				// The subscriber has reported this watch as broken, and will not hear of its recovery.
				s.notify()
			}
			s.watcher.detach(handle)
			delete(s.handles, key)
			handle.dropped = true
		}
		handle.used = false
	}
}

// Close stops following everything.
func (s *Subscription) Close() {
	for _, handle := range s.handles {
		s.watcher.detach(handle)
	}
	clear(s.handles)
}

// Changes has a value whenever wake has been called, for waiting within a pass.
func (s *Subscription) Changes() <-chan struct{} { return s.changes }

// Unwatched returns the resources whose changes are not arriving, with the causes.
func (s *Subscription) Unwatched() map[string]error {
	unwatched := map[string]error{}
	for key, handle := range s.handles {
		if err := handle.Err(); err != nil {
			unwatched[key.resource.GroupResource().String()] = err
		}
	}
	return unwatched
}

func (s *Subscription) notify() {
	select {
	case s.changes <- struct{}{}:
	default:
	}
	s.wake()
}

func (s *Subscription) record(object *unstructured.Unstructured) Record {
	return Record{
		UID: object.GetUID(), ResourceVersion: object.GetResourceVersion(),
		Content: ContentOf(object), Health: s.judge.Judge(object),
	}
}

// Handle is one subscriber's record of one object. It holds what the
// subscriber last read and what the watch last heard; resource versions say
// which is newer, so the order in which the two arrive does not matter.
type Handle struct {
	subscription  *Subscription
	watch         *watch
	name          types.NamespacedName
	used, dropped bool

	seen, heard Record
	listed      bool
	last        health.Status
}

// Keep spares the handle from the next Sweep, and Dropped reports whether one has taken it.
// Like Sweep, they are for one goroutine at a time.
func (h *Handle) Keep()         { h.used = true }
func (h *Handle) Dropped() bool { return h.dropped }

// Err returns why changes to the object are not arriving, or nil.
func (h *Handle) Err() error {
	if h.watch.stream == nil {
		return errBlind
	}
	return h.watch.stream.Err()
}

// EndedBadly reports whether the object had failed when it last existed.
func (h *Handle) EndedBadly() bool { return h.LastStatus() == health.Failed }

// LastStatus returns the object's health when it last existed.
func (h *Handle) LastStatus() health.Status {
	h.subscription.watcher.mu.Lock()
	defer h.subscription.watcher.mu.Unlock()
	return h.last
}

// Latest returns the newest state known. Its health has no message unless it was observed.
func (h *Handle) Latest() Record {
	h.subscription.watcher.mu.Lock()
	defer h.subscription.watcher.mu.Unlock()
	return h.latest()
}

// Health returns the health last observed, and whether the watch agrees that it still holds.
func (h *Handle) Health() (health.Result, bool) {
	h.subscription.watcher.mu.Lock()
	defer h.subscription.watcher.mu.Unlock()
	if latest := h.latest(); h.subscription.ownRights && !h.seen.Health.Same(latest.Health) {
		h.seen = latest
	}
	return h.seen.Health, h.seen.Health.Status != "" && h.seen.Health.Same(h.latest().Health) && h.Err() == nil
}

// Observe records an object that the subscriber read or wrote with its own rights.
func (h *Handle) Observe(object *unstructured.Unstructured) Record {
	return h.see(h.subscription.record(object))
}

// ObserveAbsent records that a read found nothing. Such an answer has no
// resource version, so it takes the latest one known before the read began.
func (h *Handle) ObserveAbsent(before Record) Record { return h.see(absent(before.ResourceVersion)) }

func (h *Handle) see(record Record) Record {
	h.subscription.watcher.mu.Lock()
	defer h.subscription.watcher.mu.Unlock()
	h.seen = record
	if !record.Gone() && !stream.Newer(h.heard.ResourceVersion, record.ResourceVersion) {
		h.last = record.Health.Status
	}
	return record
}

func (h *Handle) latest() Record {
	if stream.Newer(h.heard.ResourceVersion, h.seen.ResourceVersion) {
		return h.heard
	}
	return h.seen
}

// hear is called with the lock held.
func (h *Handle) hear(record Record) {
	before := h.latest()
	h.heard = record
	if after := h.latest(); after.Content != before.Content || after.UID != before.UID || !after.Health.Same(before.Health) {
		h.subscription.notify()
	}
}

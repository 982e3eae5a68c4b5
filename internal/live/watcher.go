// Package live follows managed objects with one shared watch per cluster and
// kind. It keeps a small record for each object that someone tracks, and
// nothing for the rest.
//
// Watches run with the connection's rights. So for a tenant, what they hear only
// says that something changed; it is shown what it read and passed to Observe.
package live

import (
	"context"
	"errors"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/stream"
)

// Watcher holds the watches of a process.
type Watcher struct {
	ctx      context.Context //nolint:containedctx // The lifetime of watches that start on demand.
	selector string

	// mu guards watches, their handles, and the records in those.
	mu      sync.Mutex
	watches map[watchKey]*watch
}

// NewWatcher returns a Watcher for the objects that match a label selector.
func NewWatcher(ctx context.Context, managedSelector string) *Watcher {
	return &Watcher{ctx: ctx, selector: managedSelector, watches: map[watchKey]*watch{}}
}

// Blind returns a Watcher that opens no watch, for a program that looks once.
func Blind() *Watcher { return &Watcher{watches: map[watchKey]*watch{}} }

var errBlind = errors.New("nothing is watched")

type watchKey struct {
	cluster  *cluster.Cluster
	resource cluster.Resource
	// only is set for a watch on one object, which need not be managed. Without a name, it confines the watch to a namespace.
	only types.NamespacedName
}

type watch struct {
	watcher *Watcher
	key     watchKey
	stream  *stream.Stream
	handles map[types.NamespacedName][]*Handle
}

func (w *Watcher) attach(key watchKey, handle *Handle) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.watches[key] == nil {
		w.watches[key] = w.start(key)
	}
	// A listing that is under way may be past the object already. The subscriber reads it itself.
	handle.watch, handle.listed = w.watches[key], true
	handle.watch.handles[handle.name] = append(handle.watch.handles[handle.name], handle)
}

func (w *Watcher) detach(handle *Handle) {
	w.mu.Lock()
	defer w.mu.Unlock()
	watch := handle.watch
	// The slice may be in use outside the lock.
	others := slices.DeleteFunc(slices.Clone(watch.handles[handle.name]), func(h *Handle) bool { return h == handle })
	if len(others) > 0 {
		watch.handles[handle.name] = others
		return
	}
	delete(watch.handles, handle.name)
	if len(watch.handles) == 0 {
		if watch.stream != nil {
			watch.stream.Stop()
		}
		delete(w.watches, watch.key)
	}
}

func (w *Watcher) start(key watchKey) *watch {
	started := &watch{watcher: w, key: key, handles: map[types.NamespacedName][]*Handle{}}
	if w.ctx == nil {
		return started
	}
	client := key.resource.In(key.cluster.Watches, key.only.Namespace)
	config := stream.Config{
		Cluster: key.cluster.Name, Resource: key.resource.GroupResource().String(),
		List: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, options)
		},
		Watch:         client.Watch,
		Changed:       started.changed,
		RelistStarted: func() { started.each(func(h *Handle) { h.listed = false }) },
		Relisted: func(resourceVersion string) {
			started.each(func(h *Handle) {
				if !h.listed {
					h.hear(absent(resourceVersion))
				}
			})
		},
		Rewound: func() {
			started.each(func(h *Handle) {
				h.seen, h.heard = Record{}, Record{}
				h.subscription.notify()
			})
		},
		ErrChanged: func() { started.each(func(h *Handle) { h.subscription.notify() }) },
	}
	if key.only.Name == "" {
		config.LabelSelector = w.selector
	} else {
		config.FieldSelector = fields.OneTermEqualSelector("metadata.name", key.only.Name).String()
	}
	started.stream = stream.Start(w.ctx, config)
	return started
}

func (w *watch) changed(changed metav1.Object, gone bool) {
	object, ok := changed.(*unstructured.Unstructured)
	if !ok {
		return
	}
	w.watcher.mu.Lock()
	handles := w.handles[types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}]
	w.watcher.mu.Unlock()
	for _, handle := range handles {
		record := handle.subscription.record(object)
		last := record.Health.Status
		if gone {
			// Losing the label looks the same as deletion. The subscriber finds out which by asking.
			record = absent(object.GetResourceVersion())
		} else if !handle.subscription.ownRights {
			record.Health.Message = ""
		}
		w.watcher.mu.Lock()
		handle.listed, handle.last = true, last
		handle.hear(record)
		w.watcher.mu.Unlock()
	}
}

func (w *watch) each(visit func(*Handle)) {
	w.watcher.mu.Lock()
	defer w.watcher.mu.Unlock()
	for _, handles := range w.handles {
		for _, handle := range handles {
			visit(handle)
		}
	}
}

package history

import (
	"context"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/stream"
)

const (
	// probePeriod is how often a kind that is not installed is looked for, if its CRD cannot be watched.
	probePeriod  = 10 * time.Second
	firstProbe   = 100 * time.Millisecond
	probeTimeout = 5 * time.Second
)

// watcher follows one kind of applier.
type watcher struct {
	index       *Index
	kind        applier
	api         dynamic.ResourceInterface
	definitions metadata.ResourceInterface

	stream atomic.Pointer[stream.Stream]
	listed atomic.Bool
	// awaited is set until the kind is installed.
	awaited atomic.Pointer[definition]

	// Only the stream's callbacks use these.
	named  map[types.NamespacedName][]meta.ArtifactReference
	unseen map[types.NamespacedName]bool
}

func (w *watcher) current() bool {
	s := w.stream.Load()
	return s != nil && s.Err() == nil && w.listed.Load()
}

// absent reports whether the server says, right now, that it has no such kind.
func (w *watcher) absent(ctx context.Context) bool {
	if w.awaited.Load().missing() {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	_, err := w.api.List(ctx, metav1.ListOptions{Limit: 1})
	return apierrors.IsNotFound(err)
}

// Start waits for the kind to be installed, so that its absence is no broken watch, and follows it until ctx ends.
func (w *watcher) Start(ctx context.Context) error {
	if w.absent(ctx) && !w.awaitInstallation(ctx) {
		return nil
	}
	w.named = map[types.NamespacedName][]meta.ArtifactReference{}
	errChanged := make(chan struct{}, 1)
	s := stream.Start(ctx, stream.Config{
		Cluster: "local", Resource: w.kind.Resource, List: w.list, Watch: w.api.Watch, ListFirst: true,
		Changed: w.changed, RelistStarted: w.relistStarted, Relisted: w.relisted,
		ErrChanged: func() { signal(errChanged) },
	})
	w.stream.Store(s)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-errChanged:
			if err := s.Err(); err != nil && ctx.Err() == nil && !apierrors.IsNotFound(err) {
				log.FromContext(ctx).Error(err, "Cannot tell which artifacts are named, so none is deleted", "resource", w.kind.Resource)
			}
		}
	}
}

// awaitInstallation returns false if ctx ends first.
func (w *watcher) awaitInstallation(ctx context.Context) bool {
	awaited := awaitDefinition(ctx, w.definitions, w.kind.GroupResource().String())
	w.awaited.Store(awaited)
	defer awaited.stream.Stop()
	defer w.awaited.Store(nil)
	for delay := probePeriod; w.absent(ctx); {
		select {
		case <-ctx.Done():
			return false
		case <-awaited.arrived:
			// A new CRD takes a moment to be served.
			delay = firstProbe
		case <-time.After(delay):
			delay = min(2*delay, probePeriod)
		}
	}
	return true
}

func (w *watcher) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	return w.api.List(ctx, options)
}

func (w *watcher) relistStarted() {
	w.listed.Store(false)
	w.unseen = map[types.NamespacedName]bool{}
	for key := range w.named {
		w.unseen[key] = true
	}
}

func (w *watcher) relisted(string) {
	for key := range w.unseen {
		w.set(key, nil)
	}
	w.listed.Store(true)
}

func (w *watcher) changed(object metav1.Object, gone bool) {
	var refs []meta.ArtifactReference
	if !gone {
		refs = w.kind.references(object.(*unstructured.Unstructured))
	}
	w.set(types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}, refs)
}

func (w *watcher) set(key types.NamespacedName, refs []meta.ArtifactReference) {
	w.index.replace(w.named[key], refs)
	delete(w.unseen, key)
	if w.named[key] = refs; len(refs) == 0 {
		delete(w.named, key)
	}
}

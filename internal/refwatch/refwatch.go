// Package refwatch reads the Secrets, ConfigMaps and ServiceAccounts that objects
// refer to, and wakes those objects when one changes. It watches metadata only,
// and keeps nothing about what nobody refers to.
package refwatch

import (
	"context"
	"fmt"
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/winchcd/winch/internal/stream"
)

// Kind is a kind that objects refer to.
type Kind string

// The kinds that can be referred to.
const (
	Secret         Kind = "Secret"
	ConfigMap      Kind = "ConfigMap"
	serviceAccount Kind = "ServiceAccount"
)

var resources = map[Kind]string{Secret: "secrets", ConfigMap: "configmaps", serviceAccount: "serviceaccounts"}

type ref struct {
	kind Kind
	types.NamespacedName
}

// content is the answer to one read: the data, or that there is no such object.
type content struct {
	data     map[string][]byte
	account  *corev1.ServiceAccount
	notFound error
	version  string
	uid      types.UID
}

type entry struct {
	readers map[*Reader]struct{}
	content *content
	// changes lets a read notice that it was overtaken by an event.
	changes int
	listed  bool
}

// Watcher is shared by all the objects of a process.
type Watcher struct {
	ctx       context.Context //nolint:containedctx // The lifetime of watches that start on demand.
	api       client.Reader
	metadata  metadata.Interface
	namespace string

	mu      sync.Mutex
	streams map[Kind]*stream.Stream
	entries map[ref]*entry
}

// New returns a Watcher that reads through api. It watches namespace, or all
// namespaces if that is empty. With a nil metadata client it watches nothing,
// and every read is a request.
func New(ctx context.Context, api client.Reader, metadata metadata.Interface, namespace string) *Watcher {
	return &Watcher{
		ctx: ctx, api: api, metadata: metadata, namespace: namespace,
		streams: map[Kind]*stream.Stream{}, entries: map[ref]*entry{},
	}
}

// Unwatched returns a Reader for a program that looks once.
func Unwatched(ctx context.Context, api client.Reader) *Reader {
	return New(ctx, api, nil, "").Reader(func() {})
}

// Reader reads on behalf of one object, one pass at a time.
type Reader struct {
	watcher *Watcher
	wake    func()
	fresh   bool
	// used is true for what this pass read, and false for what only earlier ones did.
	used map[ref]bool
}

// Reader returns a Reader that calls wake when something that it read changes.
func (w *Watcher) Reader(wake func()) *Reader {
	return &Reader{watcher: w, wake: wake, used: map[ref]bool{}}
}

// Begin starts a pass. A fresh pass reads everything from the API server.
func (r *Reader) Begin(fresh bool) {
	r.fresh = fresh
	for key := range r.used {
		r.used[key] = false
	}
}

// End stops following whatever was not read since Begin.
func (r *Reader) End() {
	w := r.watcher
	w.mu.Lock()
	defer w.mu.Unlock()
	for key, used := range r.used {
		if used {
			continue
		}
		delete(r.used, key)
		delete(w.entries[key].readers, r)
		if len(w.entries[key].readers) == 0 {
			delete(w.entries, key)
		}
	}
}

// Close stops following everything.
func (r *Reader) Close() {
	r.Begin(false)
	r.End()
}

// Unwatched returns the kinds that this pass read and whose changes would go unnoticed.
func (r *Reader) Unwatched() map[Kind]error {
	w := r.watcher
	w.mu.Lock()
	defer w.mu.Unlock()
	unwatched := map[Kind]error{}
	for key, used := range r.used {
		if s := w.streams[key.kind]; used && s != nil && s.Err() != nil {
			unwatched[key.kind] = s.Err()
		}
	}
	return unwatched
}

// Get returns the data of a Secret or ConfigMap. The error for a missing one
// satisfies apierrors.IsNotFound, and its creation wakes the reader too.
func (r *Reader) Get(ctx context.Context, kind Kind, namespace, name string) (map[string][]byte, error) {
	data, _, err := r.GetWithUID(ctx, kind, namespace, name)
	return data, err
}

// GetWithUID is Get, and also returns the object's UID.
func (r *Reader) GetWithUID(ctx context.Context, kind Kind, namespace, name string) (map[string][]byte, types.UID, error) {
	found, err := r.get(ctx, kind, namespace, name, r.fresh)
	if err != nil {
		return nil, "", err
	}
	return maps.Clone(found.data), found.uid, nil
}

// Common is Get for a ConfigMap that every object reads. Even a fresh pass takes it as the watch last showed it.
func (r *Reader) Common(ctx context.Context, namespace, name string) (map[string][]byte, error) {
	found, err := r.get(ctx, ConfigMap, namespace, name, false)
	if err != nil {
		return nil, err
	}
	return maps.Clone(found.data), nil
}

// ServiceAccount is Get for a ServiceAccount.
func (r *Reader) ServiceAccount(ctx context.Context, namespace, name string) (*corev1.ServiceAccount, error) {
	found, err := r.get(ctx, serviceAccount, namespace, name, r.fresh)
	if err != nil {
		return nil, err
	}
	return found.account.DeepCopy(), nil
}

func (r *Reader) get(ctx context.Context, kind Kind, namespace, name string, fresh bool) (*content, error) {
	w := r.watcher
	key := ref{kind, types.NamespacedName{Namespace: namespace, Name: name}}
	watch := w.stream(kind)
	if watch != nil {
		if err := watch.Wait(ctx); err != nil {
			return nil, err
		}
	}

	w.mu.Lock()
	e := w.entries[key]
	if e == nil {
		e = &entry{readers: map[*Reader]struct{}{}}
		w.entries[key] = e
	}
	e.readers[r] = struct{}{}
	fresh = fresh && !r.used[key]
	r.used[key] = true
	found, changes := e.content, e.changes
	w.mu.Unlock()

	if found == nil || fresh || watch == nil || watch.Err() != nil {
		var err error
		if found, err = w.read(ctx, key); err != nil {
			return nil, fmt.Errorf("reading %s '%s': %w", kind, key.NamespacedName, err)
		}
		w.mu.Lock()
		if e.changes == changes {
			e.content = found
		}
		w.mu.Unlock()
	}
	if found.notFound != nil {
		return nil, fmt.Errorf("reading %s '%s': %w", kind, key.NamespacedName, found.notFound)
	}
	return found, nil
}

func (w *Watcher) read(ctx context.Context, key ref) (*content, error) {
	var err error
	found := &content{data: map[string][]byte{}}
	switch key.kind {
	case Secret:
		var secret corev1.Secret
		err = w.api.Get(ctx, key.NamespacedName, &secret)
		maps.Copy(found.data, secret.Data)
		found.version, found.uid = secret.ResourceVersion, secret.UID
	case serviceAccount:
		found.account = new(corev1.ServiceAccount)
		err = w.api.Get(ctx, key.NamespacedName, found.account)
		found.version, found.account.ManagedFields = found.account.ResourceVersion, nil
	case ConfigMap:
		var configMap corev1.ConfigMap
		err = w.api.Get(ctx, key.NamespacedName, &configMap)
		for name, value := range configMap.Data {
			found.data[name] = []byte(value)
		}
		found.version, found.uid = configMap.ResourceVersion, configMap.UID
	}
	if apierrors.IsNotFound(err) {
		return &content{notFound: err}, nil
	}
	return found, err
}

// stream starts a kind's watch when it is first needed.
func (w *Watcher) stream(kind Kind) *stream.Stream {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.metadata == nil || w.streams[kind] != nil {
		return w.streams[kind]
	}
	resource := w.metadata.Resource(corev1.SchemeGroupVersion.WithResource(resources[kind])).Namespace(w.namespace)
	w.streams[kind] = stream.Start(w.ctx, stream.Config{
		Cluster: "local", Resource: resources[kind],
		List: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return resource.List(ctx, options)
		},
		Watch:         resource.Watch,
		Changed:       func(object metav1.Object, gone bool) { w.changed(kind, object, gone) },
		RelistStarted: func() { w.each(kind, func(e *entry) { e.listed = false }) },
		Relisted: func(string) {
			w.each(kind, func(e *entry) {
				if !e.listed && (e.content == nil || e.content.notFound == nil) {
					e.invalidate()
				}
			})
		},
		Rewound:    func() { w.each(kind, (*entry).invalidate) },
		ErrChanged: func() { w.each(kind, (*entry).wake) },
	})
	return w.streams[kind]
}

func (w *Watcher) changed(kind Kind, object metav1.Object, gone bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	e := w.entries[ref{kind, types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}}]
	if e == nil {
		return
	}
	e.listed = !gone
	if e.content == nil || stream.Newer(object.GetResourceVersion(), e.content.version) {
		e.invalidate()
	}
}

func (w *Watcher) each(kind Kind, visit func(*entry)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for key, e := range w.entries {
		if key.kind == kind {
			visit(e)
		}
	}
}

func (e *entry) invalidate() {
	e.content = nil
	e.changes++
	e.wake()
}

func (e *entry) wake() {
	for reader := range e.readers {
		reader.wake()
	}
}

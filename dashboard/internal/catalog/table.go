package catalog

import (
	"context"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/winchcd/winch/internal/stream"
)

// table keeps what convert makes of each object of one kind. The catalog's lock guards it, and is held for its callbacks.
type table[T comparable] struct {
	catalog *Catalog
	convert func(raw *unstructured.Unstructured, old T) T
	// changed may be nil.
	changed func()

	namespace string
	stream    *stream.Stream
	rows      map[types.NamespacedName]T
	listed    map[types.NamespacedName]bool
}

// watch returns once the first listing has ended.
func (t *table[T]) watch(ctx context.Context, client dynamic.Interface, resource schema.GroupVersionResource, namespace, selector string) {
	api, mu := client.Resource(resource).Namespace(namespace), &t.catalog.mu
	locked := func(do func()) {
		mu.Lock()
		defer mu.Unlock()
		do()
	}
	locked(func() {
		t.namespace, t.rows = namespace, map[types.NamespacedName]T{}
		t.stream = stream.Start(ctx, stream.Config{
			Cluster: "local", Resource: resource.GroupResource().String(), LabelSelector: selector, ListFirst: true, Watch: api.Watch,
			List: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				return api.List(ctx, options)
			},
			Changed:       func(object metav1.Object, gone bool) { locked(func() { t.hear(object, gone) }) },
			RelistStarted: func() { locked(func() { t.listed = map[types.NamespacedName]bool{} }) },
			Relisted:      func(string) { locked(t.dropUnlisted) },
			Rewound:       func() {},
			ErrChanged:    func() { locked(t.catalog.invalidate) },
		})
	})
	_ = t.stream.Wait(ctx) // Start reports the end of ctx.
}

func (t *table[T]) err() error { return t.stream.Err() }

func (t *table[T]) hear(object metav1.Object, gone bool) {
	key := types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
	old := t.rows[key]
	if raw, whole := object.(*unstructured.Unstructured); whole && !gone {
		if t.rows[key] = t.convert(raw, old); t.listed != nil {
			t.listed[key] = true
		}
	} else {
		delete(t.rows, key)
	}
	if t.rows[key] != old {
		t.announce()
	}
}

func (t *table[T]) dropUnlisted() {
	maps.DeleteFunc(t.rows, func(key types.NamespacedName, _ T) bool { return !t.listed[key] })
	t.listed = nil
	t.announce()
}

func (t *table[T]) announce() {
	if t.changed != nil {
		t.changed()
	}
	t.catalog.invalidate()
}

func (c *Catalog) namespaceFor(ctx context.Context, client dynamic.Interface, kind Kind) string {
	if c.options.Fallback != "" {
		if _, err := client.Resource(kind.Resource).List(ctx, metav1.ListOptions{Limit: 1}); apierrors.IsForbidden(err) {
			return c.options.Fallback
		}
	}
	return ""
}

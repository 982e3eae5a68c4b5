// Package inspect answers three questions about a cluster, with the asker's
// own rights: what an applier holds (Tree), where an object comes from (Trace)
// and what is wrong with it (Why). It writes nothing, and returns data.
package inspect

import (
	"context"
	"errors"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/winchcd/winch/internal/cluster"
)

const (
	parallelReads = 16
	// fewestToList is how many objects of one kind and namespace are worth a listing.
	fewestToList = 20
	pageSize     = 500
)

// Inspector remembers what it has read, so that an answer agrees with itself.
// Make one for each question, and use it from one goroutine.
type Inspector struct {
	cluster  *cluster.Cluster
	client   dynamic.Interface
	metadata metadata.Interface

	resources map[schema.GroupKind]resolved
	objects   map[Ref]outcome
	listings  map[listing]listed
}

type resolved struct {
	cluster.Resource
	err error
}

type outcome struct {
	object *object
	err    error
}

// listing is a kind in a namespace, or in all of them, and the selectors that narrow it.
type listing struct {
	kind                      schema.GroupKind
	namespace, labels, fields string
}

type listed struct {
	objects []*object
	err     error
}

// New makes no request.
func New(config *rest.Config) (*Inspector, error) {
	config = rest.CopyConfig(config)
	// parallelReads bounds the load.
	config.QPS = -1
	local, err := cluster.Local(config)
	if err != nil {
		return nil, err
	}
	return newInspector(local)
}

func newInspector(local *cluster.Cluster) (in *Inspector, err error) {
	in = &Inspector{cluster: local, resources: map[schema.GroupKind]resolved{}, objects: map[Ref]outcome{}, listings: map[listing]listed{}}
	if in.client, err = local.As(""); err != nil {
		return nil, err
	}
	in.metadata, err = local.MetadataAs("")
	return in, err
}

// Gap says why an object could not be looked at.
type Gap string

// The values of Gap.
const (
	Missing    Gap = "Missing"
	Forbidden  Gap = "Forbidden"
	Unreadable Gap = "Unreadable"
)

// GapOf classifies an error of this package. It returns "" for nil.
func GapOf(err error) Gap {
	switch {
	case err == nil:
		return ""
	case apierrors.IsNotFound(err) || errors.Is(err, cluster.ErrUnknownKind):
		return Missing
	case apierrors.IsForbidden(err):
		return Forbidden
	}
	return Unreadable
}

// describeGap continues a sentence that begins with the object's name.
func describeGap(err error) string {
	switch {
	case errors.Is(err, cluster.ErrUnknownKind):
		return "does not exist: the cluster does not serve its kind"
	case GapOf(err) == Missing:
		return "does not exist"
	}
	return "cannot be read: " + HideCredentials(err.Error())
}

// resolve keeps the first answer for a kind. The version is a preference, and may be empty.
func (in *Inspector) resolve(ctx context.Context, kind schema.GroupKind, version string) (cluster.Resource, error) {
	found, known := in.resources[kind]
	if !known {
		found.Resource, found.err = in.cluster.ResolveAny(ctx, kind.WithVersion(version))
		in.resources[kind] = found
	}
	return found.Resource, found.err
}

// scoped drops the namespace of a cluster-scoped object.
func (in *Inspector) scoped(ctx context.Context, ref Ref, version string) Ref {
	if resource, err := in.resolve(ctx, ref.GroupKind(), version); err == nil && !resource.Namespaced {
		ref.Namespace = ""
	}
	return ref
}

// subject reads the object that a question is about.
func (in *Inspector) subject(ctx context.Context, ref Ref) (*object, error) {
	ref = in.scoped(ctx, ref, "")
	o, err := in.get(ctx, ref)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", ref, err)
	}
	return o, nil
}

func (in *Inspector) get(ctx context.Context, ref Ref) (*object, error) {
	found, known := in.objects[ref]
	if !known {
		resource, err := in.resolve(ctx, ref.GroupKind(), "")
		if err != nil {
			return nil, err
		}
		found.object, found.err = in.fetch(ctx, resource, ref)
		in.objects[ref] = found
	}
	return found.object, found.err
}

// fetch reads only the metadata of a Secret. It is safe for concurrent use.
func (in *Inspector) fetch(ctx context.Context, resource cluster.Resource, ref Ref) (*object, error) {
	if !ref.isCore("Secret") {
		raw, err := resource.In(in.client, ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return parse(raw)
	}
	partial, err := in.metadata.Resource(resource.GroupVersionResource).Namespace(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	raw := &unstructured.Unstructured{}
	raw.SetGroupVersionKind(resource.GroupVersion().WithKind(ref.Kind))
	raw.SetNamespace(partial.Namespace)
	raw.SetName(partial.Name)
	raw.SetUID(partial.UID)
	raw.SetLabels(partial.Labels)
	raw.SetAnnotations(partial.Annotations)
	raw.SetOwnerReferences(partial.OwnerReferences)
	raw.SetFinalizers(partial.Finalizers)
	raw.SetDeletionTimestamp(partial.DeletionTimestamp)
	return parse(raw)
}

func (in *Inspector) list(ctx context.Context, what listing) ([]*object, error) {
	found, known := in.listings[what]
	if !known {
		found.objects, found.err = in.listPages(ctx, what)
		in.listings[what] = found
	}
	return found.objects, found.err
}

func (in *Inspector) listPages(ctx context.Context, what listing) ([]*object, error) {
	resource, err := in.resolve(ctx, what.kind, "")
	if err != nil {
		return nil, err
	}
	var objects []*object
	for options := (metav1.ListOptions{LabelSelector: what.labels, FieldSelector: what.fields, Limit: pageSize}); ; {
		page, err := resource.In(in.client, what.namespace).List(ctx, options)
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			o, err := parse(&page.Items[i])
			if err != nil {
				return nil, err
			}
			objects = append(objects, o)
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			return objects, nil
		}
	}
}

// prefetch makes a later get of each object free.
func (in *Inspector) prefetch(ctx context.Context, refs []Ref) {
	groups := map[listing][]Ref{}
	for _, ref := range refs {
		if _, known := in.objects[ref]; !known {
			group := listing{kind: ref.GroupKind(), namespace: ref.Namespace}
			groups[group] = append(groups[group], ref)
		}
	}
	var (
		reads sync.WaitGroup
		mu    sync.Mutex
		slots = make(chan struct{}, parallelReads)
	)
	keep := func(ref Ref, found outcome) {
		mu.Lock()
		defer mu.Unlock()
		in.objects[ref] = found
	}
	for group, members := range groups {
		resource, err := in.resolve(ctx, group.kind, "")
		if err != nil {
			continue
		}
		byName := map[string]*object{}
		if len(members) >= fewestToList && !members[0].isCore("Secret") {
			// Who may not list may still get.
			objects, _ := in.listPages(ctx, group)
			for _, o := range objects {
				byName[o.Name] = o
			}
		}
		for _, ref := range members {
			if o := byName[ref.Name]; o != nil {
				keep(ref, outcome{object: o})
				continue
			}
			slots <- struct{}{}
			reads.Go(func() {
				defer func() {
					// No caller's recovery reaches this goroutine. The value may be secret.
					if cause := recover(); cause != nil {
						keep(ref, outcome{err: fmt.Errorf("internal error (%T)", cause)})
					}
					<-slots
				}()
				o, err := in.fetch(ctx, resource, ref)
				keep(ref, outcome{o, err})
			})
		}
	}
	reads.Wait()
}

package detail

import (
	"context"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"

	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/inspect"
	"github.com/winchcd/winch/internal/stream"
)

const (
	parallelReads = 16
	// fewestToList is how many objects of one kind and namespace are worth a listing.
	fewestToList = 20
	// mostWatches bounds those of one call. The kinds that workloads own change most, and are read last, so they have some more.
	mostWatches, spareWatches = 48, 16
)

// mirror remembers what one call has read, until a watch says that it has changed. Its watches carry only
// metadata. It is for one goroutine at a time.
type mirror struct {
	shelves map[aisle]*shelf
	reads   chan struct{}

	// The rest is set only if it watches. allowance is the process's, and wake has a value when there may be something to absorb.
	lifetime  context.Context
	allowance chan struct{}
	wake      chan struct{}
	watching  int
}

// aisle is a kind in a namespace, as one identity sees it. With only, it is the object of that name.
type aisle struct {
	via             *link
	kind            schema.GroupKind
	namespace, only string
}

type shelf struct {
	aisle
	version string
	used    bool
	// opened is true once resource, or else err, is known.
	opened   bool
	resource cluster.Resource
	err      error
	// mayWatch holds a place in the allowance.
	mayWatch bool
	watch    *stream.Stream

	objects map[string]inspect.Reading
	// owners has the owner of each object that has one. It is nil until it has been listed, or unlisted says why not.
	owners   map[string]types.UID
	unlisted error

	mu sync.Mutex
	// changes has the owner of each object that changed since the last absorb. It is "" if the object has none, or is gone.
	changes map[string]types.UID
	// lapsed is true if changes may have been missed.
	lapsed bool
}

func newMirror() *mirror {
	return &mirror{shelves: map[aisle]*shelf{}, reads: make(chan struct{}, parallelReads)}
}

func (m *mirror) shelf(at aisle, version string) *shelf {
	s := m.shelves[at]
	if s == nil {
		s = &shelf{aisle: at, version: version, objects: map[string]inspect.Reading{}, changes: map[string]types.UID{}}
		if m.watching < mostWatches || m.watching < mostWatches+spareWatches && slices.Contains(ownable, at.kind) {
			select {
			case m.allowance <- struct{}{}:
				s.mayWatch = true
				m.watching++
			default:
			}
		}
		m.shelves[at] = s
	}
	s.used = true
	return s
}

// open starts the watch ahead of any read, so that no change falls between.
func (m *mirror) open(ctx context.Context, s *shelf) {
	if s.opened {
		return
	}
	s.opened = true
	s.resource, s.err = s.via.resourceOf(ctx, inspect.Ref{Group: s.kind.Group, Kind: s.kind.Kind, Namespace: s.namespace}, s.version)
	if s.err != nil || !s.mayWatch {
		return
	}
	note := func(change func()) {
		s.mu.Lock()
		change()
		s.mu.Unlock()
		select {
		case m.wake <- struct{}{}:
		default:
		}
	}
	lapse := func() { note(func() { s.lapsed = true }) }
	config := stream.Config{
		Cluster: s.via.Name, Resource: s.resource.Resource, List: s.listMetadata,
		Watch: s.via.metadata.Resource(s.resource.GroupVersionResource).Namespace(s.namespace).Watch,
		Changed: func(object metav1.Object, gone bool) {
			var uid types.UID
			if owner := inspect.OwnerOf(object); owner != nil && !gone {
				uid = owner.UID
			}
			note(func() { s.changes[object.GetName()] = uid })
		},
		RelistStarted: func() {}, Relisted: func(string) { lapse() }, ErrChanged: lapse,
	}
	if s.only != "" {
		config.FieldSelector = fields.OneTermEqualSelector("metadata.name", s.only).String()
	}
	s.watch = stream.Start(m.lifetime, config)
	if s.watch.Wait(ctx) != nil {
		lapse()
	}
}

func (s *shelf) listMetadata(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	return s.via.metadata.Resource(s.resource.GroupVersionResource).Namespace(s.namespace).List(ctx, options)
}

// read gives each node its object, unless it has an error already.
func (m *mirror) read(ctx context.Context, nodes ...*node) {
	wanted := map[*shelf][]*node{}
	for _, n := range nodes {
		at := aisle{via: n.via, kind: n.ref.GroupKind(), namespace: n.ref.Namespace}
		if n.role == roleApplication || n.role == roleSource {
			at.only = n.ref.Name
		}
		if n.Err == nil {
			s := m.shelf(at, n.version)
			wanted[s] = append(wanted[s], n)
		}
	}
	var all sync.WaitGroup
	for s, group := range wanted {
		all.Go(func() {
			defer onPanic(func(err error) {
				s.err = err
				for _, n := range group {
					n.Reading = inspect.Reading{Err: err}
				}
			})
			m.readShelf(ctx, s, group)
		})
	}
	all.Wait()
}

func (m *mirror) readShelf(ctx context.Context, s *shelf, nodes []*node) {
	m.limited(func() { m.open(ctx, s) })
	var unread []*node
	for _, n := range nodes {
		if s.err != nil {
			n.Err = s.err
		} else if reading, known := s.objects[n.ref.Name]; known {
			n.Reading = reading
		} else {
			unread = append(unread, n)
		}
	}
	listed := false
	if len(unread) >= fewestToList && s.kind != secretKind {
		// Who may not list may still get.
		m.limited(func() { listed = s.listInto(ctx, unread) == nil })
	}
	if !listed {
		var all sync.WaitGroup
		for _, n := range unread {
			m.reads <- struct{}{}
			all.Go(func() {
				defer func() { <-m.reads }()
				defer onPanic(func(err error) { n.Err = err })
				n.Object, n.Err = s.get(ctx, n.ref.Name)
			})
		}
		all.Wait()
	}
	for _, n := range unread {
		if n.Object != nil {
			// Only their times are of use, and the rest is much of an object's size.
			for _, entry := range entries(n.Object, "metadata", "managedFields") {
				delete(entry, "fieldsV1")
			}
		}
		s.objects[n.ref.Name] = n.Reading
	}
}

func (m *mirror) limited(request func()) {
	m.reads <- struct{}{}
	defer func() { <-m.reads }()
	request()
}

// get reads only the metadata of a Secret.
func (s *shelf) get(ctx context.Context, name string) (*unstructured.Unstructured, error) {
	if s.kind != secretKind {
		return s.resource.In(s.via.Watches, s.namespace).Get(ctx, name, metav1.GetOptions{})
	}
	partial, err := s.via.metadata.Resource(s.resource.GroupVersionResource).Namespace(s.namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	delete(partial.Annotations, lastApplied)
	object := &unstructured.Unstructured{}
	if object.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(partial); err != nil {
		return nil, err
	}
	object.SetGroupVersionKind(secretKind.WithVersion("v1"))
	return object, nil
}

func (s *shelf) listInto(ctx context.Context, nodes []*node) error {
	byName := map[string]*node{}
	for _, n := range nodes {
		byName[n.ref.Name], n.Err = n, apierrors.NewNotFound(s.resource.GroupResource(), n.ref.Name)
	}
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return s.resource.In(s.via.Watches, s.namespace).List(ctx, options)
	})
	return pages.EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		if object, ok := item.(*unstructured.Unstructured); ok && byName[object.GetName()] != nil {
			byName[object.GetName()].Reading = inspect.Reading{Object: object}
		}
		return nil
	})
}

// index returns the shelves of the aisles, each with its owners or unlisted.
func (m *mirror) index(ctx context.Context, aisles []aisle) (shelves []*shelf) {
	var all sync.WaitGroup
	for _, at := range aisles {
		s := m.shelf(at, "v1")
		if shelves = append(shelves, s); s.owners == nil && s.unlisted == nil {
			all.Go(func() {
				defer onPanic(func(err error) { s.err, s.unlisted = err, err })
				m.limited(func() { m.listOwners(ctx, s) })
			})
		}
	}
	all.Wait()
	return shelves
}

func (m *mirror) listOwners(ctx context.Context, s *shelf) {
	if m.open(ctx, s); s.err != nil {
		s.unlisted = s.err
		return
	}
	owners := map[string]types.UID{}
	s.unlisted = pager.New(s.listMetadata).EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		if object, ok := item.(metav1.Object); ok && inspect.OwnerOf(object) != nil {
			owners[object.GetName()] = inspect.OwnerOf(object).UID
		}
		return nil
	})
	if s.unlisted == nil {
		s.owners = owners
	}
}

// absorb forgets what has changed. It reports whether any of that had been read, or belongs to one of owners.
func (m *mirror) absorb(owners map[types.UID]*node) (matters bool) {
	for _, s := range m.shelves {
		s.mu.Lock()
		changes, lapsed := s.changes, s.lapsed
		s.changes, s.lapsed = map[string]types.UID{}, false
		s.mu.Unlock()
		if lapsed {
			s.forget()
		}
		matters = matters || lapsed
		for name, owner := range changes {
			_, known := s.objects[name]
			matters = matters || known || s.owners != nil && owners[owner] != nil
			delete(s.objects, name)
			if delete(s.owners, name); s.owners != nil && owner != "" {
				s.owners[name] = owner
			}
		}
	}
	return matters
}

func (s *shelf) forget() {
	clear(s.objects)
	s.owners, s.unlisted, s.opened = nil, nil, s.err == nil
}

// expire forgets what no watch vouches for, and what failed to be read. It reports whether there was any.
func (m *mirror) expire() (expired bool) {
	for _, s := range m.shelves {
		if s.watch == nil || s.watch.Err() != nil || s.unlisted != nil {
			s.forget()
			expired = true
		}
		had := len(s.objects)
		maps.DeleteFunc(s.objects, func(_ string, r inspect.Reading) bool { return r.Err != nil && !apierrors.IsNotFound(r.Err) })
		expired = expired || len(s.objects) < had
	}
	return expired
}

// sweep drops the shelves that were not used since the last sweep.
func (m *mirror) sweep() {
	m.drop(func(s *shelf) bool { return !s.used })
	for _, s := range m.shelves {
		s.used = false
	}
}

func (m *mirror) drop(matches func(*shelf) bool) {
	for at, s := range m.shelves {
		if !matches(s) {
			continue
		}
		if s.watch != nil {
			s.watch.Stop()
		}
		if s.mayWatch {
			<-m.allowance
			m.watching--
		}
		delete(m.shelves, at)
	}
}

// Package catalog keeps a row for each object of Winch's kinds, from one watch for each kind. It decides nobody's rights.
package catalog

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	pb "github.com/winchcd/winch/dashboard/api/v1"
	"github.com/winchcd/winch/dashboard/internal/view"
	"github.com/winchcd/winch/internal/application/project"
	"github.com/winchcd/winch/internal/inspect"
)

// Entry is one object's row. It never changes: a change to the row makes another Entry.
type Entry struct {
	Kind Kind
	types.NamespacedName
	// One of these is set.
	Application *pb.Application
	Component   *pb.Component
	Destination Destination
}

// Snapshot is the catalog at one moment. Nothing in it may be changed.
type Snapshot struct {
	Applications, Components []*Entry
	// Registered are the clusters of Argo CD's Secrets.
	Registered []Destination
	// Each of these says what is missing from its list.
	ApplicationWarnings, ComponentWarnings []string
	// Outdated is closed when there is a newer one.
	Outdated <-chan struct{}
}

// Options say where to look.
type Options struct {
	// ControlNamespace has Argo CD's projects and cluster Secrets.
	ControlNamespace string
	// Fallback, if set, is watched for a kind that may not be listed in all namespaces.
	Fallback string
}

// Catalog is safe for concurrent use.
type Catalog struct {
	options Options

	mu       sync.Mutex
	tables   map[Kind]*table[*Entry]
	projects *table[project.Project]
	clusters *table[Destination]
	// snapshot is nil after a change.
	snapshot *Snapshot
	outdated chan struct{}
}

// Start returns once each kind has been listed, or has failed to be. The watches end with ctx.
func Start(ctx context.Context, client dynamic.Interface, options Options) (*Catalog, error) {
	c := &Catalog{options: options, tables: map[Kind]*table[*Entry]{}, outdated: make(chan struct{})}
	c.projects = &table[project.Project]{catalog: c, convert: projectOf}
	c.clusters = &table[Destination]{catalog: c, convert: registered, changed: c.renameClusters}
	for _, kind := range kinds {
		c.tables[kind] = &table[*Entry]{catalog: c, convert: func(raw *unstructured.Unstructured, old *Entry) *Entry { return c.entryOf(kind, raw, old) }}
	}
	var started sync.WaitGroup
	started.Go(func() {
		c.projects.watch(ctx, client, argov1.GroupVersion.WithResource("appprojects"), options.ControlNamespace, "")
	})
	started.Go(func() {
		c.clusters.watch(ctx, client, corev1.SchemeGroupVersion.WithResource("secrets"), options.ControlNamespace, argov1.SecretTypeLabel+"=cluster")
	})
	for kind, rows := range c.tables {
		started.Go(func() { rows.watch(ctx, client, kind.Resource, c.namespaceFor(ctx, client, kind), "") })
	}
	started.Wait()
	return c, context.Cause(ctx)
}

// Snapshot costs nothing if nothing has changed.
func (c *Catalog) Snapshot() *Snapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.snapshot != nil {
		return c.snapshot
	}
	s := &Snapshot{Outdated: c.outdated, Registered: slices.Collect(maps.Values(c.clusters.rows))}
	for _, kind := range kinds {
		entries, warnings, rows := &s.Components, &s.ComponentWarnings, c.tables[kind]
		if kind.Applies {
			entries, warnings = &s.Applications, &s.ApplicationWarnings
		}
		*entries = slices.AppendSeq(*entries, maps.Values(rows.rows))
		if warning := warningOf(kind, rows); warning != "" {
			*warnings = append(*warnings, warning)
		}
	}
	for _, entries := range [][]*Entry{s.Applications, s.Components} {
		slices.SortFunc(entries, func(a, b *Entry) int {
			return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind.Name, b.Kind.Name))
		})
	}
	c.snapshot = s
	return s
}

// warningOf quotes no error, since every user is shown it.
func warningOf(kind Kind, rows *table[*Entry]) string {
	switch err := rows.err(); {
	case apierrors.IsNotFound(err):
		// The kind is not installed.
	case apierrors.IsForbidden(err):
		return fmt.Sprintf("The %s objects may not be listed.", kind.Name)
	case err != nil:
		return fmt.Sprintf("The %s objects may be out of date: the watch on them is broken.", kind.Name)
	case rows.namespace != "":
		return fmt.Sprintf("Only the %s objects of namespace %s are shown: those of all namespaces may not be listed.", kind.Name, rows.namespace)
	}
	return ""
}

// Project returns one of the control namespace's, unless its watch is broken: a role that was taken away must not linger.
func (c *Catalog) Project(name string) (project.Project, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.projects.rows[types.NamespacedName{Namespace: c.options.ControlNamespace, Name: name}]
	return p, p.AppProject != nil && c.projects.err() == nil
}

// Entry returns the row of an object that was read elsewhere.
func (c *Catalog) Entry(kind Kind, raw *unstructured.Unstructured) *Entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entryOf(kind, raw, nil)
}

// entryOf returns old if the row is as it was. Like invalidate, it is called with the lock held.
func (c *Catalog) entryOf(kind Kind, raw *unstructured.Unstructured, old *Entry) *Entry {
	e := &Entry{Kind: kind, NamespacedName: types.NamespacedName{Namespace: raw.GetNamespace(), Name: raw.GetName()}}
	d, err := inspect.Describe(raw)
	if err != nil {
		d = inspect.Undecodable(raw, err)
	}
	if kind.Applies {
		e.Application, e.Destination = view.Application(raw, d), destinationOf(d)
		e.Application.Cluster = c.resolve(e.Destination).Name
	} else {
		e.Component = view.Component(raw, d)
	}
	if old != nil && old.Destination == e.Destination && proto.Equal(old.Application, e.Application) && proto.Equal(old.Component, e.Component) {
		return old
	}
	return e
}

func (c *Catalog) invalidate() {
	if c.snapshot != nil {
		close(c.outdated)
		c.snapshot, c.outdated = nil, make(chan struct{})
	}
}

func projectOf(raw *unstructured.Unstructured, _ project.Project) project.Project {
	decoded := &argov1.AppProject{}
	if runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, decoded) != nil {
		return project.Project{}
	}
	decoded.ManagedFields = nil
	return project.Project{AppProject: decoded}
}

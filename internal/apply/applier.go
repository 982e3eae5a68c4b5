// Package apply makes a cluster equal to a set of manifests by server-side
// apply, deletes what is no longer wanted, and reports health.
//
// An Applier remembers what it verified. While an object's manifest and its
// live record are both unchanged, it costs no request.
package apply

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/health"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/live"
	"github.com/winchcd/winch/internal/plan"
)

// Config is everything that an Applier's verdicts depend on. When any of it
// changes, make a new Applier.
type Config struct {
	Cluster *cluster.Cluster
	// User is impersonated for every request but watches and discovery.
	User   string
	Policy plan.Policy
	Judge  *health.Judge
	// Concurrency is how many requests are in flight at once.
	Concurrency int
	// Protected gives the reason why an object must never be deleted, or "".
	Protected func(inventory.ID) string
	// Taken reports whether an applier of another kind has a live object too, so that it must not be deleted. It may be nil.
	Taken func(ctx context.Context, live *unstructured.Unstructured) (bool, error)
	// Permit says why an object must not be read or written. It may be nil.
	Permit func(inventory.ID) error
	// Claims reports whether another applier, whose labels an object carries, still wants it.
	Claims func(ctx context.Context, other types.NamespacedName, id inventory.ID) bool
	// Wake is called when something changed that calls for another Apply or Health.
	Wake func()
}

// Applier manages one owner's objects in one cluster. It is for one goroutine at a time.
type Applier struct {
	Config
	// PreviewFallback, if set, is how a previewed Helm release would write the objects that server-side apply cannot read.
	PreviewFallback *ClientSide

	client  dynamic.Interface
	live    *live.Subscription
	objects map[inventory.ID]*object
	// previews holds the objects of the last Preview, whose verdicts are about other manifests.
	previews map[inventory.ID]*object
	// checks holds the objects of the last Health call that are not managed here.
	checks map[inventory.ID]*object
	// leftovers holds the objects of the last Leftovers call.
	leftovers map[inventory.ID]*leftover
}

// object is a manifest, its place in the cluster, and what is known of it there.
type object struct {
	plan.Manifest
	resource cluster.Resource
	handle   *live.Handle
	verdict  verdict
	heals    backoff
	// awaited is true once the object has been ready since it was last written.
	awaited bool
}

// New returns an Applier that has verified nothing yet.
func New(watcher *live.Watcher, config Config) (*Applier, error) {
	client, err := config.Cluster.As(config.User)
	if err != nil {
		return nil, err
	}
	if config.Judge == nil {
		config.Judge = &health.Judge{}
	}
	if config.Protected == nil {
		config.Protected = func(inventory.ID) string { return "" }
	}
	if config.Taken == nil {
		config.Taken = func(context.Context, *unstructured.Unstructured) (bool, error) { return false, nil }
	}
	if config.Permit == nil {
		config.Permit = func(inventory.ID) error { return nil }
	}
	if config.Claims == nil {
		config.Claims = func(context.Context, types.NamespacedName, inventory.ID) bool { return true }
	}
	if config.Wake == nil {
		config.Wake = func() {}
	}
	return &Applier{
		Config: config, client: client, live: watcher.Subscribe(config.Cluster, config.Judge, config.User == "", config.Wake),
		objects: map[inventory.ID]*object{}, previews: map[inventory.ID]*object{}, checks: map[inventory.ID]*object{},
	}, nil
}

// Close stops watching.
func (a *Applier) Close() { a.live.Close() }

// Distrust forgets what was verified, so that everything is asked of the server again.
func (a *Applier) Distrust() {
	clear(a.objects)
	clear(a.previews)
	clear(a.checks)
	clear(a.leftovers)
}

// Reconsider makes the next Sync write the objects whose drift was left alone, or could not be healed.
func (a *Applier) Reconsider() {
	for _, o := range a.objects {
		drift := o.verdict.difference
		if (drift != nil && drift.HeldBy.Name == "") || (!o.sameLive() && !o.verdict.selfDeleting) {
			o.verdict, o.heals = verdict{}, backoff{}
		}
	}
}

// Sweep stops watching the previewed objects, hooks and health checks that were not used since the last Sweep.
func (a *Applier) Sweep() {
	for _, o := range a.objects {
		o.handle.Keep()
	}
	a.live.Sweep()
	maps.DeleteFunc(a.previews, func(_ inventory.ID, o *object) bool { return o.handle.Dropped() })
}

// Changes has a value whenever Wake has been called, for waiting within a pass.
func (a *Applier) Changes() <-chan struct{} { return a.live.Changes() }

// Unwatched returns the resources whose changes are not arriving, with the causes.
func (a *Applier) Unwatched() map[string]error { return a.live.Unwatched() }

// Mode says what a difference from a manifest means.
type Mode int

// The modes.
const (
	// Sync brings in manifests that may be new. A stage is written whole or not at all.
	Sync Mode = iota
	// Heal takes manifests that were applied before, and undoes drift, object by object.
	Heal
	// Detect takes the same, and writes nothing.
	Detect
	// Observe takes the same, and only follows them for their health. It neither compares nor writes.
	Observe
	preview
)

// Request is one call of Apply.
type Request struct {
	Manifests []plan.Manifest
	Mode      Mode
	// LeaveDrift makes a Sync only report changes to what it has already written.
	LeaveDrift bool
	// Partial means that the owner has further objects, whose verdicts are worth keeping.
	Partial bool
	// Force allows recreating any object whose immutable fields changed.
	Force bool
	// Interval is how often objects that cannot be watched are verified.
	Interval time.Duration
	// Record is given the objects that are about to be written, and those of
	// them that are another applier's. It must store them durably, so that a
	// kill orphans nothing.
	Record func(ctx context.Context, writing inventory.Set, adopting []string) error
}

func (r *Request) leavesDrift() bool { return r.Mode == Detect || r.LeaveDrift }

// Action is what was done to an object.
type Action string

// The actions that change the cluster.
const (
	Created    Action = "created"
	Configured Action = "configured"
	Deleted    Action = "deleted"
)

// Change is one write.
type Change struct {
	ID     inventory.ID
	Action Action
}

func (c Change) String() string { return c.ID.String() + " " + string(c.Action) }

// Report says what Apply did. After an error in Sync mode, only Changes is complete.
type Report struct {
	Changes []Change
	// Inventory lists every manifest, whether or not it was written.
	Inventory inventory.Set
	// Drift lists the objects that were found changed, and were healed or left so.
	Drift []Difference
	// NextAttempt is when an object that was held back is due, or zero.
	NextAttempt time.Time
}

// Apply makes the cluster hold the manifests, one stage at a time. It deletes
// nothing, except to recreate an object under force.
func (a *Applier) Apply(ctx context.Context, request Request) (Report, error) {
	report := Report{Inventory: inventory.Set{}}
	wanted := make(map[inventory.ID]*object, len(request.Manifests))
	var failures []error
	stages, late := a.stages(ctx, request)
	for i, stage := range stages {
		newKinds := (i >= late && len(report.Changes) > 0) || slices.ContainsFunc(report.Changes, func(c Change) bool { return c.ID.IsCRD() })
		var objects []*object
		for _, manifest := range stage.Manifests {
			o, err := a.locate(ctx, manifest, a.objects, newKinds)
			if err == nil && wanted[o.ID] != nil {
				err = fmt.Errorf("%s is rendered twice", o.ID)
			}
			if err != nil && (request.Mode == Sync || !errors.Is(err, cluster.ErrUnknownKind)) {
				return report, err
			} else if err != nil {
				failures = append(failures, err)
				continue
			}
			wanted[o.ID], objects = o, append(objects, o)
		}
		err := a.applyStage(ctx, objects, request, &report)
		if err == nil && stage.Wait && a.awaits(request.Mode, &report) {
			err = a.awaitStage(ctx, objects)
		}
		if err != nil && request.Mode == Sync {
			return report, err
		}
		failures = append(failures, err)
		for _, o := range objects {
			report.add(o)
		}
	}
	if !request.Partial {
		a.objects = wanted
	}
	return report, summarize(failures)
}

// stages puts off, until the stage numbered late, the objects whose kind an operator may define in answer to the others.
func (a *Applier) stages(ctx context.Context, request Request) (stages []plan.Stage, late int) {
	now := request.Manifests
	var later []plan.Manifest
	if a.Policy.Application != nil && request.Mode == Sync {
		served := map[schema.GroupVersionKind]bool{}
		now = slices.DeleteFunc(slices.Clone(now), func(m plan.Manifest) bool {
			if _, asked := served[m.Kind()]; !asked {
				_, err := a.Cluster.Resolve(ctx, m.Kind())
				served[m.Kind()] = !errors.Is(err, cluster.ErrUnknownKind)
			}
			waits := !served[m.Kind()] && a.Policy.AwaitsKind(m)
			if waits {
				later = append(later, m)
			}
			return waits
		})
	}
	stages = a.Policy.Stages(now)
	return append(stages, a.Policy.Stages(later)...), len(stages)
}

// awaits reports whether later stages wait for this one. A Helm release need not have been ready in the first place.
func (a *Applier) awaits(mode Mode, report *Report) bool {
	return mode != Detect && mode != Observe && (a.Policy.Release == nil || len(report.Changes) > 0)
}

func (r *Report) add(o *object) {
	r.Inventory[o.ID.Key()] = o.Version
	if o.verdict.difference != nil {
		r.Drift = append(r.Drift, *o.verdict.difference)
	}
	if due := o.verdict.heldUntil; !due.IsZero() && (r.NextAttempt.IsZero() || due.Before(r.NextAttempt)) {
		r.NextAttempt = due
	}
}

// Identify returns the inventory that manifests would make. A kind that the
// cluster does not serve keeps its namespace as rendered.
func (a *Applier) Identify(ctx context.Context, manifests []plan.Manifest) (ids inventory.Set, certain bool, err error) {
	ids = inventory.Set{}
	unknown := map[schema.GroupVersionKind]bool{}
	for _, manifest := range manifests {
		if !unknown[manifest.Kind()] {
			resource, err := a.Cluster.Resolve(ctx, manifest.Kind())
			switch {
			case errors.Is(err, cluster.ErrUnknownKind):
				unknown[manifest.Kind()] = true
			case err != nil:
				return nil, false, fmt.Errorf("%s: %w", manifest.ID, err)
			case !resource.Namespaced:
				manifest.ID.Namespace = ""
			}
		}
		ids[manifest.ID.Key()] = manifest.Version
	}
	return ids, len(unknown) == 0, nil
}

// locate finds a manifest's resource and true ID, starts watching it, and returns its entry in known.
func (a *Applier) locate(ctx context.Context, manifest plan.Manifest, known map[inventory.ID]*object, newKinds bool) (*object, error) {
	resource, err := a.resolve(ctx, manifest, newKinds)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", manifest.ID, err)
	case !resource.Namespaced:
		manifest.ID.Namespace = ""
	case manifest.ID.Namespace == "":
		return nil, fmt.Errorf("%s has no namespace: set metadata.namespace, or a target namespace", manifest.ID)
	}
	if err := a.Permit(manifest.ID); err != nil {
		return nil, err
	}
	handle, err := a.live.Track(ctx, resource, nameOf(manifest.ID), true)
	if err != nil {
		return nil, fmt.Errorf("watching %s: %w", resource.GroupResource(), err)
	}
	o := known[manifest.ID]
	if o == nil || o.handle != handle {
		o = &object{resource: resource, handle: handle}
		known[manifest.ID] = o
	}
	o.Manifest = manifest
	return o, nil
}

// resolve allows for discovery lagging a moment behind a CRD that was just established.
// Meanwhile the server can list a version and yet answer 404 for it.
func (a *Applier) resolve(ctx context.Context, manifest plan.Manifest, newKinds bool) (cluster.Resource, error) {
	for delay := 25 * time.Millisecond; ; delay *= 2 {
		resource, err := a.Cluster.Resolve(ctx, manifest.Kind())
		if !newKinds || err == nil || delay > 2*time.Second {
			return resource, err
		}
		select {
		case <-ctx.Done():
			return resource, err
		case <-time.After(delay):
		}
	}
}

func nameOf(id inventory.ID) types.NamespacedName {
	return types.NamespacedName{Namespace: id.Namespace, Name: id.Name}
}

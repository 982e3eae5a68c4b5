package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/plan"
)

// PruneRequest is one call of Prune.
type PruneRequest struct {
	Stale inventory.Set
	// OwnerDeleted means that the applier itself is going, so that nothing is wanted any more.
	OwnerDeleted bool
	// Confirmed means that a person asked for these deletions.
	Confirmed bool
	// Keep gives a reason to keep an object for now, or "". It may be nil.
	Keep func(id inventory.ID, live *unstructured.Unstructured) string
	// Depth orders objects of one kind: the deepest go first. It may be nil.
	Depth func(inventory.ID) int
}

// PruneReport says what Prune did. It is complete after an error too.
type PruneReport struct {
	Changes []Change
	// Remaining must stay in the inventory: what could not be deleted, and what was kept.
	Remaining inventory.Set
	// Kept says which objects were not deleted on purpose, and why.
	Kept []Difference
	// Terminating lists the objects whose deletion the server has accepted, now or earlier.
	Terminating inventory.Set
	// Taken lists the objects that were left to an applier of another kind.
	Taken inventory.Set
	// Unfinished means that earlier waves wait for a later one to be gone, which no watch reports.
	Unfinished bool
	// Unconfirmed means that some object was kept for want of confirmation.
	Unconfirmed bool
}

// removal is the work on one stale object.
type removal struct {
	object
	key   string
	live  *unstructured.Unstructured
	depth int
	// The outcome. With none of these, the object is absent or not ours to delete.
	failed, deleted, taken bool
	kept                   string
}

func (r *removal) terminating() bool {
	return r.deleted || (r.live != nil && r.live.GetDeletionTimestamp() != nil)
}

// Prune deletes the stale objects that still name this applier as their owner,
// in the reverse of apply order. It protects the objects of the last Apply.
func (a *Applier) Prune(ctx context.Context, request PruneRequest) (PruneReport, error) {
	report := PruneReport{Remaining: inventory.Set{}, Terminating: inventory.Set{}, Taken: inventory.Set{}}
	if len(request.Stale) == 0 {
		return report, nil
	}
	removals, err := parseRemovals(request.Stale)
	if err != nil {
		report.Remaining = request.Stale
		return report, err
	}
	wanted := indexWanted(a.objects)
	if request.OwnerDeleted {
		wanted = indexWanted(nil)
	}
	// What could not be read may be what a Namespace or CRD is needed for, so nothing goes.
	if err := each(ctx, a.Concurrency, removals, func(ctx context.Context, r *removal) error { return a.inspect(ctx, r, wanted) }); err != nil {
		report.Remaining = request.Stale
		return report, err
	}
	spared := indexWanted(nil)
	a.noteSpared(spared, removals, request.OwnerDeleted)
	removals = a.sift(removals, request, spared)

	var failures []error
	waves := runs(removals, func(r *removal) any { return r.Wave })
	for i, wave := range waves {
		for _, batch := range runs(wave, func(r *removal) any { return [2]any{r.ID.GroupKind(), r.depth} }) {
			failures = append(failures, each(ctx, a.Concurrency, batch, func(ctx context.Context, r *removal) error {
				if givenUp(r.ID, spared) {
					return nil
				}
				return a.remove(ctx, r, request, wanted)
			}))
			// One may have been marked, or taken by another applier, since it was first read.
			a.noteSpared(spared, batch, request.OwnerDeleted)
			for _, r := range batch {
				if r.kept != "" || r.failed || r.taken {
					wanted.add(&r.object)
				}
			}
		}
		if i+1 < len(waves) && !a.waveIsGone(ctx, wave) {
			report.Unfinished = true
			for _, r := range slices.Concat(waves[i:]...) {
				r.kept = cmp.Or(r.kept, fmt.Sprintf("wave %d is not gone yet", wave[0].Wave))
			}
			break
		}
	}
	for _, r := range removals {
		if r.terminating() || !givenUp(r.ID, spared) {
			report.add(r)
		}
	}
	return report, summarize(failures)
}

// noteSpared adds the objects that stay because they ask to, or are not ours.
func (a *Applier) noteSpared(spared wantedIndex, removals []*removal, ownerDeleted bool) {
	for _, r := range removals {
		if r.live != nil && !r.terminating() && a.Policy.RemovalOf(r.live, ownerDeleted) >= plan.Spared {
			spared.add(&r.object)
		}
	}
}

// givenUp reports whether a Namespace or CRD leaves the inventory with a spared object in it, which deleting it would not spare.
// It does so even if something else holds it back, since no later prune would know of that object.
func givenUp(id inventory.ID, spared wantedIndex) bool {
	_, holdsSpared := spared.holders[id]
	return holdsSpared
}

// sift drops what is absent, not ours or given up, and sorts the rest.
func (a *Applier) sift(removals []*removal, request PruneRequest, spared wantedIndex) []*removal {
	lowest := int32(0)
	removals = slices.DeleteFunc(removals, func(r *removal) bool {
		if r.live == nil {
			return true
		}
		r.Wave = plan.WaveOf(r.live)
		lowest = min(lowest, r.Wave)
		return a.Policy.RemovalOf(r.live, request.OwnerDeleted) >= plan.Spared || givenUp(r.ID, spared)
	})
	for _, r := range removals {
		// These were applied ahead of whatever needs them, so they go after it.
		if r.ID.IsNamespace() || r.ID.IsCRD() {
			r.Wave = lowest
		}
		if request.Depth != nil {
			r.depth = request.Depth(r.ID)
		}
	}
	slices.SortStableFunc(removals, func(x, y *removal) int {
		kind := func(r *removal) inventory.ID { return inventory.ID{Group: r.ID.Group, Kind: r.ID.Kind} }
		return cmp.Or(cmp.Compare(y.Wave, x.Wave), inventory.Compare(kind(y), kind(x)), cmp.Compare(y.depth, x.depth))
	})
	return removals
}

func (a *Applier) waveIsGone(ctx context.Context, wave []*removal) bool {
	return !slices.ContainsFunc(wave, func(r *removal) bool {
		if !r.terminating() || r.kept != "" {
			return r.failed
		}
		current, err := a.get(ctx, &r.object)
		return err != nil || (current != nil && current.GetUID() == r.live.GetUID())
	})
}

func (p *PruneReport) add(r *removal) {
	if r.failed || r.kept != "" {
		p.Remaining[r.key] = r.Version
	}
	if r.kept != "" {
		p.Kept = append(p.Kept, Difference{ID: r.ID, Kind: meta.DifferencePrune, Message: r.kept})
	}
	p.Unconfirmed = p.Unconfirmed || r.kept == unconfirmed
	if r.deleted {
		p.Changes = append(p.Changes, Change{r.ID, Deleted})
	}
	if r.taken {
		p.Taken[r.key] = r.Version
	}
	if r.terminating() {
		p.Terminating[r.key] = r.Version
	}
}

// parseRemovals returns inventory entries in the reverse of apply order.
func parseRemovals(stale inventory.Set) ([]*removal, error) {
	var removals []*removal
	for key, version := range stale {
		ids, err := inventory.Parse(key)
		if err != nil {
			return nil, err
		}
		for _, id := range ids {
			r := &removal{key: key}
			r.ID, r.Version = id, version
			removals = append(removals, r)
		}
	}
	slices.SortFunc(removals, func(x, y *removal) int { return inventory.Compare(y.ID, x.ID) })
	return removals, nil
}

// wantedIndex describes objects that no prune may take with it.
type wantedIndex struct {
	ids  map[inventory.ID]*object
	uids map[types.UID]bool
	// holders maps each Namespace and CRD in use to the first object that needs it.
	holders map[inventory.ID]inventory.ID
}

func indexWanted(objects map[inventory.ID]*object) wantedIndex {
	index := wantedIndex{ids: objects, uids: map[types.UID]bool{}, holders: map[inventory.ID]inventory.ID{}}
	for _, o := range objects {
		index.uids[o.verdict.record.UID] = true
		index.add(o)
	}
	return index
}

func (w wantedIndex) add(o *object) {
	for _, holder := range []inventory.ID{
		{Kind: "Namespace", Name: o.ID.Namespace},
		{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition", Name: o.resource.GroupResource().String()},
	} {
		if first, found := w.holders[holder]; !found || inventory.Compare(o.ID, first) < 0 {
			w.holders[holder] = o.ID
		}
	}
}

// inspect reads a stale object. It leaves live nil if there is none, or if it is a wanted one.
func (a *Applier) inspect(ctx context.Context, r *removal, wanted wantedIndex) error {
	err := a.read(ctx, r, wanted)
	// NotFound here is a version that is no longer served; another may be.
	if apierrors.IsNotFound(err) {
		err = a.read(ctx, r, wanted)
	}
	if err != nil {
		return fmt.Errorf("%s could not be read before its deletion: %w", r.ID, err)
	}
	return nil
}

func (a *Applier) read(ctx context.Context, r *removal, wanted wantedIndex) (err error) {
	r.live = nil
	r.resource, err = a.Cluster.ResolveAny(ctx, r.Kind())
	if errors.Is(err, cluster.ErrUnknownKind) {
		return nil // Its objects went with the kind.
	} else if err != nil {
		return err
	}
	if !r.resource.Namespaced {
		r.ID.Namespace = ""
	}
	// An entry can name a wanted object in another way: with a stray namespace, or by an older group.
	if wanted.ids[r.ID] != nil || (r.resource.Namespaced && r.ID.Namespace == "") {
		return nil
	}
	current, err := a.get(ctx, &r.object)
	if current != nil && err == nil && !wanted.uids[current.GetUID()] {
		r.live = current
	}
	return err
}

const unconfirmed = "it asks for confirmation, which 'winch sync --prune' gives, or for an Application 'winch app confirm-deletion'"

// AwaitsConfirmation reports whether an object was kept only because no person has confirmed its deletion.
func (d Difference) AwaitsConfirmation() bool { return d.Message == unconfirmed }

func (a *Applier) whyKept(r *removal, request PruneRequest, wanted wantedIndex) string {
	if reason := a.Protected(r.ID); reason != "" {
		return reason
	}
	if held, found := wanted.holders[r.ID]; found {
		return fmt.Sprintf("%s would go with it", held)
	}
	if request.Keep != nil {
		if reason := request.Keep(r.ID, r.live); reason != "" {
			return reason
		}
	}
	if a.Policy.RemovalOf(r.live, request.OwnerDeleted) == plan.NeedsConfirmation && !request.Confirmed {
		return unconfirmed
	}
	return ""
}

// remove deletes an inspected object. If that changed meanwhile, it is read and judged again.
func (a *Applier) remove(ctx context.Context, r *removal, request PruneRequest, wanted wantedIndex) (err error) {
	for range conflictRetries {
		if r.live == nil || r.terminating() || a.Policy.RemovalOf(r.live, request.OwnerDeleted) >= plan.Spared {
			return nil
		}
		// This is asked only now, since the other applier may be among the objects that have just been deleted.
		if r.taken, err = a.Taken(ctx, r.live); r.taken {
			return nil
		} else if err != nil {
			break
		}
		if r.kept = a.whyKept(r, request, wanted); r.kept != "" {
			return nil
		}
		if err = a.delete(ctx, &r.object, r.live, a.Policy.Propagation(request.OwnerDeleted)); !apierrors.IsConflict(err) {
			break
		}
		if err := a.read(ctx, r, wanted); err != nil {
			break
		}
	}
	if r.deleted, r.failed = err == nil, err != nil; r.failed {
		return fmt.Errorf("%s delete failed: %w", r.ID, err)
	}
	return nil
}

package delivery

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/apply"
	"github.com/winchcd/winch/internal/events"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/text"
)

const terminationPoll = 2 * time.Second

// prune deletes what the latest sync, which is fully applied, no longer holds.
func (r *run) prune(ctx context.Context, op *meta.SyncRecord) error {
	stale, err := r.stale(ctx, op)
	if r.Application != nil && len(stale) > 0 && err == nil {
		stale, err = r.prunable(ctx, op, stale)
	}
	switch {
	case err != nil:
		return r.fail(kustomizev1.PruneFailedReason, err)
	case len(stale) == 0:
		return nil
	case !r.Prune && !op.Prune:
		r.known = r.known.Without(stale)
		return nil
	}
	pruned, err := r.remove(ctx, op, stale, func(id inventory.ID) string {
		// The earlier revision held it too, under another applier.
		if r.Status.Rollback != nil && !r.overrides(op) && slices.ContainsFunc(r.Status.Syncs, func(past meta.SyncRecord) bool {
			return slices.Contains(past.Adopted, id.Key())
		}) {
			return "it was handed over by another applier, so a rollback leaves it"
		}
		return ""
	})
	// An Application lists what stays and is still its own, and forgets it on seeing that it has gone.
	if r.Application == nil {
		r.known = r.known.Without(stale).With(pruned.Remaining)
	} else {
		r.known = r.known.Without(pruned.Taken)
	}
	return r.fail(kustomizev1.PruneFailedReason, err)
}

func (r *run) stale(ctx context.Context, op *meta.SyncRecord) (inventory.Set, error) {
	stale := r.known.Without(r.activeIDs).Without(r.hooksOf(func(other *meta.SyncRecord) bool { return other.Digest == op.Digest }))
	if len(op.Resources) > 0 {
		maps.DeleteFunc(stale, func(key, _ string) bool { return !slices.Contains(op.Resources, key) })
	}
	// A newer revision that a gate holds may want an object back, and one that fails to render may too.
	if len(stale) == 0 || r.target == nil {
		return nil, nil
	}
	ids, hookIDs, err := r.identify(ctx, r.target)
	return stale.Without(ids).Without(hookIDs), err
}

// removed is a prune's report, and whether what it kept is worth waiting for.
type removed struct {
	apply.PruneReport
	pending bool
}

// remove deletes stale objects once the neighbours have had their say. keep may be nil.
func (r *run) remove(ctx context.Context, op *meta.SyncRecord, stale inventory.Set, keep func(inventory.ID) string) (removed, error) {
	neighbours, err := r.Kind.Neighbours(ctx, r.Source)
	if err != nil {
		return removed{apply.PruneReport{Remaining: stale}, true}, err
	}
	awaited, obstacles := r.awaited(neighbours, stale)
	if len(awaited) == 0 || r.overrides(op) {
		return r.removeUnclaimed(ctx, op, neighbours, stale, keep)
	}
	var held removed
	if len(obstacles) > 0 {
		held, err = r.removeUnclaimed(ctx, op, neighbours, obstacles, keep)
	}
	stale = stale.Without(obstacles)
	held.Remaining, held.pending = stale.With(held.Remaining), true
	for _, id := range stale.IDs() {
		r.differences = append(r.differences, apply.Difference{ID: id, Kind: meta.DifferencePrune})
	}
	if len(stale) > 0 {
		message := fmt.Sprintf("%d objects are not pruned until it is known whether these claim them: %s", len(stale), text.List(awaited, ", "))
		if len(held.Kept) > 0 {
			message += "; " + r.outcome.PrunePending.Message
		}
		r.outcome.PrunePending = Note{meta.PrunePendingReason, message}
	} else {
		held.pending = len(held.Remaining) > 0
	}
	return held, err
}

func (r *run) removeUnclaimed(
	ctx context.Context, op *meta.SyncRecord, neighbours Neighbours, stale inventory.Set, keep func(inventory.ID) string,
) (removed, error) {
	occupancy, err := r.occupancy(ctx, op, neighbours, stale)
	if err != nil {
		return removed{apply.PruneReport{Remaining: stale}, true}, err
	}
	stale = maps.Clone(stale)
	maps.DeleteFunc(stale, func(key, _ string) bool { return neighbours.hasTaken(key) })

	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	var pending atomic.Bool
	unhealthy := r.Application != nil && op.Trigger != meta.TriggerDeletion && !r.isHealthy(ctx)
	report, err := r.Applier.Prune(ctx, apply.PruneRequest{
		Stale: stale, OwnerDeleted: op.Trigger == meta.TriggerDeletion, Confirmed: r.overrides(op), Depth: neighbours.depth,
		Keep: func(id inventory.ID, live *unstructured.Unstructured) string {
			if claimant := neighbours.claimant(id); claimant != "" {
				// An Application may wait for ever for a person to sync it, and a deletion need not.
				if r.Application == nil || op.Trigger != meta.TriggerDeletion {
					pending.Store(true)
				}
				return fmt.Sprintf("'%s' is to take it over", claimant)
			}
			if reason, wait := r.whyNeeded(id, live, unhealthy); reason != "" {
				pending.CompareAndSwap(false, wait)
				return reason
			}
			if reason, wait := occupancy.whyKept(id, live); reason != "" {
				pending.CompareAndSwap(false, wait)
				return reason
			}
			if keep != nil {
				return keep(id)
			}
			return ""
		},
	})
	r.changes = append(r.changes, report.Changes...)
	r.differences = append(r.differences, report.Kept...)
	r.outcome.Dropped = stale
	if len(report.Taken) > 0 {
		var names []string
		for _, id := range report.Taken.IDs() {
			names = append(names, id.String())
		}
		r.event(events.Info, kustomizev1.PruneBlockedReason, r.secrets().Text("Left to an applier of another kind: "+text.List(names, ", ")))
	}
	for _, kept := range report.Kept {
		if kept.AwaitsConfirmation() {
			r.outcome.Unconfirmed = append(r.outcome.Unconfirmed, kept.ID)
		}
	}
	if len(report.Kept) > 0 {
		lines := make([]string, len(report.Kept))
		for i, kept := range report.Kept {
			lines[i] = fmt.Sprintf("%s is not pruned because %s", kept.ID, kept.Message)
		}
		r.outcome.PrunePending = Note{meta.PrunePendingReason, r.secrets().Text(text.List(lines, "; "))}
		r.outcome.PruneBlocked = report.Unconfirmed || !pending.Load()
	}
	if report.Unfinished {
		r.lookAgain(terminationPoll)
	} else if left := occupantPatience - time.Since(op.StartedAt.Time); left > 0 && pending.Load() {
		r.lookAgain(left)
	}
	return removed{report, pending.Load() || report.Unfinished || report.Unconfirmed}, err
}

// whyNeeded is Application.Needed, with PruneLast.
func (r *run) whyNeeded(id inventory.ID, live *unstructured.Unstructured, unhealthy bool) (reason string, wait bool) {
	if r.Application == nil {
		return "", false
	}
	if reason, wait = r.Application.Needed(id); reason == "" && unhealthy && r.Applier.Policy.PrunesLast(live) {
		return "PruneLast=true has it wait until the other objects are healthy", true
	}
	return reason, wait
}

// awaited names the appliers that may yet claim a stale object. If stale objects
// are what keeps every one of them from saying so, it returns those too: they must go first.
func (r *run) awaited(neighbours Neighbours, stale inventory.Set) (awaited []string, obstacles inventory.Set) {
	// What this very pass wrote is not in the caches that the neighbours were read from.
	for _, change := range r.changes {
		if steersAppliers(change.ID) && change.Action != apply.Deleted {
			awaited = append(awaited, change.ID.Namespace+"/"+change.ID.Name)
			r.lookAgain(0)
		}
	}
	if r.Source == nil {
		// Nothing says which revision is the newest, but they must at least agree.
		awaited = append(awaited, neighbours.outOfStep()...)
	}
	obstacles, allStuck := inventory.Set{}, len(awaited) == 0
	for _, n := range neighbours {
		if (!n.SameOrigin && !n.Successor) || n.Suspended || r.hasSpoken(n, neighbours, stale) || neighbours.doomed(n, stale) {
			continue
		}
		awaited = append(awaited, n.nameAndObstacle())
		if n.Behind != "" {
			// Not every kind that a generator reads is watched.
			r.lookAgain(unavailableRetry)
		}
		stuck := false
		for _, id := range n.Obstacles {
			if version, pruned := stale[id.Key()]; pruned && r.Self != (inventory.ID{}) {
				obstacles[id.Key()], stuck = version, true
			}
		}
		allStuck = allStuck && stuck
	}
	if !allStuck {
		obstacles = nil
	}
	slices.Sort(awaited)
	return slices.Compact(awaited), obstacles
}

// hasSpoken reports whether a neighbour's claims at this revision are known, or cannot have changed.
func (r *run) hasSpoken(n Neighbour, all Neighbours, stale inventory.Set) bool {
	claims := n.Status.Claims
	switch {
	case n.Successor && (claims == nil || claims.Generation != n.Generation || claims.Broken != nil):
		return false
	case r.Source == nil || !n.SameOrigin:
		return true
	case n.Ancestor && n.Status.Rollback != nil && r.Object.GetDeletionTimestamp() != nil:
		// Its rollback is what deleted this applier, and it applies nothing newer while that holds.
		return true
	case claims == nil || n.Due == nil || claims.Revision != n.Due.Revision || claims.Artifact != n.Due.Digest || claims.Generation != n.Generation:
		return false
	case claims.Broken == nil:
		return !claims.ChangesAppliers
	case claims.Broken.PathMissing && all.abandoned(n, r.Status, stale):
		return true
	case r.Status.Claims == nil || r.Status.Claims.Whole == nil:
		return false
	}
	// It cannot be rendered. But if its files are as they were when the objects were still here, they did not move there.
	whole := r.Status.Claims.Whole
	return slices.Contains(claims.Broken.Artifacts, whole.Digest) || claims.Broken.Since.Before(&whole.Time)
}

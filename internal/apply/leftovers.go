package apply

import (
	"context"
	"errors"
	"fmt"

	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/plan"
)

// leftover is a stale object, and what its last read showed.
type leftover struct {
	removal
	read, ours, quiet bool
}

// Leftovers returns those of the stale entries whose objects still exist and are the owner's, whether
// or not they may be pruned. It deletes nothing. The counted ones make the owner OutOfSync; the quiet
// ones are hooks, or ask to be ignored. Entries in neither set can be dropped from the inventory.
//
// The objects are watched until a Sweep finds them unused, so asking again costs
// no request, and Wake is called when one changes or goes.
func (a *Applier) Leftovers(ctx context.Context, stale inventory.Set) (counted, quiet inventory.Set, err error) {
	removals, err := parseRemovals(stale)
	if err != nil {
		return nil, nil, err
	}
	known := make(map[inventory.ID]*leftover, len(removals))
	var due []*leftover
	for _, r := range removals {
		l, err := a.trackLeftover(ctx, r)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", r.ID, err)
		} else if l == nil {
			continue
		}
		latest := l.handle.Latest()
		if !l.read || l.handle.Err() != nil || latest.Content != l.verdict.record.Content || latest.UID != l.verdict.record.UID {
			due = append(due, l)
		}
		known[r.ID] = l
	}
	a.leftovers = known
	if err := each(ctx, a.Concurrency, due, a.readLeftover); err != nil {
		return nil, nil, err
	}
	counted, quiet = inventory.Set{}, inventory.Set{}
	for _, l := range known {
		switch {
		case !l.ours || (a.objects[l.ID] == nil && a.HoldsAsOther(l.ID, l.verdict.record.UID)):
		case l.quiet:
			quiet[l.key] = stale[l.key]
		default:
			counted[l.key] = stale[l.key]
		}
	}
	return counted, quiet, nil
}

// trackLeftover returns nil if the entry can name no object.
func (a *Applier) trackLeftover(ctx context.Context, r *removal) (*leftover, error) {
	resource, err := a.Cluster.ResolveAny(ctx, r.Kind())
	if errors.Is(err, cluster.ErrUnknownKind) || (err == nil && resource.Namespaced != (r.ID.Namespace != "")) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	handle, err := a.live.Track(ctx, resource, nameOf(r.ID), true)
	if err != nil {
		return nil, err
	}
	if l := a.leftovers[r.ID]; l != nil && l.handle == handle {
		return l, nil
	}
	r.resource, r.handle = resource, handle
	return &leftover{removal: *r}, nil
}

func (a *Applier) readLeftover(ctx context.Context, l *leftover) error {
	before := l.handle.Latest()
	current, err := a.get(ctx, &l.object)
	if l.read = err == nil; err != nil {
		return fmt.Errorf("%s could not be read: %w", l.ID, err)
	}
	if current == nil {
		l.verdict.record, l.ours = l.handle.ObserveAbsent(before), false
		return nil
	}
	l.verdict.record = l.handle.Observe(current)
	l.ours = a.Policy.RemovalOf(current, false) != plan.NotOurs
	l.quiet = a.Policy.IsHook(current) || plan.IgnoresExtraneous(current)
	return nil
}

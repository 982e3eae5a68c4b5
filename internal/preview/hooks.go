package preview

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/apply"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/plan"
)

// hookPrunes returns the hooks in the inventory that a render lacks, which the engine's preview leaves out.
// Those that ran for the same render stay, whatever names they were given.
func (s *Session) hookPrunes(ctx context.Context, r *Render, policy plan.Policy, status meta.Delivery) (stale []apply.Difference) {
	among := inventory.FromStatus(status.Inventory)
	for _, sync := range status.Syncs {
		for _, hook := range sync.Hooks {
			if sync.Digest == r.Digest {
				delete(among, hook.ID)
			}
		}
	}
	for key := range among {
		ids, err := inventory.Parse(key) // The engine's preview has refused a malformed inventory.
		if err != nil || slices.ContainsFunc(ids, func(id inventory.ID) bool { return r.known.Objects[id] != nil }) {
			continue
		}
		for _, id := range ids {
			if live := (&unstructured.Unstructured{Object: s.read(ctx, id)}); plan.IsHook(live) && policy.RemovalOf(live, false) == plan.Removable {
				stale = append(stale, apply.Difference{ID: id, Kind: meta.DifferencePrune, Live: live})
			}
		}
	}
	slices.SortFunc(stale, func(x, y apply.Difference) int { return inventory.Compare(x.ID, y.ID) })
	return stale
}

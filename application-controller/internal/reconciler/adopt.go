package reconciler

import (
	"context"
	"slices"

	"github.com/winchcd/winch/internal/application"
	"github.com/winchcd/winch/internal/delivery"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/plan"
)

// continueHistory has the IDs of syncs go on from those of Argo CD's history.
func (h *host) continueHistory() {
	status := &h.app.Status
	if len(status.Winch.Syncs) == 0 {
		for _, entry := range status.History {
			status.Winch.SyncsElsewhere = max(status.Winch.SyncsElsewhere, entry.ID)
		}
	}
}

// adopt takes over what Argo CD tracked, before anything is compared. It waits for a head.
func (h *host) adopt(ctx context.Context, head *delivery.Render) error {
	status := &h.app.Status
	if status.Winch.Adopted || head == nil {
		return nil
	}
	// A first sync takes objects over too. It must not be needed for that alone where it would run hooks, or cannot start.
	if len(status.Resources) > 0 || h.automation() == nil || !h.windows.IsEmpty() ||
		slices.ContainsFunc(head.Manifests(), func(m plan.Manifest) bool { return m.Hook != nil }) {
		if err := h.adoptObjects(ctx, head.Manifests()); err != nil {
			return head.Mask(err)
		}
	}
	status.Winch.Adopted = true
	return nil
}

func (h *host) adoptObjects(ctx context.Context, manifests []plan.Manifest) error {
	ctx, cancel := context.WithTimeout(ctx, h.options.timeout)
	defer cancel()
	status, t := &h.app.Status, h.state.target
	return application.Adopt(ctx, t.Applier, manifests, status.Resources, t.permit, func(ctx context.Context, adopted inventory.Set) error {
		status.Winch.Inventory = inventory.FromStatus(status.Winch.Inventory).With(adopted).Status()
		return h.Checkpoint(ctx)
	})
}

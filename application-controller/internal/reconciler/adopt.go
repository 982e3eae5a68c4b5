package reconciler

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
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

// inherits reports whether Argo CD has synced all of the head, and Winch has synced nothing.
func (h *host) inherits(in *delivery.Input) bool {
	status := &h.app.Status
	state := status.OperationState
	if in.Head == nil || status.Winch.ReportedSync > 0 || len(inventory.FromStatus(status.Winch.Inventory)) == 0 ||
		state == nil || state.Phase != argov1.OperationSucceeded || state.SyncResult == nil {
		return false
	}
	// A heal of Argo CD's lists the objects that had drifted, and follows a whole sync.
	if asked := state.Operation.Sync; asked != nil && (asked.DryRun || len(asked.Resources) > 0 && !state.Operation.InitiatedBy.Automated) {
		return false
	}
	synced := argov1.ApplicationSpec{Source: state.SyncResult.Source, Sources: state.SyncResult.Sources}
	one, several := h.revisions(application.InputsOf(h.app, in.Source.Digest))
	return (one != "" && one == state.SyncResult.Revision || len(several) > 0 && slices.Equal(several, state.SyncResult.Revisions)) &&
		equality.Semantic.DeepEqual(synced.AllSources(), h.app.Spec.AllSources())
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

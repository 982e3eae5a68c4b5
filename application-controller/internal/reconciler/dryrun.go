package reconciler

import (
	"context"
	"fmt"
	"slices"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/apply"
	"github.com/winchcd/winch/internal/delivery"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/text"
)

// dryRun answers an operation with what its sync would do to each object that differs.
func (h *host) dryRun(ctx context.Context, in *delivery.Input, order *delivery.Order) {
	ctx, cancel := context.WithTimeout(ctx, h.options.timeout)
	defer cancel()
	render, known := order.Render, inventory.FromStatus(in.Status.Inventory)
	differences, err := in.Applier.Preview(ctx, apply.PreviewRequest{
		Manifests: render.Resources(), Inventory: known, Prune: true, Force: order.Record.Force, Detail: true, Interval: in.Interval,
	})
	if err != nil {
		h.refuseOperation(render.Mask(err))
		return
	}
	versions := known
	for _, manifest := range render.Resources() {
		versions[manifest.ID.Key()] = manifest.Version
	}
	result, refused := h.resultOf(render.Artifact), 0
	for _, d := range differences {
		if limit := order.Record.Resources; len(limit) > 0 && !slices.Contains(limit, d.ID.Key()) {
			continue
		}
		entry := argov1.ResourceResult{Resource: resourceOf(d.ID, versions[d.ID.Key()]), SyncPhase: string(meta.PhaseSync), Status: argov1.ResultSynced}
		switch {
		case d.Err != nil:
			entry.Status, entry.Message = argov1.ResultSyncFailed, text.Cut(render.Mask(d.Err).Error(), longestMessage/4)
			refused++
		case d.Kind == meta.DifferencePrune && order.Record.Prune && d.Message == "":
			entry.Status = argov1.ResultPruned
		case d.Kind == meta.DifferencePrune:
			entry.Status, entry.Message = argov1.ResultPruneSkipped, d.Message
		default:
			entry.Message = string(d.Kind)
		}
		result.Resources = append(result.Resources, entry)
	}
	phase, message := argov1.OperationSucceeded, fmt.Sprintf("Dry run: %d objects differ", len(result.Resources))
	if refused > 0 {
		phase, message = argov1.OperationFailed, fmt.Sprintf("Dry run: the server would refuse %d objects", refused)
	}
	result.Resources = limitResults(result.Resources)
	h.answerOperation(phase, message, result)
}

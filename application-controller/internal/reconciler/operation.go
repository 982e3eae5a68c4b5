package reconciler

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/application"
	"github.com/winchcd/winch/internal/delivery"
	"github.com/winchcd/winch/internal/events"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/text"
)

const longestMessage = 2000

func digestOf(operation *argov1.Operation) string {
	encoded, _ := json.Marshal(operation) //nolint:errchkjson // It was decoded from JSON.
	return fmt.Sprintf("%.8x", sha256.Sum256(encoded))
}

// progress returns how far the present operation has got, or nil if there is none or it has not begun.
func (h *host) progress() *argov1.OperationProgress {
	progress := h.app.Status.Winch.Operation
	// To remove an operation and write it again takes two generations.
	if h.app.Operation == nil || progress == nil || progress.Digest != digestOf(h.app.Operation) || (progress.EndedAt > 0 && h.app.Generation >= progress.EndedAt+2) {
		return nil
	}
	return progress
}

func (h *host) operationIsWaiting() bool { return h.app.Operation != nil && h.progress() == nil }

// belongsToOperation reports whether the present operation began a sync, or the one that it retries.
func (h *host) belongsToOperation(sync *meta.SyncRecord) bool {
	progress := h.progress()
	return progress != nil && progress.Sync == sync.ID-sync.Retries
}

// takeOperation orders the sync that an operation asks for, once it may start.
func (h *host) takeOperation(ctx context.Context, in *delivery.Input) {
	status := &h.app.Status.Winch
	if status.Operation = h.progress(); !h.operationIsWaiting() || !delivery.MayStart(&status.Delivery, h.app.Operation.InitiatedBy.Automated) {
		return
	}
	order, err := h.orderOf(ctx, in)
	switch {
	case isWaiting(err):
	case err != nil:
		h.refuseOperation(err)
	case h.app.Operation.Sync.DryRun:
		h.dryRun(ctx, in, order)
	default:
		in.Application.Order = order
	}
}

func (h *host) orderOf(ctx context.Context, in *delivery.Input) (*delivery.Order, error) {
	operation := h.app.Operation
	if err := h.checkOperation(operation); err != nil {
		return nil, err
	}
	sync := operation.Sync
	order := &delivery.Order{Record: meta.SyncRecord{Trigger: meta.TriggerAuto, Prune: sync.Prune}}
	if !operation.InitiatedBy.Automated {
		// Whoever may write the operation may write any name, so it is marked as a claim.
		order.Record.Trigger, order.Record.Approver = meta.TriggerManual, "operation:"+text.Cut(cmp.Or(operation.InitiatedBy.Username, "unknown"), 200)
	}
	if strategy := sync.SyncStrategy; strategy != nil {
		order.Record.SkipHooks = strategy.Apply != nil
		order.Record.Force = (strategy.Apply != nil && strategy.Apply.Force) || (strategy.Hook != nil && strategy.Hook.Force)
	}
	var err error
	if order.Render, err = h.renderFor(ctx, sync, in); err != nil {
		return nil, err
	}
	if order.Record.Resources, err = h.selected(ctx, sync.Resources, order.Render); err != nil {
		return nil, err
	}
	order.Answer = func(started *meta.SyncRecord, refusal error) {
		if refusal != nil {
			h.refuseOperation(refusal)
		} else {
			h.app.Status.Winch.Operation = &argov1.OperationProgress{Digest: digestOf(operation), Sync: started.ID}
		}
	}
	return order, nil
}

func (h *host) checkOperation(operation *argov1.Operation) error {
	sync := operation.Sync
	switch {
	case sync == nil:
		return errors.New("operation.sync must be given")
	case sync.Source != nil:
		return lifecycle.Unsupported("operation.sync.source")
	case len(sync.Sources) > 0:
		return lifecycle.Unsupported("operation.sync.sources")
	case len(sync.Manifests) > 0:
		return lifecycle.Unsupported("operation.sync.manifests")
	case h.state.refresh.timedOut:
		return fmt.Errorf("the sources did not answer within %s, so the newest revision is not known", longestRefresh)
	}
	for _, option := range sync.SyncOptions {
		if policy := h.app.Spec.SyncPolicy; policy == nil || !slices.Contains(policy.SyncOptions, option) {
			return lifecycle.Unsupported("operation.sync.syncOptions: %q, which spec.syncPolicy.syncOptions lacks,", option)
		}
	}
	if _, err := parseRetry(&operation.Retry); err != nil {
		return fmt.Errorf("operation.%w", err)
	}
	return nil
}

// renderFor returns the head, unless the operation names other revisions.
func (h *host) renderFor(ctx context.Context, sync *argov1.SyncOperation, in *delivery.Input) (*delivery.Render, error) {
	all, revisions := slices.Clone(h.app.Spec.AllSources()), sync.Revisions
	if len(revisions) == 0 && sync.Revision != "" {
		revisions = []string{sync.Revision}
	}
	if len(revisions) > 0 && len(revisions) != len(all) {
		return nil, fmt.Errorf("operation.sync names %d revisions for %d sources", len(revisions), len(all))
	}
	var newest *argov1.Inputs
	if in.Source != nil {
		newest = application.InputsOf(h.app, in.Source.Digest)
	}
	other := false
	for i, revision := range revisions {
		if revision != "" && revision != cmp.Or(all[i].TargetRevision, "HEAD") && (newest == nil || revision != application.Revision(newest.Artifacts[i])) {
			all[i].TargetRevision, all[i].TagPrefix, other = revision, "", true
		}
	}
	if !other {
		return in.Head, cmp.Or(in.HeadErr, h.doubt())
	}
	headOutdated := h.outdated
	inputs, err := h.findInputs(ctx, all)
	if err, h.outdated = cmp.Or(err, h.doubt()), headOutdated; err != nil {
		return nil, err
	}
	result, err := h.renderWithCharts(ctx, &inputs.Inputs, forOperation)
	if err != nil {
		return nil, err
	}
	return h.admit(ctx, h.remember(inputs.Inputs, false), result)
}

// doubt is outdated, with the reason of a source's failure.
func (h *host) doubt() error {
	if h.outdated == nil {
		return nil
	}
	return lifecycle.Retry(meta.ArtifactFailedReason, h.outdated, h.app.Interval())
}

// selected returns the inventory ids of the objects that an operation names. One with no namespace matches any.
func (h *host) selected(ctx context.Context, resources []argov1.OperationResource, render *delivery.Render) (keys []string, _ error) {
	if len(resources) == 0 {
		return nil, nil
	}
	rendered, _, err := h.state.target.Identify(ctx, render.Resources())
	if err != nil {
		return nil, err
	}
	ids := rendered.With(inventory.FromStatus(h.app.Status.Winch.Inventory)).IDs()
	for i, resource := range resources {
		before := len(keys)
		for _, id := range ids {
			if id.Group == resource.Group && id.Kind == resource.Kind && id.Name == resource.Name &&
				(resource.Namespace == "" || id.Namespace == "" || id.Namespace == resource.Namespace) {
				keys = append(keys, id.Key())
			}
		}
		if len(keys) == before {
			return nil, fmt.Errorf("operation.sync.resources[%d]: %s %q is neither rendered nor in the inventory", i, resource.Kind, resource.Name)
		}
	}
	return keys, nil
}

// refuseOperation ends an operation that is waiting, with no sync.
func (h *host) refuseOperation(cause error) {
	if !h.operationIsWaiting() {
		return
	}
	// A RollingSync's step should go on when its cluster or its source is back, and a person is better told at once.
	if reason := lifecycle.AsFailure(cause).Reason; h.app.Operation.InitiatedBy.Automated && (reason == argov1.ClusterUnreachableReason || reason == meta.ArtifactFailedReason) {
		return
	}
	message, reason := text.Cut(cause.Error(), longestMessage), meta.SyncRefusedReason
	if lifecycle.AsFailure(cause).Reason == meta.UnsupportedReason {
		message, reason = meta.UnsupportedReason+": "+message, meta.UnsupportedReason
	}
	h.pass.Event(events.Event{Severity: events.Error, Reason: reason, Message: "Refused the operation: " + message, Advisory: true})
	h.answerOperation(argov1.OperationError, message, nil)
}

// answerOperation ends an operation that began no sync.
func (h *host) answerOperation(phase argov1.OperationPhase, message string, result *argov1.SyncResult) {
	now := new(metav1.Now().Rfc3339Copy())
	h.app.Status.OperationState = &argov1.OperationState{
		Operation: withoutOverrides(h.app.Operation), Phase: phase, Message: message, StartedAt: now, FinishedAt: now, SyncResult: result,
	}
	h.app.Status.Winch.Operation = &argov1.OperationProgress{Digest: digestOf(h.app.Operation), EndedAt: h.app.Generation}
	h.endOperation()
}

// withoutOverrides keeps manifests, which may be Secrets, out of status.
func withoutOverrides(operation *argov1.Operation) argov1.Operation {
	copied := *operation.DeepCopy()
	if copied.Sync != nil {
		copied.Sync.Manifests, copied.Sync.Source, copied.Sync.Sources = nil, nil, nil
	}
	return copied
}

// endOperation removes the operation once its sync is over, or another has taken its place.
func (h *host) endOperation() {
	progress, status := h.progress(), &h.app.Status
	if progress == nil {
		return
	}
	if syncs := status.Winch.Syncs; progress.EndedAt == 0 {
		if len(syncs) > 0 && h.belongsToOperation(&syncs[0]) && status.OperationState.Phase == argov1.OperationRunning {
			return
		}
		progress.EndedAt = h.app.Generation
	}
	h.state.refresh = refresh{}
	h.pass.Afterwards(func(a *app) { a.Operation = nil })
}

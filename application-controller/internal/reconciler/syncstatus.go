package reconciler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/application"
	"github.com/winchcd/winch/internal/apply"
	"github.com/winchcd/winch/internal/delivery"
	"github.com/winchcd/winch/internal/inventory"
)

const (
	listedResults       = 1000
	defaultHistoryLimit = 10
)

// describeSync keeps operationState and history up with the latest sync. Once that has ended they stay as they are.
func (h *host) describeSync(outcome delivery.Outcome) {
	status := &h.app.Status
	i := slices.IndexFunc(status.Winch.Syncs, func(sync meta.SyncRecord) bool {
		return sync.Trigger != meta.TriggerInSync && sync.Trigger != meta.TriggerDeletion
	})
	if i < 0 {
		return
	}
	sync, state := &status.Winch.Syncs[i], status.OperationState
	if sync.ID == status.Winch.ReportedSync && state != nil && state.Phase == argov1.OperationTerminating {
		// Only a request, which says who made it, ends a sync.
		state.Phase = argov1.OperationRunning
	}
	if sync.ID < status.Winch.ReportedSync || (sync.ID == status.Winch.ReportedSync && state != nil && state.Phase != argov1.OperationRunning) {
		return
	}
	if state == nil || state.SyncResult == nil || state.Phase != argov1.OperationRunning || sync.ID-sync.Retries > status.Winch.ReportedSync {
		state = &argov1.OperationState{Operation: h.operationOf(sync), StartedAt: new(sync.StartedAt), SyncResult: &argov1.SyncResult{}}
	}
	status.OperationState, status.Winch.ReportedSync = state, sync.ID
	earlier := state.SyncResult.Resources
	state.RetryCount, state.FinishedAt, state.Message = sync.Retries, sync.FinishedAt, sync.Message
	state.SyncResult = h.resultOf(sync.Artifact)
	state.SyncResult.Resources = limitResults(h.results(sync, outcome, earlier))
	switch again, delay, _ := h.retryOf(sync); {
	case sync.Result == meta.ResultRunning:
		state.Phase = argov1.OperationRunning
	case sync.Result == meta.ResultSucceeded:
		state.Phase, state.Message = argov1.OperationSucceeded, "Synced to revision "+sync.Artifact.Revision
		h.addHistory(sync, state)
	case sync.Result == meta.ResultFailed && again && i == 0:
		state.Phase, state.FinishedAt = argov1.OperationRunning, nil
		state.Message = fmt.Sprintf("%s; retry %d follows after %s", sync.Message, sync.Retries+1, delay)
	default:
		state.Phase, state.Message = argov1.OperationFailed, cmp.Or(sync.Message, "A newer sync took its place")
	}
}

// operationOf returns the operation that began a sync, or one that would have.
func (h *host) operationOf(sync *meta.SyncRecord) argov1.Operation {
	if h.belongsToOperation(sync) {
		return withoutOverrides(h.app.Operation)
	}
	automated := h.automation()
	asked := &argov1.SyncOperation{Prune: sync.Prune || (automated != nil && automated.Prune)}
	asked.Revision, asked.Revisions = h.revisions(application.InputsOf(h.app, sync.Artifact.Digest))
	for _, id := range setOf(sync.Resources).IDs() {
		asked.Resources = append(asked.Resources, argov1.OperationResource{Group: id.Group, Kind: id.Kind, Namespace: id.Namespace, Name: id.Name})
	}
	return argov1.Operation{Sync: asked, Retry: h.retryPolicy(sync), InitiatedBy: argov1.Initiator{Username: sync.Approver, Automated: sync.Approver == ""}}
}

func setOf(keys []string) inventory.Set {
	set := inventory.Set{}
	for _, key := range keys {
		set[key] = ""
	}
	return set
}

// resultOf says what a sync's artifact stands for.
func (h *host) resultOf(artifact meta.ArtifactReference) *argov1.SyncResult {
	result := &argov1.SyncResult{ManagedNamespaceMetadata: h.app.Status.Winch.NamespaceMetadata}
	inputs := application.InputsOf(h.app, artifact.Digest)
	if result.Revision, result.Revisions = h.revisions(inputs); result.Revision != "" {
		result.Source = new(inputs.Sources[0])
	} else if inputs != nil {
		result.Sources = inputs.Sources
	}
	return result
}

// results adds what a pass did to what the sync's earlier ones did.
func (h *host) results(sync *meta.SyncRecord, outcome delivery.Outcome, earlier []argov1.ResourceResult) (results []argov1.ResourceResult) {
	versions := inventory.FromStatus(h.app.Status.Winch.Inventory).With(outcome.Rendered).With(outcome.Dropped)
	known, hooks := map[inventory.ID]argov1.ResourceResult{}, inventory.Set{}
	for _, hook := range sync.Hooks {
		hooks[hook.ID] = hook.Version
		for _, id := range (inventory.Set{hook.ID: ""}).IDs() {
			results = append(results, argov1.ResourceResult{
				Resource: resourceOf(id, hook.Version), Message: hook.Message,
				HookType: string(hook.Phase), SyncPhase: string(hook.Phase), HookPhase: argov1.OperationPhase(hook.Result),
			})
		}
	}
	note := func(id inventory.ID, status, message string) {
		_, isHook := hooks[id.Key()]
		if _, noted := known[id]; !noted && !isHook && (len(sync.Resources) == 0 || slices.Contains(sync.Resources, id.Key())) {
			known[id] = argov1.ResourceResult{Resource: resourceOf(id, versions[id.Key()]), Status: status, Message: message, SyncPhase: string(meta.PhaseSync)}
		}
	}
	for _, change := range outcome.Changes {
		if change.Action == apply.Deleted {
			note(change.ID, argov1.ResultPruned, "pruned")
		} else {
			note(change.ID, argov1.ResultSynced, string(change.Action))
		}
	}
	for _, result := range earlier {
		id := inventory.IDOfResource(result.Resource)
		if _, noted := known[id]; !noted && (result.Status == argov1.ResultSynced || result.Status == argov1.ResultPruned) {
			known[id] = result
		}
	}
	switch sync.Result {
	case meta.ResultSucceeded:
		for _, id := range outcome.Applying.IDs() {
			note(id, argov1.ResultSynced, "unchanged")
		}
		for _, id := range outcome.Leftovers.Without(outcome.Applying).IDs() {
			note(id, argov1.ResultPruneSkipped, "not pruned")
		}
	case meta.ResultFailed:
		for _, id := range versions.IDs() {
			if strings.Contains(sync.Message, id.String()+" ") || strings.Contains(sync.Message, id.String()+":") {
				delete(known, id)
				note(id, argov1.ResultSyncFailed, "see the operation's message")
			}
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(known), inventory.Compare) {
		results = append(results, known[id])
	}
	return results
}

func limitResults(results []argov1.ResourceResult) []argov1.ResourceResult {
	return limit(results, listedResults, func(r argov1.ResourceResult) bool { return r.Status != argov1.ResultSynced })
}

func (h *host) addHistory(sync *meta.SyncRecord, state *argov1.OperationState) {
	if len(sync.Resources) > 0 || sync.FinishedAt == nil {
		return
	}
	result, history := state.SyncResult, h.app.Status.History
	history = append(history, argov1.HistoryEntry{
		ID: sync.ID, Revision: result.Revision, Revisions: result.Revisions, Source: result.Source, Sources: result.Sources,
		DeployStartedAt: state.StartedAt, DeployedAt: *sync.FinishedAt, InitiatedBy: state.Operation.InitiatedBy,
	})
	kept := int64(defaultHistoryLimit)
	if given := h.app.Spec.RevisionHistoryLimit; given != nil {
		kept = max(*given, 0)
	}
	for int64(len(history)) > kept || (len(history) > 1 && sizeOf(history) > sourcesBudget) {
		history = history[1:]
	}
	h.app.Status.History = history
}

package delivery

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/apply"
	"github.com/winchcd/winch/internal/inventory"
)

// Application is the part of Input that makes syncs behave as Argo CD's do: hooks run only when
// something differs or someone asks, a failure is retried a few times and then stands, what is
// not pruned stays listed, and a window holds healing back too.
type Application struct {
	// Order is a sync that was asked for other than by annotation. It may be nil.
	Order *Order
	// Retry says whether a failed sync is tried again, how long after, and whether with the newest render.
	Retry func(failed *meta.SyncRecord) (again bool, delay time.Duration, newest bool)
	// Prepare runs before a sync's first step. Unprepared is true if it has work, so that no sync is a formality.
	Prepare    func(ctx context.Context, render *Render) error
	Unprepared bool
	// Inherited is true if Argo CD's last sync was of the head, so that whatever differs is drift.
	Inherited bool
	// Confirmed is when a person last confirmed the deletions that were waiting.
	Confirmed time.Time
	// Needed says why a stale object must stay, or returns "". wait is true if that will end.
	Needed func(inventory.ID) (reason string, wait bool)
	// Project is the Application's own, without which it can delete nothing more. It is zero in another cluster.
	Project inventory.ID
}

// Order is a sync that waits its turn, and is pinned to no diff.
type Order struct {
	// Record has the trigger, the approver and the scope.
	Record meta.SyncRecord
	// Render replaces the head, if set.
	Render *Render
	// Answer is given the sync as it begins, or else why there will be none.
	Answer func(started *meta.SyncRecord, refusal error)
}

var errAutomated = errors.New("automated sync would undo it: turn spec.syncPolicy.automated off first")

// MayStart reports whether an ordered sync need not wait for the latest. An automatic one
// takes the place of another, which may be waiting for a health that only it can bring.
func MayStart(status *meta.Delivery, automatic bool) bool {
	if len(status.Syncs) == 0 || status.Syncs[0].Result != meta.ResultRunning {
		return true
	}
	return automatic && status.Syncs[0].Trigger == meta.TriggerAuto && !hookIsRunning(&status.Syncs[0])
}

// takeOrder starts the sync that was ordered, once it may.
func (r *run) takeOrder(ctx context.Context) {
	if r.Application == nil || r.Application.Order == nil {
		return
	}
	order := r.Application.Order
	if !MayStart(r.Status, order.Record.Trigger == meta.TriggerAuto) {
		return
	}
	if order.Record.Trigger == meta.TriggerAuto && !r.Windows.Open(time.Now(), false) {
		return
	}
	started, err := r.startOrder(ctx, order)
	order.Answer(started, r.secrets().Error(err))
}

func (r *run) startOrder(ctx context.Context, order *Order) (*meta.SyncRecord, error) {
	op, render := order.Record, r.Head
	if order.Render != nil {
		render, r.used[order.Render.Digest] = order.Render, order.Render
	} else if render == nil {
		return nil, r.HeadErr
	}
	if err := r.checkWindow(); err != nil {
		return nil, err
	}
	if op.Trigger == meta.TriggerAuto && op.Prune && len(render.resources) == 0 && len(r.knownResources()) > 0 {
		return nil, r.emptyRender(render)
	}
	if err := r.checkScope(ctx, render, request{SyncRequest: meta.SyncRequest{Prune: op.Prune, Resources: op.Resources}}); err != nil {
		return nil, err
	}
	switch {
	case r.Head != nil && r.Head.Digest == render.Digest:
		r.Status.Rollback, r.target = nil, r.Head
		return r.beginSync(ctx, render, op), nil
	case r.Policy.Mode != meta.SyncModeManual:
		return nil, errAutomated
	case len(op.Resources) > 0:
		return nil, errors.New("a sync of another revision cannot be limited to some objects")
	}
	return r.holdAt(ctx, render, op, ""), nil
}

// isInSync reports whether the cluster is as the target has it, so that Argo CD would start no sync and run no hook.
// Where nothing depends on the answer it is not asked, since a sync finds the same out with fewer requests.
func (r *run) isInSync(ctx context.Context, gated bool) bool {
	op := r.latest()
	switch {
	case r.Application.Unprepared || (op != nil && op.Result == meta.ResultRunning):
		return false
	case op == nil && r.Application.Inherited && !r.replacesLeftovers(ctx):
		return true
	case op == nil && len(r.known) > 0:
		// What was adopted may have leftovers that only a sync would prune.
	case !gated && ((op != nil && !succeeded(op)) || !r.target.hasHooks(meta.PhasePreSync, meta.PhaseSync, meta.PhasePostSync)):
		return false
	}
	differences, err := r.previewOf(ctx, r.target)
	if err != nil {
		return false
	}
	if !slices.ContainsFunc(differences, func(d apply.Difference) bool { return d.Kind != meta.DifferencePrune }) {
		// A leftover calls for a sync only if that would prune it.
		counted, err := r.leftovers(ctx, r.target)
		return err == nil && (len(counted) == 0 || !r.Prune)
	}
	return false
}

// replacesLeftovers reports whether objects are both missing and left over, as after a change of the destination's
// namespace. To take the missing ones for drift would have the old ones pruned, and nothing put in their place.
func (r *run) replacesLeftovers(ctx context.Context) bool {
	ids, _, err := r.identify(ctx, r.target)
	return err != nil || (len(ids.Without(r.known)) > 0 && len(r.knownResources().Without(ids)) > 0)
}

// noteInSync records the target as applied, and writes nothing.
func (r *run) noteInSync(ctx context.Context) {
	op := r.beginSync(ctx, r.target, meta.SyncRecord{Trigger: meta.TriggerInSync, SkipHooks: true})
	op.Applied, op.Phase = meta.AppliedFully, meta.PhaseSync
}

// retryDue returns when a failed sync is to be tried again, or zero if it is not.
func (r *run) retryDue(op *meta.SyncRecord) (due time.Time, newest bool) {
	if r.Application == nil || op == nil || op.Result != meta.ResultFailed || op.FinishedAt == nil || op.Trigger == meta.TriggerDeletion {
		return due, false
	}
	again, delay, newest := r.Application.Retry(op)
	if again {
		due = op.FinishedAt.Add(delay)
	}
	return due, newest
}

// retryIfDue runs a failed sync again from its start, hooks and all.
func (r *run) retryIfDue(ctx context.Context) error {
	failed := r.latest()
	due, newest := r.retryDue(failed)
	if due.IsZero() || r.began || time.Now().Before(due) || !r.Windows.Open(time.Now(), failed.Trigger != meta.TriggerAuto) {
		return nil
	}
	render := r.target
	if render == nil || !newest {
		// What an earlier pass rendered may be of an earlier spec.
		delete(r.renders, failed.Digest)
		var err error
		if render, err = r.load(ctx, failed); errors.Is(err, errInputsChanged) {
			r.finish(ctx, failed, meta.ResultSuperseded, failed.Reason, failed.Message+"; it is not tried again, because "+errInputsChanged.Error())
			return nil
		} else if err != nil {
			r.lookAgain(unavailableRetry)
			return r.fail(meta.ArtifactFailedReason, err)
		}
	} else if len(render.resources) == 0 && render.Digest != failed.Digest {
		// Nobody asked to prune everything.
		return r.fail(kustomizev1.PruneBlockedReason, r.emptyRender(render))
	}
	r.beginSync(ctx, render, meta.SyncRecord{
		Trigger: failed.Trigger, Approver: failed.Approver, Prune: failed.Prune, Force: failed.Force,
		Resources: failed.Resources, SkipHooks: failed.SkipHooks, Retries: failed.Retries + 1,
	})
	return nil
}

// prunable returns the stale objects that are to be deleted now. The others stay as leftovers.
func (r *run) prunable(ctx context.Context, op *meta.SyncRecord, stale inventory.Set) (inventory.Set, error) {
	switch underway := op.Result == meta.ResultRunning && op.Trigger != meta.TriggerInSync; {
	case !underway && !r.Windows.Open(time.Now(), op.Prune && op.Approver != ""):
		return nil, nil
	case !op.Prune && (!r.Prune || (len(r.activeIDs) == 0 && !r.Policy.AllowEmpty)):
		// Pruning can be turned on long after an empty render was let through without it.
		return nil, nil
	case op.Trigger != meta.TriggerInSync:
		return stale, nil
	}
	// What does not count as a difference goes only with a real sync.
	counted, err := r.leftovers(ctx, r.target)
	return stale.Within(counted), err
}

// leftovers returns what the inventory has beyond a render, and that makes the Application OutOfSync. It forgets what has gone.
func (r *run) leftovers(ctx context.Context, render *Render) (inventory.Set, error) {
	ids, hookIDs, err := r.identify(ctx, render)
	stale := r.knownResources().Without(ids).Without(hookIDs)
	if err != nil || len(stale) == 0 {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	counted, quiet, err := r.Applier.Leftovers(ctx, stale)
	if err != nil {
		return nil, err
	}
	// What is absent may be about to be written, by a sync or a heal.
	if op := r.latest(); op == nil || op.Result != meta.ResultRunning {
		r.known = r.known.Without(stale.Without(counted).Without(quiet).Without(r.activeIDs))
	}
	r.outcome.Leftovers = counted.With(quiet)
	return counted, nil
}

// compareLeftovers lists the leftovers among the differences, and nothing else as to be pruned.
func (r *run) compareLeftovers(ctx context.Context) error {
	counted, err := r.leftovers(ctx, r.Head)
	if err != nil {
		return err
	}
	unlisted := maps.Clone(counted)
	r.differences = slices.DeleteFunc(r.differences, func(d apply.Difference) bool {
		_, counts := counted[d.ID.Key()]
		if d.Kind == meta.DifferencePrune {
			delete(unlisted, d.ID.Key())
		}
		return d.Kind == meta.DifferencePrune && !counts
	})
	for _, id := range unlisted.IDs() {
		r.differences = append(r.differences, apply.Difference{ID: id, Kind: meta.DifferencePrune})
	}
	r.outcome.Rendered, _, err = r.identify(ctx, r.Head)
	return err
}

// overrides reports whether a person asked for a sync's deletions past their guards.
func (r *run) overrides(op *meta.SyncRecord) bool {
	if r.Application == nil {
		return op.Prune
	}
	since := op.StartedAt.Time
	if deleted := r.Object.GetDeletionTimestamp(); deleted != nil {
		since = deleted.Time
	}
	return !r.Application.Confirmed.Before(since)
}

// command spells a command of the CLI for the applier's kind.
func (r *run) command(words string) string {
	if r.Application != nil {
		return "'winch app " + words + "'"
	}
	return "'winch " + words + "'"
}

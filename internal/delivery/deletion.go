package delivery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/events"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/plan"
	"github.com/winchcd/winch/internal/text"
)

// Delete removes the objects of an applier that is being deleted. It returns
// nil once the finalizer may go. With awaitTermination, that is when they are
// gone or the timeout has passed.
func (d *Driver) Delete(ctx context.Context, in *Input, awaitTermination bool) (Outcome, error) {
	r := d.newRun(in)
	if op := r.latest(); op == nil || op.Trigger != meta.TriggerDeletion {
		r.beginDeletion(ctx, meta.SyncRecord{})
	}
	r.answer(ctx, func(asked request) (*meta.SyncRecord, error) { return r.steerDeletion(ctx, asked) })
	op := r.latest()
	err := r.delete(ctx, op, awaitTermination)
	switch {
	case err != nil:
		r.finish(ctx, op, meta.ResultFailed, lifecycle.AsFailure(err).Reason, err.Error())
	case r.outcome.Waiting != "":
		op.Result, op.Reason, op.Message, op.FinishedAt = meta.ResultRunning, "", r.secrets().Text(r.outcome.Waiting), nil
		err = lifecycle.Wait(meta.ProgressingReason, errors.New(r.outcome.Waiting), r.Interval)
	default:
		r.finish(ctx, op, meta.ResultSucceeded, "", "")
		if kept := r.outcome.PrunePending.Message; kept != "" {
			r.event(events.Info, kustomizev1.PruneBlockedReason, kept)
			r.outcome.PruneBlocked = false
		}
	}
	return r.end(ctx, err)
}

func hasDeleteHooksOnRecord(op *meta.SyncRecord) bool {
	return op.Applied != "" || op.Trigger == meta.TriggerDeletion
}

// KnowsDeleteHooks is false if no sync says which they are. An Application's are then those of Input.Head, if that is given.
func KnowsDeleteHooks(status *meta.Delivery) bool {
	return slices.ContainsFunc(status.Syncs, func(op meta.SyncRecord) bool { return len(op.Resources) == 0 && hasDeleteHooksOnRecord(&op) })
}

// beginDeletion starts a deletion whose hooks are those of the last render that reached the cluster.
func (r *run) beginDeletion(ctx context.Context, op meta.SyncRecord) *meta.SyncRecord {
	op.Trigger = meta.TriggerDeletion
	if last := r.find(hasDeleteHooksOnRecord); last != nil {
		op.Artifact, op.Digest, op.DeleteHooks = last.Artifact, last.Digest, last.DeleteHooks
	} else if r.Application != nil && r.Head != nil {
		op.Artifact, op.Digest, op.DeleteHooks = r.Head.Artifact, r.Head.Digest, r.Head.hasHooks(meta.PhasePreDelete, meta.PhasePostDelete)
	}
	return r.begin(ctx, op)
}

// steerDeletion lets a person skip its hooks, run failed ones again, or override what holds it.
func (r *run) steerDeletion(ctx context.Context, asked request) (*meta.SyncRecord, error) {
	op := r.latest()
	switch {
	case asked.Action == meta.ActionTerminate:
		op.SkipHooks = true
		stopHooks(op)
	case asked.Action != meta.ActionSync || asked.Digest != "":
		// One with a digest approved a render, not this deletion.
		return nil, errors.New("the object is being deleted")
	case op.Reason == meta.HookFailedReason:
		op = r.beginDeletion(ctx, meta.SyncRecord{Prune: op.Prune})
	}
	op.Prune, op.Approver = op.Prune || asked.Prune, asked.approver
	return op, nil
}

func (r *run) delete(ctx context.Context, op *meta.SyncRecord, awaitTermination bool) error {
	if op.DeleteHooks && !op.SkipHooks && op.Phase == "" && op.Approver == "" {
		if err := r.weighDeleteHooks(ctx, op); err != nil || r.outcome.Waiting != "" {
			return err
		}
	}
	render := NewRender(op.Artifact, "", nil, nil)
	if op.DeleteHooks && !op.SkipHooks {
		var err error
		if render, err = r.load(ctx, op); err != nil {
			r.lookAgain(unavailableRetry)
			return r.fail(meta.HookFailedReason, fmt.Errorf("the delete hooks cannot run, and %s skips them: %w", r.command("sync --terminate"), err))
		}
	}
	if done, err := r.runDeleteHooks(ctx, op, render, meta.PhasePreDelete); !done {
		return err
	}
	postDelete := plan.StepsOf(render.steps, meta.PhasePostDelete)
	if len(postDelete) > 0 && op.Phase != meta.PhasePostDelete {
		if done, err := r.deleteObjects(ctx, op, true, neededBy(postDelete)); !done {
			return err
		}
	}
	if done, err := r.runDeleteHooks(ctx, op, render, meta.PhasePostDelete); !done {
		return err
	}
	// The results are stored before the hooks go with everything else.
	if len(op.Hooks) > 0 {
		if err := r.checkpoint(ctx); err != nil {
			return err
		}
	}
	if done, err := r.deleteObjects(ctx, op, awaitTermination, nil); !done {
		return err
	}
	return r.deleteProject(ctx, op)
}

// ownProject returns the Application's own project, if that is among its objects.
func (r *run) ownProject() inventory.Set {
	if r.Application == nil {
		return nil
	}
	return r.known.Within(inventory.Set{r.Application.Project.Key(): ""})
}

// deleteProject does not wait for it to go, since it may in turn be waiting for the Application.
func (r *run) deleteProject(ctx context.Context, op *meta.SyncRecord) error {
	project := r.ownProject()
	if len(project) == 0 {
		return nil
	}
	// No later pass could tell that the rest has gone.
	if err := r.checkpoint(ctx); err != nil {
		return err
	}
	pruned, err := r.remove(ctx, op, project, nil)
	if pruned.pending && err == nil {
		r.outcome.Waiting = r.outcome.PrunePending.Message
	}
	return r.fail(kustomizev1.PruneFailedReason, err)
}

// weighDeleteHooks keeps a rename from tearing down what lives on under the new name.
func (r *run) weighDeleteHooks(ctx context.Context, op *meta.SyncRecord) error {
	neighbours, err := r.Kind.Neighbours(ctx, r.Source)
	if err != nil {
		return r.fail(kustomizev1.PruneFailedReason, err)
	}
	if awaited, _ := r.awaited(neighbours, r.known); len(awaited) > 0 && !r.overrides(op) {
		r.outcome.Waiting = "the delete hooks wait until it is known whether these take the objects over: " + text.List(awaited, ", ")
		return nil
	}
	all := r.knownResources().IDs()
	going := slices.DeleteFunc(slices.Clone(all), func(id inventory.ID) bool { return neighbours.claimant(id) != "" })
	if op.SkipHooks = len(going) == 0 && len(all) > 0; !op.SkipHooks && len(going) < len(all) {
		r.outcome.Waiting = fmt.Sprintf("some objects are taken over and some are deleted: %s runs the delete hooks, and %s skips them",
			r.command("sync"), r.command("sync --terminate"))
	}
	return nil
}

func (r *run) runDeleteHooks(ctx context.Context, op *meta.SyncRecord, render *Render, phase meta.Phase) (bool, error) {
	done, err := r.runPhase(ctx, op, render, phase)
	if err != nil {
		err = fmt.Errorf("%w; %s runs the hooks again, and %s skips them", err, r.command("sync"), r.command("sync --terminate"))
	}
	return done, err
}

// neededBy keeps the Namespaces that hooks run in.
func neededBy(steps []plan.Step) func(inventory.ID) string {
	return func(id inventory.ID) string {
		for _, step := range steps {
			if id.IsNamespace() && slices.ContainsFunc(step.Hooks, func(hook plan.Manifest) bool { return hook.ID.Namespace == id.Name }) {
				return "a PostDelete hook runs in it"
			}
		}
		return ""
	}
}

// deleteObjects reports whether everything that will be deleted has been.
func (r *run) deleteObjects(ctx context.Context, op *meta.SyncRecord, awaitTermination bool, keep func(inventory.ID) string) (bool, error) {
	r.outcome.PrunePending = Note{}
	// A wave with the applier itself in it would never be gone.
	stale := r.known.Without(r.ownProject()).Without(inventory.Set{r.Self.Key(): ""})
	if keep != nil {
		stale = stale.Without(r.hooksOf(func(other *meta.SyncRecord) bool { return other.ID == op.ID }))
	}
	if len(stale) == 0 {
		return true, nil
	}
	pruned, err := r.remove(ctx, op, stale, keep)
	r.known = r.known.Without(stale).With(pruned.Remaining).With(pruned.Terminating)
	terminating := len(pruned.Terminating)
	switch {
	case err != nil:
		r.lookAgain(unavailableRetry)
		return false, r.fail(kustomizev1.PruneFailedReason, err)
	case pruned.pending:
		r.outcome.Waiting = r.outcome.PrunePending.Message
	case awaitTermination && terminating > 0 && time.Since(r.Object.GetDeletionTimestamp().Time) < r.waitTimeout():
		r.outcome.Waiting = fmt.Sprintf("waiting for %d objects to terminate", terminating)
		// Most are gone at once.
		r.lookAgain(min(time.Since(op.StartedAt.Time)/4, terminationPoll))
	}
	return r.outcome.Waiting == "", nil
}

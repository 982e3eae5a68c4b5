package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/apply"
	"github.com/winchcd/winch/internal/health"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/plan"
	"github.com/winchcd/winch/internal/text"
)

const (
	hookPoll    = time.Second
	stoppedHook = "it was stopped"
)

// runPhase runs a phase that has only hooks, a wave at a time.
func (r *run) runPhase(ctx context.Context, op *meta.SyncRecord, render *Render, phase meta.Phase) (bool, error) {
	for _, step := range plan.StepsOf(render.steps, phase) {
		// A failed sync keeps its place, to be retried from there.
		if phase != meta.PhaseSyncFail && step.Compare(plan.Position{Phase: op.Phase, Wave: op.Wave}) > 0 {
			op.Phase, op.Wave = step.Phase, step.Wave
		}
		if done, err := r.runHooks(ctx, op, step); !done || err != nil {
			return false, err
		}
	}
	return true, nil
}

// runHooks starts a step's hooks and reports whether all have succeeded.
func (r *run) runHooks(ctx context.Context, op *meta.SyncRecord, step plan.Step) (bool, error) {
	if op.SkipHooks || len(step.Hooks) == 0 {
		return true, nil
	}
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	hooks := step.NamedHooks(op.Artifact.Revision, op.StartedAt.Time)
	records, err := r.recordHooks(ctx, op, step.Phase, hooks)
	if err != nil {
		return false, r.fail(kustomizev1.ReconciliationFailedReason, err)
	}
	var running, failed []string
	for i, hook := range hooks {
		record := &op.Hooks[records[i]]
		if record.Result == meta.ResultRunning {
			if err := r.runHook(ctx, op, hook, record); err != nil {
				return false, r.fail(kustomizev1.ReconciliationFailedReason, err)
			}
		}
		switch record.Result {
		case meta.ResultRunning:
			running = append(running, hook.ID.String())
		case meta.ResultFailed:
			failed = append(failed, fmt.Sprintf("%s hook %s failed: %s", step.Phase, hook.ID, record.Message))
		}
	}
	if len(running) > 0 {
		r.outcome.Waiting = fmt.Sprintf("Waiting for %s hooks of revision %s: %s", step.Phase, op.Artifact.Revision, text.List(running, ", "))
		return false, nil
	}
	if len(failed) > 0 {
		return false, r.fail(meta.HookFailedReason, errors.New(text.List(failed, "; ")))
	}
	if r.draining && step.Phase != meta.PhaseSyncFail && !hookIsRunning(op) {
		r.outcome.Waiting = "Making way for revision " + r.target.Artifact.Revision
		return false, nil
	}
	return true, nil
}

// recordHooks stores hooks in the sync and the inventory before any is created, and returns their places in op.Hooks.
func (r *run) recordHooks(ctx context.Context, op *meta.SyncRecord, phase meta.Phase, hooks []plan.Manifest) ([]int, error) {
	places, recorded := make([]int, len(hooks)), len(op.Hooks)
	for i, hook := range hooks {
		if places[i] = placeOf(op, phase, hook); places[i] >= 0 {
			continue
		}
		id, err := r.Applier.HookID(ctx, hook)
		if err != nil {
			op.Hooks = op.Hooks[:recorded]
			return nil, err
		}
		places[i] = len(op.Hooks)
		op.Hooks = append(op.Hooks, meta.HookRecord{ID: id.Key(), Version: hook.Version, Phase: phase, Result: meta.ResultRunning})
	}
	if len(op.Hooks) == recorded {
		return places, nil
	}
	for _, record := range op.Hooks[recorded:] {
		r.known[record.ID] = record.Version
	}
	return places, r.checkpoint(ctx)
}

func placeOf(op *meta.SyncRecord, phase meta.Phase, hook plan.Manifest) int {
	bare := hook.ID
	bare.Namespace = ""
	return slices.IndexFunc(op.Hooks, func(record meta.HookRecord) bool {
		return record.Phase == phase && (record.ID == hook.ID.Key() || record.ID == bare.Key())
	})
}

func (r *run) runHook(ctx context.Context, op *meta.SyncRecord, hook plan.Manifest, record *meta.HookRecord) error {
	state, err := r.Applier.RunHook(ctx, hook, r.runOf(op, record), record.Created)
	if err != nil {
		return err
	}
	if state.Exists && !record.Created {
		record.Created = true
		r.changes = append(r.changes, apply.Change{ID: hook.ID, Action: apply.Created})
	}
	switch left := r.timeLeft("hook " + string(record.Phase) + record.ID); {
	case state.Status == health.Current:
		record.Result = meta.ResultSucceeded
	case state.Status == health.Failed:
		record.Result, record.Message = meta.ResultFailed, text.Cut(r.secrets().Text(state.Message), longestMessage)
	case left <= 0:
		record.Result, record.Message = meta.ResultFailed, fmt.Sprintf("after the timeout of %s, %s", r.waitTimeout(), r.secrets().Text(state.Message))
	case state.Blind:
		r.lookAgain(hookPoll)
	default:
		r.lookAgain(left)
	}
	return nil
}

func (r *run) runOf(op *meta.SyncRecord, record *meta.HookRecord) string {
	return fmt.Sprintf("%s/%d/%s", r.Object.GetUID(), op.ID, record.Phase)
}

func hookIsRunning(op *meta.SyncRecord) bool {
	return op.Result == meta.ResultRunning &&
		slices.ContainsFunc(op.Hooks, func(hook meta.HookRecord) bool { return hook.Result == meta.ResultRunning && hook.Created })
}

// stopHooks fails the running hooks, which has them deleted.
func stopHooks(op *meta.SyncRecord) {
	for i := range op.Hooks {
		if op.Hooks[i].Result == meta.ResultRunning {
			op.Hooks[i].Result, op.Hooks[i].Message = meta.ResultFailed, stoppedHook
		}
	}
}

// cleanUpHooks applies the delete policies of a sync that is not running. Results are stored first.
func (r *run) cleanUpHooks(ctx context.Context, op *meta.SyncRecord) error {
	var due []int
	for i, record := range op.Hooks {
		if record.Message == stoppedHook {
			due = append(due, i)
		}
	}
	if render := cmp.Or(r.used[op.Digest], r.renders[op.Digest]); render != nil && len(op.Hooks) > 0 {
		for _, step := range render.steps {
			// A sync that is retried may need what its hooks made, such as their ServiceAccount.
			over := !r.unfinished(op) || step.Phase == meta.PhaseSyncFail
			for _, hook := range step.NamedHooks(op.Artifact.Revision, op.StartedAt.Time) {
				if i := placeOf(op, step.Phase, hook); i >= 0 && ((op.Hooks[i].Result == meta.ResultSucceeded && hook.Hook.DeleteOnSuccess && over) ||
					(op.Hooks[i].Result == meta.ResultFailed && hook.Hook.DeleteOnFailure)) {
					due = append(due, i)
				}
			}
		}
	}
	if due = slices.DeleteFunc(due, func(i int) bool { return op.Hooks[i].Deleted }); len(due) == 0 {
		return nil
	}
	if err := r.checkpoint(ctx); err != nil {
		return err
	}
	for _, i := range slices.Backward(due) {
		record := &op.Hooks[i]
		gone, err := r.Applier.DeleteHook(ctx, *record, r.runOf(op, record))
		if err != nil {
			return err
		}
		if record.Deleted = true; gone {
			r.known = r.known.Without(inventory.Set{record.ID: ""})
		}
	}
	return nil
}

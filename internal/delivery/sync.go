package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes/scheme"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/apply"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/plan"
	"github.com/winchcd/winch/internal/text"
)

// unavailableRetry is how often an earlier artifact that could not be had is asked for again.
const unavailableRetry = 15 * time.Second

// unfinished reports whether a sync is running, or failed in a way that is retried.
// A hook is not run twice unasked, and a render that was left behind is not pressed on.
// An Application's retry is a new sync.
func (r *run) unfinished(op *meta.SyncRecord) bool {
	return op.Result == meta.ResultRunning ||
		(r.Application == nil && op.Result == meta.ResultFailed && op.Reason != meta.HookFailedReason && r.target != nil && r.target.Digest == op.Digest)
}

// work moves the latest sync along, or if there is nothing to move, maintains what it left.
func (r *run) work(ctx context.Context) error {
	op := r.latest()
	if op == nil {
		return nil
	}
	var err error
	if r.unfinished(op) && r.mayResume(op) {
		err = r.advance(ctx, op)
	} else {
		err = r.maintain(ctx, op)
		if !succeeded(op) && op.Reason != "" {
			err = r.fail(op.Reason, errors.New(op.Message))
		}
	}
	if op.Result != meta.ResultRunning {
		err = cmp.Or(err, r.fail(meta.HookFailedReason, r.cleanUpHooks(ctx, op)))
	}
	if r.draining && !hookIsRunning(op) {
		r.lookAgain(0)
	}
	if r.rollBackFailure(ctx, op) {
		r.outcome.Waiting = "Rolling back to revision " + r.latest().Artifact.Revision
		r.lookAgain(0)
		return nil
	}
	return err
}

// mayResume treats a retry that has more to write as a new start, as far as windows go.
func (r *run) mayResume(op *meta.SyncRecord) bool {
	return op.Result == meta.ResultRunning || (fullyApplied(op) && (op.SkipHooks || !r.target.hasHooks(meta.PhasePostSync))) ||
		r.Windows.Open(time.Now(), op.Approver != "")
}

// maintain keeps the cluster as the last applied sync left it.
func (r *run) maintain(ctx context.Context, op *meta.SyncRecord) error {
	if err := r.heal(ctx); err != nil || r.active == nil || !fullyApplied(op) {
		return err
	}
	if err := r.prune(ctx, op); err != nil {
		return err
	}
	_, err := r.runChecks(ctx, op)
	return err
}

// advance takes a sync as far as it can go now, and records how it stands.
func (r *run) advance(ctx context.Context, op *meta.SyncRecord) error {
	render, err := r.load(ctx, op)
	if errors.Is(err, errInputsChanged) {
		r.finish(ctx, op, meta.ResultSuperseded, kustomizev1.ReconciliationFailedReason, err.Error())
		return r.fail(op.Reason, err)
	} else if err != nil {
		r.lookAgain(unavailableRetry)
		return r.fail(meta.ArtifactFailedReason, err)
	}

	var done bool
	if op.Result == meta.ResultRunning && op.Reason != "" {
		// It has failed, and its SyncFail hooks are running.
		err = r.fail(op.Reason, errors.New(op.Message))
	} else {
		done, err = r.proceed(ctx, op, render)
	}
	if ctx.Err() != nil || lifecycle.Superseded(err) {
		return cmp.Or(err, ctx.Err())
	}
	var healErr error
	if r.active == nil && !fullyApplied(op) {
		healErr = r.heal(ctx)
	}
	switch {
	case err != nil:
		return r.failSync(ctx, op, render, err)
	case done:
		r.finish(ctx, op, meta.ResultSucceeded, "", "")
		r.outcome.Finished = true
		if len(op.Resources) > 0 {
			r.lookAgain(0)
		}
	default:
		op.Result, op.Reason, op.FinishedAt = meta.ResultRunning, "", nil
		op.Message = text.Cut(r.secrets().Text(r.outcome.Waiting), longestMessage)
	}
	return healErr
}

func (r *run) proceed(ctx context.Context, op *meta.SyncRecord, render *Render) (bool, error) {
	if !fullyApplied(op) {
		if done, err := r.applySteps(ctx, op, render); !done || err != nil {
			return false, err
		}
		op.Applied = meta.AppliedFully
	}
	if r.active == nil {
		if err := r.heal(ctx); err != nil {
			return false, err
		}
	}
	if r.active != nil {
		if err := r.prune(ctx, op); err != nil {
			return false, err
		}
		if healthy, err := r.runChecks(ctx, op); !healthy || err != nil {
			return false, err
		}
	}
	if op.SkipHooks || !render.hasHooks(meta.PhasePostSync) {
		return true, nil
	}
	if op.Phase != meta.PhasePostSync {
		healthy, err := r.awaitObjects(ctx, op, "all objects", func(plan.Manifest) bool { return true })
		if !healthy || err != nil {
			return false, err
		}
	}
	return r.runPhase(ctx, op, render, meta.PhasePostSync)
}

// applySteps runs the PreSync and Sync phases from where the sync stands. Each
// step applies its objects with all earlier ones, which cost nothing if unchanged.
func (r *run) applySteps(ctx context.Context, op *meta.SyncRecord, render *Render) (bool, error) {
	steps := plan.StepsOf(render.steps, meta.PhasePreSync, meta.PhaseSync)
	if len(op.Resources) > 0 {
		steps = plan.Steps(limitedTo(render.resources, op.Resources, true))
	}
	stepwise := len(steps) > 1 || (len(steps[0].Hooks) > 0 && !op.SkipHooks)
	if stepwise && op.Phase == "" {
		if err := r.validateAhead(ctx, steps, r.Force || op.Force); err != nil {
			return false, r.fail(kustomizev1.ReconciliationFailedReason, err)
		}
	}
	if r.Application != nil && op.Phase == "" {
		if err := r.Application.Prepare(ctx, render); err != nil {
			return false, r.fail(kustomizev1.ReconciliationFailedReason, err)
		}
		r.Application.Unprepared = false
	}
	var manifests []plan.Manifest
	for i, step := range steps {
		manifests = append(manifests, step.Resources...)
		last := i == len(steps)-1
		switch order := step.Compare(plan.Position{Phase: op.Phase, Wave: op.Wave}); {
		case order < 0 && !last:
			continue
		case order > 0:
			op.Phase, op.Wave = step.Phase, step.Wave
			if stepwise {
				// Getting further is a fresh start after a failure.
				op.Result, op.Reason, op.Message = meta.ResultRunning, "", ""
			}
		}
		if err := r.applyResources(ctx, op, render, manifests, stepwise, last && len(op.Resources) == 0); err != nil {
			return false, err
		}
		done, err := r.runHooks(ctx, op, step)
		// What waits for the last wave is up to the spec's checks and the PostSync hooks.
		if err == nil && !last {
			var healthy bool
			healthy, err = r.awaitObjects(ctx, op, fmt.Sprintf("wave %d", step.Wave), inStep(step))
			done = done && healthy
		}
		if !done || err != nil {
			return false, err
		}
	}
	return true, nil
}

func inStep(step plan.Step) func(plan.Manifest) bool {
	ids := map[inventory.ID]bool{}
	for _, m := range step.Resources {
		ids[m.ID] = true
		// The applier drops the namespace of a cluster-scoped object.
		m.ID.Namespace = ""
		ids[m.ID] = true
	}
	return func(m plan.Manifest) bool { return ids[m.ID] }
}

func (r *run) applyResources(ctx context.Context, op *meta.SyncRecord, render *Render, manifests []plan.Manifest, stepwise, whole bool) error {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	report, err := r.Applier.Apply(ctx, apply.Request{
		Manifests: manifests, Mode: apply.Sync, LeaveDrift: !r.selfHeal(), Partial: !whole, Force: r.Force || op.Force, Interval: r.Interval,
		Record: func(ctx context.Context, writing inventory.Set, adopting []string) error {
			for _, key := range adopting {
				if r.known[key] == "" {
					op.Adopted = append(op.Adopted, key)
				}
			}
			first := op.Applied == ""
			op.Applied = meta.AppliedPartly
			// After a kill, a gate could otherwise have these writes healed back to the sync before.
			if first && (stepwise || op.Trigger != meta.TriggerAuto || op.Prune || !r.Windows.IsEmpty()) {
				r.known = r.known.With(writing)
				return r.checkpoint(ctx)
			}
			return r.record(ctx, writing, nil)
		},
	})
	r.absorb(report, err)
	if err == nil && whole {
		r.active, r.activeIDs = render, report.Inventory
	}
	return r.fail(kustomizev1.ReconciliationFailedReason, err)
}

func (r *run) absorb(report apply.Report, err error) {
	r.changes = append(r.changes, report.Changes...)
	r.differences = append(r.differences, report.Drift...)
	if err == nil {
		r.known = r.known.With(report.Inventory)
	}
	if !report.NextAttempt.IsZero() {
		r.lookAgain(time.Until(report.NextAttempt))
	}
}

// validateAhead keeps a hook or an early wave from running when a later object
// is sure to be refused. Custom kinds and rights may be what an earlier wave brings.
func (r *run) validateAhead(ctx context.Context, steps []plan.Step, force bool) error {
	var manifests []plan.Manifest
	for _, step := range steps {
		manifests = append(manifests, step.Resources...)
	}
	manifests = slices.DeleteFunc(manifests, func(m plan.Manifest) bool { return !scheme.Scheme.Recognizes(m.Kind()) })
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	differences, err := r.Applier.Preview(ctx, apply.PreviewRequest{Manifests: manifests, Force: force, Interval: r.Interval})
	for _, d := range differences {
		if d.Err != nil && !apierrors.IsNotFound(d.Err) && !apierrors.IsForbidden(d.Err) && !apierrors.IsInternalError(d.Err) {
			return d.Err
		} else if d.Err != nil && strings.Contains(d.Err.Error(), "typed patch object") {
			// The server reports a field that the kind does not have as its own error.
			return d.Err
		}
	}
	return err
}

// failSync runs the SyncFail hooks, once, and then records the failure.
func (r *run) failSync(ctx context.Context, op *meta.SyncRecord, render *Render, err error) error {
	failure := lifecycle.AsFailure(err)
	r.outcome.Waiting = ""
	if op.Result == meta.ResultRunning && !op.SkipHooks && render.hasHooks(meta.PhaseSyncFail) {
		op.Reason, op.Message = failure.Reason, text.Cut(r.secrets().Text(failure.Error()), longestMessage)
		// Their own failure is in their records, and must not hide the one that they answer.
		if done, hookErr := r.runPhase(ctx, op, render, meta.PhaseSyncFail); !done && hookErr == nil {
			return nil
		}
		r.outcome.Waiting = ""
		// What failed may have recovered meanwhile.
		r.lookAgain(0)
	}
	r.finish(ctx, op, meta.ResultFailed, failure.Reason, failure.Error())
	return err
}

func (r *run) selfHeal() bool {
	return (r.Policy.SelfHeal == nil || *r.Policy.SelfHeal) && (r.Application == nil || r.Windows.Open(time.Now(), false))
}

// heal undoes drift from what was last applied, or reports it.
func (r *run) heal(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	applied, err := r.lastApplied(ctx)
	if applied == nil {
		// The comparison with the target still shows what differs.
		if err != nil && !errors.Is(err, errInputsChanged) {
			r.lookAgain(unavailableRetry)
		}
		return nil
	}
	manifests := applied.resources
	if op := r.latest(); !fullyApplied(op) && len(op.Hooks) > 0 {
		// What the running sync has turned into a hook is no longer an object to keep as it was.
		manifests = limitedTo(manifests, slices.Collect(maps.Keys(r.hooksOf(func(other *meta.SyncRecord) bool { return other == op }))), false)
	}
	mode := apply.Heal
	if !r.selfHeal() {
		mode = apply.Detect
	}
	report, err := r.Applier.Apply(ctx, apply.Request{
		Manifests: manifests, Mode: mode, Force: r.Force, Interval: r.Interval, Record: r.record,
	})
	r.absorb(report, err)
	if err == nil {
		r.active, r.activeIDs = applied, report.Inventory
	}
	return r.fail(kustomizev1.ReconciliationFailedReason, err)
}

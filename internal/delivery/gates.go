package delivery

import (
	"context"
	"errors"
	"fmt"
	"time"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/events"
	"github.com/winchcd/winch/internal/lifecycle"
)

// findTarget sets the render to reach, and ends a rollback's hold if a commit has changed the render.
func (r *run) findTarget(ctx context.Context) error {
	hold := r.Status.Rollback
	if hold != nil && r.Head != nil {
		if r.Head.Artifact.Revision != hold.FromRevision && r.Head.Digest != hold.FromDigest {
			hold = nil
		} else {
			// New variables or an unrelated commit are not the fix that the hold waits for.
			hold.FromRevision, hold.FromDigest = r.Head.Artifact.Revision, r.Head.Digest
		}
	}
	r.Status.Rollback, r.target = hold, r.Head
	if hold == nil {
		return nil
	}
	var err error
	if r.target, err = r.Kind.Render(ctx, hold.Artifact, ForRollback); err != nil {
		return fmt.Errorf("the revision that was rolled back to, %s: %w", hold.Artifact.Revision, err)
	}
	r.used[r.target.Digest] = r.target
	return nil
}

// rollBack starts a sync of an earlier render, and holds the cluster there.
func (r *run) rollBack(ctx context.Context, render *Render, op meta.SyncRecord, failure string) *meta.SyncRecord {
	from := r.latest().Artifact.Revision
	started := r.holdAt(ctx, render, op, failure)
	if hold := r.Status.Rollback; hold != nil {
		from = hold.FromRevision
	} else if r.Source != nil {
		from = r.Source.Revision
	}
	r.event(events.Info, meta.RolledBackReason, fmt.Sprintf("Rolling back from revision %s to %s", from, render.Artifact.Revision))
	return started
}

// holdAt starts a sync of any render, and unless that is the head, holds the cluster there.
func (r *run) holdAt(ctx context.Context, render *Render, op meta.SyncRecord, failure string) *meta.SyncRecord {
	hold := &meta.RollbackHold{Artifact: render.Artifact, Failure: failure}
	switch {
	case r.Head != nil:
		hold.FromRevision, hold.FromDigest = r.Head.Artifact.Revision, r.Head.Digest
	case r.Status.Rollback != nil:
		hold.FromRevision, hold.FromDigest = r.Status.Rollback.FromRevision, r.Status.Rollback.FromDigest
	case r.latest() != nil:
		hold.FromRevision, hold.FromDigest = r.latest().Artifact.Revision, r.latest().Digest
	}
	if r.Source != nil {
		hold.FromRevision = r.Source.Revision
	}
	r.Status.Rollback, r.target = hold, render
	if r.Head != nil && r.Head.Digest == render.Digest {
		r.Status.Rollback, r.target = nil, r.Head
	}
	return r.beginSync(ctx, render, op)
}

// rollBackFailure answers a sync that failed its health checks. It reports whether a rollback began.
func (r *run) rollBackFailure(ctx context.Context, failed *meta.SyncRecord) bool {
	if !r.Policy.RollbackOnFailure || !failedUnhealthy(failed) ||
		r.Status.Rollback != nil || r.Head == nil || r.Head.Digest != failed.Digest || len(failed.Resources) > 0 {
		return false
	}
	good := r.find(succeeded)
	if good == nil || good.Digest == failed.Digest {
		return false
	}
	render, err := r.Kind.Render(ctx, good.Artifact, ForRollback)
	if err != nil {
		r.outcome.SyncPending = Note{meta.RolledBackReason, fmt.Sprintf("Cannot roll back to revision %s: %s", good.Artifact.Revision, err)}
		r.lookAgain(unavailableRetry)
		return false
	}
	// With the present spec and variables, it may render what just failed, or what nobody approved.
	if render.Digest == failed.Digest || (render.Digest != good.Digest && r.Policy.Mode == meta.SyncModeManual) {
		return false
	}
	// The pass will end with the rollback, which is no verdict on the commit that failed.
	r.event(events.Error, failed.Reason, failed.Message)
	r.rollBack(ctx, render, meta.SyncRecord{Trigger: meta.TriggerAutoRollback}, failed.Message)
	return true
}

// due reports whether no sync of the whole target has begun.
func (r *run) due() bool {
	op := r.latest()
	if r.Application != nil && r.Application.Unprepared && r.target != nil && op != nil && succeeded(op) {
		return true
	}
	if r.target == nil || op == nil || op.Digest != r.target.Digest || len(op.Resources) == 0 {
		return r.target != nil && (op == nil || op.Digest != r.target.Digest)
	}
	// Syncing a few objects is no request to start a stopped sync again.
	whole := r.find(func(*meta.SyncRecord) bool { return true })
	return whole == nil || whole.Digest != op.Digest || (whole.Reason != meta.HookFailedReason && whole.Result != meta.ResultTerminated)
}

// startIfDue starts a sync of the target, unless a gate holds it.
func (r *run) startIfDue(ctx context.Context) error {
	if r.Status.Rollback == nil && r.Blocked != nil {
		return r.Blocked
	}
	if op := r.latest(); !r.due() || (op != nil && len(op.Resources) > 0 && op.Result == meta.ResultRunning && op.Digest == r.target.Digest) {
		return nil
	}
	if err := r.refuseEmpty(r.target); err != nil {
		return r.fail(kustomizev1.PruneBlockedReason, err)
	}
	gate := r.gate()
	if r.Application != nil && r.isInSync(ctx, gate.Reason != "") {
		r.noteInSync(ctx)
		return nil
	}
	if gate.Reason != "" && (r.Application != nil || !r.changesNothing(ctx)) {
		r.outcome.SyncPending = gate
		return nil
	}
	// A migration must not be cut off half-way, or run twice at once.
	if op := r.latest(); op != nil && hookIsRunning(op) {
		r.draining = true
		r.outcome.SyncPending = Note{meta.ProgressingReason, fmt.Sprintf(
			"Revision %s waits for a hook of the sync before it, which %s stops", r.target.Artifact.Revision, r.command("sync --terminate"))}
		return nil
	}
	r.beginSync(ctx, r.target, meta.SyncRecord{Trigger: meta.TriggerAuto})
	return nil
}

func (r *run) gate() Note {
	revision := r.target.Artifact.Revision
	if r.Policy.Mode == meta.SyncModeManual {
		return Note{meta.AwaitingApprovalReason, fmt.Sprintf("Revision %s awaits approval by %s", revision, r.command("sync"))}
	}
	if !r.Windows.Open(time.Now(), false) {
		return r.windowClosed()
	}
	return Note{}
}

func (r *run) windowClosed() Note {
	return Note{meta.WindowClosedReason, fmt.Sprintf("Revision %s awaits a sync window: %s", r.target.Artifact.Revision, r.nextWindow())}
}

func (r *run) nextWindow() string {
	if next := r.Windows.NextOpen(time.Now()); !next.IsZero() {
		return "the next opens at " + next.UTC().Format(time.RFC3339)
	}
	return "none is due to open"
}

// changesNothing reports whether a sync of the target would be a formality, with nothing to approve.
func (r *run) changesNothing(ctx context.Context) bool {
	if r.target.hasHooks(meta.PhasePreSync, meta.PhaseSync, meta.PhasePostSync, meta.PhasePreDelete, meta.PhasePostDelete) && !r.repeatsSuccess(r.target) {
		return false
	}
	differences, err := r.previewOf(ctx, r.target)
	return err == nil && len(differences) == 0 && (!r.Applier.PreviewHides() || r.repeatsSuccess(r.target))
}

func (r *run) refuseEmpty(render *Render) error {
	if len(render.resources) == 0 && len(r.knownResources()) > 0 && r.Prune && !r.Policy.AllowEmpty {
		return r.emptyRender(render)
	}
	return nil
}

func (r *run) emptyRender(render *Render) error {
	field := "spec.sync.allowEmpty"
	if r.Application != nil {
		field = "spec.syncPolicy.automated.allowEmpty"
	}
	return fmt.Errorf("revision %s renders no objects, which would prune all %d: if that is meant, run %s or set %s",
		render.Artifact.Revision, len(r.knownResources()), r.command("sync --prune"), field)
}

// conclude says what stands once the work is done, and returns why that does not count as Ready.
func (r *run) conclude() error {
	op, hold := r.latest(), r.Status.Rollback
	if hold != nil && r.outcome.SyncPending.Reason == "" {
		r.outcome.SyncPending = Note{meta.RolledBackReason, fmt.Sprintf(
			"Held at revision %s until a commit changes what %s renders", hold.Artifact.Revision, hold.FromRevision)}
	}
	if op != nil && succeeded(op) && len(op.Resources) == 0 && r.outcome.Waiting == "" && !r.timedOut {
		if !r.due() && r.target != nil && (r.Blocked == nil || hold != nil) {
			r.outcome.Applied = &r.target.Artifact
		} else if r.outcome.Finished {
			r.outcome.Applied = new(op.Artifact)
		}
	}
	switch pending := r.outcome.SyncPending; {
	case r.outcome.Waiting != "":
	case hold != nil && hold.Failure != "":
		return r.fail(meta.RolledBackReason, fmt.Errorf("rolled back to revision %s, because %s failed: %s", hold.Artifact.Revision, hold.FromRevision, hold.Failure))
	case r.outcome.Applied == nil && r.AppliedRevision == "" && pending.Reason != "":
		return lifecycle.Wait(pending.Reason, errors.New(pending.Message), r.Interval)
	case r.outcome.Applied == nil && r.AppliedRevision == "":
		r.outcome.Waiting = "No whole revision has been applied yet"
	}
	return nil
}

package delivery

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/events"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/text"
)

const (
	keptSyncs      = 10
	longestMessage = 2000
)

func (r *run) latest() *meta.SyncRecord {
	if len(r.Status.Syncs) == 0 {
		return nil
	}
	return &r.Status.Syncs[0]
}

// find returns the newest sync that was not limited to some objects, and that match accepts.
func (r *run) find(match func(*meta.SyncRecord) bool) *meta.SyncRecord {
	for i := range r.Status.Syncs {
		if op := &r.Status.Syncs[i]; len(op.Resources) == 0 && match(op) {
			return op
		}
	}
	return nil
}

func succeeded(op *meta.SyncRecord) bool    { return op.Result == meta.ResultSucceeded }
func fullyApplied(op *meta.SyncRecord) bool { return op.Applied == meta.AppliedFully }

// repeatsSuccess reports whether the last sync that did anything was of this render, and succeeded.
func (r *run) repeatsSuccess(render *Render) bool {
	last := r.find(func(op *meta.SyncRecord) bool { return op.Applied != "" || len(op.Hooks) > 0 })
	return last != nil && last.Digest == render.Digest && succeeded(last)
}

// beginSync starts a sync of render. op has its trigger, and what its approver asked for.
func (r *run) beginSync(ctx context.Context, render *Render, op meta.SyncRecord) *meta.SyncRecord {
	op.Artifact, op.Digest = render.Artifact, render.Digest
	op.SkipHooks = op.SkipHooks || len(op.Resources) > 0 || (r.Application == nil && r.repeatsSuccess(render))
	op.DeleteHooks = render.hasHooks(meta.PhasePreDelete, meta.PhasePostDelete)
	op.Appliers = appliersOf(render)
	r.used[render.Digest] = render
	if op.Trigger != meta.TriggerInSync {
		r.Applier.Reconsider()
		r.Host.Working(ctx, "Applying revision "+render.Artifact.Revision)
	}
	return r.begin(ctx, op)
}

func (r *run) begin(ctx context.Context, op meta.SyncRecord) *meta.SyncRecord {
	op.ID, op.Result, op.StartedAt = r.Status.SyncsElsewhere+1, meta.ResultRunning, metav1.Now().Rfc3339Copy()
	if last := r.latest(); last != nil {
		if last.Result == meta.ResultRunning {
			if fullyApplied(last) && last.Phase == meta.PhaseSync {
				r.Host.Event(events.Event{
					Severity: events.Info, Reason: meta.HealthCheckCanceledReason,
					Message: "Stopped waiting for the health of an earlier render, to apply revision " + op.Artifact.Revision,
				})
			}
			r.finish(ctx, last, meta.ResultSuperseded, "", "")
		}
		op.ID = last.ID + 1
		// Generated names hold the second, and no two syncs may share one.
		if !op.StartedAt.After(last.StartedAt.Time) && len(last.Hooks) > 0 {
			op.StartedAt.Time = last.StartedAt.Add(time.Second)
		}
	}
	// However many fail, keep what healing and rollback go back to.
	var needed []int64
	for _, match := range []func(*meta.SyncRecord) bool{succeeded, fullyApplied} {
		if found := r.find(match); found != nil {
			needed = append(needed, found.ID)
		}
	}
	syncs := slices.Insert(r.Status.Syncs, 0, op)
	for i := len(syncs) - 1; len(syncs) > keptSyncs; i-- {
		if !slices.Contains(needed, syncs[i].ID) {
			syncs = slices.Delete(syncs, i, i+1)
		}
	}
	r.Status.Syncs, r.began = syncs, true
	clear(r.waits)
	audit(ctx, "Sync started", r.latest())
	return r.latest()
}

func (r *run) finish(ctx context.Context, op *meta.SyncRecord, result meta.Result, reason, message string) {
	repeat := op.Result == result && op.Reason == reason
	op.Result, op.Reason, op.Message = result, reason, text.Cut(r.secrets().Text(message), longestMessage)
	if !repeat {
		op.FinishedAt = new(metav1.Now().Rfc3339Copy())
		audit(ctx, "Sync finished", op, "result", result, "reason", reason)
	}
}

// audit writes a record that outlives the ten in status, wherever logs are kept.
func audit(ctx context.Context, what string, op *meta.SyncRecord, more ...any) {
	log.FromContext(ctx).WithName("audit").WithValues(
		"sync", op.ID, "trigger", op.Trigger, "approver", op.Approver, "revision", op.Artifact.Revision, "digest", op.Digest,
		"author", op.Artifact.Author, "subject", op.Artifact.Subject, "prune", op.Prune, "resources", op.Resources,
	).Info(what, more...)
}

// hooksOf returns the hook objects, not yet deleted, of the syncs that match accepts.
func (r *run) hooksOf(match func(*meta.SyncRecord) bool) inventory.Set {
	hooks := inventory.Set{}
	for i, op := range r.Status.Syncs {
		for _, hook := range op.Hooks {
			if !hook.Deleted && match(&r.Status.Syncs[i]) {
				hooks[hook.ID] = hook.Version
			}
		}
	}
	return hooks
}

// knownResources returns the inventory without its hooks.
func (r *run) knownResources() inventory.Set {
	return r.known.Without(r.hooksOf(func(*meta.SyncRecord) bool { return true }))
}

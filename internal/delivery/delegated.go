package delivery

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/apply"
	"github.com/winchcd/winch/internal/inventory"
)

// Delegated is one pass of an applier that makes its changes by other means, as a HelmRelease
// does. It keeps the same records, gates, drift detection and status as Run. Its Input has no
// Kind, and its Head needs no objects.
type Delegated struct{ r *run }

// Delegate begins a pass, which End concludes.
func (d *Driver) Delegate(in *Input) Delegated {
	r := d.newRun(in)
	r.target, r.uncompared = in.Head, true
	if hold := r.Status.Rollback; hold != nil && r.Head != nil {
		if hold.FromDigest == "" {
			hold.FromRevision, hold.FromDigest = r.Head.Artifact.Revision, r.Head.Digest
		} else if hold.FromDigest != r.Head.Digest {
			r.Status.Rollback = nil
		}
	}
	return Delegated{r}
}

// Latest returns the newest sync, or nil.
func (d Delegated) Latest() *meta.SyncRecord { return d.r.latest() }

// Begun reports whether the newest sync is one of the head, which has therefore passed the gates.
func (d Delegated) Begun() bool {
	op := d.r.latest()
	return op != nil && d.r.Head != nil && op.Digest == d.r.Head.Digest
}

// Underway reports whether that sync has yet to succeed. Once it has, any further change is a new one.
func (d Delegated) Underway() bool { return d.Begun() && !succeeded(d.r.latest()) }

// Gate returns what holds the head back, if anything. A sync that is under way needs no second approval.
func (d Delegated) Gate() Note {
	if !d.Underway() {
		return d.r.gate()
	}
	if op := d.r.latest(); op.Result != meta.ResultRunning && !d.r.Windows.Open(time.Now(), op.Approver != "") {
		return d.r.windowClosed()
	}
	return Note{}
}

// Start begins a sync of the head, or takes up again one that failed.
func (d Delegated) Start(ctx context.Context) *meta.SyncRecord {
	op := d.r.latest()
	if !d.Underway() {
		return d.r.begin(ctx, meta.SyncRecord{Trigger: meta.TriggerAuto, Artifact: d.r.Head.Artifact, Digest: d.r.Head.Digest})
	}
	op.Result, op.Reason, op.Message, op.FinishedAt = meta.ResultRunning, "", "", nil
	return op
}

// Finish records how a sync ended.
func (d Delegated) Finish(ctx context.Context, op *meta.SyncRecord, result meta.Result, reason, message string) {
	d.r.finish(ctx, op, result, reason, message)
}

// Asked returns the action of a request that Answer is about to grant, as far as status can tell, or "".
// Work is stopped for it, which must not happen for one that is then refused.
func (d Delegated) Asked() meta.SyncAction {
	var asked meta.SyncRequest
	r := d.r
	annotations, last := r.Object.GetAnnotations(), r.Status.LastSyncRequest
	if json.Unmarshal([]byte(annotations[meta.SyncRequestAnnotation]), &asked) != nil || asked.ID == "" || len(asked.Resources) > 0 ||
		annotations[meta.ApproverAnnotation] == "" || (last != nil && last.ID == asked.ID) || r.isForAnotherSpec(asked) {
		return ""
	}
	var grantable bool
	switch asked.Action {
	case meta.ActionTerminate:
		grantable = r.latest() != nil && r.unfinished(r.latest())
	case meta.ActionSync:
		grantable = r.checkWindow() == nil && r.Blocked == nil && r.Head != nil && r.Head.Digest == asked.Digest && asked.Revision != ""
	case meta.ActionRollback:
		_, err := d.returnTarget(asked.To)
		grantable = err == nil
	}
	if !grantable {
		return ""
	}
	return asked.Action
}

// Answer acts on a person's request, and reports whether it approved the head.
// canReturn says why a past sync cannot be returned to.
func (d Delegated) Answer(ctx context.Context, canReturn func(past *meta.SyncRecord) error) (approved bool) {
	r := d.r
	r.answer(ctx, func(asked request) (*meta.SyncRecord, error) {
		switch {
		case len(asked.Resources) > 0:
			return nil, errors.New("a release is made whole, so a sync cannot be limited to some objects")
		case asked.Action == meta.ActionSync:
			op, err := r.approve(ctx, asked)
			approved = err == nil
			return op, err
		case asked.Action == meta.ActionRollback:
			return d.approveReturn(ctx, asked, canReturn)
		case asked.Action == meta.ActionTerminate:
			return r.terminate(ctx, asked)
		}
		return nil, errUnknownAction(asked)
	})
	return approved
}

func (d Delegated) returnTarget(id int64) (meta.SyncRecord, error) {
	past, err := d.r.rollbackTarget(id)
	if err == nil && (!succeeded(&past) || past.Release == 0) {
		err = fmt.Errorf("sync %d left no good revision of this release", id)
	}
	return past, err
}

func (d Delegated) approveReturn(ctx context.Context, asked request, canReturn func(*meta.SyncRecord) error) (*meta.SyncRecord, error) {
	r := d.r
	past, err := d.returnTarget(asked.To)
	if err != nil {
		return nil, err
	}
	if err := canReturn(&past); err != nil {
		return nil, err
	}
	r.Status.Rollback = &meta.RollbackHold{Artifact: past.Artifact}
	if r.Head != nil {
		r.Status.Rollback.FromRevision, r.Status.Rollback.FromDigest = r.Head.Artifact.Revision, r.Head.Digest
		if r.Head.Digest == past.Digest {
			r.Status.Rollback = nil
		}
	}
	return r.begin(ctx, meta.SyncRecord{
		Trigger: meta.TriggerRollback, Approver: asked.approver, Artifact: past.Artifact, Digest: past.Digest, Release: past.Release,
	}), nil
}

// Keep holds the cluster to what was applied, as far as mode allows, and returns the drift that it found.
func (d Delegated) Keep(ctx context.Context, applied *Render, mode apply.Mode) ([]apply.Difference, error) {
	r := d.r
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	r.used["applied"] = applied
	report, err := r.Applier.Apply(ctx, apply.Request{
		Manifests: applied.resources, Mode: mode, Interval: r.Interval,
		Record: func(context.Context, inventory.Set, []string) error { return nil },
	})
	r.absorb(report, err)
	if err == nil {
		r.active, r.known = applied, report.Inventory
	}
	return report.Drift, err
}

// Compare gives the head its objects, so that status can say what a sync would change.
func (d Delegated) Compare(head *Render) {
	d.r.Head, d.r.used[head.Digest], d.r.uncompared = head, head, false
}

// End writes status.sync and status.health. pending says why the head is not applied, and
// others are objects to list in the inventory besides those that Keep was given.
func (d Delegated) End(ctx context.Context, pending Note, others inventory.Set, failed bool, err error) (Outcome, error) {
	r := d.r
	r.outcome.SyncPending, r.timedOut = pending, failed
	r.report(ctx)
	r.known = r.known.With(others)
	r.Applier.Sweep()
	return r.end(ctx, err)
}

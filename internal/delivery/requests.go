package delivery

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/events"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/text"
)

const (
	// cacheLag is how long a request may be ahead of this process's view of the source.
	cacheLag = time.Second
	// restoreTime is how long a source may take to fetch an earlier revision again.
	restoreTime = 30 * time.Second
)

var errNotYet = errors.New("the request must wait")

// request is a person's decision, with who made it.
type request struct {
	meta.SyncRequest
	approver string
}

// answerRequest acts, once, on the request in the object's annotations.
func (r *run) answerRequest(ctx context.Context) {
	r.answer(ctx, func(asked request) (*meta.SyncRecord, error) {
		switch asked.Action {
		case meta.ActionSync:
			return r.approve(ctx, asked)
		case meta.ActionRollback:
			return r.approveRollback(ctx, asked)
		case meta.ActionTerminate:
			return r.terminate(ctx, asked)
		}
		return nil, errUnknownAction(asked)
	})
}

func errUnknownAction(asked request) error {
	return fmt.Errorf("action %q is not Sync, Rollback or Terminate", asked.Action)
}

func (r *run) answer(ctx context.Context, act func(request) (*meta.SyncRecord, error)) {
	annotations := r.Object.GetAnnotations()
	raw := annotations[meta.SyncRequestAnnotation]
	asked := request{approver: annotations[meta.ApproverAnnotation]}
	if raw == "" {
		return
	}
	err := json.Unmarshal([]byte(raw), &asked.SyncRequest)
	if err != nil || asked.ID == "" {
		asked.ID, err = fmt.Sprintf("%.8x", sha256.Sum256([]byte(raw))), fmt.Errorf("annotation %s is not JSON with an id", meta.SyncRequestAnnotation)
	} else if asked.approver == "" {
		err = fmt.Errorf("annotation %s is missing", meta.ApproverAnnotation)
	}
	if last := r.Status.LastSyncRequest; last != nil && last.ID == asked.ID {
		return
	}
	if err == nil && r.isForAnotherSpec(asked.SyncRequest) {
		err = errors.New("the spec has changed since the diff was made")
	}
	var op *meta.SyncRecord
	if err == nil {
		if op, err = act(asked); errors.Is(err, errNotYet) {
			return
		}
	}
	answer := &meta.SyncRequestStatus{ID: asked.ID}
	if err != nil {
		answer.Refusal = text.Cut(r.secrets().Text(err.Error()), longestMessage)
		r.event(events.Error, meta.SyncRefusedReason, fmt.Sprintf("Refused the request of %s: %s", cmp.Or(asked.approver, "nobody"), answer.Refusal))
	} else {
		answer.Sync = op.ID
	}
	r.Status.LastSyncRequest = answer
	log.FromContext(ctx).WithName("audit").Info("Request answered", "request", asked.ID, "action", asked.Action, "approver", asked.approver,
		"revision", asked.Revision, "digest", asked.Digest, "prune", asked.Prune, "accepted", err == nil, "sync", answer.Sync, "refusal", answer.Refusal)
}

func (r *run) approve(ctx context.Context, asked request) (*meta.SyncRecord, error) {
	switch {
	case asked.Revision == "" || asked.Digest == "":
		return nil, errors.New("an approval must name the revision and the digest of the render that it approves")
	case r.Head == nil || r.Head.Digest != asked.Digest:
		if r.bearWith(asked, cacheLag) {
			return nil, errNotYet
		}
		if r.Head == nil {
			return nil, fmt.Errorf("the newest revision cannot be rendered: %w", r.HeadErr)
		}
		return nil, fmt.Errorf("what was approved at revision %s is not what is rendered now, at revision %s: look at the diff again",
			asked.Revision, r.Head.Artifact.Revision)
	}
	if err := cmp.Or(r.checkWindow(), r.checkScope(ctx, r.Head, asked)); err != nil {
		return nil, err
	}
	if r.Blocked != nil {
		return nil, errNotYet
	}
	// A few objects are not the return to the newest revision that ends a hold.
	if len(asked.Resources) == 0 {
		r.Status.Rollback, r.target = nil, r.Head
	} else if r.Status.Rollback != nil {
		return nil, errors.New("a rollback holds the cluster: sync everything to end it")
	}
	return r.beginSync(ctx, r.Head, meta.SyncRecord{
		Trigger: meta.TriggerManual, Approver: asked.approver, Prune: asked.Prune, Resources: asked.Resources,
	}), nil
}

// bearWith reports whether a request is young enough to be tried again, and if so arranges that.
func (r *run) bearWith(asked request, patience time.Duration) bool {
	if r.doubted != asked.ID {
		r.doubted, r.doubtedSince = asked.ID, time.Now()
	}
	left := patience - time.Since(r.doubtedSince)
	if left > 0 {
		r.lookAgain(min(left, time.Second))
	}
	return left > 0
}

func (r *run) checkWindow() error {
	if !r.Windows.Open(time.Now(), true) {
		return fmt.Errorf("a sync window blocks manual syncs too; %s", r.nextWindow())
	}
	return nil
}

func (r *run) checkScope(ctx context.Context, render *Render, asked request) error {
	if err := r.refuseEmpty(render); err != nil && !asked.Prune {
		return err
	}
	ids, _, err := r.identify(ctx, render)
	if err != nil {
		return err
	}
	for _, key := range asked.Resources {
		if _, found := ids.With(r.known)[key]; !found {
			return fmt.Errorf("resource %q is neither rendered nor in the inventory", key)
		}
	}
	return nil
}

// rollbackTarget returns a past sync, if a person may go back now.
func (r *run) rollbackTarget(id int64) (meta.SyncRecord, error) {
	i := slices.IndexFunc(r.Status.Syncs, func(op meta.SyncRecord) bool { return op.ID == id })
	if i < 0 {
		return meta.SyncRecord{}, fmt.Errorf("the history has no sync %d", id)
	}
	return r.Status.Syncs[i], r.checkWindow()
}

func (r *run) approveRollback(ctx context.Context, asked request) (*meta.SyncRecord, error) {
	if r.Application != nil && r.Policy.Mode != meta.SyncModeManual {
		return nil, errAutomated
	}
	past, err := r.rollbackTarget(asked.To)
	if err != nil {
		return nil, err
	}
	artifact := past.Artifact
	render, err := r.Kind.Render(ctx, artifact, ForRollback)
	if err != nil && lifecycle.AsFailure(err).Reason == meta.ArtifactFailedReason && r.bearWith(asked, restoreTime) {
		return nil, errNotYet
	} else if err != nil {
		return nil, fmt.Errorf("revision %s cannot be rendered: %w", artifact.Revision, err)
	}
	if asked.Digest != "" && asked.Digest != render.Digest {
		return nil, fmt.Errorf("what was approved at revision %s is not what it renders now: look at the diff again", artifact.Revision)
	}
	if err := r.refuseEmpty(render); err != nil && !asked.Prune {
		return nil, err
	}
	return r.rollBack(ctx, render, meta.SyncRecord{Trigger: meta.TriggerRollback, Approver: asked.approver, Prune: asked.Prune}, ""), nil
}

func (r *run) terminate(ctx context.Context, asked request) (*meta.SyncRecord, error) {
	op := r.latest()
	if retry, _ := r.retryDue(op); op == nil || (!r.unfinished(op) && retry.IsZero()) {
		return nil, errors.New("no sync is running")
	}
	r.finish(ctx, op, meta.ResultTerminated, meta.SyncTerminatedReason,
		fmt.Sprintf("the sync of revision %s was terminated by %s; %s starts it again", op.Artifact.Revision, asked.approver, r.command("sync")))
	stopHooks(op)
	return op, nil
}

func (r *run) isForAnotherSpec(asked meta.SyncRequest) bool {
	return asked.Generation != 0 && asked.Generation != r.Object.GetGeneration()
}

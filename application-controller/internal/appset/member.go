package appset

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/application/repourl"
	"github.com/winchcd/winch/internal/lifecycle"
)

const (
	// initiator is the name under which Argo CD starts a rollout's syncs.
	initiator = "applicationset-controller"
	// targetInfo names the entry of an operation's info that says what it was started for, so that it is started once.
	targetInfo = "Rollout target"
	// defaultRetries is what an automated sync would have had.
	defaultRetries = 5
	// healDelay keeps a fight over a field from becoming a loop of syncs.
	healDelay = time.Minute

	askedDetail = "has been asked to sync"
)

func isRolloutSync(operation *argov1.Operation) bool {
	return operation != nil && operation.InitiatedBy.Automated && operation.InitiatedBy.Username == initiator
}

// observation is an Application of a rollout, with what is needed to judge it.
type observation struct {
	app *application
	// policy is the template's, of which the Application has lost the automation.
	policy *argov1.SyncPolicy
	// isNewest reports whether an artifact is still its source's.
	isNewest func(meta.ArtifactReference) bool
	now      time.Time
}

// member judges the Application. again is when time alone may change the verdict, or zero.
func (o observation) member(step int) (m member, again time.Time) {
	app := o.app
	m = member{name: app.Name, step: step, revisions: slices.Clone(app.Status.Sync.Revisions), reads: map[string]string{}}
	if len(m.revisions) == 0 && app.Status.Sync.Revision != "" {
		m.revisions = []string{app.Status.Sync.Revision}
	}
	for source, artifact := range headSources(app) {
		followed := []string{repourl.Repository(source.RepoURL), source.Chart, cmp.Or(source.TargetRevision, "HEAD"), source.TagPrefix}
		m.reads[strings.Join(followed, " ")] = artifact.Revision
	}
	m.ordered = isRolloutSync(app.Operation)
	m.ailing = o.failed() || o.running() != nil || app.Status.Health.Status == string(meta.HealthDegraded) || app.Status.Health.Status == string(meta.HealthProgressing)
	m.standing, m.detail = o.standing()
	if m.standing == stuck && m.detail == driftDetail && o.automated().SelfHeal {
		if again = app.Status.OperationState.FinishedAt.Add(healDelay); !o.now.Before(again) {
			m.standing, again = due, time.Time{}
		}
	}
	return m, again
}

const driftDetail = "has drifted since its sync"

func (o observation) standing() (standing, string) {
	app, state := o.app, o.app.Status.OperationState
	ready, compared := lifecycle.Ready(app), o.compared()
	running, tried := o.running(), o.tried()
	switch {
	case running != nil && compared && running.Trigger == meta.TriggerAuto && running.Digest != o.headDigest() && !o.isForTarget(app.Operation):
		// It may be waiting for a health that only the newer revision can bring.
		return due, "is being synced to an earlier revision"
	case running != nil:
		return underWay, "is being synced"
	case compared && isRolloutSync(app.Operation) && !o.isForTarget(app.Operation):
		// What the operation still waits or retries for has been overtaken, perhaps by its fix.
		return due, "is OutOfSync"
	case app.Operation != nil && tried && state.FinishedAt == nil:
		return underWay, "is being synced"
	case app.Operation != nil:
		return asked, askedDetail
	case app.Suspended():
		return stuck, "is suspended"
	case ready != nil && ready.ObservedGeneration == app.Generation && app.Status.Sync.Status == string(meta.SyncUnknown):
		// It may have been cut off half-way, and then it keeps its place.
		return map[bool]standing{true: underWay, false: stuck}[tried], "cannot be compared"
	case !compared:
		return unseen, "has yet to be compared with its newest spec and revision"
	// A rollout's own sync leaves a hold too, if a commit comes just before it starts.
	case app.Status.Winch.Rollback != nil && (state == nil || !isRolloutSync(&state.Operation)):
		return underWay, "was rolled back"
	case o.failed() && tried:
		return underWay, "failed to sync, and waits for a new revision or a person"
	case o.failed():
		return due, "failed its last sync"
	case !o.inSync(tried) && tried && state.FinishedAt != nil:
		return stuck, driftDetail
	case !o.inSync(tried):
		return due, "is OutOfSync"
	case app.Status.Health.Status != string(meta.Healthy):
		return underWay, "is " + cmp.Or(app.Status.Health.Status, string(meta.HealthUnknown))
	}
	return arrived, "is synced and healthy"
}

// compared reports whether the sync and health in status are those of the present spec and the newest artifacts.
// The end of an operation changes the generation too, so they are never from before a sync.
func (o observation) compared() bool {
	claims, inputs := o.app.Status.Winch.Claims, headInputs(o.app)
	return inputs != nil && claims.Generation == o.app.Generation && claims.Broken == nil &&
		!slices.ContainsFunc(artifactsOf(inputs), func(artifact meta.ArtifactReference) bool { return !o.isNewest(artifact) })
}

func (o observation) running() *meta.SyncRecord {
	if syncs := o.app.Status.Winch.Syncs; len(syncs) > 0 && syncs[0].Result == meta.ResultRunning {
		return &syncs[0]
	}
	return nil
}

func (o observation) headDigest() string {
	return cmp.Or(o.app.Status.Winch.Sync, &meta.SyncStatus{}).Digest
}

// lastWhole returns the last sync of all objects, or nil. A dry run, or a sync of a few, takes its place in operationState.
func (o observation) lastWhole() *meta.SyncRecord {
	syncs := o.app.Status.Winch.Syncs
	if i := slices.IndexFunc(syncs, func(sync meta.SyncRecord) bool { return len(sync.Resources) == 0 && sync.Trigger != meta.TriggerInSync }); i >= 0 {
		return &syncs[i]
	}
	return nil
}

// tried reports whether the rollout, or a person after it, has started a sync of the target.
func (o observation) tried() bool {
	state, last, claims := o.app.Status.OperationState, o.lastWhole(), o.app.Status.Winch.Claims
	if state == nil || isRolloutSync(&state.Operation) {
		return state != nil && o.isForTarget(&state.Operation)
	}
	return last != nil && claims != nil && last.Artifact.Digest == claims.Artifact && last.Digest == o.headDigest()
}

func (o observation) failed() bool {
	if last := o.lastWhole(); last != nil && (last.Result == meta.ResultFailed || last.Result == meta.ResultTerminated) {
		return true
	}
	state := o.app.Status.OperationState
	return state != nil && (state.Phase == argov1.OperationFailed || state.Phase == argov1.OperationError) &&
		(state.Operation.Sync == nil || !state.Operation.Sync.DryRun)
}

// inSync does not count leftovers that a sync would not prune, or did not.
func (o observation) inSync(tried bool) bool {
	status := &o.app.Status
	if status.Sync.Status != string(meta.OutOfSync) {
		return status.Sync.Status == string(meta.Synced)
	}
	return (tried || !o.automated().Prune) &&
		slices.ContainsFunc(status.Resources, func(r argov1.ResourceStatus) bool { return r.RequiresPruning }) &&
		!slices.ContainsFunc(status.Resources, func(r argov1.ResourceStatus) bool {
			return !r.RequiresPruning && !r.Hook && r.Status != string(meta.Synced)
		})
}

func (o observation) automated() *argov1.Automated {
	spec := argov1.ApplicationSpec{SyncPolicy: o.policy}
	return cmp.Or(spec.Automation(), &argov1.Automated{})
}

// target identifies the spec, and the revisions that it was compared at.
func (o observation) target() argov1.Info {
	var revisions []string
	for _, artifact := range artifactsOf(headInputs(o.app)) {
		revisions = append(revisions, artifact.Revision)
	}
	encoded, _ := json.Marshal([]any{o.app.Spec, revisions, o.automated().Prune}) // It was decoded from JSON.
	return argov1.Info{Name: targetInfo, Value: fmt.Sprintf("%.8x", sha256.Sum256(encoded))}
}

func (o observation) isForTarget(operation *argov1.Operation) bool {
	return isRolloutSync(operation) && slices.Contains(operation.Info, o.target())
}

// operation names the revisions, so that a commit that arrives meanwhile is not synced in their place.
func (o observation) operation() *argov1.Operation {
	compared := o.app.Status.Sync
	operation := &argov1.Operation{
		InitiatedBy: argov1.Initiator{Username: initiator, Automated: true},
		Info:        []argov1.Info{o.target()},
		Sync:        &argov1.SyncOperation{Revision: compared.Revision, Revisions: slices.Clone(compared.Revisions), Prune: o.automated().Prune},
		Retry:       argov1.Retry{Limit: defaultRetries},
	}
	if policy := o.app.Spec.SyncPolicy; policy != nil && policy.Retry != nil {
		operation.Retry = *policy.Retry.DeepCopy()
		// A retry with a newer revision would overtake the earlier steps.
		operation.Retry.Refresh = false
	}
	return operation
}

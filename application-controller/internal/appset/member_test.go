package appset

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
)

// settled is an Application that is synced and healthy at its source's newest commit.
func settled(t *testing.T) *observation {
	t.Helper()
	return &observation{
		app: decode[application](t, `
metadata: {name: a, generation: 3}
spec: {source: {repoURL: "https://git.example.com/a.git"}, destination: {name: in-cluster}}
status:
  sync: {status: Synced, revision: c2}
  health: {status: Healthy}
  winch:
    conditions: [{type: Ready, status: "True", observedGeneration: 3}]
    claims: {revision: c2, artifact: head, generation: 3}
    inputs:
      - {digest: earlier, artifacts: [{revision: "sha1:c1"}]}
      - {digest: head, sources: [{repoURL: "https://git.example.com/a.git"}], artifacts: [{revision: "sha1:c2"}]}`),
		policy:   &argov1.SyncPolicy{Automated: &argov1.Automated{}},
		isNewest: func(artifact meta.ArtifactReference) bool { return artifact.Revision != "sha1:c1" },
		now:      time.Now(),
	}
}

func TestStanding(t *testing.T) {
	type edit = func(*observation)
	ended := func(phase argov1.OperationPhase, ago time.Duration) edit {
		return func(o *observation) {
			o.app.Status.OperationState = &argov1.OperationState{Operation: *o.operation(), Phase: phase, FinishedAt: new(metav1.NewTime(o.now.Add(-ago)))}
		}
	}
	var (
		differs = func(o *observation) { o.app.Status.Sync.Status = "OutOfSync" }
		unknown = func(o *observation) { o.app.Status.Sync.Status = "Unknown" }
		asking  = func(o *observation) { o.app.Operation = o.operation() }
		running = func(o *observation) {
			o.app.Status.Winch.Syncs = []meta.SyncRecord{{Result: meta.ResultRunning, Trigger: meta.TriggerAuto}}
		}
		commit   = func(o *observation) { o.app.Status.Winch.Inputs[1].Artifacts[0].Revision = "sha1:c3" }
		respec   = func(o *observation) { o.app.Spec.Destination.Namespace = "other" }
		held     = func(o *observation) { o.app.Status.Winch.Rollback = &meta.RollbackHold{} }
		prunes   = func(o *observation) { o.policy.Automated.Prune = true }
		heals    = func(o *observation) { o.policy.Automated.SelfHeal = true }
		leftover = func(o *observation) {
			o.app.Status.Resources = []argov1.ResourceStatus{{Status: "Synced"}, {Status: "OutOfSync", RequiresPruning: true}}
		}
		// recorded leaves a whole sync of the head in the history, and something else in operationState.
		recorded = func(result meta.Result) edit {
			return func(o *observation) {
				o.app.Status.Winch.Syncs = []meta.SyncRecord{{Result: result, Artifact: meta.ArtifactReference{Digest: "head"}}}
				o.app.Status.OperationState = &argov1.OperationState{Phase: argov1.OperationSucceeded, FinishedAt: new(metav1.NewTime(o.now))}
			}
		}
		rerender          = func(o *observation) { o.app.Status.Winch.Sync = &meta.SyncStatus{Digest: "another"} }
		failed, succeeded = ended(argov1.OperationFailed, time.Hour), ended(argov1.OperationSucceeded, time.Second)
	)
	for name, c := range map[string]struct {
		edits []edit
		want  standing
	}{
		"synced and healthy":                    {nil, arrived},
		"out of sync":                           {[]edit{differs}, due},
		"not healthy":                           {[]edit{func(o *observation) { o.app.Status.Health.Status = "Progressing" }}, underWay},
		"a spec that was not compared":          {[]edit{func(o *observation) { o.app.Generation++ }}, unseen},
		"a commit that it has not heard":        {[]edit{func(o *observation) { o.app.Status.Winch.Claims.Artifact = "earlier" }}, unseen},
		"a status that Argo CD wrote":           {[]edit{func(o *observation) { o.app.Status.Winch = argov1.EngineStatus{} }}, unseen},
		"unreachable":                           {[]edit{unknown}, stuck},
		"unreachable since its sync":            {[]edit{succeeded, unknown}, underWay},
		"suspended":                             {[]edit{func(o *observation) { o.app.Annotations = map[string]string{argov1.SkipReconcileAnnotation: "true"} }}, stuck},
		"asked":                                 {[]edit{differs, asking}, asked},
		"a person's operation":                  {[]edit{differs, func(o *observation) { o.app.Operation = &argov1.Operation{} }}, asked},
		"running, though nothing differs":       {[]edit{asking, running}, underWay},
		"running when a commit changes nothing": {[]edit{differs, asking, running, commit}, underWay},
		"running when its fix comes":            {[]edit{differs, asking, running, commit, rerender}, due},
		"a dry run after a failure":             {[]edit{recorded(meta.ResultFailed)}, underWay},
		"terminated by a person":                {[]edit{differs, recorded(meta.ResultTerminated)}, underWay},
		"terminated, and then fixed":            {[]edit{differs, recorded(meta.ResultTerminated), rerender}, due},
		"drift after a person's sync":           {[]edit{differs, recorded(meta.ResultSucceeded)}, stuck},
		"retrying when a commit comes":          {[]edit{differs, asking, commit}, due},
		"failed":                                {[]edit{differs, failed}, underWay},
		"failed in its last hook":               {[]edit{failed}, underWay},
		"failed, and a commit comes":            {[]edit{failed, commit}, due},
		"failed, and the spec changes":          {[]edit{differs, failed, respec}, due},
		"rolled back by a person":               {[]edit{differs, held}, underWay},
		"held by an overtaken sync":             {[]edit{differs, succeeded, commit, held}, due},
		"a leftover that is not pruned":         {[]edit{differs, leftover}, arrived},
		"a leftover to prune":                   {[]edit{prunes, differs, leftover}, due},
		"a leftover that a sync has left":       {[]edit{prunes, differs, leftover, succeeded}, arrived},
		"drift":                                 {[]edit{differs, ended(argov1.OperationSucceeded, time.Hour)}, stuck},
		"drift to heal":                         {[]edit{heals, differs, ended(argov1.OperationSucceeded, time.Hour)}, due},
		"drift to heal, just after a sync":      {[]edit{heals, differs, succeeded}, stuck},
	} {
		o := settled(t)
		for _, edit := range c.edits {
			edit(o)
		}
		if m, _ := o.member(1); m.standing != c.want {
			t.Errorf("%s: standing %d (%s), want %d", name, m.standing, m.detail, c.want)
		}
	}
}

func TestOperationCarriesThePolicy(t *testing.T) {
	o := settled(t)
	o.policy.Automated.Prune = true
	o.app.Spec.SyncPolicy = decode[argov1.SyncPolicy](t, "{retry: {limit: 2, refresh: true, backoff: {duration: 1s}}}")
	want := decode[argov1.Operation](t, `{initiatedBy: {username: applicationset-controller, automated: true},
  sync: {revision: c2, prune: true}, retry: {limit: 2, backoff: {duration: 1s}}}`)
	want.Info = []argov1.Info{o.target()}
	if diff := cmp.Diff(want, o.operation()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

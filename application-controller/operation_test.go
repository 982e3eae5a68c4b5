package main

import (
	"fmt"
	"testing"
	"time"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/testenv"
)

// operate writes an operation, and returns how it ended.
func (f *fixture) operate(short, operation string) *argov1.OperationState {
	f.Helper()
	f.edit(short, "operation: "+operation)
	return f.operationEnds(short)
}

func (f *fixture) operationEnds(short string) *argov1.OperationState {
	f.Helper()
	return f.await(short, func(app *application) error { return testenv.Want(app.Operation == nil, "the operation removed") }).Status.OperationState
}

func (f *fixture) ended(state *argov1.OperationState, phase argov1.OperationPhase, parts ...string) {
	f.Helper()
	if state.Phase != phase || state.FinishedAt == nil || !f.ContainsAll(state.Message, parts) {
		f.Fatalf("want %s with %q, got %s: %s", phase, parts, state.Phase, state.Message)
	}
}

func TestAnOperationSyncsWhatItNames(t *testing.T) {
	f := newFixture(t)
	// No poll comes in time, so only the operation's own look finds a commit.
	f.ownController("--poll-interval=1h")
	first := f.commit(files{"app/all.yaml": configMap("a", "1") + configMap("b", "1") + configMap("old", "1")})
	f.app("web", "syncPolicy: null")
	f.outOfSync("web", first)

	state := f.operate("web", "{sync: {dryRun: true}}")
	f.ended(state, argov1.OperationSucceeded, "3 objects differ")
	f.Absent("ConfigMap", "a")

	state = f.operate("web", "{initiatedBy: {username: ci}, sync: {revision: HEAD}}")
	f.ended(state, argov1.OperationSucceeded)
	f.Equal("who asked", state.Operation.InitiatedBy.Username, "ci")
	f.synced("web", first)

	second := f.commit(files{"app/all.yaml": configMap("a", "2") + configMap("b", "2")})
	f.ended(f.operate("web", "{sync: {resources: [{kind: ConfigMap, name: a}]}}"), argov1.OperationSucceeded)
	f.valueIs("a", "2")
	f.valueIs("b", "1")
	f.Equal("history", len(f.outOfSync("web", second).Status.History), 1)

	f.ended(f.operate("web", "{sync: {}}"), argov1.OperationSucceeded)
	f.valueIs("b", "2")
	f.Exists("ConfigMap", "old")
	f.ended(f.operate("web", "{sync: {prune: true}}"), argov1.OperationSucceeded)
	f.synced("web", second)
	f.Goes("ConfigMap", "old")

	state = f.operate("web", "{sync: {revision: '"+first+"'}}")
	f.ended(state, argov1.OperationSucceeded)
	f.Equal("revision", state.SyncResult.Revision, first)
	f.valueIs("old", "1")
	f.outOfSync("web", second)

	for operation, cause := range map[string]string{
		"{sync: {manifests: ['password: hunter2']}}":           "Unsupported: operation.sync.manifests",
		"{sync: {source: {repoURL: elsewhere}}}":               "Unsupported: operation.sync.source",
		"{sync: {syncOptions: [Replace=true]}}":                "Replace=true",
		"{sync: {resources: [{kind: ConfigMap, name: none}]}}": `ConfigMap "none" is neither rendered`,
		"{sync: {revision: no-such-branch}}":                   "no-such-branch",
	} {
		state = f.operate("web", operation)
		f.ended(state, argov1.OperationError, cause)
		f.Equal("manifests in status", state.Operation.Sync.Manifests, []string(nil))
	}
	f.valueIs("a", "1")
}

// Covers Application: spec.syncPolicy.retry.refresh
func TestAnOperationRunsHooksOnceAndCanBeTerminated(t *testing.T) {
	f := newFixture(t)
	controller := f.ownController()
	f.commit(files{"app/all.yaml": hookJob("migrate", "PreSync") + configMap("a", "1")})
	f.app("web", "syncPolicy: {retry: {limit: 1, refresh: true, backoff: {duration: 1s}}}")
	f.ended(f.operate("web", "{sync: {syncStrategy: {apply: {}}}}"), argov1.OperationSucceeded)
	f.Absent("Job", "migrate")

	f.edit("web", "operation: {sync: {}}")
	run := f.hookRun("migrate", "")
	controller.Kill()
	f.Must(controller.Restart(f.Context()))
	second := f.commit(files{"app/all.yaml": hookJob("migrate", "PreSync") + configMap("a", "2")})
	f.outOfSync("web", second)
	f.Equal("the run after a restart", f.hookRun("migrate", ""), run)
	f.FinishJob("migrate", false)
	run = f.hookRun("migrate", run)
	f.FinishJob("migrate", true)
	state := f.operationEnds("web")
	f.ended(state, argov1.OperationSucceeded)
	f.Equal("the retry", []any{state.RetryCount, state.SyncResult.Revision}, []any{int64(1), second})
	f.valueIs("a", "2")

	f.edit("web", "operation: {sync: {}}")
	f.hookRun("migrate", run)
	if answer := f.send("web", meta.SyncRequest{Action: meta.ActionTerminate}); answer.Refusal != "" {
		t.Fatal(answer.Refusal)
	}
	f.ended(f.operationEnds("web"), argov1.OperationFailed, "terminated by ann")
	f.Goes("Job", "migrate")
}

func TestARetryEndsWhenTheSpecNoLongerRendersIt(t *testing.T) {
	f := newFixture(t)
	const policy = "syncPolicy: {retry: {limit: -1, backoff: {duration: %s, factor: 1}}}\n"
	f.commit(files{"app/all.yaml": configMap("a", "1")})
	f.app("web", fmt.Sprintf(policy, "3m")+"destination: {name: in-cluster, namespace: '@ns@-mistyped'}")
	f.edit("web", "operation: {sync: {}}")
	// So the retry is due in the very pass that sees the new spec, which still has the old render in memory.
	f.await("web", func(app *application) error {
		syncs := app.Status.Winch.Syncs
		return testenv.Want(len(syncs) > 0 && syncs[0].FinishedAt != nil && time.Since(syncs[0].FinishedAt.Time) > time.Second, "a failure of a second ago")
	})
	f.app("web", fmt.Sprintf(policy, "1s"))
	f.ended(f.operationEnds("web"), argov1.OperationFailed, "it is not tried again")
	f.Absent("ConfigMap", "a")
}

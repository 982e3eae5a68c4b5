package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/testenv"
)

func hookJob(name, phase string) string {
	return fmt.Sprintf(`---
apiVersion: batch/v1
kind: Job
metadata: {name: %s, annotations: {argocd.argoproj.io/hook: %s}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: run, image: busybox}]}}}
`, name, phase)
}

func workload(name, image string, annotations ...string) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s, annotations: {%[3]s}}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: app, image: %[2]q}]}}
`, name, image, strings.Join(annotations, ", "))
}

func (f *fixture) edit(short, patch string) {
	f.Helper()
	f.control.Patch(argov1.ApplicationKind, f.name(short), "kubectl-patch", f.text(patch))
}

// refresh returns an Application once it has had a pass that began after the call.
func (f *fixture) refresh(short string) *application {
	f.Helper()
	f.edit(short, "metadata: {annotations: {"+argov1.RefreshAnnotation+": normal}}")
	return f.await(short, func(app *application) error {
		return testenv.Want(app.Annotations[argov1.RefreshAnnotation] == "", "the refresh annotation removed")
	})
}

// send makes a request as the CLI does, and returns its answer.
func (f *fixture) send(short string, request meta.SyncRequest) meta.SyncRequestStatus {
	f.Helper()
	request.ID = time.Now().Format(time.RFC3339Nano)
	encoded, err := json.Marshal(request)
	f.Must(err)
	f.edit(short, fmt.Sprintf("metadata: {annotations: {%s: %q, %s: ann}}", meta.SyncRequestAnnotation, encoded, meta.ApproverAnnotation))
	return *f.await(short, func(app *application) error {
		last := app.Status.Winch.LastSyncRequest
		return testenv.Want(last != nil && last.ID == request.ID, "an answer")
	}).Status.Winch.LastSyncRequest
}

// hookRun waits for a Job other than the one with that UID.
func (f *fixture) hookRun(name, earlier string) string {
	f.Helper()
	var uid string
	testenv.Eventually(f.T, func() error {
		uid = testenv.Field(f.Find("Job", name), "metadata", "uid")
		return testenv.Want(uid != "<nil>" && uid != earlier, "a new run of %s", name)
	})
	return uid
}

func statuses(app *application) (lines []string) {
	for _, r := range app.Status.Resources {
		lines = append(lines, fmt.Sprintf("%s/%s %s prune=%t", r.Kind, r.Name, r.Status, r.RequiresPruning))
	}
	return lines
}

// Covers Application: spec.syncPolicy.automated.prune, spec.syncPolicy.automated.selfHeal, spec.info[].name, spec.info[].value
func TestAnApplicationFollowsGitAndReportsAsArgoCDDoes(t *testing.T) {
	f := newFixture(t)
	const overlay = "k8s/overlays/production/"
	first := f.commit(files{
		overlay + "kustomization.yaml": "resources: [all.yaml]\n",
		overlay + "all.yaml":           configMap("a", "1") + configMap("b", "1") + workload("web", "web:1"),
	})
	f.app("web", `{source: {repoURL: "@repo@", targetRevision: main, path: k8s/overlays/production}, info: [{name: team, value: shop}]}`)
	app := f.synced("web", first)
	f.Equal("finalizers", app.Finalizers, []string(nil))
	f.Equal("info", app.Spec.Info, []argov1.Info{{Name: "team", Value: "shop"}})
	f.Equal("type", app.Status.SourceType, argov1.SourceKustomize)
	f.Equal("images", app.Status.Summary.Images, []string{"web:1"})
	f.Equal("health", app.Status.Health.Status, "Progressing")
	f.Equal("resources", statuses(app), []string{"ConfigMap/a Synced prune=false", "ConfigMap/b Synced prune=false", "Deployment/web Synced prune=false"})
	state := app.Status.OperationState
	f.Equal("operation", []any{state.Phase, state.Operation.InitiatedBy.Automated, state.SyncResult.Revision, len(state.SyncResult.Resources)},
		[]any{argov1.OperationSucceeded, true, first, 3})
	f.RollOut("web", 1)
	f.healthIs("web", "Healthy")

	f.Patch("ConfigMap", "a", "kubectl-edit", "data: {value: edited}")
	f.Becomes("ConfigMap", "a", "1", "data", "value")

	second := f.commit(files{overlay + "kustomization.yaml": "resources: [all.yaml]\n", overlay + "all.yaml": configMap("a", "2") + workload("web", "web:1")})
	app = f.synced("web", second)
	f.valueIs("a", "2")
	f.Goes("ConfigMap", "b")
	f.Equal("history", []string{app.Status.History[0].Revision, app.Status.History[1].Revision}, []string{first, second})
	if !slices.ContainsFunc(app.Status.OperationState.SyncResult.Resources, func(r argov1.ResourceResult) bool {
		return r.Name == "b" && r.Status == argov1.ResultPruned && r.Version == "v1"
	}) {
		t.Fatalf("the prune is not among the results: %+v", app.Status.OperationState.SyncResult.Resources)
	}

	f.commit(files{overlay + "kustomization.yaml": "resources: [missing.yaml]\n"})
	f.Equal("sync", f.reports("web", argov1.ComparisonError, "missing.yaml").Status.Sync.Status, "Unknown")
	f.Remove("ConfigMap", "a")
	f.Becomes("ConfigMap", "a", "2", "data", "value")
}

// Covers Application: spec.syncPolicy.automated.allowEmpty, spec.syncPolicy.automated.enabled
func TestNothingIsPrunedOrHealedUnlessTheSpecSaysSo(t *testing.T) {
	f := newFixture(t)
	f.app("web", "syncPolicy: {automated: {}}")
	f.synced("web", f.commit(files{"app/all.yaml": configMap("a", "1") + configMap("b", "1") + configMap("c", "1")}))

	second := f.commit(files{"app/all.yaml": configMap("a", "1")})
	f.outOfSync("web", second)
	f.Remove("ConfigMap", "c")
	f.Patch("ConfigMap", "a", "kubectl-edit", "data: {value: edited}")
	f.await("web", func(app *application) error {
		return testenv.Want(slices.Equal(statuses(app), []string{"ConfigMap/a OutOfSync prune=false", "ConfigMap/b OutOfSync prune=true"}), "drift and one leftover")
	})
	f.valueIs("a", "edited")

	empty := f.commit(files{"app/README": "nothing"})
	f.outOfSync("web", empty)
	for _, policy := range []string{"{prune: true}", "{prune: true, allowEmpty: true, enabled: false}"} {
		f.app("web", "syncPolicy: {automated: "+policy+"}")
		f.outOfSync("web", empty)
		f.Exists("ConfigMap", "a")
		f.Exists("ConfigMap", "b")
	}
	f.app("web", "syncPolicy: {automated: {prune: true, allowEmpty: true}}")
	f.synced("web", empty)
	f.Goes("ConfigMap", "a")
	f.Goes("ConfigMap", "b")
}

func TestHooksAndWavesRunOnlyWhenSomethingDiffers(t *testing.T) {
	f := newFixture(t)
	tree := func(value, hook string) files {
		return files{"app/all.yaml": hookJob("migrate", "PreSync") + workload("db", "db:1") + configMap("late", value, "argocd.argoproj.io/sync-wave: '1'") +
			configMap("note", hook, "argocd.argoproj.io/hook: PostSync")}
	}
	first := f.commit(tree("1", "1"))
	f.app("web", "")
	run := f.hookRun("migrate", "")
	f.Equal("phase", f.refresh("web").Status.OperationState.Phase, argov1.OperationRunning)
	f.Absent("Deployment", "db")
	f.FinishJob("migrate", true)
	f.Becomes("Deployment", "db", "db", "metadata", "name")
	f.refresh("web")
	f.Absent("ConfigMap", "late")
	f.RollOut("db", 1)
	f.synced("web", first)
	f.valueIs("note", "1")

	app := f.synced("web", f.commit(tree("1", "2")))
	f.Equal("the run of the hook", f.hookRun("migrate", ""), run)
	f.valueIs("note", "1")
	f.Equal("history", len(app.Status.History), 1)

	third := f.commit(tree("2", "2"))
	f.hookRun("migrate", run)
	f.FinishJob("migrate", true)
	f.synced("web", third)
	f.valueIs("note", "2")
}

// Covers Application: spec.syncPolicy.retry.limit, spec.syncPolicy.retry.backoff.duration
func TestAFailedSyncIsRetriedAndThenStands(t *testing.T) {
	f := newFixture(t)
	f.commit(files{"app/all.yaml": hookJob("migrate", "PreSync") + configMap("a", "1")})
	f.app("web", "syncPolicy: {automated: {selfHeal: true}, retry: {limit: 1, backoff: {duration: '1'}}}")
	run := f.hookRun("migrate", "")
	f.FinishJob("migrate", false)
	run = f.hookRun("migrate", run)
	f.FinishJob("migrate", false)
	state := f.reports("web", argov1.SyncError, "PreSync hook Job/@ns@/migrate failed").Status.OperationState
	f.Equal("operation", []any{state.Phase, state.RetryCount}, []any{argov1.OperationFailed, int64(1)})
	f.Equal("syncs", len(f.refresh("web").Status.Winch.Syncs), 2)
	f.Absent("ConfigMap", "a")

	fixed := f.commit(files{"app/all.yaml": hookJob("migrate", "PreSync") + configMap("a", "2")})
	f.hookRun("migrate", run)
	f.FinishJob("migrate", true)
	f.Equal("conditions", f.synced("web", fixed).Status.Conditions, []argov1.Condition(nil))
}

func TestAPausedWorkloadHoldsThePostSyncHookUntilTheSyncTimesOut(t *testing.T) {
	f := newFixture(t)
	f.ownController("--sync-timeout=1s")
	f.commit(files{"app/all.yaml": strings.Replace(workload("web", "web:1"), "spec:\n", "spec:\n  paused: true\n", 1) + hookJob("smoke", "PostSync") + hookJob("page", "SyncFail")})
	f.app("web", "syncPolicy: {automated: {}, retry: {limit: 0}}")
	f.hookRun("page", "")
	f.FinishJob("page", true)
	f.reports("web", argov1.SyncError, "timeout waiting for", "Deployment/@ns@/web")
	f.Absent("Job", "smoke")
}

func TestPoliciesAndVolumesAreWrittenAheadOfPods(t *testing.T) {
	f := newFixture(t)
	f.ownController()
	requests := env.Requests(t, f.NS)
	commit := f.commit(files{"app/all.yaml": workload("web", "web:1") + configMap("a", "1") + configMap("a", "2") + `---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: web}, spec: {podSelector: {}}}`})
	f.app("web", "")
	f.synced("web", commit)
	f.reports("web", argov1.RepeatedResourceWarning, "ConfigMap/@ns@/a")
	f.valueIs("a", "2")
	testenv.Eventually(t, func() error {
		written := describeRequests(slices.DeleteFunc(requests(), func(e controlplane.AuditEntry) bool { return e.Namespace != f.NS || e.Verb != "patch" || e.DryRun }))
		return testenv.Want(slices.Equal(written, []string{"patch networkpolicies", "patch configmaps", "patch deployments"}), "Argo CD's order, not %q", written)
	})
}

// Covers Application: spec.revisionHistoryLimit
func TestAPersonSyncsAndRollsBack(t *testing.T) {
	f := newFixture(t)
	approve := func(revision string) int64 {
		sync := f.outOfSync("web", revision).Status.Winch.Sync
		answer := f.send("web", meta.SyncRequest{Action: meta.ActionSync, Revision: sync.Revision, Digest: sync.Digest})
		f.Equal("refusal", answer.Refusal, "")
		f.synced("web", revision)
		return answer.Sync
	}
	first := f.commit(files{"old/all.yaml": configMap("a", "1")})
	f.app("web", `{syncPolicy: null, revisionHistoryLimit: 2, source: {repoURL: "@repo@", path: old}}`)
	f.Equal("health", f.outOfSync("web", first).Status.Health.Status, "Missing")
	f.Absent("ConfigMap", "a")
	earlier := approve(first)

	second := f.commit(files{"app/all.yaml": configMap("a", "2")})
	f.app("web", "{syncPolicy: null, revisionHistoryLimit: 2}")
	approve(second)
	f.Equal("refusal", f.send("web", meta.SyncRequest{Action: meta.ActionRollback, To: earlier}).Refusal, "")
	f.Becomes("ConfigMap", "a", "1", "data", "value")
	history := f.outOfSync("web", second).Status.History
	f.Equal("history", []any{len(history), history[1].Revision, history[1].Source.Path, history[1].InitiatedBy.Username}, []any{2, first, "old", "ann"})

	f.app("web", "")
	f.synced("web", second)
	f.valueIs("a", "2")
	if refusal := f.send("web", meta.SyncRequest{Action: meta.ActionRollback, To: earlier}).Refusal; !strings.Contains(refusal, "automated") {
		t.Fatalf("a rollback under automation got %q", refusal)
	}
}

// Server-side apply alone makes null of a map that loses its last key.
func TestAChildKeepsItsAutomationWhenItsOptionsLeaveGit(t *testing.T) {
	f := newFixture(t)
	tree := files{"app/all.yaml": configMap("a", "1"), "root/child.yaml": f.appManifest("child", "")}
	first := f.commit(tree)
	f.app("root", inFolder("root"))
	f.synced("child", first)
	tree["root/child.yaml"] = f.appManifest("child", "syncPolicy: {automated: {}}")
	f.synced("root", f.commit(tree))
	f.Equal("the child's automation", f.refresh("child").Spec.Automation(), &argov1.Automated{})
}

// Covers Application: spec.sourceHydrator
func TestABadSpecIsNamed(t *testing.T) {
	f := newFixture(t)
	f.commit(files{"app/all.yaml": configMap("a", "1")})
	for spec, cause := range map[string]string{
		"sourceHydrator: {drySource: {}}":                     "Unsupported: spec.sourceHydrator",
		"source: null":                                        "spec.source or spec.sources must be given",
		"syncPolicy: {retry: {backoff: {maxDuration: soon}}}": `spec.syncPolicy.retry.backoff.maxDuration must be a duration such as 30s, not "soon"`,
	} {
		f.app("web", spec)
		f.reports("web", argov1.InvalidSpecError, cause)
	}
	f.Absent("ConfigMap", "a")
}

func TestWorkFollowsChange(t *testing.T) {
	f := newFixture(t)
	controller := f.ownController()
	tree := files{"app/all.yaml": configMap("a", "1") + configMap("left", "1") + hookJob("skipped", "Skip"), "other": "1"}
	f.commit(tree)
	f.app("web", "syncPolicy: {automated: {selfHeal: true}}")
	f.Becomes("ConfigMap", "left", "1", "data", "value")
	tree["app/all.yaml"] = configMap("a", "1")
	f.outOfSync("web", f.commit(tree))
	f.refresh("web")

	requests := env.Requests(t, f.NS)
	tree["other"] = "2"
	revision := f.commit(tree)
	f.outOfSync("web", revision)
	var asked []string
	testenv.Eventually(t, func() error {
		asked = describeRequests(requests())
		return testenv.Want(len(asked) > 0, "the write of status in the audit log")
	})
	f.Equal("requests for a commit that changes nothing", asked, []string{"patch applications"})

	before := f.Exists("ConfigMap", "a").GetResourceVersion()
	controller.Kill()
	f.Must(controller.Restart(f.Context()))
	app := f.refresh("web")
	f.Equal("after a restart", []any{f.Exists("ConfigMap", "a").GetResourceVersion(), len(app.Status.History), statuses(app)},
		[]any{before, 2, []string{"ConfigMap/a Synced prune=false", "ConfigMap/left OutOfSync prune=true"}})

	requests = env.Requests(t, f.NS)
	f.edit("web", "metadata: {annotations: {"+argov1.RefreshAnnotation+": hard}}")
	testenv.Eventually(t, func() error {
		return testenv.Want(slices.Contains(describeRequests(requests()), "patch configmaps"), "a hard refresh to ask the server again")
	})
}

func describeRequests(entries []controlplane.AuditEntry) (lines []string) {
	for _, entry := range entries {
		if entry.Resource != "events" {
			lines = append(lines, entry.Verb+" "+entry.Resource)
		}
	}
	return lines
}

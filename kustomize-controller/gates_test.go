package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/events"
	"github.com/winchcd/winch/internal/eventserver"
	"github.com/winchcd/winch/internal/lifecycle"
)

// Covers Kustomization: spec.sync.mode
func TestManualModeAppliesOnlyWhatWasApproved(t *testing.T) {
	f := newFixture(t)
	c := f.ownController(flags())
	first := f.publishAs(f.tarball(files{"a.yaml": configMap("a", "1") + configMap("old", "1")}), func(artifact *meta.Artifact) {
		artifact.Metadata = map[string]string{meta.CommitAuthorKey: "Sam <sam@example.com>", meta.CommitSubjectKey: "Add a"}
	})
	f.kustomize("app", "sync: {mode: Manual}")
	f.failing("app", meta.AwaitingApprovalReason, first)
	f.lists("app", "Create a", "Create old")
	f.healthIs("app", meta.HealthMissing)
	f.Absent("ConfigMap", "a")
	f.granted("app", f.approval("app", first))
	op := f.ready("app", first).Status.Syncs[0]
	f.Equal("the record", []string{op.Approver, op.Artifact.Revision, op.Artifact.Author, op.Artifact.Subject}, []string{"jo", first, "Sam <sam@example.com>", "Add a"})

	unrelated := f.publish(files{"a.yaml": configMap("a", "1") + configMap("old", "1"), "README": ""})
	f.ready("app", unrelated)
	second := f.publish(files{"a.yaml": configMap("a", "2") + configMap("new", "2")})
	k := f.lists("app", "Update a /data/value", "Create new", "Prune old")
	f.Equal("while it waits", []any{k.Status.Sync.Status, lifecycle.IsReady(k), k.Status.LastAppliedRevision}, []any{meta.OutOfSync, true, unrelated})
	f.event(meta.AwaitingApprovalReason, second)
	feed := f.feed("app")
	feed.Await(meta.AwaitingApprovalReason, second).Advises(events.Info).Names(second, "Commit 3", author)

	// Healing goes back to what was approved, even when that must be rendered anew.
	f.Must(c.Restart(f.Context()))
	f.Patch("ConfigMap", "a", "anyone", "data: {value: hand}")
	f.Becomes("ConfigMap", "a", "1", "data", "value")

	shown := f.approval("app", second)
	third := f.publish(files{"a.yaml": configMap("a", "3")})
	f.approval("app", third)
	f.refused("app", shown, "look at the diff again")
	f.refused("app", meta.SyncRequest{Action: meta.ActionSync}, "must name the revision and the digest")
	f.valueIs("a", "1")
	f.granted("app", f.approval("app", third))
	f.ready("app", third)
	f.Absent("ConfigMap", "old", "new")
	f.syncsAre("app", "Manual Succeeded jo", "Manual Succeeded jo")
	feed.Await(meta.SyncRefusedReason).Advises(events.Error)
	// After the restart, nothing says whether a failure came before the wait.
	feed.Verdicts(eventserver.Status(first), eventserver.Status(unrelated), eventserver.Status(third), eventserver.Success(third))

	var audit []string
	for _, record := range f.auditLog(c) {
		audit = append(audit, fmt.Sprint(record["msg"], " ", record["approver"], " ", record["revision"] == third, " ", record["accepted"], " ", record["result"]))
	}
	for _, line := range []string{"Request answered jo false false <nil>", "Request answered jo true true <nil>", "Sync finished jo true <nil> Succeeded"} {
		f.Equal(fmt.Sprintf("%q in %q", line, audit), slices.Contains(audit, line), true)
	}
}

func TestWhenTheLastAppliedInputsAreGoneDriftIsOnlyReported(t *testing.T) {
	f := newFixture(t)
	c := f.ownController(flags())
	f.Apply(configMap("vars", "approved"))
	revision := f.publish(files{"a.yaml": configMap("a", "${value}")})
	f.kustomize("app", "{sync: {mode: Manual}, postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}]}}")
	f.granted("app", f.approval("app", revision))
	f.ready("app", revision)
	shown := f.approval("app", revision)
	f.Apply(configMap("vars", "unapproved"))
	f.lists("app", "Update a /data/value")
	f.refused("app", shown, "look at the diff again")

	f.Must(c.Restart(f.Context()))
	f.Remove("ConfigMap", "a")
	f.lists("app", "Create a")
	f.request("app")
	f.Absent("ConfigMap", "a")
}

func TestAnApprovalInGitDoesNotCount(t *testing.T) {
	f := newFixture(t)
	child := f.child("child", "path: child, sync: {mode: Manual}")
	tree := files{"parent/a.yaml": child, "child/a.yaml": configMap("a", "1")}
	f.kustomize("parent", "path: parent")
	approval := f.approval("child", f.publish(tree))
	tree["parent/a.yaml"] = strings.Replace(child, "labels:", fmt.Sprintf(
		`annotations: {note: applied, winch.dev/approver: jo, winch.dev/sync-request: '{"id": "1", "action": "Sync", "revision": %q, "digest": %q}'}, labels:`,
		approval.Revision, approval.Digest), 1)
	f.ready("parent", f.publish(tree))
	f.Equal("annotations", f.Exists("Kustomization", "child").GetAnnotations(), map[string]string{"note": "applied"})
	f.request("child")
	f.Absent("ConfigMap", "a")
}

func TestASyncCanBeLimitedToSomeObjects(t *testing.T) {
	f := newFixture(t)
	c := f.ownController(flags())
	first := f.publish(files{"a.yaml": configMap("a", "1") + configMap("b", "1") + configMap("x", "1") + configMap("y", "1")})
	f.kustomize("app", "sync: {mode: Manual}")
	f.granted("app", f.approval("app", first))
	f.ready("app", first)

	request := f.approval("app", f.publish(files{"a.yaml": configMap("a", "2") + configMap("b", "2") + hookJob("migrate", "PreSync", "")}))
	request.Resources = []string{f.Expand("@ns@_typo__ConfigMap")}
	f.refused("app", request, "typo")
	request.Resources = []string{f.Expand("@ns@_a__ConfigMap"), f.Expand("@ns@_x__ConfigMap")}
	f.granted("app", request)
	f.Equal("the applied revision", f.lists("app", "Update b /data/value", "Prune y").Status.LastAppliedRevision, first)
	f.Absent("ConfigMap", "x")
	f.Absent("Job", "migrate")

	f.Must(c.Restart(f.Context()))
	for name, value := range map[string]string{"a": "2", "b": "1", "y": "1"} {
		f.Patch("ConfigMap", name, "anyone", "data: {value: hand}")
		f.Becomes("ConfigMap", name, value, "data", "value")
	}
	f.Absent("ConfigMap", "x")
}

func TestARollbackHoldsUntilACommitChangesTheRender(t *testing.T) {
	f := newFixture(t)
	c := f.ownController(flags())
	f.kustomize("app", "")
	good := f.publish(files{"a.yaml": configMap("a", "good")})
	f.ready("app", good)
	bad := configMap("a", "bad") + configMap("extra", "bad")
	regretted := f.publish(files{"a.yaml": bad})
	f.ready("app", regretted)
	feed := f.feed("app")
	feed.Verdicts(eventserver.Status(good), eventserver.Status(regretted))
	f.Must(c.Restart(f.Context()))

	f.refused("app", meta.SyncRequest{Action: meta.ActionRollback, To: 9}, "no sync 9")
	f.granted("app", meta.SyncRequest{Action: meta.ActionRollback, To: 1})
	f.ready("app", good)
	f.valueIs("a", "good")
	f.lists("app", "Update a /data/value", "Create extra")

	unrelated := f.publish(files{"a.yaml": bad, "README": ""})
	f.noted("app", meta.SyncPendingCondition, meta.RolledBackReason, good, unrelated)
	broken := f.publish(files{"a.yaml": "kind: [broken"})
	f.failing("app", kustomizev1.BuildFailedReason)
	feed.Await(meta.RolledBackReason, "Rolling back").Advises(events.Info).Names(good, "Commit 1", author)
	feed.Verdicts(eventserver.Failure(broken))
	f.Must(c.Restart(f.Context()))
	f.Patch("ConfigMap", "a", "anyone", "data: {value: hand}")
	f.Becomes("ConfigMap", "a", "good", "data", "value")

	k := f.ready("app", f.publish(files{"a.yaml": configMap("a", "fixed")}))
	f.valueIs("a", "fixed")
	f.Equal("the hold and its condition", []any{k.Status.Rollback == nil, len(k.Status.Conditions)}, []any{true, 1})
	f.syncsAre("app", "Auto Succeeded", "Rollback Succeeded jo", "Auto Succeeded", "Auto Succeeded")
	feed.Verdicts(eventserver.Status(k.Status.LastAppliedRevision), eventserver.Success(k.Status.LastAppliedRevision))
}

// Covers Kustomization: spec.sync.rollbackOnFailure
func TestAFailedHealthCheckRollsBack(t *testing.T) {
	f := newFixture(t)
	image := []string{"spec", "template", "spec", "containers", "0", "image"}
	good := f.publish(files{"a.yaml": deployment("web", "good")})
	f.kustomize("app", "{wait: true, sync: {rollbackOnFailure: true}}")
	f.awaitingHealth("app", good)
	f.RollOut("web", 1)
	f.ready("app", good)

	bad := f.publish(files{"a.yaml": deployment("web", "bad")})
	f.awaitingHealth("app", bad)
	f.SetStatus("Deployment", "web", `observedGeneration: 2, conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]`)
	f.Becomes("Deployment", "web", "good", image...)
	f.RollOut("web", 1)
	k := f.failing("app", meta.RolledBackReason, "rolled back to revision "+good, bad, "deadline")
	f.Equal("what runs", []any{k.Status.LastAppliedRevision, k.Status.Health.Status}, []any{good, meta.Healthy})
	f.syncsAre("app", "AutoRollback Succeeded", "Auto Failed", "Auto Succeeded")
	feed := f.feed("app")
	feed.Await(meta.HealthCheckFailedReason).Names(bad, "Commit 2", author)
	feed.Await(meta.RolledBackReason, "Rolling back").Advises(events.Info)
	feed.Await(meta.RolledBackReason, "rolled back").Advises(events.Error)
	f.request("app")

	fixed := f.publish(files{"a.yaml": deployment("web", "fixed")})
	f.awaitingHealth("app", fixed)
	f.RollOut("web", 1)
	f.ready("app", fixed)
	feed.Verdicts(eventserver.Status(good), eventserver.Failure(bad), eventserver.Status(fixed), eventserver.Success(fixed))
}

func TestTheHistoryKeepsTheLastSuccessHoweverManyFail(t *testing.T) {
	f := newFixture(t)
	f.kustomize("app", "")
	good := f.publish(configMaps("a"))
	f.ready("app", good)
	var k *kustomization
	for i := range 11 {
		f.publish(configMaps(fmt.Sprint("Invalid_", i)))
		k = f.failing("app", kustomizev1.ReconciliationFailedReason, fmt.Sprintf("Invalid_%d ", i))
	}
	f.Equal("the history", []any{len(k.Status.Syncs), k.Status.Syncs[0].ID, k.Status.Syncs[9].Artifact.Revision}, []any{10, int64(12), good})
}

// Covers Kustomization: spec.sync.windows[].kind, spec.sync.windows[].schedule, spec.sync.windows[].duration
// Covers Kustomization: spec.sync.windows[].timeZone, spec.sync.windows[].manualSync
func TestWindowsSayWhenASyncMayStart(t *testing.T) {
	f := newFixture(t)
	tokyo := time.FixedZone("Asia/Tokyo", 9*60*60)
	opens := time.Now().Add(3 * time.Hour).Truncate(time.Hour).In(tokyo)
	allow := fmt.Sprintf("sync: {windows: [{kind: Allow, schedule: '0 %d * * *', duration: 1h, timeZone: Asia/Tokyo", opens.Hour())
	first := f.publish(files{"a.yaml": configMap("a", "1")})
	f.kustomize("app", allow+"}]}")
	k := f.failing("app", meta.WindowClosedReason, opens.UTC().Format(time.RFC3339))
	f.Equal("the next window", k.Status.Sync.NextWindow.Unix(), opens.Unix())
	f.refused("app", f.approval("app", first), "blocks manual syncs")
	f.Absent("ConfigMap", "a")

	f.kustomize("app", allow+", manualSync: true}]}")
	f.failing("app", meta.WindowClosedReason)
	f.granted("app", f.approval("app", first))
	f.ready("app", first)

	second := f.publish(files{"a.yaml": configMap("a", "2")})
	f.kustomize("app", "sync: {windows: [{kind: Deny, schedule: '61 * * * *', duration: 1h}]}")
	f.failing("app", meta.InvalidWindowReason, "spec.sync.windows[0].schedule")
	f.valueIs("a", "1")

	// This freeze began at the last full hour and ends in a few seconds, with nothing but the clock to say so.
	began := time.Now().UTC().Add(-time.Minute).Truncate(time.Hour)
	f.kustomize("app", fmt.Sprintf("sync: {windows: [{kind: Deny, schedule: '0 %d * * *', duration: %s}]}", began.Hour(), time.Since(began).Round(time.Second)+3*time.Second))
	k = f.ready("app", second)
	f.Equal("waited for the end of the freeze", k.Status.Syncs[0].StartedAt.After(k.Status.Syncs[1].StartedAt.Add(time.Second)), true)
}

// Covers Kustomization: spec.jsonnet.entrypoint, spec.jsonnet.libs, spec.jsonnet.extVars, spec.jsonnet.tlas
func TestJsonnetIsARenderer(t *testing.T) {
	f := newFixture(t)
	tree := func(fromLib string) files {
		return files{
			"app/prod.jsonnet": `function(name) [{apiVersion: 'v1', kind: 'ConfigMap', metadata: {name: name},
				data: {value: std.extVar('env') + ' ' + (import 'lib.libsonnet')}}]`,
			"vendor/lib.libsonnet": fromLib,
		}
	}
	f.kustomize("app", "{path: app, targetNamespace: '@ns@', jsonnet: {entrypoint: prod.jsonnet, libs: [../vendor], extVars: {env: prod}, tlas: {name: out}}}")
	for _, value := range []string{"one", "two"} {
		f.ready("app", f.publish(tree("'"+value+"'")))
		f.valueIs("out", "prod "+value)
	}
	f.publish(tree("importstr '../../outside'"))
	f.failing("app", kustomizev1.BuildFailedReason, "outside")
	f.valueIs("out", "prod two")
}

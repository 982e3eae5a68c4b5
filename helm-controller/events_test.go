package main

import (
	"crypto/sha256"
	"fmt"
	"testing"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/events"
	"github.com/winchcd/winch/internal/eventserver"
)

const author = "Ann <ann@example.com>"

// commit publishes a version of the chart as packaged from Git, and returns the commit's revision.
func (f *fixture) commit(version string) string {
	f.Helper()
	revision := fmt.Sprintf("main@sha1:%.20x", sha256.Sum256([]byte(version)))
	f.publish("HelmChart", "chart", "app", version, "", fmt.Sprintf("%s: %q, %s: Release %s, %s: %q",
		meta.OriginRevisionKey, revision, meta.CommitSubjectKey, version, meta.CommitAuthorKey, author))
	return revision
}

// failsAt is a spec under which one version of the chart is unhealthy.
func failsAt(version string) string {
	return `healthCheckExprs: [{apiVersion: v1, kind: ConfigMap, failed: "data.version == '` + version + `'", current: "true"}]`
}

func TestARemediatedCommitIsBlamedAndTheOneBeforeIsNot(t *testing.T) {
	f := newFixture(t)
	feed, good := f.feed("app"), f.commit("1.1.0")
	f.release("app", failsAt("1.2.0"), "values: {versioned: true}, upgrade: {remediation: {remediateLastFailure: true}}")
	feed.Await(helmv2.InstallSucceededReason).Names("1.1.0", "Release 1.1.0", author)

	bad := f.commit("1.2.0")
	feed.Await(helmv2.UpgradeFailedReason).Names("1.2.0", "Release 1.2.0", author)
	feed.Await(helmv2.RollbackSucceededReason).Advises(events.Info)
	feed.Await(helmv2.RetriesExceededReason).Names("1.2.0", "Release 1.2.0", author)
	f.request("app")

	// Taking the commit back needs no action.
	f.commit("1.1.0")
	feed.Verdicts(eventserver.Success(good), eventserver.Failure(bad), eventserver.Success(good))
	f.ready("app", 3)
	f.request("app")

	f.commit("1.2.0")
	feed.Verdicts(eventserver.Failure(bad))
	f.failing("app", helmv2.RetriesExceededReason)
	f.remove("HelmRelease", "app")
	feed.Await(meta.DeletedReason)
	feed.Verdicts(eventserver.Success(""))
}

func TestAFailureBeforeAnyActionIsAnsweredAfterARestart(t *testing.T) {
	f := newFixture(t)
	c, feed, first := f.ownController(), f.feed("app"), f.commit("1.1.0")
	f.release("app")
	f.ready("app", 1)
	f.release("app", "valuesFrom: [{kind: Secret, name: missing}]")
	f.failing("app", helmv2.ValuesErrorReason)
	feed.Await(helmv2.ValuesErrorReason).Names("1.1.0", "Release 1.1.0", author)
	c.Kill()
	f.release("app")
	f.Must(c.Restart(f.Context()))
	f.ready("app", 1)
	f.request("app")

	second := f.commit("1.2.0")
	feed.Verdicts(eventserver.Success(first), eventserver.Failure(first), eventserver.Success(first), eventserver.Success(second))
}

func TestAReleaseSucceedsOnlyOnceItIsTested(t *testing.T) {
	f := newFixture(t)
	feed, first := f.feed("app"), f.commit("1.1.0")
	f.release("app", "values: {test: one}, test: {enable: true}")
	feed.Await(helmv2.InstallSucceededReason).Advises(events.Info)
	f.finishJob("one", false)
	feed.Await(helmv2.TestFailedReason).Names("1.1.0", "Release 1.1.0", author)
	f.failing("app", helmv2.RetriesExceededReason)
	f.release("app", "values: {test: two}, test: {enable: true}")
	f.finishJob("two", true)
	feed.Await(helmv2.TestSucceededReason).Names("1.1.0", "Release 1.1.0", author)
	feed.Verdicts(eventserver.Failure(first), eventserver.Success(first))
}

func TestNoVerdictIsGivenWhileAReleaseIsHeld(t *testing.T) {
	f := newFixture(t)
	const manual = "sync: {mode: Manual}, driftDetection: {mode: enabled}"
	feed, first := f.feed("app"), f.commit("1.1.0")
	f.release("app", "driftDetection: {mode: enabled}")
	installed := f.ready("app", 1).Status.Syncs[0]
	f.release("app", manual)
	f.ready("app", 1)
	second := f.commit("1.2.0")
	feed.Await(meta.AwaitingApprovalReason).Advises(events.Info).Names("1.2.0", "Release 1.2.0", author)

	// Healing what is live fails, which is no fault of the commit that waits.
	f.patch("ConfigMap", "app", "{immutable: true, data: {value: edited}}")
	feed.Await(helmv2.StateErrorReason).Advises(events.Error)
	f.Must(env.Client.Delete(f.Context(), f.Ref("ConfigMap", "app")))
	f.ready("app", 1)
	f.Equal("the refusal", f.ask("app", approvalOf(f.request("app"))), "")
	f.ready("app", 2)
	feed.Verdicts(eventserver.Success(first), eventserver.Success(second))

	f.Equal("the refusal", f.ask("app", meta.SyncRequest{Action: meta.ActionRollback, To: installed.ID}), "")
	feed.Await(helmv2.RollbackSucceededReason).Advises(events.Info).Names("1.1.0", "Release 1.1.0", author)
	feed.Await(meta.RolledBackReason).Advises(events.Info)
	f.request("app")
	f.release("app", "sync: {selfHeal: true}")
	feed.Await(meta.UnsupportedReason).Advises(events.Error)
	f.release("app")
	third := f.commit("1.3.0")
	feed.Verdicts(eventserver.Success(third))
}

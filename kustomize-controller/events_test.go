package main

import (
	"testing"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/events"
	"github.com/winchcd/winch/internal/eventserver"
	"github.com/winchcd/winch/internal/testenv"
)

var unbuildable = files{"a.yaml": "kind: [broken"}

func TestEveryFailureIsAnsweredOnce(t *testing.T) {
	f := newFixture(t)
	c, feed := f.ownController(flags()), f.feed("app")
	good := f.publish(configMaps("a"))
	f.kustomize("app", "")
	succeeded := feed.Await(kustomizev1.ReconciliationSucceededReason).Names(good, "Commit 1", author)
	f.Equal("the sender", succeeded.ReportingController, "kustomize-controller")

	bad := f.publish(unbuildable)
	feed.Await(kustomizev1.BuildFailedReason).Names(bad, "Commit 2", author)
	reverted := f.publish(configMaps("a"))
	feed.Verdicts(eventserver.Status(good), eventserver.Failure(bad), eventserver.Status(reverted), eventserver.Success(reverted))
	feed.Await(kustomizev1.ReconciliationSucceededReason, "Applied revision").Names(reverted, "Commit 3", author)
	f.request("app")
	feed.Verdicts(eventserver.Status(reverted))

	// The new process never sees it fail.
	f.kustomize("app", "path: missing")
	f.failing("app", meta.ArtifactFailedReason)
	feed.Verdicts(eventserver.Failure(reverted))
	c.Kill()
	f.kustomize("app", "")
	f.Must(c.Restart(f.Context()))
	feed.Verdicts(eventserver.Status(reverted), eventserver.Success(reverted))
	f.ready("app", reverted)
	f.Must(c.Restart(f.Context()))
	f.request("app")
	feed.Verdicts(eventserver.Status(reverted))

	bad = f.publish(unbuildable)
	feed.Verdicts(eventserver.Failure(bad))
	f.Remove("Kustomization", "app")
	feed.Await(meta.DeletedReason)
	feed.Verdicts(eventserver.Success(""))
}

func TestARestartDuringTheFixLosesNoRecovery(t *testing.T) {
	f := newFixture(t)
	c, feed := f.ownController(flags()), f.feed("app")
	bad := f.publish(unbuildable)
	f.kustomize("app", "wait: true")
	feed.Verdicts(eventserver.Failure(bad))
	fixed := f.publish(files{"a.yaml": deployment("web", "web:1")})
	f.awaitingHealth("app", fixed)
	f.Must(c.Restart(f.Context()))
	f.RollOut("web", 1)
	feed.Verdicts(eventserver.Status(fixed), eventserver.Success(fixed))
}

func TestACommitThatAwaitsApprovalGetsNoVerdict(t *testing.T) {
	f := newFixture(t)
	c, feed := f.ownController(flags()), f.feed("app")
	live := f.publish(files{"a.yaml": deployment("web", "web:1")})
	f.kustomize("app", "{wait: true, sync: {mode: Manual}}")
	f.granted("app", f.approval("app", live))
	f.awaitingHealth("app", live)
	f.RollOut("web", 1)
	f.ready("app", live)

	next := f.publish(files{"a.yaml": deployment("web", "web:1") + configMap("a", "1")})
	feed.Await(meta.AwaitingApprovalReason, next)
	f.SetStatus("Deployment", "web", `conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]`)
	feed.Await(meta.HealthCheckFailedReason).Names(live, "Commit 1", author).Advises(events.Error)
	f.failing("app", meta.HealthCheckFailedReason)
	f.RollOut("web", 1)
	f.ready("app", live)

	f.kustomize("app", "{wait: true, sync: {mode: Manual}, kubeConfig: {secretRef: {name: missing}}}")
	feed.Await(kustomizev1.ReconciliationFailedReason, "missing").Advises(events.Error)
	f.kustomize("app", "{wait: true, sync: {mode: Manual}}")
	f.ready("app", live)

	f.Must(c.Restart(f.Context()))
	f.request("app")
	f.granted("app", f.approval("app", next))
	feed.Verdicts(eventserver.Status(live), eventserver.Status(next), eventserver.Success(next))
}

func TestAFailedDeletionBlamesNoCommit(t *testing.T) {
	f := newFixture(t)
	c, feed, live := f.ownController(flags()), f.feed("app"), f.publish(configMaps("a"))
	f.kustomize("app", "")
	f.ready("app", live)
	feed.Verdicts(eventserver.Status(live))
	c.Kill()
	f.kustomize("app", "serviceAccountName: gone")
	f.Remove("Kustomization", "app")
	f.Must(c.Restart(f.Context()))
	feed.Await(kustomizev1.PruneFailedReason, "left in place").Advises(events.Error)
	feed.Await(meta.DeletedReason)
	feed.Verdicts(eventserver.Success(""))
}

func TestEventsOutlastAnOutageWithoutHoldingUpTheWork(t *testing.T) {
	f := newFixture(t)
	server := eventserver.Start()
	t.Cleanup(server.Close)
	f.ownController(flags(server.Flag()))
	feed := server.Feed(t, kustomizev1.KustomizationKind, f.NS, "app")
	f.kustomize("app", "")
	for _, outage := range []eventserver.Mode{eventserver.Refusing, eventserver.Dropping, eventserver.Hanging} {
		server.Set(outage)
		bad := f.publish(unbuildable)
		f.failing("app", kustomizev1.BuildFailedReason)
		testenv.Eventually(t, func() error { return testenv.Want(server.Missed() > 0, "an attempt at delivery") })
		good := f.publish(configMaps("a"))
		f.ready("app", good)
		server.Set(eventserver.Up)
		feed.Verdicts(eventserver.Failure(bad), eventserver.Status(good), eventserver.Success(good))
	}
}

package reconciler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/events"
	"github.com/winchcd/winch/internal/helm/decide"
	"github.com/winchcd/winch/internal/helm/release"
	"github.com/winchcd/winch/internal/lifecycle"
)

func nameOf(snapshot helmv2.Snapshot) string {
	return fmt.Sprintf("%s/%s.v%d", snapshot.Namespace, snapshot.Name, snapshot.Version)
}

// outcomeOf returns a reason such as UpgradeFailed, and the start of its message.
func outcomeOf(verb release.Verb, succeeded bool, name, chart, version string) (reason, message string) {
	result := "Failed"
	if succeeded {
		result = "Succeeded"
	}
	reason = strings.ToUpper(string(verb[:1])) + string(verb[1:]) + result
	message = fmt.Sprintf("Helm %s %s for release %s", verb, strings.ToLower(result), name)
	if chart != "" {
		message += fmt.Sprintf(" with chart %s@%s", chart, version)
	}
	return reason, message
}

func (w *work) describe(op *operation) (reason, message string) {
	verb, place := verbs[op.action], w.state.target.settings.place
	switch name := place.Namespace + "/" + place.Name; {
	case op.revision != nil:
		reason, message = outcomeOf(verb, op.err == nil, nameOf(op.revision.Snapshot), op.revision.ChartName, op.revision.ChartVersion)
	case op.action == decide.Install || op.action == decide.Upgrade:
		reason, message = outcomeOf(verb, op.err == nil, name, op.desired.ChartName, op.desired.ChartVersion)
	default:
		reason, message = outcomeOf(verb, op.err == nil, name, "", "")
	}
	if op.err != nil {
		message += ": " + op.err.Error()
	}
	if op.desired != nil {
		message = op.desired.Secrets.Text(message)
	}
	return reason, message
}

// removals are what the history calls the actions that remove a revision, and make none.
var removals = map[decide.Action]helmv2.Action{decide.Uninstall: helmv2.ActionUninstallRemediation, decide.Move: helmv2.ActionUninstall}

// collect puts the result of the action that has ended in status.
func (w *work) collect(ctx context.Context) {
	op, status := w.state.operation, &w.hr.Status
	w.state.operation, w.state.preview = nil, nil
	reason, message := w.describe(op)
	var snapshot *helmv2.Snapshot
	// It is not the pass's metadata, since what fails after a remedy is still the desired release.
	var about map[string]string
	if op.revision != nil {
		if op.predecessor != nil {
			status.History = []helmv2.Snapshot{*op.predecessor}
		}
		snapshot = w.record(op.revision)
		snapshot.Action = cmp.Or(removals[op.action], snapshot.Action)
		var chart meta.ArtifactReference
		if sync := w.delivery.Latest(); sync != nil && (isAttempt(op.action) || op.action == decide.Return) {
			chart = sync.Artifact
		}
		about = eventMetadata(snapshot, chart)
	}
	if op.cancelled != nil {
		w.pass.Event(events.Event{Severity: events.Info, Reason: meta.HealthCheckCanceledReason, Metadata: about,
			Message: fmt.Sprintf("Stopped the Helm %s, because %s", verbs[op.action], op.cancelled)})
		return
	}
	severity := events.Info
	if op.err != nil {
		severity = events.Error
	}
	log.FromContext(ctx).Info(message, "took", op.took.Round(time.Millisecond).String())
	// A failure that left the release alone is the pass's own, and gets its event as such.
	if op.err == nil || snapshot != nil {
		// A remedy is no verdict on the chart, and nor is a release whose tests are still to come.
		untested := op.err == nil && op.action != decide.Test && w.attempts().TestsEnabled
		w.pass.Event(events.Event{Severity: severity, Reason: reason, Message: message, Metadata: about, Advisory: !isAttempt(op.action) || untested})
	}
	w.settle(ctx, op, snapshot, reason, message)
}

func (w *work) settle(ctx context.Context, op *operation, snapshot *helmv2.Snapshot, reason, message string) {
	status, failed := &w.hr.Status, op.err != nil
	outcome := metav1.ConditionTrue
	if failed {
		outcome = metav1.ConditionFalse
	}
	switch op.action {
	case decide.Install, decide.Upgrade:
		w.pass.SetCondition(helmv2.ReleasedCondition, outcome, reason, message)
		status.LastAttemptedReleaseActionDuration = &metav1.Duration{Duration: op.took.Round(time.Millisecond)}
	case decide.Test:
		w.pass.SetCondition(helmv2.TestSuccessCondition, outcome, reason, message)
		if snapshot != nil {
			snapshot.TestHooks = cmp.Or(op.revision.TestHooks, &map[string]helmv2.TestResult{})
			failed = decide.TestFailed(*snapshot) && !w.attempts().Last().IgnoreTests
		}
	case decide.Rollback, decide.Uninstall:
		w.pass.SetCondition(helmv2.RemediatedCondition, outcome, reason, message)
	case decide.Return:
		w.pass.RemoveCondition(helmv2.RemediatedCondition, helmv2.TestSuccessCondition)
		w.pass.SetCondition(helmv2.ReleasedCondition, outcome, reason, message)
		w.finishSync(ctx, !failed, reason, message)
		return
	case decide.Move:
		if !failed {
			w.forgetRelease()
		}
	}
	if failed {
		w.fail(ctx, op, snapshot != nil, reason, message)
	}
}

// isAttempt reports whether an action tries out the desired release.
func isAttempt(action decide.Action) bool {
	return action == decide.Install || action == decide.Upgrade || action == decide.Test
}

// fail counts a failure, and puts the next attempt off.
func (w *work) fail(ctx context.Context, op *operation, touched bool, reason, message string) {
	status, s := &w.hr.Status, &w.state.setback
	status.Failures++
	s.err, s.pause = nil, min(max(2*s.pause, w.Options.MinRetryDelay), w.Options.MaxRetryDelay)
	s.until = time.Now().Add(s.pause)
	attempt := isAttempt(op.action)
	if attempt || op.action == decide.Move {
		w.finishSync(ctx, false, reason, message)
	}
	switch {
	case !touched || (!attempt && op.action != decide.Rollback):
		s.err = lifecycle.Fail(reason, errors.New(message))
	case !attempt:
	case w.attempts().Upgraded:
		status.UpgradeFailures++
	default:
		status.InstallFailures++
	}
	if touched && attempt && w.attempts().Last().RetryOnly {
		s.until = time.Now().Add(w.retryInterval())
	}
}

// finishSync ends the running sync, if there is one.
func (w *work) finishSync(ctx context.Context, succeeded bool, reason, message string) {
	op := w.delivery.Latest()
	if op == nil || op.Result != meta.ResultRunning {
		return
	}
	if !succeeded {
		w.delivery.Finish(ctx, op, meta.ResultFailed, reason, message)
		return
	}
	op.Release, op.Applied = w.hr.Status.History[0].Version, meta.AppliedFully
	w.delivery.Finish(ctx, op, meta.ResultSucceeded, "", "")
}

// forgetRelease drops what status says of a release that has been moved away from.
func (w *work) forgetRelease() {
	status := &w.hr.Status
	status.History, status.StorageNamespace, status.LastAttemptedRelease, status.Inventory = nil, "", "", nil
	for i := range status.Syncs {
		status.Syncs[i].Release = 0
	}
	w.pass.RemoveCondition(helmv2.ReleasedCondition, helmv2.TestSuccessCondition, helmv2.RemediatedCondition, helmv2.DriftedCondition)
}

func eventMetadata(snapshot *helmv2.Snapshot, chart meta.ArtifactReference) map[string]string {
	metadata := events.About(chart)
	metadata[events.RevisionKey], metadata[events.TokenKey] = snapshot.ChartVersion, snapshot.ConfigDigest
	metadata["app-version"], metadata["oci-digest"] = snapshot.AppVersion, snapshot.OCIDigest
	return metadata
}

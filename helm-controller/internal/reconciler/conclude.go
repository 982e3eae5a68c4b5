package reconciler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/apply"
	"github.com/winchcd/winch/internal/delivery"
	"github.com/winchcd/winch/internal/helm/decide"
	"github.com/winchcd/winch/internal/helm/release"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/text"
)

// longestPreview bounds a render that holds a worker.
const longestPreview = 30 * time.Second

// host implements delivery.Host.
type host struct{ *pass }

func (h host) Unwatched() map[string]error { return delivery.UnwatchedRefs(h.Refs) }

// conclude looks at the release's objects, and says how things stand. err is what stopped the actions, if anything.
func (w *work) conclude(ctx context.Context, observed decide.State, err error) (lifecycle.Outcome, error) {
	inStep := err == nil && observed.Stored == decide.Deployed && w.pending.Reason == "" && !observed.Held && observed.Current
	if inStep {
		w.confirm(ctx)
	} else if observed.Held {
		err = cmp.Or(err, w.hold())
	}
	if observed.Returning && observed.Stored == decide.Absent {
		w.finishSync(ctx, false, helmv2.RollbackFailedReason, "the release no longer exists")
	}
	crds, keepErr := w.keep(ctx, observed)
	if w.pending.Reason != "" && w.desired != nil {
		err = cmp.Or(err, w.compare(ctx))
	}
	// A failure to keep what is released is no fault of the chart that is held back.
	w.pass.Advisory = err == nil && w.pending.Reason != ""
	if err = cmp.Or(err, keepErr, w.failure()); err == nil && (observed.Stored != decide.Deployed || observed.Foreign) {
		err = lifecycle.Wait(cmp.Or(w.pending.Reason, meta.ProgressingReason), errors.New(cmp.Or(w.pending.Message, "nothing is released yet")), w.interval())
	}
	outcome, err := w.delivery.End(ctx, w.pending, crds, observed.Stored == decide.Failed, err)
	w.pass.Unverified = outcome.Unverified
	delivery.SetNotes(w.pass, delivery.Outcome{SyncPending: w.pending})
	if err != nil {
		return lifecycle.Outcome{}, err
	}
	summary := cmp.Or(w.summary(), &metav1.Condition{Reason: meta.SucceededReason, Message: "The release is deployed"})
	return lifecycle.Outcome{Reason: summary.Reason, Message: summary.Message, RequeueAfter: outcome.Next}, nil
}

// confirm records that the release is the desired one, whichever way it came to be.
func (w *work) confirm(ctx context.Context) {
	status, newest := &w.hr.Status, w.hr.Status.History[0]
	status.ObservedPostRenderersDigest, status.ObservedCommonMetadataDigest = w.desired.PostRenderersDigest, w.desired.CommonMetadataDigest
	w.state.setback = setback{}
	verb := release.Upgrade
	if newest.Action == helmv2.ActionInstall || (newest.Action == "" && newest.Version == 1) {
		verb = release.Install
	}
	reason, message := outcomeOf(verb, true, nameOf(newest), newest.ChartName, newest.ChartVersion)
	w.pass.SetCondition(helmv2.ReleasedCondition, metav1.ConditionTrue, reason, message)
	w.pass.RemoveCondition(helmv2.RemediatedCondition)
	if tested := apimeta.FindStatusCondition(status.Conditions, helmv2.TestSuccessCondition); tested != nil && w.attempts().TestsEnabled {
		w.pass.SetCondition(tested.Type, tested.Status, tested.Reason, tested.Message)
	} else {
		w.pass.RemoveCondition(helmv2.TestSuccessCondition)
	}
	if !w.delivery.Begun() || w.delivery.Latest().Result != meta.ResultSucceeded {
		w.delivery.Start(ctx)
		w.finishSync(ctx, true, "", "")
		w.resetCounts()
	}
}

// hold says why nothing is done. After a termination, the release is not Ready.
func (w *work) hold() error {
	w.state.forced = false
	if hold := w.hr.Status.Rollback; hold != nil {
		w.pending = delivery.Note{Reason: meta.RolledBackReason, Message: fmt.Sprintf(
			"Held at chart version %s until the chart or the values change, or 'winch sync' ends the hold", hold.Artifact.Revision)}
		return nil
	}
	op := w.delivery.Latest()
	return lifecycle.Retry(op.Reason, errors.New(op.Message), w.interval())
}

// summary returns the condition that Ready copies, or nil.
func (w *work) summary() *metav1.Condition {
	for _, name := range []string{helmv2.RemediatedCondition, helmv2.TestSuccessCondition, helmv2.ReleasedCondition} {
		found := apimeta.FindStatusCondition(w.hr.Status.Conditions, name)
		if found != nil && (name != helmv2.TestSuccessCondition || !w.attempts().Last().IgnoreTests) {
			return found
		}
	}
	return nil
}

// failure returns the last action's failure, or its remedy, as the reason not to be Ready.
func (w *work) failure() error {
	found := w.summary()
	if found == nil || (found.Status == metav1.ConditionTrue && found.Type != helmv2.RemediatedCondition) {
		return nil
	}
	message := found.Message
	if cause := w.lastFailure(); found.Type == helmv2.RemediatedCondition && cause != "" {
		message += ", after: " + cause
	}
	return lifecycle.Wait(found.Reason, errors.New(message), w.interval())
}

// keep detects drift from the newest revision, and undoes it if asked. It returns the chart's CRDs.
func (w *work) keep(ctx context.Context, observed decide.State) (inventory.Set, error) {
	mode := driftDetectionOf(w.hr).Mode
	if mode != helmv2.DriftEnabled && mode != helmv2.DriftWarn {
		w.pass.RemoveCondition(helmv2.DriftedCondition)
	}
	var objects release.Objects
	digest, how := "", apply.Observe
	if w.stored != nil && observed.Stored != decide.Absent && !observed.Foreign {
		var err error
		if objects, err = w.state.target.Objects(ctx, w.stored.Version); err != nil {
			return nil, lifecycle.Fail(helmv2.StateErrorReason, err)
		}
	}
	if observed.Stored == decide.Deployed {
		if observed.Current && !observed.Moved {
			digest = w.desired.Digest
		}
		if mode == helmv2.DriftEnabled || w.approved {
			how = apply.Heal
		} else if mode != helmv2.DriftDisabled {
			how = apply.Detect
		}
	}
	drift, err := w.delivery.Keep(ctx, delivery.NewRender(meta.ArtifactReference{}, digest, objects.Manifests, objects.Secrets), how)
	if err != nil {
		return objects.CRDs, lifecycle.Fail(helmv2.StateErrorReason, fmt.Errorf("comparing the cluster with the release: %w", err))
	}
	if how != apply.Observe && (mode == helmv2.DriftEnabled || mode == helmv2.DriftWarn) {
		w.noteDrift(drift)
	}
	return objects.CRDs, nil
}

func (w *work) noteDrift(drift []apply.Difference) {
	var names []string
	for _, d := range drift {
		if !d.Healed {
			names = append(names, d.ID.String())
		}
	}
	if slices.Sort(names); len(names) > 0 {
		w.pass.SetCondition(helmv2.DriftedCondition, metav1.ConditionTrue, meta.DriftDetectedReason, "These differ from the release: "+text.List(names, ", "))
	} else {
		w.pass.SetCondition(helmv2.DriftedCondition, metav1.ConditionFalse, helmv2.NoDriftDetectedReason, "The cluster matches the release")
	}
}

// compare renders what is held back, once, so that status can say what it would change.
func (w *work) compare(ctx context.Context) error {
	s := w.state
	if s.preview == nil || s.preview.Digest != w.desired.Digest {
		if s.previewErr != nil && s.previewOf == w.desired.Digest && !w.pass.FromScratch && time.Since(s.previewAt) < w.interval()/2 {
			return s.previewErr
		}
		ctx, cancel := context.WithTimeout(ctx, min(w.hr.Timeout(nil), longestPreview))
		defer cancel()
		objects, err := s.target.Preview(ctx, w.desired.Request, release.OptionsFor(w.hr, release.Upgrade, w.Gates[gateHelm3Defaults]))
		if s.previewOf, s.previewAt, s.previewErr = w.desired.Digest, time.Now(), nil; err != nil {
			s.previewErr = lifecycle.Retry(helmv2.UpgradeFailedReason, fmt.Errorf("the pending release cannot be rendered: %w", err), w.interval())
			return s.previewErr
		}
		objects.Secrets.Merge(w.desired.Secrets)
		s.preview = delivery.NewRender(w.desired.Artifact, w.desired.Digest, objects.Manifests, objects.Secrets)
	}
	w.delivery.Compare(s.preview)
	return nil
}

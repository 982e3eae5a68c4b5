package reconciler

import (
	"cmp"
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/helm/decide"
	"github.com/winchcd/winch/internal/helm/release"
	"github.com/winchcd/winch/internal/lifecycle"
)

const defaultRetryInterval = 5 * time.Minute

func (w *work) attempts() decide.State { return decide.AttemptsOf(w.hr, w.Gates[gateRetryOnFailure]) }

// retryInterval is the pause of RetryOnFailure after the last attempt.
func (w *work) retryInterval() time.Duration {
	strategy := cmp.Or(w.hr.Spec.Install, &helmv2.Install{}).Strategy
	if w.attempts().Upgraded {
		strategy = cmp.Or(w.hr.Spec.Upgrade, &helmv2.Upgrade{}).Strategy
	}
	return max(cmp.Or(cmp.Or(strategy, &helmv2.Strategy{}).RetryInterval, &metav1.Duration{Duration: defaultRetryInterval}).Duration, time.Second)
}

// readStorage finds the newest revision, and has the history follow it if it is this HelmRelease's.
func (w *work) readStorage(ctx context.Context) (err error) {
	if w.stored, err = w.state.target.Latest(ctx); err != nil {
		return lifecycle.Fail(helmv2.StateErrorReason, fmt.Errorf("reading the release: %w", err))
	}
	w.foreign = w.stored != nil && !w.stored.MadeBy(w.hr)
	if w.stored != nil && !w.foreign {
		w.record(w.stored)
		w.hr.Status.StorageNamespace = w.state.target.settings.place.StorageNamespace
	}
	return nil
}

// observe returns all that decides the next action.
func (w *work) observe(ctx context.Context) (decide.State, error) {
	s := w.attempts()
	if err := w.readStorage(ctx); err != nil {
		return s, err
	}
	hr, op := w.hr, w.delivery.Latest()
	s.Returning = op != nil && op.Trigger == meta.TriggerRollback && op.Result == meta.ResultRunning
	s.Held = hr.Status.Rollback != nil || (w.delivery.Begun() && op.Result == meta.ResultTerminated)
	s.Forced, s.Gated = w.state.forced, w.gated()
	if s.Observe(hr, w.stored, w.desired); s.Foreign && s.Stored != decide.Absent {
		return s, w.checkRival(ctx)
	}
	return s, nil
}

// checkRival keeps two HelmReleases from taking one release from each other without end.
func (w *work) checkRival(ctx context.Context) error {
	owner, rival := w.stored.Owner, new(helmRelease)
	if !w.stored.OwnedByAnother(w.hr) {
		return nil
	}
	if err := w.ReaderFor(owner.Namespace).Get(ctx, owner, rival); err != nil {
		return client.IgnoreNotFound(err)
	}
	// A suspended one has let go, which is how a HelmRelease is renamed without an uninstall.
	if rival.Spec.Suspend || release.CurrentPlace(rival) != w.state.target.settings.place || (rival.Spec.KubeConfig == nil) != (w.hr.Spec.KubeConfig == nil) {
		return nil
	}
	return lifecycle.Retry(helmv2.ReleaseConflictReason, fmt.Errorf(
		"the release %s belongs to the HelmRelease '%s': suspend that one to hand it over", nameOf(w.stored.Snapshot), owner), w.Options.RequeueDependency)
}

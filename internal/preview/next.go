package preview

import (
	"context"
	"slices"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/helm/decide"
	"github.com/winchcd/winch/internal/helm/release"
)

// Observe returns what helm-controller would decide its next action by, once no dependency holds it back.
// retryByDefault is its feature gate DefaultToRetryOnFailure.
func (s *HelmRelease) Observe(ctx context.Context, retryByDefault bool) (decide.State, error) {
	hr := s.Wanted.DeepCopy()
	c, err := s.client(ctx, release.CurrentPlace(hr))
	if err != nil {
		return decide.State{}, err
	}
	newest, err := c.Latest(ctx)
	if err != nil {
		return decide.State{}, err
	}
	if stored := decide.StateOf(newest); stored == decide.Pending || stored == decide.Uninstalling {
		return decide.State{Stored: stored}, nil
	}
	desired, err := s.resolve(ctx)
	if err != nil {
		return decide.State{}, err
	}
	status := &hr.Status
	if newest != nil && newest.MadeBy(hr) && (len(status.History) == 0 || !newest.Is(status.History[0])) {
		status.History = slices.Insert(status.History, 0, newest.Snapshot)
	}
	requested := hr.Annotations[meta.RequestedAtAnnotation]
	asks := func(annotation, handled string) bool {
		return requested != "" && requested != status.LastHandledReconcileAt && requested != handled && hr.Annotations[annotation] == requested
	}
	if asks(helmv2.ResetAtAnnotation, status.LastHandledResetAt) || !decide.Attempted(hr, desired) {
		status.InstallFailures, status.UpgradeFailures = 0, 0
	}
	state := decide.AttemptsOf(hr, retryByDefault)
	state.Forced, state.Held = asks(helmv2.ForceAtAnnotation, status.LastHandledForceAt), status.Rollback != nil
	state.Observe(hr, newest, desired)
	return state, nil
}

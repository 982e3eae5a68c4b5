package preview

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/apply"
	"github.com/winchcd/winch/internal/helm/decide"
	"github.com/winchcd/winch/internal/helm/release"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/kustomization"
	"github.com/winchcd/winch/internal/plan"
	"github.com/winchcd/winch/internal/render"
)

// RenderWith gives a connected session a controller's settings for renders.
func (s *Session) RenderWith(options render.Options) {
	s.renderer.Close()
	s.renderer = render.New(options)
}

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

// StaleHooks returns the hooks in the inventory that a render lacks and a sync would prune. Compare leaves them out, and comes first.
func (s *Kustomization) StaleHooks(ctx context.Context, r *Render) ([]inventory.ID, error) {
	policy, err := kustomization.Policy(s.Wanted)
	if err != nil || !s.Wanted.Spec.Prune {
		return nil, err
	}
	stale, err := s.staleHooks(ctx, r, policy, inventory.FromStatus(s.Wanted.Status.Inventory))
	var ids []inventory.ID
	for _, d := range stale {
		ids = append(ids, d.ID)
	}
	return ids, err
}

func (s *Session) staleHooks(ctx context.Context, r *Render, policy plan.Policy, among inventory.Set) (stale []apply.Difference, err error) {
	for key := range among {
		ids, err := inventory.Parse(key)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(ids, func(id inventory.ID) bool { return r.known.Objects[id] != nil }) {
			continue
		}
		for _, id := range ids {
			if live := (&unstructured.Unstructured{Object: s.read(ctx, id)}); plan.IsHook(live) && policy.RemovalOf(live, false) == plan.Removable {
				stale = append(stale, apply.Difference{ID: id, Kind: meta.DifferencePrune, Live: live})
			}
		}
	}
	slices.SortFunc(stale, func(x, y apply.Difference) int { return inventory.Compare(x.ID, y.ID) })
	return stale, nil
}

package reconciler

import (
	"context"
	"slices"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	"github.com/winchcd/winch/internal/applier"
	"github.com/winchcd/winch/internal/delivery"
	"github.com/winchcd/winch/internal/inventory"
)

// Occupants implements delivery.Kind, with the HelmReleases and the Applications.
func (h *host) Occupants(ctx context.Context) (delivery.Neighbours, error) {
	releases, err := h.releases(ctx)
	if err != nil {
		return nil, err
	}
	applications, err := h.Runtime.Occupants(ctx, argov1.ApplicationKind)
	applier.AwaitOccupants(applications, h.state.target.Cluster.ID, h.state.target.Wake)
	return append(releases, applications...), err
}

func (h *host) releases(ctx context.Context) (delivery.Neighbours, error) {
	releases, err := h.HelmReleases(ctx)
	if err != nil || len(releases) == 0 {
		return nil, err
	}
	all, err := h.family(ctx)
	if err != nil {
		return nil, err
	}
	k := h.pass.Object
	occupants := make(delivery.Neighbours, len(releases))
	for i := range releases {
		hr := &releases[i]
		id := inventory.ID{Group: helmv2.GroupVersion.Group, Kind: helmv2.HelmReleaseKind, Namespace: hr.Namespace, Name: hr.Name}
		occupants[i] = delivery.Neighbour{
			ID: id, Status: applier.Holdings(hr), Remote: hr.Spec.KubeConfig != nil,
			SameCluster: sameCluster(k, hr.Namespace, hr.Spec.KubeConfig), Leaving: all.leaving(id, hr), Deleted: !hr.DeletionTimestamp.IsZero(),
			Ancestor: all.releasedBy(k, hr), Descendant: all.descends(hr, k),
		}
	}
	slices.SortFunc(occupants, func(a, b delivery.Neighbour) int { return inventory.Compare(a.ID, b.ID) })
	return occupants, nil
}

// releasedBy reports whether k, or a Kustomization that it descends from, is an object of hr's release.
func (all family) releasedBy(k *kustomization, hr *helmv2.HelmRelease) bool {
	for hops := 0; k != nil && hops <= len(all); k, hops = all[parentOf(k)], hops+1 {
		if k.Labels[helmv2.NameLabel] == hr.Name && k.Labels[helmv2.NamespaceLabel] == hr.Namespace {
			return true
		}
	}
	return false
}

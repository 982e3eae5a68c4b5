package applier

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/delivery"
	"github.com/winchcd/winch/internal/inventory"
)

// AwaitOccupants calls wake shortly if one of the occupants is leaving, since no watch will say when it has gone.
func AwaitOccupants(occupants delivery.Neighbours, clusterID string, wake func()) {
	if slices.ContainsFunc(occupants, func(n delivery.Neighbour) bool { return n.Vacates(clusterID) }) {
		time.AfterFunc(5*time.Second, wake)
	}
}

// Occupants lists the appliers of some kinds, whose objects might go with a Namespace or CRD.
// It asks the API server, because such deletions are rare and a cache is not free.
func (r *Runtime) Occupants(ctx context.Context, kinds ...string) (all delivery.Neighbours, err error) {
	for _, each := range []struct {
		list        client.ObjectList
		group, kind string
	}{
		{&helmv2.HelmReleaseList{}, helmv2.GroupVersion.Group, helmv2.HelmReleaseKind},
		{&kustomizev1.KustomizationList{}, kustomizev1.GroupVersion.Group, kustomizev1.KustomizationKind},
		{&argov1.ApplicationList{}, argov1.GroupVersion.Group, argov1.ApplicationKind},
	} {
		if !slices.Contains(kinds, each.kind) {
			continue
		}
		found, err := r.listOccupants(ctx, each.list, inventory.ID{Group: each.group, Kind: each.kind})
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

func (r *Runtime) listOccupants(ctx context.Context, list client.ObjectList, kind inventory.ID) (delivery.Neighbours, error) {
	if err := r.GetAPIReader().List(ctx, list, client.InNamespace(r.WatchedNamespace())); IsAbsent(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("listing the %ss: %w", kind.Kind, err)
	}
	var occupants delivery.Neighbours
	err := apimeta.EachListItem(list, func(item runtime.Object) error {
		other, applies := item.(interface {
			client.Object
			DeliveryStatus() *meta.Delivery
		})
		if !applies {
			return fmt.Errorf("a %s applies nothing", kind.Kind)
		}
		n := delivery.Neighbour{ID: kind, Status: other.DeliveryStatus(), Leaving: other.GetDeletionTimestamp() != nil}
		n.ID.Namespace, n.ID.Name = other.GetNamespace(), other.GetName()
		switch other := other.(type) {
		case *kustomizev1.Kustomization:
			n.Remote = other.Spec.KubeConfig != nil
		case *helmv2.HelmRelease:
			n.Remote, n.Status = other.Spec.KubeConfig != nil, Holdings(other)
		case *argov1.Application:
			to := other.Spec.Destination
			n.Remote, n.Unadopted = strings.TrimRight(to.Server, "/") != argov1.LocalServer && to.Name != argov1.LocalName, Unadopted(other)
		}
		occupants = append(occupants, n)
		return nil
	})
	return occupants, err
}

// Holdings returns a release's objects and a stand-in for Helm's records of it, without which it cannot be uninstalled.
func Holdings(hr *helmv2.HelmRelease) *meta.Delivery {
	holdings := &meta.Inventory{}
	if hr.Status.Inventory != nil {
		holdings.Entries = slices.Clip(hr.Status.Inventory.Entries)
	}
	if namespace := hr.Status.StorageNamespace; namespace != "" {
		holdings.Entries = append(holdings.Entries, meta.InventoryEntry{ID: inventory.ID{Kind: "Secret", Namespace: namespace, Name: hr.ReleaseName()}.Key()})
	}
	return &meta.Delivery{Cluster: hr.Status.Cluster, Inventory: holdings}
}

// Unadopted returns what Argo CD listed for an Application, until Winch has taken that over.
func Unadopted(app *argov1.Application) (ids []inventory.ID) {
	if app.Status.Winch.Adopted {
		return nil
	}
	for _, r := range app.Status.Resources {
		ids = append(ids, inventory.ID{Group: r.Group, Kind: r.Kind, Namespace: r.Namespace, Name: r.Name})
	}
	return ids
}

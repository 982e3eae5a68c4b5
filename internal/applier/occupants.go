package applier

import (
	"context"
	"fmt"
	"slices"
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
	"github.com/winchcd/winch/internal/plan"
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
	for _, kind := range applierKinds() {
		if !slices.Contains(kinds, kind.id.Kind) {
			continue
		}
		found, err := r.listAppliers(ctx, kind, client.InNamespace(r.WatchedNamespace()))
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// applierKind is a kind of applier, an empty list of it, and the labels by which an object names one.
type applierKind struct {
	id     inventory.ID
	list   client.ObjectList
	labels plan.OwnerLabels
}

func applierKinds() []applierKind {
	return []applierKind{{
		inventory.ID{Group: helmv2.GroupVersion.Group, Kind: helmv2.HelmReleaseKind}, &helmv2.HelmReleaseList{},
		plan.OwnerLabels{Name: helmv2.NameLabel, Namespace: helmv2.NamespaceLabel},
	}, {
		inventory.ID{Group: kustomizev1.GroupVersion.Group, Kind: kustomizev1.KustomizationKind}, &kustomizev1.KustomizationList{},
		plan.OwnerLabels{Name: kustomizev1.NameLabel, Namespace: kustomizev1.NamespaceLabel},
	}, {
		inventory.ID{Group: argov1.GroupVersion.Group, Kind: argov1.ApplicationKind}, &argov1.ApplicationList{},
		plan.OwnerLabels{Name: argov1.NameLabel, Namespace: argov1.NamespaceLabel},
	}}
}

func (r *Runtime) listAppliers(ctx context.Context, kind applierKind, options ...client.ListOption) (delivery.Neighbours, error) {
	if err := r.GetAPIReader().List(ctx, kind.list, options...); IsAbsent(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("listing the %ss: %w", kind.id.Kind, err)
	}
	var occupants delivery.Neighbours
	err := apimeta.EachListItem(kind.list, func(item runtime.Object) error {
		other, applies := item.(interface {
			client.Object
			DeliveryStatus() *meta.Delivery
		})
		if !applies {
			return fmt.Errorf("a %s applies nothing", kind.id.Kind)
		}
		deleted := other.GetDeletionTimestamp() != nil
		n := delivery.Neighbour{ID: kind.id, Status: other.DeliveryStatus(), Deleted: deleted, Leaving: deleted}
		n.ID.Namespace, n.ID.Name = other.GetNamespace(), other.GetName()
		switch other := other.(type) {
		case *kustomizev1.Kustomization:
			n.Remote = other.Spec.KubeConfig != nil
		case *helmv2.HelmRelease:
			n.Remote, n.Status = other.Spec.KubeConfig != nil, Holdings(other)
		case *argov1.Application:
			n.Remote, n.Unadopted = !other.Spec.Destination.NamesLocal(), Unadopted(other)
			// A cluster Secret can give the local cluster any name.
			n.MayBeLocal = other.Spec.Destination.Server == ""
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
		ids = append(ids, inventory.IDOfResource(r.Resource))
	}
	return ids
}

package reconciler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/delivery"
	"github.com/winchcd/winch/internal/events"
	"github.com/winchcd/winch/internal/inventory"
)

const occupantTimeout = 30 * time.Second

// protector returns what says why a release must not delete an object.
// Helm has no list of what it left behind, so an event is the only record of that.
func (r *reconciler) protector(hr *helmRelease, in *cluster.Cluster, user string) func(inventory.ID) string {
	hr = hr.DeepCopy()
	return func(id inventory.ID) string {
		if !id.IsNamespace() && !id.IsCRD() {
			return ""
		}
		var why string
		if in.IsLocal() {
			why = r.Protected(id)
		}
		if why == "" {
			why = r.occupancy(hr, in, user, id)
		}
		if why != "" {
			r.Events.Record(hr, events.Event{Severity: events.Info, Reason: kustomizev1.PruneBlockedReason, Message: fmt.Sprintf("%s was left in place, because %s", id, why)})
		}
		return why
	}
}

// occupancy names another applier whose objects would go with a Namespace or CRD.
// One that is being deleted counts too: it may be waiting for a confirmation or a handover.
func (r *reconciler) occupancy(hr *helmRelease, in *cluster.Cluster, user string, id inventory.ID) string {
	ctx, cancel := context.WithTimeout(r.lifetime, occupantTimeout)
	defer cancel()
	inside, kindErr := contents(ctx, in, user, id)
	others, err := r.Occupants(ctx, helmv2.HelmReleaseKind, kustomizev1.KustomizationKind, argov1.ApplicationKind)
	if err = errors.Join(kindErr, err); err != nil {
		return "it cannot be told whose objects it holds: " + err.Error()
	}
	self := inventory.ID{Group: helmv2.GroupVersion.Group, Kind: helmv2.HelmReleaseKind, Namespace: hr.Namespace, Name: hr.Name}
	// Whatever applies this HelmRelease lists it.
	occupies := func(object inventory.ID) bool { return inside(object) && object != self }
	others = slices.DeleteFunc(others, func(other delivery.Neighbour) bool { return other.ID == self })
	if other, _ := others.Occupant(in.ID, occupies); other != nil {
		return fmt.Sprintf("it holds objects of the %s '%s/%s'", other.ID.Kind, other.ID.Namespace, other.ID.Name)
	}
	return ""
}

// contents is delivery.Contents, and reads a CRD for it.
func contents(ctx context.Context, in *cluster.Cluster, user string, id inventory.ID) (func(inventory.ID) bool, error) {
	if id.IsNamespace() {
		return delivery.Contents(id, nil), nil
	}
	api, err := in.As(user)
	if err != nil {
		return nil, err
	}
	definitions := schema.GroupVersionResource{Group: id.Group, Version: "v1", Resource: "customresourcedefinitions"}
	definition, err := api.Resource(definitions).Get(ctx, id.Name, metav1.GetOptions{})
	if err != nil {
		return func(inventory.ID) bool { return false }, client.IgnoreNotFound(err)
	}
	return delivery.Contents(id, definition), nil
}

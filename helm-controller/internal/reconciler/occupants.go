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

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/applier"
	"github.com/winchcd/winch/internal/cluster"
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

// occupancy names another applier whose objects would go with a Namespace or CRD, and that is not going itself.
func (r *reconciler) occupancy(hr *helmRelease, in *cluster.Cluster, user string, id inventory.ID) string {
	ctx, cancel := context.WithTimeout(r.lifetime, occupantTimeout)
	defer cancel()
	var releases helmv2.HelmReleaseList
	var kustomizations kustomizev1.KustomizationList
	err := r.GetAPIReader().List(ctx, &kustomizations, client.InNamespace(r.WatchedNamespace()))
	if applier.IsAbsent(err) {
		err = nil
	}
	inside, kindErr := contents(ctx, in, user, id)
	applications, applicationsErr := r.Applications(ctx, in.ID)
	if err = errors.Join(err, kindErr, applicationsErr, r.GetCache().List(ctx, &releases, client.UnsafeDisableDeepCopy)); err != nil {
		return "it cannot be told whose objects it holds: " + err.Error()
	}
	occupies := func(listed *meta.Inventory) bool {
		return slices.ContainsFunc(inventory.FromStatus(listed).IDs(), func(object inventory.ID) bool {
			// Whatever applies this HelmRelease lists it.
			return inside(object) && (object.Kind != helmv2.HelmReleaseKind || object.Namespace != hr.Namespace || object.Name != hr.Name)
		})
	}
	holds := func(other client.Object, remote *meta.KubeConfigReference, reached string, listed *meta.Inventory) bool {
		// One that Flux last worked on has not said which cluster it reached.
		sameCluster := reached == in.ID || (remote == nil && in.IsLocal())
		return other.GetUID() != hr.UID && sameCluster && other.GetDeletionTimestamp() == nil && occupies(listed)
	}
	for i := range releases.Items {
		if other := &releases.Items[i]; holds(other, other.Spec.KubeConfig, other.Status.Cluster, applier.Holdings(other)) {
			return fmt.Sprintf("it holds objects of the HelmRelease '%s'", keyOf(other))
		}
	}
	for i := range kustomizations.Items {
		if other := &kustomizations.Items[i]; holds(other, other.Spec.KubeConfig, other.Status.Cluster, other.Status.Inventory) {
			return fmt.Sprintf("it holds objects of the Kustomization '%s'", client.ObjectKeyFromObject(other))
		}
	}
	for _, other := range applications {
		if other.SameCluster && !other.Leaving && occupies(other.Status.Inventory) {
			return fmt.Sprintf("it holds objects of the Application '%s/%s'", other.ID.Namespace, other.ID.Name)
		}
	}
	return ""
}

// contents returns a test for the objects that go with a Namespace or CRD.
func contents(ctx context.Context, in *cluster.Cluster, user string, id inventory.ID) (func(inventory.ID) bool, error) {
	if id.IsNamespace() {
		return func(object inventory.ID) bool { return object.Namespace == id.Name }, nil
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
	kind := inventory.DefinedBy(definition)
	return func(object inventory.ID) bool { return object.GroupKind() == kind }, nil
}

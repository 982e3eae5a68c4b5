package reconciler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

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

// protector returns what says why a release in the local cluster must not delete an object.
// Helm has no list of what it left behind, so an event is the only record of that.
func (r *reconciler) protector(hr *helmRelease) func(inventory.ID) string {
	hr = hr.DeepCopy()
	return func(id inventory.ID) string {
		if !id.IsNamespace() && !id.IsCRD() {
			return ""
		}
		why := r.Protected(id)
		if why == "" {
			why = r.occupancy(hr, id)
		}
		if why != "" {
			r.Events.Record(hr, events.Event{Severity: events.Info, Reason: kustomizev1.PruneBlockedReason, Message: fmt.Sprintf("%s was left in place, because %s", id, why)})
		}
		return why
	}
}

// occupancy names another applier whose objects would go with a Namespace or CRD, and that is not going itself.
func (r *reconciler) occupancy(hr *helmRelease, id inventory.ID) string {
	ctx, cancel := context.WithTimeout(r.lifetime, occupantTimeout)
	defer cancel()
	var scope []client.ListOption
	if r.ReaderFor("") != r.GetCache() {
		scope = append(scope, client.InNamespace(r.Namespace))
	}
	var releases helmv2.HelmReleaseList
	var kustomizations kustomizev1.KustomizationList
	err := r.GetAPIReader().List(ctx, &kustomizations, scope...)
	if applier.IsAbsent(err) {
		err = nil
	}
	inside, kindErr := r.contents(id)
	applications, applicationsErr := r.Applications(ctx, cluster.LocalID)
	if err = errors.Join(err, kindErr, applicationsErr, r.GetCache().List(ctx, &releases, client.UnsafeDisableDeepCopy)); err != nil {
		return "it cannot be told whose objects it holds: " + err.Error()
	}
	occupies := func(listed *meta.Inventory) bool {
		return slices.ContainsFunc(inventory.FromStatus(listed).IDs(), func(object inventory.ID) bool {
			// Whatever applies this HelmRelease lists it.
			return inside(object) && (object.Kind != helmv2.HelmReleaseKind || object.Namespace != hr.Namespace || object.Name != hr.Name)
		})
	}
	holds := func(other client.Object, remote *meta.KubeConfigReference, listed *meta.Inventory) bool {
		return other.GetUID() != hr.UID && remote == nil && other.GetDeletionTimestamp() == nil && occupies(listed)
	}
	for i := range releases.Items {
		if other := &releases.Items[i]; holds(other, other.Spec.KubeConfig, other.Status.Inventory) {
			return fmt.Sprintf("it holds objects of the HelmRelease '%s'", keyOf(other))
		}
	}
	for i := range kustomizations.Items {
		if other := &kustomizations.Items[i]; holds(other, other.Spec.KubeConfig, other.Status.Inventory) {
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
func (r *reconciler) contents(id inventory.ID) (func(inventory.ID) bool, error) {
	if id.IsNamespace() {
		return func(object inventory.ID) bool { return object.Namespace == id.Name }, nil
	}
	plural, group, _ := strings.Cut(id.Name, ".")
	kinds, err := r.GetRESTMapper().KindsFor(schema.GroupVersionResource{Group: group, Resource: plural})
	if applier.IsAbsent(err) {
		err = nil
	}
	return func(object inventory.ID) bool {
		return slices.ContainsFunc(kinds, func(kind schema.GroupVersionKind) bool { return kind.GroupKind() == object.GroupKind() })
	}, err
}

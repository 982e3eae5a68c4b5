package delivery

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/inventory"
)

// occupantPatience bounds a wait for an applier whose own deletion may be waiting for this one's.
const occupantPatience = 30 * time.Second

func holdsObjects(id inventory.ID) bool { return id.IsNamespace() || id.IsCRD() }

// Contents returns a test for the objects that go with a Namespace or CRD. live is read only for a CRD.
func Contents(id inventory.ID, live *unstructured.Unstructured) func(inventory.ID) bool {
	if id.IsNamespace() {
		return func(object inventory.ID) bool { return object.Namespace == id.Name }
	}
	kind := inventory.DefinedBy(live)
	return func(object inventory.ID) bool { return object.GroupKind() == kind }
}

// isIn reports whether a neighbour's objects are in the cluster with that ID, however it reaches them.
func (n Neighbour) isIn(clusterID string) bool {
	return n.SameCluster || n.Status.Cluster == clusterID || (n.Status.Cluster == "" && !n.Remote && clusterID == cluster.LocalID)
}

// mayBeIn is also true of one that has not said which remote cluster it reaches.
func (n Neighbour) mayBeIn(clusterID string) bool {
	return n.isIn(clusterID) || (n.Status.Cluster == "" && n.Remote && (n.MayBeLocal || clusterID != cluster.LocalID))
}

// Vacates reports whether a neighbour will leave the cluster with that ID without waiting for this applier.
// One that only may be there is not counted on, since its own cluster may never answer again.
func (n Neighbour) Vacates(clusterID string) bool {
	return n.Leaving && !n.Dependency && n.isIn(clusterID)
}

// Occupant returns a neighbour with objects among the contents, in the cluster with that ID, and whether all such vacate it.
func (all Neighbours) Occupant(clusterID string, contents func(inventory.ID) bool) (found *Neighbour, vacates bool) {
	for _, n := range all {
		if !n.mayBeIn(clusterID) || !slices.ContainsFunc(slices.Concat(inventory.FromStatus(n.Status.Inventory).IDs(), n.Unadopted), contents) {
			continue
		}
		if found, vacates = &n, n.Vacates(clusterID); !vacates {
			break
		}
	}
	return found, vacates
}

// occupancy is what would go with the Namespaces and CRDs of one prune.
type occupancy struct {
	clusterID string
	began     time.Time
	others    Neighbours
	// own are this applier's objects that stay. A prune of some objects leaves others listed that no render holds.
	own []inventory.ID
}

func (r *run) occupancy(ctx context.Context, op *meta.SyncRecord, neighbours Neighbours, stale inventory.Set) (occupancy, error) {
	o := occupancy{clusterID: r.Applier.Cluster.ID, began: op.StartedAt.Time}
	if !slices.ContainsFunc(stale.IDs(), holdsObjects) {
		return o, nil
	}
	if op.Trigger != meta.TriggerDeletion {
		o.own = r.known.Without(stale).IDs()
	}
	others, err := r.Kind.Occupants(ctx)
	o.others = slices.Concat(neighbours, others)
	return o, err
}

// whyKept says what would go with an object, if anything, and whether that is about to leave.
func (o occupancy) whyKept(id inventory.ID, live *unstructured.Unstructured) (reason string, wait bool) {
	if !holdsObjects(id) {
		return "", false
	}
	contents := Contents(id, live)
	if i := slices.IndexFunc(o.own, contents); i >= 0 {
		return fmt.Sprintf("%s would go with it", o.own[i]), false
	}
	n, vacates := o.others.Occupant(o.clusterID, contents)
	if n == nil {
		return "", false
	}
	// A parent's waves or dependants can keep it from finishing, or from deleting its child, until this applier has gone.
	mayAwaitThis := n.Ancestor || (!n.Deleted && !n.Descendant)
	return fmt.Sprintf("it holds objects of '%s'", n.name()), vacates && (!mayAwaitThis || time.Since(o.began) < occupantPatience)
}

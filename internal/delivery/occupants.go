package delivery

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/inventory"
)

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
	return n.isIn(clusterID) || (n.Status.Cluster == "" && n.Remote && clusterID != cluster.LocalID)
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

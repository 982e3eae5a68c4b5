package reconciler

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/applier"
	"github.com/winchcd/winch/internal/apply"
	"github.com/winchcd/winch/internal/delivery"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/plan"
)

// heldByIndex finds the Kustomizations that leave an object to another.
const heldByIndex = "heldBy"

// family is every Kustomization, in any shard, straight from the cache. None may be changed.
type family map[types.NamespacedName]*kustomization

func (r *reconciler) family(ctx context.Context) (family, error) {
	var list kustomizev1.KustomizationList
	if err := r.GetCache().List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing the other Kustomizations: %w", err)
	}
	all := make(family, len(list.Items))
	for i := range list.Items {
		all[client.ObjectKeyFromObject(&list.Items[i])] = &list.Items[i]
	}
	return all, nil
}

func parentOf(object client.Object) types.NamespacedName {
	labels := object.GetLabels()
	return types.NamespacedName{Namespace: labels[kustomizev1.NamespaceLabel], Name: labels[kustomizev1.NameLabel]}
}

// isSpared reports whether an applier asks to outlive its place in its parent, or the parent itself.
func isSpared(object client.Object, parentDeleted bool) bool {
	return new(plan.Policy).Spares(object, parentDeleted)
}

// deleterOf returns the parent of k, unless k asks to be left in place. Only pruner's own
// children would go by a prune. The others would go with their parent.
func (all family) deleterOf(k, pruner *kustomization) inventory.ID {
	parent := all[parentOf(k)]
	if parent == nil {
		return inventory.ID{}
	}
	// One that was left in place still has its parent's labels.
	own := parent.UID == pruner.UID
	if isSpared(k, !own || !parent.DeletionTimestamp.IsZero()) || (!own && !delivery.Lists(&parent.Status.Delivery, idOf(k).Key())) {
		return inventory.ID{}
	}
	return idOf(parent)
}

func cascades(k *kustomization) bool { return !k.Spec.Suspend && deletesObjects(k) }

// leaving reports whether an applier is deleted, or is about to be by its parent.
func (all family) leaving(id inventory.ID, object client.Object) bool {
	return all.leavesWithin(len(all), id, object)
}

func (all family) leavesWithin(generations int, id inventory.ID, object client.Object) bool {
	if !object.GetDeletionTimestamp().IsZero() {
		return true
	}
	parent := all[parentOf(object)]
	return generations > 0 && parent != nil && cascades(parent) && all.leavesWithin(generations-1, idOf(parent), parent) &&
		// One that was left in place still has its parent's labels.
		!isSpared(object, true) && delivery.Lists(&parent.Status.Delivery, id.Key())
}

// dependencies returns those that k depends on, directly or not.
func (all family) dependencies(k *kustomization) map[types.NamespacedName]bool {
	found := map[types.NamespacedName]bool{}
	for next := dependenciesOf(k); len(next) > 0; next = next[1:] {
		if key := next[0]; !found[key] && all[key] != nil {
			found[key], next = true, append(next, dependenciesOf(all[key])...)
		}
	}
	return found
}

// descends reports whether ancestor applied an object, or a Kustomization that did.
func (all family) descends(object client.Object, ancestor *kustomization) bool {
	for range len(all) {
		parent := all[parentOf(object)]
		if parent == nil || parent.UID == ancestor.UID {
			return parent != nil
		}
		object = parent
	}
	return false
}

// depths returns the length of the longest chain of dependencies below each Kustomization.
func (all family) depths() map[types.NamespacedName]int {
	depths := map[types.NamespacedName]int{}
	var measure func(key types.NamespacedName) int
	measure = func(key types.NamespacedName) int {
		if _, seen := depths[key]; !seen && all[key] != nil {
			depths[key] = 0 // This ends a cycle.
			for _, dependency := range dependenciesOf(all[key]) {
				depths[key] = max(depths[key], 1+measure(dependency))
			}
		}
		return depths[key]
	}
	for key := range all {
		measure(key)
	}
	return depths
}

func (h *host) Neighbours(ctx context.Context, from *meta.Artifact) (delivery.Neighbours, error) {
	k := h.pass.Object
	// Before reading, so that a change just after the read is not missed.
	h.watchingNeighbours.Add(client.ObjectKeyFromObject(k))
	all, err := h.family(ctx)
	if err != nil {
		return nil, err
	}
	tracer, depths, dependencies := h.newTracer(), all.depths(), all.dependencies(k)
	own, err := tracer.trace(ctx, sourceOf(k))
	if err != nil {
		return nil, err
	}
	overtaken := from != nil && own.artifact != nil && !sameArtifact(from, own.artifact)
	if overtaken {
		// A new digest at the old revision brings no pass by itself.
		h.controller.Wake(client.ObjectKeyFromObject(k))
	}
	var neighbours delivery.Neighbours
	for key, other := range all {
		if other.UID == k.UID {
			// A commit that moves files also changes the specs that find them, and the pass may have run ahead of that.
			generated := k.Spec.SourceRef.Kind == sourcev1.ExternalArtifactKind
			if k.DeletionTimestamp.IsZero() && (other.Generation > k.Generation || own.behind != "" || (generated && overtaken)) {
				neighbours = append(neighbours, delivery.Neighbour{
					ID: idOf(k), Status: &meta.Delivery{}, SameOrigin: true, Behind: own.behind, Obstacles: tracer.obstacles(ctx, all, own),
				})
			}
			continue
		}
		claims := other.Status.Claims
		theirs, err := tracer.trace(ctx, sourceOf(other))
		if err != nil {
			return nil, err
		}
		sameOrigin, inStep := own.sharesOrigin(theirs)
		sameOrigin = sameOrigin && !h.mayBeRefused(other, theirs, k)
		due, behind := from, ""
		if theirs != own {
			// Its source's artifact is of the same commits as ours only if both are up to date.
			if due, behind = theirs.artifact, cmp.Or(theirs.behind, own.behind); behind != "" || !inStep || !sameArtifact(from, own.artifact) {
				due = nil
			}
		}
		sameCluster := sameCluster(k, other.Namespace, other.Spec.KubeConfig)
		neighbours = append(neighbours, delivery.Neighbour{
			ID: idOf(other), Generation: other.Generation, Status: &other.Status.Delivery, Depth: depths[key], Dependency: dependencies[key],
			Settled:   lifecycle.IsReady(other) && claims != nil && claims.Revision == other.Status.LastAppliedRevision,
			Suspended: other.Spec.Suspend, Deleted: !other.DeletionTimestamp.IsZero(), Leaving: all.leaving(idOf(other), other),
			SameCluster: sameCluster, Remote: other.Spec.KubeConfig != nil,
			Trusted: sameOrigin || other.Namespace == k.Namespace || areSiblings(other, k),
			// One that applies to this cluster may make appliers for any other.
			SameOrigin: sameOrigin && (sameCluster || other.Spec.KubeConfig == nil),
			SameSource: sameOrigin && sameCluster && theirs == own,
			Due:        due, Behind: behind, Obstacles: tracer.obstacles(ctx, all, theirs, own),
			Parent: all.deleterOf(other, k), Cascades: cascades(other),
			Spared: all[parentOf(other)] != nil && !applier.NamesOtherKind(other, kustomizev1.KustomizationKind) &&
				(isSpared(other, false) || isSpared(other, true)),
			Successor: sameCluster && succeeds(other, k), Ancestor: all.descends(k, other), Descendant: all.descends(other, k),
		})
	}
	slices.SortFunc(neighbours, func(a, b delivery.Neighbour) int { return inventory.Compare(a.ID, b.ID) })
	return neighbours, nil
}

// mayBeRefused reports whether other only names its sources, and has no access to them. A tenant can
// avoid being told AccessDenied, so between namespaces it must have shown that it does have access.
func (r *reconciler) mayBeRefused(other *kustomization, theirs *lineage, k *kustomization) bool {
	if ready := lifecycle.Ready(other); ready != nil && ready.Reason == meta.AccessDeniedReason {
		return true
	}
	claims := other.Status.Claims
	unproven := sourceOf(other).Namespace != other.Namespace && (claims == nil || claims.Generation != other.Generation)
	return r.Settings.NoCrossNamespaceRefs && other.Namespace != k.Namespace && (unproven || theirs.unproven)
}

func sameArtifact(a, b *meta.Artifact) bool {
	return a != nil && b != nil && a.Revision == b.Revision && a.Digest == b.Digest
}

// succeeds reports whether one parent made other as it deleted k, which is what a rename looks like.
func succeeds(other, k *kustomization) bool {
	const renameTime = 5 * time.Minute
	return k.DeletionTimestamp != nil && areSiblings(other, k) && delivery.IsNew(&other.Status.Delivery) &&
		other.CreationTimestamp.After(k.DeletionTimestamp.Add(-renameTime))
}

func areSiblings(a, b *kustomization) bool {
	return parentOf(a).Name != "" && parentOf(a) == parentOf(b)
}

// sameCluster goes by the reference: two Secrets are taken for two clusters, as in a fleet.
func sameCluster(k *kustomization, namespace string, kubeConfig *meta.KubeConfigReference) bool {
	return reflect.DeepEqual(k.Spec.KubeConfig, kubeConfig) && (kubeConfig == nil || k.Namespace == namespace)
}

func (r *reconciler) wakeWatchersOfNeighbours() {
	for _, key := range r.watchingNeighbours.List() {
		r.controller.Wake(key)
	}
}

// affectedBy returns whom a change to a Kustomization wakes.
func (r *reconciler) affectedBy(ctx context.Context, before, after client.Object) []types.NamespacedName {
	changed := client.ObjectKeyFromObject(cmp.Or(after, before))
	keys := r.watchingNeighbours.List()
	if k, ok := after.(*kustomization); ok {
		keys = append(keys, r.unheard(ctx, k)...)
	}
	keys = append(keys, r.indexed(ctx, heldByIndex, changed.String(), func(*kustomization) bool { return true })...)
	if was, is := indexHeldBy(before), indexHeldBy(after); !slices.Equal(was, is) {
		for _, holder := range slices.Concat(was, is) {
			namespace, name, _ := strings.Cut(holder, "/")
			keys = append(keys, types.NamespacedName{Namespace: namespace, Name: name})
		}
	}
	return slices.DeleteFunc(keys, func(key types.NamespacedName) bool { return key == changed })
}

func indexHeldBy(object client.Object) []string {
	var holders []string
	if k, ok := object.(*kustomization); ok && k.Status.Sync != nil {
		for _, resource := range k.Status.Sync.Resources {
			if resource.HeldBy != "" {
				holders = append(holders, resource.HeldBy)
			}
		}
	}
	return holders
}

// sharedWith returns the objects that other Kustomizations render too, and leave to k.
func (r *reconciler) sharedWith(ctx context.Context, k *kustomization) []apply.Difference {
	key := client.ObjectKeyFromObject(k).String()
	others := r.listed(ctx, heldByIndex, key)
	slices.SortFunc(others, func(a, b kustomization) int { return inventory.Compare(idOf(&a), idOf(&b)) })
	var shared []apply.Difference
	for _, other := range others {
		for _, resource := range other.Status.Sync.Resources {
			id := inventory.ID{Group: resource.Group, Kind: resource.Kind, Namespace: resource.Namespace, Name: resource.Name}
			if resource.HeldBy == key && delivery.Claims(&k.Status.Delivery, id) {
				shared = append(shared, apply.Difference{
					ID: id, Kind: meta.DifferenceShared, Message: fmt.Sprintf("'%s/%s' renders it too, and leaves it alone", other.Namespace, other.Name),
				})
			}
		}
	}
	return shared
}

// claims reports whether the Kustomization that an object's labels name still wants it.
func (r *reconciler) claims(ctx context.Context, key types.NamespacedName, id inventory.ID) bool {
	// The cache may not have the inventory that was stored just before the object was written.
	for _, reader := range []client.Reader{r.ReaderFor(key.Namespace), r.GetAPIReader()} {
		other := &kustomization{}
		err := reader.Get(ctx, key, other, client.UnsafeDisableDeepCopy)
		if (err != nil && !apierrors.IsNotFound(err)) || (err == nil && other.DeletionTimestamp.IsZero() && delivery.Claims(&other.Status.Delivery, id)) {
			return true
		}
	}
	return false
}

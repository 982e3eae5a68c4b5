package reconciler

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/application"
	"github.com/winchcd/winch/internal/delivery"
	"github.com/winchcd/winch/internal/inventory"
)

// family is every Application and ApplicationSet, in any shard, straight from the cache. None may be changed.
type family struct {
	// apps are keyed as their objects' labels name them.
	apps map[types.NamespacedName]*app
	sets map[types.UID]*argov1.ApplicationSet
}

// ownerKey is how the labels of an Application's objects name it.
func ownerKey(a *app) types.NamespacedName {
	return types.NamespacedName{Namespace: a.Namespace, Name: a.LabelValue()}
}

func (r *reconciler) family(ctx context.Context) (family, error) {
	var apps argov1.ApplicationList
	var sets argov1.ApplicationSetList
	if err := errors.Join(r.GetCache().List(ctx, &apps, client.UnsafeDisableDeepCopy), r.GetCache().List(ctx, &sets, client.UnsafeDisableDeepCopy)); err != nil {
		return family{}, fmt.Errorf("listing the other Applications: %w", err)
	}
	all := family{apps: make(map[types.NamespacedName]*app, len(apps.Items)), sets: map[types.UID]*argov1.ApplicationSet{}}
	for i := range apps.Items {
		if a := &apps.Items[i]; r.Handles(a) {
			all.apps[ownerKey(a)] = a
		}
	}
	for i := range sets.Items {
		if set := &sets.Items[i]; r.Handles(set) {
			all.sets[set.UID] = set
		}
	}
	return all, nil
}

func kindOf(member client.Object) string {
	if _, isApp := member.(*app); isApp {
		return argov1.ApplicationKind
	}
	return argov1.ApplicationSetKind
}

// parentOf returns the ApplicationSet that made an object, or else the Application that applied it, or nil.
func (all family) parentOf(member client.Object) client.Object {
	if owner := metav1.GetControllerOfNoCopy(member); owner != nil && all.sets[owner.UID] != nil {
		return all.sets[owner.UID]
	}
	labels := member.GetLabels()
	if parent := all.apps[types.NamespacedName{Namespace: labels[argov1.NamespaceLabel], Name: labels[argov1.NameLabel]}]; parent != nil && parent.UID != member.GetUID() {
		return parent
	}
	return nil
}

// lineage returns an object, its parent, and so on up.
func (all family) lineage(member client.Object) (line []client.Object) {
	for member != nil && !slices.ContainsFunc(line, func(seen client.Object) bool { return seen.GetUID() == member.GetUID() }) {
		line, member = append(line, member), all.parentOf(member)
	}
	return line
}

func (all family) descends(member, ancestor client.Object) bool {
	return slices.ContainsFunc(all.lineage(member)[1:], func(above client.Object) bool { return above.GetUID() == ancestor.GetUID() })
}

func deletesChildren(parent client.Object) bool {
	a, isApp := parent.(*app)
	return parent != nil && (!isApp || cascades(a))
}

// leaving reports whether an object is deleted, or is about to be with its parent.
func (all family) leaving(member client.Object) bool {
	line := all.lineage(member)
	for i, each := range line {
		if each.GetDeletionTimestamp() != nil {
			return !slices.ContainsFunc(line[:i], func(below client.Object) bool { return !all.isListed(below) })
		} else if !deletesChildren(all.parentOf(each)) || all.isSpared(each, true) {
			return false
		}
	}
	return false
}

// isListed reports whether a parent still has an object. One that was left in place keeps the parent's labels.
func (all family) isListed(member client.Object) bool {
	parent, isApp := all.parentOf(member).(*app)
	return !isApp || delivery.Lists(parent.DeliveryStatus(), idOf(kindOf(member), member).Key())
}

// deleterOf returns the parent of an object, unless that asks to be left in place. Only pruner's own
// children would go by a prune. The others would go with their parent.
func (all family) deleterOf(member, pruner client.Object) inventory.ID {
	parent := all.parentOf(member)
	if parent == nil {
		return inventory.ID{}
	}
	own := parent.GetUID() == pruner.GetUID()
	if all.isSpared(member, !own || parent.GetDeletionTimestamp() != nil) || (!own && !all.isListed(member)) {
		return inventory.ID{}
	}
	return idOf(kindOf(parent), parent)
}

// isSpared reports whether an object that an Application applied outlives its place in that one, or that one itself.
func (all family) isSpared(member client.Object, parentDeleted bool) bool {
	parent, isApp := all.parentOf(member).(*app)
	return isApp && application.Spares(parent, member, parentDeleted)
}

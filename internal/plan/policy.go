// Package plan holds the applier's decisions. It does no I/O: manifests, live
// objects and policy go in, and an order, a verdict or a patch comes out.
package plan

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/inventory"
)

// Policy is how one applier treats its objects.
type Policy struct {
	FieldManager string
	// Owner is the applier, and OwnerLabels the keys under which its objects name it.
	Owner       types.NamespacedName
	OwnerLabels OwnerLabels
	// OverrideManagers are further field managers, by prefix, whose fields are taken over.
	OverrideManagers []string
	// CustomStage lists kinds that are applied before the rest is validated.
	CustomStage map[schema.GroupKind]struct{}
	Ignore      IgnoreRules
	// Release is set if the objects are those of a Helm release.
	Release *Release
	// Application is set if the objects are those of an Application.
	Application *Application
}

// OwnerLabels are the keys of the labels that name an object's applier.
type OwnerLabels struct{ Name, Namespace string }

// OwnerOf returns the applier that a live object names, if any.
func (p *Policy) OwnerOf(live *unstructured.Unstructured) types.NamespacedName {
	labels := live.GetLabels()
	// Any number of Applications may render one CRD, and none deletes it.
	if p.Application != nil && labels[p.OwnerLabels.Name] != "" && inventory.IDOf(live).IsCRD() {
		return p.Owner
	}
	return types.NamespacedName{Namespace: labels[p.OwnerLabels.Namespace], Name: labels[p.OwnerLabels.Name]}
}

// Removal is what a live object allows to be done when it is no longer wanted.
type Removal int

// The values of Removal.
const (
	Removable Removal = iota
	// NeedsConfirmation means that a person must ask for the deletion.
	NeedsConfirmation
	// Spared means that it asks never to be deleted.
	Spared
	// NotOurs means that it names another applier, or none.
	NotOurs
)

// RemovalOf reads a live object's labels and options.
func (p *Policy) RemovalOf(live *unstructured.Unstructured, ownerDeleted bool) Removal {
	// Argo CD does not track a CRD, so it never deletes one.
	if p.OwnerOf(live) != p.Owner || (p.Application != nil && (inventory.IDOf(live).IsCRD() || p.Application.Tracking.disowns(live))) {
		return NotOurs
	}
	return p.removalOfOwn(live, ownerDeleted)
}

// Spares reports whether one of the applier's own objects is kept from a prune, or from the deletion of the applier.
func (p *Policy) Spares(object metav1.Object, ownerDeleted bool) bool {
	marks := &unstructured.Unstructured{}
	marks.SetLabels(object.GetLabels())
	marks.SetAnnotations(object.GetAnnotations())
	return p.removalOfOwn(marks, ownerDeleted) == Spared
}

func (p *Policy) removalOfOwn(live *unstructured.Unstructured, ownerDeleted bool) Removal {
	switch {
	case p.Application != nil:
		return p.applicationRemoval(live, ownerDeleted)
	case p.Release != nil && KeptByHelm(live):
		return Spared
	case p.Release != nil:
		return Removable
	case p.Undeletable(live):
		return Spared
	}
	return RemovalByOptions(live.GetAnnotations()[meta.SyncOptionsAnnotation], ownerDeleted)
}

// RemovalByOptions reads Argo CD's sync options. They have one for pruning, and another for when the applier itself is deleted.
func RemovalByOptions(options string, ownerDeleted bool) Removal {
	option := "Prune"
	if ownerDeleted {
		option = "Delete"
	}
	has := func(value string) bool {
		return slices.ContainsFunc(commaList(options), func(given string) bool { return strings.EqualFold(given, option+"="+value) })
	}
	switch {
	case has("false"):
		return Spared
	case has("confirm"):
		return NeedsConfirmation
	}
	return Removable
}

// Undeletable reports whether a live object asks never to be deleted.
func Undeletable(live *unstructured.Unstructured) bool {
	return marked(live, kustomizev1.PruneKey, "disabled") || ignored(live)
}

// Undeletable is the function of that name, less the controls that mean nothing to an Application.
func (p *Policy) Undeletable(live *unstructured.Unstructured) bool {
	if p.Application != nil {
		return marked(live, kustomizev1.PruneKey, "disabled")
	}
	return Undeletable(live)
}

// Ignored reports whether an object, desired or live, is not to be applied.
func (p *Policy) Ignored(object *unstructured.Unstructured) bool {
	if p.Release == nil {
		return p.Application == nil && ignored(object)
	}
	return !p.Release.acting && (marked(object, helmv2.DriftDetectionKey, "disabled") || p.Ignore.whole(object))
}

func ignored(object *unstructured.Unstructured) bool {
	return marked(object, kustomizev1.ReconcileKey, "disabled") || marked(object, kustomizev1.SSAKey, "Ignore")
}

// CreateOnly reports whether a desired object is never updated.
func (p *Policy) CreateOnly(desired *unstructured.Unstructured) bool {
	return p.Release == nil && p.Application == nil && (marked(desired, kustomizev1.SSAKey, "IfNotPresent") || p.Ignore.whole(desired))
}

// Forced reports whether an object, desired or live, may be recreated to change an immutable field.
func (p *Policy) Forced(object *unstructured.Unstructured) bool {
	if p.Application != nil {
		// Argo CD reads this option on objects only.
		own, _ := optionsOf(object)
		return own.On(Force)
	}
	return p.Release == nil && marked(object, kustomizev1.ForceKey, "enabled")
}

// SelfDeleting reports whether a desired object is removed by the cluster once it has finished.
func SelfDeleting(desired *unstructured.Unstructured) bool {
	_, hasTTL, _ := unstructured.NestedFieldNoCopy(desired.Object, "spec", "ttlSecondsAfterFinished")
	return hasTTL && desired.GroupVersionKind().GroupKind() == schema.GroupKind{Group: "batch", Kind: "Job"}
}

func marked(object *unstructured.Unstructured, key, value string) bool {
	for _, field := range []string{"labels", "annotations"} {
		if found, _, _ := unstructured.NestedString(object.Object, "metadata", field, key); strings.EqualFold(found, value) {
			return true
		}
	}
	return false
}

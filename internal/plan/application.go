package plan

import (
	"fmt"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/inventory"
)

const helmHookAnnotation = "helm.sh/hook"

// Application is an Argo CD Application. Its objects get Argo CD's marks and obey its sync options, a
// Kustomization's controls mean nothing on them, and a field that Git never held is not drift.
type Application struct {
	Tracking Tracking
	// Options are those of the Application, which an object's own override.
	Options SyncOptions
	Ignore  DifferenceRules
	// Cascade is how objects are deleted with the Application.
	Cascade metav1.DeletionPropagation
}

// prepare finishes a desired object.
func (p *Policy) prepare(desired *unstructured.Unstructured) error {
	if _, err := optionsOf(desired); err != nil {
		return fmt.Errorf("annotation %s: %w", meta.SyncOptionsAnnotation, err)
	}
	if p.ClientSide(desired) {
		recordKeys(desired)
	}
	return nil
}

// ClientSide reports whether Argo CD would write an object without server-side apply.
func (p *Policy) ClientSide(desired *unstructured.Unstructured) bool {
	return p.Application != nil && (p.Option(desired, ServerSideApply) != "true" || p.Replaces(desired))
}

// Replaces reports whether an object is overwritten, so that it loses the fields of others.
func (p *Policy) Replaces(desired *unstructured.Unstructured) bool {
	return p.Option(desired, Replace) == "true"
}

// FieldValidation says what the server does with a field that a kind does not have.
func (p *Policy) FieldValidation(desired *unstructured.Unstructured) string {
	if p.Option(desired, Validate) == "false" {
		return metav1.FieldValidationIgnore
	}
	return metav1.FieldValidationStrict
}

// AwaitsKind reports whether a manifest's kind may be one that the rest of the sync has an operator define.
func (p *Policy) AwaitsKind(manifest Manifest) bool {
	if p.Application == nil {
		return false
	}
	object, err := manifest.Bare()
	return err == nil && p.Option(object, SkipDryRunOnMissingResource) == "true"
}

// CreatedNamespace returns the namespace that is made ahead of a sync, or "".
func (p *Policy) CreatedNamespace() string {
	if p.Application == nil || !p.Application.Options.On(CreateNamespace) {
		return ""
	}
	return p.Application.Tracking.Namespace
}

// Propagation says what becomes of the dependents of a pruned object.
func (p *Policy) Propagation(ownerDeleted bool) metav1.DeletionPropagation {
	switch {
	case p.Application == nil:
		return metav1.DeletePropagationBackground
	case ownerDeleted:
		return p.Application.Cascade
	case p.Application.Options[PrunePropagationPolicy] == "background":
		return metav1.DeletePropagationBackground
	case p.Application.Options[PrunePropagationPolicy] == "orphan":
		return metav1.DeletePropagationOrphan
	}
	return metav1.DeletePropagationForeground
}

// IsHook reports whether a live object was made as a hook. Argo CD leaves Helm's with only Helm's annotation.
func (p *Policy) IsHook(live *unstructured.Unstructured) bool {
	if IsHook(live) || p.Application == nil {
		return IsHook(live)
	}
	hook := annotation(live, helmHookAnnotation)
	return hook != "" && hook != "crd-install" && p.Application.Tracking.tracks(live)
}

func (p *Policy) applicationRemoval(live *unstructured.Unstructured, ownerDeleted bool) Removal {
	if p.Undeletable(live) || (ownerDeleted && KeptByHelm(live)) {
		return Spared
	}
	// This reading forgives the case of a mark that was typed by hand.
	if own := RemovalByOptions(annotation(live, meta.SyncOptionsAnnotation), ownerDeleted); own != Removable {
		return own
	}
	option := Prune
	if ownerDeleted {
		option = Delete
	}
	return RemovalByOptions(string(option)+"="+p.Option(live, option), ownerDeleted)
}

// NeedsLive reports whether an Application's object, desired or live, is one whose digest does not do for a comparison.
func (p *Policy) NeedsLive(object *unstructured.Unstructured) bool {
	return p.Application != nil && (len(object.GetFinalizers()) > 0 || len(object.GetOwnerReferences()) > 0 ||
		p.Replaces(object) || len(p.Application.Ignore.of(object)) > 0)
}

// Tailored returns what is sent for an Application's object, given the live one: desired, with what must stay as
// it is. That is the yielded fields, and with respect, the ignored ones. It is desired itself if that is all the same.
func (p *Policy) Tailored(desired, live *unstructured.Unstructured, yielded []Pointer, respect bool) (*unstructured.Unstructured, error) {
	inLive, inDesired := slices.Clip(yielded), []Pointer(nil)
	if respect {
		ignored, err := p.Application.Ignore.pointers(live, live)
		if err != nil {
			return nil, err
		}
		if inDesired, err = p.Application.Ignore.pointers(desired, live); err != nil {
			return nil, err
		}
		inLive = append(inLive, ignored...)
	}
	body := desired.DeepCopy()
	p.spare(body, live, inDesired, inLive)
	// Whatever is ignored, the object must go on naming its applier.
	p.label(body)
	p.Application.Tracking.keepMarks(body, live)
	if p.ClientSide(desired) {
		keepAddedKeys(body, live)
	}
	if live.GetDeletionTimestamp() != nil && len(body.GetFinalizers()) > 0 {
		// The server lets none be put back.
		body.SetFinalizers(slices.DeleteFunc(body.GetFinalizers(), func(name string) bool { return !slices.Contains(live.GetFinalizers(), name) }))
	}
	if reflect.DeepEqual(body.Object, desired.Object) {
		return desired, nil
	}
	return body, nil
}

// Differences returns where an Application's live object differs from what a write would make of it.
// Ignored and yielded fields do not count, nor do the marks that only Winch needs.
func (p *Policy) Differences(live, result *unstructured.Unstructured, yielded []Pointer) ([]Pointer, error) {
	yielded = slices.Clip(yielded)
	if inventory.IDOf(live).IsCRD() || p.Adoptable(live, true) {
		yielded = append(yielded, Pointer{"metadata", "labels", p.OwnerLabels.Name}, Pointer{"metadata", "labels", p.OwnerLabels.Namespace})
	}
	if annotation(live, keysAnnotation) == "" {
		yielded = append(yielded, Pointer{"metadata", "annotations", keysAnnotation})
	}
	sides := []*unstructured.Unstructured{live.DeepCopy(), result.DeepCopy()}
	var removed []Pointer
	for _, side := range sides {
		ignored, err := p.Application.Ignore.pointers(side, live)
		if err != nil {
			return nil, err
		}
		ignored = append(ignored, yielded...)
		removeAll(side.Object, ignored)
		removed = append(removed, ignored...)
	}
	for _, side := range sides {
		for _, pointer := range removed {
			dropEmptied(side.Object, pointer)
		}
	}
	changed := ChangedFields(sides[0], sides[1])
	// A child Application's finalizer decides whether its objects are deleted with it.
	for _, pointer := range []Pointer{{"metadata", "finalizers"}, {"metadata", "ownerReferences"}} {
		before, _ := pointer.get(sides[0].Object)
		if after, _ := pointer.get(sides[1].Object); !sameItems(before, after) {
			changed = append(changed, pointer)
		}
	}
	return changed, nil
}

// dropEmptied removes the maps and lists that held nothing but a removed field.
func dropEmptied(node any, removed Pointer) {
	below, found := child(node, removed[0])
	if !found || len(removed) == 1 {
		return
	}
	dropEmptied(below, removed[1:])
	items, isList := below.([]any)
	fields, isMap := below.(map[string]any)
	if parent, named := node.(map[string]any); named && (isList || isMap) && len(items)+len(fields) == 0 {
		delete(parent, removed[0])
	}
}

func sameItems(a, b any) bool {
	first, _ := a.([]any)
	second, _ := b.([]any)
	return len(first) == len(second) && !slices.ContainsFunc(first, func(item any) bool {
		return !slices.ContainsFunc(second, func(other any) bool { return reflect.DeepEqual(item, other) })
	})
}

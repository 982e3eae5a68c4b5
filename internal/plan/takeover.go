package plan

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
)

// PatchOperation is one step of a JSON patch.
type PatchOperation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

// What earlier tools left on an object, by metadata field.
var leftovers = map[string][]string{
	"annotations": {
		"kubectl.kubernetes.io/last-applied-configuration", "kustomize.toolkit.fluxcd.io/checksum", "fluxcd.io/sync-checksum",
	},
	"labels": {"fluxcd.io/sync-gc-mark"},
}

// Takeover returns the patch that makes hand-set fields the applier's own, so
// that the next apply removes those that are not desired. It is nil if there is
// nothing to take, and fails with a conflict if the object has changed since live.
func (p *Policy) Takeover(desired, live *unstructured.Unstructured) ([]PatchOperation, error) {
	if p.Application != nil {
		return p.applicationTakeover(desired, live)
	}
	if p.Release == nil && (marked(desired, kustomizev1.SSAKey, "Merge") || marked(live, kustomizev1.SSAKey, "Merge")) {
		return nil, nil
	}
	var patch []PatchOperation
	for field, keys := range leftovers {
		for _, key := range keys {
			if p.Release == nil && has(live, "metadata", field, key) && !has(desired, "metadata", field, key) {
				patch = append(patch, PatchOperation{Op: "remove", Path: Pointer{"metadata", field, key}.String()})
			}
		}
	}
	entries, taken, err := p.mergeManagers(desired, live)
	if err != nil {
		return nil, fmt.Errorf("reading managedFields: %w", err)
	}
	if taken {
		patch = append(patch, PatchOperation{Op: "replace", Path: "/metadata/managedFields", Value: entries})
	}
	if patch == nil {
		return nil, nil
	}
	return append(patch, PatchOperation{Op: "replace", Path: "/metadata/resourceVersion", Value: live.GetResourceVersion()}), nil
}

func (p *Policy) mergeManagers(desired, live *unstructured.Unstructured) ([]metav1.ManagedFieldsEntry, bool, error) {
	all := live.GetManagedFields()
	if !slices.ContainsFunc(all, p.overrides) {
		return nil, false, nil
	}
	ours := p.emptyEntry(live)
	owned, taken := fieldpath.NewSet(), false
	var entries []metav1.ManagedFieldsEntry
	for _, entry := range all {
		if !p.isOurs(entry) && !p.overrides(entry) {
			entries = append(entries, entry)
			continue
		}
		fields, err := fieldsOf(entry)
		if err != nil {
			return nil, false, err
		}
		if p.isOurs(entry) {
			ours, owned = entry, owned.Union(fields)
			continue
		}
		kept := fields.Intersection(p.handControls(desired, live, entry, fields))
		if moved := fields.Difference(kept); !moved.Empty() {
			owned, taken = owned.Union(moved), true
		}
		if !kept.Empty() {
			if entry.FieldsV1, err = encodeFields(kept); err != nil {
				return nil, false, err
			}
			entries = append(entries, entry)
		}
	}
	var err error
	ours.FieldsV1, err = encodeFields(owned)
	return append(entries, ours), taken, err
}

// emptyEntry is the applier's entry in an object that it has yet to apply.
func (p *Policy) emptyEntry(live *unstructured.Unstructured) metav1.ManagedFieldsEntry {
	return metav1.ManagedFieldsEntry{
		Manager: p.FieldManager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: live.GetAPIVersion(), FieldsType: "FieldsV1",
	}
}

func (p *Policy) isOurs(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == p.FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
}

func (p *Policy) overrides(entry metav1.ManagedFieldsEntry) bool {
	if entry.Subresource != "" || p.isOurs(entry) {
		return false
	}
	prefixes := slices.Clip(p.OverrideManagers)
	switch {
	case p.isHelms(entry):
		return p.Release.acting
	case p.Release != nil:
	case entry.Operation == metav1.ManagedFieldsOperationUpdate:
		prefixes = append(prefixes, "kubectl", "before-first-apply", p.FieldManager)
	default:
		prefixes = append(prefixes, "kubectl")
	}
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(entry.Manager, prefix) })
}

// handControls returns those of fields by which a person steers a controller,
// with the maps that hold them. Drift is undone at once, so taking these over
// would undo a restart, or remove a "prune: disabled" just before the prune.
func (p *Policy) handControls(desired, live *unstructured.Unstructured, entry metav1.ManagedFieldsEntry, fields *fieldpath.Set) *fieldpath.Set {
	if p.isHelms(entry) {
		return fieldpath.NewSet()
	}
	paths := [][]string{
		{"metadata", "annotations", meta.RequestedAtAnnotation},
		{"metadata", "annotations", meta.SyncRequestAnnotation},
		{"metadata", "annotations", meta.ApproverAnnotation},
		{"metadata", "annotations", meta.SyncOptionsAnnotation},
		restartedAt,
	}
	controls := fieldpath.NewSet()
	if live.GroupVersionKind().Group == argov1.GroupVersion.Group {
		fields.Iterate(func(path fieldpath.Path) {
			if name := path[0].FieldName; name != nil && *name == "operation" {
				controls.Insert(path)
			}
		})
		for _, key := range []string{
			argov1.RefreshAnnotation, argov1.ApplicationSetRefreshAnnotation, argov1.SkipReconcileAnnotation, argov1.DeletionApprovedAnnotation,
		} {
			paths = append(paths, []string{"metadata", "annotations", key})
		}
	}
	for _, key := range []string{kustomizev1.PruneKey, kustomizev1.ForceKey} {
		paths = append(paths, []string{"metadata", "annotations", key}, []string{"metadata", "labels", key})
	}
	if p.Release != nil {
		paths = append(paths, []string{"metadata", "annotations", ResourcePolicyAnnotation})
	}
	if isToolkitKind(desired) {
		paths = append(paths, []string{"spec", "suspend"})
	}
	for _, names := range paths {
		path := make(fieldpath.Path, len(names))
		for i := range names {
			path[i].FieldName = &names[i]
		}
		wanted, _ := Pointer(names).get(desired.Object)
		if current, _ := Pointer(names).get(live.Object); fields.Has(path) && !reflect.DeepEqual(wanted, current) {
			for length := range path {
				controls.Insert(path[:length+1])
			}
		}
	}
	return controls
}

func has(object *unstructured.Unstructured, path ...string) bool {
	_, found, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
	return found
}

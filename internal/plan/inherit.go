package plan

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/winchcd/winch/internal/inventory"
)

// inheritance is an object's managedFields once the fields that came from Git are the Application's alone.
// Client-side apply removes a field that leaves Git whoever holds it; server-side apply, only if nobody else does.
type inheritance struct {
	ours, others *fieldpath.Set
	entries      []metav1.ManagedFieldsEntry
	changed      bool
}

// lastApplied returns the manifest that Argo CD last applied client-side, or nil.
func lastApplied(live *unstructured.Unstructured) *unstructured.Unstructured {
	text := annotation(live, corev1.LastAppliedConfigAnnotation)
	// What a person applied did not come from Git.
	if text == "" || slices.ContainsFunc(holders(live, Pointer{"metadata", "annotations", corev1.LastAppliedConfigAnnotation}),
		func(entry metav1.ManagedFieldsEntry) bool { return strings.HasPrefix(entry.Manager, "kubectl") }) {
		return nil
	}
	applied, err := Manifest{ID: inventory.IDOf(live), Version: live.GroupVersionKind().Version, JSON: []byte(text)}.Bare()
	if err != nil {
		return nil
	}
	// It goes with the first write, after which it would be wrong.
	setMark(applied, "annotations", corev1.LastAppliedConfigAnnotation, "")
	return applied
}

// shares reports whether an entry is that of a tool with which people make what Git later holds too.
func (p *Policy) shares(desired *unstructured.Unstructured, entry metav1.ManagedFieldsEntry) bool {
	return entry.Subresource == "" && entry.Operation == metav1.ManagedFieldsOperationUpdate &&
		(strings.HasPrefix(entry.Manager, "kubectl") || entry.Manager == "helm" || entry.Manager == "before-first-apply") &&
		p.Option(desired, ClientSideApplyMigration) != "false" && !p.Application.Ignore.trusts(desired, entry.Manager)
}

func (p *Policy) applicationTakeover(desired, live *unstructured.Unstructured) ([]PatchOperation, error) {
	if live.GetKind() != "Secret" && !slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return !p.isOurs(entry) && (isArgos(entry) || p.shares(desired, entry))
	}) {
		return nil, nil
	}
	in, err := p.inherit(desired, live)
	if err != nil {
		return nil, fmt.Errorf("reading managedFields: %w", err)
	} else if !in.changed {
		return nil, nil
	}
	return []PatchOperation{
		{Op: "replace", Path: "/metadata/managedFields", Value: in.entries},
		{Op: "replace", Path: "/metadata/resourceVersion", Value: live.GetResourceVersion()},
	}, nil
}

func (p *Policy) inherit(desired, live *unstructured.Unstructured) (in inheritance, err error) {
	ours := p.emptyEntry(live)
	all := live.GetManagedFields()
	if i := slices.IndexFunc(all, p.isOurs); i >= 0 {
		ours = all[i]
		all = slices.Delete(all, i, i+1)
	}
	before, err := fieldsOf(ours)
	if err != nil {
		return in, err
	}
	in.ours, in.others = withStringDataFolded(before, live), fieldpath.NewSet()
	in.changed = !in.ours.Equals(before)
	applied := lastApplied(live)
	for _, entry := range all {
		fields, err := fieldsOf(entry)
		if err != nil {
			return in, err
		}
		moved := fieldpath.NewSet()
		if isArgos(entry) || p.shares(desired, entry) {
			moved = fromGit(entry, fields, before, desired, applied, live)
		}
		in.ours, in.changed = in.ours.Union(moved), in.changed || isArgos(entry) || !moved.Empty()
		kept := fields.Difference(moved)
		// The rest of Argo CD's are defaults. Held, they would be reset, and a changed default restarts pods.
		if isArgos(entry) || (kept.Empty() && !moved.Empty()) {
			continue
		}
		if entry.FieldsV1, err = encodeFields(kept); err != nil {
			return in, err
		}
		in.others, in.entries = in.others.Union(kept), append(in.entries, entry)
	}
	ours.FieldsV1, err = encodeFields(in.ours)
	in.entries = append(in.entries, ours)
	return in, err
}

// fromGit returns those of an entry's fields that Git holds or held. applied may be nil.
func fromGit(entry metav1.ManagedFieldsEntry, fields, ours *fieldpath.Set, desired, applied, live *unstructured.Unstructured) *fieldpath.Set {
	found, leaves := fieldpath.NewSet(), fields.Leaves()
	fields.Iterate(func(path fieldpath.Path) {
		if wanted, isWanted := valueAt(desired, path); isWanted {
			// A hand edit stays its author's, so that drift can name them.
			if current, _ := valueAt(live, path); isArgos(entry) || !leaves.Has(path) || reflect.DeepEqual(wanted, current) {
				found.Insert(path)
			}
			return
		}
		// What leaves Git takes all that is in it along: half a probe is not valid.
		left := path
		if name := path[0].FieldName; name == nil || *name != "metadata" {
			left = path[:len(follow(desired, path))+1]
		}
		below := ours
		for _, element := range left {
			below = below.WithPrefix(element)
		}
		if _, wasWanted := valueAt(applied, left); wasWanted || ours.Has(left) || !below.Empty() {
			found.Insert(path)
		}
	})
	return found
}

// withStringDataFolded moves the keys that an apply of stringData holds to data, where they are stored.
func withStringDataFolded(fields *fieldpath.Set, live *unstructured.Unstructured) *fieldpath.Set {
	folded, id := fieldpath.NewSet(), inventory.IDOf(live)
	fields.Iterate(func(path fieldpath.Path) {
		if name := path[0].FieldName; id.IsSecret() && name != nil && *name == "stringData" {
			path = append(fieldpath.MakePathOrDie("data"), path[1:]...)
		}
		folded.Insert(path)
	})
	return folded
}

// dropUnwanted removes from object what an apply of body would: our fields that body lacks, with whatever only they needed.
func (in inheritance) dropUnwanted(object, body *unstructured.Unstructured) {
	needed := fieldpath.NewSet()
	in.others.Iterate(func(path fieldpath.Path) {
		for i := range path {
			// A list item goes even if someone has set a field in it.
			if path[i].FieldName != nil || i == len(path)-1 {
				needed.Insert(path[:i+1])
			}
		}
	})
	in.ours.Iterate(func(path fieldpath.Path) {
		for length := len(follow(body, path)) + 1; length <= len(path); length++ {
			if needed.Has(path[:length]) {
				continue
			}
			// A key may be repeated.
			for at := follow(object, path[:length]); len(at) == length; at = follow(object, path[:length]) {
				removeAll(object.Object, []Pointer{at})
			}
			return
		}
	})
}

// AfterInheriting returns the result of an Application's dry run less the fields that left
// Git before they were taken over. A dry run keeps those, and the real apply does not.
func (p *Policy) AfterInheriting(desired, body, live, result *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	in, err := p.inherit(desired, live)
	if err != nil {
		return nil, err
	}
	result = result.DeepCopy()
	in.dropUnwanted(result, body)
	return result, nil
}

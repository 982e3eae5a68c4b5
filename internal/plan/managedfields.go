package plan

import (
	"slices"
	"strconv"

	"github.com/fluxcd/pkg/ssa"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

func fieldsOf(entry metav1.ManagedFieldsEntry) (*fieldpath.Set, error) {
	if entry.FieldsV1 == nil {
		return fieldpath.NewSet(), nil
	}
	set, err := ssa.FieldsToSet(*entry.FieldsV1)
	return &set, err
}

func encodeFields(set *fieldpath.Set) (*metav1.FieldsV1, error) {
	fields, err := ssa.SetToFields(*set)
	return &fields, err
}

// holders returns the managers of exactly that field.
func holders(live *unstructured.Unstructured, field Pointer) []metav1.ManagedFieldsEntry {
	return slices.DeleteFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return !slices.ContainsFunc(pointersOf(entry, live, false), func(held Pointer) bool { return slices.Equal(held, field) })
	})
}

func pointersOf(entry metav1.ManagedFieldsEntry, object *unstructured.Unstructured, leavesOnly bool) []Pointer {
	fields, err := fieldsOf(entry)
	if err != nil {
		return nil
	}
	if leavesOnly {
		fields = fields.Leaves()
	}
	return resolveAll(fields, object)
}

// resolveAll turns managed fields, which name list items by key, into pointers, which name them by index.
func resolveAll(fields *fieldpath.Set, object *unstructured.Unstructured) []Pointer {
	var pointers []Pointer
	fields.Iterate(func(path fieldpath.Path) {
		var pointer Pointer
		var node any = object.Object
		for _, element := range path {
			token := tokenOf(element, node)
			var found bool
			if node, found = child(node, token); !found {
				return
			}
			pointer = append(pointer, token)
		}
		pointers = append(pointers, pointer)
	})
	return pointers
}

func tokenOf(element fieldpath.PathElement, node any) string {
	if element.FieldName != nil {
		return *element.FieldName
	} else if element.Index != nil {
		return strconv.Itoa(*element.Index)
	}
	items, _ := node.([]any)
	return strconv.Itoa(slices.IndexFunc(items, func(item any) bool {
		if element.Value != nil {
			return value.Equals(*element.Value, value.NewValueInterface(item))
		}
		return element.Key != nil && !slices.ContainsFunc(*element.Key, func(field value.Field) bool {
			key, _ := child(item, field.Name)
			return !value.Equals(field.Value, value.NewValueInterface(key))
		})
	}))
}

// follow returns the pointer to as much of a managed field's path as object has.
func follow(object *unstructured.Unstructured, path fieldpath.Path) (pointer Pointer) {
	var node any = object.Object
	for _, element := range path {
		token := tokenOf(element, node)
		if items, _ := node.([]any); token == "-1" && element.Key != nil {
			token = strconv.Itoa(slices.IndexFunc(items, func(item any) bool { return hasPartOfKey(item, *element.Key) }))
		}
		var found bool
		if node, found = child(node, token); !found {
			break
		}
		pointer = append(pointer, token)
	}
	return pointer
}

// hasPartOfKey allows for a manifest that leaves a part of an item's key to its default.
func hasPartOfKey(item any, key value.FieldList) (matches bool) {
	for _, field := range key {
		if given, found := child(item, field.Name); found {
			if matches = value.Equals(field.Value, value.NewValueInterface(given)); !matches {
				break
			}
		}
	}
	return matches
}

func valueAt(object *unstructured.Unstructured, path fieldpath.Path) (any, bool) {
	if object == nil {
		return nil, false
	}
	pointer := follow(object, path)
	if len(pointer) < len(path) {
		return nil, false
	}
	return pointer.get(object.Object)
}

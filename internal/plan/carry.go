package plan

import (
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime"
)

// PointerPath is JQPaths for a JSON Pointer.
func PointerPath(text string) (func(object map[string]any) ([]Pointer, error), error) {
	pointer, err := parsePointer(text)
	return func(map[string]any) ([]Pointer, error) { return []Pointer{pointer}, nil }, err
}

// Carry changes into so that what selects finds in it is what selects finds in from.
// A selection may be at another index in each, as one of list items by name is.
func Carry(into, from map[string]any, selects func(object map[string]any) ([]Pointer, error)) error {
	existing := func(object map[string]any) ([]Pointer, error) {
		pointers, err := selects(object)
		return slices.DeleteFunc(slices.Clone(pointers), func(p Pointer) bool { _, found := p.get(object); return !found }), err
	}
	targets, err := existing(into)
	if err != nil {
		return err
	}
	origins, err := existing(from)
	if err != nil {
		return err
	}
	paired := slices.EqualFunc(targets, origins, sameButForIndexes)
	if !paired {
		removeAll(into, targets)
	}
	for i, origin := range origins {
		value, _ := origin.get(from)
		value = runtime.DeepCopyJSONValue(value)
		if paired {
			targets[i].set(into, into, value)
		} else {
			origin.insert(into, from, value)
		}
	}
	return nil
}

func sameButForIndexes(a, b Pointer) bool {
	return slices.EqualFunc(a, b, func(a, b string) bool {
		_, errA := strconv.Atoi(a)
		_, errB := strconv.Atoi(b)
		return a == b || (errA == nil && errB == nil)
	})
}

// insert is set, except that a list item moves the later ones along, in a list that is made if need be.
func (p Pointer) insert(root, shape map[string]any, value any) {
	parent := p[:len(p)-1]
	shapeOfParent, _ := parent.get(shape)
	if _, isList := shapeOfParent.([]any); !isList {
		p.set(root, shape, value)
		return
	}
	found, _ := parent.get(root)
	items, _ := found.([]any)
	index, _ := strconv.Atoi(p[len(p)-1])
	parent.set(root, shape, slices.Insert(items, min(index, len(items)), value))
}

// Package draft turns the flags of `winch create` into objects, and saves them.
package draft

import (
	"encoding/base64"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

type fields = map[string]any

// edit sets the field at a path, or with a nil value removes it.
type edit struct {
	path  []string
	value any
}

// Draft is what a command line says about one object. It is a list of edits and
// not an object, so that what the flags do not mention survives an update.
type Draft struct {
	Kind            schema.GroupVersionKind
	Namespace, Name string

	// defaults hold for a new object, and in place of a field that is removed.
	defaults, edits []edit
	// reviews see each update before it is sent, and may amend or refuse it.
	reviews []func(live, next *unstructured.Unstructured) error
	// follows is an earlier draft of the plan that the API server may need, to judge this one.
	follows *Draft
}

func (d *Draft) String() string {
	return d.Kind.Kind + " " + strings.TrimPrefix(d.Namespace+"/"+d.Name, "/")
}

func (d *Draft) put(value any, path ...string) { d.edits = append(d.edits, edit{path, value}) }

func specPath(dotted string) []string { return strings.Split("spec."+dotted, ".") }

// set takes a path below spec. An empty value removes the field.
func (d *Draft) set(dotted string, value any) {
	if list, isList := value.([]any); value == "" || value == false || isList && len(list) == 0 {
		value = nil
	}
	d.put(value, specPath(dotted)...)
}

func (d *Draft) setDefault(dotted string, value any) {
	d.defaults = append(d.defaults, edit{specPath(dotted), value})
}

// New returns the object as it is where none exists yet.
func (d *Draft) New() *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(d.Kind)
	object.SetNamespace(d.Namespace)
	object.SetName(d.Name)
	d.apply(object.Object, slices.Concat(d.defaults, d.edits))
	return object
}

// Manifest is New for a file, in which a Secret's text is readable.
func (d *Draft) Manifest() map[string]any {
	object := d.New().Object
	data, _ := object["data"].(fields)
	for key, encoded := range data {
		if value := decoded(encoded); utf8.Valid(value) {
			store(object, []string{"stringData", key}, string(value))
			store(object, []string{"data", key}, nil)
		}
	}
	return object
}

// decoded reads a value of a Secret's data, which is always base64.
func decoded(encoded any) []byte {
	text, _ := encoded.(string)
	value, _ := base64.StdEncoding.DecodeString(text)
	return value
}

func (d *Draft) over(live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	next := live.DeepCopy()
	d.apply(next.Object, d.edits)
	for _, review := range d.reviews {
		if err := review(live, next); err != nil {
			return nil, err
		}
	}
	return next, nil
}

func (d *Draft) apply(object fields, edits []edit) {
	for _, e := range edits {
		if i := slices.IndexFunc(d.defaults, e.samePath); e.value == nil && i >= 0 {
			e = d.defaults[i]
		}
		store(object, e.path, runtime.DeepCopyJSONValue(e.value))
	}
}

func (e edit) samePath(other edit) bool { return slices.Equal(e.path, other.path) }

// store also removes the mappings that a removal leaves empty.
func store(object fields, path []string, value any) {
	key := path[0]
	if len(path) > 1 {
		child, _ := object[key].(fields)
		if child == nil {
			child = fields{}
		}
		store(child, path[1:], value)
		if value = nil; len(child) > 0 {
			value = child
		}
	}
	if object[key] = value; value == nil {
		delete(object, key)
	}
}

func valueAt(object *unstructured.Unstructured, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
	return value
}

func textAt(object *unstructured.Unstructured, path ...string) string {
	text, _ := valueAt(object, path...).(string)
	return text
}

// changed names the fields in which an update differs.
func (d *Draft) changed(live, next *unstructured.Unstructured) (names []string) {
	for _, e := range d.edits {
		if !reflect.DeepEqual(valueAt(live, e.path...), valueAt(next, e.path...)) {
			names = append(names, strings.Join(e.path, "."))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// kept names what an update has, at or below a path, that the flags alone would not have given it.
func kept(next, fresh any, path string) (names []string) {
	nextFields, isMap := next.(fields)
	freshFields, bothMaps := fresh.(fields)
	switch {
	case next == false || reflect.DeepEqual(next, fresh):
	case isMap && bothMaps:
		for _, key := range slices.Sorted(maps.Keys(nextFields)) {
			names = append(names, kept(nextFields[key], freshFields[key], path+"."+key)...)
		}
	default:
		names = []string{path}
	}
	return names
}

package plan

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// ChangedFields returns where two objects differ in labels, annotations or
// anything outside metadata and status. What earlier tools left does not count.
func ChangedFields(before, after *unstructured.Unstructured) []Pointer {
	content := func(object *unstructured.Unstructured) map[string]any {
		fields, metadata := maps.Clone(object.Object), map[string]any{}
		delete(fields, "status")
		for field, keys := range leftovers {
			entries, _, _ := unstructured.NestedMap(object.Object, "metadata", field)
			maps.DeleteFunc(entries, func(key string, _ any) bool { return slices.Contains(keys, key) || key == RolloutCounter })
			metadata[field] = entries
		}
		fields["metadata"] = metadata
		return fields
	}
	return differences(nil, content(before), content(after))
}

// RolloutCounter is an annotation that the Deployment controller writes with status, and for the same reasons.
const RolloutCounter = "deployment.kubernetes.io/revision"

func differences(at Pointer, before, after any) []Pointer {
	var found []Pointer
	beforeMap, wasMap := before.(map[string]any)
	afterMap, isMap := after.(map[string]any)
	beforeList, wasList := before.([]any)
	afterList, isList := after.([]any)
	switch {
	case reflect.DeepEqual(before, after):
	case wasMap && isMap:
		keys := slices.AppendSeq(slices.Collect(maps.Keys(beforeMap)), maps.Keys(afterMap))
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			found = append(found, differences(append(slices.Clip(at), key), beforeMap[key], afterMap[key])...)
		}
	case wasList && isList && len(beforeList) == len(afterList):
		for i := range beforeList {
			found = append(found, differences(append(slices.Clip(at), strconv.Itoa(i)), beforeList[i], afterList[i])...)
		}
	default:
		found = []Pointer{at}
	}
	return found
}

// Editor returns the other field manager that last wrote any of the changed
// fields, and when. The server keeps no record of who removed a field.
func (p *Policy) Editor(live *unstructured.Unstructured, changed []Pointer) (string, time.Time) {
	var manager string
	var last time.Time
	for _, entry := range live.GetManagedFields() {
		if p.isOurs(entry) || entry.Subresource == "status" || (p.isHelms(entry) && entry.Manager == p.FieldManager) {
			continue
		}
		var when time.Time
		if entry.Time != nil {
			when = entry.Time.Time
		}
		wrote := slices.ContainsFunc(pointersOf(entry, live, true), func(held Pointer) bool {
			return slices.ContainsFunc(changed, func(field Pointer) bool { return field.within(held) || held.within(field) })
		})
		if wrote && (manager == "" || when.After(last)) {
			manager, last = entry.Manager, when
		}
	}
	return manager, last
}

// AfterTakeover returns the result of a dry run less the fields that only the
// takeover managers hold. A dry run keeps those, and the real apply does not.
func (p *Policy) AfterTakeover(desired, result *unstructured.Unstructured) *unstructured.Unstructured {
	var taken, kept []Pointer
	for _, entry := range result.GetManagedFields() {
		if !p.overrides(entry) {
			kept = append(kept, pointersOf(entry, result, false)...)
			continue
		}
		taken = append(taken, pointersOf(entry, result, false)...)
		if fields, err := fieldsOf(entry); err == nil {
			kept = append(kept, resolveAll(p.handControls(desired, result, entry, fields), result)...)
		}
	}
	needed := map[string]bool{}
	for _, pointer := range kept {
		for length := range pointer {
			needed[pointer[:length+1].String()] = true
		}
	}
	return Without(result, slices.DeleteFunc(taken, func(field Pointer) bool { return needed[field.String()] }))
}

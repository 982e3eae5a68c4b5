package plan

import (
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Merged returns what client-side apply makes of an Application's live object, for a body that server-side
// apply refuses. A strategic merge patch will not do: it cannot address the second of two items with one key.
func (p *Policy) Merged(desired, body, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	in, err := p.inherit(desired, live)
	if err != nil {
		return nil, err
	}
	base := live.DeepCopy()
	in.dropUnwanted(base, body)
	// What managedFields hold as one value, such as a selector, is replaced and not merged.
	in.ours.Union(in.others).Leaves().Iterate(func(path fieldpath.Path) {
		wanted, _ := valueAt(body, path)
		current, _ := valueAt(base, path)
		wantedKeys, _ := wanted.(map[string]any)
		if keys, isMap := current.(map[string]any); isMap && len(wantedKeys) > 0 && path[len(path)-1].FieldName != nil {
			clear(keys)
		}
	})
	var schema strategicpatch.LookupPatchMeta
	if typed, err := scheme.Scheme.New(body.GroupVersionKind()); err == nil {
		if schema, err = strategicpatch.NewPatchMetaFromStruct(typed); err != nil {
			return nil, err
		}
	}
	return &unstructured.Unstructured{Object: overlay(base.Object, body.DeepCopy().Object, schema, false)}, nil
}

// overlay returns base with wanted's fields. Without a schema, which custom kinds lack, lists are replaced.
// In a union, such as a Deployment's strategy, a change clears the members that are not wanted.
func overlay(base, wanted map[string]any, schema strategicpatch.LookupPatchMeta, union bool) map[string]any {
	result := map[string]any{}
	maps.Copy(result, base)
	for key, value := range wanted {
		switch value := value.(type) {
		case nil:
			delete(result, key)
		case map[string]any:
			fields, _ := base[key].(map[string]any)
			below, how := lookUp(schema, key, false)
			result[key] = overlay(fields, value, below, slices.Contains(how.GetPatchStrategies(), "retainKeys"))
		case []any:
			items, _ := base[key].([]any)
			below, how := lookUp(schema, key, true)
			result[key] = overlayItems(items, value, below, how)
		default:
			result[key] = value
		}
	}
	if union && !reflect.DeepEqual(result, base) {
		maps.DeleteFunc(result, func(key string, _ any) bool { return wanted[key] == nil })
	}
	return result
}

func lookUp(schema strategicpatch.LookupPatchMeta, key string, list bool) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta) {
	if schema == nil {
		return nil, strategicpatch.PatchMeta{}
	}
	find := schema.LookupPatchMetadataForStruct
	if list {
		find = schema.LookupPatchMetadataForSlice
	}
	below, how, err := find(key)
	if err != nil {
		// The field is newer than the library, or misspelt.
		return nil, strategicpatch.PatchMeta{}
	}
	return below, how
}

// overlayItems puts the wanted items in their order, and leaves those of others where they are.
func overlayItems(base, wanted []any, schema strategicpatch.LookupPatchMeta, how strategicpatch.PatchMeta) []any {
	if !slices.Contains(how.GetPatchStrategies(), "merge") {
		return wanted
	}
	key, items := how.GetPatchMergeKey(), slices.Clone(wanted)
	for i, item := range wanted {
		fields, isMap := item.(map[string]any)
		// Items that share a key are taken as they are, since nothing says which was which.
		if same := withKey(base, key, identityOf(item, key)); isMap && len(same) == 1 && len(withKey(wanted, key, identityOf(item, key))) == 1 {
			current, _ := base[same[0]].(map[string]any)
			items[i] = overlay(current, fields, schema, slices.Contains(how.GetPatchStrategies(), "retainKeys"))
		}
	}
	for i, item := range base {
		if len(withKey(wanted, key, identityOf(item, key))) == 0 {
			items = slices.Insert(items, min(i, len(items)), item)
		}
	}
	return items
}

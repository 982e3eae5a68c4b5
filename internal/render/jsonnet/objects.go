package jsonnet

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/winchcd/winch/internal/render/jsonyaml"
)

// toManifest finds the objects in a program's JSON result.
func toManifest(result string) ([]byte, error) {
	value, err := jsonyaml.Decode[any]([]byte(result))
	if err != nil {
		return nil, err
	}
	var m manifest
	err = m.collect(value, "output")
	return m.text, err
}

type manifest struct{ text []byte }

// collect takes arrays in order and maps by key.
func (m *manifest) collect(value any, where string) error {
	switch value := value.(type) {
	case nil:
		return nil
	case []any:
		for i, item := range value {
			if err := m.collect(item, fmt.Sprintf("%s[%d]", where, i)); err != nil {
				return err
			}
		}
		return nil
	case map[string]any:
		if textAt(value, "kind") != "" || textAt(value, "apiVersion") != "" {
			return m.add(value, where)
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if err := m.collect(value[key], where+"."+key); err != nil {
				return err
			}
		}
		return nil
	case string:
		return errNotAnObject(where, "string")
	case bool:
		return errNotAnObject(where, "boolean")
	}
	return errNotAnObject(where, "number")
}

// errNotAnObject leaves the value out, since it may be a secret.
func errNotAnObject(where, typeName string) error {
	return fmt.Errorf("%s is a %s, and is not inside an object with an apiVersion and a kind", where, typeName)
}

func (m *manifest) add(object map[string]any, where string) error {
	kind := textAt(object, "kind")
	metadata, _ := object["metadata"].(map[string]any)
	items, hasItems := object["items"]
	switch _, isArray := items.([]any); {
	case kind == "":
		return fmt.Errorf("%s has no kind", where)
	case hasItems && strings.HasSuffix(kind, "List"):
		if !isArray && items != nil {
			return fmt.Errorf("%s: the items of a %s must be an array", where, kind)
		}
		return m.collect(items, where+".items")
	case textAt(object, "apiVersion") == "":
		return fmt.Errorf("%s has no apiVersion", where)
	case textAt(metadata, "name") == "" && textAt(metadata, "generateName") == "":
		return fmt.Errorf("%s: the %s has no metadata.name that is a string", where, kind)
	}
	document, err := json.Marshal(object)
	if err != nil {
		return err
	}
	m.text = fmt.Appendf(m.text, "---\n%s\n", jsonyaml.Escape(document))
	return nil
}

func textAt(fields map[string]any, key string) string {
	value, _ := fields[key].(string)
	return value
}

package plan

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/winchcd/winch/apis/meta"
)

// Desired returns a manifest as it is sent to the API server.
func (p *Policy) Desired(manifest Manifest) (*unstructured.Unstructured, error) {
	object, err := manifest.Bare()
	if err != nil {
		return nil, err
	}
	unstructured.RemoveNestedField(object.Object, "metadata", "generateName")
	p.label(object)
	if p.Application != nil {
		if err := p.prepare(object); err != nil {
			return nil, err
		}
	}
	return object, nil
}

// Bare returns a manifest ready for the API server, but without the marks of its applier.
//
// It never passes through a Go type, which would drop a misspelt field in
// silence, and with it any field newer than the client library.
func (m Manifest) Bare() (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	if err := json.Unmarshal(m.JSON, &object.Object); err != nil {
		return nil, err
	}
	delete(object.Object, "status")
	unstructured.RemoveNestedField(object.Object, "metadata", "creationTimestamp")
	object.SetNamespace(m.ID.Namespace)
	object.SetName(m.ID.Name)
	// Only a person can approve, so Git has no say in these.
	unstructured.RemoveNestedField(object.Object, "metadata", "annotations", meta.SyncRequestAnnotation)
	unstructured.RemoveNestedField(object.Object, "metadata", "annotations", meta.ApproverAnnotation)

	if scheme.Scheme.Recognizes(m.Kind()) {
		dropNulls(object.Object, "")
		defaultProtocols(object.Object, "")
	} else {
		dropNulls(object.Object["metadata"], "")
	}
	if m.ID.IsSecret() {
		if err := foldStringData(object.Object); err != nil {
			return nil, err
		}
	}
	// The accessors read a map with one value that is not text as no map at all.
	for _, field := range []string{"labels", "annotations"} {
		value, _, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", field)
		if _, err := textMap(value, "metadata."+field); err != nil {
			return nil, err
		}
	}
	return object, nil
}

func (p *Policy) label(object *unstructured.Unstructured) {
	labels := map[string]string{}
	maps.Copy(labels, object.GetLabels())
	labels[p.OwnerLabels.Name], labels[p.OwnerLabels.Namespace] = p.Owner.Name, p.Owner.Namespace
	object.SetLabels(labels)
	if p.Release != nil {
		p.Release.mark(object)
	} else if p.Application != nil {
		p.Application.Tracking.mark(object)
	}
}

var textMaps = []string{"labels", "annotations", "data", "stringData", "binaryData", "matchLabels", "nodeSelector"}

// dropNulls reads "key:" with no value as the built-in types do: as unset, or
// in a map of text as empty. Server-side apply would claim the field and reset it.
func dropNulls(value any, parent string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			dropNulls(item, "")
		}
	case map[string]any:
		for key, child := range value {
			switch {
			case child != nil:
				dropNulls(child, key)
			case slices.Contains(textMaps, parent):
				value[key] = ""
			default:
				delete(value, key)
			}
		}
	}
}

// defaultProtocols completes the key by which the server merges lists of ports.
func defaultProtocols(value any, parent string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			defaultProtocols(item, parent)
		}
	case map[string]any:
		isPort := value["containerPort"] != nil || value["port"] != nil
		if protocol := value["protocol"]; parent == "ports" && isPort && (protocol == nil || protocol == "") {
			value["protocol"] = "TCP"
		}
		for key, child := range value {
			defaultProtocols(child, key)
		}
	}
}

// foldStringData makes a Secret's keys ours in data, so that removing one removes it.
func foldStringData(secret map[string]any) error {
	plain, err := textMap(secret["stringData"], "stringData")
	if err != nil {
		return err
	}
	if _, err := textMap(secret["data"], "data"); err != nil {
		return err
	}
	delete(secret, "stringData")
	for key, value := range plain {
		if err := unstructured.SetNestedField(secret, base64.StdEncoding.EncodeToString([]byte(value)), "data", key); err != nil {
			return err
		}
	}
	return nil
}

// textMap's errors quote no value, since it may be a secret.
func textMap(value any, field string) (map[string]string, error) {
	entries, isMap := value.(map[string]any)
	if value != nil && !isMap {
		return nil, fmt.Errorf("%s must be a map", field)
	}
	texts := make(map[string]string, len(entries))
	var wrong []string
	for key, entry := range entries {
		text, isText := entry.(string)
		if !isText {
			wrong = append(wrong, key)
		}
		texts[key] = text
	}
	if len(wrong) > 0 {
		return nil, fmt.Errorf("the value of %q in %s must be a string: put it in quotes", slices.Min(wrong), field)
	}
	return texts, nil
}

package release

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/plan"
	"github.com/winchcd/winch/internal/redact"
	"github.com/winchcd/winch/internal/render/jsonyaml"
)

// parse returns the objects of the record's manifest.
func (r *record) parse() (Objects, error) {
	if r.objects != nil {
		return *r.objects, nil
	}
	objects := Objects{CRDs: r.CRDs, Secrets: redact.New(r.FromSecrets...)}
	var err error
	if objects.Manifests, err = parseManifests(r.Manifest, r.Namespace, objects.Secrets); err != nil {
		return Objects{Secrets: objects.Secrets}, fmt.Errorf("the manifest of revision %d: %w", r.Version, err)
	}
	if r.CRDs == nil {
		objects.CRDs = r.chartCRDs()
	}
	r.objects = &objects
	return objects, nil
}

// chartCRDs finds what it can in a record that another program wrote.
func (r *record) chartCRDs() inventory.Set {
	var chart struct {
		Files []struct {
			Name string
			Data []byte
		}
	}
	_ = json.Unmarshal(r.Chart, &chart) // They are only for the inventory.
	var crds []plan.Manifest
	for _, file := range chart.Files {
		if strings.HasPrefix(file.Name, "crds/") && slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(file.Name)) {
			found, _ := parseCRDs(string(file.Data))
			crds = append(crds, found...)
		}
	}
	return setOf(crds)
}

func setOf(manifests []plan.Manifest) inventory.Set {
	set := inventory.Set{}
	for _, manifest := range manifests {
		set[manifest.ID.Key()] = manifest.Version
	}
	return set
}

func parseCRDs(documents string) ([]plan.Manifest, error) {
	manifests, err := parseManifests(documents, "", nil)
	return onlyCRDs(manifests), err
}

func onlyCRDs(manifests []plan.Manifest) []plan.Manifest {
	return slices.DeleteFunc(manifests, func(m plan.Manifest) bool { return !m.ID.IsCRD() })
}

// parseManifests reads YAML documents, and adds their Secrets' values to found. An object
// without a namespace gets the given one, and of two with one name the later counts.
func parseManifests(documents, namespace string, found *redact.Values) ([]plan.Manifest, error) {
	var manifests []plan.Manifest
	for reader := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(documents))); ; {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		var encoded []byte
		if err == nil {
			encoded, err = yaml.YAMLToJSON(document)
		}
		if err != nil {
			// The parser's own message can quote a value.
			return nil, fmt.Errorf("%s is not valid YAML", sourceOf(document))
		}
		if manifests, err = appendObjects(manifests, encoded, namespace, found); err != nil {
			return nil, fmt.Errorf("%s: %w", sourceOf(document), err)
		}
	}
	places := map[inventory.ID]int{}
	unique := manifests[:0]
	for _, manifest := range manifests {
		if i, seen := places[manifest.ID]; seen && manifest.ID.Name != "" {
			unique[i] = manifest
		} else {
			places[manifest.ID], unique = len(unique), append(unique, manifest)
		}
	}
	return unique, nil
}

// sourceOf names a document by the comment that Helm puts before it.
func sourceOf(document []byte) string {
	_, rest, found := strings.Cut(string(document), "# Source: ")
	if name, _, _ := strings.Cut(rest, "\n"); found {
		return name
	}
	return "a document"
}

func appendObjects(manifests []plan.Manifest, encoded []byte, namespace string, found *redact.Values) ([]plan.Manifest, error) {
	var head *struct {
		APIVersion, Kind string
		Metadata         struct{ Name, Namespace string }
		Items            json.RawMessage
	}
	if json.Unmarshal(encoded, &head) != nil {
		return nil, errors.New("it is not an object whose apiVersion, kind, name and namespace are text")
	} else if head == nil {
		return manifests, nil
	}
	if strings.HasSuffix(head.Kind, "List") && (head.Items != nil || head.Kind == "List") {
		items, err := itemsOf(encoded)
		for i := 0; err == nil && i < len(items); i++ {
			manifests, err = appendObjects(manifests, items[i], namespace, found)
		}
		return manifests, err
	}
	version, err := schema.ParseGroupVersion(head.APIVersion)
	if err != nil || version.Version == "" || head.Kind == "" {
		return nil, errors.New("an object needs an apiVersion and a kind")
	}
	id := inventory.ID{Group: version.Group, Kind: head.Kind, Namespace: cmp.Or(head.Metadata.Namespace, namespace), Name: head.Metadata.Name}
	if id.IsCRD() || id.IsNamespace() {
		id.Namespace = ""
	} else if id.IsSecret() {
		fields, _ := jsonyaml.Decode[map[string]any](encoded) // Its head was just read.
		found.AddSecret(fields)
	}
	return append(manifests, plan.Manifest{ID: id, Version: version.Version, JSON: encoded}), nil
}

// itemsOf returns a List's items, with what they inherit from it: their kind, and its wish to be kept.
func itemsOf(encoded []byte) ([][]byte, error) {
	var list unstructured.Unstructured
	if err := kubejson.Unmarshal(encoded, &list.Object); err != nil {
		return nil, errors.New("it holds a number that is out of range")
	}
	entries, isList := list.Object["items"].([]any)
	if !isList && list.Object["items"] != nil {
		return nil, errors.New("its items are not a list")
	}
	var items [][]byte
	for _, entry := range entries {
		if fields, isObject := entry.(map[string]any); isObject {
			if fields["kind"] == nil && fields["apiVersion"] == nil {
				fields["kind"], fields["apiVersion"] = strings.TrimSuffix(list.GetKind(), "List"), list.GetAPIVersion()
			}
			if plan.KeptByHelm(&list) {
				if annotations, _, _ := unstructured.NestedFieldNoCopy(fields, "metadata", "annotations"); annotations == nil {
					unstructured.RemoveNestedField(fields, "metadata", "annotations")
				}
				_ = unstructured.SetNestedField(fields, "keep", "metadata", "annotations", plan.ResourcePolicyAnnotation) // Malformed metadata is refused later.
			}
		}
		item, _ := json.Marshal(entry) // It came from JSON.
		items = append(items, item)
	}
	return items, nil
}

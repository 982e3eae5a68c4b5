package template

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"
	"sigs.k8s.io/yaml"

	"github.com/winchcd/winch/internal/render/jsonyaml"
)

// document is one YAML document of a template's output.
type document struct {
	file, text string
	// list is the document without its items, if it is a List.
	list    map[string]any
	objects []*object
	isHook  bool
	// rewritten says that text is out of date.
	rewritten bool
}

// object is what Helm would send to the cluster. Its numbers are json.Number.
type object struct {
	file string
	// fields is nil once a patch has deleted the object.
	fields map[string]any
}

func asTable(value any) map[string]any {
	table, _ := value.(map[string]any)
	return table
}

func asText(value any) string {
	text, _ := value.(string)
	return text
}

func (o *object) metadata() map[string]any { return asTable(o.fields["metadata"]) }
func (o *object) apiVersion() string       { return asText(o.fields["apiVersion"]) }
func (o *object) kind() string             { return asText(o.fields["kind"]) }
func (o *object) name() string             { return asText(o.metadata()["name"]) }

func (o *object) String() string {
	return strings.TrimSpace(fmt.Sprintf("%s: %s %s", o.file, o.kind(), cmp.Or(o.name(), asText(o.metadata()["generateName"]))))
}

func parseFiles(files map[string]string) ([]*document, error) {
	var all []*document
	for _, file := range slices.Sorted(maps.Keys(files)) {
		documents, err := parseFile(file, files[file])
		if err != nil {
			return nil, err
		}
		for _, d := range documents {
			if !slices.ContainsFunc(d.objects, func(o *object) bool { return o.apiVersion() == "" || o.kind() == "" }) {
				continue
			}
			if !d.isHook {
				return nil, fmt.Errorf("%s: a document lacks apiVersion or kind", file)
			}
			d.objects = nil // Helm objects to a hook only if it comes to run it.
		}
		all = append(all, documents...)
	}
	return all, nil
}

// parseFile splits and parses as Helm does, so the last of two equal keys counts, and a bare yes is true.
func parseFile(file, content string) ([]*document, error) {
	pieces := releaseutil.SplitManifests(content)
	order := slices.Collect(maps.Keys(pieces))
	slices.SortFunc(order, func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
	var documents []*document
	for i, key := range order {
		d := &document{file: file, text: pieces[key]}
		value, err := parseYAML(d.text + "\n")
		if err != nil {
			return nil, fmt.Errorf("%s: document %d is invalid YAML: %s", file, i+1, DescribeYAMLError(err))
		}
		if value != nil {
			fields := asTable(value)
			if fields == nil {
				return nil, fmt.Errorf("%s: document %d is not an object", file, i+1)
			}
			_, d.isHook = asTable(asTable(fields["metadata"])["annotations"])[release.HookAnnotation]
			if d.add(fields); isList(fields) {
				d.list = fields
			}
		}
		documents = append(documents, d)
	}
	return documents, nil
}

func parseYAML(content string) (any, error) {
	encoded, err := yaml.YAMLToJSON([]byte(content))
	if err != nil {
		return nil, err
	}
	return jsonyaml.Decode[any](encoded)
}

func isList(fields map[string]any) bool {
	items, hasItems := fields["items"]
	_, isSequence := items.([]any)
	kind := asText(fields["kind"])
	return kind == "List" || strings.HasSuffix(kind, "List") && (isSequence || hasItems && items == nil)
}

func (d *document) add(fields map[string]any) {
	if !isList(fields) {
		d.objects = append(d.objects, &object{file: d.file, fields: fields})
		return
	}
	items, _ := fields["items"].([]any)
	for _, item := range items {
		item := asTable(item)
		if item == nil {
			continue
		}
		// The items of a ConfigMapList need not say what they are.
		if item["kind"] == nil && item["apiVersion"] == nil {
			item["kind"], item["apiVersion"] = strings.TrimSuffix(asText(fields["kind"]), "List"), fields["apiVersion"]
		}
		d.add(item)
	}
}

func objectsOf(documents []*document) []*object {
	var objects []*object
	for _, d := range documents {
		for _, o := range d.objects {
			if o.fields != nil {
				objects = append(objects, o)
			}
		}
	}
	return objects
}

// joinFiles is the reverse of parseFiles.
func joinFiles(documents []*document) map[string]string {
	pieces := map[string][]string{}
	for _, d := range documents {
		if text := d.currentText(); text != "" {
			pieces[d.file] = append(pieces[d.file], text)
		}
	}
	files := make(map[string]string, len(pieces))
	for file, texts := range pieces {
		files[file] = strings.Join(texts, "\n---\n")
	}
	return files
}

func (d *document) currentText() string {
	if !d.rewritten || len(d.objects) == 0 {
		return d.text
	}
	var left []any
	for _, o := range objectsOf([]*document{d}) {
		left = append(left, o.fields)
	}
	switch {
	case len(left) == 0:
		return ""
	case d.list == nil:
		return toYAML(asTable(left[0]))
	}
	d.list["items"] = left
	return toYAML(d.list)
}

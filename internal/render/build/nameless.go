package build

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/winchcd/winch/internal/render/substitute"
)

// Kustomize refuses an object with no name, but a hook may have only a
// generateName. It goes through the build named generateName plus a mark.

const (
	hookAnnotation = "argocd.argoproj.io/hook"
	// The number is padded because Kustomize sorts by name.
	markFormat = "winch-nameless-%07d"
)

var temporaryMark = regexp.MustCompile(`winch-nameless-\d{7}`)

func needsName(object *yaml.Node) bool {
	metadata := field(object, "metadata")
	return scalar(metadata, "name") == "" && scalar(metadata, "generateName") != ""
}

// objectsIn returns a document itself, or the items of a List at any depth.
func objectsIn(document *yaml.Node) []*yaml.Node {
	items := listItems(document)
	if items == nil {
		return []*yaml.Node{document}
	}
	var objects []*yaml.Node
	for _, item := range items.Content {
		objects = append(objects, objectsIn(item)...)
	}
	return objects
}

// withTemporaryNames returns data, written anew if one of its documents needs a
// name. Whether that is a hook is decided after the build, which may annotate it.
func (f *files) withTemporaryNames(file string, data []byte, documents []*yaml.Node) ([]byte, error) {
	if !slices.ContainsFunc(documents, func(d *yaml.Node) bool { return slices.ContainsFunc(objectsIn(d), needsName) }) {
		return data, nil
	}
	var out bytes.Buffer
	for _, document := range documents {
		document, err := withoutAliases(document)
		if err != nil {
			return nil, err
		}
		for _, object := range objectsIn(document) {
			if !needsName(object) {
				continue
			}
			metadata := field(object, "metadata")
			generateName, mark := scalar(metadata, "generateName"), fmt.Sprintf(markFormat, len(f.nameless))
			f.nameless[mark] = generateName
			f.origins[scalar(object, "kind")+"/"+generateName+mark] = file
			if err := yaml.NewRNode(metadata).PipeE(yaml.SetField("name", yaml.NewStringRNode(generateName+mark))); err != nil {
				return nil, err
			}
		}
		text, err := yaml.Marshal(document)
		if err != nil {
			return nil, err
		}
		out.WriteString("---\n")
		out.Write(text)
	}
	return out.Bytes(), nil
}

// withoutTemporaryName moves any prefix that the name gained to generateName.
func (f *files) withoutTemporaryName(object []byte) ([]byte, error) {
	if len(f.nameless) == 0 || !temporaryMark.Match(object) {
		return object, nil
	}
	fields, err := substitute.Decode(object)
	if err != nil {
		return nil, err
	}
	metadata, _ := fields["metadata"].(map[string]any)
	name, _ := metadata["name"].(string)
	mark := temporaryMark.FindString(name)
	if original, ours := f.nameless[mark]; ours {
		delete(metadata, "name")
		if generateName, ok := metadata["generateName"].(string); ok {
			prefix, _, _ := strings.Cut(name, original+mark)
			metadata["generateName"] = prefix + generateName
		}
	}
	if object, err = json.Marshal(fields); err == nil && temporaryMark.Match(object) {
		return nil, errors.New("the build copies the name of an object that has only metadata.generateName")
	}
	return object, err
}

// checkNameless lets only a hook do without a name.
func checkNameless(metadata map[string]any) error {
	generateName, _ := metadata["generateName"].(string)
	annotations, _ := metadata["annotations"].(map[string]any)
	switch hook, _ := annotations[hookAnnotation].(string); {
	case generateName == "":
		return errors.New("metadata.name is missing")
	case hook == "":
		return fmt.Errorf("it has no metadata.name; only a hook, with the annotation %s, may have generateName instead", hookAnnotation)
	}
	return nil
}

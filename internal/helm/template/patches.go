package template

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/render/build"
	"github.com/winchcd/winch/internal/render/jsonyaml"
)

// distribute gives a patch to the batches that it is for. As a file, it is named and not quoted in errors.
func distribute(position int, patch meta.Patch, batches []*batch, shelter *shelter) error {
	parts, err := parsePatch(patch.Patch)
	if err != nil {
		return err
	}
	for n, part := range parts {
		takers := batches
		encoded, err := encodePatch(shelter.hide(part))
		if err != nil {
			return err
		}
		switch merge := (&object{fields: asTable(part)}); {
		case merge.fields == nil && patch.Target == nil:
			return errors.New("a JSON patch needs a target")
		case merge.fields != nil && merge.metadata()["name"] == nil:
			return errors.New("a strategic merge patch needs a metadata.name, even with a target")
		case patch.Target == nil:
			id := merge.id()
			if takers = slices.DeleteFunc(slices.Clone(batches), func(b *batch) bool { return !b.ids[id] }); len(takers) == 0 {
				takers = batches[:1] // An earlier patch may give an object this name. If not, Kustomize says so.
			}
		}
		for _, b := range takers {
			file := fmt.Sprintf("patch-%d-%d.yaml", position, n)
			b.files[file] = encoded
			b.patches = append(b.patches, types.Patch{Path: file, Target: build.Selector(patch.Target)})
		}
	}
	return nil
}

// encodePatch writes an object as block YAML, since Kustomize would read JSON by way of floats.
func encodePatch(part any) (string, error) {
	if fields := asTable(part); fields != nil {
		return toYAML(fields), nil
	}
	encoded, err := json.Marshal(part)
	return string(encoded), err
}

// parsePatch returns a patch's documents. Kustomize reads a list of operations as YAML 1.1, and an object as 1.2.
func parsePatch(patch string) ([]any, error) {
	var parts []any
	for decoder := kyaml.NewDecoder(strings.NewReader(patch)); ; {
		var node kyaml.Node
		if err := decoder.Decode(&node); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("invalid YAML: %s", DescribeYAMLError(err))
		}
		part, err := fromNode(&node)
		if _, isOperations := part.([]any); isOperations && len(parts) == 0 {
			part, err = parseYAML(patch)
		} else if err == nil && part != nil && asText(asTable(part)["kind"]) == "" {
			return nil, errors.New("it is neither a list of operations nor an object with a kind and a metadata.name")
		}
		if err != nil {
			return nil, fmt.Errorf("invalid YAML: %s", DescribeYAMLError(err))
		}
		if part != nil {
			parts = append(parts, part)
		}
	}
	if len(parts) == 0 {
		return nil, errors.New("it is empty")
	}
	return parts, nil
}

// fromNode returns a node as JSON would hold it, without writing it out as YAML first.
func fromNode(node *kyaml.Node) (any, error) {
	keepAsText(node)
	var value any
	if err := node.Decode(&value); err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return jsonyaml.Decode[any](encoded)
}

// keepAsText keeps dates and keys as they are spelled.
func keepAsText(node *kyaml.Node) {
	if node.Tag == "!!timestamp" {
		node.Tag = kyaml.NodeTagString
	}
	for i, child := range node.Content {
		if node.Kind == kyaml.MappingNode && i%2 == 0 && child.Kind == kyaml.ScalarNode && child.Tag != kyaml.MergeTag {
			child.Tag = kyaml.NodeTagString
		}
		keepAsText(child)
	}
}

package build

import (
	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// field looks a key up in a mapping, through aliases and merge keys.
func field(n *yaml.Node, key string) *yaml.Node {
	if n = dealias(n); n == nil || n.Kind != yaml.MappingNode {
		return nil
	}
	var merged []*yaml.Node
	for i := 0; i+1 < len(n.Content); i += 2 {
		switch value := dealias(n.Content[i+1]); {
		case n.Content[i].Value == key:
			return value
		case n.Content[i].Tag != yaml.MergeTag:
		case value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		default:
			merged = append(merged, value)
		}
	}
	for _, source := range merged {
		if value := field(source, key); value != nil {
			return value
		}
	}
	return nil
}

func dealias(n *yaml.Node) *yaml.Node {
	if n != nil && n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// withoutAliases returns a copy in which a change to one node affects no other.
func withoutAliases(document *yaml.Node) (*yaml.Node, error) {
	expanded := yaml.NewRNode(document)
	err := expanded.DeAnchor()
	return yaml.CopyYNode(expanded.YNode()), err
}

func scalar(n *yaml.Node, key string) string {
	if value := field(n, key); value != nil && value.Tag != yaml.NodeTagNull {
		return value.Value
	}
	return ""
}

// repeatedKeys returns the keys of a mapping that an earlier one already spelled.
func repeatedKeys(n *yaml.Node) []*yaml.Node {
	if n.Kind != yaml.MappingNode {
		return nil
	}
	var repeated []*yaml.Node
	seen := map[string]bool{}
	for i := 0; i < len(n.Content); i += 2 {
		key := n.Content[i]
		if seen[key.Value] {
			repeated = append(repeated, key)
		}
		seen[key.Value] = true
	}
	return repeated
}

// firstRepeatedKey searches a node and all below it, without following aliases. It returns nil if there is none.
func firstRepeatedKey(n *yaml.Node) *yaml.Node {
	if keys := repeatedKeys(n); len(keys) > 0 {
		return keys[0]
	}
	for _, child := range n.Content {
		if key := firstRepeatedKey(child); key != nil {
			return key
		}
	}
	return nil
}

package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Pointer is a parsed JSON Pointer.
type Pointer []string

func parsePointer(text string) (Pointer, error) {
	rest, ok := strings.CutPrefix(text, "/")
	if !ok {
		return nil, fmt.Errorf("%q is not a JSON Pointer such as /spec/replicas", text)
	}
	pointer := strings.Split(rest, "/")
	for i, token := range pointer {
		pointer[i] = strings.NewReplacer("~1", "/", "~0", "~").Replace(token)
	}
	return pointer, nil
}

func child(parent any, token string) (any, bool) {
	switch parent := parent.(type) {
	case map[string]any:
		value, found := parent[token]
		return value, found
	case []any:
		if index, err := strconv.Atoi(token); err == nil && index >= 0 && index < len(parent) {
			return parent[index], true
		}
	}
	return nil, false
}

func (p Pointer) get(root any) (any, bool) {
	found := true
	for i := 0; found && i < len(p); i++ {
		root, found = child(root, p[i])
	}
	return root, found
}

// set puts value below node, and returns node. shape is the node of the object
// that value came from: maps that are missing are made, but list items are not,
// since they would lack their keys.
func (p Pointer) set(node, shape, value any) (any, bool) {
	if len(p) == 0 {
		return value, true
	}
	if _, isMap := shape.(map[string]any); isMap && node == nil {
		node = map[string]any{}
	}
	below, exists := child(node, p[0])
	shapeBelow, _ := child(shape, p[0])
	below, ok := p[1:].set(below, shapeBelow, value)
	if !ok {
		return node, false
	}
	switch typed := node.(type) {
	case map[string]any:
		typed[p[0]] = below
		return typed, true
	case []any:
		index, _ := strconv.Atoi(p[0])
		if exists {
			typed[index] = below
		} else if len(p) == 1 {
			typed = append(typed, below)
		}
		return typed, exists || len(p) == 1
	}
	return node, false
}

// omitted marks a list item for removal without shifting those that other pointers name.
type omitted struct{}

// removeAll removes what pointers name from root.
func removeAll(root map[string]any, pointers []Pointer) {
	for _, p := range pointers {
		parent, _ := p[:len(p)-1].get(root)
		last := p[len(p)-1]
		if _, found := child(parent, last); !found {
			continue
		}
		switch parent := parent.(type) {
		case map[string]any:
			delete(parent, last)
		case []any:
			index, _ := strconv.Atoi(last)
			parent[index] = omitted{}
		}
	}
	sweep(root)
}

func sweep(node any) any {
	switch typed := node.(type) {
	case map[string]any:
		for key, value := range typed {
			typed[key] = sweep(value)
		}
	case []any:
		typed = slices.DeleteFunc(typed, func(item any) bool { _, is := item.(omitted); return is })
		for i, item := range typed {
			typed[i] = sweep(item)
		}
		return typed
	}
	return node
}

// String returns the JSON Pointer.
func (p Pointer) String() string {
	var text strings.Builder
	for _, token := range p {
		text.WriteString("/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(token))
	}
	return text.String()
}

func (p Pointer) within(outer Pointer) bool {
	return len(p) >= len(outer) && slices.Equal(p[:len(outer)], outer)
}

package generate

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
)

// object is a decoded mapping. As a set of parameters it is nested for Go templates, and otherwise flat, with only text.
type object = map[string]any

// element is one set of parameters. Its label says where it came from, for errors.
type element struct {
	label      string
	parameters object
}

// flatten joins nested keys and list indexes with dots, and makes text of every value.
func flatten(nested object) object {
	flat := object{}
	var visit func(key string, value any)
	visit = func(key string, value any) {
		if children, is := asObject(value); is {
			// In order, so that of two spellings of one key the same always wins.
			for _, name := range slices.Sorted(maps.Keys(children)) {
				visit(key+"."+name, children[name])
			}
			return
		}
		switch v := value.(type) {
		case []any:
			for i, item := range v {
				visit(key+"."+strconv.Itoa(i), item)
			}
		case []string:
			for i, item := range v {
				flat[key+"."+strconv.Itoa(i)] = item
			}
		case nil:
			flat[key] = ""
		default:
			flat[key] = fmt.Sprint(v)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(nested)) {
		visit(key, nested[key])
	}
	return flat
}

// asObject also takes labels and values. They are maps of text, so that index gives "" for a missing key.
func asObject(value any) (object, bool) {
	texts, is := value.(map[string]string)
	if !is {
		found, is := value.(object)
		return found, is
	}
	converted := make(object, len(texts))
	for key, text := range texts {
		converted[key] = text
	}
	return converted, true
}

// overlay merges mappings at every depth, and otherwise prefers top.
// The result shares nothing with either, since a template can change what it is given.
func overlay(base, top object) object {
	merged := make(object, len(base)+len(top))
	for key, value := range base {
		if _, covered := top[key]; !covered {
			merged[key] = clone(value)
		}
	}
	for key, value := range top {
		merged[key] = overlayValue(base[key], value)
	}
	return merged
}

func overlayValue(base, top any) any {
	lowerTexts, lowerIsText := base.(map[string]string)
	if upperTexts, is := top.(map[string]string); is && lowerIsText {
		merged := map[string]string{}
		maps.Copy(merged, lowerTexts)
		maps.Copy(merged, upperTexts)
		return merged
	}
	lower, lowerIsObject := asObject(base)
	if upper, is := asObject(top); is && lowerIsObject {
		return overlay(lower, upper)
	}
	return clone(top)
}

func clone(value any) any {
	switch v := value.(type) {
	case object:
		return overlay(v, nil)
	case []string:
		return slices.Clone(v)
	case []any:
		cloned := make([]any, len(v))
		for i, item := range v {
			cloned[i] = clone(item)
		}
		return cloned
	}
	return value
}

// lookUpPath finds a parameter by its own name, or else by a path with dots.
func lookUpPath(parameters object, key string) any {
	if value, found := parameters[key]; found {
		return value
	}
	for i, letter := range key {
		if letter != '.' {
			continue
		}
		if children, is := asObject(parameters[key[:i]]); is {
			return lookUpPath(children, key[i+1:])
		}
	}
	return nil
}

package generate

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

func (r *run) matrix(g *generator, outer scopes) ([]element, error) {
	firsts, err := r.generate(g.children[0], outer)
	if err != nil {
		return nil, err
	}
	var pairs []element
	for _, first := range firsts {
		seconds, err := r.generate(g.children[1], outer.with(first.parameters))
		if err != nil {
			return nil, fmt.Errorf("for %s: %w", first.label, err)
		}
		for _, second := range seconds {
			label := first.label + " with " + second.label
			if !r.goMode {
				if key, found := conflict(first.parameters, second.parameters); found {
					return nil, fmt.Errorf("%s, %s: the generators disagree on the parameter '%s': rename it, or use pathParamPrefix or goTemplate", g.where, label, key)
				}
			}
			pairs = append(pairs, element{label, overlay(second.parameters, first.parameters)})
		}
	}
	return pairs, nil
}

// conflict returns a key that two flat sets give different values.
func conflict(a, b object) (string, bool) {
	for _, key := range slices.Sorted(maps.Keys(a)) {
		if value, shared := b[key]; shared && value != a[key] {
			return key, true
		}
	}
	return "", false
}

func (r *run) merge(g *generator, outer scopes) ([]element, error) {
	keys, err := fillTyped(r.templates, &g.Merge.MergeKeys, g.where+".mergeKeys", outer)
	if err != nil {
		return nil, err
	}
	var merged []element
	var places map[string]int
	for i, child := range g.children {
		elements, err := r.generate(child, outer)
		if err != nil {
			return nil, err
		}
		index, err := indexByKeys(elements, *keys)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", child.where, err)
		}
		if i == 0 {
			merged, places = elements, index
			continue
		}
		for identity, from := range index {
			if to, matched := places[identity]; matched {
				merged[to].parameters = overlay(merged[to].parameters, elements[from].parameters)
			}
		}
	}
	return merged, nil
}

// indexByKeys maps the values of the merge keys to the place of the one element that has them.
func indexByKeys(elements []element, keys []string) (map[string]int, error) {
	index := make(map[string]int, len(elements))
	for i, e := range elements {
		values := object{}
		for _, key := range keys {
			values[key] = lookUpPath(e.parameters, key)
		}
		identity, err := json.Marshal(values)
		if err != nil {
			return nil, fmt.Errorf("the mergeKeys of %s: %w", e.label, err)
		}
		if earlier, taken := index[string(identity)]; taken {
			return nil, fmt.Errorf("%s and %s have the same mergeKeys, %s", elements[earlier].label, e.label, identity)
		}
		index[string(identity)] = i
	}
	return index, nil
}

package generate

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// generate returns the elements that pass a generator's selector. outer is what the matrices around it have yielded.
func (r *run) generate(g *generator, outer scopes) ([]element, error) {
	selector, err := fillTyped(r.templates, g.Selector, g.parent+".selector", outer)
	if err != nil {
		return nil, err
	}
	matches, err := parameterSelector(selector)
	if err != nil {
		return nil, fmt.Errorf("%s.selector: %w", g.parent, err)
	}
	var elements []element
	switch {
	case g.List != nil:
		elements, err = r.list(g, outer)
	case g.Clusters != nil:
		elements, err = r.clusters(g, outer)
	case g.Git != nil:
		elements, err = r.git(g, outer)
	case g.PullRequest != nil:
		elements, err = r.pullRequests(g, outer)
	case g.Matrix != nil:
		elements, err = r.matrix(g, outer)
	default:
		elements, err = r.merge(g, outer)
	}
	return slices.DeleteFunc(elements, func(e element) bool { return !matches(e.parameters) }), err
}

// addValues gives each element a generator's values, which can use the other parameters but not one another.
func (r *run) addValues(elements []element, values map[string]string, where string, outer scopes) error {
	if len(values) == 0 {
		return nil
	}
	for _, e := range elements {
		filled := map[string]string{}
		for _, key := range slices.Sorted(maps.Keys(values)) {
			name, nameErr := r.fill(key, outer)
			value, err := r.fill(values[key], outer.with(e.parameters))
			if err = errors.Join(nameErr, err); err != nil {
				return fmt.Errorf("%s, %s: values.%s: %w", where, e.label, key, err)
			}
			filled[name] = value
		}
		maps.Copy(e.parameters, r.shape(object{"values": filled}))
	}
	return nil
}

func (r *run) list(g *generator, outer scopes) ([]element, error) {
	list, err := fillTyped(r.templates, g.List, g.where, outer)
	if err != nil {
		return nil, err
	}
	var elements []element
	add := func(label string, value any) error {
		parameters, is := value.(object)
		if !is {
			return fmt.Errorf("%s.%s is not a mapping of parameters", g.where, label)
		}
		elements = append(elements, element{label, r.shape(parameters)})
		return nil
	}
	for i, raw := range list.Elements {
		value, err := decodeDocument(raw.Raw)
		if err == nil {
			err = add(fmt.Sprintf("elements[%d]", i), value)
		}
		if err != nil {
			return nil, err
		}
	}
	decoded, err := decodeDocument([]byte(list.ElementsYAML))
	further, isList := decoded.([]any)
	if decoded != nil && !isList {
		err = errors.New("it is not a list")
	}
	if err != nil {
		return nil, fmt.Errorf("%s.elementsYaml: %w", g.where, err)
	}
	for i, value := range further {
		if err := add(fmt.Sprintf("elementsYaml[%d]", i), value); err != nil {
			return nil, err
		}
	}
	return elements, nil
}

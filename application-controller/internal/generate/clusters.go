package generate

import (
	"cmp"
	"fmt"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

func (r *run) clusters(g *generator, outer scopes) ([]element, error) {
	given, err := fillTyped(r.templates, g.Clusters.Selector, g.where+".selector", outer)
	if err != nil {
		return nil, err
	}
	selector, err := metav1.LabelSelectorAsSelector(cmp.Or(given, &metav1.LabelSelector{}))
	if err != nil {
		return nil, fmt.Errorf("%s.selector: %w", g.where, err)
	}
	known, err := r.lookUp(askClusters, g.where, nil, nil)
	if err != nil {
		return nil, err
	}
	var elements []element
	for _, c := range known.Clusters {
		if selector.Empty() || (c.HasSecret && selector.Matches(labels.Set(c.Labels))) {
			elements = append(elements, element{fmt.Sprintf("cluster '%s'", c.Name), r.shape(object{
				"name": c.Name, "nameNormalized": normalize(c.Name), "server": c.Server, "project": c.Project,
				"metadata": object{"labels": copyOf(c.Labels), "annotations": copyOf(c.Annotations)},
			})})
		}
	}
	if err := r.addValues(elements, g.Clusters.Values, g.where, outer); err != nil || !g.Clusters.FlatList {
		return elements, err
	}
	all := make([]any, len(elements))
	for i, e := range elements {
		all[i] = e.parameters
	}
	return []element{{"the list of clusters", r.shape(object{"clusters": all})}}, nil
}

// copyOf is never nil, which toJson would print as null.
func copyOf(texts map[string]string) map[string]string { return maps.Collect(maps.All(texts)) }

package generate

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// parameterSelector matches flat parameters as a label selector would. Unlike labels, they may be any text, such as a URL.
func parameterSelector(selector *metav1.LabelSelector) (func(object) bool, error) {
	if selector == nil {
		return func(object) bool { return true }, nil
	}
	requirements := slices.Clone(selector.MatchExpressions)
	for i, r := range requirements {
		switch r.Operator {
		case metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn:
			if len(r.Values) == 0 {
				return nil, fmt.Errorf("matchExpressions[%d]: %s needs values", i, r.Operator)
			}
		case metav1.LabelSelectorOpExists, metav1.LabelSelectorOpDoesNotExist:
			if len(r.Values) > 0 {
				return nil, fmt.Errorf("matchExpressions[%d]: %s takes no values", i, r.Operator)
			}
		default:
			return nil, fmt.Errorf("matchExpressions[%d]: the operator %q is not In, NotIn, Exists or DoesNotExist", i, r.Operator)
		}
	}
	for key, value := range selector.MatchLabels {
		requirements = append(requirements, metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{value}})
	}
	return func(parameters object) bool {
		flat := flatten(parameters)
		return !slices.ContainsFunc(requirements, func(r metav1.LabelSelectorRequirement) bool {
			value, found := flat[r.Key].(string)
			found = found && (len(r.Values) == 0 || slices.Contains(r.Values, value))
			return found != (r.Operator == metav1.LabelSelectorOpIn || r.Operator == metav1.LabelSelectorOpExists)
		})
	}, nil
}

package appset

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/plan"
)

// ignoreRule is one path of spec.ignoreApplicationDifferences.
type ignoreRule struct {
	// application is the only one that it applies to, if set.
	application string
	field       string
	selects     func(object map[string]any) ([]plan.Pointer, error)
}

func parseIgnored(entries []argov1.IgnoreApplicationDifference) (rules []ignoreRule, err error) {
	for i, entry := range entries {
		for j, path := range slices.Concat(entry.JSONPointers, entry.JQPathExpressions) {
			compile, list := plan.PointerPath, "jsonPointers"
			if j >= len(entry.JSONPointers) {
				compile, list = plan.JQPaths, "jqPathExpressions"
			}
			rule := ignoreRule{application: entry.Name, field: fmt.Sprintf("spec.ignoreApplicationDifferences[%d].%s", i, list)}
			if rule.selects, err = compile(path); err != nil {
				return nil, fmt.Errorf("%s: %w", rule.field, err)
			}
			rules = append(rules, rule)
		}
	}
	return rules, nil
}

// keepIgnored returns the labels, annotations, finalizers and spec of wanted, with the ignored fields as they are in live.
func keepIgnored(rules []ignoreRule, wanted, live *application) (*application, error) {
	if len(rules) == 0 {
		return wanted, nil
	}
	into, err := editableFields(wanted)
	if err != nil {
		return nil, err
	}
	from, err := editableFields(live)
	if err != nil {
		return nil, err
	}
	for _, rule := range rules {
		if rule.application != "" && rule.application != live.Name {
			continue
		}
		if err := plan.Carry(into, from, rule.selects); err != nil {
			return nil, fmt.Errorf("%s: %w", rule.field, err)
		}
	}
	kept := &application{}
	return kept, runtime.DefaultUnstructuredConverter.FromUnstructured(into, kept)
}

func editableFields(app *application) (map[string]any, error) {
	return runtime.DefaultUnstructuredConverter.ToUnstructured(&application{
		ObjectMeta: metav1.ObjectMeta{Name: app.Name, Labels: app.Labels, Annotations: app.Annotations, Finalizers: app.Finalizers},
		Spec:       app.Spec,
	})
}

package appset

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
)

// noStep is the step of an Application that none selects. The others count from 1.
const noStep = -1

// strategy is spec.strategy, checked. With no steps, every Application syncs by its own policy.
type strategy struct {
	steps   []argov1.RollingStep
	reverse bool
}

func parseStrategy(spec *argov1.Strategy) (strategy, error) {
	if spec == nil {
		return strategy{}, nil
	}
	if !slices.Contains([]string{"", "AllAtOnce", "RollingSync"}, spec.Type) {
		return strategy{}, fmt.Errorf("spec.strategy.type: %q is neither AllAtOnce nor RollingSync", spec.Type)
	}
	if !slices.Contains([]string{"", "AllAtOnce", "Reverse"}, spec.DeletionOrder) {
		return strategy{}, fmt.Errorf("spec.strategy.deletionOrder: %q is neither AllAtOnce nor Reverse", spec.DeletionOrder)
	}
	if spec.Type != "RollingSync" || spec.RollingSync == nil || len(spec.RollingSync.Steps) == 0 {
		return strategy{}, nil
	}
	for i, step := range spec.RollingSync.Steps {
		for j, expression := range step.MatchExpressions {
			if expression.Operator != "In" && expression.Operator != "NotIn" {
				return strategy{}, fmt.Errorf("spec.strategy.rollingSync.steps[%d].matchExpressions[%d].operator: %q is neither In nor NotIn", i, j, expression.Operator)
			}
		}
		if step.MaxUpdate == nil {
			continue
		}
		if limit, err := intstr.GetScaledValueFromIntOrPercent(step.MaxUpdate, 100, false); err != nil || limit < 0 {
			return strategy{}, fmt.Errorf("spec.strategy.rollingSync.steps[%d].maxUpdate: %q is neither a count, with no quotes, nor a percentage", i, step.MaxUpdate)
		}
	}
	return strategy{steps: spec.RollingSync.Steps, reverse: spec.DeletionOrder == "Reverse"}, nil
}

func (s strategy) rolling() bool { return len(s.steps) > 0 }

// stepOf returns the first step that selects an Application with these labels.
func (s strategy) stepOf(labels map[string]string) int {
	for i, step := range s.steps {
		if !slices.ContainsFunc(step.MatchExpressions, func(e argov1.StepExpression) bool {
			value, has := labels[e.Key]
			return (has && slices.Contains(e.Values, value)) != (e.Operator == "In")
		}) {
			return i + 1
		}
	}
	return noStep
}

// limit returns how many of a step's Applications may be on their way at once.
func (s strategy) limit(step, size int) int {
	maxUpdate := s.steps[step-1].MaxUpdate
	if maxUpdate == nil {
		return size
	}
	// parseStrategy has checked it.
	limit, _ := intstr.GetScaledValueFromIntOrPercent(maxUpdate, size, false)
	ofHundred, _ := intstr.GetScaledValueFromIntOrPercent(maxUpdate, 100, false)
	return max(limit, min(ofHundred, 1))
}

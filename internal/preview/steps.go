package preview

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/diff"
	"github.com/winchcd/winch/internal/helm/release"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/plan"
)

// Step is one wave of one phase. It holds no secret value.
type Step struct {
	plan.Position
	Objects int
	// Hooks have their generateName for a name, if they have no other.
	Hooks []inventory.ID
}

// stepsOf returns the steps of a sync that succeeds.
func stepsOf(masker *diff.Masker, manifests []plan.Manifest) (steps []Step) {
	for _, planned := range plan.StepsOf(plan.Steps(manifests), meta.PhasePreSync, meta.PhaseSync, meta.PhasePostSync) {
		step := Step{Position: planned.Position, Objects: len(planned.Resources)}
		for _, hook := range planned.Hooks {
			hook.ID.Name += hook.Hook.GenerateName
			step.Hooks = append(step.Hooks, maskID(masker, hook.ID))
		}
		steps = append(steps, step)
	}
	return steps
}

// dueHooks puts the hooks of an install or an upgrade in the terms of a sync, with their weights for waves.
func (s *HelmRelease) dueHooks() (due []plan.Manifest) {
	spec := s.Wanted.Spec
	if s.verb == release.Install && cmp.Or(spec.Install, &helmv2.Install{}).DisableHooks ||
		s.verb == release.Upgrade && cmp.Or(spec.Upgrade, &helmv2.Upgrade{}).DisableHooks {
		return nil
	}
	phases := map[string]meta.Phase{"pre-" + string(s.verb): meta.PhasePreSync, "post-" + string(s.verb): meta.PhasePostSync}
	for _, m := range s.objects.Hooks {
		var object struct {
			Metadata struct {
				GenerateName string
				Annotations  map[string]string
			}
		}
		_ = json.Unmarshal(m.JSON, &object) // Helm has read the same annotations.
		weight, _ := strconv.ParseInt(object.Metadata.Annotations["helm.sh/hook-weight"], 10, 32)
		if m.Wave, m.Hook = int32(weight), (&plan.Hook{}); m.ID.Name == "" {
			m.Hook.GenerateName = object.Metadata.GenerateName
		}
		for event := range strings.SplitSeq(object.Metadata.Annotations["helm.sh/hook"], ",") {
			if phase, runs := phases[strings.ToLower(strings.TrimSpace(event))]; runs {
				m.Hook.Phases = append(m.Hook.Phases, phase)
			}
		}
		due = append(due, m)
	}
	return due
}

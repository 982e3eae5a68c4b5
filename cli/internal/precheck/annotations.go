package precheck

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/plan"
)

var hookMoments = map[meta.Phase]string{
	meta.PhasePreSync:    "before each sync of a new render, the first included",
	meta.PhaseSync:       "during each sync of a new render, the first included",
	meta.PhasePostSync:   "after each sync of a new render, the first included",
	meta.PhaseSyncFail:   "when a sync fails",
	meta.PhasePreDelete:  "before the Kustomization's objects are deleted with it",
	meta.PhasePostDelete: "after the Kustomization's objects are deleted with it",
}

// checkArgo says what the Argo CD annotations in a field would do to an object that a Kustomization applies.
func checkArgo(o *object, field string, annotations map[string]any) {
	for key, value := range annotations {
		if !strings.HasPrefix(key, "argocd.argoproj.io/") || o.file != nil && isOpen(fmt.Sprint(value)) {
			continue
		}
		given := map[string]any{key: value}
		if key == meta.HookDeletePolicyAnnotation && annotations[meta.HookAnnotation] != nil {
			given[meta.HookAnnotation] = meta.PhaseSync
		}
		// The applier's own parser reads each annotation alone, so that a fault has its line.
		encoded, _ := json.Marshal(map[string]any{"metadata": map[string]any{"annotations": given}})
		manifest, err := plan.NewManifest("v1", "", "", "", encoded)
		if err != nil {
			o.add(Invalid, join(field, key), "the build would fail: %v", errors.Unwrap(err))
			continue
		}
		for _, effect := range effectsOf(key, fmt.Sprint(value), manifest) {
			o.add(Argo, join(field, key), "%s", effect)
		}
	}
}

func effectsOf(key, value string, m plan.Manifest) []string {
	switch {
	case m.Wave != 0:
		return []string{fmt.Sprintf("applied in wave %d, and each wave waits for the health of the one before", m.Wave)}
	case m.IgnoreHealth:
		return []string{"left out of the Kustomization's health"}
	case key == meta.SyncOptionsAnnotation:
		return removalEffects(value)
	case m.Hook == nil:
		return nil
	case key == meta.HookDeletePolicyAnnotation:
		return deletionEffects(m.Hook)
	case len(m.Hook.Phases) == 0:
		return []string{"never applied again, and left as it is"}
	}
	var moments []string
	for _, phase := range m.Hook.Phases {
		moments = append(moments, hookMoments[phase])
	}
	return []string{"becomes a hook: no longer kept in sync, but run, which may delete and recreate it, " + strings.Join(moments, ", and ")}
}

func deletionEffects(hook *plan.Hook) (effects []string) {
	for when, deleted := range map[string]bool{"before each run": hook.DeleteBeforeCreation, "once it has succeeded": hook.DeleteOnSuccess, "if it fails": hook.DeleteOnFailure} {
		if deleted {
			effects = append(effects, "the hook is deleted "+when)
		}
	}
	return effects
}

func removalEffects(options string) (effects []string) {
	for ownerDeleted, event := range map[bool]string{false: "pruned", true: "deleted with its Kustomization"} {
		switch plan.RemovalByOptions(options, ownerDeleted) {
		case plan.Spared:
			effects = append(effects, "never "+event)
		case plan.NeedsConfirmation:
			effects = append(effects, event+" only once a person confirms it")
		}
	}
	return effects
}

package apprender

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/plan"
	"github.com/winchcd/winch/internal/render/substitute"
)

const (
	helmHook         = "helm.sh/hook"
	helmWeight       = "helm.sh/hook-weight"
	helmDeletePolicy = "helm.sh/hook-delete-policy"
)

var (
	helmPhases = map[string]string{
		"pre-install": string(meta.PhasePreSync), "pre-upgrade": string(meta.PhasePreSync),
		"post-install": string(meta.PhasePostSync), "post-upgrade": string(meta.PhasePostSync),
		"pre-delete": string(meta.PhasePreDelete), "post-delete": string(meta.PhasePostDelete),
	}
	helmDeletePolicies = map[string]string{
		"before-hook-creation": "BeforeHookCreation", "hook-succeeded": "HookSucceeded", "hook-failed": "HookFailed",
	}
)

// translateHelm adds the annotations of Argo CD that mean what an object's Helm annotations do. They are
// written into it because deletion goes by the live object. It returns nil for a hook that no sync runs.
func translateHelm(object []byte) ([]byte, error) {
	if !bytes.Contains(object, []byte(`"`+helmHook)) && !bytes.Contains(object, []byte(plan.ResourcePolicyAnnotation)) {
		return object, nil
	}
	fields, err := substitute.Decode(object)
	if err != nil {
		return nil, err
	}
	annotations := table(table(fields["metadata"])["annotations"])
	// Argo CD's own annotation always wins.
	fallBack := func(key, value string) {
		if annotations[key] == nil && value != "" {
			annotations[key] = value
		}
	}
	if events := words(annotations[helmHook]); len(events) > 0 && annotations[meta.HookAnnotation] == nil {
		phases := translate(events, helmPhases)
		if phases == "" && !slices.Contains(events, "crd-install") {
			return nil, nil
		}
		fallBack(meta.HookAnnotation, phases)
	}
	if annotations[meta.HookAnnotation] != nil {
		fallBack(meta.HookDeletePolicyAnnotation, translate(words(annotations[helmDeletePolicy]), helmDeletePolicies))
	}
	// Helm takes a weight that is not a number for 0.
	if weight, err := strconv.ParseInt(strings.TrimSpace(fmt.Sprint(annotations[helmWeight])), 10, 32); err == nil {
		annotations[helmWeight] = fmt.Sprint(annotations[helmWeight])
		fallBack(meta.WaveAnnotation, strconv.FormatInt(weight, 10))
	}
	if slices.Contains(words(annotations[plan.ResourcePolicyAnnotation]), "keep") {
		options, _ := annotations[meta.SyncOptionsAnnotation].(string)
		// This outranks any other Delete option, since keeping is the safe side.
		kept := slices.DeleteFunc(strings.Split(options, ","), func(option string) bool {
			return strings.TrimSpace(option) == "" || strings.HasPrefix(strings.TrimSpace(option), "Delete=")
		})
		annotations[meta.SyncOptionsAnnotation] = strings.Join(append(kept, "Delete=false"), ",")
	}
	return json.Marshal(fields)
}

func table(value any) map[string]any {
	fields, _ := value.(map[string]any)
	return fields
}

// words reads a list in one of Helm's annotations.
func words(value any) []string {
	text, _ := value.(string)
	return strings.Fields(strings.ToLower(strings.ReplaceAll(text, ",", " ")))
}

// translate leaves out the words that have no translation.
func translate(words []string, translations map[string]string) string {
	var translated []string
	for _, word := range words {
		if translation, known := translations[word]; known {
			translated = appendNew(translated, translation)
		}
	}
	return strings.Join(translated, ",")
}

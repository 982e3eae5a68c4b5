package plan

import (
	"encoding/json"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/winchcd/winch/internal/inventory"
)

// keysAnnotation lists the keys that Git gave a selector. Server-side apply takes a selector as one
// value, so managedFields cannot tell a key that left Git from one that Argo Rollouts added.
const keysAnnotation = "winch.dev/selector-keys"

// selectorOf returns where a kind has a map that client-side apply merges and server-side apply replaces.
func selectorOf(object *unstructured.Unstructured) Pointer {
	switch id := inventory.IDOf(object); id.Group + "/" + id.Kind {
	case "/Service":
		return Pointer{"spec", "selector"}
	case "apps/Deployment", "apps/StatefulSet", "apps/DaemonSet", "apps/ReplicaSet":
		return Pointer{"spec", "template", "spec", "nodeSelector"}
	case "batch/CronJob":
		return Pointer{"spec", "jobTemplate", "spec", "template", "spec", "nodeSelector"}
	}
	return nil
}

func selectorIn(object *unstructured.Unstructured, at Pointer) map[string]any {
	if at == nil {
		return nil
	}
	value, _ := at.get(object.Object)
	selector, _ := value.(map[string]any)
	return selector
}

func recordKeys(desired *unstructured.Unstructured) {
	if selector := selectorIn(desired, selectorOf(desired)); len(selector) > 0 {
		keys, _ := json.Marshal(slices.Sorted(maps.Keys(selector))) //nolint:errchkjson // They are strings.
		setMark(desired, "annotations", keysAnnotation, string(keys))
	}
}

// SharesSelector reports whether a desired object is a Service to whose selector a controller may add at any moment.
func (p *Policy) SharesSelector(desired *unstructured.Unstructured) bool {
	return p.Application != nil && desired.GetKind() == "Service" && annotation(desired, keysAnnotation) != ""
}

// keepAddedKeys adds to body's selector the live keys that Git never held.
func keepAddedKeys(body, live *unstructured.Unstructured) {
	at := selectorOf(body)
	selector := selectorIn(body, at)
	if selector == nil {
		return
	}
	var fromGit []string
	if json.Unmarshal([]byte(annotation(live, keysAnnotation)), &fromGit) != nil {
		if applied := lastApplied(live); applied != nil {
			fromGit = slices.Collect(maps.Keys(selectorIn(applied, at)))
		} else if !slices.ContainsFunc(holders(live, at), func(entry metav1.ManagedFieldsEntry) bool { return !isArgos(entry) }) {
			return
		}
	}
	for key, value := range selectorIn(live, at) {
		if _, wanted := selector[key]; !wanted && !slices.Contains(fromGit, key) {
			selector[key] = value
		}
	}
}

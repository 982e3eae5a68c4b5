// Package ask makes the merge patches by which a person asks something of a controller.
package ask

import (
	"crypto/rand"
	"encoding/json"
	"strings"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	generatorv1 "github.com/winchcd/winch/apis/generator/v1beta1"
	"github.com/winchcd/winch/apis/meta"
)

// Patch is a JSON merge patch.
type Patch map[string]any

// Annotating sets an annotation, or with nil, removes it.
func Annotating(key string, value any) Patch { return annotations(map[string]any{key: value}) }

func annotations(all map[string]any) Patch {
	return Patch{"metadata": map[string]any{"annotations": all}}
}

// Only has the patch fail unless the object has this uid or resourceVersion.
func (p Patch) Only(field, value string) Patch {
	metadata, _ := p["metadata"].(map[string]any)
	if metadata == nil {
		metadata = map[string]any{}
	}
	metadata[field], p["metadata"] = value, metadata
	return p
}

// Sync gives a request its ID. The cluster refuses it unless approver is the name of whoever sends it.
func Sync(request *meta.SyncRequest, approver string) (Patch, error) {
	request.ID = strings.ToLower(rand.Text())
	encoded, err := json.Marshal(request)
	return annotations(map[string]any{meta.SyncRequestAnnotation: string(encoded), meta.ApproverAnnotation: approver}), err
}

// Suspension suspends or resumes an object of a kind. Resuming removes the field, so that it has no owner afterwards.
func Suspension(kind string, on bool) Patch {
	ifOn := func(value any) any {
		if on {
			return value
		}
		return nil
	}
	switch kind {
	case generatorv1.ArtifactGeneratorKind:
		return Annotating(generatorv1.ReconcileAnnotation, ifOn(generatorv1.ReconcileDisabled))
	case argov1.ApplicationKind, argov1.ApplicationSetKind:
		return Annotating(argov1.SkipReconcileAnnotation, ifOn("true"))
	}
	return Patch{"spec": map[string]any{"suspend": ifOn(true)}}
}

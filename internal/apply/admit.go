package apply

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/plan"
)

// Admit asks Permit about a whole render, so that none of it is applied if any would be refused. A kind that
// the cluster does not serve yet has the scope that the render defines for it, and is asked about again when it does.
func (a *Applier) Admit(ctx context.Context, manifests []plan.Manifest) error {
	namespaced := map[schema.GroupKind]bool{}
	for _, manifest := range manifests {
		if manifest.ID.IsCRD() {
			var crd struct{ Spec struct{ Scope string } }
			namespaced[plan.DefinedKind(manifest.JSON)] = json.Unmarshal(manifest.JSON, &crd) != nil || crd.Spec.Scope != "Cluster"
		}
	}
	var refusals []error
	for _, manifest := range manifests {
		id := manifest.ID
		if _, known := namespaced[id.GroupKind()]; !known {
			resource, err := a.Cluster.Resolve(ctx, manifest.Kind())
			if err != nil && !errors.Is(err, cluster.ErrUnknownKind) {
				return &UnresolvedError{fmt.Errorf("%s: %w", id, err)}
			}
			namespaced[id.GroupKind()] = err != nil || resource.Namespaced
		}
		if !namespaced[id.GroupKind()] {
			id.Namespace = ""
		} else if id.Namespace == "" {
			// Applying it says what is wrong with it.
			continue
		}
		if manifest.Hook == nil || len(manifest.Hook.Phases) > 0 {
			refusals = append(refusals, a.Permit(id))
		}
	}
	return summarize(refusals)
}

// UnresolvedError means that the cluster could not say what a kind is, so that nothing was refused.
type UnresolvedError struct{ error }

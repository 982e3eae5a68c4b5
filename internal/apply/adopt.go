package apply

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/plan"
)

// AdoptRequest is one call of Adopt.
type AdoptRequest struct {
	// Manifests is a whole render. Its hooks are left out.
	Manifests []plan.Manifest
	// Former names further objects that Argo CD may have tracked. They have no content.
	Former []plan.Manifest
	// Permit gives the reason to leave an object alone, or nil.
	Permit func(inventory.ID) error
	// Record is given the objects before any is written.
	Record func(context.Context, inventory.Set) error
}

// Adopt makes the objects that Argo CD tracked for an Application its own. It changes their
// labels and managedFields, and neither their annotations nor their spec, so no generation moves.
func (a *Applier) Adopt(ctx context.Context, request AdoptRequest) error {
	steps, err := a.candidates(ctx, request)
	if err != nil {
		return err
	}
	err = each(ctx, a.Concurrency, steps, func(ctx context.Context, s *step) (err error) {
		if s.live, err = a.get(ctx, s.object); err != nil {
			return fmt.Errorf("%s could not be read: %w", s.ID, err)
		}
		return nil
	})
	if steps = slices.DeleteFunc(steps, func(s *step) bool { return !a.mayAdopt(s) }); err != nil || len(steps) == 0 {
		return err
	}
	adopting := inventory.Set{}
	for _, s := range steps {
		adopting[s.ID.Key()] = s.Version
	}
	if err := request.Record(ctx, adopting); err != nil {
		return fmt.Errorf("recording the inventory: %w", err)
	}
	return each(ctx, a.Concurrency, steps, func(ctx context.Context, s *step) (err error) {
		for attempt := 0; err == nil && a.mayAdopt(s); attempt++ {
			if _, err = a.adopt(ctx, s); !apierrors.IsConflict(err) || attempt == conflictRetries {
				break
			}
			s.live, err = a.get(ctx, s.object)
		}
		if err != nil && !a.isAbsent(s.object, err) {
			return fmt.Errorf("%s could not be adopted: %w", s.ID, err)
		}
		return nil
	})
}

// candidates returns a step for each object that may exist. Only the rendered ones have desired set.
func (a *Applier) candidates(ctx context.Context, request AdoptRequest) ([]*step, error) {
	var steps []*step
	seen := map[inventory.ID]bool{}
	for _, manifest := range slices.Concat(request.Manifests, request.Former) {
		resource, err := a.Cluster.ResolveAny(ctx, manifest.Kind())
		switch {
		case errors.Is(err, cluster.ErrUnknownKind):
			continue
		case err != nil:
			return nil, fmt.Errorf("%s: %w", manifest.ID, err)
		case !resource.Namespaced:
			manifest.ID.Namespace = ""
		}
		skip := seen[manifest.ID] || manifest.Hook != nil || manifest.ID.Name == "" || (resource.Namespaced && manifest.ID.Namespace == "")
		if seen[manifest.ID] = true; skip || request.Permit(manifest.ID) != nil {
			continue
		}
		manifest.Version = resource.Version
		s := &step{object: &object{Manifest: manifest, resource: resource}, policy: &a.Policy}
		if manifest.JSON != nil {
			if s.desired, err = a.Policy.Desired(manifest); err != nil {
				return nil, fmt.Errorf("%s: %w", manifest.ID, err)
			}
		}
		steps = append(steps, s)
	}
	return steps, nil
}

// mayAdopt also accepts what an earlier call has labelled, in case that was cut short.
func (a *Applier) mayAdopt(s *step) bool {
	if s.live == nil {
		return false
	}
	rendered := s.desired != nil
	return a.Policy.Adoptable(s.live, rendered) || (rendered && a.Policy.OwnerOf(s.live) == a.Policy.Owner)
}

// adopt labels the object that was read, and takes over its fields.
func (a *Applier) adopt(ctx context.Context, s *step) (*unstructured.Unstructured, error) {
	current, policy := s.live, &a.Policy
	if policy.OwnerOf(current) != policy.Owner {
		patch, err := json.Marshal(map[string]any{"metadata": map[string]any{
			"resourceVersion": current.GetResourceVersion(),
			"labels":          map[string]string{policy.OwnerLabels.Name: policy.Owner.Name, policy.OwnerLabels.Namespace: policy.Owner.Namespace},
		}})
		if err != nil {
			return nil, err
		}
		current, err = s.resource.In(a.client, s.ID.Namespace).Patch(ctx, s.ID.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: policy.FieldManager})
		if err != nil {
			return nil, WithoutDiff(err)
		}
	}
	if s.desired == nil {
		return current, nil
	}
	return a.inheritFields(ctx, s, current)
}

// inheritFields makes the fields that came from Git the Application's own. It may have to race the object's controller.
func (a *Applier) inheritFields(ctx context.Context, s *step, current *unstructured.Unstructured) (_ *unstructured.Unstructured, err error) {
	for attempt := 0; ; attempt++ {
		if s.takeover, err = a.Policy.Takeover(s.desired, current); err != nil || s.takeover == nil {
			return current, err
		}
		result, err := a.takeOver(ctx, s)
		if !apierrors.IsConflict(err) || attempt == conflictRetries {
			if err == nil && attempt > 0 {
				// Whatever got in between has not been compared.
				s.raced = true
			}
			return result, err
		}
		var readErr error
		if current, readErr = a.get(ctx, s.object); current == nil || a.Policy.OwnerOf(current) != a.Policy.Owner {
			return nil, errors.Join(readErr, err)
		}
	}
}

// EnsureNamespace creates a Namespace that carries no applier's marks, so that none deletes it.
// One that exists is left alone, unless its labels and annotations are managed.
func (a *Applier) EnsureNamespace(ctx context.Context, namespace plan.Manifest, managed bool) error {
	body, err := namespace.Bare()
	if err != nil {
		return err
	}
	resource, err := a.Cluster.Resolve(ctx, namespace.Kind())
	if err != nil {
		return err
	}
	current, err := a.Read(ctx, resource, namespace.ID)
	if err != nil || (current != nil && !managed) {
		return err
	}
	manager := a.Policy.FieldManager
	if current != nil && a.Policy.OwnerOf(current).Name != "" {
		// An Application applies it under that name, and would lose its fields.
		manager += "-namespace"
	}
	_, err = resource.In(a.client, "").Apply(ctx, namespace.ID.Name, body, metav1.ApplyOptions{FieldManager: manager, Force: true})
	return err
}

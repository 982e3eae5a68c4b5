package apply

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/health"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/plan"
)

// shortestHookTTL keeps a finished Job there until its result has been read, even across a restart.
const shortestHookTTL = int64(600)

// HookState is how one run of a hook stands.
type HookState struct {
	health.Result
	// Exists is true once this run's object has been created.
	Exists bool
	// Blind is true if no watch will report the next change.
	Blind bool
}

// HookID returns the ID that a hook's object will have.
func (a *Applier) HookID(ctx context.Context, hook plan.Manifest) (inventory.ID, error) {
	o, err := a.locate(ctx, hook, map[inventory.ID]*object{}, true)
	if err != nil {
		return inventory.ID{}, err
	}
	return o.ID, nil
}

// RunHook moves one run of a hook along, and never waits. run tells its object
// from those of other runs, and created says that the object was seen before.
// The hook must be in the stored inventory already.
func (a *Applier) RunHook(ctx context.Context, hook plan.Manifest, run string, created bool) (HookState, error) {
	o, err := a.locate(ctx, hook, map[inventory.ID]*object{}, false)
	if err != nil {
		return HookState{}, err
	}
	current, err := a.get(ctx, o)
	switch {
	case err != nil:
	case current != nil && current.GetAnnotations()[meta.HookRunAnnotation] == run:
	case created:
		return HookState{Exists: true, Result: health.Result{Status: health.Failed, Message: "it was deleted before it finished"}}, nil
	default:
		if current, err = a.startHook(ctx, o, current, run); current == nil && err == nil {
			return HookState{Blind: true, Result: health.Result{Status: health.InProgress, Message: "an earlier run's object is in the way"}}, nil
		}
	}
	if err != nil {
		return HookState{}, fmt.Errorf("hook %s: %w", o.ID, err)
	}
	return HookState{Exists: true, Result: o.handle.Observe(current).Health, Blind: o.handle.Err() != nil}, nil
}

// startHook returns nil while an earlier run's object is in the way.
func (a *Applier) startHook(ctx context.Context, o *object, earlier *unstructured.Unstructured, run string) (*unstructured.Unstructured, error) {
	desired, err := a.Policy.Desired(o.Manifest)
	if err != nil {
		return nil, err
	}
	desired.SetAnnotations(merged(desired.GetAnnotations(), map[string]string{meta.HookRunAnnotation: run}))
	if ttl, set, _ := unstructured.NestedInt64(desired.Object, "spec", "ttlSecondsAfterFinished"); set && plan.SelfDeleting(desired) {
		if err := unstructured.SetNestedField(desired.Object, max(ttl, shortestHookTTL), "spec", "ttlSecondsAfterFinished"); err != nil {
			return nil, err
		}
	}
	// A Job or Pod runs only by being created.
	runsOnce := health.Completes(o.ID.GroupKind())
	replaceable := earlier != nil && a.mayDeleteHook(ctx, o.ID, earlier) && (runsOnce || a.Policy.IsHook(earlier))
	if earlier != nil && (runsOnce || (o.Hook.DeleteBeforeCreation && replaceable)) {
		if !replaceable && a.Policy.IsHook(earlier) && a.heldByOther(earlier) {
			// In a rename or a move, its last owner lets go of it in a moment.
			return nil, nil
		} else if !replaceable {
			return nil, errors.New("an object of that name exists, and is not this applier's to delete")
		}
		if earlier.GetDeletionTimestamp() == nil {
			if err := a.delete(ctx, o, earlier, metav1.DeletePropagationBackground); err != nil && !apierrors.IsConflict(err) {
				return nil, err
			}
		}
		if still, err := a.get(ctx, o); still != nil || err != nil {
			return nil, err
		}
	}
	return a.send(ctx, &step{object: o, policy: &a.Policy, desired: desired, body: desired})
}

// mayDeleteHook also accepts a hook that no applier claims, as a rename or Argo CD leaves them.
func (a *Applier) mayDeleteHook(ctx context.Context, id inventory.ID, live *unstructured.Unstructured) bool {
	if a.Policy.Undeletable(live) || id.IsNamespace() || id.IsCRD() {
		return false
	}
	owner := a.Policy.OwnerOf(live)
	return owner == a.Policy.Owner || (a.Policy.IsHook(live) && (owner.Name == "" || !a.Claims(ctx, owner, id)))
}

// DeleteHook deletes the object of one run of a hook, and reports whether it is gone or going.
func (a *Applier) DeleteHook(ctx context.Context, hook meta.HookRecord, run string) (bool, error) {
	removals, err := parseRemovals(inventory.Set{hook.ID: hook.Version})
	gone := err == nil
	for _, r := range removals {
		for range conflictRetries {
			if err = a.inspect(ctx, r, indexWanted(nil)); err != nil || r.live == nil {
				break
			}
			if r.live.GetAnnotations()[meta.HookRunAnnotation] != run || !a.mayDeleteHook(ctx, r.ID, r.live) {
				gone = false
			} else if err = a.delete(ctx, &r.object, r.live, metav1.DeletePropagationBackground); apierrors.IsConflict(err) {
				continue
			}
			break
		}
		if err != nil {
			return false, fmt.Errorf("deleting hook %s: %w", r.ID, err)
		}
	}
	return gone, err
}

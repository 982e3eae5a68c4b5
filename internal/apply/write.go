package apply

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
)

const conflictRetries = 5

// write carries out a validated step. If the object changed meanwhile, it is validated again.
func (a *Applier) write(ctx context.Context, s *step) error {
	for attempt := 0; s.action != ""; attempt++ {
		err := a.writeOnce(ctx, s)
		if err == nil {
			return nil
		}
		// The request may have had its effect, so nothing is known any more.
		s.verdict.stale = true
		if !apierrors.IsConflict(err) || attempt == conflictRetries {
			return fmt.Errorf("%s apply failed: %w", s.ID, err)
		}
		if err := a.validate(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

func (a *Applier) writeOnce(ctx context.Context, s *step) error {
	if s.adoptOnly {
		return a.writeAdoption(ctx, s)
	}
	current := cmp.Or(s.live, s.result)
	if s.recreate {
		if err := a.deleteAndWait(ctx, s); err != nil {
			return err
		}
		s.live = nil
	} else if s.takeover != nil && !s.merged {
		var err error
		if current, err = a.takeOver(ctx, s); err != nil {
			return err
		}
	}
	if (s.body != s.desired || s.policy.SharesSelector(s.desired)) && s.action == Configured {
		// The body repeats live values of ignored fields, which must not undo a newer change.
		s.body.SetResourceVersion(current.GetResourceVersion())
	}
	result, err := a.send(ctx, s)
	if err != nil {
		return err
	}
	action, incomplete := s.action, !s.policy.CreateOnly(s.desired) && a.needsTakeover(s, result)
	a.settle(s, result)
	s.action, s.written, s.awaited = action, true, false
	if incomplete || s.raced {
		// A hand edit landed between validation and the write.
		s.verdict.stale = true
		a.Wake()
	}
	return nil
}

// writeAdoption is not reported as a change, since the object's content is as it was.
func (a *Applier) writeAdoption(ctx context.Context, s *step) error {
	result, err := a.adopt(ctx, s)
	if err != nil {
		return err
	}
	if a.settle(s, result); s.raced {
		s.verdict.stale = true
		a.Wake()
	}
	return nil
}

func (a *Applier) takeOver(ctx context.Context, s *step) (*unstructured.Unstructured, error) {
	patch, err := json.Marshal(s.takeover)
	if err != nil {
		return nil, err
	}
	result, err := s.resource.In(a.client, s.ID.Namespace).Patch(ctx, s.ID.Name, types.JSONPatchType, patch,
		metav1.PatchOptions{FieldManager: a.Policy.FieldManager})
	return result, WithoutDiff(err)
}

func (a *Applier) deleteAndWait(ctx context.Context, s *step) error {
	if err := a.delete(ctx, s.object, s.live, metav1.DeletePropagationBackground); err != nil {
		return err
	}
	err := wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, stageTimeout, true, func(ctx context.Context) (bool, error) {
		current, err := a.get(ctx, s.object)
		return current == nil || current.GetUID() != s.live.GetUID(), err
	})
	if err != nil {
		return fmt.Errorf("waiting for it to be deleted before it is recreated: %w", err)
	}
	return nil
}

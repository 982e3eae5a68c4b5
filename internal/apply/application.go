package apply

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"

	"github.com/winchcd/winch/internal/plan"
)

// decide is the end of dryRun for an Application's object that exists and was read.
func (a *Applier) decide(ctx context.Context, s *step, rejection error) (err error) {
	if err := a.refuseShared(ctx, s); err != nil {
		return err
	}
	if apierrors.IsInvalid(rejection) && a.rehearseRespecting(ctx, s) {
		rejection = nil
	} else if rejection != nil && !apierrors.IsInvalid(rejection) {
		return rejection
	}
	if s.takeover, err = s.policy.Takeover(s.desired, s.live); err != nil {
		return err
	}
	if rejection == nil {
		if err := a.findDifferences(ctx, s); err != nil {
			return err
		} else if len(s.changed) == 0 {
			if s.action, s.adoptOnly = Configured, true; s.takeover == nil && a.Policy.OwnerOf(s.live) == a.Policy.Owner {
				a.settle(s, s.live)
			}
			return nil
		}
	}
	switch {
	case s.policy.Replaces(s.desired):
		err = a.planReplacement(ctx, s, rejection)
	case rejection != nil:
		err = a.overcome(ctx, s, rejection)
	default:
		s.action = Configured
	}
	if err == nil && s.changed == nil {
		s.changed, err = s.policy.Differences(s.live, s.result, s.ignored)
	}
	return err
}

// refuseShared enforces FailOnSharedResource. An object that its last owner no longer wants is not shared.
func (a *Applier) refuseShared(ctx context.Context, s *step) error {
	if s.healing || !a.Policy.Application.Options.On(plan.FailOnSharedResource) {
		return nil
	}
	other := a.Policy.TrackedByOther(s.live)
	if owner := a.Policy.OwnerOf(s.live); a.heldByOther(s.live) {
		if other = ""; a.Claims(ctx, owner, s.ID) {
			other = owner.String()
		}
	}
	if other != "" {
		return fmt.Errorf("it is part of Application '%s', and the sync option FailOnSharedResource is set", other)
	}
	return nil
}

// rehearseRespecting tries a refused body again with the ignored fields as they are, since one of them may be immutable.
func (a *Applier) rehearseRespecting(ctx context.Context, s *step) bool {
	body, err := s.policy.Tailored(s.desired, s.live, s.ignored, true)
	if err != nil || body == s.desired {
		return false
	}
	trial := *s
	trial.body, trial.merged = body, false
	if trial.result, err = a.send(ctx, &trial, metav1.DryRunAll); err != nil {
		return false
	}
	*s = trial
	return true
}

func (a *Applier) findDifferences(ctx context.Context, s *step) (err error) {
	if s.takeover != nil && !s.merged {
		trimmed, err := s.policy.AfterInheriting(s.desired, s.body, s.live, s.result)
		if err != nil {
			return err
		}
		if len(plan.ChangedFields(s.result, trimmed)) > 0 {
			// Some of what was removed may be defaults, which only the server can put back.
			if defaulted, err := a.tryReplacing(ctx, s, trimmed); err == nil {
				trimmed = withBonds(defaulted, trimmed)
			}
		}
		s.result = trimmed
	}
	s.changed, err = s.policy.Differences(s.live, s.result, s.ignored)
	return err
}

// withBonds returns a copy of object with the finalizers and owners of another.
func withBonds(object, other *unstructured.Unstructured) *unstructured.Unstructured {
	object = object.DeepCopy()
	object.SetFinalizers(other.GetFinalizers())
	object.SetOwnerReferences(other.GetOwnerReferences())
	return object
}

// planReplacement has an object that differs overwritten, or with Force, recreated.
func (a *Applier) planReplacement(ctx context.Context, s *step, rejection error) (err error) {
	if s.policy.Forced(s.desired) && a.whyNotRecreate(s) == "" {
		return a.planRecreation(ctx, s, rejection)
	}
	// Those of other controllers guard data, or have it cleaned up.
	s.body = withBonds(s.body, cmp.Or(s.result, s.live))
	s.action, s.replace, s.takeover = Configured, true, nil
	if s.result, err = a.send(ctx, s, metav1.DryRunAll); apierrors.IsInvalid(err) {
		return a.overcome(ctx, s, err)
	}
	return err
}

// fallsBack reports whether client-side apply may take what server-side apply refused:
// a repeated key, a null, a change of strategy, or with Validate=false, a field that the kind lacks.
func (a *Applier) fallsBack(s *step, refusal error) bool {
	if refusal == nil || !a.Policy.ClientSide(s.body) {
		return false
	}
	unknownField := strings.Contains(refusal.Error(), "field not declared in schema")
	return apierrors.IsInvalid(refusal) || (UnfitForApply(refusal) && (!unknownField || a.Policy.FieldValidation(s.body) == metav1.FieldValidationIgnore))
}

func (a *Applier) fallBack(ctx context.Context, s *step, refusal error, dryRun []string) (*unstructured.Unstructured, error) {
	if s.live == nil {
		if _, err := a.fetch(ctx, s); err != nil {
			return nil, err
		}
	}
	result, err := a.sendClientSide(ctx, s, dryRun)
	if err != nil && !UnfitForApply(refusal) {
		return nil, refusal
	}
	s.merged = true
	return result, err
}

// sendClientSide writes a step's body over the object as it was read, and fails with a conflict if that has changed.
func (a *Applier) sendClientSide(ctx context.Context, s *step, dryRun []string) (result *unstructured.Unstructured, err error) {
	client, manager, validation := s.resource.In(a.client, s.ID.Namespace), a.Policy.FieldManager, a.Policy.FieldValidation(s.body)
	switch body := s.body.DeepCopy(); {
	case s.live == nil:
		result, err = client.Create(ctx, body, metav1.CreateOptions{FieldManager: manager, FieldValidation: validation, DryRun: dryRun})
	case s.replace:
		body.SetResourceVersion(s.live.GetResourceVersion())
		result, err = client.Update(ctx, body, metav1.UpdateOptions{FieldManager: manager, FieldValidation: validation, DryRun: dryRun})
	default:
		body.SetResourceVersion("")
		var patch []byte
		if patch, err = mergePatch(s, body, len(dryRun) == 0); err == nil {
			result, err = client.Patch(ctx, s.ID.Name, types.MergePatchType, patch,
				metav1.PatchOptions{FieldManager: manager, FieldValidation: validation, DryRun: dryRun})
		}
	}
	if err != nil || len(dryRun) > 0 {
		return result, WithoutDiff(err)
	}
	// The fields become those of an apply, which is how the next write knows what left Git.
	return a.inheritFields(ctx, s, result)
}

func mergePatch(s *step, body *unstructured.Unstructured, locked bool) ([]byte, error) {
	merged, err := s.policy.Merged(s.desired, body, s.live)
	if err != nil {
		return nil, err
	}
	current := s.live.DeepCopy()
	if locked {
		// This puts the resource version in the patch.
		current.SetResourceVersion("")
	}
	before, err := current.MarshalJSON()
	if err != nil {
		return nil, err
	}
	after, err := merged.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return jsonmergepatch.CreateThreeWayJSONMergePatch(before, after, before)
}

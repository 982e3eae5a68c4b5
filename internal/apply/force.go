package apply

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// overcome finds a way to make an update that the server called invalid, or returns the rejection.
func (a *Applier) overcome(ctx context.Context, s *step, rejection error) error {
	forced := s.request.Force || s.policy.Forced(s.desired) || s.policy.Forced(s.live)
	if !forced && s.takeover == nil {
		return rejection
	}
	// If the same content is valid without the fields of others, no immutable field is in the way.
	alone := s.body.DeepCopy()
	alone.SetLabels(merged(s.live.GetLabels(), alone.GetLabels()))
	alone.SetAnnotations(merged(s.live.GetAnnotations(), alone.GetAnnotations()))
	result, err := a.tryReplacing(ctx, s, alone)
	switch {
	case err == nil && s.takeover != nil:
		s.action, s.result = Configured, result
		return nil
	case !apierrors.IsInvalid(err) || !forced:
		return rejection
	}

	if reason := a.whyNotRecreate(s); reason != "" {
		return fmt.Errorf("%w; it is not recreated because %s", rejection, reason)
	}
	return a.planRecreation(ctx, s, rejection)
}

// planRecreation has an object deleted and created, if its replacement is valid. rejection may be nil.
func (a *Applier) planRecreation(ctx context.Context, s *step, rejection error) error {
	// A create that gets as far as the name being taken has passed validation and admission.
	_, err := s.resource.In(a.client, s.ID.Namespace).Create(ctx, withoutOwnAddresses(s.desired, s.live), metav1.CreateOptions{
		DryRun: []string{metav1.DryRunAll}, FieldManager: a.Policy.FieldManager, FieldValidation: a.Policy.FieldValidation(s.desired),
	})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return errors.Join(rejection, fmt.Errorf("it is not recreated because the replacement is refused too: %w", err))
	}
	s.action, s.body, s.result, s.recreate = Created, s.desired, s.desired, err != nil
	return nil
}

func (a *Applier) whyNotRecreate(s *step) string {
	switch {
	case s.ID.IsCRD() || s.ID.IsNamespace():
		return "everything in it would be deleted too"
	case a.Policy.Undeletable(s.live):
		return "pruning is disabled on it"
	case s.healing:
		return "a heal never deletes; a sync does"
	}
	return ""
}

// withoutOwnAddresses keeps a trial Service from clashing with the one that it would replace.
func withoutOwnAddresses(desired, live *unstructured.Unstructured) *unstructured.Unstructured {
	if desired.GetAPIVersion() != "v1" || desired.GetKind() != "Service" {
		return desired
	}
	desired = desired.DeepCopy()
	spec, _ := desired.Object["spec"].(map[string]any)
	held, _ := live.Object["spec"].(map[string]any)
	for _, field := range []string{"clusterIP", "clusterIPs", "healthCheckNodePort"} {
		if held["clusterIP"] != "None" && reflect.DeepEqual(spec[field], held[field]) {
			delete(spec, field)
		}
	}
	ports, _ := spec["ports"].([]any)
	heldPorts, _ := held["ports"].([]any)
	for _, item := range ports {
		port, _ := item.(map[string]any)
		if slices.ContainsFunc(heldPorts, func(item any) bool {
			heldPort, _ := item.(map[string]any)
			return reflect.DeepEqual(heldPort["nodePort"], port["nodePort"])
		}) {
			delete(port, "nodePort")
		}
	}
	return desired
}

func merged(base, over map[string]string) map[string]string {
	base = nonNil(base)
	maps.Copy(base, over)
	return base
}

package apply

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/plan"
)

// get returns the live object, or nil if the server says that there is none.
func (a *Applier) get(ctx context.Context, o *object) (*unstructured.Unstructured, error) {
	current, err := o.resource.In(a.client, o.ID.Namespace).Get(ctx, o.ID.Name, metav1.GetOptions{})
	if a.isAbsent(o, err) {
		return nil, nil //nolint:nilnil // Absence is an answer.
	}
	return current, err
}

// Read returns any live object, or nil if the server says that there is none. It is safe for concurrent use.
func (a *Applier) Read(ctx context.Context, resource cluster.Resource, id inventory.ID) (*unstructured.Unstructured, error) {
	return a.get(ctx, &object{Manifest: plan.Manifest{ID: id}, resource: resource})
}

// send applies a step's body.
func (a *Applier) send(ctx context.Context, s *step, dryRun ...string) (*unstructured.Unstructured, error) {
	if a.Policy.Application != nil && (s.merged || s.replace) {
		return a.sendClientSide(ctx, s, dryRun)
	}
	result, err := s.resource.In(a.client, s.ID.Namespace).Apply(ctx, s.ID.Name, s.body,
		metav1.ApplyOptions{FieldManager: a.Policy.FieldManager, Force: true, DryRun: dryRun})
	a.isAbsent(s.object, err)
	// Client-side apply takes what server-side apply cannot: a repeated key, or a field that the kind lacks.
	switch {
	case a.fallsBack(s, err):
		result, err = a.fallBack(ctx, s, err, dryRun)
	case a.Policy.Release == nil || !UnfitForApply(err):
	case s.healing:
		result, err = a.merge(ctx, s, &ClientSide{}, dryRun)
	case a.PreviewFallback != nil && len(dryRun) > 0:
		s.merged = true
		result, err = a.merge(ctx, s, a.PreviewFallback, dryRun)
	}
	return result, WithoutDiff(err)
}

// tryReplacing asks what the live object would become with exactly this content, whoever holds its fields.
func (a *Applier) tryReplacing(ctx context.Context, s *step, content *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	patch := []plan.PatchOperation{
		{Op: "add", Path: "/metadata/labels", Value: nonNil(content.GetLabels())},
		{Op: "add", Path: "/metadata/annotations", Value: nonNil(content.GetAnnotations())},
	}
	for _, side := range []*unstructured.Unstructured{s.live, content} {
		for field, value := range side.Object {
			switch path := (plan.Pointer{field}).String(); {
			case field == "metadata" || field == "status" || value == nil:
			case side == s.live:
				patch = append(patch, plan.PatchOperation{Op: "remove", Path: path})
			default:
				patch = append(patch, plan.PatchOperation{Op: "add", Path: path, Value: value})
			}
		}
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	return s.resource.In(a.client, s.ID.Namespace).Patch(ctx, s.ID.Name, types.JSONPatchType, body,
		metav1.PatchOptions{FieldManager: a.Policy.FieldManager, DryRun: []string{metav1.DryRunAll}})
}

func nonNil(entries map[string]string) map[string]string {
	if entries == nil {
		return map[string]string{}
	}
	return entries
}

// A refused change to a Pod, a PersistentVolume or a claim ends in a diff, in one of two formats.
var trailingDiff = regexp.MustCompile(`(?s)\n(@@ |[\s\x{a0}]+&?[\w.]+\{).*`)

// A patch that cannot be decoded is quoted whole, for some kinds merged with the live object.
var quotedPatch = regexp.MustCompile(`(?s)(patch: Invalid value): "(?:\\.|[^"\\])*"`)

// WithoutDiff drops the live values that a rejection quotes. They may be secrets
// of an earlier render, which nobody knows to mask any more.
func WithoutDiff(err error) error {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		status.ErrStatus.Message = quotedPatch.ReplaceAllString(trailingDiff.ReplaceAllString(status.ErrStatus.Message, ""), "$1")
	}
	return err
}

// delete deletes exactly the object that was read: not a successor, and not one edited since.
func (a *Applier) delete(ctx context.Context, o *object, current *unstructured.Unstructured, propagation metav1.DeletionPropagation) error {
	err := o.resource.In(a.client, o.ID.Namespace).Delete(ctx, o.ID.Name, metav1.DeleteOptions{
		PropagationPolicy: &propagation,
		Preconditions:     &metav1.Preconditions{UID: new(current.GetUID()), ResourceVersion: new(current.GetResourceVersion())},
	})
	if a.isAbsent(o, err) {
		return nil
	}
	return err
}

// isAbsent tells a missing object from a path that is no longer served, which
// says nothing about the object and means that discovery is out of date.
func (a *Applier) isAbsent(o *object, err error) bool {
	if !apierrors.IsNotFound(err) {
		return false
	}
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if ok && !apierrors.IsUnexpectedServerError(err) && status.ErrStatus.Details != nil && status.ErrStatus.Details.Name != "" {
		return true
	}
	a.Cluster.Invalidate(o.resource.GroupVersion())
	return false
}

package lifecycle

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/winchcd/winch/apis/meta"
)

// errSuperseded means that the pass worked from a status that is no longer the stored one.
var errSuperseded = errors.New("the object was replaced, or its status was written by someone else")

// Superseded reports whether err came from a checkpoint that found the pass out of date. Nothing more should be done in it.
func Superseded(err error) bool { return errors.Is(err, errSuperseded) }

// statusWriter writes one object during one pass. Every write is locked to a
// resource version, so a stale pass cannot overwrite a newer inventory.
type statusWriter[T Object] struct {
	client client.Client
	api    client.Reader
	empty  func() T
	// saved has the pass's spec, and the status and resource version last known to be stored.
	saved T
	// storedGeneration is set once the object is found to have been edited during the pass.
	storedGeneration int64
}

// save writes object's status if it differs from the stored one.
func (w *statusWriter[T]) save(ctx context.Context, object T) error {
	w.tidyConditions(object)
	object.SetResourceVersion(w.saved.GetResourceVersion())
	if equality.Semantic.DeepEqual(w.saved, object) {
		return nil
	}
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		err := w.patchStatus(ctx, object)
		if apierrors.IsConflict(err) {
			// An edit to the spec or metadata does not make this pass's findings untrue.
			if err := w.catchUp(ctx); err != nil {
				return err
			}
			object.SetResourceVersion(w.saved.GetResourceVersion())
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("writing status: %w", err)
	}
	w.saved = clone(object)
	return nil
}

// patchStatus gives object its new resource version. It asks only for metadata in return, which costs both ends less.
func (w *statusWriter[T]) patchStatus(ctx context.Context, object T) error {
	patch, err := client.MergeFromWithOptions(w.saved, client.MergeFromWithOptimisticLock{}).Data(object)
	if err != nil {
		return err
	}
	kind, err := w.client.GroupVersionKindFor(object)
	if err != nil {
		return err
	}
	answer := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: object.GetNamespace(), Name: object.GetName()}}
	answer.SetGroupVersionKind(kind)
	if err := w.client.Status().Patch(ctx, answer, client.RawPatch(types.MergePatchType, patch)); err != nil {
		return err
	}
	object.SetResourceVersion(answer.ResourceVersion)
	return nil
}

func (w *statusWriter[T]) catchUp(ctx context.Context) error {
	stored := w.empty()
	if err := w.api.Get(ctx, client.ObjectKeyFromObject(w.saved), stored); err != nil {
		return err
	}
	ours, err := statusJSON(w.saved)
	if err != nil {
		return err
	}
	theirs, err := statusJSON(stored)
	if err != nil {
		return err
	}
	if stored.GetUID() != w.saved.GetUID() || !bytes.Equal(ours, theirs) {
		return errSuperseded
	}
	w.saved.SetResourceVersion(stored.GetResourceVersion())
	w.storedGeneration = stored.GetGeneration()
	return nil
}

// tidyConditions orders conditions, and dates each from when its stored status last changed.
func (w *statusWriter[T]) tidyConditions(object T) {
	conditions := object.CommonStatus().Conditions
	for i := range conditions {
		stored := apimeta.FindStatusCondition(w.saved.CommonStatus().Conditions, conditions[i].Type)
		if stored != nil && stored.Status == conditions[i].Status {
			conditions[i].LastTransitionTime = stored.LastTransitionTime
		} else {
			conditions[i].LastTransitionTime = metav1.Now().Rfc3339Copy()
		}
	}
	first := []string{meta.ReadyCondition, meta.ReconcilingCondition, meta.StalledCondition}
	slices.SortFunc(conditions, func(a, b metav1.Condition) int {
		if order := slices.Index(first, b.Type) - slices.Index(first, a.Type); order != 0 {
			return order
		}
		return strings.Compare(a.Type, b.Type)
	})
}

// setFinalizers replaces the finalizers. A conflict ends the pass.
func (w *statusWriter[T]) setFinalizers(ctx context.Context, finalizers []string) error {
	object := clone(w.saved)
	object.SetFinalizers(finalizers)
	if err := w.client.Patch(ctx, object, client.MergeFromWithOptions(w.saved, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("writing the finalizer: %w", err)
	}
	object.SetManagedFields(nil)
	w.saved = object
	return nil
}

// edit changes the object outside its status, unless its spec has changed since the pass read it.
func (w *statusWriter[T]) edit(ctx context.Context, edits []func(T)) error {
	if len(edits) == 0 {
		return nil
	}
	if w.storedGeneration > w.saved.GetGeneration() {
		return errSuperseded
	}
	object := clone(w.saved)
	for _, edit := range edits {
		edit(object)
	}
	if err := w.client.Patch(ctx, object, client.MergeFromWithOptions(w.saved, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("removing what was answered: %w", err)
	}
	w.saved = object
	return nil
}

func statusJSON(object Object) (json.RawMessage, error) {
	encoded, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	var parts struct {
		Status json.RawMessage `json:"status"`
	}
	err = json.Unmarshal(encoded, &parts)
	return parts.Status, err
}

func clone[T Object](object T) T {
	return object.DeepCopyObject().(T) //nolint:forcetypeassert // Generated code returns its own type.
}

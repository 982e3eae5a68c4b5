package inspect

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/recognise"
)

// controllerOf returns the Deployment that serves an object, or nil. Controllers may run
// outside the cluster, or where the asker may not look, so a failed read is no fault.
func (w *walk) controllerOf(ctx context.Context, o *object) *object {
	if _, sharded := o.raw.GetLabels()[meta.ShardLabel]; sharded {
		return nil
	}
	namespaces := []string{o.Namespace, meta.DefaultNamespace}
	for _, from := range o.inputs() {
		namespaces = append(namespaces, from.Namespace)
	}
	for _, namespace := range namespaces {
		// Other projects also have a "helm-controller".
		if found, err := w.get(ctx, Ref{appsGroup, "Deployment", namespace, o.controller()}); err == nil && recognise.Controller(found.raw) {
			return found
		}
	}
	return nil
}

// ofController has a cause if nothing keeps an object's status true. A rollout with one pod available is none.
func (w *walk) ofController(ctx context.Context, o *object) causes {
	// A third party may serve an ExternalArtifact. A generator's is explained through the generator.
	if o.is(sourcev1.ExternalArtifactKind) {
		return nil
	}
	controller := w.controllerOf(ctx, o)
	if controller == nil {
		return nil
	}
	message := "it is scaled to zero"
	if replicasOf(controller) > 0 {
		if available, _, _ := unstructured.NestedInt64(controller.raw.Object, "status", "availableReplicas"); available > 0 {
			return nil
		}
		message = "none of its pods is available"
	}
	return because(controller.Ref, Failing, ReasonControllerDown, message).via(o.Ref)
}

// ofUnseen looks for the cause in the controller's pods.
func (w *walk) ofUnseen(ctx context.Context, o *object, what string) causes {
	own := because(o.Ref, Waiting, ReasonNotReconciled, fmt.Sprintf("%s has not seen %s", o.controller(), what))
	var behind causes
	if controller := w.controllerOf(ctx, o); controller != nil && replicasOf(controller) > 0 {
		behind = w.follow(ctx, o, controller.Ref, true)
	}
	return inOrder(behind, w.ofController(ctx, o), own)
}

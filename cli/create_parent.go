package main

import (
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/internal/inventory"
)

// parentApplier is the applier that would undo a change by hand.
type parentApplier struct {
	ref
	undoesEdits bool
	// when ends a sentence about the undoing, if that is not to come at once.
	when string
}

// appliedBy returns nil if nothing applies the object. A parent that cannot be read is taken at the labels' word.
func appliedBy(ctx context.Context, client dynamic.Interface, live *unstructured.Unstructured) *parentApplier {
	labels := live.GetLabels()
	marked := func(key, value string) bool {
		return strings.EqualFold(labels[key], value) || strings.EqualFold(live.GetAnnotations()[key], value)
	}
	parent := &parentApplier{ref: ref{kustomizationKind, labels[kustomizev1.NamespaceLabel], labels[kustomizev1.NameLabel]}}
	switch {
	case parent.name == "" && labels[argov1.NameLabel] != "":
		parent.ref, parent.undoesEdits = ref{applicationKind, labels[argov1.NamespaceLabel], labels[argov1.NameLabel]}, true
	case parent.name == "":
		parent.ref, parent.undoesEdits = ref{helmReleaseKind, labels[helmv2.NamespaceLabel], labels[helmv2.NameLabel]}, true
	case marked(kustomizev1.ReconcileKey, "disabled") || marked(kustomizev1.SSAKey, "Ignore"):
		return nil
	default:
		parent.undoesEdits = !marked(kustomizev1.SSAKey, "IfNotPresent")
	}
	if parent.name == "" || parent.namespace == "" {
		return nil
	}
	found, err := parent.get(ctx, client)
	if errors.Is(err, errAbsent) {
		return nil
	} else if err != nil {
		return parent
	}
	id := inventory.IDOf(live)
	switch {
	case !slices.Contains(inventory.FromStatus(found.delivery.Inventory).IDs(), id):
		return nil
	case found.suspended:
		parent.when = " once it is resumed"
	case found.release != nil && found.text("spec", "driftDetection", "mode") != "enabled":
		parent.when = " at its next upgrade"
	case found.application != nil && (found.application.Spec.Automation() == nil || !found.application.Spec.Automation().SelfHeal):
		parent.when = " at its next sync"
	}
	return parent
}

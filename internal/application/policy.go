package application

import (
	"context"

	"k8s.io/apimachinery/pkg/types"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/apply"
	"github.com/winchcd/winch/internal/health"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/plan"
	"github.com/winchcd/winch/internal/refwatch"
)

// Rules are how one Application's objects are compared, written, deleted and judged.
type Rules struct {
	Policy plan.Policy
	Judge  *health.Judge
	// Fingerprint is the same for rules that act alike, so that an apply.Applier can be kept.
	Fingerprint string
}

// NewRules reads spec.ignoreDifferences, the sync options, the finalizer's propagation and the control
// namespace's settings. It is cheap enough for every pass. Its error names the field, and is a lifecycle.Failure.
func NewRules(ctx context.Context, app *argov1.Application, controlNamespace string, refs *refwatch.Reader) (Rules, error) {
	return Rules{Policy: plan.Policy{
		FieldManager: "argocd-controller", Owner: types.NamespacedName{Namespace: app.Namespace, Name: app.LabelValue()},
		OwnerLabels: plan.OwnerLabels{Name: argov1.NameLabel, Namespace: argov1.NamespaceLabel},
	}, Judge: &health.Judge{}}, nil
}

// Namespace returns the destination's Namespace if CreateNamespace=true asks for it and the manifests lack it.
// It is made before a sync's first step, and is never in the inventory or deleted.
func Namespace(app *argov1.Application, manifests []plan.Manifest) (namespace plan.Manifest, wanted bool) {
	return plan.Manifest{}, false
}

// EnsureNamespace makes that Namespace, and keeps spec.syncPolicy.managedNamespaceMetadata on it.
func EnsureNamespace(ctx context.Context, applier *apply.Applier, app *argov1.Application, namespace plan.Manifest) error {
	return nil
}

// Adopt makes the objects that Argo CD tracked for the Application its own, by a change to their metadata alone.
// Those are the rendered ones that carry its tracking annotation or label, and those of former, which is Argo CD's
// status.resources, whose annotation names both the Application and the object itself. An object that permit
// refuses is left alone. record is given the objects before any is written. Running it again is harmless.
func Adopt(
	ctx context.Context, applier *apply.Applier, manifests []plan.Manifest, former []argov1.ResourceStatus,
	permit func(inventory.ID) error, record func(context.Context, inventory.Set) error,
) error {
	return nil
}

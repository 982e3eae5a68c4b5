package application

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/apply"
	"github.com/winchcd/winch/internal/health"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/lifecycle"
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
	settings, err := ReadSettings(ctx, controlNamespace, refs)
	if err != nil {
		return Rules{}, err
	}
	return settings.Rules(app, controlNamespace)
}

// Rules is NewRules for settings that are at hand.
func (s *Settings) Rules(app *argov1.Application, controlNamespace string) (Rules, error) {
	options, err := syncOptions(app)
	if err != nil {
		return Rules{}, lifecycle.Stall(argov1.InvalidSpecReason, fmt.Errorf("spec.syncPolicy.syncOptions: %w", err))
	}
	mode := &plan.Application{Tracking: s.tracking, Options: options, Ignore: slices.Clip(s.ignore), Cascade: metav1.DeletePropagationForeground}
	mode.Tracking.Instance, mode.Tracking.Namespace = app.InstanceName(controlNamespace), app.Spec.Destination.Namespace
	if slices.Contains(app.Finalizers, argov1.ResourcesFinalizer+"/background") {
		mode.Cascade = metav1.DeletePropagationBackground
	}
	for i, given := range app.Spec.IgnoreDifferences {
		rule, err := plan.ParseDifferenceRule(fmt.Sprintf("spec.ignoreDifferences[%d]", i), given)
		if err != nil {
			return Rules{}, lifecycle.Stall(argov1.InvalidSpecReason, err)
		}
		mode.Ignore = append(mode.Ignore, rule)
	}
	policy := plan.Policy{
		FieldManager: plan.ArgoManager, Owner: types.NamespacedName{Namespace: app.Namespace, Name: app.LabelValue()},
		OwnerLabels: plan.OwnerLabels{Name: argov1.NameLabel, Namespace: argov1.NamespaceLabel}, Application: mode,
	}
	fingerprint := fingerprintOf(s.fingerprint, policy.Owner.String(), mode.Tracking, options, mode.Cascade, app.Spec.IgnoreDifferences)
	return Rules{Policy: policy, Judge: s.judge, Fingerprint: fingerprint}, nil
}

// Spares reports whether app leaves one of its objects in place when it prunes it, or is itself deleted.
func Spares(app *argov1.Application, object metav1.Object, appDeleted bool) bool {
	// NewRules reports a mistake in the options.
	options, _ := syncOptions(app)
	return (&plan.Policy{Application: &plan.Application{Options: options}}).Spares(object, appDeleted)
}

func syncOptions(app *argov1.Application) (plan.SyncOptions, error) {
	if app.Spec.SyncPolicy == nil {
		return plan.SyncOptions{}, nil
	}
	return plan.ParseSyncOptions(app.Spec.SyncPolicy.SyncOptions)
}

func fingerprintOf(parts ...any) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(parts) //nolint:errchkjson // They are plain data.
	return fmt.Sprintf("%.16x", hash.Sum(nil))
}

// Namespace returns the destination's Namespace if CreateNamespace=true asks for it and the manifests lack it.
// It is made before a sync's first step, and is never in the inventory or deleted.
func Namespace(app *argov1.Application, manifests []plan.Manifest) (namespace plan.Manifest, wanted bool) {
	name := app.Spec.Destination.Namespace
	// NewRules reports a mistake in the options.
	options, _ := syncOptions(app)
	if name == "" || !options.On(plan.CreateNamespace) || slices.ContainsFunc(manifests, func(m plan.Manifest) bool {
		return m.ID.IsNamespace() && m.ID.Name == name && (m.Hook == nil || len(m.Hook.Phases) > 0)
	}) {
		return plan.Manifest{}, false
	}
	metadata := metav1.ObjectMeta{Name: name}
	if managed := app.Spec.SyncPolicy.ManagedNamespaceMetadata; managed != nil {
		metadata.Labels, metadata.Annotations = managed.Labels, managed.Annotations
	}
	encoded, _ := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}) //nolint:errchkjson // It is plain data.
	return plan.Manifest{ID: inventory.ID{Kind: "Namespace", Name: name}, Version: "v1", JSON: encoded}, true
}

// EnsureNamespace makes that Namespace, and keeps spec.syncPolicy.managedNamespaceMetadata on it.
// It costs a request or two, so it is for the start of a sync and not for every pass.
func EnsureNamespace(ctx context.Context, applier *apply.Applier, app *argov1.Application, namespace plan.Manifest) error {
	managed := app.Spec.SyncPolicy != nil && app.Spec.SyncPolicy.ManagedNamespaceMetadata != nil
	if err := applier.EnsureNamespace(ctx, namespace, managed); err != nil {
		return fmt.Errorf("%s, which CreateNamespace=true asks for: %w", namespace.ID, err)
	}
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
	request := apply.AdoptRequest{Manifests: manifests, Permit: permit, Record: record}
	for _, r := range former {
		if !r.Hook && r.Kind != "" {
			request.Former = append(request.Former, plan.Manifest{
				ID: inventory.IDOfResource(r.Resource), Version: r.Version,
			})
		}
	}
	return applier.Adopt(ctx, request)
}

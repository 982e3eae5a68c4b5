package inspect

import (
	"cmp"
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/application"
	"github.com/winchcd/winch/internal/health"
	"github.com/winchcd/winch/internal/inventory"
)

func (r Ref) isArgo() bool { return r.Group == argov1.GroupVersion.Group && r.IsWinch() }

// parseArgo reads the kinds that keep Winch's status beside Argo CD's.
func (o *object) parseArgo() error {
	switch o.Kind {
	case argov1.ApplicationKind:
		o.application = &argov1.Application{}
		if err := o.decode(o.application); err != nil {
			return err
		}
		o.status.Conditions, o.spec.Suspend = o.application.Status.Winch.Conditions, o.application.Suspended()
		if o.delivery = o.application.Status.Winch.Delivery; o.isArgoCDs() {
			o.delivery = DeliveryOfArgoCD(o.application)
		}
	case argov1.ApplicationSetKind:
		o.set = &argov1.ApplicationSet{ObjectMeta: metav1.ObjectMeta{Annotations: o.raw.GetAnnotations()}}
		if err := o.decode(&o.set.Status, "status"); err != nil {
			return err
		}
		o.status.Conditions, o.spec.Suspend = o.set.Status.Winch.Conditions, o.set.Suspended()
	}
	return nil
}

func (o *object) isArgoCDs() bool { return o.isArgo() && IsArgoCDs(o.raw) }

// IsArgoCDs reports whether the status of an Application or ApplicationSet is one that Argo CD wrote, and Winch has not taken over.
func IsArgoCDs(raw *unstructured.Unstructured) bool {
	status, _ := raw.Object["status"].(map[string]any)
	return len(status) > 0 && status["winch"] == nil && raw.GetKind() != argov1.AppProjectKind
}

// DeliveryOfArgoCD puts what Argo CD says of an Application in Winch's terms.
func DeliveryOfArgoCD(app *argov1.Application) meta.Delivery {
	status, objects := app.Status, inventory.Set{}
	sync := &meta.SyncStatus{
		Status: cmp.Or(meta.SyncState(status.Sync.Status), meta.SyncUnknown), Revision: cmp.Or(status.Sync.Revision, strings.Join(status.Sync.Revisions, ",")),
	}
	for _, r := range status.Resources {
		if !r.Hook {
			objects[inventory.IDOfResource(r.Resource).Key()] = r.Version
		}
	}
	health := &meta.HealthStatus{Status: cmp.Or(meta.HealthState(status.Health.Status), meta.HealthUnknown), Message: status.Health.Message}
	return meta.Delivery{Sync: sync, Health: health, Inventory: objects.Status()}
}

// ControlNamespace returns the namespace of an Application's or ApplicationSet's project and sources.
func ControlNamespace(raw *unstructured.Unstructured) string {
	recorded, _, _ := unstructured.NestedString(raw.Object, "status", "controllerNamespace")
	return cmp.Or(recorded, raw.GetNamespace())
}

// SourcesOfArgo returns the source objects that were made for an Application or ApplicationSet.
func SourcesOfArgo(raw *unstructured.Unstructured) (refs []Ref) {
	listed, _, _ := unstructured.NestedSlice(raw.Object, "status", "winch", "sources")
	for _, each := range listed {
		source, _ := each.(map[string]any)
		kind, _ := source["kind"].(string)
		name, _ := source["name"].(string)
		refs = append(refs, winchRef(kind, ControlNamespace(raw), name))
	}
	return refs
}

// IsElsewhere reports whether an Application's objects are in another cluster. After a change of destination, only status knows.
func IsElsewhere(app *argov1.Application) bool {
	if recorded := app.Status.Winch.Cluster; recorded != "" {
		return recorded != LocalCluster
	}
	return !app.Spec.Destination.NamesLocal()
}

// Cascades reports whether an Application's objects are deleted with it.
func Cascades(raw *unstructured.Unstructured) bool {
	return slices.ContainsFunc(raw.GetFinalizers(), application.IsResourcesFinalizer)
}

// applicationsOf goes by owner, as a deletion would: a set's status may not have room for them all.
func (in *Inspector) applicationsOf(ctx context.Context, set *object) (refs []Ref, err error) {
	all, err := in.list(ctx, listing{kind: winchRef(argov1.ApplicationKind, "", "").GroupKind(), namespace: set.Namespace})
	for _, app := range all {
		if slices.ContainsFunc(app.raw.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.UID == set.raw.GetUID() }) {
			refs = append(refs, app.Ref)
			if _, known := in.objects[app.Ref]; !known {
				in.objects[app.Ref] = outcome{object: app}
			}
		}
	}
	return refs, err
}

// judgeOfApplication does without the control namespace's own rules if they cannot be read.
func (in *Inspector) judgeOfApplication(ctx context.Context, o *object) *health.Judge {
	var configured map[string]string
	if found, err := in.get(ctx, Ref{"", "ConfigMap", ControlNamespace(o.raw), application.HealthConfigMap}); err == nil {
		configured, _, _ = unstructured.NestedStringMap(found.raw.Object, "data")
	}
	if settings, err := application.ParseSettings(nil, configured); err == nil {
		if rules, err := settings.Rules(o.application, ControlNamespace(o.raw)); err == nil {
			return rules.Judge
		}
	}
	return &health.Judge{}
}

// labelledApplication returns the Application that an object's labels name. A long name is cut short there.
func (in *Inspector) labelledApplication(ctx context.Context, labels map[string]string) Ref {
	ref := winchRef(argov1.ApplicationKind, labels[argov1.NamespaceLabel], labels[argov1.NameLabel])
	if strings.Contains(ref.Name, "_") && ref.Namespace != "" {
		all, _ := in.list(ctx, listing{kind: ref.GroupKind(), namespace: ref.Namespace}) // The search that follows a wrong label reports it.
		for _, app := range all {
			if app.application.LabelValue() == ref.Name {
				return app.Ref
			}
		}
	}
	return ref
}

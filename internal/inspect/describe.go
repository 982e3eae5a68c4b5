package inspect

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
)

// Description is what an object of one of Winch's kinds says of itself.
type Description struct {
	Ref
	// Ready is nil if no controller has answered the present spec. None ever does for a Static one.
	Ready             *metav1.Condition
	Static, Suspended bool
	// Pending says what a gate holds back, or is nil.
	Pending           *metav1.Condition
	Inputs, DependsOn []Ref
	// Parent made the object, by its owner or its labels. It is zero if nothing did.
	Parent Ref

	// The rest is an applier's.
	Delivery   meta.Delivery
	KubeConfig *meta.KubeConfigReference
	// At most one of these is set.
	Release     *helmv2.HelmRelease
	Application *argov1.Application
}

// Describe reads no other object.
func Describe(raw *unstructured.Unstructured) (*Description, error) {
	o, err := parse(raw)
	if err != nil {
		return nil, err
	}
	d := &Description{
		Ref: o.Ref, Ready: o.ready(), Static: o.static(), Suspended: o.suspended(), Pending: o.holds(meta.SyncPendingCondition), Parent: parentOf(raw),
		Delivery: o.delivery, KubeConfig: o.spec.KubeConfig, Release: o.release, Application: o.application,
	}
	for _, from := range o.inputs() {
		d.Inputs = append(d.Inputs, from.Ref)
	}
	for _, dependency := range o.spec.DependsOn {
		d.DependsOn = append(d.DependsOn, o.dependency(dependency))
	}
	return d, nil
}

// History returns an applier's syncs.
func (d *Description) History() History {
	return History{Application: d.Application, Kept: d.Delivery.Syncs}
}

func parentOf(raw *unstructured.Unstructured) Ref {
	if owner := metav1.GetControllerOfNoCopy(raw); owner != nil && owner.Kind == argov1.ApplicationSetKind {
		return winchRef(owner.Kind, raw.GetNamespace(), owner.Name)
	}
	labels := raw.GetLabels()
	for _, parent := range []Ref{
		winchRef(argov1.ApplicationKind, labels[argov1.NamespaceLabel], labels[argov1.NameLabel]),
		winchRef(helmv2.HelmReleaseKind, labels[helmv2.NamespaceLabel], labels[helmv2.NameLabel]),
		winchRef(kustomizev1.KustomizationKind, labels[kustomizev1.NamespaceLabel], labels[kustomizev1.NameLabel]),
	} {
		if parent.Name != "" && parent != refOf(raw) {
			return parent
		}
	}
	return Ref{}
}

// Undecodable stands in for the Description of an object that Describe failed for.
func Undecodable(raw *unstructured.Unstructured, cause error) *Description {
	return &Description{Ref: refOf(raw), Ready: &metav1.Condition{Status: metav1.ConditionFalse, Reason: string(Unreadable), Message: cause.Error()}}
}

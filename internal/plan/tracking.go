package plan

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/inventory"
)

const installationAnnotation = "argocd.argoproj.io/installation-id"

// TrackingMethod is how Argo CD marks objects. If it is "", new objects are
// annotated, and those that Argo CD before 3.0 labelled keep their label instead.
type TrackingMethod string

// The values of TrackingMethod.
const (
	ByAnnotation         TrackingMethod = "annotation"
	ByLabel              TrackingMethod = "label"
	ByAnnotationAndLabel TrackingMethod = "annotation+label"
)

// Tracking is Argo CD's way to say that an object is an Application's.
type Tracking struct {
	// Instance is the Application's name in the marks, and Namespace is its destination's.
	Instance, Namespace string
	Method              TrackingMethod
	LabelKey            string
	// Installation tells apart the Argo CDs that share a cluster.
	Installation string
}

func setMark(object *unstructured.Unstructured, field, key, value string) {
	// Bare has checked that the field is a map.
	_ = unstructured.SetNestedField(object.Object, value, "metadata", field, key)
}

func (t Tracking) labelValue() string {
	return strings.TrimRight(t.Instance[:min(len(t.Instance), validation.LabelValueMaxLength)], "-_.")
}

func (t Tracking) mark(object *unstructured.Unstructured) {
	id := inventory.IDOf(object)
	if id.IsCRD() {
		return
	}
	if t.Method != ByLabel {
		setMark(object, "annotations", argov1.TrackingAnnotation,
			t.Instance+":"+id.Group+"/"+id.Kind+":"+cmp.Or(id.Namespace, t.Namespace)+"/"+id.Name)
	}
	if t.Method == ByLabel || t.Method == ByAnnotationAndLabel {
		setMark(object, "labels", t.LabelKey, t.labelValue())
	}
	if t.Installation != "" {
		setMark(object, "annotations", installationAnnotation, t.Installation)
	}
}

// keepMarks leaves marks that say the same in another way. A changed annotation is a new generation of a Deployment.
func (t Tracking) keepMarks(body, live *unstructured.Unstructured) {
	instance, itself := trackedBy(live)
	switch {
	case inventory.IDOf(live).IsCRD() || t.Method == ByLabel:
	case instance == t.Instance && itself:
		setMark(body, "annotations", argov1.TrackingAnnotation, annotation(live, argov1.TrackingAnnotation))
	case instance == "" && t.Method == "" && t.tracks(live) && slices.ContainsFunc(live.GetManagedFields(), isArgos):
		unstructured.RemoveNestedField(body.Object, "metadata", "annotations", argov1.TrackingAnnotation)
		if len(body.GetAnnotations()) == 0 {
			body.SetAnnotations(nil)
		}
		setMark(body, "labels", t.LabelKey, t.labelValue())
	}
}

// trackedBy returns the Application that an object's annotation names, and whether
// it also names the object itself. It does not if a controller copied it from another.
func trackedBy(live *unstructured.Unstructured) (instance string, itself bool) {
	// Only the name can hold a colon.
	parts := strings.SplitN(annotation(live, argov1.TrackingAnnotation), ":", 3)
	if len(parts) < 3 {
		return "", false
	}
	id := inventory.IDOf(live)
	namespace, name, _ := strings.Cut(parts[2], "/")
	return parts[0], parts[1] == id.Group+"/"+id.Kind && name == id.Name && (id.Namespace == "" || namespace == id.Namespace)
}

// tracks reports whether an object's annotation, or without one its label, names the Application.
func (t Tracking) tracks(live *unstructured.Unstructured) bool {
	if t.ofOtherInstallation(live) {
		return false
	} else if instance, _ := trackedBy(live); instance != "" {
		return instance == t.Instance
	}
	return live.GetLabels()[t.LabelKey] == t.labelValue()
}

func (t Tracking) ofOtherInstallation(live *unstructured.Unstructured) bool {
	installation := annotation(live, installationAnnotation)
	return installation != "" && installation != t.Installation
}

// disowns reports whether an object's annotation names another Application or another object.
func (t Tracking) disowns(live *unstructured.Unstructured) bool {
	instance, itself := trackedBy(live)
	return t.ofOtherInstallation(live) || (instance != "" && (instance != t.Instance || !itself))
}

// Adoptable reports whether Argo CD tracked a live object for the Application, and no applier has it yet.
// For one that is not rendered, only an annotation that names the object itself will do, since it is then pruned.
func (p *Policy) Adoptable(live *unstructured.Unstructured, rendered bool) bool {
	id := inventory.IDOf(live)
	switch instance, itself := trackedBy(live); {
	case p.OwnerOf(live).Name != "" || p.IsHook(live):
		return false
	case id.IsCRD():
		return rendered && slices.ContainsFunc(live.GetManagedFields(), isArgos)
	case instance == "" && !slices.ContainsFunc(live.GetManagedFields(), isArgos):
		// Helm charts set the same label.
		return false
	case !rendered && (!itself || (id.IsNamespace() && id.Name == p.CreatedNamespace())):
		return false
	}
	return p.Application.Tracking.tracks(live)
}

// TrackedByOther returns the other Application that Argo CD tracks a live object for, or "".
func (p *Policy) TrackedByOther(live *unstructured.Unstructured) string {
	if instance, itself := trackedBy(live); itself && p.Application.Tracking.disowns(live) {
		return instance
	}
	return ""
}

// ArgoManager is the field manager of Argo CD's syncs, and of Winch's for an Application.
const ArgoManager = "argocd-controller"

func isArgos(entry metav1.ManagedFieldsEntry) bool {
	return entry.Subresource == "" && (entry.Manager == ArgoManager || entry.Manager == "argocd-application-controller")
}

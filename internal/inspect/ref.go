package inspect

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	generatorv1 "github.com/winchcd/winch/apis/generator/v1beta1"
	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	imagev1 "github.com/winchcd/winch/apis/image/v1"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	notificationv1 "github.com/winchcd/winch/apis/notification/v1"
	notificationv1beta3 "github.com/winchcd/winch/apis/notification/v1beta3"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/inventory"
)

// Ref names an object, whatever its API version.
type Ref struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// String returns Kind/namespace/name, as the controllers' messages do.
func (r Ref) String() string { return inventory.ID(r).String() }

// GroupKind returns the object's kind.
func (r Ref) GroupKind() schema.GroupKind { return inventory.ID(r).GroupKind() }

// IsWinch reports whether the object is of one of Winch's own kinds.
func (r Ref) IsWinch() bool {
	group, known := winchGroups[r.Kind]
	return known && group == r.Group
}

func (r Ref) key() string { return inventory.ID(r).Key() }

// is tests for one of Winch's kinds. Other groups have a Bucket or a Provider too.
func (r Ref) is(kind string) bool { return r.Kind == kind && r.IsWinch() }

func (r Ref) isCore(kind string) bool { return r.Kind == kind && r.Group == "" }

func (r Ref) applies() bool {
	return r.is(kustomizev1.KustomizationKind) || r.is(helmv2.HelmReleaseKind) || r.is(argov1.ApplicationKind)
}

// nests is true of the kinds whose own state does not speak for the appliers below them.
func (r Ref) nests() bool { return r.applies() || r.is(argov1.ApplicationSetKind) }

func (r Ref) hasInventory() bool { return r.nests() || r.is(generatorv1.ArtifactGeneratorKind) }

// namedIn reports whether a controller's message has the whole name, and not a longer one.
func (r Ref) namedIn(message string) bool {
	for _, word := range strings.FieldsFunc(message, func(c rune) bool { return strings.ContainsRune(" \n'\"[],;", c) }) {
		if word = strings.TrimRight(word, ":."); word == r.String() || word == r.Namespace+"/"+r.Name {
			return true
		}
	}
	return false
}

func refOf(raw *unstructured.Unstructured) Ref {
	return Ref{raw.GroupVersionKind().Group, raw.GetKind(), raw.GetNamespace(), raw.GetName()}
}

func winchRef(kind, namespace, name string) Ref { return Ref{winchGroups[kind], kind, namespace, name} }

// Completed fills in the group of one of Winch's kinds, if it was left out.
func (r Ref) Completed() Ref {
	if r.Group == "" {
		r.Group = winchGroups[r.Kind]
	}
	return r
}

func groupOf(apiVersion string) string { return schema.FromAPIVersionAndKind(apiVersion, "").Group }

var winchGroups = map[string]string{
	sourcev1.GitRepositoryKind:        sourcev1.GroupVersion.Group,
	sourcev1.OCIRepositoryKind:        sourcev1.GroupVersion.Group,
	sourcev1.BucketKind:               sourcev1.GroupVersion.Group,
	sourcev1.HelmRepositoryKind:       sourcev1.GroupVersion.Group,
	sourcev1.HelmChartKind:            sourcev1.GroupVersion.Group,
	sourcev1.ExternalArtifactKind:     sourcev1.GroupVersion.Group,
	generatorv1.ArtifactGeneratorKind: generatorv1.GroupVersion.Group,
	kustomizev1.KustomizationKind:     kustomizev1.GroupVersion.Group,
	helmv2.HelmReleaseKind:            helmv2.GroupVersion.Group,
	argov1.AppProjectKind:             argov1.GroupVersion.Group,
	argov1.ApplicationKind:            argov1.GroupVersion.Group,
	argov1.ApplicationSetKind:         argov1.GroupVersion.Group,
	imagev1.ImageRepositoryKind:       imagev1.GroupVersion.Group,
	imagev1.ImagePolicyKind:           imagev1.GroupVersion.Group,
	imagev1.ImageUpdateAutomationKind: imagev1.GroupVersion.Group,
	notificationv1beta3.ProviderKind:  notificationv1.GroupVersion.Group,
	notificationv1beta3.AlertKind:     notificationv1.GroupVersion.Group,
	notificationv1.ReceiverKind:       notificationv1.GroupVersion.Group,
}

package history

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/source-controller/internal/storage"
)

// +kubebuilder:rbac:groups=kustomize.toolkit.fluxcd.io,resources=kustomizations,verbs=list;watch
// +kubebuilder:rbac:groups=argoproj.io,resources=applications,verbs=list;watch
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,resourceNames=applications.argoproj.io;kustomizations.kustomize.toolkit.fluxcd.io,verbs=list;watch

// applier is a kind that has a history. Each needs its rights above.
type applier struct {
	schema.GroupVersionResource
	// paths lead to the references to artifacts, through every item of a list.
	paths [][]string
}

var appliers = []applier{
	{
		schema.GroupVersionResource{Group: "kustomize.toolkit.fluxcd.io", Version: "v1", Resource: "kustomizations"},
		[][]string{{"status", "rollback", "artifact"}, {"status", "syncs", "artifact"}},
	},
	{
		schema.GroupVersionResource{Group: "argoproj.io", Version: "v1alpha1", Resource: "applications"},
		[][]string{{"status", "winch", "inputs", "artifacts"}, {"status", "winch", "inputs", "charts", "artifact"}},
	},
}

func (a applier) references(object *unstructured.Unstructured) (refs []meta.ArtifactReference) {
	for _, path := range a.paths {
		refs = appendReferences(refs, object.Object, path)
	}
	return refs
}

func appendReferences(refs []meta.ArtifactReference, node any, path []string) []meta.ArtifactReference {
	if items, isList := node.([]any); isList {
		for _, item := range items {
			refs = appendReferences(refs, item, path)
		}
		return refs
	}
	fields, _ := node.(map[string]any)
	if len(path) > 0 {
		return appendReferences(refs, fields[path[0]], path[1:])
	}
	field := func(name string) string {
		value, _ := fields[name].(string)
		return value
	}
	ref := meta.ArtifactReference{
		Revision: field("revision"), Path: field("path"), URL: field("url"), Digest: field("digest"), MadeFrom: field("madeFrom"),
	}
	if _, _, valid := storage.ParsePath(ref.Path); valid {
		refs = append(refs, ref)
	}
	return refs
}

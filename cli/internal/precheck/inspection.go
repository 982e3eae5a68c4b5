package precheck

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// inspection is one check, of a cluster or of a repository.
type inspection struct {
	Report
	// byName holds all that was read, for rules that follow a reference.
	byName      map[kindAndName][]*object
	controllers []*controller
	// files holds a repository's, by their paths in it.
	files map[string]*file
	// secret returns a Secret's data, or nil if it cannot be read.
	secret func(namespace, name string) map[string][]byte
}

type kindAndName struct{ kind, name string }

func newInspection(tool string) *inspection {
	return &inspection{Report: Report{tool: tool}, byName: map[kindAndName][]*object{}, secret: func(_, _ string) map[string][]byte { return nil }}
}

// judge applies the rules that a cluster and a repository share.
func (in *inspection) judge(objects []*object) {
	for _, o := range objects {
		key := kindAndName{o.GetKind(), o.GetName()}
		in.byName[key] = append(in.byName[key], o)
		if c := controllerOf(o); c != nil {
			in.controllers = append(in.controllers, c)
		}
	}
	for _, c := range in.controllers {
		in.checkController(c)
	}
	for _, o := range objects {
		if isFluxGroup(o.GroupVersionKind().Group) {
			in.Objects++
		}
		in.checkObject(o)
	}
}

func (in *inspection) checkObject(o *object) {
	kind := o.GroupVersionKind()
	if kind.GroupKind() == (schema.GroupKind{Kind: "ServiceAccount"}) {
		in.checkCloudRole(o)
	}
	if checkSchema(o) {
		in.checkSpec(o)
	}
}

// find returns the objects that a reference may mean. In a file, a namespace may be left to an overlay.
func (in *inspection) find(kind, namespace, name string) []*object {
	return slices.DeleteFunc(slices.Clone(in.byName[kindAndName{kind, name}]), func(o *object) bool {
		return namespace != "" && o.GetNamespace() != "" && o.GetNamespace() != namespace
	})
}

func (in *inspection) finish() *Report {
	in.sort()
	return &in.Report
}

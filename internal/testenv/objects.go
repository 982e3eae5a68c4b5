package testenv

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// Objects reads and edits the objects of one namespace, and fails the test on any error.
// In all text that it is given, @ns@ stands for that namespace.
type Objects struct {
	*testing.T
	Env *Env
	NS  string
}

// Objects returns the Objects of a namespace.
func (e *Env) Objects(t *testing.T, namespace string) Objects { //nolint:thelper // It reports nothing.
	return Objects{T: t, Env: e, NS: namespace}
}

// In returns the Objects of the same namespace in another cluster.
func (o Objects) In(cluster *Env) Objects { return cluster.Objects(o.T, o.NS) }

// Want returns nil if ok, and otherwise what was wanted, for Eventually.
func Want(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf("want "+format, args...)
}

// Field returns the text of a field, or "<nil>". Numbers in path index lists.
func Field(object *unstructured.Unstructured, path ...string) string {
	var node any
	if object != nil {
		node = object.Object
	}
	for _, step := range path {
		list, _ := node.([]any)
		if index, err := strconv.Atoi(step); err == nil && index < len(list) {
			node = list[index]
		} else {
			fields, _ := node.(map[string]any)
			node = fields[step]
		}
	}
	return fmt.Sprint(node)
}

// Must fails the test on an error.
func (o Objects) Must(err error) {
	o.Helper()
	if err != nil {
		o.Fatal(err)
	}
}

// Equal fails the test on a difference.
func (o Objects) Equal(what string, got, wanted any) {
	o.Helper()
	if diff := cmp.Diff(wanted, got); diff != "" {
		o.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

// Expand fills the namespace in.
func (o Objects) Expand(text string) string { return strings.ReplaceAll(text, "@ns@", o.NS) }

// ContainsAll reports whether text holds every part.
func (o Objects) ContainsAll(text string, parts []string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, o.Expand(part)) })
}

// Apply applies YAML documents.
func (o Objects) Apply(manifests string) {
	o.Helper()
	o.Env.MustApply(o.T, o.NS, "---\n"+o.Expand(manifests))
}

// Ref returns an object with only its name, which may be NAMESPACE/NAME. kind is a built-in one or Winch's, or else KIND.VERSION.GROUP.
func (o Objects) Ref(kind, name string) *unstructured.Unstructured {
	o.Helper()
	if kind == "CustomResourceDefinition" {
		kind += ".v1.apiextensions.k8s.io"
	}
	found, _ := schema.ParseKindArg(o.Expand(kind))
	if found == nil {
		scheme := o.Env.Client.Scheme()
		versions := append([]schema.GroupVersion{{Version: "v1"}}, scheme.PrioritizedVersionsAllGroups()...)
		slices.SortStableFunc(versions, func(a, b schema.GroupVersion) int { return len(a.Version) - len(b.Version) })
		i := slices.IndexFunc(versions, func(version schema.GroupVersion) bool { return scheme.Recognizes(version.WithKind(kind)) })
		if i < 0 {
			o.Fatalf("spell the kind %s as KIND.VERSION.GROUP", kind)
		}
		found = new(versions[i].WithKind(kind))
	}
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(*found)
	namespace, name, qualified := strings.Cut(o.Expand(name), "/")
	if !qualified {
		namespace, name = o.NS, namespace
	}
	object.SetNamespace(namespace)
	object.SetName(name)
	return object
}

// Find returns an object, or nil.
func (o Objects) Find(kind, name string) *unstructured.Unstructured {
	o.Helper()
	object := o.Ref(kind, name)
	err := o.Env.Client.Get(o.Context(), client.ObjectKeyFromObject(object), object)
	if apierrors.IsNotFound(err) {
		return nil
	}
	o.Must(err)
	return object
}

// Exists returns an object that must be there, and not on its way out.
func (o Objects) Exists(kind, name string) *unstructured.Unstructured {
	o.Helper()
	object := o.Find(kind, name)
	if object == nil || object.GetDeletionTimestamp() != nil {
		o.Fatalf("%s %s was deleted, or never made", kind, name)
	}
	return object
}

// Absent fails the test if any of the objects exists.
func (o Objects) Absent(kind string, names ...string) {
	o.Helper()
	for _, name := range names {
		if o.Find(kind, name) != nil {
			o.Fatalf("%s %s exists", kind, name)
		}
	}
}

// Goes waits until an object is gone.
func (o Objects) Goes(kind, name string) {
	o.Helper()
	Eventually(o.T, func() error { return Want(o.Find(kind, name) == nil, "%s %s gone", kind, name) })
}

// Becomes waits until a field has a value.
func (o Objects) Becomes(kind, name, value string, path ...string) {
	o.Helper()
	Eventually(o.T, func() error {
		got := Field(o.Find(kind, name), path...)
		return Want(got == o.Expand(value), "%v of %s %s to be %q, not %q", path, kind, name, value, got)
	})
}

// MergePatch returns YAML as a JSON merge patch.
func (o Objects) MergePatch(body string) client.Patch {
	o.Helper()
	patch, err := yaml.YAMLToJSON([]byte(o.Expand(body)))
	o.Must(err)
	return client.RawPatch(types.MergePatchType, patch)
}

// Patch merges YAML into an object, as the given field manager.
func (o Objects) Patch(kind, name, manager, body string) {
	o.Helper()
	o.Must(o.Env.Client.Patch(o.Context(), o.Ref(kind, name), o.MergePatch(body), client.FieldOwner(manager)))
}

// SetStatus does what the object's controller would.
func (o Objects) SetStatus(kind, name, status string) {
	o.Helper()
	o.Must(o.Env.Client.Status().Patch(o.Context(), o.Ref(kind, name), o.MergePatch("status: {"+status+"}")))
}

// RollOut reports a Deployment of one replica as up to date.
func (o Objects) RollOut(name string, available int) {
	o.Helper()
	o.SetStatus("Deployment", name, fmt.Sprintf(`observedGeneration: %d, replicas: 1, updatedReplicas: 1,
  readyReplicas: %[2]d, availableReplicas: %[2]d,
  conditions: [{type: Available, status: "True"}, {type: Progressing, status: "True", reason: NewReplicaSetAvailable}]`,
		o.Exists("Deployment", name).GetGeneration(), available))
}

// FinishJob reports a Job as complete or failed.
func (o Objects) FinishJob(name string, succeeded bool) {
	o.Helper()
	status := `failed: 1, conditions: [{type: FailureTarget, status: "True"}, {type: Failed, status: "True", reason: BackoffLimitExceeded}]`
	if succeeded {
		status = `succeeded: 1, completionTime: "2026-01-01T00:01:00Z", conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]`
	}
	o.SetStatus("Job", name, `startTime: "2026-01-01T00:00:00Z", active: 0, `+status)
}

// Remove deletes an object, and does not wait.
func (o Objects) Remove(kind, name string) {
	o.Helper()
	o.Must(o.Env.Client.Delete(o.Context(), o.Ref(kind, name), client.PropagationPolicy(metav1.DeletePropagationBackground)))
}

package health

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/winchcd/winch/cli/internal/install"
)

const (
	crdKind = "CustomResourceDefinition"
	mend    = "run `winch install` or `winch bootstrap` again"
)

// unguarded says what can happen without a policy, by its name, which is also its binding's.
var unguarded = map[string]string{
	"winch-approvals":          "approvals can be forged and approvers can edit",
	"winch-status":             "a tenant can write status and read another's artifacts",
	"winch-application-status": "a tenant can write an Application's status and read another's artifacts",
}

// absent judges a component that is not installed. That is a fault only if something needs it.
func (c *Checker) absent(ctx context.Context, component string) error {
	if slices.Contains(c.Required, component) {
		c.say(Failed, "%s is not installed: add it to --components, and %s", component, mend)
		return nil
	}
	if component == install.ApplicationController {
		// Where the CRDs are Argo CD's, so are the Applications.
		switch theirs, err := install.ArgoCDsCRD(ctx, c.Dynamic); {
		case apierrors.IsForbidden(err):
			return nil
		case err != nil:
			return err
		case theirs != "":
			c.say(Passed, "%s is not installed, and the Applications are Argo CD's", component)
			return nil
		}
	}
	needed, err := install.Needed([]string{component}, "")
	if err != nil {
		return err
	}
	for _, crd := range needed {
		if crd.GetKind() != crdKind {
			continue
		}
		version, _ := versionsOf(crd)[0]["name"].(string)
		resource := schema.ParseGroupResource(crd.GetName()).WithVersion(version)
		list, err := c.Dynamic.Resource(resource).List(ctx, metav1.ListOptions{Limit: 1})
		switch {
		case apierrors.IsNotFound(err):
		case apierrors.IsForbidden(err):
			c.say(Warned, "%s is not installed, and you may not list the %s that would need it", component, resource.Resource)
			return nil
		case err != nil:
			return fmt.Errorf("listing %s: %w", resource.Resource, err)
		case len(list.Items) > 0:
			first := list.Items[0]
			c.say(Failed, "%s is not installed, so nothing reconciles %s %s/%s: add it to --components, and %s",
				component, first.GetKind(), first.GetNamespace(), first.GetName(), mend)
			return nil
		}
	}
	c.say(Passed, "%s is not installed, and no object needs it", component)
	return nil
}

// definitions compares the CRDs and the admission policies with this program's.
func (c *Checker) definitions(ctx context.Context, components []string, profile string) error {
	needed, err := install.Needed(components, profile)
	if err != nil {
		return err
	}
	soundCRDs := 0
	for _, want := range needed {
		resource, _ := apimeta.UnsafeGuessKindToResource(want.GroupVersionKind())
		name := want.GetKind() + " " + want.GetName()
		live, err := c.Dynamic.Resource(resource).Get(ctx, want.GetName(), metav1.GetOptions{})
		switch {
		case apierrors.IsForbidden(err):
			c.say(Warned, "%s is not checked, since you may not read it", name)
		case apierrors.IsNotFound(err) && want.GetKind() == crdKind:
			c.say(Failed, "%s is missing: %s", name, mend)
		case apierrors.IsNotFound(err):
			c.say(Failed, "%s is missing, so %s: %s", name, unguarded[want.GetName()], mend)
		case err != nil:
			return fmt.Errorf("reading %s: %w", name, err)
		case want.GetKind() != crdKind:
			verdict, text := judgePolicy(want, live)
			c.say(verdict, "%s %s", name, text)
		default:
			if verdict, text := judgeCRD(want, live); verdict != Passed {
				c.say(verdict, "%s %s: %s", name, text, mend)
			} else {
				soundCRDs++
			}
		}
	}
	if soundCRDs > 0 {
		c.say(Passed, "%d CRDs are served, with every field", soundCRDs)
	}
	return nil
}

// judgePolicy takes the policy or its binding.
func judgePolicy(want, live *unstructured.Unstructured) (Verdict, string) {
	wanted, _ := want.Object["spec"].(map[string]any)
	has, _ := live.Object["spec"].(map[string]any)
	if fault := weakness(wanted, has); fault != "" {
		return Failed, fmt.Sprintf("%s, so %s: %s", fault, unguarded[want.GetName()], mend)
	}
	if !reflect.DeepEqual(wanted, has) {
		return Warned, "is not as this winch would install it: it was edited, or is of another version"
	}
	return Passed, "is in force"
}

// weakness says how the spec of a policy or binding lets through what it should refuse, or returns "".
func weakness(wanted, has map[string]any) string {
	actions, _ := has["validationActions"].([]any)
	if wanted["validationActions"] != nil && (!slices.Contains(actions, any("Deny")) || has["policyName"] != wanted["policyName"]) {
		return "does not deny what the policy refuses"
	}
	for _, field := range []string{"failurePolicy", "matchResources", "matchConstraints", "matchConditions", "paramKind", "paramRef"} {
		if !reflect.DeepEqual(wanted[field], has[field]) {
			return "has another spec." + field + " than it should"
		}
	}
	wantedRules, _ := wanted["validations"].([]any)
	if rules, _ := has["validations"].([]any); len(rules) < len(wantedRules) {
		return fmt.Sprintf("has only %d of its %d validations", len(rules), len(wantedRules))
	}
	return ""
}

func judgeCRD(want, live *unstructured.Unstructured) (Verdict, string) {
	conditions, _, _ := unstructured.NestedSlice(live.Object, "status", "conditions")
	if live.GetDeletionTimestamp() != nil || !slices.ContainsFunc(conditions, func(each any) bool {
		condition, _ := each.(map[string]any)
		return condition["type"] == "Established" && condition["status"] == "True"
	}) {
		return Failed, "is not established, or is being deleted"
	}
	versions := versionsOf(live)
	for _, wanted := range versionsOf(want) {
		i := slices.IndexFunc(versions, func(v map[string]any) bool { return v["name"] == wanted["name"] && v["served"] == true })
		if i < 0 {
			return Failed, fmt.Sprintf("does not serve %s", wanted["name"])
		}
		root := func(version map[string]any) any {
			found, _, _ := unstructured.NestedFieldNoCopy(version, "schema", "openAPIV3Schema")
			return found
		}
		switch field := missingField(root(wanted), root(versions[i])); {
		case field == "":
		case live.GetLabels()[install.PartOfLabel] == "winch":
			return Warned, "lacks " + field[1:] + ", so it is older than this winch"
		default:
			return Failed, "is not Winch's, and the cluster drops fields that it lacks, such as " + field[1:]
		}
	}
	return Passed, ""
}

func versionsOf(crd *unstructured.Unstructured) (versions []map[string]any) {
	found, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions")
	list, _ := found.([]any)
	for _, each := range list {
		version, _ := each.(map[string]any)
		versions = append(versions, version)
	}
	return versions
}

// missingField returns the path, from a dot, of a field that only the first schema has.
func missingField(want, live any) string {
	wanted, _ := want.(map[string]any)
	has, _ := live.(map[string]any)
	if wanted["items"] != nil {
		return missingField(wanted["items"], has["items"])
	}
	wantedFields, _ := wanted["properties"].(map[string]any)
	liveFields, _ := has["properties"].(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(wantedFields)) {
		if liveFields[name] == nil {
			return "." + name
		}
		if below := missingField(wantedFields[name], liveFields[name]); below != "" {
			return "." + name + below
		}
	}
	return ""
}

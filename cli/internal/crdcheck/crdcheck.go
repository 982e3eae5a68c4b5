// Package crdcheck judges objects of Winch's API groups by the embedded CRDs,
// as an API server would on creating them, with no cluster.
package crdcheck

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
)

// Reason sorts findings.
type Reason string

// The reasons for a Finding.
const (
	UnknownKind     Reason = "UnknownKind"
	UnservedVersion Reason = "UnservedVersion"
	UnknownField    Reason = "UnknownField"
	// Required is a field that is missing.
	Required Reason = "Required"
	// Rule is a CEL rule that does not hold.
	Rule    Reason = "Rule"
	Invalid Reason = "Invalid"
)

// Finding is one reason for which an API server would refuse an object.
type Finding struct {
	Reason Reason
	// Path is like spec.dependsOn[0].name, as yamlfile takes it.
	Path string
	// Message never quotes the field's value, which may have come from a Secret.
	Message string
}

func (f Finding) String() string { return strings.TrimPrefix(f.Path+": "+f.Message, ": ") }

// Check returns what is wrong with an object, sorted by path, and nothing for
// one of a group that Covers does not know, unless a kind of Winch's and "fluxcd"
// in the group show it to be misspelt. The namespace may be left out.
// The object is not changed, and may hold any values that JSON can encode.
func Check(object map[string]any) []Finding {
	apiVersion, _ := object["apiVersion"].(string)
	kind, _ := object["kind"].(string)
	if !Covers(apiVersion, kind) && !strings.Contains(strings.ToLower(apiVersion), "fluxcd") {
		return nil
	}
	var others []string
	for _, s := range allServed() {
		if s.Kind == kind && s.GroupVersion().String() == apiVersion {
			return sorted(s.rules().check(object, false))
		} else if s.Kind == kind {
			others = append(others, s.GroupVersion().String())
		}
	}
	if len(others) > 0 {
		return []Finding{{UnservedVersion, "apiVersion", fmt.Sprintf("%s is not served for %s: use %s", apiVersion, kind, strings.Join(others, " or "))}}
	}
	if !Covers(apiVersion, kind) {
		return nil
	}
	group, _, _ := strings.Cut(apiVersion, "/")
	for _, s := range allServed() {
		if s.Group == group {
			others = append(others, s.Kind)
		}
	}
	return []Finding{{UnknownKind, "kind", fmt.Sprintf("%s has no kind %q: it has %s", group, kind, strings.Join(others, ", "))}}
}

// Stored returns what an object that is in a cluster would lose, or be refused for, under Winch's CRD.
// Its status counts too. It returns false if Winch does not serve the kind in that version.
func Stored(object map[string]any) ([]Finding, bool) {
	for _, s := range allServed() {
		if s.Kind == object["kind"] && s.GroupVersion().String() == object["apiVersion"] {
			return sorted(s.rules().check(object, true)), true
		}
	}
	return nil, false
}

func sorted(findings []Finding) []Finding {
	slices.SortFunc(findings, func(a, b Finding) int { return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Message, b.Message)) })
	return slices.Compact(findings)
}

// check takes the API server's steps, in its order.
func (r rules) check(original map[string]any, withStatus bool) []Finding {
	var object map[string]any
	data, err := json.Marshal(original)
	if err != nil || json.Unmarshal(data, &object) != nil {
		return []Finding{{Invalid, "", "the object cannot be written as JSON"}}
	}
	findings := checkMetadata(object["metadata"])
	object["metadata"] = map[string]any{}
	for _, path := range pruning.PruneWithOptions(object, r.structural, true, structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}) {
		findings = append(findings, Finding{UnknownField, path, "unknown field"})
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(object, r.structural)
	defaulting.Default(object, r.structural)
	if !withStatus {
		delete(object, "status")
	}

	faults := validation.ValidateCustomResource(nil, object, r.openAPI)
	faults = append(faults, listtype.ValidateListSetsAndMaps(nil, r.structural, object)...)
	findings = append(findings, describe(Invalid, faults)...)
	if r.cel != nil && !slices.ContainsFunc(faults, blocksRules) {
		faults, _ = r.cel.Validate(context.Background(), nil, r.structural, object, nil, celconfig.RuntimeCELCostBudget)
		findings = append(findings, describe(Rule, faults)...)
	}
	return findings
}

// blocksRules is true of the faults after which CEL rules cannot be evaluated.
func blocksRules(fault *field.Error) bool {
	return slices.Contains([]field.ErrorType{
		field.ErrorTypeNotSupported, field.ErrorTypeRequired, field.ErrorTypeTooLong, field.ErrorTypeTooMany, field.ErrorTypeTypeInvalid,
	}, fault.Type)
}

var (
	repeatedPath = regexp.MustCompile(`^.*? in body `)
	quotedValue  = regexp.MustCompile(`(?s)^(must be of type [\w,-]+): .*`)
)

func describe(otherwise Reason, faults field.ErrorList) []Finding {
	var findings []Finding
	for _, fault := range faults {
		message := quotedValue.ReplaceAllString(repeatedPath.ReplaceAllString(fault.Detail, ""), "$1")
		f := Finding{otherwise, strings.TrimPrefix(fault.Field, "<nil>"), cmp.Or(message, strings.ToLower(fault.Type.String()))}
		if fault.Type == field.ErrorTypeRequired {
			f.Reason, f.Message = Required, "required field is missing"
		}
		findings = append(findings, f)
	}
	return findings
}

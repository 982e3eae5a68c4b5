package crdcheck

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"sigs.k8s.io/yaml"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/manifests"
)

// served is one version of one kind.
type served struct {
	schema.GroupVersionKind
	props *apiextensionsv1.JSONSchemaProps
	// rules are compiled on first use, since most runs meet few kinds.
	rules func() rules
}

type rules struct {
	structural *structuralschema.Structural
	openAPI    validation.SchemaValidator
	cel        *cel.Validator
}

// must is for the embedded CRDs, which are part of the program: a test loads them all.
func must(err error) {
	if err != nil {
		panic(fmt.Errorf("the embedded CRDs: %w", err))
	}
}

var allServed = sync.OnceValue(func() []served {
	names, err := fs.Glob(manifests.FS, "crds/*_*.yaml")
	must(err)
	var all []served
	for _, name := range names {
		data, err := manifests.FS.ReadFile(name)
		must(err)
		var crd apiextensionsv1.CustomResourceDefinition
		must(yaml.Unmarshal(data, &crd))
		for _, version := range crd.Spec.Versions {
			if props := version.Schema.OpenAPIV3Schema; version.Served {
				gvk := schema.GroupVersionKind{Group: crd.Spec.Group, Version: version.Name, Kind: crd.Spec.Names.Kind}
				all = append(all, served{gvk, props, sync.OnceValue(func() rules { return compile(props) })})
			}
		}
	}
	return all
})

func compile(props *apiextensionsv1.JSONSchemaProps) rules {
	var internal apiextensions.JSONSchemaProps
	must(apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(props, &internal, nil))
	structural, err := structuralschema.NewStructural(&internal)
	must(err)
	openAPI, _, err := validation.NewSchemaValidator(&internal)
	must(err)
	return rules{structural, openAPI, cel.NewValidator(structural, true, celconfig.PerCallLimit)}
}

// Kinds returns every kind and version that Winch serves.
func Kinds() []schema.GroupVersionKind {
	var kinds []schema.GroupVersionKind
	for _, s := range allServed() {
		kinds = append(kinds, s.GroupVersionKind)
	}
	return kinds
}

// Covers reports whether an object is of one of Winch's API groups, in whatever version. In a shared group, its kind must be Winch's too.
func Covers(apiVersion, kind string) bool {
	group, _, _ := strings.Cut(apiVersion, "/")
	return slices.ContainsFunc(allServed(), func(s served) bool { return s.Group == group && (s.Kind == kind || !IsShared(group)) })
}

// IsShared is true of the group that also has Argo Rollouts' and Workflows' kinds, and whose CRDs in a cluster may be Argo CD's own.
func IsShared(group string) bool { return group == argov1.GroupVersion.Group }

// OpenAPI returns the schemas of a group version as a cluster with Winch serves them, or nil.
func OpenAPI(version schema.GroupVersion) ([]byte, error) {
	schemas := map[string]any{}
	for _, s := range allServed() {
		if s.GroupVersion() == version {
			schemas[s.Kind] = map[string]any{
				"type": s.props.Type, "properties": s.props.Properties,
				"x-kubernetes-group-version-kind": []map[string]string{{"group": s.Group, "version": s.Version, "kind": s.Kind}},
			}
		}
	}
	if len(schemas) == 0 {
		return nil, nil
	}
	return json.Marshal(map[string]any{"components": map[string]any{"schemas": schemas}})
}

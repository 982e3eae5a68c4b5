package install

import (
	"bytes"
	"fmt"
	"regexp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// crdFile matches the generated files, which hold one CRD each: its group, then its plural.
var crdFile = regexp.MustCompile(`^crds/(.+)_(.+)\.yaml$`)

// crdSpecs has the specs of CRDs as YAML, by name. They are most of the manifests' bytes, which
// Kustomize would copy and compare at every step, and no overlay of Winch's changes them.
type crdSpecs map[string][]byte

// setAside returns a file of the manifests, less its spec if it is a CRD.
func (c crdSpecs) setAside(path string, content []byte) []byte {
	name, at := crdFile.FindStringSubmatch(path), bytes.Index(content, []byte("\nspec:\n"))
	if name == nil || at < 0 {
		return content
	}
	c[name[2]+"."+name[1]] = content[at:]
	return content[:at]
}

func (c crdSpecs) putBack(object *unstructured.Unstructured) error {
	spec, found := c[object.GetName()]
	if !found || object.GetKind() != "CustomResourceDefinition" {
		return nil
	}
	var rest map[string]any
	if err := yaml.Unmarshal(spec, &rest); err != nil {
		return fmt.Errorf("reading %s: %w", describe(object), err)
	}
	object.Object["spec"] = rest["spec"]
	return nil
}

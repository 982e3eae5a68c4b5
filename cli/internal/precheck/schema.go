package precheck

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/winchcd/winch/cli/internal/crdcheck"
)

const operatorGroup = "fluxcd.controlplane.io"

// legacyGroups are those of Flux 1 and its Helm Operator.
var legacyGroups = []string{"helm.fluxcd.io", "flux.weave.works", "helm.integrations.flux.weave.works"}

func isFluxGroup(group string) bool {
	return strings.HasSuffix(group, ".toolkit.fluxcd.io") || group == "source.extensions.fluxcd.io" || group == operatorGroup || slices.Contains(legacyGroups, group)
}

// servedVersions holds the one version that Winch serves of each of Flux's kinds.
var servedVersions = sync.OnceValue(func() map[schema.GroupKind]string {
	versions := map[schema.GroupKind]string{}
	for _, kind := range crdcheck.Kinds() {
		if isFluxGroup(kind.Group) {
			versions[kind.GroupKind()] = kind.Version
		}
	}
	return versions
})

// checkSchema reports the kinds, fields and values that Winch's CRDs lack. It returns whether the object is of a kind that they have.
func checkSchema(o *object) bool {
	kind := o.GroupVersionKind().GroupKind()
	switch {
	case !isFluxGroup(kind.Group) || kind == schema.GroupKind{Group: operatorGroup, Kind: "FluxReport"}:
	case kind == schema.GroupKind{Group: operatorGroup, Kind: "FluxInstance"}:
		o.add(Unsupported, "kind", "the Flux Operator installs Flux from this, and would put it back: `winch migrate flux` gives the steps")
	case kind.Group == operatorGroup:
		o.add(Unsupported, "kind", "Winch has none of the Flux Operator's kinds: commit the objects that this one makes")
	case servedVersions()[kind] == "":
		o.add(Unsupported, "kind", "Winch has no such kind in %s, so nothing would reconcile it", kind.Group)
	default:
		for _, fault := range o.schemaFaults(o.Object) {
			if fault.Reason == crdcheck.UnknownField {
				o.add(Unsupported, fault.Path, "Winch's %s has no such field: %s", kind.Kind, adviceOn(fault.Path))
			} else {
				o.add(Invalid, fault.Path, "%s", fault.Message)
			}
		}
		return true
	}
	return false
}

// schemaFaults judges the spec of a manifest in o as the version that Winch serves.
func (o *object) schemaFaults(manifest map[string]any) []crdcheck.Finding {
	kind := schema.FromAPIVersionAndKind(textAt(manifest, "apiVersion"), textAt(manifest, "kind"))
	kind.Version = servedVersions()[kind.GroupKind()]
	trimmed := map[string]any{"apiVersion": kind.GroupVersion().String(), "kind": kind.Kind, "metadata": map[string]any{"name": "any"}}
	if spec, given := manifest["spec"]; given {
		trimmed["spec"] = spec
	}
	faults := crdcheck.Check(trimmed)
	if o.file == nil && o.holder == nil {
		return faults
	}
	// A file may be a patch, so what it lacks is no fault. A field is unknown whatever its value turns out to be.
	faults = slices.DeleteFunc(faults, func(f crdcheck.Finding) bool {
		return f.Reason != crdcheck.UnknownField || strings.Contains(f.Path, ".$")
	})
	if o.file != nil {
		faults = append(faults, slices.DeleteFunc(crdcheck.Check(o.known(trimmed)), func(f crdcheck.Finding) bool {
			return f.Reason != crdcheck.Invalid || isOpen(o.document.Text(f.Path))
		})...)
	}
	return faults
}

var listIndex = regexp.MustCompile(`\[\d+\]`)

// retiredFields are those that earlier versions of Flux's kinds had.
var retiredFields = map[string]string{
	"spec.validation":            "remove it, since the API server validates every object",
	"spec.gitImplementation":     "remove it, since there is one implementation",
	"spec.accessFrom":            "remove it, since it restricted nothing",
	"spec.patchesStrategicMerge": "move each entry to spec.patches, as the text of its patch",
	"spec.patchesJson6902":       "move each entry to spec.patches, with its operations as the text of its patch",
	"spec.valuesFile":            "make it the first entry of spec.valuesFiles",
	"spec.chart.spec.valuesFile": "make it the first entry of spec.chart.spec.valuesFiles",
	"spec.checkout":              "use spec.sourceRef and spec.git.checkout",
	"spec.commit":                "use spec.git.commit",
	"spec.push":                  "use spec.git.push",

	"spec.postRenderers.kustomize.patchesStrategicMerge": "move each entry to patches beside it, as the text of its patch",
	"spec.postRenderers.kustomize.patchesJson6902":       "move each entry to patches beside it, with its operations as the text of its patch",
}

func adviceOn(field string) string {
	return cmp.Or(retiredFields[listIndex.ReplaceAllString(field, "")], "mend or remove it")
}

package validate

import (
	"path"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/winchcd/winch/cli/internal/crdcheck"
	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/plan"
	"github.com/winchcd/winch/internal/render"
)

const originAnnotation = "config.kubernetes.io/origin"

// scopeOf knows Winch's kinds and the common ones of Kubernetes.
func scopeOf(apiVersion, kind string) (namespaced, known bool) {
	if crdcheck.Covers(apiVersion, kind) {
		return true, true
	}
	return openapi.IsNamespaceScoped(kyaml.TypeMeta{APIVersion: apiVersion, Kind: kind})
}

// trace finds where each object of a render is written. before is the same render without substitution, or nil.
func (b *builder) trace(result *render.Result, before []*object) []*object {
	objects := make([]*object, len(result.Objects))
	for i, rendered := range result.Objects {
		group, _ := path.Split(rendered.APIVersion)
		id := inventory.ID{Group: strings.TrimSuffix(group, "/"), Kind: rendered.Kind, Namespace: rendered.Namespace, Name: rendered.Name}
		if namespaced, known := scopeOf(rendered.APIVersion, rendered.Kind); known && !namespaced {
			id.Namespace = ""
		} else if known && id.Namespace == "" {
			id.Namespace = b.run.Namespace
		}
		o := &object{key: key{b.cluster, id}, outline: b.outline, whole: b.applier.at("spec.path")}
		_ = json.Unmarshal(rendered.JSON, &o.fields) // The render has parsed it.
		if len(before) == len(objects) {
			o.file, o.document, o.whole = before[i].file, before[i].document, before[i].whole
		} else {
			b.findOrigin(o)
		}
		unstructured.RemoveNestedField(o.fields, "metadata", "annotations", originAnnotation)
		objects[i] = o
	}
	return objects
}

func (b *builder) findOrigin(o *object) {
	var origin struct {
		Path, Repo   string
		ConfiguredIn string `yaml:"configuredIn"`
	}
	_ = yaml.Unmarshal([]byte(o.text("metadata.annotations["+originAnnotation+"]")), &origin) // A patch may have replaced it.
	file := path.Join(b.top, origin.Path+origin.ConfiguredIn)
	if origin.Repo != "" || origin.Path != "" && b.Stat(file).Kind != artifact.File {
		return
	}
	// Prefixes and suffixes may have been added, so the longest name that fits wins.
	best := 0
	consider := func(name, namespace string, take func()) {
		score := 1
		if strings.Contains(o.Name+o.text("metadata.generateName"), name) {
			score += 2 * (len(name) + 1)
		}
		if namespace == o.text("metadata.namespace") {
			score++
		}
		if score > best {
			best = score
			take()
		}
	}
	if b.Stat(file).Kind == artifact.File {
		o.file, o.whole = file, b.place(file, 0)
	}
	if k := b.kustomizations[file]; k != nil && k.document.Node != nil {
		for _, entry := range entries(k.document, strings.ToLower(o.Kind[:1])+o.Kind[1:]+"Generator") {
			consider(entry.Text("name"), entry.Text("namespace"), func() { o.whole = b.place(file, entry.Node.Line) })
		}
		return
	}
	candidates := b.manifests[file]
	if o.file == "" {
		candidates = b.steps
	}
	for _, s := range candidates {
		if s.document == nil || s.dropped {
			continue
		}
		for _, d := range s.document.Objects() {
			if d.Text("kind") == o.Kind {
				consider(d.Text("metadata.name")+d.Text("metadata.generateName"), d.Text("metadata.namespace"), func() {
					o.file, o.document, o.whole = s.file, &d, b.place(s.file, d.Node.Line)
				})
			}
		}
	}
}

// checkObject reports what the controller or the API server would refuse.
func (b *builder) checkObject(o *object, rendered render.Object) {
	decrypts := b.spec.Decryption != nil
	if decrypts && isEncrypted(rendered.APIVersion+rendered.Kind+rendered.Name) {
		b.add(NotChecked, o.whole, "the object is encrypted, with its kind or name")
		return
	}
	isHidden := func(value string) bool { return b.vague && isUnknown(value) || decrypts && isEncrypted(value) }
	name := strings.TrimSuffix(inventory.ID{Kind: o.Kind, Name: o.Name}.String(), "/")
	delete(o.fields, "status")
	if decrypts {
		delete(o.fields, "sops")
	}
	faults := append(crdcheck.Check(o.fields), crdcheck.CheckBuiltIn(o.fields)...)
	severity := Error
	if crdcheck.IsShared(o.Group) {
		severity = Warning // The cluster's CRD may be Argo CD's, and take it.
	}
	for _, fault := range faults {
		if !isHidden(fault.Path) && (fault.Reason == crdcheck.UnknownField || !isHidden(o.text(fault.Path))) {
			b.add(severity, o.at(fault.Path), "%s: %s", name, fault)
		}
	}
	if namespaced, _ := scopeOf(rendered.APIVersion, o.Kind); namespaced && rendered.Namespace == "" && b.applier.Kind != "" {
		b.add(Error, o.at("metadata"), "%s has no namespace: set metadata.namespace, or spec.targetNamespace of %s", name, b.applier.title())
	}
	manifest, err := plan.NewManifest(rendered.APIVersion, o.Kind, "", o.Name, rendered.JSON)
	if err != nil && !isHidden(err.Error()) {
		at := "metadata.annotations"
		if strings.Contains(err.Error(), ": apiVersion ") {
			at = "apiVersion"
		}
		b.add(Error, o.at(at), "%v", err)
	} else if _, err := manifest.Bare(); err != nil && len(faults) == 0 {
		b.add(Error, o.at("metadata"), "%s: %v", name, err)
	}
}

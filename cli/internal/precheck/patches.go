package precheck

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/winchcd/winch/cli/internal/install"
	"github.com/winchcd/winch/cli/internal/yamlfile"
	"github.com/winchcd/winch/internal/render/build"
)

// patch is an entry in a list of Kustomize patches.
type patch struct {
	field string
	// target is nil if the patch names its own.
	target map[string]any
	// inline holds the documents of its text, and path names a file in their place.
	inline []*object
	path   string
}

// patches returns those of a kustomization file, a Kustomization or a HelmRelease's post-renderers.
func (o *object) patches() (patches []patch) {
	walk(o.Object, "", func(field string, fields map[string]any) {
		for _, list := range []string{"patches", "patchesJson6902", "patchesStrategicMerge"} {
			for i, item := range listAt(fields, list) {
				p := patch{field: indexed(join(field, list), i), target: mapAt(asMap(item), "target"), path: textAt(asMap(item), "path")}
				if text, isText := item.(string); isText {
					p.inline = o.held(p.field, text)
				} else {
					p.inline = o.held(p.field+".patch", textAt(asMap(item), "patch"))
				}
				patches = append(patches, p)
			}
		}
	})
	return patches
}

// held parses the text in a field.
func (o *object) held(field, text string) (held []*object) {
	for _, document := range yamlfile.Parse([]byte(text)).Documents {
		held = append(held, &object{
			Unstructured: unstructured.Unstructured{Object: document.Object}, report: o.report, file: o.file, document: &document, holder: o, heldAt: field,
		})
	}
	return held
}

func (o *object) isKustomizationFile() bool {
	return o.GroupVersionKind().Group == "kustomize.config.k8s.io" || o.GetAPIVersion() == "" && isKustomizationName(path.Base(o.file.name))
}

func checkRemoteBases(o *object) {
	for _, list := range []string{"resources", "bases", "components"} {
		for i, item := range listAt(o.Object, list) {
			if entry, _ := item.(string); build.NeedsSSH(entry) {
				o.add(Unsupported, indexed(list, i), "a remote base cannot use SSH: use HTTPS, or spec.include of the GitRepository")
			}
		}
	}
}

// checkPatches judges what the patches in a file would add.
func (in *inspection) checkPatches(o *object) {
	for _, p := range o.patches() {
		for _, body := range p.inline {
			in.checkObject(body)
			// A post-renderer's annotations go to Helm's objects, where they do nothing.
			if o.GetKind() != "HelmRelease" {
				checkArgo(body, "metadata.annotations", mapAt(body.Object, "metadata", "annotations"))
			}
			if c := controllerOf(body); c != nil && p.target == nil {
				in.checkController(c)
			}
		}
		bodies := p.inline
		if from := in.files[path.Join(path.Dir(o.file.name), p.path)]; from != nil {
			bodies = from.objects
		}
		targets := p.controllers(slices.Contains(listAt(o.Object, "resources"), any("gotk-components.yaml")))
		for _, name := range targets {
			if successor := install.Successors[name]; successor != "" && !slices.Contains(targets, successor) {
				o.add(Differs, p.field+".target", "%s does the work of %s, so this patch would match nothing: aim it there", successor, name)
			} else if successor == "" && p.target["kind"] != "ServiceAccount" {
				for _, body := range bodies {
					in.checkController(patchedController(body, name))
				}
			}
		}
	}
}

// controllers names those that a patch's target selects. Unless it is beside Flux's manifests, the target must say that it means them.
func (p patch) controllers(besideFlux bool) (names []string) {
	pattern, selector := textAt(p.target, "name"), textAt(p.target, "labelSelector")
	byLabel, err := labels.Parse(selector)
	if kind := textAt(p.target, "kind"); err != nil || p.target == nil || !matches(kind, "Deployment") && !matches(kind, "ServiceAccount") ||
		!besideFlux && !strings.Contains(selector, "flux") && !strings.Contains(pattern, "-controller") {
		return nil
	}
	for _, name := range programs() {
		if matches(pattern, name) && byLabel.Matches(labels.Set{
			"app.kubernetes.io/part-of": "flux", "app.kubernetes.io/instance": "flux-system", "app.kubernetes.io/component": name, "control-plane": "controller",
		}) {
			names = append(names, name)
		}
	}
	return names
}

// matches reads a field of a target as Kustomize does.
func matches(pattern, text string) bool {
	if pattern == "" || regexp.QuoteMeta(pattern) == pattern {
		return pattern == "" || pattern == text
	}
	matched, _ := regexp.MatchString("^(?:"+pattern+")$", text)
	return matched
}

// patchedController reads the args that a patch of either form gives a controller.
func patchedController(body *object, name string) *controller {
	c := readController(body, name)
	if body.Object != nil {
		return c
	}
	var words []word
	for i := range body.document.Node.Content {
		operation := indexed("", i)
		value := body.document.Find(operation + ".value")
		if value == nil || body.document.Text(operation+".op") == "test" || !strings.Contains(body.document.Text(operation+".path"), "/containers/0/args") {
			continue
		}
		if len(value.Content) == 0 {
			words = append(words, word{operation + ".value", value.Value})
		}
		for j, item := range value.Content {
			words = append(words, word{indexed(operation+".value", j), item.Value})
		}
	}
	c.args = parseArguments(words)
	return c
}

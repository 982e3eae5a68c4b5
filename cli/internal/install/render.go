package install

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/winchcd/winch/manifests"
)

// placeholderRegistry is where the bases say that their images are.
const placeholderRegistry = "registry.invalid/"

// Render returns the objects of an install in the order to apply them: the
// namespace and CRDs first, and Deployments after the rights that they need.
func Render(opts Options) ([]*unstructured.Unstructured, error) {
	if err := opts.Validate(); err != nil {
		return nil, err
	}
	files, specs, err := overlay(opts)
	if err != nil {
		return nil, err
	}
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionLegacy
	built, err := krusty.MakeKustomizer(options).Run(files, "/overlay")
	if err != nil {
		return nil, fmt.Errorf("building the manifests: %w", err)
	}
	var objects []*unstructured.Unstructured
	for _, resource := range built.Resources() {
		if !opts.includes(resource.GetLabels()[componentLabel]) {
			continue
		}
		data, err := resource.MarshalJSON()
		if err != nil {
			return nil, err
		}
		object := &unstructured.Unstructured{}
		if err := object.UnmarshalJSON(data); err != nil {
			return nil, err
		}
		if err := specs.putBack(object); err != nil {
			return nil, err
		}
		if err := adjust(object, opts); err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	if opts.includes(ApplicationController) && opts.controlNamespace() != opts.Namespace {
		objects = append(objects, controlNamespace(opts.controlNamespace()))
	}
	Sort(objects)
	return objects, nil
}

// Sort puts objects in the order of Render.
func Sort(objects []*unstructured.Unstructured) {
	stage := map[string]int{"Namespace": -2, "CustomResourceDefinition": -1, "Deployment": 1}
	slices.SortStableFunc(objects, func(a, b *unstructured.Unstructured) int { return stage[a.GetKind()] - stage[b.GetKind()] })
}

func adjust(object *unstructured.Unstructured, opts Options) error {
	// Kustomize moves subjects too, but writes a namespace such as 123 as a number.
	subjects, _ := object.Object["subjects"].([]any)
	for _, each := range subjects {
		if subject, _ := each.(map[string]any); subject["kind"] == "ServiceAccount" {
			subject["namespace"] = opts.Namespace
		}
	}
	if object.GetKind() != "Deployment" {
		return nil
	}
	if !opts.includes(notifier) {
		replaceArgument(object, "--events-addr=")
	}
	switch object.GetName() {
	case ApplicationController:
		configureApplications(object, opts)
	case Dashboard:
		replaceArgument(object, controlNamespaceFlag, controlNamespaceFlag+opts.controlNamespace())
	}
	if opts.ImagePullSecret == "" {
		return nil
	}
	secrets := []any{map[string]any{"name": opts.ImagePullSecret}}
	return unstructured.SetNestedSlice(object.Object, secrets, "spec", "template", "spec", "imagePullSecrets")
}

func replaceArgument(deployment *unstructured.Unstructured, prefix string, with ...any) {
	found, _, _ := unstructured.NestedFieldNoCopy(deployment.Object, "spec", "template", "spec", "containers")
	containers, _ := found.([]any)
	for _, each := range containers {
		container, _ := each.(map[string]any)
		args, _ := container["args"].([]any)
		if i := slices.IndexFunc(args, func(arg any) bool { return strings.HasPrefix(fmt.Sprint(arg), prefix) }); i >= 0 {
			container["args"] = slices.Replace(args, i, i+1, with...)
		}
	}
}

// overlay returns the embedded files, and beside them the overlay that a user would write by hand.
func overlay(opts Options) (filesys.FileSystem, crdSpecs, error) {
	files, specs := filesys.MakeFsInMemory(), crdSpecs{}
	err := fs.WalkDir(manifests.FS, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := manifests.FS.ReadFile(path)
		if err != nil {
			return err
		}
		return files.WriteFile("/manifests/"+path, specs.setAside(path, content))
	})
	if err != nil {
		return nil, nil, err
	}
	kustomization := types.Kustomization{
		Namespace: opts.Namespace,
		Resources: []string{"../manifests/profiles/" + cmp.Or(opts.Profile, DefaultProfile)},
		Replicas:  []types.Replica{{Name: "source-controller", Count: int64(opts.SourceReplicas)}},
	}
	for _, component := range optional {
		if opts.includes(component) {
			kustomization.Resources = append(kustomization.Resources, kustomization.Resources[0]+"/"+component)
		}
	}
	for _, component := range opts.Components {
		image := types.Image{Name: placeholderRegistry + component, NewName: opts.repository(component), NewTag: opts.Tag}
		kustomization.Images = append(kustomization.Images, image)
	}
	content, err := json.Marshal(kustomization)
	if err != nil {
		return nil, nil, err
	}
	return files, specs, files.WriteFile("/overlay/kustomization.yaml", content)
}

// Export writes the objects of an install as YAML.
func Export(opts Options, out io.Writer) error {
	objects, err := Render(opts)
	if err != nil {
		return err
	}
	for _, object := range objects {
		document, err := yaml.Marshal(object.Object)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(out, "---\n%s", document); err != nil {
			return err
		}
	}
	return nil
}

package bootstrap

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/winchcd/winch/cli/internal/install"
	"github.com/winchcd/winch/internal/git"
)

const componentsHeader = "# Written by `winch bootstrap`, which replaces it at each upgrade. Put your changes in kustomization.yaml.\n"

// essential are the components that a cluster needs to follow Git.
var essential = []string{"source-controller", "kustomize-controller"}

// planComponents settles the options, and edits gotk-components.yaml unless it is right already.
func (b *Bootstrap) planComponents(ctx context.Context, p *plan, files []git.File) error {
	name, content, err := b.readText(files, componentsFile)
	if err != nil {
		return err
	}
	committed, err := decode(content)
	if err != nil {
		return fmt.Errorf("%s: %w: mend or remove it", name, err)
	}
	deployments := deploymentsAmong(committed)
	before := install.Recall(deployments, b.name())
	switch {
	case install.RefuseFlux(deployments) != nil:
		return errFluxInGit(name)
	case len(committed) == 0:
		before = install.Recall(b.cluster.deployments, b.name())
	case len(before.Components) == 0:
		return fmt.Errorf("%s holds no controller of Winch for namespace %s, and would be overwritten: move it away, or choose another --path", name, b.name())
	}
	p.addsComponents = len(committed) == 0
	if p.options, err = b.settle(before); err != nil {
		return FlagError{err}
	}
	if p.options, err = b.installer().Preflight(ctx, p.options); err != nil {
		return err
	}

	// Only a tag asks for this CLI's manifests: they may not suit the images of another version.
	before.Profile = cmp.Or(before.Profile, "default")
	if len(committed) > 0 && b.Install.Tag == "" {
		if reflect.DeepEqual(before, p.options) {
			return nil
		}
		if _, same, err := export(before, committed); err != nil || !same {
			return FlagError{fmt.Errorf("%s was edited, or written by another version of winch, and this change would replace it with manifests that may not suit the images %s\n"+
				"nothing was changed: pass --tag with the images of this version, or use the winch that wrote the file", name, before.Tag)}
		}
	}
	wanted, same, err := export(p.options, committed)
	if err == nil && !same {
		p.edits = append(p.edits, git.Edit{Path: name, Content: wanted})
	}
	return err
}

// export returns gotk-components.yaml for the options, and whether it holds just the committed objects.
func export(options install.Options, committed []*unstructured.Unstructured) (content []byte, same bool, err error) {
	file := bytes.NewBufferString(componentsHeader)
	if err := install.Export(options, file); err != nil {
		return nil, false, err
	}
	objects, err := decode(file.Bytes())
	return file.Bytes(), reflect.DeepEqual(objects, committed), err
}

func errFluxInGit(where string) error {
	return fmt.Errorf("%s installs Flux\nnothing was changed: on the cluster that runs it, run `winch migrate flux`; for another cluster, choose another --path", where)
}

// settle fills what the flags leave open with what was installed before.
func (b *Bootstrap) settle(before install.Options) (install.Options, error) {
	o := b.Install
	o.Registry, o.Tag = cmp.Or(o.Registry, before.Registry), cmp.Or(o.Tag, before.Tag, b.DefaultTag)
	o.Profile, o.ImagePullSecret = cmp.Or(o.Profile, before.Profile), cmp.Or(o.ImagePullSecret, before.ImagePullSecret)
	o.ControlNamespace = cmp.Or(o.ControlNamespace, before.ControlNamespace)
	o.ApplicationFlags = before.ApplicationFlags
	o.SourceReplicas = cmp.Or(o.SourceReplicas, before.SourceReplicas, 1)
	if len(o.Components) == 0 {
		o.Components = before.Components
	}
	if len(o.Components) == 0 {
		o.Components = install.DefaultComponents()
	}
	o.Components = slices.Concat(o.Components, b.ExtraComponents)
	for i, component := range o.Components {
		o.Components[i] = cmp.Or(install.Successors[component], component)
	}
	slices.Sort(o.Components)
	o.Components = slices.Compact(o.Components)
	if err := o.Validate(); err != nil {
		return o, err
	}
	for _, component := range essential {
		if !slices.Contains(o.Components, component) {
			return o, fmt.Errorf("--components lacks %s, without which the cluster cannot follow Git", component)
		}
	}
	if b.RegistryLogin != "" && o.ImagePullSecret == "" {
		return o, errors.New("--registry-creds needs --image-pull-secret, the name of the Secret to keep them in")
	}
	return o, nil
}

// decode reads YAML documents, and passes over empty ones.
func decode(content []byte) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(content)); ; {
		var document map[string]any
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, fmt.Errorf("document %d is not a Kubernetes object in valid YAML", len(objects)+1)
		}
		if len(document) > 0 {
			objects = append(objects, &unstructured.Unstructured{Object: document})
		}
	}
}

func deploymentsAmong(objects []*unstructured.Unstructured) []appsv1.Deployment {
	var deployments []appsv1.Deployment
	for _, object := range objects {
		var deployment appsv1.Deployment
		if object.GetKind() == "Deployment" && runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &deployment) == nil {
			deployments = append(deployments, deployment)
		}
	}
	return deployments
}

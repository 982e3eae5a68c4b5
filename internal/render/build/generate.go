package build

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"
	"sigs.k8s.io/yaml"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/render/jsonnet"
)

func isKustomization(name string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(name))
}

// prepareTop reads or generates the kustomization of dir and merges the overlay
// into it. It reports whether that leaves nothing to build.
func (f *files) prepareTop(dir string) (empty bool, err error) {
	k, err := f.loadTop(dir)
	if err != nil {
		return false, f.fail(err)
	}
	if app := f.job.Application; app != nil {
		if err := f.edit(k, dir, app.Kustomize); err != nil {
			return false, f.fail(err)
		}
	}
	if err := f.noteUses(k, f.topName); err != nil {
		return false, f.fail(fmt.Errorf("%s: %w", f.display(f.topName), err))
	}
	if err := f.mergeOverlay(k, dir); err != nil {
		return false, f.fail(err)
	}
	if f.topFile, err = yaml.Marshal(k); err != nil {
		return false, err
	}
	// Kustomize refuses a file that has only a header, and empty lists are not written.
	header, err := yaml.Marshal(types.Kustomization{TypeMeta: k.TypeMeta})
	return bytes.Equal(f.topFile, header), err
}

func (f *files) loadTop(dir string) (*types.Kustomization, error) {
	f.topName = path.Join(dir, konfig.DefaultKustomizationFileName())
	if f.job.Jsonnet != nil {
		return f.evaluateJsonnet(dir)
	}
	var found []string
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		switch kind, err := f.stat(path.Join(dir, name)); {
		case err != nil:
			return nil, err
		case kind == artifact.File:
			found = append(found, name)
		}
	}
	switch len(found) {
	case 0:
		if f.job.Application != nil {
			return nil, fmt.Errorf("%s has no kustomization.yaml, kustomization.yml or Kustomization", f.job.Path)
		}
		resources, err := Scan(f.host.List, f.job.Path, ".")
		return &types.Kustomization{Resources: resources}, err
	case 1:
		f.topName = path.Join(dir, found[0])
		data, err := f.read(f.topName)
		if err != nil {
			return nil, err
		}
		k, _, err := f.parseKustomization(f.topName, data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.display(f.topName), err)
		}
		return k, nil
	}
	return nil, fmt.Errorf("%s has more than one kustomization file: %s", f.job.Path, strings.Join(found, ", "))
}

// evaluateJsonnet returns a kustomization whose one resource is the program's output.
func (f *files) evaluateJsonnet(dir string) (*types.Kustomization, error) {
	output, err := jsonnet.Evaluate(*f.job.Jsonnet, f.job.Path, f.host.Read)
	switch {
	case err != nil || len(output.Manifest) == 0:
		return &types.Kustomization{}, err
	case int64(len(output.Manifest)) > f.job.MaxFileSize:
		return nil, TooLarge("the output of "+output.Entrypoint, f.job.MaxFileSize)
	}
	f.programName, f.programOutput = absolute(output.Entrypoint), output.Manifest
	relative, err := filepath.Rel(dir, f.programName)
	return &types.Kustomization{Resources: []string{localPath(filepath.ToSlash(relative))}}, err
}

// Scan lists the resources below a folder of dir, which has no kustomization file. They are relative to dir.
func Scan(list func(string) ([]artifact.Child, error), dir, folder string) ([]string, error) {
	children, err := list(path.Join(dir, folder))
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(children, func(c artifact.Child) bool { return c.Kind == artifact.File && isKustomization(c.Name) }) {
		return []string{localPath(folder)}, nil
	}
	var resources []string
	for _, child := range children {
		name := path.Join(folder, child.Name)
		switch extension := strings.ToLower(path.Ext(name)); {
		case child.Kind == artifact.Folder:
			below, err := Scan(list, dir, name)
			if err != nil {
				return nil, err
			}
			resources = append(resources, below...)
		case extension == ".yaml" || extension == ".yml":
			resources = append(resources, localPath(name))
		}
	}
	return resources, nil
}

// localPath keeps a name such as github.com/org/app from being taken for a URL.
func localPath(name string) string { return "./" + name }

func (f *files) mergeOverlay(k *types.Kustomization, dir string) error {
	overlay := f.job.Overlay
	if overlay.Namespace != "" {
		k.Namespace = overlay.Namespace
	}
	if overlay.NamePrefix != "" {
		k.NamePrefix = overlay.NamePrefix
	}
	if overlay.NameSuffix != "" {
		k.NameSuffix = overlay.NameSuffix
	}
	if len(overlay.BuildMetadata) > 0 {
		k.BuildMetadata = overlay.BuildMetadata
	}
	for i, patch := range overlay.Patches {
		if err := f.notePatch("", fmt.Sprintf("spec.patches[%d]", i), patch.Patch); err != nil {
			return err
		}
		k.Patches = append(k.Patches, types.Patch{Patch: patch.Patch, Target: Selector(patch.Target)})
	}
	for _, image := range overlay.Images {
		k.Images = mergeImage(k.Images, image)
	}
	for _, component := range overlay.Components {
		exists, err := f.componentExists(dir, component)
		if err != nil {
			return fmt.Errorf("spec.components: %q %w", component, err)
		}
		if exists {
			k.Components = append(k.Components, localPath(component))
		}
	}
	return nil
}

func (f *files) componentExists(dir, component string) (bool, error) {
	if path.IsAbs(component) || isRepository(component) || strings.Contains(component, "://") {
		return false, errors.New("must be a local path, relative to spec.path")
	}
	name, ok := inArtifact(path.Join(dir, component))
	if !ok {
		return false, errors.New("is outside the source")
	}
	kind, err := f.host.Stat(name)
	if err == nil && kind == artifact.Missing && !f.job.Overlay.IgnoreMissingComponents {
		err = errors.New("does not exist")
	}
	return kind != artifact.Missing, err
}

// Selector puts a patch's target in Kustomize's terms. It takes nil for none.
func Selector(s *meta.Selector) *types.Selector {
	if s == nil {
		return nil
	}
	return &types.Selector{
		ResId: resid.ResId{
			Gvk:       resid.Gvk{Group: s.Group, Version: s.Version, Kind: s.Kind},
			Name:      s.Name,
			Namespace: s.Namespace,
		},
		AnnotationSelector: s.AnnotationSelector,
		LabelSelector:      s.LabelSelector,
	}
}

func mergeImage(images []types.Image, image meta.Image) []types.Image {
	i := slices.IndexFunc(images, func(existing types.Image) bool { return existing.Name == image.Name })
	if i < 0 {
		i, images = len(images), append(images, types.Image{Name: image.Name})
	}
	if image.NewName != "" {
		images[i].NewName = image.NewName
	}
	if image.NewTag != "" || image.Digest != "" {
		images[i].NewTag, images[i].Digest = image.NewTag, image.Digest
	}
	return images
}

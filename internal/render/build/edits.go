package build

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/artifact"
)

// keepPart stands for the name, tag or digest that the kustomization already gives an image.
const keepPart = "*"

// edit makes an Application's changes to the top-level kustomization, as the kustomize edit commands would.
func (f *files) edit(k *types.Kustomization, dir string, edits *argov1.Kustomize) error {
	k.NamePrefix = cmp.Or(edits.NamePrefix, k.NamePrefix)
	k.NameSuffix = cmp.Or(edits.NameSuffix, k.NameSuffix)
	k.Namespace = cmp.Or(edits.Namespace, k.Namespace)
	if err := cmp.Or(setImages(k, edits.Images), setReplicas(k, edits.Replicas), addLabels(k, edits)); err != nil {
		return err
	}
	if taken := addPairs(&k.CommonAnnotations, edits.CommonAnnotations); taken != "" && !edits.ForceCommonAnnotations {
		return fmt.Errorf("kustomize.commonAnnotations: the kustomization already has %q; set forceCommonAnnotations to replace it", taken)
	}
	for i, patch := range edits.Patches {
		if err := f.notePatch("", fmt.Sprintf("kustomize.patches[%d]", i), patch.Patch); err != nil {
			return err
		}
		added := types.Patch{Patch: patch.Patch, Path: patch.Path}
		if t := patch.Target; t != nil {
			added.Target = Selector(&meta.Selector{
				Group: t.Group, Version: t.Version, Kind: t.Kind, Name: t.Name, Namespace: t.Namespace,
				LabelSelector: t.LabelSelector, AnnotationSelector: t.AnnotationSelector,
			})
		}
		if len(patch.Options) > 0 {
			added.Options = &types.PatchArgs{AllowNameChange: patch.Options["allowNameChange"], AllowKindChange: patch.Options["allowKindChange"]}
		}
		k.Patches = append(k.Patches, added)
	}
	for i, component := range edits.Components {
		if err := f.addComponent(k, dir, component, edits.IgnoreMissingComponents); err != nil {
			return fmt.Errorf("kustomize.components[%d]: %w", i, err)
		}
	}
	return nil
}

func (f *files) addComponent(k *types.Kustomization, dir, component string, mayBeMissing bool) error {
	if !IsURL(component) {
		name, inside := inArtifact(path.Join(dir, component))
		if !inside || path.IsAbs(component) {
			return fmt.Errorf("%q is outside the source", component)
		}
		switch kind, err := f.host.Stat(name); {
		case err != nil || kind == artifact.Missing && mayBeMissing:
			return err
		case kind == artifact.Missing:
			return fmt.Errorf("%q does not exist", component)
		}
	}
	if !slices.ContainsFunc(k.Components, func(listed string) bool { return path.Clean(listed) == path.Clean(component) }) {
		k.Components = append(k.Components, component)
	}
	return nil
}

// setImages replaces whole entries, unlike a Kustomization's overlay.
func setImages(k *types.Kustomization, overrides []string) error {
	if len(overrides) == 0 {
		return nil
	}
	before := map[string]types.Image{}
	for _, image := range slices.Backward(k.Images) {
		before[image.Name] = image
	}
	after := maps.Clone(before)
	for i, override := range overrides {
		image, ok := parseImage(override)
		if !ok {
			return fmt.Errorf("kustomize.images[%d]: %q is not [name=]newName[:tag][@digest]", i, override)
		}
		was := before[image.Name]
		for part, old := range map[*string]string{&image.NewName: was.NewName, &image.NewTag: was.NewTag, &image.Digest: was.Digest} {
			if *part == keepPart {
				*part = old
			}
		}
		after[image.Name] = image
	}
	k.Images = slices.SortedFunc(maps.Values(after), func(a, b types.Image) int { return cmp.Compare(a.Name, b.Name) })
	return nil
}

func parseImage(override string) (image types.Image, ok bool) {
	name, reference, renames := strings.Cut(override, "=")
	if !renames {
		reference = override
	}
	reference, image.Digest, _ = strings.Cut(reference, "@")
	// A colon before a slash is that of a registry's port.
	if colon := strings.LastIndexByte(reference, ':'); colon > strings.LastIndexByte(reference, '/') {
		reference, image.NewTag = reference[:colon], reference[colon+1:]
	}
	if image.Name = reference; renames {
		image.Name, image.NewName = name, reference
	}
	return image, image.Name != "" && !strings.Contains(reference, "=") && image.NewName+image.NewTag+image.Digest != ""
}

func setReplicas(k *types.Kustomization, overrides []argov1.KustomizeReplicas) error {
	for i, override := range overrides {
		count, err := strconv.ParseUint(override.Count.String(), 10, 31)
		if err != nil {
			return fmt.Errorf("kustomize.replicas[%d].count: %q is not a number of replicas", i, override.Count.String())
		}
		k.Replicas = slices.DeleteFunc(k.Replicas, func(r types.Replica) bool { return r.Name == override.Name })
		k.Replicas = append(k.Replicas, types.Replica{Name: override.Name, Count: int64(count)})
	}
	return nil
}

func addLabels(k *types.Kustomization, edits *argov1.Kustomize) error {
	if len(edits.CommonLabels) == 0 {
		return nil
	}
	into := &k.CommonLabels //nolint:staticcheck // It is where kustomize edit puts them.
	if edits.LabelWithoutSelector {
		i := slices.IndexFunc(k.Labels, func(l types.Label) bool {
			return !l.IncludeSelectors && l.IncludeTemplates == edits.LabelIncludeTemplates
		})
		if i < 0 {
			i, k.Labels = len(k.Labels), append(k.Labels, types.Label{IncludeTemplates: edits.LabelIncludeTemplates})
		}
		into = &k.Labels[i].Pairs
	} else if edits.LabelIncludeTemplates {
		return errors.New("kustomize.labelIncludeTemplates needs labelWithoutSelector")
	}
	if taken := addPairs(into, edits.CommonLabels); taken != "" && !edits.ForceCommonLabels {
		return fmt.Errorf("kustomize.commonLabels: the kustomization already has %q; set forceCommonLabels to replace it", taken)
	}
	return nil
}

// addPairs returns one of the keys that it replaced, if there was any.
func addPairs(into *map[string]string, pairs map[string]string) (taken string) {
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		if *into == nil {
			*into = map[string]string{}
		}
		if _, found := (*into)[key]; found {
			taken = cmp.Or(taken, key)
		}
		(*into)[key] = pairs[key]
	}
	return taken
}

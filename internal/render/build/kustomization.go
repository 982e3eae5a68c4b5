package build

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// use is a set of the purposes for which a file is read.
type use uint8

const (
	// useObjects is a file of resources.
	useObjects use = 1 << iota
	// usePlugins is a file that configures generators or transformers.
	usePlugins
	// usePatch is a patch file.
	usePatch
	// useConfig is any other YAML that steers the build.
	useConfig
	// useEnv is a generator's list of KEY=value lines.
	useEnv
	// useData is copied into an object byte for byte.
	useData
	// useSecret marks useEnv and useData of a secretGenerator.
	useSecret
	// useDecrypted marks a file that is decrypted before the build.
	useDecrypted
)

// objectLists are the fields of a kustomization that bring in objects, in lower case.
var objectLists = []string{"resources", "bases", "components", "configmapgenerator", "secretgenerator", "generators"}

// parseKustomization also returns the file as Kustomize should get it. Left to
// itself, Kustomize reads only the first document, and the last of repeated keys.
func (f *files) parseKustomization(name string, data []byte) (*types.Kustomization, []byte, error) {
	data, err := cleanYAML(data)
	if err != nil {
		return nil, nil, err
	}
	documents, err := parseDocuments(data, f.job.MaxFileSize)
	switch {
	case err != nil:
		return nil, nil, err
	case len(documents) == 0:
		return nil, nil, errors.New("the file is empty; write \"resources: []\" for a kustomization with no objects")
	case len(documents) > 1:
		return nil, nil, fmt.Errorf("line %d: a kustomization file must hold one YAML document", documents[1].Line)
	}
	if err := checkObjectLists(documents[0]); err != nil {
		return nil, nil, err
	}
	data = withoutLeadingSeparators(data, documents[0].Line)
	var k types.Kustomization
	// Only the top-level file may have numbers where text belongs: Kustomize gets it rewritten.
	if err = k.Unmarshal(data); err != nil && name == f.topName {
		err = unmarshalAsText(documents[0], &k)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%w%s", err, noBreakHint(data))
	}
	if problems := k.EnforceFields(); len(problems) > 0 {
		return nil, nil, errors.New(strings.Join(problems, "; "))
	}
	k.FixKustomization()
	return &k, data, nil
}

// checkObjectLists ignores letter case in keys, as Kustomize does.
func checkObjectLists(kustomization *yaml.Node) error {
	seen := map[string]bool{}
	for i := 0; kustomization.Kind == yaml.MappingNode && i < len(kustomization.Content); i += 2 {
		key := kustomization.Content[i]
		name := strings.ToLower(key.Value)
		if seen[name] && slices.Contains(objectLists, name) {
			return fmt.Errorf("line %d: %q is given twice, and one list would be lost", key.Line, key.Value)
		}
		seen[name] = true
	}
	return nil
}

// withoutLeadingSeparators drops the empty documents before a line.
func withoutLeadingSeparators(data []byte, line int) []byte {
	lines := strings.SplitAfterN(string(data), "\n", line)
	return []byte(strings.Repeat("\n", len(lines)-1) + lines[len(lines)-1])
}

// noteUses records what a kustomization file is going to read, and vets its
// remote bases before Kustomize can run git on them.
func (f *files) noteUses(k *types.Kustomization, file string) error {
	dir := path.Dir(file)
	if len(k.OpenAPI) > 0 && !f.schemaIsFresh {
		return errCustomSchema
	}
	plugins := slices.Concat(k.Generators, k.Transformers, k.Validators)
	for _, base := range slices.Concat(k.Resources, k.Components, plugins) {
		if err := f.remote.vet(dir, base); err != nil {
			return err
		}
	}
	refs := references{files: f, dir: dir}
	refs.add(useObjects, k.Resources...)
	refs.add(usePlugins, plugins...)
	refs.add(useConfig, slices.Concat(k.Crds, k.Configurations, []string{k.OpenAPI["path"]})...)
	for _, replacement := range k.Replacements {
		refs.add(useConfig, replacement.Path)
	}
	if err := refs.addPatches(k, f.display(file)); err != nil {
		return err
	}
	for _, generator := range k.ConfigMapGenerator {
		f.noteName(file, "configMapGenerator", generator.Name)
		refs.addSources(0, generator.KvPairSources)
	}
	for _, generator := range k.SecretGenerator {
		f.noteName(file, "secretGenerator", generator.Name)
		u := useSecret | useDecrypted
		if !mayDecrypt(generatedAnnotations(k.GeneratorOptions, generator.Options)) {
			u = useSecret
		}
		refs.addSources(u, generator.KvPairSources)
		for _, literal := range generator.LiteralSources {
			f.noteGeneratorSecret(strings.Trim(valueOf(literal), `"'`))
		}
	}
	return refs.err
}

func generatedAnnotations(layers ...*types.GeneratorOptions) map[string]string {
	annotations := map[string]string{}
	for _, options := range layers {
		if options != nil {
			maps.Copy(annotations, options.Annotations)
		}
	}
	return annotations
}

// references collects the paths that one kustomization names.
type references struct {
	files *files
	dir   string
	err   error
}

func (r *references) add(u use, names ...string) {
	for _, name := range names {
		switch {
		case name == "" || strings.Contains(name, "\n"): // Inline YAML.
			continue
		case isFileURL(name):
			r.err = errFileURL(name)
		case isHTTP(name):
		case path.IsAbs(name):
			r.err = fmt.Errorf("path %s is outside the source", name)
		default:
			_, fromArtifact := inArtifact(r.dir)
			joined := path.Join(r.dir, name)
			if _, inside := inArtifact(joined); fromArtifact && !inside {
				r.err = fmt.Errorf("path %s is outside the source", name)
			}
			name = joined
		}
		r.files.uses[name] |= u
	}
}

func (r *references) addPatches(k *types.Kustomization, file string) error {
	for _, list := range []struct {
		name    string
		patches []types.Patch
	}{{"patches", k.Patches}, {"patchesJson6902", k.PatchesJson6902}} { //nolint:staticcheck // Repositories still use it.
		for i, patch := range list.patches {
			if err := r.files.notePatch(file, fmt.Sprintf("%s[%d]", list.name, i), patch.Patch); err != nil {
				return err
			}
			r.add(usePatch|useDecrypted, patch.Path)
		}
	}
	for i, entry := range k.PatchesStrategicMerge { //nolint:staticcheck // Likewise.
		if err := r.files.noteMergePatch(file, fmt.Sprintf("patchesStrategicMerge[%d]", i), string(entry)); err != nil {
			return err
		}
		r.add(usePatch|useDecrypted, string(entry))
	}
	return nil
}

func (r *references) addSources(u use, sources types.KvPairSources) {
	r.add(u|useEnv, sources.EnvSources...)
	for _, source := range sources.FileSources {
		if _, file, named := strings.Cut(source, "="); named {
			source = file
		}
		r.add(u|useData, source)
	}
}

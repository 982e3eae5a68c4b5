package apprender

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"sigs.k8s.io/kustomize/api/konfig"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/helm/template"
	"github.com/winchcd/winch/internal/render"
)

// maxOverrideSize is small because these files are parsed outside a worker.
const maxOverrideSize = 256 << 10

// override merges the folder's .argocd-source files into the settings. They cannot change what is rendered, only how.
func (s *source) override(files *render.Reads) error {
	for _, name := range []string{".argocd-source.yaml", ".argocd-source-" + s.App.InstanceName(s.ControlNamespace) + ".yaml"} {
		name = path.Join(s.dir, name)
		kind, content, err := files.Read(name)
		if err != nil {
			return err
		} else if kind != artifact.File {
			continue
		}
		merged, err := mergePatch(s.spec, content)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		s.spec.Helm, s.spec.Kustomize, s.spec.Directory, s.spec.Plugin = merged.Helm, merged.Kustomize, merged.Directory, merged.Plugin
	}
	return nil
}

func mergePatch(spec argov1.Source, content []byte) (merged argov1.Source, err error) {
	if len(content) > maxOverrideSize {
		return merged, fmt.Errorf("it is larger than %d bytes", maxOverrideSize)
	}
	fields, err := template.ParseValues(content)
	if err != nil {
		return merged, err
	}
	patch, err := json.Marshal(fields)
	if err != nil {
		return merged, err
	}
	encoded, err := json.Marshal(spec)
	if err != nil {
		return merged, err
	}
	if encoded, err = jsonpatch.MergePatch(encoded, patch); err != nil {
		return merged, err
	}
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&merged); err != nil {
		return merged, fmt.Errorf("it does not fit a source's settings: %s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return merged, nil
}

// detect goes by the settings, and without any by the folder's files.
func (s *source) detect(files *render.Reads) (argov1.SourceType, error) {
	var given []argov1.SourceType
	if s.spec.Chart != "" || hasSettings(s.spec.Helm) {
		given = append(given, argov1.SourceHelm)
	}
	if hasSettings(s.spec.Kustomize) {
		given = append(given, argov1.SourceKustomize)
	}
	if hasSettings(s.spec.Directory) {
		given = append(given, argov1.SourceDirectory)
	}
	switch {
	case len(given) > 1:
		return "", fmt.Errorf("it has settings for both %s and %s, and can be rendered in only one way", given[0], given[1])
	case len(given) == 1:
		return given[0], nil
	}
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if files.Stat(path.Join(s.dir, name)) == artifact.File {
			return argov1.SourceKustomize, nil
		}
	}
	if files.Stat(path.Join(s.dir, "Chart.yaml")) == artifact.File {
		return argov1.SourceHelm, nil
	}
	return argov1.SourceDirectory, nil
}

// hasSettings is false for a block with only defaults, such as directory: {recurse: false}.
func hasSettings[T any](block *T) bool {
	if block == nil {
		return false
	}
	encoded, _ := json.Marshal(block) // The whole source has been encoded before.
	return string(encoded) != "{}" && string(encoded) != `{"jsonnet":{}}`
}

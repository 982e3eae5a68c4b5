package apprender

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/helm/template"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/render"
	"github.com/winchcd/winch/internal/support"
)

// own stands for a source's own repository where a ref could be.
const own = ""

// source is the render of one of the Application's sources.
type source struct {
	*pass
	index int
	// spec gains the settings of the override files.
	spec argov1.Source
	// dir is the folder to render. isPackage says that it is the top folder of a packaged chart.
	dir       string
	isPackage bool

	// reads holds the repositories that were opened, by ref.
	reads map[string]*render.Reads
	used  inputs
	// failure is the first error in expanding a variable.
	failure error
}

func (p *pass) source(i int) *source { return &source{pass: p, index: i, spec: p.Inputs.Sources[i]} }

// artifactOf returns the artifact of the source's own repository, or of one that it refers to. It is zero if no source has that ref.
func (s *source) artifactOf(ref string) meta.ArtifactReference {
	i := s.index
	if ref != own {
		i = s.referred(ref)
	}
	if i < 0 {
		return meta.ArtifactReference{}
	}
	return s.Inputs.Artifacts[i]
}

func (s *source) files(ctx context.Context, ref string) (*render.Reads, error) {
	if s.reads[ref] == nil {
		files, err := s.open(ctx, s.artifactOf(ref))
		if err != nil {
			return nil, err
		}
		s.reads[ref] = s.engine.Track(files)
	}
	return s.reads[ref], nil
}

// unsupported takes a field of the source, and perhaps more words.
func (s *source) unsupported(format string, args ...any) error {
	return lifecycle.Unsupported("%s.%s", s.field(s.index), fmt.Sprintf(format, args...))
}

// blame says which source an error is about.
func (s *source) blame(err error) error {
	name := s.field(s.index)
	if s.spec.Name != "" {
		name += " (" + s.spec.Name + ")"
	}
	if feature, ok := errors.AsType[*render.UnsupportedError](err); ok {
		return lifecycle.Unsupported("%s: %s", name, feature.Feature)
	} else if lifecycle.AsFailure(err).Reason == meta.UnsupportedReason {
		return err
	}
	return fmt.Errorf("%s: %w", name, err)
}

func (s *source) render(ctx context.Context) (*output, error) {
	if onlyReferred(s.spec) {
		if support.HasPlugin(s.spec) {
			return nil, s.unsupported("plugin")
		}
		return &output{}, nil
	}
	files, err := s.files(ctx, own)
	if err != nil {
		return nil, err
	}
	if err := s.locate(files); err != nil {
		return nil, err
	}
	if err := s.override(files); err != nil {
		return nil, err
	}
	if fields := support.SourceFields(s.spec); len(fields) > 0 {
		return nil, s.unsupported("%s", fields[0])
	}
	sourceType, err := s.detect(files)
	if err != nil {
		return nil, err
	}
	var how render.Application
	switch sourceType {
	case argov1.SourceHelm:
		return s.renderChart(ctx, files)
	case argov1.SourceKustomize:
		how.Kustomize = s.kustomize(ctx)
	default:
		how.Directory = s.directory(ctx)
	}
	if s.failure != nil {
		return nil, s.failure
	}
	built, err := s.engine.Build(ctx, files, s.dir, how)
	if err != nil {
		return nil, err
	}
	s.used.remote = built.Remote
	return s.finish(sourceType, built.Objects, built.Secrets)
}

// locate finds the folder to render. An OCI artifact may be a packaged chart, whose top folder then counts as the root.
func (s *source) locate(files *render.Reads) (err error) {
	if s.spec.Chart != "" {
		s.dir = "."
	} else if s.dir, err = files.Folder(s.spec.Path); err != nil || s.dir != "." || !isOCI(s.spec) {
		return err
	}
	if root := template.PackageRoot(files); root != "" {
		s.dir, s.isPackage = root, true
	}
	return nil
}

func (s *source) directory(ctx context.Context) *argov1.Directory {
	settings := cmp.Or(s.spec.Directory.DeepCopy(), &argov1.Directory{})
	for _, variables := range [][]argov1.JsonnetVariable{settings.Jsonnet.ExtVars, settings.Jsonnet.TLAs} {
		for i := range variables {
			variables[i].Value = s.expand(ctx, variables[i].Value)
		}
	}
	return settings
}

func (s *source) kustomize(ctx context.Context) *argov1.Kustomize {
	settings := cmp.Or(s.spec.Kustomize.DeepCopy(), &argov1.Kustomize{})
	for i, image := range settings.Images {
		settings.Images[i] = s.expand(ctx, image)
	}
	for key, value := range settings.CommonLabels {
		settings.CommonLabels[key] = s.expand(ctx, value)
	}
	if settings.CommonAnnotationsEnvsubst {
		for key, value := range settings.CommonAnnotations {
			settings.CommonAnnotations[key] = s.expand(ctx, value)
		}
	}
	return settings
}

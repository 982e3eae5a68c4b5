package appset

import (
	"iter"
	"slices"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	engine "github.com/winchcd/winch/internal/application"
)

// headInputs returns what the Application's newest render read, or nil.
func headInputs(app *application) *argov1.Inputs {
	if claims := app.Status.Winch.Claims; claims != nil {
		return engine.InputsOf(app, claims.Artifact)
	}
	return nil
}

// headSources yields each source of that render with its artifact.
func headSources(app *application) iter.Seq2[argov1.Source, meta.ArtifactReference] {
	return func(yield func(argov1.Source, meta.ArtifactReference) bool) {
		inputs := headInputs(app)
		if inputs == nil {
			return
		}
		for i := range min(len(inputs.Sources), len(inputs.Artifacts)) {
			if !yield(inputs.Sources[i], inputs.Artifacts[i]) {
				return
			}
		}
	}
}

func artifactsOf(inputs *argov1.Inputs) (artifacts []meta.ArtifactReference) {
	if inputs == nil {
		return nil
	}
	artifacts = slices.Clone(inputs.Artifacts)
	for _, chart := range inputs.Charts {
		artifacts = append(artifacts, chart.Artifact)
	}
	return artifacts
}

// identify has both, since a commit may change no file, and a chart may be replaced under its version.
func identify(artifact meta.ArtifactReference) string {
	return artifact.Revision + " " + artifact.Digest
}

func sourceOf(artifact meta.ArtifactReference) (source argov1.SourceReference, named bool) {
	source = engine.SourceOf(artifact)
	return source, source.Name != ""
}

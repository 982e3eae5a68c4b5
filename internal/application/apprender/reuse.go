package apprender

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/render"
)

type hash = [sha256.Size]byte

// part is a source's output with all that it depends on. It is never changed.
type part struct {
	*output
	inputs
}

type inputs struct {
	settings hash
	// repositories are by ref.
	repositories map[string]repository
	variables    map[string]string
	// dependencies holds the digest of each fetched chart.
	dependencies map[argov1.ChartDependency]string
	// cluster is nil unless a chart's output depends on the destination.
	cluster *clusterInput
	// remote says that something was fetched, which no record can vouch for.
	remote bool
}

type repository struct {
	digest    string
	footprint render.Footprint
}

// reuseOrRender takes the source's last part, which may be nil.
func (s *source) reuseOrRender(ctx context.Context, last *part) (*part, error) {
	settings, err := s.fingerprint()
	if err != nil {
		return nil, s.blame(err)
	}
	if last != nil && last.settings == settings && !last.remote {
		if reused, err := s.reuse(ctx, last); err != nil {
			return nil, s.blame(err)
		} else if reused != nil {
			return reused, nil
		}
	}

	s.reads = map[string]*render.Reads{}
	s.used = inputs{
		settings: settings, repositories: map[string]repository{},
		variables: map[string]string{}, dependencies: map[argov1.ChartDependency]string{},
	}
	out, err := s.render(ctx)
	if err != nil {
		return nil, s.blame(err)
	}
	for ref, reads := range s.reads {
		artifact := s.artifactOf(ref)
		s.used.repositories[ref] = repository{digest: artifact.Digest, footprint: reads.Footprint()}
	}
	// Random values stay as they are for as long as the digest does.
	if last != nil && last.sum == out.sum && last.sourceType == out.sourceType && slices.Equal(last.charts, out.charts) {
		out = last.output
	}
	return &part{output: out, inputs: s.used}, nil
}

// fingerprint leaves out the URL and the revision. They count through the files, or as variables.
func (s *source) fingerprint() (hash, error) {
	spec := s.spec
	spec.RepoURL, spec.TargetRevision = "", ""
	refs := make([]string, len(s.Inputs.Sources))
	for i, other := range s.Inputs.Sources {
		refs[i] = other.Ref
	}
	encoded, err := json.Marshal([]any{spec, isOCI(s.spec), refs, s.App.Name, s.App.InstanceName(s.ControlNamespace), s.App.Spec.Destination.Namespace})
	if err != nil {
		return hash{}, fmt.Errorf("reading its settings: %w", err)
	}
	return sha256.Sum256(encoded), nil
}

// reuse returns nil if anything that the last render used has changed. It opens only artifacts that are new.
func (s *source) reuse(ctx context.Context, last *part) (*part, error) {
	for name, was := range last.variables {
		if now, _, err := s.variable(ctx, name); err != nil || now != was {
			return nil, err
		}
	}
	for dependency, was := range last.dependencies {
		if now, _ := s.fetched(dependency); now.Digest == "" || now.Digest != was {
			return nil, nil
		}
	}
	if last.cluster != nil {
		if now, err := s.answers(ctx, *last.cluster); err != nil || now != last.cluster.answers {
			return nil, err
		}
	}
	next := last
	for ref, was := range last.repositories {
		artifact := s.artifactOf(ref)
		if artifact.Digest != "" && artifact.Digest == was.digest {
			continue
		}
		if files, err := s.open(ctx, artifact); err != nil || !was.footprint.Fits(files) {
			return nil, err
		}
		next = &part{output: last.output, inputs: next.inputs}
		next.repositories = maps.Clone(next.repositories)
		next.repositories[ref] = repository{digest: artifact.Digest, footprint: was.footprint}
	}
	return next, nil
}

package apprender

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/application/repourl"
	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/render"
)

// pass is one call of Render. It opens each artifact, and asks the cluster, at most once.
type pass struct {
	Request
	engine *render.Renderer

	opened map[meta.ArtifactReference]*artifact.Artifact
	served *cluster.Capabilities
}

func (p *pass) open(ctx context.Context, ref meta.ArtifactReference) (*artifact.Artifact, error) {
	at := meta.ArtifactReference{URL: ref.URL, Digest: ref.Digest, Path: ref.Path, Revision: ref.Revision}
	if files := p.opened[at]; files != nil {
		return files, nil
	}
	files, err := p.Open(ctx, ref)
	if err != nil {
		return nil, fmt.Errorf("opening the source: %w", err)
	}
	if p.opened == nil {
		p.opened = map[meta.ArtifactReference]*artifact.Artifact{}
	}
	p.opened[at] = files
	return files, nil
}

func (p *pass) release() {
	for _, files := range p.opened {
		files.Release()
	}
}

// capabilities are empty if there is no cluster.
func (p *pass) capabilities(ctx context.Context) (*cluster.Capabilities, error) {
	if p.Cluster == nil {
		return &cluster.Capabilities{}, nil
	}
	if p.served == nil {
		served, err := p.Cluster.Capabilities(ctx)
		if err != nil {
			return nil, fmt.Errorf("asking the destination for its version and APIs: %w", err)
		}
		p.served = served
	}
	return p.served, nil
}

// check refuses sources that do not fit together, or that name nothing to render.
func (p *pass) check() error {
	sources := p.Inputs.Sources
	if len(sources) != len(p.Inputs.Artifacts) {
		return fmt.Errorf("there are %d sources and %d artifacts", len(sources), len(p.Inputs.Artifacts))
	}
	for i, spec := range sources {
		switch {
		case spec.Path == "" && spec.Chart == "" && spec.Ref == "" && !isOCI(spec):
			return fmt.Errorf("%s needs a path, a chart or a ref; the path of the repository's root is \".\"", p.field(i))
		case spec.Ref != "" && spec.Chart != "":
			return fmt.Errorf("%s.ref cannot name a chart, only a repository", p.field(i))
		case spec.Ref != "" && p.referred(spec.Ref) != i:
			return fmt.Errorf("%s.ref: %q is already that of %s", p.field(i), spec.Ref, p.field(p.referred(spec.Ref)))
		}
	}
	if !slices.ContainsFunc(sources, func(spec argov1.Source) bool { return !onlyReferred(spec) }) {
		return errors.New("no source has a path or a chart")
	}
	return nil
}

func onlyReferred(spec argov1.Source) bool {
	return spec.Ref != "" && spec.Path == "" && spec.Chart == ""
}

func isOCI(spec argov1.Source) bool { return strings.HasPrefix(spec.RepoURL, "oci://") }

// referred returns the position of the source with that ref, or -1.
func (p *pass) referred(ref string) int {
	return slices.IndexFunc(p.Inputs.Sources, func(spec argov1.Source) bool { return spec.Ref == ref })
}

// field names a source in messages.
func (p *pass) field(i int) string {
	if len(p.Inputs.Sources) == 1 && len(p.App.Spec.Sources) == 0 {
		return "spec.source"
	}
	return fmt.Sprintf("spec.sources[%d]", i)
}

// Masked returns a dependency as Inputs.Charts holds it. A private chart may have a password in the URL, and status is not private.
func Masked(chart argov1.ChartDependency) argov1.ChartDependency {
	if address, err := repourl.Parse(chart.Repository); err == nil && address.Login != nil {
		chart.Repository = "***@" + address.String()
	}
	return chart
}

// fetched returns the artifact of a chart's dependency.
func (p *pass) fetched(wanted argov1.ChartDependency) (ref meta.ArtifactReference, found bool) {
	for _, chart := range p.Inputs.Charts {
		if chart.ChartDependency == Masked(wanted) {
			return chart.Artifact, true
		}
	}
	return ref, false
}

package helmchart

import (
	"context"
	"errors"
	"fmt"
	"io"

	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/helm/charts"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/tree"
	"github.com/winchcd/winch/source-controller/internal/source"
)

// identity is what a GitRepository's or Bucket's artifact holds at a path.
type identity struct {
	digest, path  string
	name, version string
}

// identify finds the chart's name and version. It reads the source only if that has changed.
func (b *build) identify(ctx context.Context) (identity, error) {
	at, err := tree.CleanPath(b.chart.Spec.Chart)
	if err != nil {
		return identity{}, invalidReference(fmt.Errorf("spec.chart: %w", err))
	}
	found := identity{digest: b.from.GetArtifact().Digest, path: at}
	last, _ := b.identities.Load(b.chart.UID)
	if last, known := last.(identity); known && last.digest == found.digest && last.path == at {
		return last, nil
	}
	files, err := b.readSource(ctx, at)
	if err != nil {
		return identity{}, err
	}
	defer files.Close()
	if found.name, found.version, err = charts.Identify(files, at, b.limits.Chart); err != nil {
		return identity{}, b.localFault(err)
	}
	b.identities.Store(b.chart.UID, found)
	return found, nil
}

// readSource returns what the source's artifact has at a path, if anything. The caller closes it.
func (b *build) readSource(ctx context.Context, at string) (*tree.Tree, error) {
	files := tree.New(b.Limits)
	err := b.ReadArtifact(ctx, b.from, b.from.GetArtifact().Reference(), func(content io.Reader) error {
		if err := files.AddTarball(content, at, at); !errors.Is(err, tree.ErrNoSuchPath) {
			return err
		}
		return nil
	})
	if err != nil {
		files.Close()
		return nil, source.FetchFault(sourcev1.NoSourceArtifactReason,
			fmt.Errorf("reading the %s '%s': %w", b.chart.Spec.SourceRef.Kind, b.from.GetName(), err))
	}
	return files, nil
}

// fetchLocal reads the chart and its values files from a GitRepository or Bucket.
func (b *build) fetchLocal(ctx context.Context) (*material, error) {
	files, err := b.readSource(ctx, ".")
	if err != nil {
		return nil, err
	}
	defer files.Close()
	m := new(material)
	m.chart, err = charts.Load(files, b.local.path, b.limits.Chart, func(url, name, version string) ([]byte, error) {
		return b.pullDependency(ctx, url, name, version)
	})
	if packed := files.Content(b.local.path); err == nil && packed != nil {
		m.packed, err = io.ReadAll(packed)
	}
	if err != nil {
		return nil, b.localFault(err)
	}
	return m, m.mergeValues(b, func(name string) ([]byte, bool, error) {
		file := files.Content(name)
		if file == nil {
			return nil, false, nil
		}
		content, err := b.limits.Chart.ReadFile(name, file)
		return content, true, err
	})
}

func (b *build) localFault(err error) error {
	err = fmt.Errorf("chart '%s' of the %s '%s': %w", b.chart.Spec.Chart, b.chart.Spec.SourceRef.Kind, b.from.GetName(), err)
	switch {
	case errors.As(err, new(*charts.DependencyError)):
		return buildFault(lifecycle.FailOrRetry(sourcev1.DependencyBuildErrorReason, err))
	case errors.Is(err, charts.ErrNotFound):
		return invalidReference(err)
	}
	return packageFault(err)
}

func packageFault(err error) error {
	return buildFault(lifecycle.Fail(sourcev1.ChartPackageErrorReason, err))
}

package preview

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/fetch"
	"github.com/winchcd/winch/internal/helm/index"
	"github.com/winchcd/winch/internal/helm/template"
	"github.com/winchcd/winch/internal/helmrelease"
	"github.com/winchcd/winch/internal/render"
)

const bringTheChart = "winch fetches no chart itself, so give diff or build the one from `helm pull` or `helm package` with --chart-file"

// chart returns the chart to render. Another than the spec names is an error, since its diff would mislead.
func (s *HelmRelease) chart(ctx context.Context) (helmrelease.Chart, error) {
	if s.ChartFile != "" {
		return s.localChart(ctx)
	}
	ref, template := s.Wanted.ChartSource(), s.Wanted.Spec.Chart
	found, err := s.readSource(ctx, ref.Kind, ref.Namespace, ref.Name)
	if apierrors.IsNotFound(err) {
		return helmrelease.Chart{}, fmt.Errorf("%w: %s", err, bringTheChart)
	} else if err != nil {
		return helmrelease.Chart{}, err
	}
	served, err := found.artifact()
	if err != nil {
		return helmrelease.Chart{}, err
	}
	if apimeta.IsStatusConditionTrue(found.Status.Conditions, meta.StalledCondition) ||
		ref.Kind != sourcev1.ExternalArtifactKind && !found.Spec.Suspend && found.Status.ObservedGeneration != found.raw.GetGeneration() {
		return helmrelease.Chart{}, fmt.Errorf("%s has not fetched what its spec asks for: `winch get sources all -A` says why", found.name)
	}
	chart, err := identify(ctx, *served, func(ctx context.Context) (*artifact.Artifact, error) {
		return s.download(ctx, served.URL, served.Digest)
	})
	if err == nil && template != nil {
		err = s.checkFetched(template.Spec, found, chart.Identity.Version)
	}
	return chart, err
}

func identify(ctx context.Context, served meta.Artifact, open opener) (helmrelease.Chart, error) {
	chart := helmrelease.Chart{Artifact: served, Files: render.Source{Digest: served.Digest, Open: open}}
	files, err := open(ctx)
	if err != nil {
		return chart, err
	}
	defer files.Release()
	if chart.Identity, err = template.Identify(files); err != nil {
		return chart, fmt.Errorf("reading the chart: %w", err)
	}
	return chart, nil
}

// checkFetched compares spec.chart with the HelmChart, which follows only the cluster's HelmRelease, and not while that is suspended.
func (s *HelmRelease) checkFetched(wanted helmv2.ChartTemplateSpec, found *source, version string) error {
	var made sourcev1.HelmChart
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(found.raw.Object, &made); err != nil {
		return fmt.Errorf("reading %s: %w", found.name, err)
	}
	other := func(field string, asked, fetched any) error {
		return fmt.Errorf("spec.chart.spec.%s asks for %q, but %s has fetched %q: %s", field, asked, found.name, fetched, bringTheChart)
	}
	from, asked := made.Spec.SourceRef, cmp.Or(wanted.Version, "*")
	switch {
	case wanted.Chart != made.Spec.Chart:
		return other("chart", wanted.Chart, made.Spec.Chart)
	case wanted.SourceRef.Kind != from.Kind || wanted.SourceRef.Name != from.Name:
		return other("sourceRef", wanted.SourceRef.Kind+"/"+wanted.SourceRef.Name, from.Kind+"/"+from.Name)
	case !slices.Equal(wanted.ValuesFiles, made.Spec.ValuesFiles):
		return other("valuesFiles", wanted.ValuesFiles, made.Spec.ValuesFiles)
	case from.Kind != sourcev1.HelmRepositoryKind || asked == made.Spec.Version:
	case !allows(asked, version):
		return other("version", asked, version)
	case strings.TrimPrefix(asked, "v") != strings.TrimPrefix(version, "v"):
		s.Warn("version %s of the chart is rendered, which %s has fetched; for %q it may find a newer one", version, found.name, asked)
	}
	return nil
}

func allows(wanted, version string) bool { return index.NewChoice(wanted).Offer(version) > 0 }

func (s *HelmRelease) localChart(ctx context.Context) (helmrelease.Chart, error) {
	chart, err := identify(ctx, meta.Artifact{}, func(ctx context.Context) (*artifact.Artifact, error) { return fetch.OpenFile(ctx, s.ChartFile) })
	if err != nil {
		return chart, fmt.Errorf("--chart-file %s must be a chart as `helm package` makes it: %w", s.ChartFile, err)
	}
	if template := s.Wanted.Spec.Chart; template != nil {
		wanted, got := template.Spec, chart.Identity
		if wanted.SourceRef.Kind == sourcev1.HelmRepositoryKind && (wanted.Chart != got.Name || !allows(wanted.Version, got.Version)) {
			s.Warn("%s holds %s %s, which is not what spec.chart asks for", s.ChartFile, got.Name, got.Version)
		}
		if len(wanted.ValuesFiles) > 0 {
			s.Warn("spec.chart.spec.valuesFiles is not applied to %s", s.ChartFile)
		}
	}
	return chart, nil
}

package apprender

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/helm/template"
	"github.com/winchcd/winch/internal/render"
)

// clusterInput is what a chart learned about the destination.
type clusterInput struct {
	// consulted leaves out what the source's settings answer.
	consulted template.Consulted
	answers   hash
}

func (s *source) answers(ctx context.Context, input clusterInput) (hash, error) {
	served, err := s.capabilities(ctx)
	if err != nil {
		return hash{}, err
	}
	return sha256.Sum256([]byte(input.consulted.Answers(served.Version.GitVersion, served.APIs))), nil
}

func (s *source) renderChart(ctx context.Context, files *render.Reads) (*output, error) {
	settings := cmp.Or(s.spec.Helm, &argov1.Helm{})
	request, err := s.chartRequest(ctx, settings)
	if err = cmp.Or(s.failure, err); err != nil {
		return nil, err
	}
	var charts []argov1.ChartDependency
	flat, secrets, err := template.Flat(ctx, s.engine, files, request, func(ctx context.Context, wanted template.Dependency) (*artifact.Artifact, error) {
		dependency := argov1.ChartDependency(wanted)
		ref, found := s.fetched(dependency)
		if !found {
			return nil, nil
		}
		charts, s.used.dependencies[dependency] = appendNew(charts, dependency), ref.Digest
		return s.open(ctx, ref)
	})
	if err != nil {
		return nil, err
	}
	if len(flat.Missing) > 0 {
		missing := &MissingChartsError{}
		for _, dependency := range flat.Missing {
			missing.Charts = append(missing.Charts, argov1.ChartDependency(dependency))
		}
		return nil, missing
	}
	if err := s.noteCluster(ctx, flat.Consulted, settings); err != nil {
		return nil, err
	}
	out, err := s.finish(argov1.SourceHelm, flat.Objects, secrets)
	if err != nil {
		return nil, err
	}
	out.charts = charts
	if flat.Recipe != nil {
		answers := flat.Consulted.Answers(request.KubeVersion, request.APIVersions)
		out.sum = sha256.Sum256(fmt.Appendf(nil, "%x %q %s", flat.Recipe, s.App.Spec.Destination.Namespace, answers))
	}
	return out, nil
}

func (s *source) noteCluster(ctx context.Context, consulted template.Consulted, settings *argov1.Helm) (err error) {
	if settings.KubeVersion != "" {
		consulted.Version = false
	}
	if len(settings.APIVersions) > 0 {
		consulted.APIs, consulted.AllAPIs = nil, false
	}
	if !consulted.Nothing() {
		s.used.cluster = &clusterInput{consulted: consulted}
		s.used.cluster.answers, err = s.answers(ctx, *s.used.cluster)
	}
	return err
}

func (s *source) chartRequest(ctx context.Context, settings *argov1.Helm) (request template.FlatRequest, err error) {
	request = template.FlatRequest{
		Folder: s.dir, IsPackage: s.isPackage,
		Release: template.Release{
			Name:      cmp.Or(settings.ReleaseName, s.App.Name),
			Namespace: cmp.Or(settings.Namespace, s.App.Spec.Destination.Namespace, "default"),
		},
		KubeVersion: settings.KubeVersion, APIVersions: settings.APIVersions,
		BuiltInAPIs: len(settings.APIVersions) > 0 || s.Cluster == nil,
		SkipCRDs:    settings.SkipCRDs, SkipTests: settings.SkipTests, SkipSchemaValidation: settings.SkipSchemaValidation,
	}
	values := &valueReader{source: s}
	if request.ValueFiles, err = values.valueFiles(ctx, settings); err != nil {
		return request, err
	}
	if request.Parameters, err = values.parameters(ctx, settings); err != nil {
		return request, err
	}
	if request.KubeVersion != "" && len(request.APIVersions) > 0 {
		return request, nil
	}
	served, err := s.capabilities(ctx)
	if err != nil {
		return request, err
	}
	request.KubeVersion = cmp.Or(request.KubeVersion, served.Version.GitVersion)
	if len(request.APIVersions) == 0 {
		request.APIVersions = served.APIs
	}
	return request, nil
}

package reconciler

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/application-controller/internal/sources"
	"github.com/winchcd/winch/internal/application"
	"github.com/winchcd/winch/internal/application/apprender"
	"github.com/winchcd/winch/internal/applier"
	"github.com/winchcd/winch/internal/apply"
	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/delivery"
	"github.com/winchcd/winch/internal/events"
	"github.com/winchcd/winch/internal/kustomization"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/render"
)

// Each purpose's last render is remembered apart.
const (
	forHead      = "head"
	forOperation = "operation"
)

var errDownload = errors.New("fetching the artifact")

// renderHead gives in its source, and its head or else why there is none.
func (h *host) renderHead(ctx context.Context, inputs *found, in *delivery.Input) {
	status := &h.app.Status.Winch
	result, err := h.renderWithCharts(ctx, &inputs.Inputs, forHead)
	reference := h.setSource(in, inputs)
	h.pass.EventMetadata = events.About(reference)
	if err == nil {
		in.Head, err = h.admit(ctx, reference, result)
	}
	if in.HeadErr = err; err == nil {
		h.state.head, h.rendered = in.Head, result
		return
	}
	pathMissing := errors.Is(err, render.ErrPathNotFound) && len(h.app.Spec.AllSources()) == 1
	delivery.PublishBroken(&status.Delivery, in.Source, in.Packed, h.app.Generation, pathMissing, func() string {
		if errors.Is(err, errDownload) {
			return ""
		}
		return h.footprint(ctx, inputs.Inputs)
	})
}

func (h *host) setSource(in *delivery.Input, inputs *found) meta.ArtifactReference {
	reference := h.remember(inputs.Inputs, true)
	in.Source = &meta.Artifact{Revision: reference.Revision, Digest: reference.Digest, LastUpdateTime: inputs.updated}
	if len(inputs.Artifacts) == 1 {
		in.Packed = inputs.Artifacts[0].Digest
	}
	return reference
}

// renderWithCharts fetches the dependencies that charts lack, and leaves in inputs those that were used.
// It starts with those of the last render, which saves one that would only find them missing.
func (h *host) renderWithCharts(ctx context.Context, inputs *argov1.Inputs, purpose string) (*apprender.Result, error) {
	asked := map[argov1.ChartDependency]error{}
	fetch := func(chart argov1.ChartDependency) {
		var from string
		answer, err := h.ask(func() (sources.Found, error) {
			return h.sources.FindDependency(ctx, chart, h.request(argov1.Source{}), func(url string) error {
				from = url
				return h.fail(argov1.NotPermittedReason, h.project.PermitRepository(url))
			})
		})
		if asked[chart] = err; err == nil {
			inputs.Charts = append(inputs.Charts, argov1.ChartInput{ChartDependency: apprender.Masked(chart), From: from, Artifact: answer.Artifact.Reference()})
		}
	}
	for _, chart := range h.state.charts {
		fetch(chart)
	}
	for {
		result, err := h.render(ctx, *inputs, purpose)
		missing, lacks := errors.AsType[*apprender.MissingChartsError](err)
		if !lacks {
			if err == nil {
				inputs.Charts = slices.DeleteFunc(inputs.Charts, func(c argov1.ChartInput) bool {
					return !slices.ContainsFunc(result.Charts, func(used argov1.ChartDependency) bool { return apprender.Masked(used) == c.ChartDependency })
				})
				h.state.charts = result.Charts
			}
			return result, err
		}
		had := len(inputs.Charts)
		for _, chart := range missing.Charts {
			if _, tried := asked[chart]; !tried {
				fetch(chart)
			}
		}
		for _, chart := range missing.Charts {
			if asked[chart] != nil {
				return nil, h.fail(meta.ArtifactFailedReason, fmt.Errorf("the chart's dependency %q: %w", chart.Name, asked[chart]))
			}
		}
		if len(inputs.Charts) == had {
			return nil, err
		}
	}
}

// Render renders the inputs of an earlier sync, with the sources' settings as they were then.
func (h *host) Render(ctx context.Context, from meta.ArtifactReference, purpose string) (*delivery.Render, error) {
	inputs := application.InputsOf(h.app, from.Digest)
	if inputs == nil {
		return nil, h.fail(kustomizev1.BuildFailedReason, errors.New("status had no room to keep what it was rendered from"))
	}
	if err := h.permitSources(inputs.Sources); err != nil {
		return nil, err
	}
	if purpose == delivery.ForRollback {
		if err := h.permitReturn(inputs); err != nil {
			return nil, h.fail(argov1.NotPermittedReason, err)
		}
	}
	result, err := h.render(ctx, *inputs, purpose)
	if err != nil {
		return nil, err
	}
	return h.admit(ctx, from, result)
}

// permitReturn holds what an earlier sync fetched to the project as it is now.
func (h *host) permitReturn(inputs *argov1.Inputs) error {
	for _, chart := range inputs.Charts {
		if err := h.project.PermitRepository(chart.From); err != nil {
			return fmt.Errorf("the chart's dependency %q: %w", chart.Name, err)
		}
	}
	trusted := sources.Signers(h.project.Spec.SignatureKeys)
	if len(trusted) > 0 && (len(inputs.Signers) == 0 || slices.ContainsFunc(inputs.Signers, func(key string) bool { return !slices.Contains(trusted, key) })) {
		return fmt.Errorf("it was not verified with the present spec.signatureKeys of AppProject '%s': sync that revision instead", h.project.Name)
	}
	return nil
}

func (h *host) render(ctx context.Context, inputs argov1.Inputs, purpose string) (*apprender.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, h.options.timeout)
	defer cancel()
	key := h.key.String() + "/" + purpose
	h.state.renderKeys[key] = true
	result, err := h.renderer.Render(ctx, key, apprender.Request{
		App: h.app, ControlNamespace: h.control.Name, Inputs: inputs, Cluster: h.state.connection.Cluster,
		Open: func(ctx context.Context, from meta.ArtifactReference) (*artifact.Artifact, error) {
			url := from.URL
			if purpose != forHead {
				url = kustomization.DownloadURL(from)
			}
			files, err := h.Artifacts.Open(ctx, url, from.Digest)
			if err != nil {
				// The source's storage mends without a change to anything that is watched.
				return nil, lifecycle.Retry(meta.ArtifactFailedReason, fmt.Errorf("%w of revision %s: %w", errDownload, from.Revision, err), h.Options.RequeueDependency)
			}
			return files, nil
		},
	})
	return result, h.fail(kustomizev1.BuildFailedReason, err)
}

// admit refuses a whole render if the project forbids any of it.
func (h *host) admit(ctx context.Context, from meta.ArtifactReference, result *apprender.Result) (*delivery.Render, error) {
	err := h.state.target.Admit(ctx, result.Manifests)
	if _, unresolved := errors.AsType[*apply.UnresolvedError](err); unresolved {
		return nil, lifecycle.Fail(kustomizev1.ReconciliationFailedReason, result.Secrets.Error(err))
	} else if err != nil {
		return nil, h.fail(argov1.NotPermittedReason, result.Secrets.Error(err))
	}
	if head := h.state.head; head != nil && head.Digest == result.Digest {
		return head.Of(from), nil
	}
	return delivery.NewRender(from, result.Digest, result.Manifests, result.Secrets), nil
}

// footprint lets the neighbours see whether a commit touched an Application that cannot be rendered.
func (h *host) footprint(ctx context.Context, inputs argov1.Inputs) string {
	ctx, cancel := context.WithTimeout(ctx, h.options.timeout)
	defer cancel()
	var sums []string
	for i, source := range inputs.Sources {
		if source.Chart != "" || (source.Path == "" && source.Ref != "") {
			continue
		}
		files, err := h.Artifacts.Open(ctx, inputs.Artifacts[i].URL, inputs.Artifacts[i].Digest)
		if err != nil {
			return ""
		}
		var others []string
		if source.Kustomize != nil {
			others = source.Kustomize.Components
		}
		sums = append(sums, applier.Footprint(files, source.Path, others...))
		if source.Directory != nil {
			for _, library := range source.Directory.Jsonnet.Libs {
				sums = append(sums, applier.Footprint(files, path.Clean(library)))
			}
		}
		files.Release()
	}
	return "files " + strings.Join(sums, " ")
}

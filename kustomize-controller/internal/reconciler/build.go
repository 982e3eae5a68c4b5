package reconciler

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/applier"
	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/delivery"
	spec "github.com/winchcd/winch/internal/kustomization"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/render"
)

// forHead is the purpose of rendering the newest revision. Each purpose's last render is remembered apart.
const forHead = "head"

var errDownload = errors.New("fetching the artifact")

func (h *host) renderHead(ctx context.Context, source *meta.Artifact) (*delivery.Render, error) {
	head, err := h.Render(ctx, source.Reference(), forHead)
	if err == nil {
		h.state.head = head
	}
	return head, err
}

// Render renders the Kustomization from an artifact, or finds that the last render still holds.
func (h *host) Render(ctx context.Context, from meta.ArtifactReference, purpose string) (*delivery.Render, error) {
	k := h.pass.Object
	request, err := spec.RenderRequest(ctx, k, h.pass.Refs, spec.Options{
		LenientSubstitution: !h.Gates[gateStrictSubstitution], VaultAddresses: h.options.vaultAddresses,
		AgeSecret: types.NamespacedName{Namespace: h.Namespace, Name: h.options.ageSecret},
		Clouds:    h.Clouds, DefaultDecryptionAccount: h.options.decryptionAccount,
	})
	if err != nil {
		return nil, retry(k, kustomizev1.BuildFailedReason, applier.StallOnGate(err))
	}
	request.Schemas = h.state.target.Cluster.OpenAPI
	result, err := h.renderFiles(ctx, from, purpose, request)
	if err != nil {
		return nil, err
	}
	if err := spec.PermitRollback(k, from, result.Digest); err != nil && purpose == delivery.ForRollback {
		return nil, retry(k, kustomizev1.BuildFailedReason, err)
	}
	if head := h.state.head; head != nil && head.Digest == result.Digest {
		return head.Of(from), nil
	}
	manifests, err := spec.Manifests(result)
	if err != nil {
		return nil, retry(k, kustomizev1.BuildFailedReason, err)
	}
	return delivery.NewRender(from, result.Digest, manifests, result.Secrets), nil
}

func (h *host) renderFiles(ctx context.Context, from meta.ArtifactReference, purpose string, request render.Request) (*render.Result, error) {
	k := h.pass.Object
	ctx, cancel := context.WithTimeout(ctx, k.Timeout())
	defer cancel()
	url := from.URL
	if purpose != forHead {
		url = spec.DownloadURL(from)
	}
	key := client.ObjectKeyFromObject(k).String() + "/" + purpose
	h.state.renderKeys[key] = true
	var download error
	result, err := h.Renderer.Render(ctx, key, render.Source{
		Digest: from.Digest,
		Open: func(ctx context.Context) (files *artifact.Artifact, _ error) {
			files, download = h.Artifacts.Open(ctx, url, from.Digest)
			return files, download
		},
	}, request)
	switch {
	case err == nil:
		return result, nil
	case download != nil:
		// The source's storage mends without a change to anything that is watched.
		return nil, lifecycle.Retry(meta.ArtifactFailedReason, fmt.Errorf("%w of '%s': %w", errDownload, sourceOf(k), download),
			min(h.Options.RequeueDependency, retryInterval(k)))
	case errors.Is(err, render.ErrPathNotFound):
		return nil, retry(k, meta.ArtifactFailedReason, fmt.Errorf("spec.path: %w", err))
	}
	return nil, retry(k, kustomizev1.BuildFailedReason, err)
}

// publishBroken lets the neighbours see whether a commit touched a Kustomization that cannot be rendered.
func (h *host) publishBroken(ctx context.Context, source *meta.Artifact, cause error) {
	if source == nil {
		return
	}
	k := h.pass.Object
	delivery.PublishBroken(&k.Status.Delivery, source, "", k.Generation, errors.Is(cause, render.ErrPathNotFound), func() string {
		if errors.Is(cause, errDownload) {
			return ""
		}
		ctx, cancel := context.WithTimeout(ctx, k.Timeout())
		defer cancel()
		files, err := h.Artifacts.Open(ctx, source.URL, source.Digest)
		if err != nil {
			return ""
		}
		defer files.Release()
		others := k.Spec.Components
		if jsonnet := k.Spec.Jsonnet; jsonnet != nil {
			others = slices.Concat(others, jsonnet.Libs, []string{jsonnet.Entrypoint})
		}
		return applier.Footprint(files, k.Spec.Path, others...)
	})
}

// distrust drops what was rendered and verified, so that the pass starts from scratch.
func (h *host) distrust() {
	h.forgetRenders(h.state)
	if h.state.target != nil {
		h.state.target.Distrust()
	}
}

func (r *reconciler) forgetRenders(s *state) {
	for key := range s.renderKeys {
		r.Renderer.Forget(key)
	}
	clear(s.renderKeys)
	s.head = nil
}

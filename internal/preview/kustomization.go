package preview

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/apply"
	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/diff"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/kustomization"
	"github.com/winchcd/winch/internal/render"
	"github.com/winchcd/winch/internal/render/keyring"
	"github.com/winchcd/winch/internal/workcopy"
)

// Kustomization is an Applier.
type Kustomization struct {
	Session
	// Wanted is what is rendered. Its status is the cluster's.
	Wanted *kustomizev1.Kustomization
	// Deployed is the cluster's object. It differs from Wanted if that came from a file, and may then be nil.
	Deployed *kustomizev1.Kustomization
	Options  kustomization.Options
	// Folder is a working copy to render in place of the source's artifact.
	Folder string
	// Account, if set, decrypts in place of the process's own cloud identity.
	Account keyring.Account

	// file is nil with a cluster.
	file *File
}

// Render implements Applier.
func (s *Kustomization) Render(ctx context.Context) (*Render, error) {
	if s.Folder != "" {
		return s.renderFolder(ctx)
	}
	found, err := s.source(ctx)
	if err != nil {
		return nil, err
	}
	served, err := found.artifact()
	if err != nil {
		return nil, err
	}
	return s.renderArtifact(ctx, s.Wanted, served.Reference())
}

// RenderRollback implements Applier.
func (s *Kustomization) RenderRollback(ctx context.Context, to meta.SyncRecord) (*Render, error) {
	rendered, err := s.renderArtifact(ctx, s.Wanted, to.Artifact)
	if err == nil {
		err = kustomization.PermitRollback(s.Wanted, to.Artifact, rendered.Digest)
	} else if folder := kustomization.ForeignFolder(s.Wanted, to.Artifact); folder != "" && s.host != nil {
		// The error may quote files that only the host may read.
		err = fmt.Errorf("it came from another source (%s), and cannot be rendered with the present spec", folder)
	}
	if err != nil {
		return nil, err
	}
	return rendered, nil
}

func (s *Kustomization) source(ctx context.Context) (*source, error) {
	ref := s.Wanted.Spec.SourceRef
	return s.readSource(ctx, ref.Kind, cmp.Or(ref.Namespace, s.Wanted.Namespace), ref.Name)
}

func (s *Kustomization) renderArtifact(ctx context.Context, k *kustomizev1.Kustomization, ref meta.ArtifactReference) (*Render, error) {
	rendered, err := s.render(ctx, k, func(ctx context.Context) (*artifact.Artifact, error) {
		return s.download(ctx, kustomization.DownloadURL(ref), ref.Digest)
	})
	if err == nil {
		rendered.Revision = ref.Revision
	}
	return rendered, err
}

func (s *Kustomization) renderFolder(ctx context.Context) (*Render, error) {
	at, err := workcopy.Locate(s.Folder, s.Wanted.Spec.Path)
	if err != nil {
		return nil, fmt.Errorf("--path: %w", err)
	}
	k := s.Wanted.DeepCopy()
	k.Spec.Path = at.Path
	rules := s.ignoreRules(ctx)
	open := func(ctx context.Context) (*artifact.Artifact, error) { return workcopy.Snapshot(ctx, at.Root, rules) }
	if s.config == nil {
		return s.renderOffline(ctx, k, open)
	}
	return s.render(ctx, k, open)
}

func (s *Kustomization) ignoreRules(ctx context.Context) string {
	if s.api == nil {
		return ""
	}
	found, err := s.source(ctx)
	if err != nil {
		s.Warn("the source's spec.ignore is not applied: %v", err)
		return ""
	}
	if s.Wanted.Spec.SourceRef.Kind == sourcev1.ExternalArtifactKind {
		s.Warn("%s may be laid out or merged otherwise than the working copy", found.name)
	}
	if len(found.Spec.Include) > 0 {
		s.Warn("%s includes other repositories, whose files the working copy may lack", found.name)
	}
	return found.Spec.Ignore
}

type opener = func(context.Context) (*artifact.Artifact, error)

func (s *Kustomization) render(ctx context.Context, k *kustomizev1.Kustomization, open opener) (*Render, error) {
	request, err := kustomization.RenderRequest(ctx, k, s.refs, s.Options)
	if err != nil {
		return nil, err
	}
	if request.Decryption != nil && s.Account != nil {
		request.Decryption.Account = s.Account
	}
	request.Schemas = func(ctx context.Context, version schema.GroupVersion) ([]byte, error) {
		target, err := s.cluster(ctx, k.Namespace, s.Wanted.Spec.KubeConfig)
		if err != nil {
			return nil, err
		}
		return target.OpenAPI(ctx, version)
	}
	return s.run(ctx, request, open)
}

func (s *Kustomization) run(ctx context.Context, request render.Request, open opener) (*Render, error) {
	key, forget := s.renderKey()
	defer forget()
	result, err := s.renderer.Render(ctx, key, render.Source{Open: open}, request)
	if err != nil {
		return nil, err
	}
	manifests, err := kustomization.Manifests(result)
	if err != nil {
		return nil, mask(result.Secrets, err)
	}
	return newRender(result.Digest, manifests, result.Secrets)
}

// Compare implements Applier.
func (s *Kustomization) Compare(ctx context.Context, r *Render, prune bool) (*Comparison, error) {
	k := s.Wanted
	policy, err := kustomization.Policy(k)
	if err != nil {
		return nil, err
	}
	target, err := s.cluster(ctx, k.Namespace, k.Spec.KubeConfig)
	if err != nil {
		return nil, err
	}
	applied := lastApplied(k.Status.Syncs)
	differences, err := s.preview(ctx, r, apply.Config{Cluster: target, Policy: policy}, apply.PreviewRequest{
		Manifests: r.Manifests, Inventory: inventory.FromStatus(k.Status.Inventory), Prune: prune || k.Spec.Prune, Force: k.Spec.Force, Confirmed: prune,
		Healing: applied != nil && applied.Digest == r.Digest,
	})
	if err != nil {
		return nil, err
	}
	if prune || k.Spec.Prune {
		differences = append(differences, s.hookPrunes(ctx, r, policy, k.Status.Delivery)...)
	}
	return s.present(ctx, r, differences, func() diff.Provenance { return s.provenance(ctx, r) })
}

func lastApplied(syncs []meta.SyncRecord) *meta.SyncRecord {
	at := slices.IndexFunc(syncs, func(s meta.SyncRecord) bool { return s.Applied == meta.AppliedFully && len(s.Resources) == 0 })
	if at < 0 {
		return nil
	}
	return &syncs[at]
}

// provenance renders the applied revision too, to learn which live values are not secret.
// If that fails, more is masked.
func (s *Kustomization) provenance(ctx context.Context, r *Render) diff.Provenance {
	p := diff.Provenance{Desired: r.known, SecretInputs: HasSecretInputs(s.Wanted) || HasSecretInputs(s.Deployed)}
	applied := lastApplied(s.Wanted.Status.Syncs)
	if applied == nil {
		return p
	}
	before := r
	if applied.Digest != r.Digest {
		if !p.SecretInputs {
			return p
		}
		var err error
		if before, err = s.renderArtifact(ctx, s.Deployed, applied.Artifact); err != nil {
			return p
		}
	}
	writtenSince := slices.ContainsFunc(s.Wanted.Status.Syncs, func(later meta.SyncRecord) bool { return later.ID > applied.ID && later.Applied != "" })
	p.Applied, p.Exact = before.known, before.Digest == applied.Digest && !writtenSince
	return p
}

// HasSecretInputs reports whether a Kustomization, which may be nil, decrypts or takes variables from a Secret.
func HasSecretInputs(k *kustomizev1.Kustomization) bool {
	return k != nil && (k.Spec.Decryption != nil || k.Spec.PostBuild != nil &&
		slices.ContainsFunc(k.Spec.PostBuild.SubstituteFrom, func(from kustomizev1.SubstituteReference) bool { return from.Kind == "Secret" }))
}

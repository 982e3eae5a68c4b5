// Package gitrepository resolves and fetches GitRepositories.
package gitrepository

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/connect"
	"github.com/winchcd/winch/internal/git"
	"github.com/winchcd/winch/internal/refwatch"
	"github.com/winchcd/winch/source-controller/internal/source"
)

// +kubebuilder:rbac:groups=source.toolkit.fluxcd.io,resources=gitrepositories,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=source.toolkit.fluxcd.io,resources=gitrepositories/status,verbs=patch

type kind struct {
	*source.Runtime
	objects git.Cache
}

// Setup adds the GitRepository controller.
func Setup(ctx context.Context, runtime *source.Runtime) error {
	k := &kind{Runtime: runtime}
	controller, err := source.NewController(ctx, runtime, func() *sourcev1.GitRepository { return new(sourcev1.GitRepository) }, k)
	if err != nil {
		return err
	}
	return k.watchIncludes(ctx, controller)
}

func (*kind) Timeout(repo *sourcev1.GitRepository) time.Duration {
	return source.TimeoutOf(repo.Spec.Timeout)
}

func (*kind) SetArtifact(repo *sourcev1.GitRepository, artifact *meta.Artifact) {
	repo.Status.Artifact = artifact
}

func (*kind) Stored(repo *sourcev1.GitRepository) (reason, message string) {
	return meta.SucceededReason, fmt.Sprintf("stored artifact for revision '%s'", repo.Status.Artifact.Revision)
}

func (k *kind) Resolve(ctx context.Context, repo *sourcev1.GitRepository, refs *refwatch.Reader) (source.Upstream, error) {
	settings, err := readSpec(&repo.Spec)
	if err != nil {
		return nil, err
	}
	return k.resolve(ctx, repo, refs, settings)
}

// Recall seeks the revision's commit wherever it now is. Only a tag's signature needs the tag.
func (k *kind) Recall(ctx context.Context, repo *sourcev1.GitRepository, refs *refwatch.Reader, revision string) (source.Upstream, error) {
	settings, err := readSpec(&repo.Spec)
	if err != nil {
		return nil, err
	}
	mode := verificationMode(repo.Spec.Verification)
	if mode == sourcev1.VerifyTagOrHEAD {
		// The revision does not say whether it names a tag. If no tag fits, the commit's own signature must do.
		if u, err := k.recall(ctx, repo, refs, settings, revision, true); err == nil {
			return u, nil
		}
	}
	return k.recall(ctx, repo, refs, settings, revision, checksTag(mode))
}

func (k *kind) recall(
	ctx context.Context, repo *sourcev1.GitRepository, refs *refwatch.Reader, settings settings, revision string, byTag bool,
) (_ source.Upstream, err error) {
	if settings.ref, err = git.RefFor(revision, byTag); err != nil {
		return nil, err
	}
	u, err := k.resolve(ctx, repo, refs, settings)
	if err == nil && settings.ref.SelectsTag() && u.Revision() != revision {
		u.Close()
		return nil, fmt.Errorf("the tag has moved: it is now %s", u.Revision())
	}
	return u, err
}

// resolve does everything local first, so that a fault in the spec costs the remote nothing.
func (k *kind) resolve(ctx context.Context, repo *sourcev1.GitRepository, refs *refwatch.Reader, settings settings) (source.Upstream, error) {
	var err error
	u := &upstream{kind: k, repo: repo, settings: settings}
	if u.verifier, err = readVerifier(repo.Spec.Verification, connect.SecretsIn(ctx, refs, repo.Namespace)); err != nil {
		return nil, err
	}
	if u.included, err = k.resolveIncludes(ctx, repo); err != nil {
		return nil, err
	}
	access, err := k.Connector.GitOptions(ctx, refs, repo, settings.url)
	if err != nil {
		return nil, err
	}
	u.remote = git.NewRemote(settings.url, access)
	if u.target, err = u.remote.Resolve(ctx, settings.ref); err != nil {
		u.Close()
		return nil, k.gitFault(err)
	}
	return u, nil
}

// gitFault classifies an error from the remote.
func (k *kind) gitFault(err error) error {
	reason := sourcev1.GitOperationFailedReason
	if errors.Is(err, git.ErrAuthentication) {
		reason = sourcev1.AuthenticationFailedReason
	}
	return source.FetchFault(reason, git.NameLimit(err, k.Limits))
}

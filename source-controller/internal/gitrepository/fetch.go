package gitrepository

import (
	"context"
	"fmt"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/git"
	"github.com/winchcd/winch/internal/tree"
	"github.com/winchcd/winch/source-controller/internal/source"
)

// upstream is a GitRepository whose ref has been resolved.
type upstream struct {
	kind     *kind
	repo     *sourcev1.GitRepository
	settings settings
	verifier verifier
	// included has one object, with an artifact, for each of spec.include.
	included []*sourcev1.GitRepository
	remote   *git.Remote
	target   git.Target

	// These are set by Fetch.
	snapshot *git.Snapshot
	files    *tree.Tree
}

func (u *upstream) Inputs() any {
	var digests []string
	for _, included := range u.included {
		digests = append(digests, included.Status.Artifact.Digest)
	}
	inputs := []any{
		u.settings.url.String(), u.target.String(), u.settings.selection, u.repo.Spec.Ignore,
		u.repo.Spec.Include, digests, u.verifier.mode, u.verifier.keyData,
	}
	if u.repo.Spec.KeepAllFiles {
		inputs = append(inputs, "keepAllFiles")
	}
	return inputs
}

func (u *upstream) Revision() string { return u.target.Revision() }

func (u *upstream) Fetch(ctx context.Context) (source.Content, error) {
	var err error
	if u.snapshot, err = u.kind.objects.Fetch(ctx, u.remote, string(u.repo.UID), u.target, u.kind.Limits); err != nil {
		return source.Content{}, u.kind.gitFault(err)
	}
	// Nothing that the commit says, such as where its submodules are, is acted on before this.
	log.FromContext(ctx).V(1).Info("Fetched", "revision", u.snapshot.Revision(), "objects", u.snapshot.Received())
	verified, err := u.verifier.verify(u.snapshot)
	if err != nil {
		return source.Content{}, err
	}
	if err := u.assemble(ctx); err != nil {
		return source.Content{}, err
	}
	return source.Content{
		Revision:     u.snapshot.Revision(),
		FileName:     u.snapshot.Commit() + ".tar.gz",
		Metadata:     u.Metadata(),
		Verified:     verified,
		Announcement: fmt.Sprintf("stored artifact for commit '%s'", u.snapshot.Subject()),
		Write:        u.files.WriteTarball,
	}, nil
}

// Metadata implements source.Describer.
func (u *upstream) Metadata() map[string]string {
	if u.snapshot == nil {
		return nil
	}
	return map[string]string{meta.CommitAuthorKey: u.snapshot.Author(), meta.CommitSubjectKey: u.snapshot.Subject()}
}

// assemble lays the includes over the commit's files, and then applies the ignore rules.
func (u *upstream) assemble(ctx context.Context) error {
	files, err := u.snapshot.Files(ctx, u.settings.selection)
	if err != nil {
		return u.kind.gitFault(err)
	}
	u.files = tree.New(u.kind.Limits)
	for _, file := range files {
		if err := u.files.Add(file.Path, file.Mode, file.Content); err != nil {
			return source.BuildFault(err)
		}
	}
	for i, included := range u.included {
		if err := u.kind.copyInclude(ctx, u.files, included, u.settings.copies[i]); err != nil {
			return err
		}
	}
	if u.repo.Spec.KeepAllFiles {
		return nil
	}
	if err := u.files.Ignore(ctx, ptr.Deref(u.repo.Spec.Ignore, "")); err != nil {
		return source.BuildFault(err)
	}
	return nil
}

func (u *upstream) Observe(map[string]string) {
	spec, status := &u.repo.Spec, &u.repo.Status
	status.ObservedIgnore, status.ObservedInclude = spec.Ignore, spec.Include
	status.ObservedRecurseSubmodules, status.ObservedSparseCheckout = spec.RecurseSubmodules, spec.SparseCheckout
	status.IncludedArtifacts, status.SourceVerificationMode = nil, nil
	for _, included := range u.included {
		status.IncludedArtifacts = append(status.IncludedArtifacts, *included.Status.Artifact)
	}
	if u.verifier.mode != "" {
		status.SourceVerificationMode = new(u.verifier.mode)
	}
}

func (u *upstream) Close() {
	u.remote.Close()
	if u.snapshot != nil {
		u.snapshot.Close()
	}
	if u.files != nil {
		u.files.Close()
	}
}

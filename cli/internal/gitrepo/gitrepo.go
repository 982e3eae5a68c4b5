// Package gitrepo reads and commits to one branch of a remote repository, without a checkout.
package gitrepo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/winchcd/winch/internal/bounds"
	"github.com/winchcd/winch/internal/git"
)

// attempts bounds the races that Update may lose.
const attempts = 5

// Repository is a branch, and who commits to it.
type Repository struct {
	URL                             git.URL
	Options                         git.Options
	Branch, AuthorName, AuthorEmail string
	// Signer is nil for unsigned commits.
	Signer *git.Signer
}

// Read shows visit the tip's files, whose content is readable while it runs.
// If the repository is empty or lacks the branch, there is no commit and there are no files.
func (r Repository) Read(ctx context.Context, visit func(commit string, files []git.File) error) error {
	return r.atTip(ctx, func(t tip) error { return visit(t.commit, t.files) })
}

// Update fetches the branch's tip (no files if the repository or the branch is
// new), asks for edits, commits and pushes without force. If someone pushed
// first, it asks again. Every edit may create its file, and edits that change
// nothing make no commit. It returns the tip afterwards.
func (r Repository) Update(ctx context.Context, message string, edit func(files []git.File) ([]git.Edit, error)) (commit string, pushed bool, err error) {
	for range attempts {
		err = r.atTip(ctx, func(t tip) error {
			commit = t.commit
			edits, err := edit(t.files)
			if err == nil {
				edits, err = changes(t.files, edits)
			}
			if err != nil || len(edits) == 0 {
				return err
			}
			made, err := t.newCommit(git.Draft{Edits: edits, Name: r.AuthorName, Email: r.AuthorEmail, Message: message, Signer: r.Signer})
			if err != nil {
				return err
			}
			// The commit is a child of the leased one, so this is always a fast-forward.
			if err := t.remote.Push(ctx, git.Push{Commit: made, Ref: "refs/heads/" + r.Branch, Lease: &t.commit}); err != nil {
				return err
			}
			commit, pushed = made.Hash(), true
			return nil
		})
		if !errors.Is(err, git.ErrStale) {
			break
		}
	}
	return commit, pushed, err
}

type tip struct {
	remote    *git.Remote
	commit    string
	files     []git.File
	newCommit func(git.Draft) (*git.Commit, error)
}

func (r Repository) atTip(ctx context.Context, use func(tip) error) error {
	if err := git.CheckRefName("refs/heads/" + r.Branch); err != nil {
		return err
	}
	remote := git.NewRemote(r.URL, r.Options)
	defer remote.Close()
	commit, err := remote.Tip(ctx, r.Branch)
	if err != nil {
		return err
	}
	if commit == "" {
		return use(tip{remote: remote, newCommit: git.FirstCommit})
	}
	target, err := remote.Resolve(ctx, git.Ref{Branch: r.Branch})
	if err != nil {
		return err
	}
	snapshot, err := remote.Fetch(ctx, target, bounds.Default)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	files, err := snapshot.Files(ctx, git.Selection{})
	if err != nil {
		return err
	}
	return use(tip{remote: remote, commit: snapshot.Commit(), files: files, newCommit: snapshot.NewCommit})
}

// changes keeps the edits that change something.
func changes(files []git.File, edits []git.Edit) ([]git.Edit, error) {
	var kept []git.Edit
	for _, edit := range edits {
		old, found, err := Content(files, edit.Path)
		if err != nil {
			return nil, err
		}
		if edit.Create = true; !found || !bytes.Equal(old, edit.Content) {
			kept = append(kept, edit)
		}
	}
	return kept, nil
}

// Content reads the regular file at a path, however often it was read before.
func Content(files []git.File, path string) (content []byte, found bool, err error) {
	i := slices.IndexFunc(files, func(f git.File) bool { return f.Path == path && !f.Mode.IsDir() })
	if i < 0 {
		return nil, false, nil
	}
	if content, err = io.ReadAll(io.NewSectionReader(files[i].Content, 0, files[i].Content.Size())); err != nil {
		return nil, true, fmt.Errorf("reading %s: %w", path, err)
	}
	return content, true, nil
}

package git

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"unicode"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/winchcd/winch/internal/text"
)

// maxLabel bounds a commit's author and subject, in bytes.
const maxLabel = 200

// Snapshot is one fetched commit. The caller must Close it.
type Snapshot struct {
	remote *Remote
	store  *store
	candidate
	head signedObject
	// tag is the zero value unless the commit was reached through an annotated tag.
	tag signedObject
	// release, if set, takes the store over at Close, provided that the files could be listed.
	release func()
	listed  bool
}

// Revision names the commit and how it was selected, as in "main@sha1:<hash>".
func (s *Snapshot) Revision() string { return s.revision() }

// Commit is the commit's hash.
func (s *Snapshot) Commit() string { return s.commit.String() }

// HasTag reports whether the commit was reached through an annotated tag.
func (s *Snapshot) HasTag() bool { return s.object != s.commit }

// Subject is the first line of the commit's message.
func (s *Snapshot) Subject() string {
	_, message, _ := strings.Cut(string(s.head.payload), "\n\n")
	subject, _, _ := strings.Cut(strings.TrimSpace(message), "\n")
	return label(subject)
}

// Author is the commit's author, as "Name <email>". It is the commit's own claim.
func (s *Snapshot) Author() string {
	who := s.head.person("author")
	if who == (object.Signature{}) {
		return ""
	}
	return label(who.String())
}

// label makes a commit's text safe for status and terminals: one short line of valid UTF-8.
func label(raw string) string { return text.Cut(strings.TrimSpace(printable(raw)), maxLabel) }

func oneLine(raw string) string { return strings.Join(strings.Fields(printable(raw)), " ") }

func printable(raw string) string {
	// Map turns each invalid byte into U+FFFD.
	return strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) || r == '\uFEFF' {
			return ' '
		}
		return r
	}, raw)
}

// Received is how many objects the server has sent for it.
func (s *Snapshot) Received() int { return s.store.received }

// Close frees the disk space, or returns it to the Cache. Files cannot be read afterwards.
func (s *Snapshot) Close() {
	if s.release != nil && s.listed {
		s.release()
	} else {
		s.store.close()
	}
}

// Fetch downloads the target, with as little history as the server allows.
func (r *Remote) Fetch(ctx context.Context, target Target, limits Limits) (*Snapshot, error) {
	objects, err := newStore(limits)
	if err != nil {
		return nil, err
	}
	snapshot, err := r.fetch(ctx, objects, target, plumbing.ZeroHash)
	if err != nil {
		objects.close()
		return nil, r.explain(ctx, "fetching", err)
	}
	return snapshot, nil
}

func (r *Remote) fetch(ctx context.Context, into *store, target Target, have plumbing.Hash) (*Snapshot, error) {
	if target.abbreviation != "" {
		commit, err := r.downloadAbbreviated(ctx, into, target.abbreviation)
		if err != nil {
			return nil, err
		}
		return r.snapshot(into, candidate{object: commit, commit: commit})
	}
	var err error
	switch first := target.candidates[0]; {
	case target.pinned && first.label != "":
		err = r.downloadFromBranch(ctx, into, first.commit, first.label)
	case target.pinned:
		err = r.downloadCommit(ctx, into, first.commit)
	default:
		request := packRequest{depth: 1, have: have}
		for _, c := range target.candidates {
			request.wants = append(request.wants, c.object)
		}
		err = r.download(ctx, into, request)
	}
	if err != nil {
		return nil, err
	}

	var newest *Snapshot
	for _, c := range target.candidates {
		snapshot, err := r.snapshot(into, c)
		if err != nil {
			return nil, err
		}
		if newest == nil || compareAge(snapshot, newest) >= 0 {
			newest = snapshot
		}
	}
	return newest, nil
}

func compareAge(a, b *Snapshot) int {
	return cmp.Or(
		a.head.person("committer").When.Compare(b.head.person("committer").When),
		a.tag.person("tagger").When.Compare(b.tag.person("tagger").When),
	)
}

func (r *Remote) snapshot(objects *store, c candidate) (*Snapshot, error) {
	s := &Snapshot{remote: r, store: objects, candidate: c}
	var err error
	// The tag itself says which commit it signs. The listing is only the server's word.
	if s.commit, err = objects.peel(c.object); err != nil {
		return nil, err
	}
	if s.commit != c.object {
		if s.tag, err = objects.tag(c.object); err != nil {
			return nil, err
		}
	}
	if s.head, err = objects.commit(s.commit); err != nil {
		return nil, err
	}
	r.parents[s.commit] = s.head.parents()
	return s, nil
}

// downloadCommit fetches a commit that any branch or tag may hold.
func (r *Remote) downloadCommit(ctx context.Context, into *store, commit plumbing.Hash) error {
	server, err := r.list(ctx)
	if err != nil {
		return err
	}
	if object, listed := server.refAt(commit); listed {
		return r.download(ctx, into, packRequest{wants: []plumbing.Hash{object}, depth: 1})
	}
	if server.servesAnyCommit() {
		if err := r.download(ctx, into, packRequest{wants: []plumbing.Hash{commit}, depth: 1}); err != nil {
			return fmt.Errorf("commit %s: %w", commit, err)
		}
		return nil
	}
	objects, commits := server.tips()
	found, err := r.downloadHistory(ctx, into, packRequest{wants: objects}, commits, commit)
	if err == nil && !found {
		err = fmt.Errorf("no branch or tag contains the commit %s", commit)
	}
	return err
}

// downloadFromBranch fetches a commit, provided that the branch contains it.
func (r *Remote) downloadFromBranch(ctx context.Context, into *store, commit plumbing.Hash, branch string) error {
	server, err := r.list(ctx)
	if err != nil {
		return err
	}
	tips, err := server.resolve(Ref{Branch: branch})
	if err != nil {
		return err
	}
	tip := tips[0].commit
	alone := packRequest{wants: []plumbing.Hash{commit}, depth: 1}
	if tip == commit {
		return r.download(ctx, into, alone)
	}
	history := packRequest{wants: []plumbing.Hash{tip}, commitsOnly: server.sendsBareHistory()}
	found, err := r.downloadHistory(ctx, into, history, history.wants, commit)
	switch {
	case err != nil:
		return err
	case !found:
		return fmt.Errorf("the branch %q does not contain the commit %s", branch, commit)
	case server.sendsBareHistory():
		return r.download(ctx, into, alone)
	}
	return nil
}

// sendsBareHistory reports whether history can be had without its files, and one commit's files afterwards.
func (l *listing) sendsBareHistory() bool { return l.can("filter") && l.servesAnyCommit() }

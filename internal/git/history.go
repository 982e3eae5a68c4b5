package git

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/pktline"
)

// searchDepths are the ever longer stretches of history in which a commit is sought. Zero means all.
var searchDepths = []int{2, 8, 64, 512, 0}

// Contains reports whether commit is tip or an ancestor of it. Unless it is
// tip, or the parent of a fetched tip, history is downloaded until it turns
// up: without files if the server allows, and to its end if the answer is no.
func (r *Remote) Contains(ctx context.Context, tip, commit string, limits Limits) (bool, error) {
	if !isHash(tip) || !isHash(commit) {
		return false, fmt.Errorf("%q and %q must be full hashes of commits", tip, commit)
	}
	found, err := r.contains(ctx, plumbing.NewHash(tip), plumbing.NewHash(commit), limits)
	if err != nil {
		return false, r.explain(ctx, "reading the history of", err)
	}
	return found, nil
}

func (r *Remote) contains(ctx context.Context, tip, commit plumbing.Hash, limits Limits) (bool, error) {
	if tip == commit || slices.Contains(r.parents[tip], commit) {
		return true, nil
	}
	found, err := r.searchHistory(ctx, tip, commit, limits)
	if _, refused := errors.AsType[*pktline.ErrorLine](err); refused || errors.Is(err, errServerSaid) {
		// Over SSH only a ref's current commit can be asked for, and the ref may have moved since the listing.
		r.listing = nil
		return r.searchHistory(ctx, tip, commit, limits)
	}
	return found, err
}

func (r *Remote) searchHistory(ctx context.Context, tip, commit plumbing.Hash, limits Limits) (bool, error) {
	server, err := r.list(ctx)
	if err != nil {
		return false, err
	}
	request := packRequest{wants: []plumbing.Hash{tip}, commitsOnly: server.can("filter")}
	if object, listed := server.refAt(tip); listed {
		request.wants[0] = object
	} else if !server.servesAnyCommit() {
		request.wants, _ = server.tips()
	}
	history, err := newStore(limits)
	if err != nil {
		return false, err
	}
	defer history.close()
	found, err := r.downloadHistory(ctx, history, request, []plumbing.Hash{tip}, commit)
	if err == nil && !history.has(tip, plumbing.CommitObject) {
		err = fmt.Errorf("no branch or tag contains the commit %s", tip)
	}
	return found, err
}

// downloadHistory deepens the request until the commit turns up in the history of the tips.
func (r *Remote) downloadHistory(ctx context.Context, into *store, request packRequest, tips []plumbing.Hash, commit plumbing.Hash) (bool, error) {
	if len(request.wants) == 0 {
		return false, nil
	}
	before := into.size
	for _, request.depth = range searchDepths {
		// Each attempt brings the last one's objects again.
		if err := into.truncate(before); err != nil {
			return false, err
		}
		if err := r.download(ctx, into, request); err != nil {
			return false, withHistory(err)
		}
		found, complete, err := into.search(tips, commit)
		if err != nil || found || complete {
			return found, err
		}
	}
	return false, nil
}

func withHistory(err error) error {
	if errors.Is(err, ErrTooLarge) || errors.Is(err, ErrTooManyFiles) {
		return fmt.Errorf("%w: %w", err, ErrWithHistory)
	}
	return err
}

// Beneath returns the newest commit of tip's history that is a merge, a root, or has another committer's address.
// After some hundreds of commits it gives up, and returns the one that it has reached.
func (r *Remote) Beneath(ctx context.Context, tip *Snapshot, committer string, limits Limits) (string, error) {
	history, err := newStore(limits)
	if err != nil {
		return "", err
	}
	defer history.close()
	at := tip.commit
	for _, depth := range searchDepths[:len(searchDepths)-1] {
		server, err := r.list(ctx)
		if err == nil {
			err = history.truncate(0)
		}
		if err == nil {
			err = r.download(ctx, history, packRequest{wants: []plumbing.Hash{tip.object}, depth: depth, commitsOnly: server.can("filter")})
		}
		if err != nil {
			return "", r.explain(ctx, "reading the history of", err)
		}
		for history.has(at, plumbing.CommitObject) {
			commit, err := history.commit(at)
			parent, several := commit.link("parent")
			if err != nil || several != nil || commit.person("committer").Email != committer {
				return at.String(), err
			}
			at = parent
		}
	}
	return at.String(), nil
}

// refAt returns the object of some ref that is at the commit.
func (l *listing) refAt(commit plumbing.Hash) (plumbing.Hash, bool) {
	for name, hash := range l.refs {
		if hash == commit {
			return l.refs[strings.TrimSuffix(name, peeledSuffix)], true
		}
	}
	return plumbing.ZeroHash, false
}

// tips returns the objects of the branches and tags, and their commits.
func (l *listing) tips() (objects, commits []plumbing.Hash) {
	seen := map[plumbing.Hash]bool{}
	for name := range l.refs {
		found, _ := l.find("", name)
		if !seen[found.object] && (strings.HasPrefix(name, branchPrefix) || strings.HasPrefix(name, tagPrefix)) {
			seen[found.object] = true
			objects, commits = append(objects, found.object), append(commits, found.commit)
		}
	}
	return objects, commits
}

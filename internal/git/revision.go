package git

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/go-git/go-git/v5/plumbing"
)

const headRef = "HEAD"

var abbreviatedHash = regexp.MustCompile(`^[0-9a-fA-F]{7,39}$`)

// resolveRevision tries a Ref's Revision as a name, as the start of a hash, and as a range, in that order.
func (l *listing) resolveRevision(revision, prefix string) (Target, error) {
	if len(l.refs) == 0 {
		return Target{}, errEmpty
	}
	named, err := l.named(revision)
	switch {
	case err != nil || named != nil:
		return Target{candidates: named}, err
	case revision == headRef:
		return Target{}, errors.New("its default branch does not exist: name a branch")
	case abbreviatedHash.MatchString(revision):
		return Target{abbreviation: strings.ToLower(revision)}, nil
	}
	// A plain version is a name. As a range, the branch "v2" would give way to some tag once it is deleted.
	_, notVersion := semver.NewVersion(revision)
	if _, notRange := semver.NewConstraint(revision); notRange == nil && notVersion != nil {
		tied, err := l.highestTags(revision, func(tag string) (string, bool) { return strings.CutPrefix(tag, prefix) })
		if err != nil && prefix != "" {
			err = fmt.Errorf("%w after the prefix %q", err, prefix)
		}
		return Target{candidates: tied}, err
	}
	if tag, found := l.find(tagPrefix, prefix+revision); found {
		return Target{candidates: []candidate{tag}}, nil
	}
	return Target{}, fmt.Errorf("there is no branch, tag or ref %q", revision)
}

// named returns the ref of that name, or nil.
func (l *listing) named(name string) ([]candidate, error) {
	if full, found := l.find("", name); found {
		return []candidate{full}, nil
	}
	branch, isBranch := l.find(branchPrefix, name)
	tag, isTag := l.find(tagPrefix, name)
	other, isOther := l.find("refs/", name)
	switch {
	case isBranch && isTag && branch.commit != tag.commit:
		// To prefer either would let whoever may push that kind of ref take over the other.
		return nil, fmt.Errorf("%q is a branch, and a tag at another commit: write %s%[1]s or %[3]s%[1]s", name, branchPrefix, tagPrefix)
	case isTag:
		return []candidate{tag}, nil
	case isBranch:
		return []candidate{branch}, nil
	case isOther:
		return []candidate{other}, nil
	}
	return nil, nil
}

// downloadAbbreviated fetches the one commit whose hash starts so. Only the whole history shows that there is no second.
func (r *Remote) downloadAbbreviated(ctx context.Context, into *store, start string) (commit plumbing.Hash, err error) {
	server, err := r.list(ctx)
	if err != nil {
		return commit, err
	}
	request := packRequest{commitsOnly: server.can("filter")}
	if request.wants, _ = server.tips(); len(request.wants) > 0 {
		if err := r.download(ctx, into, request); err != nil {
			return commit, withHistory(err)
		}
	}
	for hash, object := range into.objects {
		if object.kind != plumbing.CommitObject || !strings.HasPrefix(hash.String(), start) {
			continue
		}
		if !commit.IsZero() {
			return commit, fmt.Errorf("several commits start with %s: give the whole hash", start)
		}
		commit = hash
	}
	switch {
	case commit.IsZero():
		return commit, fmt.Errorf("there is no branch or tag %q, and none contains a commit that starts so", start)
	case !request.commitsOnly:
		return commit, nil
	}
	if err := into.truncate(0); err != nil {
		return commit, err
	}
	return commit, r.downloadCommit(ctx, into, commit)
}

package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/go-git/go-git/v5/plumbing"
)

const (
	branchPrefix = "refs/heads/"
	tagPrefix    = "refs/tags/"
	// defaultBranch is Flux's default, whatever the remote's HEAD says.
	defaultBranch = "master"
)

// threeComponents keeps out tags such as v1 and v1.2, which the semver library would complete.
var threeComponents = regexp.MustCompile(`^v?\d+\.\d+\.\d+`)

var errEmpty = errors.New("the repository is empty")

// Ref selects a commit. The first field that is set wins, except that Branch
// beside Commit demands that the branch contain the commit.
type Ref struct {
	Commit, Name, Tag, SemVer, Branch string
	// Revision stands in for all of those: the listing shows which it is. TagPrefix goes with it.
	Revision, TagPrefix string
}

// Validate reports faults that no remote could mend.
func (r Ref) Validate() error {
	switch {
	case r.Commit != "" && !isHash(r.Commit):
		return fmt.Errorf("commit %q is not a full hash of 40 hexadecimal digits", r.Commit)
	case r.Commit == "" && r.Name == "" && r.Tag == "" && r.SemVer != "":
		if _, err := semver.NewConstraint(r.SemVer); err != nil {
			return fmt.Errorf("semver %q is not a version range: %w", r.SemVer, err)
		}
	}
	return nil
}

// SelectsTag reports whether the commit is reached through a tag.
func (r Ref) SelectsTag() bool {
	if r.Commit != "" {
		return false
	}
	if r.Name != "" {
		return strings.HasPrefix(r.Name, tagPrefix)
	}
	return r.Tag != "" || r.SemVer != ""
}

// FollowedBranch is the branch whose tip is selected. It is empty for a commit, a tag or another ref.
func (r Ref) FollowedBranch() string {
	switch {
	case r.Commit != "" || r.Revision != "" || r.SelectsTag():
		return ""
	case r.Name == "":
		return cmp.Or(r.Branch, defaultBranch)
	case strings.HasPrefix(r.Name, branchPrefix):
		return strings.TrimSuffix(r.Name[len(branchPrefix):], peeledSuffix)
	}
	return ""
}

// RevisionAt is the revision that Resolve gives when the followed branch is at the commit.
func (r Ref) RevisionAt(commit string) string {
	c := candidate{commit: plumbing.NewHash(commit)}
	if branch := r.FollowedBranch(); branch != "" {
		c.label = cmp.Or(r.Name, branch)
	}
	return c.revision()
}

// RefFor returns the Ref that selects a revision's commit or, if byTag is set, the tag that it names.
func RefFor(revision string, byTag bool) (Ref, error) {
	// A ref's name may hold an @, but no colon.
	name, commit, _ := strings.Cut(revision, "sha1:")
	name = strings.TrimSuffix(name, "@")
	switch {
	case !isHash(commit):
		return Ref{}, fmt.Errorf("the revision %q names no Git commit", revision)
	case !byTag:
		return Ref{Commit: commit}, nil
	case name == "":
		return Ref{}, fmt.Errorf("the revision %q names no tag", revision)
	case strings.HasPrefix(name, tagPrefix):
		return Ref{Name: name}, nil
	}
	return Ref{Tag: name}, nil
}

// Target is what a Ref means at the moment.
type Target struct {
	// candidates has several entries only when tags tie for the highest
	// version. Their dates decide, and those are known after a fetch.
	candidates []candidate
	// pinned is set when the commit was named by its hash.
	pinned bool
	// abbreviation is the start of a commit's hash. There are no candidates then.
	abbreviation string
}

type candidate struct {
	// label precedes the commit in a revision. For a pinned commit it is the branch, if any.
	label string
	// object is an annotated tag, or else the commit again.
	object, commit plumbing.Hash
}

// String identifies the target: fetches of equal targets give equal results.
func (t Target) String() string {
	var parts []string
	for _, c := range t.candidates {
		parts = append(parts, c.revision()+" "+c.object.String())
	}
	return t.abbreviation + strings.Join(parts, " ")
}

// Revision is the revision that a fetch will give, or empty if only the fetch can tell.
func (t Target) Revision() string {
	if len(t.candidates) != 1 {
		return ""
	}
	return t.candidates[0].revision()
}

func (c candidate) revision() string {
	if c.label == "" {
		return "sha1:" + c.commit.String()
	}
	return c.label + "@sha1:" + c.commit.String()
}

// Resolve finds what the ref points at, from one listing. A pinned commit takes no request.
func (r *Remote) Resolve(ctx context.Context, ref Ref) (Target, error) {
	if err := ref.Validate(); err != nil {
		return Target{}, err
	}
	if isHash(ref.Revision) {
		ref = Ref{Commit: ref.Revision}
	}
	if ref.Commit != "" {
		commit := plumbing.NewHash(ref.Commit)
		return Target{pinned: true, candidates: []candidate{{label: ref.Branch, object: commit, commit: commit}}}, nil
	}
	server, err := r.list(ctx)
	if err != nil {
		return Target{}, r.explain(ctx, "listing", err)
	}
	var target Target
	if ref.Revision != "" {
		target, err = server.resolveRevision(ref.Revision, ref.TagPrefix)
	} else {
		target.candidates, err = server.resolve(ref)
	}
	if err != nil {
		return Target{}, fmt.Errorf("%s: %w", r.url, err)
	}
	return target, nil
}

// Tip is the branch's commit in the listing that Resolve uses, or empty if there is no such branch.
func (r *Remote) Tip(ctx context.Context, branch string) (string, error) {
	server, err := r.list(ctx)
	if err != nil {
		return "", r.explain(ctx, "listing", err)
	}
	if tip, found := server.refs[branchPrefix+branch]; found {
		return tip.String(), nil
	}
	return "", nil
}

func (l *listing) resolve(ref Ref) ([]candidate, error) {
	kind, prefix, label := "branch", branchPrefix, cmp.Or(ref.Branch, defaultBranch)
	switch {
	case len(l.refs) == 0:
		return nil, errEmpty
	case ref.Name != "":
		kind, prefix, label = "ref", "", ref.Name
	case ref.Tag != "":
		kind, prefix, label = "tag", tagPrefix, ref.Tag
	case ref.SemVer != "":
		return l.highestTags(ref.SemVer, func(tag string) (string, bool) { return tag, threeComponents.MatchString(tag) })
	}
	found, ok := l.find(prefix, label)
	if !ok && ref == (Ref{}) {
		return nil, fmt.Errorf("there is no branch %q, which is followed when no ref is given", label)
	}
	if !ok {
		return nil, fmt.Errorf("there is no %s %q", kind, label)
	}
	return []candidate{found}, nil
}

func (l *listing) find(prefix, label string) (candidate, bool) {
	name := strings.TrimSuffix(prefix+label, peeledSuffix)
	object, ok := l.refs[name]
	return candidate{label: label, object: object, commit: cmp.Or(l.refs[name+peeledSuffix], object)}, ok
}

// highestTags takes from versionOf whether a tag counts, and which part of it is the version.
func (l *listing) highestTags(versionRange string, versionOf func(tag string) (string, bool)) ([]candidate, error) {
	constraint, err := semver.NewConstraint(versionRange)
	if err != nil {
		return nil, err
	}
	var highest *semver.Version
	var tied []candidate
	for name := range l.refs {
		tag, isTag := strings.CutPrefix(name, tagPrefix)
		text, counts := versionOf(tag)
		if !isTag || !counts {
			continue
		}
		version, err := semver.NewVersion(text)
		if err != nil || !constraint.Check(version) {
			continue
		}
		if highest == nil || version.GreaterThan(highest) {
			highest, tied = version, nil
		}
		if version.Equal(highest) {
			found, _ := l.find(tagPrefix, tag)
			tied = append(tied, found)
		}
	}
	if highest == nil {
		return nil, fmt.Errorf("no tag matches the semver range %q", versionRange)
	}
	slices.SortFunc(tied, func(a, b candidate) int { return strings.Compare(a.label, b.label) })
	return tied, nil
}

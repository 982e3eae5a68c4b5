package validate

import (
	"context"
	"net/url"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/connect"
	"github.com/winchcd/winch/internal/git"
	"github.com/winchcd/winch/internal/workcopy"
)

// checkout is what Git knows of the repository.
type checkout struct {
	// remotes are as repositoryOf gives them.
	remotes []string
	// branches are those that the working copy may stand for: its own, and the one that it would be merged into.
	branches []string
}

// readCheckout finds nothing without git, or if root is not the top of a checkout.
func readCheckout(ctx context.Context, root string) (c checkout) {
	if workcopy.EnclosingCheckout(root) != root {
		return c
	}
	ask := func(args ...string) []string {
		cmd := exec.CommandContext(ctx, "git", args...)
		cmd.Dir = root
		answer, _ := cmd.Output()
		return strings.Fields(string(answer))
	}
	for _, word := range ask("config", "--get-regexp", `^remote\..*\.url$`) {
		if repository := repositoryOf(word); repository != "" {
			c.remotes = append(c.remotes, repository)
		}
	}
	// A CI job's checkout seldom knows the remote's default branch.
	c.branches = []string{"main", "master"}
	if head := ask("symbolic-ref", "-q", "refs/remotes/origin/HEAD"); len(head) == 1 {
		c.branches = []string{strings.TrimPrefix(head[0], "refs/remotes/origin/")}
	}
	c.branches = append(c.branches, ask("branch", "--show-current")...)
	return c
}

var scpAddress = regexp.MustCompile(`^(?:[^@/:]+@)?([^@/:]+):(.*)$`)

// repositoryOf gives the same text for a repository's SSH and HTTPS addresses, and "" for what is no address.
func repositoryOf(address string) string {
	var host, name string
	if parsed, err := url.Parse(address); err == nil && parsed.Host != "" {
		host, name = parsed.Hostname(), parsed.Path
	} else if parts := scpAddress.FindStringSubmatch(address); parts != nil && !strings.Contains(address, "://") {
		host, name = parts[1], parts[2]
	} else {
		return ""
	}
	return strings.ToLower(host + "/" + strings.TrimSuffix(strings.Trim(name, "/"), ".git"))
}

// addressOf returns a GitRepository's repository and ref. Equal refs select the same commit.
func addressOf(o *object) (string, git.Ref) {
	var spec sourcev1.GitRepositorySpec
	o.decodeSpec(&spec)
	ref := connect.SelectedRef(&spec)
	if branch := ref.FollowedBranch(); branch != "" {
		ref = git.Ref{Branch: branch}
	}
	return repositoryOf(spec.URL), ref
}

// whyForeign returns "" if a GitRepository serves the working copy. synced is the one of gotk-sync.yaml, or nil.
func (c checkout) whyForeign(o, synced *object) string {
	const otherRef = "follows another ref of this repository"
	repository, ref := addressOf(o)
	isRemote := slices.Contains(c.remotes, repository)
	if synced != nil {
		switch own, ownRef := addressOf(synced); {
		case o.key == synced.key, (isRemote || repository == own && own != "") && ref == ownRef:
			return ""
		case isRemote || repository == own:
			return otherRef
		}
	}
	switch {
	case !isRemote:
		return "is another repository"
	case !slices.Contains(c.branches, ref.Branch):
		return otherRef
	}
	return ""
}

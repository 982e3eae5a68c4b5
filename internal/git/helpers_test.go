package git_test

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/winchcd/winch/internal/git"
	"github.com/winchcd/winch/internal/gitserver"
)

type files = map[string]string

var (
	roomy      = git.Limits{Size: 1 << 30, Files: 200_000}
	mainBranch = git.Ref{Branch: gitserver.DefaultBranch}
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got the error %v, want one with %q", err, part)
	}
}

func startServer(t *testing.T, options gitserver.Options) *gitserver.Server {
	t.Helper()
	server, err := gitserver.Start(options)
	check(t, err)
	t.Cleanup(func() { check(t, server.Close()) })
	return server
}

// repo is a served repository whose helpers fail the test.
type repo struct {
	*gitserver.Repo
	t *testing.T
}

func newRepo(t *testing.T, server *gitserver.Server, name string) repo {
	t.Helper()
	r, err := server.NewRepo(name)
	check(t, err)
	return repo{r, t}
}

func (r repo) publish(content files) string {
	r.t.Helper()
	commit, err := r.Publish("change", content)
	check(r.t, err)
	return commit
}

func (r repo) git(args ...string) string { return r.gitWith("", args...) }

func (r repo) gitWith(input string, args ...string) string {
	r.t.Helper()
	out, err := r.GitWithInput(input, args...)
	check(r.t, err)
	return out
}

func (r repo) configure(settings ...string) {
	r.t.Helper()
	for _, setting := range settings {
		_, err := r.BareGit("config", setting, "true")
		check(r.t, err)
	}
}

// publishTree makes main a commit of the tree, which need not be one that git would write.
func (r repo) publishTree(tree string) {
	r.t.Helper()
	r.git("update-ref", "refs/heads/main", r.git("commit-tree", "-m", "crafted", tree))
	check(r.t, r.Push())
}

// request is a whole operation. Its zero fields mean the main branch, no Secret and roomy limits.
type request struct {
	url       string
	secret    files
	ref       *git.Ref
	selection git.Selection
	limits    git.Limits
	// cache, if set, is used for owner.
	cache *git.Cache
	owner string
}

type response struct {
	revision string
	received int
	// files leaves out directories.
	files files
}

func (r request) run(ctx context.Context) (response, error) {
	u, err := git.ParseURL(r.url)
	if err != nil {
		return response{}, err
	}
	credentials, err := git.ReadCredentials(u, secretData(r.secret))
	if err != nil {
		return response{}, err
	}
	if r.ref == nil {
		r.ref = &mainBranch
	}
	if r.limits == (git.Limits{}) {
		r.limits = roomy
	}
	remote := git.NewRemote(u, git.Options{Credentials: credentials})
	defer remote.Close()
	target, err := remote.Resolve(ctx, *r.ref)
	if err != nil {
		return response{}, err
	}
	var snapshot *git.Snapshot
	if r.cache == nil {
		snapshot, err = remote.Fetch(ctx, target, r.limits)
	} else {
		snapshot, err = r.cache.Fetch(ctx, remote, r.owner, target, r.limits)
	}
	if err != nil {
		return response{}, err
	}
	defer snapshot.Close()
	list, err := snapshot.Files(ctx, r.selection)
	got := response{revision: snapshot.Revision(), received: snapshot.Received(), files: files{}}
	for _, file := range list {
		if !file.Mode.IsDir() {
			content, err := io.ReadAll(file.Content)
			if err != nil {
				return response{}, err
			}
			got.files[file.Path] = string(content)
		}
	}
	return got, err
}

func (r request) wantFiles(t *testing.T, want files) response {
	t.Helper()
	got, err := r.run(t.Context())
	check(t, err)
	if diff := cmp.Diff(want, got.files); diff != "" {
		t.Fatalf("files (-want +got):\n%s", diff)
	}
	return got
}

func (r request) wantError(t *testing.T, part string) error {
	t.Helper()
	_, err := r.run(t.Context())
	wantError(t, err, part)
	return err
}

func deployKey(t *testing.T, server *gitserver.Server) files {
	t.Helper()
	key, err := server.NewDeployKey(gitserver.ReadOnly)
	check(t, err)
	return files{"identity": string(key), "known_hosts": string(server.KnownHosts)}
}

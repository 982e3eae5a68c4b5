package git_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/winchcd/winch/internal/git"
	"github.com/winchcd/winch/internal/giteaserver"
	"github.com/winchcd/winch/internal/gitserver"
)

const manyFiles = 600

// largeTree has files that are long enough for an edit to be sent as a delta.
func largeTree() files {
	tree := files{}
	for i := range manyFiles {
		tree[fmt.Sprintf("dir%d/file%d", i%10, i)] = strings.Repeat(fmt.Sprintln("line of", i), 40)
	}
	return tree
}

func (r request) wantWhole(t *testing.T, why string, tree files) {
	t.Helper()
	if got := r.wantFiles(t, tree); got.received < manyFiles-1 {
		t.Errorf("%s: %d objects were sent, want all", why, got.received)
	}
}

func (r request) wantChanges(t *testing.T, why string, tree files) {
	t.Helper()
	if got := r.wantFiles(t, tree); got.received > 10 {
		t.Errorf("%s: %d objects were sent, want only those that changed", why, got.received)
	}
}

func TestALaterFetchIsSentOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	server := startServer(t, gitserver.Options{SSH: true})
	for _, transport := range []string{"http", "ssh"} {
		r, tree := newRepo(t, server, transport), largeTree()
		fetch := request{url: r.URL, cache: &git.Cache{}, owner: "a"}
		if transport == "ssh" {
			fetch.url, fetch.secret = r.SSHURL, deployKey(t, server)
		}
		first := r.publish(tree)
		fetch.wantWhole(t, "the first fetch", tree)
		fetch.wantChanges(t, "the same commit", tree)

		tree["dir1/file1"] += "more"
		r.publish(tree)
		r.git("rm", "--quiet", "dir2/file2")
		delete(tree, "dir2/file2")
		tree["new/file"] = "new"
		r.publish(tree)
		fetch.wantChanges(t, "two commits later", tree)

		stranger := fetch
		stranger.owner = "b"
		stranger.wantWhole(t, "another owner", tree)

		r.git("reset", "--quiet", "--hard", first)
		check(t, r.Push())
		fetch.wantChanges(t, "a push backwards", largeTree())

		r.git("commit", "--quiet", "--amend", "-m", "Rewritten")
		check(t, r.Push())
		r.served("reflog", "expire", "--expire=now", "--all")
		r.served("gc", "--quiet", "--prune=now")
		fetch.wantWhole(t, "a server that has lost the last commit", largeTree())
	}
}

func TestAServerThatSendsTooLittleOrRefusesIsAskedForEverything(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"refuses", "too little"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			tree, skipped := largeTree(), make(chan [2]string, 1)
			server := startServer(t, gitserver.Options{Middleware: func(next http.Handler) http.Handler {
				return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					body, _ := io.ReadAll(r.Body)
					if strings.HasSuffix(r.URL.Path, "/git-upload-pack") && bytes.Contains(body, []byte("have ")) {
						commits := <-skipped
						if fault == "refuses" {
							http.Error(w, "no", http.StatusBadRequest)
							return
						}
						// The client is taken to have a commit that it never saw.
						body = bytes.ReplaceAll(body, []byte(commits[0]), []byte(commits[1]))
						w = renaming{w, commits[1], commits[0]}
					}
					r.Body = io.NopCloser(bytes.NewReader(body))
					next.ServeHTTP(w, r)
				})
			}})
			r := newRepo(t, server, "apps")
			fetch := request{url: r.URL, cache: &git.Cache{}}
			first := r.publish(tree)
			fetch.wantWhole(t, "the first fetch", tree)
			tree["unseen/file"] = "1"
			skipped <- [2]string{first, r.publish(tree)}
			tree["last"] = "1"
			r.publish(tree)
			fetch.wantWhole(t, fault, tree)
			if len(skipped) > 0 {
				t.Error("the changes were never asked for")
			}
		})
	}
}

type renaming struct {
	http.ResponseWriter
	from, to string
}

func (w renaming) Write(p []byte) (int, error) {
	return w.ResponseWriter.Write(bytes.ReplaceAll(p, []byte("ACK "+w.from), []byte("ACK "+w.to)))
}

func TestAFetchNearTheLimitIsNotCached(t *testing.T) {
	t.Parallel()
	r, tree := newRepo(t, startServer(t, gitserver.Options{}), "apps"), largeTree()
	r.publish(tree)
	fetch := request{url: r.URL, cache: &git.Cache{}, limits: git.Limits{Size: 1 << 20, Files: manyFiles}}
	fetch.wantWhole(t, "the first fetch", tree)
	fetch.wantWhole(t, "the second", tree)
}

func TestGiteaSendsOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	server, err := giteaserver.Start(t.Context())
	check(t, err)
	defer server.Stop()
	r, err := server.CreateRepo(t.Context(), "fleet")
	check(t, err)
	tree := largeTree()
	_, err = r.Push(t.Context(), "First", tree)
	check(t, err)
	fetch := request{url: withUser(r.URL, server.Token), cache: &git.Cache{}}
	fetch.wantWhole(t, "the first fetch", tree)
	tree["dir1/file1"] += "more"
	_, err = r.Push(t.Context(), "Second", tree)
	check(t, err)
	fetch.wantChanges(t, "the second", tree)
}

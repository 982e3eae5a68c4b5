package git_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/winchcd/winch/internal/git"
	"github.com/winchcd/winch/internal/gitserver"
)

var withLinks = git.Selection{Links: true}

// publishLinks makes main hold only these files and links.
func (r repo) publishLinks(content, links files) {
	r.t.Helper()
	r.git("read-tree", "--empty")
	for mode, entries := range map[string]files{"100644": content, "120000": links} {
		for name, text := range entries {
			r.git("update-index", "--add", "--cacheinfo", mode+","+r.gitWith(text, "hash-object", "-w", "--stdin")+","+name)
		}
	}
	r.publishTree(r.git("write-tree"))
}

func TestLinksBecomeCopies(t *testing.T) {
	t.Parallel()
	r := newRepo(t, startServer(t, gitserver.Options{}), "links")
	r.publishLinks(files{"base/deep/a": "1", "base/b é": "2"}, files{
		"app/file": "../base/b é", "app/folder": "../base/deep/", "base/deep/nested": "../b é", "app/chain": "./file",
		// The parent of a link's target is not that of the link.
		"app/physical": "folder/../b é",
		"app/dangling": "gone", "app/through-a-file": "file/x", "app/ping": "pong", "app/pong": "ping",
	})
	request{url: r.URL, selection: withLinks}.wantFiles(t, files{
		"base/deep/a": "1", "base/b é": "2", "base/deep/nested": "2",
		"app/file": "2", "app/chain": "2", "app/physical": "2", "app/folder/a": "1", "app/folder/nested": "2",
	})
}

func TestAPathTakesOneLoopOfLinks(t *testing.T) {
	t.Parallel()
	r := newRepo(t, startServer(t, gitserver.Options{}), "loops")
	r.publishLinks(files{"a/1": "1", "top": "t"}, files{"a/root": ".."})
	request{url: r.URL, selection: withLinks}.wantFiles(t, files{"a/1": "1", "top": "t", "a/root/top": "t", "a/root/a/1": "1"})
	r.publishLinks(files{"a/1": "1", "b/2": "2"}, files{"a/b": "../b", "b/a": "../a"})
	request{url: r.URL, selection: withLinks}.wantFiles(t, files{"a/1": "1", "b/2": "2", "a/b/2": "2", "a/b/a/1": "1", "b/a/1": "1", "b/a/b/2": "2"})
}

func TestALinkOutOfTheRepositoryFailsTheFetch(t *testing.T) {
	t.Parallel()
	r := newRepo(t, startServer(t, gitserver.Options{}), "outside")
	for _, target := range []string{"/nowhere/a", "../../a", "up/../a", "gone/../../../a"} {
		r.publishLinks(oneFile, files{"app/out": target, "app/up": ".."})
		_ = request{url: r.URL, selection: withLinks}.wantError(t, fmt.Sprintf(`"app/out" points at %q, which is outside the repository`, target))
	}
}

func TestCopiesCountAgainstTheLimits(t *testing.T) {
	t.Parallel()
	r := newRepo(t, startServer(t, gitserver.Options{}), "doubling")
	links := files{}
	for level := 1; level <= 12; level++ {
		links[fmt.Sprintf("%d/a", level)], links[fmt.Sprintf("%d/b", level)] = fmt.Sprint("../", level-1), fmt.Sprint("../", level-1)
	}
	r.publishLinks(files{"0/file": noise(1, 1000)}, links)
	for want, limits := range map[error]git.Limits{git.ErrTooLarge: {Size: 1 << 20, Files: 1 << 20}, git.ErrTooManyFiles: {Size: 1 << 30, Files: 1000}} {
		if err := (request{url: r.URL, selection: withLinks, limits: limits}).wantError(t, "following the symbolic link"); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

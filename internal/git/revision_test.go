package git_test

import (
	"crypto/sha1"
	"fmt"
	"strings"
	"testing"

	"github.com/winchcd/winch/internal/git"
	"github.com/winchcd/winch/internal/gitserver"
)

func TestARevisionIsANameBeforeItIsAHashOrARange(t *testing.T) {
	t.Parallel()
	r := newRepo(t, startServer(t, gitserver.Options{}), "revisions")
	at := files{}
	for i, tag := range []string{"v1.0.0", "v1.2", "v2.0.0", "web/v1.5.0", "web/v1.6.0", "web/v3.0.0", "both"} {
		at[tag] = r.publish(files{"at": tag})
		check(t, r.Tag(tag, map[bool]string{true: "annotated"}[i%2 == 0]))
	}
	hashLike := at["v2.0.0"][:8]
	for _, branch := range []string{"2.x", hashLike, "both", "v1.0.0"} {
		r.git("branch", branch, at["v1.0.0"])
	}
	r.git("push", "origin", at["v1.2"]+":refs/pull/1/head")
	check(t, r.Push())

	for _, c := range []struct{ revision, prefix, label, at string }{
		{"HEAD", "", "HEAD@", "both"},
		{"main", "web/", "main@", "both"},
		{"v2.0.0", "", "v2.0.0@", "v2.0.0"},
		{"v1.0.0", "", "v1.0.0@", "v1.0.0"},
		{"refs/heads/both", "", "refs/heads/both@", "v1.0.0"},
		{"refs/tags/both", "", "refs/tags/both@", "both"},
		{"pull/1/head", "", "pull/1/head@", "v1.2"},
		{"2.x", "", "2.x@", "v1.0.0"},
		{"2.*", "", "v2.0.0@", "v2.0.0"},
		{"1.x", "", "v1.2@", "v1.2"},
		{"1.x", "web/", "web/v1.6.0@", "web/v1.6.0"},
		{"v1.5.0", "web/", "web/v1.5.0@", "web/v1.5.0"},
		{hashLike, "", hashLike + "@", "v1.0.0"},
		{strings.ToUpper(at["v2.0.0"][:9]), "", "", "v2.0.0"},
		{at["v1.2"], "", "", "v1.2"},
	} {
		before := r.Counts()
		got := request{url: r.URL, ref: &git.Ref{Revision: c.revision, TagPrefix: c.prefix}}.wantFiles(t, files{"at": c.at})
		if want := c.label + "sha1:" + at[c.at]; got.revision != want {
			t.Errorf("%+v: revision %s, want %s", c, got.revision, want)
		}
		if after := r.Counts(); after.Listings != before.Listings+1 || after.Fetches != before.Fetches+1 {
			t.Errorf("%+v: counts went from %+v to %+v", c, before, after)
		}
	}
	for revision, want := range (files{
		"both":         "write refs/heads/both or refs/tags/both",
		"v2":           `there is no branch, tag or ref "v2"`,
		"gone":         `there is no branch, tag or ref "gone"`,
		"9.x":          `no tag matches the semver range "9.x"`,
		"000000000000": "none contains a commit that starts so",
	}) {
		_ = request{url: r.URL, ref: &git.Ref{Revision: revision}}.wantError(t, want)
	}
	_, err := r.BareGit("symbolic-ref", "HEAD", "refs/heads/gone")
	check(t, err)
	_ = request{url: r.URL, ref: &git.Ref{Revision: "HEAD"}}.wantError(t, "default branch does not exist")
}

func TestTheStartOfAHashMustFitOneCommit(t *testing.T) {
	t.Parallel()
	server := startServer(t, gitserver.Options{SSH: true})
	r := newRepo(t, server, "twins")
	r.publish(oneFile)
	tree := r.git("rev-parse", "HEAD^{tree}")
	// Seven digits repeat within some twenty thousand tries.
	var twins []string
	for i, seen := 0, (files{}); twins == nil; i++ {
		text := fmt.Sprintf("tree %s\nauthor a <a@example.com> 1 +0000\ncommitter a <a@example.com> 1 +0000\n\n%d\n", tree, i)
		start := fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "commit %d\x00%s", len(text), text)))[:7]
		if seen[start] != "" {
			twins = []string{seen[start], text}
		}
		seen[start] = text
	}
	for i, text := range twins {
		twins[i] = r.gitWith(text, "hash-object", "-w", "-t", "commit", "--stdin")
		r.git("branch", fmt.Sprint("twin", i), r.git("commit-tree", "-p", twins[i], "-m", "on top", tree))
	}
	check(t, r.Push())

	secret := deployKey(t, server)
	for _, setting := range []string{"core.bare", "uploadpack.allowFilter", "uploadpack.allowReachableSHA1InWant"} {
		r.configure(setting)
		for _, url := range []string{r.URL, r.SSHURL} {
			_ = request{url: url, secret: secret, ref: &git.Ref{Revision: twins[0][:7]}}.wantError(t, "several commits start with")
			if got := (request{url: url, secret: secret, ref: &git.Ref{Revision: twins[1][:16]}}).wantFiles(t, oneFile); got.revision != "sha1:"+twins[1] {
				t.Errorf("with %s, the revision is %s", setting, got.revision)
			}
		}
	}
}

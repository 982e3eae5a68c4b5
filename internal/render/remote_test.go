package render

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/winchcd/winch/internal/gitserver"
	"github.com/winchcd/winch/internal/render/sopstest"
	"github.com/winchcd/winch/internal/text/texttest"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func publish(t *testing.T, files tree) *gitserver.Repo {
	t.Helper()
	server, err := gitserver.Start(gitserver.Options{})
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	repo, err := server.NewRepo("org/base")
	must(t, err)
	_, err = repo.Publish("Start", files)
	must(t, err)
	return repo
}

func TestEveryURLIsARemoteBase(t *testing.T) {
	t.Parallel()
	r := newRenderer(t, Options{NoRemoteBases: true})
	host := sopstest.Tripwire(t)
	for _, kustomization := range []string{
		"resources: [URL]", "bases: [URL]", "components: [URL]", "crds: [URL]", "configurations: [URL]",
		"generators: [URL]", "transformers: [URL]", "validators: [URL]", "openapi: {path: URL}",
		"patches: [{path: URL}]", "patchesStrategicMerge: [URL]", "replacements: [{path: URL}]",
		"patchesJson6902: [{path: URL, target: {name: a}}]",
		"configMapGenerator: [{name: a, files: [k=URL]}]", "secretGenerator: [{name: a, envs: [URL]}]",
		"generators: ['{apiVersion: builtin, kind: ConfigMapGenerator, metadata: {name: a}, files: [k=URL]}']",
		"resources: ['git::URL']", "resources: ['ssh://git@" + host + "/org/repo']", "components: ['git@127.0.0.1:org/repo']",
	} {
		t.Run(kustomization, func(t *testing.T) {
			_, err := fromScratch(t, r, tree{
				"app/kustomization.yaml":  "resources: [../deep]",
				"deep/kustomization.yaml": strings.ReplaceAll(kustomization, "URL", "HTTP://"+host+"/org/repo"),
			}, Request{Path: "app"})
			wantError(t, err, "127.0.0.1", "--no-remote-bases")
		})
	}
}

func TestRemoteFilesAreFetchedEveryTime(t *testing.T) {
	t.Parallel()
	var content atomic.Value
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/moved" {
			http.Redirect(w, r, "/file", http.StatusFound)
			return
		}
		_, _ = w.Write([]byte(content.Load().(string)))
	})
	source := tree{"kustomization.yaml": "resources: [" + url + "/moved]"}.source(t)
	for _, name := range []string{"first", "second"} {
		content.Store(texttest.PowerShell(configMap("a", "x") + "---\n" + configMap(name, "x")))
		result, err := shared.Render(t.Context(), t.Name(), source, Request{})
		must(t, err)
		wantEqual(t, names(result), []string{"a", name})
	}

	_, err := newRenderer(t, Options{MaxFileSize: 100}).Render(t.Context(), "", source, Request{})
	wantError(t, err, "/moved", "--max-manifest-size")
}

func TestRemoteGitBase(t *testing.T) {
	scratch := t.TempDir()
	repo := publish(t, withBase(tree{"overlay/kustomization.yaml": "resources: [../base]\nnamePrefix: r-\n"}))
	files := tree{"kustomization.yaml": "resources: ['" + repo.URL + "//overlay?ref=main']\nnamespace: prod\n"}
	want, source := realBuild(t, files, "."), files.source(t)

	// The controller's Git settings would send the clone elsewhere.
	t.Setenv("GIT_CONFIG_COUNT", "1")
	t.Setenv("GIT_CONFIG_KEY_0", "http.proxy")
	t.Setenv("GIT_CONFIG_VALUE_0", sopstest.Tripwire(t))
	t.Setenv("TMPDIR", scratch)
	r := newRenderer(t, Options{})
	for range 2 {
		result, err := r.Render(t.Context(), "key", source, Request{})
		must(t, err)
		wantEqual(t, asYAML(t, result), want)
		wantEqual(t, result.Reused, false)
	}
	left, err := os.ReadDir(scratch)
	must(t, err)
	wantEqual(t, len(left), 0)

	t.Setenv("PATH", "")
	_, err = r.Render(t.Context(), "key", source, Request{})
	wantError(t, err, repo.URL, "needs the git program")
}

func TestRemoteBasesCannotReadLocalFiles(t *testing.T) {
	t.Parallel()
	private := tree{"kustomization.yaml": "resources: [a.yaml]", "a.yaml": configMap("private", "x")}.write(t)
	local := publish(t, tree{"kustomization.yaml": "resources: [a.yaml]", "a.yaml": configMap("local", "x")})
	repo := publish(t, tree{
		"link/kustomization.yaml":     "resources: [a.yaml]",
		"absolute/kustomization.yaml": "configMapGenerator: [{name: a, files: [" + private + "/a.yaml]}]",
		"up/kustomization.yaml":       "resources: [" + strings.Repeat("../", 20) + private[1:] + "/a.yaml]",
		"nested/kustomization.yaml":   "resources: ['file://" + local.BareDir + "']",
	})
	must(t, os.Symlink(filepath.Join(private, "a.yaml"), filepath.Join(repo.Dir, "link/a.yaml")))
	must(t, os.Symlink(private, filepath.Join(repo.Dir, "folder")))
	_, err := repo.Publish("Add links", nil)
	must(t, err)
	head, err := local.Git("rev-parse", "HEAD")
	must(t, err)
	withSubmodule := publish(t, tree{
		"kustomization.yaml": "resources: [sub]",
		".gitmodules":        "[submodule \"sub\"]\npath = sub\nurl = " + local.BareDir + "\n",
	})
	for _, args := range [][]string{{"update-index", "--add", "--cacheinfo", "160000," + strings.TrimSpace(head) + ",sub"}, {"commit", "-m", "Add"}} {
		_, err = withSubmodule.Git(args...)
		must(t, err)
	}
	must(t, withSubmodule.Push())

	for base, want := range map[string]string{
		repo.URL + "//link":                      "escapes",
		repo.URL + "//folder":                    "escapes",
		repo.URL + "//absolute":                  "outside the source",
		repo.URL + "//up":                        "outside the source",
		repo.URL + "//nested":                    "file: URL",
		repo.URL + "?ref=--help":                 "for an option",
		withSubmodule.URL:                        "transport 'file' not allowed",
		"file://" + local.BareDir:                "file: URL",
		"git::FILE://" + local.BareDir:           "file: URL",
		"ssh://" + sopstest.Tripwire(t) + "/o/r": "no SSH key",
	} {
		_, err := fromScratch(t, shared, tree{"kustomization.yaml": "resources: ['" + base + "']"}, Request{})
		wantError(t, err, want)
	}
}

func TestRemoteErrorsShowNoPassword(t *testing.T) {
	t.Parallel()
	url := strings.Replace(serve(t, http.NotFound), "://", "://user:"+password+"@", 1)
	for _, base := range []string{url + "/file", url + "/org/repo//dir"} {
		_, err := fromScratch(t, shared, tree{"kustomization.yaml": "resources: ['" + base + "']"}, Request{})
		wantError(t, err, "127.0.0.1")
		wantNoLeak(t, err, password)
	}
}

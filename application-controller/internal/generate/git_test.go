package generate

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/winchcd/winch/internal/gitserver"
	"github.com/winchcd/winch/internal/text/texttest"
)

func filesOf(patterns string) string { return "{git: {repoURL: repo, files: [" + patterns + "]}}" }

// Covers ApplicationSet: spec.generators[].git.repoURL, spec.generators[].git.revision, spec.generators[].git.directories[].path
// Covers ApplicationSet: spec.generators[].git.directories[].exclude, spec.generators[].git.pathParamPrefix, spec.generators[].git.values
func TestDirectories(t *testing.T) {
	w := newWorld(t)
	w.repositories = map[string]files{"other@v1": {
		"apps/My_Shop é/a": "", "apps/f/a": "", "apps/g/deep/a": "", "apps/.hidden/deep/a": "", "apps/file": "", ".github/workflows/a": "", "docs/a": "",
	}}
	generator := func(patterns, more string) string {
		return "{git: {repoURL: other, revision: v1, directories: [" + patterns + "], " + more + "}}"
	}
	for patterns, want := range map[string][]string{
		`{path: "*"}`:                      {"apps", "docs"},
		`{path: "apps/*"}, {path: apps/f}`: {"apps/My_Shop é", "apps/f", "apps/g"},
		`{path: "*/*/*"}`:                  {"apps/g/deep"},
		`{path: "apps/[fg]", exclude: true}, {path: "apps/*"}`: {"apps/My_Shop é"},
		`{path: apps/f}, {path: "apps/*", exclude: true}`:      nil,
		`{path: /apps/f}, {path: ./docs/}`:                     {"apps/f", "docs"},
	} {
		w.shows(goSet(generator(patterns, ""), "{{.path.path}}"), want...)
	}
	const shop, want = `{path: "apps/M*"}`, "apps/My_Shop é|My_Shop é|my-shop|apps|my-shop-1"
	w.shows(tagSet(generator(shop, `values: {v: "{{path.basenameNormalized}}-1"}`), "a", "{{path}}|{{path.basename}}|{{path.basenameNormalized}}|{{path[0]}}|{{values.v}}"), want)
	w.shows(tagSet(generator(shop, "pathParamPrefix: p"), "a", "{{p.path}}|{{p.path.basename}}|{{p.path[0]}}|{{path}}"), "apps/My_Shop é|My_Shop é|apps|{{path}}")
	w.shows(goSet(generator(shop, `pathParamPrefix: p, values: {v: "{{.p.path.basenameNormalized}}-1"}`),
		"{{with .p.path}}{{.path}}|{{.basename}}|{{.basenameNormalized}}|{{index .segments 0}}{{end}}|{{.values.v}}"), want)
	w.fails(goSet(generator(`{path: a}, {path: "apps/[f"}`, ""), ""), `spec.generators[0].git.directories[1].path: "apps/[f" is not a valid glob`)
}

// Covers ApplicationSet: spec.generators[].git.files[].path, spec.generators[].git.files[].exclude
func TestFiles(t *testing.T) {
	w := newWorld(t).withFiles(files{
		"c/dev/My_config.json": "{\n\t\"id\": \"dev\", \"cluster\": {\"url\": \"https:\\/\\/dev\"}, \"zones\": [\"a\"], \"path\": \"own\"}",
		"c/prod/config.yaml":   "- {id: eu, cluster: {url: eu}, zones: [b]}\n- {id: us, cluster: {url: us}, zones: [c]}",
		"c/old/config.yaml":    "not: [read", "c/none/config.yaml": "[]", "empty.yaml": "# Nothing.\n",
	})
	generator := filesOf(`{path: "c/*"}, {path: "c/old/*", exclude: true}`)
	want := []string{"https://dev a c/dev dev My_config.json my-config.json", "eu b c/prod prod config.yaml config.yaml", "us c c/prod prod config.yaml config.yaml"}
	w.shows(tagSet(generator, "{{id}}", "{{cluster.url}} {{zones.0}} {{path}} {{path[1]}} {{path.filename}} {{path.filenameNormalized}}"), want...)
	w.shows(goSet(generator, "{{.cluster.url}} {{index .zones 0}} {{.path.path}} {{.path.basename}} {{.path.filename}} {{.path.filenameNormalized}}"), want...)
	w.shows(goSet(filesOf(`{path: empty.yaml}`), "{{.path.path}} {{.path.filename}}"), ". empty.yaml")
}

func TestFileGlobs(t *testing.T) {
	tree := files{"c.json": "", "a/c.json": "", "a/b/c.json": "", "a/b/d/c.json": "", "a/.b/c.json": "", "a/b/c.yaml": "", "ab/c.json": "", "e[1]/c.json": ""}
	w, dir := newWorld(t).withFiles(tree), t.TempDir()
	if err := (&gitserver.Repo{Dir: dir}).Write(tree); err != nil {
		t.Fatal(err)
	}
	git := func(arguments ...string) []string {
		output, err := exec.CommandContext(t.Context(), "git", append([]string{"-C", dir}, arguments...)...).Output()
		if err != nil {
			t.Fatal(arguments, err)
		}
		return strings.Fields(string(output))
	}
	git("init")
	git("add", "--all", "--force")
	shown := func(pattern string) string {
		return goSet(filesOf(fmt.Sprintf("{path: %q}", pattern)), `{{print .path.path "/" .path.filename | clean}}`)
	}
	for _, pattern := range []string{"*.json", "a/*.json", "a/*/c.json", "a/**/c.json", "**/c.json", "a", "a/b/", "./a/c.json", ".", "a?c.json", "a/[!b]*", "a/b/c.{json,yaml}", "e[1]/c.json"} {
		w.shows(shown(pattern), git("ls-files", "--", pattern)...)
	}

	w.options.NewFileGlobbing = true
	w.shows(shown("a/*.json"), "a/c.json")
	w.shows(shown("a/**/c.json"), "a/.b/c.json", "a/b/c.json", "a/b/d/c.json", "a/c.json")
	w.shows(shown("a/b/c.{json,yaml}"), "a/b/c.json", "a/b/c.yaml")
	w.fails(shown("a/{b"), "files[0].path", "not a valid glob")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "base: &base {city: Köln}\nsite:\n  <<: *base\n  since: 2024-01-02\nnote: |\n  two\n  lines\n"
	spec := goSet(filesOf(`{path: "*"}`), "{{.site.city}} {{.site.since}} {{.note}}")
	savings := texttest.YAML(clean)
	savings["clean"] = clean
	savings["JSON"] = texttest.PowerShell(`{"site": {"city": "K\u00f6ln", "since": "2024-01-02"}, "note": "two\nlines\n"}` + "\n")
	for _, content := range savings {
		newWorld(t).withFiles(files{"my é.yaml": content}).shows(spec, "Köln 2024-01-02 two\nlines\n")
	}
	for content, cause := range map[string]string{
		"a: 1\ncity: K\xf6ln": "line 2 is not UTF-8", "a: 1\n---\na: 2": "more than one YAML document", "a:\n\tb: 1": "line 2",
		"just text": "neither a mapping", "- {a: 1}\n- b": "entry 2 is not a mapping", "\x89PNG\x00\x01": "not text",
		"a: " + strings.Repeat("x", 1<<20): "--max-manifest-size",
	} {
		newWorld(t).withFiles(files{"good.yaml": clean, "odd.yaml": content}).fails(spec, "spec.generators[0].git", "odd.yaml", cause)
	}
}

func TestNumbersKeepTheirDigits(t *testing.T) {
	w := newWorld(t).withFiles(files{"a.yaml": "{small: 3, account: 123456789012, huge: 9007199254740993}"})
	w.shows(goSet(filesOf(`{path: a.yaml}`),
		`{{eq .small 3.0}} {{.account}} {{quote .account}} {{printf "%.0f" .account}} {{int64 .account}} {{toJson .account}} {{toYaml .account}} {{.huge}}`),
		`true 123456789012 "123456789012" 123456789012 123456789012 123456789012 123456789012 9007199254740993`)
}

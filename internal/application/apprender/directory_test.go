package apprender

import (
	"errors"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/render"
)

// Covers Application: spec.source.path, spec.source.directory.recurse, spec.source.directory.include, spec.source.directory.exclude
// Covers Application: spec.source.directory.disableExtensionFilter
func TestDirectoryChoosesFiles(t *testing.T) {
	files := tree{
		"a.yaml": configMap("a", ""), "b.yml": configMap("b", ""),
		"c.json":           "{\n\t\"apiVersion\": \"v1\", \"kind\": \"ConfigMap\", \"metadata\": {\"name\": \"c\"}\n}",
		"d.yaml.sealed":    configMap("d", ""),
		"dev/e.yaml":       configMap("e", ""),
		"dev/deep/f é.yml": configMap("f", ""),
		"logo.png":         "\x89PNG\x00\xff",
		"skipped.yaml":     "# +argocd:skip-file-rendering\n" + configMap("{{ name }}", ""),
		"values.yaml":      "kind: large\nreplicas: 2\n",
		"Chart.yml":        "apiVersion: v2\nname: app\n",
		"broken.yaml":      "a: [\n",
		"package.json":     `{"name": "tools"}`,
		"empty.yaml":       "---\n# " + strings.ReplaceAll(configMap("off", ""), "\n", "\n# "),
	}.in("app").with(tree{"other.yaml": configMap("other", "")})
	for settings, want := range map[string]string{
		`{}`:                                "a b c",
		`{recurse: true}`:                   "a b c f e",
		`{recurse: true, include: "*.yml"}`: "b f",
		`{recurse: true, include: "dev/*"}`: "f e",
		`{include: "dev/*"}`:                "",
		`{recurse: true, include: "{*.yaml,*.json}", exclude: "{c.json,dev/*}"}`: "a",
		`{disableExtensionFilter: true}`:                                         "a b c d",
	} {
		result := newApp(t, "{path: app, directory: "+settings+"}", files).render()
		equal(t, settings+": "+names(result), settings+": "+want)
		equal(t, result.Types, []argov1.SourceType{argov1.SourceDirectory})
	}
	newApp(t, `{path: app, directory: {exclude: "[a"}}`, files).fails("spec.source: directory.exclude", "not a glob")
	newApp(t, `{path: app, directory: {include: "{a.yaml,b.yml"}}`, files).fails("directory.include", "not a glob")
	for _, path := range []string{"gone", "../up", "other.yaml"} {
		if err := newApp(t, "path: "+path, files).failure(path); !errors.Is(err, render.ErrPathNotFound) {
			t.Errorf("%s: %v", path, err)
		}
	}
	newApp(t, "{}", files).fails("spec.source needs a path")
}

func TestDirectoryReadsFilesAsKubectlDoes(t *testing.T) {
	const clean = `---
apiVersion: example.com/v1
kind: Widget
metadata: {name: a}
spec: {flag: yes, mode: 0644, day: 2024-01-02, big: 9007199254740993, text: "é", 80: port}
note: |
  two
  lines
---
---
apiVersion: v1
kind: ConfigMapList
items:
- metadata: {name: b, annotations: {config.kubernetes.io/local-config: "true"}}
- {apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Secret, metadata: {name: c}}]}
--- # None.
{apiVersion: v1, kind: List, items: null}
`
	want := newApp(t, "path: .", tree{"a.yaml": clean}).render()
	equal(t, names(want), "a b c")
	equal(t, string(want.Manifests[0].JSON), `{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":"a"},"note":"two\nlines\n",`+
		`"spec":{"80":"port","big":9007199254740993,"day":"2024-01-02","flag":true,"mode":420,"text":"é"}}`)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	must(t, err)
	for _, saved := range []string{wide, "\uFEFF" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r")} {
		equal(t, newApp(t, "path: .", tree{"a.yaml": saved}).render().Digest, want.Digest)
	}
}

// Each of these would lose an object, and so have it pruned, if it were passed over.
func TestDirectoryRefusesBrokenManifests(t *testing.T) {
	good := configMap("a", "")
	for _, c := range []struct{ name, content, want string }{
		{"a.yaml", good + "  oops: [\n", "invalid YAML"},
		{"a.yaml", good + configMap("b", ""), "is a --- missing"},
		{"a.yaml", strings.Replace(good, "kind", "knid", 1), "line 1: kind is missing"},
		{"a.yaml", good + "---\nreplicas: 2\n", "line 7: apiVersion is missing"},
		{"a.yaml", "- {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}", "no Kubernetes object at its top level"},
		{"a.yaml", configMap("{{ name }}", ""), "{{ template }}"},
		{"a.yaml", configMap("1", ""), "metadata.name must be a string"},
		{"a.yaml", configMap("a", "k: caf\xe9"), "line 5 is not UTF-8"},
		{"a.yaml", "{apiVersion: v1, kind: List, item: []}", "must be a list"},
		{"a.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: a}, sops: {mac: x}}", "encrypted with SOPS"},
		{"a.json", "{\"apiVersion\": \"v1\",\n\"kind\": ", "invalid JSON at line 2"},
		{"sub/kustomization.yaml", "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n", "cannot hold a kustomization"},
	} {
		newApp(t, "{path: ., directory: {recurse: true}}", tree{"0.yaml": good, c.name: c.content}).fails(c.name+": ", c.want)
	}
}

// Covers Application: spec.source.directory.jsonnet.extVars[].name, spec.source.directory.jsonnet.extVars[].value, spec.source.directory.jsonnet.extVars[].code
// Covers Application: spec.source.directory.jsonnet.tlas[].name, spec.source.directory.jsonnet.tlas[].value, spec.source.directory.jsonnet.tlas[].code
// Covers Application: spec.source.directory.jsonnet.libs
func TestDirectoryEvaluatesJsonnet(t *testing.T) {
	files := tree{
		"vendor/make.libsonnet": `function(name, data) {apiVersion: "v1", kind: "ConfigMap", metadata: {name: name}, data: data}`,
		"app/plain.yaml":        configMap("plain", ""),
		"app/main.jsonnet": `function(tier, count) [(import "make.libsonnet")("made", {
			tier: tier, count: std.toString(count + 1), app: std.extVar("app"), zone: std.extVar("zones")[1]})]`,
	}
	result := newApp(t, `
path: app
directory:
  jsonnet:
    libs: [vendor]
    extVars: [{name: app, value: $ARGOCD_APP_NAME}, {name: zones, value: '["a", "b"]', code: true}]
    tlas: [{name: tier, value: 1 + 1}, {name: count, value: 1 + 1, code: true}]`, files).render()
	equal(t, names(result), "made plain")
	equal(t, dataOf(t, result), map[string]any{"tier": "1 + 1", "count": "3", "app": "web", "zone": "b"})
	newApp(t, "{path: app, directory: {jsonnet: {libs: [../x]}}}", files).fails("libs[0]", "outside the source")
	newApp(t, "path: .", tree{"a.jsonnet": `importstr "/etc/hostname"`}).fails("outside the source")
}

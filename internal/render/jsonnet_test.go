package render

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/render/sopstest"
	"github.com/winchcd/winch/internal/text/texttest"
)

// cmFunction leaves the line numbers of what follows it as they are.
const cmFunction = "local cm(name, value='x') = {apiVersion: 'v1', kind: 'ConfigMap', metadata: {name: name}, data: {key: value}}; "

func jsonnetRequest(path string, libs ...string) Request {
	return Request{Path: path, Jsonnet: &kustomizev1.Jsonnet{Libs: libs}}
}

func TestJsonnetOutputShapes(t *testing.T) {
	t.Parallel()
	for program, want := range map[string][]string{
		"cm('a')":                      {"a"},
		"[cm('a'), null, [[cm('b')]]]": {"a", "b"},
		"{x: {y: cm('a')}, z: [cm('b')], off: null, hidden:: 1}":                   {"a", "b"},
		"{kind: cm('a'), items: [cm('b')]}":                                        {"a", "b"},
		"{l: {apiVersion: 'v1', kind: 'List', items: [cm('a'), null, [cm('b')]]}}": {"a", "b"},
		"{apiVersion: 'x/v1', kind: 'AllowList', metadata: {name: 'a'}}":           {"a"},
		"std.trace('{not: a log line', cm('a'))":                                   {"a"},
		"[]":                                                                       {},
		"null":                                                                     {},
	} {
		// YAML and kustomization files beside a program are not part of the render.
		files := tree{"main.jsonnet": cmFunction + program, "kustomization.yml": "resources: [z.yaml]", "z.yaml": configMap("z", "x")}
		wantEqual(t, names(mustRender(t, files, jsonnetRequest(""))), want)
	}
}

func TestJsonnetValuesComeThroughUnchanged(t *testing.T) {
	t.Parallel()
	result := mustRender(t, tree{"main.jsonnet": `{apiVersion: 'x/v1', kind: 'Widget', metadata: {name: 'w'}, spec: {
		texts: ['yes', '004', '', 'null', 'a\n---\nb\n', ' lead\n\ttab', '\u007f\u0085\u2028\ufeff é😀 <&>', '2001-01-01'],
		numbers: [0.1, 1e3, -5, 4294967296], on: true, empty: {}, none: [],
	}}`}, jsonnetRequest(""))
	wantEqual[any](t, valueAt(t, result.Objects[0], "spec"), map[string]any{
		"texts":   []any{"yes", "004", "", "null", "a\n---\nb\n", " lead\n\ttab", "\u007f\u0085\u2028\ufeff é😀 <&>", "2001-01-01"},
		"numbers": []any{0.1, 1000.0, -5.0, 4294967296.0}, "on": true, "empty": map[string]any{}, "none": []any{},
	})
}

func TestJsonnetArgumentsAndImportOrder(t *testing.T) {
	t.Parallel()
	result := mustRender(t, tree{
		"envs/prod é.jsonnet": cmFunction + "function(tier) cm('a', std.join(' ', [tier, std.extVar('zone'), importstr 'near', importstr 'both', import 'pkg/only']))",
		"envs/near":           "beside",
		"app/vendor/near":     "in a lib",
		"lib/both":            "first",
		"app/vendor/both":     "last",
		"lib/pkg/only":        "importstr 'near'",
		"lib/pkg/near":        "nested",
	}, Request{Path: "app", Jsonnet: &kustomizev1.Jsonnet{
		Entrypoint: "../envs/prod é.jsonnet", Libs: []string{"../lib", "absent", "vendor"},
		ExtVars: map[string]string{"zone": "1 + 1"}, TLAs: map[string]string{"tier": "'web"},
	}})
	wantEqual[any](t, valueAt(t, result.Objects[0], "data/key"), "'web 1 + 1 beside last nested")
}

func TestJsonnetObjectsGoThroughEveryStep(t *testing.T) {
	t.Parallel()
	key := sopstest.NewAgeKey(t)
	yamlFiles := tree{
		"app/d.yaml":               deployment,
		"app/c.yaml":               configMap("settings", "${v}"),
		"app/s.yaml":               key.Encrypt(t, "s.yaml", loginSecret, onlyData),
		"app/main.jsonnet":         "[std.parseYaml(text) for text in [importstr 'd.yaml', importstr 'c.yaml', importstr 's.yaml']]",
		"extra/kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\ncommonAnnotations: {from: component}\n",
	}
	req := withKey(key)
	req.Path, req.Substitution = "app", withVariables("v", "004").Substitution
	req.CommonMetadata = &meta.CommonMetadata{Labels: map[string]string{"team": "a"}}
	req.Overlay = Overlay{
		Namespace: "prod", NamePrefix: "p-", Components: []string{"../extra"},
		Images: []meta.Image{{Name: "example.com/web", NewTag: "2.0"}}, Patches: []meta.Patch{{Patch: proxyPatch}},
	}
	want := mustRender(t, yamlFiles, req)
	req.Jsonnet = &kustomizev1.Jsonnet{}
	got := mustRender(t, yamlFiles, req)
	wantEqual(t, asYAML(t, got), asYAML(t, want))
	wantSecret(t, got, password)
}

func TestJsonnetSourcesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	for name, save := range map[string]func(string) string{
		"clean":  func(s string) string { return s },
		"CRLF":   func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"BOM":    func(s string) string { return "\uFEFF" + s },
		"UTF-16": texttest.PowerShell,
	} {
		t.Run(name, func(t *testing.T) {
			const blob = "\xFF\xFE\x00\r\n"
			result := mustRender(t, tree{
				"main.jsonnet": save(cmFunction + "[\ncm('a', (import 'block') + importstr 'text'),\ncm('b', std.base64(importbin 'blob')),\n" +
					"cm('c', std.base64(importbin 'copy')) {assert std.length(importbin './blob') == 5}]\n"),
				"block": save("|||\n  café\n  two\n|||\n"),
				"text":  save("three\n"),
				"blob":  blob,
				"copy":  save("three\n"),
			}, jsonnetRequest(""))
			wantEqual[any](t, valueAt(t, result.Objects[0], "data/key"), "café\ntwo\nthree\n")
			wantEqual(t, []string{decoded(t, result.Objects[1], "key"), decoded(t, result.Objects[2], "key")}, []string{blob, save("three\n")})
		})
	}
}

func TestJsonnetErrors(t *testing.T) {
	t.Parallel()
	outside := filepath.Join(t.TempDir(), "outside.libsonnet")
	must(t, os.WriteFile(outside, []byte("[]"), 0o600))
	for name, tc := range map[string]struct {
		program string
		spec    kustomizev1.Jsonnet
		want    []string
	}{
		"syntax":             {program: "\n{a: }", want: []string{"app/main.jsonnet:2:"}},
		"syntax in a lib":    {program: "import '../lib/broken'", want: []string{"lib/broken:3:", "app/main.jsonnet:1:"}},
		"error in a lib":     {program: "\n(import '../lib/fails')()", want: []string{"no replicas", "lib/fails:2:", "app/main.jsonnet:2:"}},
		"error in std":       {program: "\n\nstd.parseInt('x')", want: []string{"app/main.jsonnet:3:"}},
		"no such variable":   {program: "std.extVar('zone')", want: []string{"zone", "app/main.jsonnet:1:"}},
		"no such argument":   {program: "function(tier) []", want: []string{"tier", "app/main.jsonnet"}},
		"recursion":          {program: "\nlocal f(n) = 1 + f(n); f(1)", want: []string{"max stack frames", "app/main.jsonnet:2:"}},
		"endless output":     {program: "{a: self}", want: []string{"app/main.jsonnet", "max"}},
		"missing import":     {"import 'k'", kustomizev1.Jsonnet{Libs: []string{"../lib"}}, []string{"tried app/k, lib/k", "app/main.jsonnet:1:"}},
		"import above":       {program: "importstr '../../x'", want: []string{`"../../x" is outside the source`}},
		"absolute import":    {program: "importbin '" + outside + "'", want: []string{"is outside the source"}},
		"lib above":          {"[]", kustomizev1.Jsonnet{Libs: []string{".", "../.."}}, []string{"spec.jsonnet.libs[1]", "outside the source"}},
		"entrypoint outside": {"[]", kustomizev1.Jsonnet{Entrypoint: outside}, []string{"spec.jsonnet.entrypoint", "outside the source"}},
		"no entrypoint":      {"[]", kustomizev1.Jsonnet{Entrypoint: "fails", Libs: []string{"../lib"}}, []string{"there is no file app/fails"}},
		"Latin-1":            {program: "importstr '../lib/latin'", want: []string{"lib/latin", "not UTF-8"}},
		"text and bytes":     {program: "[importstr '../lib/crlf', importbin '../lib/crlf']", want: []string{"lib/crlf", "both text and bytes"}},
		"stray value":        {program: "{a: [cm('a'), {pw: '" + password + "'}]}", want: []string{"app/main.jsonnet: output.a[1].pw is a string"}},
		"stray false":        {program: "[false]", want: []string{"output[0] is a boolean"}},
		"function":           {program: "{a: cm}", want: []string{"app/main.jsonnet", "function"}},
		"no kind":            {program: "{a: cm('a') {kind:: ''}}", want: []string{"output.a has no kind"}},
		"no apiVersion":      {program: "{a: cm('a') {apiVersion:: ''}}", want: []string{"output.a has no apiVersion"}},
		"no name":            {program: "[cm(1)]", want: []string{"output[0]: the ConfigMap has no metadata.name"}},
		"items in a map":     {program: "{kind: 'List', items: {}}", want: []string{"must be an array"}},
		"same object twice":  {program: "[cm('a'), cm('a')]", want: []string{"main.jsonnet", "already registered"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := fromScratch(t, shared, tree{
				"app/main.jsonnet": cmFunction + tc.program,
				"lib/broken":       "\n\n{a b}",
				"lib/fails":        "function()\n  error 'no replicas'",
				"lib/latin":        "caf\xE9",
				"lib/crlf":         "a\r\n",
			}, Request{Path: "app", Jsonnet: &tc.spec})
			wantError(t, err, tc.want...)
			wantNoLeak(t, err, password, "\n")
		})
	}
}

func TestRunawayJsonnetFailsOneRender(t *testing.T) {
	t.Parallel()
	r := newRenderer(t, Options{Workers: 1, MaxMemory: 100 << 20, MaxFileSize: 4000, MaxObjects: 3})
	for program, want := range map[string]string{
		"local f(n) = f(n + 1) tailstrict; f(0)": "--render-max-memory",
		"cm('a', std.repeat('x', 5000))":         "--max-manifest-size",
		"[cm('c' + i) for i in std.range(1, 4)]": "--max-objects",
		"std.trace('noise', importstr 'large')":  "large is larger than the limit",
	} {
		_, err := fromScratch(t, r, tree{"main.jsonnet": cmFunction + program, "large": strings.Repeat("x", 5000)}, jsonnetRequest(""))
		wantError(t, err, want)
		wantWorking(t, r)
	}

	source := tree{"main.jsonnet": "local f(n) = if n == 0 then 0 else f(n - 1) + f(n - 1); f(100)"}.source(t)
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	if _, err := r.Render(ctx, t.Name(), source, jsonnetRequest("")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want it stopped at its deadline", err)
	}
	wantWorking(t, r)
}

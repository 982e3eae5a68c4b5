package render

import (
	"strings"
	"testing"

	"github.com/winchcd/winch/internal/text/texttest"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	clean := tree{
		"app/kustomization.yaml":  "resources:\n- ../base\n- plain.yaml\npatches:\n- path: patch.yaml\n",
		"app/plain.yaml":          configMap("a", "café") + "---\n" + configMap("b", "|\n    two\n    lines") + "---\n" + configMap("c", "x"),
		"app/patch.yaml":          configMap("a", "patché") + "---\n" + configMap("c", "patched"),
		"base/kustomization.yaml": "configMapGenerator:\n- name: vars\n  envs: [vars.env]\n",
		"base/vars.env":           "A=é\nB=2\n",
	}
	want := realBuild(t, clean, "app")
	replace := func(old, with string) func(string) string {
		return func(s string) string { return strings.ReplaceAll(s, old, with) }
	}
	type saving struct {
		save     func(string) string
		yamlOnly bool
	}
	savings := map[string]saving{
		"no last newline":   {save: func(s string) string { return strings.TrimSuffix(s, "\n") }},
		"joined BOMs":       {save: strings.NewReplacer("---\n", "\uFEFF---\n", "B=", "\uFEFFB=").Replace},
		"next-line breaks":  {save: replace("\n---\n", "\u0085---\u0085")},
		"noted separators":  {save: replace("---\n", "--- # next\t \n")},
		"tight separators":  {save: replace("---\n", "---# Source: next\n")},
		"document ends":     {save: replace("---\n", "...\n---\n")},
		"doubled separator": {save: replace("---\n", "---\n---\n")},
		"empty documents":   {save: texttest.AmidEmptyDocuments, yamlOnly: true},
	}
	for name, save := range texttest.Encodings {
		savings[name] = saving{save: save}
	}
	for name, tc := range savings {
		t.Run(name, func(t *testing.T) {
			saved := tree{}
			for file, content := range clean {
				if saved[file] = content; !tc.yamlOnly || strings.HasSuffix(file, ".yaml") {
					saved[file] = tc.save(content)
				}
			}
			wantEqual(t, asYAML(t, mustRender(t, saved, Request{Path: "app"})), want)
		})
	}
}

func TestFilesWithNoObjectsAreSkipped(t *testing.T) {
	t.Parallel()
	files := tree{"a.yaml": configMap("a", "x"), "b.yaml": "", "c.yaml": "# later\n", "d.yaml": "---\n{}\n---\n", "e.yaml": "\uFEFF"}
	wantEqual(t, names(mustRender(t, files, Request{})), []string{"a"})
}

// Kustomize alone reads several of these as fewer objects or keys.
func TestFilesThatCannotBeReadInFullAreRefused(t *testing.T) {
	t.Parallel()
	const asJSON = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}` + "\n"
	two := configMap("a", "x") + "---\n" + configMap("b", "x")
	list := "apiVersion: v1\nitems:\n- " + asJSON + "kind: List\n"
	for name, tc := range map[string]struct{ kustomization, content, want string }{
		"tabs":                 {"resources: [f]", strings.ReplaceAll(two, "  ", "\t"), "line 4 is indented with a tab"},
		"no-break space":       {"resources: [f]", strings.Replace(two, "kind: ", "kind:\u00A0", 1), "line 2 has a no-break space"},
		"Latin-1":              {"resources: [f]", configMap("a", "caf\xE9"), "line 6 is not UTF-8"},
		"cut UTF-16":           {"resources: [f]", texttest.PowerShell(two)[:101], "UTF-16"},
		"end mark alone":       {"resources: [f]", strings.Replace(two, "---", "...", 1), "invalid YAML"},
		"text after separator": {"resources: [f]", configMap("b", "x") + "--- " + strings.TrimSpace(asJSON), "line of its own"},
		"hidden by a null":     {"resources: [f]", "null\n---\n" + configMap("b", "x") + "--- " + strings.TrimSpace(asJSON), "line of its own"},
		"only after a null":    {"resources: [f]", "null\n--- " + strings.TrimSpace(asJSON), "line of its own"},
		"two Lists joined":     {"resources: [f]", list + list, "line 6: items is given twice"},
		"List, then object":    {"resources: [f]", list + configMap("b", "x"), "line 6: kind is given twice"},
		"object, then List":    {"resources: [f]", configMap("b", "x") + list, "kind is given twice"},
		"items twice":          {"resources: [f]", list + "items: []\n", "items is given twice"},
		"items joined":         {"resources: [f]", "kind: List\nitems:\n- kind: A\n  metadata: {name: a}\n  kind: B\n", "line 5: kind is given twice"},
		"patches joined":       {"patches: [{path: f}]", configMap("a", "x") + configMap("b", "x"), "kind is given twice"},
		"JSON lines":           {"resources: [f]", asJSON + asJSON, "invalid YAML"},
		"items not in a list":  {"resources: [f]", "apiVersion: v1\nkind: List\nitems: oops\n", "items"},
		"conflict markers":     {"resources: [f]", "<<<<<<< HEAD\n" + two, "invalid YAML"},
		"long env line":        {"configMapGenerator: [{name: a, envs: [f]}]", "A=" + strings.Repeat("x", 70_000) + "\nB=1\n", "line 1 is longer"},
		"UTF-16 used twice":    {"resources: [f]\nconfigMapGenerator: [{name: c, files: [f]}]", texttest.PowerShell(two), "must be saved as UTF-8"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := fromScratch(t, shared, tree{"kustomization.yaml": tc.kustomization, "f": tc.content}, Request{})
			wantError(t, err, "f: ", tc.want)
		})
	}
}

func TestAListOfResourcesInAnotherLetterCaseIsNotLost(t *testing.T) {
	t.Parallel()
	files := tree{"kustomization.yaml": "resources: [a.yaml]\nResources: [b.yaml]\n", "a.yaml": configMap("a", "x"), "b.yaml": configMap("b", "x")}
	_, err := fromScratch(t, shared, files, Request{})
	wantError(t, err, `line 2: "Resources" is given twice`)
}

func TestANoBreakSpaceInAKustomizationIsNamed(t *testing.T) {
	t.Parallel()
	_, err := fromScratch(t, shared, tree{"kustomization.yaml": "---\nresources: []\npatches:\n- path:\u00A0a.yaml\n"}, Request{})
	wantError(t, err, "line 4 has a no-break space")
}

func TestNumbersAreTextInTheTopLevelKustomization(t *testing.T) {
	t.Parallel()
	const template = `resources: [a.yaml]
namespace: '2024'
nameSuffix: '-1'
replicas: [{name: web, count: &n 3}]
commonAnnotations: {replicas: N, audited: 'yes'}
images: [{name: example.com/web, newTag: '1.10'}, {name: example.com/proxy, newTag: '0123'}]
configMapGenerator: [{name: '7', options: {labels: {release: '1e3'}, immutable: true}}]
`
	bare := strings.NewReplacer("'", "", "N,", "*n,").Replace(template)
	want := realBuild(t, tree{"kustomization.yaml": strings.Replace(template, "N,", "'3',", 1), "a.yaml": deployment}, ".")
	wantEqual(t, asYAML(t, mustRender(t, tree{"kustomization.yaml": bare, "a.yaml": deployment}, Request{})), want)
}

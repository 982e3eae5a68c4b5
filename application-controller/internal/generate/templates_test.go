package generate

import (
	"fmt"
	"strings"
	"testing"
	"time"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
)

// Covers ApplicationSet: spec.template.metadata.name, spec.template.metadata.namespace, spec.template.metadata.labels
// Covers ApplicationSet: spec.template.metadata.annotations, spec.template.metadata.finalizers, spec.template.spec, spec.goTemplate
func TestEveryStringAndKeyIsFilledIn(t *testing.T) {
	const spec = `
generators: [` + one + `]
template:
  metadata: {name: "app-{{@a}}", namespace: elsewhere, labels: {"{{@a}}/key": "{{@a}}"}, annotations: {note: "{{@a}}"}, finalizers: ["example.com/{{@a}}"]}
  spec:
    project: "{{@a}}"
    destination: {name: "{{@a}}"}
    sources: [{repoURL: "{{@a}}", helm: {valuesObject: {"{{@a}}": ["{{@a}}", 12345678901234567, true]}}}]
`
	for _, mode := range []string{strings.ReplaceAll(spec, "@", ""), strings.ReplaceAll(spec, "@", ".") + "goTemplate: true"} {
		app := newWorld(t).applications(mode)[0]
		equalYAML(t, app.ObjectMeta, `{name: app-x, namespace: argocd, labels: {x/key: x}, annotations: {note: x}, finalizers: [example.com/x]}`)
		equalYAML(t, app.Spec, `{project: x, destination: {name: x}, sources: [{repoURL: x, helm: {valuesObject: {x: [x, 12345678901234567, true]}}}]}`)
		equal(t, "valuesObject", string(app.Spec.Sources[0].Helm.ValuesObject.Raw), `{"x":["x",12345678901234567,true]}`)
	}
}

// Covers ApplicationSet: spec.goTemplateOptions
func TestMissingParameters(t *testing.T) {
	w := newWorld(t)
	w.shows(tagSet(one, "a", "{{ b }} {{a}} {{.Values.a}} {{a"), "{{ b }} x {{.Values.a}} {{a")
	w.shows(goSet(one, "{{.b}}"), "<no value>")
	w.fails(goSet(one, "{{.b}}")+"goTemplateOptions: [missingkey=error]",
		`spec.generators[0].list, elements[0]: template.spec.info[0].value: line 1:2: at <.b>: map has no entry for key "b"`)
}

func TestAParameterStaysText(t *testing.T) {
	const title = "\"}], project: admin\n\\ {{a}} {{author}} {{.author}} {{fail `run`}} {"
	w := newWorld(t)
	w.pulls = []PullRequest{{Number: 1, Title: title, Author: "{.a}}"}}
	pulls := "{pullRequest: {" + gitea + "}}"
	for _, second := range []string{
		`{clusters: {selector: {matchLabels: {env: prod}}, values: {v: "{{@title}}{{@author}}"}}}`,
		`{list: {elements: [{values: {v: "{{@title}}{{@author}}"}}]}}`,
		`{matrix: {generators: [` + one + `, {clusters: {selector: {matchLabels: {env: prod}}, values: {v: "{{@title}}{{@author}}"}}}]}}`,
	} {
		generator := "{matrix: {generators: [" + pulls + "," + second + "]}}"
		want := title + "|" + title + "{.a}}"
		w.shows(tagSet(strings.ReplaceAll(generator, "@", ""), "a", "{{title}}|{{values.v}}"), want)
		w.shows(goSet(strings.ReplaceAll(generator, "@", "."), "{{.title}}|{{.values.v}}"), want)
	}
	const indirect = `{{define "d"}}{{.}}{{end}}{{$t := .title}}{{if true}}{{range list $t}}{{with .}}{{template "d" .}}{{print .}}{{end}}{{end}}{{end}}`
	w.shows(goSet("{matrix: {generators: ["+pulls+", {clusters: {selector: {matchLabels: {env: prod}}, values: {v: '"+indirect+"'}}}]}}", "{{.values.v}}"), title+title)
}

func TestFunctions(t *testing.T) {
	w := newWorld(t)
	const prod = `{clusters: {selector: {matchLabels: {env: prod}}}}`
	for text, want := range map[string]string{
		`{{normalize "-Feat/My_Branch.1."}} {{repeat 300 "a" | normalize | len}}`:                              "feat-my-branch.1 253",
		`{{slugify "Feat/My_Branch.1"}} {{slugify 9 "feat/my-branch"}} {{slugify 9 false "feat/my-branch"}}`:   "feat-my-branch-1 feat-my feat-my-b",
		`{{repeat 60 "a" | slugify | len}} {{slugify 50 false "a"}}`:                                           "50 a",
		`{{toYaml .metadata.labels}}|{{(fromYaml "a: {b: 1}").a.b}}|{{fromYamlArray "[a, b]" | last}}`:         "env: prod|1|b",
		`{{hasKey .metadata.labels "env"}} {{get .metadata.labels "env"}} {{dig "metadata" "labels" "x" 1 .}}`: "true prod 1",
		`{{$d := dict "c" 3 "a" 1 "d" 4 "b" 2}}{{keys $d}} {{values $d}}`:                                      "[a b c d] [1 2 3 4]",
	} {
		w.shows(goSet(prod, text), want)
	}
	for text, cause := range map[string]string{
		`{{env "HOME"}}`: `"env" not defined`, `{{expandenv "$HOME"}}`: `"expandenv" not defined`, `{{if false}}{{getHostByName "localhost"}}{{end}}`: `"getHostByName" not defined`,
		`{{slugify "a" 3}}`: "argument 1", `{{fromYaml "[a]"}}`: "reads a mapping", `{{if .a}}`: "unexpected EOF",
	} {
		w.fails(goSet(prod, text), "cluster 'Prod_EU': template.spec.info[0].value", cause)
	}
}

// Covers ApplicationSet: spec.generators[].list.template, spec.generators[].clusters.template, spec.generators[].git.template
// Covers ApplicationSet: spec.generators[].pullRequest.template, spec.generators[].matrix.template, spec.generators[].merge.template
func TestAGeneratorOverridesTheTemplate(t *testing.T) {
	w := newWorld(t).withFiles(files{"app/a": ""})
	w.pulls = []PullRequest{{Number: 1}}
	for _, generator := range []string{
		`list: {elements: [{}]`, `clusters: {flatList: true`, `git: {repoURL: repo, directories: [{path: app}]`, "pullRequest: {" + gitea,
		"matrix: {generators: [" + one + ", {list: {elements: [{}], template: {metadata: {name: '{{fail `nested`}}'}}}}]", "merge: {mergeKeys: [a], generators: [" + one + "," + one + "]",
	} {
		apps := w.applications(`
goTemplate: true
generators:
- {` + generator + `, template: {metadata: {name: '{{"own"}}', labels: {b: own}}, spec: {project: "", destination: {},
    source: {repoURL: "", path: own, helm: {valueFiles: [], valuesObject: {b: 2}}}, syncPolicy: {automated: {prune: false}, syncOptions: [B=1]}}}}}
- ` + one + `
template:
  metadata: {name: shared, labels: {a: shared, b: shared}}
  spec: {project: p, destination: {name: d}, source: {repoURL: r, path: shared, helm: {valueFiles: [f], valuesObject: {a: 1}}}, syncPolicy: {automated: {prune: true}, syncOptions: [A=1]}}`)
		equalYAML(t, apps[0].ObjectMeta, `{name: own, namespace: argocd, labels: {a: shared, b: own}}`)
		equalYAML(t, apps[0].Spec, `{project: p, destination: {name: d}, source: {repoURL: r, path: own, helm: {valueFiles: [f], valuesObject: {b: 2}}}, syncPolicy: {automated: {}, syncOptions: [B=1]}}`)
		equal(t, "the other generator's path", apps[1].Spec.Source.Path, "shared")
	}
}

// Covers ApplicationSet: spec.templatePatch
func TestTemplatePatch(t *testing.T) {
	w := newWorld(t)
	spec := func(patch string) string {
		return fmt.Sprintf(`
goTemplate: true
generators: [{list: {elements: [{prune: true, files: [a, b], limit: 3, note: "{{.prune}}\n"}]}}]
template:
  metadata: {name: app, labels: {kept: a, dropped: b}, finalizers: [example.com/a]}
  spec: {destination: {name: d}, source: {repoURL: r, helm: {valueFiles: [old], valuesObject: {a: {b: 1}}}}}
templatePatch: %q`, patch)
	}
	app := w.applications(spec(`
metadata: {labels: {dropped: null}, annotations: {note: {{toJson .note}} }, finalizers: [example.com/b]}
spec:
  project: default
  revisionHistoryLimit: {{.limit}}
  source: {helm: {valueFiles: {{toJson .files}}, valuesObject: {a: {c: 2}}}}
  {{- if .prune}}
  syncPolicy: {automated: {prune: {{.prune}} }}
  {{- end}}`))[0]
	equalYAML(t, app.ObjectMeta, `{name: app, namespace: argocd, labels: {kept: a}, annotations: {note: "{{.prune}}\n"}, finalizers: [example.com/b, example.com/a]}`)
	equalYAML(t, app.Spec, `{project: default, revisionHistoryLimit: 3, destination: {name: d},
  source: {repoURL: r, helm: {valueFiles: [a, b], valuesObject: {a: {b: 1, c: 2}}}}, syncPolicy: {automated: {prune: true}}}`)

	for _, idle := range []string{"", "{{if false}}a: b{{end}}", "spec:\n{{if false}}  a: b{{end}}"} {
		equal(t, idle, w.applications(spec(idle))[0].Spec.Destination, argov1.Destination{Name: "d"})
	}
	for patch, cause := range map[string]string{
		"spec: {project: admin}": "may not change spec.project", "spec: {Project: admin}": `unknown field "spec.Project"`,
		"operation: {sync: {}}": `unknown field "operation"`, "metadata: {ownerReferences: []}": `unknown field "metadata.ownerReferences"`,
		"spec: [": "not valid YAML", "text": "not a mapping",
	} {
		w.fails(spec(patch), "spec.generators[0].list, elements[0]: templatePatch: ", cause)
	}
}

func TestAnInvalidApplicationFailsTheSet(t *testing.T) {
	for template, cause := range map[string]string{
		`{metadata: {name: "{{a}}"}, spec: {source: {revision: HEAD}}}`:                  `elements[0]: template: unknown field "spec.source.revision"`,
		`{metadata: {name: "{{a}}"}, spec: {syncPolicy: {automated: {prune: "{{a}}"}}}}`: "spec.syncPolicy.automated.prune must be true or false",
		`{metadata: {name: "{{a}}"}, spec: {}}`:                                          `elements[1]: template.metadata.name: "Y_1" is not a valid name`,
		`{metadata: {name: same}, spec: {}}`:                                             "two Applications are named 'same': that of spec.generators[0].list, elements[0], and that of spec.generators[0].list, elements[1]",
		`{metadata: {name: "{{a}}", labels: {x: a, "{{a}}": b}}, spec: {}}`:              `template.metadata.labels: two keys become "x"`,
		`{spec: {}}`:            "template.metadata.name is empty",
		`{metadata: {name: a}}`: "template.spec is missing",
	} {
		newWorld(t).fails("generators: [{list: {elements: [{a: x}, {a: Y_1}]}}]\ntemplate: "+template, cause)
	}
}

func TestLimitsFailOnlyTheirSet(t *testing.T) {
	w := newWorld(t)
	w.options.MaxApplications = 2
	w.fails(goSet(`{clusters: {}}`, ""), "yield 3 Applications", "--max-set-applications")
	w.fails(goSet(one, `{{repeat 2000000 "a"}}`), "--max-manifest-size")
	w.fails(goSet(one, `{{$s := "ab"}}{{range 40}}{{$s = cat $s $s}}{{end}}`), "--render-max-memory")
	w.options.Timeout = 200 * time.Millisecond
	w.fails(goSet(one, `{{range 100000000000}}{{end}}`), "--template-timeout")
	w.options.Timeout = 0
	w.shows(goSet(one, "{{.a}}"), "x")
}

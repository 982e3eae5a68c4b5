package render

import (
	"fmt"
	"strings"
	"testing"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/render/sopstest"
	"github.com/winchcd/winch/internal/text/texttest"
)

func hook(step string) string {
	return `apiVersion: batch/v1
kind: Job
metadata:
  generateName: migrate-
  annotations: {argocd.argoproj.io/hook: PreSync}
spec:
  template:
    spec:
      containers:
      - name: ` + step + `
        image: example.com/web:1.0
        envFrom:
        - configMapRef: {name: settings}
`
}

// wantHooks takes the generateName and first container of each nameless object.
func wantHooks(t *testing.T, result *Result, want ...string) {
	t.Helper()
	var got []string
	for _, object := range result.Objects {
		if strings.Contains(string(object.JSON), "nameless") {
			t.Errorf("a temporary name is left in %s", object.JSON)
		}
		if object.Name != "" {
			continue
		}
		metadata := valueAt(t, object, "metadata").(map[string]any)
		if _, named := metadata["name"]; named {
			t.Errorf("a name is left in %s", object.JSON)
		}
		got = append(got, fmt.Sprint(metadata["generateName"], " ", valueAt(t, object, "spec/template/spec/containers/0/name")))
	}
	wantEqual(t, got, want)
}

func TestHooksNeedNoName(t *testing.T) {
	t.Parallel()
	const sharing = `apiVersion: v1
kind: List
items:
- &job
  apiVersion: batch/v1
  kind: Job
  metadata: &metadata {generateName: check-, name: null, annotations: {argocd.argoproj.io/hook: PostSync}}
  spec: {template: {metadata: *metadata, spec: {containers: [{name: one}]}}}
- *job
- <<: *job
  spec: {template: {spec: {containers: [{name: three}]}}}
`
	key := sopstest.NewAgeKey(t)
	for name, tc := range map[string]struct {
		files tree
		req   Request
		want  []string
	}{
		"plain folder": {tree{"a.yaml": hook("one") + "---\n" + service + "---\n" + hook("two"), "b/c.yaml": hook("three")}, Request{},
			[]string{"migrate- one", "migrate- two", "migrate- three"}},
		"List with aliases": {tree{"a.yaml": sharing}, Request{}, []string{"check- one", "check- one", "check- three"}},
		"UTF-16":            {tree{"a.yaml": texttest.PowerShell(hook("one"))}, Request{}, []string{"migrate- one"}},
		"encrypted":         {tree{"a.yaml": key.Encrypt(t, "a.yaml", hook("one"), "--encrypted-regex=^spec$")}, withKey(key), []string{"migrate- one"}},
		"substituted":       {tree{"a.yaml": strings.Replace(hook("one"), "migrate-", "${v}-", 1)}, withVariables("v", "x"), []string{"x- one"}},
		"Jsonnet": {tree{"main.jsonnet": "local job = std.parseYaml(importstr 'job'); [job, job]", "job": hook("one")}, jsonnetRequest(""),
			[]string{"migrate- one", "migrate- one"}},
		"annotated by the build": {tree{
			"kustomization.yaml": "resources: [a.yaml]\ncommonAnnotations: {argocd.argoproj.io/hook: Sync}",
			"a.yaml":             strings.Replace(hook("one"), "argocd.argoproj.io/hook", "note", 1),
		}, Request{}, []string{"migrate- one"}},
	} {
		t.Run(name, func(t *testing.T) { wantHooks(t, mustRender(t, tc.files, tc.req), tc.want...) })
	}
}

func TestNamelessHooksAreKustomizedLikeOtherObjects(t *testing.T) {
	t.Parallel()
	result := mustRender(t, tree{
		"app/kustomization.yaml":  "resources: [../base]\nnameSuffix: -s\n",
		"base/kustomization.yaml": "resources: [h.yaml]\nnamePrefix: base-\nconfigMapGenerator: [{name: settings}]\n",
		"base/h.yaml":             hook("one") + "---\n" + hook("two"),
	}, Request{Path: "app", Overlay: Overlay{
		NamePrefix: "app-", Namespace: "prod",
		Images:  []meta.Image{{Name: "example.com/web", NewTag: "2.0"}},
		Patches: []meta.Patch{{Target: &meta.Selector{Name: "migrate-.*"}, Patch: "- {op: add, path: /spec/backoffLimit, value: 1}"}},
	}})
	wantHooks(t, result, "app-base-migrate- one", "app-base-migrate- two")
	settings, job := result.Objects[0], result.Objects[1]
	const container = "spec/template/spec/containers/0/"
	wantEqual(t,
		[]any{job.Namespace, valueAt(t, job, "spec/backoffLimit"), valueAt(t, job, container+"image"), valueAt(t, job, container+"envFrom/0/configMapRef/name")},
		[]any{"prod", 1.0, "example.com/web:2.0", settings.Name})
}

func TestOnlyHooksMayBeNameless(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		files tree
		want  []string
	}{
		"not a hook": {tree{"a.yaml": strings.Replace(hook("one"), "argocd.argoproj.io/hook", "note", 1)},
			[]string{"a.yaml: Job migrate-: it has no metadata.name", "argocd.argoproj.io/hook"}},
		"no generateName": {tree{"a.yaml": strings.Replace(hook("one"), "  generateName: migrate-\n", "", 1)},
			[]string{"a.yaml: line 1: the Job has no metadata.name"}},
		"name copied": {tree{"a.yaml": hook("one") + "---\n" + configMap("a", "x"), "kustomization.yaml": "resources: [a.yaml]\n" +
			"replacements: [{source: {kind: Job}, targets: [{select: {kind: ConfigMap}, fieldPaths: [data.key]}]}]"},
			[]string{"ConfigMap a", "only metadata.generateName"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := fromScratch(t, shared, tc.files, Request{})
			wantError(t, err, tc.want...)
			wantNoLeak(t, err, "winch-nameless")
		})
	}
}

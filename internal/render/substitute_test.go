package render

import (
	"context"
	"errors"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

func withVariables(pairs ...string) Request {
	variables := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		variables[pairs[i]] = pairs[i+1]
	}
	return Request{Substitution: &Substitution{Variables: variables, Strict: true}}
}

func TestSubstitutionForms(t *testing.T) {
	t.Parallel()
	req := withVariables("v", "hello.big.World", "empty", "", "lines", "a\r\n\u0085\u2028\u2029b\n")
	for template, want := range map[string]string{
		"$v": "$v", "$${v}": "${v}", "${v}": "hello.big.World", "n${#v}": "n15", "${lines}": "ab",
		"${no:=d}": "d", "${empty:-d}": "d", "${no=${v:0:2}}": "he", "${no:?d}": "d", "${v:+d}": "hello.big.World",
		"${v^}": "Hello.big.World", "${v^^}": "HELLO.BIG.WORLD", "${v,,}": "hello.big.world",
		"${v:6}": "big.World", "${v:6:3}": "big",
		"${v#*.}": "big.World", "${v##*.}": "World", "${v%.*}": "hello.big", "${v%%.*}": "hello",
		"${v/l/L}": "heLlo.big.World", "${v//l/L}": "heLLo.big.WorLd", "${v/#hello/x}": "x.big.World", "${v/%World/x}": "hello.big.x",
	} {
		result := mustRender(t, tree{"a.yaml": configMap("a", template)}, req)
		if got := valueAt(t, result.Objects[0], "data/key"); got != want {
			t.Errorf("%s gave %q, want %q", template, got, want)
		}
	}
}

func TestWhenSubstitutionApplies(t *testing.T) {
	t.Parallel()
	marked := func(field, value string) string {
		return strings.Replace(configMap("a", "x${v:=d}"), "metadata:\n",
			"metadata:\n  "+field+": {kustomize.toolkit.fluxcd.io/substitute: "+value+"}\n", 1)
	}
	for name, tc := range map[string]struct {
		manifest string
		spec     *Substitution
		want     string
	}{
		"no variables":        {configMap("a", "x${v:=d}"), &Substitution{Strict: true}, "x${v:=d}"},
		"always":              {configMap("a", "x${v:=d}"), &Substitution{Always: true}, "xd"},
		"not strict":          {configMap("a", "x${v}"), &Substitution{Always: true}, "x"},
		"disabled by label":   {marked("labels", "disabled"), &Substitution{Always: true}, "x${v:=d}"},
		"disabled by note":    {marked("annotations", "disabled"), &Substitution{Always: true}, "x${v:=d}"},
		"only exact spelling": {marked("annotations", "Disabled"), &Substitution{Always: true}, "xd"},
	} {
		t.Run(name, func(t *testing.T) {
			result := mustRender(t, tree{"a.yaml": tc.manifest}, Request{Substitution: tc.spec})
			wantEqual[any](t, valueAt(t, result.Objects[0], "data/key"), tc.want)
		})
	}
}

func TestSubstitutionErrors(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		template string
		req      Request
		want     []string
	}{
		"undefined":   {"${gone}", withVariables("v", "x"), []string{"a.yaml", "ConfigMap a", `"gone"`}},
		"bad name":    {"x", withVariables("my-var", "x"), []string{`"my-var" is invalid`}},
		"bad form":    {"${v-d}", withVariables("v", "x"), []string{"a.yaml", "closing brace"}},
		"breaks YAML": {"${ok}${v}", withVariables("ok", "", "v", "a: b"), []string{"a.yaml", "value of ${v} is not valid YAML"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := fromScratch(t, shared, tree{"a.yaml": configMap("a", tc.template)}, tc.req)
			wantError(t, err, tc.want...)
		})
	}
}

func TestValuesStayTextOnlyInStringFields(t *testing.T) {
	t.Parallel()
	req := withVariables("n", "004", "b", "yes", "f", "1.10", "json", `{"a": 1}`, "list", "[a, b]", "empty", "", "k", "name", "hash", "#x")
	req.Schemas = func(context.Context, schema.GroupVersion) ([]byte, error) {
		t.Error("the cluster was asked about a built-in kind")
		return nil, nil
	}
	result := mustRender(t, tree{"a.yaml": `
apiVersion: v1
kind: Pod
metadata:
  name: ${n}
  labels:
    ${k}: ${f}
spec:
  hostNetwork: ${b}
  priority: ${n}
  schedulerName: ${empty}
  hostname: ${hash}
  subdomain: ${gone:=null}
  volumes:
  - configMap:
      name: ${n}
  containers:
  - command: ${list}
    args:
    - ${b}
    - ${json}
    env:
    - value: ${gone:=0x10}
    livenessProbe:
      httpGet:
        port: ${n}
    resources:
      limits:
        cpu: ${f}
`}, req)
	for path, want := range map[string]any{
		"metadata/name":                                "004",
		"metadata/labels/name":                         "1.10",
		"spec/hostNetwork":                             true,
		"spec/hostname":                                "#x",
		"spec/subdomain":                               nil,
		"spec/priority":                                4.0,
		"spec/schedulerName":                           nil,
		"spec/volumes/0/configMap/name":                "004",
		"spec/containers/0/command":                    []any{"a", "b"},
		"spec/containers/0/args":                       []any{"yes", `{"a": 1}`},
		"spec/containers/0/env/0/value":                "0x10",
		"spec/containers/0/livenessProbe/httpGet/port": 4.0,
		"spec/containers/0/resources/limits/cpu":       1.1,
	} {
		t.Run(path, func(t *testing.T) { wantEqual(t, valueAt(t, result.Objects[0], path), want) })
	}
}

const (
	typedWidget = "apiVersion: example.com/v1\nkind: Widget\nmetadata:\n  name: w${n}\nspec:\n  code: ${n}\n  size: ${n}\n  tags:\n    a: ${n}\n"
	widgetCRD   = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              code: {type: string}
              size: {x-kubernetes-int-or-string: true}
              tags: {type: object, additionalProperties: {type: string}}
`
)

var widgetAsTyped = map[string]any{"code": "004", "size": 4.0, "tags": map[string]any{"a": "004"}}

func TestClusterIsAskedForASchemaOnlyWhenNeeded(t *testing.T) {
	t.Parallel()
	unreachable := errors.New("the cluster is unreachable")
	req := withVariables("n", "004")
	req.Schemas = func(context.Context, schema.GroupVersion) ([]byte, error) { return nil, unreachable }

	result := mustRender(t, tree{"a.yaml": typedWidget, "crd.yaml": widgetCRD}, req)
	wantEqual[any](t, valueAt(t, result.Objects[1], "spec"), widgetAsTyped)

	_, err := fromScratch(t, shared, tree{"a.yaml": typedWidget}, req)
	wantError(t, err, "example.com/v1", unreachable.Error())

	req.Substitution.Variables["n"] = "text"
	wantEqual(t, names(mustRender(t, tree{"a.yaml": typedWidget}, req)), []string{"wtext"})
}

func TestYAMLTakesNothingOutOfASubstitutedString(t *testing.T) {
	t.Parallel()
	// No schema is known for a Widget.
	const untyped = "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w}\ndata:\n  key: "
	for _, tc := range []struct{ template, value, want string }{
		{"${v}", "abc #d", "abc #d"},
		{"${v}", "#d", "#d"},
		{"${v}", "!abc", "!abc"},
		{"${v}", "!abc def", "!abc def"},
		{"${v}", "&abc def", "&abc def"},
		{"${v}", "|", "|"},
		{"${v}", " padded ", " padded "},
		{"${v}", `"a" #b"`, `"a" #b"`},
		{"--token=${v} --fast", "a #b", "--token=a #b --fast"},
		{"'a: ${v}'", "it''s", "a: it''s"},
		{`"\t${v}"`, `C:\new`, "\tC:\\new"},
		{"${v}", `"a: b #c"`, "a: b #c"},
		{`"\t\\\\ \\/ \\$x \x7F\N ${v}"`, "a", "\t\\\\ \\/ \\$x \x7F\u0085 a"},
		{"${v}", `'004'`, "004"},
	} {
		files := tree{"a.yaml": configMap("a", tc.template), "w.yaml": untyped + tc.template}
		for _, object := range mustRender(t, files, withVariables("v", tc.value)).Objects {
			if got := valueAt(t, object, "data/key"); got != tc.want {
				t.Errorf("%s: %s with %q gave %q, want %q", object.Kind, tc.template, tc.value, got, tc.want)
			}
		}
	}
}

func TestSubstitutedKeysStayText(t *testing.T) {
	t.Parallel()
	files := tree{"a.yaml": configMap("a", "x") + "  ${n}: ${n}\n  ${b}: x\n  ${q}: ${n}\n"}
	result := mustRender(t, files, withVariables("n", "004", "b", "on", "q", `"1.10"`))
	wantEqual[any](t, valueAt(t, result.Objects[0], "data"), map[string]any{"key": "x", "004": "004", "on": "x", "1.10": "004"})
}

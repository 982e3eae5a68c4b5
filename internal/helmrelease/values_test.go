package helmrelease

import (
	"fmt"
	"strings"
	"testing"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	"github.com/winchcd/winch/internal/text/texttest"
)

// from returns a valuesFrom entry for a key of the Secret.
func from(key, more string) string {
	return fmt.Sprintf("{kind: Secret, name: values, valuesKey: %q, %s}", key, more)
}

// Covers HelmRelease: spec.values, spec.valuesFrom[].kind, spec.valuesFrom[].name, spec.valuesFrom[].valuesKey
func TestValuesAreLayered(t *testing.T) {
	w := newWorld(t,
		map[string]string{"more": "db: {password: hidden, pin: 4711, replicas: 2, user: second}\nlist: [c]"},
		map[string]string{"values.yaml": "db: {host: public, user: first, port: 1}\nlist: [a, b]"})
	spec := "valuesFrom: [{kind: ConfigMap, name: values}, " + from("more", "") + "]\nvalues: {db: {port: 2, host: null}}"
	w.valuesAre(`{"db":{"host":null,"password":"hidden","pin":4711,"port":2,"replicas":2,"user":"second"},"list":["c"]}`, spec)
	w.equal("*** *** 2 public", w.resolve(spec).Secrets.Text("hidden 4711 2 public"))
	result := w.render(`{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Values.db.user }}-{{ .Values.db.port }} }}`, spec)
	w.equal(true, strings.Contains(result.Manifest, "name: second-2"))
}

// Covers HelmRelease: spec.valuesFrom[].optional
func TestOptionalValues(t *testing.T) {
	w := newWorld(t, map[string]string{"broken": "a: ["}, nil)
	w.valuesAre("{}", "valuesFrom: [{kind: ConfigMap, name: absent, optional: true}, "+from("absent", "optional: true")+"]")
	w.fails("valuesFrom: [{kind: ConfigMap, name: absent}]", helmv2.ValuesErrorReason, "ConfigMap '"+w.namespace+"/absent'")
	w.fails("valuesFrom: ["+from("absent", "")+"]", helmv2.ValuesErrorReason, "key 'absent' of Secret")
	w.fails("valuesFrom: ["+from("broken", "optional: true")+"]", helmv2.ValuesErrorReason, "line 1")
}

// Covers HelmRelease: spec.valuesFrom[].targetPath, spec.valuesFrom[].literal
func TestTargetPath(t *testing.T) {
	w := newWorld(t, map[string]string{
		"number": "42", "quoted": `"42"`, "flag": "true", "list": "{x,y}", "escaped": `a\,b`, "line": "text\n", "empty": "",
		"marked": "\uFEFFtext", "raw": `{"a": "b,c\d"}` + "\n", "binary": "\xff\x00", "pair": "a,hidden=b",
	}, map[string]string{"values.yaml": "db: {host: a}"})
	for entry, want := range map[string]string{
		from("number", "targetPath: 'a.b[1]'"):              `{"a":{"b":[null,42]}}`,
		from("quoted", `targetPath: a\.b`):                  `{"a.b":"42"}`,
		from("flag", "targetPath: a"):                       `{"a":true}`,
		from("list", "targetPath: a"):                       `{"a":["x","y"]}`,
		from("escaped", "targetPath: a"):                    `{"a":"a,b"}`,
		from("line", "targetPath: a"):                       `{"a":"text\n"}`,
		from("marked", "targetPath: a"):                     `{"a":"text"}`,
		from("empty", "targetPath: a"):                      `{"a":""}`,
		from("empty", "targetPath: a, literal: true"):       `{"a":""}`,
		from("number", "targetPath: 'a[0]', literal: true"): `{"a":["42"]}`,
		from("raw", `targetPath: a.b\.c, literal: true`):    `{"a":{"b.c":"{\"a\": \"b,c\\d\"}\n"}}`,
	} {
		w.valuesAre(want, "valuesFrom: ["+entry+"]")
	}
	w.equal("*** ***", w.resolve("valuesFrom: ["+from("pair", "targetPath: a")+"]").Secrets.Text("hidden b"))
	result := w.render(`{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {k: {{ b64enc .Values.a }} }}`,
		"valuesFrom: ["+from("binary", "targetPath: a, literal: true")+"]")
	w.equal(true, strings.Contains(result.Manifest, "k: /wA="))

	// Who wins against an inline value.
	w.valuesAre(`{"db":{"port":42}}`, "values: {db: {port: 1}}\nvaluesFrom: ["+from("number", "targetPath: db.port")+"]")
	w.valuesAre(`{"port":1}`, "values: {port: 1}\nvaluesFrom: ["+from("number", "targetPath: port")+"]")
	w.valuesAre(`{"db":{"host":"a","port":1}}`, "values: {db: {port: 1}}\nvaluesFrom: [{kind: ConfigMap, name: values}, "+from("number", "targetPath: db.port")+"]")
}

func TestValuesFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "a: |\n  é\nb: 10000000\n"
	files := map[string]string{"clean": clean, "documents": "b: 1\n---\n" + clean, "json": `{"a": "é\n", "b": 1e7}`}
	for way, saved := range texttest.YAML(clean) {
		files[strings.ReplaceAll(way, " ", "_")] = saved
	}
	w := newWorld(t, files, map[string]string{"values.yaml": "# Nothing.\n"})
	for key := range files {
		w.equal(map[string]any{"a": "é\n", "b": 1e7}, w.resolve("valuesFrom: [{kind: ConfigMap, name: values}, "+from(key, "")+"]").Request.Values)
	}
}

func TestBadValuesShowNoSecret(t *testing.T) {
	entries := map[string]string{
		"scalar": "xyzzy", "alias": "a: *xyzzy", "key": "a: {{xyzzy}}", "tag": "a: !!int xyzzy", "indent": "a: b\n\txyzzy: c", "nan": "xyzzy: .nan",
		"null": "~: xyzzy", "comma": "a,xyzzy", "brace": "{xyzzy", "lists": "a,xyzzy[60000]=1,b[60000]=1,c[60000]=1",
		"bomb": "a: &a " + strings.Repeat("xyzzy", 20_000) + "\nb: [" + strings.Repeat("*a,", 1000) + "]",
	}
	w := newWorld(t, entries, nil)
	for entry, want := range map[string]string{
		from("scalar", ""):                       "not a mapping",
		from("alias", ""):                        "quote a value that starts with *",
		from("key", ""):                          "invalid map key",
		from("tag", ""):                          "cannot decode",
		from("indent", ""):                       "line 2",
		from("nan", ""):                          "unsupported value",
		from("null", ""):                         "unsupported map key",
		from("bomb", ""):                         "aliases add more",
		from("comma", "targetPath: a"):           "literal: true",
		from("brace", "targetPath: a"):           "literal: true",
		from("lists", "targetPath: a"):           "list indexes",
		from("scalar", "targetPath: 'a[99999]'"): "targetPath 'a[99999]'",
		from("scalar", "targetPath: text.b"):     "does not fit the other values",
	} {
		w.fails("values: {text: a}\nvaluesFrom: ["+entry+"]", helmv2.ValuesErrorReason, want)
	}
	w.fails("values: [a]", helmv2.ValuesErrorReason, "spec.values is not a mapping")
}

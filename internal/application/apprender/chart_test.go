package apprender

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/artifact"
)

const widgetCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`

// Covers Application: spec.source.helm.releaseName, spec.source.helm.namespace, spec.source.helm.valueFiles, spec.source.helm.ignoreMissingValueFiles
// Covers Application: spec.source.helm.values, spec.source.helm.valuesObject
// Covers Application: spec.source.helm.parameters[].name, spec.source.helm.parameters[].value, spec.source.helm.parameters[].forceString
// Covers Application: spec.source.helm.fileParameters[].name, spec.source.helm.fileParameters[].path
// Covers Application: spec.source.helm.skipCrds, spec.source.helm.skipSchemaValidation, spec.source.helm.kubeVersion, spec.source.helm.apiVersions
func TestChartSettingsMatchHelmTemplate(t *testing.T) {
	files := chart("app", showValues).with(tree{
		"values.yaml":         "a: chart\nb: chart\nc: chart\nd: chart\ngone: chart\nnested: {kept: 1, big: 1000000}\n",
		"values.schema.json":  `{"properties": {"a": {"type": "string"}}}`,
		"prod.yaml":           "b: file\nc: file\nd: file\ngone: null\nnested: {added: true}\n",
		"script.sh":           "echo a,b\n",
		".helmignore":         "ignored.yaml\n",
		"crds/widgets.yaml":   widgetCRD + "---\n" + configMap("beside-crds", ""),
		"templates/NOTES.txt": "Hello",
		"templates/facts.yaml": configMap("facts", `release: "{{ .Release }}", big: "{{ .Values.nested.big }}", found: "{{ lookup "v1" "Secret" "a" "b" }}",
  version: "{{ .Capabilities.KubeVersion }} {{ .Capabilities.KubeVersion.GitVersion }} {{ .Capabilities.KubeVersion.Minor }}",
  apis: "{{ .Capabilities.APIVersions.Has "apps/v1" }} {{ .Capabilities.APIVersions.Has "other.io/v1" }}"`),
		"templates/ignored.yaml": "{{ fail `read` }}",
	}).in("app").with(tree{"env/inline.yaml": "c: inline\nd: inline\n", "env/web.yaml": "b: root\n"})
	for settings, args := range map[string]string{
		`version: v3`: "web -n prod --include-crds",
		`releaseName: other, namespace: away, skipCrds: true, apiVersions: [other.io/v1]`:                                                                                    "other -n away --api-versions other.io/v1",
		`valueFiles: [prod.yaml, gone.yaml, /env/$ARGOCD_APP_NAME.yaml], ignoreMissingValueFiles: true, values: "c: inline\nd: inline", parameters: [{name: d, value: set}]`: "web -n prod --include-crds -f prod.yaml -f ../env/web.yaml -f ../env/inline.yaml --set d=set",
		`valueFiles: [../env/web.yaml], values: "a: lost", valuesObject: {c: inline, d: inline}`:                                                                             "web -n prod --include-crds -f ../env/web.yaml -f ../env/inline.yaml",
		`skipSchemaValidation: true, fileParameters: [{name: nested.script, path: script.sh}], parameters: [{name: a, value: "1"}, {name: b, value: "1", forceString: true},
		  {name: c, value: "x,y=z"}, {name: d, value: "{x,y}"}, {name: 'e\.f[1]', value: "$$5"}, {name: gone, value: "null"}]`: `web -n prod --include-crds --skip-schema-validation ` +
			`--set-file nested.script=script.sh --set a=1 --set-string b=1 --set c=x\,y=z --set d={x,y} --set e\.f[1]=$5 --set gone=null`,
	} {
		t.Run(settings[:10], func(t *testing.T) {
			result := newApp(t, "{path: app, helm: {kubeVersion: 1.31.2, "+strings.ReplaceAll(settings, "\t", " ")+"}}", files).render()
			equal(t, result.Types, []argov1.SourceType{argov1.SourceHelm})
			words := strings.Fields(args)
			sameObjects(t, result, run(t, filepath.Join(files.write(t), "app"), "helm", append([]string{"template", words[0], ".", "--kube-version=1.31.2"}, words[1:]...)...))
		})
	}
	for settings, want := range map[string]string{
		`values: "a: 1"`:                   "values.schema.json",
		`values: "a: ["`:                   "helm.values: line 1",
		`valueFiles: [gone.yaml]`:          "there is no file app/gone.yaml",
		`valueFiles: ["*.none"]`:           "there is no file app/*.none",
		`valueFiles: [templates]`:          "it is a folder",
		`valueFiles: [script.sh]`:          "app/script.sh: it is not a mapping",
		`valueFiles: [../../etc/hostname]`: "outside the source",
		`valueFiles: [$typo/env/web.yaml], ignoreMissingValueFiles: true`: `no source has the ref "typo"`,
		`fileParameters: [{name: a, path: gone}]`:                         "helm.fileParameters[0].path: there is no file",
		`parameters: [{name: "a[x]", value: b}]`:                          `the parameter "a[x]"`,
		`releaseName: Not_Valid`:                                          "release name",
	} {
		newApp(t, "{path: app, helm: {"+settings+"}}", files).fails("spec.source: ", want)
	}
	newApp(t, "{path: env, helm: {releaseName: a}}", files).fails("there is no chart at 'env'")
}

// Covers Application: spec.source.ref
func TestValueFilesComeFromOtherSourcesAndPatterns(t *testing.T) {
	values := tree{
		"envs/a.yaml": "{a: a, last: a}", "envs/z.yaml": "{z: z, last: z}", "envs/nested/c.yaml": "{c: c, last: c}",
		"stray.yaml": configMap("stray", ""),
	}
	for entries, want := range map[string]string{
		`$v/envs/a.yaml`:                       `{"a":"a","last":"a"}`,
		`"$v/envs/*.yaml"`:                     `{"a":"a","last":"z","z":"z"}`,
		`"$v/envs/**/*.yaml"`:                  `{"a":"a","c":"c","last":"c","z":"z"}`,
		`$v/envs/z.yaml, "$v/envs/*.yaml"`:     `{"a":"a","last":"a","z":"z"}`,
		`"$v/**/z.yaml", "$v/envs/[az].yaml"`:  `{"a":"a","last":"a","z":"z"}`,
		`$v/envs/a.yaml, own.yaml, /root.yaml`: `{"a":"a","last":"own","root":true}`,
	} {
		// A package's .helmignore has been applied already.
		packaged := chart("app", showValues).with(tree{"own.yaml": "last: own", "root.yaml": "root: true", ".helmignore": "t.yaml"}).in("app")
		result := newApp(t, "{chart: app, helm: {valueFiles: ["+entries+"]}}", packaged).and("ref: v", values).render()
		equal(t, entries+dataOf(t, result)["values"].(string), entries+want)
		equal(t, names(result), "app")
		equal(t, result.Types, []argov1.SourceType{argov1.SourceHelm, ""})
	}
	equal(t, names(newApp(t, "{repoURL: 'oci://example.com/app', path: .}", chart("app", showValues).in("app")).render()), "app")
	equal(t, names(newApp(t, "{ref: v, path: .}", values).render()), "stray")
	newApp(t, "ref: v", values).fails("no source has a path")
	newApp(t, "{ref: v, path: .}", values).and("ref: v", values).fails("spec.sources[1].ref", "already")
	newApp(t, "{path: ., helm: {valueFiles: [$v/../a]}}", chart("app", showValues)).and("ref: v", values).fails("outside the source")
}

func TestLocalDependenciesMatchHelm(t *testing.T) {
	files := chart("app", showValues).with(tree{"values.yaml": "second: {a: set}\n", "Chart.yaml": `{apiVersion: v2, name: app, version: 1.0.0, dependencies: [
  {name: lib, version: 1.x, repository: "file://../lib", alias: first}, {name: lib, version: 1.x, repository: "file://../lib", alias: second},
  {name: lib, version: 1.x, repository: "file://../lib", alias: third, condition: third.enabled}]}`}).in("app").
		with(chart("lib", showValues).with(tree{"values.yaml": "a: default\nenabled: false"}).in("lib"))
	result := newApp(t, "path: app", files).render()
	dir := filepath.Join(files.write(t), "app")
	run(t, dir, "helm", "dependency", "build", "--skip-refresh")
	sameObjects(t, result, run(t, dir, "helm", "template", "web", "."))

	// The package that Helm vendored does as well as the folder.
	vendored := newApp(t, "path: app", tree{})
	must(t, os.RemoveAll(filepath.Join(dir, "../lib")))
	vendored.Inputs.Artifacts[0].URL = filepath.Dir(dir)
	equal(t, vendored.render().Digest, result.Digest)

	files["app/Chart.yaml"] = strings.ReplaceAll(files["app/Chart.yaml"], "../lib", "../../lib")
	newApp(t, "path: app", files).fails("leads out of the source")
}

func TestRemoteDependenciesAreAskedFor(t *testing.T) {
	const repository = "https://charts.example.com"
	a := newApp(t, "path: .", chart("app", showValues).with(tree{
		"Chart.yaml": `{apiVersion: v2, name: app, version: 1.0.0, dependencies: [
  {name: db, version: 1.x, repository: "` + repository + `", alias: primary}, {name: db, version: 1.x, repository: "` + repository + `", alias: replica},
  {name: cache, version: ^1, repository: "oci://example.com/charts", condition: cache.enabled}]}`,
		"Chart.lock":  `dependencies: [{name: db, version: 1.2.3, repository: "` + repository + `"}]`,
		"values.yaml": "cache: {enabled: false}",
	}))
	missing, isMissing := errors.AsType[*MissingChartsError](a.failure())
	if !isMissing {
		t.Fatal(a.try())
	}
	wanted := []argov1.ChartDependency{{Repository: repository, Name: "db", Version: "1.2.3"}, {Repository: "oci://example.com/charts", Name: "cache", Version: "^1"}}
	equal(t, missing.Charts, wanted)

	for _, dependency := range append(missing.Charts, argov1.ChartDependency{Repository: repository, Name: "unused"}) {
		a.Inputs.Charts = append(a.Inputs.Charts, argov1.ChartInput{ChartDependency: dependency, Artifact: chart(dependency.Name, showValues).in(dependency.Name).artifact(t)})
	}
	result := a.render()
	equal(t, names(result), "primary replica app")
	equal(t, result.Charts, wanted)

	a.Inputs.Charts[0].Artifact = chart("db", configMap("new-{{ .Chart.Name }}", "")).in("db").artifact(t)
	open, gone := a.Open, errors.New("gone")
	a.Open = func(ctx context.Context, ref meta.ArtifactReference) (*artifact.Artifact, error) {
		if ref.URL == a.Inputs.Charts[0].Artifact.URL {
			return nil, gone
		}
		return open(ctx, ref)
	}
	equal(t, errors.Is(a.failure(), gone), true)
	a.Open = open
	equal(t, names(a.render()), "new-primary new-replica app")
}

package apprender

import (
	"slices"
	"strings"
	"testing"

	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/render"
	"github.com/winchcd/winch/internal/testenv"
)

// reused renders with no workers to be had, and reports whether that was enough.
func (a *app) reused() bool {
	a.t.Helper()
	closed := render.New(render.Options{})
	closed.Close()
	a.renderer.engine = closed
	defer func() { a.renderer.engine = engine }()
	_, err := a.try()
	if err != nil && !strings.Contains(err.Error(), "closed") {
		a.t.Fatal(err)
	}
	return err == nil
}

func TestRendersFollowWhatTheyRead(t *testing.T) {
	files := overlay.with(tree{"plain/a.yaml": configMap("a", ""), "plain/README.md": "a", "values.yaml": "a: b"}).
		with(chart("lib", showValues).in("lib")).with(chart("app", showValues).with(tree{
		"Chart.yaml": `{apiVersion: v2, name: app, version: 1.0.0, dependencies: [{name: lib, version: 1.x, repository: "file://../lib"}]}`,
	}).in("chart"))
	for source, changes := range map[string][]tree{
		"path: plain": {
			{"plain/a.yaml": configMap("b", "")}, {"plain/b.yaml": configMap("b", "")},
			{"plain/kustomization.yaml": "resources: []"}, {"plain/.argocd-source-web.yaml": "directory: {exclude: a.yaml}"},
		},
		"path: app": {{"base/settings.yaml": configMap("b", "")}, {"app/.argocd-source.yaml": "kustomize: {nameSuffix: -b}"}},
		"{path: chart, helm: {valueFiles: [/values.yaml, /optional.yaml], ignoreMissingValueFiles: true}}": {
			{"values.yaml": "a: c"}, {"optional.yaml": "a: d"}, {"lib/values.yaml": "a: e"}, {"chart/templates/new.yaml": configMap("b", "")},
		},
	} {
		a := newApp(t, source, files)
		first := a.render()
		equal(t, a.afresh().Digest, first.Digest)
		a.opened = 0
		equal(t, a.render() == first, true)
		equal(t, a.opened, 0)

		a.Inputs.Artifacts[0] = files.with(tree{"elsewhere/new.yaml": "a", "plain/README.md": "b"}).artifact(t)
		a.Inputs.Artifacts[0].Revision, a.Inputs.Sources[0].TargetRevision = "next@sha1:"+strings.Repeat("f", 40), "next"
		equal(t, a.reused(), true)
		equal(t, a.render() == first, true)
		equal(t, a.opened, 1)

		for _, change := range changes {
			a.Inputs.Artifacts[0] = files.with(change).artifact(t)
			if a.render().Digest == first.Digest {
				t.Errorf("%s: %v went unnoticed", source, change)
			}
			a.Inputs.Artifacts[0] = files.artifact(t)
			equal(t, a.render().Digest, first.Digest)
		}
		a.Salt = "other"
		salted := a.render().Digest
		a.App.Spec.Destination.Namespace = "other"
		equal(t, salted != first.Digest && salted != a.render().Digest, true)
		a.renderer.Forget("key")
		equal(t, a.reused(), false)
	}
}

func TestReferredFilesAndUsedVariablesAreInputs(t *testing.T) {
	a := newApp(t, "{path: ., helm: {valueFiles: [$v/a.yaml], parameters: [{name: r, value: $ARGOCD_APP_REVISION_SHORT}]}}", chart("app", showValues)).
		and("ref: v", tree{"a.yaml": "a: 1"})
	a.render()
	a.Inputs.Artifacts[1] = tree{"a.yaml": "a: 1", "b.yaml": "a: 2"}.artifact(t)
	equal(t, a.reused(), true)
	a.Inputs.Artifacts[1] = tree{"a.yaml": "a: 2"}.artifact(t)
	equal[any](t, dataOf(t, a.render())["values"], `{"a":2,"r":"0123456"}`)
	a.Inputs.Artifacts[0].Revision = "main@sha1:" + strings.Repeat("f", 40)
	equal[any](t, dataOf(t, a.render())["values"], `{"a":2,"r":"fffffff"}`)
}

func TestRandomOutputKeepsItsDigest(t *testing.T) {
	for _, files := range []tree{
		chart("app", configMap("a", `v: "{{ randAlphaNum 20 }}"`)),
		chart("app", configMap("a", `v: "{{ printf "}} %s" (uuidv4) }}"`)),
		chart("app", configMap("a", `v: "{{ tpl .Values.v . }}"`)).with(tree{"values.yaml": `v: "{{randAlpha 20}}"`}),
	} {
		files[".helmignore"] = "*.bak"
		a := newApp(t, "path: .", files)
		first, again := a.render(), a.afresh()
		equal(t, again.Digest, first.Digest)
		equal(t, dataOf(t, again)["v"] != dataOf(t, first)["v"], true)

		a.Inputs.Artifacts[0] = files.with(tree{"a.bak": "a"}).artifact(t)
		equal(t, a.render() == first, true)
		a.Inputs.Artifacts[0] = files.with(tree{"templates/more.yaml": configMap("b", "")}).artifact(t)
		equal(t, a.render().Digest != first.Digest, true)
		equal(t, newApp(t, "{path: ., helm: {values: 'a: b'}}", files).render().Digest != first.Digest, true)
	}

	// Any other chart goes by its objects.
	steady := chart("app", `{{/* now */}}`+configMap("a", `v: "{{ keys .Values | sortAlpha }} {{ "values" }} {{ .Values.now }}"`))
	equal(t, newApp(t, "path: .", steady.with(tree{"README.md": "a"})).render().Digest, newApp(t, "path: .", steady).render().Digest)
}

func TestChartsDependOnlyOnWhatTheyAskOfTheCluster(t *testing.T) {
	env := testenv.New(t, controlplane.Options{})
	destination, err := cluster.Local(env.Config)
	must(t, err)
	served, err := destination.Capabilities(t.Context())
	must(t, err)
	asking := func(files tree, question string) *app {
		a := newApp(t, "{path: ., helm: {parameters: [{name: v, value: $KUBE_VERSION}]}}",
			chart("app", configMap("a", `random: "{{ randAlpha 9 }}", answer: "{{ `+question+` }}"`)).with(files))
		a.Cluster = destination
		return a
	}
	answer := func(a *app) any {
		objects := objectsOf(t, a.render())
		return table(objects[len(objects)-1]["data"])["answer"]
	}
	const has = `.Capabilities.APIVersions.Has "example.com/v1/Widget"`
	unaffected := map[*app]string{
		asking(nil, `.Capabilities.KubeVersion.Version }} v{{ .Values.v`): served.Version.GitVersion + " " + served.Version.GitVersion,
		asking(nil, `.Capabilities.APIVersions.Has "apps/v1/Deployment"`): "true",
		asking(nil, `lookup "v1" "Namespace" "" "kube-system" | len`):     "0",
		asking(tree{"crds/a.yaml": widgetCRD}, has):                       "true",
		asking(nil, `.Capabilities.APIVersions.Has "policy/v1beta1"`):     "false",
	}
	affected := []*app{
		asking(nil, has), asking(nil, `has "example.com/v1" .Capabilities.APIVersions`), asking(nil, `toJson .Capabilities | contains "Widget"`),
	}
	digests := map[*app]string{}
	for a, want := range unaffected {
		equal[any](t, answer(a), want)
		digests[a] = a.render().Digest
	}
	for _, a := range affected {
		equal[any](t, answer(a), "false")
		digests[a] = a.render().Digest
	}

	env.MustApply(t, "", widgetCRD)
	testenv.Eventually(t, func() error {
		now, err := destination.Capabilities(t.Context())
		return testenv.Want(err == nil && slices.Contains(now.APIs, "example.com/v1/Widget"), "Widget is not served: %v", err)
	})
	for a := range unaffected {
		equal(t, a.reused(), true)
		equal(t, a.afresh().Digest, digests[a])
	}
	for _, a := range affected {
		equal[any](t, answer(a), "true")
		equal(t, a.render().Digest != digests[a], true)
	}
}

package apprender

import (
	"path/filepath"
	"strings"
	"testing"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
)

var overlay = tree{
	"base/kustomization.yaml": "resources: [web.yaml, settings.yaml]\n",
	"base/web.yaml":           deployment,
	"base/settings.yaml":      configMap("settings", "a: b"),
	"extra/kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n" +
		"configMapGenerator: [{name: extra, literals: [a=b]}]\n",
	"app/patch.yaml": configMap("settings", "from: file"),
	"app/kustomization.yaml": `resources: [../base]
namePrefix: old-
commonLabels: {team: old}
commonAnnotations: {owner: old}
replicas: [{name: web, count: 2}]
images:
- {name: example.com/web, newName: mirror.example.com/web, newTag: "1.1"}
- {name: busybox, newName: toybox, newTag: "3"}
`,
}

// Covers Application: spec.source.kustomize.namePrefix, spec.source.kustomize.nameSuffix, spec.source.kustomize.namespace
// Covers Application: spec.source.kustomize.images, spec.source.kustomize.replicas[].name, spec.source.kustomize.replicas[].count
// Covers Application: spec.source.kustomize.commonLabels, spec.source.kustomize.forceCommonLabels
// Covers Application: spec.source.kustomize.labelWithoutSelector, spec.source.kustomize.labelIncludeTemplates
// Covers Application: spec.source.kustomize.commonAnnotations, spec.source.kustomize.forceCommonAnnotations, spec.source.kustomize.commonAnnotationsEnvsubst
// Covers Application: spec.source.kustomize.components, spec.source.kustomize.ignoreMissingComponents, spec.source.kustomize.patches[].path
func TestKustomizeSettingsMatchTheEditCommands(t *testing.T) {
	digest := "sha256:" + strings.Repeat("a", 64)
	for settings, edits := range map[string][]string{
		`{}`: nil,
		`{namePrefix: new-, nameSuffix: -b, namespace: other, replicas: [{name: web, count: "5"}]}`: {
			"set nameprefix new-", "set namesuffix -- -b", "set namespace other", "set replicas web=5",
		},
		`{images: ["example.com/web:$ARGOCD_APP_REVISION_SHORT", "busybox=*:4", "example.com:5000/proxy=other:5000/proxy"]}`: {
			"set image example.com/web:0123456 busybox=*:4 example.com:5000/proxy=other:5000/proxy",
		},
		`{images: ["example.com/web=new:*", "busybox@` + digest + `", "example.com:5000/proxy:3@` + digest + `"]}`: {
			"set image example.com/web=new:* busybox@" + digest + " example.com:5000/proxy:3@" + digest,
		},
		`{commonLabels: {team: $ARGOCD_APP_NAME}, forceCommonLabels: true, commonAnnotations: {note: $ARGOCD_APP_NAME}}`: {
			"add label --force team:web", "add annotation note:$ARGOCD_APP_NAME",
		},
		`{commonLabels: {tier: a}, labelWithoutSelector: true, commonAnnotations: {owner: $ARGOCD_APP_NAME}, commonAnnotationsEnvsubst: true, forceCommonAnnotations: true}`: {
			"add label --without-selector tier:a", "add annotation --force owner:web",
		},
		`{commonLabels: {tier: a}, labelWithoutSelector: true, labelIncludeTemplates: true}`: {"add label --without-selector --include-templates tier:a"},
		`{components: [../extra, ../gone], ignoreMissingComponents: true, patches: [{path: patch.yaml}]}`: {
			"add component ../extra", "add patch --path patch.yaml",
		},
	} {
		t.Run(settings[:min(len(settings), 30)], func(t *testing.T) {
			result := newApp(t, "{path: app, kustomize: "+settings+"}", overlay).render()
			equal(t, result.Types, []argov1.SourceType{argov1.SourceKustomize})
			dir := filepath.Join(overlay.write(t), "app")
			for _, edit := range edits {
				run(t, dir, "kustomize", strings.Fields("edit "+edit)...)
			}
			sameObjects(t, result, run(t, dir, "kustomize", "build"))
		})
	}
}

// Covers Application: spec.source.kustomize.patches[].patch, spec.source.kustomize.patches[].options
// Covers Application: spec.source.kustomize.patches[].target.group, spec.source.kustomize.patches[].target.version, spec.source.kustomize.patches[].target.kind
// Covers Application: spec.source.kustomize.patches[].target.name, spec.source.kustomize.patches[].target.namespace
// Covers Application: spec.source.kustomize.patches[].target.labelSelector, spec.source.kustomize.patches[].target.annotationSelector
func TestKustomizePatchesChooseTheirTargets(t *testing.T) {
	files := tree{
		"kustomization.yaml": "resources: [a.yaml]",
		"a.yaml":             "{apiVersion: example.com/v1, kind: Widget, metadata: {name: a, namespace: one, labels: {l: v}, annotations: {k: v}}}",
	}
	patched := func(target, options string) string {
		return names(newApp(t, `{path: ., kustomize: {patches: [{patch: "{kind: Widget, metadata: {name: b}}", target: {`+target+`}, options: {`+options+`}}]}}`, files).render())
	}
	const all = "group: example.com, version: v1, kind: Widget, name: a, namespace: one, labelSelector: l=v, annotationSelector: k=v"
	equal(t, patched(all, "allowNameChange: true"), "b")
	equal(t, patched(all, ""), "a")
	for field := range strings.SplitSeq(all, ", ") {
		equal(t, field+" "+patched(field+"x", "allowNameChange: true"), field+" a")
	}
}

func TestKustomizeRefusesBadSettings(t *testing.T) {
	for settings, want := range map[string]string{
		`{commonLabels: {team: new}}`:                         "set forceCommonLabels",
		`{commonAnnotations: {owner: new}}`:                   "set forceCommonAnnotations",
		`{commonLabels: {a: b}, labelIncludeTemplates: true}`: "needs labelWithoutSelector",
		`{images: [busybox]}`:                                 "kustomize.images[0]",
		`{replicas: [{name: web, count: many}]}`:              "kustomize.replicas[0].count",
		`{components: [../gone]}`:                             "does not exist",
		`{components: [../../up]}`:                            "outside the source",
		`{patches: [{path: /etc/hostname}]}`:                  "outside the source",
		`{patches: [{patch: "a: ["}]}`:                        "kustomize.patches[0]",
	} {
		newApp(t, "{path: app, kustomize: "+settings+"}", overlay).fails("spec.source: ", want)
	}
	newApp(t, "{path: ., kustomize: {namePrefix: a}}", tree{"a.yaml": deployment}).fails("has no kustomization.yaml")
}

// Covers Application: spec.source.plugin, spec.source.helm.version
// Covers Application: spec.source.kustomize.version, spec.source.kustomize.kubeVersion, spec.source.kustomize.apiVersions
func TestWhatIsNotImplementedIsUnsupported(t *testing.T) {
	for settings, want := range map[string]string{
		`plugin: {name: vault}`:                            "spec.source.plugin",
		`plugin: {}`:                                       "spec.source.plugin",
		`kustomize: {version: v4.5.7}`:                     "spec.source.kustomize.version",
		`kustomize: {kubeVersion: "1.30"}`:                 "spec.source.kustomize.kubeVersion",
		`kustomize: {apiVersions: [v1]}`:                   "spec.source.kustomize.apiVersions",
		`kustomize: {patches: [{options: {other: true}}]}`: "spec.source.kustomize.patches[0].options.other",
		`helm: {version: v2}`:                              "spec.source.helm.version",
		`helm: {valueFiles: ["https://example.com/v.yaml"], ignoreMissingValueFiles: true}`: "spec.source.helm.valueFiles[0], a URL",
	} {
		newApp(t, "{path: app, "+settings+"}", overlay).isUnsupported(want)
	}
	newApp(t, "path: .", tree{"kustomization.yaml": "helmCharts: [{name: redis}]"}).isUnsupported("Helm chart inflation")
	for _, annotations := range []string{"", `config.kubernetes.io/function: "exec: {path: ksops}"`} {
		newApp(t, "path: .", tree{
			"kustomization.yaml": "generators: [g.yaml]",
			"g.yaml":             "{apiVersion: example.com/v1, kind: Gen, metadata: {name: g, annotations: {" + annotations + "}}}",
		}).isUnsupported("a Kustomize plugin")
	}
}

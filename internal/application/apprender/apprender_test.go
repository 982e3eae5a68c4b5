package apprender

import (
	"encoding/base64"
	"strings"
	"testing"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/render"
)

func TestTypeIsDetected(t *testing.T) {
	plain := tree{"a.yaml": configMap("plain", "")}
	helm := plain.with(chart("app", configMap("{{ .Release.Name }}", "")))
	both := helm.with(tree{"Kustomization": "{resources: [a.yaml], namePrefix: k-}"})
	for _, c := range []struct {
		settings string
		files    tree
		want     string
	}{
		{"", plain, "Directory plain"},
		{"", helm, "Helm web"},
		{"", both, "Kustomize k-plain"},
		{"directory: {recurse: false, jsonnet: {libs: []}}, helm: {}", both, "Kustomize k-plain"},
		{"directory: {include: a.yaml}", both, "Directory plain"},
		{"helm: {releaseName: given}", both, "Helm given"},
		{"", both.with(tree{".argocd-source.yaml": "{path: other, helm: {releaseName: all}}"}), "Helm all"},
		{"helm: {releaseName: given}", both.with(tree{".argocd-source.yaml": "helm: null"}), "Kustomize k-plain"},
		{"kustomize: {namePrefix: given-}", both.with(tree{
			".argocd-source.yaml":       "kustomize: {nameSuffix: -all}",
			".argocd-source-web.yaml":   "\uFEFFkustomize:\r\n  nameSuffix: -web\r\n",
			".argocd-source-other.yaml": "kustomize: {nameSuffix: -other}",
		}), "Kustomize given-plain-web"},
	} {
		result := newApp(t, "{path: app, "+c.settings+"}", c.files.in("app")).render()
		equal(t, string(result.Types[0])+" "+names(result), c.want)
	}
	newApp(t, "{path: ., helm: {releaseName: a}, directory: {recurse: true}}", both).fails("both Helm and Directory")
	newApp(t, "path: .", both.with(tree{".argocd-source.yaml": "helm: {realeaseName: a}"})).fails(".argocd-source.yaml", "realeaseName")
	newApp(t, "path: .", both.with(tree{".argocd-source.yaml": "plugin: {name: a}"})).isUnsupported("plugin")
}

func TestVariablesAreExpanded(t *testing.T) {
	a := newApp(t, `{path: ., targetRevision: main, helm: {parameters: [{name: v, value: "$ARGOCD_APP_NAME ${ARGOCD_APP_NAMESPACE}x $ARGOCD_APP_PROJECT_NAME `+
		`$ARGOCD_APP_REVISION $ARGOCD_APP_REVISION_SHORT $ARGOCD_APP_REVISION_SHORT_8 $ARGOCD_APP_SOURCE_PATH $ARGOCD_APP_SOURCE_REPO_URL `+
		`$ARGOCD_APP_SOURCE_TARGET_REVISION $$PATH [$PATH]"}]}}`, chart("app", configMap("{{ .Release.Name }}", "v: {{ quote .Values.v }}")))
	a.App.Namespace = "team"
	result := a.render()
	equal(t, names(result), "web")
	equal[any](t, dataOf(t, result)["v"], "team_web prodx default "+commit+" 0123456 01234567 . https://git.example.com/repo.git main $PATH []")
}

// Covers Application: spec.source.name
func TestSourcesAreCombined(t *testing.T) {
	const role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: role, namespace: "
	a := newApp(t, "path: .", tree{
		"a.yaml": configMap("a", "from: first") + "---\n" + role + "one}}",
		"b.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: other}}",
	}).and("path: .", chart("app", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: prod}, data: {from: last}}\n---\n"+role+"two}}"))
	result := a.render()
	var ids []inventory.ID
	for _, m := range result.Manifests {
		ids = append(ids, m.ID)
	}
	equal(t, ids, []inventory.ID{
		{Kind: "ConfigMap", Namespace: "prod", Name: "a"},
		{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole", Name: "role"},
		{Kind: "ConfigMap", Namespace: "other", Name: "a"},
	})
	equal(t, result.Repeated, ids[:2])
	equal[any](t, dataOf(t, result)["from"], "last")

	a.and("{path: gone, name: extras}", tree{}).fails("spec.sources[2] (extras): path not found")
}

func TestLimitsHold(t *testing.T) {
	small := render.New(render.Options{MaxObjects: 2, MaxFileSize: 4000})
	defer small.Close()
	limited := func(a *app) *app {
		a.renderer = New(small)
		return a
	}
	two := configMap("a", "") + "---\n" + configMap("b", "")
	a := limited(newApp(t, "path: .", tree{"a.yaml": two}))
	equal(t, names(a.render()), "a b")
	a.and("path: .", tree{"c.yaml": configMap("c", "")}).fails("the sources have more", "--max-objects")
	for _, a := range eachType(t, two+"---\n"+configMap("c", "")) {
		limited(a).fails("--max-objects")
	}
	for _, a := range eachType(t, configMap("a", "a: "+strings.Repeat("a", 4000))) {
		limited(a).fails("--max-manifest-size")
	}
}

func TestSecretValuesAreListedAndMasked(t *testing.T) {
	const password, token = "correct-horse-battery", "staple-0123456789"
	secret := "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: " + password + "}, data: {b: " + base64.StdEncoding.EncodeToString([]byte(token)) + "}}\n"
	for _, a := range eachType(t, secret) {
		equal(t, a.render().Secrets.Text(password+" "+token), "*** ***")
	}
	for _, a := range eachType(t, strings.Replace(secret, password, "{"+password+"}", 1)) {
		equal(t, a.render().Secrets.Text(password), "***")
	}
	badWave := job("name: a", "argocd.argoproj.io/sync-wave: "+password)
	failing := append(eachType(t, secret+"---\n"+badWave), newApp(t, "path: .", tree{"a.yaml": secret}).and("path: .", tree{"a.yaml": badWave}))
	for _, value := range []string{"*" + password, "{[" + password + "]: 1}", "!!int " + password} {
		failing = append(failing, eachType(t, strings.Replace(secret, password, value, 1))...)
	}
	for _, a := range failing {
		if err := a.failure(); strings.Contains(err.Error(), password[:7]) {
			t.Errorf("the error shows the value: %v", err)
		}
	}
}

func TestSummaryHasImagesAndLinks(t *testing.T) {
	result := newApp(t, "path: .", tree{
		"web.yaml":  deployment,
		"hook.yaml": job("name: a", "helm.sh/hook: pre-install") + "spec: {template: {spec: {containers: [{image: migrate}]}}}",
		"ingress.yaml": `apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: web
  annotations: {link.argocd.argoproj.io/docs: "https://docs.example.com", link.argocd.argoproj.io/bad: "javascript:run()"}
spec:
  tls: [{hosts: ["*.example.com"]}]
  rules: [{host: shop.example.com, http: {paths: [{path: /cart}]}}, {host: example.org}]
`,
	}).render()
	equal(t, result.Summary, argov1.Summary{
		Images:       []string{"busybox:1", "example.com/web:1.0", "example.com:5000/proxy:2.0"},
		ExternalURLs: []string{"http://example.org", "https://docs.example.com", "https://shop.example.com/cart"},
	})
}

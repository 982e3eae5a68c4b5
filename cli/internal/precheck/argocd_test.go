package precheck

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
)

func argoObject(kind, spec string) string {
	return "---\napiVersion: argoproj.io/v1alpha1\nkind: " + kind + "\nmetadata: {name: a}\nspec: {" + spec + "}\n"
}

func argoConfigMap(name, data string) string {
	return "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\ndata: {" + data + "}\n"
}

func argoSecret(secretType, data string) string {
	return "---\napiVersion: v1\nkind: Secret\nmetadata: {name: a, labels: {argocd.argoproj.io/secret-type: " + secretType + "}}\nstringData: {" + data + "}\n"
}

func checkArgoFolder(t *testing.T, content files) *Report {
	t.Helper()
	dir := writeFiles(t, content)
	report, err := ArgoCDRepository(t.Context(), dir)
	must(t, err)
	for i := range report.Findings {
		f := &report.Findings[i]
		if f.File = strings.TrimPrefix(f.File, dir+"/"); strings.Contains(f.Message, "HUSH") {
			t.Errorf("a secret value is in %s", f)
		}
	}
	return report
}

func TestArgoCDsObjectsAndSettings(t *testing.T) {
	for name, c := range map[string]struct {
		text string
		want []string
	}{
		"supported": {argoObject("Application", "source: {repoURL: x, helm: {version: v3}}, syncPolicy: {syncOptions: [CreateNamespace=true]}") +
			argoObject("ApplicationSet", `template: {spec: {syncPolicy: {automated: {prune: "{{prune}}"}, syncOptions: ["{{option}}"]}}}`) +
			argoConfigMap("argocd-cm", "application.resourceTrackingMethod: label, helm.enable: 'true', kustomize.buildOptions: --load-restrictor LoadRestrictionsNone"), nil},
		"sources": {argoObject("Application", `colour: red, sources: [{repoURL: x, plugin: {}}, {repoURL: x, kustomize: {kubeVersion: v1}},`+
			` {repoURL: x, helm: {valueFiles: ["https://me:HUSH@example.com/v.yaml"]}}], syncPolicy: {syncOptions: [Fast=true]}`), []string{
			"unsupported a.yaml:5: Application/a: spec.colour: Winch's Application has no such field", "unsupported …spec.sources[0].plugin",
			"unsupported …spec.sources[1].kustomize.kubeVersion: ", "unsupported …spec.sources[2].helm.valueFiles[0]", "unsupported …spec.syncPolicy.syncOptions: …Fast"}},
		"generators": {argoObject("ApplicationSet", "generators: [{scmProvider: {}}, {matrix: {generators: [{pullRequest: {bitbucket: {}}}]}}, "+
			"{list: {template: {spec: {source: {plugin: {}}}}}}], template: {spec: {sourceHydrator: {}}}"), []string{
			"unsupported …spec.generators[0].scmProvider", "unsupported …spec.generators[1].matrix.generators[0].pullRequest.bitbucket",
			"unsupported …spec.generators[2].list.template.spec.source.plugin", "unsupported …spec.template.spec.sourceHydrator"}},
		"roles": {argoObject("AppProject", "roles: [{name: dev, groups: [dev]}]"), []string{"differs …spec.roles"}},
		"projects": {argoObject("AppProject", "roles: [{name: ci, jwtTokens: [{iat: 1}]}], orphanedResources: {}, sourceRepos: ['[a']"), []string{
			"unsupported …spec.roles", "differs …spec.orphanedResources", "invalid …sourceRepos[0]"}},
		"argocd-cm": {argoConfigMap("argocd-cm", "resource.customizations.health.a_B: lua, globalProjects: x, dex.config: HUSH, url: x, resource.exclusions: x, "+
			"kustomize.buildOptions: --enable-helm, cluster.inClusterEnabled: 'false', brand.new: x, application.resourceTrackingMethod: smell"), []string{
			"unsupported …data.resource.customizations.health.a_B: Lua", "unsupported …data.globalProjects", "unsupported …data.dex.config", "ignored …data.url",
			"differs …data.resource.exclusions", "unsupported …data.kustomize.buildOptions", "unsupported …data.cluster.inClusterEnabled",
			"unjudged …data.brand.new", "unsupported …every Application would stop…smell"}},
		"argocd-rbac-cm": {argoConfigMap("argocd-rbac-cm", `policy.default: "role:readonly", scopes: "[groups]", policy.empty.csv: "# p, nobody, x, y", `+
			`policy.csv: "p, role:dev, applications, sync, */*, allow\r\ng, ann, role:dev"`), []string{
			"unsupported …data.policy.default", "ignored …data.scopes", "unsupported …data.policy.csv: the rules for ann, role:dev would not hold"}},
		"notifications": {argoConfigMap("argocd-notifications-cm", "service.slack: HUSH, template.a: b"), []string{"unsupported …data.service.slack"}},
		"Secrets": {argoSecret("repository", "url: x, password: HUSH, enableLfs: 'true'") +
			argoSecret("cluster", `server: "https://a.example.com", config: '{"execProviderConfig": {"command": "HUSH"}}'`), []string{
			"unsupported …stringData.enableLfs", "unsupported …--insecure-kubeconfig-exec"}},
	} {
		t.Run(name, func(t *testing.T) { wantFindings(t, checkArgoFolder(t, files{"a.yaml": c.text}), c.want...) })
	}
}

func TestArgoCDsParametersBecomeFlags(t *testing.T) {
	const workload = "---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {name: any}\nspec: {template: {spec: {containers: ["
	report := checkArgoFolder(t, files{
		"a.yaml": argoConfigMap("argocd-cm", "timeout.reconciliation: 300s") + argoConfigMap("argocd-cmd-params-cm",
			"application.namespaces: 'team-*, shop', applicationsetcontroller.policy: sync, controller.sync.timeout.seconds: '0', server.insecure: 'true'") +
			workload + "{name: a, command: [argocd-applicationset-controller, --policy, create-only], " +
			"env: [{name: ARGOCD_APPLICATIONSET_CONTROLLER_ENABLE_NEW_GIT_FILE_GLOBBING, value: 'true'}]}]}}}\n" +
			workload + "{name: argocd-repo-server}, {name: b, command: [/var/run/argocd/argocd-cmp-server]}]}}}\n",
		"app/.argocd-source.yaml": "kustomize: {version: v4}",
	})
	if diff := cmp.Diff([]string{"--application-namespaces=team-*,shop", "--poll-interval=5m0s", "--enable-new-git-file-globbing"}, report.Flags); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	report.Findings = slices.DeleteFunc(report.Findings, func(f Finding) bool { return f.Level == Carried })
	wantFindings(t, report, "ignored …server.insecure", "unsupported …containers[0].command[1]: sets would update and delete", "unsupported …containers[1]: this plugin",
		"unsupported app/.argocd-source.yaml:1: kustomize.version")
}

func TestArgoCDsFilesAsPeopleSaveThem(t *testing.T) {
	clean := argoObject("Application", "source: {repoURL: x, plugin: {}}")
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, text := range []string{clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), string(wide), clean + "---\n---\n"} {
		wantFindings(t, checkArgoFolder(t, files{"mon café.yaml": text}), "unsupported mon café.yaml:5: Application/a: spec.source.plugin")
	}
	wantFindings(t, checkArgoFolder(t, files{"a.yaml": clean + "\tbroken: ["}), "unjudged a.yaml:")
}

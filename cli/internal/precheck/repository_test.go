package precheck

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/spf13/pflag"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/fluxstate"
)

func TestSpecs(t *testing.T) {
	const git = `git: {commit: {author: {email: a@example.com}, messageTemplate: `
	for name, c := range map[string]struct {
		text string
		want []string
	}{
		"supported": {manifest("Bucket", "a", "provider: aws, endpoint: s3.amazonaws.com") + manifest("Provider", "a", "type: slack") +
			manifest("OCIRepository", "a", "url: oci://a.azurecr.cn/b, provider: azure, verify: {provider: cosign}") +
			manifest("OCIRepository", "b", "url: oci://registry.example.com/b, provider: aws, secretRef: {name: a}") +
			manifest("OCIRepository", "c", "url: oci://10.0.0.1/b, insecure: true") +
			manifest("ImagePolicy", "a", `filterTags: {pattern: "(?P<ts>.*)", extract: "$${ts}"}`), nil},
		"variables and patches": {manifest("Bucket", "a", `provider: "${CLOUD}", interval: "${EVERY}", insecure: "${PLAIN}"`) +
			manifest("HelmRelease", "a", "$patch: delete") + manifest("ImagePolicy", "a", `filterTags: {extract: "$1"}`), nil},
		"beside a variable": {manifest("Bucket", "a", `provider: gcp, interval: "${EVERY}", colour: "${RED}"`), []string{
			`unsupported a.yaml:5: Bucket/a: spec.provider: "gcp" is not supported by Winch`, "unsupported …spec.colour: Winch's Bucket has no such field"}},
		"notation":   {manifest("OCIRepository", "a", "verify: {provider: notation}"), []string{`unsupported …spec.verify.provider: "notation"`}},
		"accessFrom": {manifest("HelmRepository", "a", "accessFrom: {namespaceSelectors: []}"), []string{"unsupported …spec.accessFrom: is not supported"}},
		"verified charts": {manifest("HelmRepository", "http", "url: https://example.com") + manifest("HelmRepository", "oci", "type: oci") +
			manifest("HelmChart", "a", "verify: {}, sourceRef: {kind: HelmRepository, name: http}") +
			manifest("HelmChart", "b", "verify: {}, sourceRef: {kind: HelmRepository, name: oci}") +
			manifest("HelmRelease", "c", "chart: {spec: {verify: {}, sourceRef: {kind: GitRepository, name: git}}}"), []string{
			"unsupported …HelmChart/a: spec.verify: without a HelmRepository of type oci", "unsupported …HelmRelease/c: spec.chart.spec.verify: its HelmChart would stall"}},
		"providers": {manifest("Provider", "a", "type: nats") + manifest("Provider", "b", "type: alertmanager") + manifest("Provider", "c", "type: HUSH"), []string{
			`unsupported …Provider/a: spec.type: "nats"`, "differs …Provider/b…app_version", "invalid …Provider/c: spec.type: supported values"}},
		"alerts and receivers": {manifest("Alert", "a", `summary: "<!here> look", eventMetadata: {by: a@example.com}`) +
			manifest("Receiver", "a", "resources: [{kind: Secret, name: a}]"), []string{"differs …spec.summary: …mention", "unsupported …spec.resources[0]: a Secret"}},
		"foreign hosts": {manifest("OCIRepository", "a", "url: oci://registry.example.com/b, provider: gcp") +
			manifest("HelmRepository", "a", "type: oci, url: oci://registry.example.com, provider: aws") +
			manifest("ImageRepository", "a", "image: registry.example.com/b, provider: azure") +
			manifest("GitRepository", "a", `url: "https://me:HUSH@git.example.com/b", provider: azure`) +
			manifest("Bucket", "a", "provider: aws, endpoint: minio.example.com"), []string{
			"unsupported …OCIRepository/a…not a host of Google", "unsupported …HelmRepository/a…not a host of Amazon", "unsupported …ImageRepository/a…not a host of Azure",
			"unsupported …GitRepository/a…not an HTTPS address of Azure DevOps", "unsupported …Bucket/a: spec.endpoint"}},
		"plain HTTP": {manifest("OCIRepository", "a", "url: oci://192.168.0.2:5000/b"), []string{"differs …spec.url: …set spec.insecure"}},
		"Git": {manifest("GitRepository", "a", "url: https://git.example.com/b, secretRef: {name: a}, recurseSubmodules: true, sparseCheckout: [a]"), []string{
			"differs …spec.recurseSubmodules", "differs …spec.sparseCheckout"}},
		"appliers": {manifest("Kustomization", "a", "force: true, kubeConfig: {configMapRef: {name: a}}"), []string{
			"differs …spec.force", "differs …spec.kubeConfig.configMapRef"}},
		"dependencies": {manifest("Kustomization", "a", `dependsOn: [{name: b, readyExpr: dep.spec.prune}, `+
			`{name: b, namespace: other, readyExpr: dep.metadata.generation > 1}, {name: b, namespace: other, readyExpr: dep.spec.prune}]`), []string{
			"differs …spec.dependsOn[2].readyExpr"}},
		"generator": {manifest("ArtifactGenerator", "a", `artifacts: [{copy: [{exclude: ["*.md", a/b]}, {exclude: [test]}]}]`), []string{
			"differs …spec.artifacts[0].copy[1].exclude"}},
		"policies": {manifest("ImagePolicy", "a", "policy: {alphabetical: {}, numerical: {}}, filterTags: {pattern: a, extract: $b}"), []string{
			"invalid …spec.policy: needs exactly one", "invalid …spec.filterTags.extract: …names no group"}},
		"shards": {manifest("ImageRepository", "a, labels: {"+meta.ShardLabel+": one}", "") + manifest("ImagePolicy", "a", "imageRepositoryRef: {name: a}"), []string{
			"differs …spec.imageRepositoryRef: …its own shard"}},
		"templates": {manifest("ImageUpdateAutomation", "a", git+`"{{ randInt 1 2 }}"}}`) + manifest("ImageUpdateAutomation", "b", git+`"{{ .Updated }}"}}`), []string{
			`invalid …/a: spec.git.commit.messageTemplate: …"randInt" not defined`, "invalid …/b: spec.git.commit.messageTemplate: .Updated"}},
		"refspec": {manifest("GitRepository", "a", "ref: {branch: main}") +
			manifest("ImageUpdateAutomation", "a", "sourceRef: {name: a}, "+git+`a}, push: {refspec: "refs/heads/b:refs/heads/c"}}`), []string{
			"invalid …spec.git.push.refspec: its left side"}},
		"kinds": {"{apiVersion: fluxcd.controlplane.io/v1, kind: FluxInstance, metadata: {name: a}}\n---\n{apiVersion: fluxcd.controlplane.io/v1, kind: ResourceSet}\n---\n" +
			"{apiVersion: fluxcd.controlplane.io/v1, kind: FluxReport}\n---\n{apiVersion: helm.fluxcd.io/v1, kind: HelmRelease}\n---\n{apiVersion: source.toolkit.fluxcd.io/v1, kind: Tape}", []string{
			"unsupported a.yaml:1: FluxInstance/a: kind: the Flux Operator", "unsupported a.yaml:3: kind: …Operator's kinds", "unsupported a.yaml:7: …no such kind", "unsupported a.yaml:9: …no such kind"}},
		"Argo CD": {annotated("a", `@sync-wave: "-1", @ignore-healthcheck: "true", @sync-options: "Prune=false, Delete=confirm"`) +
			annotated("b", `@hook: "PreSync,SyncFail", @hook-delete-policy: HookSucceeded`) + annotated("c", "@hook: Skip") + annotated("d", "@hook: Soon, @sync-wave: one") +
			annotated("inert", `@sync-wave: "0", @sync-options: Replace=true, @compare-options: IgnoreExtraneous, @hook-delete-policy: Odd`) + annotated("open", `@sync-wave: "${W}"`), []string{
			"argo a.yaml:7: ConfigMap/shop/a…wave -1", "argo …/a…health", "argo …/a…never pruned", "argo …/a…deleted with its Kustomization only once",
			"argo …/b…before each sync…when a sync fails", "argo …/b…once it has succeeded", "argo …/c…never applied", "invalid …/d…must be Skip", "invalid …/d…whole number"}},
		"flags": {deployment("helm-controller", "helm-controller", `args: [--concurrent, "8", --concurent=HUSH, --http-retry=HUSH, --oom-watch-interval=1s,
			"--feature-gates=OOMWatch=true,UseHelm3Defaults=true,AllowDNSLookups=2", "--events-addr=$(A)", --enable-leader-election, --min-retry-delay=0s]`), []string{
			"unsupported a.yaml:11: …args[2]: …no flag --concurent", "invalid …--http-retry", "differs …--oom-watch-interval…no effect", "differs a.yaml:12: …OOMWatch…no effect: a render",
			"invalid …AllowDNSLookups must be true or false", "invalid …args[8]: …--min-retry-delay must be longer"}},
		"Vault and a shard": {deployment("kustomize-controller-one", "kustomize-controller", "args: [--sops-vault-configmap=a], env: [{name: VAULT_TOKEN, value: HUSH}]"), []string{
			"differs …a shard", "unsupported …--sops-vault-configmap has no effect", "differs …env[0]: …--sops-vault-address"}},
		"another project's": {strings.Replace(deployment("helm-controller", "helm-controller", "args: [--threads=2]"), "manager", "main", 1), nil},
		"reflector": {deployment("image-reflector-controller", "a", "args: [--log-level=info, --concurrent=9, --no-cross-namespace-refs], env: [{name: HTTPS_PROXY}]") +
			deployment("image-automation-controller", "a", "args: [--concurrent=9]") +
			"---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: image-reflector-controller, annotations: {eks.amazonaws.com/role-arn: a}}}", []string{
			"differs …lacks this --no-cross-namespace-refs", "differs …lacks the variable HTTPS_PROXY", "differs …needs this cloud role"}},
		"an earlier Flux": {strings.Replace(deployment("kustomize-controller", "a", "args: []"), "flux-system",
			"flux-system, labels: {app.kubernetes.io/version: v2.7.1, app.kubernetes.io/part-of: flux}", 1), []string{"differs …Flux v2.7.1"}},
	} {
		t.Run(name, func(t *testing.T) {
			report := checkFolder(t, writeFiles(t, files{"a.yaml": c.text}), false)
			wantFindings(t, report, c.want...)
			var out bytes.Buffer
			must(t, report.Print(&out))
			if strings.Contains(out.String(), "HUSH") {
				t.Errorf("a value is quoted:\n%s", &out)
			}
			if want := slices.ContainsFunc(c.want, regexp.MustCompile("^(unsupported|invalid)").MatchString); report.Blocked() != want {
				t.Errorf("Blocked is %t", !want)
			}
		})
	}
}

func TestFilesAndPatches(t *testing.T) {
	content := fluxstate.Files()
	wantFindings(t, checkFolder(t, writeFiles(t, content), false))

	unsupported := manifest("Provider", "a", "type: nats")
	wantFindings(t, checkFolder(t, writeFiles(t, files{
		"flux/kustomization.yaml": `resources:
- gotk-components.yaml
- git@git.example.com:org/base.git
- https://git.example.com/org/base
commonAnnotations: {argocd.argoproj.io/sync-wave: "2"}
patches:
- target: {kind: Deployment, name: "(kustomize|helm)-controller"}
  patch: |
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --sops-vault-address=a
- target: {kind: Deployment, labelSelector: app.kubernetes.io/part-of=flux}
  patch: '[{op: add, path: /spec/template/spec/containers/0/args/-, value: --concurrent=3}]'
- target: {kind: Deployment, name: image-reflector-controller}
  path: flags.yaml
- target: {kind: Deployment, name: source-controller}
  path: flags.yaml
- patch: |
    apiVersion: source.toolkit.fluxcd.io/v1
    kind: Bucket
    metadata: {name: a}
    spec: {provider: azure}
`,
		"flux/flags.yaml":  "- op: replace\n  path: /spec/template/spec/containers/0/args\n  value:\n  - --log-level=debug\n  - --fast\n",
		"flux/listed.YAML": "{}", "née là/a b.YML": "{}", "list.json": `{"kind": "List", "items": [{"apiVersion": "helm.fluxcd.io/v1", "kind": "HelmRelease"}]}`,
		"broken.yaml": unsupported + "---\npassword: HUSH: a\n", "values.yaml": "a: {{ b }}", "binary.yaml": "a\x00b\x00c",
		".sourceignore": "old/\n", "old/a.yaml": unsupported,
		"chart/Chart.yaml": "name: a", "chart/templates/hook.yaml": annotated("a", "@hook: PreSync"),
		"chart/templates/a.yaml": "{{ if .Values.a }}\napiVersion: helm.toolkit.fluxcd.io/v2beta1\nkind: HelmRelease\n{{ end }}",
	}), false),
		"unsupported flux/kustomization.yaml:3: resources[1]: a remote base cannot use SSH",
		"argo flux/kustomization.yaml:5: …wave 2",
		"unsupported flux/kustomization.yaml:11: patches[0].patch[0].value: Winch's helm-controller has no flag --sops-vault-address",
		"differs flux/kustomization.yaml:14: patches[2].target: image-automation-controller does the work",
		"unsupported flux/flags.yaml:5: …source-controller has no flag --fast",
		`unsupported flux/kustomization.yaml:22: patches[4].patch.spec.provider: "azure"`,
		"differs née là/a b.YML: Flux passes over", "unsupported list.json:1: kind",
		"unsupported broken.yaml:5", "unjudged broken.yaml:7: invalid YAML", "unjudged binary.yaml:1: it is not text",
		"unsupported chart/templates/a.yaml:2: Winch serves v2")
}

func TestAPathWithNothingToCheckIsAnError(t *testing.T) {
	dir := writeFiles(t, files{"docs/README.md": "a", "a.yaml": "{}"})
	must(t, os.Symlink("a.yaml", filepath.Join(dir, "link.yaml")))
	for name, want := range map[string]string{"docs": "holds no YAML file", "missing": "no such file", "link.yaml": "is a symbolic link"} {
		if _, err := FluxRepository(t.Context(), filepath.Join(dir, name), true); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}

func TestPrinting(t *testing.T) {
	report := &Report{tool: "Flux", Objects: 2, Findings: []Finding{{Differs, "", 0, "Bucket/a", "spec", "odd"}, {Invalid, "a\x1b[2J.yaml", 3, "", "", "one\ntwo"}}, Plans: []Plan{
		{"Kustomization/a/b", "main@sha1:1", Changed, []Step{{Prune, "Secret/a/c", ""}, {Hook, "Job/a/d", "runs"}}}, {"HelmRelease/a/b", "", Suspended, nil},
	}}
	var out bytes.Buffer
	must(t, report.Print(&out))
	want := "Invalid:\n  a\uFFFD[2J.yaml:3: one two\n\nWould behave differently:\n  Bucket/a: spec: odd\n\nFirst reconcile:\n" +
		"  Kustomization/a/b at main@sha1:1: changes\n    prune   Secret/a/c\n    hook    Job/a/d: runs\n  HelmRelease/a/b: suspended\n\n" +
		"Checked 2 of Flux's objects. 1 finding blocks a takeover. The first reconcile would make changes.\n"
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Error(diff)
	}
	out.Reset()
	must(t, report.PrintJSON(&out))
	var got struct {
		Blocked, Changes bool
		Report
	}
	must(t, json.Unmarshal(out.Bytes(), &got))
	if diff := cmp.Diff(*report, got.Report, cmpopts.IgnoreUnexported(Report{})); diff != "" || !got.Blocked || !got.Changes {
		t.Errorf("%s\n%s", diff, &out)
	}
}

func TestTheTableOfFlagsIsWhatTheControllersTake(t *testing.T) {
	for name, line := range commandLines {
		help, _ := exec.CommandContext(t.Context(), binary(t, name), "--help").CombinedOutput()
		var taken, listed []string
		for _, match := range regexp.MustCompile(`(?m)^ {6}--([\w-]+)`).FindAllSubmatch(help, -1) {
			taken = append(taken, string(match[1]))
		}
		flags, _, _ := flagsOf(name)
		flags.VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden {
				listed = append(listed, flag.Name)
			}
		})
		if diff := cmp.Diff(taken, listed); diff != "" {
			t.Errorf("%s (-its flags +commandLines):\n%s", name, diff)
		}
		if gates := "The gates are: " + strings.Join(slices.Sorted(strings.FieldsSeq(line.gates)), ", ") + "."; !bytes.Contains(help, []byte(gates)) {
			t.Errorf("%s does not say %q", name, gates)
		}
	}
}

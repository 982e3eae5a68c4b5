package validate

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"unicode/utf16"

	"github.com/winchcd/winch/internal/render"
)

func TestMain(m *testing.M) {
	render.RunIfWorker()
	os.Exit(m.Run())
}

// A repository's files say what must be found in them: a line that ends in
// "# error: text" must have an error that holds the text. Nothing else may be found.
type repository map[string]string

var expectation = regexp.MustCompile(`(?:#|//) (error|warning|not checked): (.*)`)

// password is in the repositories' Secrets, and must be in no report.
const password = "hunter2-hunter2"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r repository) write(t *testing.T, save func(string) string) string {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for name, content := range r {
		name = filepath.Join(root, name)
		must(t, os.MkdirAll(filepath.Dir(name), 0o700))
		must(t, os.WriteFile(name, []byte(save(content)), 0o600))
	}
	return root
}

func asIs(content string) string { return content }

// check validates the folder "cluster".
func (r repository) check(t *testing.T, root string, options Options) *Report {
	t.Helper()
	options.Root, options.Base, options.Entry, options.Namespace = root, root, "cluster", "flux-system"
	report, err := Run(t.Context(), options)
	must(t, err)
	left := slices.Clone(report.Findings)
	for _, name := range slices.Sorted(maps.Keys(r)) {
		for i, line := range strings.Split(r[name], "\n") {
			want := expectation.FindStringSubmatch(line)
			if want == nil {
				continue
			}
			at := slices.IndexFunc(left, func(f Finding) bool {
				return f.Place == Place{name, i + 1} && string(f.Severity) == want[1] && strings.Contains(f.Message, want[2])
			})
			if at < 0 {
				t.Errorf("missed %s:%d: %s: %s", name, i+1, want[1], want[2])
			} else {
				t.Log(left[at].Place, left[at].Message)
				left = slices.Delete(left, at, at+1)
			}
		}
	}
	for _, f := range left {
		t.Errorf("unexpected %s: %s: %s", f.Place, f.Severity, f.Message)
	}
	var printed bytes.Buffer
	if must(t, printJSON(&printed, report)); strings.Contains(printed.String(), "hunter2") {
		t.Errorf("a secret value is shown:\n%s", &printed)
	}
	return report
}

func (r repository) test(t *testing.T) *Report {
	t.Helper()
	t.Parallel()
	return r.check(t, r.write(t, asIs), Options{})
}

// applies is a Kustomization. The lines of more are indented as fields of its spec.
func applies(name, source, more string) string {
	kind, source, _ := strings.Cut(source, "/")
	source, comment, _ := strings.Cut(source, " ")
	return fmt.Sprintf(`---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: %s, namespace: flux-system}
spec:
  interval: 1m
  prune: true
  sourceRef: {kind: %s, name: %s} %s
  %s
`, name, kind, source, comment, strings.ReplaceAll(strings.TrimSpace(more), "\n", "\n  "))
}

const own = "GitRepository/flux-system"

func gitRepository(name, spec string) string {
	return fmt.Sprintf("---\napiVersion: source.toolkit.fluxcd.io/v1\nkind: GitRepository\nmetadata: {name: %s, namespace: flux-system}\nspec:\n  interval: 1m\n  %s\n",
		name, strings.ReplaceAll(spec, "\n", "\n  "))
}

// configMap has its comment on its first line.
func configMap(name, comment string) string {
	return fmt.Sprintf("---\napiVersion: v1 %s\nkind: ConfigMap\nmetadata: {name: %s, namespace: flux-system}\n", comment, name)
}

// broken has an error of its own, which shows that it was reached.
func broken(name string) string { return configMap(name, "") + "dta: {} # error: dta: unknown field\n" }

const deployment = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  template:
    spec:
      containers:
        - name: web
          image: web
`

func wantVisits(t *testing.T, report *Report, want string) {
	t.Helper()
	var got []string
	for _, k := range report.Kustomizations {
		if k.Checked {
			got = append(got, fmt.Sprintf("%s=%d", k.Name, k.Objects))
		} else {
			got = append(got, k.Name+"=unchecked")
		}
	}
	if slices.Sort(got); strings.Join(got, " ") != want {
		t.Errorf("visited %q, want %q", strings.Join(got, " "), want)
	}
}

var manyErrors = repository{
	"cluster/a broken café.yaml": configMap("before", "") + "---\nkind: ConfigMap\nmetadata:\n    name: a\n  namespace: b # error: invalid YAML\n" + broken("after"),
	"cluster/values.yaml":        "\nreplicas: 2 # error: it has no kind\n",
	"cluster/apps.yaml": applies("apps", own, `
path: ./apps/prod
targetNamespace: shop
components:
  - ../tls
  - ../gone # error: spec.components: "../gone" does not exist
patches:
  - patch: '[{op: not, json: at all}]' # error: unable to parse SM or JSON patch
    target: {kind: Deployment}
  - patch: '- {op: replace, path: /spec/absent/x, value: 1}' # error: doc is missing path
    target: {kind: Deployment}
  - target: {kind: Deployment}
    patch: |
      - op: add
        path: /spec/paused # error: spec.paused: must be of type boolean
        value: maybe`) +
		applies("lost", own, "path: ./apps/nowhere # error: spec.path \"./apps/nowhere\" does not exist") +
		applies("file", own, "path: ./apps/base/web.yaml # error: is a file, not a folder") +
		applies("invalid", own, "path: ./other\ntimeout: soon # error: spec.timeout: should match\nwiat: true # error: spec.wiat: unknown field") +
		strings.Replace(applies("old", own, "path: ./empty # warning: renders no objects"), "/v1\n", "/v1beta2 # error: use kustomize.toolkit.fluxcd.io/v1\n", 1),
	"empty/README.md": "",
	"other/a.yaml": `apiVersion: v1
kind: ConfigMap
metadata: # error: has no namespace
  name: twice
data:
  a: "1"
  a: "2" # error: key "a" is given twice, first on line 6
  b: 3 # error: data.b: must be of type string
---
apiVersion: v1
kind: ConfigMap
metadata: {name: one}
kind: ConfigMap # error: is a --- missing
---
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Namespace, metadata: {name: a}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: b}, spce: {}} # error: Namespace/b: spce: unknown field
  - apiVersion: example.com/v1
    kind: Widget
    metadata:
      name: a
      annotations: {argocd.argoproj.io/sync-wave: first} # error: must be a whole number
`,
	"apps/prod/kustomization.yaml": `namePrefix: prod-
namspace: shop # error: unknown field "namspace"
resources:
  - ../base
  - gone.yaml # error: resources: "gone.yaml" does not exist
  - again.yaml
  - ../../../outside.yaml # error: outside the source
  - ../unreadable
configMapGenerator:
  - name: settings
    envs:
      - gone.env # error: "gone.env" does not exist
patches:
  - path: sidecar.yaml
  - path: bad.yaml
  - path: absent.yaml # error: "absent.yaml" does not exist
  - patch: |
      kind: Deployment
      metadata: {name: web # error: invalid YAML
      spec: {}
`,
	"apps/prod/again.yaml": configMap("shared", "# error: ConfigMap/flux-system/shared is in the build twice; it is also at apps/base/shared.yaml:2") + broken("own"),
	"apps/prod/sidecar.yaml": `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    spec:
      containers:
        - name: sidecar
          imagePullPolicy: 1 # error: containers[0].imagePullPolicy: must be of type string
`,
	"apps/prod/bad.yaml":                 "kind: Deployment\n\tmetadata: {} # error: indented with a tab\n",
	"apps/unreadable/kustomization.yaml": "resources:\n  - a.yaml\n - b.yaml # error: invalid YAML\n",
	"apps/base/kustomization.yaml":       "resources: [web.yaml, shared.yaml]\n",
	"apps/base/web.yaml":                 deployment + "          port: 80 # error: Deployment/prod-web: spec.template.spec.containers[1].port: unknown field\n",
	"apps/base/shared.yaml":              configMap("shared", ""),
	"apps/tls/kustomization.yaml":        "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [tls.yaml]\n",
	"apps/tls/tls.yaml":                  broken("tls"),
}

func TestEveryErrorIsFoundOnItsLineHoweverTheFilesAreSaved(t *testing.T) {
	for name, save := range map[string]func(string) string{
		"plain": asIs,
		"UTF-16 with CRLF": func(content string) string {
			var wide []byte
			for _, unit := range utf16.Encode([]rune("\uFEFF" + strings.ReplaceAll(content, "\n", "\r\n"))) {
				wide = append(wide, byte(unit&0xFF), byte(unit>>8))
			}
			return string(wide)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			manyErrors.check(t, manyErrors.write(t, save), Options{})
		})
	}
}

func TestAPatchWithNoTargetIsAnErrorUnlessItsTargetWasLost(t *testing.T) {
	const patch = "patches:\n  - patch: '{apiVersion: apps/v1, kind: Deployment, metadata: {name: api}}' "
	repository{
		"cluster/apps.yaml":         applies("a", own, "path: a") + applies("b", own, "path: b") + applies("c", own, "path: c"),
		"a/kustomization.yaml":      "resources: [a.yaml]\n" + patch + "# error: no resource matches\nreplicas:\n  - {name: api, count: 1} # error: does not match\n",
		"a/a.yaml":                  configMap("a", ""),
		"b/kustomization.yaml":      "resources:\n  - api.yaml # error: does not exist\n" + patch,
		"c/kustomization.yaml":      "resources:\n  - base\n  - loop\n  - bare # error: unable to find one of\n",
		"c/base/kustomization.yaml": "{} # error: empty\n",
		"c/loop/kustomization.yaml": "resources:\n  - .. # error: cycle detected\n",
		"c/bare/a.yaml":             configMap("bare", ""),
	}.test(t)
}

func TestAnEntryPathWithNothingInItIsAnError(t *testing.T) {
	root := repository{"cluster/notes.txt": "", "cluster/a.yaml": "# Nothing.\n"}.write(t, asIs)
	report, err := Run(t.Context(), Options{Root: root, Base: root, Entry: "cluster"})
	must(t, err)
	if got := report.Findings; len(got) != 1 || got[0].File != "cluster" || got[0].Severity != Error || !strings.Contains(got[0].Message, "holds no objects") {
		t.Errorf("got %+v", got)
	}
}

const ciphertext = "ENC[AES256_GCM,data:abcd,iv:abcd,tag:abcd,type:str]"

func TestVariablesComeFromTheRenders(t *testing.T) {
	web := func(replicas, value string) string {
		return deployment + "          env:\n            - name: A\n              value: " + value + "\n  replicas: " + replicas + "\n"
	}
	encrypted := func(name, comment string) string {
		return "apiVersion: v1 " + comment + "\nkind: Secret\nmetadata: {name: " + name + ", namespace: flux-system}\ndata: {count: '" + ciphertext + "'}\nsops: {mac: '" + ciphertext + "'}\n"
	}
	report := repository{
		"cluster/apps.yaml": applies("known", own, `
path: known
targetNamespace: known
postBuild:
  substitute: {next: nested, version: "004", colon: "a: b"}
  substituteFrom:
    - {kind: ConfigMap, name: later}
    - {kind: Secret, name: plain}
    - {kind: Secret, name: locked}`) + applies("unknown", own, `
path: unknown
targetNamespace: unknown
postBuild:
  substituteFrom:
    - {kind: ConfigMap, name: elsewhere} # warning: no render defines ConfigMap/flux-system/elsewhere, so these variables are not checked: count, folder, x`) +
			applies("none", own, "path: none\ntargetNamespace: none") +
			applies("lenient", own, "path: defaults\ntargetNamespace: defaults\npostBuild:\n  substituteFrom: [{kind: Secret, name: maybe, optional: true}]") +
			applies("settings", own, "path: settings\ndecryption: {provider: sops}") + applies("keyless", own, "path: keyless"),
		"settings/locked.yaml": encrypted("locked", ""),
		"settings/kustomization.yaml": `namespace: flux-system
resources: [locked.yaml]
generatorOptions: {disableNameSuffixHash: true}
configMapGenerator: [{name: later, literals: [word=many]}]
secretGenerator: [{name: plain, literals: [token=` + password + `]}]
`,
		"keyless/locked.yaml": encrypted("keyless", "# error: set spec.decryption"),
		"known/web.yaml":      web("${word} # error: spec.replicas: must be of type integer", "${typo} # error: variable typo is not set by Kustomization/flux-system/known"),
		"known/api.yaml":      strings.Replace(web("${count}", "${token}-${other:=x}-$${escaped}"), "name: web", "name: api", 1),
		"known/script.yaml": configMap("script", "") + "data:\n  run: |\n    cd /\n    echo ${HOME} # error: variable HOME is not set\n" +
			configMap("colon", "# error: the value of ${colon} is not valid YAML") + "data: {a: '${colon}'}\n" +
			"---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: exempt, labels: {kustomize.toolkit.fluxcd.io/substitute: disabled}}\ndata: {a: '${HOME}'}\n",
		"known/secret.yaml": "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData:\n  a: x${hunter2}y # error: variable (in a Secret's value) is not set\n",
		"known/nested.yaml": strings.ReplaceAll(applies("nested", own, "path: ${next}\nnamePrefix: ${version}")+
			applies("leaky", own, "path: ${token} # error: spec.path \"***\" does not exist"), "name: flux-system}", "name: flux-system, namespace: flux-system}"),
		"nested/a.yaml":       broken("nested"),
		"unknown/web.yaml":    web("${count}", "${x}") + "  bogus: ${x} # error: spec.bogus: unknown field\n",
		"unknown/nested.yaml": strings.ReplaceAll(applies("vague", own, "path: ${folder} # not checked: spec.path holds a variable"), "name: flux-system}", "name: flux-system, namespace: flux-system}"),
		"none/web.yaml":       web("${count} # error: spec.replicas: must be of type integer", "${x}"),
		"defaults/web.yaml":   web("${count:=2}", "a"),
	}.test(t)
	wantVisits(t, report, "=6 keyless=0 known=7 leaky=0 lenient=1 nested=1 none=1 settings=3 unknown=2 vague=unchecked")
}

func TestWhatIsEncryptedWhole(t *testing.T) {
	whole := func(comment string) string {
		return strings.ReplaceAll("apiVersion: X "+comment+"\nkind: X\nmetadata:\n  name: X\nsops:\n  mac: X\n", "X", ciphertext)
	}
	repository{
		"cluster/a.yaml":       applies("a", own, "path: a\ndecryption: {provider: sops}") + applies("b", own, "path: b\ndecryption: {provider: sops}\nnamePrefix: b-"),
		"a/kustomization.yaml": "resources: [a.yaml]\npatches:\n  - path: patch.yaml # not checked: the patch is encrypted\n",
		"a/a.yaml":             whole("# not checked: the object is encrypted"),
		"a/patch.yaml":         whole(""),
		"b/a.yaml":             whole("# error: encrypt only its values"),
	}.test(t)
}

func TestAKustomizationMaySupplyItsOwnVariables(t *testing.T) {
	t.Parallel()
	with := func(data string) repository {
		return repository{
			"cluster/a.yaml": applies("a", own, "path: a\npostBuild: {substituteFrom: [{kind: ConfigMap, name: a}]}"),
			"a/a.yaml":       configMap("a", "") + "data: " + data + "\n",
		}
	}
	r := with("{a: x, b: '${a}y'}")
	wantVisits(t, r.check(t, r.write(t, asIs), Options{}), "=1 a=1")

	_, err := Run(t.Context(), Options{Root: with("{a: '${a}y'}").write(t, asIs), Entry: "cluster", Namespace: "flux-system"})
	if err == nil || !strings.Contains(err.Error(), "never settle") {
		t.Errorf("a value that grows with each render: got %v", err)
	}
}

func TestLenientSubstitutionMakesAnUndefinedVariableEmpty(t *testing.T) {
	r := repository{
		"cluster/a.yaml": applies("a", own, "path: a\npostBuild: {substitute: {a: b}}"),
		"a/a.yaml":       configMap("a", "") + "data: {a: 'x${typo}'}\n",
	}
	wantVisits(t, r.check(t, r.write(t, asIs), Options{LenientSubstitution: true}), "=1 a=1")
}

func TestSourcesThatAreThisRepositoryAreFollowedAndOthersListed(t *testing.T) {
	t.Parallel()
	r := repository{
		"cluster/flux-system/gotk-sync.yaml": gitRepository("flux-system", "url: ssh://git@git.example.com:2222/org/fleet.git\nref: {branch: main}") +
			applies("flux-system", own, "path: ./cluster\ncommonMetadata: {labels: {a: b}}\npostBuild: {substitute: {folder: same}}"),
		"cluster/sources.yaml": gitRepository("same", "url: https://git.example.com/Org/fleet\nref: {name: refs/heads/main}") +
			gitRepository("tag", "url: https://git.example.com/org/fleet\nref: {tag: v1}") +
			gitRepository("other", "url: https://user:"+password+"@git.example.com/org/other\nref: {branch: main}") +
			gitRepository("given", "url: https://git.example.com/org/given") +
			gitRepository("narrow", "url: https://git.example.com/org/fleet\nref: {branch: main}\nignore: /same") +
			gitRepository("joined", `url: https://git.example.com/org/fleet
ref: {branch: main}
sparseCheckout:
  - joined
  - absent # error: "absent" does not exist
include:
  - {repository: {name: given}, fromPath: part, toPath: joined/given}
  - {repository: {name: other}, toPath: joined/other}`),
		"cluster/apps.yaml": applies("same", "GitRepository/same", "path: ${folder}") +
			applies("tag", "GitRepository/tag # not checked: follows another ref", "path: x") +
			applies("other", "GitRepository/other # not checked: pass --source GitRepository/flux-system/other=DIR", "path: ./cluster") +
			applies("given", "GitRepository/given", "path: app") +
			applies("narrow", "GitRepository/narrow", "path: same # error: is on disk, but not in the source") +
			applies("joined", "GitRepository/joined", "path: joined") +
			applies("nothing", "OCIRepository/nothing # warning: no render defines OCIRepository/flux-system/nothing", "path: x"),
		"same/a.yaml":               broken("same"),
		"joined/kustomization.yaml": "resources:\n  - given/a.yaml\n  - other/base # not checked: included from a repository that is not at hand\n",
		"vendor/app/a.yaml":         broken("given"),
		"vendor/part/a.yaml":        broken("part"),
	}
	root := r.write(t, asIs)
	report := r.check(t, root, Options{Sources: map[string]string{"GitRepository/flux-system/given": filepath.Join(root, "vendor")}})
	wantVisits(t, report, "flux-system=15 given=1 joined=1 narrow=0 nothing=unchecked other=unchecked same=1 tag=unchecked")
}

func TestTheCheckoutsRemotesNameThisRepository(t *testing.T) {
	t.Parallel()
	r := repository{
		"cluster/a.yaml": gitRepository("fleet", "url: https://git.example.com/org/fleet\nref: {branch: main}") + applies("a", "GitRepository/fleet", "path: a") +
			gitRepository("release", "url: https://git.example.com/org/fleet\nref: {branch: release}") +
			applies("b", "GitRepository/release # not checked: follows another ref", "path: a") +
			gitRepository("flux-system", "url: https://git.example.com/org/else\nref: {branch: main}") +
			applies("c", own+" # not checked: is another repository", "path: a"),
		"a/kustomization.yaml": "resources:\n  - a.yaml\n  - local.yaml # error: ignored by Git\n",
		"a/a.yaml":             broken("a"),
		"a/local.yaml":         configMap("local", ""),
		".gitignore":           "local.yaml\n",
	}
	root := r.write(t, asIs)
	for _, line := range []string{"init -q -b feature", "remote add origin git@git.example.com:org/fleet.git"} {
		cmd := exec.CommandContext(t.Context(), "git", strings.Fields(line)...)
		cmd.Dir = root
		must(t, cmd.Run())
	}
	r.check(t, root, Options{})
}

func generator(name, spec string) string {
	return fmt.Sprintf("---\napiVersion: source.extensions.fluxcd.io/v1beta1\nkind: ArtifactGenerator\nmetadata: {name: %s, namespace: flux-system}\nspec:\n  %s\n",
		name, strings.ReplaceAll(spec, "\n", "\n  "))
}

func TestGeneratedArtifactsAreFollowedBackToTheirFiles(t *testing.T) {
	const fromRepository = "sources: [{alias: repo, kind: GitRepository, name: flux-system}]\n"
	loop := func(name, other string) string {
		return generator(name, "sources:\n  - {alias: in, kind: ExternalArtifact, name: "+other+"} # error: forms a cycle of generators\nartifacts: [{name: "+name+", copy: [{from: '@in/**', to: '@artifact/'}]}]")
	}
	report := repository{
		"cluster/apps.yaml": applies("shop", "ExternalArtifact/shop", "path: ./prod") + applies("blue", "ExternalArtifact/team-blue", "path: .") +
			applies("second", "ExternalArtifact/second", "path: ./prod # error: does not exist in the generated artifact") +
			applies("failed", "ExternalArtifact/failed # not checked: fails to make", "path: .") +
			applies("looped", "ExternalArtifact/ping # not checked: needs its own output", "path: .") +
			applies("red", "ExternalArtifact/team-red # warning: no render defines", "path: .") + applies("generators", own, "path: generators"),
		"generators/all.yaml": generator("main", fromRepository+`artifacts:
  - name: shop
    copy:
      - {from: "@repo/apps/base/**", to: "@artifact/common/"}
      - {from: "@repo/apps/production/**", to: "@artifact/prod/"}
      - {from: "@repo/apps/extra.yaml", to: "@artifact/common/merged.yaml", strategy: Merge} # error: ConfigMap/merged: extra: unknown field
  - name: failed
    copy:
      - {from: "@repo/nothing/**", to: "@artifact/"} # error: it matches no file`) +
			generator("teams", fromRepository+"pathPattern: '@repo/teams/{team}'\nartifacts: [{name: 'team-{team}', copy: [{from: '@repo/teams/{team}/**', to: '@artifact/'}]}]") +
			generator("chained", "sources: [{alias: in, kind: ExternalArtifact, name: shop}]\nartifacts: [{name: second, copy: [{from: '@in/common/**', to: '@artifact/'}]}]") +
			loop("ping", "pong") + loop("pong", "ping"),
		"apps/production/kustomization.yaml": "resources:\n  - ../common/a.yaml\n  - ../common/merged.yaml\n  - ../base # error: does not exist in the generated artifact\n",
		"apps/base/a.yaml":                   broken("a"),
		"apps/base/merged.yaml":              configMap("merged", ""),
		"apps/extra.yaml":                    "extra: 1\n",
		"teams/blue/a.yaml":                  broken("blue"),
	}.test(t)
	wantVisits(t, report, "=7 blue=1 failed=unchecked generators=5 looped=unchecked red=unchecked second=0 shop=2")
}

func TestRelationsBetweenKustomizations(t *testing.T) {
	report := repository{
		"cluster/apps.yaml": applies("a", own, "path: a\ndependsOn:\n  - name: c\n  - {kind: HelmRelease, name: chart} "+
			"# error: dependency cycle: Kustomization/flux-system/a -> HelmRelease/flux-system/chart -> Kustomization/flux-system/a") +
			applies("b", own, "path: shared\ndependsOn:\n  - name: typo # warning: depends on Kustomization/flux-system/typo, which no render defines") +
			applies("c", own, "path: shared") + applies("remote", own, "path: shared\nkubeConfig: {secretRef: {name: spoke}}") +
			`---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: chart, namespace: flux-system}
spec:
  interval: 1m
  dependsOn: [{kind: Kustomization, name: a}]
  chart:
    spec:
      chart: ./charts/gone # error: the chart "./charts/gone" does not exist
      sourceRef: {kind: GitRepository, name: flux-system}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: orphan, namespace: flux-system}
spec:
  interval: 1m
  chartRef: {kind: OCIRepository, name: gone} # warning: no render defines OCIRepository/flux-system/gone
`,
		"shared/a.yaml": configMap("a", "# warning: applied by both Kustomization/flux-system/b and Kustomization/flux-system/c"),
		"a/self.yaml":   applies("self", own, "path: self"),
		"self/a.yaml":   strings.Replace(applies("self", own, "path: self"), "/v1\n", "/v1 # warning: applied by both\n", 1),
	}.test(t)
	wantVisits(t, report, "=6 a=1 b=1 c=1 remote=1 self=1")
}

func TestJsonnet(t *testing.T) {
	repository{
		"cluster/apps.yaml": applies("good", own, "path: good\njsonnet: {extVars: {name: a}}") + applies("syntax", own, "path: syntax\njsonnet: {}") +
			applies("failing", own, "path: failing\njsonnet: {libs: [../lib]}") + applies("missing", own, "path: lib\njsonnet:\n  entrypoint: gone.jsonnet # error: there is no file"),
		"good/main.jsonnet":    "std.parseYaml(importstr 'next.yaml')",
		"good/next.yaml":       strings.TrimPrefix(applies("next", own, "path: next"), "---\n"),
		"next/a.yaml":          broken("next"),
		"syntax/main.jsonnet":  "{\n  a: 1\n  b: 2, // error: Expected a comma\n}",
		"failing/main.jsonnet": "(import 'lib.libsonnet').a",
		"lib/lib.libsonnet":    "{\n  a: error 'not ready', // error: not ready\n}",
	}.test(t)
}

func TestRemoteBasesAreFetchedOnlyOnRequest(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		fmt.Fprint(w, configMap("remote", ""))
	}))
	defer server.Close()
	with := func(comment string) repository {
		return repository{
			"cluster/kustomization.yaml": "resources:\n  - a.yaml\n  - " + server.URL + "/a.yaml?token=" + password + comment +
				"\npatches: [{patch: '{apiVersion: v1, kind: ConfigMap, metadata: {name: remote, namespace: flux-system}}'}]\n",
			"cluster/a.yaml": broken("a"),
		}
	}
	r := with(" # not checked: /a.yaml; to fetch it, pass --remote-bases")
	if wantVisits(t, r.check(t, r.write(t, asIs), Options{}), "=1"); requests.Load() > 0 {
		t.Error("the server was asked")
	}
	r = with("")
	wantVisits(t, r.check(t, r.write(t, asIs), Options{RemoteBases: true}), "=2")
}

func TestFormats(t *testing.T) {
	report := &Report{Findings: []Finding{
		{Place{"::a,b%.yaml", 3}, Error, "100%\n::error::\x1b[2J"},
		{Place{"cluster", 0}, NotChecked, "far away"},
	}}
	for format, want := range map[string]string{
		"text":   "./::a,b%.yaml:3: 100% ::error::\uFFFD[2J\ncluster: not checked: far away\n",
		"github": "::error file=%3A%3Aa%2Cb%25.yaml,line=3::100%25 ::error::\uFFFD[2J\n::notice file=cluster::not checked: far away\n",
	} {
		var out strings.Builder
		if must(t, Printers[format](&out, report)); out.String() != want {
			t.Errorf("%s: got %q", format, out.String())
		}
	}
}

func TestJSONEscapesWhatSteersATerminal(t *testing.T) {
	var out strings.Builder
	must(t, printJSON(&out, &Report{Findings: []Finding{{Place{"é\u202e.yaml", 1}, Error, "\u009b2J\U000E0041"}}}))
	for _, want := range []string{`"é\u202e.yaml"`, `"\u009b2J\udb40\udc41"`} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("want %s in %q", want, out.String())
		}
	}
}

func TestArgoManifestsFailNothing(t *testing.T) {
	repository{"cluster/argo.yaml": `apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: web, namespace: shop}
spec: {strategy: {canary: {}}}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: shop, namespace: argocd}
spec:
  destination: {name: in-cluster}
  newInArgoCD: true # warning: spec.newInArgoCD: unknown field
` + applies("argo", own, "path: ./templates"),
		"templates/all.yaml": "apiVersion: argoproj.io/v1alpha1\nkind: ClusterAnalysisTemplate\nmetadata: {name: errors}\n",
	}.test(t)
}

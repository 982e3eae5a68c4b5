package main

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/render/sopstest"
	"github.com/winchcd/winch/internal/testenv"
)

func (c *command) differs(texts ...string) string { c.t.Helper(); return c.exits(1, texts) }
func (c *command) errs(texts ...string) string    { c.t.Helper(); return c.exits(2, texts) }

func writeFile(t *testing.T, content string) string {
	name := filepath.Join(t.TempDir(), "file.yaml")
	check(t, os.WriteFile(name, []byte(content), 0o600))
	return name
}

func TestDiffOfAWorkingCopy(t *testing.T) {
	p := newProject(t, "", files{
		"apps/kustomization.yaml": "resources: [../base, all.yaml]", "apps/all.yaml": configMap("old", "v: one"),
		"base/kustomization.yaml": "resources: [all.yaml]", "base/all.yaml": configMap("same", "v: one") + configMap("edited", "v: one"),
	}, "")
	wantOutput(t, p.winch("diff ks app").succeeds("no differences"), "")
	wantOutput(t, p.winch("diff ks app --path "+p.repo.Dir).succeeds(), "")

	check(t, p.repo.Write(files{"apps/all.yaml": configMap("new", "v: two"), "base/all.yaml": configMap("same", "v: one") + configMap("edited", "v: two")}))
	line := "diff ks app --path " + filepath.Join(p.repo.Dir, "apps")
	out := p.winch(line).differs("1 to create, 1 to update, 1 to prune")
	contains(t, out, p.header("ConfigMap", "edited")+"@@ -1,6 +1,6 @@\n apiVersion: v1\n data:\n-  v: one\n+  v: two\n",
		p.header("ConfigMap", "new"), "+  name: new\n", p.header("ConfigMap", "old"), "-  name: old\n")
	lacks(t, out, "same", "managedFields", "uid", "creationTimestamp", "\x1b")
	contains(t, p.winch(line+" -o markdown").differs(), "```diff\n"+p.header("ConfigMap", "edited"), "\n1 to create, 1 to update, 1 to prune\n")
	p.holds("edited", "one")
	p.holds("new", "")

	check(t, p.repo.Write(only(configMap("old", "v: one, bad key: x"))))
	contains(t, p.winch(line).errs("not every object"), p.header("ConfigMap", "old")+"! ", "bad key", "+  v: two")
	check(t, p.repo.Write(only("kind: [")))
	p.winch(line).errs("all.yaml")

	file := writeFile(t, "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: planned}\n"+
		"spec: {path: base, namePrefix: x-, targetNamespace: "+p.namespace+", sourceRef: {kind: GitRepository, name: app}}")
	contains(t, p.winch("diff ks planned --kustomization-file "+file).differs("2 to create"), p.header("ConfigMap", "x-same"))
}

func TestDiffShowsDrift(t *testing.T) {
	p := newProject(t, "sync: {selfHeal: false}", only(configMap("a", "v: one")), "")
	p.kubectl(`patch configmap a -p {"data":{"v":"edited"}}`)
	contains(t, p.winch("diff ks app").differs(), "-  v: edited\n+  v: one\n")
	p.winch("sync ks app").succeeds()
	p.holds("a", "one")
}

func TestDiffShowsThePruneOfAHook(t *testing.T) {
	const hook = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {%s, annotations: {argocd.argoproj.io/hook: PreSync}}, data: {v: ran}}\n"
	stays := configMap("a", "v: one") + fmt.Sprintf(hook, "name: stays")
	p := newProject(t, manual, only(stays+fmt.Sprintf(hook, "name: goes")+fmt.Sprintf(hook, "generateName: once-")), "")
	p.winch("sync ks app").succeeds()
	wantOutput(t, p.winch("diff ks app").succeeds("no differences"), "")
	wantOutput(t, p.winch("diff ks app --path "+p.repo.Dir).succeeds("no differences"), "")

	p.commit("Drop two hooks", only(stays))
	out := p.winch("diff ks app").differs("2 to prune")
	contains(t, out, p.header("ConfigMap", "goes"), "-  name: once-")
	lacks(t, out, "stays")
	p.winch("sync ks app").succeeds("2 to prune")
	p.holds("goes", "")
	wantOutput(t, p.winch("diff ks app").succeeds("no differences"), "")
}

func TestDiffOfARemoteCluster(t *testing.T) {
	p := newProject(t, manual, only(configMap("a", "v: one")), "")
	remote := testenv.New(t, controlplane.Options{})
	remote.MustApply(t, "", "{apiVersion: v1, kind: Namespace, metadata: {name: "+p.namespace+"}}")
	remote.MustApply(t, p.namespace, configMap("a", "v: remote"))
	p.kubectl("create secret generic remote --from-file=value=" + remote.Kubeconfig)
	p.kustomization.edit(`{"spec":{"kubeConfig":{"secretRef":{"name":"remote"}}}}`)
	contains(t, p.winch("diff ks app").differs(), "-  v: remote\n+  v: one\n")
	p.kustomization.edit(`{"spec":{"kubeConfig":{"secretRef":null,"configMapRef":{"name":"remote"}}}}`)
	p.winch("diff ks app").errs("spec.kubeConfig.configMapRef: only the controller can sign in")
}

func TestEveryErrorOfDiffExitsWith2(t *testing.T) {
	s := newStage(t)
	for line, want := range map[string]string{
		"diff": "needs one of", "diff kz app": "does not know", "diff ks": "got 0 names", "diff ks app --nope": "unknown flag",
		"--nope diff ks app": "unknown", "diff ks app -o json": "--output must be", "diff ks app --timeout=0s": "must be positive",
		"diff ks nothing": "does not exist", "diff ks app --path /no/such/folder": "--path", "diff ks app": "artifact",
	} {
		s.winch(line).errs(want)
	}
}

func variables(password string) string {
	return "{apiVersion: v1, kind: Secret, metadata: {name: vars}, stringData: {PASSWORD: " + password + "}}\n---\n"
}

func TestNoOutputHoldsASecret(t *testing.T) {
	key := sopstest.NewAgeKey(t)
	encrypted := func(manifest string) string {
		return key.Encrypt(t, "a.yaml", strings.TrimPrefix(manifest, "---\n"), "--encrypted-regex", "^(data|stringData)$")
	}
	secret := func(data string) string {
		return "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {" + data + "}"
	}
	p := newProject(t, manual+", decryption: {provider: sops, secretRef: {name: keys}}, postBuild: {substituteFrom: [{kind: Secret, name: vars}]}", files{
		"apps/secret.yaml": encrypted(secret("same: HUSH-same, changed: HUSH-one, removed: HUSH-removed")),
		"apps/sealed.yaml": encrypted(configMap("sealed", "v: HUSH-sealed")),
		"apps/all.yaml":    configMap("uses", `url: "db://${PASSWORD}@h", dropped: "${PASSWORD}", mode: slow`) + configMap("used", `v: "${PASSWORD}"`),
	}, variables("HUSH-first")+"{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {a.agekey: "+key.Identity+"}}")
	run := func(line string, code int, texts ...string) string {
		t.Helper()
		c := p.winch(line)
		out := c.exits(code, texts)
		lacks(t, out+c.progress(), "HUSH", base64.StdEncoding.EncodeToString([]byte("HUS")), "AGE-SECRET", "rendered this revision differently")
		return out
	}
	run("sync ks app", 0, "4 to create")
	p.holds("sealed", "HUSH-sealed")
	contains(t, run("build ks app", 0), "url: '***'", "mode: slow", "changed: '***'")
	contains(t, p.winch("build ks app --show-secrets").succeeds(), "url: db://HUSH-first@h", "changed: HUSH-one")

	// After this, no input of any render holds the first password.
	env.MustApply(t, p.namespace, variables("HUSH-second"))
	p.kubectl(`annotate secret login kubectl.kubernetes.io/last-applied-configuration={"stringData":{"a":"HUSH-annotated"}}`)
	check(t, p.repo.Delete("apps/sealed.yaml"))
	p.commit("Rotate", files{
		"apps/secret.yaml": encrypted(secret("same: HUSH-same, changed: HUSH-two")),
		"apps/all.yaml":    configMap("uses", `url: "db://${PASSWORD}@h", mode: fast`) + configMap("used", "v: public"),
	})
	for _, line := range []string{"diff ks app", "diff ks app -o markdown", "diff ks app --path " + p.repo.Dir} {
		contains(t, run(line, 1), "-  changed: '*** (old)'\n", "+  changed: '*** (new)'\n", "-  removed: '*** (old)'\n", "   same: '***'\n",
			"-  mode: slow\n", "+  mode: fast\n", "-  dropped: '*** (old)'\n", "+  v: public\n", p.header("ConfigMap", "sealed"))
	}
	run("sync ks app", 0)
	run("rollback ks app --dry-run", 0, "no longer renders as it did")

	check(t, p.repo.Write(only(`{apiVersion: v1, kind: ConfigMap, metadata: {name: uses, labels: {a: "${PASSWORD}!"}}}`)))
	contains(t, run("diff ks app --path "+p.repo.Dir, 2), `Invalid value: "***!"`)
}

func TestBuildNeedsNoCluster(t *testing.T) {
	t.Parallel()
	key := sopstest.NewAgeKey(t)
	root := t.TempDir()
	for name, content := range (files{
		"base/kustomization.yaml": "resources: [all.yaml, secret.yaml]", "apps/prod/kustomization.yaml": "resources: [../../base]",
		"base/all.yaml":    configMap("a", `inline: "${INLINE}", password: "${PASSWORD}", odd: "\e[2J\u202e"`),
		"base/secret.yaml": key.Encrypt(t, "a.yaml", "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {a: HUSH-sealed}", "--encrypted-regex", "^stringData$"),
	}) {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o700))
		check(t, os.WriteFile(filepath.Join(root, name), []byte(content), 0o600))
	}
	const spec = `
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: app, namespace: shop}
spec:
  path: ./apps/prod
  namePrefix: prod-
  decryption: {provider: sops, secretRef: {name: keys}}
  postBuild: {substitute: {INLINE: café}, substituteFrom: [{kind: Secret, name: vars}]}
`
	build := func(file, flags string) *command {
		return start(t, filepath.Join(root, "no-kubeconfig"), "build ks app --path "+root+"/apps/prod --kustomization-file "+writeFile(t, file)+" "+flags)
	}
	bare := build(spec, "").succeeds("nothing is decrypted", "may come from Secret shop/vars")
	contains(t, bare, "name: prod-a\n", "inline: café\n", "password: ${PASSWORD}\n", `odd: "\e[2J\u202E"`, "a: '***'\n")
	lacks(t, bare, "annotations")
	wantOutput(t, build("\uFEFF---\r\n# nothing\r\n---"+strings.ReplaceAll(spec, "\n", "\r\n")+"---\r\n", "").succeeds(), bare)

	whole := variables("HUSH-var") + "{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {a.agekey: " + key.Identity + "}}\n---" + spec
	lacks(t, build(whole, "").succeeds(), "HUSH")
	contains(t, build(whole, "--show-secrets").succeeds(), "password: HUSH-var\n", "a: HUSH-sealed\n")

	build(spec, "-n other").fails("holds 0 Kustomizations")
	build(spec+"  namePrefx: a", "").fails(`unknown field "spec.namePrefx"`)
	build(variables("004")+spec, "").fails("must be strings")
	broken := build("a: b\n---\nc: d\ne: HUSH: f\n", "")
	broken.fails("document 2", "line 2")
	lacks(t, broken.progress(), "HUSH")
}

func TestALocalRenderCanFollowTheControllersSettings(t *testing.T) {
	key := sopstest.NewAgeKey(t)
	p := newProject(t, manual+", decryption: {provider: sops}, postBuild: {substitute: {A: a}}", only(configMap("a", "v: one")),
		"{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {a.agekey: "+key.Identity+"}}")
	p.source.edit(`{"spec":{"ignore":"draft.yaml"}}`)
	check(t, p.repo.Write(files{"apps/draft.yaml": "kind: [", "apps/all.yaml": configMap("a", `v: "x${UNSET}y"`)}))
	line := "build ks app --show-secrets --path " + p.repo.Dir
	p.winch(line).fails("UNSET")
	contains(t, p.winch(line+" --lenient-substitution").succeeds(), "v: xy\n")

	check(t, p.repo.Write(only(key.Encrypt(t, "a.yaml", configMap("a", "v: sealed"), "--encrypted-regex", "^data$"))))
	p.winch(line).fails("all.yaml")
	contains(t, p.winch(line+" --sops-age-secret "+p.namespace+"/keys").succeeds(), "v: sealed\n")
}

func TestDiffLeavesOutWhatIsNotDrift(t *testing.T) {
	p := newProject(t, "sync: {selfHeal: false}, ignore: [{paths: [/data/tuned]}]", only(configMap("a", "v: one, tuned: low")), "")
	p.kubectl(`patch configmap a --field-manager tuner -p {"data":{"tuned":"high","extra":"x"}}`)
	wantOutput(t, p.winch("diff ks app").succeeds(), "")
	check(t, p.repo.Write(only(configMap("a", "v: two, tuned: low"))))
	contains(t, p.winch("diff ks app --path "+p.repo.Dir).differs(), "\n   extra: x\n   tuned: high\n-  v: one\n+  v: two\n")
}

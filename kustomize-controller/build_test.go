package main

import (
	"archive/tar"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/testenv"
)

// Covers Kustomization: spec.targetNamespace, spec.namePrefix, spec.nameSuffix, spec.buildMetadata
// Covers Kustomization: spec.components, spec.ignoreMissingComponents
// Covers Kustomization: spec.commonMetadata.labels, spec.commonMetadata.annotations
// Covers Kustomization: spec.images[].name, spec.images[].newName, spec.images[].newTag, spec.images[].digest
func TestTheSpecOverlaysTheRender(t *testing.T) {
	f := newFixture(t)
	digest := "sha256:" + strings.Repeat("a", 64)
	revision := f.publish(files{
		"app/all.yaml":                 strings.ReplaceAll(deployment("web", "web:1")+deployment("db", "db:1"), "@ns@", "elsewhere"),
		"component/kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [extra.yaml]",
		"component/extra.yaml":         configMap("extra", "1"),
	})
	spec := `
path: ./app
targetNamespace: "@ns@"
namePrefix: pre-
nameSuffix: -post
buildMetadata: [originAnnotations]
components: [../component, ../missing]
commonMetadata: {labels: {team: blue}, annotations: {owner: ops}}
images: [{name: web, newName: mirror/web, newTag: "2"}, {name: db, digest: "` + digest + `"}]
`
	f.kustomize("app", spec)
	f.failing("app", kustomizev1.BuildFailedReason, "missing")
	f.kustomize("app", spec+"ignoreMissingComponents: true")
	f.ready("app", revision)

	web, image := f.Exists("Deployment", "pre-web-post"), []string{"spec", "template", "spec", "containers", "0", "image"}
	f.Equal("image", testenv.Field(web, image...), "mirror/web:2")
	f.Equal("pinned image", testenv.Field(f.Exists("Deployment", "pre-db-post"), image...), "db@"+digest)
	f.Equal("label", web.GetLabels()["team"], "blue")
	f.Equal("pod label", testenv.Field(web, "spec", "template", "metadata", "labels", "team"), "<nil>")
	f.Equal("annotation", web.GetAnnotations()["owner"], "ops")
	f.Equal("origin", web.GetAnnotations()["config.kubernetes.io/origin"], "path: all.yaml\n")
	f.valueIs("pre-extra-post", "1")
}

// selectors has a selector for each field that picks the Deployment of
// selectable, and one that does not.
var selectors = map[string][2]string{
	"group": {"ap.*", "batch"}, "version": {"v1", "v2"}, "kind": {"Deploy.*", "StatefulSet"}, "name": {"w.b", "we"},
	"namespace": {"@ns@", "other"}, "labelSelector": {"tier=front", "tier=back"}, "annotationSelector": {"note=yes", "note=no"},
}

func selectable(annotations string) string {
	return strings.Replace(deployment("web", "web:1"), "metadata: {name: web,",
		"metadata: {labels: {tier: front}, annotations: {note: 'yes', "+annotations+"}, name: web,", 1)
}

// Covers Kustomization: spec.patches[].patch, spec.patches[].target.group, spec.patches[].target.version
// Covers Kustomization: spec.patches[].target.kind, spec.patches[].target.name, spec.patches[].target.namespace
// Covers Kustomization: spec.patches[].target.labelSelector, spec.patches[].target.annotationSelector
func TestPatchesReachOnlyTheirTargets(t *testing.T) {
	f := newFixture(t)
	revision := f.publish(files{"web.yaml": selectable("")})
	spec := []string{"patches:", "- patch: '{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: @ns@}, spec: {replicas: 3}}'"}
	for name, values := range selectors {
		for i, outcome := range []string{"hit", "miss"} {
			spec = append(spec,
				fmt.Sprintf("- {target: {%s: %q}, patch: '- {op: add, path: /metadata/annotations/%s, value: %s}'}", name, values[i], name, outcome))
		}
	}
	f.kustomize("app", strings.Join(spec, "\n"))
	f.ready("app", revision)
	web := f.Exists("Deployment", "web")
	f.Equal("replicas", testenv.Field(web, "spec", "replicas"), "3")
	for name := range selectors {
		f.Equal("the patch by "+name, web.GetAnnotations()[name], "hit")
	}
}

// Covers Kustomization: spec.postBuild.substitute, spec.postBuild.substituteFrom[].kind
// Covers Kustomization: spec.postBuild.substituteFrom[].name, spec.postBuild.substituteFrom[].optional
func TestVariablesAreSubstitutedAndWatched(t *testing.T) {
	f := newFixture(t)
	revision := f.publish(files{"a.yaml": configMap("out", "${a} ${b} ${c} ${d:=none}") + configMap("code", "${code}")})
	f.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: vars}, data: {a: map, b: map, c: map}}`)
	f.kustomize("app", `postBuild:
  substitute: {c: inline, code: "004"}
  substituteFrom: [{kind: ConfigMap, name: vars}, {kind: Secret, name: vars}, {kind: ConfigMap, name: late, optional: true}]`)
	f.failing("app", kustomizev1.BuildFailedReason, "substituteFrom[1]", "Secret '@ns@/vars'", "not found")

	f.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: vars}, stringData: {b: hidden, c: hidden}}`)
	f.ready("app", revision)
	f.valueIs("out", "map hidden inline none")
	f.valueIs("code", "004")

	f.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: late}, data: {d: arrived}}`)
	f.Becomes("ConfigMap", "out", "map hidden inline arrived", "data", "value")
	f.Patch("ConfigMap", "vars", "test", "data: {a: edited}")
	f.Becomes("ConfigMap", "out", "edited hidden inline arrived", "data", "value")
	f.Remove("ConfigMap", "vars")
	f.failing("app", kustomizev1.BuildFailedReason, "ConfigMap '@ns@/vars'")
	f.valueIs("out", "edited hidden inline arrived")
}

// Covers Kustomization: spec.postBuild.substituteStrategy
func TestDefaultsNeedAVariableOrTheAlwaysStrategy(t *testing.T) {
	f := newFixture(t)
	revision := f.publish(files{"a.yaml": configMap("out", "${a:=default}")})
	f.kustomize("app", "postBuild: {}")
	f.ready("app", revision)
	f.valueIs("out", "${a:=default}")
	f.kustomize("app", "postBuild: {substituteStrategy: Always}")
	f.ready("app", revision)
	f.valueIs("out", "default")
	f.publish(files{"a.yaml": configMap("out", "${undefined}")})
	f.failing("app", kustomizev1.BuildFailedReason, "undefined")
}

// encrypt has the real sops encrypt the fields of manifest that match a pattern.
func (f *fixture) encrypt(to *age.X25519Identity, pattern, manifest string) string {
	f.Helper()
	path := filepath.Join(f.TempDir(), "plain.yaml")
	f.Must(os.WriteFile(path, []byte(f.Expand(manifest)), 0o600))
	encrypted, err := exec.CommandContext(f.Context(), testenv.Tool(f.T, "sops"),
		"encrypt", "--age", to.Recipient().String(), "--encrypted-regex", pattern, path).Output()
	f.Must(err)
	return string(encrypted)
}

func (f *fixture) ageKey(secret string) *age.X25519Identity {
	f.Helper()
	key, err := age.GenerateX25519Identity()
	f.Must(err)
	f.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {my.agekey: %s}}`, secret, key))
	return key
}

const secretManifest = "apiVersion: v1\nkind: Secret\nmetadata: {name: db, namespace: '@ns@'}\nstringData: {password: hunter2-planted}\n"

// Covers Kustomization: spec.decryption.provider, spec.decryption.secretRef.name
func TestSOPSDecryptsWithTheNamedKeys(t *testing.T) {
	f := newFixture(t)
	f.ageKey("wrong")
	revision := f.publish(files{"db.yaml": f.encrypt(f.ageKey("keys"), "^stringData$", secretManifest)})
	f.kustomize("app", "")
	f.failing("app", kustomizev1.BuildFailedReason, "db", "decrypt")
	f.kustomize("app", "decryption: {provider: sops, secretRef: {name: wrong}}")
	f.failing("app", kustomizev1.BuildFailedReason, "db", "age")
	f.Absent("Secret", "db")
	f.kustomize("app", "decryption: {provider: sops, secretRef: {name: keys}}")
	f.ready("app", revision)
	f.Equal("password", testenv.Field(f.Exists("Secret", "db"), "data", "password"), base64.StdEncoding.EncodeToString([]byte("hunter2-planted")))
}

func TestTheControllersAgeKeyIsTheFallback(t *testing.T) {
	f := newFixture(t)
	f.ownController(controlplane.ControllerOptions{Namespace: f.NS, Args: []string{"--sops-age-secret=fallback"}})
	revision := f.publish(files{"db.yaml": f.encrypt(f.ageKey("fallback"), "^stringData$", secretManifest)})
	f.kustomize("app", "decryption: {provider: sops}")
	f.ready("app", revision)
	f.Exists("Secret", "db")
}

func TestSecretValuesAppearInNoStatusEventOrLog(t *testing.T) {
	f := newFixture(t)
	const planted = "Planted_Secret_Value!"
	key := f.ageKey("keys")
	f.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: vars}, stringData: {token: "` + planted + `"}}`)
	// The API server quotes each of these invalid values in its answer.
	service := "apiVersion: v1\nkind: Service\nmetadata: {name: %s, namespace: '@ns@'}\nspec: {ports: [{port: 80}], sessionAffinity: %q}\n"
	f.publish(files{
		"substituted/a.yaml": fmt.Sprintf(service, "substituted", "${token}"),
		"decrypted/a.yaml":   f.encrypt(key, "^sessionAffinity$", fmt.Sprintf(service, "decrypted", planted)),
	})
	f.kustomize("substituted", "{path: substituted, postBuild: {substituteFrom: [{kind: Secret, name: vars}]}}")
	f.kustomize("decrypted", "{path: decrypted, decryption: {provider: sops, secretRef: {name: keys}}}")
	var shown []any
	for _, name := range []string{"substituted", "decrypted"} {
		shown = append(shown, f.failing(name, kustomizev1.ReconciliationFailedReason, "sessionAffinity", "***").Status,
			f.event(kustomizev1.ReconciliationFailedReason, "Service/@ns@/"+name))
		f.feed(name).Await(kustomizev1.ReconciliationFailedReason, "sessionAffinity", "***")
		f.feed(name).Hides(planted)
	}
	text, err := json.Marshal(shown)
	f.Must(err)
	logged, err := os.ReadFile(shared.LogFile())
	f.Must(err)
	if !strings.Contains(string(logged), f.Expand("Service/@ns@/decrypted")) {
		t.Fatal("the failure was not logged, so the log proves nothing")
	}
	if all := string(text) + string(logged); strings.Contains(all, planted) {
		t.Fatalf("the secret is shown: %s", all)
	}
}

func TestBadInputKeepsTheLastGoodStateAndRecovers(t *testing.T) {
	f := newFixture(t)
	f.ownController(flags("--max-objects=5", "--max-manifest-size=20000", "--max-source-files=20", "--max-source-size=100k", "--http-retry=0"))
	good := files{"app/a.yaml": configMap("a", "good"), "app/b.yaml": configMap("b", "good"), "other/c.yaml": configMap("c", "good")}
	revision := f.publish(good)
	f.kustomize("app", "path: app")
	f.kustomize("other", "path: other")
	f.ready("app", revision)

	// Each bad tree also lacks b, which a careless pass would prune.
	bad := func(extra files) files {
		extra["app/a.yaml"], extra["other/c.yaml"] = configMap("a", "bad"), configMap("c", "good")
		return extra
	}
	many := func(n int, dir string) files {
		tree := files{}
		for i := range n {
			tree[fmt.Sprintf("%s/%d.yaml", dir, i)] = configMap(fmt.Sprint("many", i), "")
		}
		return tree
	}
	const build, fetch, apply = kustomizev1.BuildFailedReason, meta.ArtifactFailedReason, kustomizev1.ReconciliationFailedReason
	for _, c := range []struct {
		tarball       []byte
		digest        string
		reason, cause string
		// whole is true if the artifact is unusable for every consumer.
		whole bool
	}{
		{tarball: f.tarball(bad(files{"app/b.yaml": "kind: [unclosed"})), reason: build, cause: "app/b.yaml"},
		{tarball: f.tarball(bad(files{"app/values.yaml": "replicas: 1"})), reason: build, cause: "app/values.yaml"},
		{tarball: f.tarball(files{"other/c.yaml": configMap("c", "good")}), reason: fetch, cause: `spec.path`},
		{tarball: f.tarball(bad(files{"app/kustomization.yaml": "resources: [../../../etc/hostname]"})), reason: build, cause: "etc/hostname"},
		{tarball: f.tarball(bad(many(6, "app"))), reason: build, cause: "--max-objects"},
		{tarball: f.tarball(bad(files{"app/big.yaml": configMap("big", strings.Repeat("x", 20000))})), reason: build, cause: "--max-manifest-size"},
		{tarball: f.tarball(bad(files{"app/x.yaml": strings.Replace(deployment("x", "x"), "replicas", "replicaz", 1)})), reason: apply, cause: "replicaz"},
		{tarball: f.tarball(bad(files{"app/x.yaml": widget("x")})), reason: apply, cause: "does not serve"},
		{tarball: f.tarball(bad(files{"app/x.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: x}}"})), reason: apply, cause: "ConfigMap/x has no namespace"},
		{tarball: f.tarball(bad(files{})), digest: "sha256:" + strings.Repeat("0", 64), reason: fetch, cause: "digest", whole: true},
		{tarball: f.tarball(bad(files{"../escape.yaml": ""})), reason: fetch, cause: "escape.yaml", whole: true},
		{
			tarball: f.tarball(bad(files{}), &tar.Header{Name: "app/link.yaml", Typeflag: tar.TypeSymlink, Linkname: "../../outside"}),
			reason:  fetch, cause: "link.yaml", whole: true,
		},
		{tarball: f.tarball(bad(many(21, "docs"))), reason: fetch, cause: "--max-source-files", whole: true},
		{tarball: f.tarball(bad(files{"docs/big": strings.Repeat("x", 100001)})), reason: fetch, cause: "--max-source-size", whole: true},
	} {
		revision := f.publishAs(c.tarball, func(artifact *meta.Artifact) {
			if c.digest != "" {
				artifact.Digest = c.digest
			}
		})
		k := f.failing("app", c.reason, c.cause)
		f.Equal("the attempted revision", k.Status.LastAttemptedRevision, revision)
		f.inventoryIs(k, "@ns@_a__ConfigMap", "@ns@_b__ConfigMap")
		if !c.whole {
			f.ready("other", revision)
		}
		f.valueIs("a", "good")
		f.valueIs("b", "good")
		f.valueIs("c", "good")
		f.ready("app", f.publish(good))
	}
}

// Covers Kustomization: spec.retryInterval
func TestAFailureIsRetriedAtTheRetryInterval(t *testing.T) {
	f := newFixture(t)
	revision := f.publish(files{"a.yaml": widget("a")})
	f.kustomize("app", "retryInterval: 1s")
	failed := f.failing("app", kustomizev1.ReconciliationFailedReason, "Widget")
	f.passes(shared, "app", 2)
	f.Equal("the version after retries that change nothing", f.Exists("Kustomization", "app").GetResourceVersion(), failed.ResourceVersion)
	f.Apply(widgetCRD)
	f.ready("app", revision)
}

func TestAMissingArtifactIsFetchedWhenItIsBack(t *testing.T) {
	f := newFixture(t)
	f.ownController(flags("--requeue-dependency=1s", "--http-retry=0"))
	f.kustomize("app", "")
	f.failing("app", meta.ArtifactFailedReason, "GitRepository/@ns@/repo", "no artifact")
	tarball := f.tarball(files{"a.yaml": configMap("a", "1")})
	revision := f.publishAs(tarball, func(artifact *meta.Artifact) { artifact.URL = f.server.URL + "/rebuilt" })
	f.failing("app", meta.ArtifactFailedReason, "not found")
	f.artifacts.Store("/rebuilt", tarball)
	f.ready("app", revision)
}

func TestARejectionDoesNotQuoteAnEarlierSecret(t *testing.T) {
	f := newFixture(t)
	f.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: vars}, stringData: {token: planted-old}}`)
	f.kustomize("app", "postBuild: {substituteFrom: [{kind: Secret, name: vars}]}")
	f.Apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}`)
	f.ready("app", f.publish(files{"a.yaml": "{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: '@ns@'},\n" +
		"  spec: {containers: [{name: a, image: a, env: [{name: A, value: '${token}'}]}]}}"}))
	f.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: vars}, stringData: {token: planted-new}}`)
	shown, err := json.Marshal(f.failing("app", kustomizev1.ReconciliationFailedReason, "pod updates may not change").Status)
	f.Must(err)
	if strings.Contains(string(shown), "planted") {
		t.Fatalf("a secret is shown: %s", shown)
	}
}

package main

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/types"

	"github.com/winchcd/winch/internal/giteaserver"
	"github.com/winchcd/winch/internal/testenv"
)

const (
	bootFolder  = "clusters/prodé/gitops/"
	bootPatches = `# Ours.
resources: [gotk-components.yaml, gotk-sync.yaml]
patches:
  - target: {kind: Deployment, name: kustomize-controller}
    patch: '- {op: add, path: /spec/template/spec/containers/0/args/-, value: --concurrent=7}'
`
	bootFluxController = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: source-controller, namespace: default, labels: {app.kubernetes.io/part-of: flux}}
spec:
  replicas: 0
  selector: {matchLabels: {app: source}}
  template:
    metadata: {labels: {app: source}}
    spec: {containers: [{name: manager, image: "mirror.invalid/fluxcd/source-controller:v1"}]}
`
	// The label lets an uninstall take the namespace.
	bootSeed = `
apiVersion: v1
kind: Secret
metadata:
  name: seed
  namespace: gitops
  labels: {app.kubernetes.io/part-of: winch}
  annotations: {kustomize.toolkit.fluxcd.io/ssa: IfNotPresent}
stringData: {value: %s}
`
	bootShop = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop, namespace: default}
spec:
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec: {containers: [{name: web, image: "shop.invalid/web:v1"}]}
`
)

// giteaSite is a cluster and the repository dev/fleet.
type giteaSite struct {
	*bootSite
	gitea *giteaserver.Server
	repo  *giteaserver.Repo
}

// TestBootstrapGitea follows one cluster from a plain install to its uninstall, so each step needs those before it.
func TestBootstrapGitea(t *testing.T) {
	t.Parallel()
	gitea, err := giteaserver.StartWith(t.Context(), giteaserver.Options{SSH: true})
	check(t, err)
	t.Cleanup(gitea.Stop)
	s := giteaSite{bootSite: newBootSite(t), gitea: gitea}
	s.repo, err = gitea.CreateRepo(t.Context(), "fleet")
	check(t, err)

	_ = t.Run("a refusal writes nothing", s.refusalsWriteNothing) &&
		t.Run("takes over an install, with the user's patches", s.takesOverAnInstall) &&
		t.Run("a second run changes nothing", s.secondRunChangesNothing) &&
		t.Run("a commit can remove a field", s.aCommitRemovesAField) &&
		t.Run("refuses to point the cluster elsewhere", s.refusesAnotherTarget) &&
		t.Run("a new tag upgrades through Git", s.upgradesThroughGit) &&
		t.Run("changes how the cluster signs in", s.changesTheLogin) &&
		t.Run("changes the profile, and keeps it", s.changesTheProfile) &&
		t.Run("adds and removes the dashboard", s.addsAndRemovesTheDashboard) &&
		t.Run("uninstall asks first", s.uninstallAsks) &&
		t.Run("uninstall leaves workloads", s.uninstallLeavesWorkloads)
}

func (s giteaSite) bootstrap(t *testing.T, flags string) bootRun {
	line := fmt.Sprintf("bootstrap gitea --hostname %s --owner dev --repository fleet --path clusters/prodé %s", s.gitea.URL, flags)
	return s.winch(t, line, "GITEA_TOKEN="+s.gitea.Token)
}

func (s giteaSite) push(t *testing.T, files map[string]string) string {
	commit, err := s.repo.Push(t.Context(), "Change the fleet", files)
	check(t, err)
	return commit
}

func (s giteaSite) file(t *testing.T, name string) string {
	content, err := s.repo.File(t.Context(), "main", bootFolder+name)
	check(t, err)
	return content
}

func (s giteaSite) tip(t *testing.T) string {
	var commits []struct{ SHA string }
	check(t, s.gitea.Call(t.Context(), http.MethodGet, "/repos/dev/fleet/commits?sha=main&limit=1", nil, &commits))
	return commits[0].SHA
}

// keys says of each deploy key whether it is read-only.
func (s giteaSite) keys(t *testing.T) string {
	var keys []struct {
		ReadOnly bool `json:"read_only"`
	}
	check(t, s.gitea.Call(t.Context(), http.MethodGet, "/repos/dev/fleet/keys", nil, &keys))
	return fmt.Sprint(keys)
}

// staysAsItIs fails the test if act writes to the cluster, commits or adds a key.
func (s giteaSite) staysAsItIs(t *testing.T, act func()) {
	t.Helper()
	state := func() []any { return []any{s.versions(t), s.tip(t), s.keys(t)} }
	before := state()
	act()
	if diff := cmp.Diff(before, state()); diff != "" {
		t.Error(diff)
	}
}

func (s giteaSite) refusalsWriteNothing(t *testing.T) {
	const images = "--registry winch.invalid "
	tip := s.push(t, map[string]string{
		"flux/gitops/gotk-components.yaml":   bootFluxController,
		"flux2/flux-system/controllers.yaml": bootFluxController,
		"other/gitops/gotk-components.yaml":  bootShop,
		"broken/gitops/kustomization.yaml":   "resources: [gotk-components.yaml, gotk-sync.yaml, absent.yaml]",
		"nosync/gitops/kustomization.yaml":   "resources: [gotk-components.yaml]",
		"unlisted/kustomization.yaml":        "resources: [shop.yaml]",
		"twice/root.yaml":                    fmt.Sprintf(bootSyncOfFlux, s.repo.URL),
		"flux3/controllers.yaml":             strings.Replace(bootFluxController, "default", "gitops", 1),
		"unlisted/shop.yaml":                 bootShop,
	})
	for flags, text := range map[string]string{
		images + "--path twice":                               "would not with this commit",
		images + "--path flux3":                               "flux3 installs Flux",
		images + "--repository new --known-hosts-file absent": "--known-hosts-file",
		images + "--repository new --ssh-hostname git.invalid --known-hosts-file " + os.DevNull: "has no key for git.invalid",
		images + "--repository new --components source-controller":                              "lacks kustomize-controller",
		images + "--repository new --owner nobody":                                              "check --owner",
		images + "--repository new --owner nobody --personal":                                   "belongs to dev",
		images + "--path flux":       "gotk-components.yaml installs Flux",
		images + "--path flux2":      "winch migrate flux",
		images + "--path other":      "would be overwritten",
		images + "--path .":          "holds another install",
		images + "--path flux/inner": "lies within flux",
		images + "--path broken":     "absent.yaml",
		images + "--path nosync":     "does not yield the GitRepository",
		images + "--path unlisted":   "would not manage itself",
	} {
		s.bootstrap(t, flags).fails(text)
	}
	for flags, text := range map[string]string{
		"--repository new": "--registry is needed", "--gpg-key-id 1": "needs --gpg-key-ring",
		"--path ../up": "inside the repository", "--branch a..b": "--branch", "--ssh-key-algorithm dsa": "not one of", "--token-auth --read-write-key": "no deploy key",
	} {
		s.bootstrap(t, flags).exits(exitUsage, []string{text})
	}
	s.winch(t, "bootstrap gitea --hostname "+s.gitea.URL+" --owner dev --repository fleet").fails("GITEA_TOKEN is not set")
	s.winch(t, "bootstrap gitea --hostname "+s.gitea.URL+" --owner dev --repository fleet", "GITEA_TOKEN=stale").fails("GITEA_TOKEN is wrong")

	check(t, s.Apply(t.Context(), []byte(bootFluxController)))
	s.bootstrap(t, images+"--repository new").fails("runs Flux (default/source-controller)", "winch migrate flux")
	s.winch(t, "uninstall --silent").fails("runs Flux")
	check(t, s.kube.Delete(t.Context(), s.deployment(t, "default", "source-controller")))

	s.has(t, false, "v1 Namespace gitops")
	if s.gitea.Call(t.Context(), http.MethodGet, "/repos/dev/new", nil, nil) == nil || s.tip(t) != tip || s.keys(t) != "[]" {
		t.Error("a repository, a commit or a key was made")
	}
}

func (s giteaSite) takesOverAnInstall(t *testing.T) {
	s.winch(t, "install --registry winch.invalid --tag v1 --source-replicas 2").succeeds()
	s.startControllers(t)
	asWindowsSaves, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(bootPatches, "\n", "\r\n"))
	check(t, err)
	s.push(t, map[string]string{
		bootFolder + "kustomization.yaml": asWindowsSaves, bootFolder + "gotk-components.yaml": "", bootFolder + "gotk-sync.yaml": "",
		bootFolder + "../shop.yaml": bootShop, bootFolder + "../seed.yaml": fmt.Sprintf(bootSeed, "placeholder"),
	})
	check(t, s.Apply(t.Context(), fmt.Appendf(nil, bootSeed, "real")))

	const helm, args = "apps/v1 Deployment gitops/helm-controller", "/spec/template/spec/containers/0/args/0"
	s.patch(t, helm, types.JSONPatchType, `[{"op":"add","path":"`+args+`","value":"--default-service-account=unprinted"}]`)
	c := s.bootstrap(t, "")
	c.fails("helm-controller would lose --default-service-account\n", "op: add")
	lacks(t, c.progress(), "unprinted")
	s.patch(t, helm, types.JSONPatchType, `[{"op":"remove","path":"`+args+`"}]`)

	c = s.bootstrap(t, "")
	c.succeeds("images winch.invalid/*:v1", "trusting the key that it shows: ssh-ed25519 SHA256:", "added the read-only deploy key", "Winch is running")
	lacks(t, c.progress(), s.gitea.Token, "PRIVATE KEY", "warning")
	s.secretLacks(t, s.gitea.Token)
	if got := s.file(t, "kustomization.yaml"); got != asWindowsSaves || s.keys(t) != "[{true}]" {
		t.Errorf("the keys are %s, and the patches:\n%s", s.keys(t), got)
	}
	contains(t, s.file(t, "gotk-sync.yaml"), "url: ssh://git@127.0.0.1:", "branch: main")
	s.has(t, true, "apps/v1 Deployment default/shop")
	contains(t, fmt.Sprint(s.find(t, "v1 Secret gitops/seed").Object["data"]), base64.StdEncoding.EncodeToString([]byte("real")))
	// The patch made one rollout, and the first sync made none.
	patched, other := s.deployment(t, "gitops", "kustomize-controller"), s.deployment(t, "gitops", "source-controller")
	contains(t, fmt.Sprint(patched.Spec.Template.Spec.Containers[0].Args), "--concurrent=7")
	const revision = "deployment.kubernetes.io/revision"
	if patched.Annotations[revision] != "2" || other.Annotations[revision] != "1" || *other.Spec.Replicas != 2 {
		t.Errorf("the rollouts are %v and %v, with %d replicas", patched.Annotations, other.Annotations, *other.Spec.Replicas)
	}
}

func (s giteaSite) secondRunChangesNothing(t *testing.T) {
	s.staysAsItIs(t, func() {
		for _, flags := range []string{"", "--registry winch.invalid --tag v1 --interval 60s --components-extra image-reflector-controller"} {
			c := s.bootstrap(t, flags)
			c.succeeds("is up to date")
			lacks(t, c.progress(), "trusting")
		}
	})
}

// `winch install` set this annotation first, so it stays if that still owns it.
func (s giteaSite) aCommitRemovesAField(t *testing.T) {
	s.push(t, map[string]string{bootFolder + "kustomization.yaml": bootPatches + `
  - target: {kind: Deployment, name: helm-controller}
    patch: '- {op: remove, path: /spec/template/metadata/annotations/prometheus.io~1scrape}'`})
	s.winch(t, "reconcile ks gitops --with-source").succeeds()
	lacks(t, fmt.Sprint(s.deployment(t, "gitops", "helm-controller").Spec.Template.Annotations), "scrape")
}

func (s giteaSite) refusesAnotherTarget(t *testing.T) {
	_, err := s.gitea.CreateRepo(t.Context(), "second")
	check(t, err)
	s.staysAsItIs(t, func() {
		for flags, text := range map[string]string{
			"--path clusters/test": "not clusters/test", "--branch next": "the ref branch main, not branch next",
			"--repository second": "dev/fleet.git, not ssh://", "--repository absent": "already follows ssh://",
		} {
			s.bootstrap(t, flags).fails(text, "nothing was changed")
		}
		s.bootstrap(t, "-n elsewhere --path elsewhere --registry winch.invalid").fails("already runs Winch in namespace gitops")
	})
	s.winch(t, "suspend ks gitops").succeeds()
	s.bootstrap(t, "--tag v9").fails("is suspended")
	s.winch(t, "resume ks gitops").succeeds()
}

func (s giteaSite) upgradesThroughGit(t *testing.T) {
	s.push(t, map[string]string{bootFolder + "gotk-sync.yaml": strings.ReplaceAll(s.file(t, "gotk-sync.yaml")+"  timeout: 4m # Ours.\n", "\n", "\r\n")})
	c := s.bootstrap(t, "--tag v2 --interval 2m --image-pull-secret pull --registry-creds ann:s3:cret")
	c.succeeds("pushed")
	lacks(t, c.progress(), "Deployment/", "s3:cret")
	pod := s.deployment(t, "gitops", "helm-controller").Spec.Template.Spec
	contains(t, fmt.Sprint(pod.Containers[0].Image, pod.ImagePullSecrets), "helm-controller:v2", "pull")
	contains(t, s.file(t, "gotk-sync.yaml"), "timeout: 4m # Ours.", "interval: 2m0s")
	s.has(t, true, "v1 Secret gitops/pull")
}

func (s giteaSite) changesTheLogin(t *testing.T) {
	first := s.secret(t)["identity"]
	s.bootstrap(t, "--read-write-key").succeeds("added the read-write deploy key", "is still registered")
	if s.keys(t) != "[{true} {false}]" || bytes.Equal(first, s.secret(t)["identity"]) {
		t.Errorf("the keys are %s, or the cluster has the old one", s.keys(t))
	}
	s.staysAsItIs(t, func() { s.bootstrap(t, "").succeeds() })

	s.bootstrap(t, "--token-auth").succeeds()
	contains(t, s.file(t, "gotk-sync.yaml"), "url: "+s.repo.URL)
	if secret := s.secret(t); string(secret["password"]) != s.gitea.Token || secret["identity"] != nil {
		t.Error("the Secret does not hold the token alone")
	}
	s.staysAsItIs(t, func() { s.bootstrap(t, "").succeeds() })

	s.bootstrap(t, "--token-auth=false").succeeds("added the read-only deploy key")
	s.secretLacks(t, s.gitea.Token)

	port := regexp.MustCompile(`@127.0.0.1(:\d+)`).FindStringSubmatch(s.file(t, "gotk-sync.yaml"))[1]
	s.bootstrap(t, "--ssh-hostname localhost"+port).succeeds()
	s.staysAsItIs(t, func() { s.bootstrap(t, "").succeeds("in ssh://localhost" + port) })
}

func (s giteaSite) changesTheProfile(t *testing.T) {
	// The run is interrupted while it holds the root.
	s.stopControllers()
	c := s.bootstrap(t, "--profile multi-tenant")
	c.says("waiting for GitRepository")
	check(t, c.process.Kill())
	if !s.root(t).Spec.Suspend {
		t.Error("the root was not held")
	}
	s.startControllers(t)
	s.bootstrap(t, "").succeeds("profile multi-tenant")
	if spec := s.root(t).Spec; spec.ServiceAccountName != "winch-admin" || spec.Suspend {
		t.Errorf("the root has %+v", spec)
	}
	s.staysAsItIs(t, func() { s.bootstrap(t, "").succeeds("profile multi-tenant") })

	s.bootstrap(t, "--profile default").succeeds()
	testenv.Eventually(t, func() error {
		if s.root(t).Spec.ServiceAccountName != "" || s.find(t, "v1 ServiceAccount gitops/winch-admin") != nil {
			return fmt.Errorf("winch-admin is still used, or exists: %+v", s.root(t).Status.Conditions)
		}
		return nil
	})
}

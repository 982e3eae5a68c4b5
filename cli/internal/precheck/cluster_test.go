package precheck

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/fluxstate"
	"github.com/winchcd/winch/internal/gitserver"
	"github.com/winchcd/winch/internal/render/sopstest"
	"github.com/winchcd/winch/internal/testenv"
)

// site is what Flux left in a cluster. Winch's source-controller stands in for Flux's.
type site struct {
	*testing.T
	env     *testenv.Env
	repo    *gitserver.Repo
	checker *rest.Config
}

const (
	checkerName = "checker"
	shopFile    = "apps/shop.yaml"
	extraFile   = "apps/extra.yaml"
	// The two plans, when nothing is due.
	shopIdle, webIdle = "Kustomization/default/shop: no change", "HelmRelease/shop/web: no change"
	// The same, when something is.
	shopChanges, webChanges = "Kustomization/default/shop: changes", "HelmRelease/shop/web: changes"
)

func newSite(t *testing.T) site {
	s := site{T: t, env: testenv.New(t, controlplane.Options{Audit: true})}
	git, err := gitserver.Start(gitserver.Options{})
	must(t, err)
	t.Cleanup(func() { _ = git.Close() })
	s.repo, err = git.NewRepo("shop")
	must(t, err)
	user, err := s.env.User(checkerName, controlplane.AdminGroup)
	must(t, err)
	s.checker = user.Config
	must(t, fluxstate.Load(t.Context(), s.env, s.repo.URL))
	s.env.RunController(t, controlplane.ControllerOptions{Name: sourceController, Binary: binary(t, sourceController), Storage: true})
	s.commit(fluxstate.Files())
	s.await("-n default helmchart/shop-web", "{.status.artifact.url}", "127.0.0.1")
	return s
}

// kubectl splits a line at spaces, and adds further arguments as they are.
func (s site) kubectl(line string, more ...string) string {
	s.Helper()
	args := slices.Concat([]string{"--kubeconfig", s.env.Kubeconfig, "--cache-dir", s.env.Dir}, strings.Fields(line), more)
	out, err := exec.CommandContext(s.Context(), testenv.Tool(s, "kubectl"), args...).CombinedOutput()
	if err != nil {
		s.Fatalf("kubectl %s: %v: %s", line, err, out)
	}
	return string(out)
}

// patch edits as kustomize-controller would have.
func (s site) patch(object, patch string) {
	s.Helper()
	s.kubectl("patch --type=merge --field-manager=editor "+object, "-p", patch)
}

func (s site) await(object, path, want string) {
	s.Helper()
	testenv.Eventually(s, func() error {
		if got := s.kubectl("get "+object, "-o", "jsonpath="+path); !strings.Contains(got, want) {
			return fmt.Errorf("%s has %q, want %q", object, got, want)
		}
		return nil
	})
}

func (s site) commit(content files) {
	s.Helper()
	commit, err := s.repo.Publish("Change the shop", content)
	must(s.T, err)
	s.kubectl("annotate --overwrite -n default gitrepository/shop reconcile.fluxcd.io/requestedAt=" + commit)
	s.await("-n default gitrepository/shop", "{.status.artifact.revision}", commit)
}

// check also makes sure that nothing is written, and no secret value printed.
func (s site) check(plans ...string) *Report {
	s.Helper()
	requests := s.env.Requests(s, checkerName)
	report, err := FluxCluster(s.Context(), s.checker, func(string, ...any) {})
	must(s.T, err)
	made := requests()
	if len(made) == 0 {
		s.Error("the audit log has no request of the check")
	}
	for _, request := range made {
		if !request.DryRun && request.Verb != "get" && request.Verb != "list" {
			s.Errorf("the check wrote: %s", request)
		}
	}
	var out bytes.Buffer
	must(s.T, report.Print(&out))
	if regexp.MustCompile(`(?i)hush|not-a-real-password`).Match(out.Bytes()) {
		s.Errorf("a value is printed:\n%s", &out)
	}
	var lines []string
	for _, p := range report.Plans {
		lines = append(lines, p.Object+": "+string(p.Outcome))
		for _, step := range p.Steps {
			lines = append(lines, fmt.Sprint(step.Action, " ", step.Object, " ", step.Note))
		}
	}
	wantLines(s.T, lines, plans)
	if want := slices.ContainsFunc(plans, regexp.MustCompile("^[a-z]").MatchString); report.Changes() != want {
		s.Errorf("Changes is %t", !want)
	}
	return report
}

// setReleaseStatus edits Helm's record, as an action does.
func (s site) setReleaseStatus(status string) {
	var secret corev1.Secret
	must(s.T, s.env.Client.Get(s.Context(), client.ObjectKey{Namespace: "shop", Name: "sh.helm.release.v1.web.v1"}, &secret))
	reader, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(secret.Data["release"])))
	must(s.T, err)
	record, err := io.ReadAll(reader)
	must(s.T, err)
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	_, err = writer.Write(bytes.Replace(record, []byte(`"status":"`+secret.Labels["status"]), []byte(`"status":"`+status), 1))
	must(s.T, err)
	must(s.T, writer.Close())
	secret.Labels["status"], secret.Data["release"] = status, base64.StdEncoding.AppendEncode(nil, zipped.Bytes())
	must(s.T, s.env.Client.Update(s.Context(), &secret))
}

// The cases share one cluster, so each leaves it as it found it.
func TestWhatFluxLeft(t *testing.T) {
	shared := newSite(t)
	for _, c := range []struct {
		name string
		run  func(site)
	}{
		{"untouched", func(s site) { wantFindings(s.T, s.check(shopIdle, webIdle)) }},
		{"a suspended source", testSuspendedSource}, {"drift", testDrift}, {"commits", testCommits}, {"releases", testReleases}, {"controller settings", testControllerSettings},
		{"APIs", testAPIs}, {"too few rights", testRights}, {"the forecast comes true", testForecast},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := shared
			s.T = t
			c.run(s)
		})
	}
}

const web, shop = "-n shop helmrelease/web", "-n default kustomization/shop"

func testSuspendedSource(s site) {
	const source = "-n default gitrepository/shop"
	s.patch(source, `{"spec":{"suspend":true}}`)
	wantFindings(s.T, s.check(shopIdle, webIdle),
		"unjudged Kustomization/default/shop: GitRepository/default/shop is suspended", "unjudged HelmRelease/shop/web: GitRepository/default/shop is suspended")
	s.patch(source, `{"spec":{"suspend":null}}`)
}

func testDrift(s site) {
	s.patch("-n shop deployment/api", `{"spec":{"replicas":2}}`)
	s.patch("-n shop configmap/web", `{"data":{"greeting":"HUSH"}}`)
	s.patch("-n shop secret/api", `{"stringData":{"password":"HUSH"}}`)
	wantFindings(s.T, s.check(shopChanges, "change Deployment/shop/api", "change Secret/shop/api", webChanges, "change ConfigMap/shop/web"))

	s.patch(shop, `{"spec":{"suspend":true}}`)
	s.patch(web, `{"spec":{"driftDetection":null}}`)
	wantFindings(s.T, s.check("Kustomization/default/shop: suspended", webIdle), "differs HelmRelease/shop/web: drift would show…ConfigMap/shop/web")

	s.patch(shop, `{"spec":{"suspend":null}}`)
	s.patch(web, `{"spec":{"driftDetection":{"mode":"enabled"}}}`)
	s.patch("-n shop deployment/api", `{"spec":{"replicas":0}}`)
	s.patch("-n shop configmap/web", `{"data":{"greeting":"hello"}}`)
	s.patch("-n shop secret/api", `{"stringData":{"password":"not-a-real-password"}}`)
}

// shopWithout returns the shop's manifests, less one kind's.
func shopWithout(kind string) string {
	documents := strings.Split(fluxstate.Files()[shopFile], "---\n")
	return strings.Join(slices.DeleteFunc(documents, func(text string) bool { return strings.Contains(text, "\nkind: "+kind+"\n") }), "---\n")
}

func testCommits(s site) {
	s.commit(files{shopFile: shopWithout("ClusterRole"), extraFile: annotated("waved", `@sync-wave: "1"`) + annotated("hooked", "@hook: PostSync") +
		annotated("last", "@hook: PreDelete") + manifest("Provider", "a, namespace: shop", "type: nats")})
	wantFindings(s.T, s.check(shopChanges, "prune ClusterRole/shop:reader", "create ConfigMap/shop/waved", "hook ConfigMap/shop/hooked runs in PostSync", "create Provider/shop/a", webIdle),
		"argo ConfigMap/shop/waved…wave 1", "argo ConfigMap/shop/hooked…becomes a hook", "argo ConfigMap/shop/last…before the Kustomization's", `unsupported Provider/shop/a…"nats"`)

	s.commit(files{extraFile: annotated("odd", "") + "dataa: {}\n"})
	s.env.MustApply(s, "default", manifest("Kustomization", "heir", "interval: 1h, prune: true, path: ./heir, sourceRef: {kind: GitRepository, name: shop}"))
	s.commit(files{"heir/a.yaml": shopWithout("HelmRelease")})
	report := s.check("Kustomization/default/shop: not previewed", "prune ClusterRole/shop:reader Kustomization/default/heir renders it", webIdle,
		"Kustomization/default/heir: changes", "change Namespace/shop", "change ClusterRole/shop:reader", "change Secret/shop/api", "change Deployment/shop/api")
	wantFindings(s.T, report, "unjudged Kustomization/default/shop: ConfigMap/shop/odd could not be previewed: …dataa",
		"differs …Namespace/shop is wanted by Kustomization/default/heir too", "differs …Secret/shop/api is wanted", "differs …Deployment/shop/api is wanted")
	s.kubectl("delete -n default kustomization/heir")

	s.commit(files{extraFile: "password: HUSH: ["})
	if report = s.check("Kustomization/default/shop: not previewed", webIdle); !report.Blocked() {
		s.Error("a failed build does not block")
	}
	s.commit(files{shopFile: "", extraFile: ""})
	wantFindings(s.T, s.check(shopIdle, webIdle), "differs …PruneBlocked")
	s.commit(fluxstate.Files())
}

func testReleases(s site) {
	const suspended = "Kustomization/default/shop: suspended"
	s.patch(shop, `{"spec":{"suspend":true}}`)
	s.patch(web, `{"spec":{"values":{"greeting":"HUSH"}}}`)
	s.check(suspended, webChanges, "release shop/web upgrade, which makes a Helm revision, because the chart, the values", "change ConfigMap/shop/web")
	s.patch(web, `{"spec":{"values":{"greeting":"hello"},"test":{"enable":true}}}`)
	s.check(suspended, webChanges, "hook shop/web the release's tests run")
	s.patch(web, `{"spec":{"test":null},"metadata":{"annotations":{"reconcile.fluxcd.io/requestedAt":"1","reconcile.fluxcd.io/forceAt":"1"}}}`)
	s.check(suspended, webChanges, "release shop/web upgrade…force")
	s.patch(web, `{"metadata":{"annotations":null}}`)

	s.setReleaseStatus("pending-upgrade")
	wantFindings(s.T, s.check(suspended, "HelmRelease/shop/web: not previewed"), "unjudged …in the middle of an action")
	s.setReleaseStatus("failed")
	s.check(suspended, webChanges, "release shop/web upgrade…the last one failed", "change ConfigMap/shop/web")
	s.patch(web+" --subresource=status", `{"status":{"installFailures":1,"lastAttemptedGeneration":`+s.kubectl("get -o jsonpath={.metadata.generation} "+web)+`}}`)
	wantFindings(s.T, s.check(suspended, webIdle), "differs …has failed and is not tried again")
	s.env.MustApply(s, "", deployment(helmController, helmController, "args: [--feature-gates=DefaultToRetryOnFailure=true]"))
	s.check(suspended, webChanges, "release shop/web upgrade…the last one failed", "change ConfigMap/shop/web")

	s.kubectl("delete -n flux-system deployment/" + helmController)
	s.patch(web+" --subresource=status", `{"status":{"installFailures":null}}`)
	s.setReleaseStatus("deployed")
	s.patch(shop, `{"spec":{"suspend":null}}`)
}

func testControllerSettings(s site) {
	key := sopstest.NewAgeKey(s)
	s.env.MustApply(s, "flux-system", "{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {a.agekey: "+key.Identity+", NAME: hush-name}}")
	s.env.MustApply(s, "default", "{apiVersion: v1, kind: Secret, metadata: {name: vars}, stringData: {NAME: hush-name}}")
	s.commit(files{extraFile: annotated(`"${NAME}"`, `a: "x${UNSET}", @sync-wave: "1"`),
		"apps/sealed.yaml": key.Encrypt(s, "a.yaml", annotated("sealed", "")+"data: {a: HUSH}\n", "--encrypted-regex", "^data$")})
	s.patch(shop, `{"spec":{"decryption":{"provider":"sops"},"postBuild":{"substituteFrom":[{"kind":"Secret","name":"vars"}]}}}`)
	const settings = "--sops-age-secret=keys, --feature-gates=StrictPostBuildSubstitutions=false, --fast, --watch-label-selector="
	s.env.MustApply(s, "", deployment(kustomizeController, kustomizeController, "args: ["+settings+"another=shard]"))
	s.check("Kustomization/default/shop: not previewed", webIdle)
	s.env.MustApply(s, "", deployment(kustomizeController, kustomizeController, "args: ["+settings+"!another]"))
	wantFindings(s.T, s.check(shopChanges, "create ConfigMap/shop/***", "create ConfigMap/shop/sealed", webIdle),
		"unsupported Deployment/flux-system/kustomize-controller: …no flag --fast", "argo ConfigMap/shop/***")

	s.env.MustApply(s, "", deployment(helmController, helmController, "args: [--no-cross-namespace-refs]"))
	s.patch(shop, `{"spec":{"decryption":null,"postBuild":null,"kubeConfig":{"configMapRef":{"name":"a"}}}}`)
	s.kubectl("delete -n flux-system deployment/" + kustomizeController)
	wantFindings(s.T, s.check("Kustomization/default/shop: not previewed", "HelmRelease/shop/web: not previewed"),
		"unjudged HelmRelease…--no-cross-namespace-refs", "unjudged Kustomization…only the controller can sign in", "differs …spec.kubeConfig.configMapRef")

	s.kubectl("delete -n flux-system deployment/" + helmController)
	s.patch(shop, `{"spec":{"kubeConfig":null}}`)
	s.commit(files{extraFile: "", "apps/sealed.yaml": ""})
}

func testAPIs(s site) {
	const alerts = "crd/alerts.notification.toolkit.fluxcd.io"
	const anything = `"served":true,"schema":{"openAPIV3Schema":{"type":"object","x-kubernetes-preserve-unknown-fields":true}}`
	s.kubectl("patch --type=json "+alerts, "-p", `[{"op":"replace","path":"/spec/versions","value":[
		{"name":"v1beta2","storage":false,`+anything+`},{"name":"v1beta3","storage":true,`+anything+`}]}]`)
	s.patch(alerts+" --subresource=status", `{"status":{"storedVersions":["v1beta2","v1beta3"]}}`)
	s.env.MustApply(s, "", `{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"fluxinstances.fluxcd.controlplane.io"},
		"spec":{"group":"fluxcd.controlplane.io","scope":"Namespaced","names":{"kind":"FluxInstance","plural":"fluxinstances"},"versions":[{"name":"v1","storage":true,`+anything+`}]}}`)
	alert := manifest("Alert", `a, namespace: shop, labels: {kustomize.toolkit.fluxcd.io/name: shop, kustomize.toolkit.fluxcd.io/namespace: default}`,
		"providerRef: {name: a}, eventSources: [{apiVersion: helm.toolkit.fluxcd.io/v2beta2, kind: HelmRelease, name: web}], colour: red")
	old := strings.Replace(alert, "v1beta3", "v1beta2", 1)
	testenv.Eventually(s, func() error {
		return s.env.ApplyIn(s.Context(), "shop", []byte(old+"---\n{apiVersion: fluxcd.controlplane.io/v1, kind: FluxInstance, metadata: {name: flux}}"))
	})
	s.env.MustApply(s, "shop", "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {username: a, password: HUSH}}\n"+
		manifest("OCIRepository", "a", "interval: 1h, suspend: true, url: oci://harbor/app, secretRef: {name: login}"))
	s.commit(files{extraFile: old})
	wantFindings(s.T, s.check(shopIdle, webIdle),
		"unsupported CustomResourceDefinition/alerts…stored as v1beta2, and Winch serves only v1beta3: run `flux migrate`",
		"unsupported FluxInstance/shop/flux", "unsupported Alert/shop/a: spec.colour", "unsupported Alert/shop/a: apiVersion: Winch serves v1beta3",
		"deprecated Alert/shop/a: spec.eventSources[0].apiVersion", "unsupported OCIRepository/shop/a: spec.url: it names no host")

	s.kubectl("delete -n shop alert/a fluxinstance/flux ocirepository/a")
	s.patch(alerts+" --subresource=status", `{"status":{"storedVersions":["v1beta3"]}}`)
	s.commit(files{extraFile: ""})
	wantFindings(s.T, s.check(shopIdle, webIdle))
}

func testRights(s site) {
	user, err := s.env.User(checkerName)
	must(s.T, err)
	s.checker = user.Config
	if _, err := FluxCluster(s.Context(), s.checker, nil); err == nil || !strings.Contains(err.Error(), "forbidden") {
		s.Errorf("without rights: got %v", err)
	}
	s.env.MustApply(s, "", `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: looks}, rules: [{verbs: [get, list], resources: ["*"],
		apiGroups: ["", apps, apiextensions.k8s.io, source.toolkit.fluxcd.io, kustomize.toolkit.fluxcd.io, helm.toolkit.fluxcd.io]}]}`)
	s.kubectl("create clusterrolebinding looks --clusterrole=looks --user=" + checkerName)
	s.await("clusterrolebinding/looks", "{.roleRef.name}", "looks")
	report := s.check("Kustomization/default/shop: not previewed", "HelmRelease/shop/web: not previewed")
	if !slices.ContainsFunc(report.Findings, func(f Finding) bool {
		return fits(string(f.Level)+" "+f.Message, "unjudged alerts.…could not be listed")
	}) {
		s.Errorf("a kind that cannot be listed is not reported: %v", report.Findings)
	}
}

// testForecast lets the real controllers take over, and compares their writes with the steps.
func testForecast(s site) {
	// Flux applies a hook as it does any object.
	s.patch("clusterrole/shop:reader", `{"metadata":{"annotations":{"argocd.argoproj.io/hook":"PreSync"}}}`)
	s.patch("-n shop deployment/api", `{"spec":{"replicas":2}}`)
	s.patch("-n shop configmap/web", `{"data":{"greeting":"edited"}}`)
	s.commit(files{shopFile: shopWithout("ClusterRole"), extraFile: annotated("new", "") + annotated("hooked", "@hook: PreSync") + annotated("skipped", "@hook: Skip")})
	s.check(shopChanges, "prune ClusterRole/shop:reader", "change Deployment/shop/api", "create ConfigMap/shop/new", "hook ConfigMap/shop/hooked",
		webChanges, "change ConfigMap/shop/web")

	var written []string
	for _, c := range []struct{ name, object string }{{kustomizeController, shop}, {helmController, web}} {
		requests := s.env.Requests(s, c.name)
		s.env.RunController(s, controlplane.ControllerOptions{Name: c.name, Binary: binary(s.T, c.name)})
		s.await(c.object, "{.status.sync.status}", "Synced")
		for _, r := range requests() {
			own := slices.Contains([]string{"events", "kustomizations", "helmreleases", "helmcharts"}, r.Resource)
			if r.Resource != "" && !own && !r.DryRun && r.Verb != "get" && r.Verb != "list" {
				written = append(written, r.Resource+"/"+r.Name)
			}
		}
	}
	slices.Sort(written)
	wantLines(s.T, slices.Compact(written), []string{"clusterroles/shop:reader", "deployments/api", "configmaps/new", "configmaps/hooked", "configmaps/web"})
	s.check(shopIdle, webIdle)
}

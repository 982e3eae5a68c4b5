package release

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/winchcd/winch/internal/apply"
	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/testenv"
)

// countRequests gives the fixture a connection of its own. The function that it returns lists the requests made since it was last called.
func (f *fixture) countRequests() func() []string {
	user, err := env.User(f.namespace, controlplane.AdminGroup)
	f.must(err)
	f.config.Cluster, err = cluster.Local(user.Config)
	f.must(err)
	f.restart("")
	since := env.Requests(f, f.namespace)
	return func() (requests []string) {
		entries := since()
		since = env.Requests(f, f.namespace)
		for _, entry := range entries {
			path, _, _ := strings.Cut(entry.URI, "?")
			if entry.Resource != "" {
				path = entry.Resource
			}
			requests = append(requests, entry.Verb+" "+path)
		}
		return requests
	}
}

func (f *fixture) useProxy() *testenv.Proxy {
	proxy := env.Proxy(f)
	config, err := clientcmd.BuildConfigFromFlags("", proxy.Kubeconfig)
	f.must(err)
	config.QPS = -1
	f.config.Cluster, err = cluster.Local(config)
	f.must(err)
	f.restart("")
	return proxy
}

func TestWorkFollowsChange(t *testing.T) {
	f := newFixture(t, configMap("a", ""), object("v1", "ServiceAccount", "a", "", ""))
	requests := f.countRequests()
	f.do(Install, "")
	requests()
	f.do(Upgrade, "values: {data: {k: v}}")
	f.equal([]string{
		"list secrets", "get secrets", "get /apis", "create secrets", "patch serviceaccounts", "patch configmaps", "update secrets", "update secrets",
	}, requests())
	f.equal("2 deployed", f.latest())
	f.equal("", f.drift(apply.Heal))
	f.equal([]string(nil), requests())

	f.client.Distrust()
	f.equal("2 deployed", f.latest())
	f.equal([]string{"list secrets", "get secrets"}, requests())

	for likely, lists := range map[int]int{1: 2, 2: 1, 3: 2} {
		f.config.LikelyNewest = likely
		f.restart("")
		f.equal("2 deployed", f.latest())
		f.equal(append(slices.Repeat([]string{"list secrets"}, lists), "get secrets"), requests())
	}
}

func TestTheStorageIsWatched(t *testing.T) {
	f := newFixture(t, configMap("a", ""))
	f.do(Install, "")
	f.restart("")
	f.equal("1 deployed", f.latest())
	f.must(env.Client.Delete(t.Context(), f.stub("Secret/sh.helm.release.v1.web.v1")))
	<-f.woken
	f.eventually("none", f.latest)
}

func TestTheStampSurvivesARestartAndARollback(t *testing.T) {
	f := newFixture(t, configMap("a", ""))
	request, options := f.prepare(Install, "")
	options.OCIDigest = "sha256:" + strings.Repeat("0f", 32)
	installed, err := f.client.Install(t.Context(), request, options)
	f.must(err)
	f.equal(options.OCIDigest, installed.OCIDigest)
	f.restart("")
	stored, err := f.client.Get(t.Context(), 1)
	f.must(err)
	f.equal(installed, stored)
	f.equal("", f.do(Upgrade, "").OCIDigest)
	f.equal(options.OCIDigest, f.do(Rollback, "").OCIDigest)
	stored, err = f.client.Get(t.Context(), 9)
	f.must(err)
	f.equal((*Revision)(nil), stored)
}

// store writes a revision as another program would have.
func (f *fixture) store(version int, status, content string) {
	f.Helper()
	env.MustApply(f, f.namespace, fmt.Sprintf(`{apiVersion: v1, kind: Secret, type: helm.sh/release.v1, stringData: {release: "%s"},
  metadata: {name: sh.helm.release.v1.web.v%d, labels: {owner: helm, name: web, version: "%[2]d", status: %s, team: blue}}}`,
		base64.StdEncoding.EncodeToString([]byte(content)), version, status))
}

func TestAPendingRevisionOfHelm4IsUnlockedAndFollowed(t *testing.T) {
	f := newFixture(t, configMap("a", ""))
	crd := base64.StdEncoding.EncodeToString([]byte(f.crd("first")))
	f.store(1, "pending-install", `{"name": "web", "namespace": "`+f.namespace+`", "version": 1, "apply_method": "ssa",
		"info": {"status": "pending-install", "first_deployed": "2026-01-01T00:00:00Z", "last_deployed": "2026-01-01T00:00:00Z"},
		"chart": {"metadata": {"name": "app", "version": "1.0.0"}, "modtime": "2026-01-01T00:00:00Z", "files": [{"name": "crds/a.yaml", "data": "`+crd+`"}]},
		"manifest": "{apiVersion: removed.example.com/v1beta1, kind: Gone, metadata: {name: a}}"}`)
	f.start(Upgrade, "").fails("", "another action is in progress")
	f.must(f.client.Unlock(t.Context()))
	f.equal("1 failed", f.latest())
	objects, err := f.client.Objects(t.Context(), 1)
	f.must(err)
	f.equal([]int{1, 1}, []int{len(objects.Manifests), len(objects.CRDs)})

	f.equal(2026, f.do(Upgrade, "").FirstDeployed.UTC().Year())
	f.equal("helm-controller:Apply", f.managers("ConfigMap/a"))
	f.equal("blue", f.field("Secret/sh.helm.release.v1.web.v2", "metadata labels team"))
	f.must(f.client.Unlock(t.Context()))
	f.equal("1:failed 2:deployed", f.history())
}

func TestACorruptRecordIsNamedAndLeftAlone(t *testing.T) {
	f := newFixture(t, configMap("a", ""))
	f.store(1, Deployed, `{"config": "xyzzy"`)
	for _, verb := range []Verb{Install, Upgrade, Uninstall} {
		f.start(verb, "").fails("", "sh.helm.release.v1.web.v1", "not a Helm release")
	}
	f.equal("1:deployed", f.history())
}

func TestTheStorageOutlastsFaults(t *testing.T) {
	f := newFixture(t, configMap("a", ""))
	proxy := f.useProxy()
	var refused atomic.Bool
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodPut && !refused.Swap(true) {
			w.WriteHeader(http.StatusBadGateway)
		} else {
			server.ServeHTTP(w, r)
		}
	})
	f.do(Install, "")

	frozen := proxy.Freeze(func(r *http.Request) bool { return r.Method == http.MethodPatch })
	upgrade := f.start(Upgrade, "")
	<-frozen
	upgrade.cancel()
	upgrade.fails(Failed, "stopped")
	f.equal("1:deployed 2:failed", f.history())
}

func TestATenantActsWithItsOwnRights(t *testing.T) {
	f := newFixture(t, deployment("web", ""), when("look", `{{ $_ := lookup "v1" "Namespace" "" "" }}`), when("account", object("v1", "ServiceAccount", "a", "", "")))
	env.MustApply(t, f.namespace, object("rbac.authorization.k8s.io/v1", "Role", "tenant", "", `rules: [{apiGroups: ["", apps], resources: [secrets, deployments], verbs: ["*"]}]
---`)+object("rbac.authorization.k8s.io/v1", "RoleBinding", "tenant", "", `roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tenant}
subjects: [{kind: ServiceAccount, name: tenant}]`))
	f.config.User = cluster.ServiceAccountUser(f.namespace, "tenant")
	f.restart("")
	testenv.Eventually(t, func() error { _, err := f.client.Latest(t.Context()); return err })
	f.start(Install, "values: {look: true}").fails("", "forbidden")
	f.start(Install, "values: {account: true}").fails(Failed, "forbidden")

	// It may not list pods, so it is told nothing of them.
	f.addPod("xyzzy", "app: web", cannotPull)
	upgrade := f.start(Upgrade, "")
	upgrade.waitsFor("Deployment")
	f.stall("Deployment/web")
	upgrade.fails(Failed, "Progress deadline exceeded")
	f.start(Upgrade, "values: {account: true}").fails(Failed, "forbidden")
	f.do(Uninstall, "")
	f.exist(false, "Deployment/web")
}

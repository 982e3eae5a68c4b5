package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/winchcd/winch/cli/internal/install"
	"github.com/winchcd/winch/internal/testenv"
	"github.com/winchcd/winch/manifests"
)

const (
	withDashboard = " --components-extra dashboard"
	// The label lets an uninstall take the namespace.
	signInSecret = `
apiVersion: v1
kind: Secret
metadata: {name: dashboard-sign-in, namespace: gitops, labels: {app.kubernetes.io/part-of: winch}}
stringData: {sign-in.yaml: "{}", session.key: %q}
`
)

func TestDashboardIsOptional(t *testing.T) {
	t.Parallel()
	for _, profile := range install.Profiles() {
		flags := "--registry registry.invalid -n gitops --profile " + profile
		for id := range parseObjects(t, export(t, flags).succeeds()) {
			lacks(t, id, "dashboard", "winch-project")
		}
		overlay, base := t.TempDir(), "winch/profiles/"+profile
		check(t, os.CopyFS(overlay+"/winch", manifests.FS))
		check(t, os.WriteFile(overlay+"/kustomization.yaml", []byte("namespace: gitops\nresources: ["+base+", "+base+"/dashboard]"), 0o600))
		built, err := exec.CommandContext(t.Context(), testenv.Tool(t, "kustomize"), "build", overlay).CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, built)
		}
		exported := parseObjects(t, export(t, flags+withDashboard).succeeds())
		for id, object := range parseObjects(t, string(built)) {
			if diff := cmp.Diff(object, exported[id]); diff != "" && install.ComponentOf(object) == install.Dashboard {
				t.Errorf("%s, %s: %s", profile, id, diff)
			}
		}
		for id := range exported {
			lacks(t, id, "argo", "ClusterRole/dashboard")
		}
		lacks(t, fmt.Sprint(exported["Deployment/dashboard"]), "http-prom", "prometheus.io")
	}
}

func TestInstallOfTheDashboard(t *testing.T) {
	t.Parallel()
	s := newBootSite(t)
	rights := site{s.Cluster, s.kube}
	const line = "install --registry winch.invalid "
	dashboard := func() string {
		manager := install.Manager(&s.deployment(t, "gitops", install.Dashboard).Spec.Template.Spec)
		return manager.Image + " " + strings.Join(manager.Args, " ")
	}

	s.winch(t, line+withDashboard).fails("gitops/dashboard-sign-in does not exist", "kubectl create namespace gitops\n", "kubectl -n gitops create secret generic dashboard-sign-in")
	s.has(t, false, "v1 Namespace gitops")
	check(t, s.Apply(t.Context(), fmt.Appendf(nil, "apiVersion: v1\nkind: Namespace\nmetadata: {name: gitops}\n---"+signInSecret, "")))
	s.winch(t, line+withDashboard).fails("lacks session.key", "nothing was changed")
	check(t, s.Apply(t.Context(), fmt.Appendf(nil, signInSecret, "key")))

	s.winch(t, line+"--components source-controller,dashboard --control-namespace apps").succeeds("dashboard: ready")
	wantOutput(t, dashboard(), "winch.invalid/dashboard:dev --control-namespace=apps")
	rights.wantRights(t, map[string]bool{"dashboard create apps/deployments others": true})
	s.winch(t, "check --components dashboard").succeeds("dashboard is ready", "winch-approvals is in force")
	s.winch(t, line+"--components source-controller,application-controller --control-namespace other").fails("dashboard would go on running with control namespace apps")

	// An upgrade with no further flag neither leaves it behind, nor moves it.
	s.winch(t, line+"--tag v2 --profile multi-tenant").succeeds()
	wantOutput(t, dashboard(), "winch.invalid/dashboard:v2 --control-namespace=apps --no-cross-namespace-refs=true --no-remote-bases=true --default-service-account=default")
	rights.wantRights(t, map[string]bool{
		"dashboard create apps/deployments others":                          false,
		"dashboard patch kustomize.toolkit.fluxcd.io/kustomizations others": false,
		"dashboard watch kustomize.toolkit.fluxcd.io/kustomizations others": true,
		"dashboard impersonate /users others":                               true,
	})

	s.winch(t, "uninstall --silent --keep-namespace").succeeds()
	const rbac = "rbac.authorization.k8s.io/v1 "
	s.has(t, false, "apps/v1 Deployment gitops/dashboard", "v1 Service gitops/dashboard", rbac+"ClusterRole winch-dashboard",
		rbac+"ClusterRole winch-dashboard-operator", rbac+"ClusterRoleBinding winch-project-admin", rbac+"ClusterRoleBinding winch-dashboard-cluster-admin")
}

func (s giteaSite) addsAndRemovesTheDashboard(t *testing.T) {
	s.staysAsItIs(t, func() { s.bootstrap(t, withDashboard).fails("gitops/dashboard-sign-in does not exist") })
	// A Secret that Git holds will do.
	s.push(t, map[string]string{"clusters/prodé/sign-in.yaml": fmt.Sprintf(signInSecret, "key")})
	s.bootstrap(t, withDashboard+" --control-namespace apps").succeeds("dashboard: ready")
	s.staysAsItIs(t, func() { s.bootstrap(t, "").succeeds("dashboard: ready") })
	contains(t, s.file(t, "gotk-components.yaml"), "--control-namespace=apps")

	s.bootstrap(t, "--components "+strings.Join(install.DefaultComponents(), ",")).succeeds()
	s.awaitGone(t, "apps/v1 Deployment gitops/dashboard")
	s.awaitGone(t, "rbac.authorization.k8s.io/v1 ClusterRoleBinding winch-dashboard")
}

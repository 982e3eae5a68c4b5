package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/gitserver"
	"github.com/winchcd/winch/internal/testenv"
)

const (
	argoLine = "migrate argocd --registry winch.invalid --timeout=3m"
	// Like Argo CD's own, these have no status subresource.
	argoCRD = `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]ss.argoproj.io, labels: {app.kubernetes.io/part-of: argocd}}
spec:
  group: argoproj.io
  names: {kind: %[1]s, plural: %[2]ss}
  scope: Namespaced
  versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`
	argoWorkload = `---
apiVersion: apps/v1
kind: %s
metadata: {name: %[2]s, namespace: argocd}
spec:
  selector: {matchLabels: {app: %[2]s}}
  template: {metadata: {labels: {app: %[2]s}}, spec: {containers: [{name: main, image: mirror.invalid/argocd, args: [/usr/local/bin/%[2]s]}]}}
`
	argoSettings = `---
{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm, namespace: argocd}, data: {timeout.reconciliation: 1s, oidc.config: "clientSecret: HUSH"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-rbac-cm, namespace: argocd}, data: {policy.csv: "g, ops, role:admin"}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: argocd},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, namespace: argocd, name: default}]}
`
	argoShop = `
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: shop, namespace: argocd, finalizers: [resources-finalizer.argocd.argoproj.io]}
spec: {project: default, source: {repoURL: %[1]q, path: shop}, destination: {name: in-cluster, namespace: default}, syncPolicy: {automated: {prune: true, selfHeal: true}}}
status:
  sync: {status: Synced, revision: %[2]q}
  history: [{id: 4, revision: %[2]q, deployedAt: "2026-01-01T00:00:00Z", source: {repoURL: %[1]q, path: shop}}]
  resources: [{version: v1, kind: ConfigMap, namespace: default, name: old}]
---
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: sites, namespace: argocd}
spec:
  generators: [{list: {elements: [{name: blog}]}}]
  template: {metadata: {name: "{{name}}"}, spec: {project: default, source: {repoURL: %[1]q, path: "{{name}}"}, destination: {name: in-cluster, namespace: default}}}
`
	argoBlog = `{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: %s, namespace: argocd, finalizers: [resources-finalizer.argocd.argoproj.io],
  ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, name: sites, uid: %s, controller: true}]},
  spec: {project: default, source: {repoURL: %q, path: blog}, destination: {name: in-cluster, namespace: default}}}`
	shopWorkload = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web%s}, spec: {replicas: 0, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web, env: [%s]}]}}}}`
	twoVariables = "{name: KEPT, value: a}, {name: DROPPED, value: b}"
)

// argoSite is a cluster with what Argo CD leaves. Its pods never start, and Winch's run as processes.
type argoSite struct {
	*fluxSite
	repo   *gitserver.Repo
	backup string
	start  controlplane.AuditMark
}

// TestTakeoverOfArgoCD follows one cluster from Argo CD to Winch and back, so each step needs those before it.
func TestTakeoverOfArgoCD(t *testing.T) {
	t.Parallel()
	s := &argoSite{fluxSite: newFluxSite(t), backup: filepath.Join(t.TempDir(), "backup")}
	s.winch(t, argoLine).fails("does not run Argo CD")
	s.install(t)
	_ = t.Run("the check names what is unsupported", s.checks) &&
		t.Run("stops for what no flag overrides", s.refuses) &&
		t.Run("holds what would change", s.holds) &&
		t.Run("carries on, and touches no workload", s.carriesOn) &&
		t.Run("a field that leaves Git goes", s.dropsAField) &&
		t.Run("the way back", s.goesBack)
}

func (s *argoSite) install(t *testing.T) {
	server, err := gitserver.Start(gitserver.Options{})
	check(t, err)
	t.Cleanup(func() { _ = server.Close() })
	s.repo, err = server.NewRepo("shop")
	check(t, err)
	commit, err := s.repo.Publish("Add the shop", files{"shop/web.yaml": fmt.Sprintf(shopWorkload, "", twoVariables), "blog/map.yaml": configMap("blog", "v: one")})
	check(t, err)

	manifests := []string{"---\n{apiVersion: v1, kind: Namespace, metadata: {name: argocd}}\n", argoSettings, fmt.Sprintf(argoWorkload, "StatefulSet", "argocd-application-controller")}
	for _, kind := range []string{"Application", "ApplicationSet", "AppProject"} {
		manifests = append(manifests, fmt.Sprintf(argoCRD, kind, strings.ToLower(kind)))
	}
	for _, program := range []string{"argocd-server", "argocd-applicationset-controller", "argocd-repo-server"} {
		manifests = append(manifests, fmt.Sprintf(argoWorkload, "Deployment", program))
	}
	s.applyAs(t, "kubectl", "", strings.Join(manifests, ""))
	s.applyAs(t, "kubectl", "", fmt.Sprintf(argoShop, s.repo.URL, commit))
	set := s.kubectl(t, "", "get -n argocd applicationset sites -o jsonpath={.metadata.uid}")
	s.applyAs(t, "argocd-applicationset-controller", "", "---\n"+fmt.Sprintf(argoBlog, "blog", set, s.repo.URL)+"\n---\n"+fmt.Sprintf(argoBlog, "wiki", set, s.repo.URL))

	const tracked = ", annotations: {argocd.argoproj.io/tracking-id: 'shop:%s:default/%s'}"
	s.kubectl(t, "---\n"+fmt.Sprintf(shopWorkload, fmt.Sprintf(tracked, "apps/Deployment", "web"), twoVariables)+
		"\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: old"+fmt.Sprintf(tracked, "/ConfigMap", "old")+"}}", "apply -n default --field-manager=argocd-controller -f -")
	s.runPods(t, true)
}

func (s *argoSite) sizes(t *testing.T) string {
	return s.kubectl(t, "", `get deployments,statefulsets -n argocd -o jsonpath={range.items[*]}{.spec.replicas}{end}`)
}

func (s *argoSite) checks(t *testing.T) {
	report := s.winch(t, "migrate argocd --check").fails()
	contains(t, report, "argocd-cm: data.oidc.config", "argocd-rbac-cm: data.policy.csv: the rules for ops", "--poll-interval=1s", "2 findings block")
	lacks(t, report, "HUSH")
	s.winch(t, argoLine).fails("--force")
	s.winch(t, argoLine+" --force --dry-run").succeeds("will stop Argo CD in namespace argocd", "will swap the CRDs in place", "compare 3 Applications")
	s.winch(t, "migrate argocd --check --rewrite").exits(exitUsage, nil)
	wantOutput(t, s.sizes(t), "1111")
}

func (s *argoSite) refuses(t *testing.T) {
	const patch = "patch -n argocd application shop --type=json -p "
	for _, c := range []struct{ path, value, want string }{
		{"/spec/colour", `"red"`, "would be lost or refused"},
		{"/operation", `{"sync":{}}`, "argocd/shop is being synced"},
		{"/status/resources/1", `{"kind":"Deployment","namespace":"argocd","name":"argocd-server"}`, "Application argocd/shop applies Deployment argocd-server"},
	} {
		s.kubectl(t, "", patch+fmt.Sprintf(`[{"op":"add","path":%q,"value":%s}]`, c.path, c.value))
		s.winch(t, argoLine+" --force").fails(c.want)
		s.kubectl(t, "", patch+fmt.Sprintf(`[{"op":"remove","path":%q}]`, c.path))
	}
	s.winch(t, argoLine+" --force --backup "+s.repo.Dir).fails("is not empty")

	s.applyAs(t, "kubectl", "", `---
{apiVersion: v1, kind: Namespace, metadata: {name: flux-system}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: dashboard, namespace: flux-system, labels: {app.kubernetes.io/part-of: winch}},
  spec: {replicas: 0, selector: {matchLabels: {app: dashboard}}, template: {metadata: {labels: {app: dashboard}},
    spec: {containers: [{name: manager, image: "winch.invalid/dashboard:dev", args: [--control-namespace=apps]}]}}}}`)
	s.winch(t, argoLine).fails("the dashboard would read the projects of namespace apps", "--control-namespace argocd")
	s.kubectl(t, "", "delete -n flux-system deployment dashboard")
	wantOutput(t, s.sizes(t), "1111")
}

func (s *argoSite) holds(t *testing.T) {
	var err error
	_, s.start, err = s.Audit(t.Context(), 0)
	check(t, err)
	s.winch(t, argoLine+" --force --backup "+s.backup).fails(
		"Application argocd/shop: a sync would prune ConfigMap/default/old", "ApplicationSet argocd/sites: Without --hold, it would delete wiki", "--accept-changes")
	wantOutput(t, s.sizes(t), "0100")
	s.kubectl(t, "", "get -n default configmap old")
	saved, err := os.ReadFile(filepath.Join(s.backup, "objects.yaml"))
	check(t, err)
	contains(t, string(saved), "name: shop", "name: wiki", "deployedAt")
	lacks(t, string(saved), "ownerReferences")
}

func (s *argoSite) carriesOn(t *testing.T) {
	s.kubectl(t, "", "annotate -n default configmap old argocd.argoproj.io/compare-options=IgnoreExtraneous argocd.argoproj.io/sync-options=Prune=false")
	s.kubectl(t, "", `patch -n argocd application wiki --type=merge -p {"metadata":{"ownerReferences":null}}`)
	s.winch(t, "app wait shop --sync").succeeds()
	s.winch(t, "wait applicationset/sites").succeeds()
	s.winch(t, argoLine).succeeds("Winch has taken over")
	s.winch(t, argoLine).succeeds("no controller of Argo CD runs")
	s.winch(t, "install --registry winch.invalid --components source-controller,notification-controller").succeeds()
	args := s.kubectl(t, "", "get -n flux-system deployment application-controller -o jsonpath={..args}")
	contains(t, args, "--poll-interval=1s", "--events-addr=")
	lacks(t, args, "--hold")

	s.winch(t, "app get shop --refresh").succeeds()
	wantOutput(t, s.kubectl(t, "", "get -n default deployment web -o jsonpath={.metadata.generation}"), "1")
	wantOutput(t, s.kubectl(t, "", "get -n argocd application shop -o jsonpath={.status.history[*].id},{.metadata.finalizers[*]}"), "4,resources-finalizer.argocd.argoproj.io")
	entries, _, err := s.Audit(t.Context(), s.start)
	check(t, err)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Verb, "delete") && entry.Resource != "pods" {
			t.Errorf("the takeover made a deletion: %+v", entry)
		}
	}
}

func (s *argoSite) dropsAField(t *testing.T) {
	_, err := s.repo.Publish("Drop a variable", files{"shop/web.yaml": fmt.Sprintf(shopWorkload, "", "{name: KEPT, value: a}")})
	check(t, err)
	testenv.Eventually(t, func() error {
		names := s.kubectl(t, "", "get -n default deployment web -o jsonpath={.spec.template..env[*].name}")
		return testenv.Want(names == "KEPT", "only KEPT, not %s", names)
	})
}

// goesBack takes the manual's steps.
func (s *argoSite) goesBack(t *testing.T) {
	const identities = "get -n argocd applications,applicationsets -o jsonpath={.items[*].metadata.uid}"
	before := s.kubectl(t, "", identities)
	s.kubectl(t, "", "-n flux-system delete deployment application-controller --cascade=foreground")
	s.controller("application-controller").Kill()
	s.kubectl(t, "", "replace -f "+filepath.Join(s.backup, "crds.yaml"))
	s.kubectl(t, "", "-n argocd scale deployments,statefulsets --all --replicas=1")
	wantOutput(t, s.kubectl(t, "", identities), before)
	s.winch(t, argoLine+" --force --dry-run").succeeds("will stop Argo CD")
}

package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/winchcd/winch/apis/meta"
)

func TestTreeGoesThroughNestedAppliers(t *testing.T) {
	p := newProject(t, "sync: {selfHeal: false}", only(configMap("a", "v: one")), "")
	self := strings.Replace(p.nestedKustomization("app", "sync: {selfHeal: false}"), "./app", "./apps", 1)
	p.publishOnly("Nest", files{"apps/nested.yaml": self + p.nestedKustomization("shop", ""), "shop/all.yaml": webDeployment})
	p.stageStatus("apps/v1 Deployment web", webIsUp)
	want := `Kustomization/NS/app (Ready, Synced, Healthy)
├── ConfigMap/NS/a
├── Kustomization/NS/app (Ready, Synced, Healthy, see above)
└── Kustomization/NS/shop (Ready, Synced, Healthy)
    └── Deployment/NS/web (Healthy)
`
	wantOutput(t, p.answers("tree ks app", 0, want), want)
	lacks(t, p.answers("tree kustomization app --compact", 0, "└── Kustomization/NS/shop"), "ConfigMap", "Deployment")
	p.answers("why ks app", 0, "Kustomization/NS/app is healthy: Applied revision: main@sha1:")

	var decoded struct{ Resources []map[string]any }
	check(t, json.Unmarshal([]byte(p.answers("tree ks app -o json", 0)), &decoded))
	wantOutput(t, fmt.Sprint(decoded.Resources[0]), "map[resource:map[GroupKind:map[Group: Kind:ConfigMap] Name:a Namespace:NS]]")
	p.answers("tree ks shop -o yaml", 0, "resources:\n- health: Healthy\n", "sync: Synced\n")

	p.kubectl("delete configmap a")
	p.answers("tree ks app", 0, "app (Ready, OutOfSync, ", "ConfigMap/NS/a (Missing, OutOfSync: Deleted)")
	p.answersTo(p.userWith(readsWinchOnly), "tree ks app", 0, "ConfigMap/NS/a (Forbidden, ", "    └── Deployment/NS/web (Forbidden)")
}

func TestTreeTakesNoLocalObjectForARemoteOne(t *testing.T) {
	s := newStage(t)
	namesake := s.addKustomization("namesake", "{kind: GitRepository, name: app}")
	namesake.deliver(meta.Delivery{Inventory: s.inventoryOf("NS_local__ConfigMap")})
	s.kustomization.deliver(meta.Delivery{Inventory: s.inventoryOf(
		"NS_namesake_kustomize.toolkit.fluxcd.io_Kustomization", "NS_gone_helm.toolkit.fluxcd.io_HelmRelease", "NS_w_example.com_Widget")})
	s.answers("tree ks app", 0, "ConfigMap/NS/local (Missing)", "HelmRelease/NS/gone (Missing)", "Widget/NS/w (Missing)")

	s.kustomization.edit(`{"spec":{"kubeConfig":{"secretRef":{"name":"other"}}}}`)
	lacks(t, s.answers("tree ks app", 0, "applies to a remote cluster", "Kustomization/NS/namesake (remote)"), "local", "Missing")
	s.kustomization.report("", "True", "Applied", oldRevision)
	s.kustomization.deliver(meta.Delivery{Health: &meta.HealthStatus{Status: meta.HealthDegraded, Message: "[Deployment/x/y status: 'Failed']"}})
	lacks(t, s.answers("why ks app --all", 1, "in its remote cluster, its health is Degraded: [Deployment/x/y"), "namesake")
	namesake.edit(fmt.Sprintf(`{"metadata":{"labels":{"kustomize.toolkit.fluxcd.io/name":"app","kustomize.toolkit.fluxcd.io/namespace":%q}}}`, s.namespace))
	s.answers("trace ks/namesake", 1, "Applied by:   not known", "applies through a kubeConfig")

	// Until the controller has moved to the new cluster, the inventory is of the old one.
	s.kustomization.deliver(meta.Delivery{Cluster: "local"})
	s.answers("tree ks app", 0, "ConfigMap/NS/local")
}

func TestTreeReadsManyObjectsAndOddNames(t *testing.T) {
	s := newStage(t)
	ids, manifests := []string{"NS_absent__ConfigMap"}, ""
	for i := range 30 {
		ids, manifests = append(ids, fmt.Sprintf("NS_c%d__ConfigMap", i)), manifests+configMap(fmt.Sprint("c", i), "")
	}
	for _, name := range []string{"a:b", "c__d"} {
		ids = append(ids, "NS_"+strings.ReplaceAll(name, ":", "__")+"_rbac.authorization.k8s.io_Role")
		manifests += fmt.Sprintf("---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: %q}}\n", name)
	}
	env.MustApply(t, s.namespace, manifests)
	s.kustomization.deliver(meta.Delivery{Inventory: s.inventoryOf(ids...)})
	mayNotList := s.userWith(readsWinchOnly + ", {apiGroups: ['', rbac.authorization.k8s.io], resources: [configmaps, roles], verbs: [get]}")
	for _, kubeconfig := range []string{env.Kubeconfig, mayNotList} {
		out := s.answersTo(kubeconfig, "tree ks app", 0, "absent (Missing)", "Role/NS/a:b\n", "Role/NS/c__d\n", "c29\n")
		if strings.Count(out, "\n") != len(ids)+1 || strings.Count(out, "(") != 2 {
			t.Errorf("want every object, and a state for only the root and the absent one:\n%s", out)
		}
	}
}

func TestAReleaseWithoutAnInventoryIsReadFromHelmsStorage(t *testing.T) {
	p := newHelmProject(t, "values: {v: one}", "")
	p.answers("tree hr app", 0, "HelmRelease/NS/app (Ready, Synced, Healthy)\n└── ConfigMap/NS/a\n")

	chart := p.pack(t.TempDir(), files{"Chart.yaml": "{apiVersion: v2, name: old, version: 2.0.0}", "templates/all.yaml": fmt.Sprintf(`
{apiVersion: v1, kind: Secret, metadata: {name: old}, stringData: {token: hunter2hunter2}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: pre-install}}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %s}}`, p.namespace)})
	p.helm("install", "old", chart)
	p.answers("trace secret/old", 1, "no Kustomization, HelmRelease or Application manages it", "name the Helm release NS/old")

	env.MustApply(t, p.namespace, `
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: old}
spec: {interval: 1h, chartRef: {kind: OCIRepository, name: old}}`)
	lacks(t, p.answers("tree hr old", 0, "ClusterRole/NS\n", "Secret/NS/old\n"), "hook")
	for _, object := range []string{"secret/old", "clusterrole/" + p.namespace, "cm/hook"} {
		lacks(t, p.answers("trace -o yaml "+object, 0, "kind: HelmRelease\n    name: old", "gap: Missing"), "hunter2")
	}
	p.addKustomization("app", "{kind: GitRepository, name: app}")
	p.answersTo(p.userWith(readsWinchOnly), "tree hr old", 0, "its objects are not known: ", "forbidden")
}

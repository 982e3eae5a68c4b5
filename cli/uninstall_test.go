package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/creack/pty"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/winchcd/winch/apis/meta"
)

const uninstallCRD = "apiextensions.k8s.io/v1 CustomResourceDefinition "

func (s giteaSite) uninstallAsks(t *testing.T) {
	s.staysAsItIs(t, func() {
		s.winch(t, "uninstall").exits(exitUsage, []string{"pass --silent"})
		s.winch(t, "uninstall --yes -n flux-system").fails("pass --namespace gitops")
		c := s.winch(t, "uninstall --dry-run")
		c.succeeds("Deployment gitops/helm-controller\n", "Kustomization gitops/gitops\n", "ClusterRole winch-view\n", "Namespace gitops\n")
		lacks(t, c.progress(), "shop")
		c = s.winch(t, "uninstall --dry-run --keep-namespace")
		c.succeeds()
		lacks(t, c.progress(), "Namespace gitops")

		self, err := os.Executable()
		check(t, err)
		process := exec.CommandContext(t.Context(), self, "uninstall", "-n", "gitops", "--kubeconfig", s.Kubeconfig)
		keyboard, terminal, err := pty.Open()
		check(t, err)
		defer func() { _, _ = keyboard.Close(), terminal.Close() }()
		_, err = keyboard.WriteString("n\n")
		check(t, err)
		process.Env, process.Stdin = []string{asWinch}, terminal
		said, _ := process.CombinedOutput()
		contains(t, string(said), "with 5 controllers and 2 objects", "not approved")
	})
}

func (s giteaSite) uninstallLeavesWorkloads(t *testing.T) {
	check(t, s.Apply(t.Context(), fmt.Appendf(nil, `
apiVersion: v1
kind: ConfigMap
metadata:
  name: owned
  namespace: gitops
  ownerReferences: [{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, name: gitops, uid: %s}]
---
apiVersion: v1
kind: Secret
metadata: {name: sh.helm.release.v1.web.v1, namespace: gitops, labels: {owner: helm}}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: apps, namespace: gitops}
spec: {interval: 1h, prune: true, path: apps, sourceRef: {kind: GitRepository, name: gitops}}
---
apiVersion: source.extensions.fluxcd.io/v1beta1
kind: ArtifactGenerator
metadata: {name: migrated, namespace: default}
spec:
  sources: [{alias: repo, kind: GitRepository, name: absent}]
  artifacts: [{name: part, copy: [{from: "@repo/**", to: "@artifact/"}]}]
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: web, namespace: default, finalizers: [%s]}
spec: {interval: 1h, chartRef: {kind: OCIRepository, name: web}}`, s.root(t).UID, meta.Finalizer)))
	patch := func(object client.Object, body string) {
		check(t, s.kube.Patch(t.Context(), object, client.RawPatch(types.MergePatchType, []byte(body))))
	}
	// The processes outlive their pods, as controllers outside the cluster would. They must
	// not prune apps. The root is suspended, or they would put the Deployments back.
	s.push(t, map[string]string{"apps/menu.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: menu, namespace: default}}"})
	s.winch(t, "reconcile ks apps --with-source").succeeds()
	s.winch(t, "suspend ks gitops").succeeds()
	patch(s.find(t, uninstallCRD+"buckets.source.toolkit.fluxcd.io"), `{"metadata":{"labels":{"app.kubernetes.io/part-of":"flux","winch.dev/profile":null}}}`)
	// A change back from the multi-tenant profile with `winch install` leaves this policy.
	for document := range strings.SplitSeq(start(t, s.Kubeconfig, "install --export --profile multi-tenant --registry winch.invalid --tag v1").succeeds(), "\n---\n") {
		if strings.Contains(document, "\n  name: winch-status\n") {
			check(t, s.Apply(t.Context(), []byte(document)))
		}
	}
	statusPolicy := []string{"admissionregistration.k8s.io/v1 ValidatingAdmissionPolicy winch-status", "admissionregistration.k8s.io/v1 ValidatingAdmissionPolicyBinding winch-status"}
	s.has(t, true, statusPolicy...)
	sharded := buildSharded(t, export(t, "--registry winch.invalid -n gitops").succeeds(), "")
	for _, id := range []string{"Service/source-controller-shard1", "PodDisruptionBudget/source-controller-shard1"} {
		check(t, s.kube.Create(t.Context(), sharded[id]))
	}
	var pods corev1.PodList
	check(t, s.kube.List(t.Context(), &pods, client.MatchingLabels{"app": "helm-controller"}))
	slow := &pods.Items[0]
	patch(slow, `{"metadata":{"finalizers":["test.invalid/slow"]}}`)

	c := s.winch(t, "uninstall -s")
	c.says("Pod gitops/" + slow.Name + " (finalizers:")
	check(t, c.process.Signal(os.Interrupt))
	c.fails("test.invalid/slow", "again to go on")
	if root := s.root(t); len(root.Finalizers) != 1 || root.DeletionTimestamp != nil {
		t.Fatalf("the root was touched while a controller ran: %+v", root.ObjectMeta)
	}
	patch(slow, `{"metadata":{"finalizers":null}}`)
	// No controller is left to remove what Flux put here.
	s.controllers[0].Kill()
	s.controllers = s.controllers[1:]
	patch(s.find(t, "source.extensions.fluxcd.io/v1beta1 ArtifactGenerator default/migrated"), `{"metadata":{"finalizers":["source.extensions.fluxcd.io/finalizer"]}}`)
	patch(s.find(t, "v1 Secret gitops/gitops"), `{"data":{"identity":null},"stringData":{"password":"token"}}`)

	s.winch(t, "uninstall --silent").succeeds(
		"namespace gitops stays, because it holds ConfigMap gitops/owned, Secret gitops/sh.helm.release.v1.web.v1\n", "buckets.source.toolkit.fluxcd.io stays",
		"the Secret gitops/gitops still holds a token")
	s.stopControllers()
	s.has(t, false, statusPolicy...)
	s.has(t, false, "v1 Service gitops/source-controller-shard1", "policy/v1 PodDisruptionBudget gitops/source-controller-shard1")
	s.has(t, true, "apps/v1 Deployment default/shop", "v1 ConfigMap default/menu", "v1 ConfigMap gitops/owned", "v1 Secret gitops/sh.helm.release.v1.web.v1",
		uninstallCRD+"buckets.source.toolkit.fluxcd.io")
	s.has(t, false, "apps/v1 Deployment gitops/source-controller", uninstallCRD+"helmreleases.helm.toolkit.fluxcd.io",
		"rbac.authorization.k8s.io/v1 ClusterRoleBinding winch-cluster-admin", "admissionregistration.k8s.io/v1 ValidatingAdmissionPolicy winch-approvals")
	s.winch(t, "uninstall --silent").succeeds("nothing to delete")

	if owners := s.find(t, "v1 ConfigMap gitops/owned").GetOwnerReferences(); len(owners) > 0 {
		t.Errorf("the garbage collector would still take what %v owned", owners)
	}
	check(t, s.kube.Delete(t.Context(), s.find(t, "v1 ConfigMap gitops/owned")))
	check(t, s.kube.Delete(t.Context(), s.find(t, "v1 Secret gitops/sh.helm.release.v1.web.v1")))
	s.winch(t, "uninstall --silent").succeeds("removing namespace gitops")
	s.has(t, false, "v1 Namespace gitops")
}

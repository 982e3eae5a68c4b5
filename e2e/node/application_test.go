//go:build e2e

package node

import (
	"fmt"
	"strings"
	"testing"
)

// testApplication adds application-controller to the multi-tenant install, where it has no right to spare.
func testApplication(t *testing.T) {
	const namespace = "storefront"
	winch(t, installLine+" -n gitops --components-extra application-controller").prints()
	repo, err := git.NewRepo(namespace)
	if err != nil {
		t.Fatal(err)
	}
	a := app{"argocd", namespace, repo}
	a.commit(t, web("one"))
	apply(t, "-n argocd", fmt.Sprintf(`
apiVersion: v1
kind: Secret
metadata: {name: %[1]s, labels: {argocd.argoproj.io/secret-type: repository}}
stringData: {url: %[2]q, username: reader, password: %[3]s}
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: platform, finalizers: [resources-finalizer.argocd.argoproj.io]}
spec:
  sourceRepos: ["*"]
  destinations: [{server: "*", namespace: "*"}]
  clusterResourceWhitelist: [{group: "", kind: Namespace}]
  destinationServiceAccounts: [{server: "*", namespace: "*", defaultServiceAccount: "gitops:winch-admin"}]
---
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: %[1]s}
spec:
  generators: [{list: {elements: [{name: %[1]s}]}}]
  template:
    metadata: {name: "{{name}}"}
    spec:
      project: platform
      source: {repoURL: %[2]q, path: .}
      destination: {name: in-cluster, namespace: "{{name}}"}
      syncPolicy: {automated: {prune: true}, syncOptions: [CreateNamespace=true]}`, namespace, repo.URL, gitPassword))
	eventuallyPrints(t, winch, "app list", namespace+" platform Synced Healthy")
	wantPage(t, namespace, "one")

	a.commit(t, web("two"))
	winch(t, "app get --refresh "+namespace).prints()
	winch(t, "app wait "+namespace).prints()
	wantPage(t, namespace, "two")

	kubectl(t, "delete -n argocd --timeout=2m appproject/platform applicationset/"+namespace).prints()
	kubectl(t, "get deployment web -n "+namespace).fails("not found")
	if logs := kubectl(t, "logs -n gitops deployment/application-controller").prints(`"level"`); strings.Contains(logs, "forbidden") || strings.Contains(logs, gitPassword) {
		t.Errorf("application-controller lacks a right, or logged a password:\n%s", logs)
	}
}

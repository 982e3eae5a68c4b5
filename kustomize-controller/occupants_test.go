package main

import (
	"testing"

	"github.com/winchcd/winch/internal/testenv"
)

const (
	innerNamespace = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: '@ns@-inner'}}\n"
	innerConfigMap = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: inside, namespace: '@ns@-inner'}}\n"
)

func (f *fixture) innerNamespaceIsKept() {
	f.Helper()
	f.Equal("the Namespace is being deleted", f.Exists("Namespace", "@ns@-inner").GetDeletionTimestamp() != nil, false)
}

func TestADeletionDoesNotWaitForAnOccupantThatMayBeInAnotherCluster(t *testing.T) {
	f := newFixture(t)
	f.kubeconfigSecret("value", env.Kubeconfig, unedited)
	f.Apply(helmRelease("stuck", "finalizers: [example.com/uninstall]", "kubeConfig: {secretRef: {name: gone}}"))
	f.SetStatus("HelmRelease", "stuck", `inventory: {entries: [{id: "@ns@-inner_a__ConfigMap", v: v1}]}`)
	f.Remove("HelmRelease", "stuck")
	f.ownController(flags())
	f.kustomize("infra", "kubeConfig: {secretRef: {name: cluster}}")
	f.ready("infra", f.publish(files{"a.yaml": innerNamespace}))

	f.Remove("Kustomization", "infra")
	f.Goes("Kustomization", "infra")
	f.innerNamespaceIsKept()
}

func TestADeletionDoesNotWaitForAnOccupantThatWaitsForIt(t *testing.T) {
	f := newFixture(t)
	tree := func(infra string) files {
		return files{"infra/a.yaml": configMap("infra", "1") + infra, "middle/a.yaml": configMap("middle", "1"), "app/a.yaml": innerNamespace}
	}
	f.kustomize("infra", "path: infra")
	f.kustomize("middle", "{path: middle, dependsOn: [{name: infra}]}")
	f.kustomize("app", "{path: app, dependsOn: [{name: middle}]}")
	f.ready("app", f.publish(tree("")))
	f.ready("app", f.publish(tree(innerConfigMap)))

	names := []string{"infra", "middle", "app"}
	for _, name := range names {
		f.Remove("Kustomization", name)
	}
	for _, name := range names {
		f.Goes("Kustomization", name)
	}
	f.Absent("ConfigMap", "infra")
}

func TestADeletionDoesNotWaitForAChildThatIsLeftInPlace(t *testing.T) {
	for name, options := range map[string]string{"deleted": "Delete=false", "pruned": "Prune=false"} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			child := withSyncOptions(f.child("child", "path: child"), options)
			f.kustomize("parent", "path: parent")
			f.ready("child", f.publish(files{"parent/a.yaml": innerNamespace + child, "child/a.yaml": innerConfigMap}))
			if name == "pruned" {
				revision := f.publish(files{"parent/a.yaml": innerNamespace, "child/a.yaml": innerConfigMap})
				testenv.Eventually(t, func() error {
					return testenv.Want(len(f.ready("parent", revision).Status.Inventory.Entries) == 1, "the child out of the inventory")
				})
			}

			f.Remove("Kustomization", "parent")
			f.Goes("Kustomization", "parent")
			f.Exists("Kustomization", "child")
			f.innerNamespaceIsKept()
		})
	}
}

func TestADeletionOutlastsAnOccupantWhoseParentWaitsForIt(t *testing.T) {
	f := newFixture(t)
	revision := f.publish(files{"infra/a.yaml": helmRelease("release", "", ""), "app/a.yaml": innerNamespace})
	f.kustomize("infra", "path: infra")
	f.kustomize("app", "{path: app, dependsOn: [{name: infra}]}")
	f.ready("app", revision)
	f.SetStatus("HelmRelease", "release", `inventory: {entries: [{id: "@ns@-inner_a__ConfigMap", v: v1}]}`)
	// A new controller cannot be behind on that.
	f.ownController(flags())
	f.kustomize("infra", "path: infra")
	f.kustomize("app", "{path: app, dependsOn: [{name: infra}]}")
	// This keeps infra from deleting the release, however far apart the two deletions arrive.
	f.kustomize("held", "{path: none, dependsOn: [{name: infra}]}")
	f.Patch("Kustomization", "held", "test", "metadata: {finalizers: [example.com/hold]}")
	f.Remove("Kustomization", "held")

	f.Remove("Kustomization", "infra")
	f.Remove("Kustomization", "app")
	f.Goes("Kustomization", "app")
	f.innerNamespaceIsKept()
	f.Patch("Kustomization", "held", "test", "metadata: {finalizers: null}")
	f.Goes("Kustomization", "infra")
	f.Goes("HelmRelease", "release")
}

package main

import (
	"strings"
	"testing"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/internal/testenv"
)

func withSyncOptions(child, options string) string {
	return strings.Replace(child, "labels: {", "annotations: {argocd.argoproj.io/sync-options: "+options+"}, labels: {", 1)
}

// family publishes root, and a leaf with these options under root or middle. root holds stays and x.
func (f *fixture) family(parent, options string) files {
	f.Helper()
	tree := files{"root/a.yaml": configMap("stays", "1") + configMap("x", "1"), "leaf/a.yaml": configMap("leaf", "1")}
	if parent == "middle" {
		tree["root/a.yaml"] += f.child("middle", "path: middle")
		tree["middle/a.yaml"] = configMap("middle", "1")
	}
	tree[parent+"/a.yaml"] += withSyncOptions(f.child("leaf", "path: leaf"), options)
	f.kustomize("root", "path: root")
	revision := f.publish(tree)
	f.ready("leaf", revision)
	f.ready("root", revision)
	return tree
}

func TestAPruneDoesNotWaitForASparedApplierWhoseFolderWentToo(t *testing.T) {
	for _, c := range []struct {
		parent, options string
		stays           bool
	}{{"root", "Prune=false", true}, {"middle", "Delete=false", true}, {"middle", "Prune=false", false}} {
		t.Run(c.parent+" "+c.options, func(t *testing.T) {
			f := newFixture(t)
			f.family(c.parent, c.options)
			f.publish(files{"root/a.yaml": configMap("stays", "1")})
			f.Goes("ConfigMap", "x")
			f.Goes("Kustomization", "middle")
			if c.stays {
				f.Equal("leaf is being deleted", f.Exists("Kustomization", "leaf").GetDeletionTimestamp() != nil, false)
			} else {
				f.Goes("ConfigMap", "leaf")
			}
		})
	}
}

func TestALaterPruneDoesNotWaitForASparedApplierWhoseNamespaceIsHeld(t *testing.T) {
	f := newFixture(t)
	f.kustomize("root", "path: root")
	stays, later := configMap("stays", "1"), configMap("later", "1")
	f.ready("leaf", f.publish(files{
		"root/a.yaml": stays + later + configMap("first", "1") + innerNamespace + withSyncOptions(f.child("leaf", "path: leaf"), "Prune=false"),
		"leaf/a.yaml": innerConfigMap,
	}))
	f.publish(files{"root/a.yaml": stays + later})
	f.Goes("ConfigMap", "first")
	f.publish(files{"root/a.yaml": stays})
	f.Goes("ConfigMap", "later")
	f.innerNamespaceIsKept()
}

// awaitsLeaf waits until root holds its prune for leaf, having seen leaf's word on the revision.
func (f *fixture) awaitsLeaf(revision string) {
	f.Helper()
	f.await("leaf", func(k *kustomization) error {
		return testenv.Want(k.Status.Claims.Revision == revision && k.Status.Claims.Broken != nil, "a broken render")
	})
	f.request("root")
	f.prunePending("root", "@ns@/leaf")
}

func TestAnObjectThatMovesToASparedApplierWithATypoIsKept(t *testing.T) {
	for _, parent := range []string{"root", "middle"} {
		t.Run(parent, func(t *testing.T) {
			f := newFixture(t)
			tree := f.family(parent, "Prune=false")
			uid := f.Exists("ConfigMap", "x").GetUID()
			if parent == "middle" {
				// It keeps the labels of middle, which will never delete it.
				tree["middle/a.yaml"] = configMap("middle", "1")
				f.publish(tree)
				f.await("middle", func(k *kustomization) error {
					return testenv.Want(len(k.Status.Inventory.Entries) == 1, "leaf out of the inventory")
				})
			}
			tree = files{
				"root/a.yaml": configMap("stays", "1"), "leaf/a.yaml": configMap("leaf", "1") + configMap("x", "1"),
				"leaf/kustomization.yaml": "resources: [a.yaml, typo.yaml]",
			}
			f.awaitsLeaf(f.publish(tree))
			tree["leaf/kustomization.yaml"] = "resources: [a.yaml]"
			f.publish(tree)
			f.Becomes("ConfigMap", "x", "leaf", "metadata", "labels", kustomizev1.NameLabel)
			f.Equal("the uid of x", f.Exists("ConfigMap", "x").GetUID(), uid)
		})
	}
}

func TestASparedApplierThatItsParentStillWantsIsAwaitedWithoutItsFolder(t *testing.T) {
	for _, parent := range []string{"root", "middle"} {
		t.Run(parent, func(t *testing.T) {
			f := newFixture(t)
			tree := f.family(parent, "Prune=false")
			// The folder is renamed, and the path that names it is forgotten.
			tree["renamed/a.yaml"] = tree["leaf/a.yaml"] + configMap("x", "1")
			delete(tree, "leaf/a.yaml")
			tree["root/a.yaml"] = strings.Replace(tree["root/a.yaml"], configMap("x", "1"), "", 1)
			f.awaitsLeaf(f.publish(tree))
			f.Exists("ConfigMap", "x")
		})
	}
}

func TestASparedApplierWhoseParentCannotBeSeenIsAwaitedWithoutItsFolder(t *testing.T) {
	for name, labels := range map[string]string{
		"in a hub":        kustomizev1.NameLabel + ": on-the-hub, " + kustomizev1.NamespaceLabel + ": fleet",
		"of another kind": kustomizev1.NameLabel + ": root, " + kustomizev1.NamespaceLabel + ": '@ns@', " + argov1.NameLabel + ": heir",
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.kustomize("root", "path: root")
			f.kustomize("leaf", "path: leaf")
			f.Patch("Kustomization", "leaf", "parent", "metadata: {labels: {"+labels+"}, annotations: {"+kustomizev1.PruneKey+": disabled}}")
			revision := f.publish(files{"root/a.yaml": configMap("stays", "1") + configMap("x", "1"), "leaf/a.yaml": configMap("leaf", "1")})
			f.ready("leaf", revision)
			f.ready("root", revision)
			f.awaitsLeaf(f.publish(files{"root/a.yaml": configMap("stays", "1"), "renamed/a.yaml": configMap("leaf", "1") + configMap("x", "1")}))
			f.Exists("ConfigMap", "x")
		})
	}
}

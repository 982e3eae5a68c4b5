package main

import (
	"strings"
	"testing"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
)

// sparedGrandchild makes root, its child middle, and leaf, which asks to outlive middle. root holds stays and x.
func (f *fixture) sparedGrandchild() {
	f.Helper()
	const spared = "metadata:\n  annotations: {argocd.argoproj.io/sync-options: Delete=false}\n"
	tree := files{
		"root/all.yaml":    configMap("stays", "1") + configMap("x", "1"),
		"root/middle.yaml": f.appManifest("middle", inFolder("middle"), cascade),
		"middle/all.yaml":  configMap("middle", "1"),
		"middle/leaf.yaml": strings.Replace(f.appManifest("leaf", inFolder("leaf"), cascade), "metadata:\n", spared, 1),
		"leaf/all.yaml":    configMap("leaf", "1"),
	}
	revision := f.commit(tree)
	f.app("root", inFolder("root"))
	f.synced("leaf", revision)
	f.synced("root", revision)
}

func TestAPruneDoesNotWaitForASparedApplicationWhoseFolderWentToo(t *testing.T) {
	f := newFixture(t)
	f.sparedGrandchild()
	f.commit(files{"root/all.yaml": configMap("stays", "1")})
	f.Goes("ConfigMap", "x")
	f.control.Exists(argov1.ApplicationKind, f.name("leaf"))
}

func TestAnObjectThatMovesToASparedApplicationWithATypoIsKept(t *testing.T) {
	f := newFixture(t)
	f.sparedGrandchild()
	uid := f.Exists("ConfigMap", "x").GetUID()
	tree := files{"root/all.yaml": configMap("stays", "1"), "leaf/all.yaml": configMap("leaf", "1") + configMap("x", "1")}
	tree["leaf/typo.yaml"] = "apiVersion: v1\nkind: ConfigMap\nmetadata: ["
	f.commit(tree)
	f.reports("leaf", argov1.ComparisonError, "typo.yaml")
	f.refresh("root")
	f.prunePending("root", f.name("leaf"))
	delete(tree, "leaf/typo.yaml")
	f.synced("leaf", f.commit(tree))
	f.Equal("the uid of x", f.Exists("ConfigMap", "x").GetUID(), uid)
}

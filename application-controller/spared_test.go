package main

import (
	"strings"
	"testing"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
)

// sparedGrandchild makes root, its child middle, and leaf, which outlives middle by its annotation or by middle's spec.
// root holds stays and x.
func (f *fixture) sparedGrandchild(annotation, middleSpec string) {
	f.Helper()
	revision := f.commit(files{
		"root/all.yaml":    configMap("stays", "1") + configMap("x", "1"),
		"root/middle.yaml": f.appManifest("middle", inFolder("middle")+middleSpec, cascade),
		"middle/leaf.yaml": strings.Replace(f.appManifest("leaf", inFolder("leaf"), cascade), "metadata:\n", "metadata:\n  annotations: {"+annotation+"}\n", 1),
		"leaf/all.yaml":    configMap("leaf", "1"),
	})
	f.app("root", inFolder("root"))
	f.synced("leaf", revision)
	f.synced("middle", revision)
	f.synced("root", revision)
}

func TestAPruneDoesNotWaitForASparedApplicationWhoseFolderWentToo(t *testing.T) {
	f := newFixture(t)
	f.sparedGrandchild("argocd.argoproj.io/sync-options: Delete=false", "")
	f.commit(files{"root/all.yaml": configMap("stays", "1")})
	f.Goes("ConfigMap", "x")
	f.appGoes("middle")
	f.Equal("leaf is being deleted", f.control.Exists(argov1.ApplicationKind, f.name("leaf")).GetDeletionTimestamp() != nil, false)
}

func TestAnObjectThatMovesToASparedApplicationWithATypoIsKept(t *testing.T) {
	for name, c := range map[string]struct{ annotation, middleSpec string }{
		"its option":          {annotation: "argocd.argoproj.io/sync-options: Delete=false"},
		"Flux's mark":         {annotation: "kustomize.toolkit.fluxcd.io/prune: disabled"},
		"Helm's mark":         {annotation: "helm.sh/resource-policy: keep"},
		"its parent's option": {middleSpec: "syncPolicy: {automated: {prune: true}, syncOptions: [Delete=false]}"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.sparedGrandchild(c.annotation, c.middleSpec)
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
		})
	}
}

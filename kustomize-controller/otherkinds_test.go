package main

import (
	"strings"
	"testing"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
)

func TestAnObjectThatAnotherKindOfApplierHasTakenIsNotPruned(t *testing.T) {
	f := newFixture(t)
	f.kustomize("old", "")
	f.ready("old", f.publish(configMaps("stays", "released", "synced", "copied", "orphaned", "uninstalled")))

	app := &argov1.Application{}
	app.Name = strings.Repeat("long-", 14) + "name"
	f.Apply(helmRelease("new", "", "") + helmRelease("going", "finalizers: [example.com/uninstall]", "") + `---
{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: ` + app.Name + `},
  spec: {project: default, destination: {name: in-cluster}, source: {repoURL: "https://git.example.com/none.git", path: app}}}`)
	lists := func(name string) string { return `inventory: {entries: [{id: "@ns@_` + name + `__ConfigMap", v: v1}]}` }
	f.SetStatus("HelmRelease", "new", lists("released"))
	f.SetStatus("HelmRelease", "going", lists("uninstalled"))
	f.Remove("HelmRelease", "going")
	f.SetStatus("Application", app.Name, "winch: {"+lists("synced")+"}")
	for name, release := range map[string]string{"released": "new", "copied": "new", "orphaned": "gone", "uninstalled": "going"} {
		f.Patch("ConfigMap", name, helmv2.FieldManager, "metadata: {labels: {"+helmv2.NameLabel+": "+release+", "+helmv2.NamespaceLabel+": '@ns@'}}")
	}
	f.Patch("ConfigMap", "synced", "test", "metadata: {labels: {"+argov1.NameLabel+": "+app.LabelValue()+", "+argov1.NamespaceLabel+": '@ns@'}}")

	f.inventoryIs(f.ready("old", f.publish(configMaps("stays"))), "@ns@_stays__ConfigMap")
	f.event(kustomizev1.PruneBlockedReason, "Left to an applier of another kind", "ConfigMap/@ns@/released", "ConfigMap/@ns@/synced")
	for name, kept := range map[string]bool{"released": true, "synced": true, "copied": false, "orphaned": false, "uninstalled": false} {
		f.Equal(name+" is kept", f.Find("ConfigMap", name) != nil, kept)
	}
}

package main

import (
	"testing"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/internal/events"
)

func TestANamespaceOrCRDThatOthersUseOutlastsItsRelease(t *testing.T) {
	f := newFixture(t)
	const definitions = `{apiVersion: v1, kind: Namespace, metadata: {name: @ns@-used}}, {apiVersion: v1, kind: Namespace, metadata: {name: @ns@-idle}},
  {apiVersion: v1, kind: Namespace, metadata: {name: @ns@-records}}, {apiVersion: v1, kind: Namespace, metadata: {name: @ns@-argo}},
  {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.@ns@.example.com}, spec: {
    group: @ns@.example.com, scope: Namespaced, names: {kind: Widget, plural: widgets},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`
	f.release("base", f.Expand("values: {objects: ["+definitions+"]}"))
	f.ready("base", 1)
	f.release("guest", f.Expand("targetNamespace: @ns@-used, storageNamespace: @ns@-records"))
	f.ready("guest", 1)
	f.create("Kustomization", "widgets", "interval: 1h, prune: true, sourceRef: {kind: GitRepository, name: none}")
	f.SetStatus("Kustomization", "widgets", "inventory: {entries: [{id: @ns@_one_@ns@.example.com_Widget, v: v1}]}")
	// Its deletion may be held for a confirmation.
	f.Patch("Kustomization", "widgets", "test", "metadata: {finalizers: [example.com/hold]}")
	f.Remove("Kustomization", "widgets")
	f.Apply(`{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: inherited},
  spec: {project: default, destination: {name: production}, source: {repoURL: "https://git.example.com/none.git", path: app}}}`)
	f.SetStatus("Application", "inherited", "resources: [{version: v1, kind: ConfigMap, namespace: @ns@-argo, name: a}]")

	f.release("base")
	f.ready("base", 2)
	f.event("Namespace/@ns@-used was left in place, because it holds objects of the HelmRelease '@ns@/guest'")
	f.event("widgets.@ns@.example.com was left in place, because it holds objects of the Kustomization '@ns@/widgets'")
	f.feed("base").Await(kustomizev1.PruneBlockedReason, "-used was left in place").Advises(events.Info)
	for name, going := range map[string]bool{"@ns@-used": false, "@ns@-records": false, "@ns@-argo": false, "@ns@-idle": true} {
		f.Equal(name+" is being deleted", f.Find("Namespace", name).GetDeletionTimestamp() != nil, going)
	}
}

func TestAnObjectThatAnApplicationHasTakenOutlastsItsRelease(t *testing.T) {
	f := newFixture(t)
	f.release("old", `values: {objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: moved}, data: {value: a}},
  {apiVersion: v1, kind: ConfigMap, metadata: {name: copied}, data: {value: a}}]}`)
	f.ready("old", 1)
	f.create("Application", "new", `project: default, destination: {name: in-cluster}, source: {repoURL: "https://git.example.com/none.git", path: app}`)
	f.SetStatus("Application", "new", "winch: {inventory: {entries: [{id: @ns@_moved__ConfigMap, v: v1}]}}")
	for _, name := range []string{"moved", "copied"} {
		f.Patch("ConfigMap", name, "test", "metadata: {labels: {"+argov1.NameLabel+": new, "+argov1.NamespaceLabel+": '@ns@'}}")
	}

	f.Remove("HelmRelease", "old")
	f.Goes("HelmRelease", "old")
	f.Exists("ConfigMap", "moved")
	f.Absent("ConfigMap", "copied")
}

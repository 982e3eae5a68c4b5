package main

import (
	"testing"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/internal/delivery"
)

func TestAnObjectThatAKustomizationHasTakenIsNotPruned(t *testing.T) {
	f := newFixture(t)
	first := f.commit(files{"app/all.yaml": configMap("a", "1") + configMap("moved", "1") + configMap("gone", "1")})
	f.app("web", "")
	f.synced("web", first)
	f.Apply(`{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: new},
  spec: {interval: 1h, prune: true, sourceRef: {kind: GitRepository, name: none}}}`)
	f.SetStatus("Kustomization", "new", "inventory: {entries: [{id: '@ns@_moved__ConfigMap', v: v1}]}")
	f.Patch("ConfigMap", "moved", "kustomize-controller", "metadata: {labels: {"+kustomizev1.NameLabel+": new, "+kustomizev1.NamespaceLabel+": '@ns@'}}")

	app := f.synced("web", f.commit(files{"app/all.yaml": configMap("a", "1")}))
	f.Goes("ConfigMap", "gone")
	f.Exists("ConfigMap", "moved")
	f.Equal("whether it is still listed", delivery.Lists(app.DeliveryStatus(), f.NS+"_moved__ConfigMap"), false)
}

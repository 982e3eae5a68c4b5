package main

import (
	"fmt"
	"testing"

	"github.com/winchcd/winch/apis/meta"
)

func TestTraceFollowsAPodToItsCommitAndApprover(t *testing.T) {
	p := newProject(t, "", only(configMap("a", "v: one")), "")
	role := fmt.Sprintf("---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: '%s:reader'}}\n", p.namespace)
	first := p.publishOnly("Add the web", files{"apps/web.yaml": webDeployment + role})
	p.rollOutWeb("")
	p.answers("trace pod/web-1-a", 0, `Object:       Pod/NS/web-1-a
Owner:        ReplicaSet/NS/web-1
Owner:        Deployment/NS/web
Applied by:   Kustomization/NS/app (Ready)
  Path:       ./apps
  Source:     GitRepository/NS/app `+p.repo.URL+" at main@sha1:"+first[:8]+`
  Revision:   main@sha1:`+first+`
  Subject:    Add the web
  Author:     `, "  Sync:       2, automatic, ", "  Approver:   nobody: the sync was automatic\n")
	for _, spelling := range []string{"deploy web", "Deployment/web", "deployments.apps/web", "deployment.v1.apps/web", "web --kind deployment --api-version apps/v1"} {
		p.answers("trace "+spelling, 0, "Object:       Deployment/NS/web\nApplied by:   Kustomization/NS/app")
	}
	p.answers("trace cm/a clusterrole/"+p.namespace+":reader", 0, "ConfigMap/NS/a\n", "\n\nObject:       ClusterRole/NS:reader\nApplied by:   Kustomization")
	p.answers("trace cm absent a", 1, "ConfigMap/NS/a\nApplied by", `"absent" not found`)

	readme := p.publishOnly("Add a README", files{"README": "text"})
	p.answers("trace cm/a", 0, "Revision:   main@sha1:"+first, "Same at:    main@sha1:"+readme)

	p.kustomization.edit(`{"spec":{"sync":{"mode":"Manual"}}}`)
	p.winch("reconcile ks app").succeeds()
	second := p.publishOnly("Change a", files{"apps/all.yaml": configMap("a", "v: two"), "apps/b.yaml": configMap("b", "v: one")})
	lacks(t, p.answers("trace cm/a", 0, "Revision:   main@sha1:"+first, "(its newest is main@sha1:"+second[:8], "Pending:    Revision"), "Change a")

	p.winch("sync ks app --resource ConfigMap/b").succeeds()
	p.answers("trace cm/b", 0, "Subject:    Change a", "3, manual, ")
	p.answers("trace cm/a", 0, "Subject:    Add the web", "2, automatic, ")

	p.winch("sync ks app").succeeds()
	approver := p.kustomization.read().Object["status"].(fields)["syncs"].([]any)[0].(fields)["approver"].(string)
	p.answers("trace cm/a", 0, "Revision:   main@sha1:"+second, "4, manual, ", "Approver:   "+approver+"\n")
	p.winch("rollback ks app --to 2").succeeds()
	p.answers("trace cm/a", 0, "Revision:   main@sha1:"+first, "5, rollback, ", "Approver:   "+approver+"\n")
	p.answers("trace cm/a -o json", 0, `"verdict": "Managed"`, `"trigger": "Rollback"`)
}

func TestTraceBelievesTheInventoryAndNotLabels(t *testing.T) {
	s := newStage(t)
	labelled := func(name, manager string) string {
		return fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, labels: {%s/name: %s, %[2]s/namespace: %[4]s}}}\n",
			name, "kustomize.toolkit.fluxcd.io", manager, s.namespace)
	}
	env.MustApply(t, s.namespace, labelled("real", "app")+labelled("copy", "app")+labelled("orphan", "gone")+labelled("moved", "gone")+configMap("loose", ""))
	s.kustomization.deliver(meta.Delivery{Inventory: s.inventoryOf("NS_real__ConfigMap", "NS_moved__ConfigMap")})
	s.source.edit(`{"spec":{"url":"https://bot:hunter2@git.invalid/app"}}`)

	lacks(t, s.answers("trace cm/real", 0, "https://***@git.invalid/app", "Revision:   "+oldRevision, "no sync is recorded"), "hunter2", "Note")
	lacks(t, s.answers("trace cm/real -o json", 0, "git.invalid"), "hunter2")
	lacks(t, s.answers("trace cm/copy", 1, "Applied by:   nothing", "name Kustomization/NS/app, which does not list it"), "Revision")
	s.answers("trace cm/orphan", 1, "Applied by:   nothing", "Kustomization/NS/gone, which does not exist")
	s.answers("trace cm/moved", 0, "Applied by:   Kustomization/NS/app", "whose labels do not say so")
	wantOutput(t, s.answers("trace cm/loose", 1), "Object:       ConfigMap/NS/loose\nApplied by:   nothing: no Kustomization, HelmRelease or Application manages it\n")

	// An operator copies the labels of what it was asked for.
	env.MustApply(t, s.namespace, labelled("made", "app")+fmt.Sprintf(`---
{apiVersion: v1, kind: Secret, metadata: {name: made, labels: {kustomize.toolkit.fluxcd.io/name: app, kustomize.toolkit.fluxcd.io/namespace: %s}, %s}}
---
{apiVersion: v1, kind: Secret, metadata: {name: stale, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: real, uid: earlier}]}}`,
		s.namespace, s.ownerField("v1 ConfigMap real")))
	lacks(t, s.answers("trace secret/made", 0, "Owner:        ConfigMap/NS/real\nApplied by:   Kustomization/NS/app"), "Note")
	s.answers("trace secret/stale", 1, "an earlier ConfigMap/NS/real")

	tenant := s.userWith("{apiGroups: ['', kustomize.toolkit.fluxcd.io], resources: [configmaps, kustomizations], verbs: [get, list]}")
	s.answersTo(tenant, "trace cm/real", 0, "GitRepository/NS/app (Forbidden)")
	s.answersTo(tenant, "trace cm/moved", 0, "Applied by:   Kustomization/NS/app")
	s.answersTo(tenant, "trace cm/loose", 1, "Applied by:   not known", "forbidden")
}

func TestTraceFollowsChartsAndGenerators(t *testing.T) {
	p := newProject(t, "", only(configMap("first", "")), "")
	commit := p.publishOnly("Add the chart", files{
		"chart/Chart.yaml": "{apiVersion: v2, name: shop, version: 1.2.3}", "chart/templates/all.yaml": chartTemplates, "cut/b.yaml": configMap("b", ""),
		"apps/more.yaml": fmt.Sprintf(`
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: shop, labels: {%[1]s}}
spec: {interval: 1h, chart: {metadata: {labels: {%[1]s}}, spec: {chart: ./chart, sourceRef: {kind: GitRepository, name: app}}}}
---
apiVersion: source.extensions.fluxcd.io/v1beta1
kind: ArtifactGenerator
metadata: {name: split, labels: {%[1]s}}
spec:
  sources: [{alias: repo, kind: GitRepository, name: app}]
  artifacts: [{name: cut, copy: [{from: "@repo/cut/", to: "@artifact/"}]}]
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: cut, labels: {%[1]s}}
spec: {interval: 1h, prune: true, targetNamespace: %[2]s, sourceRef: {kind: ExternalArtifact, name: cut}}`, realLabel, p.namespace),
	})
	origin := "  Source:     GitRepository/NS/app " + p.repo.URL + " at main@sha1:" + commit[:8]
	lacks(t, p.answers("trace cm/a", 0, "Applied by:   HelmRelease/NS/shop (Ready)\n  Release:    NS/shop\n",
		"HelmChart/NS/NS-shop chart ./chart at 1.2.3\n"+origin, "Origin:     main@sha1:"+commit, "Declared in:  Kustomization/NS/app"), "Note")
	lacks(t, p.answers("trace cm/b", 0, "ExternalArtifact/NS/cut at latest@sha256:", "ArtifactGenerator/NS/split\n"+origin, "Subject:    Add the chart"), "Note")
	p.answers("trace ea/cut", 0, "Owner:        ArtifactGenerator/NS/split\nApplied by:   Kustomization/NS/app")
	p.answers("trace source chart "+p.namespace+"-shop", 0, "Applied by:   HelmRelease/NS/shop")
	p.answers("tree artifact generator split", 0, "ArtifactGenerator/NS/split (Ready)\n└── ExternalArtifact/NS/cut (Ready)\n")
	p.answers("tree ks app", 0, "HelmRelease/NS/shop (Ready, Synced, Healthy)\n│   └── ConfigMap/NS/a\n")
	p.answers("why ks app", 0, "is healthy")

	p.publishOnly("Break the cut", files{"cut/b.yaml": "kind: ["})
	p.answers("trace cm/b", 0, "(not Ready)", origin+" (its newest is ", "Subject:    Add the chart")

	p.winch("suspend ks app").succeeds()
	(actor{t, ref{kustomizationKind, p.namespace, "cut"}}).edit(`{"spec":{"sourceRef":{"kind":"GitRepository","name":"absent"}}}`)
	p.answers("trace cm/b", 0, "  Source:     ExternalArtifact/NS/cut at ", "now names GitRepository/NS/absent, from which this was not applied")

	p.winch("suspend artifact generator split").succeeds()
	p.answers("why source external cut", 1, "ArtifactGenerator/NS/split: it is suspended", "`winch resume artifact generator split -n NS`")
}

func TestTraceTellsAFailedUpgradeFromOneThatWasUndone(t *testing.T) {
	p := newHelmProject(t, "values: {v: one}", "")
	const failing = "timeout: 1s, values: {unready: true, v: %s}, upgrade: {remediation: {remediateLastFailure: %t}}"
	env.MustApply(t, p.namespace, releaseManifest(anyVersion, fmt.Sprintf(failing, "two", true)))
	p.answers("why hr app", 1, "HelmRelease/NS/app: ", "rollback", "Deployment/NS/web status: ")
	p.holds("a", "one")
	p.answers("trace cm/a", 0, "Sync:       1, automatic, ", "HelmRepository/NS/charts http://")

	env.MustApply(t, p.namespace, releaseManifest(anyVersion, fmt.Sprintf(failing, "three", false)))
	p.answers("trace cm/a", 0, "Sync:       3, automatic, ", "failed; it may not have reached this object")
	p.holds("a", "three")
}

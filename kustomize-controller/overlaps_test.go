// These tests are about features that meet: handover with rollback, hooks with renames, gates with controls.

package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
)

func TestARollbackLeavesWhatWasHandedOver(t *testing.T) {
	f := newFixture(t)
	first := f.publish(twoFolders(configMap("x", "1"), ""))
	f.kustomize("a", "path: a")
	f.kustomize("b", "path: b")
	f.ready("a", first)
	f.ready("b", first)
	uid := f.Exists("ConfigMap", "x").GetUID()
	f.ready("b", f.publish(twoFolders("", configMap("x", "1")+configMap("new", "1"))))
	f.handedOver(uid, "a", "b")
	f.granted("b", meta.SyncRequest{Action: meta.ActionRollback, To: 1})
	f.Goes("ConfigMap", "new")
	f.prunePending("b", "ConfigMap/@ns@/x", "a rollback leaves it")
	f.Exists("ConfigMap", "x")
}

func TestRollingBackAParentDeletesTheChildThatItAdded(t *testing.T) {
	f := newFixture(t)
	f.kustomize("parent", "path: parent")
	f.ready("parent", f.publish(files{"parent/a.yaml": configMap("p", "1"), "dependant/README": ""}))
	// A dependant makes the child's deletion wait, so that the parent's hold is there to be seen.
	f.kustomize("dependant", "{path: dependant, dependsOn: [{name: child}]}")
	f.ready("dependant", f.publish(files{
		"parent/a.yaml": configMap("p", "1") + f.child("child", "path: child"), "child/a.yaml": configMap("c", "1"), "dependant/README": "",
	}))
	f.granted("parent", meta.SyncRequest{Action: meta.ActionRollback, To: 1})
	f.Goes("Kustomization", "child")
	f.Absent("ConfigMap", "c")
}

func TestARenameOfTheSourceTooWaitsForTheNewOne(t *testing.T) {
	f := newFixture(t)
	f.kustomize("parent", "path: parent")
	tree := files{"parent/a.yaml": f.child("old", "path: app"), "app/a.yaml": configMap("x", "1")}
	f.ready("old", f.publish(tree))
	uid := f.Exists("ConfigMap", "x").GetUID()
	tree["parent/a.yaml"] = strings.Replace(f.child("new", "path: app"), "name: repo", "name: still-cloning", 1)
	f.publish(tree)
	f.prunePending("old", "@ns@/new")
	tree["parent/a.yaml"] = f.child("new", "path: app")
	f.publish(tree)
	f.Goes("Kustomization", "old")
	f.handedOver(uid, "", "new")
}

func TestARenameRunsNoDeleteHookAndTakesOverTheOthers(t *testing.T) {
	f := newFixture(t)
	f.kustomize("parent", "path: parent")
	tree := files{
		"parent/a.yaml": f.child("old", "path: app"),
		"app/a.yaml":    configMap("x", "1") + hookJob("migrate", "PreSync", "") + hookJob("drop-database", "PreDelete", ""),
	}
	first := f.publish(tree)
	f.FinishJob(f.running("old", meta.PhasePreSync, "migrate"), true)
	f.ready("old", first)
	uid := f.Exists("ConfigMap", "x").GetUID()
	tree["parent/a.yaml"] = f.child("new", "path: app")
	f.publish(tree)
	f.FinishJob(f.running("new", meta.PhasePreSync, "migrate"), true)
	// Nobody finishes drop-database, so this passes only if it never ran.
	f.Goes("Kustomization", "old")
	f.handedOver(uid, "", "new")
}

func TestANewCommitLetsARunningHookFinish(t *testing.T) {
	f := newFixture(t)
	tree := func(value string) files {
		return files{"a.yaml": configMap("a", value) + hookJob("migrate", "PreSync", "")}
	}
	f.publish(tree("1"))
	f.kustomize("app", "")
	uid := f.Exists("Job", f.running("app", meta.PhasePreSync, "migrate")).GetUID()
	second := f.publish(tree("2"))
	f.noted("app", meta.SyncPendingCondition, meta.ProgressingReason, second)
	f.Equal("the running hook", f.Exists("Job", "migrate").GetUID(), uid)
	f.FinishJob("migrate", true)
	f.syncsAre("app", "Auto Running", "Auto Superseded")
	f.Absent("ConfigMap", "a")

	f.FinishJob(f.running("app", meta.PhasePreSync, "migrate"), false)
	f.failing("app", meta.HookFailedReason)
	limited := f.approval("app", second)
	limited.Resources = []string{f.Expand("@ns@_a__ConfigMap")}
	f.granted("app", limited)
	f.Becomes("ConfigMap", "a", "2", "data", "value")
	f.request("app")
	f.syncsAre("app", "Manual Succeeded jo", "Auto Failed", "Auto Superseded")
}

func TestAnOrdinaryJobCanBecomeAHook(t *testing.T) {
	f := newFixture(t)
	f.kustomize("app", "")
	f.ready("app", f.publish(files{"a.yaml": configMap("a", "1") + strings.Replace(hookJob("job", "x", ""), "argocd.argoproj.io/hook", "plain", 1)}))
	revision := f.publish(files{"a.yaml": configMap("a", "1") + hookJob("job", "PreSync", "")})
	f.FinishJob(f.running("app", meta.PhasePreSync, "job"), true)
	f.ready("app", revision)
}

func TestNoDetourTakesAChangePastAnApproval(t *testing.T) {
	f := newFixture(t)
	first := f.publish(files{"a.yaml": configMap("a", "approved")})
	f.kustomize("app", "sync: {mode: Manual}")
	f.granted("app", f.approval("app", first))
	f.ready("app", first)

	// A paused object shows no difference, which is not the same as there being none.
	f.Patch("ConfigMap", "a", "kubectl-annotate", "metadata: {annotations: {"+kustomizev1.ReconcileKey+": disabled}, labels: {seen: 'no'}}")
	second := f.publish(files{"a.yaml": configMap("a", "unapproved")})
	f.noted("app", meta.SyncPendingCondition, meta.AwaitingApprovalReason, second)
	f.Patch("ConfigMap", "a", "kubectl-annotate", "metadata: {annotations: null}")
	f.Becomes("ConfigMap", "a", "<nil>", "metadata", "labels", "seen")
	f.valueIs("a", "approved")

	// What was approved for one cluster is not healed into another.
	kubeconfig, err := os.ReadFile(env.Kubeconfig)
	f.Must(err)
	f.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: cluster}, stringData: {value: %q}}`, kubeconfig))
	f.kustomize("app", "{sync: {mode: Manual}, kubeConfig: {secretRef: {name: cluster}}}")
	f.request("app")
	f.Remove("ConfigMap", "a")
	f.lists("app", "Create a")
}

func TestAWaitingWaveHonoursSelfHeal(t *testing.T) {
	f := newFixture(t)
	f.publish(files{"a.yaml": configMap("a", "git") + deployment("db", "db") + inWave("1", configMap("b", "1"))})
	f.kustomize("app", "sync: {selfHeal: false}")
	f.at("app", meta.PhaseSync, 0)
	f.Patch("ConfigMap", "a", "anyone", "data: {value: hand}")
	f.lists("app", "Edited a anyone /data/value")
	f.valueIs("a", "hand")
}

func TestAFailingParentHoldsUpNoPruneIfItsChildrenAreUnchanged(t *testing.T) {
	f := newFixture(t)
	tree := func(extra string, names ...string) files {
		all := files{"parent/a.yaml": f.child("child", "path: child") + extra}
		for _, name := range names {
			all["child/"+name+".yaml"] = configMap(name, "1")
		}
		return all
	}
	f.kustomize("parent", "path: parent")
	f.ready("child", f.publish(tree("", "a", "b")))
	f.publish(tree(widgetCRD+configMap("Not_A_Name", ""), "a"))
	f.failing("parent", kustomizev1.ReconciliationFailedReason)
	f.Goes("ConfigMap", "b")
}

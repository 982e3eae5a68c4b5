package main

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/winchcd/winch/internal/testenv"
)

func TestManualSyncHistoryAndRollback(t *testing.T) {
	p := newProject(t, manual, only(configMap("a", "v: one")+configMap("b", "v: one")), "")
	p.winch("sync ks app --dry-run").succeeds("2 to create", "nothing was requested")
	p.kustomization.hasNoSyncRequest()
	p.winch("sync ks app").succeeds("sync 1 succeeded")
	p.holds("a", "one")

	lacks(t, p.commit("Change something else", files{"README": "text"}).progress(), "is not applied")
	reconcile := p.commit("Say two", only(configMap("a", "v: two")+configMap("b", "v: two")))
	reconcile.says("is not applied: AwaitingApproval")
	lacks(t, reconcile.progress(), p.kustomization.String()+": ready at")
	contains(t, p.winch("get ks app").succeeds(), "OutOfSync   Healthy")
	lacks(t, p.winch("sync ks app --resource configmap/a").succeeds("1 to update"), p.header("ConfigMap", "b"))
	p.holds("a", "two")
	p.holds("b", "one")
	p.winch("sync ks app").succeeds()
	p.holds("b", "two")

	contains(t, p.winch("rollback ks app").succeeds("sync 1, at"), "-  v: two\n+  v: one\n")
	p.holds("b", "one")
	history := p.winch("history ks app").succeeds("is held at")
	if !regexp.MustCompile(`\n4 .* Rollback +\w\S+ +Succeeded +\w.* Add the app\n3 .* Manual .* Say two\n2 .* Manual,limited .*\n1 `).MatchString(history) {
		t.Error(history)
	}
	p.winch("rollback ks app --to 3").succeeds()
	p.holds("b", "two")
}

func TestRollbackHoldsUnderAutoSync(t *testing.T) {
	p := newProject(t, "", only(configMap("a", "v: one")), "")
	p.commit("Say two", only(configMap("a", "v: two")))
	p.winch("rollback ks app").succeeds()
	p.winch("reconcile ks app").succeeds("is not applied: RolledBack")
	p.commit("Change something else", files{"README": "text"}).says("is not applied: RolledBack")
	p.holds("a", "one")
	p.commit("Say three", only(configMap("a", "v: three")))
	p.holds("a", "three")
}

const precious = "{apiVersion: v1, kind: ConfigMap, metadata: {name: precious, annotations: {argocd.argoproj.io/sync-options: Prune=confirm}}, data: {v: one}}\n"

func TestPruneGivesAConfirmation(t *testing.T) {
	p := newProject(t, "", only("---\n"+precious+configMap("a", "v: one")), "")
	p.commit("Drop it", only(configMap("a", "v: one")))
	contains(t, p.winch("sync ks app").succeeds("not everything is pruned"), p.header("ConfigMap", "precious")+"# it asks for confirmation")
	p.holds("precious", "one")
	p.winch("sync ks app --prune").succeeds()
	p.holds("precious", "")
}

func TestTerminateEndsASyncThatWaitsForAHook(t *testing.T) {
	// No node runs the Job, so it never ends.
	const hook = `---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, annotations: {argocd.argoproj.io/hook: PreSync}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}
`
	p := newProject(t, manual, only(hook+configMap("a", "v: one")), "")
	c := p.winch("sync ks app")
	c.says("PreSync hook Job/" + p.namespace + "/migrate: Running")
	p.winch("sync ks app --terminate").succeeds("sync 1 ended as Terminated")
	lacks(t, c.fails("hooks are not compared: Job/", "ended as Terminated"), "migrate")
	p.holds("a", "")
}

func TestAnApproverNeedsNoOtherRights(t *testing.T) {
	t.Parallel()
	for name, spec := range map[string]string{"the objects": "", "the Secrets": ", postBuild: {substituteFrom: [{kind: Secret, name: vars}]}"} {
		t.Run("with no access to "+name, func(t *testing.T) {
			p := newProject(t, manual+spec, only(configMap("a", "v: one")), variables("HUSH"))
			p.kubectl("create rolebinding approver --clusterrole winch-approver --user " + p.namespace)
			approver := p.userWith("")
			start(t, approver, "diff ks app -n "+p.namespace).errs()
			out := start(t, approver, "sync ks app -n "+p.namespace).succeeds("no diff can be shown to you", "forbidden", "requested by "+p.namespace)
			contains(t, out, "Create       ConfigMap/"+p.namespace+"/a")
			p.holds("a", "one")
			contains(t, p.winch("history ks app").succeeds(), "Manual    "+p.namespace)
		})
	}
}

func TestAnotherDigestIsWarnedOf(t *testing.T) {
	p := newProject(t, manual, only(configMap("a", "v: one")), "")
	p.winch("suspend ks app").succeeds()
	p.kustomization.edit(`{"spec":{"namePrefix":"x-"}}`)
	p.winch("diff ks app").differs("the controller rendered this revision differently")
}

func TestRollbackPrunesOnlyWhenAskedIfPruningIsOff(t *testing.T) {
	p := newProject(t, "", only(configMap("a", "v: one")), "")
	p.kustomization.edit(`{"spec":{"prune":false}}`)
	p.commit("Add b", only(configMap("a", "v: one")+configMap("b", "v: one")))
	wantOutput(t, p.winch("rollback ks app --dry-run").succeeds("no differences"), "")
	contains(t, p.winch("rollback ks app --prune").succeeds("1 to prune"), p.header("ConfigMap", "b"))
	p.holds("b", "")
}

func TestPruneReleasesAHeldDeletion(t *testing.T) {
	p := newProject(t, "", only(strings.Replace(precious, "Prune=", "Delete=", 1)), "")
	check(t, env.Client.Delete(t.Context(), p.kustomization.read()))
	testenv.Eventually(t, func() error {
		if held := p.winch("get ks app").succeeds(); !strings.Contains(held, "confirmation") {
			return errors.New(held)
		}
		return nil
	})
	p.holds("precious", "one")
	contains(t, p.winch("sync ks app --prune").succeeds(), "ConfigMap/"+p.namespace+"/precious")
	p.holds("precious", "")
}

package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/testenv"
)

// hookJob returns a Job that is a hook. A name that ends in "-" is a generateName.
func hookJob(name, phases, annotations string) string {
	field := "name"
	if strings.HasSuffix(name, "-") {
		field = "generateName"
	}
	return fmt.Sprintf(`---
apiVersion: batch/v1
kind: Job
metadata: {%s: %s, namespace: "@ns@", annotations: {argocd.argoproj.io/hook: %q, %s}}
spec: {ttlSecondsAfterFinished: 0, template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}
`, field, name, phases, annotations)
}

func inWave(wave, manifest string) string {
	return strings.Replace(manifest, "metadata: {name", "metadata: {annotations: {argocd.argoproj.io/sync-wave: '"+wave+"'}, name", 1)
}

// running waits for the hook whose name starts with prefix, and returns its whole name.
func (f *fixture) running(name string, phase meta.Phase, prefix string) string {
	f.Helper()
	var found string
	f.await(name, func(k *kustomization) error {
		for _, op := range k.Status.Syncs[:min(1, len(k.Status.Syncs))] {
			for _, hook := range op.Hooks {
				ids, err := inventory.Parse(hook.ID)
				f.Must(err)
				if found = ids[0].Name; hook.Phase == phase && hook.Result == meta.ResultRunning && hook.Created && strings.HasPrefix(found, prefix) {
					return nil
				}
			}
		}
		return testenv.Want(false, "%s hook %s to be running in %+v", phase, prefix, k.Status.Syncs)
	})
	return found
}

func (f *fixture) at(name string, phase meta.Phase, wave int32) {
	f.Helper()
	f.await(name, func(k *kustomization) error {
		return testenv.Want(len(k.Status.Syncs) > 0 && k.Status.Syncs[0].Phase == phase && k.Status.Syncs[0].Wave == wave &&
			strings.HasPrefix(k.Status.Syncs[0].Message, "Waiting"), "a wait in %s wave %d", phase, wave)
	})
}

func TestWavesAndHooksRunInOrderAndResume(t *testing.T) {
	f := newFixture(t)
	// With one worker, a wait that held it would stop the other Kustomization.
	c := f.ownController(flags("--concurrent=1"))
	tree := func(version, readme string) files {
		return files{"other/README": readme, "app/all.yaml": inWave("-1", deployment("db", "db:"+version)) + configMap("config", version) +
			inWave("2", deployment("web", "web:"+version)) + markedConfigMap("never", "", "annotations: {argocd.argoproj.io/hook: Skip}") +
			hookJob("migrate-", "PreSync", "") + hookJob("warm", "Sync", "argocd.argoproj.io/sync-wave: '1'") +
			hookJob("smoke", "PostSync", "argocd.argoproj.io/hook-delete-policy: HookSucceeded") + hookJob("alarm", "SyncFail", "")}
	}
	first := f.publish(tree("1", ""))
	f.kustomize("app", "path: app")
	migrate := f.running("app", meta.PhasePreSync, "migrate-0000000-presync-")
	uid := f.Exists("Job", migrate).GetUID()
	f.kustomize("other", "path: other")
	f.ready("other", first)
	f.Must(c.Restart(f.Context()))
	f.passes(c, "app", 1)
	f.Equal("the hook after a restart", f.Exists("Job", f.running("app", meta.PhasePreSync, "migrate-")).GetUID(), uid)
	f.Absent("Deployment", "db")

	f.FinishJob(migrate, true)
	f.at("app", meta.PhaseSync, -1)
	f.Absent("ConfigMap", "config")
	f.RollOut("db", 1)
	f.running("app", meta.PhaseSync, "warm")
	f.valueIs("config", "1")
	f.Absent("Deployment", "web")
	f.Must(c.Restart(f.Context()))
	f.FinishJob("warm", true)
	f.at("app", meta.PhaseSync, 2)
	f.Absent("Job", "smoke")
	f.RollOut("web", 1)
	f.FinishJob(f.running("app", meta.PhasePostSync, "smoke"), true)
	op := f.ready("app", first).Status.Syncs[0]
	f.Equal("the last hook", op.Hooks[2], meta.HookRecord{
		ID: f.Expand("@ns@_smoke_batch_Job"), Version: "v1", Phase: meta.PhasePostSync, Result: meta.ResultSucceeded, Created: true, Deleted: true,
	})
	f.Absent("Job", "smoke", "alarm")
	f.Absent("ConfigMap", "never")

	warm := f.Exists("Job", "warm").GetUID()
	f.Patch("ConfigMap", "config", "anyone", "data: {value: hand}")
	f.Becomes("ConfigMap", "config", "1", "data", "value")
	f.ready("app", f.publish(tree("1", "unrelated")))
	f.Must(c.Restart(f.Context()))
	f.request("app")
	f.syncsAre("app", "Auto Succeeded")
	f.Equal("the hook after a heal, a commit, a restart and a request", f.Exists("Job", "warm").GetUID(), warm)

	second := f.publish(tree("2", "unrelated"))
	f.FinishJob(f.running("app", meta.PhasePreSync, "migrate-"), true)
	f.at("app", meta.PhaseSync, -1)
	f.RollOut("db", 1)
	f.running("app", meta.PhaseSync, "warm")
	f.Equal("the hook was made anew", f.Exists("Job", "warm").GetUID() != warm, true)
	f.FinishJob("warm", true)
	f.at("app", meta.PhaseSync, 2)
	f.RollOut("web", 1)
	f.FinishJob(f.running("app", meta.PhasePostSync, "smoke"), true)
	f.ready("app", second)
	f.Goes("Job", migrate)
}

func TestAFailedHookStopsTheSyncUntilItIsAskedForAgain(t *testing.T) {
	f := newFixture(t)
	proxy := env.Proxy(t)
	c := f.ownController(controlplane.ControllerOptions{Kubeconfig: proxy.Kubeconfig})
	f.kustomize("app", "retryInterval: 1s")
	f.ready("app", f.publish(files{"a.yaml": configMap("a", "1")}))
	revision := f.publish(files{"a.yaml": configMap("a", "2") + hookJob("alarm", "SyncFail", "") +
		hookJob("migrate", "PreSync", "argocd.argoproj.io/hook-delete-policy: HookFailed")})
	f.FinishJob(f.running("app", meta.PhasePreSync, "migrate"), false)

	// The result must be stored by the time that the hook is deleted.
	frozen := proxy.Freeze(func(r *http.Request) bool { return r.Method == http.MethodDelete })
	f.FinishJob(f.running("app", meta.PhaseSyncFail, "alarm"), true)
	f.reached(frozen)
	f.Must(c.Restart(f.Context()))
	k := f.failing("app", meta.HookFailedReason, "PreSync hook Job/@ns@/migrate failed", "BackoffLimitExceeded")
	f.Equal("results", []meta.Result{k.Status.Syncs[0].Hooks[0].Result, k.Status.Syncs[0].Hooks[1].Result}, []meta.Result{meta.ResultFailed, meta.ResultSucceeded})
	f.passes(c, "app", 2)
	f.Absent("Job", "migrate")
	f.Patch("ConfigMap", "a", "anyone", "data: {value: hand}")
	f.Becomes("ConfigMap", "a", "1", "data", "value")

	f.granted("app", f.approval("app", revision))
	f.running("app", meta.PhasePreSync, "migrate")
	f.granted("app", meta.SyncRequest{Action: meta.ActionTerminate})
	f.failing("app", meta.SyncTerminatedReason, "terminated by jo")
	f.Goes("Job", "migrate")
	f.refused("app", meta.SyncRequest{Action: meta.ActionTerminate}, "no sync is running")

	f.granted("app", f.approval("app", revision))
	f.FinishJob(f.running("app", meta.PhasePreSync, "migrate"), true)
	f.ready("app", revision)
	f.syncsAre("app", "Manual Succeeded jo", "Manual Terminated jo", "Auto Failed", "Auto Succeeded")
}

func TestNothingRunsIfALaterPartIsSureToFail(t *testing.T) {
	f := newFixture(t)
	f.kustomize("app", "")
	start := configMap("a", "1") + hookJob("migrate", "PreSync", "")
	for _, c := range [][3]string{
		{inWave("soon", configMap("b", "")), kustomizev1.BuildFailedReason, `ConfigMap/@ns@/b: annotation argocd.argoproj.io/sync-wave must be a whole number, not "soon"`},
		{hookJob("typo", "presync", ""), kustomizev1.BuildFailedReason, `"presync"`},
		{hookJob("typo", "PreSync", "argocd.argoproj.io/hook-delete-policy: Never"), kustomizev1.BuildFailedReason, `"Never"`},
		{inWave("5", configMap("Not_A_Name", "")), kustomizev1.ReconciliationFailedReason, "Not_A_Name"},
		{inWave("5", strings.Replace(deployment("x", "x"), "replicas", "replicaz", 1)), kustomizev1.ReconciliationFailedReason, "replicaz"},
	} {
		f.publish(files{"a.yaml": start + c[0]})
		f.failing("app", c[1], c[2])
		f.Absent("Job", "migrate")
		f.Absent("ConfigMap", "a")
	}
}

func TestANamespaceGoesAheadOfTheHookThatNeedsIt(t *testing.T) {
	f := newFixture(t)
	inner := &fixture{Objects: env.Objects(t, f.NS+"-inner")}
	revision := f.publish(files{"a.yaml": inner.Expand(hookJob("migrate", "PreSync", "") + configMap("a", "1") +
		"---\n{apiVersion: v1, kind: Namespace, metadata: {name: '@ns@'}}")})
	f.kustomize("app", "")
	inner.FinishJob(f.running("app", meta.PhasePreSync, "migrate"), true)
	f.ready("app", revision)
}

func TestAnUnhealthyWaveFailsTheSyncWhichResumesWhenItRecovers(t *testing.T) {
	f := newFixture(t)
	revision := f.publish(files{"a.yaml": deployment("db", "db") + inWave("1", configMap("a", "1")) + hookJob("alarm", "SyncFail", "")})
	f.kustomize("app", "")
	f.at("app", meta.PhaseSync, 0)
	f.SetStatus("Deployment", "db", `observedGeneration: 1, conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]`)
	f.FinishJob(f.running("app", meta.PhaseSyncFail, "alarm"), true)
	f.failing("app", meta.HealthCheckFailedReason, "Deployment/@ns@/db")
	f.Absent("ConfigMap", "a")
	f.RollOut("db", 1)
	f.ready("app", revision)
	f.syncsAre("app", "Auto Succeeded")
}

func TestWavesArePrunedInReverse(t *testing.T) {
	f := newFixture(t)
	f.kustomize("app", "")
	f.ready("app", f.publish(files{"a.yaml": configMap("stays", "") + inWave("-1", configMap("early", "")) +
		inWave("1", markedConfigMap("late", "", "finalizers: [example.com/hold]"))}))
	f.ready("app", f.publish(configMaps("stays")))
	f.prunePending("app", "ConfigMap/@ns@/early", "wave 1 is not gone")
	f.Exists("ConfigMap", "early")
	f.Patch("ConfigMap", "late", "test", "metadata: {finalizers: null}")
	f.Goes("ConfigMap", "early")
}

func TestDeleteHooksSurroundTheDeletion(t *testing.T) {
	f := newFixture(t)
	c := f.ownController(flags())
	f.kustomize("app", "")
	f.ready("app", f.publish(files{"a.yaml": configMap("a", "1") + hookJob("backup", "PreDelete", "") + hookJob("notify-", "PostDelete", "")}))
	f.Absent("Job", "backup")
	f.Must(c.Restart(f.Context()))
	f.Remove("Kustomization", "app")
	f.FinishJob(f.running("app", meta.PhasePreDelete, "backup"), false)
	f.failing("app", meta.HookFailedReason, "PreDelete hook", "--terminate")
	f.Exists("ConfigMap", "a")

	f.granted("app", meta.SyncRequest{Action: meta.ActionSync})
	f.FinishJob(f.running("app", meta.PhasePreDelete, "backup"), true)
	notify := f.running("app", meta.PhasePostDelete, "notify-")
	f.Absent("ConfigMap", "a")
	f.send("app", meta.SyncRequest{Action: meta.ActionTerminate})
	f.Goes("Kustomization", "app")
	f.Absent("Job", "backup", notify)
}

package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/testenv"
)

func TestAChangeOfRulesReachesARunningApplication(t *testing.T) {
	f := newFixture(t)
	f.ownController()
	commit := f.commit(files{"app/all.yaml": configMap("a", "1") + configMap("b", "1")})
	const driftStays = "syncPolicy: {automated: {}}\n"
	f.app("web", driftStays)
	f.synced("web", commit)

	f.Patch("ConfigMap", "a", "kubectl-edit", "data: {value: edited}")
	f.outOfSync("web", commit)
	f.app("web", driftStays+"ignoreDifferences: [{kind: ConfigMap, name: a, jsonPointers: [/data/value]}]")
	f.synced("web", commit)

	f.Patch("ConfigMap", "b", "kubectl-edit", "data: {value: edited}")
	f.outOfSync("web", commit)
	f.trustMap("argocd-cm", files{"resource.customizations.ignoreDifferences.ConfigMap": "jsonPointers: [/data]"})
	f.synced("web", commit)

	f.trustMap("winch-health", files{"healthCheckExprs": `[{apiVersion: v1, kind: ConfigMap, current: "true", failed: "data.value == 'edited'"}]`})
	f.healthIs("web", "Degraded")
	f.trustMap("winch-health", files{"healthCheckExprs": "[{"})
	f.reports("web", argov1.InvalidSpecError, "winch-health")
	f.valueIs("a", "edited")
	f.valueIs("b", "edited")
}

func TestTheManualsRuleHasAWaveWaitForAChild(t *testing.T) {
	f := newFixture(t)
	f.ownController()
	page, err := os.ReadFile("../docs/application-objects.md")
	f.Must(err)
	rule := regexp.MustCompile("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: winch-health[^`]*").Find(page)
	f.declare(strings.Replace(string(rule), "namespace: argocd", "namespace: @control@", 1))
	commit := f.commit(files{
		"app/all.yaml":  workload("db", "db:1"),
		"root/all.yaml": f.appManifest("child", "") + configMap("late", "1", "argocd.argoproj.io/sync-wave: '1'"),
	})
	f.app("root", inFolder("root"))
	f.control.Becomes(appKind, f.name("child"), "Progressing", "status", "health", "status")
	f.synced("child", commit)
	state := f.refresh("root").Status.OperationState
	f.Equal("the parent's sync, and its later wave", []any{state.Phase, testenv.Field(f.Find("ConfigMap", "late"), "data")}, []any{argov1.OperationRunning, "<nil>"})
	f.RollOut("db", 1)
	f.synced("root", commit)
	f.valueIs("late", "1")
}

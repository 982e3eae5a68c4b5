package apprender

import (
	"testing"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/plan"
)

func job(metadata, annotations string) string {
	return "apiVersion: batch/v1\nkind: Job\nmetadata: {" + metadata + ", annotations: {" + annotations + "}}\n"
}

// eachType renders one manifest as a folder, a kustomization and a chart.
func eachType(t *testing.T, manifest string) []*app {
	t.Helper()
	return []*app{
		newApp(t, "path: .", tree{"a.yaml": manifest}),
		newApp(t, "path: .", tree{"a.yaml": manifest, "kustomization.yaml": "resources: [a.yaml]"}),
		newApp(t, "path: .", chart("app", manifest)),
	}
}

func TestHelmHooksBecomeArgoHooks(t *testing.T) {
	type outcome struct {
		Dropped bool
		Wave    int32
		Hook    *plan.Hook
		Options any
	}
	hook := func(phases ...meta.Phase) *plan.Hook { return &plan.Hook{Phases: phases, DeleteBeforeCreation: true} }
	for annotations, want := range map[string]outcome{
		`helm.sh/hook: "pre-install, pre-upgrade", helm.sh/hook-weight: "-5"`: {Hook: hook(meta.PhasePreSync), Wave: -5},
		`helm.sh/hook: "post-upgrade,pre-delete,post-delete,post-rollback"`:   {Hook: hook(meta.PhasePostSync, meta.PhasePreDelete, meta.PhasePostDelete)},
		`helm.sh/hook: post-install, helm.sh/hook-delete-policy: "hook-succeeded,hook-failed", helm.sh/hook-weight: heavy`: {
			Hook: &plan.Hook{Phases: []meta.Phase{meta.PhasePostSync}, DeleteOnSuccess: true, DeleteOnFailure: true},
		},
		`helm.sh/hook: crd-install`:  {},
		`helm.sh/hook: test`:         {Dropped: true},
		`helm.sh/hook: pre-rollback`: {Dropped: true},
		`helm.sh/hook: test, helm.sh/hook-weight: "1", argocd.argoproj.io/hook: SyncFail, argocd.argoproj.io/sync-wave: "2"`: {
			Hook: hook(meta.PhaseSyncFail), Wave: 2,
		},
		`helm.sh/resource-policy: keep`: {Options: "Delete=false"},
		`helm.sh/resource-policy: keep, argocd.argoproj.io/sync-options: "Delete=confirm,Replace=true"`: {Options: "Replace=true,Delete=false"},
	} {
		for _, a := range eachType(t, job("name: a", annotations)) {
			got := outcome{Dropped: true}
			if result := a.render(); len(result.Manifests) > 0 {
				// What is applied must say it too.
				live, err := result.Manifests[0].Bare()
				must(t, err)
				equal(t, plan.IsHook(live), want.Hook != nil)
				equal(t, plan.WaveOf(live), want.Wave)
				got = outcome{Wave: result.Manifests[0].Wave, Hook: result.Manifests[0].Hook}
				if options, has := live.GetAnnotations()[meta.SyncOptionsAnnotation]; has {
					got.Options = options
				}
			}
			equal(t, map[string]outcome{annotations: got}, map[string]outcome{annotations: want})
		}
	}
}

// Covers Application: spec.source.helm.skipTests
func TestSkipTestsDropsTestsThatWouldRun(t *testing.T) {
	files := chart("app", job("name: a", "helm.sh/hook: 'post-install,test'")+"---\n"+job("name: b", ""))
	equal(t, names(newApp(t, "path: .", files).render()), "b a")
	equal(t, names(newApp(t, "{path: ., helm: {skipTests: true}}", files).render()), "b")
}

func TestOnlyHooksMayGenerateTheirNames(t *testing.T) {
	for _, a := range eachType(t, job("generateName: a-", "helm.sh/hook: pre-install")+"---\n"+job("generateName: a-", "argocd.argoproj.io/hook: PostSync")) {
		result := a.render()
		equal(t, len(result.Manifests), 2)
		equal(t, len(result.Repeated), 0)
		for _, m := range result.Manifests {
			equal(t, m.Hook.GenerateName, "a-")
		}
	}
	for _, a := range eachType(t, job("generateName: a-", "")) {
		a.fails("only a hook")
	}
}

package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/testenv"
)

// inSteps returns a RollingSync with a step for each value of a label.
func inSteps(deletionOrder, label string, values ...string) string {
	var steps []string
	for _, value := range values {
		steps = append(steps, fmt.Sprintf("{matchExpressions: [{key: %s, operator: In, values: [%s]}]}", label, value))
	}
	return fmt.Sprintf("strategy: {type: RollingSync, deletionOrder: %s, rollingSync: {steps: [%s]}}", deletionOrder, strings.Join(steps, ", "))
}

// rolloutIs waits until the Applications, in the order of their steps, have these statuses. One that is Waiting may have any revision.
func (f *fixture) rolloutIs(short, revision, statuses string) {
	f.Helper()
	f.awaitSet(short, func(set *argov1.ApplicationSet) error {
		var got []string
		for _, entry := range slices.SortedFunc(slices.Values(set.Status.ApplicationStatus), func(a, b argov1.RolloutStatus) int { return strings.Compare(a.Step, b.Step) }) {
			if entry.Status == "Waiting" || slices.Equal(entry.TargetRevisions, []string{revision}) {
				got = append(got, entry.Status)
			}
		}
		return testenv.Want(strings.Join(got, " ") == statuses, "%s at %s", statuses, revision)
	})
}

func shopAt(image string, more ...string) files {
	return files{"shop/all.yaml": `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: "` + image + "\"}]}}}}\n" + strings.Join(more, "")}
}

// Covers ApplicationSet: spec.strategy.type
func TestRolloutToThreeClusters(t *testing.T) {
	f := newFixture(t)
	// The package's cluster serves as the first, through a Secret like the others. Those have no garbage collector.
	clusters := []*testenv.Env{env, testenv.New(t, controlplane.Options{}), testenv.New(t, controlplane.Options{})}
	controller := f.ownController()
	dev, staging, prod := f.addStage("dev", clusters[0]), f.addStage("staging", clusters[1]), f.addStage("prod", clusters[2])
	const fleet = `generators: [{clusters: {selector: {matchLabels: {fleet: shop}}}}],
  template: {metadata: {name: "@ns@-{{name}}", labels: {stage: "{{name}}"}}, spec: {project: default, source: {repoURL: "@repo@", path: shop},
    destination: {server: "{{server}}", namespace: "@ns@"}, syncPolicy: {automated: {prune: true}, syncOptions: [PrunePropagationPolicy=background]}}}`

	commit := f.commit(shopAt("shop:1", configMap("banner", "sale")))
	f.set("shop", fleet, inSteps("AllAtOnce", "stage", "dev", "staging", "prod"))
	for _, s := range []*stage{dev, staging, prod} {
		s.gets("shop:1")
		s.RollOut("web", 1)
	}
	f.rolloutIs("shop", commit, "Healthy Healthy Healthy")
	f.setSays("shop", "RolloutProgressing", "False")

	t.Log("A release that fails in staging does not reach prod, even across a restart.")
	commit = f.commit(shopAt("shop:2", configMap("banner", "sale")))
	f.rolloutIs("shop", commit, "Progressing Waiting Waiting")
	dev.gets("shop:2")
	f.outOfSync("staging", commit)
	f.setHasPass("shop", "dev")
	f.Equal("staging, while dev is not healthy", staging.image(), "shop:1")
	dev.RollOut("web", 1)
	staging.gets("shop:2")
	staging.SetStatus("Deployment", "web", `observedGeneration: 2, conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]`)
	f.setSays("shop", "RolloutProgressing", "True", "Step 2 of 3", "staging is Degraded")
	f.Must(controller.Restart(f.Context()))
	f.outOfSync("prod", commit)
	f.setHasPass("shop", "staging")
	f.rolloutIs("shop", commit, "Healthy Progressing Waiting")
	f.Equal("prod, while staging is not healthy", prod.image(), "shop:1")

	t.Log("Its fix goes through every step.")
	commit = f.commit(shopAt("shop:3", configMap("banner", "sale")))
	for _, s := range []*stage{dev, staging, prod} {
		s.gets("shop:3")
		if s != prod {
			f.Equal("prod, before its turn", prod.image(), "shop:1")
		}
		s.RollOut("web", 1)
	}
	f.rolloutIs("shop", commit, "Healthy Healthy Healthy")

	t.Log("An unreachable cluster loses nothing, and holds up nobody.")
	f.set("shop", fleet)
	f.setIsReady("shop")
	staging.cutOff()
	f.await("staging", func(app *application) error {
		return testenv.Want(app.Status.Sync.Status == "Unknown" && app.Status.Health.Status == "Unknown", "Unknown")
	})
	commit = f.commit(shopAt("shop:4"))
	for _, s := range []*stage{dev, prod} {
		s.gets("shop:4")
		s.Goes("ConfigMap", "banner")
	}
	f.declare(`{apiVersion: v1, kind: Secret, metadata: {name: prod, labels: {argocd.argoproj.io/secret-type: cluster, fleet: shop}}, stringData: {server: nowhere}}`)
	f.setSays("shop", "ErrorOccurred", "True", "Secret 'prod'")
	f.control.Exists(appKind, f.name("prod"))
	f.control.Exists(appKind, f.name("staging"))
	staging.Exists("ConfigMap", "banner")
	f.Equal("staging, while it is cut off", staging.image(), "shop:3")
	staging.down.Store(false)
	f.synced("staging", commit)
	staging.Goes("ConfigMap", "banner")
}

// Covers ApplicationSet: spec.strategy.deletionOrder
func TestRolloutStopsAtAFailedSyncAndIsDeletedInReverse(t *testing.T) {
	f := newFixture(t)
	tree := foldersOf("1", "a", "b")
	// Only the real write is refused, so the Application compares, and then fails.
	tree["a/hook.yaml"] = configMap("Not_A_Name", "1", "argocd.argoproj.io/hook: PostSync")
	commit := f.commit(tree)
	template := strings.Replace(folderTemplate, "automated:", "retry: {limit: 0}, automated:", 1)
	f.set("set", listOf("a", "b"), template, inSteps("Reverse", "folder", "a", "b"))
	f.setSays("set", "RolloutProgressing", "True", "failed to sync")
	failed := f.control.Exists(appKind, f.name("a"))
	f.outOfSync("b", commit)
	f.setHasPass("set", "failed")
	f.Equal("the generation of the failed one", f.control.Exists(appKind, f.name("a")).GetGeneration(), failed.GetGeneration())
	f.Absent("ConfigMap", "b")

	commit = f.commit(foldersOf("1", "a", "b"))
	f.rolloutIs("set", commit, "Healthy Healthy")
	started := f.synced("b", commit).Status.OperationState.Operation
	f.Equal("who started the sync", started.InitiatedBy, argov1.Initiator{Username: "applicationset-controller", Automated: true})

	f.Patch("ConfigMap", "b", "test", "metadata: {finalizers: [example.com/hold]}")
	f.control.Remove(setKind, f.name("set"))
	f.awaitSet("set", func(set *argov1.ApplicationSet) error {
		return testenv.Want(strings.Contains(set.Status.Winch.Conditions[0].Message, "deletion of "+f.name("b")), "a wait for b")
	})
	f.control.Exists(appKind, f.name("a"))
	f.Patch("ConfigMap", "b", "test", "metadata: {finalizers: null}")
	f.control.Goes(setKind, f.name("set"))
	f.Absent("ConfigMap", "a", "b")
}

func TestRolloutReplacesASyncThatWaitsAndWithdrawsOneThatHasNotBegun(t *testing.T) {
	f := newFixture(t)
	project := func(windows string) {
		f.declare(`{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: "@ns@"},
  spec: {sourceRepos: ["*"], destinations: [{server: "*", namespace: "*"}], syncWindows: [` + windows + `]}}`)
	}
	tree := func(image string) files {
		return files{"a/all.yaml": workload("web", image) + configMap("late", image, "argocd.argoproj.io/sync-wave: '1'"), "b/all.yaml": configMap("b", image)}
	}
	project(`{kind: deny, schedule: "* * * * *", duration: 1h, applications: ["@ns@-b"]}`)
	f.commit(tree("web:broken"))
	f.set("set", listOf("a", "b"), strings.Replace(folderTemplate, "project: default", `project: "@ns@"`, 1), inSteps("AllAtOnce", "folder", "a", "b"))
	imageBecomes := func(image string) {
		f.Becomes("Deployment", "web", image, "spec", "template", "spec", "containers", "0", "image")
	}
	imageBecomes("web:broken")

	commit := f.commit(tree("web:fixed"))
	imageBecomes("web:fixed")
	f.RollOut("web", 1)
	f.rolloutIs("set", commit, "Healthy Pending")

	f.RollOut("web", 0)
	f.rolloutIs("set", commit, "Progressing Waiting")
	f.control.Becomes(appKind, f.name("b"), "<nil>", "operation")
	project("")
	f.refresh("b")
	f.Absent("ConfigMap", "b")
	f.RollOut("web", 1)
	f.Becomes("ConfigMap", "b", "web:fixed", "data", "value")
}

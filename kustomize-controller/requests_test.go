package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/testenv"
)

// summary describes requests about objects, sorted. Discovery and the listings that start watches are left out.
func summary(entries []controlplane.AuditEntry) []string {
	var lines []string
	for _, entry := range entries {
		if entry.Resource == "" || entry.Verb == "list" {
			continue
		}
		line := entry.Verb + " " + strings.TrimSuffix(entry.Resource+"/"+entry.Subresource, "/")
		if entry.DryRun {
			line += " dry-run"
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return lines
}

// costs checks the requests that the test's controller makes for act. A pass
// that outlasts a second may report progress, so spare status patches are allowed.
func (f *fixture) costs(c *controlplane.Controller, what string, spare int, act func(), wanted ...string) {
	f.Helper()
	requests := env.Requests(f.T, f.NS)
	act()
	f.passes(c, "app", 2)
	got := summary(requests())
	for ; spare > 0 && len(got) > len(wanted); spare-- {
		if i := slices.Index(got, statusPatch); i >= 0 {
			got = slices.Delete(got, i, i+1)
		}
	}
	slices.Sort(wanted)
	f.Equal("requests for "+what, got, wanted)
}

const statusPatch = "patch kustomizations/status"

func TestWorkFollowsChange(t *testing.T) {
	f := newFixture(t)
	c := f.ownController(flags())
	f.Apply(configMap("vars", "x"))
	tree := func(value, other string) files {
		return files{"app/a.yaml": configMap("a", value), "app/web.yaml": deployment("web", "web:1"), "other/README": other}
	}
	revision := f.publish(tree("1", ""))

	f.costs(c, "a creation", 1, func() {
		f.kustomize("app", "{path: app, interval: 1s, postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}]}}")
		f.ready("app", revision)
		f.awaitEvents(1)
	}, "patch kustomizations", "get configmaps", "patch configmaps dry-run", "patch deployments dry-run", statusPatch,
		"patch configmaps", "patch deployments", statusPatch, "create events")

	f.costs(c, "a change of health", 0, func() { f.RollOut("web", 1) }, statusPatch)

	f.costs(c, "idle passes and status churn", 0, func() {
		f.SetStatus("Deployment", "web", "collisionCount: 2")
		f.Must(env.Client.Status().Patch(f.Context(), f.Ref("Deployment", "web"), f.MergePatch("metadata: {annotations: {deployment.kubernetes.io/revision: '1'}}")))
		f.Apply(configMap("unrelated", "1"))
	})

	f.costs(c, "a commit elsewhere", 1, func() { f.ready("app", f.publish(tree("1", "edited"))) }, statusPatch)

	f.costs(c, "a commit to one object", 1, func() {
		revision = f.publish(tree("2", "edited"))
		f.ready("app", revision)
		f.awaitEvents(2)
	}, "patch configmaps dry-run", "patch configmaps", statusPatch, "create events")

	f.costs(c, "a field that another manager adds", 0, func() { f.Patch("ConfigMap", "a", "operator", "data: {theirs: x}") },
		"get configmaps", "patch configmaps dry-run")

	f.costs(c, "a hand edit", 0, func() {
		f.Patch("ConfigMap", "a", "kubectl-edit", "data: {value: hand}")
		f.awaitEvents(3)
	}, "get configmaps", "patch configmaps dry-run", "patch configmaps", statusPatch, "create events")

	fromScratch := []string{"get configmaps", "get configmaps", "get deployments", "patch configmaps dry-run", "patch deployments dry-run"}
	f.costs(c, "a request", 1, func() {
		f.request("app")
		f.awaitEvents(4)
	}, slices.Concat(fromScratch, []string{statusPatch, "create events"})...)

	f.costs(c, "a restart", 0, func() { f.Must(c.Restart(f.Context())) }, fromScratch...)
}

func (f *fixture) awaitEvents(n int) {
	f.Helper()
	f.await("app", func(*kustomization) error { return testenv.Want(len(f.events()) >= n, "%d events", n) })
}

func TestTheAuditVerifiesFromScratch(t *testing.T) {
	f := newFixture(t)
	f.ownController(flags("--full-resync=1s"))
	f.kustomize("app", "")
	before := f.ready("app", f.publish(files{"a.yaml": configMap("a", "1")}))
	requests := env.Requests(t, f.NS)
	after := f.await("app", func(*kustomization) error {
		return testenv.Want(strings.Count(fmt.Sprint(summary(requests())), "dry-run") >= 2, "two audits")
	})
	f.Equal("the version after audits that found nothing", after.ResourceVersion, before.ResourceVersion)
}

// The change is to a base, so nothing but a render can tell whom it concerns.
func TestACommitDoesNotWaitBehindTheAuditOfARestart(t *testing.T) {
	f := newFixture(t)
	c := f.ownController(flags("--concurrent=1"))
	names := []string{"a", "b", "c", "d", "e"}
	tree := files{}
	for _, name := range names {
		tree[name+"/kustomization.yaml"] = "resources: [../bases/" + name + "]"
		tree["bases/"+name+"/kustomization.yaml"] = "resources: [config.yaml]"
		tree["bases/"+name+"/config.yaml"] = configMap(name, "1")
		f.kustomize(name, "path: "+name)
	}
	revision := f.publish(tree)
	for _, name := range names {
		f.ready(name, revision)
	}

	c.Kill()
	tree["bases/c/config.yaml"] = configMap("c", "2")
	revision = f.publish(tree)
	requests := env.Requests(t, f.NS)
	f.Must(c.Restart(f.Context()))
	for _, name := range names {
		f.ready(name, revision)
	}
	var asked []string
	for _, entry := range requests() {
		if entry.Resource == "configmaps" && entry.Verb == "patch" {
			asked = append(asked, fmt.Sprint(entry.Name, " ", entry.DryRun))
		}
	}
	slices.Sort(asked[min(2, len(asked)):])
	f.Equal("the objects patched, and whether in a dry run", asked, []string{"c true", "c false", "a true", "b true", "d true", "e true"})
}

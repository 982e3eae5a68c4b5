package main

import (
	"fmt"
	"testing"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/testenv"
)

// Covers Kustomization: spec.dependsOn[].name
func TestADependantFollowsItsDependencyToEachRevision(t *testing.T) {
	f := newFixture(t)
	// Without polling, only a watch can bring the dependant back.
	f.ownController(flags("--requeue-dependency=1h"))
	tree := func(version string) files {
		return files{"db/a.yaml": deployment("db", "db:"+version), "app/a.yaml": configMap("app", version)}
	}
	first := f.publish(tree("1"))
	f.kustomize("app", "{path: app, dependsOn: [{name: db}]}")
	f.failing("app", meta.DependencyNotReadyReason, "'@ns@/db' does not exist")
	f.kustomize("db", "{path: db, wait: true}")
	f.awaitingHealth("db", first)
	f.failing("app", meta.DependencyNotReadyReason, "'@ns@/db' is not ready")
	f.Absent("ConfigMap", "app")
	f.RollOut("db", 1)
	f.ready("app", first)

	second := f.publish(tree("2"))
	f.awaitingHealth("db", second)
	f.failing("app", meta.DependencyNotReadyReason)
	f.valueIs("app", "1")
	f.RollOut("db", 1)
	f.ready("app", second)

	f.kustomize("db", "{path: db, wait: true, suspend: true}")
	f.publish(tree("3"))
	f.failing("app", meta.DependencyNotReadyReason)
	f.valueIs("app", "2")
}

func TestACycleIsReportedByItsMembersNames(t *testing.T) {
	f := newFixture(t)
	revision := f.publish(files{"README": ""})
	f.kustomize("a", "dependsOn: [{name: b}]")
	f.kustomize("b", "dependsOn: [{name: c}]")
	f.kustomize("c", "dependsOn: [{name: a}]")
	f.kustomize("outside", "dependsOn: [{name: a}]")
	f.kustomize("self", "dependsOn: [{name: self}]")
	f.failing("a", meta.DependencyNotReadyReason, "cycle: @ns@/a -> @ns@/b -> @ns@/c -> @ns@/a")
	f.failing("c", meta.DependencyNotReadyReason, "cycle: @ns@/c -> @ns@/a -> @ns@/b -> @ns@/c")
	f.failing("self", meta.DependencyNotReadyReason, "cycle: @ns@/self -> @ns@/self")
	f.failing("outside", meta.DependencyNotReadyReason, "'@ns@/a' is not ready")
	f.kustomize("c", "")
	f.ready("outside", revision)
}

// Covers Kustomization: spec.dependsOn[].namespace, spec.dependsOn[].readyExpr
func TestReadyExprReplacesOrJoinsTheBuiltInTest(t *testing.T) {
	for _, additive := range []bool{false, true} {
		t.Run(fmt.Sprint("additive=", additive), func(t *testing.T) {
			f := newFixture(t)
			other := &fixture{Objects: env.Objects(t, env.Namespace(t))}
			f.ownController(flags("--no-cross-namespace-refs", fmt.Sprint("--feature-gates=AdditiveCELDependencyCheck=", additive)))
			revision := f.publish(files{"a.yaml": configMap("a", "1")})
			// It has no source, so it is never Ready. It is also another shard's.
			other.kustomize("gate", "")
			f.kustomize("app", "dependsOn: [{name: gate, namespace: "+other.NS+", readyExpr: dep.metadata.labels.open == self.metadata.name}]")
			f.failing("app", meta.DependencyNotReadyReason, "no such key")
			other.Patch("Kustomization", "gate", "test", "metadata: {labels: {open: someone-else}}")
			f.failing("app", meta.DependencyNotReadyReason, "according to its readyExpr")
			other.Patch("Kustomization", "gate", "test", "metadata: {labels: {open: app}}")
			if additive {
				f.await("app", func(k *kustomization) error {
					return testenv.Want(k.Status.Conditions[1].Message == "dependency '"+other.NS+"/gate' is not ready", "the built-in test to hold it")
				})
			} else {
				f.ready("app", revision)
			}
			f.kustomize("app", "dependsOn: [{name: gate, readyExpr: 'nobody.ready'}]")
			f.failing("app", meta.InvalidCELExpressionReason, "spec.dependsOn[0].readyExpr")
		})
	}
}

func TestReadyExprSeesOnlyTheReadinessOfAnotherTenant(t *testing.T) {
	f := newFixture(t)
	other := &fixture{Objects: env.Objects(t, env.Namespace(t))}
	revision := f.publish(files{"a.yaml": configMap("a", "1")})
	const private = "postBuild: {substitute: {tier: gold}}"
	other.kustomize("gate", private)
	f.kustomize("gate", "{suspend: true, "+private+"}")
	dependOn := func(namespace, readyExpr string) {
		f.kustomize("app", fmt.Sprintf("dependsOn: [{name: gate, namespace: %s, readyExpr: %q}]", namespace, readyExpr))
	}
	const readsSpec = "dep.spec.postBuild.substitute.tier == 'gold'"
	dependOn(other.NS, readsSpec)
	f.ready("app", revision)

	f.ownController(flags("--no-cross-namespace-refs"))
	dependOn(f.NS, readsSpec)
	f.ready("app", revision)
	dependOn(other.NS, readsSpec)
	f.failing("app", meta.DependencyNotReadyReason, "no such key: spec", "--no-cross-namespace-refs")
	dependOn(other.NS, "dep.status.conditions.exists(c, c.message != '')")
	f.failing("app", meta.DependencyNotReadyReason, "no such key: message")
	dependOn(other.NS, "dep.metadata.generation == 1 && dep.status.conditions.exists(c, c.type == 'Ready' && c.reason == 'ArtifactFailed')")
	f.ready("app", revision)
}

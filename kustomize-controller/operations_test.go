package main

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/testenv"
)

func TestAStandbyTakesOverFromALeaderThatShutsDown(t *testing.T) {
	f := newFixture(t)
	options := controlplane.ControllerOptions{Namespace: f.NS, Args: []string{
		// The lease outlasts the test, so only a clean release can hand it over.
		"--enable-leader-election", "--leader-election-lease-duration=1h", "--leader-election-retry-period=200ms",
	}}
	leader := f.ownController(options)
	f.kustomize("app", "")
	f.ready("app", f.publish(configMaps("a")))
	var leases coordinationv1.LeaseList
	f.Must(env.Client.List(f.Context(), &leases, client.InNamespace(f.NS)))
	f.Equal("a lease for the shard", len(leases.Items) == 1 && strings.HasPrefix(leases.Items[0].Name, "kustomize-controller-leader-election-"), true)

	standby := f.ownController(options)
	f.fetch(standby.HealthAddr, "/healthz")
	f.ready("app", f.publish(configMaps("b")))
	const ready = `winch_object_ready{kind="Kustomization",name="app",namespace="@ns@"}`
	f.Equal("the standby's share of the work", f.metric(standby, ready), -1.0)

	f.Must(leader.Stop(time.Minute))
	f.inventoryIs(f.ready("app", f.publish(configMaps("c"))), "@ns@_c__ConfigMap")
	f.metricBecomes(standby, ready, 1)
}

func TestAnObjectMovesBetweenShardsUntouched(t *testing.T) {
	f := newFixture(t)
	f.kustomize("app", "")
	f.ready("app", f.publish(configMaps("a")))
	version := f.Exists("ConfigMap", "a").GetResourceVersion()
	const ready = `winch_object_ready{kind="Kustomization",name="app",namespace="@ns@"}`
	f.metricBecomes(shared, ready, 1)

	second := f.ownController(flags())
	f.kustomize("app", "")
	f.metricBecomes(shared, ready, -1)
	f.metricBecomes(second, ready, 1)
	f.Equal("version", f.Exists("ConfigMap", "a").GetResourceVersion(), version)

	const verified = `winch_object_last_verified_timestamp_seconds{kind="Kustomization",name="app",namespace="@ns@"}`
	f.publish(files{"a.yaml": "kind: [broken"})
	f.metricBecomes(second, ready, 0)
	before := f.metric(second, verified)
	f.request("app")
	f.Equal("verified while failing", before > 0 && f.metric(second, verified) == before, true)
	f.ready("app", f.publish(configMaps("b")))
	testenv.Eventually(t, func() error { return testenv.Want(f.metric(second, verified) > before, "a later verification") })
}

func TestOneNamespaceCanBeWatchedAlone(t *testing.T) {
	f := newFixture(t)
	other := &fixture{Objects: env.Objects(t, env.Namespace(t))}
	revision := f.publish(configMaps("a"))
	c := f.ownController(controlplane.ControllerOptions{Namespace: other.NS, Args: []string{"--watch-all-namespaces=false"}})
	other.shard = f.shard
	f.kustomize("outside", "")
	other.kustomize("inside", "sourceRef: {kind: GitRepository, name: repo, namespace: "+f.NS+"}")
	other.ready("inside", revision)
	f.Equal("passes outside", f.metric(c, `winch_object_ready{kind="Kustomization",name="outside",namespace="@ns@"}`), -1.0)
	f.Equal("finalizers outside", len(f.Exists("Kustomization", "outside").GetFinalizers()), 0)
}

func TestFluxsFlagsAreAcceptedAndLogsAreJSON(t *testing.T) {
	f := newFixture(t)
	c := f.ownController(flags("--oom-watch-interval=1s", "--export-http-path-metrics",
		"--feature-gates=CacheSecretsAndConfigMaps=true,StrictPostBuildSubstitutions=false"))
	f.kustomize("app", "postBuild: {substitute: {a: b}}")
	f.ready("app", f.publish(files{"a.yaml": configMap("a", "<${undefined}>")}))
	f.valueIs("a", "<>")
	// The client logs an error for a request that the stop cuts short.
	testenv.Eventually(t, func() error {
		active, err := c.Metric(f.Context(), `controller_runtime_active_workers{controller="kustomization"}`)
		f.Must(err)
		return testenv.Want(active == 0, "no pass under way, and have %v", active)
	})
	f.Must(c.Stop(time.Minute))

	logged, err := os.ReadFile(c.LogFile())
	f.Must(err)
	var inert []string
	for line := range strings.Lines(string(logged)) {
		var record struct{ Level, Msg, Flag, Gate string }
		if err := json.Unmarshal([]byte(line), &record); err != nil || record.Level != "info" {
			t.Fatalf("not an info line in JSON: %s", line)
		}
		if strings.Contains(record.Msg, "no effect") {
			inert = append(inert, record.Flag+record.Gate)
		}
	}
	f.Equal("inert settings", inert, []string{"--export-http-path-metrics", "--oom-watch-interval", "CacheSecretsAndConfigMaps"})
}

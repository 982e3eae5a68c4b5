//go:build e2e

package limits

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/e2e/stack"
)

const maxObjects = 10_000

// tryRender has fill write the work tree, with an excess of 0 and then of 1. The first must yield so many ConfigMaps.
func tryRender(t *testing.T, fill func(a *app, excess int), configMaps int, parts ...string) {
	t.Helper()
	a := newWorld(t).newApp("large")
	fill(a, 0)
	a.start(a.commit("below"))
	a.holds("below")
	before := a.versions()
	if len(before) != configMaps {
		t.Fatalf("%d ConfigMaps were applied, want %d", len(before), configMaps)
	}

	fill(a, 1)
	a.commit("above")
	a.must(a.stack.Announce(t.Context(), a.repo))
	a.refuses(a.kustomization, a.applied, parts...)
	a.othersCarryOn()
	a.untouchedSince(before)
	if got := len(a.kustomization.Status.Inventory.Entries); got != configMaps {
		t.Errorf("the inventory has %d entries, want %d", got, configMaps)
	}
}

func TestTheSizeOfAManifest(t *testing.T) {
	const limit, count = 64 << 20, 128
	tryRender(t, func(a *app, excess int) {
		a.write("app/large.yaml", func(out io.Writer) error {
			for i := range count {
				head, tail, _ := strings.Cut(configMap(fmt.Sprint("part-", i), "|"), "|")
				if err := padded(out, head, tail, limit/count+excess); err != nil {
					return err
				}
				excess = 0
			}
			return nil
		})
	}, count+1, "app/large.yaml", "67108864 bytes", "--max-manifest-size")
}

func TestWhatAliasesAdd(t *testing.T) {
	const limit, each = 500_000, 1000
	tryRender(t, func(a *app, excess int) {
		// It is rendered and then left out, since no API server would store it.
		a.must(a.repo.Write(map[string]string{"app/aliases.yaml": `apiVersion: example.com/v1
kind: Settings
metadata: {name: aliases, annotations: {config.kubernetes.io/local-config: "true"}}
list: &list [&item x` + strings.Repeat(", x", each-2) + `]
copies: [x` + strings.Repeat(", *list", limit/each) + strings.Repeat(", *item", excess) + "]\n"}))
	}, 1, "app/aliases.yaml", "500000 nodes", "--max-manifest-size")
}

// manyObjects leaves room for the ConfigMap that each commit has.
func manyObjects(a *app, excess int) {
	files := map[string]string{}
	for i := range maxObjects - 1 + excess {
		files[fmt.Sprintf("app/many-%d.yaml", i/100)] += configMap(fmt.Sprint("many-", i), "x")
	}
	a.must(a.repo.Write(files))
}

func TestTheObjectsOfAKustomization(t *testing.T) {
	tryRender(t, manyObjects, maxObjects, "10000 objects", "--max-objects")
}

func TestTheObjectsOfAnApplication(t *testing.T) {
	a := newWorld(t).newApp("large")
	manyObjects(a, 0)
	good := a.commit("below")
	application := stack.Application("large", a.repo, "app", "default")
	a.must(a.stack.Client.Create(t.Context(), application))
	a.await(func() error { return a.stack.Synced(t.Context(), good, 1) })
	before := a.versions()
	if len(before) != maxObjects {
		t.Fatalf("%d ConfigMaps were applied, want %d", len(before), maxObjects)
	}

	// An Application's status has the revision that it was compared with, whether that was applied or not.
	live := func() string {
		state := a.state()
		a.must(a.read(state))
		return state.Data["value"]
	}
	a.accepts(application, live, "below")
	manyObjects(a, 1)
	a.commit("above")
	a.must(a.stack.AnnounceToApplications(t.Context(), a.repo))
	a.refuses(application, live, "10000 objects", "--max-objects")

	other := a.newApp("other")
	other.commit("first")
	neighbour := stack.Application("other", other.repo, "app", "default")
	a.othersCarryOn()
	a.untouchedSince(before)
	a.must(a.stack.Client.Create(t.Context(), neighbour))
	a.accepts(neighbour, func() string { return neighbour.Status.Sync.Status }, "Synced")
	other.holds("first")
}

// tryProgram renders a Jsonnet program that ends, and then one whose expression does not.
func tryProgram(t *testing.T, timeout time.Duration, expression string, parts ...string) {
	t.Helper()
	a := newWorld(t).newApp("endless")
	a.kustomization.Spec.Jsonnet = &kustomizev1.Jsonnet{}
	a.kustomization.Spec.Timeout = &metav1.Duration{Duration: timeout}
	program := func(value string) {
		a.must(a.repo.Write(map[string]string{"app/main.jsonnet": `local steps = std.range(1, 10000);
local repeat(f) = function(start, _) std.foldl(f, steps, start);
{apiVersion: 'v1', kind: 'ConfigMap', metadata: {name: 'endless', namespace: 'default'}, data: {value: std.toString(` + value + `)}}`}))
	}
	program("repeat(function(n, _) n + 1)(0, 0)")
	a.start(a.commit("below"))
	a.holds("10000")
	before := a.versions()

	program(expression)
	a.commit("above")
	a.must(a.stack.Announce(t.Context(), a.repo))
	a.refuses(a.kustomization, a.applied, parts...)
	a.othersCarryOn()
	a.untouchedSince(before)
}

// The default follows the interval, so this has the shortest timeout that there is.
func TestTheTimeOfARender(t *testing.T) {
	tryProgram(t, 30*time.Second, "repeat(repeat(repeat(function(n, _) n + 1)))(0, 0)", "time limit", "spec.timeout")
}

func TestTheMemoryOfARender(t *testing.T) {
	tryProgram(t, patience, "local f(n) = f(n + 1) tailstrict; f(0)", "536870912 bytes", "--render-max-memory")
}

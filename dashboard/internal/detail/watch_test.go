package detail

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/inspect"
	"github.com/winchcd/winch/internal/testenv"
)

func TestTheTreeFollowsAnApplication(t *testing.T) {
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			f := newFixture(t, kind, configMap("a", "v: one")+deployment("one"))
			f.create("")
			w := f.watch(f.lent())
			source := "GitRepository"
			if kind == kindHR {
				w.shows("source GitRepository>HelmChart")
				source = "HelmChart"
			}
			w.shows("application "+source+">"+kind+" @ns@ Synced Progressing", "managed "+kind+">ConfigMap a Synced\n",
				kind+">Deployment web Synced Progressing 0/1 ready", "owned Deployment>ReplicaSet", "owned ReplicaSet>Pod", "!warning")

			pod := f.pod()
			f.failPull(pod, "no such image")
			w.shows("ImagePullBackOff container main: ImagePullBackOff: no such image", "cause Failing ImagePullBackOff Pod "+pod)
			f.SetStatus("Pod", pod, `phase: Running, conditions: [{type: Ready, status: "True"}],
  containerStatuses: [{name: main, image: web, imageID: "", ready: true, restartCount: 2, state: {running: {}}}]`)
			w.shows(pod+" Healthy 1/1 ready, 2 restarts", "Deployment web Synced Healthy 1/1 ready", "@ns@ Synced Healthy", "!cause")

			// The first rollout's ReplicaSet goes from the tree with its last pod.
			f.commit(configMap("a", "v: one") + deployment("two"))
			f.SetStatus("Pod", f.pod(pod), `phase: Running, conditions: [{type: Ready, status: "True"}]`)
			w.shows("!" + pod[:strings.LastIndex(pod, "-")])

			f.synced(2)
			f.hold()
			f.commit(configMap("a", "v: two") + configMap("b", "v: two") + deployment("two"))
			w.shows("ConfigMap a OutOfSync", "ConfigMap b OutOfSync Missing Missing", "Deployment web Synced")

			f.home.Patch(kind, f.NS, "test", "metadata: {finalizers: null}")
			f.home.Remove(kind, f.NS)
			f.refused(<-w.ended, connect.CodeNotFound, "has been deleted")
		})
	}
}

func TestAUserWhoMayNotWatchIsPolledAndShownTheGaps(t *testing.T) {
	f := newFixture(t, kindKs, configMap("a", "v: one")+deployment("one")+"---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}")
	f.create("sync: {selfHeal: false}")
	f.synced(1)
	f.grant("ana", `{apiGroups: ["*"], resources: [kustomizations, configmaps, deployments], verbs: [get]}`)
	w := f.watch(f.as("ana"))
	w.shows("GitRepository app Unknown Forbidden", "ServiceAccount web Synced Unknown Forbidden", "ConfigMap a Synced\n",
		`warning The ReplicaSets of namespace @ns@ are left out`, "!>Pod")
	f.Remove("ConfigMap", "a")
	w.shows("ConfigMap a OutOfSync Missing Missing")
}

func TestWatchesAreBoundedAndGivenBack(t *testing.T) {
	f := newFixture(t, kindKs, configMap("a", "v: one"))
	f.create("sync: {selfHeal: false}")
	f.synced(1)
	f.watches = make(chan struct{}, 1)
	w := f.watch(f.lent())
	w.shows("ConfigMap a Synced\n")
	f.Equal("watches", len(f.watches), 1)
	f.Remove("ConfigMap", "a")
	w.shows("ConfigMap a OutOfSync Missing Missing")
	f.Remove(kindKs, f.NS)
	f.refused(<-w.ended, connect.CodeNotFound)
	f.Equal("watches", len(f.watches), 0)
}

func TestManyObjectsOfOneKindAreListed(t *testing.T) {
	var manifests strings.Builder
	for i := range fewestToList + 1 {
		manifests.WriteString(configMap(fmt.Sprint("c", i), "v: one"))
	}
	f := newFixture(t, kindKs, manifests.String())
	f.create("sync: {selfHeal: false}")
	f.synced(1)
	f.Remove("ConfigMap", "c7")
	testenv.Eventually(t, func() error {
		return f.match(outline(f.look(f.lent())), []string{"ConfigMap c20 Synced\n", "ConfigMap c7 OutOfSync Missing Missing"})
	})
}

func TestAHugeTreeKeepsTheTroubledWithTheirOwners(t *testing.T) {
	all := []*state{{node: &node{role: roleApplication}}}
	for i := range 2 * mostNodes {
		all = append(all, &state{node: &node{role: roleManaged, ref: inspect.Ref{Name: fmt.Sprint(i)}}, health: meta.Healthy})
	}
	owner := all[len(all)-1]
	pod := &state{node: &node{role: roleOwned, owner: owner.node}, health: meta.HealthDegraded}
	application, huge := all[0], &tree{}
	huge.choose(append(all, pod))
	if len(huge.shown) != mostNodes || huge.shown[0] != application || !slices.Equal(huge.shown[mostNodes-2:], []*state{owner, pod}) {
		t.Errorf("%d nodes are shown, ending in %+v", len(huge.shown), huge.shown[len(huge.shown)-1])
	}
	if len(huge.warnings) != 1 || !strings.Contains(huge.warnings[0], "1000 of its 2002") {
		t.Errorf("the warnings are %q", huge.warnings)
	}
}

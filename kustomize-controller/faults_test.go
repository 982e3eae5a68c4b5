package main

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/testenv"
)

func (f *fixture) reached(frozen <-chan struct{}) {
	f.Helper()
	testenv.Eventually(f.T, func() error {
		select {
		case <-frozen:
			return nil
		default:
			return testenv.Want(false, "the request to be made")
		}
	})
}

func writes(method, name string) func(*http.Request) bool {
	return func(r *http.Request) bool {
		return r.Method == method && strings.HasSuffix(r.URL.Path, "/configmaps/"+name) && !r.URL.Query().Has("dryRun")
	}
}

func configMaps(names ...string) files {
	tree := files{}
	for _, name := range names {
		tree[name+".yaml"] = configMap(name, "1")
	}
	return tree
}

func TestAKillDuringApplyOrPruneLosesAndOrphansNothing(t *testing.T) {
	f := newFixture(t)
	proxy := env.Proxy(t)
	c := f.ownController(controlplane.ControllerOptions{Kubeconfig: proxy.Kubeconfig, Args: []string{"--concurrent-ssa=1"}})
	f.kustomize("app", "")
	f.ready("app", f.publish(configMaps("keep")))
	uid := f.Exists("ConfigMap", "keep").GetUID()

	// The worst case: what the killed pass created is no longer wanted when the next begins.
	frozen := proxy.Freeze(writes(http.MethodPatch, "b"))
	f.publish(configMaps("keep", "a", "b", "c"))
	f.reached(frozen)
	c.Kill()
	f.Exists("ConfigMap", "b")
	f.Absent("ConfigMap", "c")
	revision := f.publish(configMaps("keep", "x", "y", "z"))
	f.Must(c.Restart(f.Context()))
	f.inventoryIs(f.ready("app", revision), "@ns@_keep__ConfigMap", "@ns@_x__ConfigMap", "@ns@_y__ConfigMap", "@ns@_z__ConfigMap")
	f.Absent("ConfigMap", "a", "b", "c")

	// And the reverse: what the killed pass deleted is wanted again.
	frozen = proxy.Freeze(writes(http.MethodDelete, "y"))
	f.publish(configMaps("keep"))
	f.reached(frozen)
	c.Kill()
	f.Exists("ConfigMap", "x")
	f.Absent("ConfigMap", "y", "z")
	revision = f.publish(configMaps("keep", "z"))
	f.Must(c.Restart(f.Context()))
	f.inventoryIs(f.ready("app", revision), "@ns@_keep__ConfigMap", "@ns@_z__ConfigMap")
	f.Absent("ConfigMap", "x", "y")
	f.Exists("ConfigMap", "z")
	f.Equal("uid", f.Exists("ConfigMap", "keep").GetUID(), uid)

	frozen = proxy.Freeze(writes(http.MethodDelete, "z"))
	f.Remove("Kustomization", "app")
	f.reached(frozen)
	f.Must(c.Restart(f.Context()))
	f.Goes("Kustomization", "app")
	f.Absent("ConfigMap", "keep")
}

func TestAnEditDuringAPassLosesNeitherTheEditNorTheInventory(t *testing.T) {
	f := newFixture(t)
	proxy := env.Proxy(t)
	f.ownController(controlplane.ControllerOptions{Kubeconfig: proxy.Kubeconfig})
	edit := f.MergePatch("spec: {path: two}")
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if writes(http.MethodPatch, "one")(r) {
			if err := env.Client.Patch(r.Context(), f.Ref("Kustomization", "app"), edit); err != nil {
				t.Error(err)
			}
		}
		server.ServeHTTP(w, r)
	})
	f.publish(files{"one/a.yaml": configMap("one", "1"), "two/a.yaml": configMap("two", "1")})
	f.kustomize("app", "path: one")
	k := f.await("app", func(k *kustomization) error {
		return testenv.Want(k.Status.ObservedGeneration == 2, "the edit observed")
	})
	f.inventoryIs(k, "@ns@_two__ConfigMap")
	f.Absent("ConfigMap", "one")
}

func TestASlowPassShowsProgress(t *testing.T) {
	f := newFixture(t)
	proxy := env.Proxy(t)
	f.ownController(controlplane.ControllerOptions{Kubeconfig: proxy.Kubeconfig})
	f.kustomize("app", "")
	f.ready("app", f.publish(files{"a.yaml": configMap("a", "1")}))
	proxy.Freeze(writes(http.MethodPatch, "a"))
	revision := f.publish(files{"a.yaml": configMap("a", "2")})
	f.condition("app", "Unknown", meta.ProgressingReason, revision)
}

func TestABrokenWatchIsNotTakenForSilence(t *testing.T) {
	f := newFixture(t)
	proxy := env.Proxy(t)
	c := f.ownController(controlplane.ControllerOptions{Kubeconfig: proxy.Kubeconfig})
	f.Apply(configMap("vars", "1"))
	f.kustomize("app", "postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}]}")
	f.ready("app", f.publish(files{"a.yaml": configMap("a", "git") + configMap("b", "git") + deployment("web", "web:${value}")}))

	answerWatches := func(code int) {
		proxy.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if watchesConfigMaps(r) {
				http.Error(w, "", code)
			} else {
				server.ServeHTTP(w, r)
			}
		})
	}
	const broken = `winch_watches{cluster="local",resource="configmaps",state="broken"}`
	answerWatches(http.StatusServiceUnavailable)
	proxy.Drop(watchesConfigMaps)
	f.syncIs("app", meta.SyncUnknown, "the watch on configmaps, the referenced ConfigMaps is broken")
	f.metricBecomes(c, broken, 2)

	// With the history of these edits compacted away, only a new listing can show them.
	f.Patch("ConfigMap", "a", "anyone", "data: {value: hand}")
	f.Remove("ConfigMap", "b")
	f.Patch("ConfigMap", "vars", "anyone", "data: {value: '2'}")
	answerWatches(http.StatusGone)
	f.Becomes("ConfigMap", "a", "git", "data", "value")
	f.Becomes("ConfigMap", "b", "git", "data", "value")
	f.Becomes("Deployment", "web", "web:2", "spec", "template", "spec", "containers", "0", "image")

	proxy.Intercept(nil)
	f.syncIs("app", meta.Synced)
	f.metricBecomes(c, broken, 0)
}

func TestAClusterThatWentBackInTimeIsNoticed(t *testing.T) {
	f := newFixture(t)
	// The shared cluster has seen far more writes than this one, as if it had been restored from a backup.
	restored := testenv.New(t, controlplane.Options{})
	restored.MustApply(t, "", f.Expand("{apiVersion: v1, kind: Namespace, metadata: {name: '@ns@'}}"))
	for i := range 400 {
		f.Patch("GitRepository", "repo", "test", fmt.Sprintf("metadata: {annotations: {writes: '%d'}}", i))
	}
	proxy := env.Proxy(t)
	kubeconfig, err := os.ReadFile(proxy.Kubeconfig)
	f.Must(err)
	f.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: cluster}, stringData: {value: %q}}`, kubeconfig))
	f.kustomize("app", "kubeConfig: {secretRef: {name: cluster}}")
	f.ready("app", f.publish(configMaps("a")))

	elsewhere := restored.Handler(t)
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) { elsewhere.ServeHTTP(w, r) })
	proxy.Drop(func(*http.Request) bool { return true })
	testenv.Eventually(t, func() error {
		return testenv.Want(f.In(restored).Find("ConfigMap", "a") != nil, "the object to be put back")
	})
}

func TestAWatchThatNeverOpensIsBroken(t *testing.T) {
	f := newFixture(t)
	proxy := env.Proxy(t)
	f.ownController(controlplane.ControllerOptions{Kubeconfig: proxy.Kubeconfig})
	f.kustomize("app", "")
	f.ready("app", f.publish(configMaps("a")))
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if watchesConfigMaps(r) {
			<-r.Context().Done()
		} else {
			server.ServeHTTP(w, r)
		}
	})
	proxy.Drop(watchesConfigMaps)
	f.syncIs("app", meta.SyncUnknown, "the watch on configmaps is broken")
}

func watchesConfigMaps(r *http.Request) bool {
	return strings.HasSuffix(r.URL.Path, "/configmaps") && r.URL.Query().Has("watch")
}

// Package flow tests the controllers in bin/ together, from Git to the cluster.
package flow

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/e2e/stack"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/gitserver"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/process"
	"github.com/winchcd/winch/internal/testenv"
)

// The GitRepository and the first Kustomization share a name. Their intervals
// are an hour, so that no periodic pass can cover for a missed change.
const rootName, rootPath = "my-app", "k8s/production"

// world is a cluster, a Git repository and both controllers. Tests kill
// controllers, so each has its own.
type world struct {
	*testing.T
	env               *testenv.Env
	repo              *gitserver.Repo
	gitDown           atomic.Bool
	source, kustomize *controlplane.Controller
	// proxy carries kustomize-controller's requests.
	proxy *testenv.Proxy
}

// flags are each controller's.
type flags struct{ source, kustomize []string }

func newWorld(t *testing.T, args flags) *world {
	t.Helper()
	t.Parallel()
	w := &world{T: t, env: testenv.New(t, controlplane.Options{Audit: true})}
	git, err := gitserver.Start(gitserver.Options{Middleware: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			if w.gitDown.Load() {
				http.Error(out, "down for maintenance", http.StatusServiceUnavailable)
				return
			}
			next.ServeHTTP(out, r)
		})
	}})
	w.must(err)
	t.Cleanup(func() { _ = git.Close() })
	w.repo, err = git.NewRepo(rootName)
	w.must(err)
	root, err := controlplane.ProjectRoot()
	w.must(err)
	w.proxy = w.env.Proxy(t)
	w.source = w.env.RunController(t, controlplane.ControllerOptions{
		Name: "source-controller", Binary: filepath.Join(root, "bin", "source-controller"), Storage: true,
		Args: args.source,
	})
	w.kustomize = w.env.RunController(t, controlplane.ControllerOptions{
		Name: "kustomize-controller", Binary: filepath.Join(root, "bin", "kustomize-controller"), Kubeconfig: w.proxy.Kubeconfig,
		Args: args.kustomize,
	})
	w.must(w.env.Client.Create(t.Context(), stack.GitRepository(w.repo, time.Hour)))
	w.must(w.env.Client.Create(t.Context(), stack.Kustomization(rootName, w.repo, rootPath)))
	return w
}

// startStack is for a test that needs every controller, which it then starts itself.
func startStack(t *testing.T, options controlplane.Options) *stack.Stack {
	t.Helper()
	s, err := stack.Start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		for _, controller := range s.Controllers {
			if t.Failed() {
				t.Logf("controller log:\n%s", process.Tail(controller.Logs(), 60))
			}
		}
		s.Stop()
	})
	return s
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// commit makes the named ConfigMaps the repository's whole content, and announces it.
func (w *world) commit(names ...string) string {
	w.Helper()
	return w.publish("Change to "+strings.Join(names, ", "), map[string]string{rootPath + "/all.yaml": configMaps(names...)})
}

func configMaps(names ...string) string {
	var manifests strings.Builder
	for _, name := range names {
		fmt.Fprintf(&manifests, "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: default}}\n", name)
	}
	return manifests.String()
}

// publish commits the work tree with files added, and announces the commit.
func (w *world) publish(message string, files map[string]string) string {
	w.Helper()
	commit, err := w.repo.Publish(message, files)
	w.must(err)
	w.annotate(stack.GitRepository(w.repo, 0), map[string]string{meta.RequestedAtAnnotation: time.Now().String()})
	return commit
}

func (w *world) annotate(object client.Object, annotations map[string]string) {
	w.Helper()
	patch := client.MergeFrom(object.DeepCopyObject().(client.Object))
	object.SetAnnotations(annotations)
	w.must(w.env.Client.Patch(w.Context(), object, patch))
}

// wipeSource kills source-controller and takes its artifacts away.
func (w *world) wipeSource() {
	w.source.Kill()
	kinds, err := os.ReadDir(w.source.StoragePath)
	for _, kind := range kinds {
		err = errors.Join(err, os.RemoveAll(filepath.Join(w.source.StoragePath, kind.Name())))
	}
	if err != nil {
		w.Error(err)
	}
}

// await returns the root Kustomization once it passes check.
func (w *world) await(what string, check func(*kustomizev1.Kustomization) bool) (k *kustomizev1.Kustomization) {
	w.Helper()
	testenv.Eventually(w.T, func() error {
		k = &kustomizev1.Kustomization{}
		err := w.env.Client.Get(w.Context(), client.ObjectKey{Namespace: meta.DefaultNamespace, Name: rootName}, k)
		if err == nil && !check(k) {
			err = fmt.Errorf("want %s, have %+v", what, lifecycle.Ready(k))
		}
		return err
	})
	return k
}

// holds checks that the cluster has the named ConfigMaps, waits until it has no other, and returns their UIDs.
// A prune may follow Ready, but what is wanted must never be missing.
func (w *world) holds(names ...string) (uids map[string]types.UID) {
	w.Helper()
	testenv.Eventually(w.T, func() error {
		var list corev1.ConfigMapList
		w.must(w.env.Client.List(w.Context(), &list, client.InNamespace("default")))
		var got []string
		uids = map[string]types.UID{}
		for _, item := range list.Items {
			got, uids[item.Name] = append(got, item.Name), item.UID
		}
		if slices.ContainsFunc(names, func(name string) bool { return uids[name] == "" }) {
			w.Fatalf("the cluster holds %v, want %v", got, names)
		}
		return testenv.Want(len(got) == len(names), "only %v, not %v", names, got)
	})
	return uids
}

func (w *world) reaches(commit string, names ...string) map[string]types.UID {
	w.Helper()
	w.await(commit, func(k *kustomizev1.Kustomization) bool {
		return lifecycle.IsReady(k) && k.Status.LastAppliedRevision == "main@sha1:"+commit && len(k.Status.Inventory.Entries) == len(names)
	})
	return w.holds(names...)
}

package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/testenv"
)

// bootSite is a cluster to bootstrap, in namespace gitops. It has no node: its pods are
// only called ready, and source-controller and kustomize-controller run as processes.
type bootSite struct {
	*controlplane.Cluster
	kube        client.Client
	home        string
	controllers []*controlplane.Controller
}

func newBootSite(t *testing.T) *bootSite {
	// Every twenty seconds, the pods' collector would fail a pod that a test keeps terminating.
	cluster, err := controlplane.Start(t.Context(), controlplane.Options{
		ControllerManager: true, ControllerManagerFlags: []string{"--controllers=*,-pod-garbage-collector-controller"},
	})
	check(t, err)
	t.Cleanup(cluster.Stop)
	s := &bootSite{Cluster: cluster, home: t.TempDir()}
	s.kube, err = client.New(cluster.Config, client.Options{Scheme: testenv.Scheme()})
	check(t, err)
	t.Cleanup(s.stopControllers)
	go s.playKubelet(t.Context())
	return s
}

func (s *bootSite) playKubelet(ctx context.Context) {
	for tick := time.Tick(200 * time.Millisecond); ctx.Err() == nil; <-tick {
		var pods corev1.PodList
		_ = s.kube.List(ctx, &pods, client.MatchingFields{"status.phase": "Pending"}) // What fails is tried again.
		for _, pod := range pods.Items {
			pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
			_ = s.kube.Status().Update(ctx, &pod)
		}
	}
}

func (s *bootSite) startControllers(t *testing.T) {
	root, err := controlplane.ProjectRoot()
	check(t, err)
	for _, name := range []string{"source-controller", "kustomize-controller"} {
		controller, err := s.StartController(t.Context(), controlplane.ControllerOptions{
			Name: name, Binary: filepath.Join(root, "bin", name), Namespace: "gitops", Storage: name == "source-controller",
		})
		check(t, err)
		s.controllers = append(s.controllers, controller)
	}
}

func (s *bootSite) stopControllers() {
	for _, controller := range s.controllers {
		controller.Kill()
	}
	s.controllers = nil
}

// bootRun is winch as a process, so that it has only the test's tokens, home folder and SSH agent.
type bootRun struct {
	*command
	process *os.Process
}

func (s *bootSite) winch(t *testing.T, line string, variables ...string) bootRun {
	args := append([]string{"-n", "gitops", "--kubeconfig", s.Kubeconfig}, strings.Fields(line)...)
	c := &command{t: t, args: args, done: make(chan struct{})}
	self, err := os.Executable()
	check(t, err)
	process := exec.CommandContext(t.Context(), self, args...)
	process.Env = append([]string{asWinch, "HOME=" + s.home, "TMPDIR=" + s.home}, variables...)
	// The public key is on stdout, and is needed while the command runs.
	process.Stdout, process.Stderr = c, c
	check(t, process.Start())
	go func() {
		defer close(c.done)
		_ = process.Wait()
		c.code = process.ProcessState.ExitCode()
	}()
	return bootRun{c, process.Process}
}

func (s *bootSite) secret(t *testing.T) map[string][]byte {
	var secret corev1.Secret
	check(t, s.kube.Get(t.Context(), client.ObjectKey{Namespace: "gitops", Name: "gitops"}, &secret))
	return secret.Data
}

func (s *bootSite) secretLacks(t *testing.T, value string) {
	t.Helper()
	for key, stored := range s.secret(t) {
		if bytes.Contains(stored, []byte(value)) {
			t.Errorf("the Secret holds the user's credentials in %s", key)
		}
	}
}

func (s *bootSite) deployment(t *testing.T, namespace, name string) *appsv1.Deployment {
	var deployment appsv1.Deployment
	check(t, s.kube.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, &deployment))
	return &deployment
}

func (s *bootSite) root(t *testing.T) *kustomizev1.Kustomization {
	var root kustomizev1.Kustomization
	check(t, s.kube.Get(t.Context(), client.ObjectKey{Namespace: "gitops", Name: "gitops"}, &root))
	return &root
}

// find takes "APIVERSION KIND [NAMESPACE/]NAME", and returns nil if there is no such object.
func (s *bootSite) find(t *testing.T, id string) *unstructured.Unstructured {
	t.Helper()
	words := strings.Fields(id)
	object := &unstructured.Unstructured{Object: map[string]any{"apiVersion": words[0], "kind": words[1]}}
	key := client.ObjectKey{Name: words[2]}
	if namespace, name, found := strings.Cut(key.Name, "/"); found {
		key = client.ObjectKey{Namespace: namespace, Name: name}
	}
	err := s.kube.Get(t.Context(), key, object)
	if apierrors.IsNotFound(err) || apimeta.IsNoMatchError(err) {
		return nil
	}
	check(t, err)
	return object
}

func (s *bootSite) has(t *testing.T, want bool, ids ...string) {
	t.Helper()
	for _, id := range ids {
		if object := s.find(t, id); (object != nil && object.GetDeletionTimestamp() == nil) != want {
			t.Errorf("%s: want existence to be %t", id, want)
		}
	}
}

// versions shows any write to what the root manages, or to the Secret.
func (s *bootSite) versions(t *testing.T) map[string]string {
	ids := []string{"v1 Secret gitops/gitops"}
	for _, entry := range s.root(t).Status.Inventory.Entries {
		parts := strings.Split(entry.ID, "_")
		ids = append(ids, fmt.Sprintf("%s %s %s", strings.TrimPrefix(parts[2]+"/"+entry.Version, "/"), parts[3], strings.TrimPrefix(parts[0]+"/"+parts[1], "/")))
	}
	versions := map[string]string{}
	for _, id := range ids {
		object := s.find(t, id)
		// Controllers write status at any moment.
		if versions[id] = object.GetResourceVersion(); object.Object["status"] != nil {
			versions[id] = fmt.Sprint(object.GetGeneration(), object.GetLabels(), object.GetAnnotations())
		}
	}
	return versions
}

// forgetRoot makes the cluster follow nothing, which is quicker than an uninstall.
func (s *bootSite) forgetRoot(t *testing.T) {
	s.forgetRootButLogin(t)
	check(t, s.kube.Delete(t.Context(), s.find(t, "v1 Secret gitops/gitops")))
}

func (s *bootSite) forgetRootButLogin(t *testing.T) {
	s.winch(t, "suspend ks gitops").succeeds()
	for _, id := range []string{"kustomize.toolkit.fluxcd.io/v1 Kustomization gitops/gitops", "source.toolkit.fluxcd.io/v1 GitRepository gitops/gitops"} {
		check(t, s.kube.Delete(t.Context(), s.find(t, id)))
		s.awaitGone(t, id)
	}
}

func (s *bootSite) awaitGone(t *testing.T, id string) {
	testenv.Eventually(t, func() error {
		if s.find(t, id) != nil {
			return fmt.Errorf("%s still exists", id)
		}
		return nil
	})
}

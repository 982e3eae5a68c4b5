package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/testenv"
)

// fluxSite is a cluster with the real Flux's manifests. Flux's pods do nothing, and Winch's run as processes.
type fluxSite struct {
	*testenv.Env
	// migrator is the kubeconfig of the user who runs winch.
	migrator string

	stuck   atomic.Value
	mu      sync.Mutex
	running map[string]*controlplane.Controller
	args    map[string][]string
}

func newFluxSite(t *testing.T) *fluxSite {
	cluster, err := controlplane.Start(t.Context(), controlplane.Options{ControllerManager: true, Audit: true})
	check(t, err)
	t.Cleanup(cluster.Stop)
	s := &fluxSite{Env: &testenv.Env{Cluster: cluster}, running: map[string]*controlplane.Controller{}, args: map[string][]string{}}
	s.Client, err = client.NewWithWatch(cluster.Config, client.Options{Scheme: testenv.Scheme()})
	check(t, err)
	user, err := cluster.User("migrator", controlplane.AdminGroup)
	check(t, err)
	s.migrator = user.Kubeconfig
	return s
}

func (s *fluxSite) winch(t *testing.T, line string) *command { return start(t, s.migrator, line) }

// interrupted interrupts a command when meanwhile returns.
func (s *fluxSite) interrupted(t *testing.T, line string, meanwhile func(*command)) *command {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	c := startUntil(ctx, t, s.migrator, line)
	meanwhile(c)
	return c
}

func toolOutput(t *testing.T, stdin, tool string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), testenv.Tool(t, tool), args...)
	cmd.Env, cmd.Stdin, cmd.Stderr = []string{"HOME=" + t.TempDir(), "KUBECONFIG=" + os.DevNull}, strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", tool, args, err, &stderr)
	}
	return string(out)
}

// fluxManifests come from the flux command, which has them built in.
func fluxManifests(t *testing.T, flags ...string) string {
	return toolOutput(t, "", "flux", append([]string{"install", "--export", "--registry=mirror.invalid/fluxcd"}, flags...)...)
}

func (s *fluxSite) kubectl(t *testing.T, stdin, line string) string {
	t.Helper()
	return toolOutput(t, stdin, "kubectl", append(strings.Fields(line), "--kubeconfig="+s.Kubeconfig)...)
}

// applyAs applies manifests as a field manager, and returns their inventory. With an owner, it labels them as Flux does.
func (s *fluxSite) applyAs(t *testing.T, manager, owner, manifests string) inventory.Set {
	t.Helper()
	applied := inventory.Set{}
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifests)); ; {
		object := new(unstructured.Unstructured)
		if err := decoder.Decode(object); errors.Is(err, io.EOF) {
			return applied
		} else if check(t, err); object.Object == nil {
			continue
		}
		if owner != "" {
			check(t, unstructured.SetNestedField(object.Object, owner, "metadata", "labels", kustomizev1.NameLabel))
			check(t, unstructured.SetNestedField(object.Object, "flux-system", "metadata", "labels", kustomizev1.NamespaceLabel))
		}
		// A new CRD takes a moment to be served.
		testenv.Eventually(t, func() error {
			return s.Client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(object.DeepCopy()), client.FieldOwner(manager), client.ForceOwnership)
		})
		kind := object.GroupVersionKind()
		applied[inventory.ID{Group: kind.Group, Kind: kind.Kind, Namespace: object.GetNamespace(), Name: object.GetName()}.Key()] = kind.Version
	}
}

func (s *fluxSite) setStatus(t *testing.T, k *kind, namespace, name string, status fields) {
	t.Helper()
	object := new(unstructured.Unstructured)
	object.SetGroupVersionKind(k.resource.GroupVersion().WithKind(k.name))
	object.SetNamespace(namespace)
	object.SetName(name)
	patch, err := json.Marshal(fields{"status": status})
	check(t, err)
	check(t, s.Client.Status().Patch(t.Context(), object, client.RawPatch(types.MergePatchType, patch)))
}

// serveAsFlux gives a source an artifact that stays served, as from a persistent volume.
func (s *fluxSite) serveAsFlux(t *testing.T, kind, namespace, name, revision string, files map[string]string) {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	for path, content := range files {
		check(t, archive.WriteHeader(&tar.Header{Name: path, Mode: 0o600, Size: int64(len(content))}))
		_, err := io.WriteString(archive, content)
		check(t, err)
	}
	check(t, errors.Join(archive.Close(), zipped.Close()))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(packed.Bytes()) }))
	t.Cleanup(server.Close)
	s.setStatus(t, kindNamed(kind), namespace, name, fields{"observedGeneration": 1, "conditions": readyByFlux(), "artifact": fields{
		"url": server.URL, "path": "served", "revision": revision, "lastUpdateTime": metav1.Now(), "digest": fmt.Sprintf("sha256:%x", sha256.Sum256(packed.Bytes())),
	}})
}

func readyByFlux() []metav1.Condition {
	return []metav1.Condition{{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Succeeded", ObservedGeneration: 1, LastTransitionTime: metav1.Now()}}
}

// runPods stands in for a kubelet until the test ends. No image of missing.invalid starts,
// nor any pod of the app that stuck names.
func (s *fluxSite) runPods(t *testing.T, asProcesses bool) {
	done := make(chan struct{})
	t.Cleanup(func() { <-done; s.stopControllers() })
	go func() {
		defer close(done)
		wait.UntilWithContext(t.Context(), func(ctx context.Context) {
			var pods corev1.PodList
			_ = s.Client.List(ctx, &pods, client.InNamespace("flux-system"), client.MatchingFields{"status.phase": "Pending"})
			for i := range pods.Items {
				pod := &pods.Items[i]
				container := pod.Spec.Containers[0]
				if strings.HasPrefix(container.Image, "missing.invalid/") || s.stuck.Load() == pod.Labels["app"] {
					continue
				}
				if asProcesses && strings.HasPrefix(container.Image, "winch.invalid/") {
					if err := s.runController(ctx, pod.Labels["app"], container.Args); err != nil && ctx.Err() == nil {
						t.Error(err)
					}
				}
				pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
				_ = s.Client.Status().Update(ctx, pod)
			}
		}, 200*time.Millisecond)
	}()
}

// runController gives the process the rights of its ServiceAccount, and its pod's flags other than addresses.
func (s *fluxSite) runController(ctx context.Context, name string, args []string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if earlier := s.running[name]; earlier != nil && slices.Equal(s.args[name], args) {
		return nil
	} else if earlier != nil {
		earlier.Kill()
	}
	s.args[name] = slices.Clone(args)
	root, err := controlplane.ProjectRoot()
	if err != nil {
		return err
	}
	account, err := s.User("system:serviceaccount:flux-system:" + name)
	if err != nil {
		return err
	}
	controller, err := s.StartController(ctx, controlplane.ControllerOptions{
		Name: name, Binary: filepath.Join(root, "bin", name), Kubeconfig: account.Kubeconfig,
		Storage: name == "source-controller", Notification: name == "notification-controller",
		Args: slices.DeleteFunc(args, func(arg string) bool { return strings.Contains(arg, "-addr=") || strings.Contains(arg, "-path=") }),
	})
	if err == nil {
		s.running[name] = controller
	}
	return err
}

func (s *fluxSite) controller(name string) *controlplane.Controller {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.running[name]
}

func (s *fluxSite) stopControllers() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, controller := range s.running {
		controller.Kill()
	}
}

// deployments gives each in Flux's namespace as "name,replicas,image".
func (s *fluxSite) deployments(t *testing.T) string {
	return s.kubectl(t, "", `get deployments -n flux-system -o jsonpath={range.items[*]}{.metadata.name},{.spec.replicas},{..image}{"\n"}{end}`)
}

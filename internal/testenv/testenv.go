// Package testenv gives tests a real API server with Winch's CRDs, and
// controllers that run as processes. A package shares one cluster:
//
//	var env *testenv.Env
//
//	func TestMain(m *testing.M) {
//		testenv.ExecMain(main) // Only where the package is a controller.
//		testenv.Main(m, controlplane.Options{Audit: true}, func(e *testenv.Env) error {
//			env = e
//			_, err := e.StartShared(controlplane.ControllerOptions{Name: "kustomize-controller"})
//			return err
//		})
//	}
package testenv

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	generatorv1 "github.com/winchcd/winch/apis/generator/v1beta1"
	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	imagev1 "github.com/winchcd/winch/apis/image/v1"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	notificationv1 "github.com/winchcd/winch/apis/notification/v1"
	notificationv1beta3 "github.com/winchcd/winch/apis/notification/v1beta3"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/controlplane"
)

// Env is a cluster with Winch's CRDs and the flux-system namespace.
type Env struct {
	*controlplane.Cluster

	// Client is the administrator's, and has no cache.
	Client client.WithWatch

	shared []*controlplane.Controller
}

// Scheme returns a scheme of Kubernetes' kinds and Winch's.
func Scheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	apis := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, sourcev1.AddToScheme, generatorv1.AddToScheme, kustomizev1.AddToScheme, helmv2.AddToScheme,
		notificationv1.AddToScheme, notificationv1beta3.AddToScheme, imagev1.AddToScheme, argov1.AddToScheme)
	if err := apis.AddToScheme(scheme); err != nil {
		panic(err)
	}
	return scheme
}

// Start starts an Env, which the caller stops. Tests use Main or New.
func Start(ctx context.Context, opts controlplane.Options) (*Env, error) {
	log.SetLogger(logr.Discard()) // Without one, controller-runtime prints a stack trace.
	opts.CRDs = true
	cluster, err := controlplane.Start(ctx, opts)
	if err != nil {
		return nil, err
	}
	env := &Env{Cluster: cluster}
	if err := env.prepare(ctx); err != nil {
		cluster.Stop()
		return nil, err
	}
	return env, nil
}

func (e *Env) prepare(ctx context.Context) (err error) {
	if e.Client, err = client.NewWithWatch(e.Config, client.Options{Scheme: Scheme()}); err != nil {
		return err
	}
	return e.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "flux-system"}})
}

// Stop ends the shared controllers and the cluster.
func (e *Env) Stop() {
	for _, controller := range e.shared {
		controller.Kill()
	}
	e.Cluster.Stop()
}

// Main is the body of a TestMain: it starts an Env, hands it to setup, runs
// the tests and exits.
func Main(m *testing.M, opts controlplane.Options, setup func(*Env) error) {
	code, err := run(m, opts, setup)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func run(m *testing.M, opts controlplane.Options, setup func(*Env) error) (int, error) {
	env, err := Start(context.Background(), opts)
	if err != nil {
		return 0, err
	}
	defer env.Stop()
	if err := setup(env); err != nil {
		return 0, err
	}
	code := m.Run()
	errs := []error{env.Err()}
	for _, controller := range env.shared {
		errs = append(errs, controller.Err())
	}
	return code, errors.Join(errs...)
}

// New starts an Env for one test, such as a second cluster.
func New(t testing.TB, opts controlplane.Options) *Env {
	t.Helper()
	env, err := Start(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(env.Stop)
	return env
}

// Namespace creates a namespace of the test's own. If the test fails, the
// shared controllers' log lines that name it are printed.
func (e *Env) Namespace(t testing.TB) string {
	t.Helper()
	name := "test-" + strings.ToLower(rand.Text()[:8])
	if err := e.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		for _, controller := range e.shared {
			logOnFailure(t, controller, name)
		}
	})
	return name
}

// MustApply applies YAML documents, in namespace unless they name another.
func (e *Env) MustApply(t testing.TB, namespace, manifests string) {
	t.Helper()
	if err := e.ApplyIn(t.Context(), namespace, []byte(manifests)); err != nil {
		t.Fatal(err)
	}
}

// Requests starts recording. The function that it returns lists the requests
// that user has made since, without watches and leases. It needs Options.Audit.
func (e *Env) Requests(t testing.TB, user string) func() []controlplane.AuditEntry {
	t.Helper()
	_, start, err := e.Audit(t.Context(), 0)
	if err != nil {
		t.Fatal(err)
	}
	return func() []controlplane.AuditEntry {
		t.Helper()
		entries, _, err := e.Audit(t.Context(), start)
		if err != nil {
			t.Fatal(err)
		}
		var requests []controlplane.AuditEntry
		for _, entry := range entries {
			if entry.User == user && !entry.Background() {
				requests = append(requests, entry)
			}
		}
		return requests
	}
}

// Tool returns the path of a program, or fails the test with the way to get it.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := controlplane.FindTool(name)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

//go:build e2e

// Package limits tries each limit on input at its default, against the controllers in bin/.
package limits

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/e2e/stack"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/gitserver"
	"github.com/winchcd/winch/internal/process"
)

// patience bounds each wait and each fetch. The largest inputs take minutes.
const patience = 20 * time.Minute

// world is a cluster and all controllers, with no flag set. Each test has its own, so that a peak of memory is its own too.
type world struct {
	*testing.T
	stack *stack.Stack
	// bystander shares the controllers with whatever passes a limit.
	bystander *app
}

type object interface {
	client.Object
	CommonStatus() *meta.Status
}

func newWorld(t *testing.T) *world {
	t.Helper()
	s, err := stack.Start(t.Context(), controlplane.Options{})
	w := &world{T: t, stack: s}
	w.must(err)
	t.Cleanup(func() {
		defer s.Stop()
		for _, controller := range s.Controllers {
			checkPeak(t, controller)
			if t.Failed() {
				t.Logf("controller log:\n%.8000s", process.Tail(controller.Logs(), 30))
			}
		}
	})
	w.must(s.StartAllControllers(t.Context()))
	for _, controller := range s.Controllers {
		w.must(capMemory(t.Context(), controller))
	}
	w.bystander = w.newApp("bystander")
	w.bystander.start(w.bystander.commit("first"))
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// await is Stack.Await for work that reports nothing for minutes.
func (w *world) await(check func() error) {
	w.Helper()
	ctx, cancel := context.WithTimeout(w.Context(), patience)
	defer cancel()
	for {
		err := w.stack.Await(ctx, check)
		if err == nil {
			return
		}
		if errors.Is(err, stack.ErrFailed) || w.stack.Err() != nil || ctx.Err() != nil {
			w.Fatal(err)
		}
		w.Log(err)
	}
}

// read refreshes o. It asks the cache where it can, since a wait reads at each change in the cluster.
func (w *world) read(o client.Object) error {
	key := client.ObjectKeyFromObject(o)
	if w.stack.Seen.Get(w.Context(), key, o) == nil {
		return nil
	}
	return w.stack.Client.Get(w.Context(), key, o)
}

// accepts waits until o is ready, and what it has taken ends with want.
func (w *world) accepts(o object, taken func() string, want string) {
	w.Helper()
	w.await(func() error {
		if err := w.read(o); err != nil {
			return err
		}
		if err := stack.Ready(o); err != nil {
			return fmt.Errorf("%T %s %w", o, o.GetName(), err)
		}
		if got := taken(); got == "" || !strings.HasSuffix(got, want) {
			return fmt.Errorf("%T %s is at %q, want %q", o, o.GetName(), got, want)
		}
		return nil
	})
}

// refuses waits until o fails with all of parts in its message, and checks that it has taken nothing since it was last read.
func (w *world) refuses(o object, taken func() string, parts ...string) {
	w.Helper()
	good := taken()
	w.await(func() error {
		if err := w.read(o); err != nil {
			return err
		}
		if got := taken(); got != good {
			return fmt.Errorf("%w: %T %s went from %q to %q", stack.ErrFailed, o, o.GetName(), good, got)
		}
		failure := stack.Ready(o)
		if !errors.Is(failure, stack.ErrFailed) {
			return fmt.Errorf("%T %s has not failed", o, o.GetName())
		}
		for _, part := range parts {
			if !strings.Contains(failure.Error(), part) {
				return fmt.Errorf("want %q, but %T %s %w", part, o, o.GetName(), failure)
			}
		}
		return nil
	})
}

// othersCarryOn takes a new commit through source-controller and kustomize-controller.
func (w *world) othersCarryOn() {
	w.Helper()
	commit := w.bystander.commit("second")
	w.must(w.stack.Announce(w.Context(), w.bystander.repo))
	w.bystander.reaches(commit)
	w.bystander.holds("second")
	w.must(w.stack.Err())
}

func revisionOf(source interface{ GetArtifact() *meta.Artifact }) func() string {
	return func() string {
		if artifact := source.GetArtifact(); artifact != nil {
			return artifact.Revision
		}
		return ""
	}
}

// serves downloads the whole of an artifact.
func (w *world) serves(artifact *meta.Artifact) {
	w.Helper()
	request, err := http.NewRequestWithContext(w.Context(), http.MethodGet, artifact.URL, nil)
	w.must(err)
	response, err := http.DefaultClient.Do(request)
	w.must(err)
	defer response.Body.Close()
	if size, err := io.Copy(io.Discard, response.Body); err != nil || response.StatusCode != http.StatusOK || size == 0 {
		w.Fatalf("the last good artifact: %s with %d bytes, %v", response.Status, size, err)
	}
}

// app is a repository whose folder "app" has a ConfigMap of its name, which tells the commit that is live.
type app struct {
	*world
	repo          *gitserver.Repo
	kustomization *kustomizev1.Kustomization
}

func (w *world) newApp(name string) *app {
	w.Helper()
	repo, err := w.stack.Git.NewRepo(name)
	w.must(err)
	return &app{world: w, repo: repo, kustomization: stack.Kustomization(name, repo, "app")}
}

func configMap(name, value string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: default}, data: {value: '%s'}}\n", name, value)
}

// commit pushes the work tree, and tells nobody.
func (a *app) commit(value string) string {
	a.Helper()
	commit, err := a.repo.Publish(value, map[string]string{"app/state.yaml": configMap(a.repo.Name, value)})
	a.must(err)
	return commit
}

func (a *app) start(commit string) {
	a.Helper()
	source := stack.GitRepository(a.repo, time.Hour)
	source.Spec.Timeout = &metav1.Duration{Duration: patience}
	a.must(a.stack.Client.Create(a.Context(), source))
	a.accepts(source, revisionOf(source), commit)
	a.must(a.stack.Client.Create(a.Context(), a.kustomization))
	a.reaches(commit)
}

func (a *app) applied() string { return a.kustomization.Status.LastAppliedRevision }

func (a *app) reaches(commit string) {
	a.Helper()
	a.accepts(a.kustomization, a.applied, commit)
}

func (a *app) state() *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: a.repo.Name}}
}

func (a *app) holds(want string) {
	a.Helper()
	state := a.state()
	a.must(a.stack.Client.Get(a.Context(), client.ObjectKeyFromObject(state), state))
	if got := state.Data["value"]; got != want {
		a.Fatalf("the ConfigMap %s holds %q, want %q", state.Name, got, want)
	}
}

// versions returns the UID and resourceVersion of each ConfigMap but the bystander's.
func (w *world) versions() map[string]string {
	w.Helper()
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("ConfigMapList"))
	w.must(w.stack.Client.List(w.Context(), &list, client.InNamespace("default")))
	found := map[string]string{}
	for _, item := range list.Items {
		if item.Name != w.bystander.repo.Name && item.Name != "kube-root-ca.crt" {
			found[item.Name] = string(item.UID) + " " + item.ResourceVersion
		}
	}
	return found
}

func (w *world) untouchedSince(before map[string]string) {
	w.Helper()
	after := w.versions()
	for name, version := range before {
		if after[name] != version {
			w.Fatalf("the ConfigMap %s went from %q to %q", name, version, after[name])
		}
	}
	if len(after) != len(before) {
		w.Fatalf("%d ConfigMaps became %d", len(before), len(after))
	}
}

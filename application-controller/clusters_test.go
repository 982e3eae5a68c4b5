package main

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/testenv"
)

// stage is a real API server behind a front that can be cut off.
type stage struct {
	testenv.Objects
	front *httptest.Server
	// down has requests refused, and silent has them left unanswered.
	down, silent atomic.Bool
}

// addStage registers cluster under name.
func (f *fixture) addStage(name string, cluster *testenv.Env) *stage {
	f.Helper()
	s, forward := &stage{Objects: testenv.Objects{T: f.T, Env: cluster, NS: f.NS}}, cluster.Handler(f.T)
	s.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: "@ns@"}}`)
	s.front = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.silent.Load() {
			// The server notices a closed connection only once the body is read.
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
			return
		}
		if s.down.Load() {
			panic(http.ErrAbortHandler)
		}
		forward.ServeHTTP(w, r)
	}))
	f.Cleanup(func() {
		s.cutOff()
		s.front.Close()
	})
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.front.Certificate().Raw})
	config, err := json.Marshal(map[string]any{"tlsClientConfig": map[string]any{"caData": authority}})
	f.Must(err)
	f.declare(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: %s, labels: {argocd.argoproj.io/secret-type: cluster, fleet: shop}},
  stringData: {name: %[1]s, server: %q, config: %q}}`, name, s.front.URL, config))
	return s
}

func (s *stage) cutOff() {
	s.down.Store(true)
	s.front.CloseClientConnections()
}

func (s *stage) image() string {
	return testenv.Field(s.Find("Deployment", "web"), "spec", "template", "spec", "containers", "0", "image")
}

// gets waits for an image to be applied.
func (s *stage) gets(image string) {
	s.Helper()
	testenv.Eventually(s.T, func() error { return testenv.Want(s.image() == image, "the image %s, not %s", image, s.image()) })
}

func onCluster(name string) string {
	return `destination: {name: ` + name + `, namespace: "@ns@"}` + "\n"
}

// The step timeout is an hour, so a worker that waited for the silent cluster would never come free.
func TestASilentClusterHoldsNoWorker(t *testing.T) {
	f := newFixture(t)
	f.ownController("--concurrent=1", "--step-timeout=1h")
	far := f.addStage("far", env)
	names := []string{"a", "b", "c"}
	commit := f.commit(foldersOf("1", "a", "b", "c", "near"))
	for _, name := range names {
		f.app(name, inFolder(name)+onCluster("far"))
	}
	f.app("near", inFolder("near"))
	for _, name := range append(names, "near") {
		f.synced(name, commit)
	}
	far.silent.Store(true)
	f.synced("near", f.commit(foldersOf("2", "a", "b", "c", "near")))
	for _, name := range names {
		f.Equal("the status of "+name, f.reports(name, argov1.ComparisonError, "cannot be reached").Status.Sync.Status, "Unknown")
		f.valueIs(name, "1")
	}
	commit = f.commit(foldersOf("3", "a", "b", "c", "near"))
	f.synced("near", commit)
	far.silent.Store(false)
	f.synced("a", commit)
}

func TestObjectsStayInAClusterThatIsLeftOrForgotten(t *testing.T) {
	f := newFixture(t)
	other := testenv.New(t, controlplane.Options{})
	f.ownController()
	far := f.addStage("far", other)
	commit := f.commit(files{"app/all.yaml": configMap("a", "1")})
	f.app("web", "", cascade)
	f.synced("web", commit)

	f.app("web", onCluster("far"), cascade)
	f.synced("web", commit)
	far.Exists("ConfigMap", "a")
	events := forwarded.Feed(t, appKind, f.control.NS, f.name("web"))
	events.Await("PruneBlocked", "1 objects were left in the previous cluster")

	f.control.Remove("Secret", "far")
	f.reports("web", argov1.InvalidSpecError, "far")
	f.deleteApp("web")
	f.appGoes("web")
	events.Await("PruneFailed", "no longer registered")
	far.Exists("ConfigMap", "a")
	f.valueIs("a", "1")
}

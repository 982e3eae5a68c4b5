package cluster

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/winchcd/winch/internal/testenv"
)

// swallow is the status of a server that never answers.
const swallow = 0

type flaky struct {
	*httptest.Server
	status, probes, others atomic.Int64
}

func newFlaky(t *testing.T, status int64) *flaky {
	f := &flaky{}
	f.status.Store(status)
	f.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/version" {
			f.probes.Add(1)
		} else {
			f.others.Add(1)
		}
		if status := f.status.Load(); status == swallow {
			<-r.Context().Done()
		} else {
			http.Error(w, "HUSH", int(status))
		}
	}))
	t.Cleanup(func() {
		f.CloseClientConnections()
		f.Close()
	})
	return f
}

func (f *flaky) acquire(t *testing.T, pool *Pool, pace Pace) (c *Cluster, release func(), wakes *atomic.Int64) {
	wakes = new(atomic.Int64)
	c, release, err := pool.AcquireMonitored(Monitored{
		Key: f.URL, Pace: pace, Configure: func() (*rest.Config, error) { return &rest.Config{Host: f.URL}, nil },
	}, func() { wakes.Add(1) })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(release)
	return c, release, wakes
}

func TestOneProbeServesAllWhoAskAboutASilentCluster(t *testing.T) {
	t.Parallel()
	server, pool := newFlaky(t, swallow), NewPool(KubeconfigOptions{}, "test")
	for range 100 {
		c, _, _ := server.acquire(t, pool, Pace{Patience: 10 * time.Millisecond, Timeout: time.Hour})
		if err := c.Reachable(t.Context()); !errors.Is(err, ErrNoAnswerYet) {
			t.Fatalf("got %v", err)
		}
	}
	testenv.Eventually(t, func() error {
		return testenv.Want(server.probes.Load() == 1, "one probe, not %d", server.probes.Load())
	})
}

func TestAClusterDiesAndReturns(t *testing.T) {
	t.Parallel()
	pace := Pace{Patience: time.Hour, Timeout: time.Second, Interval: 50 * time.Millisecond, Retry: 10 * time.Millisecond}
	server, pool := newFlaky(t, http.StatusForbidden), NewPool(KubeconfigOptions{}, "test")
	c, _, wakes := server.acquire(t, pool, pace)
	_, release, released := server.acquire(t, pool, pace)
	release()
	becomes := func(want string, change func()) {
		t.Helper()
		before := wakes.Load()
		change()
		testenv.Eventually(t, func() error {
			err := c.Reachable(t.Context())
			is := err == nil && want == "" || err != nil && want != "" && strings.HasSuffix(err.Error(), want)
			return testenv.Want(is && wakes.Load() > before, "a wake and %q, not %v", want, err)
		})
	}
	list := func() error {
		_, err := c.Watches.Resource(schema.GroupVersionResource{Version: "v1", Resource: "pods"}).List(t.Context(), metav1.ListOptions{})
		return err
	}
	becomes("", func() {})

	// This client has no timeout, so only the monitor can end its request.
	hanging := make(chan error)
	becomes("it did not answer in 1s", func() {
		server.status.Store(swallow)
		go func() { hanging <- list() }()
	})
	first := <-hanging
	asked := server.others.Load()
	for _, err := range []error{first, list()} {
		if err == nil || !strings.Contains(err.Error(), "the cluster cannot be reached") {
			t.Errorf("a request got %v", err)
		}
	}
	if server.others.Load() != asked {
		t.Error("a request went to a cluster that is known to be down")
	}

	becomes("it answered 503", func() { server.status.Store(http.StatusServiceUnavailable) })
	becomes("it refuses the credentials (401)", func() { server.status.Store(http.StatusUnauthorized) })
	becomes("", func() { server.status.Store(http.StatusOK) })
	if _ = list(); server.others.Load() == asked {
		t.Error("requests are still held back")
	}
	becomes("connection refused", server.Close)
	if released.Load() > 0 {
		t.Error("a holder was woken after its release")
	}
}

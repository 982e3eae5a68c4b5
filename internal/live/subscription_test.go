package live

import (
	"net/http"
	"net/http/httptest"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/health"
)

func TestDroppingABrokenWatchWakesWhoeverReportedIt(t *testing.T) {
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	defer down.Close()
	local, err := cluster.Local(&rest.Config{Host: down.URL})
	if err != nil {
		t.Fatal(err)
	}
	s := NewWatcher(t.Context(), "").Subscribe(local, &health.Judge{}, true, func() {})
	defer s.Close()
	maps := cluster.Resource{GroupVersionResource: corev1.SchemeGroupVersion.WithResource("configmaps"), Namespaced: true}
	if _, err := s.Track(t.Context(), maps, types.NamespacedName{Namespace: "a", Name: "b"}, true); err != nil || len(s.Unwatched()) != 1 {
		t.Fatalf("got %v, and %v unwatched", err, s.Unwatched())
	}
	s.Sweep()
	select {
	case <-s.Changes():
	default:
	}
	if s.Sweep(); len(s.Changes()) != 1 || len(s.Unwatched()) != 0 {
		t.Errorf("got %d wakes, and %v unwatched", len(s.Changes()), s.Unwatched())
	}
}

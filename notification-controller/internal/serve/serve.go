// Package serve runs the controller's two HTTP servers.
package serve

import (
	"context"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/winchcd/winch/internal/graceful"
	"github.com/winchcd/winch/internal/manager"
)

const (
	headerTimeout   = 5 * time.Second
	readTimeout     = 30 * time.Second
	idleTimeout     = 2 * time.Minute
	shutdownTimeout = 2 * time.Second
	maxHeaderBytes  = 64 << 10
)

// Server is one listener.
type Server struct {
	Address string
	// Metric is the name of the histogram of request durations.
	Metric string
	// Label, if set, gives the histogram's handler label. It must come from a bounded set.
	Label   func(*http.Request) string
	Handler http.Handler
}

// Add listens at once, so that a taken port fails the start and early callers
// wait. Every replica answers, once the manager's caches are filled.
func (s Server) Add(ctx context.Context, mgr *manager.Manager) error {
	durations := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: s.Metric, Help: "How long requests took to answer.",
	}, []string{"code", "method", "handler"})
	if err := metrics.Registry.Register(durations); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.Address)
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler: s.measured(durations), MaxHeaderBytes: maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout, ReadTimeout: readTimeout, IdleTimeout: idleTimeout,
	}
	return mgr.Add(manager.OnEveryReplica(func(ctx context.Context) error {
		return graceful.Serve(ctx, server, listener, shutdownTimeout)
	}))
}

func (s Server) measured(durations *prometheus.HistogramVec) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		started, reply := time.Now(), &recorder{ResponseWriter: w, code: http.StatusOK}
		s.Handler.ServeHTTP(reply, request)
		method, label := "other", ""
		if request.Method == http.MethodPost {
			method = request.Method
		}
		if s.Label != nil {
			label = s.Label(request)
		}
		durations.WithLabelValues(strconv.Itoa(reply.code), method, label).Observe(time.Since(started).Seconds())
	})
}

type recorder struct {
	http.ResponseWriter
	code int
}

func (r *recorder) WriteHeader(code int) {
	r.code = code
	r.ResponseWriter.WriteHeader(code)
}

// Unwrap lets http.ResponseController reach the connection.
func (r *recorder) Unwrap() http.ResponseWriter { return r.ResponseWriter }

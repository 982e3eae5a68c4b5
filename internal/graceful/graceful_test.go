package graceful

import (
	"context"
	"net"
	"net/http"
	"testing"
	"time"
)

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

func TestARequestHasOnlyTheGraceToFinish(t *testing.T) {
	for name, c := range map[string]struct {
		grace, work time.Duration
		answered    bool
	}{
		"in time":  {grace: time.Minute, work: 50 * time.Millisecond, answered: true},
		"too slow": {grace: 50 * time.Millisecond, work: time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				stop()
				select {
				case <-time.After(c.work):
				case <-r.Context().Done():
				}
			})}
			listener, ended := listen(t), make(chan error, 1)
			go func() { ended <- Serve(ctx, server, listener, c.grace) }()

			response, err := http.Get("http://" + listener.Addr().String())
			if err == nil {
				defer response.Body.Close()
			}
			if answered := err == nil; answered != c.answered {
				t.Errorf("answered = %t, want %t: %v", answered, c.answered, err)
			}
			if err := <-ended; err != nil {
				t.Errorf("Serve: %v", err)
			}
		})
	}
}

func TestABrokenListenerIsAnError(t *testing.T) {
	listener := listen(t)
	_ = listener.Close()
	if Serve(t.Context(), &http.Server{ReadHeaderTimeout: time.Minute}, listener, time.Second) == nil {
		t.Error("Serve returned no error")
	}
}

// Package graceful runs an HTTP server for as long as a context lasts.
package graceful

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"
)

// Serve answers until ctx ends. Requests then have grace to finish, and those that do not are cut off.
func Serve(ctx context.Context, server *http.Server, listener net.Listener, grace time.Duration) error {
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	if err := server.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}

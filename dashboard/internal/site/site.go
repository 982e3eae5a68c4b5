// Package site puts the UI, the API and sign-in behind one set of guards.
package site

import (
	"context"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/winchcd/winch/dashboard/internal/assets"
	"github.com/winchcd/winch/dashboard/internal/identity"
	"github.com/winchcd/winch/dashboard/internal/service"
	"github.com/winchcd/winch/internal/graceful"
)

const (
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
	shutdownTime = 5 * time.Second
)

// Site is one dashboard.
type Site struct {
	Service *service.Service
	// Identify returns the user behind a request, or nil.
	Identify func(context.Context, *http.Request) (*identity.User, error)
	// SignIn serves /auth/, unless it is nil.
	SignIn http.Handler
	// Secure is true if browsers reach it over HTTPS.
	Secure bool
}

// Handler refuses a write from another origin, before anything else.
func (s Site) Handler() http.Handler {
	routes := http.NewServeMux()
	path, api := s.Service.Handler()
	routes.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
		api.ServeHTTP(w, r.WithContext(identity.With(r.Context(), func(ctx context.Context) (*identity.User, error) { return s.Identify(ctx, r) })))
	})
	ui := assets.Handler()
	routes.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			http.NotFound(w, r)
			return
		}
		ui.ServeHTTP(w, r)
	})
	guard := http.NewCrossOriginProtection()
	if s.SignIn != nil {
		routes.Handle("/auth/", s.SignIn)
		// A SAML provider posts its answer from its own origin. That is tied to the browser by a cookie.
		guard.AddInsecureBypassPattern("POST /auth/{provider}/callback")
	}
	guarded := guard.Handler(withDeadlines(routes))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy": contentPolicy, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin",
			"Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Resource-Policy": "same-origin", "Cache-Control": "no-store",
		} {
			w.Header().Set(name, value)
		}
		if s.Secure {
			w.Header().Set("Strict-Transport-Security", "max-age=31536000")
		}
		guarded.ServeHTTP(w, r)
	})
}

// Token returns a request's bearer token, or "".
func Token(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// Serve answers HTTP/1 and HTTP/2, which gRPC needs, until ctx ends. That ends the streams too.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, Protocols: new(http.Protocols),
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	return graceful.Serve(ctx, server, listener, shutdownTime)
}

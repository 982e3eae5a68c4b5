// Package signin signs people in, and keeps their sessions in cookies.
package signin

import (
	"context"
	"errors"
	"log/slog"
	"net/http"

	"github.com/spf13/pflag"

	"github.com/winchcd/winch/dashboard/internal/identity"
)

// Options are the flags of sign-in.
type Options struct {
	// Dir holds sign-in.yaml, session.key, and the files that the first names.
	Dir string
}

// BindFlags adds the options' flags.
func (o *Options) BindFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.Dir, "sign-in-dir", "/etc/winch/dashboard", "The folder with sign-in.yaml, session.key and the files that those name.")
}

// SignIn serves /auth/.
type SignIn struct{ http.Handler }

// New fails if no way to sign in is configured.
func New(context.Context, Options, *slog.Logger) (*SignIn, error) { return nil, errors.ErrUnsupported }

// User returns whose session a request has, or nil. It may be called again while the request lasts.
func (s *SignIn) User(*http.Request) *identity.User { return nil }

// Methods lists the ways to sign in.
func (s *SignIn) Methods() []identity.Method { return nil }

// Secure reports whether people reach the dashboard over HTTPS.
func (s *SignIn) Secure() bool { return false }

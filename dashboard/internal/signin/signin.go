// Package signin signs people in, and keeps their sessions in cookies.
package signin

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"time"

	"github.com/spf13/pflag"

	"github.com/winchcd/winch/dashboard/internal/identity"
	"github.com/winchcd/winch/internal/text"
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
type SignIn struct {
	http.Handler

	url       string
	secure    bool
	lifetime  time.Duration
	proxies   []netip.Prefix
	providers []*provider

	sessions, flows sealer
	limits          *limits
	log             *slog.Logger
	now             func() time.Time
}

// New fails if no way to sign in is configured. It contacts no provider.
func New(ctx context.Context, o Options, log *slog.Logger) (*SignIn, error) {
	dir := folder(o.Dir)
	c, err := readConfig(dir)
	if err != nil {
		return nil, err
	}
	s := &SignIn{limits: newLimits(), log: log, now: time.Now}
	if err := s.configure(c, dir); err != nil {
		return nil, fmt.Errorf("%s: %w", dir.path(configFile), err)
	}
	if s.sessions, s.flows, err = readSealers(dir); err != nil {
		return nil, err
	}
	for _, p := range c.Providers {
		if p.admitsAll() {
			log.WarnContext(ctx, "Every account of this provider can sign in, since it lists no organizations or groups", "provider", p.Name)
		}
	}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /auth/logout", s.logout)
	for _, p := range s.providers {
		route := func(method, step string, serve func(http.ResponseWriter, *http.Request, *provider)) {
			routes.HandleFunc(method+" /auth/"+p.name+"/"+step, func(w http.ResponseWriter, r *http.Request) { serve(w, r, p) })
		}
		if p.directory != nil {
			route(http.MethodPost, "password", s.password)
			continue
		}
		route(http.MethodGet, "login", s.login)
		route(p.redirector.answerMethod(), "callback", s.callback)
		if saml, is := p.redirector.(*samlProvider); is {
			routes.HandleFunc("GET /auth/"+p.name+"/metadata", saml.serveMetadata)
		}
	}
	s.Handler = routes
	return s, nil
}

// Methods lists the ways to sign in.
func (s *SignIn) Methods() []identity.Method {
	var methods []identity.Method
	for _, p := range s.providers {
		methods = append(methods, identity.Method{Name: p.name, Label: p.label, Password: p.directory != nil})
	}
	return methods
}

// Secure reports whether people reach the dashboard over HTTPS.
func (s *SignIn) Secure() bool { return s.secure }

// admit starts the session of someone whom a provider vouches for.
func (s *SignIn) admit(w http.ResponseWriter, r *http.Request, p *provider, who *account) error {
	name, err := p.names.qualify(who.name)
	if err != nil {
		return refused.because("the name %q %w", text.Cut(who.name, maxName), err)
	}
	groups, dropped := p.names.qualifyGroups(who.groups)
	if len(dropped) > 0 {
		s.log.WarnContext(r.Context(), "Left out groups", "provider", p.name, "user", name, "groups", text.List(dropped, "; "))
	}
	now := s.now()
	expires := now.Add(s.lifetime)
	if !who.until.IsZero() && who.until.Before(expires) {
		expires = who.until
	}
	if !expires.After(now) {
		return expired.because("the provider's session of %q has ended already", name)
	}
	if err := s.writeSession(w, r, session{Provider: p.fingerprint, Name: name, Groups: groups, Started: now, Expires: expires}); err != nil {
		return err
	}
	s.log.InfoContext(r.Context(), "Signed in", "provider", p.name, "user", name, "groups", len(groups), "address", s.client(r).String())
	return nil
}

func (s *SignIn) logFailure(r *http.Request, p *provider, err error) {
	// A provider or a visitor may have written part of it.
	const maxCause = 1000
	s.log.WarnContext(r.Context(), "Sign-in failed", "provider", p.name, "code", string(codeOf(err)),
		"error", text.Cut(err.Error(), maxCause), "address", s.client(r).String())
}

func (s *SignIn) logout(w http.ResponseWriter, r *http.Request) {
	if user := s.User(r); user != nil {
		s.log.InfoContext(r.Context(), "Signed out", "user", user.Name)
	}
	s.clearSession(w, r, 0)
	w.WriteHeader(http.StatusNoContent)
}

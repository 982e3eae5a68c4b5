package signin

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/winchcd/winch/dashboard/internal/identity"
)

const (
	sessionCookie = "session"
	// partSize leaves room for a name and attributes in the 4096 bytes that a browser keeps.
	partSize = 3800
	maxParts = 8
)

type session struct {
	// Provider is a fingerprint.
	Provider         string
	Name             string
	Groups           []string
	Started, Expires time.Time
}

// User returns whose session a request has, or nil. It may be called again while the request lasts.
func (s *SignIn) User(r *http.Request) *identity.User {
	var found session
	if !s.sessions.open(s.joinParts(r), &found) || !slices.ContainsFunc(s.providers, func(p *provider) bool { return p.fingerprint == found.Provider }) {
		return nil
	}
	// The lifetime may have been shortened since.
	if end := found.Started.Add(s.lifetime); end.Before(found.Expires) {
		found.Expires = end
	}
	if !s.now().Before(found.Expires) {
		return nil
	}
	return &identity.User{Name: found.Name, Groups: found.Groups, Expires: found.Expires}
}

// writeSession puts the number of parts before the first. A longer session's may be left over, since a cross-site POST does not show them.
func (s *SignIn) writeSession(w http.ResponseWriter, r *http.Request, value session) error {
	sealed, err := s.sessions.seal(value)
	if err != nil {
		return err
	}
	parts := slices.Collect(slices.Chunk([]byte(sealed), partSize))
	if len(parts) > maxParts {
		return refused.because("the %d groups of %q do not fit in %d cookies: have the provider send fewer", len(value.Groups), value.Name, maxParts)
	}
	parts[0] = slices.Concat([]byte(strconv.Itoa(len(parts))+"."), parts[0])
	for number, part := range parts {
		http.SetCookie(w, s.cookie(sessionCookie, number, string(part), value.Expires.Sub(value.Started)))
	}
	s.clearSession(w, r, len(parts))
	return nil
}

func (s *SignIn) joinParts(r *http.Request) string {
	prefix, first, _ := strings.Cut(s.cookieValue(r, sessionCookie, 0), ".")
	count, err := strconv.Atoi(prefix)
	if err != nil || count < 1 || count > maxParts {
		return ""
	}
	parts := []string{first}
	for number := 1; number < count; number++ {
		parts = append(parts, s.cookieValue(r, sessionCookie, number))
	}
	return strings.Join(parts, "")
}

func (s *SignIn) clearSession(w http.ResponseWriter, r *http.Request, from int) {
	for number := from; number < maxParts; number++ {
		if s.cookieValue(r, sessionCookie, number) != "" {
			http.SetCookie(w, s.cookie(sessionCookie, number, "", 0))
		}
	}
}

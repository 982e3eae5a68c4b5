package signin

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"
	"unicode"

	"golang.org/x/oauth2"
)

const (
	flowCookie   = "flow"
	flowLifetime = 15 * time.Minute
	// flowSlots is how many tabs can sign in at once. A fixed set of names keeps abandoned flows from filling the browser's requests.
	flowSlots = 4
	maxNext   = 1024
	maxAnswer = 1 << 20
)

// flow is a sign-in that a browser has begun, kept in a cookie until it returns.
type flow struct {
	// Provider is a fingerprint.
	Provider               string
	State, Nonce, Verifier string
	Next                   string
	Expires                time.Time
}

func (s *SignIn) login(w http.ResponseWriter, r *http.Request, p *provider) {
	f := &flow{
		Provider: p.fingerprint, State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(),
		Next: localPath(r.URL.Query().Get("next")), Expires: s.now().Add(flowLifetime),
	}
	target, err := p.redirector.begin(r.Context(), f)
	if err != nil {
		s.sendBack(w, r, p, err)
		return
	}
	sealed, err := s.flows.seal(f)
	if err != nil {
		s.sendBack(w, r, p, err)
		return
	}
	flows, oldest := s.readFlows(r), 0
	for slot := range flows {
		if flows[slot].Expires.Before(flows[oldest].Expires) {
			oldest = slot
		}
	}
	s.writeFlow(w, p, oldest, sealed, flowLifetime)
	http.Redirect(w, r, target, http.StatusSeeOther)
}

func (s *SignIn) callback(w http.ResponseWriter, r *http.Request, p *provider) {
	next, err := s.finish(w, r, p)
	if err != nil {
		s.sendBack(w, r, p, err)
		return
	}
	http.Redirect(w, r, next, http.StatusSeeOther)
}

func (s *SignIn) finish(w http.ResponseWriter, r *http.Request, p *provider) (next string, err error) {
	r.Body = http.MaxBytesReader(w, r.Body, maxAnswer)
	if err := r.ParseForm(); err != nil {
		return "", refused.because("the answer cannot be read: %w", err)
	}
	f, err := s.takeFlow(w, r, p, r.Form.Get(p.redirector.stateField()))
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(r.Context(), 2*providerTimeout)
	defer cancel()
	who, err := p.redirector.finish(ctx, f, r.Form)
	if err != nil {
		return "", err
	}
	return f.Next, s.admit(w, r, p, who)
}

func (s *SignIn) sendBack(w http.ResponseWriter, r *http.Request, p *provider, err error) {
	s.logFailure(r, p, err)
	http.Redirect(w, r, "/?sign-in-error="+string(codeOf(err)), http.StatusSeeOther)
}

// readFlows leaves a free slot zero.
func (s *SignIn) readFlows(r *http.Request) (flows [flowSlots]flow) {
	for slot := range flows {
		s.flows.open(s.cookieValue(r, flowCookie, slot), &flows[slot])
	}
	return flows
}

func (s *SignIn) takeFlow(w http.ResponseWriter, r *http.Request, p *provider, state string) (*flow, error) {
	for slot, f := range s.readFlows(r) {
		if f.Provider != p.fingerprint || subtle.ConstantTimeCompare([]byte(f.State), []byte(state)) != 1 {
			continue
		}
		s.writeFlow(w, p, slot, "", 0)
		if !s.now().Before(f.Expires) {
			return nil, expired.because("it took longer than %s", flowLifetime)
		}
		return &f, nil
	}
	return nil, expired.because("the browser has no cookie for this answer: a sign-in must begin at %s, and end within %s", s.url, flowLifetime)
}

func (s *SignIn) writeFlow(w http.ResponseWriter, p *provider, slot int, sealed string, lifetime time.Duration) {
	cookie := s.cookie(flowCookie, slot, sealed, lifetime)
	// Only SameSite=None comes with a POST from another site. That needs Secure, which browsers accept from loopback too.
	if p.redirector.answerMethod() == http.MethodPost {
		cookie.SameSite, cookie.Secure = http.SameSiteNoneMode, true
	}
	http.SetCookie(w, cookie)
}

// localPath returns next if it is a page of this site, and "/" otherwise. Browsers read \ as /, and skip tabs and line ends.
func localPath(next string) string {
	// http.Redirect cleans all that comes before a query, so dots in a fragment change the path too.
	beforeQuery, _, _ := strings.Cut(next, "?")
	if len(next) > maxNext || !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") ||
		strings.ContainsFunc(next, func(r rune) bool { return r == '\\' || unicode.IsControl(r) }) ||
		!isPage(next) || !isPage(path.Clean(beforeQuery)) {
		return "/"
	}
	return next
}

func isPage(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && !strings.HasPrefix(path.Clean(parsed.Path), "/auth/")
}

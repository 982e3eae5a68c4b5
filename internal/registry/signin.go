package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/winchcd/winch/internal/access"
)

// challenge is a WWW-Authenticate header. Without a realm it asks for basic authentication.
type challenge struct{ realm, service, scope string }

var challengeParameter = regexp.MustCompile(`(\w+)\s*=\s*(?:"([^"]*)"|([^\s,]*))`)

// readChallenge returns nil if there is none.
func readChallenge(response *http.Response) *challenge {
	if response.StatusCode != http.StatusUnauthorized || response.Header.Get("WWW-Authenticate") == "" {
		return nil
	}
	for _, header := range response.Header.Values("WWW-Authenticate") {
		if scheme, rest, _ := strings.Cut(header, " "); strings.EqualFold(scheme, "bearer") {
			values := map[string]string{}
			for _, match := range slices.Backward(challengeParameter.FindAllStringSubmatch(rest, -1)) {
				values[strings.ToLower(match[1])] = match[2] + match[3]
			}
			return &challenge{realm: values["realm"], service: values["service"], scope: values["scope"]}
		}
	}
	return &challenge{}
}

// sender sends a request with an Authorization header, unless that is empty.
type sender func(request *http.Request, authorization string) (*http.Response, error)

// signedIn sends a request with what the session knows, and once more if a new sign-in may help.
// The first challenge stands in for a ping.
func (c *courier) signedIn(request *http.Request, s *session, credentials authn.AuthConfig, send sender) (*http.Response, error) {
	known, held := s.challenge.Load(), s.token(grant{c.scope, credentials}) != ""
	sent, err := c.authorization(request, s, known, credentials)
	if err != nil {
		// The token service may have moved.
		s.challenge.Store(nil)
		return nil, err
	}
	response, err := send(request, sent)
	if err != nil {
		return nil, err
	}
	asked, status := readChallenge(response), response.StatusCode
	switch reads := request.Method == http.MethodGet || request.Method == http.MethodHead; {
	case asked != nil:
	case held && (denies(status) || status == http.StatusBadRequest && reads):
		// Not every registry answers an expired token with a challenge.
		asked = known
	case known == nil && credentials != authn.AuthConfig{} && (denies(status) || status == http.StatusNotFound):
		// Some hide a private repository from a stranger, and challenge only the ping.
		if asked = ping(request, send); asked == nil && status == http.StatusUnauthorized {
			asked = &challenge{}
		}
	}
	if asked == nil {
		return response, nil
	}
	s.challenge.Store(&challenge{realm: asked.realm, service: asked.service})
	s.setToken(grant{c.scope, credentials}, token{})
	fresh, err := c.authorization(request, s, asked, credentials)
	if err == nil && fresh == sent {
		return response, nil
	}
	discard(response)
	if err != nil {
		return nil, err
	}
	return send(request, fresh)
}

// ping returns the challenge of the registry that a request is for, or nil.
func ping(request *http.Request, send sender) *challenge {
	root, err := http.NewRequestWithContext(request.Context(), http.MethodGet, "https://"+request.URL.Host+"/v2/", nil)
	if err != nil {
		return nil
	}
	root.Header.Set("User-Agent", request.UserAgent())
	response, err := send(root, "")
	if err != nil {
		return nil
	}
	defer discard(response)
	return readChallenge(response)
}

// authorization returns the header that answers a challenge, which may be nil.
func (c *courier) authorization(request *http.Request, s *session, asked *challenge, credentials authn.AuthConfig) (string, error) {
	switch {
	case asked == nil:
		return "", nil
	case credentials.RegistryToken != "":
		return "Bearer " + credentials.RegistryToken, nil
	case asked.realm == "" && credentials.Username+credentials.Password != "":
		return "Basic " + access.BasicToken(credentials.Username, credentials.Password), nil
	case asked.realm == "" && credentials.Auth != "":
		return "Basic " + credentials.Auth, nil
	case asked.realm == "":
		return "", nil
	}
	value := s.token(grant{c.scope, credentials})
	if value == "" {
		issued, err := c.exchange(request.Context(), request.URL, asked, credentials)
		if err != nil {
			return "", err
		}
		s.setToken(grant{c.scope, credentials}, issued)
		value = issued.value
	}
	c.secrets.Add(value)
	return "Bearer " + value, nil
}

// exchange gets a token from the service that the challenger names.
func (c *courier) exchange(ctx context.Context, challenger *url.URL, asked *challenge, credentials authn.AuthConfig) (token, error) {
	realm, err := url.Parse(asked.realm)
	if err != nil || realm.Host == "" {
		return token{}, errors.New("the registry names a token service whose address is not a URL")
	}
	if realm.Scheme != "https" && !c.identity.insecure {
		return token{}, fmt.Errorf("the registry's token service is at %s://%s, and %w", realm.Scheme, realm.Host, errPlainHTTP)
	}
	// The library refuses a service at a private address, unless that is the registry's own.
	host := challenger.Host
	if realm.Hostname() == challenger.Hostname() {
		host = realm.Host
	}
	registry, err := name.NewRegistry(host)
	if err != nil {
		return token{}, err
	}
	scopes := []string{c.scope}
	if asked.scope != "" && asked.scope != c.scope {
		scopes = append(scopes, strings.Fields(asked.scope)...)
	}
	service := &tokenService{realm: realm, via: c.home}
	issued, err := transport.Exchange(ctx, registry, authn.FromConfig(credentials), service, scopes, &transport.Challenge{
		Scheme: "bearer", Insecure: c.identity.insecure, Parameters: map[string]string{"realm": asked.realm, "service": asked.service},
	})
	if refusal, found := errors.AsType[*transport.Error](err); found && !denies(refusal.StatusCode) {
		// Its 404 must not pass for a missing tag.
		return token{}, fmt.Errorf("the token service at %s answered %s", realm.Host, statusOf(refusal))
	}
	if err != nil && service.answered {
		// The library would quote the answer.
		return token{}, fmt.Errorf("the token service at %s sent no token", realm.Host)
	}
	if err != nil {
		return token{}, err
	}
	// A token of unknown life is used until it is refused.
	life := sessionLifetime
	if issued.ExpiresIn > 0 {
		life = time.Duration(min(issued.ExpiresIn, int(life.Seconds()))) * time.Second * 9 / 10
	}
	return token{value: cmp.Or(issued.AccessToken, issued.Token), expires: time.Now().Add(life)}, nil
}

// tokenService keeps a sign-in on one host, since a redirect would repeat a POST's refresh token.
type tokenService struct {
	realm    *url.URL
	via      http.RoundTripper
	answered bool
}

func (t *tokenService) RoundTrip(request *http.Request) (*http.Response, error) {
	if !access.VouchesFor(t.realm, request.URL) {
		return nil, fmt.Errorf("the token service redirects to %s, where credentials are not sent", request.URL.Host)
	}
	response, err := t.via.RoundTrip(request)
	t.answered = err == nil && response.StatusCode == http.StatusOK
	return response, err
}

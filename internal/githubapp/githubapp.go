// Package githubapp signs in as an installation of a GitHub App.
package githubapp

import (
	"cmp"
	"context"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/winchcd/winch/internal/access"
)

const (
	defaultGitHubAPI = "https://api.github.com"
	// tokenMargin is how long before its expiry a token is replaced, so that it outlasts the work at hand.
	tokenMargin = 5 * time.Minute
)

var errNoInstallation = errors.New("the app is not installed there")

// App is one installation of a GitHub App.
type App struct {
	id                    string
	installationID, owner string
	key                   *rsa.PrivateKey
	api                   *url.URL
	// cacheKey covers the private key, so knowing the public ids gains nobody a cached token.
	cacheKey [sha256.Size]byte
}

// Describes reports whether a Secret's data describes a GitHub App.
func Describes(data map[string][]byte) bool {
	return len(data["githubAppID"])+len(data["githubAppPrivateKey"])+
		len(data["githubAppInstallationID"])+len(data["githubAppInstallationOwner"]) > 0
}

// Read takes a GitHub App from a Secret's data.
func Read(data map[string][]byte) (*App, error) {
	secret := &access.Secret{Data: data}
	word := secret.Word
	app := &App{id: word("githubAppID"), installationID: word("githubAppInstallationID"), owner: word("githubAppInstallationOwner")}
	key, api := word("githubAppPrivateKey"), cmp.Or(word("githubAppBaseURL"), defaultGitHubAPI)
	switch {
	case secret.Err != nil:
		return nil, secret.Err
	case app.id == "" || key == "":
		return nil, errors.New("a GitHub App needs githubAppID and githubAppPrivateKey")
	case (app.installationID == "") == (app.owner == ""):
		return nil, errors.New("a GitHub App needs exactly one of githubAppInstallationID and githubAppInstallationOwner")
	}
	var err error
	if app.key, err = jwt.ParseRSAPrivateKeyFromPEM([]byte(key)); err != nil {
		return nil, errors.New("githubAppPrivateKey is not an RSA private key in PEM format")
	}
	app.api, err = url.Parse(api)
	if err != nil || !access.IsHTTP(app.api) {
		return nil, errors.New("githubAppBaseURL is not an HTTP or HTTPS URL")
	}
	app.cacheKey = sha256.Sum256(fmt.Appendf(nil, "%q", []string{app.id, app.installationID, app.owner, key, api}))
	return app, nil
}

type installationToken struct {
	Token     string    `json:"token"`
	ExpiresAt time.Time `json:"expires_at"`
}

func (t installationToken) fresh() bool { return time.Until(t.ExpiresAt) > tokenMargin }

func (a *App) newToken(ctx context.Context, transport http.RoundTripper) (installationToken, error) {
	var token installationToken
	// GitHub allows ten minutes at most, and advises backdating against clock drift.
	assertion, err := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
		Issuer:    a.id,
		IssuedAt:  jwt.NewNumericDate(time.Now().Add(-time.Minute)),
		ExpiresAt: jwt.NewNumericDate(time.Now().Add(8 * time.Minute)),
	}).SignedString(a.key)
	if err != nil {
		return token, err
	}
	api := gitHubAPI{base: a.api, transport: transport, assertion: assertion}

	id := a.installationID
	if id == "" {
		var installation struct{ ID json.Number }
		err := api.call(ctx, http.MethodGet, &installation, "orgs", a.owner, "installation")
		if errors.Is(err, errNoInstallation) {
			err = api.call(ctx, http.MethodGet, &installation, "users", a.owner, "installation")
		}
		if err != nil {
			return token, fmt.Errorf("looking up githubAppInstallationOwner: %w", err)
		}
		id = installation.ID.String()
	}
	err = api.call(ctx, http.MethodPost, &token, "app", "installations", id, "access_tokens")
	if err == nil && token.Token == "" {
		err = errors.New("the answer holds no token")
	}
	return token, err
}

type gitHubAPI struct {
	base      *url.URL
	transport http.RoundTripper
	assertion string
}

func (api gitHubAPI) call(ctx context.Context, method string, result any, path ...string) error {
	target := []string{strings.TrimSuffix(api.base.String(), "/")}
	for _, element := range path {
		target = append(target, url.PathEscape(element))
	}
	request, err := http.NewRequestWithContext(ctx, method, strings.Join(target, "/"), nil)
	if err != nil {
		return errors.New("githubAppBaseURL cannot be requested")
	}
	request.Header.Set("Authorization", "Bearer "+api.assertion)
	request.Header.Set("Accept", "application/vnd.github+json")
	request.Header.Set("User-Agent", "winch")
	response, err := api.transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	switch response.StatusCode {
	case http.StatusOK, http.StatusCreated:
		if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(result) != nil {
			return errors.New("the answer is not from GitHub's API: check githubAppBaseURL")
		}
		return nil
	case http.StatusNotFound:
		return fmt.Errorf("%w (%s)", errNoInstallation, access.StatusText(response))
	case http.StatusUnauthorized:
		return fmt.Errorf("GitHub refused githubAppID and githubAppPrivateKey (%s)", access.StatusText(response))
	default:
		return fmt.Errorf("GitHub answered %s", access.StatusText(response))
	}
}

// TokenCache keeps GitHub App tokens until they are about to expire. The zero
// value is ready for concurrent use, and a nil cache keeps nothing.
type TokenCache struct {
	mu     sync.Mutex
	tokens map[[sha256.Size]byte]installationToken
}

// Token returns a token of the installation. Errors of the transport are wrapped.
func (c *TokenCache) Token(ctx context.Context, app *App, transport http.RoundTripper) (string, error) {
	if c == nil {
		c = new(TokenCache)
	}
	c.mu.Lock()
	token := c.tokens[app.cacheKey]
	c.mu.Unlock()
	if token.fresh() {
		return token.Token, nil
	}

	token, err := app.newToken(ctx, transport)
	if err != nil {
		return "", fmt.Errorf("getting a GitHub App token: %w", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tokens == nil {
		c.tokens = map[[sha256.Size]byte]installationToken{}
	}
	maps.DeleteFunc(c.tokens, func(_ [sha256.Size]byte, t installationToken) bool { return !t.fresh() })
	c.tokens[app.cacheKey] = token
	return token.Token, nil
}

// Forget drops a token that was refused, since it may have been revoked.
func (c *TokenCache) Forget(app *App) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.tokens, app.cacheKey)
}

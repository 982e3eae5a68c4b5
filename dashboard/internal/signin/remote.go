package signin

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/winchcd/winch/internal/access"
)

const (
	providerTimeout = 15 * time.Second
	maxReply        = 8 << 20
	// discoveryLifetime is how soon a provider's new endpoints and SAML certificates are seen.
	discoveryLifetime = 10 * time.Minute
)

func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || parseAddress(host).IsLoopback()
}

// parseURL leaves the value out of its errors, since it may hold a password.
func parseURL(field, value string) (*url.URL, error) {
	parsed, err := url.Parse(value)
	switch {
	case value == "":
		return nil, fmt.Errorf("%s is required", field)
	case err != nil || !access.IsHTTP(parsed):
		return nil, fmt.Errorf("%s must be an https:// URL", field)
	case parsed.Scheme == "http" && !isLoopback(parsed.Hostname()):
		return nil, fmt.Errorf("%s must be an https:// URL: http:// is only for localhost", field)
	case parsed.User != nil:
		return nil, fmt.Errorf("%s must have no user name or password", field)
	}
	return parsed, nil
}

// parseBaseURL returns a URL that paths can be added to.
func parseBaseURL(field, value string) (*url.URL, error) {
	if strings.ContainsAny(value, "?#") {
		return nil, fmt.Errorf("%s must have no query or fragment", field)
	}
	return parseURL(field, strings.TrimSuffix(value, "/"))
}

// newClient follows no redirect, so that secrets go only where the settings and the provider's own discovery say.
func newClient(dir folder, caFile string) (*http.Client, error) {
	trust, err := dir.trust(caFile)
	if err != nil {
		return nil, err
	}
	return &http.Client{
		Transport:     guardedTransport{&http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: trust, IdleConnTimeout: time.Minute}},
		Timeout:       providerTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}

// guardedTransport holds discovered endpoints to the rule for configured ones, and bounds what the libraries read.
type guardedTransport struct{ next http.RoundTripper }

func (g guardedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if _, err := parseURL("a provider's endpoint", request.URL.String()); err != nil {
		return nil, err
	}
	response, err := g.next.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxReply)
	}
	return response, err
}

func get(ctx context.Context, client *http.Client, address string, header map[string]string) ([]byte, http.Header, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, http.NoBody)
	if err != nil {
		return nil, nil, err
	}
	request.Header.Set("User-Agent", "winch-dashboard")
	for name, value := range header {
		request.Header.Set(name, value)
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, nil, fmt.Errorf("%s answered %s", address, access.StatusText(response))
	}
	body, err := io.ReadAll(response.Body)
	return body, response.Header, err
}

// discovered is what a provider says of itself. It is fetched when someone signs in, so that a provider that is down stops nothing else.
type discovered[T any] struct {
	fetch    func(context.Context) (*T, error)
	fetching singleflight.Group
	latest   atomic.Pointer[dated[T]]
}

type dated[T any] struct {
	value   *T
	fetched time.Time
}

func (d *discovered[T]) get(ctx context.Context) (*T, error) {
	if latest := d.latest.Load(); latest != nil && time.Since(latest.fetched) < discoveryLifetime {
		return latest.value, nil
	}
	_, err, _ := d.fetching.Do("", func() (any, error) {
		// Others may be waiting for it. The client has a timeout.
		value, err := d.fetch(context.WithoutCancel(ctx))
		if err == nil {
			d.latest.Store(&dated[T]{value, time.Now()})
		}
		return nil, err
	})
	if err != nil {
		return nil, err
	}
	return d.latest.Load().value, nil
}

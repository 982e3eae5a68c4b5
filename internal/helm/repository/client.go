// Package repository downloads indexes and charts from Helm repositories that speak HTTP.
package repository

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/winchcd/winch/internal/access"
)

const maxRedirects = 10

var (
	// ErrAuthentication means that the server wants other credentials.
	ErrAuthentication = errors.New("access was refused")
	// ErrTooLarge means that a download is past the limit that was given.
	ErrTooLarge = errors.New("it is too large")
)

// Credentials are what a repository's host is shown. They can be compared.
type Credentials struct {
	Username, Password string
	TLS                access.TLS
	// Proxy is a URL that overrides the proxy variables, or empty.
	Proxy string
	// PassOn also shows them to another host that the index names for a chart.
	PassOn bool
}

// String keeps the password out of logs.
func (Credentials) String() string { return "credentials" }

// Client reaches one repository. Equal clients may see the same things.
type Client struct {
	pool *access.Pool
	// base ends with a slash, and has no user.
	base        url.URL
	credentials Credentials
}

// New checks the address. A user and password in it count if the credentials have none.
func New(pool *access.Pool, address string, credentials Credentials) (Client, error) {
	base, err := url.Parse(strings.TrimSpace(address))
	if err != nil || !access.IsHTTP(base) {
		// The parser's error would repeat a password.
		return Client{}, errors.New("it is not a valid http:// or https:// URL")
	}
	if access.MayHidePassword(base) {
		return Client{}, errors.New("it has an @ after its host (write it as %40); percent-encode / ? # % in a user name or password")
	}
	if credentials.Username == "" && credentials.Password == "" {
		credentials.Username = base.User.Username()
		credentials.Password, _ = base.User.Password()
	}
	base.User, base.Fragment, base.RawFragment = nil, "", ""
	base.Path = strings.TrimRight(base.Path, "/") + "/"
	if base.RawPath != "" {
		base.RawPath = strings.TrimRight(base.RawPath, "/") + "/"
	}
	return Client{pool: pool, base: *base, credentials: credentials}, nil
}

// Address is a repository's URL in a form to show and compare: without user, query, default port or final slash.
// It is empty if the URL is malformed.
func Address(address string) string {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || access.MayHidePassword(u) {
		return ""
	}
	return strings.TrimRight(shown(u), "/")
}

// shown leaves out the parts of a URL that may be secret.
func shown(u *url.URL) string {
	host := strings.TrimSuffix(strings.ToLower(u.Host), map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
	return u.Scheme + "://" + host + u.EscapedPath()
}

// locate resolves a URL from the index. A relative one gets the repository's query, which may be its key.
func (c Client) locate(reference string) (*url.URL, error) {
	ref, err := url.Parse(reference)
	if err != nil {
		return nil, errors.New("the index has a malformed URL for it")
	}
	target := c.base.ResolveReference(ref)
	if !access.IsHTTP(target) {
		return nil, fmt.Errorf("its URL in the index has the scheme %.20q, which is not supported", target.Scheme)
	}
	if ref.Host == "" {
		target.RawQuery = strings.Trim(c.base.RawQuery+"&"+ref.RawQuery, "&")
	}
	target.RawQuery = strings.ReplaceAll(target.RawQuery, " ", "%20")
	return target, nil
}

// get follows redirects itself, because each hop must be judged before it is shown a password or a certificate.
func (c Client) get(ctx context.Context, first *url.URL, header http.Header) (*http.Response, error) {
	target := first
	for range maxRedirects + 1 {
		trusted := access.VouchesFor(&c.base, target) || (c.credentials.PassOn && access.VouchesFor(first, target))
		response, err := c.send(ctx, target, header, trusted)
		if err != nil {
			return nil, err
		}
		if response.StatusCode == http.StatusOK || response.StatusCode == http.StatusNotModified {
			return response, nil
		}
		_ = response.Body.Close()
		next, err := response.Location()
		switch {
		case response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden:
			return nil, c.refusal(response, target, trusted)
		case response.StatusCode/100 != 3:
			return nil, fmt.Errorf("the server answered %s", access.StatusText(response))
		case err != nil || !access.IsHTTP(next):
			return nil, errors.New("the server redirects to something that is not an HTTP URL")
		case target.Scheme == "https" && next.Scheme != "https":
			return nil, errors.New("the server redirects from HTTPS to plain HTTP")
		}
		target = next
	}
	return nil, fmt.Errorf("the server redirects more than %d times", maxRedirects)
}

func (c Client) send(ctx context.Context, target *url.URL, header http.Header, trusted bool) (*http.Response, error) {
	request := (&http.Request{Method: http.MethodGet, URL: target, Header: header.Clone()}).WithContext(ctx)
	request.Header.Set("User-Agent", "winch")
	route := access.Route{TLS: c.credentials.TLS}
	if c.credentials.Proxy != "" {
		var err error
		if route.Proxy, err = url.Parse(c.credentials.Proxy); err != nil {
			return nil, errors.New("the proxy's address cannot be parsed")
		}
	}
	if !trusted {
		route.TLS = route.TLS.WithoutClientCertificate()
	}
	if password, _ := target.User.Password(); trusted && c.hasPassword() {
		request.SetBasicAuth(c.credentials.Username, c.credentials.Password)
	} else if target.User != nil {
		request.SetBasicAuth(target.User.Username(), password)
	}
	response, err := c.pool.Transport(route).RoundTrip(request)
	if err != nil && strings.Contains(err.Error(), "malformed") {
		// net/http quotes what it could not parse.
		err = errors.New("the server's answer is not HTTP")
	}
	return response, err
}

func (c Client) hasPassword() bool {
	return c.credentials.Username != "" || c.credentials.Password != ""
}

func (c Client) refusal(response *http.Response, target *url.URL, trusted bool) error {
	err := fmt.Errorf("%w: %s answered %s", ErrAuthentication, target.Host, access.StatusText(response))
	if !trusted && c.hasPassword() {
		return fmt.Errorf("%w; it is not the repository's host, so it was not shown the credentials (see passCredentials)", err)
	}
	return err
}

// save copies a body of at most limit bytes.
func save(out io.Writer, response *http.Response, limit int64) error {
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the server answered %s", access.StatusText(response))
	}
	if response.ContentLength > limit {
		return ErrTooLarge
	}
	size, err := io.Copy(out, io.LimitReader(response.Body, limit+1))
	switch {
	case size > limit:
		return ErrTooLarge
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the download was cut short")
	}
	return err
}

func downloadError(ctx context.Context, target *url.URL, err error) error {
	return fmt.Errorf("downloading %s: %w", shown(target), cmp.Or(context.Cause(ctx), err))
}

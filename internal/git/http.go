package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/winchcd/winch/internal/access"
)

const (
	// Some hosts speak the smart protocol only to agents that begin with "git/".
	userAgent    = "git/2.0 (winch)"
	maxRedirects = 5
)

// httpTransport speaks Git's smart HTTP protocol. It follows redirects itself,
// because each hop must be judged before it is shown any credentials.
type httpTransport struct {
	remote        *Remote
	service       string
	url           URL
	connections   *http.Transport
	authorization string
	// hangUp closes the connections, and is nil when there are none.
	hangUp context.CancelFunc
}

// newConnections returns a pool whose connections all close when ctx ends.
// On its own, net/http lets a dial or a handshake outlive its request.
func newConnections(ctx context.Context, credentials Credentials, proxy *url.URL) *http.Transport {
	connections := &http.Transport{
		DialContext: func(_ context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			if err == nil {
				context.AfterFunc(ctx, func() { _ = conn.Close() })
			}
			return conn, err
		},
		Proxy:                  http.ProxyFromEnvironment,
		MaxResponseHeaderBytes: 1 << 20,
		TLSClientConfig:        credentials.tls.Config(),
	}
	if proxy != nil {
		connections.Proxy = http.ProxyURL(proxy)
	}
	return connections
}

func (t *httpTransport) advertisement(ctx context.Context) (io.ReadCloser, error) {
	for range maxRedirects + 1 {
		if err := t.prepare(ctx); err != nil {
			return nil, err
		}
		response, err := t.send(ctx, http.MethodGet, "info/refs", nil)
		if err != nil {
			return nil, err
		}
		location, err := response.Location()
		if err != nil || response.StatusCode/100 != 3 {
			body, err := t.body(response, "advertisement")
			return drainingBody{body}, err
		}
		_ = response.Body.Close()
		if err := t.follow(location); err != nil {
			return nil, err
		}
	}
	return nil, errors.New("too many redirects")
}

func (t *httpTransport) follow(location *url.URL) error {
	base, isGit := strings.CutSuffix(location.Path, "/info/refs")
	switch {
	case !isGit || (location.Scheme != "https" && location.Scheme != "http"):
		return errors.New("the server redirects to something other than a Git repository, such as a sign-in page")
	case t.url.parsed.Scheme == "https" && location.Scheme != "https":
		return errors.New("the server redirects from HTTPS to plain HTTP")
	}
	query := location.Query()
	query.Del("service")
	next := URL{parsed: url.URL{Scheme: location.Scheme, Host: location.Host, Path: base, RawQuery: query.Encode()}}
	if t.url.vouchesFor(next) {
		next.parsed.User = t.url.parsed.User
	}
	t.url = next
	return nil
}

// prepare picks the credentials that the current URL may see.
func (t *httpTransport) prepare(ctx context.Context) error {
	t.close()
	credentials := t.remote.credentialsFor(t.url)
	ctx, t.hangUp = context.WithCancel(ctx)
	t.connections = newConnections(ctx, credentials, t.remote.options.Proxy)

	urlPassword, _ := t.url.parsed.User.Password()
	username, password := cmp.Or(credentials.username, t.url.parsed.User.Username()), cmp.Or(credentials.password, urlPassword)
	if credentials.app != nil {
		token, err := t.remote.options.Tokens.Token(ctx, credentials.app, t.connections)
		if err != nil {
			return fmt.Errorf("%w: %w", ErrAuthentication, err)
		}
		username, password = "x-access-token", token
	}
	switch {
	case credentials.bearerToken != "":
		t.authorization = "Bearer " + credentials.bearerToken
	case username != "" || password != "":
		t.authorization = "Basic " + access.BasicToken(username, password)
		t.remote.secrets.Add(access.BasicToken(username, password), cmp.Or(password, username))
	default:
		t.authorization = ""
	}
	return nil
}

func (t *httpTransport) exchange(ctx context.Context, request []byte) (io.ReadCloser, error) {
	response, err := t.send(ctx, http.MethodPost, t.service, request)
	if err != nil {
		return nil, err
	}
	return t.body(response, "result")
}

func (t *httpTransport) send(ctx context.Context, method, endpoint string, body []byte) (*http.Response, error) {
	target := t.url.parsed.JoinPath(endpoint)
	target.User = nil
	if method == http.MethodGet {
		target.RawQuery = strings.TrimPrefix(target.RawQuery+"&service="+t.service, "&")
	}
	request, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("the URL cannot be requested")
	}
	request.Header.Set("User-Agent", userAgent)
	if method == http.MethodPost {
		request.Header.Set("Content-Type", "application/x-"+t.service+"-request")
		request.Header.Set("Accept", "application/x-"+t.service+"-result")
	}
	if t.authorization != "" {
		request.Header.Set("Authorization", t.authorization)
	}
	return t.connections.RoundTrip(request)
}

// body returns a good response's body. A bad one's is never quoted: the URL
// could name any service that the controller can reach.
func (t *httpTransport) body(response *http.Response, kind string) (io.ReadCloser, error) {
	code := response.StatusCode
	if code == http.StatusOK && strings.HasPrefix(response.Header.Get("Content-Type"), "application/x-"+t.service+"-"+kind) {
		return response.Body, nil
	}
	_ = response.Body.Close()
	switch {
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		return nil, t.refused(response)
	case code == http.StatusNotFound:
		return nil, errors.New("repository not found, or hidden from these credentials (404 Not Found)")
	case code/100 == 2:
		return nil, errors.New("the answer is not from a Git server that speaks the smart HTTP protocol")
	default:
		return nil, fmt.Errorf("the server answered %s", access.StatusText(response))
	}
}

func (t *httpTransport) refused(response *http.Response) error {
	if !t.remote.home.vouchesFor(t.url) {
		return fmt.Errorf("%w: %s answered %s, and credentials go only to the repository's own host",
			ErrAuthentication, t.url.HostPort(), access.StatusText(response))
	}
	if app := t.remote.options.Credentials.app; app != nil {
		t.remote.options.Tokens.Forget(app)
	}
	if t.authorization == "" {
		return fmt.Errorf("%w: the server answered %s, and no password or token is set", ErrAuthentication, access.StatusText(response))
	}
	if t.service == receivePack {
		return fmt.Errorf("%w: the server answered %s (%s)", ErrAuthentication, access.StatusText(response), needsWriteAccess)
	}
	return fmt.Errorf("%w: the server answered %s", ErrAuthentication, access.StatusText(response))
}

func (t *httpTransport) close() {
	if t.hangUp != nil {
		t.hangUp()
	}
}

// drainingBody reads the last bytes of a response on Close, so that the next request can use its connection.
type drainingBody struct{ io.ReadCloser }

func (b drainingBody) Close() error {
	_, _ = io.CopyN(io.Discard, b, 512)
	return b.ReadCloser.Close()
}

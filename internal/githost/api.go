package githost

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/winchcd/winch/internal/access"
	"github.com/winchcd/winch/internal/githubapp"
	"github.com/winchcd/winch/internal/redact"
)

const (
	// maxReply has room for a page of requests with long descriptions.
	maxReply   = 16 << 20
	maxRefusal = 64 << 10
	maxPages   = 200
)

// ErrNotAPI means that a successful answer makes no sense.
var ErrNotAPI = errors.New("the answer is not from the provider's API: check provider and the address")

// Login is a fixed set of headers, or a GitHub App.
type Login struct {
	Header map[string]string
	App    *githubapp.App
	Tokens *githubapp.TokenCache
}

// API makes the requests about one repository. It follows no redirect and no link, so credentials go only to Base.
type API struct {
	// Base begins every URL, and is usually the repository's in the API. Site is its host.
	Base, Site string
	GitHub     bool
	UserAgent  string
	// Right is what a token needs. Timeout and Authorities are the caller's names for those settings.
	Right, Timeout, Authorities string
	Transport                   http.RoundTripper
	Login                       Login
	// Secrets are masked in errors.
	Secrets *redact.Values
	// Explain, if set, makes the error for an answer that is neither a success nor a rate limit.
	Explain func(*http.Response) error
}

// Call sends body, unless it is nil, as JSON, and reads the answer into result.
func (a *API) Call(ctx context.Context, method, path string, body, result any) (_ http.Header, err error) {
	var encoded []byte
	if body != nil {
		if encoded, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, a.Base+path, bytes.NewReader(encoded))
	if err != nil {
		return nil, errors.New("the repository's address cannot be requested")
	}
	header, err := a.header(ctx)
	if err != nil {
		return nil, err
	}
	for name, value := range header {
		request.Header.Set(name, value)
	}
	request.Header.Set("User-Agent", a.UserAgent)
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := a.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode/100 != 2 {
		return nil, a.refused(method, response)
	}
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxReply+1))
	switch {
	case err != nil:
		return nil, a.unreached(ctx, err)
	case len(answer) > maxReply:
		return nil, fmt.Errorf("the answer is larger than %d MiB", maxReply>>20)
	case json.Unmarshal(answer, result) != nil:
		return nil, ErrNotAPI
	}
	return response.Header, nil
}

func (a *API) header(ctx context.Context) (map[string]string, error) {
	if a.Login.App == nil {
		return a.Login.Header, nil
	}
	token, err := a.Login.Tokens.Token(ctx, a.Login.App, a)
	a.Secrets.Add(token)
	return GitHubHeader(token), err
}

// RoundTrip turns a rate limit into an error. It also carries the requests for a GitHub App's token.
func (a *API) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := a.Transport.RoundTrip(request)
	if err != nil {
		return nil, a.unreached(request.Context(), err)
	}
	if response.StatusCode/100 == 2 {
		return response, nil
	}
	said, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusal))
	_ = response.Body.Close()
	if pause, limited := GitHubPause(response.StatusCode, response.Header, said); limited && a.GitHub {
		return nil, access.Throttled(response, pause)
	}
	if response.StatusCode == http.StatusTooManyRequests {
		return nil, access.Throttled(response, time.Minute)
	}
	response.Body = io.NopCloser(bytes.NewReader(said))
	return response, nil
}

func (a *API) unreached(ctx context.Context, err error) error {
	if _, throttled := errors.AsType[*access.ThrottledError](err); throttled {
		return err
	}
	terms := access.Terms{Server: "the API of " + a.Site, Timeout: a.Timeout, Authorities: a.Authorities}
	return errors.New(terms.Unreached(ctx, err))
}

// refusalError is an answer that is no success.
type refusalError struct {
	code    int
	message string
	// fromAPI is false for the page of a proxy in front of it.
	fromAPI bool
}

func (e *refusalError) Error() string { return e.message }

// RefusedWith reports whether err is an answer with one of the codes.
func RefusedWith(err error, codes ...int) bool {
	refusal, is := errors.AsType[*refusalError](err)
	return is && slices.Contains(codes, refusal.code)
}

// NotFound reports whether the API itself answered 404. A proxy may do so while the host is down.
func NotFound(err error) bool {
	refusal, is := errors.AsType[*refusalError](err)
	return is && refusal.code == http.StatusNotFound && refusal.fromAPI
}

func (a *API) refused(method string, response *http.Response) error {
	if a.Explain != nil {
		return a.Explain(response)
	}
	message := a.Site + " answered " + access.StatusText(response)
	switch code := response.StatusCode; {
	case code == http.StatusUnauthorized:
		// An App's token may have been revoked, so the next attempt gets a new one.
		if a.Login.App != nil {
			a.Login.Tokens.Forget(a.Login.App)
		}
		message = "the credentials are wrong or have expired: " + message
	case code == http.StatusForbidden:
		message = "the credentials lack a right, and need " + a.Right + ": " + message
	case code == http.StatusNotFound && method == http.MethodGet:
		message = "the repository is not found, has pull requests turned off, or is hidden from these credentials: " + message
	case code == http.StatusNotFound:
		message = "something is not found, or the credentials lack " + a.Right + ": " + message
	case code/100 == 3:
		message = "redirects are not followed, so give the repository's present address: " + message
	}
	said, _ := io.ReadAll(response.Body)
	// What a GET returns is never shown, since a read is how an internal service would be spied on.
	if method != http.MethodGet && len(bytes.TrimSpace(said)) > 0 {
		message += ": " + access.Quote(said, a.Secrets)
	}
	var explained struct{ Message string }
	return &refusalError{code: response.StatusCode, message: message, fromAPI: json.Unmarshal(said, &explained) == nil && explained.Message != ""}
}

// Walk visits the pages of a list while visit returns true, and reports whether it saw the last.
// path has a query that asks for pages of pageSize.
func Walk[E any](ctx context.Context, a *API, path string, pageSize int, valid func(E) bool, visit func([]E, http.Header) bool) (whole bool, err error) {
	for number := 1; number <= maxPages; number++ {
		var page []E
		header, err := a.Call(ctx, http.MethodGet, fmt.Sprintf("%s&page=%d", path, number), nil, &page)
		if err != nil {
			return false, err
		}
		if page == nil || slices.ContainsFunc(page, func(listed E) bool { return !valid(listed) }) {
			return false, ErrNotAPI
		}
		// A server may have smaller pages, and then only its Link says that there are more.
		whole = len(page) == 0 || (len(page) < pageSize && !HasNextPage(header))
		if !visit(page, header) || whole {
			return whole, nil
		}
	}
	return false, fmt.Errorf("the host lists more than %d pages of pull requests to look through", maxPages)
}

// HasNextPage reports whether the headers of a page say that another follows.
func HasNextPage(header http.Header) bool {
	return strings.Contains(strings.Join(header.Values("Link"), ","), `rel="next"`)
}

package hosting

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/winchcd/winch/internal/access"
	"github.com/winchcd/winch/internal/githost"
	"github.com/winchcd/winch/internal/redact"
)

// missingError is a 404, which is also how these services hide what a token may not see.
type missingError struct{ error }

func isMissing(err error) bool {
	_, missing := errors.AsType[missingError](err)
	return missing
}

func (c *Client) errNotAPI() error {
	return fmt.Errorf("the answer is not from %s's API: check --hostname", c.Service.Title)
}

func (c *Client) newAPI(root string) *githost.API {
	header := map[string]string{"Authorization": "Bearer " + c.Token}
	if c.Service == GitHub {
		header = githost.GitHubHeader(c.Token)
	}
	return &githost.API{
		// Every service's rate limits are read as GitHub's.
		Base: root, Site: c.address.Site.Host, GitHub: true, UserAgent: "winch", Timeout: "--timeout", Authorities: "--ca-file",
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: c.TLS.Config(), DisableKeepAlives: true},
		Login:     githost.Login{Header: header}, Explain: c.refused,
	}
}

// call words its errors for the command line.
func (c *Client) call(ctx context.Context, method, path string, body, result any) error {
	_, err := c.api.Call(ctx, method, path, body, result)
	if throttled, is := errors.AsType[*access.ThrottledError](err); is {
		return fmt.Errorf("the token's rate limit is used up: run this again in %s", throttled.After.Round(time.Second))
	} else if errors.Is(err, githost.ErrNotAPI) {
		return c.errNotAPI()
	}
	return err
}

func (c *Client) refused(response *http.Response) error {
	said := errors.New(access.StatusText(response))
	if answer, _ := io.ReadAll(response.Body); json.Valid(answer) {
		said = fmt.Errorf("%w: %s", said, access.Quote(answer, redact.New(c.Token)))
	}
	switch code := response.StatusCode; {
	case code == http.StatusUnauthorized:
		return fmt.Errorf("%s is wrong or has expired (%w)", c.Service.TokenVariable, said)
	case code == http.StatusForbidden:
		return fmt.Errorf("%s needs %s (%w)", c.Service.TokenVariable, c.Service.rights, said)
	case code == http.StatusNotFound:
		return missingError{said}
	case code/100 == 3:
		return fmt.Errorf("it has moved: give its present --hostname, --owner and --repository (%w)", said)
	}
	return said
}

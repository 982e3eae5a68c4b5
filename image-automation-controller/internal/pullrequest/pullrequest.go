// Package pullrequest keeps one pull request between two branches on GitHub, GitLab or Gitea.
package pullrequest

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/winchcd/winch/internal/access"
	"github.com/winchcd/winch/internal/githost"
	"github.com/winchcd/winch/internal/githubapp"
)

// Settings say where the requests are, and how to sign in.
type Settings struct {
	// Provider is github, gitlab or gitea. Address is a clone or web URL, and an SSH one stands for HTTPS on that host.
	Provider, Address string
	// Head is the branch that is to be merged into Base.
	Head, Base string
	// Secret has token, bearerToken, a GitHub App's keys, or username and password. Its ca.crt replaces Route.TLS.
	Secret      map[string][]byte
	Route       access.Route
	Connections *access.Pool
	// Tokens and Bookmarks save requests if they outlive the Client. They may be nil.
	Tokens    *githubapp.TokenCache
	Bookmarks *Bookmarks
}

// State is what has become of a request.
type State string

// The states.
const (
	Open   State = "open"
	Merged State = "merged"
	Closed State = "closed"
)

// Request is a pull request, or GitLab's merge request.
type Request struct {
	Number int64
	URL    string
	State  State
	// Commit is its head. Once it is merged or closed, later pushes to the branch do not count.
	Commit string
	// Fingerprint is that of its Content, and is empty for a request that a person opened.
	Fingerprint string

	body string
}

// Content is what a request should say.
type Content struct {
	// Message gives the title by its first line. Fingerprint is equal for equal updates.
	Message, Fingerprint string
	Changes              []string
}

// host is what differs between the services.
type host interface {
	latest(context.Context) (*Request, error)
	open(ctx context.Context, title, body string) (*Request, error)
	edit(ctx context.Context, number int64, title, body string) (*Request, error)
	// close leaves the body alone if it is given none.
	close(ctx context.Context, number int64, body string) error
}

// branches are the two ends of a request, both in the one repository.
type branches struct{ head, base string }

func (b branches) String() string { return fmt.Sprintf("from '%s' to '%s'", b.head, b.base) }

// Client works on the requests from one branch to another.
type Client struct {
	host     host
	branches branches
}

// New checks the settings, without a request.
func New(settings Settings) (*Client, error) {
	if settings.Head == "" || settings.Base == "" || settings.Head == settings.Base {
		return nil, errors.New("a pull request needs two different branches")
	}
	repo, err := githost.Parse(settings.Address)
	if err != nil {
		return nil, fmt.Errorf("the repository's %w", err)
	}
	api, err := newAPI(settings, repo)
	if err != nil {
		return nil, err
	}
	var host host
	switch settings.Provider {
	case "github":
		host, err = newGitHub(settings, repo, api)
	case "gitlab":
		host = newGitLab(settings, repo, api)
	case "gitea":
		host, err = newGitea(settings, repo, api)
	default:
		return nil, fmt.Errorf("provider %q is not github, gitlab or gitea", settings.Provider)
	}
	if err != nil {
		return nil, fmt.Errorf("the repository's %w", err)
	}
	return &Client{host: host, branches: branches{settings.Head, settings.Base}}, nil
}

// Latest returns the open request, or else the newest, or nil. Those from forks do not count.
func (c *Client) Latest(ctx context.Context) (*Request, error) {
	latest, err := c.host.latest(ctx)
	if err != nil {
		return nil, fmt.Errorf("looking for a pull request %s: %w", c.branches, err)
	}
	return latest, nil
}

// Ensure opens a request unless latest is open. It edits only one of our own, and only if the fingerprint differs.
func (c *Client) Ensure(ctx context.Context, latest *Request, wanted Content) (*Request, error) {
	title, body, err := wanted.render()
	if err != nil {
		return nil, err
	}
	if latest == nil || latest.State != Open {
		if latest, err = c.open(ctx, title, body); err != nil {
			return nil, fmt.Errorf("opening a pull request %s: %w", c.branches, err)
		}
	}
	if latest.Fingerprint == "" || latest.Fingerprint == wanted.Fingerprint {
		return latest, nil
	}
	edited, err := c.host.edit(ctx, latest.Number, title, body)
	if err != nil {
		return nil, fmt.Errorf("editing pull request %d: %w", latest.Number, err)
	}
	return edited, nil
}

// open settles for a request that somebody else has just opened.
func (c *Client) open(ctx context.Context, title, body string) (*Request, error) {
	opened, err := c.host.open(ctx, title, body)
	// These codes have other causes too, and looking is surer than reading the host's words.
	if !githost.RefusedWith(err, http.StatusConflict, http.StatusUnprocessableEntity) {
		return opened, err
	}
	rival, lookErr := c.host.latest(ctx)
	switch {
	case lookErr != nil:
		return nil, fmt.Errorf("%w, and then: %w", err, lookErr)
	case rival == nil || rival.State != Open:
		return nil, err
	}
	return rival, nil
}

// Withdraw closes a request. One of our own loses its fingerprint to a word that
// matches no update, so that it is not later taken for one that a person declined.
func (c *Client) Withdraw(ctx context.Context, request *Request) error {
	if err := c.host.close(ctx, request.Number, markWithdrawn(request.body)); err != nil {
		return fmt.Errorf("closing pull request %d: %w", request.Number, err)
	}
	return nil
}

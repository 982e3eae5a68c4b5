// Package hosting creates repositories and deploy keys on GitHub, GitLab and Gitea. It never deletes or changes any.
package hosting

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/winchcd/winch/internal/access"
	"github.com/winchcd/winch/internal/git"
	"github.com/winchcd/winch/internal/githost"
)

// Service is one kind of host.
type Service struct {
	// Name is the subcommand, and Title the name in prose.
	Name, Title string
	// DefaultHost is the service's public site, and TokenVariable holds the user's token.
	DefaultHost, TokenVariable string
	// GitUser goes with the token over HTTPS.
	GitUser string
	// rights is what the token needs.
	rights string
}

// The services.
var (
	GitHub = Service{"github", "GitHub", "github.com", "GITHUB_TOKEN", "x-access-token", "the scope repo, or write access to Administration and Contents"}
	GitLab = Service{"gitlab", "GitLab", "gitlab.com", "GITLAB_TOKEN", "oauth2", "the scope api, and the role Maintainer"}
	Gitea  = Service{"gitea", "Gitea", "gitea.com", "GITEA_TOKEN", "git", "the scopes write:repository, write:user and write:organization"}
)

// Settings name a repository, and say how to make it if it is missing.
type Settings struct {
	Service Service
	// Hostname is HOST[:PORT], or a URL.
	Hostname, Owner, Name string
	// Personal insists that Owner is the token's user.
	Personal bool
	// Visibility is private, public or, on GitLab, internal.
	Visibility, Branch string
	Token              string
	TLS                access.TLS
}

// Client is one repository in its service's API.
type Client struct {
	Settings
	address githost.Repository
	api     *githost.API
	// self is the repository's path in the API.
	self string
}

// New checks the settings. Its errors name flags.
func New(s Settings) (*Client, error) {
	site := strings.TrimSuffix(s.Hostname, "/")
	if !strings.Contains(site, "://") {
		site = "https://" + site
	}
	parsed, err := url.Parse(site)
	if err != nil || parsed.Hostname() == "" || parsed.User != nil || !slices.Contains([]string{"http", "https"}, parsed.Scheme) || strings.ContainsAny(site, "?#") {
		return nil, errors.New("--hostname must be HOST, HOST:PORT, or an https:// or http:// URL without a login")
	}
	s.Name = strings.TrimSuffix(s.Name, ".git")
	elements := strings.Split(s.Owner+"/"+s.Name, "/")
	if s.Owner == "" || s.Name == "" {
		return nil, errors.New("--owner and --repository are needed")
	}
	c := &Client{Settings: s}
	if c.address, err = githost.Parse(site + githost.Path(elements...)); err != nil || (len(elements) > 2 && s.Service != GitLab) {
		return nil, fmt.Errorf("--owner %q and --repository %q must each be one name", s.Owner, s.Name)
	}
	c.Hostname = site
	switch s.Service {
	case GitHub:
		c.api, c.self = c.newAPI(c.address.GitHubRoot()), "/repos"+githost.Path(elements...)
	case GitLab:
		c.api, c.self = c.newAPI(site+"/api/v4"), "/projects"+githost.Path(strings.Join(elements, "/"))
	default:
		c.api, c.self = c.newAPI(site+"/api/v1"), "/repos"+githost.Path(elements...)
	}
	return c, nil
}

// String names the repository.
func (c *Client) String() string { return c.Owner + "/" + c.Name + " on " + c.address.Site.Host }

// HTTPURL is the URL for Git with the token. It is made from the settings, so
// that no answer of the server can send the token elsewhere.
func (c *Client) HTTPURL() string {
	return c.Hostname + githost.Path(strings.Split(c.Owner+"/"+c.Name, "/")...) + ".git"
}

// Repository is what the service says of one.
type Repository struct {
	// SSHURL begins with ssh://.
	SSHURL string
	Public bool
}

// described has the fields of all three services.
type described struct {
	SSHURL       string `json:"ssh_url"`
	SSHURLToRepo string `json:"ssh_url_to_repo"`
	Private      *bool  `json:"private"`
	Visibility   string `json:"visibility"`
}

func (c *Client) repository(ctx context.Context, method, path string, body any) (*Repository, error) {
	var d described
	if err := c.call(ctx, method, path, body, &d); err != nil {
		return nil, err
	}
	if d.Private == nil && d.Visibility == "" {
		return nil, c.errNotAPI()
	}
	return &Repository{SSHURL: git.ExpandSCP(d.SSHURL + d.SSHURLToRepo), Public: d.Visibility == "public" || (d.Private != nil && !*d.Private)}, nil
}

// Find returns nil if there is no such repository, or the token may not see it.
func (c *Client) Find(ctx context.Context) (*Repository, error) {
	found, err := c.repository(ctx, http.MethodGet, c.self, nil)
	if err != nil && !isMissing(err) {
		return nil, fmt.Errorf("looking for %s: %w", c, err)
	}
	return found, nil
}

// Package githost finds a repository in the API of the service that hosts it, and makes requests there.
package githost

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// scpAddress is Git's short form of an SSH address, as in git@host:owner/name.
var scpAddress = regexp.MustCompile(`^([^@:/]+@[^@:/]+):(.+)$`)

// Repository is an address, taken apart.
type Repository struct {
	// Site is the scheme, host and port of the web server, without any user name.
	Site *url.URL
	// Path is unescaped, has at least one element, and lacks the .git.
	Path []string
	SSH  bool
	// Username is the one in an HTTP or HTTPS address, or empty.
	Username string
}

// Parse reads a clone or web URL. An SSH one stands for HTTPS on the same host's default port.
// No error of this package repeats the address, which may be a secret.
func Parse(address string) (Repository, error) {
	parsed, err := url.Parse(scpAddress.ReplaceAllString(address, "ssh://$1/$2"))
	var found Repository
	switch {
	case err != nil || parsed.Hostname() == "" || !slices.Contains([]string{"http", "https", "ssh"}, parsed.Scheme):
		return found, errors.New("address is not an http://, https:// or SSH URL")
	case parsed.Scheme == "ssh":
		found.SSH, found.Site = true, &url.URL{Scheme: "https", Host: strings.TrimSuffix(parsed.Host, ":"+parsed.Port())}
	default:
		found.Username, found.Site = parsed.User.Username(), &url.URL{Scheme: parsed.Scheme, Host: parsed.Host}
	}
	found.Site.Host = strings.ToLower(found.Site.Host)
	found.Path = strings.Split(strings.TrimSuffix(strings.Trim(parsed.Path, "/"), ".git"), "/")
	// A server would resolve dots, and the request would go to another of its endpoints.
	if slices.ContainsFunc(found.Path, func(element string) bool { return strings.Trim(element, ".") == "" }) {
		return Repository{}, errors.New("address does not name a repository")
	}
	return found, nil
}

// FromEnd returns the nth element of the path from its end, or "". The last is 1.
func (r Repository) FromEnd(n int) string {
	if n > len(r.Path) {
		return ""
	}
	return r.Path[len(r.Path)-n]
}

// Without returns the address less its last n elements, for a host that may be served under a path.
func (r Repository) Without(n int) string {
	return r.Site.String() + Path(r.Path[:len(r.Path)-n]...)
}

// GitHubAPI returns the repository's URL in the API of github.com or GitHub Enterprise Server.
func (r Repository) GitHubAPI() (string, error) {
	if len(r.Path) != 2 {
		return "", errNoOwnerAndName
	}
	return r.GitHubRoot() + "/repos" + Path(r.Path...), nil
}

// GitHubRoot returns the URL that every path of GitHub's API follows.
func (r Repository) GitHubRoot() string {
	if r.Site.Hostname() == "github.com" {
		return "https://api.github.com"
	}
	return r.Site.String() + "/api/v3"
}

// GitLabAPI returns the project's URL in GitLab's API.
func (r Repository) GitLabAPI() string {
	return r.Site.String() + "/api/v4/projects" + Path(strings.Join(r.Path, "/"))
}

// GiteaAPI returns the repository's URL in Gitea's API.
func (r Repository) GiteaAPI() (string, error) {
	if len(r.Path) < 2 {
		return "", errNoOwnerAndName
	}
	return r.Without(2) + "/api/v1/repos" + Path(r.FromEnd(2), r.FromEnd(1)), nil
}

var errNoOwnerAndName = errors.New("address must have the form https://HOST/OWNER/REPO")

// Path escapes each element, and puts a slash before it.
func Path(elements ...string) string {
	var path strings.Builder
	for _, element := range elements {
		path.WriteString("/" + url.PathEscape(element))
	}
	return path.String()
}

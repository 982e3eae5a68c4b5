package hosting

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"strings"

	"github.com/winchcd/winch/internal/githost"
)

// Create makes the repository, empty.
func (c *Client) Create(ctx context.Context) (*Repository, error) {
	create := c.createInAccount
	if c.Service == GitLab {
		create = c.createInNamespace
	}
	created, err := create(ctx)
	if isMissing(err) {
		err = fmt.Errorf("%s has no owner of that name for which this token may create: check --owner and --hostname (%w)", c.Service.Title, err)
	}
	if err != nil {
		return nil, fmt.Errorf("creating %s: %w", c, err)
	}
	return created, nil
}

// createInAccount is for GitHub and Gitea. Their /user/repos takes no owner, so the token's user must be checked first.
func (c *Client) createInAccount(ctx context.Context) (*Repository, error) {
	var user struct{ Login string }
	err := c.call(ctx, http.MethodGet, "/user", nil, &user)
	address := "/orgs" + githost.Path(c.Owner) + "/repos"
	switch {
	case err == nil && strings.EqualFold(user.Login, c.Owner):
		address = "/user/repos"
	case !c.Personal:
		// An app's token has no user.
	case err != nil:
		return nil, err
	default:
		return nil, fmt.Errorf("--personal is set, but %s belongs to %s", c.Service.TokenVariable, user.Login)
	}
	body := map[string]any{"name": c.Name, "private": c.Visibility != "public"}
	if c.Service == Gitea {
		body["default_branch"] = c.Branch
	}
	return c.repository(ctx, http.MethodPost, address, body)
}

// createInNamespace is for GitLab, where a user and a group are both namespaces.
func (c *Client) createInNamespace(ctx context.Context) (*Repository, error) {
	parent, name := path.Split(c.Owner + "/" + c.Name)
	parent = strings.TrimSuffix(parent, "/")
	var namespace struct {
		ID       int64
		FullPath string `json:"full_path"`
	}
	if err := c.call(ctx, http.MethodGet, "/namespaces"+githost.Path(parent), nil, &namespace); err != nil {
		return nil, err
	}
	// GitLab takes a name of digits for an ID.
	if !strings.EqualFold(namespace.FullPath, parent) {
		return nil, fmt.Errorf("--owner must be a path, and GitLab takes %s to mean %s", parent, namespace.FullPath)
	}
	return c.repository(ctx, http.MethodPost, "/projects", map[string]any{"path": name, "namespace_id": namespace.ID, "visibility": c.Visibility})
}

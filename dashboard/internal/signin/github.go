package signin

import (
	"cmp"
	"context"
	"fmt"

	"golang.org/x/oauth2"

	"github.com/winchcd/winch/internal/githost"
)

const maxGitHubPages = 100

type githubConfig struct {
	clientConfig
	URL           string     `json:"url,omitempty"`
	Organizations membership `json:"organizations,omitempty"`
}

type github struct {
	*codeFlow
	api     string
	members membership
}

func newGitHub(c *githubConfig, routes string, dir folder) (*github, error) {
	site, err := parseBaseURL("url", cmp.Or(c.URL, "https://github.com"))
	if err != nil {
		return nil, err
	}
	if err := c.Organizations.validate("organizations"); err != nil {
		return nil, err
	}
	g := &github{api: githost.Repository{Site: site}.GitHubRoot(), members: c.Organizations}
	if g.codeFlow, err = newCodeFlow(c.clientConfig, true, routes, dir); err != nil {
		return nil, err
	}
	g.identify, g.config.Scopes = g.account, []string{"read:org"}
	g.config.Endpoint = oauth2.Endpoint{
		AuthURL: site.String() + "/login/oauth/authorize", TokenURL: site.String() + "/login/oauth/access_token", AuthStyle: oauth2.AuthStyleInParams,
	}
	return g, nil
}

// githubEntry is a user, an organisation or a team.
type githubEntry struct {
	Login, Slug  string
	Organization struct{ Login string }
}

func (g *github) account(ctx context.Context, _ *flow, token *oauth2.Token) (*account, error) {
	header := githost.GitHubHeader(token.AccessToken)
	var user githubEntry
	if _, err := g.getJSON(ctx, g.api+"/user", header, &user); err != nil {
		return nil, err
	}
	organizations, err := g.list(ctx, "/user/orgs", header)
	if err != nil {
		return nil, err
	}
	teams, err := g.list(ctx, "/user/teams", header)
	if err != nil {
		return nil, err
	}
	who := &account{name: user.Login}
	for _, organization := range organizations {
		who.groups = append(who.groups, organization.Login)
	}
	for _, team := range teams {
		who.groups = append(who.groups, team.Organization.Login+"/"+team.Slug)
	}
	return who, g.members.check(who)
}

// list counts the pages itself, so that no link can take the token elsewhere.
func (g *github) list(ctx context.Context, path string, header map[string]string) ([]githubEntry, error) {
	var all []githubEntry
	for number := 1; number <= maxGitHubPages; number++ {
		var page []githubEntry
		answered, err := g.getJSON(ctx, fmt.Sprintf("%s%s?per_page=100&page=%d", g.api, path, number), header, &page)
		if err != nil {
			return nil, err
		}
		if all = append(all, page...); !githost.HasNextPage(answered) {
			return all, nil
		}
	}
	return nil, fmt.Errorf("%s has more than %d pages", path, maxGitHubPages)
}

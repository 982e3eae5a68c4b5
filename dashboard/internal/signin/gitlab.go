package signin

import (
	"cmp"
	"context"

	"golang.org/x/oauth2"
)

type gitlabConfig struct {
	clientConfig
	URL    string     `json:"url,omitempty"`
	Groups membership `json:"groups,omitempty"`
}

// newGitLab reads userinfo, which has every group in one answer. The groups API would need a token that can read the user's code.
func newGitLab(c *gitlabConfig, routes string, dir folder) (*codeFlow, error) {
	site, err := parseBaseURL("url", cmp.Or(c.URL, "https://gitlab.com"))
	if err != nil {
		return nil, err
	}
	if err := c.Groups.validate("groups"); err != nil {
		return nil, err
	}
	g, err := newCodeFlow(c.clientConfig, true, routes, dir)
	if err != nil {
		return nil, err
	}
	base := site.String() + "/oauth"
	g.config.Scopes = []string{"openid"}
	g.config.Endpoint = oauth2.Endpoint{AuthURL: base + "/authorize", TokenURL: base + "/token", AuthStyle: oauth2.AuthStyleInParams}
	g.identify = func(ctx context.Context, _ *flow, token *oauth2.Token) (*account, error) {
		var user struct {
			Nickname string
			Groups   []string
		}
		if _, err := g.getJSON(ctx, base+"/userinfo", map[string]string{"Authorization": "Bearer " + token.AccessToken}, &user); err != nil {
			return nil, err
		}
		who := &account{name: user.Nickname, groups: user.Groups}
		return who, c.Groups.check(who)
	}
	return g, nil
}

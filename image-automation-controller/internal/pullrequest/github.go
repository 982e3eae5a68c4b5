package pullrequest

import (
	"context"
	"fmt"
	"net/url"

	"github.com/winchcd/winch/internal/githost"
)

type gitHub struct {
	pulls
	owner string
}

func newGitHub(settings Settings, repo githost.Repository, a *api) (_ host, err error) {
	a.Base, err = repo.GitHubAPI()
	a.Right = `"Pull requests: write" and "Contents: read", or the scope repo`
	return gitHub{pulls{a, branches{settings.Head, settings.Base}}, repo.FromEnd(2)}, err
}

func (g gitHub) latest(ctx context.Context) (*Request, error) {
	// GitHub ignores a head that lacks its owner. The owner may have a fork too, so the entries are still checked.
	list := fmt.Sprintf("/pulls?head=%s&base=%s&sort=created&direction=desc&per_page=%d&state=",
		url.QueryEscape(g.owner+":"+g.branches.head), url.QueryEscape(g.branches.base), pageSize)
	found := choice[pull]{branches: g.branches}
	if err := found.search(ctx, g.api, list+"all", list+"open"); err != nil {
		return nil, err
	}
	return checked(found.request())
}

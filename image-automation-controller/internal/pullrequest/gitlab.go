package pullrequest

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/winchcd/winch/internal/githost"
)

type mergeRequest struct {
	IID                     int64
	URL                     string `json:"web_url"`
	State, Description, SHA string
	SourceBranch            string `json:"source_branch"`
	TargetBranch            string `json:"target_branch"`
	SourceProject           int64  `json:"source_project_id"`
	TargetProject           int64  `json:"target_project_id"`
}

func (m mergeRequest) request() Request {
	// A request is locked while it is being merged, and is open again if that fails.
	state := map[string]State{"opened": Open, "locked": Open, "merged": Merged, "closed": Closed}[m.State]
	return Request{Number: m.IID, URL: m.URL, State: state, Commit: m.SHA, body: m.Description}
}

func (m mergeRequest) joins(b branches) bool {
	return m.SourceProject == m.TargetProject && m.SourceBranch == b.head && m.TargetBranch == b.base
}

type gitLab struct {
	*api
	branches branches
}

func newGitLab(settings Settings, repo githost.Repository, a *api) host {
	a.Base, a.Right = repo.GitLabAPI(), "the scope api and the role Developer"
	return gitLab{a, branches{settings.Head, settings.Base}}
}

func (g gitLab) latest(ctx context.Context) (*Request, error) {
	list := fmt.Sprintf("/merge_requests?source_branch=%s&target_branch=%s&order_by=created_at&sort=desc&per_page=%d&state=",
		url.QueryEscape(g.branches.head), url.QueryEscape(g.branches.base), pageSize)
	found := choice[mergeRequest]{branches: g.branches}
	if err := found.search(ctx, g.api, list+"all", list+"opened"); err != nil {
		return nil, err
	}
	return checked(found.request())
}

func (g gitLab) open(ctx context.Context, title, body string) (*Request, error) {
	return write[mergeRequest](ctx, g.api, http.MethodPost, "/merge_requests",
		map[string]string{"source_branch": g.branches.head, "target_branch": g.branches.base, "title": title, "description": body})
}

func (g gitLab) edit(ctx context.Context, number int64, title, body string) (*Request, error) {
	return g.update(ctx, number, map[string]string{"title": title, "description": body})
}

func (g gitLab) close(ctx context.Context, number int64, body string) error {
	fields := map[string]string{"state_event": "close"}
	if body != "" {
		fields["description"] = body
	}
	_, err := g.update(ctx, number, fields)
	return err
}

func (g gitLab) update(ctx context.Context, number int64, fields map[string]string) (*Request, error) {
	return write[mergeRequest](ctx, g.api, http.MethodPut, fmt.Sprint("/merge_requests/", number), fields)
}

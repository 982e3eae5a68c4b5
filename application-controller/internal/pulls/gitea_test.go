package pulls

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/winchcd/winch/application-controller/internal/generate"
	"github.com/winchcd/winch/internal/giteaserver"
)

// Covers ApplicationSet: spec.generators[].pullRequest.gitea.owner, spec.generators[].pullRequest.gitea.repo
// Covers ApplicationSet: spec.generators[].pullRequest.gitea.api, spec.generators[].pullRequest.gitea.labels, spec.generators[].pullRequest.gitea.insecure
// Covers ApplicationSet: spec.generators[].pullRequest.gitea.tokenRef.secretName, spec.generators[].pullRequest.gitea.tokenRef.key
func TestGitea(t *testing.T) {
	u, ctx := newUser(t), t.Context()
	server, err := giteaserver.Start(ctx)
	u.must(err)
	t.Cleanup(server.Stop)
	repo, err := server.CreateRepo(ctx, "shop")
	u.must(err)
	_, err = repo.Push(ctx, "Start", map[string]string{"a": "a"})
	u.must(err)
	u.data["argocd/login"]["token"], err = server.CreateToken(ctx, "read:repository")
	u.must(err)
	at := func(address, more string) string {
		return fmt.Sprintf("gitea: {api: %q, owner: %s, repo: shop, %s}", address, server.Username, more)
	}
	u.lists(at(server.URL, tokenRef))

	const title = `Say "größe" {{x}}`
	var head string
	for number := range 4 {
		branch := fmt.Sprint("feat/", number+1)
		head, err = repo.PushBranch(ctx, branch, "Work", map[string]string{"a": branch})
		u.must(err)
		_, err = repo.OpenPullRequest(ctx, branch, title, "")
		u.must(err)
	}
	u.must(repo.ClosePullRequest(ctx, 2))
	api := "/repos/" + server.Username + "/shop"
	var preview struct{ ID int64 }
	u.must(server.Call(ctx, http.MethodPost, api+"/labels", object{"name": "preview", "color": "#00aa00"}, &preview))
	u.must(server.Call(ctx, http.MethodPost, api+"/issues/4/labels", object{"labels": []int64{preview.ID}}, nil))

	u.lists(at(server.URL+"/api/v1/", tokenRef), 1, 3, 4)
	u.equal("the labelled one", u.lists(at(server.URL, tokenRef+", labels: [preview]"), 4), []generate.PullRequest{
		{Number: 4, Title: title, Author: server.Username, Branch: "feat/4", TargetBranch: "main", HeadSHA: head, Labels: []string{"preview"}},
	})
	u.fails(at(server.URL, ""), "hidden from these credentials")
	u.lists(at(server.URL, "") + ", continueOnRepoNotFoundError: true")

	// The front has a certificate of its own, and gives the pages of a Gitea whose MAX_RESPONSE_ITEMS is 2.
	behind, err := url.Parse(server.URL)
	u.must(err)
	dropLinks := false
	front := httptest.NewUnstartedServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(behind)
			query := r.Out.URL.Query()
			query.Set("limit", "2")
			r.Out.URL.RawQuery = query.Encode()
		},
		ModifyResponse: func(response *http.Response) error {
			if dropLinks {
				response.Header.Del("Link")
			}
			return nil
		},
	})
	front.Config.ErrorLog = log.New(io.Discard, "", 0)
	front.StartTLS()
	t.Cleanup(front.Close)
	u.fails(at(front.URL, tokenRef), "unknown authority")
	u.lists(at(front.URL, tokenRef+", insecure: true"), 1, 3, 4)
	dropLinks = true
	u.fails(at(front.URL, tokenRef+", insecure: true"), "the host counts 3, and listed 2")

	u.data["argocd/login"]["token"], err = server.CreateToken(ctx, "read:user")
	u.must(err)
	u.fails(at(server.URL, tokenRef), "need the scope read:repository")
}

package pullrequest

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/winchcd/winch/internal/githost"
)

type giteaPull struct{ pull }

// joins goes by the label, since the ref becomes refs/pull/N/head when the branch is deleted.
func (p giteaPull) joins(b branches) bool {
	p.Head.Ref = p.Head.Label
	return p.pull.joins(b)
}

// gitea cannot list by head branch, and its look-up by branches gives the oldest request.
type gitea struct {
	pulls
	bookmarks *Bookmarks
	key       bookmarkKey
}

func newGitea(settings Settings, repo githost.Repository, a *api) (_ host, err error) {
	a.Base, err = repo.GiteaAPI()
	a.Right = "the scope write:repository"
	g := gitea{pulls: pulls{a, branches{settings.Head, settings.Base}}, bookmarks: settings.Bookmarks}
	g.key = newBookmarkKey(a, g.branches)
	return g, err
}

func (g gitea) latest(ctx context.Context) (*Request, error) {
	last := g.bookmarks.get(g.key)
	found := &choice[giteaPull]{branches: g.branches}
	var next bookmark
	// With a bookmark, only what has changed since is read. Without one, a page is all that most repositories have.
	whole, err := walk(ctx, g.api, fmt.Sprintf("/pulls?state=all&sort=recentupdate&limit=%d", pageSize), func(page []giteaPull) bool {
		if len(page) == 0 {
			return false
		}
		if next.upTo.IsZero() {
			next.upTo = page[0].UpdatedAt
		}
		found.consider(page...)
		return !found.isOpen() && !last.upTo.IsZero() && !page[len(page)-1].UpdatedAt.Before(last.upTo)
	})
	if err == nil && !whole && !found.isOpen() {
		err = g.lookFurther(ctx, found, last)
	}
	if err != nil {
		return nil, err
	}
	latest := found.request()
	if latest != nil {
		next.number, next.state, next.updated = latest.Number, latest.State, found.best.UpdatedAt
		if latest.Commit, err = g.head(ctx, *found.best, last); err != nil {
			return nil, err
		}
		next.commit = latest.Commit
	}
	if latest, err = checked(latest); err == nil {
		g.bookmarks.put(g.key, next)
	}
	return latest, err
}

// lookFurther considers the requests that have not changed lately.
func (g gitea) lookFurther(ctx context.Context, found *choice[giteaPull], last bookmark) error {
	if !last.upTo.IsZero() {
		if stands, err := g.revisit(ctx, found, last); stands || err != nil {
			return err
		}
	}
	// This saves reading every page where there has never been a request.
	if found.best == nil {
		if _, exists, err := g.get(ctx, "/pulls"+githost.Path(g.branches.base, g.branches.head)); !exists {
			return err
		}
	}
	// One that changed lately need not be the newest.
	found.best = nil
	list := fmt.Sprintf("/pulls?base_branch=%s&limit=%d&state=", url.QueryEscape(g.branches.base), pageSize)
	return found.search(ctx, g.api, list+"all", list+"open")
}

// revisit considers the bookmark's request, and reports whether it is as it was. If so, no unchanged one can be better.
func (g gitea) revisit(ctx context.Context, found *choice[giteaPull], last bookmark) (stands bool, err error) {
	if last.number == 0 {
		return true, nil
	}
	marked, exists, err := g.get(ctx, pullPath(last.number))
	if !exists {
		return false, err
	}
	found.consider(marked)
	return marked.joins(g.branches) && marked.request().State == last.state, nil
}

func (g gitea) get(ctx context.Context, path string) (found giteaPull, exists bool, err error) {
	if _, err = g.Call(ctx, http.MethodGet, path, nil, &found); githost.RefusedWith(err, http.StatusNotFound) {
		return found, false, nil
	}
	return found, err == nil, err
}

// head returns a request's own commit. Gitea reports the branch's present tip, even long after a merge.
func (g gitea) head(ctx context.Context, p giteaPull, last bookmark) (string, error) {
	state, ref := p.request().State, fmt.Sprintf("refs/pull/%d/head", p.Number)
	switch {
	case state == Open || p.Head.Ref == ref:
		return p.Head.SHA, nil
	case last.number == p.Number && last.state == state && last.updated.Equal(p.UpdatedAt):
		return last.commit, nil
	}
	var refs []struct {
		Ref    string
		Object struct{ SHA string }
	}
	// Some tools that clean or move a repository drop these refs.
	if _, err := g.Call(ctx, http.MethodGet, "/git/"+ref, nil, &refs); err != nil && !githost.RefusedWith(err, http.StatusNotFound) {
		return "", err
	}
	for _, listed := range refs {
		if listed.Ref == ref {
			return listed.Object.SHA, nil
		}
	}
	return "", nil
}

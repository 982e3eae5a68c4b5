package pulls

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/winchcd/winch/application-controller/internal/generate"
	"github.com/winchcd/winch/internal/githost"
)

// entry is a request as GitHub and Gitea write it, or as GitLab does.
type entry struct {
	Title string

	Number     int64
	User       struct{ Login string }
	Head, Base struct{ Ref, SHA string }

	IID          int64
	Author       struct{ Username string }
	SourceBranch string `json:"source_branch"`
	TargetBranch string `json:"target_branch"`
	SHA          string

	Labels []label
}

func (e entry) request() generate.PullRequest {
	request := generate.PullRequest{
		Number: cmp.Or(e.IID, e.Number), Title: e.Title, Author: cmp.Or(e.Author.Username, e.User.Login),
		Branch: cmp.Or(e.SourceBranch, e.Head.Ref), TargetBranch: cmp.Or(e.TargetBranch, e.Base.Ref), HeadSHA: cmp.Or(e.SHA, e.Head.SHA),
	}
	for _, name := range e.Labels {
		request.Labels = append(request.Labels, string(name))
	}
	return request
}

func (e entry) valid() bool {
	request := e.request()
	return request.Number > 0 && request.TargetBranch != ""
}

// label is a name on GitLab, and elsewhere an object that has one.
type label string

func (l *label) UnmarshalJSON(encoded []byte) error {
	if json.Unmarshal(encoded, (*string)(l)) == nil {
		return nil
	}
	var named struct{ Name string }
	err := json.Unmarshal(encoded, &named)
	*l = label(named.Name)
	return err
}

// list returns the requests that have every label, by number.
func (r *repository) list(ctx context.Context, mayBeMissing bool) ([]generate.PullRequest, error) {
	found := map[int64]generate.PullRequest{}
	pages, err := r.read(ctx, found)
	if pages == 0 && mayBeMissing && githost.NotFound(err) {
		return nil, nil
	}
	// When a request closes between two pages, an open one moves to the page that was already read.
	// Missing it would delete its Application, so a long list is read twice.
	if pages > 1 && (err == nil || errors.Is(err, errPartial)) {
		_, err = r.read(ctx, found)
	}
	if err != nil {
		return nil, err
	}
	var requests []generate.PullRequest
	for _, number := range slices.Sorted(maps.Keys(found)) {
		request := found[number]
		if !slices.ContainsFunc(r.labels, func(wanted string) bool { return !slices.Contains(request.Labels, wanted) }) {
			requests = append(requests, request)
		}
	}
	return requests, nil
}

var errPartial = errors.New("the listing is incomplete")

// read adds every page to found.
func (r *repository) read(ctx context.Context, found map[int64]generate.PullRequest) (pages int, err error) {
	var last http.Header
	_, err = githost.Walk(ctx, &r.api, r.path, r.pageSize, entry.valid, func(page []entry, header http.Header) bool {
		pages, last = pages+1, header
		for _, listed := range page {
			request := listed.request()
			found[request.Number] = request
		}
		return true
	})
	// These are Gitea's and GitLab's. GitHub gives no total.
	total, _ := strconv.Atoi(cmp.Or(last.Get("X-Total-Count"), last.Get("X-Total")))
	switch {
	case err != nil:
		return pages, err
	case githost.HasNextPage(last):
		return pages, fmt.Errorf("%w: page %d is empty, and is not the last", errPartial, pages)
	case len(found) < total:
		return pages, fmt.Errorf("%w: the host counts %d, and listed %d", errPartial, total, len(found))
	}
	return pages, nil
}

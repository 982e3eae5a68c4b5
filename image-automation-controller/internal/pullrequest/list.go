package pullrequest

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"

	"github.com/winchcd/winch/internal/access"
	"github.com/winchcd/winch/internal/githost"
)

const (
	// pageSize is Gitea's default maximum.
	pageSize = 50
	maxURL   = 2048
)

var commitHash = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})?$`)

// entry is a request as a host writes it.
type entry interface {
	request() Request
	// joins reports whether it goes from the one branch to the other, and not from a fork.
	joins(branches) bool
}

// checked returns the request of an entry, or nil for none. Its fields end up in status and events.
func checked(found *Request) (*Request, error) {
	if found == nil {
		return nil, nil
	}
	page, err := url.Parse(found.URL)
	switch {
	case found.Number <= 0 || found.State == "" || !commitHash.MatchString(found.Commit):
		return nil, githost.ErrNotAPI
	case err != nil || !access.IsHTTP(page) || page.User != nil || len(found.URL) > maxURL:
		return nil, fmt.Errorf("the link to pull request %d is not a plain HTTP or HTTPS URL", found.Number)
	}
	found.URL, found.Fingerprint = page.String(), readFingerprint(found.body)
	return found, nil
}

// write returns the request that a host answers a change with.
func write[E entry](ctx context.Context, a *api, method, path string, fields map[string]string) (*Request, error) {
	var written E
	if _, err := a.Call(ctx, method, path, fields, &written); err != nil {
		return nil, err
	}
	return checked(new(written.request()))
}

// walk visits the pages of a list while visit returns true, and reports whether it saw the last. path has a query.
func walk[E entry](ctx context.Context, a *api, path string, visit func([]E) bool) (whole bool, err error) {
	valid := func(listed E) bool { return listed.request().Number > 0 }
	return githost.Walk(ctx, &a.API, path, pageSize, valid, func(page []E, _ http.Header) bool { return visit(page) })
}

// choice is the best of the requests seen so far: an open one, or else the newest.
type choice[E entry] struct {
	branches
	best *E
}

func (c *choice[E]) consider(page ...E) {
	for _, listed := range page {
		if !listed.joins(c.branches) {
			continue
		}
		offered := listed.request()
		if best := c.request(); best == nil || (offered.State == Open && best.State != Open) ||
			((offered.State == Open) == (best.State == Open) && offered.Number >= best.Number) {
			c.best = &listed
		}
	}
}

func (c *choice[E]) request() *Request {
	if c.best == nil {
		return nil
	}
	return new((*c.best).request())
}

func (c *choice[E]) isOpen() bool { return c.best != nil && c.request().State == Open }

// search takes the paths of two lists that have the newest first: that of all requests, and that of the open ones.
func (c *choice[E]) search(ctx context.Context, a *api, all, open string) error {
	whole, err := walk(ctx, a, all, func(page []E) bool { c.consider(page...); return c.best == nil })
	if err != nil || whole || c.isOpen() {
		return err
	}
	// An older one may have been reopened.
	_, err = walk(ctx, a, open, func(page []E) bool { c.consider(page...); return !c.isOpen() })
	return err
}

// Package pulls lists the pull requests that ApplicationSets generate from.
package pulls

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/application-controller/internal/control"
	"github.com/winchcd/winch/application-controller/internal/generate"
	"github.com/winchcd/winch/internal/access"
	"github.com/winchcd/winch/internal/githubapp"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/refwatch"
)

const (
	listingTimeout = 2 * time.Minute
	// failureLife keeps a set's other wake-ups from pressing a host that is in trouble.
	failureLife = 10 * time.Second
	// unusedLife outlasts the longest time between a set's passes.
	unusedLife = 3 * time.Hour
)

type digest = [sha256.Size]byte

// Lister serves every ApplicationSet of a process.
type Lister struct {
	controlNamespace string
	connections      access.Pool
	tokens           githubapp.TokenCache
	now              func() time.Time

	mu       sync.Mutex
	listings map[types.NamespacedName]map[digest]*listing
	// pauses are by host and credentials, since a rate limit holds for every set that shares those.
	pauses map[digest]pause
}

type listing struct {
	requests []generate.PullRequest
	err      error
	// expires is zero if only a refresh replaces the listing.
	expires, used time.Time
}

type pause struct {
	cause access.ThrottledError
	until time.Time
}

// New returns a Lister that remembers nothing yet.
func New(namespace *control.Namespace) *Lister {
	return &Lister{
		controlNamespace: namespace.Name, now: time.Now,
		listings: map[types.NamespacedName]map[digest]*listing{}, pauses: map[digest]pause{},
	}
}

// List returns all that the host lists under the generator's labels and state, or an error. It asks the host only if
// fresh, or if the set's last listing is older than requeueAfterSeconds. A rate limit wraps an access.ThrottledError.
func (l *Lister) List(ctx context.Context, set *argov1.ApplicationSet, generator *argov1.PullRequestGenerator, refs *refwatch.Reader, fresh bool) ([]generate.PullRequest, error) {
	// Every time, so that the Secrets stay watched, and a new token is tried at once.
	repo, err := l.locate(ctx, generator, references{refs, set.Namespace, l.controlNamespace})
	if err != nil {
		return nil, err
	}
	interval := generate.ListingInterval(generator)
	name := types.NamespacedName{Namespace: set.Namespace, Name: set.Name}
	key := sha256.Sum256(fmt.Appendf(nil, "%x %q %q %q %t %d", repo.account, repo.api.Base, repo.path, repo.labels, generator.ContinueOnRepoNotFoundError, interval))
	found := l.recall(name, key)
	if found == nil || fresh {
		found = l.fetch(ctx, repo, generator.ContinueOnRepoNotFoundError, interval)
		l.remember(name, key, found)
	}
	if found.err != nil {
		return nil, lifecycle.FailOrRetry(meta.FailedReason, fmt.Errorf("listing the pull requests of %s: %w", repo.name, found.err))
	}
	return slices.Clone(found.requests), nil
}

func (l *Lister) fetch(ctx context.Context, repo *repository, mayBeMissing bool, interval time.Duration) *listing {
	found := &listing{err: l.paused(repo.account)}
	if found.err == nil {
		ctx, cancel := context.WithTimeout(ctx, listingTimeout)
		defer cancel()
		found.requests, found.err = repo.list(ctx, mayBeMissing)
	}
	found.used = l.now()
	throttled, isThrottled := errors.AsType[*access.ThrottledError](found.err)
	switch {
	case isThrottled:
		// The pause stands in for the listing, and knows how much of it is left.
		found.expires = found.used
		l.pause(repo.account, throttled)
	case found.err != nil && (interval == 0 || interval > failureLife):
		found.expires = found.used.Add(failureLife)
	case interval > 0:
		found.expires = found.used.Add(interval)
	}
	return found
}

// Due returns when the first of a set's listings is next to be replaced, or zero.
func (l *Lister) Due(set types.NamespacedName) (due time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, found := range l.listings[set] {
		if found.expires.After(l.now()) && (due.IsZero() || found.expires.Before(due)) {
			due = found.expires
		}
	}
	return due
}

// Forget drops what is remembered for a set.
func (l *Lister) Forget(set types.NamespacedName) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.listings, set)
}

func (l *Lister) recall(set types.NamespacedName, key digest) *listing {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.now()
	maps.DeleteFunc(l.listings[set], func(_ digest, found *listing) bool {
		return now.Sub(found.used) > unusedLife || (!found.expires.IsZero() && !now.Before(found.expires))
	})
	found := l.listings[set][key]
	if found != nil {
		found.used = now
	}
	return found
}

func (l *Lister) remember(set types.NamespacedName, key digest, found *listing) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.listings[set] == nil {
		l.listings[set] = map[digest]*listing{}
	}
	l.listings[set][key] = found
}

func (l *Lister) pause(account digest, cause *access.ThrottledError) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, known := l.pauses[account]; !known {
		l.pauses[account] = pause{*cause, l.now().Add(cause.After)}
	}
}

func (l *Lister) paused(account digest) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.now()
	maps.DeleteFunc(l.pauses, func(_ digest, p pause) bool { return !now.Before(p.until) })
	p, found := l.pauses[account]
	if !found {
		return nil
	}
	p.cause.After = p.until.Sub(now)
	return &p.cause
}

package pullrequest

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/winchcd/winch/internal/access"
)

// bookmarkLifetime is how long one that nobody uses is kept.
const bookmarkLifetime = 24 * time.Hour

// Bookmarks remember how far Gitea's lists have been read, so that a long history is searched
// only once. The zero value is ready for concurrent use, and a nil one keeps nothing.
type Bookmarks struct {
	mu    sync.Mutex
	marks map[bookmarkKey]bookmark
}

// bookmarkKey covers the route and the credentials, so that no tenant's answers count for another.
type bookmarkKey struct {
	route access.RouteKey
	rest  [sha256.Size]byte
}

func newBookmarkKey(a *api, b branches) bookmarkKey {
	return bookmarkKey{a.route.Key(), sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", a.Base, b.head, b.base, a.Login.Header))}
}

type bookmark struct {
	// upTo is the last change to any request, by the host's clock.
	upTo time.Time
	// These describe the latest request at that time. number is zero if there was none.
	number  int64
	state   State
	commit  string
	updated time.Time

	used time.Time
}

func (b *Bookmarks) get(key bookmarkKey) bookmark {
	if b == nil {
		return bookmark{}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.marks[key]
}

func (b *Bookmarks) put(key bookmarkKey, mark bookmark) {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.marks == nil {
		b.marks = map[bookmarkKey]bookmark{}
	}
	if _, known := b.marks[key]; !known {
		maps.DeleteFunc(b.marks, func(_ bookmarkKey, old bookmark) bool { return time.Since(old.used) > bookmarkLifetime })
	}
	mark.used = time.Now()
	b.marks[key] = mark
}

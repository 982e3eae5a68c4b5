package git

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

const (
	// fewestCachedObjects leaves out repositories that are quick to fetch whole.
	fewestCachedObjects = 500
	// These bound the whole cache: its disk space, and its index, which is in memory.
	mostCachedBytes   = 256 << 20
	mostCachedObjects = 200_000
	cachedFor         = time.Hour
)

// Cache keeps the objects of the latest fetches, so that the next is sent only what changed. The zero value is ready.
type Cache struct {
	mu sync.Mutex
	// entries has the oldest first. One that is in use is not among them.
	entries []*cached
}

type cached struct {
	key    string
	store  *store
	commit plumbing.Hash
	// wholeSize is the store's size after the fetch that began it.
	wholeSize int64
	expiry    *time.Timer
}

// Fetch is remote.Fetch. Objects are reused only for the same owner and URL, and only after the server has accepted the present credentials.
func (c *Cache) Fetch(ctx context.Context, remote *Remote, owner string, target Target, limits Limits) (*Snapshot, error) {
	if target.pinned || target.abbreviation != "" {
		return remote.Fetch(ctx, target, limits)
	}
	entry := &cached{key: owner + " " + remote.url.String()}
	var snapshot *Snapshot
	if last := c.take(func(e *cached) bool { return e.key == entry.key }); last != nil {
		snapshot, entry.wholeSize = remote.fetchChanges(ctx, last, target), last.wholeSize
	}
	if snapshot == nil {
		var err error
		if snapshot, err = remote.Fetch(ctx, target, limits); err != nil {
			return nil, err
		}
		entry.wholeSize = snapshot.store.size
	}
	entry.store, entry.commit = snapshot.store, snapshot.commit
	snapshot.release = sync.OnceFunc(func() { c.put(entry) })
	return snapshot, nil
}

// fetchChanges returns nil after any failure, since a whole fetch will either mend it or explain it.
func (r *Remote) fetchChanges(ctx context.Context, last *cached, target Target) *Snapshot {
	objects, earlier := last.store, last.store.size
	objects.received = 0
	if server, err := r.list(ctx); err == nil && server.can("shallow") {
		if snapshot, err := r.fetch(ctx, objects, target, last.commit); err == nil {
			if root, err := snapshot.head.link("tree"); err == nil && objects.holdsTree(root, earlier) {
				return snapshot
			}
		}
	}
	objects.close()
	return nil
}

// holdsTree reports whether all of a tree is stored. Those stored below the offset earlier are known to be whole.
func (s *store) holdsTree(root plumbing.Hash, earlier int64) bool {
	seen := map[plumbing.Hash]bool{}
	for todo := []plumbing.Hash{root}; len(todo) > 0; todo = todo[1:] {
		if s.has(todo[0], plumbing.TreeObject) && s.objects[todo[0]].offset < earlier {
			continue
		}
		entries, err := s.tree(todo[0])
		if err != nil {
			return false
		}
		for _, entry := range entries {
			switch {
			case entry.Mode == filemode.Submodule || (entry.Mode == filemode.Dir && seen[entry.Hash]):
			case entry.Mode == filemode.Dir && s.has(entry.Hash, plumbing.TreeObject):
				seen[entry.Hash], todo = true, append(todo, entry.Hash)
			case !s.has(entry.Hash, plumbing.BlobObject):
				return false
			}
		}
	}
	return true
}

func (c *Cache) take(match func(*cached) bool) *cached {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.entries, match)
	if i < 0 {
		return nil
	}
	entry := c.entries[i]
	c.entries = slices.Delete(c.entries, i, i+1)
	entry.expiry.Stop()
	return entry
}

func (c *Cache) put(entry *cached) {
	s := entry.store
	// A store only grows. Near the limit, a fetch must pass or fail as it would after a restart.
	if len(s.objects) < fewestCachedObjects || s.size > min(2*entry.wholeSize, s.limits.Size/4, mostCachedBytes) {
		s.close()
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	entry.expiry = time.AfterFunc(cachedFor, func() {
		if c.take(func(e *cached) bool { return e == entry }) != nil {
			s.close()
		}
	})
	c.entries = append(c.entries, entry)
	var bytes int64
	var objects int
	for i, e := range slices.Backward(c.entries) {
		if bytes, objects = bytes+e.store.size, objects+len(e.store.objects); bytes > mostCachedBytes || objects > mostCachedObjects {
			for _, old := range c.entries[:i+1] {
				old.expiry.Stop()
				old.store.close()
			}
			c.entries = slices.Delete(c.entries, 0, i+1)
			break
		}
	}
}

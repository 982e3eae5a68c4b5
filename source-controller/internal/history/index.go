// Package history knows which artifacts the appliers' histories name. It
// watches the appliers, and keeps nothing of them but those references.
package history

import (
	"context"
	"maps"
	"slices"
	"sync"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/manager"
	"github.com/winchcd/winch/source-controller/internal/storage"
)

// Index holds the references of every applier, in any shard.
type Index struct {
	watchers []*watcher
	onNamed  map[string]func(meta.ArtifactReference)

	mu sync.Mutex
	// counts says how often each reference is named.
	counts map[storage.Owner]map[meta.ArtifactReference]int
}

// New returns an Index that fills once mgr has started.
func New(mgr *manager.Manager) (*Index, error) {
	api, err := dynamic.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	names, err := metadata.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	namespace := mgr.WatchedNamespace()
	index := &Index{onNamed: map[string]func(meta.ArtifactReference){}, counts: map[storage.Owner]map[meta.ArtifactReference]int{}}
	for _, kind := range appliers {
		w := &watcher{index: index, kind: kind, api: api.Resource(kind.GroupVersionResource).Namespace(namespace), definitions: names.Resource(definitions)}
		index.watchers = append(index.watchers, w)
		if err := mgr.Add(manager.OnEveryReplica(w.Start)); err != nil {
			return nil, err
		}
	}
	return index, nil
}

// OnNamed registers what to do when an artifact of this kind of source is first
// named, and does it for those that already are. notify must not block.
func (x *Index) OnNamed(kind string, notify func(meta.ArtifactReference)) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.onNamed[kind] = notify
	for owner, refs := range x.counts {
		if owner.Kind == kind {
			for ref := range refs {
				notify(ref)
			}
		}
	}
}

// Complete reports whether Named leaves nothing out. Until then, no artifact may be deleted.
// It costs a request for each kind of applier of which no watch can tell.
func (x *Index) Complete(ctx context.Context) bool {
	return !slices.ContainsFunc(x.watchers, func(w *watcher) bool { return !w.current() && !w.absent(ctx) })
}

// Named returns the references to the owner's artifacts, with only what finds or rebuilds them.
func (x *Index) Named(owner storage.Owner) []meta.ArtifactReference {
	x.mu.Lock()
	defer x.mu.Unlock()
	return slices.Collect(maps.Keys(x.counts[owner]))
}

// replace swaps one applier's references.
func (x *Index) replace(before, after []meta.ArtifactReference) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, ref := range after {
		owner, _, _ := storage.ParsePath(ref.Path)
		if x.counts[owner] == nil {
			x.counts[owner] = map[meta.ArtifactReference]int{}
		}
		x.counts[owner][ref]++
		if notify := x.onNamed[owner.Kind]; notify != nil && x.counts[owner][ref] == 1 {
			notify(ref)
		}
	}
	for _, ref := range before {
		owner, _, _ := storage.ParsePath(ref.Path)
		if x.counts[owner][ref]--; x.counts[owner][ref] == 0 {
			delete(x.counts[owner], ref)
		}
		if len(x.counts[owner]) == 0 {
			delete(x.counts, owner)
		}
	}
}

package applier

import (
	"context"
	"path"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/winchcd/winch/apis/meta"
)

// Folders holds the folders that each consumer of a source names in its spec.
type Folders map[types.NamespacedName][]string

// Touched returns the consumers whose own folders a commit changed, so that they can go to the front of the queue.
// It is only a guess at the order: every consumer is woken anyway, so a failure here loses nothing.
func (r *Runtime) Touched(ctx context.Context, before, after *meta.Artifact, consumers Folders) []types.NamespacedName {
	if before == nil || after == nil || len(consumers) <= r.Options.Concurrent {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	was, err := r.Artifacts.Open(ctx, before.URL, before.Digest)
	if err != nil {
		return nil
	}
	defer was.Release()
	is, err := r.Artifacts.Open(ctx, after.URL, after.Digest)
	if err != nil {
		return nil
	}
	defer is.Release()
	return consumers.within(is.ChangedSince(was))
}

func (f Folders) within(changed map[string]bool) (keys []types.NamespacedName) {
	for key, folders := range f {
		if slices.ContainsFunc(folders, func(folder string) bool { return changed[path.Join(".", path.Clean("/"+folder))] }) {
			keys = append(keys, key)
		}
	}
	return keys
}

package reconciler

import (
	"context"
	"path"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
)

// hurryTouched moves the consumers whose own folder a commit changed to the front of the queue.
// It is only a guess at the order: every consumer is woken anyway, so a failure here loses nothing.
func (r *reconciler) hurryTouched(ctx context.Context, id sourceID, before, after *meta.Artifact) {
	// An ExternalArtifact's address is not fetched until a pass has admitted it.
	if before == nil || after == nil || id.kind == sourcev1.ExternalArtifactKind {
		return
	}
	folders := map[client.ObjectKey]string{}
	queued := r.indexed(ctx, sourceIndex, id.String(), func(k *kustomization) bool {
		folders[client.ObjectKeyFromObject(k)] = path.Join(".", path.Clean("/"+k.Spec.Path))
		return k.Namespace == id.Namespace || !r.Settings.NoCrossNamespaceRefs
	})
	if len(queued) <= r.Options.Concurrent {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	was, err := r.Artifacts.Open(ctx, before.URL, before.Digest)
	if err != nil {
		return
	}
	defer was.Release()
	is, err := r.Artifacts.Open(ctx, after.URL, after.Digest)
	if err != nil {
		return
	}
	defer is.Release()
	changed := is.ChangedSince(was)
	for _, key := range queued {
		if changed[folders[key]] {
			r.controller.Hurry(key)
		}
	}
}

package reconciler

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/applier"
)

// hurryTouched moves the consumers whose own folder a commit changed to the front of the queue.
func (r *reconciler) hurryTouched(ctx context.Context, id sourceID, before, after *meta.Artifact) {
	// An ExternalArtifact's address is not fetched until a pass has admitted it.
	if id.kind == sourcev1.ExternalArtifactKind {
		return
	}
	folders, consumers := applier.Folders{}, r.listed(ctx, sourceIndex, id.String())
	for i := range consumers {
		if k := &consumers[i]; r.Owns(k) && (k.Namespace == id.Namespace || !r.Settings.NoCrossNamespaceRefs) {
			folders[client.ObjectKeyFromObject(k)] = []string{k.Spec.Path}
		}
	}
	for _, key := range r.Touched(ctx, before, after, folders) {
		r.controller.Hurry(key)
	}
}

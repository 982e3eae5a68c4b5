package source

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	sourcev1 "github.com/winchcd/winch/apis/source/v1"
)

// Changed takes the arguments of a watch on a kind of source. It returns the source
// if it came, went, or got another spec or artifact, and otherwise nil.
func Changed(before, after client.Object) sourcev1.Source {
	old, _ := before.(sourcev1.Source)
	changed, _ := after.(sourcev1.Source)
	switch {
	case changed == nil:
		return old
	case old != nil && old.GetGeneration() == changed.GetGeneration() && equality.Semantic.DeepEqual(old.GetArtifact(), changed.GetArtifact()):
		return nil
	}
	return changed
}

// Affected lists from the cache the objects that a watch should wake. It logs a failure, since a watch cannot return one.
func (r *Runtime) Affected(ctx context.Context, list client.ObjectList, filters ...client.ListOption) (keys []types.NamespacedName) {
	err := r.GetCache().List(ctx, list, append(filters, client.UnsafeDisableDeepCopy)...)
	if err == nil {
		err = apimeta.EachListItem(list, func(item runtime.Object) error {
			keys = append(keys, client.ObjectKeyFromObject(item.(client.Object)))
			return nil
		})
	}
	if err != nil {
		log.FromContext(ctx).Error(err, "Could not find the objects that a change affects", "list", fmt.Sprintf("%T", list))
	}
	return keys
}

package applier

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/winchcd/winch/internal/delivery"
	"github.com/winchcd/winch/internal/inventory"
)

// TakenFrom returns apply.Config.Taken for one kind of applier. Each kind has labels of its own, so an
// object that has moved between kinds names both appliers. One that names no other costs no request.
func (r *Runtime) TakenFrom(ownKind string) func(context.Context, *unstructured.Unstructured) (bool, error) {
	return func(ctx context.Context, live *unstructured.Unstructured) (bool, error) {
		labels, id := live.GetLabels(), inventory.IDOf(live)
		for _, kind := range applierKinds() {
			namespace, name := labels[kind.labels.Namespace], labels[kind.labels.Name]
			if watched := r.WatchedNamespace(); kind.id.Kind == ownKind || namespace == "" || name == "" || (watched != "" && watched != namespace) {
				continue
			}
			options := []client.ListOption{client.InNamespace(namespace)}
			// An Application's long name is cut there, and followed by a checksum.
			start, _, shortened := strings.Cut(name, "_")
			if !shortened {
				options = append(options, client.MatchingFields{"metadata.name": name})
			}
			named, err := r.listAppliers(ctx, kind, options...)
			if err != nil {
				return false, err
			}
			// The labels alone can be copies, or left from an earlier move.
			if slices.ContainsFunc(named, func(n delivery.Neighbour) bool {
				return strings.HasPrefix(n.ID.Name, start) && !n.Deleted && delivery.Claims(n.Status, id)
			}) {
				return true, nil
			}
		}
		return false, nil
	}
}

// NamesOtherKind reports whether an object's labels name an applier of another kind than ownKind.
func NamesOtherKind(object client.Object, ownKind string) bool {
	return slices.ContainsFunc(applierKinds(), func(kind applierKind) bool {
		return kind.id.Kind != ownKind && object.GetLabels()[kind.labels.Name] != ""
	})
}

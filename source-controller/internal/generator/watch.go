package generator

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	generatorv1 "github.com/winchcd/winch/apis/generator/v1beta1"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/source-controller/internal/source"
)

const (
	// sourceIndex has each source's sourceID, and its kind alone.
	sourceIndex = "spec.sources"
	uidIndex    = "metadata.uid"
)

func (r *reconciler) addIndexes(ctx context.Context) error {
	indexer := r.GetFieldIndexer()
	return errors.Join(
		indexer.IndexField(ctx, &generator{}, uidIndex, func(object client.Object) []string { return []string{string(object.GetUID())} }),
		indexer.IndexField(ctx, &generator{}, sourceIndex, func(object client.Object) (values []string) {
			g := object.(*generator)
			for _, ref := range g.Spec.Sources {
				values = append(values, idOf(g, ref).String(), ref.Kind)
			}
			return values
		}),
	)
}

func (r *reconciler) watch(controller *lifecycle.Controller[*generator]) error {
	err := errors.Join(controller.Watch(&external{}, r.writersOf), controller.Watch(&generator{}, r.chainedTo))
	for _, kind := range []string{
		sourcev1.BucketKind, sourcev1.ExternalArtifactKind, sourcev1.GitRepositoryKind, sourcev1.HelmChartKind, sourcev1.OCIRepositoryKind,
	} {
		err = errors.Join(err, controller.Watch(sourcev1.NewSource(kind), func(ctx context.Context, before, after client.Object) []types.NamespacedName {
			changed := source.Changed(before, after)
			if changed == nil {
				return nil
			}
			return r.keys(ctx, client.MatchingFields{sourceIndex: sourceID{kind, client.ObjectKeyFromObject(changed)}.String()})
		}))
	}
	return err
}

// writersOf returns the generators that must look at a changed ExternalArtifact.
func (r *reconciler) writersOf(ctx context.Context, before, after client.Object) []types.NamespacedName {
	old, _ := before.(*external)
	changed, _ := after.(*external)
	if old != nil && (changed == nil || !equality.Semantic.DeepEqual(old.Spec, changed.Spec) ||
		old.Labels[generatorv1.GeneratorLabel] != changed.Labels[generatorv1.GeneratorLabel]) {
		// Another generator may be waiting for the name.
		return r.keys(ctx, client.InNamespace(old.Namespace))
	}
	if owner, _ := r.ownerOf(ctx, changed); owner != nil {
		return []types.NamespacedName{client.ObjectKeyFromObject(owner)}
	}
	return nil
}

// chainedTo returns the generators for which an edit to another one may make or break a cycle.
func (r *reconciler) chainedTo(ctx context.Context, before, after client.Object) []types.NamespacedName {
	if before != nil && after != nil && before.GetGeneration() == after.GetGeneration() {
		return nil
	}
	return r.keys(ctx, client.MatchingFields{sourceIndex: sourcev1.ExternalArtifactKind})
}

func (r *reconciler) keys(ctx context.Context, filter client.ListOption) []types.NamespacedName {
	return r.Affected(ctx, &generatorv1.ArtifactGeneratorList{}, filter)
}

// generators lists from the cache. The results must not be modified.
func (r *reconciler) generators(ctx context.Context, filters ...client.ListOption) ([]generator, error) {
	var list generatorv1.ArtifactGeneratorList
	err := r.GetCache().List(ctx, &list, append(filters, client.UnsafeDisableDeepCopy)...)
	return list.Items, err
}

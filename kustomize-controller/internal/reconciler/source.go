package reconciler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	spec "github.com/winchcd/winch/internal/kustomization"
	"github.com/winchcd/winch/internal/lifecycle"
)

const sourceIndex = "source"

type sourceID struct {
	kind string
	types.NamespacedName
}

func (id sourceID) String() string { return id.kind + "/" + id.NamespacedName.String() }

func sourceOf(k *kustomization) sourceID {
	ref := k.Spec.SourceRef
	return sourceID{ref.Kind, types.NamespacedName{Namespace: cmp.Or(ref.Namespace, k.Namespace), Name: ref.Name}}
}

func indexSource(object client.Object) []string {
	if k, ok := object.(*kustomization); ok {
		return []string{sourceOf(k).String()}
	}
	return nil
}

// artifactOf returns the source's current artifact, whether or not the source is Ready.
func (r *reconciler) artifactOf(ctx context.Context, k *kustomization) (*meta.Artifact, error) {
	id := sourceOf(k)
	if id.Namespace != k.Namespace && r.Settings.NoCrossNamespaceRefs {
		return nil, lifecycle.Stall(meta.AccessDeniedReason,
			fmt.Errorf("spec.sourceRef: '%s' is in another namespace, which --no-cross-namespace-refs forbids", id))
	}
	found, err := r.readSource(ctx, id)
	if external, ok := found.(*sourcev1.ExternalArtifact); ok && err == nil {
		if err := r.Admit(ctx, client.ObjectKeyFromObject(k), external); err != nil {
			return nil, err
		}
	}
	switch {
	case apierrors.IsNotFound(err):
		err = fmt.Errorf("source '%s' does not exist", id)
	case err != nil:
		return nil, lifecycle.Fail(meta.ArtifactFailedReason, fmt.Errorf("reading source '%s': %w", id, err))
	case found.GetArtifact() != nil:
		return found.GetArtifact().DeepCopy(), nil
	default:
		err = fmt.Errorf("source '%s' has no artifact yet", id)
		// Another namespace's failures are not this tenant's to read.
		ready := apimeta.FindStatusCondition(found.GetConditions(), meta.ReadyCondition)
		if ready != nil && ready.Status == metav1.ConditionFalse && id.Namespace == k.Namespace {
			err = fmt.Errorf("%w: %s", err, ready.Message)
		}
	}
	return nil, lifecycle.Wait(meta.ArtifactFailedReason, err, r.Options.RequeueDependency)
}

// readSource's result may not be changed.
func (r *reconciler) readSource(ctx context.Context, id sourceID) (sourcev1.Source, error) {
	found, reader := sourcev1.NewSource(id.kind), r.ReaderFor(id.Namespace)
	if found == nil {
		return nil, fmt.Errorf("%q is not a kind of source", id.kind)
	}
	if !slices.Contains(spec.SourceKinds, id.kind) {
		// Only a generator can name it, which is not worth a cache.
		reader = r.GetAPIReader()
	}
	return found, reader.Get(ctx, id.NamespacedName, found, client.UnsafeDisableDeepCopy)
}

func (r *reconciler) watchSources() (err error) {
	for _, kind := range spec.SourceKinds {
		err = errors.Join(err, r.controller.Watch(sourcev1.NewSource(kind), r.consumersOf(kind)))
	}
	return err
}

// consumersOf returns the function that says whom a change to a source of that kind wakes.
func (r *reconciler) consumersOf(kind string) func(context.Context, client.Object, client.Object) []types.NamespacedName {
	return func(ctx context.Context, beforeObject, afterObject client.Object) []types.NamespacedName {
		before, existed := beforeObject.(sourcev1.Source)
		after, exists := afterObject.(sourcev1.Source)
		if !exists {
			return r.watchingNeighbours.List()
		}
		// As in Flux, a new digest at the same revision waits for the interval,
		// except that anything may be what a failing consumer needs.
		newRevision := !existed || revisionOf(before) != revisionOf(after)
		if !newRevision && before.GetGeneration() == after.GetGeneration() && equality.Semantic.DeepEqual(before.GetArtifact(), after.GetArtifact()) &&
			equality.Semantic.DeepEqual(before.GetConditions(), after.GetConditions()) {
			return nil
		}
		id := sourceID{kind, client.ObjectKeyFromObject(after)}
		if existed && newRevision {
			go r.hurryTouched(context.WithoutCancel(ctx), id, before.GetArtifact(), after.GetArtifact())
		}
		return append(r.watchingNeighbours.List(),
			r.indexed(ctx, sourceIndex, id.String(), func(k *kustomization) bool { return newRevision || !lifecycle.IsReady(k) })...)
	}
}

// unheard returns those whose source has a new digest at the old revision, if a
// deletion by k may be waiting for their claims. Their interval would be a long wait.
func (r *reconciler) unheard(ctx context.Context, k *kustomization) []types.NamespacedName {
	if k.DeletionTimestamp.IsZero() && !apimeta.IsStatusConditionTrue(k.Status.Conditions, meta.PrunePendingCondition) {
		return nil
	}
	all, _ := r.family(ctx)
	var keys []types.NamespacedName
	for key, other := range all {
		id, claims := sourceOf(other), other.Status.Claims
		related := id == sourceOf(k) || id.kind == sourcev1.ExternalArtifactKind || k.Spec.SourceRef.Kind == sourcev1.ExternalArtifactKind
		if !related || claims == nil || other.Spec.Suspend || !r.Owns(other) || r.ReaderFor(id.Namespace) != r.GetCache() {
			continue
		}
		if found, err := r.readSource(ctx, id); err == nil && found.GetArtifact() != nil &&
			revisionOf(found) == claims.Revision && found.GetArtifact().Digest != claims.Artifact {
			keys = append(keys, key)
		}
	}
	return keys
}

func revisionOf(s sourcev1.Source) string {
	if artifact := s.GetArtifact(); artifact != nil {
		return artifact.Revision
	}
	return ""
}

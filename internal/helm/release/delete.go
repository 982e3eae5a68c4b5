package release

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/health"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/plan"
)

const conflictRetries = 5

// removal is the work on one object that may be deleted.
type removal struct {
	target
	live *unstructured.Unstructured
	// uid is the object that is meant, once that is known.
	uid     types.UID
	deleted bool
}

// remove deletes those candidates that are not wanted and are still the release's, in the
// reverse of apply order, and returns them. Of an object listed twice, the later manifest counts.
func (a *action) remove(ctx context.Context, candidates, wanted []plan.Manifest) ([]*removal, error) {
	ctx, cancel := a.bounded(ctx)
	defer cancel()
	// A chart that moves a CRD from its templates to its crds folder or its hooks does not mean to lose it.
	rendered := setOf(wanted).With(a.lastingCRDs)
	candidates = slices.DeleteFunc(slices.Clone(candidates), func(m plan.Manifest) bool { return rendered[m.ID.Key()] != "" || m.ID.Name == "" })
	if len(candidates) == 0 {
		return nil, nil
	}
	staying, err := a.findAll(ctx, wanted)
	if err != nil {
		return nil, err
	}
	removals, err := a.inspect(ctx, candidates, idsOf(staying))
	if err != nil {
		return nil, err
	}
	// A Namespace or CRD would take with it what has to stay.
	holders := map[inventory.ID]bool{}
	hold := func(t target) {
		holders[inventory.ID{Kind: "Namespace", Name: t.ID.Namespace}] = true
		holders[inventory.ID{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition", Name: t.resource.GroupResource().String()}] = true
	}
	for _, t := range staying {
		hold(t)
	}
	owners := a.owners()
	var failures []error
	for _, r := range removals {
		if ctx.Err() != nil {
			failures = append(failures, fmt.Errorf("%s was not deleted: %w", r.ID, context.Cause(ctx)))
			break
		}
		var unknown error
		err := a.delete(ctx, r, a.propagation, func(r *removal) (spared bool) {
			if spared = holders[r.ID] || a.isHome(r.ID) || a.spares(r, owners); !spared {
				spared, unknown = a.Applier.Taken(ctx, r.live)
			}
			return spared || unknown != nil
		})
		if unknown != nil {
			err = fmt.Errorf("%s was not deleted: %w", r.ID, unknown)
		}
		if r.live != nil && !r.deleted {
			hold(r.target)
		}
		failures = append(failures, err)
	}
	return slices.DeleteFunc(removals, func(r *removal) bool { return !r.deleted }), errors.Join(failures...)
}

// isHome reports whether an object is the namespace of the HelmRelease or of the release's Secrets.
func (a *action) isHome(id inventory.ID) bool {
	return id.IsNamespace() && (id.Name == a.config.Place.StorageNamespace || (id.Name == a.config.Owner.Namespace && a.config.Cluster.IsLocal()))
}

// findAll locates objects in whichever version is served. It leaves out those that went with their kind.
func (a *action) findAll(ctx context.Context, manifests []plan.Manifest) ([]target, error) {
	var targets []target
	for _, manifest := range manifests {
		resource, err := a.config.Cluster.ResolveAny(ctx, manifest.Kind())
		if err == nil {
			targets = append(targets, targetOf(manifest, resource))
		} else if !errors.Is(err, cluster.ErrUnknownKind) {
			return nil, fmt.Errorf("%s: %w", manifest.ID, err)
		}
	}
	return targets, nil
}

// inspect reads the candidates, and sorts them for deletion. If one cannot be read none
// goes, since it may be what a Namespace or CRD is needed for.
func (a *action) inspect(ctx context.Context, candidates []plan.Manifest, staying map[inventory.ID]bool) ([]*removal, error) {
	// A kind may have gone, or moved to another version, since it was looked up.
	for attempt := 0; ; attempt++ {
		targets, err := a.findAll(ctx, candidates)
		if err != nil {
			return nil, err
		}
		var removals []*removal
		var group errgroup.Group
		group.SetLimit(max(a.config.Concurrency, 1))
		seen := map[inventory.ID]bool{}
		for _, t := range slices.Backward(targets) {
			if r := (&removal{target: t}); !staying[t.ID] && !seen[t.ID] {
				seen[t.ID], removals = true, append(removals, r)
				group.Go(func() (err error) {
					// What a revision failed to make for lack of rights must not block every later action.
					if r.live, err = a.read(ctx, t); apierrors.IsForbidden(err) && !a.wasReleased(t.ID) {
						return nil
					}
					return err
				})
			}
		}
		if err = group.Wait(); !apierrors.IsNotFound(err) || attempt > 0 {
			slices.SortFunc(removals, func(x, y *removal) int { return inventory.Compare(y.ID, x.ID) })
			return removals, err
		}
	}
}

// owners returns the HelmReleases that have had this release, so that a handover orphans nothing.
func (a *action) owners() map[types.NamespacedName]bool {
	owners := map[types.NamespacedName]bool{{}: true, a.config.Owner: true}
	for _, r := range a.standing {
		owners[ownerIn(r.Labels)] = true
	}
	return owners
}

// spares reports whether an object of the release's manifest must not be deleted.
func (a *action) spares(r *removal, owners map[types.NamespacedName]bool) bool {
	desired, err := r.Bare()
	if err != nil {
		// It was never applied from this manifest, so its own marks decide.
		desired = r.live
	}
	owner := ownerIn(r.live.GetLabels())
	return plan.KeptByHelm(desired) || plan.KeptByHelm(r.live) || a.Applier.Protected(r.ID) != "" || a.Applier.HoldsAsOther(r.ID, r.live.GetUID()) ||
		releaseOf(r.live) != a.self() || (!owners[owner] && owner != ownerIn(desired.GetLabels())) || kustomizationOf(r.live) != ""
}

func (a *action) self() types.NamespacedName {
	return types.NamespacedName{Namespace: a.config.Place.Namespace, Name: a.config.Place.Name}
}

func releaseOf(live *unstructured.Unstructured) types.NamespacedName {
	annotations := live.GetAnnotations()
	return types.NamespacedName{Namespace: annotations[plan.ReleaseNamespaceAnnotation], Name: annotations[plan.ReleaseNameAnnotation]}
}

// kustomizationOf names the Kustomization that applies an object, or returns "". Its labels alone can be copies.
func kustomizationOf(live *unstructured.Unstructured) string {
	labels := live.GetLabels()
	if labels[kustomizev1.NameLabel] == "" ||
		!slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == "kustomize-controller" }) {
		return ""
	}
	return fmt.Sprintf("the Kustomization %s/%s", labels[kustomizev1.NamespaceLabel], labels[kustomizev1.NameLabel])
}

// delete deletes exactly the object that was read, unless it is spared. If it has changed, it is read and judged again.
func (a *action) delete(ctx context.Context, r *removal, propagation metav1.DeletionPropagation, spared func(*removal) bool) error {
	if a.dryRun {
		r.deleted = r.live != nil && !spared(r)
		return nil
	}
	for attempt := 0; r.live != nil && !spared(r); attempt++ {
		var err error
		if r.uid = r.live.GetUID(); r.live.GetDeletionTimestamp() == nil {
			err = r.resource.In(a.cluster, r.ID.Namespace).Delete(ctx, r.ID.Name, metav1.DeleteOptions{
				PropagationPolicy: &propagation, Preconditions: &metav1.Preconditions{UID: &r.uid, ResourceVersion: new(r.live.GetResourceVersion())},
			})
		}
		if r.deleted = err == nil || apierrors.IsNotFound(err); r.deleted {
			return nil
		} else if !apierrors.IsConflict(err) || attempt == conflictRetries {
			return fmt.Errorf("%s delete failed: %w", r.ID, err)
		}
		current, err := a.read(ctx, r.target)
		if err != nil {
			return err
		}
		r.live = current
	}
	return nil
}

// awaitGone waits for the objects that were deleted. Most are gone at once, and need no watch.
func (a *action) awaitGone(ctx context.Context, subject string, removals []*removal) error {
	leaving := a.follow(&health.Judge{})
	defer leaving.close()
	for _, r := range removals {
		if !r.deleted {
			continue
		}
		// NotFound is a kind that has gone with its CRD.
		if current, err := a.read(ctx, r.target); apierrors.IsNotFound(err) || (err == nil && (current == nil || current.GetUID() != r.uid)) {
			continue
		}
		o, err := leaving.add(ctx, r.target)
		if err != nil {
			return err
		}
		o.leaving = r.uid
	}
	return a.await(ctx, wait{subject: subject, timeout: a.Timeout, changes: leaving.watch.Changes(), judge: leaving.health})
}

package reconciler

import (
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/application-controller/internal/control"
	"github.com/winchcd/winch/internal/application"
	"github.com/winchcd/winch/internal/application/destination"
	"github.com/winchcd/winch/internal/application/repourl"
	"github.com/winchcd/winch/internal/applier"
	"github.com/winchcd/winch/internal/delivery"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/lifecycle"
)

// origin is the same for sources that one commit changes, whatever their credentials.
type origin struct{ repository, revision, prefix, chart string }

func originOf(source argov1.Source) origin {
	o := origin{repourl.Repository(source.RepoURL), source.TargetRevision, source.TagPrefix, source.Chart}
	if o.revision == "" {
		o.revision = "HEAD"
	}
	return o
}

// revisionsOf returns the revision that inputs, which may be nil, have of each repository.
func revisionsOf(inputs *argov1.Inputs) map[origin]string {
	revisions := map[origin]string{}
	for i := 0; inputs != nil && i < min(len(inputs.Sources), len(inputs.Artifacts)); i++ {
		if source := inputs.Sources[i]; source.Chart == "" {
			revisions[originOf(source)] = application.Revision(inputs.Artifacts[i])
		}
	}
	return revisions
}

// Neighbours implements delivery.Kind.
func (h *host) Neighbours(ctx context.Context, from *meta.Artifact) (delivery.Neighbours, error) {
	// Before reading, so that a change just after the read is not missed.
	h.watchingNeighbours.Add(h.key)
	all, err := h.family(ctx)
	secrets, secretsErr := h.control.Secrets(ctx, control.ClusterSecret)
	if err = errors.Join(err, secretsErr); err != nil {
		return nil, err
	}
	var own *argov1.Inputs
	if from != nil {
		own = application.InputsOf(h.app, from.Digest)
	}
	ours, servers := revisionsOf(own), map[[3]string]string{}
	var neighbours delivery.Neighbours
	for _, other := range all.apps {
		if other.UID == h.app.UID {
			// A commit that moves files also changes the specs that find them, and the pass may have run ahead of that.
			if h.app.DeletionTimestamp == nil && other.Generation > h.app.Generation {
				neighbours = append(neighbours, delivery.Neighbour{ID: idOf(argov1.ApplicationKind, other), Status: &meta.Delivery{}, SameOrigin: true})
			}
			continue
		}
		place := [3]string{other.Spec.Destination.Server, other.Spec.Destination.Name, other.Spec.ProjectName()}
		if _, known := servers[place]; !known {
			// One whose cluster is not found goes nowhere.
			theirs, _ := destination.Find(secrets, other.Spec.Destination, other.Spec.ProjectName())
			servers[place] = theirs.Server
		}
		neighbours = append(neighbours, h.neighbour(all, other, servers[place], ours))
	}
	for _, set := range all.sets {
		neighbours = append(neighbours, delivery.Neighbour{
			ID: idOf(argov1.ApplicationSetKind, set), Status: &meta.Delivery{}, Deleted: set.DeletionTimestamp != nil, Suspended: set.Suspended(),
			Parent: all.deleterOf(set, h.app), Cascades: true, SameOrigin: h.mayYetGenerate(all, set, own),
		})
	}
	slices.SortFunc(neighbours, func(a, b delivery.Neighbour) int { return inventory.Compare(a.ID, b.ID) })
	return neighbours, nil
}

func (h *host) neighbour(all family, other *app, server string, ours map[origin]string) delivery.Neighbour {
	status := &other.Status.Winch
	claims, sameOrigin, inStep := status.Claims, false, status.Claims != nil
	var theirs map[origin]string
	if claims != nil {
		theirs = revisionsOf(application.InputsOf(other, claims.Artifact))
	}
	for _, source := range other.Spec.AllSources() {
		if revision, shared := ours[originOf(source)]; shared {
			sameOrigin, inStep = true, inStep && theirs[originOf(source)] == revision
		}
	}
	sameCluster := server == h.cluster.Server || status.Cluster == h.state.connection.ID
	parent := all.parentOf(other)
	sibling := parent != nil && all.parentOf(h.app) == parent
	related := sibling || other.Spec.ProjectName() == h.app.Spec.ProjectName()
	// Anyone can name a repository, so a stranger that cannot read it holds nothing up.
	sameOrigin = sameOrigin && (related || !isShutOut(other))
	n := delivery.Neighbour{
		ID: idOf(argov1.ApplicationKind, other), Generation: other.Generation, Status: &status.Delivery,
		Settled:   lifecycle.IsReady(other) && claims != nil && claims.Revision == status.LastAppliedRevision,
		Suspended: other.Suspended(), Deleted: other.DeletionTimestamp != nil, Leaving: all.leaving(other) && cascades(other),
		SameCluster: sameCluster, Trusted: sameOrigin || related,
		// One that applies to this cluster may make Applications for any other.
		SameOrigin: sameOrigin && (sameCluster || (server == argov1.LocalServer && mayMakeApplications(other, h.control.Name))),
		Parent:     all.deleterOf(other, h.app), Cascades: cascades(other), Ancestor: all.descends(h.app, other), Descendant: all.descends(other, h.app),
		Successor: (sameCluster || server == "") && sibling && h.isRenamedTo(other),
		Spared:    !applier.NamesOtherKind(other, argov1.ApplicationKind) && (all.isSpared(other, false) || all.isSpared(other, true)),
	}
	if own, others := h.app.Spec.AllSources(), other.Spec.AllSources(); len(own) == 1 && len(others) == 1 {
		n.SameSource = sameCluster && related && own[0].Chart == "" && originOf(own[0]) == originOf(others[0]) && !isShutOut(other)
	}
	if sameCluster {
		n.Unadopted = applier.Unadopted(other)
	}
	if inStep {
		n.Due = &meta.Artifact{Revision: claims.Revision, Digest: claims.Artifact}
	}
	return n
}

func mayMakeApplications(a *app, controlNamespace string) bool {
	namespace := a.Spec.Destination.Namespace
	return namespace == "" || namespace == controlNamespace || namespace == a.Namespace ||
		slices.ContainsFunc(a.Status.Resources, func(r argov1.ResourceStatus) bool { return r.Group == argov1.GroupVersion.Group })
}

// isShutOut reports whether an Application only names its sources, and is refused them. It may never say what it claims.
func isShutOut(a *app) bool {
	ready, claims := lifecycle.Ready(a), a.Status.Winch.Claims
	if ready == nil || ready.Status != metav1.ConditionFalse || ready.ObservedGeneration != a.Generation {
		return false
	}
	hasRead := claims != nil && claims.Generation == a.Generation && len(a.Status.Winch.Sources) > 0
	return slices.ContainsFunc(a.Status.Conditions, func(c argov1.Condition) bool {
		return !hasRead && (c.Type == argov1.InvalidSpecError || (c.Type == argov1.ComparisonError && ready.Reason == meta.ArtifactFailedReason))
	})
}

// isRenamedTo reports whether a sibling was made as this one was deleted.
func (h *host) isRenamedTo(sibling *app) bool {
	const renameTime = 5 * time.Minute
	return h.app.DeletionTimestamp != nil && delivery.IsNew(&sibling.Status.Winch.Delivery) && sibling.CreationTimestamp.After(h.app.DeletionTimestamp.Add(-renameTime))
}

// mayYetGenerate reports whether an ApplicationSet reads one of these sources, and may still make an Application for its commit.
func (h *host) mayYetGenerate(all family, set *argov1.ApplicationSet, own *argov1.Inputs) bool {
	ready := lifecycle.Ready(set)
	// One that fails may do so for long, and is awaited only by its own Applications.
	if own == nil || (ready != nil && ready.Status == metav1.ConditionFalse && !all.descends(h.app, set)) {
		return false
	}
	status := &set.Status
	for _, artifact := range own.Artifacts {
		source := application.SourceOf(artifact)
		if !slices.Contains(status.Winch.Sources, source) {
			continue
		}
		// The cache may have the set's status before the Applications that it lists.
		if !slices.Contains(status.Winch.GeneratedFrom, argov1.SourceRevision{SourceReference: source, Revision: artifact.Revision}) ||
			slices.ContainsFunc(status.Resources, func(made argov1.GeneratedApplication) bool {
				return all.apps[ownerKey(&app{ObjectMeta: metav1.ObjectMeta{Namespace: set.Namespace, Name: made.Name}})] == nil
			}) {
			return true
		}
	}
	return false
}

// Occupants implements delivery.Kind, with the Kustomizations and the HelmReleases.
func (h *host) Occupants(ctx context.Context) (delivery.Neighbours, error) {
	occupants, err := h.Runtime.Occupants(ctx, kustomizev1.KustomizationKind, helmv2.HelmReleaseKind)
	applier.AwaitOccupants(occupants, h.state.connection.ID, h.state.target.Wake)
	return occupants, err
}

// affectedBy returns whom a change to an Application wakes.
func (r *reconciler) affectedBy(ctx context.Context, before, after client.Object) []types.NamespacedName {
	changed, exists := after.(*app)
	if !exists {
		changed, _ = before.(*app)
	}
	keys := append(r.watchingNeighbours.List(), r.keysOf(ctx, heldByIndex, ownerKey(changed).String())...)
	return slices.DeleteFunc(keys, func(key types.NamespacedName) bool { return key == client.ObjectKeyFromObject(changed) })
}

// holdersOf returns the Applications that have objects which this one renders too.
func holdersOf(a *app) (holders []string) {
	if sync := a.Status.Winch.Sync; sync != nil {
		for _, resource := range sync.Resources {
			if resource.HeldBy != "" {
				holders = append(holders, resource.HeldBy)
			}
		}
	}
	return holders
}

// claims reports whether the Application that an object's labels name still wants it.
func (r *reconciler) claims(ctx context.Context, owner types.NamespacedName, id inventory.ID) bool {
	wants := func(other *app) bool {
		return other.DeletionTimestamp == nil && delivery.Claims(&other.Status.Winch.Delivery, id)
	}
	cached, err := r.listed(ctx, ownerIndex, owner.String())
	if err != nil || len(cached) == 0 || wants(&cached[0]) {
		return err != nil || len(cached) > 0
	}
	// The cache may not have the inventory that was stored just before the object was written.
	other := &app{}
	if err := r.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(&cached[0]), other); err != nil {
		return !apierrors.IsNotFound(err)
	}
	return wants(other)
}

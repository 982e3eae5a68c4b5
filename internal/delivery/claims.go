package delivery

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	generatorv1 "github.com/winchcd/winch/apis/generator/v1beta1"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/inventory"
)

// Neighbour is another applier, or this one if what it rendered is already out of date.
// Its fields are shared, and must not be changed.
type Neighbour struct {
	ID         inventory.ID
	Generation int64
	Status     *meta.Delivery
	// Settled is true if it is Ready with the revision of its claims applied.
	Settled, Suspended, Deleted bool
	// Leaving is true if it is deleted, or soon will be along with this applier.
	Leaving bool
	// Parent applied it, and may delete it. It is zero if there is none.
	Parent inventory.ID
	// Spared is true if it outlives its place in its parent, or the parent itself. It is false if
	// the parent cannot be seen, as in another cluster, since that one may still want it.
	Spared bool
	// Cascades is true if its objects are deleted with it.
	Cascades bool
	// SameCluster is true if it applies to this applier's cluster.
	SameCluster bool
	// Remote is true if its spec names a cluster other than the one that it runs in.
	// MayBeLocal is true if that may yet be another name for the local one.
	Remote, MayBeLocal bool
	// Unadopted are objects that Argo CD applied for it, and that its inventory does not list yet.
	Unadopted []inventory.ID
	// SameOrigin is true if one commit can move an object from here to it, or to an applier that it makes.
	SameOrigin bool
	// SameSource is true if it applies this applier's very source to the same cluster, and is Trusted.
	SameSource bool
	// Due is the artifact that carries to it the commits that this applier has. It is nil
	// until there is one, and Behind may then name what has yet to pass them on.
	Due    *meta.Artifact
	Behind string
	// Obstacles are objects that may keep Due from coming for as long as they exist.
	Obstacles []inventory.ID
	// Trusted is true if its claims hold a prune back. Anyone can render anything, so a stranger's do not.
	Trusted bool
	// Successor is true if it may be this applier under a new name.
	Successor bool
	// Ancestor is true if it applied this applier, or one that did. Descendant is the reverse.
	Ancestor, Descendant bool
	// Dependency is true if this applier depends on it, directly or not, so that its deletion waits for this applier's.
	Dependency bool
	// Depth is the length of the longest chain of dependencies below it.
	Depth int
}

func (n Neighbour) name() string {
	if !isApplier(n.ID) {
		return n.ID.String()
	}
	return n.ID.Namespace + "/" + n.ID.Name
}

func (n Neighbour) nameAndObstacle() string {
	if n.Behind == "" {
		return n.name()
	}
	return fmt.Sprintf("%s (%s is not up to date)", n.name(), n.Behind)
}

// Neighbours are the other appliers, in any shard, in a stable order.
type Neighbours []Neighbour

// Claims reports whether an applier with this status wants the object.
func Claims(status *meta.Delivery, id inventory.ID) bool {
	key := id.Key()
	if claims := status.Claims; claims != nil {
		if slices.Contains(claims.Dropped, key) {
			return false
		}
		// A kind that was unknown when it was claimed may have kept a namespace that it cannot have.
		if slices.ContainsFunc(claims.Added, func(added string) bool { return added == key || (id.Namespace == "" && hasAnyNamespace(added, key)) }) {
			return true
		}
	}
	return Lists(status, key)
}

// IsNew reports whether an applier has yet to sync, or is in the pass that began its first sync.
// The inventory that such a pass stores has only the stages so far.
func IsNew(status *meta.Delivery) bool { return len(status.Syncs) == 0 || status.Claims == nil }

func hasAnyNamespace(key, bareKey string) bool {
	i := strings.IndexByte(key, '_')
	return i >= 0 && key[i:] == bareKey
}

// Lists reports whether an inventory has that key.
func Lists(status *meta.Delivery, key string) bool {
	return status.Inventory != nil && slices.ContainsFunc(status.Inventory.Entries, func(e meta.InventoryEntry) bool { return e.ID == key })
}

func (n Neighbour) mayClaim() bool { return n.SameCluster && n.Trusted && !n.Deleted }

func (all Neighbours) claimant(id inventory.ID) string {
	for _, n := range all {
		if n.mayClaim() && Claims(n.Status, id) {
			return n.name()
		}
	}
	return ""
}

// outOfStep names those of the same source, if a commit has reached only some of them.
// An object that the commit moves may then be claimed by none.
func (all Neighbours) outOfStep() (names []string) {
	revisions := map[string]bool{}
	for _, n := range all {
		if n.SameSource && !n.Suspended && !n.Leaving && !n.Deleted && n.Status.Claims != nil {
			revisions[n.Status.Claims.Revision], names = true, append(names, n.name())
		}
	}
	if len(revisions) < 2 {
		return nil
	}
	return names
}

// doomed reports whether n goes with the stale objects or with a deletion under way, and nobody takes it over.
// Its folder is usually gone by then, so it will never render again.
func (all Neighbours) doomed(n Neighbour, stale inventory.Set) bool {
	var below Neighbours
	takenOver := func(child Neighbour) bool {
		return slices.ContainsFunc(all, func(other Neighbour) bool {
			return other.ID != child.Parent && other.mayClaim() && Claims(other.Status, child.ID)
		})
	}
	for range all {
		if _, pruned := stale[n.ID.Key()]; pruned || n.Deleted {
			// One that asks to be left in place has no Parent.
			return (n.Deleted || (n.Parent != inventory.ID{} && all.claimant(n.ID) == "")) && !slices.ContainsFunc(below, takenOver)
		}
		i := slices.IndexFunc(all, func(other Neighbour) bool { return other.ID == n.Parent })
		if i < 0 || !all[i].Cascades || (!all[i].Deleted && all[i].Parent == inventory.ID{}) {
			return false
		}
		below, n = append(below, n), all[i]
	}
	return false
}

// abandoned reports whether n is left in place, and no applier that lives on wants it, so that none will change its path.
// own is this applier's status.
func (all Neighbours) abandoned(n Neighbour, own *meta.Delivery, stale inventory.Set) bool {
	if _, pruned := stale[n.ID.Key()]; !n.Spared || (!pruned && Claims(own, n.ID)) {
		return false
	}
	return !slices.ContainsFunc(all, func(other Neighbour) bool { return Claims(other.Status, n.ID) && !all.doomed(other, stale) })
}

// hasTaken reports whether a neighbour has applied an object, though perhaps without relabelling it.
func (all Neighbours) hasTaken(key string) bool {
	return slices.ContainsFunc(all, func(n Neighbour) bool {
		return n.mayClaim() && n.Settled && n.Status.Sync.Status == meta.Synced && Lists(n.Status, key) && !slices.Contains(n.Status.Claims.Dropped, key)
	})
}

func (all Neighbours) depth(id inventory.ID) int {
	if isApplier(id) {
		if i := slices.IndexFunc(all, func(n Neighbour) bool { return n.ID == id }); i >= 0 {
			return all[i].Depth
		}
	}
	return 0
}

func isApplier(id inventory.ID) bool {
	return (id.Group == kustomizev1.GroupVersion.Group && id.Kind == kustomizev1.KustomizationKind) ||
		(id.Group == argov1.GroupVersion.Group && id.Kind == argov1.ApplicationKind)
}

// steersAppliers reports whether a change to the object may change what other appliers render.
func steersAppliers(id inventory.ID) bool {
	return isApplier(id) || (id.Group == generatorv1.GroupVersion.Group && id.Kind == generatorv1.ArtifactGeneratorKind) ||
		(id.Group == argov1.GroupVersion.Group && id.Kind == argov1.ApplicationSetKind)
}

// publishClaims tells the neighbours what the newest revision holds, whether or not it may be applied.
func (r *run) publishClaims(ctx context.Context) {
	if r.Head == nil {
		return
	}
	ids, hookIDs, err := r.identify(ctx, r.Head)
	if err != nil {
		return
	}
	claims := &meta.Claims{
		Revision: r.Source.Revision, Artifact: r.Source.Digest, Generation: r.Object.GetGeneration(), ChangesAppliers: r.changesAppliers(),
	}
	if len(r.knownResources().Without(ids).Without(hookIDs)) == 0 {
		claims.Whole = &meta.ArtifactTime{Digest: cmp.Or(r.Packed, r.Source.Digest), Time: r.Source.LastUpdateTime}
	} else if r.Status.Claims != nil {
		claims.Whole = r.Status.Claims.Whole
	}
	claims.Added = slices.Sorted(maps.Keys(ids.Without(r.known)))
	ownHooks := r.hooksOf(func(op *meta.SyncRecord) bool { return op.Digest == r.Head.Digest || op.Result == meta.ResultRunning })
	claims.Dropped = slices.Sorted(maps.Keys(r.known.Without(ids).Without(hookIDs).Without(ownHooks).Without(r.activeIDs)))
	r.Status.Claims = claims
}

func (r *run) changesAppliers() bool {
	applied := r.find(fullyApplied)
	if applied != nil && applied.Digest == r.Head.Digest {
		return false
	}
	appliers := appliersOf(r.Head)
	return appliers != "" && (applied == nil || applied.Appliers != appliers)
}

// appliersOf returns a checksum of the appliers and generators in a render, or "" if there are none.
func appliersOf(render *Render) string {
	var all []byte
	for _, m := range render.resources {
		if steersAppliers(m.ID) {
			// A substituted value may be a secret, which a checksum would let people guess at.
			all = append(all, render.secrets.Text(string(m.JSON))...)
		}
	}
	if all == nil {
		return ""
	}
	return fmt.Sprintf("%.16x", sha256.Sum256(all))
}

// PublishBroken tells the neighbours that source could not be rendered. checksum
// covers every file that the render could read, and is "" if they cannot be had. packed is as in Input.
func PublishBroken(status *meta.Delivery, source *meta.Artifact, packed string, generation int64, pathMissing bool, checksum func() string) {
	const keptArtifacts = 10
	if status.Claims == nil {
		status.Claims = &meta.Claims{}
	}
	claims, broken := status.Claims, status.Claims.Broken
	claims.Revision = source.Revision
	if broken != nil && claims.Generation == generation && claims.Artifact == source.Digest && broken.Files != "" {
		broken.PathMissing = broken.PathMissing || pathMissing
		return
	}
	if files := checksum(); broken == nil || files == "" || files != broken.Files {
		broken = &meta.BrokenRender{Files: files, Since: source.LastUpdateTime}
	}
	broken.PathMissing = pathMissing
	broken.Artifacts = slices.Compact(slices.Insert(broken.Artifacts[:min(len(broken.Artifacts), keptArtifacts-1)], 0, cmp.Or(packed, source.Digest)))
	claims.Artifact, claims.Generation, claims.Broken = source.Digest, generation, broken
}

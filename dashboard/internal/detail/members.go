package detail

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/helm/release"
	"github.com/winchcd/winch/internal/inspect"
	"github.com/winchcd/winch/internal/inventory"
)

// The values of a node's role.
const (
	roleSource      = "source"
	roleApplication = "application"
	roleManaged     = "managed"
	roleHook        = "hook"
	roleOwned       = "owned"
)

// deepest bounds a chain of owners, as from an operator's object through a CronJob and a Job to a pod.
const deepest = 4

var (
	secretKind     = schema.GroupKind{Kind: "Secret"}
	podKind        = schema.GroupKind{Kind: "Pod"}
	jobKind        = schema.GroupKind{Group: "batch", Kind: "Job"}
	cronJobKind    = schema.GroupKind{Group: "batch", Kind: "CronJob"}
	replicaSetKind = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	deploymentKind = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	statefulKind   = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	daemonKind     = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}

	// ownable are the kinds that are in a tree for their owner's sake.
	ownable = []schema.GroupKind{deploymentKind, statefulKind, daemonKind, cronJobKind, replicaSetKind, jobKind, podKind}
)

// node is an object of the tree. Its Reading may hold secret values.
type node struct {
	ref     inspect.Ref
	version string
	role    string
	via     *link
	inspect.Reading
	// owner is set for the role owned, and inputs for a source or the application.
	owner  *node
	inputs []*node
	// ofHelm is true for a hook that only Helm's storage lists.
	ofHelm bool
}

// id tells a source or the application from the same object in the inventory, as a root that applies itself has it.
func (n *node) id() string {
	key := inventory.ID(n.ref).Key()
	if n.role == roleSource || n.role == roleApplication {
		return n.role + ":" + key
	}
	return key
}

// root returns the member that the node belongs to.
func (n *node) root() *node {
	for n.owner != nil {
		n = n.owner
	}
	return n
}

// ownedBy returns the kinds that are looked for below an object.
func ownedBy(ref inspect.Ref) []schema.GroupKind {
	switch kind := ref.GroupKind(); {
	case ref.Namespace == "" || ref.IsWinch():
		return nil
	case kind == deploymentKind:
		return []schema.GroupKind{replicaSetKind}
	case kind == cronJobKind:
		return []schema.GroupKind{jobKind}
	case slices.Contains([]schema.GroupKind{replicaSetKind, statefulKind, daemonKind, jobKind, {Kind: "ReplicationController"}}, kind):
		return []schema.GroupKind{podKind}
	case strings.Contains(ref.Group, ".") && !strings.HasSuffix(ref.Group, ".k8s.io"):
		return ownable
	}
	return nil
}

// stored is what Helm's storage adds to a HelmRelease's status.
type stored struct {
	release.Contents
	err error
}

func (s *scope) readStored(ctx context.Context) (found stored) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	if s.app.Release != nil && s.unreachable == nil {
		found.Contents, found.err = release.ReadContents(ctx, s.target.Cluster, release.CurrentPlace(s.app.Release))
	}
	return found
}

// members returns the application's objects and hooks, and those that a sync would create, in the order of applying. It reads none of them.
func (s *scope) members(ctx context.Context, helm stored) []*node {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	status, found := s.app.Delivery, map[inspect.Ref]*node{}
	add := func(set inventory.Set, role string, asRendered bool) {
		for key, version := range set {
			for _, id := range (inventory.Set{key: ""}).IDs() {
				ref := inspect.Ref(id)
				if asRendered && s.target != nil {
					ref = s.target.scoped(ctx, ref, version)
				}
				if found[ref] == nil {
					found[ref] = &node{ref: ref, version: version, role: role, via: s.target, ofHelm: role == roleHook && asRendered}
					found[ref].Err = s.reach(ref)
				}
			}
		}
	}
	listed, hooks := inventory.FromStatus(status.Inventory), inventory.Set{}
	for i, sync := range status.Syncs {
		for _, hook := range sync.Hooks {
			if _, kept := listed[hook.ID]; kept || i == 0 && !hook.Deleted {
				hooks[hook.ID] = hook.Version
			}
		}
	}
	add(hooks, roleHook, false)
	add(listed, roleManaged, false)
	if status.Inventory == nil {
		add(helm.Objects, roleManaged, true)
	}
	add(helm.Hooks, roleHook, true)
	add(s.coming(), roleManaged, false)

	members := make([]*node, 0, len(found))
	for _, n := range found {
		members = append(members, n)
	}
	slices.SortFunc(members, func(a, b *node) int { return inventory.Compare(inventory.ID(a.ref), inventory.ID(b.ref)) })
	return members
}

// coming returns the objects that status says a sync would create.
func (s *scope) coming() inventory.Set {
	status, coming := s.app.Delivery, inventory.Set{}
	if status.Claims != nil {
		for _, key := range status.Claims.Added {
			coming[key] = ""
		}
	}
	for key, d := range s.differences() {
		if d.Difference == meta.DifferenceCreate {
			coming[key] = ""
		}
	}
	return coming
}

// differences returns those of status that stand, by inventory id.
func (s *scope) differences() map[string]meta.ResourceDifference {
	standing := map[string]meta.ResourceDifference{}
	if sync := s.app.Delivery.Sync; sync != nil {
		for _, d := range sync.Resources {
			if !d.Healed {
				standing[inventory.ID{Group: d.Group, Kind: d.Kind, Namespace: d.Namespace, Name: d.Name}.Key()] = d
			}
		}
	}
	return standing
}

// locate reads an object and its owners, and returns nil unless it is one of members or belongs to one.
// It fails only if the reader may not tell, so that nothing is learnt of other objects.
func (s *scope) locate(ctx context.Context, members []*node, ref inspect.Ref) (*node, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	find := func(ref inspect.Ref) *node {
		n := &node{ref: ref, version: "v1", role: roleOwned, via: s.target}
		if at := slices.IndexFunc(members, func(member *node) bool { return member.ref == ref }); at >= 0 {
			n = members[at]
		} else if !slices.Contains(ownable, ref.GroupKind()) ||
			!slices.ContainsFunc(members, func(m *node) bool { return m.Err == nil && m.ref.Namespace == ref.Namespace && ownedBy(m.ref) != nil }) {
			return nil
		}
		if n.Err == nil {
			n.Object, n.Err = n.via.get(ctx, ref, n.version)
		}
		return n
	}
	found := find(ref)
	if found == nil || found.role != roleOwned {
		return found, nil
	} else if gap := inspect.GapOf(found.Err); gap != "" && gap != inspect.Missing {
		return nil, found.Err
	}
	for n, depth := found, 0; n.Object != nil && inspect.OwnerOf(n.Object) != nil && depth < deepest; n, depth = n.owner, depth+1 {
		named := inspect.OwnerOf(n.Object)
		owner := inspect.Ref{Group: schema.FromAPIVersionAndKind(named.APIVersion, "").Group, Kind: named.Kind, Namespace: ref.Namespace, Name: named.Name}
		if !slices.Contains(ownedBy(owner), n.ref.GroupKind()) {
			break
		}
		if n.owner = find(owner); n.owner == nil || n.owner.Object == nil || n.owner.Object.GetUID() != named.UID {
			break
		}
		if n.owner.role != roleOwned {
			return found, nil
		}
	}
	return nil, ctx.Err()
}

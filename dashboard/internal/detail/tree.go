package detail

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/winchcd/winch/apis/meta"
	pb "github.com/winchcd/winch/dashboard/api/v1"
	"github.com/winchcd/winch/dashboard/internal/view"
	"github.com/winchcd/winch/internal/inspect"
	"github.com/winchcd/winch/internal/plan"
)

const (
	mostNodes   = 1000
	mostSources = 100
	readTimeout = 20 * time.Second
)

// tree is an application and its objects at one moment. It is not changed once it is grown.
type tree struct {
	*scope
	self             *node
	sources, members []*node
	// owners has the nodes that others may be below, by UID.
	owners map[types.UID]*node
	// shown has each node after the one that owns it.
	shown    []*state
	warnings []string
}

func (s *scope) grow(ctx context.Context, m *mirror, helm stored) *tree {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	t := &tree{scope: s, owners: map[types.UID]*node{}}
	t.self, t.sources = s.chain(ctx, m)
	t.members = s.members(ctx, helm)
	m.read(ctx, t.members...)
	if err := s.unreachable; err != nil {
		t.warn("Its objects cannot be read: %v", err)
	} else if helm.err != nil && s.app.Delivery.Inventory == nil {
		t.warn("Its objects and hooks are not known, since Helm's storage cannot be read: %v", helm.err)
	} else if helm.err != nil {
		t.warn("Its hooks are not known, since Helm's storage cannot be read: %v", helm.err)
	}
	var level []*node
	for _, n := range t.members {
		if n.Object != nil && s.app.Release == nil && plan.IsHook(n.Object) {
			n.role = roleHook
		}
		// Helm keeps no record of which hooks it has run or deleted.
		if !n.ofHelm || inspect.GapOf(n.Err) != inspect.Missing {
			level = append(level, n)
		}
	}
	nodes := slices.Concat(t.sources, []*node{t.self}, level)
	placed := map[inspect.Ref]bool{}
	for _, n := range level {
		placed[n.ref] = true
	}
	for range deepest {
		level = t.below(ctx, m, level, placed)
		nodes = append(nodes, level...)
	}
	t.choose(s.statesOf(nodes))
	return t
}

func (t *tree) warn(format string, args ...any) {
	if warning := tidy(fmt.Sprintf(format, args...)); !slices.Contains(t.warnings, warning) {
		t.warnings = append(t.warnings, warning)
	}
}

// chain returns the application and its sources, the furthest first. One that the controller would not read is read as the user, as is all behind it.
func (s *scope) chain(ctx context.Context, m *mirror) (self *node, sources []*node) {
	self = &node{ref: s.app.Ref, role: roleApplication, via: s.inputs, Reading: inspect.Reading{Object: s.raw}}
	found := map[inspect.Ref]*node{}
	for level := []*node{self}; len(level) > 0; {
		var next []*node
		for _, n := range level {
			for _, ref := range inputsOf(n.Object) {
				if found[ref] == nil && len(found) < mostSources {
					found[ref] = &node{ref: ref, version: "v1", role: roleSource, via: n.via}
					if next = append(next, found[ref]); s.permitSource(ref) != nil {
						found[ref].via = s.viewer
					}
				}
				// Sources that include each other must not make a loop of the tree.
				if input := found[ref]; input != nil && !slices.Contains(n.inputs, input) && !input.reads(n, map[*node]bool{}) {
					n.inputs = append(n.inputs, input)
				}
			}
		}
		m.read(ctx, next...)
		level, sources = next, slices.Concat(next, sources)
	}
	return self, sources
}

func inputsOf(raw *unstructured.Unstructured) []inspect.Ref {
	if raw == nil {
		return nil
	}
	d, err := inspect.Describe(raw)
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(d.Inputs, func(ref inspect.Ref) bool { return !isSource(ref) })
}

func (n *node) reads(other *node, visited map[*node]bool) bool {
	if n == other || visited[n] {
		return n == other
	}
	visited[n] = true
	return slices.ContainsFunc(n.inputs, func(input *node) bool { return input.reads(other, visited) })
}

// below returns the objects that those of level own, and that are not placed yet.
func (t *tree) below(ctx context.Context, m *mirror, level []*node, placed map[inspect.Ref]bool) (owned []*node) {
	var aisles []aisle
	for _, n := range level {
		if n.Object == nil {
			continue
		}
		for _, kind := range ownedBy(n.ref) {
			t.owners[n.Object.GetUID()] = n
			if at := (aisle{via: t.target, kind: kind, namespace: n.ref.Namespace}); !slices.Contains(aisles, at) {
				aisles = append(aisles, at)
			}
		}
	}
	for _, s := range m.index(ctx, aisles) {
		if s.unlisted != nil {
			t.warn("The %ss of namespace %s are left out: %v", s.kind.Kind, s.namespace, s.unlisted)
		}
		for _, name := range slices.Sorted(maps.Keys(s.owners)) {
			ref, owner := inspect.Ref{Group: s.kind.Group, Kind: s.kind.Kind, Namespace: s.namespace, Name: name}, t.owners[s.owners[name]]
			if owner != nil && !placed[ref] && owner.ref.Namespace == s.namespace && slices.Contains(ownedBy(owner.ref), s.kind) {
				placed[ref], owned = true, append(owned, &node{ref: ref, version: "v1", role: roleOwned, via: t.target, owner: owner})
			}
		}
	}
	m.read(ctx, owned...)
	return slices.DeleteFunc(owned, func(n *node) bool { return inspect.GapOf(n.Err) == inspect.Missing || isRetired(n) })
}

// isRetired reports whether a node is a ReplicaSet of an earlier rollout, with no pod left.
func isRetired(n *node) bool {
	const rollout = "deployment.kubernetes.io/revision"
	if n.ref.GroupKind() != replicaSetKind || n.Object == nil || number(n.Object, "spec", "replicas")+number(n.Object, "status", "replicas") > 0 {
		return false
	}
	newest := n.owner.Object.GetAnnotations()[rollout]
	return newest == "" || n.Object.GetAnnotations()[rollout] != newest
}

// choose keeps as many nodes as there is room for: the troubled first, each with its owners.
func (t *tree) choose(all []*state) {
	if t.shown = all; len(all) <= mostNodes {
		return
	}
	kept := map[*node]bool{}
	for _, each := range slices.SortedStableFunc(slices.Values(all), func(a, b *state) int { return cmp.Compare(urgency(b), urgency(a)) }) {
		var lineage []*node
		for n := each.node; n != nil && !kept[n]; n = n.owner {
			lineage = append(lineage, n)
		}
		if len(kept)+len(lineage) <= mostNodes {
			for _, n := range lineage {
				kept[n] = true
			}
		}
	}
	t.warn("Only %d of its %d objects are shown, beginning with the troubled ones", len(kept), len(all))
	t.shown = slices.DeleteFunc(all, func(each *state) bool { return !kept[each.node] })
}

func urgency(s *state) int {
	switch {
	case s.role == roleSource || s.role == roleApplication:
		return 4
	case s.health == meta.HealthDegraded:
		return 3
	case s.troubled():
		return 2
	case s.sync == meta.OutOfSync:
		return 1
	}
	return 0
}

// view takes findings that may be of an earlier tree, or nil.
func (t *tree) view(found *findings) *View {
	found = cmp.Or(found, &findings{})
	v := &View{Object: t.raw, Causes: found.causes, Warnings: slices.Concat(t.warnings, found.warnings)}
	for _, s := range t.shown {
		shown := &pb.Node{
			Id: s.id(), Ref: view.Ref(s.ref), Role: s.role, Sync: string(s.sync), Health: string(s.health), Summary: tidy(s.summary),
			Gap: string(inspect.GapOf(s.Err)), Containers: s.containers, Message: s.message(found.quotes[quotation{s.ref, s.quote}]),
		}
		switch s.role {
		case roleOwned:
			shown.Parents = []string{s.owner.id()}
		case roleManaged, roleHook:
			shown.Parents = []string{t.self.id()}
		}
		for _, input := range s.inputs {
			shown.Parents = append(shown.Parents, input.id())
		}
		v.Nodes = append(v.Nodes, shown)
	}
	return v
}

package inspect

import (
	"context"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/health"
)

// Node is an object and what it has made. The names resource and resources are those of Flux's tree.
type Node struct {
	Resource Resource `json:"resource"`
	// Ready is set for the kinds of Winch's that have the condition.
	Ready metav1.ConditionStatus `json:"ready,omitempty"`
	// Sync is set for appliers, and for an object that its applier lists as differing.
	Sync       meta.SyncState      `json:"sync,omitempty"`
	Difference meta.DifferenceKind `json:"difference,omitempty"`
	Health     meta.HealthState    `json:"health,omitempty"`
	Suspended  bool                `json:"suspended,omitempty"`
	Deleting   bool                `json:"deleting,omitempty"`
	// ArgoCD is true for an object that Argo CD itself runs.
	ArgoCD bool `json:"argoCD,omitempty"`
	// Remote is true for an object in another cluster, which is not read.
	Remote bool `json:"remote,omitempty"`
	// AppliesRemotely is true for an applier whose objects are in another cluster.
	AppliesRemotely bool `json:"appliesRemotely,omitempty"`
	// Repeated is true if the object's own objects are listed at its first place in the tree.
	Repeated bool `json:"repeated,omitempty"`
	// Gap says why the object was not read, and InventoryGap why its own objects are not known.
	Gap          Gap     `json:"gap,omitempty"`
	InventoryGap Gap     `json:"inventoryGap,omitempty"`
	Error        string  `json:"error,omitempty"`
	Children     []*Node `json:"resources,omitempty"`
}

// Resource is a Ref that is encoded as Flux's tree encodes one.
type Resource struct{ Ref }

// MarshalJSON implements json.Marshaler.
func (r Resource) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]any{"Namespace": r.Namespace, "Name": r.Name, "GroupKind": r.GroupKind()})
}

// Tree returns what an applier or a generator has made, through nested ones. With compact, it has only Winch's kinds.
func (in *Inspector) Tree(ctx context.Context, ref Ref, compact bool) (*Node, error) {
	o, err := in.subject(ctx, ref)
	if err != nil {
		return nil, err
	}
	b := treeBuilder{in, compact, map[Ref]bool{}}
	root := b.node(ctx, o, &health.Judge{})
	return root, context.Cause(ctx)
}

type treeBuilder struct {
	*Inspector
	compact  bool
	expanded map[Ref]bool
}

func (b treeBuilder) node(ctx context.Context, o *object, judge *health.Judge) *Node {
	n := &Node{Resource: Resource{o.Ref}, Suspended: o.suspended(), Deleting: o.deleting(), AppliesRemotely: o.remote(), ArgoCD: o.isArgoCDs()}
	switch {
	case !o.IsWinch():
		n.Health = HealthOf(o.raw, judge.Judge(o.raw))
	case o.static(), o.isArgoCDs():
	case o.ready() == nil:
		n.Ready = metav1.ConditionUnknown
	default:
		n.Ready = o.ready().Status
	}
	if sync := o.delivery.Sync; sync != nil {
		n.Sync = sync.Status
	}
	if summary := o.delivery.Health; summary != nil {
		n.Health = summary.Status
	}
	if n.Repeated = b.expanded[o.Ref]; o.hasInventory() && !n.Repeated {
		b.expanded[o.Ref] = true
		b.expand(ctx, n, o)
	}
	return n
}

func (b treeBuilder) expand(ctx context.Context, n *Node, o *object) {
	members, err := b.members(ctx, o)
	if err != nil {
		n.InventoryGap, n.Error = GapOf(err), HideCredentials(err.Error())
	} else if o.remote() && o.release != nil && o.delivery.Inventory == nil {
		n.InventoryGap, n.Error = Unreadable, "it has no status.inventory, and Helm's storage is in the other cluster"
	}
	if b.compact {
		members = slices.DeleteFunc(members, func(member Ref) bool { return !member.IsWinch() })
	}
	if !o.remote() {
		b.prefetch(ctx, members)
	}
	differences, judge := map[Ref]meta.DifferenceKind{}, b.judgeOf(ctx, o)
	for _, d := range standingDifferences(o) {
		differences[Ref{d.Group, d.Kind, d.Namespace, d.Name}] = d.Difference
	}
	for _, member := range members {
		child := &Node{Resource: Resource{member}, Remote: true}
		if !o.remote() {
			child = b.child(ctx, member, judge)
		}
		if child.Difference = differences[member]; child.Difference != "" {
			child.Sync = meta.OutOfSync
		}
		n.Children = append(n.Children, child)
	}
}

func (b treeBuilder) child(ctx context.Context, ref Ref, judge *health.Judge) *Node {
	o, err := b.get(ctx, ref)
	if err == nil {
		return b.node(ctx, o, judge)
	}
	n := &Node{Resource: Resource{ref}, Gap: GapOf(err)}
	if n.Gap != Missing {
		n.Error = HideCredentials(err.Error())
	}
	return n
}

// HealthOf puts a verdict in the terms of status. It returns "" for an object that has no status to be judged by, such as a ConfigMap.
func HealthOf(raw *unstructured.Unstructured, result health.Result) meta.HealthState {
	switch {
	case result.Status == health.Failed:
		return meta.HealthDegraded
	case result.Paused:
		return meta.HealthSuspended
	case result.Status != health.Current:
		return meta.HealthProgressing
	case raw.Object["status"] == nil:
		return ""
	}
	return meta.Healthy
}

func standingDifferences(o *object) []meta.ResourceDifference {
	if o.delivery.Sync == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(o.delivery.Sync.Resources), func(d meta.ResourceDifference) bool { return d.Healed })
}

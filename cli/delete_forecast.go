package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/cli/internal/install"
	"github.com/winchcd/winch/internal/inspect"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/recognise"
	"github.com/winchcd/winch/internal/text"
)

// deletionForecast is what deleting an object would do.
type deletionForecast struct {
	client    dynamic.Interface
	inspector *inspect.Inspector
	target    *object
	lines     []string
	// doomed has the objects that each applier would take with it.
	doomed map[ref][]inventory.ID
}

func (f *deletionForecast) equal(other *deletionForecast) bool {
	mine, theirs := f.target.raw, other.target.raw
	return mine.GetUID() == theirs.GetUID() && mine.GetGeneration() == theirs.GetGeneration() && maps.EqualFunc(f.doomed, other.doomed, slices.Equal)
}

func (f *deletionForecast) say(format string, args ...any) {
	f.lines = append(f.lines, fmt.Sprintf(format, args...))
}

// foresee fails if Winch itself would go with the object.
func (d *deleter) foresee(ctx context.Context, client dynamic.Interface, target ref) (*deletionForecast, error) {
	found, err := target.get(ctx, client)
	if err != nil {
		return nil, err
	}
	if found.raw.GetDeletionTimestamp() != nil {
		return nil, fmt.Errorf("%s is already being deleted: `winch why %s` says what holds it", target, target.arguments())
	}
	inspector, err := (&inquiry{app: d.app}).inspector()
	if err != nil {
		return nil, err
	}
	f := &deletionForecast{client: client, inspector: inspector, target: found, doomed: map[ref][]inventory.ID{}}
	return f, f.describe(ctx, found)
}

func (f *deletionForecast) describe(ctx context.Context, o *object) error {
	switch _, seen := f.doomed[o.ref]; {
	case seen:
	case o.kind.applies:
		return f.describeApplier(ctx, o)
	case o.kind == applicationSetKind:
		return f.describeSet(ctx, o)
	case o.kind == generatorKind:
		f.say("%s takes the ExternalArtifacts that it generates with it", o.ref)
	case o == f.target:
		f.say("%s takes no other object with it", o.ref)
	}
	return nil
}

// deletionRule says whether an applier's objects go with it, and why.
func deletionRule(o *object) (deletes bool, why string) {
	policy := o.text("spec", "deletionPolicy")
	spec, _ := o.raw.Object["spec"].(fields)
	switch {
	case o.application != nil && inspect.Cascades(o.raw):
		return true, "it has the resources finalizer, which deletes its workloads"
	case o.application != nil:
		return false, "it has no resources finalizer"
	case o.suspended:
		return false, "it is suspended"
	case o.release != nil:
		return true, fmt.Sprintf("the release %s/%s is uninstalled", o.release.ReleaseNamespace(), o.release.ReleaseName())
	case policy != "" && policy != kustomizev1.DeletionMirrorPrune:
		return policy != kustomizev1.DeletionOrphan, "its deletionPolicy is " + policy
	case spec["prune"] == true:
		return true, "prune is on"
	}
	return false, "prune is off"
}

// objectsOf returns an applier's objects. Those of a release without an inventory, as Flux may leave it, are in Helm's storage.
func (f *deletionForecast) objectsOf(ctx context.Context, o *object) (ids []inventory.ID, err error) {
	if o.release == nil || o.delivery.Inventory != nil || len(o.release.Status.History) == 0 {
		return inventory.FromStatus(o.delivery.Inventory).IDs(), nil
	}
	if isRemoteApplier(o) {
		return nil, errors.New("the stored release is in another cluster")
	}
	members, err := f.inspector.Members(ctx, o.inspected())
	if err != nil {
		return nil, fmt.Errorf("the stored release cannot be read: %w", err)
	} else if len(members) == 0 {
		return nil, errors.New("no stored release lists any")
	}
	for _, member := range members {
		ids = append(ids, inventory.ID(member))
	}
	return ids, nil
}

func (f *deletionForecast) describeApplier(ctx context.Context, o *object) error {
	ids, unknown := f.objectsOf(ctx, o)
	tally := tallyKinds(ids)
	if unknown != nil {
		tally = "they are not known"
	}
	deletes, why := deletionRule(o)
	remote := isRemoteApplier(o)
	holdsWinch := !remote && f.holdsWinch(ctx, ids)
	switch {
	case holdsWinch && deletes:
		return fmt.Errorf("%s manages Winch itself, and would delete the controllers while they delete all else, so nothing was deleted\n"+
			"`winch uninstall` removes Winch and leaves the workloads running\n"+
			"%s, deleting it leaves its objects in place", o.ref, wayToOrphan(o))
	case !deletes:
		f.doomed[o.ref] = nil
		f.say("%s leaves its objects in place, because %s: %s", o.ref, why, tally)
		if holdsWinch {
			f.say("warning: it manages Winch itself, which will go on running, but no longer be upgraded from Git")
		}
		return nil
	}
	// It is not empty, so that it differs from that of an applier which deletes nothing.
	f.doomed[o.ref] = append([]inventory.ID{{}}, ids...)
	if remote {
		why += ", in " + remoteClusterOf(o)
	}
	f.say("%s takes its objects with it, because %s: %s", o.ref, why, tally)
	if o.suspended {
		f.say("warning: it is suspended, so they go once it is resumed")
	}
	if unknown != nil {
		f.say("warning: all of its objects go, with any volumes, namespaces and appliers among them: its status has no inventory, and %v", unknown)
	}
	var holders []string
	for _, id := range ids {
		if id.IsNamespace() || id.IsCRD() || id.Kind == "PersistentVolumeClaim" {
			holders = append(holders, id.String())
		}
	}
	if len(holders) > 0 {
		f.say("warning: what these hold goes too: %s", text.List(holders, ", "))
	}
	if remote {
		f.describeRemote(o, ids)
		return nil
	}
	return f.describeChildren(ctx, ids)
}

func wayToOrphan(o *object) string {
	if o.application != nil {
		return "once its resources finalizer is removed"
	}
	return fmt.Sprintf("after `winch suspend %s`", o.arguments())
}

func remoteClusterOf(o *object) string {
	if o.application != nil {
		return "the cluster " + clusterOf(o.application)
	}
	return "the cluster of its kubeConfig"
}

// describeSet takes the worst case: under some policies, the controller lets go of the Applications first.
func (f *deletionForecast) describeSet(ctx context.Context, set *object) error {
	members, err := f.inspector.Members(ctx, set.inspected())
	if err != nil {
		return fmt.Errorf("the Applications of %s, which would go with it, cannot be listed: %w", set.ref, err)
	}
	var ids []inventory.ID
	for _, member := range members {
		ids = append(ids, inventory.ID(member))
	}
	f.doomed[set.ref] = ids
	f.say("%s takes the %d Applications that it owns with it", set.ref, len(ids))
	return f.describeChildren(ctx, ids)
}

// isRemoteApplier is false after a change of kubeConfig, for as long as the inventory is about this cluster.
func isRemoteApplier(o *object) bool {
	if o.application != nil {
		return inspect.IsElsewhere(o.application)
	}
	spec, _ := o.raw.Object["spec"].(fields)
	return spec["kubeConfig"] != nil && o.delivery.Cluster != inspect.LocalCluster
}

// describeRemote goes by names alone. A kubeConfig may lead back to this cluster, which nothing in status tells.
func (f *deletionForecast) describeRemote(o *object, ids []inventory.ID) {
	way := "kubeConfig"
	if o.application != nil {
		way = "cluster Secret"
	}
	for _, id := range ids {
		if k := kindWithObjects(id); k != nil {
			f.say("warning: %s goes too, and may take more with it: it is in the cluster of the %s, and was not read", ref{k, id.Namespace, id.Name}, way)
		} else if hasControllerName(id) {
			f.say("warning: %s goes too, and has the name of a controller: if the %s is for this cluster, that deletes Winch itself", id, way)
		}
	}
}

// kindWithObjects returns the kind of an object that can take others with it, or nil.
func kindWithObjects(id inventory.ID) *kind {
	if k := kindNamed(id.Kind); k != nil && k.resource.Group == id.Group && (k.applies || k == generatorKind || k == applicationSetKind) {
		return k
	}
	return nil
}

// hasControllerName leaves out the dashboard, whose name many programs have.
func hasControllerName(id inventory.ID) bool {
	return id.Group == appsv1.GroupName && id.Kind == "Deployment" && id.Name != install.Dashboard && slices.Contains(install.Components(), id.Name)
}

func (f *deletionForecast) describeChildren(ctx context.Context, ids []inventory.ID) error {
	for _, id := range ids {
		k := kindWithObjects(id)
		if k == nil {
			continue
		}
		name := ref{k, id.Namespace, id.Name}
		child, err := name.get(ctx, f.client)
		switch {
		case errors.Is(err, errAbsent):
		case apierrors.IsForbidden(err):
			f.say("warning: you may not read %s, which may take more with it", name)
		case err != nil:
			return err
		default:
			if err := f.describe(ctx, child); err != nil {
				return err
			}
		}
	}
	return nil
}

// holdsWinch takes a Deployment with a controller's name for Winch's, unless it can be seen not to be.
func (f *deletionForecast) holdsWinch(ctx context.Context, ids []inventory.ID) bool {
	return slices.ContainsFunc(ids, func(id inventory.ID) bool {
		if !hasControllerName(id) {
			return false
		}
		live, err := f.client.Resource(appsv1.SchemeGroupVersion.WithResource("deployments")).Namespace(id.Namespace).Get(ctx, id.Name, metav1.GetOptions{})
		if err != nil {
			return !apierrors.IsNotFound(err)
		}
		return recognise.Controller(live)
	})
}

// tallyKinds is as in "3 in all (2 ConfigMap, 1 Service)".
func tallyKinds(ids []inventory.ID) string {
	if len(ids) == 0 {
		return "its status lists none"
	}
	counts := map[string]int{}
	for _, id := range ids {
		counts[id.Kind]++
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[name], name))
	}
	return fmt.Sprintf("%d in all (%s)", len(ids), strings.Join(parts, ", "))
}

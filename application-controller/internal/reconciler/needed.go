package reconciler

import (
	"context"
	"fmt"
	"slices"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/plan"
)

// needed is delivery.Application.Needed.
func (h *host) needed(ctx context.Context, id inventory.ID) (reason string, wait bool) {
	isProject := id.Kind == argov1.AppProjectKind && id.Namespace == h.control.Name
	if !h.cluster.IsLocal() || id.Group != argov1.GroupVersion.Group || (!isProject && id.Kind != argov1.ApplicationSetKind) {
		return "", false
	}
	all, err := h.family(ctx)
	switch {
	case err != nil:
		return err.Error(), true
	case isProject:
		return h.projectIsNeeded(ctx, all, id.Name)
	}
	return h.setIsNeeded(all, id), true
}

// projectIsNeeded keeps a project until the Applications that are going have used it to delete their objects.
func (h *host) projectIsNeeded(ctx context.Context, all family, name string) (reason string, wait bool) {
	members, err := h.listed(ctx, projectIndex, name)
	if err != nil {
		return err.Error(), true
	}
	for i := range members {
		member := &members[i]
		if member.UID == h.app.UID || !cascades(member) || (!all.leaving(member) && !h.drops(all, member)) {
			continue
		}
		reason = fmt.Sprintf("the Application '%s/%s' needs it to delete its own objects", member.Namespace, member.Name)
		// An ancestor waits for this Application, so its project is left in place.
		if !all.descends(h.app, member) {
			return reason, true
		}
	}
	return reason, false
}

// setIsNeeded keeps a set that may have been renamed. Its successor fails, since the Applications are not free, and they would go with it.
func (h *host) setIsNeeded(all family, id inventory.ID) string {
	if h.state.head == nil || h.app.DeletionTimestamp != nil {
		return ""
	}
	sets := map[inventory.ID]*argov1.ApplicationSet{}
	for _, set := range all.sets {
		sets[idOf(argov1.ApplicationSetKind, set)] = set
	}
	stale := sets[id]
	if stale == nil || len(stale.Status.Resources) == 0 {
		return ""
	}
	for _, m := range h.state.head.Resources() {
		if m.ID.GroupKind() != id.GroupKind() || m.ID.Namespace != id.Namespace {
			continue
		}
		if newer := sets[m.ID]; newer == nil || (!newer.CreationTimestamp.Before(&stale.CreationTimestamp) && !lifecycle.IsReady(newer)) {
			return fmt.Sprintf("the ApplicationSet %s is not Ready, and may be it under a new name; to hand its Applications over, delete it with --cascade=orphan", m.ID.Name)
		}
	}
	return ""
}

// drops reports whether an Application goes with something that has left this one's sources.
func (h *host) drops(all family, member *app) bool {
	for _, ancestor := range all.lineage(member) {
		if parent := all.parentOf(ancestor); parent != nil && parent.GetUID() == h.app.UID {
			id := idOf(kindOf(ancestor), ancestor)
			return h.state.head != nil && !slices.ContainsFunc(h.state.head.Resources(), func(m plan.Manifest) bool { return m.ID == id })
		}
		if !deletesChildren(all.parentOf(ancestor)) {
			break
		}
	}
	return false
}

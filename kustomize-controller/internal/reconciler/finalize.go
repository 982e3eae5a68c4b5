package reconciler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/delivery"
	"github.com/winchcd/winch/internal/events"
	"github.com/winchcd/winch/internal/inventory"
	spec "github.com/winchcd/winch/internal/kustomization"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/text"
)

// deletionSpread is how far apart deletions may arrive and still be ordered as one.
const deletionSpread = 2 * time.Second

// Finalize implements lifecycle.Handler.
func (r *reconciler) Finalize(ctx context.Context, p *pass) error {
	k := p.Object
	h := &host{reconciler: r, pass: p, state: r.stateOf(client.ObjectKeyFromObject(k))}
	owned := inventory.FromStatus(k.Status.Inventory)
	if k.Spec.Suspend || (len(owned) == 0 && len(k.Status.Syncs) == 0) || !deletesObjects(k) {
		return nil
	}
	p.EventMetadata[events.RevisionKey] = k.Status.LastAppliedRevision
	if gone, err := r.AccountIsGone(ctx, p.Refs, k.Namespace, k.Spec.ServiceAccountName, k.Spec.KubeConfig); err != nil {
		return lifecycle.Fail(kustomizev1.PruneFailedReason, err)
	} else if gone {
		p.Event(events.Event{Severity: events.Error, Reason: kustomizev1.PruneFailedReason, Message: fmt.Sprintf(
			"%d objects were left in place, because ServiceAccount '%s' no longer exists", len(owned), r.Account(k.Spec.ServiceAccountName))})
		return nil
	}
	if err := h.awaitDependants(ctx); err != nil {
		return err
	}

	// A deletion must not be held up by rules that do not compile.
	if compiled, err := compile(k); err == nil {
		h.state.rules = compiled
	} else {
		h.state.rules.policy, _ = spec.Policy(k)
	}
	if err := h.connect(ctx); err != nil {
		return lifecycle.Fail(kustomizev1.PruneFailedReason,
			fmt.Errorf("%w; to leave the objects in place, set spec.deletionPolicy to Orphan", err))
	}
	// Without a source there is no revision for the neighbours to reach, and only their claims count.
	source, _ := r.artifactOf(ctx, k)
	outcome, err := h.state.driver.Delete(ctx, h.input(source), k.Spec.DeletionPolicy == kustomizev1.DeletionWaitForTermination)
	delivery.SetNotes(p, outcome)
	return err
}

// awaitDependants holds a deletion until the dependants that are going too have gone.
func (h *host) awaitDependants(ctx context.Context) error {
	k, s := h.pass.Object, h.state
	h.watchingNeighbours.Add(client.ObjectKeyFromObject(k))
	dependants := h.listed(ctx, dependencyIndex, client.ObjectKeyFromObject(k).String())
	if len(dependants) == 0 || h.Dependencies.FindCycle(ctx, k, k.Spec.DependsOn) != "" {
		return nil
	}
	if s.deletionSeen.IsZero() {
		s.deletionSeen = time.Now()
	}
	all, err := h.family(ctx)
	if err != nil {
		return lifecycle.Fail(kustomizev1.PruneFailedReason, err)
	}
	var going []string
	for _, dependant := range dependants {
		// A child of k goes only when k deletes it.
		if all.leaving(idOf(&dependant), &dependant) && (!dependant.DeletionTimestamp.IsZero() || !all.descends(&dependant, k)) {
			going = append(going, dependant.Namespace+"/"+dependant.Name)
		}
	}
	if slices.Sort(going); len(going) > 0 {
		return lifecycle.Wait(meta.ProgressingReason, fmt.Errorf("waiting for dependants to be deleted first: %s", text.List(going, ", ")), retryInterval(k))
	}
	if left := deletionSpread - time.Since(s.deletionSeen); left > 0 {
		return lifecycle.Wait(meta.ProgressingReason, errors.New("waiting to see whether its dependants are deleted too"), left)
	}
	return nil
}

func deletesObjects(k *kustomization) bool {
	switch k.Spec.DeletionPolicy {
	case kustomizev1.DeletionDelete, kustomizev1.DeletionWaitForTermination:
		return true
	case kustomizev1.DeletionOrphan:
		return false
	}
	return k.Spec.Prune
}

package reconciler

import (
	"context"
	"fmt"
	"slices"
	"strings"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/application-controller/internal/control"
	"github.com/winchcd/winch/internal/application"
	"github.com/winchcd/winch/internal/application/destination"
	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/delivery"
	"github.com/winchcd/winch/internal/events"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/lifecycle"
)

// cascades reports whether an Application's objects are deleted with it.
func cascades(a *app) bool {
	return slices.ContainsFunc(a.Finalizers, application.IsResourcesFinalizer)
}

// Finalize implements lifecycle.Handler.
func (r *reconciler) Finalize(ctx context.Context, p *pass) error {
	h := r.newHost(p)
	if !cascades(h.app) {
		return nil
	}
	err := h.deleteObjects(ctx)
	if err != nil && !lifecycle.Superseded(err) {
		var conditions []argov1.Condition
		if !isWaiting(err) {
			conditions = []argov1.Condition{{Type: argov1.DeletionError, Message: err.Error()}}
		}
		h.setConditions(conditions)
		h.setHealth(string(meta.HealthProgressing), "Being deleted: "+err.Error())
	}
	return err
}

func (h *host) deleteObjects(ctx context.Context) error {
	status := &h.app.Status
	owned := len(inventory.FromStatus(status.Winch.Inventory))
	if owned == 0 && len(status.Winch.Syncs) == 0 && (status.Winch.Adopted || len(status.Resources) == 0) {
		return nil
	}
	leave := func(why string) error {
		h.pass.Event(events.Event{Severity: events.Error, Reason: kustomizev1.PruneFailedReason, Message: "The objects were left in place, because " + why})
		return nil
	}
	if h.app.Suspended() {
		return lifecycle.Wait(meta.ProgressingReason, fmt.Errorf("nothing is deleted while %s is set", argov1.SkipReconcileAnnotation), h.app.Interval())
	}
	if gone, err := h.clusterIsGone(ctx); err != nil {
		return err
	} else if gone {
		return leave("their cluster is no longer registered")
	}
	h.continueHistory()
	h.pass.EventMetadata[events.RevisionKey] = status.Winch.LastAppliedRevision
	err := h.findCluster(ctx)
	if err == nil {
		if err = h.findProject(ctx); err != nil && h.ownsOnlyItself() {
			return nil
		}
	}
	if err == nil {
		err = h.connect(ctx)
	}
	if err == nil && !status.Winch.Adopted {
		if err = h.adoptObjects(ctx, nil); err == nil {
			status.Winch.Adopted = true
		}
	}
	if err != nil {
		return lifecycle.Fail(kustomizev1.PruneFailedReason, fmt.Errorf("%w; to leave the objects in place, remove the finalizer %s", err, argov1.ResourcesFinalizer))
	}
	in := h.input(ctx)
	// Without a source there is no revision for the neighbours to reach, and only their claims count.
	inputs, err := h.findInputs(ctx, h.app.Spec.AllSources())
	if in.HeadErr = err; err == nil {
		h.setSource(in, inputs)
	}
	if hasHookFinalizer(h.app) && !delivery.KnowsDeleteHooks(in.Status) {
		if err == nil {
			h.renderHead(ctx, inputs, in)
		}
		if in.HeadErr != nil {
			return fmt.Errorf("the delete hooks cannot be rendered, and removing Argo CD's finalizers for them skips them: %w", in.HeadErr)
		}
	}
	outcome, err := h.state.driver.Delete(ctx, in, true)
	delivery.SetNotes(h.pass, outcome)
	h.trimInputs()
	return err
}

// hasHookFinalizer reports whether Argo CD saw delete hooks in an Application.
func hasHookFinalizer(a *app) bool {
	return slices.ContainsFunc(a.Finalizers, func(finalizer string) bool {
		return strings.HasPrefix(finalizer, argov1.PreDeleteFinalizer) || strings.HasPrefix(finalizer, argov1.PostDeleteFinalizer)
	})
}

// ownsOnlyItself is true of an Application whose deletion got as far as its own project.
func (h *host) ownsOnlyItself() bool {
	status := &h.app.Status.Winch
	return status.Adopted && len(inventory.FromStatus(status.Inventory).Without(inventory.Set{h.projectID().Key(): "", idOf(argov1.ApplicationKind, h.app).Key(): ""})) == 0
}

// clusterIsGone lets the Applications of a cluster that was removed go with it.
func (h *host) clusterIsGone(ctx context.Context) (bool, error) {
	secrets, err := h.control.Secrets(ctx, control.ClusterSecret)
	if err != nil {
		return false, err
	}
	wanted := h.app.Spec.Destination
	clusters, unreadable := destination.List(secrets)
	// The local cluster cannot go, so there the destination was mistyped, which a person should mend.
	return unreadable == nil && h.app.Status.Winch.Cluster != cluster.LocalID && !slices.ContainsFunc(clusters, func(c destination.Cluster) bool {
		return c.Server == strings.TrimRight(wanted.Server, "/") || (wanted.Name != "" && c.Name == wanted.Name)
	}), nil
}

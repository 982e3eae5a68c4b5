package reconciler

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/application/apprender"
	"github.com/winchcd/winch/internal/application/destination"
	"github.com/winchcd/winch/internal/application/project"
	"github.com/winchcd/winch/internal/apply"
	"github.com/winchcd/winch/internal/delivery"
	"github.com/winchcd/winch/internal/events"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/window"
)

// noLimit is a wait that never times out, and that can still be added to a time.
const noLimit = time.Duration(math.MaxInt64 / 4)

// host is one pass over one Application. It implements delivery.Host and delivery.Kind.
type host struct {
	*reconciler
	pass  *pass
	app   *app
	key   types.NamespacedName
	state *state

	project project.Project
	cluster destination.Cluster
	windows window.Schedule
	// read lists the sources that the pass has asked for, and outdated says why one of them may be behind.
	read     []argov1.SourceReference
	outdated error
	// rendered describes the head, if there is one.
	rendered *apprender.Result
}

func (r *reconciler) newHost(p *pass) *host {
	key := client.ObjectKeyFromObject(p.Object)
	return &host{reconciler: r, pass: p, app: p.Object, key: key, state: r.stateOf(key)}
}

// input leaves the source and the head to its caller.
func (h *host) input(ctx context.Context) *delivery.Input {
	status := &h.app.Status.Winch
	in := &delivery.Input{
		Host: h, Kind: h, Applier: h.state.target.Applier, Object: h.app, Status: &status.Delivery,
		AppliedRevision: status.LastAppliedRevision, Requested: h.pass.Requested, Windows: h.windows,
		Policy:   meta.SyncPolicy{Mode: meta.SyncModeManual, SelfHeal: new(false)},
		Interval: h.app.Interval(), RetryInterval: h.app.Interval(), Timeout: h.options.timeout, WaitTimeout: cmp.Or(h.options.syncTimeout, noLimit),
		Application: &delivery.Application{
			Retry: h.retryOf, Prepare: h.prepareNamespace, Unprepared: h.namespaceIsOutdated(),
			Needed: func(id inventory.ID) (string, bool) { return h.needed(ctx, id) },
		},
	}
	// Any other text confirms nothing.
	in.Application.Confirmed, _ = time.Parse(time.RFC3339, h.app.Annotations[argov1.DeletionApprovedAnnotation])
	if automated := h.automation(); automated != nil {
		in.Policy, in.Prune = meta.SyncPolicy{Mode: meta.SyncModeAuto, SelfHeal: &automated.SelfHeal, AllowEmpty: automated.AllowEmpty}, automated.Prune
	}
	if h.cluster.IsLocal() {
		in.Self, in.Application.Project = idOf(argov1.ApplicationKind, h.app), h.projectID()
	}
	if ready := lifecycle.Ready(h.app); ready != nil {
		in.Ready = *ready
	}
	return in
}

// automation returns the settings of automatic syncs, or nil if there are to be none.
func (h *host) automation() *argov1.Automated {
	if h.control.Held {
		return nil
	}
	return h.app.Spec.Automation()
}

func (h *host) projectID() inventory.ID {
	return inventory.ID{Group: argov1.GroupVersion.Group, Kind: argov1.AppProjectKind, Namespace: h.control.Name, Name: h.app.Spec.ProjectName()}
}

func idOf(kind string, object client.Object) inventory.ID {
	return inventory.ID{Group: argov1.GroupVersion.Group, Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()}
}

func (h *host) Checkpoint(ctx context.Context) error {
	h.describeSync(delivery.Outcome{})
	return h.pass.Checkpoint(ctx)
}

func (h *host) Working(ctx context.Context, message string) { h.pass.Working(ctx, message) }
func (h *host) Event(event events.Event)                    { h.pass.Event(event) }
func (h *host) Unwatched() map[string]error                 { return delivery.UnwatchedRefs(h.pass.Refs) }

// Check is never asked for: an Application's sync does not wait for its last wave.
func (h *host) Check(context.Context, bool) (apply.HealthReport, error) {
	return apply.HealthReport{}, errors.ErrUnsupported
}

// fail gives an error its reason, unless it has one. What would mend it is mostly watched.
func (h *host) fail(reason string, err error) error {
	if _, decided := errors.AsType[*lifecycle.Failure](err); decided || err == nil {
		return err
	}
	return lifecycle.Retry(reason, err, h.app.Interval())
}

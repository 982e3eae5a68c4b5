// Package delivery decides when a render reaches a cluster, and sees it
// through: approvals, windows and rollback; waves and hooks; healing, pruning
// and health. It works on the status that every applier has, so a kind supplies
// only its renders and its neighbours.
//
// All that must survive a restart is in that status. A pass never waits for the
// cluster to change: it says what it waits for, and a watch brings the next.
package delivery

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/apply"
	"github.com/winchcd/winch/internal/events"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/redact"
	"github.com/winchcd/winch/internal/refwatch"
	"github.com/winchcd/winch/internal/window"
)

// ForRollback is the purpose of a render that a rollback is to apply.
const ForRollback = "rollback"

// Kind is what an applier's kind does for Run and Delete.
type Kind interface {
	// Render renders an earlier artifact with the present spec. Calls with one
	// purpose may reuse each other's work.
	Render(ctx context.Context, artifact meta.ArtifactReference, purpose string) (*Render, error)
	// Check runs the health checks that the spec asks for.
	Check(ctx context.Context, explain bool) (apply.HealthReport, error)
	// Neighbours describes the other appliers, and has the next change to them bring a pass.
	// source is the Input's.
	Neighbours(ctx context.Context, source *meta.Artifact) (Neighbours, error)
	// Occupants returns the appliers of other kinds, which claim nothing but may have objects in a Namespace or CRD.
	Occupants(ctx context.Context) (Neighbours, error)
}

// Host is the pass that the work is part of.
type Host interface {
	// Unwatched returns the inputs whose changes are not arriving, with the causes.
	Unwatched() map[string]error
	// Checkpoint stores the status now.
	Checkpoint(ctx context.Context) error
	// Working says that the pass has real work to do.
	Working(ctx context.Context, message string)
	Event(event events.Event)
}

// UnwatchedRefs is Host.Unwatched for a pass whose only such inputs are its references.
func UnwatchedRefs(refs *refwatch.Reader) map[string]error {
	unwatched := map[string]error{}
	for kind, err := range refs.Unwatched() {
		unwatched["the referenced "+string(kind)+"s"] = err
	}
	return unwatched
}

// Input is one pass's view of an applier.
type Input struct {
	Host    Host
	Kind    Kind
	Applier *apply.Applier
	Object  metav1.Object
	// Self is how Object would appear in its own inventory, or zero if it applies to another cluster.
	Self inventory.ID
	// Status is changed in place.
	Status *meta.Delivery
	// Ready is the outcome of the pass before, and AppliedRevision the last that was Ready.
	Ready           metav1.Condition
	AppliedRevision string
	// Requested is true if someone waits for this pass's outcome.
	Requested bool

	Policy  meta.SyncPolicy
	Windows window.Schedule
	// Checks is true if Ready depends on Kind.Check, and Patient if a failed object does not end a wait.
	Prune, Force, Checks, Patient    bool
	Interval, RetryInterval, Timeout time.Duration
	// WaitTimeout, if set, replaces Timeout for health, hooks and terminations.
	WaitTimeout time.Duration
	// Application is set for an Application.
	Application *Application
	// QuietDrift keeps drift out of events.
	QuietDrift bool

	// Source is the newest artifact, if there is one. Head is its render, or else HeadErr says why not.
	Source  *meta.Artifact
	Head    *Render
	HeadErr error
	// Packed is the digest by which the neighbours know Source's files, if that is not its own.
	Packed string
	// Blocked is a dependency's reason to hold Head back.
	Blocked error
	// Shared lists the objects that other appliers render too, and leave to this one.
	Shared []apply.Difference
}

// Note is the reason and message of a condition. The zero value means that it is absent.
type Note struct{ Reason, Message string }

// Outcome is how a pass ended. It is complete after an error too.
type Outcome struct {
	// Waiting says what the work waits for, if it is not done.
	Waiting string
	// Applied is the artifact to report as applied, or nil if that has not changed.
	Applied *meta.ArtifactReference
	// Attempt is the sync that the pass worked on, or that it maintains.
	Attempt *meta.SyncRecord
	// Blamed is the artifact that the error is about, if that is not the newest.
	Blamed *meta.ArtifactReference
	// Finished is true if a sync succeeded in this pass. Announced is true if an event listed changes.
	Finished, Announced bool

	SyncPending, PrunePending Note
	// PruneBlocked is true if PrunePending will last until a person acts.
	PruneBlocked bool
	// Healthy is set if the spec's health checks were run.
	Healthy *metav1.Condition
	// Next is when to look again, if no watch will say.
	Next time.Duration
	// Unverified is true if the pass could not vouch for everything.
	Unverified bool

	// Changes are the pass's writes, and Differences all that status.sync has the start of.
	Changes     []apply.Change
	Differences []apply.Difference
	// Compared is true if Differences covers every object of the head.
	Compared bool
	// Rendered has the objects of an Application's head, and Leftovers those of its inventory that exist beyond them.
	Rendered, Leftovers inventory.Set
	// Applying has the objects that the cluster is kept equal to, and Dropped those that the pass tried to prune.
	Applying, Dropped inventory.Set
	// Unconfirmed lists those whose deletion waits for a person.
	Unconfirmed []inventory.ID
	// Retrying is true if an Application's failed sync will be tried again.
	Retrying bool
}

// Driver is what is remembered about one applier between passes. The zero value is ready.
type Driver struct {
	renders map[string]*Render
	waits   map[string]*wait
	// doubted is a request that cannot be granted yet, and since when.
	doubted      string
	doubtedSince time.Time
}

// run is one pass.
type run struct {
	*Driver
	*Input
	outcome Outcome
	known   inventory.Set

	// target is the render that the cluster should reach: the head, or a rollback's.
	target *Render
	// active is the render that the cluster is kept equal to, and activeIDs its objects. Both may be nil.
	active    *Render
	activeIDs inventory.Set

	used  map[string]*Render
	began bool
	// draining means that a newer render waits for the running hooks, and nothing further is started.
	draining    bool
	changes     []apply.Change
	differences []apply.Difference
	previewed   bool
	// uncompared means that the head lacks its objects, so nothing can be said of what they would change.
	uncompared bool
	timedOut   bool
}

// Move forgets what was applied and approved in another cluster, and returns how many objects stay there.
// The new one may hold objects with the same names and labels, and they are not this applier's to prune.
func (d *Driver) Move(status *meta.Delivery) (left int) {
	left = len(inventory.FromStatus(status.Inventory))
	if len(status.Syncs) > 0 {
		// A hook that is found with its sync's ID on it counts as run.
		status.SyncsElsewhere = status.Syncs[0].ID
	}
	status.Inventory, status.Syncs, status.Claims = nil, nil, nil
	*d = Driver{}
	return left
}

func (d *Driver) newRun(in *Input) *run {
	if d.waits == nil {
		d.waits = map[string]*wait{}
	}
	r := &run{Driver: d, Input: in, known: inventory.FromStatus(in.Status.Inventory), used: map[string]*Render{}}
	if in.Head != nil {
		r.used[in.Head.Digest] = in.Head
	}
	return r
}

// Run makes one pass. Its error is a lifecycle.Failure with no secret value in it.
func (d *Driver) Run(ctx context.Context, in *Input) (Outcome, error) {
	r := d.newRun(in)
	targetErr := r.findTarget(ctx)
	r.answerRequest(ctx)
	if r.takeOrder(ctx); r.target != nil {
		// A request may have replaced a held revision that cannot be rendered.
		targetErr = nil
	}
	gateErr := cmp.Or(r.startIfDue(ctx), r.retryIfDue(ctx))
	workErr := r.work(ctx)
	err := cmp.Or(in.HeadErr, targetErr, gateErr, workErr, r.conclude())
	if op := r.latest(); workErr != nil && cmp.Or(in.HeadErr, targetErr, gateErr) == nil && r.Head != nil && r.Head.Digest != op.Digest {
		r.outcome.Blamed = new(op.Artifact)
	}
	r.report(ctx)
	r.publishClaims(ctx)
	r.Applier.Sweep()
	return r.end(ctx, err)
}

func (r *run) end(ctx context.Context, err error) (Outcome, error) {
	r.storeInventory()
	r.announce(ctx)
	r.renders = r.used
	if op := r.latest(); op != nil {
		r.outcome.Attempt = op.DeepCopy()
		if due, _ := r.retryDue(op); !due.IsZero() {
			// Past its time it waits for a window or an artifact, each of which brings a pass.
			if r.outcome.Retrying = true; time.Until(due) > 0 || r.began {
				r.lookAgain(time.Until(due))
			}
		}
	}
	r.outcome.Changes, r.outcome.Differences, r.outcome.Applying = r.changes, r.differences, r.activeIDs
	if err == nil {
		return r.outcome, nil
	}
	failure := lifecycle.AsFailure(r.secrets().Error(err))
	if next := r.outcome.Next; next > 0 && (failure.RetryAfter == 0 || next < failure.RetryAfter) {
		failure.RetryAfter = next
	}
	return r.outcome, failure
}

// fail gives an error its reason, unless it has one.
func (r *run) fail(reason string, err error) error {
	if _, decided := errors.AsType[*lifecycle.Failure](err); decided || err == nil {
		return err
	}
	return lifecycle.Retry(reason, err, r.RetryInterval)
}

// lookAgain asks for a pass after at most delay.
func (r *run) lookAgain(delay time.Duration) {
	if delay = max(delay, time.Millisecond); r.outcome.Next == 0 || delay < r.outcome.Next {
		r.outcome.Next = delay
	}
}

func (r *run) secrets() *redact.Values {
	if len(r.used) == 1 {
		for _, render := range r.used {
			return render.secrets
		}
	}
	all := redact.New()
	for _, render := range r.used {
		all.Merge(render.secrets)
	}
	return all
}

func (r *run) storeInventory() {
	if len(r.known) > 0 || r.Status.Inventory != nil || r.activeIDs != nil {
		r.Status.Inventory = r.known.Status()
	}
	// Listing a large render twice could pass the size limit of an object.
	if claims := r.Status.Claims; claims != nil {
		claims.Added = slices.DeleteFunc(claims.Added, func(key string) bool { return r.known[key] != "" })
	}
}

func (r *run) checkpoint(ctx context.Context) error {
	r.storeInventory()
	return r.Host.Checkpoint(ctx)
}

// record stores objects in the inventory before they are written.
func (r *run) record(ctx context.Context, writing inventory.Set, _ []string) error {
	if len(writing.Without(r.known)) == 0 {
		return nil
	}
	r.known = r.known.With(writing)
	return r.checkpoint(ctx)
}

// announce records one event for the pass's changes. Healed drift has its own.
func (r *run) announce(ctx context.Context) {
	var lines []string
	for _, change := range r.changes {
		if !slices.ContainsFunc(r.differences, func(d apply.Difference) bool { return d.Healed && d.ID == change.ID }) {
			lines = append(lines, change.String())
		}
	}
	if len(lines) > 0 {
		message := r.secrets().Text(strings.Join(lines, "\n"))
		log.FromContext(ctx).Info("Changed the cluster", "changes", strings.Split(message, "\n"))
		r.event(events.Info, meta.ProgressingReason, message)
		r.outcome.Announced = true
	}
}

// event is about the revision of the latest sync, which under a gate is not the newest.
func (r *run) event(severity events.Severity, reason, message string) {
	event := events.Event{Severity: severity, Reason: reason, Message: r.secrets().Text(message)}
	if op := r.latest(); op != nil && (r.Head == nil || r.Head.Digest != op.Digest) {
		event.Metadata = events.About(op.Artifact)
	}
	event.Advisory = r.Status.Rollback != nil
	r.Host.Event(event)
}

package inspect

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/delivery"
	"github.com/winchcd/winch/internal/inventory"
)

// awaitedRun finds a Job or Pod in a report of health. Nothing else in status names a release's hooks and tests.
var awaitedRun = regexp.MustCompile(`\b(Job|Pod)/([a-z0-9-]+)/([a-z0-9.-]+) status: '`)

// awaitsObjects reports whether Ready is held up by applied objects. After a rollback, those that failed are gone.
func awaitsObjects(ready *metav1.Condition) bool {
	switch ready.Reason {
	case meta.HealthCheckFailedReason, meta.HookFailedReason, meta.ProgressingReason, meta.ProgressingWithRetryReason:
		return true
	case meta.RolledBackReason:
		return false
	}
	// A report of health gives each object as "ID status: 'verdict'".
	return strings.Contains(ready.Message, " status: '") || strings.Contains(ready.Message, "timed out") || strings.Contains(ready.Message, "deadline exceeded")
}

// ofAwaitedObjects explains the hooks and objects that Ready's message names, or if it names none, all that it may wait for.
func (w *walk) ofAwaitedObjects(ctx context.Context, o *object, message string) causes {
	if o.remote() {
		return nil
	}
	defer w.among(o.Ref)()
	quote := w.quoterFor(ctx, o)
	members, _ := w.members(ctx, o) // ofObjects reports the failure.
	hooks := slices.DeleteFunc(w.hooksOf(ctx, o, message), func(hook Ref) bool { return slices.Contains(members, hook) && o.release != nil })
	if found := w.ofHooks(ctx, o, hooks, quote); len(hooks) > 0 {
		return found
	}
	checked := w.healthChecksOf(ctx, o)
	awaited := slices.DeleteFunc(slices.Concat(members, checked), func(ref Ref) bool { return !ref.namedIn(message) })
	if len(awaited) > 0 {
		return w.ofMembers(ctx, o, awaited, true, quote)
	}
	if len(checked) > 0 {
		return w.ofMembers(ctx, o, checked, true, quote)
	}
	// Those of a later wave or a failed apply are listed before they exist.
	w.prefetch(ctx, members)
	members = slices.DeleteFunc(members, func(ref Ref) bool {
		member, err := w.get(ctx, ref)
		return GapOf(err) == Missing || (err == nil && (isUncounted(member) || (member.applies() && member.isReady())))
	})
	return w.ofMembers(ctx, o, members, o.spec.Wait || o.release != nil, quote)
}

func (w *walk) healthChecksOf(ctx context.Context, o *object) []Ref {
	var refs []Ref
	for _, check := range o.spec.HealthChecks {
		if !o.spec.Wait {
			group := groupOf(cmp.Or(check.APIVersion, appsGroup+"/v1"))
			refs = append(refs, w.scoped(ctx, Ref{group, check.Kind, cmp.Or(check.Namespace, o.Namespace), check.Name}, ""))
		}
	}
	return refs
}

// hooksOf returns the hooks that the newest sync runs or has failed at.
func (w *walk) hooksOf(ctx context.Context, o *object, message string) []Ref {
	unfinished := inventory.Set{}
	if syncs := o.delivery.Syncs; len(syncs) > 0 {
		for _, hook := range syncs[0].Hooks {
			if hook.Result != meta.ResultSucceeded && hook.Phase != meta.PhaseSyncFail {
				unfinished[hook.ID] = hook.Version
			}
		}
	}
	refs := w.locate(ctx, unfinished)
	if o.release != nil {
		for _, named := range awaitedRun.FindAllStringSubmatch(message, -1) {
			refs = append(refs, Ref{map[string]string{"Job": batchGroup}[named[1]], named[1], named[2], named[3]})
		}
	}
	return refs
}

// ofHooks passes over a hook that its delete policy has removed, of which the applier's message is all that is left.
func (w *walk) ofHooks(ctx context.Context, o *object, hooks []Ref, quote quoter) causes {
	hooks = slices.DeleteFunc(slices.Clone(hooks), func(ref Ref) bool {
		_, err := w.get(ctx, ref)
		return GapOf(err) == Missing
	})
	return w.ofMembers(ctx, o, hooks, true, quote)
}

// ofObjects explains an applier's objects, whether or not Ready waits for them.
func (w *walk) ofObjects(ctx context.Context, o *object) causes {
	summary := cmp.Or(o.delivery.Health, &meta.HealthStatus{})
	// The controller watches them, so its word spares reading them, and the right to. It says nothing of what nested appliers hold.
	vouched := summary.Status == meta.Healthy || summary.Status == meta.HealthSuspended
	var own causes
	if !vouched && summary.Status != "" && o.isReady() {
		own = because(o.Ref, Waiting, ReasonUnhealthy, strings.TrimSuffix(fmt.Sprintf("its health is %s: %s", summary.Status, summary.Message), ": "))
		if summary.Status == meta.HealthDegraded {
			own[0].Severity = Failing
		}
	}
	if o.remote() {
		for i := range own {
			own[i].Message = "in its remote cluster, " + own[i].Message
		}
		return own
	}
	defer w.among(o.Ref)()
	members, err := w.members(ctx, o)
	if err != nil {
		return inOrder(own, becauseUnlisted(o.Ref, "stored release", err))
	}
	members = slices.DeleteFunc(members, func(ref Ref) bool { return vouched && !ref.nests() })
	w.prefetch(ctx, members)
	members = slices.DeleteFunc(members, func(ref Ref) bool {
		member, err := w.get(ctx, ref)
		if GapOf(err) == Missing {
			// A Job may remove itself. Where status.sync is kept, it tells drift from what is not yet made.
			return ref.Group == batchGroup && ref.Kind == "Job" || !o.isReady() || (o.delivery.Sync != nil && summary.Status != meta.HealthMissing)
		}
		return err == nil && isUncounted(member)
	})
	return w.ofMembers(ctx, o, members, false, w.quoterFor(ctx, o)).orElse(own)
}

// isUncounted reports whether an object is left out of its applier's health.
func isUncounted(o *object) bool {
	marks := o.raw.GetAnnotations()
	return marks[meta.IgnoreHealthAnnotation] == "true" || marks[meta.HookAnnotation] != ""
}

func (w *walk) ofMembers(ctx context.Context, o *object, members []Ref, awaited bool, quote quoter) causes {
	w.prefetch(ctx, members)
	var found []causes
	judge := w.judgeOf(ctx, o)
	for _, ref := range members {
		switch member, err := w.get(ctx, ref); {
		case ref == o.Ref:
		case err != nil:
			found = append(found, becauseOfGap(ref, err).via(o.Ref))
		case !member.IsWinch():
			found = append(found, w.ofApplied(ctx, member, judge, quote).via(o.Ref))
		case member.nests() || member.deleting() || (!member.static() && !member.isReady()):
			found = append(found, w.follow(ctx, o, ref, awaited))
		}
	}
	return worstFirst(found...)
}

type drift struct {
	object  Ref
	message string
}

func driftOf(o *object) []drift {
	var found []drift
	for _, d := range standingDifferences(o) {
		if delivery.IsDrift(d) {
			found = append(found, drift{Ref{d.Group, d.Kind, d.Namespace, d.Name}, delivery.DescribeDrift(d)})
		}
	}
	return found
}

func ofDrift(o *object) causes {
	var found causes
	// An object that is shared, and as both want it, leaves the applier Synced.
	if o.delivery.Sync != nil && o.delivery.Sync.Status != meta.Synced {
		for _, d := range driftOf(o) {
			found = append(found, because(o.Ref, Untidy, meta.DriftDetectedReason, "drift is not healed: "+d.message)...)
		}
	}
	return found
}

// ofSync speaks when nothing else has explained why an applier is not at its source's revision.
func (w *walk) ofSync(ctx context.Context, o *object, differs bool) causes {
	sync := cmp.Or(o.delivery.Sync, &meta.SyncStatus{Revision: o.text("status", "lastAppliedRevision")})
	switch {
	case sync.Status == meta.SyncUnknown:
		return because(o.Ref, Waiting, ReasonSyncUnknown, "it cannot tell whether the cluster is in sync: "+sync.Message)
	case sync.Status == meta.OutOfSync && !differs:
		return because(o.Ref, Waiting, ReasonOutOfSync, strings.TrimSuffix("the cluster differs from revision "+sync.Revision+": "+sync.Message, ": "))
	case o.application != nil:
		return nil // Its revision is made of several, and a source may be a chart's dependency.
	}
	for _, from := range o.inputs() {
		source, err := w.get(ctx, from.Ref)
		if err == nil && source.status.Artifact != nil && sync.Revision != "" && source.status.Artifact.Revision != sync.Revision {
			return w.ofUnseen(ctx, o, fmt.Sprintf("revision %s of %s", source.status.Artifact.Revision, from.Ref))
		}
	}
	return nil
}

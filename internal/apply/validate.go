package apply

import (
	"cmp"
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/winchcd/winch/internal/live"
	"github.com/winchcd/winch/internal/plan"
)

// step is the work on one object in one stage.
type step struct {
	*object
	request *Request
	// healing means that the manifest was applied before, so that a difference is drift.
	healing bool
	policy  *plan.Policy

	desired *unstructured.Unstructured
	ignored []plan.Pointer
	// live is the object as read. It is nil if there is none, or if no read was needed.
	live *unstructured.Unstructured
	// result is what the server says that the write would make.
	result *unstructured.Unstructured

	// action is the write that is needed, if any, and the rest is how to make it.
	action   Action
	body     *unstructured.Unstructured
	takeover []plan.PatchOperation
	recreate bool
	// merged means that result is that of a client-side merge, to which a takeover adds nothing.
	merged bool
	// These are for an Application. changed is what differs. replace has the object overwritten, and
	// adoptOnly has no more than its labels and managedFields written. raced means that someone else wrote too.
	changed                   []plan.Pointer
	replace, adoptOnly, raced bool

	drift   *Difference
	written bool
}

// validate asks the server what applying would do. It writes nothing. If no
// write is needed it gives the object its verdict, and otherwise sets action.
func (a *Applier) validate(ctx context.Context, s *step) error {
	*s = step{object: s.object, request: s.request, healing: s.request.Mode != Sync || s.sameManifest()}
	err := a.compare(ctx, s)
	if err != nil {
		s.action = ""
	} else if s.action != "" && s.healing {
		a.weighDrift(ctx, s)
	}
	return err
}

func (a *Applier) compare(ctx context.Context, s *step) (err error) {
	if s.policy = &a.Policy; !s.healing {
		s.policy = a.Policy.Acting()
	}
	if s.desired, err = s.policy.Desired(s.Manifest); err != nil {
		return fmt.Errorf("%s: %w", s.ID, err)
	}
	if s.policy.Ignored(s.desired) {
		s.verdict = verdict{manifest: s.JSON, skipped: true, selfDeleting: plan.SelfDeleting(s.desired)}
		return nil
	}
	if err := a.dryRun(ctx, s); err != nil {
		return fmt.Errorf("%s dry-run failed: %w", s.ID, err)
	}
	return nil
}

func (a *Applier) dryRun(ctx context.Context, s *step) error {
	s.body, s.ignored = s.desired, s.policy.Ignore.For(s.desired)
	// The dry run alone shows that an object is new, and a known one's record stands in for a read.
	known := s.sameLive() && !s.verdict.skipped && s.verdict.difference == nil
	fetched := s.healing || s.request.Mode == preview || len(s.ignored) > 0 || s.policy.CreateOnly(s.desired) || (s.verdict.manifest != nil && !known) ||
		s.verdict.needsLive || s.policy.NeedsLive(s.desired)
	if fetched {
		if skipped, err := a.fetch(ctx, s); skipped || err != nil {
			return err
		}
	}
	var rejection error
	s.result, rejection = a.send(ctx, s, metav1.DryRunAll)
	if rejection == nil && s.result.GetResourceVersion() == "" {
		s.action, s.live, s.body = Created, nil, s.desired
		return nil
	}
	record := s.handle.Latest()
	if s.live == nil && (rejection != nil || !known || record.ResourceVersion != s.result.GetResourceVersion() || a.needsTakeover(s, s.result)) {
		if !fetched || rejection == nil {
			if skipped, err := a.fetch(ctx, s); skipped || err != nil {
				return err
			}
		}
		if s.live == nil {
			s.action = Created
			return rejection
		} else if !fetched && s.body != s.desired {
			s.result, rejection = a.send(ctx, s, metav1.DryRunAll)
		}
	}
	if s.live != nil && s.policy.Application != nil {
		return a.decide(ctx, s, rejection)
	}
	return a.weighResult(ctx, s, record, rejection)
}

// weighResult decides on a write. Without a read, record stands for the live object.
func (a *Applier) weighResult(ctx context.Context, s *step, record live.Record, rejection error) error {
	current, before := s.result, record.Content
	if s.live != nil {
		current, before = s.live, live.ContentOf(plan.Without(s.live, s.ignored))
	}
	// The apply itself takes the fields that it sets, which is all of most hand edits.
	if s.live != nil && (rejection != nil || a.needsTakeover(s, s.result)) {
		var err error
		if s.takeover, err = s.policy.Takeover(s.desired, s.live); err != nil {
			return err
		}
	}
	switch {
	case apierrors.IsInvalid(rejection):
		return a.overcome(ctx, s, rejection)
	case rejection != nil:
		return rejection
	case s.takeover != nil || a.Policy.OwnerOf(current) != a.Policy.Owner || before != live.ContentOf(plan.Without(s.result, s.ignored)):
		s.action = Configured
	default:
		a.settle(s, current)
	}
	return nil
}

// fetch reads the live object, and settles the step if a control says to skip it.
func (a *Applier) fetch(ctx context.Context, s *step) (skipped bool, err error) {
	before := s.handle.Latest()
	if s.live, err = a.get(ctx, s.object); err != nil {
		return false, err
	}
	if s.live == nil {
		s.handle.ObserveAbsent(before)
		return false, nil
	}
	if s.policy.Ignored(s.live) || s.policy.CreateOnly(s.desired) {
		a.settle(s, s.live)
		s.verdict.skipped = true
		return true, nil
	}
	if s.healing {
		s.ignored = append(s.ignored, a.Policy.Yielded(s.live)...)
	}
	if app := s.policy.Application; app != nil {
		s.body, err = s.policy.Tailored(s.desired, s.live, s.ignored, app.Options.On(plan.RespectIgnoreDifferences))
		return false, err
	}
	s.body = s.policy.Sparing(s.desired, s.live, s.ignored)
	return false, nil
}

func (a *Applier) needsTakeover(s *step, current *unstructured.Unstructured) bool {
	patch, err := s.policy.Takeover(s.desired, current)
	return patch != nil || err != nil
}

// settle records that current, which may be nil, is the answer to the step's manifest.
func (a *Applier) settle(s *step, current *unstructured.Unstructured) {
	s.action = ""
	s.verdict = verdict{manifest: s.JSON, at: time.Now(), selfDeleting: plan.SelfDeleting(s.desired)}
	if current != nil {
		s.verdict.record = s.handle.Observe(current)
		s.verdict.unlabelled = a.Policy.OwnerOf(current).Name == ""
		s.verdict.needsLive = a.Policy.Application != nil && (s.body != s.desired || a.Policy.NeedsLive(current))
	}
}

// weighDrift describes drift, and cancels a heal that is not wanted or would start a fight.
func (a *Applier) weighDrift(ctx context.Context, s *step) {
	now, earlier := time.Now(), s.verdict
	hold := func(until time.Time) {
		a.settle(s, s.live)
		s.verdict.difference, s.verdict.heldUntil = s.drift, until
	}
	if s.live == nil && plan.SelfDeleting(s.desired) && (s.request.leavesDrift() || (earlier.selfDeleting && earlier.heldUntil.IsZero())) {
		// Putting a finished Job back at once would run it without pause.
		hold(now.Add(s.request.Interval))
		return
	} else if s.live == nil && earlier.selfDeleting {
		return
	}
	s.drift = a.describe(ctx, s, true)
	if s.live != nil && s.drift != nil {
		if owner := a.Policy.OwnerOf(s.live); a.heldByOther(s.live) && a.Claims(ctx, owner, s.ID) {
			s.drift = sharedWith(s.ID, owner)
			hold(time.Time{})
			return
		}
	}
	switch due := s.heals.due(now, s.request.Interval); {
	case s.request.leavesDrift():
		hold(time.Time{})
		s.verdict.unhealed = true
	case now.Before(due):
		if s.drift != nil {
			s.drift.Message = cmp.Or(s.drift.Manager, "something") + " keeps changing it, so it is put back less often"
		}
		hold(due)
	default:
		s.heals.note(now)
	}
}

package apply

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/winchcd/winch/internal/health"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/plan"
)

const stageTimeout = time.Minute

// applyStage validates every object that may have changed, and only then writes.
func (a *Applier) applyStage(ctx context.Context, objects []*object, request Request, report *Report) error {
	var steps []*step
	for _, o := range objects {
		if request.Mode == Observe {
			a.observe(o)
		} else if a.isDue(ctx, o, request) {
			steps = append(steps, &step{object: o, request: &request})
		}
	}
	rejection := each(ctx, a.Concurrency, steps, a.validate)
	steps = slices.DeleteFunc(steps, func(s *step) bool { return s.action == "" })
	if len(steps) == 0 || (rejection != nil && request.Mode == Sync) {
		return rejection
	}

	writing := inventory.Set{}
	var adopting []string
	for _, s := range steps {
		writing[s.ID.Key()] = s.Version
		if s.live != nil && a.heldByOther(s.live) {
			adopting = append(adopting, s.ID.Key())
		}
	}
	if err := request.Record(ctx, writing, adopting); err != nil {
		return fmt.Errorf("recording the inventory: %w", err)
	}
	failures := []error{rejection}
	for _, batch := range runs(steps, func(s *step) any { return s.ID.GroupKind() }) {
		if err := each(ctx, a.Concurrency, batch, a.write); err != nil {
			if failures = append(failures, err); request.Mode == Sync {
				break
			}
		}
	}
	for _, s := range steps {
		switch {
		case s.written && s.drift != nil:
			s.drift.Healed = true
			report.Drift = append(report.Drift, *s.drift)
			fallthrough
		case s.written:
			report.Changes = append(report.Changes, Change{s.ID, s.action})
		}
	}
	return summarize(failures)
}

func (a *Applier) observe(o *object) {
	selfDeleting := o.verdict.selfDeleting
	if !o.sameManifest() {
		desired, err := a.Policy.Desired(o.Manifest)
		selfDeleting = err == nil && plan.SelfDeleting(desired)
	}
	o.verdict = verdict{manifest: o.JSON, observed: true, selfDeleting: selfDeleting}
}

func (a *Applier) heldByOther(live *unstructured.Unstructured) bool {
	owner := a.Policy.OwnerOf(live)
	return owner.Name != "" && owner != a.Policy.Owner
}

func (a *Applier) isDue(ctx context.Context, o *object, request Request) bool {
	v := &o.verdict
	return !o.verified(time.Now(), request.Interval) || (v.unhealed && !request.leavesDrift()) ||
		(v.difference != nil && v.difference.HeldBy.Name != "" && !a.Claims(ctx, v.difference.HeldBy, o.ID))
}

// awaitStage waits until the objects that later stages build on are ready.
func (a *Applier) awaitStage(ctx context.Context, objects []*object) error {
	objects = slices.DeleteFunc(slices.Clone(objects), func(o *object) bool { return o.verdict.skipped || o.verdict.difference != nil || o.awaited })
	if len(objects) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, stageTimeout)
	defer cancel()
	for {
		report, err := a.judge(ctx, objects, false)
		switch {
		case err != nil:
			return err
		case len(report.Unhealthy) == 0:
			for _, o := range objects {
				o.awaited = true
			}
			return nil
		case report.Has(health.Failed):
			return fmt.Errorf("later objects depend on: %s", report)
		}
		select {
		case <-a.live.Changes():
		case <-time.After(time.Second): // For kinds that cannot be watched.
		case <-ctx.Done():
			return fmt.Errorf("timed out waiting for what later objects depend on: %s", report)
		}
	}
}

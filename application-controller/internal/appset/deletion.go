package appset

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	engine "github.com/winchcd/winch/internal/application"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/text"
)

// Finalizes answers for the one finalizer that a set may have. Without it, the garbage collector deletes the Applications.
func (h *handler) Finalizes(finalizer string) bool { return engine.IsResourcesFinalizer(finalizer) }

func (h *handler) Finalize(ctx context.Context, pass *lifecycle.Pass[*applicationSet]) error {
	r := h.begin(pass)
	defer r.end()
	err := r.finalize(ctx)
	if errors.Is(err, errStale) {
		return lifecycle.Wait(meta.ProgressingReason, errors.New("deleting the Applications"), staleRetry)
	}
	return err
}

func (r *run) finalize(ctx context.Context) error {
	if slices.Contains(r.set.Finalizers, metav1.FinalizerOrphanDependents) {
		return nil
	}
	if err := r.findChildren(ctx); err != nil {
		return err
	}
	defer r.listChildren()
	rules, _ := parseRules(r.set, false) // Ignore rules play no part in a deletion.
	if !rules.deletes {
		return r.disown(ctx)
	}
	order, err := parseStrategy(r.set.Spec.Strategy)
	if err != nil {
		return lifecycle.Stall(argov1.InvalidSpecReason, err)
	}
	if !order.reverse || len(r.children) == 0 {
		return nil
	}
	last := lastStep(order, r.children)
	for _, name := range last {
		if app := r.children[name]; !isLeaving(app) {
			if err := r.drop(ctx, rules, app); err != nil {
				return fmt.Errorf("deleting the Application %s: %w", name, err)
			}
		}
	}
	return lifecycle.Wait(meta.ProgressingReason, fmt.Errorf("waiting for the deletion of %s", text.List(last, ", ")), r.engine.Options.RequeueDependency)
}

// lastStep names the Applications to delete next. Those in no step go first, since no other was synced after them.
func lastStep(order strategy, children map[string]*application) []string {
	steps := map[int][]string{}
	for name, app := range children {
		step := order.stepOf(app.Labels)
		if step == noStep {
			step = math.MaxInt
		}
		steps[step] = append(steps[step], name)
	}
	return slices.Sorted(slices.Values(steps[slices.Max(slices.Collect(maps.Keys(steps)))]))
}

// disown keeps the garbage collector from doing what the policy forbids.
func (r *run) disown(ctx context.Context) error {
	for _, live := range slices.Collect(maps.Values(r.children)) {
		freed := live.DeepCopy()
		freed.OwnerReferences = slices.DeleteFunc(freed.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == r.set.UID })
		if err := r.patch(ctx, live, freed); err != nil {
			return fmt.Errorf("releasing the Application %s: %w", live.Name, err)
		}
	}
	return nil
}

package appset

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	engine "github.com/winchcd/winch/internal/application"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/text"
)

// errLeaving means that an Application is made once the one that has its name is gone.
var errLeaving = errors.New("it is being deleted")

// convergence is how far one pass brought the Applications.
type convergence struct {
	// upToDate is true if nothing is left to do that the policy allows, but to wait for a deletion.
	upToDate bool
	// behind names the generated Applications that are not as generated.
	behind  map[string]bool
	waiting string
	failure error
}

// converge creates and updates first, so that what moves between Applications has a new owner before it loses the old one.
// One that cannot be written does not stop the others, but it does stop all deletes: it may be the successor of one of those.
func (r *run) converge(ctx context.Context, rules *rules, world *world) (convergence, error) {
	outcome := convergence{behind: map[string]bool{}}
	var problems, leaving []string
	var reason string
	stale := false
	note := func(name, failedTo string, err error) {
		switch {
		case err == nil:
			return
		case errors.Is(err, errLeaving):
			leaving = append(leaving, name)
		case errors.Is(err, errStale):
			stale = true
		default:
			problems = append(problems, fmt.Sprintf("Application %s: %s", name, err))
			if reason == "" {
				reason = failedTo
			}
		}
		outcome.behind[name] = true
	}

	unwanted := maps.Clone(r.children)
	for i := range r.yield.applications {
		generated := &r.yield.applications[i]
		if delete(unwanted, generated.Name); r.children[generated.Name] == nil {
			note(generated.Name, createErrorReason, r.gain(ctx, rules, generated))
		} else {
			note(generated.Name, updateErrorReason, r.update(ctx, rules, r.children[generated.Name], generated))
		}
	}
	maps.DeleteFunc(unwanted, func(_ string, app *application) bool { return !rules.deletes || isLeaving(app) })
	held := len(unwanted) > 0 && (stale || len(problems) > 0 || world.looking() || world.doubt() != nil)
	var awaited string
	if len(unwanted) == 0 {
		r.deleting = doubt{}
	} else if !held {
		var err error
		if awaited, err = r.awaitCommit(ctx, world, slices.Sorted(maps.Keys(unwanted))); err != nil {
			return outcome, err
		}
		held = awaited != ""
	}
	if !held {
		for _, name := range slices.Sorted(maps.Keys(unwanted)) {
			note(name, deleteErrorReason, r.drop(ctx, rules, unwanted[name]))
		}
	}

	if stale && len(problems) == 0 {
		return outcome, errStale
	}
	outcome.upToDate = len(problems) == 0 && !held
	switch {
	case len(problems) > 0:
		outcome.failure = lifecycle.Fail(reason, errors.New(text.List(problems, "; ")))
	case len(leaving) > 0:
		outcome.waiting = "Waiting for the deletion of " + text.List(leaving, ", ") + ", to be made again"
	case awaited != "":
		outcome.waiting = fmt.Sprintf("Before deleting %s, waiting for %s", text.List(slices.Sorted(maps.Keys(unwanted)), ", "), awaited)
		r.lookAgain(r.engine.Options.RequeueDependency)
	case world.looking():
		outcome.waiting = "Waiting for the sources to be refreshed"
	}
	return outcome, nil
}

// gain creates an Application, or adopts the one that has its name.
func (r *run) gain(ctx context.Context, rules *rules, generated *application) error {
	r.follow(applicationTopic(types.NamespacedName{Namespace: r.set.Namespace, Name: generated.Name}))
	live, err := r.find(ctx, r.engine.GetCache(), generated.Name)
	if err != nil {
		return err
	}
	if live == nil {
		if err := r.confirm(ctx); err != nil {
			return err
		}
		if err := r.create(ctx, rules.fresh(generated)); err != nil {
			return err
		}
		r.news = append(r.news, "Application/"+generated.Name+" created")
		return nil
	}
	switch owner := metav1.GetControllerOf(live); {
	case isLeaving(live):
		return errLeaving
	case owner != nil && owner.UID == r.set.UID:
		return errStale
	case owner != nil && owner.Name == r.set.Name && owner.Kind == argov1.ApplicationSetKind:
		return errors.New("it belongs to an earlier ApplicationSet of this name")
	case owner != nil:
		return fmt.Errorf("it belongs to the %s %s", owner.Kind, owner.Name)
	case !rules.updates:
		return nil
	case live.Spec.ProjectName() != generated.Spec.ProjectName():
		// A name may come from a branch or a folder, which people outside that project can choose.
		return fmt.Errorf("it exists in the project %s, and is adopted only into the same one, not %s", live.Spec.ProjectName(), generated.Spec.ProjectName())
	}
	if err := r.confirm(ctx); err != nil {
		return err
	}
	return r.update(ctx, rules, live, generated)
}

func (r *run) update(ctx context.Context, rules *rules, live, generated *application) error {
	if isLeaving(live) {
		return errLeaving
	}
	if checked := r.yield.inStep[live.Name]; !rules.updates || (checked != nil && rules.stillInStep(checked, live)) {
		return nil
	}
	revised, changed, err := rules.revised(live, generated)
	if err != nil {
		return err
	}
	if !changed {
		r.yield.inStep[live.Name] = &application{ObjectMeta: live.ObjectMeta}
		return nil
	}
	if err := r.patch(ctx, live, revised); err != nil {
		return err
	}
	r.news = append(r.news, "Application/"+live.Name+" configured")
	return nil
}

// drop deletes an Application that is no longer generated.
func (r *run) drop(ctx context.Context, rules *rules, live *application) error {
	if err := r.confirm(ctx); err != nil {
		return err
	}
	// The policy may be newer than the last update that this one got.
	if rules.sparesObjects() && slices.ContainsFunc(live.Finalizers, engine.IsResourcesFinalizer) {
		spared := live.DeepCopy()
		spared.Finalizers = slices.DeleteFunc(spared.Finalizers, engine.IsResourcesFinalizer)
		if err := r.patch(ctx, live, spared); err != nil {
			return err
		}
		live = spared
	}
	return r.remove(ctx, live)
}

package appset

import (
	"context"
	"maps"
	"time"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/lifecycle"
)

// failureLife keeps the news of a set's Applications from running a failing template again and again.
const failureLife = 10 * time.Second

// yield is what the generators made of one spec, and the answers that they were given.
type yield struct {
	generation int64
	asked      map[string]answer

	applications []application
	err          error
	// due is when they are run again although nothing has changed, or zero.
	due time.Time
	// inStep has the Applications as they were when last found to need no change.
	inStep map[string]*application
}

// generate brings r.yield up to date. The generators run only if the spec or one of their answers has changed.
func (r *run) generate(ctx context.Context, world *world) error {
	last := r.yield
	expired := last != nil && !last.due.IsZero() && time.Now().After(last.due)
	if last == nil || expired || last.generation != r.set.Generation || r.pass.FromScratch || world.fresh || !world.answersAlike(ctx, last.asked) {
		clear(world.asked)
		result, err := r.options.generation.Applications(ctx, r.engine.Renderer, r.set, world)
		r.yield = &yield{
			generation: r.set.Generation, asked: maps.Clone(world.asked),
			applications: result.Applications, err: err, inStep: map[string]*application{},
		}
		switch {
		case err != nil && !lifecycle.AsFailure(err).Stalled:
			r.yield.due = time.Now().Add(failureLife)
		case err == nil && result.RequeueAfter > 0:
			r.yield.due = time.Now().Add(result.RequeueAfter)
		}
	}
	if r.yield.err == nil && !r.yield.due.IsZero() {
		r.lookAgain(time.Until(r.yield.due))
	}
	// A listing grows old whether or not something else ran the generators meanwhile.
	if due := r.pulls.Due(r.key); !due.IsZero() {
		r.lookAgain(time.Until(due))
	}
	return r.yield.err
}

// beginRefresh reports whether this pass is the first of a refresh.
func (r *run) beginRefresh() bool {
	_, annotated := r.set.Annotations[argov1.ApplicationSetRefreshAnnotation]
	begins := r.pass.Requested || (annotated && r.refreshing.IsZero())
	if begins {
		r.refreshing = r.pass.Started
	}
	return begins
}

// endRefresh removes the request once every source has been looked at, well or badly.
func (r *run) endRefresh(world *world) {
	if world.looking() {
		r.lookAgain(r.engine.Options.RequeueDependency)
		return
	}
	r.refreshing = time.Time{}
	if _, annotated := r.set.Annotations[argov1.ApplicationSetRefreshAnnotation]; annotated {
		r.pass.Afterwards(func(set *applicationSet) { delete(set.Annotations, argov1.ApplicationSetRefreshAnnotation) })
	}
}

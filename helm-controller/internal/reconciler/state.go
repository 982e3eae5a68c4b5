package reconciler

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/winchcd/winch/internal/delivery"
	"github.com/winchcd/winch/internal/helm/template"
)

// state is what is remembered about a HelmRelease between passes. All of it
// can be lost at any moment: Helm's storage says what became of an action.
type state struct {
	uid types.UID
	// seen is when this process first had a pass.
	seen   time.Time
	target *target
	driver delivery.Driver
	// operation is the action that is running, or whose result is not in status yet.
	operation *operation
	// distrusted is true from a pass from scratch until the target is free to forget what it knows.
	distrusted bool
	// forced is true from a request to force a release until the release begins.
	forced bool

	// chart is what the artifact with the digest chartOf holds.
	chart   template.Identity
	chartOf string
	// preview is the render of what a gate holds back.
	preview *delivery.Render
	// previewErr is why the digest previewOf could not be rendered at previewAt.
	previewOf  string
	previewAt  time.Time
	previewErr error

	setback setback
}

// setback keeps an action that failed from being repeated at every wake-up.
type setback struct {
	// err is set if the action failed before it touched the release.
	err   error
	pause time.Duration
	until time.Time
	// deleting is true if the action was the uninstall of a deleted HelmRelease.
	deleting bool
}

func (r *reconciler) stateOf(hr *helmRelease) *state {
	key := keyOf(hr)
	r.mu.Lock()
	s := r.states[key]
	r.mu.Unlock()
	if s != nil && s.uid == hr.UID {
		return s
	}
	r.drop(key)
	s = &state{uid: hr.UID, seen: time.Now()}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.states[key] = s
	return s
}

// Forget implements lifecycle.Handler. Suspending lets an action run to its end.
func (r *reconciler) Forget(key types.NamespacedName) {
	r.StopWaking(key)
	hr := new(helmRelease)
	if err := r.GetCache().Get(r.lifetime, key, hr); err == nil && r.Owns(hr) && hr.Spec.Suspend && hr.DeletionTimestamp.IsZero() {
		if s := r.stateOf(hr); s.operation != nil {
			return
		}
	}
	r.drop(key)
}

func (r *reconciler) drop(key types.NamespacedName) {
	r.mu.Lock()
	s := r.states[key]
	delete(r.states, key)
	r.mu.Unlock()
	if s == nil {
		return
	}
	if op := s.operation; op != nil {
		op.cancel(errAbandoned)
		<-op.done
	}
	s.target.close()
}

// awaitActions gives the actions that a shutdown has cancelled time to record that in Helm's storage.
func (r *reconciler) awaitActions(ctx context.Context) error {
	<-ctx.Done()
	r.running.Wait()
	return nil
}

package reconciler

import (
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/applier"
	"github.com/winchcd/winch/internal/delivery"
	"github.com/winchcd/winch/internal/health"
	spec "github.com/winchcd/winch/internal/kustomization"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/plan"
	"github.com/winchcd/winch/internal/window"
)

// state is what is remembered about a Kustomization between passes. All of it
// can be lost at any moment, at the price of one pass from scratch.
type state struct {
	rules  rules
	target *target
	driver delivery.Driver
	// head is the last render of the newest revision, and renderKeys are all that the renderer remembers.
	head       *delivery.Render
	renderKeys map[string]bool
	// deletionSeen is when this process learnt of the deletion.
	deletionSeen time.Time

	turn applier.Turn
	// news is true from a write or a request until the success that follows it is announced.
	news bool

	// awaited is set outside the Kustomization's own passes, by a dependant.
	awaited atomic.Bool
}

// rules are the parts of one generation's spec that need compiling.
type rules struct {
	generation int64
	judge      *health.Judge
	policy     plan.Policy
	windows    window.Schedule
}

func compile(k *kustomization) (rules, error) {
	compiled := rules{generation: k.Generation}
	var err error
	if compiled.judge, err = health.NewJudge(k.Spec.HealthCheckExprs); err != nil {
		return rules{}, lifecycle.Stall(meta.InvalidCELExpressionReason, err)
	}
	if compiled.policy, err = spec.Policy(k); err != nil {
		return rules{}, lifecycle.Stall(kustomizev1.ReconciliationFailedReason, err)
	}
	if k.Spec.Sync != nil {
		if compiled.windows, err = window.Parse(k.Spec.Sync.Windows); err != nil {
			return rules{}, lifecycle.Stall(meta.InvalidWindowReason, err)
		}
	}
	if _, err := applier.CompileReadyExprs(k.Spec.DependsOn); err != nil {
		return rules{}, err
	}
	return compiled, nil
}

func (r *reconciler) stateOf(key types.NamespacedName) *state {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.states[key] == nil {
		r.states[key] = &state{renderKeys: map[string]bool{}}
	}
	return r.states[key]
}

// peek returns a Kustomization's state, or nil if this process has none.
func (r *reconciler) peek(key types.NamespacedName) *state {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.states[key]
}

// Forget implements lifecycle.Handler.
func (r *reconciler) Forget(key types.NamespacedName) {
	r.mu.Lock()
	s := r.states[key]
	delete(r.states, key)
	r.watchingNeighbours.Remove(key)
	r.mu.Unlock()
	r.StopWaking(key)
	if s != nil {
		s.target.close()
		r.forgetRenders(s)
	}
}

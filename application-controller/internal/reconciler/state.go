package reconciler

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/applier"
	"github.com/winchcd/winch/internal/delivery"
)

// state is what is remembered about an Application between passes. All of it
// can be lost at any moment, at the price of one pass from scratch.
type state struct {
	connection *connection
	target     *target
	driver     delivery.Driver
	turn       applier.Turn
	// head is the last render of the newest revision, and renderKeys are all that the renderer remembers.
	head       *delivery.Render
	renderKeys map[string]bool
	// charts are the dependencies that the last render used.
	charts []argov1.ChartDependency
	// reads is guarded by the reconciler's lock.
	reads []argov1.SourceReference
	// seen is when this process first had a pass, and refresh the look at the sources that is under way.
	seen    time.Time
	refresh refresh
	// news is true from a write or a request until the success that follows it is announced.
	news bool
}

func (r *reconciler) stateOf(key types.NamespacedName) *state {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.states[key] == nil {
		r.states[key] = &state{renderKeys: map[string]bool{}, seen: time.Now()}
	}
	return r.states[key]
}

// Forget implements lifecycle.Handler.
func (r *reconciler) Forget(key types.NamespacedName) {
	s := r.stateOf(key)
	r.follow(key, s, nil)
	r.watchingNeighbours.Remove(key)
	r.mu.Lock()
	delete(r.states, key)
	r.mu.Unlock()
	s.disconnect()
	r.forgetRenders(s)
}

func (r *reconciler) forgetRenders(s *state) {
	for key := range s.renderKeys {
		r.renderer.Forget(key)
	}
	clear(s.renderKeys)
	s.head = nil
}

// follow has an Application woken by these sources, and no others.
func (r *reconciler) follow(key types.NamespacedName, s *state, sources []argov1.SourceReference) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, source := range s.reads {
		if delete(r.readers[source], key); len(r.readers[source]) == 0 {
			delete(r.readers, source)
		}
	}
	s.reads = slices.Clone(sources)
	for _, source := range sources {
		if r.readers[source] == nil {
			r.readers[source] = map[types.NamespacedName]bool{}
		}
		r.readers[source][key] = true
	}
}

func (r *reconciler) sourceChanged(source argov1.SourceReference) {
	if source == (argov1.SourceReference{}) {
		r.wakeAll()
		return
	}
	r.mu.Lock()
	keys := slices.Collect(maps.Keys(r.readers[source]))
	r.mu.Unlock()
	for _, key := range keys {
		r.controller.Wake(key)
	}
}

// wakeAll costs no request for those that find nothing changed.
func (r *reconciler) wakeAll() {
	r.mu.Lock()
	keys := slices.Collect(maps.Keys(r.states))
	r.mu.Unlock()
	for _, key := range keys {
		r.controller.Wake(key)
	}
}

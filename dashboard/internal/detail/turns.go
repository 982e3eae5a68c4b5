package detail

import (
	"context"
	"sync"
)

const (
	// mostRenders bounds the previews that are under way, each of which holds a whole render in memory.
	mostRenders = 4
	// mostRendersEach keeps one namespace's slow chart, or stalling cluster, from holding them all.
	mostRendersEach = 2
)

// turns shares the renders among namespaces.
type turns struct {
	all chan struct{}

	mu sync.Mutex
	// shares has a namespace only while a call holds or awaits one of its turns.
	shares map[string]*share
}

type share struct {
	held    chan struct{}
	callers int
}

func newTurns() *turns {
	return &turns{all: make(chan struct{}, mostRenders), shares: map[string]*share{}}
}

// take waits for one of the namespace's turns first, so that its queue holds up no other.
func (t *turns) take(ctx context.Context, namespace string) (release func(), _ error) {
	own, leave := t.join(namespace)
	select {
	case own.held <- struct{}{}:
		select {
		case t.all <- struct{}{}:
			return func() { <-t.all; <-own.held; leave() }, nil
		case <-ctx.Done():
			<-own.held
		}
	case <-ctx.Done():
	}
	leave()
	return nil, context.Cause(ctx)
}

func (t *turns) join(namespace string) (_ *share, leave func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	own := t.shares[namespace]
	if own == nil {
		own = &share{held: make(chan struct{}, mostRendersEach)}
		t.shares[namespace] = own
	}
	own.callers++
	return own, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if own.callers--; own.callers == 0 {
			delete(t.shares, namespace)
		}
	}
}

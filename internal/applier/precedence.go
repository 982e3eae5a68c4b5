package applier

import (
	"sync"
	"time"
)

const (
	// patience is how long a revision that changes nothing may go unreported for others' sake.
	patience     = 2 * time.Second
	postponement = 25 * time.Millisecond
)

// Turn puts an applier's passes that only record a revision behind those that change a cluster. The zero value is ready.
type Turn struct {
	// postponed is the revision whose recording was put off, and since when.
	postponed      string
	postponedSince time.Time
	// recordOnly is the last revision that was found to leave the render as it was.
	recordOnly string
}

// Precedence counts the passes under way that may change a cluster.
type Precedence struct {
	mu       sync.Mutex
	changing int
	// parked resumes those that gave way to them.
	parked map[*Turn]func()
}

// Enter counts a pass until leave is called, which may be done twice.
func (p *Precedence) Enter(turn *Turn, revision string) (leave func()) {
	if turn.recordOnly == revision {
		return func() {}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.changing++
	return sync.OnceFunc(p.leave)
}

func (p *Precedence) leave() {
	var parked map[*Turn]func()
	p.mu.Lock()
	if p.changing--; p.changing == 0 {
		parked, p.parked = p.parked, nil
	}
	p.mu.Unlock()
	for _, resume := range parked {
		resume()
	}
}

// Patience returns how much longer the recording of a revision may be put off.
func (t *Turn) Patience(revision string) time.Duration {
	if t.postponed != revision {
		t.postponed, t.postponedSince = revision, time.Now()
	}
	return patience - time.Since(t.postponedSince)
}

// GiveWay returns how long to put off a pass that only records a revision, unless resume is called sooner.
// It gives way at least once, since the others may still be in the queue, unless someone awaits it.
func (p *Precedence) GiveWay(turn *Turn, revision string, awaited bool, resume func()) time.Duration {
	left, first := turn.Patience(revision), turn.recordOnly != revision
	turn.recordOnly = revision
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.parked, turn)
	switch {
	case awaited || left <= 0:
		return 0
	case p.changing > 0:
		if p.parked == nil {
			p.parked = map[*Turn]func(){}
		}
		p.parked[turn] = resume
		return left
	case first:
		return min(left, postponement)
	}
	return 0
}

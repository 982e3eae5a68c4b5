package main

import (
	"net/http"
	"sync/atomic"
)

// gate stands in front of a server, and can hold its requests unanswered.
type gate struct{ stall atomic.Pointer[stall] }

type stall struct {
	held  atomic.Int64
	ended chan struct{}
	// cut breaks the held requests' connections at the end, where they would be answered late.
	cut bool
}

func (g *gate) serve(w http.ResponseWriter, r *http.Request, next http.Handler) {
	if s := g.stall.Load(); s != nil {
		s.held.Add(1)
		select {
		case <-s.ended:
		case <-r.Context().Done():
			return
		}
		if s.cut {
			panic(http.ErrAbortHandler)
		}
	}
	next.ServeHTTP(w, r)
}

func (g *gate) shut(cut bool) *stall {
	s := &stall{ended: make(chan struct{}), cut: cut}
	g.stall.Store(s)
	return s
}

func (g *gate) open() { close(g.stall.Swap(nil).ended) }

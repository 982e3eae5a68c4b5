package main

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
)

// alertSink is the address of a generic Provider, which is sent each event whole.
type alertSink struct {
	mu     sync.Mutex
	bodies bytes.Buffer
}

func (s *alertSink) start() (url string, stop func()) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // What a killed sender got out counts too.
		s.mu.Lock()
		defer s.mu.Unlock()
		s.bodies.Write(append(body, '\n'))
	}))
	return server.URL, server.Close
}

func (s *alertSink) text() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bodies.String()
}

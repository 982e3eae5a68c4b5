package manager

import (
	"net/http"
	"net/http/pprof"
)

// profileHandlers serves only what holds no values: not the command line, and not a trace.
func (o *Options) profileHandlers() map[string]http.Handler {
	if !o.profiling {
		return nil
	}
	return map[string]http.Handler{
		"/debug/pprof/profile":   http.HandlerFunc(pprof.Profile),
		"/debug/pprof/heap":      pprof.Handler("heap"),
		"/debug/pprof/goroutine": pprof.Handler("goroutine"),
	}
}

// Package detail reads what lies behind one application: its objects, their logs, and its diff.
//
// A user sees either what their own rights show, or what the application's own account would: see scope.
// Whatever is said of its objects passes through a veil, which hides its secret values.
package detail

import (
	"cmp"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	pb "github.com/winchcd/winch/dashboard/api/v1"
	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/render"
)

// mostWatchesInAll bounds the watches of all who are looking. Past it, kinds are polled.
const mostWatchesInAll = 2000

// Subject is an application that a user may read.
type Subject struct {
	// Object was read just now.
	Object *unstructured.Unstructured
	// Viewer acts as the user.
	Viewer *rest.Config
	// Own is the dashboard's, if the user holds the verb that lends them the application's own view. Otherwise it is nil.
	Own *rest.Config
}

// View is an application at one moment.
type View struct {
	Object   *unstructured.Unstructured
	Causes   []*pb.Cause
	Nodes    []*pb.Node
	Warnings []string
}

// Reader is safe for concurrent use. Its errors are *connect.Error, or the API server's, and hold no secret value.
type Reader struct {
	options  Options
	renderer *render.Renderer
	// artifacts serves only what is downloaded with the dashboard's own rights.
	artifacts func() (*artifact.Store, error)
	renders   *turns
	watches   chan struct{}
}

// New makes no request.
func New(options Options) *Reader {
	options.RenderTimeout = cmp.Or(max(options.RenderTimeout, 0), defaultRenderTimeout)
	return &Reader{
		options: options, renderer: render.New(options.Render),
		artifacts: sync.OnceValues(func() (*artifact.Store, error) { return artifact.NewStore(options.Artifacts) }),
		renders:   newTurns(), watches: make(chan struct{}, mostWatchesInAll),
	}
}

// Close stops the render workers.
func (r *Reader) Close() {
	r.renderer.Close()
	if store, err := r.artifacts(); err == nil {
		store.Close()
	}
}

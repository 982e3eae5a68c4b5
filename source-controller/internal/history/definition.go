package history

import (
	"context"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"

	"github.com/winchcd/winch/internal/stream"
)

var definitions = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// definition watches for the CRD of a kind that is not installed, so that its absence costs no requests.
type definition struct {
	stream       *stream.Stream
	listed, seen atomic.Bool
	// arrived has a value once the CRD was seen.
	arrived chan struct{}
}

func awaitDefinition(ctx context.Context, api metadata.ResourceInterface, name string) *definition {
	d := &definition{arrived: make(chan struct{}, 1)}
	d.stream = stream.Start(ctx, stream.Config{
		Cluster: "local", Resource: definitions.Resource, FieldSelector: "metadata.name=" + name, ListFirst: true,
		List: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return api.List(ctx, options)
		},
		Watch: api.Watch,
		Changed: func(_ metav1.Object, gone bool) {
			d.seen.Store(!gone)
			signal(d.arrived)
		},
		RelistStarted: func() {
			d.listed.Store(false)
			d.seen.Store(false)
		},
		Relisted:   func(string) { d.listed.Store(true) },
		ErrChanged: func() {},
	})
	return d
}

// missing is false unless the watch vouches for it. d may be nil.
func (d *definition) missing() bool {
	return d != nil && d.listed.Load() && !d.seen.Load() && d.stream.Err() == nil
}

func signal(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

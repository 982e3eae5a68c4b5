// Package apprender renders an Application's sources as Argo CD would, for its controller and for previews.
package apprender

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/plan"
	"github.com/winchcd/winch/internal/redact"
	"github.com/winchcd/winch/internal/render"
)

// Request says what to render.
type Request struct {
	// App gives the name, the project and the destination's namespace. Its own sources are not read.
	App              *argov1.Application
	ControlNamespace string
	// Inputs are the sources, with an artifact for each, and the dependencies that were fetched for charts.
	Inputs argov1.Inputs
	// Open is called only for an artifact that is needed. Its error is passed on wrapped.
	Open func(context.Context, meta.ArtifactReference) (*artifact.Artifact, error)
	// Cluster is the destination, whose version and APIs templates see. It is asked only for a chart
	// or a $KUBE_ variable. If it is nil, Kubernetes' own APIs are assumed.
	Cluster *cluster.Cluster
	// Salt goes into the digest.
	Salt string
}

// Result is a finished render. It is shared with later results for the same key, and must not be changed.
type Result struct {
	// Manifests have the destination's namespace in their ID where they named none, and Helm's hooks in Argo CD's terms.
	Manifests []plan.Manifest
	// Digest identifies the manifests. Every process computes the same one, so a chart
	// with random output counts by what it was made from.
	Digest  string
	Secrets *redact.Values
	// Types has one entry for each source. It is "" for one that is only referred to.
	Types []argov1.SourceType
	// Repeated lists the objects that were rendered more than once, of which the last was kept.
	Repeated []inventory.ID
	// Charts lists the entries of Inputs.Charts that were used.
	Charts  []argov1.ChartDependency
	Summary argov1.Summary
}

// MissingChartsError lists dependencies that are neither in their chart nor in Inputs.Charts.
type MissingChartsError struct{ Charts []argov1.ChartDependency }

func (e *MissingChartsError) Error() string {
	return fmt.Sprintf("%d of the chart's dependencies have not been fetched", len(e.Charts))
}

// Renderer renders for any number of Applications at once.
type Renderer struct {
	engine *render.Renderer

	mu   sync.Mutex
	last map[string]record
}

// record is a consumer's last render. What it refers to is never changed.
type record struct {
	// parts has an entry for each source. One that failed keeps its last good render, if any.
	parts []*part
	// result is nil unless it was made from those parts and that salt.
	result *Result
	salt   string
}

// New returns a Renderer that works in the given one's processes.
func New(renderer *render.Renderer) *Renderer {
	return &Renderer{engine: renderer, last: map[string]record{}}
}

// Render returns the objects for the consumer named by key, within ctx's deadline. It reuses that consumer's
// last render while all that it read is unchanged. Its errors hold no secret values, and what Winch does not
// implement is a lifecycle.Unsupported.
func (r *Renderer) Render(ctx context.Context, key string, request Request) (*Result, error) {
	p := &pass{Request: request, engine: r.engine}
	defer p.release()
	if err := p.check(); err != nil {
		return nil, err
	}
	r.mu.Lock()
	last := r.last[key]
	r.mu.Unlock()

	next := record{parts: make([]*part, len(request.Inputs.Sources)), salt: request.Salt}
	copy(next.parts, last.parts)
	err := p.renderParts(ctx, next.parts)
	switch {
	case err != nil:
	case last.result != nil && last.salt == next.salt && slices.EqualFunc(last.parts, next.parts, sameOutput):
		next.result = last.result
	default:
		next.result = combine(next.parts, request.Salt)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.last[key] = next
	return next.result, err
}

func sameOutput(a, b *part) bool { return a.output == b.output }

// renderParts brings each source's part up to date.
func (p *pass) renderParts(ctx context.Context, parts []*part) error {
	_, maxObjects := p.engine.Limits()
	var missing []argov1.ChartDependency
	objects := 0
	for i, last := range parts {
		next, err := p.source(i).reuseOrRender(ctx, last)
		if lacking, ok := errors.AsType[*MissingChartsError](err); ok {
			// The other sources are still read, so that everything is fetched in one go.
			missing = appendNew(missing, lacking.Charts...)
			continue
		} else if err != nil {
			return secretsOf(parts).Error(err)
		}
		parts[i] = next
		if objects += len(next.manifests); objects > maxObjects {
			return fmt.Errorf("the sources have more than the limit of %d objects (--max-objects)", maxObjects)
		}
	}
	if len(missing) > 0 {
		return &MissingChartsError{Charts: missing}
	}
	return nil
}

// Forget drops a consumer's last render, so that its next starts from scratch.
func (r *Renderer) Forget(key string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.last, key)
}

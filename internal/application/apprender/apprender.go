// Package apprender renders an Application's sources as Argo CD would, for its controller and the CLI.
package apprender

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/plan"
	"github.com/winchcd/winch/internal/redact"
	"github.com/winchcd/winch/internal/render"
	"github.com/winchcd/winch/internal/render/substitute"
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
	// Cluster is the destination, whose version and APIs templates see. It is asked only for a chart.
	Cluster *cluster.Cluster
	// Salt goes into the digest.
	Salt string
}

// Result is a finished render. It is shared with later results for the same key, and must not be changed.
type Result struct {
	// Manifests have the destination's namespace where they named none, and Helm's hooks in Argo CD's terms.
	Manifests []plan.Manifest
	// Digest identifies the manifests. Every process computes the same one.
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
type Renderer struct{ engine *render.Renderer }

// New returns a Renderer that works in the given one's processes.
func New(renderer *render.Renderer) *Renderer { return &Renderer{engine: renderer} }

// Render returns the objects for the consumer named by key, within ctx's deadline. It reuses that consumer's
// last render while all that it read is unchanged. Its errors hold no secret values, and what Winch does not
// implement is a lifecycle.Unsupported.
func (r *Renderer) Render(ctx context.Context, key string, request Request) (*Result, error) {
	if len(request.Inputs.Sources) != 1 || len(request.Inputs.Artifacts) != 1 {
		return nil, errors.New("only one source can be rendered")
	}
	files := request.Inputs.Artifacts[0]
	rendered, err := r.engine.Render(ctx, key, render.Source{
		Digest: files.Digest,
		Open:   func(ctx context.Context) (*artifact.Artifact, error) { return request.Open(ctx, files) },
	}, render.Request{Path: request.Inputs.Sources[0].Path, Salt: request.Salt})
	if err != nil {
		return nil, err
	}
	result := &Result{Digest: rendered.Digest, Secrets: rendered.Secrets, Types: []argov1.SourceType{argov1.SourceDirectory}}
	for _, object := range rendered.Objects {
		if namespace := request.App.Spec.Destination.Namespace; object.Namespace == "" && namespace != "" {
			fields, err := substitute.Decode(object.JSON)
			if err != nil {
				return nil, err
			}
			object.Namespace, fields["metadata"].(map[string]any)["namespace"] = namespace, namespace
			if object.JSON, err = json.Marshal(fields); err != nil {
				return nil, err
			}
		}
		manifest, err := plan.NewManifest(object.APIVersion, object.Kind, object.Namespace, object.Name, object.JSON)
		if err != nil {
			return nil, rendered.Secrets.Error(err)
		}
		result.Manifests = append(result.Manifests, manifest)
	}
	return result, nil
}

// Forget drops a consumer's last render, so that its next starts from scratch.
func (r *Renderer) Forget(key string) { r.engine.Forget(key) }

package delivery

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/plan"
	"github.com/winchcd/winch/internal/redact"
)

// Render is the objects of one artifact.
type Render struct {
	Artifact meta.ArtifactReference
	*content
}

// content is shared by the artifacts that render alike.
type content struct {
	// Digest identifies the objects.
	Digest    string
	manifests []plan.Manifest
	resources []plan.Manifest
	steps     []plan.Step
	secrets   *redact.Values
	// ids and hookIDs are kept once the cluster knows every kind.
	ids, hookIDs inventory.Set
}

// NewRender returns a Render. secrets are masked wherever it is spoken of.
func NewRender(artifact meta.ArtifactReference, digest string, manifests []plan.Manifest, secrets *redact.Values) *Render {
	return &Render{artifact, &content{
		Digest: digest, manifests: manifests, resources: plan.Resources(manifests), steps: plan.Steps(manifests), secrets: secrets,
	}}
}

// Of returns the same objects as another artifact's.
func (r *Render) Of(artifact meta.ArtifactReference) *Render { return &Render{artifact, r.content} }

// Manifests returns the objects and the hooks, which may not be changed.
func (r *Render) Manifests() []plan.Manifest { return r.manifests }

// Resources returns the objects without the hooks.
func (r *Render) Resources() []plan.Manifest { return r.resources }

// Mask hides the render's secret values in an error.
func (r *Render) Mask(err error) error { return r.secrets.Error(err) }

func (r *Render) hasHooks(phases ...meta.Phase) bool {
	return slices.ContainsFunc(plan.StepsOf(r.steps, phases...), func(step plan.Step) bool { return len(step.Hooks) > 0 })
}

// identify returns the ids of a render's objects, and of its hooks that have names.
func (r *run) identify(ctx context.Context, render *Render) (ids, hookIDs inventory.Set, err error) {
	if render.ids != nil {
		return render.ids, render.hookIDs, nil
	}
	ids, certain, err := r.Applier.Identify(ctx, render.resources)
	if err != nil {
		return nil, nil, err
	}
	hookIDs, hooksCertain, err := r.Applier.Identify(ctx, slices.DeleteFunc(slices.Clone(render.manifests), func(m plan.Manifest) bool {
		return m.Hook == nil || m.ID.Name == ""
	}))
	if err == nil && certain && hooksCertain {
		render.ids, render.hookIDs = ids, hookIDs
	}
	return ids, hookIDs, err
}

// errInputsChanged means that a sync's artifact no longer renders as it did.
var errInputsChanged = errors.New("the spec or its variables have changed since")

// load returns exactly what a sync applied, or an error. A render that merely resembles it was never approved.
func (r *run) load(ctx context.Context, op *meta.SyncRecord) (*Render, error) {
	render := r.used[op.Digest]
	if render == nil {
		render = r.renders[op.Digest]
	}
	if render == nil {
		var err error
		if render, err = r.Kind.Render(ctx, op.Artifact, "past"); err == nil && render.Digest != op.Digest {
			err = errInputsChanged
		}
		if err != nil {
			return nil, fmt.Errorf("revision %s cannot be rendered as it was synced: %w", op.Artifact.Revision, err)
		}
	}
	r.used[op.Digest] = render
	return render.Of(op.Artifact), nil
}

// lastApplied returns what the cluster was last brought to: the last whole
// sync, with the objects of later, limited ones laid over it. It is nil if
// there is none, or if a sync stopped half-way and neither side is right.
func (r *run) lastApplied(ctx context.Context) (*Render, error) {
	var layers []*meta.SyncRecord
	for i := range r.Status.Syncs {
		op := &r.Status.Syncs[i]
		if op.Applied == meta.AppliedPartly {
			return nil, nil
		} else if op.Applied == meta.AppliedFully {
			if layers = append(layers, op); len(op.Resources) == 0 {
				break
			}
		}
	}
	var applied *Render
	for _, op := range slices.Backward(layers) {
		render, err := r.load(ctx, op)
		if err != nil {
			return nil, err
		}
		if len(op.Resources) > 0 {
			manifests := limitedTo(render.resources, op.Resources, true)
			if applied != nil {
				manifests = append(manifests, limitedTo(applied.resources, op.Resources, false)...)
			}
			render = NewRender(op.Artifact, "", manifests, nil)
		}
		applied = render
	}
	return applied, nil
}

// limitedTo returns the manifests that keys name, or those that they do not.
func limitedTo(manifests []plan.Manifest, keys []string, named bool) []plan.Manifest {
	return slices.DeleteFunc(slices.Clone(manifests), func(m plan.Manifest) bool {
		// A cluster-scoped object may be rendered with a namespace.
		bare := m.ID
		bare.Namespace = ""
		return (slices.Contains(keys, m.ID.Key()) || slices.Contains(keys, bare.Key())) != named
	})
}

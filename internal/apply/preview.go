package apply

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/plan"
)

// PreviewRequest is one call of Preview.
type PreviewRequest struct {
	// Manifests is a whole render. Its hooks are left out.
	Manifests []plan.Manifest
	// Inventory is what the owner has now. With Prune, what the render lacks is listed as pruned.
	Inventory inventory.Set
	Prune     bool
	Force     bool
	// Confirmed says that the sync would confirm the deletions that ask for it.
	Confirmed bool
	// Healing says that the render was applied before, so fields that a heal leaves to others do not differ.
	Healing bool
	// Detail asks for the objects themselves, and reads those that would be pruned.
	Detail bool
	// Interval is how often objects that cannot be watched are compared again.
	Interval time.Duration
}

// Preview says what a sync would create, update and prune, in that order. It writes nothing.
func (a *Applier) Preview(ctx context.Context, request PreviewRequest) ([]Difference, error) {
	resources := plan.Resources(request.Manifests)
	coming := arrivals(resources)
	if namespace := a.Policy.CreatedNamespace(); namespace != "" {
		coming[namespace] = true
	}
	settings := &Request{Mode: preview, Force: request.Force, Interval: request.Interval}
	previews, wanted := map[inventory.ID]*object{}, inventory.Set{}
	var differences []Difference
	var steps []*step
	for _, manifest := range resources {
		o, err := a.locate(ctx, manifest, a.previews, false)
		if ctx.Err() != nil {
			return nil, errors.Join(err, context.Cause(ctx))
		} else if err != nil {
			wanted[manifest.ID.Key()] = manifest.Version
			differences = append(differences, a.unplaced(manifest, err, coming))
			continue
		}
		previews[o.ID], wanted[o.ID.Key()] = o, o.Version
		a.borrowVerdict(o)
		if request.Detail || !o.verified(time.Now(), request.Interval) {
			steps = append(steps, &step{object: o, request: settings, healing: request.Healing})
		}
	}
	a.previews = previews
	err := each(ctx, a.Concurrency, steps, func(ctx context.Context, s *step) error {
		a.previewOne(ctx, s, coming, request.Detail)
		return ctx.Err()
	})
	if err != nil {
		return nil, err
	}
	for _, o := range previews {
		if o.verdict.difference != nil {
			differences = append(differences, *o.verdict.difference)
		}
	}
	slices.SortFunc(differences, func(x, y Difference) int { return inventory.Compare(x.ID, y.ID) })
	if !request.Prune {
		return differences, nil
	}
	prunes, err := a.previewPrune(ctx, request.Inventory.Without(wanted), request.Detail, request.Confirmed)
	return append(differences, prunes...), err
}

// PreviewHides reports whether the last Preview left parts of its manifests uncompared.
func (a *Applier) PreviewHides() bool {
	return len(a.Policy.Ignore) > 0 || slices.ContainsFunc(slices.Collect(maps.Values(a.previews)), func(o *object) bool { return o.verdict.skipped })
}

// borrowVerdict saves a request for an object that the last Apply found equal to the same manifest.
func (a *Applier) borrowVerdict(o *object) {
	if applied := a.objects[o.ID]; applied != nil && applied.handle == o.handle && applied.verdict.difference == nil {
		candidate := object{Manifest: o.Manifest, handle: o.handle, verdict: applied.verdict}
		if candidate.sameManifest() && candidate.sameLive() {
			o.verdict = applied.verdict
		}
	}
}

// arrivals returns the Namespaces and kinds that a render brings. Until they
// exist, the server cannot judge the objects that need them.
func arrivals(manifests []plan.Manifest) map[any]bool {
	coming := map[any]bool{}
	for _, manifest := range manifests {
		if manifest.ID.IsNamespace() {
			coming[manifest.ID.Name] = true
		} else if manifest.ID.IsCRD() {
			coming[plan.DefinedKind(manifest.JSON)] = true
		}
	}
	return coming
}

func (a *Applier) unplaced(manifest plan.Manifest, err error, coming map[any]bool) Difference {
	d := Difference{ID: manifest.ID, Kind: meta.DifferenceCreate, Err: err}
	if errors.Is(err, cluster.ErrUnknownKind) && (coming[manifest.ID.GroupKind()] || a.Policy.AwaitsKind(manifest)) {
		d.Merged, d.Err = a.Policy.Desired(manifest)
	}
	return d
}

func (a *Applier) previewOne(ctx context.Context, s *step, coming map[any]bool, detail bool) {
	err := a.compare(ctx, s)
	if apierrors.IsNotFound(err) && s.action == Created && coming[s.ID.Namespace] {
		err, s.result = nil, s.desired
	}
	var d *Difference
	switch {
	case err != nil:
		d = &Difference{ID: s.ID, Kind: meta.DifferenceUpdate, Err: err}
		if s.action == Created {
			d.Kind = meta.DifferenceCreate
		}
	case s.action == "":
		return
	case s.live == nil && s.healing && plan.SelfDeleting(s.desired):
	default:
		if d = a.describe(ctx, s, false); d != nil && detail {
			d.Live, d.Merged = s.live, s.result
		}
	}
	if s.desired != nil {
		a.settle(s, s.live)
	}
	// A refusal may be the server's fault, so it is asked again.
	s.verdict.difference, s.verdict.stale = d, err != nil
}

func (a *Applier) previewPrune(ctx context.Context, stale inventory.Set, detail, confirmed bool) ([]Difference, error) {
	removals, err := parseRemovals(stale)
	wanted := indexWanted(a.previews)
	if err == nil && detail {
		err = each(ctx, a.Concurrency, removals, func(ctx context.Context, r *removal) error { return a.inspect(ctx, r, wanted) })
	}
	spared := indexWanted(nil)
	a.noteSpared(spared, removals, false)
	var prunes []Difference
	for _, r := range removals {
		d := Difference{ID: r.ID, Kind: meta.DifferencePrune, Live: r.live}
		if a.Policy.Application != nil && r.ID.IsCRD() {
			continue
		} else if detail {
			if r.live == nil || plan.IsHook(r.live) || a.Policy.RemovalOf(r.live, false) >= plan.Spared || givenUp(r.ID, spared) {
				continue
			}
			d.Message = a.whyKept(r, PruneRequest{Confirmed: confirmed}, wanted)
		}
		prunes = append(prunes, d)
	}
	return prunes, err
}

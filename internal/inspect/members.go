package inspect

import (
	"context"
	"slices"

	generatorv1 "github.com/winchcd/winch/apis/generator/v1beta1"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/helm/release"
	"github.com/winchcd/winch/internal/inventory"
)

// Members returns the objects that an applier or a generator has made.
func (in *Inspector) Members(ctx context.Context, ref Ref) ([]Ref, error) {
	o, err := in.subject(ctx, ref)
	if err != nil {
		return nil, err
	}
	return in.members(ctx, o)
}

// members returns what an applier or a generator has made, in the order of applying.
// A release without status.inventory is read from Helm's storage, unless that is in another cluster.
func (in *Inspector) members(ctx context.Context, o *object) ([]Ref, error) {
	switch {
	case o.is(generatorv1.ArtifactGeneratorKind):
		var generated generatorv1.ArtifactGeneratorStatus
		err := o.decode(&generated, "status")
		var refs []Ref
		for _, output := range generated.Inventory {
			refs = append(refs, winchRef(sourcev1.ExternalArtifactKind, output.Namespace, output.Name))
		}
		return refs, err
	case o.set != nil:
		return in.applicationsOf(ctx, o)
	case o.remote():
		var refs []Ref
		for _, id := range inventory.FromStatus(o.delivery.Inventory).IDs() {
			refs = append(refs, Ref(id))
		}
		return refs, nil
	case o.release != nil && o.delivery.Inventory == nil:
		stored, err := in.storedRelease(ctx, o)
		return in.locate(ctx, stored.Objects), err
	}
	return in.locate(ctx, inventory.FromStatus(o.delivery.Inventory)), nil
}

func (in *Inspector) storedRelease(ctx context.Context, o *object) (release.Contents, error) {
	return release.ReadContents(ctx, in.cluster, release.CurrentPlace(o.release))
}

// locate turns inventory ids into objects of this cluster.
func (in *Inspector) locate(ctx context.Context, set inventory.Set) []Ref {
	refs := make([]Ref, 0, len(set))
	for key, version := range set {
		candidates, err := inventory.Parse(key)
		if err != nil {
			continue
		}
		ref := in.scoped(ctx, Ref(candidates[0]), version)
		if len(candidates) > 1 {
			for i, candidate := range candidates {
				other := in.scoped(ctx, Ref(candidate), version)
				if _, err := in.get(ctx, other); err == nil || i == 0 && GapOf(err) != Missing {
					ref = other
					break
				}
			}
		}
		refs = append(refs, ref)
	}
	slices.SortFunc(refs, func(a, b Ref) int { return inventory.Compare(inventory.ID(a), inventory.ID(b)) })
	return slices.Compact(refs)
}

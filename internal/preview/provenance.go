package preview

import (
	"cmp"
	"context"
	"errors"

	"github.com/winchcd/winch/internal/diff"
	"github.com/winchcd/winch/internal/helm/release"
)

// Masking is an Applier that can tell what is secret in its live objects, without a comparison.
type Masking interface {
	Applier
	// Provenance takes the newest render, or nil if there is none. It fails if nothing is known of the applier's secrets.
	Provenance(ctx context.Context, r *Render) (diff.Provenance, error)
}

// Provenance implements Masking. It may render the applied revision.
func (s *Kustomization) Provenance(ctx context.Context, r *Render) (diff.Provenance, error) {
	p := s.provenance(ctx, cmp.Or(r, &Render{}))
	if p.SecretInputs && r == nil && p.Applied.Objects == nil {
		return p, errors.New("it decrypts or takes variables from a Secret, and no revision of it can be rendered")
	}
	return p, nil
}

// Provenance implements Masking.
func (s *HelmRelease) Provenance(ctx context.Context, r *Render) (_ diff.Provenance, err error) {
	if r == nil {
		if s.stored, err = s.load(ctx, release.CurrentPlace(s.Wanted)); err != nil {
			return diff.Provenance{}, err
		}
	}
	return s.stored.provenance(cmp.Or(r, &Render{}))
}

// Provenance implements Masking. An Application has no secret inputs.
func (s *Application) Provenance(_ context.Context, r *Render) (diff.Provenance, error) {
	return diff.Provenance{Desired: cmp.Or(r, &Render{}).known}, nil
}

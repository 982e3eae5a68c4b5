package preview

import (
	"context"

	"github.com/winchcd/winch/internal/diff"
	"github.com/winchcd/winch/internal/helm/release"
	"github.com/winchcd/winch/internal/redact"
)

// stored is what Helm's storage says is in the cluster.
type stored struct {
	// newest is nil if the release is not installed. objects are that revision's.
	newest  *release.Revision
	objects release.Objects
	// The rest also covers the revisions back to the deployed one, since a failed upgrade leaves some of each.
	secrets *redact.Values
	// untraced is true if one of them is gone, or does not say which of its values came from Secrets.
	untraced bool
}

func readStored(ctx context.Context, c *release.Client) (stored, error) {
	s := stored{secrets: redact.New()}
	revision, err := c.Latest(ctx)
	for err == nil && revision != nil && revision.Status != release.Uninstalled {
		objects, traced, readErr := readRevision(ctx, c, revision.Version)
		if readErr != nil {
			return s, readErr
		}
		if s.newest == nil {
			s.newest, s.objects = revision, objects
		}
		s.secrets.Merge(objects.Secrets)
		s.untraced = s.untraced || !traced
		if revision.Status == release.Deployed {
			break
		}
		earlier := revision.Version - 1
		// spec.maxHistory trims failed revisions, and their objects stay.
		if revision, err = c.Get(ctx, earlier); revision == nil && earlier > 0 {
			s.untraced = true
		}
	}
	return s, err
}

// readRevision takes all of a revision's values for secret, unless it is traced: it says which came from Secrets.
func readRevision(ctx context.Context, c *release.Client, version int) (objects release.Objects, traced bool, err error) {
	if objects, err = c.Objects(ctx, version); err != nil {
		return objects, false, err
	}
	suspects, traced, err := c.Suspects(ctx, version)
	objects.Secrets.Add(suspects...)
	objects.AddDisguises()
	return objects, traced, err
}

// provenance counts the stored manifest as an explanation of live values only if its secrets are known.
func (s stored) provenance(r *Render) (diff.Provenance, error) {
	p := diff.Provenance{Desired: r.known, Applied: diff.Render{Secrets: s.secrets}}
	p.SecretInputs = s.untraced || len(s.secrets.Reveal()) > 0 || len(r.known.Secrets.Reveal()) > 0
	if s.newest == nil || s.untraced {
		return p, nil
	}
	applied, err := newRender("", s.objects.Manifests, s.secrets)
	if err == nil {
		p.Applied, p.Exact = applied.known, s.newest.Status == release.Deployed
	}
	return p, err
}

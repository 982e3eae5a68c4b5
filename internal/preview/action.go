package preview

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/winchcd/winch/internal/helm/release"
	"github.com/winchcd/winch/internal/helmrelease"
)

// action is what helm-controller would do to a release.
type action struct {
	// verb is empty if no revision is due, so that only drift can differ.
	verb  release.Verb
	place release.Place
	// uninstalls is true if the present release goes first, and afresh if the new one is then stored where that was.
	uninstalls, afresh bool
}

// choose reads Helm's storage, and sets the action.
func (s *HelmRelease) choose(ctx context.Context, desired *helmrelease.Desired) (err error) {
	current, wanted := release.CurrentPlace(s.Wanted), release.WantedPlace(s.Wanted)
	if s.stored, err = s.load(ctx, current); err != nil {
		return err
	}
	s.action = action{verb: release.Install, place: wanted}
	// found is the revision that the new one follows.
	found := s.stored.newest
	if found != nil && found.RemovableBy(s.Wanted) && (wanted != current || found.YieldsToChart(s.Wanted, desired.ChartName)) {
		s.Warn("the release %s/%s is uninstalled first, which deletes its objects", found.Namespace, found.Name)
		s.uninstalls = true
	}
	if wanted.Name != current.Name || wanted.StorageNamespace != current.StorageNamespace {
		there, err := s.load(ctx, wanted)
		if err != nil {
			return err
		}
		if found = there.newest; found != nil {
			s.stored.secrets.Merge(there.secrets)
			s.stored.untraced = true
		}
	} else if s.afresh = s.uninstalls; s.afresh {
		found = nil
	}
	switch {
	case found == nil:
	case found == s.stored.newest && !s.Whole && s.ChartFile == "" && s.isCurrent(desired):
		s.verb = ""
	default:
		if s.verb = release.Upgrade; !found.MadeBy(s.Wanted) && found.OwnedByAnother(s.Wanted) {
			s.Warn("the release %s/%s belongs to the HelmRelease %s, and is taken over only if that is suspended or gone", found.Namespace, found.Name, found.Owner)
		}
	}
	return nil
}

func (s *HelmRelease) isCurrent(desired *helmrelease.Desired) bool {
	newest := s.stored.newest
	if newest.Status != release.Deployed || !newest.MadeBy(s.Wanted) {
		return false
	}
	// No generation vouches for post-rendering that a file has edited.
	generation := int64(-1)
	if s.Deployed != nil && equality.Semantic.DeepEqual(s.Wanted.Spec.PostRenderers, s.Deployed.Spec.PostRenderers) &&
		equality.Semantic.DeepEqual(s.Wanted.Spec.CommonMetadata, s.Deployed.Spec.CommonMetadata) {
		generation = s.Deployed.Generation
	}
	return desired.Made(newest.Snapshot, newest.Inputs, &s.Wanted.Status, generation)
}

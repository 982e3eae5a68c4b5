package inspect

import (
	"context"
	"slices"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/application"
)

// describeApplication fills in what an Application's last sync of an object was rendered from. record may be nil.
func (t *tracer) describeApplication(ctx context.Context, a *Applier, o *object, record *meta.SyncRecord) {
	a.Project = o.application.Spec.ProjectName()
	inputs := argov1.Inputs{Sources: o.application.Spec.AllSources()}
	revision := o.application.Status.Winch.LastAppliedRevision
	if record != nil {
		revision = record.Artifact.Revision
		if recorded := application.InputsOf(o.application, record.Artifact.Digest); recorded != nil {
			inputs = *recorded
		}
	}
	if revision != "" {
		a.Commit = &Commit{Revision: revision}
	}
	for i, source := range inputs.Sources {
		described := &Source{}
		if i < len(inputs.Artifacts) {
			artifact := inputs.Artifacts[i]
			described = t.describeSource(ctx, sourceAt(artifact.Path), version{Revision: artifact.Revision}, nil)
			if a.Commit != nil && a.Commit.Subject == "" {
				a.Commit.Origin, a.Commit.Subject, a.Commit.Author = artifact.OriginRevision, artifact.Subject, artifact.Author
			}
		}
		// The source object is shared, and may be gone: the sync's own record is the better witness.
		described.URL, described.Chart, described.Path, described.Sources = HideInURL(source.RepoURL), source.Chart, source.Path, nil
		if i == 0 {
			a.Source = described
		} else {
			a.MoreSources = append(a.MoreSources, described)
		}
	}
}

// describeSet gives the sources that an ApplicationSet's generators read, if any.
func (t *tracer) describeSet(ctx context.Context, o *object) Applier {
	a := stateOf(o)
	for i, from := range o.inputs() {
		var used version
		for _, source := range o.set.Status.Winch.GeneratedFrom {
			if source.Kind == from.Kind && source.Name == from.Name {
				used.Revision = source.Revision
			}
		}
		if described := t.describeSource(ctx, from.Ref, used, nil); i == 0 {
			a.Source = described
		} else {
			a.MoreSources = append(a.MoreSources, described)
		}
	}
	return a
}

// declarersOf leads on from a HelmRelease or an Application, whose spec has values from another commit than its source's.
func (t *tracer) declarersOf(ctx context.Context, o *object) (found []Applier) {
	for seen := []Ref{o.Ref}; o.release != nil || o.application != nil; seen = append(seen, o.Ref) {
		chain := []*object{o}
		if o.application != nil {
			if chain = t.ownersOf(ctx, o); len(chain) > 1 && chain[1].set != nil {
				found = append(found, t.describeSet(ctx, chain[1]))
			}
		}
		parent, depth := t.labelledManager(ctx, chain)
		// A root may apply itself.
		if parent == nil || slices.Contains(seen, parent.Ref) {
			break
		}
		o, found = parent, append(found, t.describeApplier(ctx, parent, chain[depth].Ref))
	}
	return found
}

package main

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/application"
	"github.com/winchcd/winch/internal/inspect"
)

func (o *object) history() inspect.History {
	return inspect.History{Application: o.application, Kept: o.delivery.Syncs}
}

// lastSyncedRevision spells, as an inherited entry does, the revision of the last sync that had anything to do.
func lastSyncedRevision(o *object) string {
	syncs := slices.DeleteFunc(o.history().Syncs(), func(s meta.SyncRecord) bool { return s.Trigger == meta.TriggerInSync })
	var revisions []string
	for _, inputs := range o.application.Status.Winch.Inputs {
		if inputs.Digest == syncs[0].Artifact.Digest {
			for _, artifact := range inputs.Artifacts {
				revisions = append(revisions, application.Revision(artifact))
			}
		}
	}
	return revisionsText(syncs[0].Artifact.Revision, revisions)
}

// rollbackByRevision can give the controller only the revisions. With other sources than they were synced with, the result is no state that ever was.
func (p *approval) rollbackByRevision(ctx context.Context, o *object, entry *argov1.HistoryEntry) error {
	then := (&argov1.ApplicationSpec{Source: entry.Source, Sources: entry.Sources}).AllSources()
	now := o.application.Spec.AllSources()
	if len(then) > 0 && !slices.EqualFunc(then, now, func(x, y argov1.Source) bool {
		x.TargetRevision = y.TargetRevision
		return equality.Semantic.DeepEqual(x, y)
	}) {
		return fmt.Errorf("entry %d of the history of %s was synced with other sources or parameters than it has now: "+
			"put those back in its spec, or take the revision alone with `winch sync %s --revision`", entry.ID, o.ref, o.arguments())
	}
	revisions := entry.Revisions
	if len(revisions) == 0 {
		revisions = []string{entry.Revision}
	}
	if slices.Contains(revisions, "") {
		return fmt.Errorf("entry %d of the history of %s names no revision", entry.ID, o.ref)
	}
	return p.syncRevisions(ctx, o, fmt.Sprintf("Roll %s back to %s?", o.ref, revisionsText("", revisions)), revisions)
}

package inspect

import (
	"cmp"
	"slices"
	"strings"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
)

// History is an applier's record of its syncs.
type History struct {
	// Application is nil for the other kinds.
	Application *argov1.Application
	Kept        []meta.SyncRecord
}

// Inherited returns the entry of an Application's status.history that has an ID and no sync to go with it, or nil.
// Argo CD left it, or it is older than the syncs that are kept.
func (h History) Inherited(id int64) *argov1.HistoryEntry {
	if h.Application == nil || slices.ContainsFunc(h.Kept, func(s meta.SyncRecord) bool { return s.ID == id }) {
		return nil
	}
	history := h.Application.Status.History
	if at := slices.IndexFunc(history, func(entry argov1.HistoryEntry) bool { return entry.ID == id }); at >= 0 {
		return &history[at]
	}
	return nil
}

// Syncs returns them newest first. The inherited ones come last, and have no digest.
func (h History) Syncs() []meta.SyncRecord {
	syncs := slices.Clone(h.Kept)
	if h.Application == nil {
		return syncs
	}
	for _, entry := range slices.Backward(h.Application.Status.History) {
		if h.Inherited(entry.ID) == nil {
			continue
		}
		record := meta.SyncRecord{
			ID: entry.ID, Artifact: meta.ArtifactReference{Revision: cmp.Or(strings.Join(entry.Revisions, ","), entry.Revision)}, Result: meta.ResultSucceeded,
			StartedAt: *cmp.Or(entry.DeployStartedAt, &entry.DeployedAt), Approver: entry.InitiatedBy.Username,
		}
		if entry.InitiatedBy.Automated {
			record.Trigger = meta.TriggerAuto
		} else if record.Approver != "" {
			record.Trigger = meta.TriggerManual
		}
		syncs = append(syncs, record)
	}
	return syncs
}

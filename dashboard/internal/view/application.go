package view

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/winchcd/winch/apis/meta"
	pb "github.com/winchcd/winch/dashboard/api/v1"
	"github.com/winchcd/winch/internal/inspect"
	"github.com/winchcd/winch/internal/inventory"
)

// Application returns an applier's row, but for its cluster.
func Application(raw *unstructured.Unstructured, d *inspect.Description) *pb.Application {
	sync := cmp.Or(d.Delivery.Sync, &meta.SyncStatus{Status: meta.SyncUnknown})
	health := cmp.Or(d.Delivery.Health, &meta.HealthStatus{Status: meta.HealthUnknown})
	app := &pb.Application{
		Ref: Ref(d.Ref), Uid: string(raw.GetUID()), Generation: raw.GetGeneration(), Sync: string(sync.Status), Health: string(health.Status),
		Revision: appliedRevision(raw, d), TargetRevision: sync.Revision, TargetDigest: sync.Digest,
		Manual: field(raw, "spec", "sync", "mode") == meta.SyncModeManual, Suspended: d.Suspended, Deleting: raw.GetDeletionTimestamp() != nil,
		Sources: Refs(d.Inputs), DependsOn: Refs(d.DependsOn), Parent: Ref(d.Parent),
	}
	if d.Application != nil {
		app.Project, app.Manual = d.Application.Spec.ProjectName(), d.Application.Spec.Automation() == nil
	}
	if syncs := d.Delivery.Syncs; len(syncs) > 0 {
		app.Syncing, app.SyncedAt = syncs[0].Result == meta.ResultRunning, Time(&syncs[0].StartedAt)
	}
	app.Ready, app.Reason, app.Message = readiness(d)
	// Ready speaks of what was applied, which is not the news if something else is the matter.
	if app.Ready == string(metav1.ConditionTrue) {
		switch {
		case health.Status == meta.HealthDegraded:
			app.Message = brief(cmp.Or(health.Message, app.Message))
		case d.Pending != nil:
			app.Reason, app.Message = d.Pending.Reason, brief(d.Pending.Message)
		case sync.Status != meta.Synced || health.Status != meta.Healthy:
			app.Message = brief(cmp.Or(sync.Message, health.Message, app.Message))
		}
	}
	app.Attention = attention(app)
	return app
}

func appliedRevision(raw *unstructured.Unstructured, d *inspect.Description) string {
	switch {
	case d.Application != nil:
		return d.Application.Status.Winch.LastAppliedRevision
	case d.Release != nil:
		return d.Release.ReleasedVersion()
	}
	return field(raw, "status", "lastAppliedRevision")
}

func attention(app *pb.Application) pb.Attention {
	waits := slices.Contains([]string{meta.AwaitingApprovalReason, meta.WindowClosedReason, meta.DependencyNotReadyReason}, app.Reason)
	switch {
	case app.Suspended:
		return pb.Attention_ATTENTION_SUSPENDED
	case app.Health == string(meta.HealthDegraded) || (app.Ready == string(metav1.ConditionFalse) && !waits):
		return pb.Attention_ATTENTION_FAILING
	case app.Reason == meta.AwaitingApprovalReason:
		return pb.Attention_ATTENTION_AWAITING_APPROVAL
	case app.Syncing || app.Deleting || app.Reason == meta.DependencyNotReadyReason:
		return pb.Attention_ATTENTION_PROGRESSING
	case app.Sync == string(meta.OutOfSync):
		return pb.Attention_ATTENTION_OUT_OF_SYNC
	case app.Ready != string(metav1.ConditionTrue) || app.Sync != string(meta.Synced) ||
		(app.Health != string(meta.Healthy) && app.Health != string(meta.HealthSuspended)):
		return pb.Attention_ATTENTION_PROGRESSING
	}
	return pb.Attention_ATTENTION_UNSPECIFIED
}

// Syncs returns an applier's history.
func Syncs(d *inspect.Description) (records []*pb.SyncRecord) {
	for _, sync := range d.History().Syncs() {
		record := &pb.SyncRecord{
			Id: sync.ID, Revision: sync.Artifact.Revision, Author: sync.Artifact.Author, Subject: sync.Artifact.Subject,
			Trigger: string(sync.Trigger), Approver: sync.Approver, Result: string(sync.Result), Message: inspect.HideCredentials(sync.Message),
			StartedAt: Time(&sync.StartedAt), FinishedAt: Time(sync.FinishedAt), Phase: string(sync.Phase), Wave: sync.Wave,
			Prune: sync.Prune, Partial: len(sync.Resources) > 0,
		}
		record.Returnable = sync.Result == meta.ResultSucceeded && !record.Partial && sync.Trigger != meta.TriggerDeletion &&
			d.History().Inherited(sync.ID) == nil && (d.Release == nil || sync.Release > 0)
		for _, hook := range sync.Hooks {
			for _, id := range (inventory.Set{hook.ID: ""}).IDs() {
				record.Hooks = append(record.Hooks, &pb.Hook{Ref: Ref(inspect.Ref(id)), Phase: string(hook.Phase), Result: string(hook.Result), Message: hook.Message})
			}
		}
		records = append(records, record)
	}
	return records
}

// Differences returns what an applier's controller has found.
func Differences(d *inspect.Description) (all []*pb.Difference) {
	for _, r := range cmp.Or(d.Delivery.Sync, &meta.SyncStatus{}).Resources {
		id := inventory.ID{Group: r.Group, Kind: r.Kind, Namespace: r.Namespace, Name: r.Name}
		all = append(all, &pb.Difference{
			Id: id.Key(), Ref: Ref(inspect.Ref(id)), Kind: string(r.Difference), Fields: r.Fields, Manager: r.Manager, Time: Time(r.Time), Healed: r.Healed, Message: r.Message,
		})
	}
	return all
}

// Obstacle says why an applier takes no sync, or with rollback, no rollback. It returns "" if it does.
func Obstacle(app *pb.Application, rollback bool) string {
	switch {
	case app.Suspended:
		return "It is suspended, so a request would lie in wait until it is resumed"
	case app.Deleting:
		return "It is being deleted"
	case rollback && app.Project != "" && !app.Manual:
		return "Automated sync would undo a rollback: set spec.syncPolicy.automated.enabled to false first, or revert the commit"
	}
	return ""
}

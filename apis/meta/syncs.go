package meta

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// SyncTrigger says what started a sync.
type SyncTrigger string

// The values of SyncTrigger.
const (
	TriggerAuto         SyncTrigger = "Auto"
	TriggerManual       SyncTrigger = "Manual"
	TriggerRollback     SyncTrigger = "Rollback"
	TriggerAutoRollback SyncTrigger = "AutoRollback"
	TriggerDeletion     SyncTrigger = "Deletion"
	// TriggerInSync marks an Application's render that the cluster already matched.
	TriggerInSync SyncTrigger = "InSync"
)

// Result says how a sync or a hook stands.
type Result string

// The values of Result. A hook has only the first three.
const (
	ResultRunning    Result = "Running"
	ResultSucceeded  Result = "Succeeded"
	ResultFailed     Result = "Failed"
	ResultTerminated Result = "Terminated"
	ResultSuperseded Result = "Superseded"
)

// Phase is a part of a sync, and the value of a hook's annotation.
type Phase string

// The values of Phase.
const (
	PhasePreSync    Phase = "PreSync"
	PhaseSync       Phase = "Sync"
	PhasePostSync   Phase = "PostSync"
	PhaseSyncFail   Phase = "SyncFail"
	PhasePreDelete  Phase = "PreDelete"
	PhasePostDelete Phase = "PostDelete"
)

// Extent says how much of a render reached the cluster.
type Extent string

// The values of Extent. The zero value means none.
const (
	AppliedPartly Extent = "Partly"
	AppliedFully  Extent = "Fully"
)

// ArtifactReference names an artifact that may no longer be a source's current
// one. source-controller keeps the artifacts that are named in this way.
type ArtifactReference struct {
	// Revision is the source's revision.
	Revision string `json:"revision"`

	// Path locates the file in the source's storage, as <kind>/<namespace>/<name>/<file>.
	Path string `json:"path"`

	// URL is where the file can be downloaded inside the cluster.
	URL string `json:"url"`

	// Digest is the checksum of the file.
	Digest string `json:"digest"`

	// OriginRevision is the revision that the artifact was built from, where its metadata says so.
	// +optional
	OriginRevision string `json:"originRevision,omitempty"`

	// Author is the commit's author.
	// +optional
	Author string `json:"author,omitempty"`

	// Subject is the first line of the commit's message.
	// +optional
	Subject string `json:"subject,omitempty"`

	// MadeFrom lists the revisions behind a generated artifact, so that it can be made again.
	// +optional
	MadeFrom string `json:"madeFrom,omitempty"`
}

// Reference returns what is needed to find the artifact again.
func (in *Artifact) Reference() ArtifactReference {
	return ArtifactReference{
		Revision: in.Revision, Path: in.Path, URL: in.URL, Digest: in.Digest, OriginRevision: in.Metadata[OriginRevisionKey],
		Author: in.Metadata[CommitAuthorKey], Subject: in.Metadata[CommitSubjectKey], MadeFrom: in.Metadata[MadeFromKey],
	}
}

// SyncRecord is one attempt to bring a cluster to a render. It holds enough to resume after a restart.
type SyncRecord struct {
	// ID counts the applier's syncs from 1.
	ID int64 `json:"id"`

	// Artifact is what was rendered.
	Artifact ArtifactReference `json:"artifact"`

	// Digest identifies the render.
	Digest string `json:"digest"`

	// Release is the Helm revision that a HelmRelease's sync ended with, or is rolling back to.
	// +optional
	Release int `json:"release,omitempty"`

	// Trigger is Auto, Manual, Rollback, AutoRollback or Deletion, or InSync if an
	// Application's cluster already matched the render, so that no hook ran.
	Trigger SyncTrigger `json:"trigger"`

	// Approver is who asked for the sync, unless it was automatic.
	// +optional
	Approver string `json:"approver,omitempty"`

	// Prune is true if the approver asked for pruning. Except in an Application, that passes its guards too.
	// +optional
	Prune bool `json:"prune,omitempty"`

	// Force is true if an Application's operation lets objects be recreated.
	// +optional
	Force bool `json:"force,omitempty"`

	// Retries counts the failed syncs of an Application, just before this one, that it repeats.
	// +optional
	Retries int64 `json:"retries,omitempty"`

	// Resources lists the inventory ids that the sync was limited to.
	// +optional
	Resources []string `json:"resources,omitempty"`

	// StartedAt is when the sync began.
	StartedAt metav1.Time `json:"startedAt"`

	// FinishedAt is when it reached its result.
	// +optional
	FinishedAt *metav1.Time `json:"finishedAt,omitempty"`

	// Result is Running, Succeeded, Failed, Terminated or Superseded. A sync
	// that failed, other than by a hook, is retried and may yet succeed.
	// An Application's retry is a sync of its own.
	Result Result `json:"result"`

	// Reason is the reason of the Ready condition for a result other than Running and Succeeded.
	// +optional
	Reason string `json:"reason,omitempty"`

	// Message says what the sync waits for, or why it did not succeed.
	// +optional
	Message string `json:"message,omitempty"`

	// Applied is Partly once the sync has written an object other than a hook, and Fully once it has applied all.
	// +optional
	Applied Extent `json:"applied,omitempty"`

	// Phase is the phase that the sync has reached.
	// +optional
	Phase Phase `json:"phase,omitempty"`

	// Wave is the wave that it has reached in that phase.
	// +optional
	Wave int32 `json:"wave,omitempty"`

	// SkipHooks is true if the sync runs no hooks: it is limited to some objects, or repeats a render that succeeded.
	// +optional
	SkipHooks bool `json:"skipHooks,omitempty"`

	// DeleteHooks is true if the render has PreDelete or PostDelete hooks.
	// +optional
	DeleteHooks bool `json:"deleteHooks,omitempty"`

	// Appliers is a checksum of the other appliers that the render holds, if any.
	// +optional
	Appliers string `json:"appliers,omitempty"`

	// Adopted lists the inventory ids that the sync took over from another applier. A rollback does not prune them.
	// +optional
	Adopted []string `json:"adopted,omitempty"`

	// Hooks lists the hooks that were started.
	// +optional
	Hooks []HookRecord `json:"hooks,omitempty"`
}

// HookRecord is one run of a hook.
type HookRecord struct {
	// ID is the hook object's inventory id, with any generated name filled in.
	ID string `json:"id"`

	// Version is the object's API version, without the group.
	Version string `json:"v"`

	// Phase is the phase that it ran in.
	Phase Phase `json:"phase"`

	// Result is Running, Succeeded or Failed.
	Result Result `json:"result"`

	// Message says why it failed.
	// +optional
	Message string `json:"message,omitempty"`

	// Created is true once the object is known to have been created.
	// +optional
	Created bool `json:"created,omitempty"`

	// Deleted is true once its delete policy has removed it.
	// +optional
	Deleted bool `json:"deleted,omitempty"`
}

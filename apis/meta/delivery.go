package meta

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Delivery is the part of status that every applier has.
type Delivery struct {
	// Sync compares the cluster with the source.
	// +optional
	Sync *SyncStatus `json:"sync,omitempty"`

	// Health sums up the applied objects, whether or not they are in sync.
	// +optional
	Health *HealthStatus `json:"health,omitempty"`

	// Syncs lists the last ten syncs, newest first. A sync begins when the
	// render changes or someone asks for one.
	// +optional
	Syncs []SyncRecord `json:"syncs,omitempty"`

	// LastSyncRequest answers the last winch.dev/sync-request annotation that was handled.
	// +optional
	LastSyncRequest *SyncRequestStatus `json:"lastSyncRequest,omitempty"`

	// Rollback is present while the cluster is held at an earlier revision.
	// +optional
	Rollback *RollbackHold `json:"rollback,omitempty"`

	// Claims tells other appliers what the newest revision holds, so that an
	// object that moves between them is handed over instead of deleted.
	// +optional
	Claims *Claims `json:"claims,omitempty"`

	// Cluster says which cluster the syncs and the inventory are about: "local",
	// or a digest of a remote one's address or name.
	// +optional
	Cluster string `json:"cluster,omitempty"`

	// SyncsElsewhere counts the syncs to earlier clusters, whose IDs are not used again.
	// +optional
	SyncsElsewhere int64 `json:"syncsElsewhere,omitempty"`

	// Inventory lists the objects that this applier is responsible for.
	// +optional
	Inventory *Inventory `json:"inventory,omitempty"`
}

// SyncState says whether a cluster equals what was rendered for it.
// +kubebuilder:validation:Enum=Synced;OutOfSync;Unknown
type SyncState string

// The values of SyncState.
const (
	Synced      SyncState = "Synced"
	OutOfSync   SyncState = "OutOfSync"
	SyncUnknown SyncState = "Unknown"
)

// SyncStatus compares the cluster with the source.
type SyncStatus struct {
	// Status is Synced when the cluster equals the render, OutOfSync when it
	// does not, and Unknown when the controller cannot tell, for example
	// because a watch is broken.
	Status SyncState `json:"status"`

	// Revision is the source revision that the cluster was compared with.
	// +optional
	Revision string `json:"revision,omitempty"`

	// Digest identifies that revision's render.
	// +optional
	Digest string `json:"digest,omitempty"`

	// Message explains a status other than Synced, and names the kinds that
	// may not be watched and are checked once per interval instead.
	// +optional
	Message string `json:"message,omitempty"`

	// Resources lists up to twenty objects that differ, and then drift that
	// was healed since the last sync.
	// +optional
	Resources []ResourceDifference `json:"resources,omitempty"`

	// NextWindow is when syncs are next allowed. It is set while windows block them.
	// +optional
	NextWindow *metav1.Time `json:"nextWindow,omitempty"`
}

// DifferenceKind says how an object differs.
type DifferenceKind string

// The values of DifferenceKind.
const (
	DifferenceCreate  DifferenceKind = "Create"
	DifferenceUpdate  DifferenceKind = "Update"
	DifferencePrune   DifferenceKind = "Prune"
	DifferenceEdited  DifferenceKind = "Edited"
	DifferenceDeleted DifferenceKind = "Deleted"
	DifferenceShared  DifferenceKind = "Shared"
)

// ResourceDifference describes one object that differs. It holds no values.
type ResourceDifference struct {
	// Group is the object's API group.
	// +optional
	Group string `json:"group,omitempty"`

	// Kind is the object's kind.
	Kind string `json:"kind"`

	// Namespace is the object's namespace.
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// Name is the object's name.
	Name string `json:"name"`

	// Difference is Create, Update or Prune for what a sync would do, Edited or
	// Deleted for drift, and Shared if another applier renders the object too.
	Difference DifferenceKind `json:"difference"`

	// Fields are up to ten JSON Pointers to what differs.
	// +optional
	Fields []string `json:"fields,omitempty"`

	// Manager is the field manager that made the edit, where the server recorded one.
	// +optional
	Manager string `json:"manager,omitempty"`

	// Time is when the drift happened, or failing that, when it was seen.
	// +optional
	Time *metav1.Time `json:"time,omitempty"`

	// Healed is true if the drift has been undone.
	// +optional
	Healed bool `json:"healed,omitempty"`

	// HeldBy is the other applier, as namespace/name, whose labels the object carries.
	// +optional
	HeldBy string `json:"heldBy,omitempty"`

	// Message says why the object is left as it is.
	// +optional
	Message string `json:"message,omitempty"`
}

// HealthState sums up the health of a set of objects.
// +kubebuilder:validation:Enum=Healthy;Suspended;Progressing;Missing;Degraded;Unknown
type HealthState string

// The values of HealthState, from best to worst.
const (
	Healthy           HealthState = "Healthy"
	HealthSuspended   HealthState = "Suspended"
	HealthProgressing HealthState = "Progressing"
	HealthMissing     HealthState = "Missing"
	HealthDegraded    HealthState = "Degraded"
	HealthUnknown     HealthState = "Unknown"
)

// HealthStatus is the health of an applier's objects.
type HealthStatus struct {
	// Status is that of the worst object. It is Missing only if all are absent.
	Status HealthState `json:"status"`

	// Message names the objects that are not healthy.
	// +optional
	Message string `json:"message,omitempty"`
}

// RollbackHold keeps a cluster at an earlier revision until a commit changes the render.
type RollbackHold struct {
	// Artifact is the earlier revision's.
	Artifact ArtifactReference `json:"artifact"`

	// FromRevision is the newest revision that is known to render what was left behind.
	// +optional
	FromRevision string `json:"fromRevision,omitempty"`

	// FromDigest identifies the render that was left behind.
	// +optional
	FromDigest string `json:"fromDigest,omitempty"`

	// Failure is what caused an automatic rollback.
	// +optional
	Failure string `json:"failure,omitempty"`
}

// Claims describes the render of the newest revision, applied or not.
type Claims struct {
	// Revision is the revision that was rendered, or failed to.
	Revision string `json:"revision"`

	// Artifact is the digest of its artifact. One revision can have several.
	Artifact string `json:"artifact"`

	// Generation is the generation of the spec that it was rendered with.
	Generation int64 `json:"generation"`

	// Added lists the inventory ids that are rendered and not yet in the inventory.
	// +optional
	Added []string `json:"added,omitempty"`

	// Dropped lists the inventory ids that are no longer wanted.
	// +optional
	Dropped []string `json:"dropped,omitempty"`

	// ChangesAppliers is true while the render has changes to other appliers
	// that are not applied yet, so that what those will claim is not known.
	// +optional
	ChangesAppliers bool `json:"changesAppliers,omitempty"`

	// Whole is the last artifact whose render held the whole inventory.
	// +optional
	Whole *ArtifactTime `json:"whole,omitempty"`

	// Broken is set if the render failed, so that what it would claim is not known.
	// +optional
	Broken *BrokenRender `json:"broken,omitempty"`
}

// BrokenRender says for how long the files of a failing render have been as they are.
type BrokenRender struct {
	// Files is a checksum of every file that the render could read, if that is known.
	// +optional
	Files string `json:"files,omitempty"`

	// PathMissing is true if its only folder does not exist, so that nothing can have moved there.
	// +optional
	PathMissing bool `json:"pathMissing,omitempty"`

	// Since is when the source stored the first artifact with these files.
	Since metav1.Time `json:"since"`

	// Artifacts are the digests of up to ten of the latest artifacts with these files.
	Artifacts []string `json:"artifacts"`
}

// ArtifactTime is an artifact, and when it was made.
type ArtifactTime struct {
	// Digest is the artifact's digest.
	Digest string `json:"digest"`

	// Time is when the source stored it.
	Time metav1.Time `json:"time"`
}

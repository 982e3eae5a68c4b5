package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/winchcd/winch/apis/meta"
)

// ApplicationStatus has Argo CD's shape. The controller works from Winch, and derives the rest.
// It is atomic, which spares the API server the tracking of each field in every write.
//
// +kubebuilder:pruning:PreserveUnknownFields
// +structType=atomic
type ApplicationStatus struct {
	// Sync compares the cluster with the sources.
	// +optional
	Sync SyncStatus `json:"sync,omitempty,omitzero"`

	// Health is that of the worst object.
	// +optional
	Health HealthStatus `json:"health,omitempty,omitzero"`

	// Conditions list errors and warnings. There are none when all is well.
	// +optional
	Conditions []Condition `json:"conditions,omitempty"`

	// Resources lists the objects, with those that left the sources and were not pruned.
	// +optional
	Resources []ResourceStatus `json:"resources,omitempty"`

	// OperationState is the latest sync.
	// +optional
	OperationState *OperationState `json:"operationState,omitempty"`

	// History lists the whole syncs that succeeded, oldest first.
	// +optional
	History []HistoryEntry `json:"history,omitempty"`

	// Summary lists what the objects run and serve.
	// +optional
	Summary Summary `json:"summary,omitempty,omitzero"`

	// SourceType says how spec.source was rendered.
	// +optional
	SourceType SourceType `json:"sourceType,omitempty"`

	// SourceTypes say how spec.sources were rendered.
	// +optional
	SourceTypes []SourceType `json:"sourceTypes,omitempty"`

	// ReconciledAt is when a comparison last had a new outcome, or was asked for.
	// +optional
	ReconciledAt *metav1.Time `json:"reconciledAt,omitempty"`

	// ControllerNamespace is the control namespace.
	// +optional
	ControllerNamespace string `json:"controllerNamespace,omitempty"`

	// Winch is the status that Kustomizations have too: readiness, syncs, differences and the inventory.
	// +optional
	Winch EngineStatus `json:"winch,omitempty,omitzero"`
}

// EngineStatus is all that the controller needs to carry on after a restart.
type EngineStatus struct {
	meta.Status   `json:",inline"`
	meta.Delivery `json:",inline"`

	// LastAppliedRevision is the last revision that was synced whole.
	// +optional
	LastAppliedRevision string `json:"lastAppliedRevision,omitempty"`

	// Sources lists the source objects in the control namespace that the Application reads.
	// +optional
	Sources []SourceReference `json:"sources,omitempty"`

	// Inputs says what the newest revision and each of the syncs were rendered from.
	// +optional
	Inputs []Inputs `json:"inputs,omitempty"`

	// Operation says how far the top-level operation has got, while there is one.
	// +optional
	Operation *OperationProgress `json:"operation,omitempty"`

	// ReportedSync is the last sync that operationState has described.
	// +optional
	ReportedSync int64 `json:"reportedSync,omitempty"`

	// NamespaceMetadata is what the last sync put on the destination's namespace.
	// +optional
	NamespaceMetadata *NamespaceMetadata `json:"namespaceMetadata,omitempty"`

	// Adopted is true once the objects that Argo CD may have tracked are in the inventory.
	// Until then, status.resources stays as Argo CD left it.
	// +optional
	Adopted bool `json:"adopted,omitempty"`
}

// OperationProgress keeps an operation from being carried out twice.
type OperationProgress struct {
	// Digest identifies the operation.
	Digest string `json:"digest"`

	// Sync is the first sync that it began.
	// +optional
	Sync int64 `json:"sync,omitempty"`

	// EndedAt is the Application's generation when the operation ended.
	// +optional
	EndedAt int64 `json:"endedAt,omitempty"`
}

// SourceReference names a source object in the control namespace.
type SourceReference struct {
	// Kind is the source's kind.
	Kind string `json:"kind"`

	// Name is the source's name.
	Name string `json:"name"`
}

// Inputs is all that one render read. A sync's artifact stands for it.
type Inputs struct {
	// Digest is that of the sync's artifact.
	Digest string `json:"digest"`

	// Sources are the Application's sources as they were.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Sources []Source `json:"sources,omitempty"`

	// Artifacts has one entry for each source. source-controller keeps them.
	// +optional
	Artifacts []meta.ArtifactReference `json:"artifacts,omitempty"`

	// Charts are the dependencies that were fetched for charts. source-controller keeps them too.
	// +optional
	Charts []ChartInput `json:"charts,omitempty"`

	// Signers are the project's keys, one of which had signed each Git revision.
	// +optional
	Signers []string `json:"signers,omitempty"`
}

// ChartDependency is a chart that another needs, and does not hold.
type ChartDependency struct {
	// Repository is as the chart gives it. In status, a login in it is masked.
	Repository string `json:"repository"`

	// Name is the chart's.
	Name string `json:"name"`

	// Version is the locked version, or else the range that the chart gives.
	// +optional
	Version string `json:"version,omitempty"`
}

// ChartInput is a dependency, and what was fetched for it.
type ChartInput struct {
	ChartDependency `json:",inline"`

	// From is the repository's URL, with any alias resolved.
	// +optional
	From string `json:"from,omitempty"`

	// Artifact is the packaged chart.
	Artifact meta.ArtifactReference `json:"artifact"`
}

// SyncStatus compares the cluster with the sources.
type SyncStatus struct {
	// Status is Synced, OutOfSync or Unknown.
	// +optional
	Status string `json:"status,omitempty"`

	// Revision is the commit or version of spec.source that was compared.
	// +optional
	Revision string `json:"revision,omitempty"`

	// Revisions are those of spec.sources, in order.
	// +optional
	Revisions []string `json:"revisions,omitempty"`

	// ComparedTo is the spec that was compared.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	ComparedTo *ComparedTo `json:"comparedTo,omitempty"`
}

// ComparedTo is the part of a spec that a comparison depends on.
type ComparedTo struct {
	// Source is spec.source.
	// +optional
	Source *Source `json:"source,omitempty"`

	// Sources is spec.sources.
	// +optional
	Sources []Source `json:"sources,omitempty"`

	// Destination is spec.destination.
	Destination Destination `json:"destination"`

	// IgnoreDifferences is spec.ignoreDifferences.
	// +optional
	IgnoreDifferences []IgnoreDifference `json:"ignoreDifferences,omitempty"`
}

// HealthStatus is the health of one object, or the worst of many.
type HealthStatus struct {
	// Status is Healthy, Suspended, Progressing, Missing, Degraded or Unknown.
	// +optional
	Status string `json:"status,omitempty"`

	// Message names what is not healthy.
	// +optional
	Message string `json:"message,omitempty"`

	// LastTransitionTime is when the status last changed.
	// +optional
	LastTransitionTime *metav1.Time `json:"lastTransitionTime,omitempty"`
}

// Condition is an error or a warning.
type Condition struct {
	// Type ends in Error or Warning.
	Type string `json:"type"`

	// Message says what is wrong.
	Message string `json:"message"`

	// LastTransitionTime is when it first read so.
	// +optional
	LastTransitionTime *metav1.Time `json:"lastTransitionTime,omitempty"`
}

// Resource names an object.
type Resource struct {
	// Group is the object's API group.
	// +optional
	Group string `json:"group,omitempty"`

	// Version is the object's API version, without the group.
	// +optional
	Version string `json:"version,omitempty"`

	// Kind is the object's kind.
	// +optional
	Kind string `json:"kind,omitempty"`

	// Namespace is the object's namespace.
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// Name is the object's name.
	// +optional
	Name string `json:"name,omitempty"`
}

// ResourceStatus is how one object compares.
//
// +kubebuilder:pruning:PreserveUnknownFields
type ResourceStatus struct {
	Resource `json:",inline"`

	// Status is Synced, OutOfSync or Unknown.
	// +optional
	Status string `json:"status,omitempty"`

	// RequiresPruning is true if the object left the sources.
	// +optional
	RequiresPruning bool `json:"requiresPruning,omitempty"`

	// RequiresDeletionConfirmation is true if its deletion waits for a person.
	// +optional
	RequiresDeletionConfirmation bool `json:"requiresDeletionConfirmation,omitempty"`

	// Hook is true for a hook.
	// +optional
	Hook bool `json:"hook,omitempty"`

	// SyncWave is the object's wave.
	// +optional
	SyncWave int64 `json:"syncWave,omitempty"`
}

// HistoryEntry is a whole sync that succeeded.
type HistoryEntry struct {
	// ID grows with each sync.
	ID int64 `json:"id"`

	// Revision is the commit or version of the source.
	// +optional
	Revision string `json:"revision,omitempty"`

	// Revisions are those of the sources, in order.
	// +optional
	Revisions []string `json:"revisions,omitempty"`

	// Source is spec.source as it was synced.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Source *Source `json:"source,omitempty"`

	// Sources is spec.sources as it was synced.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Sources []Source `json:"sources,omitempty"`

	// DeployStartedAt is when the sync began.
	// +optional
	DeployStartedAt *metav1.Time `json:"deployStartedAt,omitempty"`

	// DeployedAt is when it ended.
	DeployedAt metav1.Time `json:"deployedAt"`

	// InitiatedBy says who asked for it.
	// +optional
	InitiatedBy Initiator `json:"initiatedBy,omitempty,omitzero"`
}

// Summary lists what an Application's objects run and serve.
//
// +kubebuilder:pruning:PreserveUnknownFields
type Summary struct {
	// Images are those of the rendered containers.
	// +optional
	Images []string `json:"images,omitempty"`

	// ExternalURLs are those of the rendered Ingresses and link annotations.
	// +optional
	ExternalURLs []string `json:"externalURLs,omitempty"`
}

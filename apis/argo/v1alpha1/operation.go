package v1alpha1

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Operation is a request for a sync.
type Operation struct {
	// Sync says what to sync.
	// +optional
	Sync *SyncOperation `json:"sync,omitempty"`

	// InitiatedBy says who asked, in their own words.
	// +optional
	InitiatedBy Initiator `json:"initiatedBy,omitempty,omitzero"`

	// Info is shown with the operation, and has no other effect.
	// +optional
	Info []Info `json:"info,omitempty"`

	// Retry says how the sync is tried again if it fails.
	// +optional
	Retry Retry `json:"retry,omitempty,omitzero"`
}

// Initiator is who started an operation.
type Initiator struct {
	// Username is the person.
	// +optional
	Username string `json:"username,omitempty"`

	// Automated is true if no person did.
	// +optional
	Automated bool `json:"automated,omitempty"`
}

// SyncOperation is the scope and the settings of one sync.
type SyncOperation struct {
	// Revision replaces the source's targetRevision.
	// +optional
	Revision string `json:"revision,omitempty"`

	// Revisions replace those of the sources, in order.
	// +optional
	Revisions []string `json:"revisions,omitempty"`

	// Prune deletes the objects that left the sources.
	// +optional
	Prune bool `json:"prune,omitempty"`

	// DryRun has the server judge the sync, and changes nothing.
	// +optional
	DryRun bool `json:"dryRun,omitempty"`

	// Resources limits the sync to these objects, and skips hooks.
	// +optional
	Resources []OperationResource `json:"resources,omitempty"`

	// SyncOptions are Key=value settings. Those that differ from the spec's are not supported.
	// +optional
	SyncOptions []string `json:"syncOptions,omitempty"`

	// SyncStrategy says whether hooks run.
	// +optional
	SyncStrategy *SyncStrategy `json:"syncStrategy,omitempty"`

	// AutoHealAttemptsCount is Argo CD's own bookkeeping, and has no effect.
	// +optional
	AutoHealAttemptsCount int64 `json:"autoHealAttemptsCount,omitempty"`

	// Source is not supported.
	// +kubebuilder:validation:Type=object
	// +optional
	Source *apiextensionsv1.JSON `json:"source,omitempty"`

	// Sources is not supported.
	// +optional
	Sources []apiextensionsv1.JSON `json:"sources,omitempty"`

	// Manifests is not supported.
	// +optional
	Manifests []string `json:"manifests,omitempty"`
}

// OperationResource names an object.
type OperationResource struct {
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
}

// SyncStrategy has one of its fields set.
type SyncStrategy struct {
	// Apply syncs without hooks.
	// +optional
	Apply *StrategySettings `json:"apply,omitempty"`

	// Hook syncs with hooks, which is the default.
	// +optional
	Hook *StrategySettings `json:"hook,omitempty"`
}

// StrategySettings are the settings of either strategy.
type StrategySettings struct {
	// Force recreates an object whose immutable fields changed.
	// +optional
	Force bool `json:"force,omitempty"`
}

// OperationPhase says how an operation or a hook stands.
type OperationPhase string

// The values of OperationPhase.
const (
	OperationRunning     OperationPhase = "Running"
	OperationTerminating OperationPhase = "Terminating"
	OperationSucceeded   OperationPhase = "Succeeded"
	OperationFailed      OperationPhase = "Failed"
	OperationError       OperationPhase = "Error"
)

// OperationState is the latest sync.
type OperationState struct {
	// Operation is what was asked for.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Operation Operation `json:"operation,omitempty,omitzero"`

	// Phase is Running, Terminating, Succeeded, Failed or Error.
	// +optional
	Phase OperationPhase `json:"phase,omitempty"`

	// Message says what the sync waits for, or how it ended.
	// +optional
	Message string `json:"message,omitempty"`

	// StartedAt is when it began.
	// +optional
	StartedAt *metav1.Time `json:"startedAt,omitempty"`

	// FinishedAt is when it ended.
	// +optional
	FinishedAt *metav1.Time `json:"finishedAt,omitempty"`

	// RetryCount is how often it was tried again.
	// +optional
	RetryCount int64 `json:"retryCount,omitempty"`

	// SyncResult says what was synced.
	// +optional
	SyncResult *SyncResult `json:"syncResult,omitempty"`
}

// SyncResult is what one sync did.
type SyncResult struct {
	// Revision is the source's commit or version.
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

	// Resources lists the objects and hooks.
	// +optional
	Resources []ResourceResult `json:"resources,omitempty"`

	// ManagedNamespaceMetadata is what was put on the namespace.
	// +optional
	ManagedNamespaceMetadata *NamespaceMetadata `json:"managedNamespaceMetadata,omitempty"`
}

// The values of ResourceResult.Status.
const (
	ResultSynced       = "Synced"
	ResultSyncFailed   = "SyncFailed"
	ResultPruned       = "Pruned"
	ResultPruneSkipped = "PruneSkipped"
)

// ResourceResult is what a sync did with one object.
//
// +kubebuilder:pruning:PreserveUnknownFields
type ResourceResult struct {
	Resource `json:",inline"`

	// Status is Synced, SyncFailed, Pruned or PruneSkipped. A hook has none.
	// +optional
	Status string `json:"status,omitempty"`

	// Message explains the status.
	// +optional
	Message string `json:"message,omitempty"`

	// HookType is the phase that a hook belongs to.
	// +optional
	HookType string `json:"hookType,omitempty"`

	// HookPhase says how a hook stands.
	// +optional
	HookPhase OperationPhase `json:"hookPhase,omitempty"`

	// SyncPhase is the phase that the object was handled in.
	// +optional
	SyncPhase string `json:"syncPhase,omitempty"`
}

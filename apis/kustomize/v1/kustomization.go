package v1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/winchcd/winch/apis/meta"
)

// KustomizationSpec says what to render, and how to apply it.
type KustomizationSpec struct {
	// SourceRef names the source whose artifact holds the manifests.
	SourceRef SourceReference `json:"sourceRef"`

	// Path is the directory to render, from the artifact's root. Without a
	// kustomization file there, every YAML file below it is used.
	// +optional
	Path string `json:"path,omitempty"`

	// Interval is how often whatever cannot be watched is checked. New
	// revisions, drift and health are seen at once.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern="^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
	Interval metav1.Duration `json:"interval"`

	// RetryInterval is the time until a failed pass is tried again. It
	// defaults to interval.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern="^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
	// +optional
	RetryInterval *metav1.Duration `json:"retryInterval,omitempty"`

	// Timeout bounds each of rendering, applying and waiting for health. It
	// defaults to interval less 30s, and is never below 30s.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern="^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
	// +optional
	Timeout *metav1.Duration `json:"timeout,omitempty"`

	// Prune deletes objects that were applied earlier and are no longer rendered.
	Prune bool `json:"prune"`

	// DeletionPolicy says what happens to the applied objects when this
	// Kustomization is deleted. MirrorPrune, the default, deletes them if prune
	// is true. Delete deletes them. WaitForTermination also waits, up to
	// timeout, until they are gone. Orphan keeps them.
	// +kubebuilder:validation:Enum=MirrorPrune;Delete;WaitForTermination;Orphan
	// +optional
	DeletionPolicy string `json:"deletionPolicy,omitempty"`

	// Suspend stops all work. Deleting a suspended Kustomization keeps its objects.
	// +optional
	Suspend bool `json:"suspend,omitempty"`

	// Force deletes and recreates an object when a change touches an immutable
	// field and the replacement is valid.
	// +kubebuilder:default=false
	// +optional
	Force bool `json:"force,omitempty"`

	// Sync says when changes are applied, and what is done about drift.
	// +optional
	Sync *meta.SyncPolicy `json:"sync,omitempty"`

	// Jsonnet takes the objects from a Jsonnet program instead of YAML files.
	// The other fields then apply to them as usual.
	// +optional
	Jsonnet *Jsonnet `json:"jsonnet,omitempty"`

	// DependsOn lists Kustomizations that must be ready before this one is applied.
	// +optional
	DependsOn []meta.DependencyReference `json:"dependsOn,omitempty"`

	// Wait holds Ready until every applied object is healthy. It overrides healthChecks.
	// +optional
	Wait bool `json:"wait,omitempty"`

	// HealthChecks lists objects that must be healthy for this Kustomization to be Ready.
	// +optional
	HealthChecks []meta.ObjectReference `json:"healthChecks,omitempty"`

	// HealthCheckExprs replace the built-in health rules for the kinds that they name.
	// +optional
	HealthCheckExprs []meta.HealthCheckExpr `json:"healthCheckExprs,omitempty"`

	// Ignore lists fields that are set when an object is created and never corrected.
	// +optional
	Ignore []meta.IgnoreRule `json:"ignore,omitempty"`

	// ServiceAccountName is the account, in this namespace, to impersonate for
	// every request about the applied objects.
	// +optional
	ServiceAccountName string `json:"serviceAccountName,omitempty"`

	// KubeConfig applies the objects to a remote cluster.
	// +optional
	KubeConfig *meta.KubeConfigReference `json:"kubeConfig,omitempty"`

	// TargetNamespace puts every namespaced object in this namespace, which is
	// not created for you.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +optional
	TargetNamespace string `json:"targetNamespace,omitempty"`

	// NamePrefix is put before the name of every object.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=200
	// +optional
	NamePrefix string `json:"namePrefix,omitempty"`

	// NameSuffix is put after the name of every object.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=200
	// +optional
	NameSuffix string `json:"nameSuffix,omitempty"`

	// Patches are applied after those of the kustomization file.
	// +optional
	Patches []meta.Patch `json:"patches,omitempty"`

	// Images rewrite container images. They are merged by name with those of
	// the kustomization file.
	// +optional
	Images []meta.Image `json:"images,omitempty"`

	// Components are directories of Kustomize components, relative to path.
	// +optional
	Components []string `json:"components,omitempty"`

	// IgnoreMissingComponents skips entries of components that do not exist.
	// +optional
	IgnoreMissingComponents bool `json:"ignoreMissingComponents,omitempty"`

	// BuildMetadata replaces the kustomization file's list of that name, such
	// as originAnnotations and transformerAnnotations.
	// +optional
	BuildMetadata []string `json:"buildMetadata,omitempty"`

	// CommonMetadata adds labels and annotations to every object.
	// +optional
	CommonMetadata *meta.CommonMetadata `json:"commonMetadata,omitempty"`

	// Decryption decrypts SOPS files and objects in memory.
	// +optional
	Decryption *Decryption `json:"decryption,omitempty"`

	// PostBuild substitutes ${variables} in the rendered objects.
	// +optional
	PostBuild *PostBuild `json:"postBuild,omitempty"`
}

// SourceReference names a source.
type SourceReference struct {
	// APIVersion is the source's group and version. The kind alone decides.
	// +optional
	APIVersion string `json:"apiVersion,omitempty"`

	// Kind is the source's kind. An ExternalArtifact that no ArtifactGenerator
	// makes needs the ExternalArtifact feature gate.
	// +kubebuilder:validation:Enum=OCIRepository;GitRepository;Bucket;ExternalArtifact
	Kind string `json:"kind"`

	// Name is the source's name.
	Name string `json:"name"`

	// Namespace is the source's namespace. It defaults to the Kustomization's.
	// +optional
	Namespace string `json:"namespace,omitempty"`
}

// Jsonnet renders the path with Jsonnet.
type Jsonnet struct {
	// Entrypoint is the file to evaluate, relative to path. It yields an
	// object, or any nesting of arrays and maps of objects.
	// +kubebuilder:default="main.jsonnet"
	// +optional
	Entrypoint string `json:"entrypoint,omitempty"`

	// Libs are directories, relative to path, that imports are searched in.
	// +optional
	Libs []string `json:"libs,omitempty"`

	// ExtVars are the strings that std.extVar returns.
	// +optional
	ExtVars map[string]string `json:"extVars,omitempty"`

	// TLAs are the string arguments of a top-level function.
	// +optional
	TLAs map[string]string `json:"tlas,omitempty"`
}

// Decryption says how to decrypt.
type Decryption struct {
	// Provider is the encryption format, which must be sops.
	// +kubebuilder:validation:Enum=sops
	Provider string `json:"provider"`

	// SecretRef names a Secret of keys and credentials: *.agekey, *.asc,
	// sops.vault-token, sops.aws-kms, sops.azure-kv and sops.gcp-kms.
	// +optional
	SecretRef *meta.LocalObjectReference `json:"secretRef,omitempty"`

	// ServiceAccountName names a ServiceAccount in this namespace whose cloud
	// identity unwraps keys in place of the controller's. It needs the
	// ObjectLevelWorkloadIdentity feature gate.
	// +optional
	ServiceAccountName string `json:"serviceAccountName,omitempty"`
}

// PostBuild says which variables to substitute.
type PostBuild struct {
	// Substitute gives variables inline. They win over substituteFrom.
	// +optional
	Substitute map[string]string `json:"substitute,omitempty"`

	// SubstituteFrom reads variables from ConfigMaps and Secrets in this
	// namespace. Later entries win.
	// +optional
	SubstituteFrom []SubstituteReference `json:"substituteFrom,omitempty"`

	// SubstituteStrategy is WithVariables, the default, to substitute only when
	// some variable is defined, or Always, to apply defaults even with none.
	// +kubebuilder:validation:Enum=WithVariables;Always
	// +optional
	SubstituteStrategy string `json:"substituteStrategy,omitempty"`
}

// SubstituteReference names a ConfigMap or Secret of variables.
type SubstituteReference struct {
	// Kind is Secret or ConfigMap.
	// +kubebuilder:validation:Enum=Secret;ConfigMap
	Kind string `json:"kind"`

	// Name is the object's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// Optional treats a missing object as one with no variables.
	// +kubebuilder:default=false
	// +optional
	Optional bool `json:"optional,omitempty"`
}

// KustomizationStatus is the state of a Kustomization.
// It is atomic, which spares the API server the tracking of each field in every write.
//
// +structType=atomic
type KustomizationStatus struct {
	meta.Status   `json:",inline"`
	meta.Delivery `json:",inline"`

	// LastAppliedRevision is the last source revision that was applied and
	// passed its health checks.
	// +optional
	LastAppliedRevision string `json:"lastAppliedRevision,omitempty"`

	// LastAppliedOriginRevision is the revision that the last applied artifact
	// was built from, where its metadata says so.
	// +optional
	LastAppliedOriginRevision string `json:"lastAppliedOriginRevision,omitempty"`

	// LastAttemptedRevision is the last source revision whose build was started.
	// +optional
	LastAttemptedRevision string `json:"lastAttemptedRevision,omitempty"`

	// History holds the last five pairs of render and outcome, newest first.
	// +optional
	History []meta.Snapshot `json:"history,omitempty"`
}

// Kustomization renders a directory of a source and keeps a cluster equal to it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=ks,categories=all;fluxcd;fluxcd-appliers
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Sync",type=string,JSONPath=`.status.sync.status`
// +kubebuilder:printcolumn:name="Health",type=string,JSONPath=`.status.health.status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Kustomization struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says what to render, and how to apply it.
	Spec KustomizationSpec `json:"spec,omitempty"`

	// Status reports what was applied, and the outcome of the last pass.
	// +kubebuilder:default={"observedGeneration":-1}
	Status KustomizationStatus `json:"status,omitempty"`
}

// CommonStatus returns the part of status that every kind has.
func (in *Kustomization) CommonStatus() *meta.Status { return &in.Status.Status }

// DeliveryStatus returns the part of status that every applier has.
func (in *Kustomization) DeliveryStatus() *meta.Delivery { return &in.Status.Delivery }

// Suspended reports whether work on the object is paused.
func (in *Kustomization) Suspended() bool { return in.Spec.Suspend }

// Interval returns the time between passes.
func (in *Kustomization) Interval() time.Duration { return in.Spec.Interval.Duration }

// RetryInterval returns the time until a failed pass is tried again.
func (in *Kustomization) RetryInterval() time.Duration {
	if in.Spec.RetryInterval != nil {
		return in.Spec.RetryInterval.Duration
	}
	return in.Interval()
}

// Timeout returns spec.timeout with its default and its floor applied.
func (in *Kustomization) Timeout() time.Duration {
	const floor = 30 * time.Second
	if in.Spec.Timeout != nil {
		return max(in.Spec.Timeout.Duration, floor)
	}
	return max(in.Interval()-floor, floor)
}

// KustomizationList is a list of Kustomizations.
//
// +kubebuilder:object:root=true
type KustomizationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Kustomization `json:"items"`
}

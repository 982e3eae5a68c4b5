package v2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/winchcd/winch/apis/meta"
)

// Action is something that is done to a release.
type Action string

// The actions that a Snapshot can record.
const (
	ActionInstall              Action = "install"
	ActionUpgrade              Action = "upgrade"
	ActionRollback             Action = "rollback"
	ActionUninstall            Action = "uninstall"
	ActionUninstallRemediation Action = "uninstall-remediation"
)

// HelmReleaseStatus is the state of a HelmRelease.
// It is atomic, which spares the API server the tracking of each field in every write.
//
// +structType=atomic
type HelmReleaseStatus struct {
	meta.Status `json:",inline"`

	meta.Delivery `json:",inline"`

	// HelmChart is the HelmChart that was made for spec.chart, as namespace/name.
	// +optional
	HelmChart string `json:"helmChart,omitempty"`

	// StorageNamespace is where the current release's Secrets are.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +optional
	StorageNamespace string `json:"storageNamespace,omitempty"`

	// History holds the revisions back to the last good one before the newest, newest first.
	// +optional
	History []Snapshot `json:"history,omitempty"`

	// Failures counts the failed actions since the spec, chart or values last changed.
	// +optional
	Failures int64 `json:"failures,omitempty"`

	// InstallFailures counts the failed installs among them.
	// +optional
	InstallFailures int64 `json:"installFailures,omitempty"`

	// UpgradeFailures counts the failed upgrades among them.
	// +optional
	UpgradeFailures int64 `json:"upgradeFailures,omitempty"`

	// LastAttemptedGeneration is the generation that the counts are for.
	// +optional
	LastAttemptedGeneration int64 `json:"lastAttemptedGeneration,omitempty"`

	// LastAttemptedRevision is the chart version that the counts are for.
	// +optional
	LastAttemptedRevision string `json:"lastAttemptedRevision,omitempty"`

	// LastAttemptedRevisionDigest is the digest of that chart's OCI artifact, if it has one.
	// +optional
	LastAttemptedRevisionDigest string `json:"lastAttemptedRevisionDigest,omitempty"`

	// LastAttemptedConfigDigest is the digest of the values that the counts are for.
	// +optional
	LastAttemptedConfigDigest string `json:"lastAttemptedConfigDigest,omitempty"`

	// LastAttemptedRelease is the release that was last installed or upgraded, as namespace/name.
	// It locates one whose first action was cut off before the history had it.
	// +optional
	LastAttemptedRelease string `json:"lastAttemptedRelease,omitempty"`

	// LastAttemptedReleaseAction says whose settings apply to a failure: the install's or the
	// upgrade's.
	// +kubebuilder:validation:Enum=install;upgrade
	// +optional
	LastAttemptedReleaseAction Action `json:"lastAttemptedReleaseAction,omitempty"`

	// LastAttemptedReleaseActionDuration is how long that action took.
	// +optional
	LastAttemptedReleaseActionDuration *metav1.Duration `json:"lastAttemptedReleaseActionDuration,omitempty"`

	// ObservedPostRenderersDigest is the digest of the spec.postRenderers behind the release.
	// +optional
	ObservedPostRenderersDigest string `json:"observedPostRenderersDigest,omitempty"`

	// ObservedCommonMetadataDigest is the digest of the spec.commonMetadata behind the release.
	// +optional
	ObservedCommonMetadataDigest string `json:"observedCommonMetadataDigest,omitempty"`

	// LastHandledForceAt is the last forceAt annotation that was seen.
	// +optional
	LastHandledForceAt string `json:"lastHandledForceAt,omitempty"`

	// LastHandledResetAt is the last resetAt annotation that was seen.
	// +optional
	LastHandledResetAt string `json:"lastHandledResetAt,omitempty"`

	// LastAttemptedValuesChecksum was written by early versions of Flux, and is cleared.
	// +optional
	LastAttemptedValuesChecksum string `json:"lastAttemptedValuesChecksum,omitempty"`

	// LastReleaseRevision was written by early versions of Flux, and is cleared.
	// +optional
	LastReleaseRevision int `json:"lastReleaseRevision,omitempty"`
}

// Snapshot describes one revision of a Helm release.
type Snapshot struct {
	// APIVersion says how digest was computed.
	// +optional
	APIVersion string `json:"apiVersion,omitempty"`

	// Name is the release's name.
	Name string `json:"name"`

	// Namespace is the release's target namespace.
	Namespace string `json:"namespace"`

	// Version is Helm's revision number.
	Version int `json:"version"`

	// Status is Helm's status of the revision.
	Status string `json:"status"`

	// Action is what made the revision, or removed it.
	// +optional
	Action Action `json:"action,omitempty"`

	// Digest identifies the stored revision.
	Digest string `json:"digest"`

	// ChartName is the chart's name.
	ChartName string `json:"chartName"`

	// ChartVersion is the chart's version.
	ChartVersion string `json:"chartVersion"`

	// AppVersion is the chart's appVersion.
	// +optional
	AppVersion string `json:"appVersion,omitempty"`

	// OCIDigest is the digest of the chart's OCI artifact, if it has one.
	// +optional
	OCIDigest string `json:"ociDigest,omitempty"`

	// ConfigDigest is the digest of the values.
	ConfigDigest string `json:"configDigest"`

	// FirstDeployed is when the release was installed.
	FirstDeployed metav1.Time `json:"firstDeployed"`

	// LastDeployed is when the revision was made.
	LastDeployed metav1.Time `json:"lastDeployed"`

	// Deleted is when the release was uninstalled.
	// +optional
	Deleted *metav1.Time `json:"deleted,omitempty"`

	// TestHooks is present once the revision has been tested, with each test's result.
	// +optional
	TestHooks *map[string]TestResult `json:"testHooks,omitempty"`
}

// TestResult is the last run of one test.
type TestResult struct {
	// LastStarted is when it began.
	// +optional
	LastStarted *metav1.Time `json:"lastStarted,omitempty"`

	// LastCompleted is when it ended.
	// +optional
	LastCompleted *metav1.Time `json:"lastCompleted,omitempty"`

	// Phase is Succeeded or Failed, and empty if it was not run.
	// +optional
	Phase string `json:"phase,omitempty"`
}

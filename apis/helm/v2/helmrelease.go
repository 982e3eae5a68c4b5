package v2

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/winchcd/winch/apis/meta"
)

// HelmReleaseKind is the kind of HelmRelease.
const HelmReleaseKind = "HelmRelease"

// The values of DriftDetection.Mode.
const (
	DriftEnabled  = "enabled"
	DriftWarn     = "warn"
	DriftDisabled = "disabled"
)

// The values of HelmReleaseSpec.PostRenderStrategy.
const (
	PostRenderNoHooks  = "nohooks"
	PostRenderCombined = "combined"
	PostRenderSeparate = "separate"
)

// The values of WaitStrategy.Name.
const (
	WaitPoller = "poller"
	WaitLegacy = "legacy"
)

// HelmReleaseSpec says which chart to release, with which values, and what to do when that fails.
// +kubebuilder:validation:XValidation:rule="has(self.chart) != has(self.chartRef)",message="set exactly one of chart and chartRef"
type HelmReleaseSpec struct {
	// Chart describes a HelmChart that the controller makes for this release.
	// +optional
	Chart *ChartTemplate `json:"chart,omitempty"`

	// ChartRef names a source whose artifact is the chart.
	// +optional
	ChartRef *ChartReference `json:"chartRef,omitempty"`

	// Interval is the time between passes. It never upgrades a healthy release.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern="^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
	Interval metav1.Duration `json:"interval"`

	// Timeout bounds the render, each hook and each wait of an action. It defaults to 5m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern="^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
	// +optional
	Timeout *metav1.Duration `json:"timeout,omitempty"`

	// Suspend stops all work. Deleting a suspended HelmRelease leaves its release in place.
	// +optional
	Suspend bool `json:"suspend,omitempty"`

	// ReleaseName defaults to [targetNamespace-]name. Changing it uninstalls the old release.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=53
	// +optional
	ReleaseName string `json:"releaseName,omitempty"`

	// TargetNamespace is the release's namespace. It defaults to the HelmRelease's.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +optional
	TargetNamespace string `json:"targetNamespace,omitempty"`

	// StorageNamespace holds Helm's release Secrets. It defaults to the HelmRelease's.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +optional
	StorageNamespace string `json:"storageNamespace,omitempty"`

	// MaxHistory is how many revisions Helm keeps. It defaults to 5, and 0 keeps all.
	// +optional
	MaxHistory *int `json:"maxHistory,omitempty"`

	// ServiceAccountName is the account, in this namespace, to impersonate for every request about the
	// release.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +optional
	ServiceAccountName string `json:"serviceAccountName,omitempty"`

	// KubeConfig releases to a remote cluster.
	// +optional
	KubeConfig *meta.KubeConfigReference `json:"kubeConfig,omitempty"`

	// PersistentClient set to false looks the cluster's kinds up afresh at each step of an action.
	// +optional
	PersistentClient *bool `json:"persistentClient,omitempty"`

	// DependsOn lists HelmReleases and Kustomizations that must be ready before a release is made.
	// +optional
	DependsOn []meta.DependencyReference `json:"dependsOn,omitempty"`

	// Values are laid over those of valuesFrom.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Values *runtime.RawExtension `json:"values,omitempty"`

	// ValuesFrom reads values from ConfigMaps and Secrets in this namespace. Later entries win.
	// +optional
	ValuesFrom []ValuesReference `json:"valuesFrom,omitempty"`

	// PostRenderers change the rendered objects, in order.
	// +optional
	PostRenderers []PostRenderer `json:"postRenderers,omitempty"`

	// PostRenderStrategy says whether hooks are post-rendered with the other objects (combined, the
	// default), apart from them (separate), or not at all (nohooks).
	// +kubebuilder:validation:Enum=nohooks;combined;separate
	// +optional
	PostRenderStrategy string `json:"postRenderStrategy,omitempty"`

	// CommonMetadata is added to every rendered object.
	// +optional
	CommonMetadata *meta.CommonMetadata `json:"commonMetadata,omitempty"`

	// WaitStrategy says how objects are judged while an action waits.
	// +optional
	WaitStrategy *WaitStrategy `json:"waitStrategy,omitempty"`

	// HealthCheckExprs replace the built-in health rules for the kinds that they name.
	// +optional
	HealthCheckExprs []meta.HealthCheckExpr `json:"healthCheckExprs,omitempty"`

	// DriftDetection says what is done when an object differs from the release.
	// +optional
	DriftDetection *DriftDetection `json:"driftDetection,omitempty"`

	// Sync says when a release may be made. Only mode and windows apply: the rest is driftDetection
	// and remediation here.
	// +optional
	Sync *meta.SyncPolicy `json:"sync,omitempty"`

	// Install configures the first release.
	// +optional
	Install *Install `json:"install,omitempty"`

	// Upgrade configures later releases.
	// +optional
	Upgrade *Upgrade `json:"upgrade,omitempty"`

	// Test configures the chart's tests.
	// +optional
	Test *Test `json:"test,omitempty"`

	// Rollback configures a return to an earlier revision.
	// +optional
	Rollback *Rollback `json:"rollback,omitempty"`

	// Uninstall configures the removal of the release.
	// +optional
	Uninstall *Uninstall `json:"uninstall,omitempty"`
}

// ValuesReference names values in a ConfigMap or Secret.
type ValuesReference struct {
	// Kind is Secret or ConfigMap.
	// +kubebuilder:validation:Enum=Secret;ConfigMap
	Kind string `json:"kind"`

	// Name is the object's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// ValuesKey is the entry to read. It defaults to values.yaml.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[\-._a-zA-Z0-9]+$`
	// +optional
	ValuesKey string `json:"valuesKey,omitempty"`

	// TargetPath puts the entry at one path, as Helm's --set would. Without it, the entry is a values
	// file.
	// +kubebuilder:validation:MaxLength=250
	// +kubebuilder:validation:Pattern=`^([a-zA-Z0-9_\-.\\\/]|\[[0-9]{1,5}\])+$`
	// +optional
	TargetPath string `json:"targetPath,omitempty"`

	// Literal takes the entry for targetPath as text, exactly as it is.
	// +optional
	Literal bool `json:"literal,omitempty"`

	// Optional passes over a missing object or entry.
	// +optional
	Optional bool `json:"optional,omitempty"`
}

// PostRenderer is one step of post-rendering.
type PostRenderer struct {
	// Kustomize changes the objects as Kustomize would.
	// +optional
	Kustomize *Kustomize `json:"kustomize,omitempty"`
}

// Kustomize holds the changes of one post-renderer.
type Kustomize struct {
	// Patches are strategic merge or JSON patches.
	// +optional
	Patches []meta.Patch `json:"patches,omitempty"`

	// Images replace containers' image names, tags and digests.
	// +optional
	Images []meta.Image `json:"images,omitempty"`
}

// WaitStrategy says how objects are judged while an action waits.
type WaitStrategy struct {
	// Name is poller, to judge every kind and stop at the first failure, or legacy, to wait only for
	// Kubernetes' own kinds.
	// +kubebuilder:validation:Enum=poller;legacy
	Name string `json:"name"`
}

// DriftDetection says what is done when an object differs from the release.
type DriftDetection struct {
	// Mode is enabled to put drift back, warn to report it, or disabled not to look. Unset, drift
	// shows only in status.sync.
	// +kubebuilder:validation:Enum=enabled;warn;disabled
	// +optional
	Mode string `json:"mode,omitempty"`

	// Ignore lists fields whose changes are not drift.
	// +optional
	Ignore []meta.IgnoreRule `json:"ignore,omitempty"`
}

// HelmRelease keeps a Helm release equal to a chart and its values.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=hr,categories=all;fluxcd;fluxcd-appliers
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Sync",type=string,JSONPath=`.status.sync.status`
// +kubebuilder:printcolumn:name="Health",type=string,JSONPath=`.status.health.status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type HelmRelease struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says which chart to release, and how.
	Spec HelmReleaseSpec `json:"spec,omitempty"`

	// Status reports the release, and the outcome of the last pass.
	// +kubebuilder:default={"observedGeneration":-1}
	Status HelmReleaseStatus `json:"status,omitempty"`
}

// CommonStatus returns the part of status that every kind has.
func (in *HelmRelease) CommonStatus() *meta.Status { return &in.Status.Status }

// DeliveryStatus returns the part of status that every applier has.
func (in *HelmRelease) DeliveryStatus() *meta.Delivery { return &in.Status.Delivery }

// Suspended reports whether work on the object is paused.
func (in *HelmRelease) Suspended() bool { return in.Spec.Suspend }

// Interval returns the time between passes.
func (in *HelmRelease) Interval() time.Duration { return in.Spec.Interval.Duration }

// HelmReleaseList is a list of HelmReleases.
//
// +kubebuilder:object:root=true
type HelmReleaseList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []HelmRelease `json:"items"`
}

// ReleasedVersion returns the chart version of the newest revision that did not fail, unless that was uninstalled.
func (in *HelmRelease) ReleasedVersion() string {
	for _, snapshot := range in.Status.History {
		switch snapshot.Status {
		case "deployed", "superseded":
			return snapshot.ChartVersion
		case "uninstalled":
			return ""
		}
	}
	return ""
}

package v1

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/winchcd/winch/apis/meta"
)

// HelmRepositoryKind is the kind of HelmRepository.
const HelmRepositoryKind = "HelmRepository"

// The values of HelmRepositorySpec.Type.
const (
	HelmRepositoryTypeDefault = "default"
	HelmRepositoryTypeOCI     = "oci"
)

// HelmRepositorySpec says where Helm charts are published.
type HelmRepositorySpec struct {
	// URL is the folder that holds index.yaml or, for type oci, what precedes a chart's name.
	// +kubebuilder:validation:Pattern="^(http|https|oci)://.*$"
	URL string `json:"url"`

	// SecretRef names a Secret with username and password or, for type oci, .dockerconfigjson.
	// +optional
	SecretRef *meta.LocalObjectReference `json:"secretRef,omitempty"`

	// CertSecretRef names a Secret with a certificate authority to trust in
	// ca.crt, and a client certificate in tls.crt and tls.key.
	// +optional
	CertSecretRef *meta.LocalObjectReference `json:"certSecretRef,omitempty"`

	// ProxySecretRef names a Secret with the address of an HTTP or SOCKS5
	// proxy, and optionally its username and password.
	// +optional
	ProxySecretRef *meta.LocalObjectReference `json:"proxySecretRef,omitempty"`

	// PassCredentials sends the credentials also to another host that the index
	// names for a chart. They never follow a redirect to another host.
	// +optional
	PassCredentials bool `json:"passCredentials,omitempty"`

	// Interval is how often the index is checked. The default is a minute.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern="^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
	// +optional
	Interval metav1.Duration `json:"interval,omitzero"`

	// Insecure allows a registry that speaks plain HTTP. It applies only to type oci.
	// +optional
	Insecure bool `json:"insecure,omitempty"`

	// Timeout bounds one fetch of the index or of a chart. The default is a minute.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern="^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
	// +optional
	Timeout *metav1.Duration `json:"timeout,omitempty"`

	// Suspend stops fetching. The current artifact stays.
	// +optional
	Suspend bool `json:"suspend,omitempty"`

	// AccessFrom has no meaning in Flux, and is not implemented: setting it
	// stalls the object with reason Unsupported.
	// +optional
	AccessFrom *AccessFrom `json:"accessFrom,omitempty"`

	// Type is default for an HTTP index, or oci for a registry. One of type oci
	// only holds settings: it has no artifact and no conditions.
	// +kubebuilder:validation:Enum=default;oci
	// +optional
	Type string `json:"type,omitempty"`

	// Provider selects how to authenticate to a registry: generic uses the
	// Secret, and aws, azure and gcp use the controller's cloud identity unless
	// secretRef is set. It applies only to type oci.
	// +kubebuilder:validation:Enum=generic;aws;azure;gcp
	// +kubebuilder:default=generic
	// +optional
	Provider string `json:"provider,omitempty"`
}

// AccessFrom lists the namespaces that may refer to an object.
type AccessFrom struct {
	// NamespaceSelectors select namespaces. One must match.
	NamespaceSelectors []NamespaceSelector `json:"namespaceSelectors"`
}

// NamespaceSelector selects namespaces by their labels.
type NamespaceSelector struct {
	// MatchLabels are labels that the namespace must all have. None selects every namespace.
	// +optional
	MatchLabels map[string]string `json:"matchLabels,omitempty"`
}

// HelmRepositoryStatus is the state of a HelmRepository.
type HelmRepositoryStatus struct {
	meta.Status `json:",inline"`

	// Artifact is the last artifact that was made. A failure leaves it in place.
	// +optional
	Artifact *meta.Artifact `json:"artifact,omitempty"`

	// URL always serves the current artifact. Prefer artifact.url, which goes with a digest.
	// +optional
	URL string `json:"url,omitempty"`
}

// HelmRepository follows the index of a Helm repository, or describes a registry of charts.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=helmrepo,categories=all;fluxcd;fluxcd-sources
// +kubebuilder:printcolumn:name="URL",type=string,JSONPath=`.spec.url`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type HelmRepository struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says where Helm charts are published.
	Spec HelmRepositorySpec `json:"spec,omitempty"`

	// Status reports the current artifact and the outcome of the last fetch.
	// +kubebuilder:default={"observedGeneration":-1}
	Status HelmRepositoryStatus `json:"status,omitempty"`
}

// CommonStatus returns the part of status that every kind has.
func (in *HelmRepository) CommonStatus() *meta.Status { return &in.Status.Status }

// Suspended reports whether work on the object is paused.
func (in *HelmRepository) Suspended() bool { return in.Spec.Suspend }

// IsStatic reports whether the object only holds settings.
func (in *HelmRepository) IsStatic() bool { return in.Spec.Type == HelmRepositoryTypeOCI }

// ClearStatus empties the status.
func (in *HelmRepository) ClearStatus() { in.Status = HelmRepositoryStatus{} }

// Interval returns the time between passes.
func (in *HelmRepository) Interval() time.Duration {
	return cmp.Or(in.Spec.Interval.Duration, time.Minute)
}

// GetArtifact returns the current artifact, or nil.
func (in *HelmRepository) GetArtifact() *meta.Artifact { return in.Status.Artifact }

// GetConditions returns the object's conditions.
func (in *HelmRepository) GetConditions() []metav1.Condition { return in.Status.Conditions }

// HelmRepositoryList is a list of HelmRepositories.
//
// +kubebuilder:object:root=true
type HelmRepositoryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []HelmRepository `json:"items"`
}

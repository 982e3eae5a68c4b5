package v1alpha1

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/winchcd/winch/apis/meta"
)

// ApplicationSpec says what to render, and where and when to apply it.
type ApplicationSpec struct {
	// Project names the AppProject that limits the Application. It defaults to "default".
	// +optional
	Project string `json:"project,omitempty"`

	// Source is where the objects come from.
	// +optional
	Source *Source `json:"source,omitempty"`

	// Sources replaces source with several. Of two equal objects, the later wins.
	// +optional
	Sources []Source `json:"sources,omitempty"`

	// Destination is the cluster, and the namespace for objects that name none.
	Destination Destination `json:"destination"`

	// SyncPolicy says when and how to sync. Without automated, a person starts each sync.
	// +optional
	SyncPolicy *SyncPolicy `json:"syncPolicy,omitempty"`

	// IgnoreDifferences lists fields that do not make an object OutOfSync.
	// +optional
	IgnoreDifferences []IgnoreDifference `json:"ignoreDifferences,omitempty"`

	// Info is shown with the Application, and has no other effect.
	// +optional
	Info []Info `json:"info,omitempty"`

	// RevisionHistoryLimit is how many syncs status.history keeps. It defaults to 10.
	// +optional
	RevisionHistoryLimit *int64 `json:"revisionHistoryLimit,omitempty"`

	// SourceHydrator is not supported.
	// +kubebuilder:validation:Type=object
	// +optional
	SourceHydrator *apiextensionsv1.JSON `json:"sourceHydrator,omitempty"`
}

// Destination is a cluster and a namespace.
type Destination struct {
	// Server is the cluster's URL, or https://kubernetes.default.svc for the local one.
	// +optional
	Server string `json:"server,omitempty"`

	// Name names the cluster in place of server. The local one is in-cluster.
	// +optional
	Name string `json:"name,omitempty"`

	// Namespace is given to the objects that name none.
	// +optional
	Namespace string `json:"namespace,omitempty"`
}

// NamesLocal reports whether it gives the address or the default name of the controller's own cluster.
func (in *Destination) NamesLocal() bool {
	return strings.TrimRight(in.Server, "/") == LocalServer || in.Name == LocalName
}

// Info is a fact for people to read.
type Info struct {
	// Name says what the fact is about.
	Name string `json:"name"`

	// Value is the fact.
	Value string `json:"value"`
}

// IgnoreDifference selects objects, and fields of them that are not compared.
type IgnoreDifference struct {
	// Group is the objects' API group, or a glob.
	// +optional
	Group string `json:"group,omitempty"`

	// Kind is the objects' kind, or a glob.
	Kind string `json:"kind"`

	// Name limits the rule to objects of this name.
	// +optional
	Name string `json:"name,omitempty"`

	// Namespace limits the rule to objects in this namespace.
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// JSONPointers name the fields.
	// +optional
	JSONPointers []string `json:"jsonPointers,omitempty"`

	// JQPathExpressions select the fields with jq.
	// +optional
	JQPathExpressions []string `json:"jqPathExpressions,omitempty"`

	// ManagedFieldsManagers selects the fields that these field managers own.
	// +optional
	ManagedFieldsManagers []string `json:"managedFieldsManagers,omitempty"`
}

// SyncPolicy says when and how an Application is synced.
type SyncPolicy struct {
	// Automated syncs without being asked.
	// +optional
	Automated *Automated `json:"automated,omitempty"`

	// SyncOptions are Key=value settings, such as CreateNamespace=true.
	// +optional
	SyncOptions []string `json:"syncOptions,omitempty"`

	// Retry says how a failed sync is tried again.
	// +optional
	Retry *Retry `json:"retry,omitempty"`

	// ManagedNamespaceMetadata is put on the namespace that CreateNamespace=true makes.
	// +optional
	ManagedNamespaceMetadata *NamespaceMetadata `json:"managedNamespaceMetadata,omitempty"`
}

// Automated are the settings of automatic syncs.
type Automated struct {
	// Enabled turns automation off if false.
	// +optional
	Enabled *bool `json:"enabled,omitempty"`

	// Prune deletes the objects that left the sources.
	// +optional
	Prune bool `json:"prune,omitempty"`

	// SelfHeal puts a drifted object back.
	// +optional
	SelfHeal bool `json:"selfHeal,omitempty"`

	// AllowEmpty lets a render with no objects prune everything.
	// +optional
	AllowEmpty bool `json:"allowEmpty,omitempty"`
}

// Retry limits the attempts at a sync.
type Retry struct {
	// Limit is how often a failed sync is tried again. A negative one means for ever.
	// +optional
	Limit int64 `json:"limit,omitempty"`

	// Backoff spaces the attempts.
	// +optional
	Backoff *Backoff `json:"backoff,omitempty"`

	// Refresh lets an attempt take a newer revision.
	// +optional
	Refresh bool `json:"refresh,omitempty"`
}

// Backoff is a growing delay. A duration with no unit is in seconds.
type Backoff struct {
	// Duration is the first delay. It defaults to 5s.
	// +optional
	Duration string `json:"duration,omitempty"`

	// Factor multiplies the delay after each attempt. It defaults to 2.
	// +optional
	Factor *int64 `json:"factor,omitempty"`

	// MaxDuration is the longest delay. It defaults to 3m.
	// +optional
	MaxDuration string `json:"maxDuration,omitempty"`
}

// NamespaceMetadata is what is kept on a namespace.
type NamespaceMetadata struct {
	// Labels are set on the namespace.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`

	// Annotations are set on the namespace.
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`
}

// Application renders one or more sources and keeps a cluster equal to them.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=app;apps
// +kubebuilder:printcolumn:name="Sync Status",type=string,JSONPath=`.status.sync.status`
// +kubebuilder:printcolumn:name="Health Status",type=string,JSONPath=`.status.health.status`
// +kubebuilder:printcolumn:name="Revision",type=string,JSONPath=`.status.sync.revision`,priority=10
// +kubebuilder:printcolumn:name="Project",type=string,JSONPath=`.spec.project`,priority=10
type Application struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says what to render, and where and when to apply it.
	Spec ApplicationSpec `json:"spec"`

	// Operation asks for a sync, and is removed when that has ended.
	// +optional
	Operation *Operation `json:"operation,omitempty"`

	// Status compares the cluster with the sources.
	// +optional
	Status ApplicationStatus `json:"status,omitempty,omitzero"`
}

// AllSources returns spec.sources, or else spec.source.
func (in *ApplicationSpec) AllSources() []Source {
	if len(in.Sources) == 0 && in.Source != nil {
		return []Source{*in.Source}
	}
	return in.Sources
}

// ProjectName returns spec.project with its default applied.
func (in *ApplicationSpec) ProjectName() string {
	if in.Project == "" {
		return DefaultProject
	}
	return in.Project
}

// Automation returns the settings of automatic syncs, or nil if there are none or they are off.
func (in *ApplicationSpec) Automation() *Automated {
	if policy := in.SyncPolicy; policy != nil && policy.Automated != nil && (policy.Automated.Enabled == nil || *policy.Automated.Enabled) {
		return policy.Automated
	}
	return nil
}

// InstanceName is the Application's name in tracking annotations and labels.
func (in *Application) InstanceName(controlNamespace string) string {
	if in.Namespace == controlNamespace {
		return in.Name
	}
	return in.Namespace + "_" + in.Name
}

// LabelValue is the value of NameLabel: the name, or if that is too long for a label, its start and a checksum.
func (in *Application) LabelValue() string {
	const longest, kept = 63, 46
	if len(in.Name) <= longest {
		return in.Name
	}
	return fmt.Sprintf("%s_%.8x", in.Name[:kept], sha256.Sum256([]byte(in.Name)))
}

// CommonStatus returns the part of status that every kind has.
func (in *Application) CommonStatus() *meta.Status { return &in.Status.Winch.Status }

// DeliveryStatus returns the part of status that every applier has.
func (in *Application) DeliveryStatus() *meta.Delivery { return &in.Status.Winch.Delivery }

// Suspended reports whether work on the object is paused.
func (in *Application) Suspended() bool { return skipsReconcile(in.Annotations) }

func skipsReconcile(annotations map[string]string) bool {
	skip, _ := strconv.ParseBool(annotations[SkipReconcileAnnotation])
	return skip
}

// Interval returns the time between passes. Changes arrive by watch, so they only serve what cannot be watched.
func (in *Application) Interval() time.Duration { return 3 * time.Minute }

// ApplicationList is a list of Applications.
//
// +kubebuilder:object:root=true
type ApplicationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Application `json:"items"`
}

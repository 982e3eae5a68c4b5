package v1alpha1

import (
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/winchcd/winch/apis/meta"
)

// ApplicationSetSpec says which Applications to make, and how to keep them.
type ApplicationSetSpec struct {
	// Generators yield sets of parameters. Each set makes one Application.
	Generators []Generator `json:"generators"`

	// Template is the Application, with parameters in its text fields.
	Template Template `json:"template"`

	// TemplatePatch is a Go template of YAML that is merged into each Application. It needs goTemplate.
	// +optional
	TemplatePatch *string `json:"templatePatch,omitempty"`

	// GoTemplate reads the template as Go's, with nested parameters, and not as flat {{key}} tags.
	// +optional
	GoTemplate bool `json:"goTemplate,omitempty"`

	// GoTemplateOptions may hold missingkey=error.
	// +optional
	GoTemplateOptions []string `json:"goTemplateOptions,omitempty"`

	// ApplyNestedSelectors has no effect, since nested selectors always apply.
	// +optional
	ApplyNestedSelectors bool `json:"applyNestedSelectors,omitempty"`

	// SyncPolicy limits the changes to Applications.
	// +optional
	SyncPolicy *ApplicationSetSyncPolicy `json:"syncPolicy,omitempty"`

	// Strategy says in which order the Applications are synced.
	// +optional
	Strategy *Strategy `json:"strategy,omitempty"`

	// PreservedFields lists labels and annotations that are left as they are on an Application.
	// +optional
	PreservedFields *PreservedFields `json:"preservedFields,omitempty"`

	// IgnoreApplicationDifferences lists other fields that are left so.
	// +optional
	IgnoreApplicationDifferences []IgnoreApplicationDifference `json:"ignoreApplicationDifferences,omitempty"`
}

// Template is an Application with parameters in it.
type Template struct {
	// Metadata becomes the Application's.
	// +optional
	Metadata TemplateMetadata `json:"metadata,omitempty,omitzero"`

	// Spec becomes the Application's, and must be a valid one by then.
	// +kubebuilder:validation:Type=object
	// +optional
	Spec *apiextensionsv1.JSON `json:"spec,omitempty"`
}

// TemplateMetadata is the metadata of a generated Application.
type TemplateMetadata struct {
	// Name must differ for each set of parameters.
	// +optional
	Name string `json:"name,omitempty"`

	// Namespace has no effect: an Application is made in its ApplicationSet's namespace.
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// Labels are put on the Application.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`

	// Annotations are put on the Application.
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`

	// Finalizers replace the resources finalizer that an Application otherwise gets.
	// +optional
	Finalizers []string `json:"finalizers,omitempty"`
}

// The values of ApplicationSetSyncPolicy.ApplicationsSync.
const (
	ApplicationsSync         = "sync"
	ApplicationsCreateOnly   = "create-only"
	ApplicationsCreateUpdate = "create-update"
	ApplicationsCreateDelete = "create-delete"
)

// ApplicationSetSyncPolicy limits what an ApplicationSet does to its Applications.
type ApplicationSetSyncPolicy struct {
	// ApplicationsSync is sync, the default, or create-only, create-update or create-delete.
	// +kubebuilder:validation:Enum={create-only,create-update,create-delete,sync}
	// +optional
	ApplicationsSync string `json:"applicationsSync,omitempty"`

	// PreserveResourcesOnDeletion gives the Applications no resources finalizer, so that their objects outlive
	// them.
	// +optional
	PreserveResourcesOnDeletion bool `json:"preserveResourcesOnDeletion,omitempty"`
}

// Strategy orders the syncs of an ApplicationSet's Applications.
type Strategy struct {
	// Type is AllAtOnce, the default, or RollingSync.
	// +optional
	Type string `json:"type,omitempty"`

	// RollingSync holds the steps.
	// +optional
	RollingSync *RollingSync `json:"rollingSync,omitempty"`

	// DeletionOrder is AllAtOnce, the default, or Reverse to undo the steps one at a time.
	// +optional
	DeletionOrder string `json:"deletionOrder,omitempty"`
}

// RollingSync syncs Applications in steps.
type RollingSync struct {
	// Steps run in order. One starts when all before it are synced and healthy.
	// +optional
	Steps []RollingStep `json:"steps,omitempty"`
}

// RollingStep is a group of Applications.
type RollingStep struct {
	// MatchExpressions select the Applications by label. All must match.
	// +optional
	MatchExpressions []StepExpression `json:"matchExpressions,omitempty"`

	// MaxUpdate is how many sync at once, as a count or a percentage. With 0, a person syncs each.
	// +optional
	MaxUpdate *intstr.IntOrString `json:"maxUpdate,omitempty"`
}

// StepExpression is a test of one label.
type StepExpression struct {
	// Key is the label's.
	// +optional
	Key string `json:"key,omitempty"`

	// Operator is In or NotIn.
	// +optional
	Operator string `json:"operator,omitempty"`

	// Values are compared with the label's value.
	// +optional
	Values []string `json:"values,omitempty"`
}

// PreservedFields lists metadata by key.
type PreservedFields struct {
	// Labels are left as they are.
	// +optional
	Labels []string `json:"labels,omitempty"`

	// Annotations are left as they are.
	// +optional
	Annotations []string `json:"annotations,omitempty"`
}

// IgnoreApplicationDifference selects fields of Applications.
type IgnoreApplicationDifference struct {
	// Name limits the rule to one Application.
	// +optional
	Name string `json:"name,omitempty"`

	// JSONPointers name the fields.
	// +optional
	JSONPointers []string `json:"jsonPointers,omitempty"`

	// JQPathExpressions select the fields with jq.
	// +optional
	JQPathExpressions []string `json:"jqPathExpressions,omitempty"`
}

// ApplicationSetStatus has Argo CD's shape, and Winch's own part.
//
// +kubebuilder:pruning:PreserveUnknownFields
type ApplicationSetStatus struct {
	// Conditions are ErrorOccurred, ParametersGenerated, ResourcesUpToDate and RolloutProgressing.
	// +optional
	Conditions []ApplicationSetCondition `json:"conditions,omitempty"`

	// ApplicationStatus says how far a RollingSync has got with each Application.
	// +optional
	ApplicationStatus []RolloutStatus `json:"applicationStatus,omitempty"`

	// Resources lists the Applications.
	// +optional
	Resources []GeneratedApplication `json:"resources,omitempty"`

	// ResourcesCount counts them, including those that the list has no room for.
	// +optional
	ResourcesCount int64 `json:"resourcesCount,omitempty"`

	// Winch is the status that every kind of Winch's has.
	// +optional
	Winch ApplicationSetEngineStatus `json:"winch,omitempty,omitzero"`
}

// ApplicationSetEngineStatus is Winch's own part of an ApplicationSet's status.
type ApplicationSetEngineStatus struct {
	meta.Status `json:",inline"`

	// Sources lists the source objects in the control namespace that the generators read.
	// +optional
	Sources []SourceReference `json:"sources,omitempty"`

	// GeneratedFrom lists the revisions of those that the Applications are up to date with.
	// +optional
	GeneratedFrom []SourceRevision `json:"generatedFrom,omitempty"`
}

// SourceRevision is a source object at one revision.
type SourceRevision struct {
	SourceReference `json:",inline"`

	// Revision is that of the source's artifact.
	Revision string `json:"revision"`
}

// ApplicationSetCondition is one fact about an ApplicationSet.
type ApplicationSetCondition struct {
	// Type says which fact.
	Type string `json:"type"`

	// Status is True or False.
	Status string `json:"status"`

	// Reason is one word for why.
	Reason string `json:"reason"`

	// Message is the same for people.
	Message string `json:"message"`

	// LastTransitionTime is when the status last changed.
	// +optional
	LastTransitionTime *metav1.Time `json:"lastTransitionTime,omitempty"`
}

// RolloutStatus is one Application's place in a RollingSync.
type RolloutStatus struct {
	// Application is its name.
	Application string `json:"application"`

	// Step counts from 1, and is -1 if no step selects it.
	Step string `json:"step"`

	// Status is Waiting, Pending, Progressing or Healthy.
	Status string `json:"status"`

	// Message explains the status.
	Message string `json:"message"`

	// TargetRevisions are the revisions that it is to reach.
	// +optional
	TargetRevisions []string `json:"targetRevisions,omitempty"`

	// LastTransitionTime is when the status last changed.
	// +optional
	LastTransitionTime *metav1.Time `json:"lastTransitionTime,omitempty"`
}

// GeneratedApplication is how one Application stands.
//
// +kubebuilder:pruning:PreserveUnknownFields
type GeneratedApplication struct {
	Resource `json:",inline"`

	// Status is Synced, OutOfSync or Unknown.
	// +optional
	Status string `json:"status,omitempty"`

	// Health is the Application's.
	// +optional
	Health *HealthStatus `json:"health,omitempty"`
}

// ApplicationSet makes Applications from a template.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=appset;appsets
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.winch.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.winch.conditions[?(@.type=="Ready")].message`
type ApplicationSet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says which Applications to make, and how to keep them.
	Spec ApplicationSetSpec `json:"spec"`

	// Status reports the Applications, and the outcome of the last pass.
	// +optional
	Status ApplicationSetStatus `json:"status,omitempty,omitzero"`
}

// CommonStatus returns the part of status that every kind has.
func (in *ApplicationSet) CommonStatus() *meta.Status { return &in.Status.Winch.Status }

// Suspended reports whether work on the object is paused.
func (in *ApplicationSet) Suspended() bool { return skipsReconcile(in.Annotations) }

// Interval returns the longest time between passes. A generator may ask for a shorter one.
func (in *ApplicationSet) Interval() time.Duration { return time.Hour }

// ApplicationSetList is a list of ApplicationSets.
//
// +kubebuilder:object:root=true
type ApplicationSetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ApplicationSet `json:"items"`
}

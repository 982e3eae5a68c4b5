package v1alpha1

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AppProjectSpec limits what the project's Applications may do.
type AppProjectSpec struct {
	// Description is for people to read.
	// +optional
	Description string `json:"description,omitempty"`

	// SourceRepos are globs. A repository must match one, and none that starts with "!".
	// +optional
	SourceRepos []string `json:"sourceRepos,omitempty"`

	// SourceNamespaces are globs for the namespaces, besides the control namespace, whose Applications may use
	// the project.
	// +optional
	SourceNamespaces []string `json:"sourceNamespaces,omitempty"`

	// Destinations are globs. A destination must match one, and none with a part that starts with "!".
	// +optional
	Destinations []Destination `json:"destinations,omitempty"`

	// PermitOnlyProjectScopedClusters allows only the clusters whose Secret names this project.
	// +optional
	PermitOnlyProjectScopedClusters bool `json:"permitOnlyProjectScopedClusters,omitempty"`

	// DestinationServiceAccounts says whom to impersonate. The first that matches is used.
	// +optional
	DestinationServiceAccounts []DestinationServiceAccount `json:"destinationServiceAccounts,omitempty"`

	// ClusterResourceWhitelist lists the cluster-scoped kinds that are allowed. Without it none is.
	// +optional
	ClusterResourceWhitelist []ClusterKind `json:"clusterResourceWhitelist,omitempty"`

	// ClusterResourceBlacklist lists those that are forbidden all the same.
	// +optional
	ClusterResourceBlacklist []ClusterKind `json:"clusterResourceBlacklist,omitempty"`

	// NamespaceResourceWhitelist lists the namespaced kinds that are allowed. Without it all are.
	// +optional
	NamespaceResourceWhitelist []KindPattern `json:"namespaceResourceWhitelist,omitempty"`

	// NamespaceResourceBlacklist lists those that are forbidden all the same.
	// +optional
	NamespaceResourceBlacklist []KindPattern `json:"namespaceResourceBlacklist,omitempty"`

	// SyncWindows limit when a sync may start.
	// +optional
	SyncWindows []SyncWindow `json:"syncWindows,omitempty"`

	// SignatureKeys are the PGP keys, one of which must have signed each Git revision.
	// +optional
	SignatureKeys []SignatureKey `json:"signatureKeys,omitempty"`

	// SourceIntegrity is not supported.
	// +kubebuilder:validation:Type=object
	// +optional
	SourceIntegrity *apiextensionsv1.JSON `json:"sourceIntegrity,omitempty"`

	// OrphanedResources looks for objects in a destination's namespace that no Application has.
	// +optional
	OrphanedResources *OrphanedResources `json:"orphanedResources,omitempty"`

	// Roles grant access to the project's Applications. Only the dashboard reads them.
	// +optional
	Roles []ProjectRole `json:"roles,omitempty"`
}

// KindPattern matches kinds.
type KindPattern struct {
	// Group is a glob for the API group.
	Group string `json:"group"`

	// Kind is a glob for the kind.
	Kind string `json:"kind"`
}

// ClusterKind matches cluster-scoped objects.
type ClusterKind struct {
	KindPattern `json:",inline"`

	// Name is a glob for the object's name. Without it every name matches.
	// +optional
	Name string `json:"name,omitempty"`
}

// DestinationServiceAccount is the identity for some destinations.
type DestinationServiceAccount struct {
	// Server is a glob for the cluster's URL.
	Server string `json:"server"`

	// Namespace is a glob for the destination's namespace.
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// DefaultServiceAccount is NAME in the destination's namespace, or NAMESPACE:NAME.
	DefaultServiceAccount string `json:"defaultServiceAccount"`
}

// SyncWindow is a recurring span of time, for some Applications.
type SyncWindow struct {
	// Kind is allow or deny.
	// +optional
	Kind string `json:"kind,omitempty"`

	// Schedule is a five-field cron expression for when the window opens.
	// +optional
	Schedule string `json:"schedule,omitempty"`

	// Duration is how long it stays open.
	// +optional
	Duration string `json:"duration,omitempty"`

	// TimeZone is the schedule's IANA zone. It defaults to UTC.
	// +optional
	TimeZone string `json:"timeZone,omitempty"`

	// Applications are globs for Applications' names.
	// +optional
	Applications []string `json:"applications,omitempty"`

	// Namespaces are globs for destinations' namespaces.
	// +optional
	Namespaces []string `json:"namespaces,omitempty"`

	// Clusters are globs for destinations' URLs or names.
	// +optional
	Clusters []string `json:"clusters,omitempty"`

	// AndOperator needs every list that is given to match, and not just one.
	// +optional
	AndOperator bool `json:"andOperator,omitempty"`

	// ManualSync lets a person's sync through when this window would block it.
	// +optional
	ManualSync bool `json:"manualSync,omitempty"`

	// SyncOverrun lets a running sync finish, as in Winch it always may.
	// +optional
	SyncOverrun bool `json:"syncOverrun,omitempty"`

	// Description is for people to read.
	// +optional
	Description string `json:"description,omitempty"`
}

// SignatureKey names a PGP key.
type SignatureKey struct {
	// KeyID is the key's entry in the ConfigMap argocd-gpg-keys-cm.
	KeyID string `json:"keyID"`
}

// OrphanedResources are the settings of the search for objects that no Application has.
type OrphanedResources struct {
	// Warn reports them in a condition.
	// +optional
	Warn *bool `json:"warn,omitempty"`

	// Ignore lists objects that do not count.
	// +optional
	Ignore []OrphanPattern `json:"ignore,omitempty"`
}

// OrphanPattern matches objects.
type OrphanPattern struct {
	// Group is a glob for the API group.
	// +optional
	Group string `json:"group,omitempty"`

	// Kind is a glob for the kind.
	// +optional
	Kind string `json:"kind,omitempty"`

	// Name is a glob for the name.
	// +optional
	Name string `json:"name,omitempty"`
}

// ProjectRole is a set of rights within the project.
type ProjectRole struct {
	// Name is the role's.
	Name string `json:"name"`

	// Description is for people to read.
	// +optional
	Description string `json:"description,omitempty"`

	// Policies are lines of Argo CD's RBAC for the subject proj:PROJECT:ROLE.
	// +optional
	Policies []string `json:"policies,omitempty"`

	// Groups have the role.
	// +optional
	Groups []string `json:"groups,omitempty"`

	// JWTTokens are the tokens that Argo CD issued. Winch does not accept them.
	// +optional
	JWTTokens []apiextensionsv1.JSON `json:"jwtTokens,omitempty"`
}

// AppProject limits the sources, destinations, kinds and times of a group of Applications.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=appproj;appprojs
type AppProject struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec limits what the project's Applications may do.
	Spec AppProjectSpec `json:"spec"`

	// Status is kept as Argo CD left it.
	// +kubebuilder:validation:Type=object
	// +optional
	Status *apiextensionsv1.JSON `json:"status,omitempty"`
}

// AppProjectList is a list of AppProjects.
//
// +kubebuilder:object:root=true
type AppProjectList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []AppProject `json:"items"`
}

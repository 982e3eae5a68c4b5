package v1alpha1

// The kinds.
const (
	ApplicationKind    = "Application"
	AppProjectKind     = "AppProject"
	ApplicationSetKind = "ApplicationSet"
)

// CRDNames lists the kinds' CRDs. Other programs, such as Argo Rollouts, have more in the same group.
func CRDNames() []string {
	return []string{"applications.argoproj.io", "applicationsets.argoproj.io", "appprojects.argoproj.io"}
}

const (
	// DefaultControlNamespace holds the projects, credentials and sources unless the controller is told otherwise.
	DefaultControlNamespace = "argocd"
	// DefaultProject exists without being created.
	DefaultProject = "default"

	// LocalServer and LocalName are the destination that means the controller's own cluster.
	LocalServer = "https://kubernetes.default.svc"
	LocalName   = "in-cluster"

	// ResourcesFinalizer has an Application's objects deleted with it. It may end in /foreground or /background.
	ResourcesFinalizer = "resources-finalizer.argocd.argoproj.io"
	// PreDeleteFinalizer and PostDeleteFinalizer are what Argo CD puts on an Application with delete hooks. They may end in /cleanup.
	PreDeleteFinalizer  = "pre-delete-finalizer.argocd.argoproj.io"
	PostDeleteFinalizer = "post-delete-finalizer.argocd.argoproj.io"

	// RefreshAnnotation, "normal" or "hard", asks for a look at the sources, and is then removed.
	RefreshAnnotation = "argocd.argoproj.io/refresh"
	// ApplicationSetRefreshAnnotation asks an ApplicationSet to run its generators, and is then removed.
	ApplicationSetRefreshAnnotation = "argocd.argoproj.io/application-set-refresh"
	// SkipReconcileAnnotation, when "true", suspends an Application.
	SkipReconcileAnnotation = "argocd.argoproj.io/skip-reconcile"
	// DeletionApprovedAnnotation holds the time at which someone confirmed the deletions that ask for it.
	DeletionApprovedAnnotation = "argocd.argoproj.io/deletion-approved"
	// CompareOptionsAnnotation on an object may hold IgnoreExtraneous.
	CompareOptionsAnnotation = "argocd.argoproj.io/compare-options"
	// TrackingAnnotation says which Application an object belongs to, and which object it was written for.
	TrackingAnnotation = "argocd.argoproj.io/tracking-id"
	// TrackingLabel is how Argo CD before 3.0 marked an Application's objects.
	TrackingLabel = "app.kubernetes.io/instance"
	// SecretTypeLabel marks a Secret as a cluster, a repository or repo-creds.
	SecretTypeLabel = "argocd.argoproj.io/secret-type" //nolint:gosec // A label's key.

	// NameLabel and NamespaceLabel name the Application that applied an object. See Application.LabelValue.
	NameLabel      = "winch.dev/application"
	NamespaceLabel = "winch.dev/application-namespace"
	// MadeLabel marks the sources and Secrets that are made for Applications. It holds the object's own name, so that a copy is not taken for one.
	MadeLabel = "winch.dev/made-for-applications"
)

// The types of an Application's conditions.
const (
	ComparisonError         = "ComparisonError"
	InvalidSpecError        = "InvalidSpecError"
	SyncError               = "SyncError"
	DeletionError           = "DeletionError"
	SharedResourceWarning   = "SharedResourceWarning"
	RepeatedResourceWarning = "RepeatedResourceWarning"
	OrphanedResourceWarning = "OrphanedResourceWarning"
)

const (
	// ErrorOccurred is the condition of an ApplicationSet that has failed.
	ErrorOccurred = "ErrorOccurred"
	// HeldMessage starts the Ready message of an ApplicationSet whose changes the controller holds back.
	HeldMessage = "Without --hold, it would "
)

// Reasons of the Ready condition that only these kinds have.
const (
	// InvalidSpecReason means that the spec, its project or its destination cannot be used.
	InvalidSpecReason = "InvalidSpec"
	// NotPermittedReason means that the project forbids something.
	NotPermittedReason = "NotPermitted"
	// ClusterUnreachableReason means that the destination does not answer.
	ClusterUnreachableReason = "ClusterUnreachable"
)

package meta

const (
	// Finalizer is the one finalizer that every controller uses.
	Finalizer = "finalizers.fluxcd.io"

	// RequestedAtAnnotation holds an opaque token. Any change to it asks for a
	// pass that trusts no cache.
	RequestedAtAnnotation = "reconcile.fluxcd.io/requestedAt"

	// ShardLabel names the shard whose controllers work on an object.
	ShardLabel = "sharding.fluxcd.io/key"

	// EventAnnotationPrefix marks annotations that are copied into an object's events.
	EventAnnotationPrefix = "event.toolkit.fluxcd.io/"

	// OriginRevisionKey is the artifact metadata that names the revision an
	// artifact was built from.
	OriginRevisionKey = "org.opencontainers.image.revision"

	// CommitAuthorKey and CommitSubjectKey are the artifact metadata that describe a Git commit.
	CommitAuthorKey  = "winch.dev/commit-author"
	CommitSubjectKey = "winch.dev/commit-subject"

	// MadeFromKey is the artifact metadata that lists the revisions behind a generated artifact.
	MadeFromKey = "winch.dev/made-from"

	// Argo CD's annotations for waves, hooks and options work in every applier.
	WaveAnnotation             = "argocd.argoproj.io/sync-wave"
	HookAnnotation             = "argocd.argoproj.io/hook"
	HookDeletePolicyAnnotation = "argocd.argoproj.io/hook-delete-policy"
	SyncOptionsAnnotation      = "argocd.argoproj.io/sync-options"
	IgnoreHealthAnnotation     = "argocd.argoproj.io/ignore-healthcheck"

	// HookRunAnnotation says which sync and phase created a hook.
	HookRunAnnotation = "winch.dev/hook-run"

	// DefaultNamespace is where the controllers are installed unless told otherwise.
	DefaultNamespace = "flux-system"
)

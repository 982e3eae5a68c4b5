package v1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/winchcd/winch/apis/meta"
)

// GitRepositoryKind is the kind of GitRepository.
const GitRepositoryKind = "GitRepository"

// ProviderGitHub is the provider that only a GitRepository has.
const ProviderGitHub = "github"

// GitVerificationMode says which Git objects must be signed.
type GitVerificationMode string

// The values of GitVerificationMode.
const (
	VerifyHEAD       GitVerificationMode = "HEAD"
	VerifyTag        GitVerificationMode = "Tag"
	VerifyTagAndHEAD GitVerificationMode = "TagAndHEAD"
	VerifyTagOrHEAD  GitVerificationMode = "TagOrHEAD"
)

// GitRepositorySpec says which commit to fetch, and how to package it.
type GitRepositorySpec struct {
	// URL is the repository's HTTP, HTTPS or SSH address. For SSH write
	// ssh://user@host:port/path, or user@host:path.
	// +kubebuilder:validation:Pattern="^((http|https|ssh)://.*|[A-Za-z0-9_.-]+@[A-Za-z0-9_.-]+:.+)$"
	URL string `json:"url"`

	// SecretRef names a Secret with credentials. For HTTPS it may hold username
	// and password, bearerToken, ca.crt, and tls.crt with tls.key. For SSH it
	// holds identity and known_hosts, and password if the key has a passphrase.
	// +optional
	SecretRef *meta.LocalObjectReference `json:"secretRef,omitempty"`

	// Provider selects how to authenticate: generic uses the Secret as it is,
	// and github signs in as the GitHub App that the Secret describes. aws and
	// azure sign in to CodeCommit and Azure DevOps with a cloud identity.
	// +kubebuilder:validation:Enum=generic;aws;azure;github
	// +optional
	Provider string `json:"provider,omitempty"`

	// ServiceAccountName names a ServiceAccount in this namespace whose cloud
	// identity signs in, in place of the controller's. It needs provider aws or
	// azure, and the ObjectLevelWorkloadIdentity feature gate.
	// +optional
	ServiceAccountName string `json:"serviceAccountName,omitempty"`

	// Interval is how often the remote is asked for a new commit.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern="^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
	Interval metav1.Duration `json:"interval"`

	// Timeout bounds one fetch: dial, handshake and transfer together.
	// +kubebuilder:default="60s"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern="^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
	// +optional
	Timeout *metav1.Duration `json:"timeout,omitempty"`

	// Reference selects the commit. Without it, the branch master is followed.
	// +optional
	Reference *GitReference `json:"ref,omitempty"`

	// Revision selects the commit in place of ref. It is HEAD for the remote's
	// default branch, or else the first of these that fits: a commit's full hash,
	// the name of a ref, branch or tag, the start of a hash, a semver range.
	// +optional
	Revision string `json:"revision,omitempty"`

	// TagPrefix limits a semver range in revision to the tags that start with
	// it, and is left out when they are compared.
	// +optional
	TagPrefix string `json:"tagPrefix,omitempty"`

	// Verification requires a trusted signature before an artifact is made.
	// +optional
	Verification *GitVerification `json:"verify,omitempty"`

	// ProxySecretRef names a Secret with the address of an HTTP or SOCKS5
	// proxy, and optionally its username and password.
	// +optional
	ProxySecretRef *meta.LocalObjectReference `json:"proxySecretRef,omitempty"`

	// Ignore lists files to leave out of the artifact, in gitignore syntax. It
	// is applied after .sourceignore files. Any pattern here or there turns
	// off the built-in patterns, except those for Git's own files.
	// +optional
	Ignore *string `json:"ignore,omitempty"`

	// KeepAllFiles turns off the built-in ignore patterns and .sourceignore
	// files. It cannot be combined with ignore.
	// +optional
	KeepAllFiles bool `json:"keepAllFiles,omitempty"`

	// ResolveSymlinks puts a copy of what each symbolic link points at in its
	// place. A link that leaves the repository fails the fetch. It cannot be
	// combined with sparseCheckout.
	// +optional
	ResolveSymlinks bool `json:"resolveSymlinks,omitempty"`

	// Suspend stops fetching. The current artifact stays.
	// +optional
	Suspend bool `json:"suspend,omitempty"`

	// RecurseSubmodules adds submodules, at any depth, to the artifact.
	// +optional
	RecurseSubmodules bool `json:"recurseSubmodules,omitempty"`

	// Include copies files from the artifacts of other GitRepositories in this
	// namespace, in order, before the ignore rules are applied.
	// +optional
	Include []GitInclude `json:"include,omitempty"`

	// SparseCheckout lists the only directories that enter the artifact.
	// +optional
	SparseCheckout []string `json:"sparseCheckout,omitempty"`
}

// GitReference selects a commit. The first field that is set wins, in the
// order commit, name, tag, semver, branch.
type GitReference struct {
	// Branch is the branch to follow.
	// +optional
	Branch string `json:"branch,omitempty"`

	// Tag is the tag to fetch.
	// +optional
	Tag string `json:"tag,omitempty"`

	// SemVer is a version range. The highest tag in it is fetched.
	// +optional
	SemVer string `json:"semver,omitempty"`

	// Name is a full reference, such as refs/pull/1/head.
	// +optional
	Name string `json:"name,omitempty"`

	// Commit is a commit's full hash. If branch is set too, that branch must
	// contain the commit.
	// +optional
	Commit string `json:"commit,omitempty"`
}

// GitVerification says which signatures to require.
type GitVerification struct {
	// Mode is HEAD to check the commit, Tag to check the tag, or TagAndHEAD
	// for both. The tag modes need a ref that selects a tag. TagOrHEAD checks
	// the tag if an annotated one was selected, and otherwise the commit.
	// +kubebuilder:validation:Enum=head;HEAD;Tag;TagAndHEAD;TagOrHEAD
	// +kubebuilder:default=HEAD
	// +optional
	Mode GitVerificationMode `json:"mode,omitempty"`

	// SecretRef names a Secret of trusted keys. Entries ending .sshpub are SSH
	// keys in authorized_keys format; the others are armored PGP keyrings.
	SecretRef meta.LocalObjectReference `json:"secretRef"`
}

// GitInclude copies files from another GitRepository's artifact.
type GitInclude struct {
	// Repository names the GitRepository to copy from.
	Repository meta.LocalObjectReference `json:"repository"`

	// FromPath is the file or directory to copy. It defaults to the root.
	// +optional
	FromPath string `json:"fromPath,omitempty"`

	// ToPath is where the copy goes. It defaults to the repository's name.
	// +optional
	ToPath string `json:"toPath,omitempty"`
}

// GitRepositoryStatus is the state of a GitRepository.
type GitRepositoryStatus struct {
	meta.Status `json:",inline"`

	// Artifact is the last artifact that was made. A failure leaves it in place.
	// +optional
	Artifact *meta.Artifact `json:"artifact,omitempty"`

	// IncludedArtifacts are the artifacts that were copied into the current one.
	// +optional
	IncludedArtifacts []meta.Artifact `json:"includedArtifacts,omitempty"`

	// ObservedIgnore is the spec.ignore behind the current artifact.
	// +optional
	ObservedIgnore *string `json:"observedIgnore,omitempty"`

	// ObservedRecurseSubmodules is the spec.recurseSubmodules behind the current artifact.
	// +optional
	ObservedRecurseSubmodules bool `json:"observedRecurseSubmodules,omitempty"`

	// ObservedInclude is the spec.include behind the current artifact.
	// +optional
	ObservedInclude []GitInclude `json:"observedInclude,omitempty"`

	// ObservedSparseCheckout is the spec.sparseCheckout behind the current artifact.
	// +optional
	ObservedSparseCheckout []string `json:"observedSparseCheckout,omitempty"`

	// SourceVerificationMode is the mode in which the current artifact was verified.
	// +optional
	SourceVerificationMode *GitVerificationMode `json:"sourceVerificationMode,omitempty"`
}

// GitRepository follows a Git reference and serves its files as a tarball.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=gitrepo,categories=all;fluxcd;fluxcd-sources
// +kubebuilder:printcolumn:name="URL",type=string,JSONPath=`.spec.url`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type GitRepository struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says which commit to fetch, and how to package it.
	Spec GitRepositorySpec `json:"spec,omitempty"`

	// Status reports the current artifact and the outcome of the last fetch.
	// +kubebuilder:default={"observedGeneration":-1}
	Status GitRepositoryStatus `json:"status,omitempty"`
}

// CommonStatus returns the part of status that every kind has.
func (in *GitRepository) CommonStatus() *meta.Status { return &in.Status.Status }

// Suspended reports whether work on the object is paused.
func (in *GitRepository) Suspended() bool { return in.Spec.Suspend }

// Interval returns the time between passes.
func (in *GitRepository) Interval() time.Duration { return in.Spec.Interval.Duration }

// GetArtifact returns the current artifact, or nil.
func (in *GitRepository) GetArtifact() *meta.Artifact { return in.Status.Artifact }

// GetConditions returns the object's conditions.
func (in *GitRepository) GetConditions() []metav1.Condition { return in.Status.Conditions }

// GitRepositoryList is a list of GitRepositories.
//
// +kubebuilder:object:root=true
type GitRepositoryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []GitRepository `json:"items"`
}

package v1alpha1

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Generator yields sets of parameters. One of its kinds is set.
type Generator struct {
	// List yields the elements that it holds.
	// +optional
	List *ListGenerator `json:"list,omitempty"`

	// Clusters yields the registered clusters.
	// +optional
	Clusters *ClusterGenerator `json:"clusters,omitempty"`

	// Git yields folders or files of a repository.
	// +optional
	Git *GitGenerator `json:"git,omitempty"`

	// PullRequest yields open pull requests.
	// +optional
	PullRequest *PullRequestGenerator `json:"pullRequest,omitempty"`

	// Matrix yields every pair from two generators.
	// +optional
	Matrix *MatrixGenerator `json:"matrix,omitempty"`

	// Merge yields one generator's sets, with overrides from others.
	// +optional
	Merge *MergeGenerator `json:"merge,omitempty"`

	// SCMProvider is not supported.
	// +kubebuilder:validation:Type=object
	// +optional
	SCMProvider *apiextensionsv1.JSON `json:"scmProvider,omitempty"`

	// ClusterDecisionResource is not supported.
	// +kubebuilder:validation:Type=object
	// +optional
	ClusterDecisionResource *apiextensionsv1.JSON `json:"clusterDecisionResource,omitempty"`

	// Plugin is not supported.
	// +kubebuilder:validation:Type=object
	// +optional
	Plugin *apiextensionsv1.JSON `json:"plugin,omitempty"`

	// OCI is not supported.
	// +kubebuilder:validation:Type=object
	// +optional
	OCI *apiextensionsv1.JSON `json:"oci,omitempty"`

	// Selector keeps only the sets whose parameters match.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
}

// ListGenerator holds its parameters itself.
type ListGenerator struct {
	// Elements are the sets of parameters.
	// +optional
	Elements []apiextensionsv1.JSON `json:"elements,omitempty"`

	// ElementsYAML is a YAML list of further sets.
	// +optional
	ElementsYAML string `json:"elementsYaml,omitempty"`

	// Template overrides parts of the ApplicationSet's template.
	// +kubebuilder:validation:Type=object
	// +optional
	Template *apiextensionsv1.JSON `json:"template,omitempty"`
}

// ClusterGenerator yields one set for each cluster.
type ClusterGenerator struct {
	// Selector matches the labels of cluster Secrets. The local cluster, if it has no Secret, matches only an
	// empty one.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`

	// FlatList yields one set, with all the clusters under "clusters".
	// +optional
	FlatList bool `json:"flatList,omitempty"`

	// Values are further parameters, under "values". They may use the others.
	// +optional
	Values map[string]string `json:"values,omitempty"`

	// Template overrides parts of the ApplicationSet's template.
	// +kubebuilder:validation:Type=object
	// +optional
	Template *apiextensionsv1.JSON `json:"template,omitempty"`
}

// GitGenerator yields one set for each folder, or for each entry of some files.
type GitGenerator struct {
	// RepoURL is the repository.
	RepoURL string `json:"repoURL"`

	// Revision is read as an Application's targetRevision is.
	// +optional
	Revision string `json:"revision,omitempty"`

	// Directories select folders.
	// +optional
	Directories []GitPath `json:"directories,omitempty"`

	// Files select YAML or JSON files.
	// +optional
	Files []GitPath `json:"files,omitempty"`

	// PathParamPrefix goes before the names of the path parameters.
	// +optional
	PathParamPrefix string `json:"pathParamPrefix,omitempty"`

	// RequeueAfterSeconds is the time between looks at the repository. It defaults to 180.
	// +optional
	RequeueAfterSeconds *int64 `json:"requeueAfterSeconds,omitempty"`

	// Values are further parameters, under "values". They may use the others.
	// +optional
	Values map[string]string `json:"values,omitempty"`

	// Template overrides parts of the ApplicationSet's template.
	// +kubebuilder:validation:Type=object
	// +optional
	Template *apiextensionsv1.JSON `json:"template,omitempty"`
}

// GitPath selects paths.
type GitPath struct {
	// Path is a glob.
	Path string `json:"path"`

	// Exclude drops what it matches, whatever else matches too.
	// +optional
	Exclude bool `json:"exclude,omitempty"`
}

// MatrixGenerator combines two generators.
type MatrixGenerator struct {
	// Generators are exactly two. The second may use the first's parameters.
	Generators []apiextensionsv1.JSON `json:"generators"`

	// Template overrides parts of the ApplicationSet's template.
	// +kubebuilder:validation:Type=object
	// +optional
	Template *apiextensionsv1.JSON `json:"template,omitempty"`
}

// MergeGenerator overrides one generator's parameters with those of others.
type MergeGenerator struct {
	// Generators are two or more. The later win, and their sets that match none of the first's are dropped.
	Generators []apiextensionsv1.JSON `json:"generators"`

	// MergeKeys are the parameters by which sets are matched.
	MergeKeys []string `json:"mergeKeys"`

	// Template overrides parts of the ApplicationSet's template.
	// +kubebuilder:validation:Type=object
	// +optional
	Template *apiextensionsv1.JSON `json:"template,omitempty"`
}

// PullRequestGenerator yields one set for each open pull request. One of its hosts is set.
type PullRequestGenerator struct {
	// GitHub reads them from GitHub.
	// +optional
	GitHub *GitHubPullRequests `json:"github,omitempty"`

	// GitLab reads them from GitLab.
	// +optional
	GitLab *GitLabPullRequests `json:"gitlab,omitempty"`

	// Gitea reads them from Gitea.
	// +optional
	Gitea *GiteaPullRequests `json:"gitea,omitempty"`

	// Bitbucket is not supported.
	// +kubebuilder:validation:Type=object
	// +optional
	Bitbucket *apiextensionsv1.JSON `json:"bitbucket,omitempty"`

	// BitbucketServer is not supported.
	// +kubebuilder:validation:Type=object
	// +optional
	BitbucketServer *apiextensionsv1.JSON `json:"bitbucketServer,omitempty"`

	// AzureDevOps is not supported.
	// +kubebuilder:validation:Type=object
	// +optional
	AzureDevOps *apiextensionsv1.JSON `json:"azuredevops,omitempty"`

	// Filters keep the pull requests that match any one of them.
	// +optional
	Filters []PullRequestFilter `json:"filters,omitempty"`

	// ContinueOnRepoNotFoundError takes a repository that is not found as having no pull requests.
	// +optional
	ContinueOnRepoNotFoundError bool `json:"continueOnRepoNotFoundError,omitempty"`

	// RequeueAfterSeconds is the time between listings. It defaults to 1800.
	// +optional
	RequeueAfterSeconds *int64 `json:"requeueAfterSeconds,omitempty"`

	// Values are further parameters, under "values". They may use the others.
	// +optional
	Values map[string]string `json:"values,omitempty"`

	// Template overrides parts of the ApplicationSet's template.
	// +kubebuilder:validation:Type=object
	// +optional
	Template *apiextensionsv1.JSON `json:"template,omitempty"`
}

// PullRequestFilter matches if all its fields do.
type PullRequestFilter struct {
	// BranchMatch is a regular expression for the branch.
	// +optional
	BranchMatch *string `json:"branchMatch,omitempty"`

	// TargetBranchMatch is one for the branch that it is to be merged into.
	// +optional
	TargetBranchMatch *string `json:"targetBranchMatch,omitempty"`

	// TitleMatch is one for the title.
	// +optional
	TitleMatch *string `json:"titleMatch,omitempty"`
}

// GitHubPullRequests is a repository on GitHub.
type GitHubPullRequests struct {
	// Owner is the user or organisation.
	Owner string `json:"owner"`

	// Repo is the repository's name.
	Repo string `json:"repo"`

	// API is the address of a GitHub Enterprise server.
	// +optional
	API string `json:"api,omitempty"`

	// TokenRef holds an access token.
	// +optional
	TokenRef *SecretKey `json:"tokenRef,omitempty"`

	// AppSecretName names a repo-creds Secret that holds a GitHub App.
	// +optional
	AppSecretName string `json:"appSecretName,omitempty"`

	// Labels must all be on a pull request.
	// +optional
	Labels []string `json:"labels,omitempty"`
}

// GitLabPullRequests is a project on GitLab.
type GitLabPullRequests struct {
	// Project is the project's ID or path.
	Project string `json:"project"`

	// API is the server's address. It defaults to https://gitlab.com.
	// +optional
	API string `json:"api,omitempty"`

	// TokenRef holds an access token.
	// +optional
	TokenRef *SecretKey `json:"tokenRef,omitempty"`

	// Labels must all be on a merge request.
	// +optional
	Labels []string `json:"labels,omitempty"`

	// PullRequestState is opened, closed, merged or locked. Without it, every state counts.
	// +optional
	PullRequestState string `json:"pullRequestState,omitempty"`

	// Insecure does not verify the server's certificate.
	// +optional
	Insecure bool `json:"insecure,omitempty"`

	// CARef holds further certificate authorities.
	// +optional
	CARef *ConfigMapKey `json:"caRef,omitempty"`
}

// GiteaPullRequests is a repository on Gitea.
type GiteaPullRequests struct {
	// Owner is the user or organisation.
	Owner string `json:"owner"`

	// Repo is the repository's name.
	Repo string `json:"repo"`

	// API is the server's address.
	API string `json:"api"`

	// TokenRef holds an access token.
	// +optional
	TokenRef *SecretKey `json:"tokenRef,omitempty"`

	// Labels must all be on a pull request.
	// +optional
	Labels []string `json:"labels,omitempty"`

	// Insecure does not verify the server's certificate.
	// +optional
	Insecure bool `json:"insecure,omitempty"`
}

// SecretKey is an entry of a Secret in the ApplicationSet's namespace.
type SecretKey struct {
	// SecretName names the Secret.
	SecretName string `json:"secretName"`

	// Key names the entry.
	Key string `json:"key"`
}

// ConfigMapKey is an entry of a ConfigMap in the ApplicationSet's namespace.
type ConfigMapKey struct {
	// ConfigMapName names the ConfigMap.
	ConfigMapName string `json:"configMapName"`

	// Key names the entry.
	Key string `json:"key"`
}

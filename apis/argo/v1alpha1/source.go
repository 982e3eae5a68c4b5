package v1alpha1

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// SourceType says how a source is rendered.
type SourceType string

// The values of SourceType.
const (
	SourceDirectory SourceType = "Directory"
	SourceKustomize SourceType = "Kustomize"
	SourceHelm      SourceType = "Helm"
	SourcePlugin    SourceType = "Plugin"
)

// Source is a folder of a repository, or a chart, and how to render it.
type Source struct {
	// RepoURL is a Git repository, a Helm repository, or an OCI registry.
	RepoURL string `json:"repoURL"`

	// TargetRevision is HEAD, a branch, a tag, a commit, a chart version, or a semver range. It defaults to
	// HEAD.
	// +optional
	TargetRevision string `json:"targetRevision,omitempty"`

	// Path is the folder of the repository to render.
	// +optional
	Path string `json:"path,omitempty"`

	// Chart names a chart of a Helm repository, in place of path.
	// +optional
	Chart string `json:"chart,omitempty"`

	// Name is shown for the source.
	// +optional
	Name string `json:"name,omitempty"`

	// Ref lets other sources' value files start with $REF/, this repository's root.
	// +optional
	Ref string `json:"ref,omitempty"`

	// TagPrefix limits a semver range to the Git tags that start with it, and is left out when they are
	// compared.
	// +optional
	TagPrefix string `json:"tagPrefix,omitempty"`

	// Helm renders the source as a chart.
	// +optional
	Helm *Helm `json:"helm,omitempty"`

	// Kustomize renders the source with Kustomize.
	// +optional
	Kustomize *Kustomize `json:"kustomize,omitempty"`

	// Directory reads the source as plain YAML, JSON and Jsonnet.
	// +optional
	Directory *Directory `json:"directory,omitempty"`

	// Plugin is not supported.
	// +kubebuilder:validation:Type=object
	// +optional
	Plugin *apiextensionsv1.JSON `json:"plugin,omitempty"`
}

// Helm are the settings for templating a chart. No release is stored.
type Helm struct {
	// ReleaseName defaults to the Application's name.
	// +optional
	ReleaseName string `json:"releaseName,omitempty"`

	// Namespace is the release's namespace. It defaults to the destination's.
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// ValueFiles are read in order, relative to the chart, to the repository's root if they start with /, or to
	// another source if they start with $REF/.
	// +optional
	ValueFiles []string `json:"valueFiles,omitempty"`

	// IgnoreMissingValueFiles skips the value files that do not exist.
	// +optional
	IgnoreMissingValueFiles bool `json:"ignoreMissingValueFiles,omitempty"`

	// Values is YAML that overrides the value files.
	// +optional
	Values string `json:"values,omitempty"`

	// ValuesObject replaces values.
	// +kubebuilder:validation:Type=object
	// +optional
	ValuesObject *apiextensionsv1.JSON `json:"valuesObject,omitempty"`

	// Parameters override single values, as helm's --set does.
	// +optional
	Parameters []HelmParameter `json:"parameters,omitempty"`

	// FileParameters set values from files, as helm's --set-file does.
	// +optional
	FileParameters []HelmFileParameter `json:"fileParameters,omitempty"`

	// SkipCRDs leaves out the chart's crds folder.
	// +optional
	SkipCRDs bool `json:"skipCrds,omitempty"`

	// SkipTests leaves out the chart's tests.
	// +optional
	SkipTests bool `json:"skipTests,omitempty"`

	// SkipSchemaValidation does not check the values against the chart's schema.
	// +optional
	SkipSchemaValidation bool `json:"skipSchemaValidation,omitempty"`

	// PassCredentials sends the repository's credentials to the other hosts that its index names.
	// +optional
	PassCredentials bool `json:"passCredentials,omitempty"`

	// KubeVersion is shown to templates in place of the destination's version.
	// +optional
	KubeVersion string `json:"kubeVersion,omitempty"`

	// APIVersions are shown to templates in place of the destination's APIs.
	// +optional
	APIVersions []string `json:"apiVersions,omitempty"`

	// Version is Helm's major version. Only v3 is supported.
	// +optional
	Version string `json:"version,omitempty"`
}

// HelmParameter is one value.
type HelmParameter struct {
	// Name is the value's path.
	// +optional
	Name string `json:"name,omitempty"`

	// Value may use $ARGOCD_APP_ variables.
	// +optional
	Value string `json:"value,omitempty"`

	// ForceString keeps the value as text.
	// +optional
	ForceString bool `json:"forceString,omitempty"`
}

// HelmFileParameter is one value, read from a file.
type HelmFileParameter struct {
	// Name is the value's path.
	// +optional
	Name string `json:"name,omitempty"`

	// Path is the file, named as a value file is.
	// +optional
	Path string `json:"path,omitempty"`
}

// Kustomize are edits to the source's kustomization file.
type Kustomize struct {
	// NamePrefix goes before each object's name.
	// +optional
	NamePrefix string `json:"namePrefix,omitempty"`

	// NameSuffix goes after each object's name.
	// +optional
	NameSuffix string `json:"nameSuffix,omitempty"`

	// Namespace replaces each object's namespace.
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// Images are overrides, as [name=]newName[:tag][@digest].
	// +optional
	Images []string `json:"images,omitempty"`

	// Replicas override the size of workloads.
	// +optional
	Replicas []KustomizeReplicas `json:"replicas,omitempty"`

	// Patches are added to the kustomization's.
	// +optional
	Patches []KustomizePatch `json:"patches,omitempty"`

	// Components are folders of Kustomize components, relative to the path.
	// +optional
	Components []string `json:"components,omitempty"`

	// IgnoreMissingComponents skips the components that do not exist.
	// +optional
	IgnoreMissingComponents bool `json:"ignoreMissingComponents,omitempty"`

	// CommonLabels go on every object, and into selectors.
	// +optional
	CommonLabels map[string]string `json:"commonLabels,omitempty"`

	// LabelWithoutSelector keeps commonLabels out of selectors and templates.
	// +optional
	LabelWithoutSelector bool `json:"labelWithoutSelector,omitempty"`

	// LabelIncludeTemplates puts them on templates all the same.
	// +optional
	LabelIncludeTemplates bool `json:"labelIncludeTemplates,omitempty"`

	// ForceCommonLabels lets commonLabels replace those that the kustomization has.
	// +optional
	ForceCommonLabels bool `json:"forceCommonLabels,omitempty"`

	// CommonAnnotations go on every object.
	// +optional
	CommonAnnotations map[string]string `json:"commonAnnotations,omitempty"`

	// CommonAnnotationsEnvsubst expands $ARGOCD_APP_ variables in them.
	// +optional
	CommonAnnotationsEnvsubst bool `json:"commonAnnotationsEnvsubst,omitempty"`

	// ForceCommonAnnotations lets commonAnnotations replace those that the kustomization has.
	// +optional
	ForceCommonAnnotations bool `json:"forceCommonAnnotations,omitempty"`

	// Version names another Kustomize program, which is not supported.
	// +optional
	Version string `json:"version,omitempty"`

	// KubeVersion is for charts that Kustomize inflates, which is not supported.
	// +optional
	KubeVersion string `json:"kubeVersion,omitempty"`

	// APIVersions are for charts that Kustomize inflates, which is not supported.
	// +optional
	APIVersions []string `json:"apiVersions,omitempty"`
}

// KustomizeReplicas is one workload's size.
type KustomizeReplicas struct {
	// Name is the workload's.
	Name string `json:"name"`

	// Count is the number of replicas.
	Count intstr.IntOrString `json:"count"`
}

// KustomizePatch is a strategic merge patch or a JSON patch.
type KustomizePatch struct {
	// Patch is the patch itself.
	// +optional
	Patch string `json:"patch,omitempty"`

	// Path is a file that holds it.
	// +optional
	Path string `json:"path,omitempty"`

	// Target selects the objects to patch.
	// +optional
	Target *KustomizeTarget `json:"target,omitempty"`

	// Options are allowNameChange and allowKindChange.
	// +optional
	Options map[string]bool `json:"options,omitempty"`
}

// KustomizeTarget selects objects.
type KustomizeTarget struct {
	// Group matches the API group.
	// +optional
	Group string `json:"group,omitempty"`

	// Version matches the API version.
	// +optional
	Version string `json:"version,omitempty"`

	// Kind matches the kind.
	// +optional
	Kind string `json:"kind,omitempty"`

	// Name matches the name.
	// +optional
	Name string `json:"name,omitempty"`

	// Namespace matches the namespace.
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// LabelSelector matches the labels.
	// +optional
	LabelSelector string `json:"labelSelector,omitempty"`

	// AnnotationSelector matches the annotations.
	// +optional
	AnnotationSelector string `json:"annotationSelector,omitempty"`
}

// Directory says which files of a folder are read.
type Directory struct {
	// Recurse reads the folders below it too.
	// +optional
	Recurse bool `json:"recurse,omitempty"`

	// Include is a glob that a file's relative path must match.
	// +optional
	Include string `json:"include,omitempty"`

	// Exclude is a glob that it must not match.
	// +optional
	Exclude string `json:"exclude,omitempty"`

	// DisableExtensionFilter reads files of any extension, so that only include and exclude choose them.
	// +optional
	DisableExtensionFilter bool `json:"disableExtensionFilter,omitempty"`

	// Jsonnet holds the settings for .jsonnet files.
	// +optional
	Jsonnet Jsonnet `json:"jsonnet,omitempty,omitzero"`
}

// Jsonnet are the inputs of .jsonnet files.
type Jsonnet struct {
	// ExtVars are read with std.extVar.
	// +optional
	ExtVars []JsonnetVariable `json:"extVars,omitempty"`

	// TLAs are the arguments of a top-level function.
	// +optional
	TLAs []JsonnetVariable `json:"tlas,omitempty"`

	// Libs are folders to import from, relative to the repository's root.
	// +optional
	Libs []string `json:"libs,omitempty"`
}

// JsonnetVariable is one input.
type JsonnetVariable struct {
	// Name is the variable's.
	Name string `json:"name"`

	// Value may use $ARGOCD_APP_ variables.
	Value string `json:"value"`

	// Code reads the value as Jsonnet, and not as text.
	// +optional
	Code bool `json:"code,omitempty"`
}

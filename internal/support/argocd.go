package support

import (
	"fmt"
	"maps"
	"slices"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/access"
	"github.com/winchcd/winch/internal/lifecycle"
)

// Generator refuses the kinds and hosts that an ApplicationSet cannot use. where is its field. It does not look at nested ones.
func Generator(where string, g *argov1.Generator) error {
	if field := GeneratorField(g); field != "" {
		return lifecycle.Unsupported("%s.%s", where, field)
	}
	return nil
}

// GeneratorField returns the field that Generator refuses, or "".
func GeneratorField(g *argov1.Generator) string {
	switch requests := g.PullRequest; {
	case g.SCMProvider != nil:
		return "scmProvider"
	case g.ClusterDecisionResource != nil:
		return "clusterDecisionResource"
	case g.Plugin != nil:
		return "plugin"
	case g.OCI != nil:
		return "oci"
	case requests == nil:
	case requests.Bitbucket != nil:
		return "pullRequest.bitbucket"
	case requests.BitbucketServer != nil:
		return "pullRequest.bitbucketServer"
	case requests.AzureDevOps != nil:
		return "pullRequest.azuredevops"
	}
	return ""
}

// HasPlugin is true of an empty block too, which asks Argo CD to find the plugin.
func HasPlugin(source argov1.Source) bool {
	return source.Plugin != nil && len(source.Plugin.Raw) > 0 && string(source.Plugin.Raw) != "null"
}

// SourceFields returns the settings of an Application's source that cannot be rendered. Each starts with its field.
func SourceFields(source argov1.Source) (fields []string) {
	note := func(used bool, format string, args ...any) {
		if used {
			fields = append(fields, fmt.Sprintf(format, args...))
		}
	}
	note(HasPlugin(source), "plugin")
	if helm := source.Helm; helm != nil {
		note(helm.Version != "" && helm.Version != "v3", "helm.version %q", helm.Version)
	}
	if kustomize := source.Kustomize; kustomize != nil {
		note(kustomize.Version != "", "kustomize.version")
		note(kustomize.KubeVersion != "", "kustomize.kubeVersion, which is for Helm chart inflation,")
		note(len(kustomize.APIVersions) > 0, "kustomize.apiVersions, which is for Helm chart inflation,")
		for i, patch := range kustomize.Patches {
			for _, option := range slices.Sorted(maps.Keys(patch.Options)) {
				note(option != "allowNameChange" && option != "allowKindChange", "kustomize.patches[%d].options.%s", i, option)
			}
		}
	}
	return fields
}

// RepositoryKey returns the key of a repository Secret that a source of that kind cannot use, or "".
func RepositoryKey(secret *access.Secret, kind string) string {
	for _, key := range []string{"enableLfs", "useAzureWorkloadIdentity"} {
		if secret.Flag(key) {
			return key
		}
	}
	keys := []string{"gcpServiceAccountKey", "azureServicePrincipalClientSecret"}
	if kind != sourcev1.GitRepositoryKind && secret.Word("password") == "" {
		// Beside a password they may be for the Git repositories under the same template.
		keys = append(keys, "bearerToken")
	}
	for _, key := range keys {
		if secret.Word(key) != "" {
			return key
		}
	}
	return ""
}

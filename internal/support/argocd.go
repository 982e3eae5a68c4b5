package support

import (
	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/access"
	"github.com/winchcd/winch/internal/lifecycle"
)

// Generator refuses the kinds and hosts that an ApplicationSet cannot use. where is its field. It does not look at nested ones.
func Generator(where string, g *argov1.Generator) error {
	var field string
	switch requests := g.PullRequest; {
	case g.SCMProvider != nil:
		field = "scmProvider"
	case g.ClusterDecisionResource != nil:
		field = "clusterDecisionResource"
	case g.Plugin != nil:
		field = "plugin"
	case requests == nil:
		return nil
	case requests.Bitbucket != nil:
		field = "pullRequest.bitbucket"
	case requests.BitbucketServer != nil:
		field = "pullRequest.bitbucketServer"
	case requests.AzureDevOps != nil:
		field = "pullRequest.azuredevops"
	default:
		return nil
	}
	return lifecycle.Unsupported("%s.%s", where, field)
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

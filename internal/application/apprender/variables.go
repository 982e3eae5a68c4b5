package apprender

import (
	"context"
	"os"
	"strings"

	"github.com/winchcd/winch/internal/application"
)

// expand replaces $NAME and ${NAME}, and notes the variables as inputs. As in Argo CD, an unknown one is empty.
func (s *source) expand(ctx context.Context, text string) string {
	return os.Expand(text, func(name string) string {
		value, known, err := s.variable(ctx, name)
		if err != nil && s.failure == nil {
			s.failure = err
		}
		if known {
			s.used.variables[name] = value
		}
		return value
	})
}

func (s *source) variable(ctx context.Context, name string) (value string, known bool, err error) {
	revision := application.Revision(s.Inputs.Artifacts[s.index])
	switch name {
	case "$":
		value = "$"
	case "ARGOCD_APP_NAME":
		value = s.App.InstanceName(s.ControlNamespace)
	case "ARGOCD_APP_NAMESPACE":
		value = s.App.Spec.Destination.Namespace
	case "ARGOCD_APP_PROJECT_NAME":
		value = s.App.Spec.ProjectName()
	case "ARGOCD_APP_REVISION":
		value = revision
	case "ARGOCD_APP_REVISION_SHORT":
		value = revision[:min(len(revision), 7)]
	case "ARGOCD_APP_REVISION_SHORT_8":
		value = revision[:min(len(revision), 8)]
	case "ARGOCD_APP_SOURCE_PATH":
		value = s.spec.Path
	case "ARGOCD_APP_SOURCE_REPO_URL":
		value = s.spec.RepoURL
	case "ARGOCD_APP_SOURCE_TARGET_REVISION":
		value = s.spec.TargetRevision
	case "KUBE_VERSION", "KUBE_API_VERSIONS":
		value, err = s.clusterVariable(ctx, name)
	default:
		return "", false, nil
	}
	return value, true, err
}

func (s *source) clusterVariable(ctx context.Context, name string) (string, error) {
	served, err := s.capabilities(ctx)
	if err != nil {
		return "", err
	}
	if name == "KUBE_API_VERSIONS" {
		return strings.Join(served.APIs, ","), nil
	}
	version := strings.TrimPrefix(served.Version.GitVersion, "v")
	if suffix := strings.IndexAny(version, "-+"); suffix >= 0 {
		version = version[:suffix]
	}
	return version, nil
}

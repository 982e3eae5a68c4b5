package install

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Argo CD's programs.
const (
	ArgoApplications  = "argocd-application-controller"
	ArgoSets          = "argocd-applicationset-controller"
	ArgoNotifications = "argocd-notifications-controller"
	ArgoServer        = "argocd-server"
	ArgoRepositories  = "argocd-repo-server"
)

// argoPrograms gives the program for each name that its command or its container has had.
var argoPrograms = map[string]string{
	ArgoApplications: ArgoApplications, ArgoServer: ArgoServer, ArgoRepositories: ArgoRepositories,
	ArgoSets: ArgoSets, "applicationset-controller": ArgoSets,
	ArgoNotifications: ArgoNotifications, "argocd-notifications": ArgoNotifications, "argocd-notifications-backend": ArgoNotifications,
}

// ArgoCDProgram returns which of Argo CD's programs a pod runs, and in which container, or "".
// Workloads' names and images say little, since each installer has its own.
func ArgoCDProgram(pod *corev1.PodSpec) (program string, container int) {
	for i, c := range pod.Containers {
		names := []string{c.Name}
		for word := range strings.FieldsSeq(strings.Join(slices.Concat(c.Command, c.Args), " ")) {
			// A flag's value may be the address of one of them.
			if strings.HasPrefix(word, "--") || strings.Contains(word, "://") {
				break
			}
			names = append(names, path.Base(word))
		}
		for _, name := range names {
			if program := argoPrograms[name]; program != "" {
				return program, i
			}
		}
	}
	return "", 0
}

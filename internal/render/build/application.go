package build

import (
	"strings"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
)

// Application has a job follow Argo CD's rules. One field is set, with its variables already expanded.
type Application struct {
	Directory *argov1.Directory
	Kustomize *argov1.Kustomize
}

// UnsupportedError names something in an Application's files that Winch does not implement.
type UnsupportedError struct{ Feature string }

func (e *UnsupportedError) Error() string { return e.Feature }

// unsupportedBy returns nil unless Kustomize's message is about something that a build has turned off.
func unsupportedBy(message string) error {
	switch {
	case strings.Contains(message, "must specify --enable-helm"):
		return &UnsupportedError{Feature: "Helm chart inflation (helmCharts in a kustomization)"}
	case strings.Contains(message, "external plugins disabled"):
		return &UnsupportedError{Feature: "a Kustomize plugin or function"}
	}
	return nil
}

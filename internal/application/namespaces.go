package application

import (
	"path"
	"slices"
)

// IsHandled reports whether a namespace is the control namespace, or matches one of the other globs.
func IsHandled(namespace, controlNamespace string, others []string) bool {
	return namespace == controlNamespace || slices.ContainsFunc(others, func(pattern string) bool {
		matches, _ := path.Match(pattern, namespace)
		return matches
	})
}

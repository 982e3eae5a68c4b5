// Package application turns an Application's spec into the engine's terms, so that the controller and the CLI compare alike.
package application

import (
	"strings"

	"github.com/winchcd/winch/apis/meta"
)

// Revision spells an artifact's revision as Argo CD does: a bare commit, a chart's version, or an OCI digest.
func Revision(artifact meta.ArtifactReference) string {
	revision := artifact.Revision[strings.LastIndexByte(artifact.Revision, '@')+1:]
	if algorithm, commit, found := strings.Cut(revision, ":"); found && (algorithm == "sha1" || strings.HasPrefix(artifact.Path, "gitrepository/")) {
		return commit
	}
	return revision
}

// Package application turns an Application's spec into the engine's terms, so that the controller, the CLI and the dashboard compare alike.
package application

import (
	"slices"
	"strings"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
)

// Revision spells an artifact's revision as Argo CD does: a bare commit, a chart's version, or an OCI digest.
func Revision(artifact meta.ArtifactReference) string {
	revision := artifact.Revision[strings.LastIndexByte(artifact.Revision, '@')+1:]
	if algorithm, commit, found := strings.Cut(revision, ":"); found && (algorithm == "sha1" || strings.HasPrefix(artifact.Path, "gitrepository/")) {
		return commit
	}
	return revision
}

// InputsOf returns the entry of status.winch.inputs that a sync's or a render's artifact stands for, or nil. It is the Application's own.
func InputsOf(app *argov1.Application, digest string) *argov1.Inputs {
	all := app.Status.Winch.Inputs
	if i := slices.IndexFunc(all, func(in argov1.Inputs) bool { return in.Digest == digest }); i >= 0 {
		return &all[i]
	}
	return nil
}

// SourceOf returns the source object that an artifact's path names.
func SourceOf(artifact meta.ArtifactReference) argov1.SourceReference {
	parts := strings.Split(artifact.Path, "/")
	for _, kind := range []string{sourcev1.GitRepositoryKind, sourcev1.OCIRepositoryKind, sourcev1.HelmChartKind} {
		if len(parts) > 2 && strings.EqualFold(parts[0], kind) {
			return argov1.SourceReference{Kind: kind, Name: parts[2]}
		}
	}
	return argov1.SourceReference{}
}

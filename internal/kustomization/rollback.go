package kustomization

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
)

// SourceKinds are those that a Kustomization can name.
var SourceKinds = []string{sourcev1.GitRepositoryKind, sourcev1.OCIRepositoryKind, sourcev1.BucketKind, sourcev1.ExternalArtifactKind}

// ForeignFolder returns where source-controller keeps an artifact, if that shows it not to be of k's present source.
func ForeignFolder(k *kustomizev1.Kustomization, artifact meta.ArtifactReference) string {
	ref, folder := k.Spec.SourceRef, path.Dir(artifact.Path)
	kind, key, _ := strings.Cut(folder, "/")
	if !slices.ContainsFunc(SourceKinds, func(known string) bool { return strings.EqualFold(known, kind) }) ||
		(strings.EqualFold(ref.Kind, kind) && key == cmp.Or(ref.Namespace, k.Namespace)+"/"+ref.Name) {
		return ""
	}
	return folder
}

// PermitRollback refuses a render of a former source's artifact, unless a sync had its digest.
// The present spec.path may mean other files there, or a whole repository.
func PermitRollback(k *kustomizev1.Kustomization, from meta.ArtifactReference, digest string) error {
	if folder := ForeignFolder(k, from); folder != "" && !slices.ContainsFunc(k.Status.Syncs, func(op meta.SyncRecord) bool { return op.Digest == digest }) {
		return fmt.Errorf("it came from another source (%s), and the present spec renders it differently", folder)
	}
	return nil
}

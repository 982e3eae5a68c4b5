package reconciler

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/applier"
)

const repositoryIndex = "repository"

// repositoriesOf names the GitRepositories that an Application last read.
func repositoriesOf(a *app) (names []string) {
	for _, source := range a.Status.Winch.Sources {
		if source.Kind == sourcev1.GitRepositoryKind {
			names = append(names, source.Name)
		}
	}
	return names
}

// noticeCommit wakes nobody, since sourceChanged does that.
func (r *reconciler) noticeCommit(ctx context.Context, beforeObject, afterObject client.Object) []types.NamespacedName {
	before, existed := beforeObject.(*sourcev1.GitRepository)
	after, exists := afterObject.(*sourcev1.GitRepository)
	if existed && exists && after.Namespace == r.control.Name &&
		before.GetArtifact() != nil && after.GetArtifact() != nil && before.GetArtifact().Digest != after.GetArtifact().Digest {
		go r.hurryTouched(context.WithoutCancel(ctx), before, after)
	}
	return nil
}

// hurryTouched moves the Applications whose own folder a commit changed to the front of the queue.
func (r *reconciler) hurryTouched(ctx context.Context, before, after *sourcev1.GitRepository) {
	readers, err := r.listed(ctx, repositoryIndex, after.Name)
	if err != nil {
		return
	}
	folders := applier.Folders{}
	for i := range readers {
		a := &readers[i]
		for _, source := range a.Spec.AllSources() {
			if key := client.ObjectKeyFromObject(a); r.Owns(a) && source.Path != "" {
				folders[key] = append(folders[key], source.Path)
			}
		}
	}
	for _, key := range r.Touched(ctx, before.GetArtifact(), after.GetArtifact(), folders) {
		r.controller.Hurry(key)
	}
}

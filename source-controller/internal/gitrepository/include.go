package gitrepository

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/cycle"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/tree"
	"github.com/winchcd/winch/source-controller/internal/source"
)

const includeIndex = "spec.include.repository.name"

// watchIncludes wakes an object when one that it includes gets another artifact or spec.
func (k *kind) watchIncludes(ctx context.Context, controller *lifecycle.Controller[*sourcev1.GitRepository]) error {
	err := k.GetFieldIndexer().IndexField(ctx, &sourcev1.GitRepository{}, includeIndex, func(object client.Object) []string {
		return includedNames(object.(*sourcev1.GitRepository))
	})
	if err != nil {
		return err
	}
	return controller.Watch(&sourcev1.GitRepository{}, func(ctx context.Context, before, after client.Object) []types.NamespacedName {
		if changed := source.Changed(before, after); changed != nil {
			return k.Affected(ctx, &sourcev1.GitRepositoryList{}, client.InNamespace(changed.GetNamespace()), client.MatchingFields{includeIndex: changed.GetName()})
		}
		return nil
	})
}

func includedNames(repo *sourcev1.GitRepository) []string {
	var names []string
	for _, include := range repo.Spec.Include {
		names = append(names, include.Repository.Name)
	}
	return names
}

func (k *kind) sibling(ctx context.Context, repo *sourcev1.GitRepository, name string) (*sourcev1.GitRepository, error) {
	other := new(sourcev1.GitRepository)
	return other, k.GetCache().Get(ctx, types.NamespacedName{Namespace: repo.Namespace, Name: name}, other)
}

// resolveIncludes returns the included objects in order, each with an artifact.
func (k *kind) resolveIncludes(ctx context.Context, repo *sourcev1.GitRepository) ([]*sourcev1.GitRepository, error) {
	if loop := k.findCycle(ctx, repo); loop != nil {
		return nil, includeFault(lifecycle.Retry(meta.FailedReason,
			fmt.Errorf("spec.include forms a cycle: %s", strings.Join(loop, " -> ")), k.Options.RequeueDependency))
	}
	var objects []*sourcev1.GitRepository
	for _, name := range includedNames(repo) {
		included, err := k.sibling(ctx, repo, name)
		switch {
		case apierrors.IsNotFound(err):
			return nil, includeFault(lifecycle.Retry(sourcev1.NotFoundReason,
				fmt.Errorf("the included GitRepository '%s' does not exist", name), k.Options.RequeueDependency))
		case err != nil:
			return nil, err
		case included.Status.Artifact == nil:
			return nil, includeFault(lifecycle.Wait(sourcev1.NoArtifactReason,
				fmt.Errorf("the included GitRepository '%s' has no artifact", name), k.Options.RequeueDependency))
		}
		if err := k.AwaitStored(included); err != nil {
			return nil, err
		}
		objects = append(objects, included)
	}
	return objects, nil
}

func (k *kind) findCycle(ctx context.Context, start *sourcev1.GitRepository) []string {
	return cycle.Find(start, (*sourcev1.GitRepository).GetName, func(repo *sourcev1.GitRepository) (included []*sourcev1.GitRepository) {
		for _, name := range includedNames(repo) {
			if next, err := k.sibling(ctx, repo, name); err == nil {
				included = append(included, next)
			}
		}
		return included
	})
}

func (k *kind) copyInclude(ctx context.Context, files *tree.Tree, included *sourcev1.GitRepository, paths copyPaths) error {
	fail := func(reason string, err error) error {
		return includeFault(lifecycle.Fail(reason, fmt.Errorf("including the GitRepository '%s': %w", included.Name, err)))
	}
	err := k.ReadArtifact(ctx, included, included.Status.Artifact.Reference(), func(content io.Reader) error {
		return files.AddTarball(content, paths.from, paths.to)
	})
	switch {
	case errors.As(err, new(*source.UnavailableError)):
		return fail(sourcev1.NoArtifactReason, err)
	case errors.Is(err, tree.ErrNoSuchPath):
		return fail(sourcev1.NotFoundReason, fmt.Errorf("its artifact has no fromPath %q", paths.from))
	case err != nil:
		return fail(meta.FailedReason, err)
	}
	return nil
}

func includeFault(err error) error { return source.Fault(sourcev1.IncludeUnavailableCondition, err) }

package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/gitserver"
)

// Application returns one that syncs, prunes and heals a path of repo in a namespace of the local cluster.
func Application(name string, repo *gitserver.Repo, path, namespace string) *argov1.Application {
	return &argov1.Application{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: argov1.DefaultControlNamespace},
		Spec: argov1.ApplicationSpec{
			Project:     argov1.DefaultProject,
			Source:      &argov1.Source{RepoURL: repo.URL, TargetRevision: gitserver.DefaultBranch, Path: path},
			Destination: argov1.Destination{Server: argov1.LocalServer, Namespace: namespace},
			SyncPolicy:  &argov1.SyncPolicy{Automated: &argov1.Automated{Prune: true, SelfHeal: true}},
		},
	}
}

// AnnounceToApplications is Announce for the sources that application-controller has made of repo, if any.
func (s *Stack) AnnounceToApplications(ctx context.Context, repo *gitserver.Repo) error {
	var list sourcev1.GitRepositoryList
	errs := []error{s.Seen.List(ctx, &list, client.InNamespace(argov1.DefaultControlNamespace))}
	for i := range list.Items {
		if source := &list.Items[i]; source.Spec.URL == repo.URL {
			errs = append(errs, client.IgnoreNotFound(s.request(ctx, source.DeepCopy())))
		}
	}
	return errors.Join(errs...)
}

// Applications lists them all, by namespace and name.
func (s *Stack) Applications(ctx context.Context) ([]*argov1.Application, error) {
	var list argov1.ApplicationList
	if err := s.Seen.List(ctx, &list); err != nil {
		return nil, err
	}
	return byName(list.Items), nil
}

// Synced passes when there are at least count Applications, and all are ready and Synced at commit.
func (s *Stack) Synced(ctx context.Context, commit string, count int) error {
	all, waiting := s.Applications(ctx)
	for _, app := range all {
		err := Ready(app)
		if sync := app.Status.Sync; err == nil && (sync.Status != string(meta.Synced) || sync.Revision != commit) {
			err = fmt.Errorf("is %s at commit %.7s", sync.Status, sync.Revision)
		}
		if errors.Is(err, ErrFailed) || (err != nil && waiting == nil) {
			waiting = fmt.Errorf("the Application %s %w", app.Name, err)
		}
	}
	if len(all) < count {
		return cmp.Or(waiting, fmt.Errorf("%d of %d Applications exist", len(all), count))
	}
	return waiting
}

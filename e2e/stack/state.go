package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/gitserver"
)

// GitRepository returns a source for repo, under its name in flux-system.
func GitRepository(repo *gitserver.Repo, interval time.Duration) *sourcev1.GitRepository {
	return &sourcev1.GitRepository{
		ObjectMeta: metav1.ObjectMeta{Name: repo.Name, Namespace: meta.DefaultNamespace},
		Spec: sourcev1.GitRepositorySpec{
			URL:       repo.URL,
			Interval:  metav1.Duration{Duration: interval},
			Reference: &sourcev1.GitReference{Branch: gitserver.DefaultBranch},
		},
	}
}

// Kustomization returns one in flux-system that applies and prunes a path of repo.
func Kustomization(name string, repo *gitserver.Repo, path string) *kustomizev1.Kustomization {
	return &kustomizev1.Kustomization{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: meta.DefaultNamespace},
		Spec: kustomizev1.KustomizationSpec{
			SourceRef: kustomizev1.SourceReference{Kind: sourcev1.GitRepositoryKind, Name: repo.Name},
			Path:      path,
			Prune:     true,
			Interval:  metav1.Duration{Duration: time.Hour},
		},
	}
}

// Announce asks source-controller to look at repo now, as a webhook would.
func (s *Stack) Announce(ctx context.Context, repo *gitserver.Repo) error {
	return s.request(ctx, GitRepository(repo, 0))
}

func (s *Stack) request(ctx context.Context, source *sourcev1.GitRepository) error {
	patch := client.MergeFrom(source.DeepCopy())
	source.Annotations = map[string]string{meta.RequestedAtAnnotation: time.Now().Format(time.RFC3339Nano)}
	return s.Client.Patch(ctx, source, patch)
}

// Fetched passes when repo's GitRepository has an artifact of commit.
func (s *Stack) Fetched(ctx context.Context, repo *gitserver.Repo, commit string) error {
	var source sourcev1.GitRepository
	if err := s.Seen.Get(ctx, client.ObjectKey{Namespace: meta.DefaultNamespace, Name: repo.Name}, &source); err != nil {
		return err
	}
	err := Ready(&source)
	if artifact := source.GetArtifact(); err == nil && (artifact == nil || !strings.HasSuffix(artifact.Revision, commit)) {
		err = errors.New("is at another commit")
	}
	if err != nil {
		return fmt.Errorf("GitRepository %s %w", repo.Name, err)
	}
	return nil
}

// Applied passes when at least count Kustomizations report commit of repo, and
// all that are not suspended are ready.
func (s *Stack) Applied(ctx context.Context, repo *gitserver.Repo, commit string, count int) error {
	if err := s.Fetched(ctx, repo, commit); err != nil {
		return err
	}
	all, err := s.Kustomizations(ctx)
	if err != nil {
		return err
	}
	var waiting error
	applied := 0
	for _, k := range all {
		ref := k.Spec.SourceRef
		ours := ref.Kind == sourcev1.GitRepositoryKind && ref.Name == repo.Name && cmp.Or(ref.Namespace, k.Namespace) == meta.DefaultNamespace
		switch err := Ready(k); {
		case k.Spec.Suspend:
		case errors.Is(err, ErrFailed):
			return fmt.Errorf("the Kustomization %s/%s %w", k.Namespace, k.Name, err)
		case err != nil:
			if waiting == nil {
				waiting = fmt.Errorf("the Kustomization %s/%s %w", k.Namespace, k.Name, err)
			}
		case ours && strings.HasSuffix(k.Status.LastAppliedRevision, commit):
			applied++
		case ours && waiting == nil:
			waiting = fmt.Errorf("the Kustomization %s/%s is at another commit", k.Namespace, k.Name)
		}
	}
	if waiting == nil && applied < count {
		return fmt.Errorf("%d of %d Kustomizations exist", applied, count)
	}
	return waiting
}

// Kustomizations lists them all, by namespace and name.
func (s *Stack) Kustomizations(ctx context.Context) ([]*kustomizev1.Kustomization, error) {
	var list kustomizev1.KustomizationList
	if err := s.Seen.List(ctx, &list); err != nil {
		return nil, err
	}
	return byName(list.Items), nil
}

// HelmReleases lists them all, by namespace and name.
func (s *Stack) HelmReleases(ctx context.Context) ([]*helmv2.HelmRelease, error) {
	var list helmv2.HelmReleaseList
	if err := s.Seen.List(ctx, &list); err != nil {
		return nil, err
	}
	return byName(list.Items), nil
}

func byName[T any, P interface {
	*T
	client.Object
}](items []T) []P {
	all := make([]P, len(items))
	for i := range items {
		all[i] = &items[i]
	}
	slices.SortFunc(all, func(a, b P) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return all
}

// Released passes when every HelmRelease that is not suspended is ready.
func (s *Stack) Released(ctx context.Context) error {
	all, waiting := s.HelmReleases(ctx)
	for _, hr := range all {
		if err := Ready(hr); err != nil && !hr.Spec.Suspend {
			if err = fmt.Errorf("the HelmRelease %s/%s %w", hr.Namespace, hr.Name, err); errors.Is(err, ErrFailed) {
				return err
			}
			waiting = cmp.Or(waiting, err)
		}
	}
	return waiting
}

// Ready passes when the object's current generation is ready. Its error is a
// phrase to follow the object's name.
func Ready(object interface {
	GetGeneration() int64
	CommonStatus() *meta.Status
},
) error {
	ready := apimeta.FindStatusCondition(object.CommonStatus().Conditions, meta.ReadyCondition)
	switch {
	case ready == nil || ready.ObservedGeneration != object.GetGeneration():
		return errNotSeen
	case ready.Status == metav1.ConditionTrue:
		return nil
	case ready.Status == metav1.ConditionFalse && ready.Reason != meta.DependencyNotReadyReason && ready.Reason != helmv2.SourceNotReadyReason:
		return fmt.Errorf("%w (%s): %s", ErrFailed, ready.Reason, ready.Message)
	default:
		return fmt.Errorf("is not ready (%s): %s", ready.Reason, ready.Message)
	}
}

var errNotSeen = errors.New("has not been reconciled")

// RolledOut passes when every Deployment that is not paused has only new, available pods.
func (s *Stack) RolledOut(ctx context.Context) error {
	var list appsv1.DeploymentList
	if err := s.Seen.List(ctx, &list); err != nil {
		return err
	}
	var behind []string
	for i := range list.Items {
		d := &list.Items[i]
		want, got := *d.Spec.Replicas, d.Status
		done := got.ObservedGeneration == d.Generation && got.Replicas == want && got.UpdatedReplicas == want && got.AvailableReplicas == want
		if !done && !d.Spec.Paused {
			behind = append(behind, d.Namespace+"/"+d.Name)
		}
	}
	if len(behind) > 0 {
		return fmt.Errorf("%d Deployments have not rolled out, such as %s", len(behind), slices.Min(behind))
	}
	return nil
}

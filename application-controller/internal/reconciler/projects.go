package reconciler

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
)

// +kubebuilder:rbac:groups=argoproj.io,resources=appprojects,verbs=patch

// watchProjects answers for the resources finalizer on a project, which keeps it until no Application names it.
func (r *reconciler) watchProjects() error {
	projectOf := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		member, _ := object.(*app)
		return []reconcile.Request{{NamespacedName: types.NamespacedName{Namespace: r.control.Name, Name: member.Spec.ProjectName()}}}
	})
	return builder.ControllerManagedBy(r.Manager).
		For(&argov1.AppProject{}).
		Watches(&app{}, projectOf, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Complete(reconcile.Func(r.releaseProject))
}

func (r *reconciler) releaseProject(ctx context.Context, request reconcile.Request) (none reconcile.Result, _ error) {
	project := &argov1.AppProject{}
	if err := r.GetCache().Get(ctx, request.NamespacedName, project); err != nil {
		return none, client.IgnoreNotFound(err)
	}
	if project.Namespace != r.control.Name || project.DeletionTimestamp == nil || !slices.Contains(project.Finalizers, argov1.ResourcesFinalizer) {
		return none, nil
	}
	if members, err := r.listed(ctx, projectIndex, project.Name); err != nil || len(members) > 0 {
		return none, err
	}
	released := project.DeepCopy()
	released.Finalizers = slices.DeleteFunc(released.Finalizers, func(name string) bool { return name == argov1.ResourcesFinalizer })
	return none, client.IgnoreNotFound(r.GetClient().Patch(ctx, released, client.MergeFromWithOptions(project, client.MergeFromWithOptimisticLock{})))
}

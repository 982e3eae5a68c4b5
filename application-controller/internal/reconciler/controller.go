// Package reconciler handles Applications: it finds the project, the cluster and
// the sources, drives the engine, and reports in Argo CD's shape.
package reconciler

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/application-controller/internal/control"
	"github.com/winchcd/winch/application-controller/internal/sources"
	"github.com/winchcd/winch/internal/application"
	"github.com/winchcd/winch/internal/application/apprender"
	"github.com/winchcd/winch/internal/applier"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/manager"
)

// What is needed on the applied objects is granted by the install manifests.
//
// +kubebuilder:rbac:groups=argoproj.io,resources=applications,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=argoproj.io,resources=applications/status,verbs=patch
// +kubebuilder:rbac:groups=argoproj.io,resources=appprojects;applicationsets,verbs=get;list;watch
// +kubebuilder:rbac:groups=kustomize.toolkit.fluxcd.io,resources=kustomizations,verbs=list
// +kubebuilder:rbac:groups=helm.toolkit.fluxcd.io,resources=helmreleases,verbs=list
// +kubebuilder:rbac:groups="",resources=serviceaccounts,verbs=get;list;watch;impersonate
// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch

type (
	app  = argov1.Application
	pass = lifecycle.Pass[*app]
)

const (
	projectIndex = "project"
	ownerIndex   = "owner"
	heldByIndex  = "heldBy"
)

// Options are the flags about Applications.
type Options struct {
	shared               applier.Options
	timeout, syncTimeout time.Duration
}

// BindFlags adds the options' flags.
func (o *Options) BindFlags(flags *pflag.FlagSet) {
	o.shared.BindFlags(flags)
	flags.DurationVar(&o.timeout, "step-timeout", 5*time.Minute, "How long one render, or the writes of one wave, may take.")
	flags.DurationVar(&o.syncTimeout, "sync-timeout", 0, "How long a sync waits for a wave's health or a hook. With 0 there is no limit.")
}

type reconciler struct {
	*applier.Runtime
	options    Options
	control    *control.Namespace
	sources    *sources.Provider
	renderer   *apprender.Renderer
	controller *lifecycle.Controller[*app]

	mu     sync.Mutex
	states map[types.NamespacedName]*state
	// readers says who reads each source.
	readers map[argov1.SourceReference]map[types.NamespacedName]bool

	// watchingNeighbours holds those with a deletion that waits on other appliers. Any change to an Application or ApplicationSet wakes them.
	watchingNeighbours lifecycle.KeySet
}

// Setup adds the Application controller to mgr, and returns the engine that it runs on.
func Setup(ctx context.Context, mgr *manager.Manager, namespace *control.Namespace, provider *sources.Provider, options Options) (*applier.Runtime, error) {
	if options.timeout <= 0 || options.syncTimeout < 0 {
		return nil, errors.New("--step-timeout must be longer than zero, and --sync-timeout may not be negative")
	}
	r := &reconciler{
		options: options, control: namespace, sources: provider, states: map[types.NamespacedName]*state{},
		readers: map[argov1.SourceReference]map[types.NamespacedName]bool{},
	}
	var err error
	if r.controller, err = lifecycle.New(mgr, func() *app { return &app{} }, r); err != nil {
		return nil, err
	}
	r.Runtime, err = applier.NewRuntime(ctx, mgr, options.shared, applier.Kind{Name: argov1.ApplicationKind, ManagedLabel: argov1.NameLabel, Wake: r.controller.Wake})
	if err != nil {
		return nil, err
	}
	r.renderer = apprender.New(r.Renderer)
	provider.OnChange(r.sourceChanged)
	return r.Runtime, errors.Join(
		r.index(ctx, projectIndex, func(a *app) []string { return []string{a.Spec.ProjectName()} }),
		r.index(ctx, ownerIndex, func(a *app) []string { return []string{ownerKey(a).String()} }),
		r.index(ctx, heldByIndex, holdersOf),
		r.index(ctx, repositoryIndex, repositoriesOf),
		r.watchProjects(),
		r.controller.Watch(&sourcev1.GitRepository{}, r.noticeCommit),
		r.controller.Watch(&app{}, r.affectedBy),
		r.controller.Watch(&argov1.AppProject{}, r.membersOf),
		r.controller.Watch(&argov1.ApplicationSet{}, func(context.Context, client.Object, client.Object) []types.NamespacedName {
			return r.watchingNeighbours.List()
		}),
		namespace.OnChange(func(changed control.SecretType) {
			if changed == control.ClusterSecret {
				r.wakeAll()
			}
		}),
	)
}

// Handles implements lifecycle.Scoped.
func (r *reconciler) Handles(object client.Object) bool {
	return r.control.Handles(object.GetNamespace())
}

// Annotations implements lifecycle.Annotated.
func (r *reconciler) Annotations() []string {
	return []string{argov1.RefreshAnnotation, argov1.DeletionApprovedAnnotation}
}

// Finalizes implements lifecycle.ForeignFinalizers.
func (r *reconciler) Finalizes(finalizer string) bool {
	return application.IsResourcesFinalizer(finalizer) || application.IsHookFinalizer(finalizer)
}

func (r *reconciler) index(ctx context.Context, name string, values func(*app) []string) error {
	return r.GetFieldIndexer().IndexField(ctx, &app{}, name, func(object client.Object) []string {
		if a, ok := object.(*app); ok && r.Handles(a) {
			return values(a)
		}
		return nil
	})
}

// listed returns the Applications, of any shard, that an index has under value. None may be changed.
func (r *reconciler) listed(ctx context.Context, index, value string) ([]app, error) {
	var list argov1.ApplicationList
	err := r.GetCache().List(ctx, &list, client.MatchingFields{index: value}, client.UnsafeDisableDeepCopy)
	return list.Items, err
}

func (r *reconciler) keysOf(ctx context.Context, index, value string) (keys []types.NamespacedName) {
	items, err := r.listed(ctx, index, value)
	if err != nil {
		log.FromContext(ctx).Error(err, "Could not look Applications up", index, value)
	}
	for i := range items {
		keys = append(keys, client.ObjectKeyFromObject(&items[i]))
	}
	return keys
}

func (r *reconciler) membersOf(ctx context.Context, before, after client.Object) []types.NamespacedName {
	project := after
	if project == nil {
		project = before
	}
	if project.GetNamespace() != r.control.Name {
		return nil
	}
	return r.keysOf(ctx, projectIndex, project.GetName())
}

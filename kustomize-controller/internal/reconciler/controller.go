// Package reconciler handles Kustomizations: it finds the source, waits
// for dependencies, and drives the engine through render, apply, prune and health.
package reconciler

import (
	"context"
	"errors"
	"fmt"
	"sync"

	ssautils "github.com/fluxcd/pkg/ssa/utils"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/internal/applier"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/manager"
)

// What is needed on the applied objects depends on the install profile, and is granted there.
//
// +kubebuilder:rbac:groups=kustomize.toolkit.fluxcd.io,resources=kustomizations,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=kustomize.toolkit.fluxcd.io,resources=kustomizations/status,verbs=patch
// +kubebuilder:rbac:groups=source.toolkit.fluxcd.io,resources=gitrepositories;ocirepositories;buckets;externalartifacts,verbs=get;list;watch
// +kubebuilder:rbac:groups=source.toolkit.fluxcd.io,resources=helmcharts,verbs=get
// +kubebuilder:rbac:groups=source.extensions.fluxcd.io,resources=artifactgenerators,verbs=get;list;watch
// +kubebuilder:rbac:groups=helm.toolkit.fluxcd.io,resources=helmreleases,verbs=get;list;watch
// +kubebuilder:rbac:groups=argoproj.io,resources=applications,verbs=list
// +kubebuilder:rbac:groups="",resources=secrets;configmaps,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=serviceaccounts,verbs=get;list;watch;impersonate
// +kubebuilder:rbac:groups="",resources=serviceaccounts/token,verbs=create
// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch

type (
	kustomization = kustomizev1.Kustomization
	pass          = lifecycle.Pass[*kustomization]
)

type reconciler struct {
	*applier.Runtime
	options     Options
	controller  *lifecycle.Controller[*kustomization]
	customStage map[schema.GroupKind]struct{}

	mu     sync.Mutex
	states map[types.NamespacedName]*state

	// watchingNeighbours holds those with a deletion that waits on other appliers. Any change to one, or to a source, wakes them.
	watchingNeighbours lifecycle.KeySet
}

// Setup adds the Kustomization controller to mgr.
func Setup(ctx context.Context, mgr *manager.Manager, options Options) error {
	r := &reconciler{options: options, states: map[types.NamespacedName]*state{}}
	var err error
	if r.customStage, err = ssautils.ParseGroupKindSet(options.customStageKinds); err != nil {
		return fmt.Errorf("--custom-apply-stage-kinds: %w", err)
	}
	if r.controller, err = lifecycle.New(mgr, func() *kustomization { return &kustomization{} }, r); err != nil {
		return err
	}
	r.Runtime, err = applier.NewRuntime(ctx, mgr, options.shared, applier.Kind{
		Name: kustomizev1.KustomizationKind, ManagedLabel: kustomizev1.NameLabel, Wake: r.controller.Wake, OthersChanged: r.wakeWatchersOfNeighbours,
	})
	if err != nil {
		return err
	}
	return errors.Join(
		mgr.GetFieldIndexer().IndexField(ctx, &kustomization{}, sourceIndex, indexSource),
		mgr.GetFieldIndexer().IndexField(ctx, &kustomization{}, dependencyIndex, indexDependencies),
		mgr.GetFieldIndexer().IndexField(ctx, &kustomization{}, heldByIndex, indexHeldBy),
		r.watchSources(),
		r.controller.Watch(&kustomization{}, r.affectedBy),
	)
}

// listed returns the Kustomizations, of any shard, that an index has under value. None may be changed.
func (r *reconciler) listed(ctx context.Context, index, value string) []kustomization {
	var list kustomizev1.KustomizationList
	if err := r.GetCache().List(ctx, &list, client.MatchingFields{index: value}, client.UnsafeDisableDeepCopy); err != nil {
		log.FromContext(ctx).Error(err, "Could not look Kustomizations up", index, value)
	}
	return list.Items
}

// indexed returns the keys of those that are this shard's to work on, and that keep accepts.
func (r *reconciler) indexed(ctx context.Context, index, value string, keep func(*kustomization) bool) []types.NamespacedName {
	var keys []types.NamespacedName
	items := r.listed(ctx, index, value)
	for i := range items {
		if k := &items[i]; r.Owns(k) && !k.Spec.Suspend && keep(k) {
			keys = append(keys, client.ObjectKeyFromObject(k))
		}
	}
	return keys
}

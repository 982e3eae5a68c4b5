// Package reconciler handles HelmReleases: it finds the chart and values, observes the
// release, and runs the actions that package decide chooses.
package reconciler

import (
	"context"
	"errors"
	"maps"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	"github.com/winchcd/winch/internal/applier"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/manager"
)

// What is needed on the released objects depends on the install profile, and is granted there.
//
// +kubebuilder:rbac:groups=helm.toolkit.fluxcd.io,resources=helmreleases,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=helm.toolkit.fluxcd.io,resources=helmreleases/status,verbs=patch
// +kubebuilder:rbac:groups=source.toolkit.fluxcd.io,resources=helmcharts,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=source.toolkit.fluxcd.io,resources=ocirepositories;externalartifacts,verbs=get;list;watch
// +kubebuilder:rbac:groups=source.extensions.fluxcd.io,resources=artifactgenerators,verbs=get;list;watch
// +kubebuilder:rbac:groups=kustomize.toolkit.fluxcd.io,resources=kustomizations,verbs=get;list;watch
// +kubebuilder:rbac:groups=argoproj.io,resources=applications,verbs=list
// +kubebuilder:rbac:groups="",resources=secrets;configmaps,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=serviceaccounts,verbs=get;list;watch;impersonate
// +kubebuilder:rbac:groups="",resources=serviceaccounts/token,verbs=create
// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch

const (
	gateHelm3Defaults    = "UseHelm3Defaults"
	gateRetryOnFailure   = "DefaultToRetryOnFailure"
	gateNoDigestTracking = "DisableChartDigestTracking"
	gateDNSLookups       = "AllowDNSLookups"
)

// Gates returns the controller's feature gates, with their defaults.
func Gates() map[string]bool {
	gates := map[string]bool{gateHelm3Defaults: false, gateRetryOnFailure: false, gateNoDigestTracking: false, gateDNSLookups: false}
	maps.Copy(gates, applier.Gates())
	return gates
}

type (
	helmRelease = helmv2.HelmRelease
	pass        = lifecycle.Pass[*helmRelease]
)

type reconciler struct {
	*applier.Runtime
	controller *lifecycle.Controller[*helmRelease]
	// lifetime ends at shutdown. Actions run under it, since they outlast their passes.
	lifetime context.Context //nolint:containedctx // As above.

	// running counts the actions.
	running sync.WaitGroup

	mu     sync.Mutex
	states map[types.NamespacedName]*state
}

// Setup adds the HelmRelease controller to mgr. ctx ends at shutdown.
func Setup(ctx context.Context, mgr *manager.Manager, options applier.Options) (err error) {
	r := &reconciler{lifetime: ctx, states: map[types.NamespacedName]*state{}}
	if r.controller, err = lifecycle.New(mgr, func() *helmRelease { return new(helmRelease) }, r); err != nil {
		return err
	}
	r.Runtime, err = applier.NewRuntime(ctx, mgr, options, applier.Kind{
		Name: helmv2.HelmReleaseKind, ManagedLabel: helmv2.NameLabel, Wake: r.controller.Wake,
	})
	if err != nil {
		return err
	}
	return errors.Join(r.watchSources(ctx), mgr.Add(manager.OnEveryReplica(r.awaitActions)))
}

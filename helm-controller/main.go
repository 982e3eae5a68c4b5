// Command helm-controller keeps Helm releases equal to what HelmReleases describe.
package main

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	generatorv1 "github.com/winchcd/winch/apis/generator/v1beta1"
	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/helm-controller/internal/reconciler"
	"github.com/winchcd/winch/internal/applier"
	"github.com/winchcd/winch/internal/helm/template"
	"github.com/winchcd/winch/internal/manager"
)

func main() {
	template.RunIfWorker()
	var options applier.Options
	manager.Main(manager.Component{
		Name:               "helm-controller",
		DefaultConcurrency: 4,
		Gates:              reconciler.Gates(),
		APIs: []func(*runtime.Scheme) error{
			helmv2.AddToScheme, sourcev1.AddToScheme, generatorv1.AddToScheme, kustomizev1.AddToScheme, argov1.AddToScheme,
		},
		BindFlags: options.BindFlags,
		Setup: func(ctx context.Context, mgr *manager.Manager) error {
			return reconciler.Setup(ctx, mgr, options)
		},
	})
}

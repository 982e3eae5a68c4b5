// Command kustomize-controller keeps clusters equal to what Kustomizations render.
package main

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	generatorv1 "github.com/winchcd/winch/apis/generator/v1beta1"
	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/manager"
	"github.com/winchcd/winch/internal/render"
	"github.com/winchcd/winch/kustomize-controller/internal/reconciler"
)

func main() {
	render.RunIfWorker()
	var options reconciler.Options
	manager.Main(manager.Component{
		Name:               "kustomize-controller",
		DefaultConcurrency: 4,
		Gates:              reconciler.Gates(),
		APIs: []func(*runtime.Scheme) error{
			kustomizev1.AddToScheme, sourcev1.AddToScheme, generatorv1.AddToScheme, helmv2.AddToScheme, argov1.AddToScheme,
		},
		BindFlags: options.BindFlags,
		Setup: func(ctx context.Context, mgr *manager.Manager) error {
			return reconciler.Setup(ctx, mgr, options)
		},
	})
}

// Command application-controller runs Argo CD's Applications and ApplicationSets on Winch's engine.
package main

import (
	"context"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/application-controller/internal/appset"
	"github.com/winchcd/winch/application-controller/internal/control"
	"github.com/winchcd/winch/application-controller/internal/reconciler"
	"github.com/winchcd/winch/application-controller/internal/sources"
	"github.com/winchcd/winch/internal/applier"
	"github.com/winchcd/winch/internal/manager"
	"github.com/winchcd/winch/internal/render"
)

type options struct {
	control      control.Options
	sources      sources.Options
	applications reconciler.Options
	sets         appset.Options
}

func (o *options) bindFlags(flags *pflag.FlagSet) {
	o.control.BindFlags(flags)
	o.sources.BindFlags(flags)
	o.applications.BindFlags(flags)
	o.sets.BindFlags(flags)
}

func (o *options) setup(ctx context.Context, mgr *manager.Manager) error {
	namespace, err := control.New(ctx, mgr, o.control)
	if err != nil {
		return err
	}
	provider, err := sources.New(ctx, mgr, namespace, o.sources)
	if err != nil {
		return err
	}
	engine, err := reconciler.Setup(ctx, mgr, namespace, provider, o.applications)
	if err != nil {
		return err
	}
	return appset.Setup(ctx, engine, namespace, provider, o.sets)
}

func main() {
	render.RunIfWorker()
	var o options
	manager.Main(manager.Component{
		Name:               "application-controller",
		DefaultConcurrency: 10,
		Gates:              applier.Gates(),
		APIs:               []func(*runtime.Scheme) error{argov1.AddToScheme, sourcev1.AddToScheme, kustomizev1.AddToScheme, helmv2.AddToScheme},
		BindFlags:          o.bindFlags,
		Setup:              o.setup,
	})
}

// Package reconciler handles Applications.
package reconciler

import (
	"context"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/types"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/application-controller/internal/control"
	"github.com/winchcd/winch/application-controller/internal/sources"
	"github.com/winchcd/winch/internal/applier"
	"github.com/winchcd/winch/internal/manager"
)

// Options are the flags about Applications.
type Options struct{ shared applier.Options }

// BindFlags adds the options' flags.
func (o *Options) BindFlags(flags *pflag.FlagSet) { o.shared.BindFlags(flags) }

// Setup adds the Application controller to mgr, and returns the engine that it runs on.
func Setup(ctx context.Context, mgr *manager.Manager, namespace *control.Namespace, provider *sources.Provider, options Options) (*applier.Runtime, error) {
	return applier.NewRuntime(ctx, mgr, options.shared, applier.Kind{Name: argov1.ApplicationKind, ManagedLabel: argov1.NameLabel, Wake: func(types.NamespacedName) {}})
}

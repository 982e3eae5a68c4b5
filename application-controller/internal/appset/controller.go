// Package appset keeps the Applications of each ApplicationSet equal to what its generators yield.
package appset

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/winchcd/winch/application-controller/internal/control"
	"github.com/winchcd/winch/application-controller/internal/sources"
	"github.com/winchcd/winch/internal/applier"
)

// Options are the flags about ApplicationSets.
type Options struct{}

// BindFlags adds the options' flags.
func (o *Options) BindFlags(flags *pflag.FlagSet) {}

// Setup adds the ApplicationSet controller to the engine's manager.
func Setup(ctx context.Context, engine *applier.Runtime, namespace *control.Namespace, provider *sources.Provider, options Options) error {
	return nil
}

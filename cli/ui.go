package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	dashboard "github.com/winchcd/winch/dashboard/local"
)

func (a *app) uiCommand() *cobra.Command {
	var options dashboard.Options
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Serve the dashboard on this machine, with your own rights",
		Long: `Serve the dashboard on loopback until interrupted, and print its address.

It acts with your kubeconfig, and needs no dashboard in the cluster. The address holds
a token that is new for each run: whoever has it on this machine can act as you.

A kind that you may not list in every namespace is shown for --namespace.`,
		Example: "  winch ui\n  winch ui --port 8080 --context prod -n team-a",
		Args:    cobra.NoArgs,
		RunE:    a.timedUnless(new(true), func(ctx context.Context, _ []string) error { return a.serveUI(ctx, options) }),
	}
	cmd.Flags().IntVar(&options.Port, "port", 0, "Port to listen on; without it, any that is free")
	cmd.Flags().StringVar(&options.ControlNamespace, "control-namespace", argov1.DefaultControlNamespace, "Namespace of the AppProjects and cluster Secrets")
	completeFlag(cmd, "control-namespace", a.completeNamespaces)
	return cmd
}

func (a *app) serveUI(ctx context.Context, options dashboard.Options) (err error) {
	switch {
	case options.Port < 0 || options.Port > math.MaxUint16:
		return usagef("--port must be from 1 to %d, not %d", math.MaxUint16, options.Port)
	case len(validation.IsDNS1123Label(options.ControlNamespace)) > 0:
		return usagef("--control-namespace %q is not a namespace's name", options.ControlNamespace)
	}
	if options.Config, err = a.restConfig(); err != nil {
		return err
	}
	options.Namespace, options.Log = a.namespace, slog.New(slog.NewTextHandler(a.stderr, nil))
	started := false
	options.Started = func(address string) {
		started = true
		fmt.Fprintln(a.stdout, address)
		a.progress("open that address in a browser, and keep it to yourself: it has your rights in the cluster. Ctrl-C stops the dashboard")
	}
	err = dashboard.Serve(ctx, options)
	if failed, is := errors.AsType[*net.OpError](err); is && failed.Op == "listen" && options.Port != 0 {
		return fmt.Errorf("--port %d: %w\nchoose another, or leave --port out for any that is free", options.Port, failed.Err)
	}
	if started && ctx.Err() != nil {
		return nil //nolint:nilerr // An interrupt is how it is meant to end.
	}
	return err
}

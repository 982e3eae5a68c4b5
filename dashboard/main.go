// The dashboard serves Winch's API and web UI to those who sign in, each with their own rights.
package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	authentication "k8s.io/client-go/kubernetes/typed/authentication/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/dashboard/internal/access"
	"github.com/winchcd/winch/dashboard/internal/identity"
	"github.com/winchcd/winch/dashboard/internal/service"
	"github.com/winchcd/winch/dashboard/internal/signin"
	"github.com/winchcd/winch/dashboard/internal/site"
	"github.com/winchcd/winch/internal/render"
)

type options struct {
	addr, healthAddr, tlsCert, tlsKey string
	signIn                            signin.Options
	service                           service.Options
}

func main() {
	render.RunIfWorker()
	var o options
	flags := pflag.NewFlagSet("dashboard", pflag.ExitOnError)
	flags.StringVar(&o.addr, "addr", ":8080", "Where the UI and the API are served.")
	flags.StringVar(&o.healthAddr, "health-addr", ":9440", "Where the probes are served.")
	flags.StringVar(&o.tlsCert, "tls-cert-file", "", "Serve HTTPS with this certificate, which is read again when it changes.")
	flags.StringVar(&o.tlsKey, "tls-key-file", "", "The certificate's key.")
	flags.StringVar(&o.service.Catalog.ControlNamespace, "control-namespace", argov1.DefaultControlNamespace, "The namespace of the AppProjects and cluster Secrets.")
	flags.DurationVar(&o.service.Recheck, "recheck-interval", service.DefaultRecheck, "How often the session and the rights behind a stream or a list are checked again.")
	o.signIn.BindFlags(flags)
	o.service.Detail.BindFlags(flags)
	_ = flags.Parse(os.Args[1:]) // It exits on error.

	log := slog.New(slog.NewJSONHandler(os.Stderr, nil))
	klog.SetSlogLogger(log)
	ctrllog.SetLogger(logr.FromSlogHandler(log.Handler()))
	if err := run(signals.SetupSignalHandler(), o, log); err != nil && !errors.Is(err, context.Canceled) {
		log.Error("Stopped", "error", err.Error())
		os.Exit(1)
	}
}

func run(ctx context.Context, o options, log *slog.Logger) error {
	if o.service.Recheck <= 0 || o.service.Recheck > service.DefaultRecheck {
		return fmt.Errorf("--recheck-interval must be more than zero, and at most %s", service.DefaultRecheck)
	}
	signIn, err := signin.New(ctx, o.signIn, log)
	if err != nil {
		return err
	}
	if o.service.Config, err = config.GetConfig(); err != nil {
		return err
	}
	o.service.Config.QPS, o.service.Config.UserAgent = -1, "winch-dashboard"
	tokens, err := authentication.NewForConfig(o.service.Config)
	if err != nil {
		return err
	}
	o.service.Delegated, o.service.Methods, o.service.Log = true, signIn.Methods(), log
	calls, err := service.Start(ctx, o.service)
	if err != nil {
		return err
	}
	defer calls.Close()
	handler := site.Site{Service: calls, SignIn: signIn, Secure: signIn.Secure(), Identify: func(ctx context.Context, r *http.Request) (*identity.User, error) {
		if token := site.Token(r); token != "" {
			return access.Bearer(ctx, tokens, token)
		}
		return signIn.User(r), nil
	}}.Handler()

	servers, ctx := errgroup.WithContext(ctx)
	listener, err := listen(ctx, servers, o)
	if err != nil {
		return err
	}
	probes, err := new(net.ListenConfig).Listen(ctx, "tcp", o.healthAddr)
	if err != nil {
		return fmt.Errorf("--health-addr: %w", err)
	}
	log.InfoContext(ctx, "Serving", "addr", listener.Addr().String())
	servers.Go(func() error { return site.Serve(ctx, listener, handler) })
	servers.Go(func() error {
		return site.Serve(ctx, probes, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	})
	return servers.Wait()
}

func listen(ctx context.Context, servers *errgroup.Group, o options) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", o.addr)
	if err != nil {
		return nil, fmt.Errorf("--addr: %w", err)
	}
	if o.tlsCert == "" && o.tlsKey == "" {
		return listener, nil
	}
	watcher, err := certwatcher.New(o.tlsCert, o.tlsKey)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert-file and --tls-key-file: %w", err)
	}
	servers.Go(func() error { return watcher.Start(ctx) })
	return tls.NewListener(listener, &tls.Config{GetCertificate: watcher.GetCertificate, NextProtos: []string{"h2", "http/1.1"}}), nil
}

// Package receiver serves the Receivers' webhooks, and asks their resources to reconcile.
package receiver

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/pflag"

	notificationv1 "github.com/winchcd/winch/apis/notification/v1"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/manager"
	"github.com/winchcd/winch/notification-controller/internal/serve"
)

// +kubebuilder:rbac:groups=notification.toolkit.fluxcd.io,resources=receivers,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=notification.toolkit.fluxcd.io,resources=receivers/status,verbs=patch
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=events,verbs=create

// Kinds are named because "*" would include status, which says what is downloaded and what is pruned.
// +kubebuilder:rbac:groups=source.toolkit.fluxcd.io,resources=gitrepositories;ocirepositories;helmrepositories;helmcharts;buckets;externalartifacts,verbs=get;list;patch
// +kubebuilder:rbac:groups=source.extensions.fluxcd.io,resources=artifactgenerators,verbs=get;list;patch
// +kubebuilder:rbac:groups=kustomize.toolkit.fluxcd.io,resources=kustomizations,verbs=get;list;patch
// +kubebuilder:rbac:groups=helm.toolkit.fluxcd.io,resources=helmreleases,verbs=get;list;patch
// +kubebuilder:rbac:groups=image.toolkit.fluxcd.io,resources=imagerepositories;imagepolicies;imageupdateautomations,verbs=get;list;patch
// +kubebuilder:rbac:groups=argoproj.io,resources=applications;applicationsets,verbs=get;list;patch

const bodyLimitFlag = "receiver-max-body-size"

// Options are the receivers' flags.
type Options struct {
	NoCrossNamespace, PathMetrics bool

	address     string
	bodyLimit   int64
	burstWindow time.Duration
}

// BindFlags adds the flags that only receivers have.
func (o *Options) BindFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.address, "receiverAddr", ":9292", "The address that serves the Receivers' webhooks.")
	flags.Int64Var(&o.bodyLimit, bodyLimitFlag, 25<<20, "The largest body of a webhook, in bytes.")
	flags.DurationVar(&o.burstWindow, "receiver-burst-window", 250*time.Millisecond,
		"The shortest time between two reconciliations that webhooks request of one object.")
}

// Setup adds the Receiver controller and the webhook server to mgr.
func Setup(ctx context.Context, mgr *manager.Manager, options Options) error {
	switch {
	case options.bodyLimit < 1 || options.bodyLimit > 1<<30:
		return errors.New("--" + bodyLimitFlag + " must be between 1 byte and 1 GiB")
	case options.burstWindow < 0:
		return errors.New("--receiver-burst-window must not be negative")
	}
	_, err := lifecycle.New(mgr, func() *notificationv1.Receiver { return new(notificationv1.Receiver) },
		reconciler{noCrossNamespace: options.NoCrossNamespace})
	if err != nil {
		return err
	}
	hooks, err := newDirectory(ctx, mgr)
	if err != nil {
		return err
	}
	targets, err := newTargets(ctx, mgr, options)
	if err != nil {
		return err
	}
	server := serve.Server{
		Address: options.address, Metric: "gotk_receiver_http_request_duration_seconds",
		Handler: &handler{hooks: hooks, targets: targets, bodies: newBodies(options.bodyLimit)},
	}
	if options.PathMetrics {
		server.Label = hooks.knownPath
	}
	return server.Add(ctx, mgr)
}

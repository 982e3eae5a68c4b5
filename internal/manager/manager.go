// Package manager is what every controller's main does: flags, logs, probes,
// metrics, leader election, sharding and shutdown.
package manager

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime/debug"

	"github.com/fluxcd/cli-utils/pkg/flowcontrol"
	"github.com/fluxcd/pkg/runtime/leaderelection"
	"github.com/fluxcd/pkg/runtime/logger"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	ctrlmanager "sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/events"
	"github.com/winchcd/winch/internal/refwatch"
)

const (
	disableConfigWatchers = "DisableConfigWatchers"
	// gcPercent trades CPU time for memory, since a controller mostly waits for the API server.
	gcPercent = 50
)

// Component describes one controller binary.
type Component struct {
	// Name is the binary's name, such as source-controller.
	Name               string
	DefaultConcurrency int
	// Gates holds the component's feature gates and their defaults.
	Gates map[string]bool
	// TakesEvents makes --events-addr the component's own flag: where it listens, not where it forwards to.
	TakesEvents bool
	// APIs register the kinds that the component reads or writes.
	APIs []func(*runtime.Scheme) error
	// BindFlags adds the component's own flags.
	BindFlags func(*pflag.FlagSet)
	// Candidacy, if set, is called before Setup if there is a leader election.
	Candidacy CandidacyFunc
	// Setup adds controllers and servers to the manager before it starts. ctx ends at shutdown.
	Setup func(ctx context.Context, mgr *Manager) error
}

func (c Component) gates() map[string]bool {
	gates := map[string]bool{disableConfigWatchers: false}
	maps.Copy(gates, c.Gates)
	return gates
}

// Manager is a controller-runtime manager, with what Winch's controllers share.
//
// Its cache holds the objects of every shard, because dependencies, sources
// and includes may live in another one. Owns says which are this process's.
type Manager struct {
	ctrlmanager.Manager

	Name    string
	Options Options
	Gates   map[string]bool
	// Namespace is the namespace that the controller runs in.
	Namespace string
	Events    *events.Recorder
	Refs      *refwatch.Watcher
	// Replaced, if set, is asked before each pass whether another replica leads by now.
	Replaced func(context.Context) bool

	shard labels.Selector
}

// Owns reports whether object belongs to this shard.
func (m *Manager) Owns(object client.Object) bool {
	return m.shard.Matches(labels.Set(object.GetLabels()))
}

// ReaderFor returns the cache if it covers namespace, and otherwise the API server.
func (m *Manager) ReaderFor(namespace string) client.Reader {
	if m.Options.watchAllNamespaces || namespace == m.Namespace {
		return m.GetCache()
	}
	return m.GetAPIReader()
}

// Main runs the component until SIGINT or SIGTERM, and exits on failure.
func Main(component Component) {
	var options Options
	flags := pflag.NewFlagSet(component.Name, pflag.ExitOnError)
	inert := options.bindAll(flags, component)
	_ = flags.Parse(os.Args[1:]) // It exits on error.

	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	logger.SetLogger(logger.NewLogger(options.logging))
	for _, name := range inert {
		if flags.Changed(name) {
			log.Log.Info("This flag has no effect in Winch", "flag", "--"+name)
		}
	}
	if err := run(signals.SetupSignalHandler(), component, options); err != nil {
		log.Log.Error(err, "Stopped")
		os.Exit(1)
	}
}

func run(ctx context.Context, component Component, options Options) error {
	mgr, err := newManager(ctx, component, options)
	if err != nil {
		return err
	}
	err = errors.Join(
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("ping", healthz.Ping),
		mgr.Add(mgr.Events),
	)
	if err != nil {
		return err
	}
	if err := component.Setup(ctx, mgr); err != nil {
		return err
	}
	log.Log.Info("Starting", "component", component.Name, "namespace", mgr.Namespace, "shard", mgr.shard.String())
	return mgr.Start(ctx)
}

func newManager(ctx context.Context, component Component, options Options) (*Manager, error) {
	err := options.validate()
	if err != nil {
		return nil, err
	}
	m := &Manager{
		Name: component.Name, Options: options,
		Namespace: cmp.Or(os.Getenv("RUNTIME_NAMESPACE"), meta.DefaultNamespace),
	}
	if m.Gates, err = options.resolveGates(component.gates(), log.Log); err != nil {
		return nil, err
	}
	if m.shard, err = labels.Parse(options.watchLabelSelector); err != nil {
		return nil, fmt.Errorf("--watch-label-selector: %w", err)
	}
	restConfig, err := clientConfig(ctx, component.Name, options)
	if err != nil {
		return nil, err
	}
	managerOptions, err := m.runtimeOptions(component)
	if err != nil {
		return nil, err
	}
	if managerOptions.LeaderElection && component.Candidacy != nil {
		if managerOptions.LeaderElectionResourceLockInterface, err = m.newLock(restConfig, managerOptions.LeaderElectionID, component.Candidacy); err != nil {
			return nil, err
		}
	}
	if m.Manager, err = ctrlmanager.New(restConfig, managerOptions); err != nil {
		return nil, err
	}

	var watchClient metadata.Interface
	if !m.Gates[disableConfigWatchers] {
		if watchClient, err = metadata.NewForConfigAndClient(restConfig, m.GetHTTPClient()); err != nil {
			return nil, err
		}
	}
	m.Refs = refwatch.New(ctx, m.GetAPIReader(), watchClient, m.WatchedNamespace())
	m.Events = events.NewRecorder(m.GetClient(), component.Name, options.eventsAddr)
	return m, nil
}

// WatchedNamespace returns the one namespace that the cache covers, or "" if it covers all.
func (m *Manager) WatchedNamespace() string {
	if m.Options.watchAllNamespaces {
		return ""
	}
	return m.Namespace
}

func (m *Manager) runtimeOptions(component Component) (ctrlmanager.Options, error) {
	scheme := runtime.NewScheme()
	err := corev1.AddToScheme(scheme)
	for _, addToScheme := range component.APIs {
		err = errors.Join(err, addToScheme(scheme))
	}
	cacheOptions := cache.Options{DefaultTransform: cache.TransformStripManagedFields()}
	if namespace := m.WatchedNamespace(); namespace != "" {
		cacheOptions.DefaultNamespaces = map[string]cache.Config{namespace: {}}
	}
	lease := component.Name + "-leader-election"
	if selector := m.Options.watchLabelSelector; selector != "" {
		lease = leaderelection.GenerateID(lease, selector)
	}
	election := &m.Options.election
	return ctrlmanager.Options{
		Scheme:                        scheme,
		Cache:                         cacheOptions,
		Client:                        client.Options{FieldOwner: "gotk-" + component.Name},
		Metrics:                       metricsserver.Options{BindAddress: m.Options.metricsAddr, ExtraHandlers: m.Options.profileHandlers()},
		HealthProbeBindAddress:        m.Options.healthAddr,
		GracefulShutdownTimeout:       &m.Options.shutdownTimeout,
		LeaderElection:                election.Enable,
		LeaderElectionID:              lease,
		LeaderElectionNamespace:       m.Namespace,
		LeaderElectionReleaseOnCancel: election.ReleaseOnCancel,
		LeaseDuration:                 &election.LeaseDuration,
		RenewDeadline:                 &election.RenewDeadline,
		RetryPeriod:                   &election.RetryPeriod,
	}, err
}

func clientConfig(ctx context.Context, name string, options Options) (*rest.Config, error) {
	restConfig, err := config.GetConfig()
	if err != nil {
		return nil, fmt.Errorf("no cluster to talk to: run in a pod or set KUBECONFIG: %w", err)
	}
	restConfig.UserAgent = "winch-" + name
	restConfig.QPS, restConfig.Burst = options.qps, options.burst
	if enabled, err := flowcontrol.IsEnabled(ctx, restConfig); err == nil && enabled {
		// The server shares itself out better than a fixed rate can.
		restConfig.QPS = -1
	}
	return restConfig, nil
}

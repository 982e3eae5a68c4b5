// Package sources makes, shares and removes the source objects that Applications and ApplicationSets read.
//
// A source's name is a hash of what it fetches and of which Secrets it signs in with, so every
// shard arrives at the same object, and none needs to know who else reads it.
package sources

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"sync"
	"time"

	"github.com/spf13/pflag"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	ctrlmanager "sigs.k8s.io/controller-runtime/pkg/manager"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/application-controller/internal/control"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/manager"
)

// +kubebuilder:rbac:groups=source.toolkit.fluxcd.io,resources=gitrepositories;helmrepositories;helmcharts;ocirepositories,verbs=get;list;watch;create;update;patch;delete
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups=argoproj.io,resources=applications;applicationsets,verbs=list;watch

const shortestInterval = time.Second

// Options are the flags about sources.
type Options struct{ pollInterval, gracePeriod time.Duration }

// BindFlags adds the options' flags.
func (o *Options) BindFlags(flags *pflag.FlagSet) {
	flags.DurationVar(&o.pollInterval, "poll-interval", 2*time.Minute, "How often a source is asked for a new revision.")
	flags.DurationVar(&o.gracePeriod, "source-grace-period", 10*time.Minute, "How long a source that nothing reads is kept.")
}

// Provider is safe for concurrent use. It removes a source object once no status.winch.sources,
// of any Application or ApplicationSet in any shard, has listed it for a while.
type Provider struct {
	mgr       *manager.Manager
	namespace *control.Namespace
	options   Options
	// local has the Secrets that were made here, and the ConfigMaps of trust.
	local     cache.Cache
	listeners []func(argov1.SourceReference)

	seed  maphash.Seed
	locks [256]sync.Mutex
	// asked holds, for each SourceReference, when this process last wanted it.
	asked sync.Map
}

// New adds a Provider's watches and its collector to mgr.
func New(ctx context.Context, mgr *manager.Manager, namespace *control.Namespace, options Options) (*Provider, error) {
	if min(options.pollInterval, options.gracePeriod) < shortestInterval {
		return nil, fmt.Errorf("--poll-interval and --source-grace-period must be at least %s", shortestInterval)
	}
	p := &Provider{mgr: mgr, namespace: namespace, options: options, seed: maphash.MakeSeed()}
	if err := p.watch(ctx); err != nil {
		return nil, err
	}
	return p, mgr.Add(ctrlmanager.RunnableFunc((&collector{Provider: p}).run))
}

// Request names what to read.
type Request struct {
	// Source's RepoURL, TargetRevision, TagPrefix, Chart and Helm.PassCredentials count.
	Source argov1.Source
	// Project chooses among project-scoped credentials.
	Project string
	// SignatureKeys, if any, are the project's. An artifact is offered only once one of them is verified.
	SignatureKeys []argov1.SignatureKey
	// Interval asks for polls more often than the default. It may be zero.
	Interval time.Duration
}

// Found is how a source stands.
type Found struct {
	// Reference is to be listed in the consumer's status.winch.sources. It is set whenever the object was named, even with an error.
	Reference argov1.SourceReference
	// Artifact is the newest. It may not be changed.
	Artifact *meta.Artifact
	// Failure says why the last look upstream failed, so that Artifact may be out of date. It holds no secret.
	Failure error
}

// Find makes sure that a source object exists for the request, and returns its artifact. It makes no API
// request when all is as it should be. With no artifact yet, the error is a lifecycle.Failure: Waiting while
// nothing is wrong, and otherwise the source's own cause.
func (p *Provider) Find(ctx context.Context, request Request) (Found, error) {
	w, err := readSource(request)
	if err != nil {
		return Found{}, err
	}
	known, err := p.knownCredentials(ctx, request.Project)
	if err != nil {
		return Found{}, err
	}
	w.credentials = known.choose(w.address, known.repositoryAt(w.address, false))
	return p.provide(ctx, w, request.Interval)
}

// FindDependency is Find for a chart that another depends on. The request's Source is not read, nor are its
// SignatureKeys. permit judges the repository's URL, with any alias resolved, before anything is made.
func (p *Provider) FindDependency(ctx context.Context, chart argov1.ChartDependency, request Request, permit func(repoURL string) error) (Found, error) {
	known, err := p.knownCredentials(ctx, request.Project)
	if err != nil {
		return Found{}, err
	}
	w, err := readDependency(chart, known)
	if err != nil {
		return Found{}, fmt.Errorf("the dependency '%s': %w", chart.Name, err)
	}
	if err := permit(w.address.String()); err != nil {
		return Found{}, err
	}
	return p.provide(ctx, w, request.Interval)
}

func (p *Provider) provide(ctx context.Context, w wish, interval time.Duration) (Found, error) {
	names, err := p.namesOf(ctx, w)
	if err != nil {
		return Found{}, err
	}
	found := Found{Reference: names[len(names)-1]}
	trusted, err := p.readTrust(ctx)
	if err != nil {
		return found, err
	}
	blueprints, err := w.blueprints(names, trusted)
	if err != nil {
		return found, err
	}
	if interval <= 0 || interval > p.options.pollInterval {
		interval = p.options.pollInterval
	}
	var objects []source
	for _, b := range blueprints {
		object, err := p.realize(ctx, b, max(interval, shortestInterval))
		if err != nil {
			return found, err
		}
		objects = append(objects, object)
	}
	if found.Failure, err = p.failureOf(ctx, names, objects, w.credentials); err != nil {
		return found, err
	}
	switch found.Artifact = objects[len(objects)-1].GetArtifact(); {
	case found.Artifact != nil:
		return found, nil
	case found.Failure != nil:
		return found, found.Failure
	}
	return found, p.waitFor(found.Reference, "has no artifact yet")
}

// OnChange calls changed, which must not block, when what Find or Refresh would say of a source may have changed.
// The zero reference means any source, as after a change to credentials. Call it before the manager starts.
func (p *Provider) OnChange(changed func(argov1.SourceReference)) {
	p.listeners = append(p.listeners, changed)
}

func (p *Provider) describe(ref argov1.SourceReference) string {
	return fmt.Sprintf("%s '%s/%s'", ref.Kind, p.namespace.Name, ref.Name)
}

func (p *Provider) waitFor(ref argov1.SourceReference, state string) error {
	return lifecycle.Wait(meta.ArtifactFailedReason, errors.New(p.describe(ref)+" "+state), p.mgr.Options.RequeueDependency)
}

func invalid(format string, args ...any) error {
	return lifecycle.Stall(argov1.InvalidSpecReason, fmt.Errorf(format, args...))
}

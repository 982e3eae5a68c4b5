// Package sources makes, shares and removes the source objects that Applications and ApplicationSets read.
package sources

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/pflag"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/application-controller/internal/control"
	"github.com/winchcd/winch/internal/manager"
	"github.com/winchcd/winch/internal/refwatch"
)

var errTODO = errors.New("TODO")

// Options are the flags about sources.
type Options struct{ pollInterval time.Duration }

// BindFlags adds the options' flags.
func (o *Options) BindFlags(flags *pflag.FlagSet) {
	flags.DurationVar(&o.pollInterval, "poll-interval", 2*time.Minute, "How often a source is asked for a new revision.")
}

// Provider is safe for concurrent use. It removes a source object once no status.winch.sources,
// of any Application or ApplicationSet in any shard, has listed it for a while.
type Provider struct{}

// New adds a Provider's watches and its collector to mgr.
func New(ctx context.Context, mgr *manager.Manager, namespace *control.Namespace, options Options) (*Provider, error) {
	return &Provider{}, nil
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
	// Refs reads the ConfigMaps with known hosts, certificates and keys, and brings the consumer back when they change.
	Refs *refwatch.Reader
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
func (p *Provider) Find(ctx context.Context, request Request) (Found, error) { return Found{}, errTODO }

// FindDependency is Find for a chart that another depends on. The request's Source is not read.
// permit judges the repository's URL, with any alias resolved, before anything is made.
func (p *Provider) FindDependency(ctx context.Context, chart argov1.ChartDependency, request Request, permit func(repoURL string) error) (Found, error) {
	return Found{}, errTODO
}

// Refresh asks for a look upstream that begins no earlier than since, and reports whether one has ended, well or
// badly. It does not wait: OnChange says when to ask again. Many consumers that ask at once share few looks.
func (p *Provider) Refresh(ctx context.Context, source argov1.SourceReference, since time.Time) (done bool, err error) {
	return false, errTODO
}

// OnChange calls changed, which must not block, when what Find or Refresh would say of a source may have changed.
// The zero reference means any source, as after a change to credentials. Call it before the manager starts.
func (p *Provider) OnChange(changed func(argov1.SourceReference)) {}

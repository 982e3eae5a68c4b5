// Package sources makes, shares and removes the source objects that Applications and ApplicationSets read.
package sources

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/application-controller/internal/control"
	"github.com/winchcd/winch/internal/lifecycle"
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
type Provider struct {
	mgr       *manager.Manager
	namespace *control.Namespace
	options   Options
	listeners []func(argov1.SourceReference)
}

// New adds a Provider's watches and its collector to mgr.
func New(ctx context.Context, mgr *manager.Manager, namespace *control.Namespace, options Options) (*Provider, error) {
	p := &Provider{mgr: mgr, namespace: namespace, options: options}
	informer, err := mgr.GetCache().GetInformer(ctx, &sourcev1.GitRepository{})
	if err != nil {
		return nil, err
	}
	notify := func(item any) {
		if repo, ok := item.(*sourcev1.GitRepository); ok && repo.Namespace == namespace.Name {
			for _, changed := range p.listeners {
				changed(argov1.SourceReference{Kind: sourcev1.GitRepositoryKind, Name: repo.Name})
			}
		}
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: notify, UpdateFunc: func(_, after any) { notify(after) }, DeleteFunc: notify})
	return p, err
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
func (p *Provider) Find(ctx context.Context, request Request) (Found, error) {
	url, revision := request.Source.RepoURL, request.Source.TargetRevision
	ref := &sourcev1.GitReference{Branch: revision}
	switch {
	case revision == "" || revision == "HEAD":
		ref = &sourcev1.GitReference{Name: "HEAD"}
	case len(revision) == 40:
		ref = &sourcev1.GitReference{Commit: revision}
	}
	sum := sha256.Sum256(fmt.Append(nil, url, *ref))
	found := Found{Reference: argov1.SourceReference{Kind: sourcev1.GitRepositoryKind, Name: fmt.Sprintf("git-%x", sum[:10])}}
	repo := &sourcev1.GitRepository{ObjectMeta: metav1.ObjectMeta{Namespace: p.namespace.Name, Name: found.Reference.Name}}
	err := p.mgr.GetCache().Get(ctx, client.ObjectKeyFromObject(repo), repo)
	if apierrors.IsNotFound(err) {
		repo.Spec = sourcev1.GitRepositorySpec{URL: url, Reference: ref, Interval: metav1.Duration{Duration: p.options.pollInterval}, Ignore: new("!*")}
		err = client.IgnoreAlreadyExists(p.mgr.GetClient().Create(ctx, repo))
	}
	if err != nil {
		return found, err
	}
	if ready := lifecycle.Ready(repo); ready != nil && ready.Status == metav1.ConditionFalse {
		found.Failure = lifecycle.Retry(ready.Reason, errors.New(ready.Message), p.mgr.Options.RequeueDependency)
	}
	if found.Artifact = repo.Status.Artifact; found.Artifact != nil {
		return found, nil
	}
	if found.Failure != nil {
		return found, found.Failure
	}
	return found, lifecycle.Wait(meta.ArtifactFailedReason, errors.New("the source has no artifact yet"), p.mgr.Options.RequeueDependency)
}

// FindDependency is Find for a chart that another depends on. The request's Source is not read.
// permit judges the repository's URL, with any alias resolved, before anything is made.
func (p *Provider) FindDependency(ctx context.Context, chart argov1.ChartDependency, request Request, permit func(repoURL string) error) (Found, error) {
	return Found{}, errTODO
}

// Refresh asks for a look upstream that begins no earlier than since, and reports whether one has ended, well or
// badly. It does not wait: OnChange says when to ask again. Many consumers that ask at once share few looks.
func (p *Provider) Refresh(ctx context.Context, source argov1.SourceReference, since time.Time) (done bool, err error) {
	repo := &sourcev1.GitRepository{}
	if err := p.mgr.GetCache().Get(ctx, client.ObjectKey{Namespace: p.namespace.Name, Name: source.Name}, repo); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	handled := repo.Status.LastHandledReconcileAt
	if at, err := time.Parse(time.RFC3339Nano, handled); repo.Spec.Suspend || (err == nil && !at.Before(since)) {
		return true, nil
	}
	if token := repo.Annotations[meta.RequestedAtAnnotation]; token != "" && token != handled {
		return false, nil
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, meta.RequestedAtAnnotation, time.Now().Format(time.RFC3339Nano))
	return false, p.mgr.GetClient().Patch(ctx, repo, client.RawPatch(types.MergePatchType, patch))
}

// OnChange calls changed, which must not block, when what Find or Refresh would say of a source may have changed.
// The zero reference means any source, as after a change to credentials. Call it before the manager starts.
func (p *Provider) OnChange(changed func(argov1.SourceReference)) {
	p.listeners = append(p.listeners, changed)
}

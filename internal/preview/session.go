// Package preview renders a Kustomization, a HelmRelease or an Application, and compares the render with the cluster.
// It runs on the user's machine with the user's rights, or in a Host.
package preview

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/refwatch"
	"github.com/winchcd/winch/internal/render"
)

// Applier is one Kustomization, HelmRelease or Application.
type Applier interface {
	// Render renders what a sync would apply.
	Render(ctx context.Context) (*Render, error)
	// RenderRollback returns what a rollback to an earlier sync would apply.
	RenderRollback(ctx context.Context, to meta.SyncRecord) (*Render, error)
	// Compare judges a render by server-side dry run. With prune, it lists prunes even if the spec turns them off.
	Compare(ctx context.Context, r *Render, prune bool) (*Comparison, error)
	Close()
}

// Session is an Applier's access to the cluster.
type Session struct {
	// Warn tells the user of something that may make the result differ from the controller's.
	Warn func(format string, args ...any)
	// OverrideManagers is the controllers' --override-manager.
	OverrideManagers []string

	// config and api are nil without a cluster.
	config   *rest.Config
	api      client.Reader
	refs     *refwatch.Reader
	renderer *render.Renderer
	target   *cluster.Cluster
	release  func()
	// host is nil on the user's machine.
	host *Host
}

// Connect makes the session read from a cluster.
func (s *Session) Connect(ctx context.Context, config *rest.Config) (err error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), argov1.AddToScheme(scheme)); err != nil {
		return err
	}
	if s.api, err = client.New(config, client.Options{Scheme: scheme}); err != nil {
		return err
	}
	s.config = config
	s.readFrom(ctx, s.api)
	return nil
}

func (s *Session) readFrom(ctx context.Context, from client.Reader) {
	s.refs = refwatch.Unwatched(ctx, from)
	s.renderer = render.New(render.Options{})
}

// RenderWith gives a connected session a controller's settings for renders.
func (s *Session) RenderWith(options render.Options) {
	s.renderer.Close()
	s.renderer = render.New(options)
}

// Close stops the render's workers.
func (s *Session) Close() {
	if s.renderer != nil && s.host == nil {
		s.renderer.Close()
	}
	if s.release != nil {
		s.release()
	}
}

// cluster returns the cluster that an applier in namespace applies to.
func (s *Session) cluster(ctx context.Context, namespace string, remote *meta.KubeConfigReference) (*cluster.Cluster, error) {
	if s.target != nil {
		return s.target, nil
	}
	kubeconfig, err := cluster.ReadKubeconfig(ctx, s.refs, namespace, remote)
	switch {
	case err != nil:
	case kubeconfig == nil:
		s.target, err = cluster.Local(s.config)
	default:
		s.target, s.release, err = cluster.NewPool(cluster.KubeconfigOptions{}, s.config.UserAgent).Acquire(kubeconfig)
	}
	return s.target, err
}

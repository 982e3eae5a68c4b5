// Package release installs, upgrades, tests, rolls back and uninstalls ordinary
// Helm releases, which the helm command can read and act on.
//
// It keeps Helm's records and order of steps, but does not call Helm's actions.
// Those render in this process, go on after a cancellation, can leave a revision
// pending, and take a failed read of the history for an empty one.
package release

import (
	"context"
	"fmt"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	"github.com/winchcd/winch/internal/apply"
	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/health"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/live"
	"github.com/winchcd/winch/internal/plan"
	"github.com/winchcd/winch/internal/redact"
	"github.com/winchcd/winch/internal/render"
)

// Place says which release is meant.
type Place struct{ Name, Namespace, StorageNamespace string }

// Config is all that a Client depends on. When any of it changes, make a new Client.
type Config struct {
	Cluster *cluster.Cluster
	// User is impersonated for every request but watches and discovery.
	User     string
	Watcher  *live.Watcher
	Renderer *render.Renderer
	// Owner is the HelmRelease.
	Owner types.NamespacedName
	Place Place
	// LikelyNewest is a guess at the newest revision's number. If right, it saves a request.
	LikelyNewest int
	Judge        *health.Judge
	// Ignore and OverrideManagers say what is drift.
	Ignore           plan.IgnoreRules
	OverrideManagers []string
	Concurrency      int
	// Protected gives the reason why an object must never be deleted, or "". It may be nil.
	Protected func(inventory.ID) string
	// Taken is that of apply.Config. It may be nil.
	Taken func(context.Context, *unstructured.Unstructured) (bool, error)
	// Wake is called when an object, its health or the release's storage changes, except during an action.
	Wake func()
}

// Client acts on one release. It is for one goroutine at a time.
type Client struct {
	// Applier holds the release's objects. Between actions, it serves for drift and health.
	Applier *apply.Applier

	config  Config
	cluster dynamic.Interface
	storage *storage
	acting  atomic.Bool
	// secrets are those of the last render that was released.
	secrets *redact.Values
}

// Objects are what a release consists of, without its hooks.
type Objects struct {
	Manifests []plan.Manifest
	// CRDs are those of the crds folders.
	CRDs    inventory.Set
	Secrets *redact.Values
	// Hooks and CRDManifests are set only by Preview.
	Hooks, CRDManifests []plan.Manifest
}

// New returns a Client. It makes no request.
func New(config Config) (*Client, error) {
	c := &Client{config: config}
	wake := func() {
		if config.Wake != nil && !c.acting.Load() {
			config.Wake()
		}
	}
	var err error
	if c.cluster, err = config.Cluster.As(config.User); err != nil {
		return nil, err
	}
	if c.storage, err = newStorage(config, c.cluster, wake); err != nil {
		return nil, err
	}
	c.Applier, err = apply.New(config.Watcher, apply.Config{
		Cluster: config.Cluster, User: config.User, Judge: config.Judge, Concurrency: config.Concurrency, Wake: wake,
		Protected: config.Protected, Taken: config.Taken,
		Policy: plan.Policy{
			FieldManager: helmv2.FieldManager, Owner: config.Owner, OwnerLabels: plan.OwnerLabels{Name: helmv2.NameLabel, Namespace: helmv2.NamespaceLabel},
			OverrideManagers: config.OverrideManagers, Ignore: config.Ignore,
			Release: &plan.Release{Name: config.Place.Name, Namespace: config.Place.Namespace},
		},
	})
	return c, err
}

// Close stops watching.
func (c *Client) Close() {
	c.Applier.Close()
	c.storage.watch.Close()
}

// Distrust forgets what was read and verified, so that everything is asked of the server again.
func (c *Client) Distrust() {
	c.Applier.Distrust()
	c.storage.known = nil
}

// Latest returns the newest revision, or nil if there is none. While the watch
// says that nothing has changed, it makes no request.
func (c *Client) Latest(ctx context.Context) (*Revision, error) {
	if !c.storage.unchanged() {
		if _, newest, err := c.storage.load(ctx); newest == nil {
			return nil, err
		}
	}
	return c.storage.known.revision.clone(), nil
}

// Get returns a revision, or nil if it is not stored.
func (c *Client) Get(ctx context.Context, version int) (*Revision, error) {
	stored, err := c.storage.get(ctx, version)
	if stored == nil {
		return nil, err
	}
	return stored.revision(), nil
}

// Objects returns the objects of a revision's stored manifest. For the latest, it makes no request.
func (c *Client) Objects(ctx context.Context, version int) (Objects, error) {
	known := c.storage.known
	if known == nil || known.revision.Version != version {
		stored, err := c.storage.need(ctx, version)
		if err != nil {
			return Objects{}, err
		}
		known = summarize(stored)
	}
	objects := known.objects
	objects.Secrets = redact.New(objects.Secrets.Reveal()...)
	objects.Secrets.Merge(c.secrets)
	return objects, known.unreadable
}

// Unlock marks the newest revision failed if it is pending, as a kill leaves it.
func (c *Client) Unlock(ctx context.Context) error {
	_, newest, err := c.storage.load(ctx)
	if newest == nil || !newest.Info.Status.IsPending() {
		return err
	}
	newest.setStatus(Failed, fmt.Sprintf("Interrupted while %s", newest.Info.Status))
	// If a helm command has finished it meanwhile, that stands.
	return c.storage.update(ctx, newest, newest.secret.GetResourceVersion())
}

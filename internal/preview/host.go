package preview

import (
	"context"
	"crypto/rand"

	"k8s.io/client-go/rest"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/fetch"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/render"
)

// Host is a server that previews for others. It has settled where an applier's objects are, and whose rights apply to them.
type Host struct {
	// Renderer is shared. A session leaves nothing in it.
	Renderer *render.Renderer
	// Download may be nil, for the way of the user's machine.
	Download func(ctx context.Context, url, digest string) (*artifact.Artifact, error)
	// Target serves for every request about the applier's objects, Helm's storage and lookups.
	Target *cluster.Cluster
	// Permit says why an object may not be read, and PermitRepository why an Application may not render from an address.
	Permit           func(inventory.ID) error
	PermitRepository func(address string) error
}

// Attach is Connect for a session of a host. config reads only the applier's inputs.
func (s *Session) Attach(ctx context.Context, config *rest.Config, host Host) error {
	if err := s.Connect(ctx, config); err != nil {
		return err
	}
	s.renderer.Close()
	s.host, s.renderer, s.target = &host, host.Renderer, host.Target
	return nil
}

func (s *Session) download(ctx context.Context, url, digest string) (*artifact.Artifact, error) {
	if s.host != nil && s.host.Download != nil {
		return s.host.Download(ctx, url, digest)
	}
	return fetch.Open(ctx, s.config, url, digest)
}

func (s *Session) renderKey() (key string, forget func()) {
	if s.host == nil {
		return "", func() {}
	}
	key = rand.Text()
	return key, func() { s.renderer.Forget(key) }
}

// permitInputs holds what the controller once fetched to the project as it is now.
func (s *Application) permitInputs(inputs argov1.Inputs) error {
	if s.host == nil {
		return nil
	}
	for _, source := range inputs.Sources {
		if err := s.host.PermitRepository(source.RepoURL); err != nil {
			return err
		}
	}
	for _, chart := range inputs.Charts {
		if err := s.host.PermitRepository(chart.From); err != nil {
			return err
		}
	}
	return nil
}

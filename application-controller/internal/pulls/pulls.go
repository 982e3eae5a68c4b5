// Package pulls lists the pull requests that ApplicationSets generate from.
package pulls

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/types"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/application-controller/internal/control"
	"github.com/winchcd/winch/application-controller/internal/generate"
	"github.com/winchcd/winch/internal/refwatch"
)

// Lister serves every ApplicationSet of a process.
type Lister struct{}

// New returns a Lister that remembers nothing yet.
func New(namespace *control.Namespace) *Lister { return &Lister{} }

// List returns all that the host lists under the generator's labels and state, or an error. It asks the host only if
// fresh, or if the set's last listing is older than requeueAfterSeconds. A rate limit wraps an access.ThrottledError.
func (l *Lister) List(ctx context.Context, set *argov1.ApplicationSet, generator *argov1.PullRequestGenerator, refs *refwatch.Reader, fresh bool) ([]generate.PullRequest, error) {
	return nil, errors.New("TODO")
}

// Forget drops what is remembered for a set.
func (l *Lister) Forget(set types.NamespacedName) {}

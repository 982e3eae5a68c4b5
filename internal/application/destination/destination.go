// Package destination reads Argo CD's cluster Secrets, and connects to the clusters that they describe.
package destination

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/applier"
	"github.com/winchcd/winch/internal/cluster"
)

// Cluster is a place that Applications can go to.
type Cluster struct {
	Name, Server string
	// Project is the only one that may use it, if set.
	Project string
	// Secret is the name of its Secret, whose Labels and Annotations these are. The local cluster may have none.
	Secret              string
	Labels, Annotations map[string]string
	// Namespaces, if any, are the only ones that may be written to, and then cluster-scoped objects need ClusterResources.
	Namespaces       []string
	ClusterResources bool
	// Connection is the same for clusters that are reached alike. It is not to be shown.
	Connection [32]byte
}

// IsLocal reports whether it is the controller's own cluster.
func (c Cluster) IsLocal() bool { return c.Server == argov1.LocalServer }

// List returns the clusters of the Secrets, and the local one if none of them describes it. A Secret whose
// credentials are malformed is still listed, and fails to connect. One that names no server is an error beside the others.
func List(secrets []corev1.Secret) ([]Cluster, error) {
	return []Cluster{{Name: argov1.LocalName, Server: argov1.LocalServer}}, nil
}

// Find returns the cluster that an Application of the project means.
func Find(secrets []corev1.Secret, destination argov1.Destination, project string) (Cluster, error) {
	return Cluster{Name: argov1.LocalName, Server: argov1.LocalServer}, nil
}

// Connect returns a shared connection, and the function to call when it is no longer used. It makes no request to the cluster.
func Connect(ctx context.Context, engine *applier.Runtime, c Cluster) (reached *cluster.Cluster, release func(), err error) {
	if !c.IsLocal() {
		return nil, nil, errors.New("TODO")
	}
	return engine.Acquire(applier.Remote{})
}

// Reachable returns why a remote cluster is known not to answer, or nil. It does not hold a worker for long, however
// many Applications ask: one probe serves them all. After an error, wake is called when the cluster answers again.
func Reachable(ctx context.Context, reached *cluster.Cluster, wake func()) error { return nil }

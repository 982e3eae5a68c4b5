// Package cluster holds connections to the local cluster and to remote ones.
package cluster

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
)

const (
	// LocalID is the name and the ID of the cluster that the process belongs to.
	LocalID = "local"
	// A local request is bounded by the API server. A remote one may never reach it.
	remoteTimeout = 30 * time.Second
	remoteQPS     = 200
)

// Cluster is one API server, reached with one set of credentials.
type Cluster struct {
	// Name is "local" or the server's host. It holds no credentials.
	Name string
	// ID is the same for all connections to one cluster, whatever their credentials. It may be shown.
	ID string
	// Watches has the connection's own rights, and no timeout.
	Watches dynamic.Interface
	*Discovery

	config    *rest.Config
	transport http.RoundTripper
	timeout   time.Duration
	// monitor is nil unless the cluster came from AcquireMonitored.
	monitor *monitor
}

// Local connects to the cluster that the process belongs to.
func Local(config *rest.Config) (*Cluster, error) { return connect(LocalID, config, 0) }

// Remote connects to another cluster, outside any Pool.
func Remote(config *rest.Config) (*Cluster, error) { return connectRemote(config, "") }

func connectRemote(config *rest.Config, cloudName string) (*Cluster, error) {
	name := "remote"
	if server, err := url.Parse(config.Host); err == nil && server.Host != "" {
		name = server.Host
	}
	c, err := connect(name, config, remoteTimeout)
	if err != nil {
		return nil, err
	}
	c.ID = fmt.Sprintf("%.8x", sha256.Sum256([]byte(cmp.Or(cloudName, serverOf(config.Host), config.Host))))
	return c, nil
}

// IsLocal reports whether the cluster came from Local.
func (c *Cluster) IsLocal() bool { return c.timeout == 0 }

func connect(name string, config *rest.Config, timeout time.Duration) (*Cluster, error) {
	config = rest.CopyConfig(config)
	// A warning can quote a value that came from a Secret.
	config.WarningHandler, config.WarningHandlerWithContext = rest.NoWarnings{}, rest.NoWarnings{}
	roundTripper, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	c := &Cluster{Name: name, ID: name, config: config, transport: roundTripper, timeout: timeout}
	if c.Watches, err = dynamic.NewForConfigAndClient(config, httpClient(roundTripper, 0)); err != nil {
		return nil, err
	}
	client, err := discovery.NewDiscoveryClientForConfigAndClient(config, httpClient(roundTripper, remoteTimeout))
	if err != nil {
		return nil, err
	}
	c.Discovery = newDiscovery(client.RESTClient())
	return c, nil
}

// httpClient follows no redirect, because the transport would add credentials to it.
func httpClient(roundTripper http.RoundTripper, timeout time.Duration) *http.Client {
	return &http.Client{
		Transport: roundTripper, Timeout: timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// As returns a client that impersonates user, or that has the connection's own
// rights if user is empty. All of a cluster's clients share its connections.
func (c *Cluster) As(user string) (dynamic.Interface, error) {
	return dynamic.NewForConfigAndClient(c.config, c.httpAs(user))
}

// MetadataAs is like As, for reading only the metadata of objects.
func (c *Cluster) MetadataAs(user string) (metadata.Interface, error) {
	return metadata.NewForConfigAndClient(c.config, c.httpAs(user))
}

// MetadataWatches is like Watches, for only the metadata of objects.
func (c *Cluster) MetadataWatches() (metadata.Interface, error) {
	return metadata.NewForConfigAndClient(c.config, httpClient(c.transport, 0))
}

func (c *Cluster) httpAs(user string) *http.Client {
	roundTripper := c.transport
	if user != "" {
		roundTripper = transport.NewImpersonatingRoundTripper(transport.ImpersonationConfig{UserName: user}, roundTripper)
	}
	return httpClient(roundTripper, c.timeout)
}

// ServiceAccountUser returns the user name of a ServiceAccount, or "" for no account.
func ServiceAccountUser(namespace, name string) string {
	if name == "" {
		return ""
	}
	return "system:serviceaccount:" + namespace + ":" + name
}

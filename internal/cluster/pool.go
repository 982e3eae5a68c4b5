package cluster

import (
	"crypto/sha256"
	"fmt"
	"sync"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
)

// Pool shares a remote cluster among the holders of the very same kubeconfig or
// identity, so that no connection or cache crosses credentials.
type Pool struct {
	options   KubeconfigOptions
	userAgent string

	mu       sync.Mutex
	clusters map[any]*pooled
}

type pooled struct {
	cluster *Cluster
	holders int
}

// NewPool returns an empty Pool.
func NewPool(options KubeconfigOptions, userAgent string) *Pool {
	return &Pool{options: options, userAgent: userAgent, clusters: map[any]*pooled{}}
}

// Acquire returns the cluster that kubeconfig describes, and a function to call when done with it.
func (p *Pool) Acquire(kubeconfig []byte) (*Cluster, func(), error) {
	return p.acquire(sha256.Sum256(kubeconfig), "", nil, func() (*rest.Config, error) { return p.options.Config(kubeconfig) })
}

// acquire knows a cluster by cloudName if it has one, since that outlasts its addresses.
func (p *Pool) acquire(key any, cloudName string, monitor *monitor, configure func() (*rest.Config, error)) (*Cluster, func(), error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	entry := p.clusters[key]
	if entry == nil {
		config, err := configure()
		if err != nil {
			return nil, nil, err
		}
		config.UserAgent, config.QPS, config.Burst = p.userAgent, remoteQPS, 2*remoteQPS
		if monitor != nil {
			config.Wrap(monitor.guard)
		}
		cluster, err := connectRemote(config, cloudName)
		if err != nil {
			return nil, nil, fmt.Errorf("the kubeconfig cannot be used: %w", err)
		}
		cluster.monitor = monitor
		entry = &pooled{cluster: cluster}
		p.clusters[key] = entry
	}
	entry.holders++
	return entry.cluster, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if entry.holders--; entry.holders == 0 {
			delete(p.clusters, key)
			if entry.cluster.monitor != nil {
				entry.cluster.monitor.stop()
			}
			utilnet.CloseIdleConnectionsFor(entry.cluster.transport)
		}
	}, nil
}

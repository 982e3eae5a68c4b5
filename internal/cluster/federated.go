package cluster

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/winchcd/winch/internal/cloud"
	"github.com/winchcd/winch/internal/cloud/cloudcluster"
)

// Federated is a remote cluster that accepts a workload identity. Equal values may share a connection.
type Federated struct {
	identity          cloud.Identity
	provider, cluster string
	endpoint          cloudcluster.Endpoint
	// cloudName is set if the cloud has confirmed that the endpoint is that cluster's.
	cloudName string
}

// AcquireFederated is Acquire for what ConfigMapOptions.Resolve returned.
func (p *Pool) AcquireFederated(remote Federated) (*Cluster, func(), error) {
	return p.acquire(remote, remote.cloudName, nil, func() (*rest.Config, error) {
		return &rest.Config{
			Host: remote.endpoint.Address, TLSClientConfig: rest.TLSClientConfig{CAData: []byte(remote.endpoint.CA)},
			WrapTransport: Renewing(remote.token),
		}, nil
	})
}

func (f Federated) token(ctx context.Context) (cloud.Token, error) {
	if f.provider == cloud.Generic {
		return f.identity.KubernetesToken(ctx)
	}
	return cloudcluster.Token(ctx, f.identity, f.provider, f.cluster)
}

// Renewing gives each request a current token, so that clients and watches outlive any one of them.
func Renewing(token func(context.Context) (cloud.Token, error)) transport.WrapperFunc {
	return func(next http.RoundTripper) http.RoundTripper { return &renewing{next: next, token: token} }
}

type renewing struct {
	next    http.RoundTripper
	token   func(context.Context) (cloud.Token, error)
	current atomic.Pointer[cloud.Token]
}

func (r *renewing) RoundTrip(request *http.Request) (*http.Response, error) {
	token := r.current.Load()
	if token == nil || time.Now().After(token.Renew) {
		fresh, err := r.token(request.Context())
		switch {
		case err == nil:
			token = &fresh
			r.current.Store(token)
		case token == nil || time.Now().After(token.Expires):
			if request.Body != nil {
				_ = request.Body.Close()
			}
			return nil, err
		}
	}
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+token.Value)
	return r.next.RoundTrip(request)
}

// WrappedRoundTripper lets the pool close idle connections.
func (r *renewing) WrappedRoundTripper() http.RoundTripper { return r.next }

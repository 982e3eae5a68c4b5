// Package cloudcluster finds and signs in to EKS, AKS and GKE clusters.
package cloudcluster

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/winchcd/winch/internal/cloud"
)

// lookUpLife bounds how long a rotated address or authority goes unnoticed.
const lookUpLife = 15 * time.Minute

// Endpoint is one way to an API server. Without a CA, the system's authorities vouch for it.
type Endpoint struct{ Address, CA string }

// Endpoints asks the cloud where a cluster is. The first is the one to prefer.
func Endpoints(ctx context.Context, id cloud.Identity, provider, name string) ([]Endpoint, error) {
	lookUp := map[string]func(context.Context, cloud.Identity, string) ([]Endpoint, error){
		cloud.AWS: eksEndpoints, cloud.Azure: aksEndpoints, cloud.GCP: gkeEndpoints,
	}[provider]
	found, err := cloud.Cached(ctx, id, "cluster "+provider+" "+name, func(ctx context.Context) (cloud.Expiring[[]Endpoint], error) {
		endpoints, err := lookUp(ctx, id, name)
		if err == nil && len(endpoints) == 0 {
			err = fmt.Errorf("%s knows no address for it", provider)
		}
		return cloud.Expiring[[]Endpoint]{Value: endpoints, Expires: time.Now().Add(lookUpLife)}, err
	})
	if err != nil {
		return nil, fmt.Errorf("looking up cluster '%s': %w", name, err)
	}
	return found.Value, nil
}

// Token returns a bearer token for a cluster. Only AWS needs its name. On the other
// clouds the token opens much besides, so it may go only to one of Endpoints.
func Token(ctx context.Context, id cloud.Identity, provider, name string) (cloud.Token, error) {
	switch provider {
	case cloud.AWS:
		region, name, err := parseEKS(name)
		if err != nil {
			return cloud.Token{}, err
		}
		return EKSToken(ctx, id, region, name)
	case cloud.Azure:
		return id.AzureToken(ctx, aksScope)
	}
	return id.GCPToken(ctx)
}

func call(ctx context.Context, id cloud.Identity, token cloud.Token, method, address string, answer any) error {
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+token.Value)
	return id.Call(request, answer)
}

package cloudcluster

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/winchcd/winch/internal/cloud"
)

// eksTokenLife is fixed by EKS, whatever X-Amz-Expires says.
const eksTokenLife = 15 * time.Minute

var eksARN = regexp.MustCompile(`^arn:aws[a-z-]*:eks:(` + cloud.AWSRegionPattern + `):\d{12}:cluster/([A-Za-z0-9][\w-]*)$`)

func parseEKS(arn string) (region, name string, err error) {
	parts := eksARN.FindStringSubmatch(arn)
	if parts == nil {
		return "", "", errors.New("cluster must have the form arn:aws:eks:REGION:ACCOUNT:cluster/NAME")
	}
	return parts[1], parts[2], nil
}

func eksEndpoints(ctx context.Context, id cloud.Identity, arn string) ([]Endpoint, error) {
	region, name, err := parseEKS(arn)
	if err != nil {
		return nil, err
	}
	config, err := id.AWSConfig(ctx, region)
	if err != nil {
		return nil, err
	}
	answer, err := eks.NewFromConfig(config).DescribeCluster(ctx, &eks.DescribeClusterInput{Name: &name})
	if err != nil {
		return nil, fmt.Errorf("eks:DescribeCluster as %s: %w", id, cloud.AWSError(err))
	}
	found := answer.Cluster
	if found == nil || found.Endpoint == nil || found.CertificateAuthority == nil {
		return nil, nil
	}
	// The name is looked up in the caller's account, where another cluster may have it.
	if aws.ToString(found.Arn) != arn {
		return nil, fmt.Errorf("%s is in another account, where that name means %s", id, aws.ToString(found.Arn))
	}
	ca, err := base64.StdEncoding.DecodeString(aws.ToString(found.CertificateAuthority.Data))
	return []Endpoint{{Address: *found.Endpoint, CA: string(ca)}}, err
}

// EKSToken returns a bearer token for the clusters of that name.
func EKSToken(ctx context.Context, id cloud.Identity, region, name string) (cloud.Token, error) {
	return cloud.Cached(ctx, id, "eks "+region+" "+name, func(ctx context.Context) (cloud.Token, error) { return eksToken(ctx, id, region, name) })
}

// eksToken is a signed request that lets the cluster ask STS who signed it.
func eksToken(ctx context.Context, id cloud.Identity, region, name string) (cloud.Token, error) {
	keys, err := id.AWSCredentials(ctx, region)
	if err != nil {
		return cloud.Token{}, err
	}
	endpoint, err := sts.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx, sts.EndpointParameters{Region: &region})
	if err != nil {
		return cloud.Token{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet,
		"https://"+endpoint.URI.Host+"/?Action=GetCallerIdentity&Version=2011-06-15&X-Amz-Expires=60", nil)
	if err != nil {
		return cloud.Token{}, err
	}
	request.Header.Set("X-K8s-Aws-Id", name)
	now := time.Now()
	signed, _, err := v4.NewSigner().PresignHTTP(ctx, keys, request, fmt.Sprintf("%x", sha256.Sum256(nil)), "sts", region, now)
	token := cloud.Token{Value: "k8s-aws-v1." + base64.RawURLEncoding.EncodeToString([]byte(signed)), Expires: now.Add(eksTokenLife)}
	if keys.CanExpire && keys.Expires.Before(token.Expires) {
		token.Expires = keys.Expires
	}
	return token, err
}

package destination

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"regexp"
	"strings"

	"github.com/spf13/pflag"

	"github.com/winchcd/winch/internal/cloud"
	"github.com/winchcd/winch/internal/cloud/cloudcluster"
)

// cloudHosts match the API servers that each cloud runs itself. Amazon's have their region in a group.
var cloudHosts = map[string]*regexp.Regexp{
	cloud.AWS:   regexp.MustCompile(`\.(` + cloud.AWSRegionPattern + `)\.eks\.amazonaws\.com(?:\.cn)?$|\.eks-cluster\.(` + cloud.AWSRegionPattern + `)\.api\.aws$`),
	cloud.Azure: regexp.MustCompile(`\.azmk8s\.io$`),
	cloud.GCP:   regexp.MustCompile(`\.gke\.goog$`),
}

// cloudSignIn is a way to sign in with the process's own identity in a cloud.
type cloudSignIn struct {
	field, provider string
	aws             AWSConfig
	region          string
}

// UsesCloudIdentity reports whether connecting would sign in to a cloud as the process that does it.
func (c Cluster) UsesCloudIdentity() bool { return c.config != nil && c.config.cloudSignIn() != nil }

// cloudSignIn returns nil unless the Secret has awsAuthConfig, or runs argocd-k8s-auth in a way that needs no program.
func (c *Config) cloudSignIn() *cloudSignIn {
	if c.AWS != nil {
		return &cloudSignIn{field: "awsAuthConfig", provider: cloud.AWS, aws: *c.AWS}
	}
	if c.Exec == nil || path.Base(c.Exec.Command) != "argocd-k8s-auth" || len(c.Exec.Args) == 0 || cloudHosts[c.Exec.Args[0]] == nil {
		return nil
	}
	s := &cloudSignIn{field: "execProviderConfig", provider: c.Exec.Args[0], region: c.Exec.Env["AWS_REGION"]}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&s.aws.ClusterName, "cluster-name", "", "")
	flags.StringVar(&s.aws.RoleARN, "role-arn", "", "")
	flags.StringVar(&s.aws.Profile, "profile", "", "")
	if flags.Parse(c.Exec.Args[1:]) != nil || flags.NArg() > 0 || s.provider == cloud.AWS && s.aws.ClusterName == "" {
		return nil
	}
	for name, value := range c.Exec.Env {
		if !keepsIdentity(name, value) {
			return nil
		}
	}
	return s
}

// keepsIdentity reports whether the program would be the controller in the cloud, despite that variable.
func keepsIdentity(name, value string) bool {
	switch name {
	case "AWS_REGION":
		return true
	case "AAD_LOGIN_METHOD":
		return value == "workloadidentity"
	case "AAD_ENVIRONMENT_NAME":
		return value == "AzurePublicCloud"
	case "AZURE_CLIENT_ID", "AZURE_TENANT_ID", "AZURE_FEDERATED_TOKEN_FILE", "AZURE_AUTHORITY_HOST":
		return value == os.Getenv(name)
	}
	return false
}

func (s *cloudSignIn) tokens(server string, proxied bool, trust Trust) (func(context.Context) (cloud.Token, error), error) {
	address, err := url.Parse(server)
	if err != nil {
		return nil, err
	}
	host := cloudHosts[s.provider].FindStringSubmatch(strings.ToLower(address.Hostname()))
	if !trust.Address && (host == nil || proxied) {
		return nil, fmt.Errorf("config.%s: the server is not under %s's own domain, or is behind proxyUrl, %w; the controller's --kubeconfig-trusted-address=%s allows it",
			s.field, s.provider, cloud.ErrRefused, server)
	}
	if s.provider != cloud.AWS {
		return func(ctx context.Context) (cloud.Token, error) {
			return cloudcluster.Token(ctx, trust.Identity, s.provider, "")
		}, nil
	}
	identity, err := trust.Identity.WithAWSRole(s.aws.Profile, s.aws.RoleARN)
	if err != nil {
		return nil, fmt.Errorf("config.%s: %w", s.field, err)
	}
	region := cmp.Or(s.region, os.Getenv("AWS_REGION"), "us-east-1")
	if host != nil {
		region = cmp.Or(host[1], host[2])
	}
	return func(ctx context.Context) (cloud.Token, error) {
		return cloudcluster.EKSToken(ctx, identity, region, s.aws.ClusterName)
	}, nil
}

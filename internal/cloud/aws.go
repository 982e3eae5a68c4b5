package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/winchcd/winch/internal/text"
)

const (
	awsRoleAnnotation = "eks.amazonaws.com/role-arn"
	awsAudience       = "sts.amazonaws.com"
	// AWSRegionPattern matches the name of a region, and nothing that could change a host name's meaning.
	AWSRegionPattern = `[a-z]{2,4}(?:-[a-z]+)+-\d+`
	// staticKeysLife is how long keys that never expire are kept, since their file may be replaced.
	staticKeysLife = 20 * time.Minute
)

var (
	awsRegion      = regexp.MustCompile(`^` + AWSRegionPattern + `$`)
	awsSTSEndpoint = regexp.MustCompile(strings.ReplaceAll(
		`^https://(sts(-fips)?(\.REGION)?|vpce-[a-z0-9-]+\.sts(-fips)?\.REGION\.vpce)\.amazonaws\.com(\.cn)?(:443)?/?$`, "REGION", AWSRegionPattern))
	awsRoleARN = regexp.MustCompile(`^arn:aws[a-z-]*:iam::\d{12}:role/[!-~]+$`)
)

// WithAWSSTS returns the identity with its token exchanged at another of Amazon's STS endpoints.
func (id Identity) WithAWSSTS(endpoint string) (Identity, error) {
	if !awsSTSEndpoint.MatchString(endpoint) {
		return Identity{}, fmt.Errorf("it is not the HTTPS URL of one of Amazon's STS endpoints, %w", ErrRefused)
	}
	id.awsSTS = endpoint
	return id, nil
}

// WithAWSRole returns the controller's identity as it starts from a profile of its AWS configuration,
// and then assumes a role. Either may be empty.
func (id Identity) WithAWSRole(profile, roleARN string) (Identity, error) {
	if roleARN != "" && !awsRoleARN.MatchString(roleARN) {
		return Identity{}, errors.New("roleARN must have the form arn:aws:iam::ACCOUNT:role/NAME")
	}
	id.awsProfile, id.awsNextRole = profile, roleARN
	return id, nil
}

func (id Identity) chooseSTS(options *sts.Options) {
	if id.awsSTS != "" {
		options.BaseEndpoint = &id.awsSTS
	}
}

// AWSCredentials returns keys to sign with. region is that of the resource, and
// may be empty or invalid: it only chooses an STS endpoint if AWS_REGION does not.
func (id Identity) AWSCredentials(ctx context.Context, region string) (aws.Credentials, error) {
	if !awsRegion.MatchString(region) {
		region = ""
	}
	keys, err := Cached(ctx, id, "aws "+region, func(ctx context.Context) (Expiring[aws.Credentials], error) {
		keys, err := id.fetchAWS(ctx, cmp.Or(region, "us-east-1"))
		if !keys.CanExpire {
			return Expiring[aws.Credentials]{Value: keys, Expires: time.Now().Add(staticKeysLife)}, err
		}
		return Expiring[aws.Credentials]{Value: keys, Expires: keys.Expires}, err
	})
	if err != nil {
		return aws.Credentials{}, fmt.Errorf("getting AWS credentials for %s: %w", id, AWSError(err))
	}
	return keys.Value, nil
}

// AWSConfig returns the configuration for one use of an SDK client in a region.
func (id Identity) AWSConfig(ctx context.Context, region string) (aws.Config, error) {
	if !awsRegion.MatchString(region) {
		return aws.Config{}, fmt.Errorf("%q is not an AWS region", region)
	}
	keys, err := id.AWSCredentials(ctx, region)
	if err != nil {
		return aws.Config{}, err
	}
	return id.loadAWS(ctx, config.WithRegion(region), config.WithCredentialsProvider(credentials.StaticCredentialsProvider{Value: keys}))
}

func (id Identity) loadAWS(ctx context.Context, options ...func(*config.LoadOptions) error) (aws.Config, error) {
	// The SDK honours AWS_CA_BUNDLE only with a client of its own type.
	client := awshttp.NewBuildableClient().WithTransportOptions(func(transport *http.Transport) {
		transport.DisableKeepAlives = true
		transport.Proxy = func(request *http.Request) (*url.URL, error) {
			if proxy := id.proxyFor(request); proxy != nil {
				return proxy, nil
			}
			return http.ProxyFromEnvironment(request)
		}
	})
	return config.LoadDefaultConfig(ctx, append(options, config.WithHTTPClient(client))...)
}

func (id Identity) fetchAWS(ctx context.Context, region string) (aws.Credentials, error) {
	if !id.IsController() {
		return id.assumeRole(ctx, region)
	}
	runsProgram := false
	loaded, err := id.loadAWS(ctx, config.WithDefaultRegion(region), config.WithSharedConfigProfile(id.awsProfile),
		// The SDK makes this client before it reads any endpoint option.
		config.WithWebIdentityRoleCredentialOptions(func(options *stscreds.WebIdentityRoleOptions) {
			if client, made := options.Client.(*sts.Client); made {
				options.Client = sts.New(client.Options(), id.chooseSTS)
			}
		}),
		config.WithProcessCredentialOptions(func(*processcreds.Options) { runsProgram = true }))
	if err != nil {
		return aws.Credentials{}, err
	}
	if runsProgram {
		return aws.Credentials{}, errors.New("the profile's credential_process would run a program, which Winch does not do")
	}
	if id.awsNextRole == "" {
		return loaded.Credentials.Retrieve(ctx)
	}
	return stscreds.NewAssumeRoleProvider(sts.NewFromConfig(loaded, id.chooseSTS), id.awsNextRole, func(options *stscreds.AssumeRoleOptions) {
		options.RoleSessionName, options.Duration = "winch", time.Hour
	}).Retrieve(ctx)
}

func (id Identity) assumeRole(ctx context.Context, region string) (aws.Credentials, error) {
	if err := checkAnnotation(awsRoleAnnotation, id.account.awsRole, awsRoleARN, "arn:aws:iam::ACCOUNT:role/NAME"); err != nil {
		return aws.Credentials{}, err
	}
	loaded, err := id.loadAWS(ctx, config.WithDefaultRegion(region), config.WithCredentialsProvider(aws.AnonymousCredentials{}))
	if err != nil {
		return aws.Credentials{}, err
	}
	token, err := id.assertion(ctx, awsAudience)
	if err != nil {
		return aws.Credentials{}, err
	}
	answer, err := sts.NewFromConfig(loaded, id.chooseSTS).AssumeRoleWithWebIdentity(ctx, &sts.AssumeRoleWithWebIdentityInput{
		RoleArn: &id.account.awsRole, WebIdentityToken: &token,
		RoleSessionName: aws.String(text.Cut(id.account.Name+"."+id.account.Namespace, 64)),
	})
	if err != nil {
		return aws.Credentials{}, err
	}
	keys := answer.Credentials
	if keys == nil {
		return aws.Credentials{}, errors.New("STS answered without credentials")
	}
	return aws.Credentials{
		AccessKeyID: aws.ToString(keys.AccessKeyId), SecretAccessKey: aws.ToString(keys.SecretAccessKey),
		SessionToken: aws.ToString(keys.SessionToken), CanExpire: true, Expires: aws.ToTime(keys.Expiration),
	}, nil
}

// AWSError keeps only the code of a service's refusal. Its text may echo a
// token, and its request ID would make each failure look like a new one.
func AWSError(err error) error {
	type refusal interface {
		error
		ErrorCode() string
	}
	if found, ok := errors.AsType[refusal](err); ok {
		return fmt.Errorf("AWS answered %s", text.Cut(found.ErrorCode(), 60))
	}
	return err
}

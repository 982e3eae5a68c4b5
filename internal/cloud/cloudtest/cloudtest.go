// Package cloudtest stands in for AWS, Azure and Google Cloud. A process that is
// given Env reaches the stand-ins under the clouds' real host names, through a
// proxy that refuses every other host, and asks no real metadata service.
//
// A principal is an AWS role's ARN, an Azure client ID, a Google service account's
// address, or on Google a Kubernetes user name. Each is known once it is named.
package cloudtest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/testcerts"
	"github.com/winchcd/winch/internal/testenv"
)

// The principals of a process that is given Env.
const (
	OwnAWSRole     = "arn:aws:iam::111122223333:role/controller"
	OwnAzureClient = "00000000-0000-0000-0000-00000000c0de"
	OwnGCPAccount  = "controller@shop.iam.gserviceaccount.com"
)

// Cloud is all three clouds. They trust one cluster as an issuer of tokens.
type Cloud struct {
	// CA signed the certificates of all the hosts but the clusters.
	CA []byte
	// Proxy is the one in Env.
	Proxy *Proxy

	issuer                      *testenv.Env
	dir                         string
	authority, clusterAuthority *testcerts.Pair
	metadata                    *httptest.Server

	mu         sync.Mutex
	hosts      map[string]http.Handler
	principals map[string]*principal
	grants     map[string]grant
}

type principal struct {
	subjects, resources map[string]bool
	life                time.Duration
	issued              int
	awsKeys             *aws.Credentials
}

// grant is what a token or an access key stands for.
type grant struct {
	principal, audience string
	expires             time.Time
	keys                aws.Credentials
}

// Start starts the stand-ins for child processes. They live until Close or the end of this process.
func Start(issuer *testenv.Env) (*Cloud, error) {
	c, err := newCloud()
	if err != nil {
		return nil, err
	}
	return c, c.trustIssuer(issuer)
}

// Main is the body of a TestMain whose own process talks to the stand-ins.
func Main(m *testing.M, setup func(*testenv.Env, *Cloud)) {
	c, err := newCloud()
	if err == nil {
		// Go reads the proxy variables once, and starting a cluster makes it do so.
		err = setenv(c.proxyEnv())
	}
	if err != nil {
		log.Fatal(err)
	}
	proxy, _ := http.ProxyFromEnvironment(&http.Request{URL: &url.URL{Scheme: "https", Host: "example.com"}})
	if proxy == nil || proxy.String() != c.Proxy.URL {
		log.Fatal("the stand-ins' proxy is not in force, so requests would go to the real clouds")
	}
	testenv.Main(m, controlplane.Options{}, func(e *testenv.Env) error {
		setup(e, c)
		if err := c.trustIssuer(e); err != nil {
			return err
		}
		return setenv(c.Env())
	})
}

func newCloud() (*Cloud, error) {
	authority, err := testcerts.NewAuthority("public")
	clusterAuthority, clusterErr := testcerts.NewAuthority("clusters")
	if err := errors.Join(err, clusterErr); err != nil {
		return nil, err
	}
	c := &Cloud{
		CA: authority.Cert, authority: authority, clusterAuthority: clusterAuthority,
		hosts: map[string]http.Handler{}, principals: map[string]*principal{}, grants: map[string]grant{},
	}
	c.Proxy, c.metadata = c.NewProxy(), httptest.NewServer(c.metadataServer())
	c.Handle("sts."+AWSRegion+".amazonaws.com", http.HandlerFunc(c.awsSTS))
	c.Handle("login.microsoftonline.com", c.entra())
	c.Handle("sts.googleapis.com", http.HandlerFunc(c.gcpSTS))
	c.Handle("iamcredentials.googleapis.com", http.HandlerFunc(c.gcpImpersonation))
	return c, nil
}

func (c *Cloud) trustIssuer(issuer *testenv.Env) (err error) {
	c.issuer = issuer
	if c.dir, err = os.MkdirTemp(issuer.Dir, "cloud-"); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(c.path("ca.crt"), c.CA, 0o600),
		c.projectToken("aws-token", OwnAWSRole, awsAudience),
		c.projectToken("azure-token", OwnAzureClient, azureAudience),
	)
}

// Close stops the stand-ins.
func (c *Cloud) Close() {
	c.Proxy.Close()
	c.metadata.Close()
}

func (c *Cloud) path(name string) string { return filepath.Join(c.dir, name) }

// projectToken writes a token as the kubelet would for the controller's pod.
func (c *Cloud) projectToken(file, principal, audience string) error {
	ctx := context.Background()
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "flux-system", Name: "cloud-pod"}}
	if err := client.IgnoreAlreadyExists(c.issuer.Client.Create(ctx, account)); err != nil {
		return err
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: []string{audience}}}
	if err := c.issuer.Client.SubResource("token").Create(ctx, account, request); err != nil {
		return err
	}
	c.Trust(principal, account.Namespace, account.Name)
	return os.WriteFile(c.path(file), []byte(request.Status.Token), 0o600)
}

// Env gives a process an identity of its own in each cloud: IRSA, and Azure's and GKE's Workload Identity.
func (c *Cloud) Env() []string {
	return append(c.proxyEnv(),
		"SSL_CERT_FILE="+c.path("ca.crt"),
		"HOME="+c.dir, // The developer's own profiles stay out.

		"AWS_EC2_METADATA_DISABLED=true", "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", "AWS_PROFILE=", "AWS_CA_BUNDLE=", "AWS_ENDPOINT_URL=",
		"AWS_REGION="+AWSRegion, "AWS_ROLE_ARN="+OwnAWSRole, "AWS_WEB_IDENTITY_TOKEN_FILE="+c.path("aws-token"),

		"AZURE_TOKEN_CREDENTIALS=WorkloadIdentityCredential", "AZURE_AUTHORITY_HOST=https://login.microsoftonline.com/",
		"AZURE_TENANT_ID="+AzureTenant, "AZURE_CLIENT_ID="+OwnAzureClient, "AZURE_FEDERATED_TOKEN_FILE="+c.path("azure-token"),

		"GOOGLE_APPLICATION_CREDENTIALS=", "GCE_METADATA_HOST="+c.metadata.Listener.Addr().String(),
	)
}

func (c *Cloud) proxyEnv() []string {
	return []string{"HTTPS_PROXY=" + c.Proxy.URL, "HTTP_PROXY=" + c.Proxy.URL, "NO_PROXY=", "no_proxy="}
}

func setenv(variables []string) (err error) {
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		err = errors.Join(err, os.Setenv(name, value))
	}
	return err
}

// Handle serves a host name over HTTPS, to the clients of any of the proxies.
func (c *Cloud) Handle(host string, handler http.Handler) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hosts[host] = handler
}

// Spoil rewrites those of a host's answers that hold a secret, until the test ends.
func (c *Cloud) Spoil(t testing.TB, host string, rewrite func(body string) string) {
	whole := c.handlerOf(host)
	t.Cleanup(func() { c.Handle(host, whole) })
	c.Handle(host, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		whole.ServeHTTP(answer, r)
		body := answer.Body.String()
		if strings.Contains(body, SecretPrefix) {
			body = rewrite(body)
		}
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = io.WriteString(w, body)
	}))
}

func (c *Cloud) with(name string, use func(*principal)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.principals[name] == nil {
		c.principals[name] = &principal{subjects: map[string]bool{}, resources: map[string]bool{}, life: time.Hour}
	}
	use(c.principals[name])
}

// Trust lets a ServiceAccount act as a principal.
func (c *Cloud) Trust(name, namespace, account string) {
	c.with(name, func(p *principal) { p.subjects["system:serviceaccount:"+namespace+":"+account] = true })
}

// Allow lets a principal use a resource: a host name, or a cluster's name in its cloud.
func (c *Cloud) Allow(name, resource string) {
	c.with(name, func(p *principal) { p.resources[resource] = true })
}

// SetLife says how long a principal's tokens last from now on. The default is an hour.
func (c *Cloud) SetLife(name string, life time.Duration) {
	c.with(name, func(p *principal) { p.life = life })
}

// Issued counts the tokens and keys that a principal was given.
func (c *Cloud) Issued(name string) (count int) {
	c.with(name, func(p *principal) { count = p.issued })
	return count
}

func (c *Cloud) trusts(name, subject string) (trusts bool) {
	c.with(name, func(p *principal) { trusts = p.subjects[subject] })
	return trusts
}

func (c *Cloud) allows(name, resource string) (allows bool) {
	c.with(name, func(p *principal) { allows = p.resources[resource] })
	return allows && name != ""
}

// SecretPrefix starts every token and secret key, so that a test can look for leaks.
const SecretPrefix = "cloud-secret-"

func (c *Cloud) issue(name, audience string) (token string, expires time.Time) {
	token = SecretPrefix + rand.Text()
	c.with(name, func(p *principal) {
		p.issued++
		expires = time.Now().Add(p.life)
		c.grants[token] = grant{principal: name, audience: audience, expires: expires}
	})
	return token, expires
}

// grantOf returns the zero value unless the token is current, and for this audience.
func (c *Cloud) grantOf(token, audience string) grant {
	c.mu.Lock()
	defer c.mu.Unlock()
	if g := c.grants[token]; g.audience == audience && time.Now().Before(g.expires) {
		return g
	}
	return grant{}
}

// subjectOf has the issuer check a token's signature, expiry and audience. It returns "" for a bad one.
func (c *Cloud) subjectOf(ctx context.Context, token, audience string) string {
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{audience}}}
	if c.issuer.Client.Create(ctx, review) != nil || !review.Status.Authenticated {
		return ""
	}
	return review.Status.User.Username
}

type object = map[string]any

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func bearer(r *http.Request) string {
	token, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	return token
}

func secondsUntil(expires time.Time) int {
	return int(time.Until(expires).Round(time.Second).Seconds())
}

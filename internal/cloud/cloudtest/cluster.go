package cloudtest

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"k8s.io/client-go/rest"
)

// clusterDomain holds the hosts whose certificates come from ClusterCA, which no process trusts by itself.
const clusterDomain = ".clusters.example.com"

// Clusters holds the name of a cluster of each provider.
var Clusters = map[string]string{
	"aws":   "arn:aws:eks:" + AWSRegion + ":111122223333:cluster/prod",
	"azure": "/subscriptions/0000-1111/resourceGroups/Shop_(Zürich)/providers/Microsoft.ContainerService/managedClusters/prod",
	"gcp":   "projects/shop/locations/europe-west1/clusters/prod",
}

// ClusterAddress returns the address of a provider's cluster.
func ClusterAddress(provider string) string { return "https://" + provider + clusterDomain }

// ClusterCA vouches for each ClusterAddress.
func (c *Cloud) ClusterCA() []byte { return c.clusterAuthority.Cert }

// ServeClusters makes one real API server each cloud's cluster. A principal that is allowed the entry
// of Clusters may look it up, and has backend's rights there. A watch ends when its token expires.
func (c *Cloud) ServeClusters(backend *rest.Config) error {
	transport, err := rest.TransportFor(backend)
	if err != nil {
		return err
	}
	next := forward(backend.Host, transport)
	for provider, grantOf := range map[string]func(string) grant{
		"aws":   c.eksGrant,
		"azure": func(token string) grant { return c.grantOf(token, "6dae42f8-4368-4678-94ff-3960e28e3630") },
		"gcp":   func(token string) grant { return c.grantOf(token, "gcp") },
	} {
		c.Handle(provider+clusterDomain, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			g := grantOf(bearer(r))
			if !c.allows(g.principal, Clusters[provider]) {
				reply(w, http.StatusUnauthorized, object{"kind": "Status", "apiVersion": "v1", "reason": "Unauthorized", "code": http.StatusUnauthorized})
				return
			}
			if r.URL.Query().Has("watch") {
				ctx, cancel := context.WithDeadline(r.Context(), g.expires)
				defer cancel()
				r = r.WithContext(ctx)
			}
			next.ServeHTTP(w, r)
		}))
	}
	c.Handle("eks."+AWSRegion+".amazonaws.com", http.HandlerFunc(c.describeEKS))
	c.Handle("management.azure.com", http.HandlerFunc(c.describeAKS))
	c.Handle("container.googleapis.com", http.HandlerFunc(c.describeGKE))
	return nil
}

// eksGrant does what the cluster and STS do between them: it signs the request again, with the cluster's name.
func (c *Cloud) eksGrant(token string) grant {
	encoded, prefixed := strings.CutPrefix(token, "k8s-aws-v1.")
	decoded, _ := base64.RawURLEncoding.DecodeString(encoded)
	signed, err := url.Parse(string(decoded))
	if !prefixed || err != nil || signed.Host != "sts."+AWSRegion+".amazonaws.com" {
		return grant{}
	}
	query := signed.Query()
	key, _, _ := strings.Cut(query.Get("X-Amz-Credential"), "/")
	at, err := time.Parse(awsTime, query.Get("X-Amz-Date"))
	if err != nil || time.Since(at).Abs() > awsSkew {
		return grant{}
	}
	g, again := c.grantOf(key, "aws"), *signed
	again.RawQuery = url.Values{"Action": {"GetCallerIdentity"}, "Version": {"2011-06-15"}, "X-Amz-Expires": {query.Get("X-Amz-Expires")}}.Encode()
	request := &http.Request{Method: http.MethodGet, URL: &again, Header: http.Header{"X-K8s-Aws-Id": {"prod"}}}
	want, _, err := v4.NewSigner().PresignHTTP(context.Background(), g.keys, request, fmt.Sprintf("%x", sha256.Sum256(nil)), "sts", AWSRegion, at)
	if err != nil || want != string(decoded) || query.Get("X-Amz-SignedHeaders") != "host;x-k8s-aws-id" {
		return grant{}
	}
	return g
}

func (c *Cloud) describeEKS(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/clusters/prod" || !c.allows(c.AWSCaller(r, "eks", AWSRegion), Clusters["aws"]) {
		w.Header().Set("X-Amzn-Errortype", "AccessDeniedException")
		reply(w, http.StatusForbidden, object{"message": SecretPrefix + "echo"})
		return
	}
	reply(w, http.StatusOK, object{"cluster": object{
		"arn": Clusters["aws"], "endpoint": ClusterAddress("aws"), "certificateAuthority": object{"data": c.ClusterCA()},
	}})
}

func (c *Cloud) describeAKS(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost || r.URL.Path != Clusters["azure"]+"/listClusterUserCredential" || !r.URL.Query().Has("api-version") ||
		!c.allows(c.AzureClientOf(bearer(r), "https://management.azure.com"), Clusters["azure"]) {
		reply(w, http.StatusForbidden, object{"error": object{"code": "AuthorizationFailed", "message": SecretPrefix + "echo"}})
		return
	}
	kubeconfig := fmt.Appendf(nil, `
apiVersion: v1
kind: Config
current-context: prod
contexts: [{name: prod, context: {cluster: prod, user: user}}]
clusters: [{name: prod, cluster: {server: "%s:443", certificate-authority-data: %s}}]
users: [{name: user, user: {exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: kubelogin}}}]
`, ClusterAddress("azure"), base64.StdEncoding.EncodeToString(c.ClusterCA()))
	reply(w, http.StatusOK, object{"kubeconfigs": []object{{"name": "clusterUser", "value": kubeconfig}}})
}

func (c *Cloud) describeGKE(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/v1/"+Clusters["gcp"] || !c.allows(c.GCPPrincipalOf(bearer(r)), Clusters["gcp"]) {
		gcpRefuse(w)
		return
	}
	reply(w, http.StatusOK, object{"endpoint": "gcp" + clusterDomain, "masterAuth": object{"clusterCaCertificate": c.ClusterCA()}})
}

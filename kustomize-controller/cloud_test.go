package main

import (
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/cloud/cloudtest"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/render/sopstest"
	"github.com/winchcd/winch/internal/testenv"
)

const (
	workloadIdentity = "--feature-gates=ObjectLevelWorkloadIdentity=true"
	localIssuer      = "https://kubernetes.default.svc"
)

// amidClouds starts stand-ins, and a controller that can reach no other host name. It runs as
// the namespace's ServiceAccount "controller", with the generated ClusterRole and the right to edit ConfigMaps.
func (f *fixture) amidClouds(args ...string) *cloudtest.Cloud {
	f.Helper()
	clouds, err := cloudtest.Start(env)
	f.Must(err)
	f.Cleanup(clouds.Close)
	role, err := os.ReadFile("../manifests/kustomize-controller/role.yaml")
	f.Must(err)
	f.Must(env.Apply(f.Context(), role))
	f.tenant("controller")
	f.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: "@ns@"},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kustomize-controller},
  subjects: [{kind: ServiceAccount, name: controller, namespace: "@ns@"}]}`)
	user, err := env.User(f.Expand("system:serviceaccount:@ns@:controller"))
	f.Must(err)
	controller := f.ownController(controlplane.ControllerOptions{Args: args, Env: clouds.Env(), Kubeconfig: user.Kubeconfig})
	f.Cleanup(func() {
		f.Equal("a cloud's secret in the log", strings.Contains(controller.Logs(), cloudtest.SecretPrefix), false)
	})
	return clouds
}

// describe writes a ConfigMap from pairs of key and value, and a Kustomization of the same name that uses it.
func (f *fixture) describe(name, spec string, pairs ...string) {
	f.Helper()
	var data []string
	for pair := range slices.Chunk(pairs, 2) {
		data = append(data, fmt.Sprintf("%q: %q", pair[0], pair[1]))
	}
	f.Apply(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {%s}}", name, strings.Join(data, ", ")))
	f.kustomize(name, fmt.Sprintf("{kubeConfig: {configMapRef: {name: %s}}, namePrefix: %[1]s-, %s}", name, spec))
}

// heals edits a remote ConfigMap, and waits for the value "1" to be back.
func (f *fixture) heals(remote *testenv.Env, name string) {
	f.Helper()
	f.Must(remote.Client.Patch(f.Context(), f.Ref("ConfigMap", name), f.MergePatch("data: {value: hand}")))
	testenv.Eventually(f.T, func() error {
		return testenv.Want(testenv.Field(f.In(remote).Find("ConfigMap", name), "data", "value") == "1", "remote %s to be healed", name)
	})
}

// Covers Kustomization: spec.kubeConfig.configMapRef.name
func TestTheCloudsClusters(t *testing.T) {
	f := newFixture(t)
	remote := testenv.New(t, controlplane.Options{})
	remote.MustApply(t, "", f.Expand("{apiVersion: v1, kind: Namespace, metadata: {name: '@ns@'}}"))
	clouds := f.amidClouds(workloadIdentity, "--kubeconfig-trusted-address="+cloudtest.ClusterAddress("gcp"))
	f.Must(clouds.ServeClusters(remote.Config))
	revision := f.publish(files{"a.yaml": configMap("a", "1")})
	tenants := clouds.Account(t, f.NS, "tenant")
	denied := map[string]string{"aws": "AccessDeniedException", "azure": "AuthorizationFailed", "gcp": "PERMISSION_DENIED"}

	for provider, cluster := range cloudtest.Clusters {
		clouds.Allow(cloudtest.Own[provider], cluster)
		f.describe(provider, "", "provider", provider, "cluster", cluster+"\r\n")
		f.ready(provider, revision)

		f.describe(provider, "", "provider", provider, "cluster", cluster, "address", "https://tenant.example.com", "ca.crt", string(clouds.CA))
		f.failing(provider, kustomizev1.ReconciliationFailedReason, "'https://tenant.example.com' is not an address of cluster")
		f.describe(provider, "", "provider", provider, "address", "https://tenant.example.com", "ca.crt", string(clouds.CA))
		f.failing(provider, kustomizev1.ReconciliationFailedReason, "cannot confirm the address")
		f.describe(provider, "", "provider", provider, "cluster", cluster+"/../x")
		f.failing(provider, kustomizev1.ReconciliationFailedReason, "cluster must have the form")

		asTenant := []string{"provider", provider, "cluster", cluster, "address", cloudtest.ClusterAddress(provider) + "/", "serviceAccountName", "tenant"}
		f.describe(provider, "", asTenant...)
		f.failing(provider, kustomizev1.ReconciliationFailedReason, "ConfigMap '@ns@/"+provider+"'", denied[provider])
		clouds.Allow(tenants[provider], cluster)
		f.request(provider)
		f.ready(provider, revision)
	}
	f.describe("account", "", "provider", "aws", "cluster", strings.Replace(cloudtest.Clusters["aws"], "111122223333", "444455556666", 1))
	f.failing("account", kustomizev1.ReconciliationFailedReason, "is in another account")
	f.describe("trusted", "", "provider", "gcp", "address", cloudtest.ClusterAddress("gcp"), "ca.crt", string(clouds.ClusterCA()))
	f.ready("trusted", revision)
	f.Equal("the tenant's host was called", slices.Contains(clouds.Proxy.Asked(), "tenant.example.com"), false)

	// With an hour's interval, only a watch that outlives its first token can see these edits.
	brief := clouds.Account(t, f.NS, "brief")
	for provider, cluster := range cloudtest.Clusters {
		clouds.SetLife(brief[provider], 4*time.Second)
		clouds.Allow(brief[provider], cluster)
		f.describe(provider, "", "provider", provider, "cluster", cluster, "serviceAccountName", "brief")
	}
	for provider := range cloudtest.Clusters {
		testenv.Eventually(t, func() error {
			return testenv.Want(clouds.Issued(brief[provider]) >= 3, "%s to renew its tokens", provider)
		})
		f.heals(remote, provider+"-a")
	}
	f.Absent("ConfigMap", "aws-a")
	f.Remove("Kustomization", "aws")
	f.Goes("Kustomization", "aws")
	f.Equal("pruned", f.In(remote).Find("ConfigMap", "aws-a") == nil, true)
}

// federatedCluster is a real API server that accepts the local one's tokens, behind a front that notes them.
type federatedCluster struct {
	*testenv.Env
	address, ca string

	mu     sync.Mutex
	tokens map[string]bool
}

func (c *federatedCluster) tokensSeen() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.tokens)
}

func (f *fixture) federatedCluster() *federatedCluster {
	f.Helper()
	keys, err := kubernetes.NewForConfigOrDie(env.Config).RESTClient().Get().AbsPath("/openid/v1/jwks").DoRaw(f.Context())
	f.Must(err)
	// The front comes first, since its address is the audience. It serves the issuer's keys too.
	mux := http.NewServeMux()
	front := httptest.NewTLSServer(mux)
	f.Cleanup(func() { front.CloseClientConnections(); front.Close() })
	mux.HandleFunc("/issuer/keys", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(keys) })
	mux.HandleFunc("/issuer/configuration", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"issuer": %q, "jwks_uri": "%s/issuer/keys"}`, localIssuer, front.URL)
	})
	c := &federatedCluster{address: front.URL, tokens: map[string]bool{}}
	c.ca = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}))
	file := filepath.Join(f.TempDir(), "authentication.yaml")
	f.Must(os.WriteFile(file, fmt.Appendf(nil, `
apiVersion: apiserver.config.k8s.io/v1
kind: AuthenticationConfiguration
jwt:
  - issuer: {url: %q, discoveryURL: "%s/issuer/configuration", certificateAuthority: %q, audiences: [%[2]q, fleet], audienceMatchPolicy: MatchAny}
    claimMappings: {username: {claim: sub, prefix: "home:"}}
`, localIssuer, front.URL, c.ca), 0o600))
	c.Env = testenv.New(f.T, controlplane.Options{Issuer: "https://remote.example.com", APIServerFlags: []string{"--authentication-config=" + file}})

	backend, err := url.Parse(c.Config.Host)
	f.Must(err)
	proxy := httputil.NewSingleHostReverseProxy(backend)
	proxy.FlushInterval, proxy.ErrorLog = -1, log.New(io.Discard, "", 0)
	proxy.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(c.Config))
	f.Must(err)
	mux.Handle("/trusted/", http.StripPrefix("/trusted", mux))
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		c.mu.Lock()
		c.tokens[r.Header.Get("Authorization")] = true
		c.mu.Unlock()
		proxy.ServeHTTP(w, r)
	})
	c.MustApply(f.T, "", f.Expand(`{apiVersion: v1, kind: Namespace, metadata: {name: "@ns@"}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: home},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin},
  subjects: [{kind: User, name: "home:system:serviceaccount:@ns@:controller"}, {kind: User, name: "home:system:serviceaccount:@ns@:deployer"}]}`))
	return c
}

func TestAClusterThatTrustsOurIssuer(t *testing.T) {
	f := newFixture(t)
	remote := f.federatedCluster()
	f.amidClouds(workloadIdentity, "--token-cache-max-duration=1s", "--kubeconfig-trusted-address="+remote.address+"/trusted")
	f.Apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: deployer}}\n---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: stranger}}")
	revision := f.publish(files{"a.yaml": configMap("a", "1")})
	generic := func(spec string, pairs ...string) {
		t.Helper()
		f.describe("app", spec, append([]string{"provider", "generic", "address", remote.address, "ca.crt", "\uFEFF" + remote.ca}, pairs...)...)
	}

	for _, c := range []struct{ account, audiences, cause string }{
		{"deployer", "fleet\r\n" + localIssuer + "\r\n", "valid for the local API server"},
		{"deployer", "sts.amazonaws.com", "signs in to a cloud"},
		{"", "vault", "'vault' is not the address, and the token would be the controller's own"},
		{"controller", "fleet", "'fleet' is not the address, and the token would be the controller's own"},
		{"missing", "", "ServiceAccount '@ns@/missing'"},
	} {
		generic("", "serviceAccountName", c.account, "audiences", c.audiences)
		f.failing("app", kustomizev1.ReconciliationFailedReason, c.cause)
	}
	for cause, pairs := range map[string][]string{
		"valid for the local API server": {"provider", "generic", "address", localIssuer},
		"must be an https:// URL":        {"provider", "generic", "address", strings.Replace(remote.address, "https", "http", 1)},
		"signs in to a cloud":            {"provider", "generic", "address", "https://iam.googleapis.com/" + cloudtest.GCPProvider},
		"needs address":                  {"provider", "generic"},
		"provider must be":               {"address", remote.address},
		"holds no PEM":                   {"provider", "generic", "address", remote.address, "ca.crt", "x"},
	} {
		f.describe("app", "", pairs...)
		f.failing("app", kustomizev1.ReconciliationFailedReason, "ConfigMap '@ns@/app'", cause)
	}
	f.Equal("tokens sent", remote.tokensSeen(), 0)

	// The server fetches the issuer's keys in the background.
	generic("retryInterval: 1s")
	f.ready("app", revision)
	f.describe("trusted", "", "provider", "generic", "address", remote.address+"/trusted", "ca.crt", remote.ca, "audiences", "fleet")
	f.ready("trusted", revision)
	generic("", "serviceAccountName", "stranger")
	f.failing("app", kustomizev1.ReconciliationFailedReason, "home:system:serviceaccount:@ns@:stranger")
	generic("serviceAccountName: nobody", "serviceAccountName", "deployer", "audiences", "fleet")
	f.failing("app", kustomizev1.ReconciliationFailedReason, `"system:serviceaccount:@ns@:nobody"`)
	generic("", "serviceAccountName", "deployer", "audiences", "fleet")
	f.ready("app", revision)
	before := remote.tokensSeen()
	testenv.Eventually(t, func() error {
		f.heals(remote.Env, "app-a")
		return testenv.Want(remote.tokensSeen() > before, "a new token")
	})
	f.Absent("ConfigMap", "app-a")
}

func TestAServiceAccountsIdentityNeedsTheGate(t *testing.T) {
	f := newFixture(t)
	f.amidClouds("--default-kubeconfig-service-account=fallback")
	f.publish(files{"a.yaml": configMap("a", "1")})
	f.describe("remote", "", "provider", "generic", "address", "https://cluster.example.com")
	f.failing("remote", meta.FeatureGateDisabledReason, "ServiceAccount '@ns@/fallback'", "ObjectLevelWorkloadIdentity")
	f.kustomize("secret", "decryption: {provider: sops, serviceAccountName: tenant}")
	k := f.failing("secret", meta.FeatureGateDisabledReason, "spec.decryption.serviceAccountName")
	f.Equal("observed generation", k.Status.ObservedGeneration, k.Generation)
}

// kmsStandIn serves Encrypt to anyone whose signature holds, and Decrypt to one role.
func kmsStandIn(clouds *cloudtest.Cloud, role string) http.HandlerFunc {
	var sealed sync.Map
	return func(w http.ResponseWriter, r *http.Request) {
		caller := clouds.AWSCaller(r, "kms", cloudtest.AWSRegion)
		var body struct{ Plaintext, CiphertextBlob []byte }
		_ = json.NewDecoder(r.Body).Decode(&body)
		plain, known := sealed.Load(string(body.CiphertextBlob))
		answer := map[string]any{"Plaintext": plain}
		if caller != "" && r.Header.Get("X-Amz-Target") == "TrentService.Encrypt" {
			blob := rand.Text()
			sealed.Store(blob, body.Plaintext)
			answer = map[string]any{"CiphertextBlob": []byte(blob)}
		} else if caller != role || !known {
			w.WriteHeader(http.StatusBadRequest)
			answer = map[string]any{"__type": "AccessDeniedException"}
		}
		_ = json.NewEncoder(w).Encode(answer)
	}
}

// Covers Kustomization: spec.decryption.serviceAccountName
func TestDecryptionAsAServiceAccount(t *testing.T) {
	f := newFixture(t)
	clouds := f.amidClouds(workloadIdentity, "--default-decryption-service-account=fallback")
	clouds.Handle("kms."+cloudtest.AWSRegion+".amazonaws.com", kmsStandIn(clouds, clouds.Account(t, f.NS, "reader")["aws"]))
	clouds.Account(t, f.NS, "stranger")
	encrypted := sopstest.Run(t, clouds.Env(), "a.yaml", f.Expand(configMap("a", "hidden")),
		"--encrypt", "--encrypted-regex", "^data$", "--kms", "arn:aws:kms:"+cloudtest.AWSRegion+":111122223333:key/app")
	issued := clouds.Issued(cloudtest.OwnAWSRole)
	revision := f.publish(files{"locked/a.yaml": encrypted, "plain/b.yaml": configMap("b", "1")})

	f.kustomize("plain", "{path: plain, decryption: {provider: sops}}")
	f.ready("plain", revision)
	f.kustomize("app", "{path: locked, decryption: {provider: sops}}")
	f.failing("app", kustomizev1.BuildFailedReason, "--default-decryption-service-account", "ServiceAccount '@ns@/fallback'")
	f.kustomize("app", "{path: locked, decryption: {provider: sops, serviceAccountName: reader}}")
	f.ready("app", revision)
	f.valueIs("a", "hidden")

	// The render that one identity made is not another's to reuse.
	f.kustomize("app", "{path: locked, decryption: {provider: sops, serviceAccountName: stranger}}")
	f.failing("app", kustomizev1.BuildFailedReason, "AccessDenied")
	f.Equal("the controller's own keys", clouds.Issued(cloudtest.OwnAWSRole), issued)
}

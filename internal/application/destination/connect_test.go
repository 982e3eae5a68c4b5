package destination

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/winchcd/winch/internal/cloud"
	"github.com/winchcd/winch/internal/cloud/cloudtest"
	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/testenv"
)

var (
	env    *testenv.Env
	clouds *cloudtest.Cloud
)

func TestMain(m *testing.M) {
	cloudtest.Main(m, func(e *testenv.Env, c *cloudtest.Cloud) { env, clouds = e, c })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// whoAmI returns the user that the API server takes a Secret's holder for.
func whoAmI(t *testing.T, server string, config Config, trust Trust) (string, error) {
	t.Helper()
	text, err := json.Marshal(config)
	must(t, err)
	s := secret("a", "server", server, "config", string(text))
	rest, err := read(&s).RESTConfig(trust)
	if err != nil {
		return "", err
	}
	kube, err := kubernetes.NewForConfig(rest)
	must(t, err)
	review, err := kube.AuthenticationV1().SelfSubjectReviews().Create(t.Context(), &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	return review.Status.UserInfo.Username, err
}

func TestSigningIn(t *testing.T) {
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "robot"}}
	request := &authenticationv1.TokenRequest{}
	must(t, env.Client.Create(t.Context(), account))
	must(t, env.Client.SubResource("token").Create(t.Context(), account, request))
	ann, err := env.User("ann")
	must(t, err)
	const robot = "system:serviceaccount:default:robot"
	token, ca := request.Status.Token, TLSConfig{CAData: env.Config.CAData}
	program := &ExecConfig{
		Command: "sh", APIVersion: "client.authentication.k8s.io/v1", Env: map[string]string{"TOKEN": token},
		Args: []string{"-c", `printf '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "%s"}}' "$TOKEN"`},
	}
	for name, c := range map[string]struct {
		config      Config
		user, fails string
	}{
		"a token":           {Config{BearerToken: token + "\n", TLS: ca}, robot, ""},
		"a certificate":     {Config{TLS: TLSConfig{CAData: ca.CAData, CertData: ann.Config.CertData, KeyData: ann.Config.KeyData}}, "ann", ""},
		"a program":         {Config{Exec: program, TLS: ca}, robot, ""},
		"no verification":   {Config{BearerToken: token, TLS: TLSConfig{Insecure: true, CAData: clouds.CA}}, robot, ""},
		"another authority": {Config{BearerToken: token, TLS: TLSConfig{CAData: clouds.CA}}, "", "unknown authority"},
		"another name":      {Config{BearerToken: token, TLS: TLSConfig{CAData: ca.CAData, ServerName: "other.invalid"}}, "", "other.invalid"},
	} {
		user, err := whoAmI(t, env.Config.Host, c.config, Trust{KubeconfigOptions: cluster.KubeconfigOptions{AllowExec: true, AllowInsecureTLS: true}})
		if wantError(t, name, err, c.fails); user != c.user {
			t.Errorf("%s: signed in as %q", name, user)
		}
	}
}

func TestAPasswordGoesThroughTheSecretsProxy(t *testing.T) {
	proxy, server := clouds.NewProxy(), env.Handler(t)
	defer proxy.Close()
	// Kubernetes itself takes no passwords.
	clouds.Handle("gateway.example.com", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "me" || password != "HUSH" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		r.Header.Del("Authorization")
		server.ServeHTTP(w, r)
	}))
	_, err := whoAmI(t, "https://gateway.example.com", Config{Username: "me", Password: "HUSH", ProxyURL: proxy.URL, TLS: TLSConfig{CAData: clouds.CA}}, Trust{})
	if err != nil || !slices.Contains(proxy.Asked(), "gateway.example.com") {
		t.Errorf("got %v, and the proxy was asked for %v", err, proxy.Asked())
	}
}

func TestCloudIdentities(t *testing.T) {
	const deployer, stranger = "arn:aws:iam::444455556666:role/deployer", "arn:aws:iam::444455556666:role/stranger"
	must(t, clouds.ServeClusters(env.Config))
	clouds.TrustAWSRole(deployer, cloudtest.OwnAWSRole)
	clouds.Allow(deployer, cloudtest.Clusters["aws"])
	clouds.Allow(cloudtest.OwnAzureClient, cloudtest.Clusters["azure"])
	clouds.Allow(cloudtest.OwnGCPAccount, cloudtest.Clusters["gcp"])
	profiles := filepath.Join(t.TempDir(), "config")
	must(t, os.WriteFile(profiles, fmt.Appendf(nil, "[profile own]\nrole_arn = %s\nweb_identity_token_file = %s\n"+
		"[profile deploy]\nrole_arn = %s\nsource_profile = own\n[profile program]\ncredential_process = false\n",
		cloudtest.OwnAWSRole, os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE"), deployer), 0o600))
	t.Setenv("AWS_CONFIG_FILE", profiles)

	helper := func(env map[string]string, args ...string) Config {
		return Config{Exec: &ExecConfig{Command: "argocd-k8s-auth", Args: args, Env: env}}
	}
	const refused = "Unauthorized"
	for name, c := range map[string]struct {
		provider string
		config   Config
		fails    string
	}{
		"a role":               {"aws", Config{AWS: &AWSConfig{ClusterName: "prod", RoleARN: deployer}}, ""},
		"a profile":            {"aws", Config{AWS: &AWSConfig{ClusterName: "prod", Profile: "deploy"}}, ""},
		"no role":              {"aws", Config{AWS: &AWSConfig{ClusterName: "prod"}}, refused},
		"another cluster":      {"aws", Config{AWS: &AWSConfig{ClusterName: "dev", RoleARN: deployer}}, refused},
		"a stranger's role":    {"aws", Config{AWS: &AWSConfig{ClusterName: "prod", RoleARN: stranger}}, "AWS answered AccessDenied"},
		"a malformed role":     {"aws", Config{AWS: &AWSConfig{ClusterName: "prod", RoleARN: "deployer"}}, "roleARN must have the form"},
		"a missing profile":    {"aws", Config{AWS: &AWSConfig{ClusterName: "prod", Profile: "absent"}}, "absent"},
		"a profile's program":  {"aws", Config{AWS: &AWSConfig{ClusterName: "prod", Profile: "program"}}, "would run a program"},
		"the helper for AWS":   {"aws", helper(nil, "aws", "--cluster-name", "prod", "--role-arn="+deployer), ""},
		"the helper for GCP":   {"gcp", helper(nil, "gcp"), ""},
		"the helper for Azure": {"azure", helper(map[string]string{"AAD_LOGIN_METHOD": "workloadidentity", "AZURE_CLIENT_ID": cloudtest.OwnAzureClient}, "azure"), ""},
	} {
		c.config.TLS.CAData = clouds.ClusterCA()
		_, err := whoAmI(t, cloudtest.ClusterAddress(c.provider), c.config, Trust{Identity: cloud.Ambient(), Address: true})
		if c.fails == refused && apierrors.IsUnauthorized(err) {
			continue
		}
		if wantError(t, name, err, c.fails); err != nil && strings.Contains(err.Error(), cloudtest.SecretPrefix) {
			t.Errorf("%s: a token leaked: %v", name, err)
		}
	}
}

func TestACloudsOwnHostNeedsNoFlag(t *testing.T) {
	const eks = "https://ABC.gr7.eu-west-1.eks.amazonaws.com"
	for server, c := range map[string]struct{ proxy, fails string }{
		eks:                    {"", ""},
		eks + ":443":           {"http://proxy.invalid", "no credentials are sent"},
		eks + ".other.invalid": {"", "no credentials are sent"},
	} {
		_, err := (&Config{AWS: &AWSConfig{ClusterName: "prod"}, ProxyURL: c.proxy}).rest(server, Trust{})
		wantError(t, server, err, c.fails)
	}
}

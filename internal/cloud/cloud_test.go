package cloud_test

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/winchcd/winch/internal/cloud"
	"github.com/winchcd/winch/internal/cloud/cloudtest"
	"github.com/winchcd/winch/internal/refwatch"
	"github.com/winchcd/winch/internal/testenv"
)

var (
	env    *testenv.Env
	clouds *cloudtest.Cloud
	roomy  = cloud.Options{CacheSize: 100, CacheDuration: time.Hour}
)

func TestMain(m *testing.M) {
	cloudtest.Main(m, func(e *testenv.Env, c *cloudtest.Cloud) { env, clouds = e, c })
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), cloudtest.SecretPrefix) {
		t.Errorf("got error %v, want one with %q and no secret", err, part)
	}
}

func newBroker(t *testing.T, options cloud.Options) *cloud.Broker {
	broker, err := cloud.New(options, env.Config, true)
	check(t, err)
	return broker
}

func refs(t *testing.T) *refwatch.Reader {
	return refwatch.Unwatched(t.Context(), env.Client)
}

func identity(t *testing.T, broker *cloud.Broker, request cloud.Request) cloud.Identity {
	t.Helper()
	id, err := broker.Identity(t.Context(), refs(t), request)
	check(t, err)
	return id
}

// signIn returns the principal that a cloud takes the identity for.
func signIn(ctx context.Context, id cloud.Identity, provider string) (string, error) {
	switch provider {
	case cloud.AWS:
		keys, err := id.AWSCredentials(ctx, cloudtest.AWSRegion)
		return clouds.AWSRoleOf(keys), err
	case cloud.Azure:
		token, err := id.AzureToken(ctx, "https://storage.azure.com/.default")
		return clouds.AzureClientOf(token.Value, "https://storage.azure.com"), err
	}
	token, err := id.GCPToken(ctx)
	return clouds.GCPPrincipalOf(token.Value), err
}

func wantPrincipal(t *testing.T, id cloud.Identity, provider, want string) {
	t.Helper()
	if got, err := signIn(t.Context(), id, provider); err != nil || got != want {
		t.Errorf("%s takes %s for %q (%v), want %q", provider, id, got, err, want)
	}
}

func annotated(t *testing.T, broker *cloud.Broker, namespace, name string, annotations map[string]string) cloud.Identity {
	t.Helper()
	check(t, env.Client.Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Annotations: annotations}}))
	return identity(t, broker, cloud.Request{Namespace: namespace, ServiceAccount: name})
}

func TestEachIdentityHasItsOwnTokens(t *testing.T) {
	t.Parallel()
	broker, namespace, other := newBroker(t, roomy), env.Namespace(t), env.Namespace(t)
	for provider, principal := range clouds.Account(t, namespace, "app") {
		wantPrincipal(t, identity(t, broker, cloud.Request{Namespace: namespace}), provider, cloudtest.Own[provider])
		var askers sync.WaitGroup
		for range 5 {
			id := identity(t, broker, cloud.Request{Namespace: namespace, ServiceAccount: "app"})
			askers.Go(func() { wantPrincipal(t, id, provider, principal) })
		}
		askers.Wait()
		if issued := clouds.Issued(principal); issued != 1 {
			t.Errorf("%s issued %d tokens for five askers", provider, issued)
		}
	}

	// Copying the name and the annotations gets another tenant nothing from the cache.
	var original corev1.ServiceAccount
	check(t, env.Client.Get(t.Context(), struct{ Namespace, Name string }{namespace, "app"}, &original))
	copied := annotated(t, broker, other, "app", original.Annotations)
	for provider, code := range map[string]string{cloud.AWS: "AccessDenied", cloud.Azure: "AADSTS700213", cloud.GCP: "PERMISSION_DENIED"} {
		_, err := signIn(t.Context(), copied, provider)
		wantError(t, err, code)
		wantError(t, err, "ServiceAccount '"+other+"/app'")
	}
}

func TestAnnotations(t *testing.T) {
	t.Parallel()
	broker, namespace := newBroker(t, roomy), env.Namespace(t)
	wantPrincipal(t, annotated(t, broker, namespace, "direct", nil), cloud.GCP, "system:serviceaccount:"+namespace+":direct")
	federated := annotated(t, broker, namespace, "federated", map[string]string{"gcp.auth.fluxcd.io/workload-identity-provider": cloudtest.GCPProvider + "\n"})
	wantPrincipal(t, federated, cloud.GCP, "system:serviceaccount:"+namespace+":federated")

	for i, test := range []struct{ provider, annotation, value, want string }{
		{cloud.AWS, "unrelated", "", "no annotation eks.amazonaws.com/role-arn"},
		{cloud.AWS, "eks.amazonaws.com/role-arn", "admin", "must have the form arn:"},
		{cloud.Azure, "unrelated", "", "no annotation azure.workload.identity/client-id"},
		{cloud.Azure, "azure.workload.identity/tenant-id", "../other", "tenant-id must have the form"},
		{cloud.Azure, "azure.workload.identity/tenant-id", "unknown", "AADSTS90002"},
		{cloud.GCP, "iam.gke.io/gcp-service-account", "a@b.gserviceaccount.com/../x", "must have the form NAME@"},
		{cloud.GCP, "gcp.auth.fluxcd.io/workload-identity-provider", "https://example.com", "must have the form projects/"},
		{cloud.GCP, "gcp.auth.fluxcd.io/workload-identity-provider", cloudtest.GCPProvider + "2", "invalid_target"},
	} {
		annotations := map[string]string{test.annotation: test.value}
		if strings.HasSuffix(test.annotation, "tenant-id") {
			annotations["azure.workload.identity/client-id"] = "client"
		}
		_, err := signIn(t.Context(), annotated(t, broker, namespace, fmt.Sprint("case-", i), annotations), test.provider)
		wantError(t, err, test.want)
	}

	_, err := broker.Identity(t.Context(), refs(t), cloud.Request{Namespace: namespace, ServiceAccount: "missing"})
	wantError(t, err, "not found")
	closed, err := cloud.New(roomy, env.Config, false)
	check(t, err)
	if _, err := closed.Identity(t.Context(), refs(t), cloud.Request{Namespace: namespace, ServiceAccount: "direct"}); !errors.Is(err, cloud.ErrGateOff) {
		t.Errorf("without the gate: %v", err)
	}
}

func TestARoleWithAPath(t *testing.T) {
	t.Parallel()
	namespace := env.Namespace(t)
	// IAM allows any printable ASCII in a path.
	role := "arn:aws:iam::111122223333:role/team:web/(eu)/" + namespace
	clouds.Trust(role, namespace, "app")
	wantPrincipal(t, annotated(t, newBroker(t, roomy), namespace, "app", map[string]string{"eks.amazonaws.com/role-arn": role}), cloud.AWS, role)
}

func TestAnAnswerThatCannotBeReadIsNotQuoted(t *testing.T) {
	namespace := env.Namespace(t)
	principals := clouds.Account(t, namespace, "app")
	for name, spoil := range map[string]func(string) string{
		"cut short":  func(body string) string { return body[:len(body)-5] },
		"odd expiry": strings.NewReplacer(`"expires_in":`, `"expires_in":"soon","x":`, "<Expiration>", "<Expiration>soon").Replace,
		"odd name":   strings.NewReplacer(`"access_token":`, `"accessToken":`, "Credentials>", "Keys>").Replace,
	} {
		t.Run(name, func(t *testing.T) {
			for _, host := range []string{"sts." + cloudtest.AWSRegion + ".amazonaws.com", "login.microsoftonline.com", "sts.googleapis.com"} {
				clouds.Spoil(t, host, spoil)
			}
			id := identity(t, newBroker(t, roomy), cloud.Request{Namespace: namespace, ServiceAccount: "app"})
			for provider, principal := range principals {
				// A library may make sense of the answer all the same.
				if got, err := signIn(t.Context(), id, provider); got != principal {
					wantError(t, err, "ServiceAccount")
				}
			}
		})
	}
}

func TestAudiencesReplaceTheCloudsOwn(t *testing.T) {
	t.Parallel()
	broker, namespace := newBroker(t, roomy), env.Namespace(t)
	role := clouds.Account(t, namespace, "app")[cloud.AWS]
	request := cloud.Request{Namespace: namespace, ServiceAccount: "app", Audiences: []string{"other", "sts.amazonaws.com"}}
	wantPrincipal(t, identity(t, broker, request), cloud.AWS, role)
	request.Audiences = request.Audiences[:1]
	_, err := signIn(t.Context(), identity(t, broker, request), cloud.AWS)
	wantError(t, err, "InvalidIdentityToken")
}

func TestTheObjectsProxyCarriesOnlyTLS(t *testing.T) {
	// The agent and the metadata server speak plain HTTP.
	setenv(t, clouds.PodIdentityEnv()...)
	proxy := clouds.NewProxy()
	defer proxy.Close()
	address, err := url.Parse(proxy.URL)
	check(t, err)
	broker, namespace := newBroker(t, roomy), env.Namespace(t)
	for provider, principal := range clouds.Account(t, namespace, "app") {
		wantPrincipal(t, identity(t, broker, cloud.Request{Proxy: address}), provider, cloudtest.Own[provider])
		wantPrincipal(t, identity(t, broker, cloud.Request{Namespace: namespace, ServiceAccount: "app", Proxy: address}), provider, principal)
	}
	want := []string{"iamcredentials.googleapis.com", "login.microsoftonline.com", "sts.eu-west-1.amazonaws.com", "sts.googleapis.com"}
	if got := slices.Sorted(slices.Values(proxy.Asked())); !slices.Equal(got, want) {
		t.Errorf("the proxy was asked for %v, want %v", got, want)
	}
}

func setenv(t *testing.T, variables ...string) {
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

func TestNoProgramIsRun(t *testing.T) {
	dir := t.TempDir()
	command := "/usr/bin/touch " + filepath.Join(dir, "ran")
	check(t, os.WriteFile(filepath.Join(dir, "aws"), []byte("[default]\ncredential_process = "+command+"\n"), 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "gcp"), fmt.Appendf(nil, `{"type": "external_account", "audience": "a", "subject_token_type": "t",
		"credential_source": {"executable": {"command": %q}}}`, command), 0o600))
	setenv(t, "AWS_WEB_IDENTITY_TOKEN_FILE=", "AWS_CONFIG_FILE="+filepath.Join(dir, "aws"), "AZURE_TOKEN_CREDENTIALS=AzureCLICredential",
		"GOOGLE_APPLICATION_CREDENTIALS="+filepath.Join(dir, "gcp"), "GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES=1")
	for provider, want := range map[string]string{cloud.AWS: "run a program", cloud.GCP: "run a program", cloud.Azure: "leaves no credentials"} {
		_, err := signIn(t.Context(), cloud.Ambient(), provider)
		wantError(t, err, want)
	}
	if _, err := os.Stat(filepath.Join(dir, "ran")); err == nil {
		t.Error("a program ran")
	}
}

func TestTokensAreRenewed(t *testing.T) {
	t.Parallel()
	broker, namespace := newBroker(t, roomy), env.Namespace(t)
	principals := clouds.Account(t, namespace, "app")
	id := identity(t, broker, cloud.Request{Namespace: namespace, ServiceAccount: "app"})
	for _, principal := range principals {
		clouds.SetLife(principal, 3*time.Second)
	}
	testenv.Eventually(t, func() (err error) {
		for provider, principal := range principals {
			if got, signInErr := signIn(t.Context(), id, provider); got != principal || clouds.Issued(principal) < 2 {
				err = errors.Join(err, signInErr, fmt.Errorf("%s has not renewed the token", provider))
			}
		}
		return err
	})
}

func metric(t *testing.T, name string) (sum float64) {
	families, err := metrics.Registry.Gather()
	check(t, err)
	for _, family := range families {
		for _, m := range family.GetMetric() {
			if family.GetName() == name {
				sum += m.GetCounter().GetValue() + m.GetGauge().GetValue()
			}
		}
	}
	return sum
}

func TestCacheBounds(t *testing.T) {
	var fetched []string
	ask := func(id cloud.Identity, purposes string) string {
		fetched = nil
		for purpose := range strings.SplitSeq(purposes, "") {
			token, err := cloud.Cached(t.Context(), id, purpose, func(context.Context) (cloud.Token, error) {
				fetched = append(fetched, purpose)
				return cloud.Token{Value: purpose, Expires: time.Now().Add(10 * time.Hour)}, nil
			})
			if err != nil || token.Value != purpose || time.Until(token.Renew) > 8*time.Hour {
				t.Errorf("for %s got %v, %v", purpose, token, err)
			}
		}
		return strings.Join(fetched, "")
	}
	events := metric(t, "gotk_token_cache_events_total")
	for _, test := range []struct {
		options cloud.Options
		want    string
		items   float64
	}{
		{cloud.Options{CacheSize: 2, CacheDuration: 100 * time.Hour}, "abcb", 2},
		{cloud.Options{CacheSize: 0, CacheDuration: time.Hour}, "abacab", 0},
		{cloud.Options{CacheSize: 2, CacheDuration: 0}, "abacab", 0},
	} {
		got := ask(identity(t, newBroker(t, test.options), cloud.Request{}), "abacab")
		if items := metric(t, "gotk_token_cached_items"); got != test.want || items != test.items {
			t.Errorf("%+v fetched %s and keeps %v, want %s and %v", test.options, got, items, test.want, test.items)
		}
	}
	if got := metric(t, "gotk_token_cache_events_total") - events; got != 18 {
		t.Errorf("18 look-ups made %v events", got)
	}
}

func TestAFetchOutlivesItsAskerAndErrorsAreNotKept(t *testing.T) {
	t.Parallel()
	id, release := cloud.Ambient(), make(chan struct{})
	_, err := cloud.Cached(t.Context(), id, "a", func(context.Context) (cloud.Token, error) { return cloud.Token{}, nil })
	wantError(t, err, "already expired")
	var fetches atomic.Int32
	fetch := func(ctx context.Context) (cloud.Token, error) {
		fetches.Add(1)
		<-release
		return cloud.Token{Expires: time.Now().Add(time.Hour)}, ctx.Err()
	}
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = cloud.Cached(impatient, id, "a", fetch)
	wantError(t, err, "canceled")
	close(release)
	if _, err = cloud.Cached(t.Context(), id, "a", fetch); err != nil || fetches.Load() != 1 {
		t.Errorf("%d fetches, %v", fetches.Load(), err)
	}
}

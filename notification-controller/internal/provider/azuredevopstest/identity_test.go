// These tests have a package of their own because the clouds' stand-ins take over a whole process.
package azuredevopstest

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/winchcd/winch/internal/access"
	"github.com/winchcd/winch/internal/cloud"
	"github.com/winchcd/winch/internal/cloud/cloudtest"
	"github.com/winchcd/winch/internal/events"
	"github.com/winchcd/winch/internal/refwatch"
	"github.com/winchcd/winch/internal/testenv"
	"github.com/winchcd/winch/notification-controller/internal/provider"
)

var (
	env    *testenv.Env
	clouds *cloudtest.Cloud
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

func settingsFor(t *testing.T, gateOn bool, request cloud.Request) provider.Settings {
	broker, err := cloud.New(cloud.Options{}, env.Config, gateOn)
	check(t, err)
	refs := refwatch.Unwatched(t.Context(), env.Client)
	return provider.Settings{
		Type: "azuredevops", Address: "https://shop@dev.azure.com/shop/platform/_git/fleet",
		Transport: new(access.Pool).Impatient(access.Route{Proxy: request.Proxy}),
		Identity:  func(ctx context.Context) (cloud.Identity, error) { return broker.Identity(ctx, refs, request) },
	}
}

func postStatus(t *testing.T, settings provider.Settings) (string, error) {
	send, err := provider.New(settings)
	if err != nil {
		return "", err
	}
	return send(t.Context(), &provider.Notice{StatusID: "kustomization/apps/0c9c2e41", Payload: events.Payload{
		Severity: events.Error, Reason: "BuildFailed", Metadata: map[string]string{events.RevisionKey: "main@sha1:" + strings.Repeat("ab", 20)},
	}})
}

func TestStatusIsPostedAsTheIdentity(t *testing.T) {
	var mu sync.Mutex
	var posters []string
	clouds.Handle("dev.azure.com", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if r.Header.Get("X-HTTP-Method-Override") != "" {
			t.Error("a header of the Provider went with the cloud's token")
		}
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		if r.Method == http.MethodPost {
			posters = append(posters, clouds.AzureClientOf(token, "499b84ac-1321-427f-aa17-267ca6975798"))
		}
		_, _ = w.Write([]byte("echo " + token))
	}))
	tenant := clouds.Account(t, "default", "notifier")["azure"]
	proxy := clouds.NewProxy()
	defer proxy.Close()
	proxyURL, err := url.Parse(proxy.URL)
	check(t, err)

	for _, request := range []cloud.Request{{}, {Namespace: "default", ServiceAccount: "notifier", Proxy: proxyURL}} {
		settings := settingsFor(t, true, request)
		settings.Headers = map[string]string{"X-HTTP-Method-Override": "DELETE"}
		if answer, err := postStatus(t, settings); err != nil || answer != "200 OK: echo ***" {
			t.Errorf("got %q, %v", answer, err)
		}
	}
	mu.Lock()
	defer mu.Unlock()
	if !slices.Equal(posters, []string{cloudtest.OwnAzureClient, tenant}) || !slices.Contains(proxy.Asked(), "dev.azure.com") {
		t.Errorf("posted as %v; the Provider's proxy saw %v", posters, proxy.Asked())
	}
}

func TestRefusalsArePermanentAndFetchNoToken(t *testing.T) {
	authority, err := access.ReadTLS(map[string][]byte{"ca.crt": clouds.CA})
	check(t, err)
	issued := clouds.Issued(cloudtest.OwnAzureClient)
	for _, test := range []struct {
		address, account string
		tls              access.TLS
		want             error
	}{
		{address: "https://dev.azure.com.example/shop/platform/_git/fleet", want: cloud.ErrRefused},
		{address: "http://dev.azure.com/shop/platform/_git/fleet", want: cloud.ErrRefused},
		{address: "https://dev.azure.com:8443/shop/platform/_git/fleet", want: cloud.ErrRefused},
		{tls: authority, want: cloud.ErrRefused},
		{account: "notifier", want: cloud.ErrGateOff},
	} {
		settings := settingsFor(t, false, cloud.Request{Namespace: "default", ServiceAccount: test.account})
		if settings.TLS = test.tls; test.address != "" {
			settings.Address = test.address
		}
		_, err := postStatus(t, settings)
		if failure, is := errors.AsType[*provider.Error](err); !is || !failure.Permanent ||
			!strings.Contains(err.Error(), test.want.Error()) || strings.Contains(err.Error(), "fleet") {
			t.Errorf("%+v: got %v", test, err)
		}
	}
	if clouds.Issued(cloudtest.OwnAzureClient) != issued {
		t.Error("a token was fetched")
	}
}

func TestADeadProxyIsNotNamed(t *testing.T) {
	proxy := clouds.NewProxy()
	proxy.Close()
	proxyURL, err := url.Parse(proxy.URL)
	check(t, err)
	_, err = postStatus(t, settingsFor(t, true, cloud.Request{Proxy: proxyURL}))
	if failure, is := errors.AsType[*provider.Error](err); !is || failure.Permanent || !strings.HasSuffix(err.Error(), "the proxy could not be reached") {
		t.Errorf("got %v", err)
	}
}

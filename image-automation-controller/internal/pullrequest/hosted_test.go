package pullrequest

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/winchcd/winch/internal/access"
	"github.com/winchcd/winch/internal/githubapp"
)

func TestLifeOfARequest(t *testing.T) {
	onEachFake(t, func(t *testing.T, f *fakeHost, c checkedClient) {
		opened := c.ensure(c.want(0, ""), update("v1"))
		stored := f.stored[0]
		if opened.URL != "https://git.example.com/1" || opened.Commit != stored.sha() || stored.title != "Update web to v1" {
			t.Errorf("opened %+v as %+v", opened, stored)
		}
		f.wantRequests(2)
		stored.body = strings.ReplaceAll(stored.body+"\n\nLooks fine.", "\n", "\r\n")
		c.ensure(c.want(1, Open), update("v1"))
		f.wantRequests(1)

		huge := Content{Message: strings.Repeat("é", 300) + strings.Repeat("\n/merge", 200_000), Fingerprint: "huge", Changes: []string{"/close"}}
		if c.ensure(opened, huge).Fingerprint != "huge" {
			t.Error("the edit was lost")
		}
		if raced := c.ensure(nil, update("v2")); raced.Number != 1 || stored.title != "Update web to v2" {
			t.Errorf("after losing a race: %+v", raced)
		}
		stored.state = "merged"
		must(t, c.Withdraw(t.Context(), c.ensure(c.want(1, Merged), update("v3"))))
		if got := c.want(2, Closed); got.Fingerprint != withdrawn {
			t.Errorf("withdrawn: %+v", got)
		}

		theirs := f.add(1, fakeRequest{repo: ownRepo, state: "open", title: "Mine", body: "Hands off"})
		must(t, c.Withdraw(t.Context(), c.ensure(c.want(3, Open), update("v4"))))
		if theirs.title != "Mine" || theirs.body != "Hands off" || theirs.state != "closed" {
			t.Errorf("a person's request became %+v", theirs)
		}
	})
}

func TestLatestAmongThousands(t *testing.T) {
	onEachFake(t, func(_ *testing.T, f *fakeHost, c checkedClient) {
		f.add(1, fakeRequest{repo: forkRepo, state: "open"})
		f.add(1, fakeRequest{repo: 0, state: "closed"})
		c.want(0, "")
		oldest := f.add(1, fakeRequest{repo: ownRepo, state: "closed"})
		newest := f.add(1000, fakeRequest{repo: ownRepo, state: "merged"})
		f.add(1000, fakeRequest{repo: ownRepo, state: "open", head: "other"})
		f.add(1000, fakeRequest{repo: ownRepo, state: "open", base: "other"})
		f.requests = 0
		c.want(int64(newest.number), Merged)
		f.wantRequests(2)
		oldest.state = "open"
		c.want(int64(oldest.number), Open)
		f.wantRequests(2)
		f.add(120, fakeRequest{repo: forkRepo, state: "open"})
		c.want(int64(oldest.number), Open)
	})
}

func TestLockedOnGitLabIsStillOpen(t *testing.T) {
	f := newFakeHost(t, "gitlab")
	f.add(1, fakeRequest{repo: ownRepo, state: "locked"})
	connect(t, f.settings).want(1, Open)
}

func TestRefusals(t *testing.T) {
	onEachFake(t, func(t *testing.T, f *fakeHost, c checkedClient) {
		settings := f.settings
		settings.Secret = secret("username", "git", "password", readOnlyToken+"\n")
		reader := connect(t, settings)
		_, err := reader.Ensure(t.Context(), reader.want(0, ""), update("v1"))
		wantError(t, err, "opening a pull request", "lack a right", "403")
		settings.Address += "/../x"
		_, err = New(settings)
		wantError(t, err, "does not name a repository")

		f.intercept = func(w http.ResponseWriter, r *http.Request) bool {
			if r.Method == http.MethodPost {
				reply(w, http.StatusUnprocessableEntity, gitHubInvalid("No commits between main and "+r.Header.Get("Authorization")))
			}
			return r.Method == http.MethodPost
		}
		_, err = c.Ensure(t.Context(), nil, update("v1"))
		wantError(t, err, "No commits between main and Bearer ***")

		listing := func(key, value string) string {
			shown := dialects[f.settings.Provider].show(f.add(1, fakeRequest{repo: ownRepo, state: "open"}))
			shown[key], shown[strings.Replace(key, "html", "web", 1)] = value, value
			encoded, _ := json.Marshal([]object{shown})
			return string(encoded)
		}
		for _, test := range []struct {
			code       int
			body, want string
		}{
			{401, "s3cr3t", "wrong or have expired"},
			{404, "s3cr3t", "repository is not found"},
			{500, "s3cr3t page", "500 Internal Server Error"},
			{301, "s3cr3t", "redirects are not followed"},
			{200, "<html>s3cr3t", "not from the provider's API"},
			{200, "null", "not from the provider's API"},
			{200, "[{}]", "not from the provider's API"},
			{200, "[" + strings.Repeat(" ", 16<<20) + "]", "larger than 16 MiB"},
			{200, listing("state", "s3cr3t"), "not from the provider's API"},
			{200, listing("html_url", "javascript://x/s3cr3t"), "not a plain HTTP or HTTPS URL"},
		} {
			f.answer(test.code, test.body, "Location", "/elsewhere")
			f.requests = 0
			_, err := c.Latest(t.Context())
			wantError(t, err, "looking for a pull request", test.want)
			f.wantRequests(1)
		}
		f.answer(200, listing("title", ""), "Link", `<x>; rel="next"`)
		settings = f.settings
		settings.Head = "absent"
		_, err = connect(t, settings).Latest(t.Context())
		wantError(t, err, "more than 200 pages")
	})
}

func wantPause(t *testing.T, err error, want time.Duration) {
	t.Helper()
	if throttled, is := errors.AsType[*access.ThrottledError](err); !is || throttled.After != want {
		t.Errorf("got %v, want a pause of %s", err, want)
	}
}

func TestRateLimits(t *testing.T) {
	onEachFake(t, func(t *testing.T, f *fakeHost, c checkedClient) {
		f.answer(http.StatusTooManyRequests, "Retry later", "Retry-After", "90")
		_, err := c.Latest(t.Context())
		wantPause(t, err, 90*time.Second)
		f.answer(http.StatusTooManyRequests, "Retry later")
		wantPause(t, c.Withdraw(t.Context(), &Request{Number: 1}), time.Minute)
		if f.settings.Provider == "github" {
			f.answer(http.StatusForbidden, "", "X-Ratelimit-Remaining", "0", "X-Ratelimit-Reset", "99999999999")
			_, err = c.Ensure(t.Context(), nil, update("v1"))
			wantPause(t, err, time.Hour)
		}
	})
}

func TestGitHubApp(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	f := newFakeHost(t, "github")
	f.settings.Tokens = new(githubapp.TokenCache)
	f.settings.Secret = secret("githubAppID", "7", "githubAppInstallationID", "42",
		"githubAppBaseURL", strings.Replace(f.settings.Address, "acme/fleet.git", "api/v3", 1),
		"githubAppPrivateKey", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	f.answer(http.StatusForbidden, "You have exceeded a secondary rate limit")
	_, err = connect(t, f.settings).Latest(t.Context())
	wantPause(t, err, time.Minute)

	token := "s3cr3t-revoked"
	f.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		minting := r.URL.Path == "/api/v3/app/installations/42/access_tokens"
		if minting {
			reply(w, http.StatusCreated, object{"token": token, "expires_at": time.Now().Add(time.Hour)})
		}
		return minting
	}
	_, err = connect(t, f.settings).Latest(t.Context())
	wantError(t, err, "401")
	token, f.requests = fakeToken, 0
	connect(t, f.settings).want(0, "")
	connect(t, f.settings).want(0, "")
	f.wantRequests(3)
}

func TestRoutes(t *testing.T) {
	empty := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "[]") })
	server := httptest.NewTLSServer(empty)
	defer server.Close()
	settings := settingsFor("gitlab", server.URL+"/acme/fleet", secret("token", fakeToken))
	_, err := connect(t, settings).Latest(t.Context())
	wantError(t, err, "unknown authority, which ca.crt")
	settings.Secret["ca.crt"] = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	connect(t, settings).want(0, "")
	settings.Route.TLS, err = access.ReadTLS(settings.Secret)
	must(t, err)
	delete(settings.Secret, "ca.crt")
	connect(t, settings).want(0, "")

	// This proxy never dials.
	asked := make(chan string, 1)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked <- r.Host
		w.WriteHeader(http.StatusForbidden)
	}))
	defer proxy.Close()
	settings = settingsFor("github", "ssh://git@github.com:22/acme/fleet.git", secret("token", fakeToken))
	settings.Route.Proxy, err = url.Parse(proxy.URL)
	must(t, err)
	_, err = connect(t, settings).Latest(t.Context())
	wantError(t, err, "could not be reached")
	if got := <-asked; got != "api.github.com:443" {
		t.Errorf("the proxy was asked for %s", got)
	}
}

func TestSettingsAreChecked(t *testing.T) {
	const address = "https://git.example.com/acme/fleet"
	token := secret("token", fakeToken)
	same := settingsFor("gitea", address, token)
	same.Head = same.Base
	for want, settings := range map[string]Settings{
		"is not github, gitlab or gitea": settingsFor("bitbucket", address, token),
		"two different branches":         same,
		"address is not an http":         settingsFor("gitea", "ftp://ann:s3cr3t@git.example.com/a/b", token),
		"HOST/OWNER/REPO":                settingsFor("github", address+"/tree/main", token),
		"needs token":                    settingsFor("gitlab", address, secret("username", "ann")),
		"more than one line":             settingsFor("gitlab", address, secret("token", "s3cr3t\ns3cr3t")),
		"token: it is not text":          settingsFor("gitlab", address, secret("token", "s3cr3t\x00")),
		"ca.crt holds no PEM":            settingsFor("gitlab", address, secret("token", fakeToken, "ca.crt", "s3cr3t")),
		"provider must be github":        settingsFor("gitea", address, secret("githubAppID", "7")),
		"githubAppPrivateKey":            settingsFor("github", address, secret("githubAppID", "7")),
		"has an SSH key":                 settingsFor("gitea", address, secret("identity", "key", "password", "s3cr3t")),
	} {
		_, err := New(settings)
		wantError(t, err, want)
	}
}

package pulls

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/winchcd/winch/application-controller/internal/generate"
	"github.com/winchcd/winch/internal/lifecycle"
)

func onEachHost(t *testing.T, open int, test func(u *user, f *fakeHost, generator string)) {
	for host, more := range map[string][]string{"github": {tokenRef}, "gitlab": {tokenRef, "pullRequestState: opened"}} {
		t.Run(host, func(t *testing.T) {
			f := newFakeHost(t, open)
			test(newUser(t), f, f.generator(host, more...))
		})
	}
}

// Covers ApplicationSet: spec.generators[].pullRequest.github.owner, spec.generators[].pullRequest.github.repo
// Covers ApplicationSet: spec.generators[].pullRequest.github.api, spec.generators[].pullRequest.github.labels
// Covers ApplicationSet: spec.generators[].pullRequest.github.tokenRef.secretName, spec.generators[].pullRequest.github.tokenRef.key
// Covers ApplicationSet: spec.generators[].pullRequest.gitlab.project, spec.generators[].pullRequest.gitlab.api
// Covers ApplicationSet: spec.generators[].pullRequest.gitlab.labels, spec.generators[].pullRequest.gitlab.pullRequestState
// Covers ApplicationSet: spec.generators[].pullRequest.gitlab.tokenRef.secretName, spec.generators[].pullRequest.gitlab.tokenRef.key
func TestLabelsAndStates(t *testing.T) {
	u, f := newUser(t), newFakeHost(t, 1)
	f.add("opened", "preview")
	f.add("opened", "preview", "größe & co")
	f.add("merged", "preview", "größe & co")
	const both = `labels: [preview, "größe & co"]`
	want := generate.PullRequest{Number: 3, Title: "A change", Author: "ana", Branch: "work", TargetBranch: "main", HeadSHA: "1234", Labels: []string{"preview", "größe & co"}}
	u.lists(f.generator("github", tokenRef), 1, 2, 3)
	u.equal("GitHub's", u.lists(f.generator("github", tokenRef, both), 3)[0], want)
	u.equal("GitLab's", u.lists(f.generator("gitlab", tokenRef, both), 3, 4)[0], want)
	u.lists(f.generator("gitlab", tokenRef, "pullRequestState: merged"), 4)
	u.fails(f.generator("gitlab", tokenRef, "pullRequestState: open"), `gitlab: pullRequestState: "open" is none of opened`)
}

func TestARequestThatClosesBetweenPagesHidesNoOther(t *testing.T) {
	onEachHost(t, 230, func(u *user, f *fakeHost, generator string) {
		f.intercept = func(_ http.ResponseWriter, r *http.Request) bool {
			if r.FormValue("page") == "2" {
				f.stored[4].state = "closed"
			}
			return false
		}
		u.lists(generator, upTo(230)...)
		u.equal("requests", f.counted(), 6)
	})
}

func TestAFailedOrPartialListingIsAnError(t *testing.T) {
	onEachHost(t, 130, func(u *user, f *fakeHost, generator string) {
		elsewhere := newFakeHost(u.T, 0)
		for _, test := range []struct {
			code        int
			body, cause string
			header      []string
		}{
			{500, goodToken, "500 Internal Server Error", nil},
			{403, "{}", "lack a right", nil},
			{200, "<html>" + goodToken, "not from the provider's API", nil},
			{200, "null", "not from the provider's API", nil},
			{200, `[{"number": 1}]`, "not from the provider's API", nil},
			{200, "[", "closed the connection", []string{"Content-Length", "100"}},
			{200, "[]", "the host counts 130", []string{"X-Total", "130"}},
			{200, "[]", "is not the last", []string{"Link", "<" + elsewhere.URL + `>; rel="next"`}},
			{307, "", "redirects are not followed", []string{"Location", elsewhere.URL}},
		} {
			for _, page := range []string{"1", "2"} {
				f.answer(page, test.code, test.body, test.header...)
				u.fails(generator, test.cause)
			}
		}
		f.answer("1", 200, `[{"number": 1, "base": {"ref": "main"}}]`, "Link", "<"+elsewhere.URL+`>; rel="next"`)
		f.stored = f.stored[:1]
		u.lists(generator, 1)
		u.equal("requests to the other host", elsewhere.counted(), 0)
		f.Close()
		u.fails(generator, "listing the pull requests of acme/shop: the API of 127.0.0.1")
	})
}

// Covers ApplicationSet: spec.generators[].pullRequest.continueOnRepoNotFoundError
func TestOnlyTheAPIsOwn404CanMeanNoRequests(t *testing.T) {
	onEachHost(t, 101, func(u *user, f *fakeHost, generator string) {
		const lenient = ", continueOnRepoNotFoundError: true"
		missing := strings.Replace(generator, "shop", "gone", 1)
		u.fails(missing, "the repository is not found")
		u.lists(missing + lenient)
		f.answer("", 404, "404 page not found")
		u.fails(generator+lenient, "404 Not Found")
		f.answer("2", 404, `{"message": "Not Found"}`)
		u.fails(generator+lenient, "404 Not Found")
	})
}

// Covers ApplicationSet: spec.generators[].pullRequest.requeueAfterSeconds
func TestAListingIsRemembered(t *testing.T) {
	onEachHost(t, 1, func(u *user, f *fakeHost, generator string) {
		name := client.ObjectKeyFromObject(u.set)
		costs := func(what, fields string, requests int) {
			u.Helper()
			u.lists(generator+fields, 1)
			u.equal("requests "+what, f.counted(), requests)
		}
		const minute, never = ", requeueAfterSeconds: 60", ", requeueAfterSeconds: 0"
		u.fresh = false
		costs("at first", minute, 1)
		u.now = u.now.Add(59 * time.Second)
		costs("just before it is due", minute, 0)
		u.equal("when it is due", u.lister.Due(name), u.now.Add(time.Second))
		u.now = u.now.Add(time.Second)
		costs("when it is due", minute, 1)
		u.lister.Forget(name)
		costs("once forgotten", minute, 1)

		costs("with no polling", never, 1)
		u.now = u.now.Add(2 * time.Hour)
		costs("hours later", never, 0)
		u.equal("when it is due", u.lister.Due(name), time.Time{})
		u.fresh = true
		costs("on a refresh", never, 1)

		f.answer("", 502, "")
		u.fails(generator+never, "502")
		u.fresh, f.intercept = false, nil
		u.fails(generator+never, "502")
		u.now = u.now.Add(failureLife)
		costs("for a failure and the next attempt", never, 2)
		u.data["argocd/login"]["token"] = "s3cr3t-revoked"
		u.fails(generator+never, "wrong or have expired")
	})
}

func TestARateLimitHoldsForEverySetWithTheToken(t *testing.T) {
	onEachHost(t, 1, func(u *user, f *fakeHost, generator string) {
		f.answer("", http.StatusTooManyRequests, "Retry later", "Retry-After", "90")
		u.equal("the pause", lifecycle.AsFailure(u.failure(generator, "asks for a pause")).RetryAfter, 90*time.Second)
		f.intercept, u.set.Name, u.now = nil, "other", u.now.Add(time.Minute)
		u.equal("the rest of it", lifecycle.AsFailure(u.failure(generator, "asks for a pause")).RetryAfter, 30*time.Second)
		u.equal("requests", f.counted(), 1)
		u.fresh, u.now = false, u.now.Add(30*time.Second)
		u.lists(generator, 1)
	})
	u, f := newUser(t), newFakeHost(t, 1)
	f.answer("", http.StatusForbidden, "{}", "X-Ratelimit-Remaining", "0", "X-Ratelimit-Reset", strconv.FormatInt(time.Now().Add(2*time.Hour).Unix(), 10))
	u.equal("GitHub's pause", lifecycle.AsFailure(u.failure(f.generator("github", tokenRef), "rate limit")).RetryAfter, time.Hour)
}

func TestBadSettingsMakeNoRequest(t *testing.T) {
	u, f := newUser(t), newFakeHost(t, 1)
	u.data["argocd/odd"] = map[string]string{"lines": "s3cr3t\nmore", "blank": "\n"}
	for generator, cause := range map[string]string{
		f.generator("github", "tokenRef: {secretName: absent, key: token}"):           "github: tokenRef: reading Secret 'argocd/absent'",
		f.generator("gitlab", "tokenRef: {secretName: odd, key: blank}"):              "Secret 'odd' has nothing under the key 'blank'",
		f.generator("gitea", "tokenRef: {secretName: odd, key: lines}"):               "more than one line",
		f.generator("gitlab", "caRef: {configMapName: odd, key: lines}"):              "caRef: 'lines' of ConfigMap 'odd' holds no PEM certificate",
		strings.Replace(f.generator("gitea"), "//", "//me:s3cr3t@", 1):                "gitea: api must be an http:// or https:// URL, with no user",
		strings.Replace(f.generator("github"), "repo: shop", `repo: "../../user"`, 1): "does not name a repository",
	} {
		u.fails(generator, cause)
	}
	u.equal("requests", f.counted(), 0)
}

// Covers ApplicationSet: spec.generators[].pullRequest.github.appSecretName
func TestAGitHubAppsTokenStaysAtHome(t *testing.T) {
	u, f, elsewhere := newUser(t), newFakeHost(t, 1), newFakeHost(t, 1)
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	u.must(err)
	f.appKey = &key.PublicKey
	app := map[string]string{
		"githubAppID": "12", "githubAppInstallationID": "34", "githubAppEnterpriseBaseUrl": f.URL + "/api/v3",
		"githubAppPrivateKey": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	}
	u.data["argocd/app"] = app
	const field = "appSecretName: app"
	u.lists(f.generator("github", field), 1)
	u.lists("github: {owner: acme, repo: shop, "+field+"}", 1)
	u.equal("requests for one token and two listings", f.counted(), 3)
	delete(app, "githubAppInstallationID")
	u.lists(f.generator("github", field), 1)
	u.equal("requests with a look-up of the installation", f.counted(), 3)

	u.fails(elsewhere.generator("github", field), "its token goes nowhere else")
	u.set.Namespace = "tenant"
	u.fails(f.generator("github", field), "appSecretName: reading Secret 'tenant/app'")
	u.fails(elsewhere.generator("github", tokenRef), "those in 'argocd' are not for other namespaces")
	u.equal("requests of refused sets", f.counted()+elsewhere.counted(), 0)

	u.data["tenant/app"], app["githubAppInstallationID"] = app, "35"
	u.fails(f.generator("github", field)+", continueOnRepoNotFoundError: true", "the app is not installed there")
}

// Covers ApplicationSet: spec.generators[].pullRequest.gitlab.insecure
// Covers ApplicationSet: spec.generators[].pullRequest.gitlab.caRef.configMapName, spec.generators[].pullRequest.gitlab.caRef.key
func TestGitLabsCertificate(t *testing.T) {
	u, f := newUser(t), startFakeHost(t, 1, (*httptest.Server).StartTLS)
	u.data["argocd/trusted"] = map[string]string{"gitlab": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: f.Certificate().Raw}))}
	u.lists(f.generator("gitlab", tokenRef, "caRef: {configMapName: trusted, key: gitlab}"), 1)
	u.lists(f.generator("gitlab", tokenRef, "insecure: true"), 1)
	u.fails(f.generator("gitlab", tokenRef), "unknown authority, which caRef can name")
}

func TestGitHubAddresses(t *testing.T) {
	for address, want := range map[string]string{
		"": publicGitHub, "https://github.com/": publicGitHub, "https://api.github.com/": publicGitHub, "https://api.acme.ghe.com": "https://api.acme.ghe.com",
		"https://Git.example.com": "https://git.example.com/api/v3", "https://api.example.com/api/v3/": "https://api.example.com/api/v3",
	} {
		if got, err := gitHubRoot("api", address); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%q gives %v, %v, want %s", address, got, err, want)
		}
	}
}

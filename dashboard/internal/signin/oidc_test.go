package signin

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/winchcd/winch/internal/giteaserver"
)

func TestOIDCWithGitea(t *testing.T) {
	t.Parallel()
	gitea, err := giteaserver.Start(t.Context())
	must(t, err)
	t.Cleanup(gitea.Stop)
	d := serveDashboard(t, httptest.NewServer)
	var app struct {
		ID     string `json:"client_id"`
		Secret string `json:"client_secret"`
	}
	must(t, gitea.Call(t.Context(), http.MethodPost, "/orgs", claims{"username": "acme"}, nil))
	must(t, gitea.Call(t.Context(), http.MethodPost, "/user/applications/oauth2", claims{
		"name": "Winch", "confidential_client": true, "redirect_uris": []string{d.URL + "/auth/gitea/callback"},
	}, &app))
	d.files["gitea.secret"] = app.Secret
	const settings = "providers: [{name: gitea, oidc: {issuer: %q, clientID: %q, clientSecretFile: %s}}]"
	d.load(settings, gitea.URL, app.ID, "gitea.secret")

	b := d.browser()
	form := b.get(gitea.URL + "/user/login").form()
	form.Set("user_name", gitea.Username)
	form.Set("password", gitea.Password)
	equal(t, "the status of signing in to Gitea", b.post(gitea.URL+"/user/login", form).status, http.StatusSeeOther)
	consent := func(granted string) page {
		form := b.get(b.login("gitea", "/apps?q="+url.QueryEscape("a b")).location).form()
		form.Set("granted", granted)
		return b.get(b.post(gitea.URL+"/login/oauth/grant", form).location)
	}
	b.failed(consent("false"), denied, "access_denied")
	equal(t, "the destination", consent("true").location, "/apps?q=a+b")
	b.is("gitea:dev@example.com", "gitea:acme", "gitea:acme:owners")
	d.logged(`msg="Signed in" provider=gitea user=gitea:dev@example.com`)

	d.load(settings, gitea.URL+"/", app.ID, "gitea.secret, usernameClaim: preferred_username")
	b.signIn("gitea")
	b.is("gitea:dev", "gitea:acme", "gitea:acme:owners")

	d.load(settings, gitea.URL, app.ID, "client.secret")
	b.failed(b.signIn("gitea"), unavailable, "check clientID and the client secret")
	d.neverLogged(app.Secret)
}

func TestOIDCAnswers(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		settings          string
		idToken, userinfo claims
		broken, refusal   string
		user              string
		groups            []string
		code              code
		cause             string
	}{
		"the ID token comes first":     {userinfo: claims{"groups": []string{"other"}}, broken: "/userinfo", groups: []string{"sso:ops"}},
		"groups from userinfo":         {idToken: claims{"groups": nil}, userinfo: claims{"groups": []string{"b", "a", "b"}}, groups: []string{"sso:a", "sso:b"}},
		"the name from userinfo":       {idToken: claims{"email": nil}, userinfo: claims{"email": "Eve@example.com"}, user: "sso:Eve@example.com", groups: []string{"sso:ops"}},
		"one group as text":            {idToken: claims{"groups": "a b,c"}, groups: []string{"sso:a b,c"}},
		"no groups, no email_verified": {idToken: claims{"groups": nil, "email_verified": nil}},
		"other claims": {
			settings: ", usernameClaim: sub, groupsClaim: roles", idToken: claims{"roles": []string{"r"}, "email_verified": false}, user: "sso:7", groups: []string{"sso:r"},
		},
		"a system group": {idToken: claims{"groups": []string{"system:masters", "ops"}}, groups: []string{"sso:ops"}, cause: "Left out groups"},

		"a system user":            {idToken: claims{"email": "system:admin"}, code: refused, cause: "Kubernetes' own"},
		"unverified":               {idToken: claims{"email_verified": false}, code: refused, cause: "not verified"},
		"unverified, as text":      {idToken: claims{"email_verified": "false"}, code: refused, cause: "not verified"},
		"unverified in userinfo":   {idToken: claims{"email": nil}, userinfo: claims{"email": "e@example.com", "email_verified": false}, code: refused, cause: "not verified"},
		"unverified as a username": {settings: ", usernameClaim: upn", idToken: claims{"upn": "ADA@example.com", "email_verified": false}, code: refused, cause: "not verified"},
		"no name":                  {idToken: claims{"email": nil}, code: refused, cause: "check scopes and usernameClaim"},
		"groups that are no text":  {idToken: claims{"groups": []int{1}}, code: refused, cause: "check groupsClaim"},
		"userinfo of another":      {idToken: claims{"groups": nil}, userinfo: claims{"sub": "8"}, code: refused, cause: "userinfo is about"},
		"another nonce":            {idToken: claims{"nonce": "x"}, code: refused, cause: "nonce"},
		"no nonce":                 {idToken: claims{"nonce": nil}, code: refused, cause: "nonce"},
		"no subject":               {idToken: claims{"sub": nil}, code: refused, cause: "no subject"},
		"another audience":         {idToken: claims{"aud": "other"}, code: refused, cause: "audience"},
		"another party":            {idToken: claims{"aud": []string{clientID, "other"}, "azp": "other"}, code: refused, cause: "issued to the client"},
		"another issuer":           {idToken: claims{"iss": "other"}, code: refused, cause: "different provider"},
		"an old token":             {idToken: claims{"exp": time.Now().Add(-time.Hour).Unix()}, code: refused, cause: "token is expired"},
		"userinfo is down":         {idToken: claims{"groups": nil}, broken: "/userinfo", code: unavailable, cause: "503"},
		"the keys are down":        {broken: "/keys", code: unavailable, cause: "503"},
		"tokens are down":          {broken: "/token", code: unavailable, cause: "the token endpoint answered 503"},
		"an unknown scope":         {settings: ", scopes: [groups]", code: unavailable, cause: "invalid_scope"},
		"the user says no":         {refusal: "access_denied", code: denied, cause: "access_denied"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newDashboard(t)
			i := startIssuer(d)
			i.change(func() { i.idToken, i.userinfo, i.broken, i.refusal = c.idToken, c.userinfo, c.broken, c.refusal })
			b := d.load("providers: [{name: sso, %s}]", i.settings(c.settings)).browser()
			answer := b.signIn("sso")
			if c.code != "" {
				b.failed(answer, c.code, c.cause)
				return
			}
			b.is(cmp.Or(c.user, "sso:ada@example.com"), c.groups...)
			d.logged(c.cause)
		})
	}
}

func TestOIDCTokenSignedByAnotherKey(t *testing.T) {
	t.Parallel()
	d, i := withIssuer(t)
	i.change(func() { i.signer = newSigner(t) })
	b := d.browser()
	b.failed(b.signIn("sso"), refused, "signature")
}

func TestOIDCPublicClient(t *testing.T) {
	t.Parallel()
	d, i := withIssuer(t)
	i.change(func() { i.public = true })
	b := d.load("providers: [{name: sso, oidc: {issuer: %q, clientID: winch, caFile: ca.pem}}]", i.URL).browser()
	b.signIn("sso")
	b.isAda()
}

func TestOIDCDiscovery(t *testing.T) {
	t.Parallel()
	d := newDashboard(t)
	late, up := startIssuer(d), startIssuer(d)
	late.change(func() { late.broken = "/.well-known/openid-configuration" })
	b := d.load("providers: [{name: late, %s}, {name: sso, %s}, {name: untrusted, oidc: {issuer: %q, clientID: winch}}]", late.settings(""), up.settings(""), up.URL).browser()
	b.failed(b.login("late", ""), unavailable, "503")
	b.failed(b.login("untrusted", ""), unavailable, "certificate")
	late.change(func() { late.broken, late.discovery = "", claims{"issuer": up.URL} })
	b.failed(b.login("late", ""), unavailable, "did not match")
	late.change(func() { late.discovery = claims{"authorization_endpoint": "/relative"} })
	b.failed(b.login("late", ""), unavailable, "authorization_endpoint must be an https:// URL")
	b.signIn("sso")
	b.isAda()
	late.change(func() { late.discovery = nil })
	b.signIn("late")
	b.is("late:ada@example.com", "late:ops")
}

func TestTheClientSecretFollowsNoRedirect(t *testing.T) {
	t.Parallel()
	d, i := withIssuer(t)
	i.routes.Handle("/moved", http.RedirectHandler("/token", http.StatusTemporaryRedirect))
	i.change(func() { i.discovery = claims{"token_endpoint": i.URL + "/moved"} })
	b := d.browser()
	b.failed(b.signIn("sso"), unavailable, "307")
}

func TestNothingIsSentUnencryptedBeyondLoopback(t *testing.T) {
	t.Parallel()
	// With no transport behind it, nothing could be sent even if the guard failed.
	response, err := guardedTransport{}.RoundTrip(httptest.NewRequest(http.MethodPost, "http://id.invalid/token", http.NoBody))
	if err == nil {
		must(t, response.Body.Close())
	}
	equal(t, "the refusal", err != nil && strings.Contains(err.Error(), "only for localhost"), true)
}

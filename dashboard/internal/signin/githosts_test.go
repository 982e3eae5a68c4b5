package signin

import (
	"log/slog"
	"slices"
	"testing"
)

func TestGitHub(t *testing.T) {
	t.Parallel()
	d := newDashboard(t)
	organizations, teams := append(numbered("org-%d", 100), "Acme"), numbered("Acme/team-%d", 250)
	g := startGitHub(d, "Octo", organizations, teams)
	with := func(more string) *browser {
		return d.load("providers: [{name: gh, github: {url: %q, clientID: winch, clientSecretFile: client.secret, caFile: ca.pem, %s}}]", g.URL, more).browser()
	}
	for _, limit := range []string{"organizations: [other, acme]", "organizations: [acme/team-249]", ""} {
		d.neverLogged("Every account")
		b := with(limit)
		equal(t, "the destination", b.signIn("gh").location, "/apps")
		b.is("gh:Octo", prefixed("gh:", slices.Concat(organizations, teams))...)
	}
	d.logged("Every account")

	b := with("organizations: [acm, acme/team-250, Octo]")
	b.failed(b.signIn("gh"), refused, "is a member of none")

	b = with("")
	callback := b.authorize("gh", "")
	g.change(func() { clear(g.codes) })
	b.failed(b.get(callback), expired, "bad_verification_code")
	g.change(func() { g.broken = "/api/v3/user/teams" })
	b.failed(b.signIn("gh"), unavailable, "/user/teams?per_page=100&page=1 answered 503")
	g.change(func() { g.refusal = "access_denied" })
	b.failed(b.signIn("gh"), denied, "access_denied")

	g.change(func() { g.refusal = "" })
	d.files["client.secret"] = "wrong"
	b = with("")
	b.failed(b.signIn("gh"), unavailable, "incorrect_client_credentials")
}

func TestGitLab(t *testing.T) {
	t.Parallel()
	d := newDashboard(t)
	g := startGitLab(d, "tanuki", []string{"acme/platform", "acme/platform/oncall"})
	with := func(more string) *browser {
		return d.load("providers: [{name: gl, gitlab: {url: %q, clientID: winch, clientSecretFile: client.secret, caFile: ca.pem, %s}}]", g.URL+"/git/", more).browser()
	}
	for _, limit := range []string{"", "groups: [other, Acme/Platform]"} {
		b := with(limit)
		b.signIn("gl")
		b.is("gl:tanuki", "gl:acme/platform", "gl:acme/platform/oncall")
	}
	b := with("groups: [acme, platform]")
	b.failed(b.signIn("gl"), refused, "is a member of none")

	b = with("")
	g.change(func() { g.broken = "/git/oauth/userinfo" })
	b.failed(b.signIn("gl"), unavailable, "503")
	// The stand-in repeats the request in its error, and the log must not show the secret in that.
	callback := b.authorize("gl", "")
	g.change(func() { clear(g.codes) })
	b.failed(b.get(callback), expired, "client_secret=***")
}

func TestTheHostedServicesAreTheDefault(t *testing.T) {
	t.Parallel()
	s, err := New(t.Context(), Options{Dir: folderWith(t, `providers:
- {name: gh, github: {clientID: a, clientSecretFile: secret}}
- {name: gl, gitlab: {clientID: a, clientSecretFile: secret}}`)}, slog.New(slog.DiscardHandler))
	must(t, err)
	hub, lab := s.providers[0].redirector.(*github), s.providers[1].redirector.(*codeFlow)
	equal(t, "GitHub's API", hub.api, "https://api.github.com")
	equal(t, "GitHub's token endpoint", hub.config.Endpoint.TokenURL, "https://github.com/login/oauth/access_token")
	equal(t, "GitLab's token endpoint", lab.config.Endpoint.TokenURL, "https://gitlab.com/oauth/token")
}

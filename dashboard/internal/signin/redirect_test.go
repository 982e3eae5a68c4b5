package signin

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
)

func TestOnlyALocalPathIsFollowed(t *testing.T) {
	t.Parallel()
	d, i := withIssuer(t)
	elsewhere := strings.TrimPrefix(i.URL, "https://")
	destinations := map[string]string{
		"/apps/a?tab=diff&q=%2F%2F#top": "/apps/a?tab=diff&q=%2F%2F#top",
		"/apps/é":                       "/apps/%c3%a9",
		"/.//" + elsewhere:              "/" + elsewhere,
		"/a/..//" + elsewhere:           "/" + elsewhere,
	}
	for _, next := range []string{
		"", "apps", i.URL, d.URL + "/apps", "//" + elsewhere, "///" + elsewhere, `/\` + elsewhere, `/a/../\` + elsewhere, "/\t/" + elsewhere, " //" + elsewhere,
		"/#\n", "/\r\nSet-Cookie: a=b", "javascript:1", "/%zz", "/auth/sso/login", "/a/../auth/sso/login", "/" + strings.Repeat("a", maxNext),
		"/a#/../auth/sso/login", "/a#/../%61uth/sso/login", "/a#/../b/%2e%2e/auth/sso/login?c",
	} {
		destinations[next] = "/"
	}
	b := d.browser()
	for next, wanted := range destinations {
		equal(t, "the destination of "+next, b.get(b.authorize("sso", next)).location, wanted)
	}
}

func TestAnAnswerCountsOnlyForTheFlowThatAskedForIt(t *testing.T) {
	t.Parallel()
	d, i := withIssuer(t)
	d.load("providers: [{name: sso, %s}, {name: other, %[1]s}]", i.settings(""))
	b, stranger := d.browser(), d.browser()
	callback := b.authorize("sso", "/apps")
	answer, err := url.Parse(callback)
	must(t, err)

	stranger.failed(stranger.get(callback), expired, "no cookie")
	own, err := url.Parse(stranger.authorize("sso", ""))
	must(t, err)
	stranger.failed(stranger.get(callback), expired, "no cookie")
	// PKCE keeps one browser's code from working with another's state.
	b.failed(b.get(strings.Replace(b.authorize("sso", ""), "callback?", "callback?code="+own.Query().Get("code")+"&", 1)), expired, "invalid_grant")

	b.failed(b.get(d.URL+"/auth/sso/callback?code="+answer.Query().Get("code")), expired, "no cookie")
	b.failed(b.get(strings.Replace(callback, "/sso/", "/other/", 1)), expired, "no cookie")
	equal(t, "the status of a POST", b.post(callback, nil).status, http.StatusMethodNotAllowed)
	equal(t, "the destination", b.get(callback).location, "/apps")
	b.isAda()
	equal(t, "the destination of a second use", b.get(callback).location, "/?sign-in-error=expired")
	b.isAda()
}

func TestAFlowExpires(t *testing.T) {
	t.Parallel()
	d, _ := withIssuer(t)
	b := d.browser()
	callback := b.authorize("sso", "")
	d.skip(flowLifetime)
	b.failed(b.get(callback), expired, "took longer")
}

func TestSeveralTabsSignInAtOnce(t *testing.T) {
	t.Parallel()
	d, _ := withIssuer(t)
	b := d.browser()
	pages := numbered("/tab/%d", flowSlots+2)
	var callbacks []string
	for _, next := range pages {
		d.skip(1)
		callbacks = append(callbacks, b.authorize("sso", next))
	}
	equal(t, "the number of cookies", len(b.cookies()), flowSlots)
	pages[0], pages[1] = "/?sign-in-error=expired", "/?sign-in-error=expired"
	for tab, callback := range callbacks {
		equal(t, "the destination", b.get(callback).location, pages[tab])
	}
	equal(t, "the number of cookies", len(b.cookies()), 1)
}

func TestRoutesThatDoNotExist(t *testing.T) {
	t.Parallel()
	d, _ := withIssuer(t)
	for route, wanted := range map[string]int{
		"GET /auth/": 404, "GET /auth/other/login": 404, "POST /auth/other/callback": 404, "POST /auth/sso/password": 404,
		"GET /auth/sso/metadata": 404, "POST /auth/sso/login": 405, "GET /auth/logout": 405,
	} {
		method, path, _ := strings.Cut(route, " ")
		equal(t, route, d.browser().do(method, d.URL+path, "", "").status, wanted)
	}
}

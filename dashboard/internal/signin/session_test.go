package signin

import (
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"
)

func TestCookieAttributes(t *testing.T) {
	t.Parallel()
	for prefix, serve := range map[string]func(http.Handler) *httptest.Server{"__Host-": httptest.NewTLSServer, "": httptest.NewServer} {
		d := serveDashboard(t, serve)
		b := d.load("providers: [{name: sso, %s}]", startIssuer(d).settings("")).browser()
		equal(t, "Secure", d.current.Load().Secure(), prefix != "")
		ages := map[string]int{}
		for _, cookie := range slices.Concat(b.login("sso", "").cookies, b.signIn("sso").cookies) {
			ages[cookie.Name] = cookie.MaxAge
			if !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || cookie.Secure != (prefix != "") || cookie.Path != "/" || cookie.Domain != "" {
				t.Errorf("wrong attributes: %s", cookie)
			}
		}
		equal(t, "the flow's Max-Age", ages[prefix+"winch-flow"], 15*60)
		equal(t, "the session's Max-Age", ages[prefix+"winch-session"], 8*60*60)
	}
}

func TestReplicasShareFlowsAndSessions(t *testing.T) {
	t.Parallel()
	d, i := withIssuer(t)
	b, first := d.browser(), d.current.Load()
	callback := b.authorize("sso", "")
	d.load("providers: [{name: sso, label: Renamed, %s}]", i.settings(""))
	b.get(callback)
	b.isAda()
	d.current.Store(first)
	b.isAda()
}

func TestASessionExpiresWhileARequestLasts(t *testing.T) {
	t.Parallel()
	d, i := withIssuer(t)
	b, s := d.browser(), d.current.Load()
	b.signIn("sso")
	request := httptest.NewRequest(http.MethodGet, "/", http.NoBody)
	request.AddCookie(b.cookies()[0])
	equal(t, "the time left", s.User(request).Expires.Sub(s.now().Round(0)), 8*time.Hour)
	d.skip(8*time.Hour - time.Second)
	equal(t, "signed in", s.User(request) != nil, true)
	d.skip(time.Second)
	equal(t, "signed in", s.User(request) != nil, false)

	d.load("sessionLifetime: 24h\nproviders: [{name: sso, %s}]", i.settings(""))
	b.isNobody()
	b.signIn("sso")
	d.skip(time.Hour)
	b.isAda()
	d.load("sessionLifetime: 1h\nproviders: [{name: sso, %s}]", i.settings(""))
	b.isNobody()
}

func TestASessionEndsWithItsProvider(t *testing.T) {
	t.Parallel()
	d, i := withIssuer(t)
	b := d.browser()
	b.signIn("sso")
	for _, other := range []string{"name: other, " + i.settings(""), `name: sso, prefix: "", ` + i.settings(""), "name: sso, " + startIssuer(d).settings("")} {
		d.load("providers: [{%s}]", other)
		b.isNobody()
	}
	d.files["client.secret"] = "rotated"
	d.load("providers: [{name: more, %s}, {name: sso, %[1]s}]", i.settings(""))
	b.isAda()
}

func TestKeyRotation(t *testing.T) {
	t.Parallel()
	d, i := withIssuer(t)
	restart := func() { d.load("providers: [{name: sso, %s}]", i.settings("")) }
	before, after := d.browser(), d.browser()
	before.signIn("sso")
	d.files[previousKeyFile], d.files[keyFile] = utf16File(d.files[keyFile]+"\r\n"), "\n\x80\x00"+rand.Text()+"\xfe \n"
	restart()
	before.isAda()
	after.signIn("sso")
	delete(d.files, previousKeyFile)
	restart()
	before.isNobody()
	after.isAda()
}

func TestAChangedCookieIsNoSession(t *testing.T) {
	t.Parallel()
	d, _ := withIssuer(t)
	b := d.browser()
	b.signIn("sso")
	good := b.cookies()[0]
	d.holding(good).isAda()
	sealed := strings.TrimPrefix(good.Value, "1.")
	changed := []string{"", "1.", sealed, "0." + sealed, "-1." + sealed, "999999999." + sealed, good.Value + "A", good.Value[:len(good.Value)-1]}
	for at, character := range good.Value {
		other := "A"
		if character == 'A' {
			other = "B"
		}
		changed = append(changed, good.Value[:at]+other+good.Value[at+1:])
	}
	for _, value := range changed {
		request := httptest.NewRequest(http.MethodGet, "/", http.NoBody)
		request.AddCookie(&http.Cookie{Name: good.Name, Value: value})
		equal(t, "signed in by "+value, d.current.Load().User(request) != nil, false)
	}
	// A neighbouring host can set only this name.
	d.holding(&http.Cookie{Name: "winch-session", Value: good.Value}).isNobody()
}

func TestFlowsAndSessionsCannotStandInForEachOther(t *testing.T) {
	t.Parallel()
	d, _ := withIssuer(t)
	b := d.browser()
	b.signIn("sso")
	sealedSession, sealedFlow := strings.TrimPrefix(b.cookies()[0].Value, "1."), b.login("sso", "").cookies[0].Value
	d.holding(&http.Cookie{Name: "__Host-winch-session", Value: "1." + sealedFlow}).isNobody()
	// Read as a flow, a session would have this provider and an empty state.
	b = d.holding(&http.Cookie{Name: "__Host-winch-flow", Value: sealedSession})
	b.failed(b.get(d.URL+"/auth/sso/callback?state=&error=access_denied"), expired, "no cookie")
}

func TestManyGroups(t *testing.T) {
	t.Parallel()
	d, i := withIssuer(t)
	signIn := func(b *browser, count int) (page, []string) {
		groups := make([]string, count)
		for at := range groups {
			groups[at] = string(uuid.NewUUID())
		}
		i.change(func() { i.idToken = claims{"groups": groups} })
		return b.signIn("sso"), prefixed("sso:", groups)
	}
	b := d.browser()
	answer, groups := signIn(b, 1000)
	b.is("sso:ada@example.com", groups...)
	for _, line := range answer.header.Values("Set-Cookie") {
		equal(t, "a cookie is within 4096 bytes", len(line) <= 4096, true)
	}
	long := b.cookies()
	d.holding(long[:len(long)-1]...).isNobody()

	_, groups = signIn(b, 1)
	equal(t, "the number of cookies", len(b.cookies()), 1)
	d.holding(append(b.cookies(), long[1:]...)...).is("sso:ada@example.com", groups...)

	signIn(b, 400)
	d.holding(append([]*http.Cookie{long[1]}, b.cookies()...)...).isNobody()
	equal(t, "the status of signing out", b.post(d.URL+"/auth/logout", nil).status, http.StatusNoContent)
	equal(t, "the number of cookies", len(b.cookies()), 0)
	d.logged(`msg="Signed out" user=sso:ada@example.com`)
	equal(t, "the status of signing out again", b.post(d.URL+"/auth/logout", nil).status, http.StatusNoContent)

	answer, _ = signIn(b, 2000)
	b.failed(answer, refused, "the 2000 groups")
}

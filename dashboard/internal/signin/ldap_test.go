package signin

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"
)

const (
	asReader   = `bindDN: "cn=reader,cn=test", bindPasswordFile: ldap.password, `
	byUID      = `users: {baseDN: "cn=people,cn=test"}, `
	byAlias    = `users: {baseDN: "cn=people,cn=test", filter: "(|(uid={username})(description={username}))"}, `
	withGroups = `groups: {baseDN: "cn=groups,cn=test"}, `
)

// browser returns one at a new dashboard, whose provider is corp.
func (s *slapd) browser(t *testing.T, url, fields string, more ...any) *browser {
	d := newDashboard(t)
	d.files["ca.pem"], d.files["ldap.password"] = s.ca, readerPassword+"\r\n"
	t.Cleanup(func() { d.neverLogged(readerPassword, userPassword) })
	return d.load("providers: [{name: corp, ldap: {%s url: %q}}]\n%s", fields, url, fmt.Sprint(more...)).browser()
}

func (b *browser) tryTyping(username, password string) (page, error) {
	body, _ := json.Marshal(map[string]string{"username": username, "password": password})
	return b.try(http.MethodPost, b.URL+"/auth/corp/password", "application/json", string(body))
}

func (b *browser) types(username, password string, status int) page {
	b.t.Helper()
	answer, err := b.tryTyping(username, password)
	must(b.t, err)
	equal(b.t, fmt.Sprintf("the status for %q", username), answer.status, status)
	equal(b.t, "a cookie is set", len(answer.cookies) > 0, status == http.StatusNoContent)
	return answer
}

func TestLDAP(t *testing.T) {
	t.Parallel()
	s := startSlapd(t)
	for name, test := range map[string]func(*testing.T){
		"connections": s.testConnections, "names and groups": s.testNamesAndGroups, "refusals": s.testRefusals,
		"the limit by name": s.testNameLimit, "the limit by entry": s.testEntryLimit, "parallel guesses": s.testParallelGuesses,
		"the limit by address": s.testAddressLimit,
	} {
		t.Run(name, test)
	}
	s.process.Kill()
	b := s.browser(t, s.plain, byUID)
	for range nameBurst + 1 {
		b.types("ada", userPassword, http.StatusBadGateway)
	}
	b.logged("connection refused")
}

func (s *slapd) testConnections(t *testing.T) {
	for _, c := range [][2]string{{s.plain, ""}, {s.ldaps, "caFile: ca.pem, "}, {s.plain, "startTLS: true, caFile: ca.pem, "}} {
		b := s.browser(t, c[0], c[1]+asReader+byUID+withGroups)
		b.types("ada", userPassword, http.StatusNoContent)
		b.is("corp:Ada", "corp:ops")
		b.logged(`msg="Signed in" provider=corp user=corp:Ada`)
	}
	for cause, b := range map[string]*browser{
		"unknown authority":      s.browser(t, s.ldaps, byUID),
		"TLS handshake failed":   s.browser(t, s.plain, "startTLS: true, "+byUID),
		"binding as bindDN":      s.browser(t, s.plain, `bindDN: "cn=reader,cn=test", bindPasswordFile: client.secret, `+byUID),
		"searching users.baseDN": s.browser(t, s.plain, `users: {baseDN: "cn=absent,cn=test"}, `),
		// The user may not read them, and that must not pass for having none.
		"searching groups.baseDN": s.browser(t, s.plain, byUID+withGroups),
	} {
		b.types("ada", userPassword, http.StatusBadGateway)
		b.logged(cause)
	}
}

func (s *slapd) testNamesAndGroups(t *testing.T) {
	b := s.browser(t, s.plain, asReader+byAlias+withGroups)
	for _, typed := range []string{"ADA", " ada ", "a1"} {
		b.types(typed, userPassword, http.StatusNoContent)
		b.is("corp:Ada", "corp:ops")
	}
	b.types("bob", userPassword, http.StatusNoContent)
	b.is("corp:bob", prefixed("corp:", crowdedGroups)...)

	b = s.browser(t, s.plain, asReader+byAlias+`groups: {baseDN: "cn=groups,cn=test", filter: "(&(cn=ops)(description={username}))"}, `)
	b.types("a1", userPassword, http.StatusNoContent)
	b.is("corp:Ada", "corp:ops")

	b = s.browser(t, s.plain, `users: {baseDN: "cn=people,cn=test", nameAttribute: CN}, `)
	b.types("ada (ops)", userPassword, http.StatusNoContent)
	b.is("corp:Ada (Ops)")
}

func (s *slapd) testRefusals(t *testing.T) {
	b := s.browser(t, s.plain, asReader+byAlias+withGroups)
	wrong := b.types("ada", "wrong", http.StatusUnauthorized)
	b.types("ada", "", http.StatusUnauthorized)
	// The last is a password in the wrong field, which must stay out of the log.
	for _, typed := range []string{"", "nobody", "ad*", "ada)(uid=ada", `\61da`, "{dn}", "bob\x00x", "shared", "m", "t", userPassword} {
		equal(t, "the answer", b.types(typed, userPassword, http.StatusUnauthorized).body, wrong.body)
	}
	for _, cause := range []string{"Invalid Credentials", "is empty", "no entry", "more than one entry", "Kubernetes' own", "has 2 values of uid"} {
		b.logged(cause)
	}
	for _, body := range []string{"", "username=ada", `{"username": 1}`, fmt.Sprintf(`{"username": "%*s"}`, maxCredentials, "ada")} {
		equal(t, "the status", b.do(http.MethodPost, b.URL+"/auth/corp/password", "application/json", body).status, http.StatusBadRequest)
	}
	equal(t, "the status of login", b.login("corp", "").status, http.StatusNotFound)
}

func (s *slapd) testNameLimit(t *testing.T) {
	b := s.browser(t, s.plain, byUID)
	for range addressBurst + 1 {
		b.types("ada", userPassword, http.StatusNoContent)
	}
	// One that does not exist is limited alike, or the limit would tell them apart.
	for _, spellings := range [][]string{{"ada", "ADA", " ada", "ａｄａ", "a\u00adda"}, {"eve", "EVE", " eve", "ｅｖｅ", "e\u00adve"}} {
		for _, typed := range spellings {
			b.types(typed, "wrong", http.StatusUnauthorized)
		}
		equal(t, "Retry-After", b.types(spellings[0], userPassword, http.StatusTooManyRequests).header.Get("Retry-After"), "60")
	}
	b.types("bob", userPassword, http.StatusNoContent)
	b.skip(nameInterval - time.Millisecond)
	equal(t, "Retry-After", b.types("ada", userPassword, http.StatusTooManyRequests).header.Get("Retry-After"), "1")
	b.skip(time.Millisecond)
	b.types("ada", userPassword, http.StatusNoContent)
	// Signing in does not give a guesser a new burst.
	b.types("ada", "wrong", http.StatusUnauthorized)
	b.types("ada", "wrong", http.StatusTooManyRequests)
}

func (s *slapd) testEntryLimit(t *testing.T) {
	b := s.browser(t, s.plain, byAlias)
	for _, alias := range []string{"a1", "a2", "a3", "a4", "a5"} {
		b.types(alias, "wrong", http.StatusUnauthorized)
	}
	b.types("a6", userPassword, http.StatusTooManyRequests)
}

func (s *slapd) testParallelGuesses(t *testing.T) {
	b := s.browser(t, s.plain, byUID)
	var mu sync.Mutex
	var guesses sync.WaitGroup
	statuses := map[int]int{}
	for _, guess := range numbered("guess-%d", 25) {
		guesses.Go(func() {
			answer, _ := b.tryTyping("ada", guess)
			mu.Lock()
			defer mu.Unlock()
			statuses[answer.status]++
		})
	}
	guesses.Wait()
	equal(t, "the statuses", fmt.Sprint(statuses), "map[401:5 429:20]")
}

func (s *slapd) testAddressLimit(t *testing.T) {
	for proxies, ofAnother := range map[string]int{"": http.StatusTooManyRequests, "trustedProxies: [127.0.0.0/8]": http.StatusNoContent} {
		b := s.browser(t, s.plain, byUID, proxies)
		for i := range addressBurst {
			b.header.Set("X-Forwarded-For", fmt.Sprintf("192.0.2.%d, 2001:db8::%[1]d", i))
			b.types(fmt.Sprint("user-", i/2), "wrong", http.StatusUnauthorized)
		}
		equal(t, "Retry-After", b.types("ada", userPassword, http.StatusTooManyRequests).header.Get("Retry-After"), "10")
		b.header.Set("X-Forwarded-For", "2001:db8:1::1")
		b.types("ada", userPassword, ofAnother)
	}
}

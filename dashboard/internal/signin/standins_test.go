package signin

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"golang.org/x/oauth2"
)

// grantServer keeps the rules of the code grant: a registered callback, a code that works once, the client's secret, and PKCE.
type grantServer struct {
	*httptest.Server
	routes *http.ServeMux

	// mu is held during each request.
	mu sync.Mutex
	// refusal is the error with which an authorization is answered, and broken is a path that answers 503.
	refusal, broken string
	public          bool
	// codes and tokens lead to the query of their authorization.
	codes, tokens map[string]url.Values
}

func newGrantServer(d *dashboard, authorizePath string, scopes ...string) *grantServer {
	g := &grantServer{routes: http.NewServeMux(), codes: map[string]url.Values{}, tokens: map[string]url.Values{}}
	g.Server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.mu.Lock()
		defer g.mu.Unlock()
		if r.URL.Path == g.broken {
			http.Error(w, "down, and repeating "+r.Header.Get("Authorization"), http.StatusServiceUnavailable)
			return
		}
		g.routes.ServeHTTP(w, r)
	}))
	d.files["ca.pem"] = certificateOf(g.Server)
	d.t.Cleanup(func() {
		g.Close()
		d.neverLogged(slices.Collect(maps.Keys(g.tokens))...)
	})
	g.routes.HandleFunc("GET "+authorizePath, func(w http.ResponseWriter, r *http.Request) {
		asked := r.URL.Query()
		if asked.Get("client_id") != clientID || !strings.HasPrefix(asked.Get("redirect_uri"), d.URL+"/auth/") ||
			asked.Get("response_type") != "code" || asked.Get("code_challenge_method") != "S256" {
			http.Error(w, "bad request: "+asked.Encode(), http.StatusBadRequest)
			return
		}
		answer := url.Values{"state": {asked.Get("state")}}
		switch {
		case slices.ContainsFunc(strings.Fields(asked.Get("scope")), func(scope string) bool { return !slices.Contains(scopes, scope) }):
			answer.Set("error", "invalid_scope")
		case g.refusal != "":
			answer.Set("error", g.refusal)
		default:
			answer.Set("code", rand.Text())
			g.codes[answer.Get("code")] = asked
		}
		http.Redirect(w, r, asked.Get("redirect_uri")+"?"+answer.Encode(), http.StatusFound)
	})
	return g
}

func (g *grantServer) change(edit func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	edit()
}

// redeem returns a token, or an error of RFC 6749.
func (g *grantServer) redeem(r *http.Request) (token, fault string) {
	id, secret, _ := r.BasicAuth()
	if cmp.Or(id, r.PostFormValue("client_id")) != clientID || !g.public && cmp.Or(secret, r.PostFormValue("client_secret")) != clientSecret {
		return "", "invalid_client"
	}
	asked, found := g.codes[r.PostFormValue("code")]
	delete(g.codes, r.PostFormValue("code"))
	if !found || r.PostFormValue("grant_type") != "authorization_code" || r.PostFormValue("redirect_uri") != asked.Get("redirect_uri") ||
		oauth2.S256ChallengeFromVerifier(r.PostFormValue("code_verifier")) != asked.Get("code_challenge") {
		return "", "invalid_grant"
	}
	token = rand.Text()
	g.tokens[token] = asked
	return token, ""
}

func (g *grantServer) serveTokens(path string, idToken func(asked url.Values) string) {
	g.routes.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		token, fault := g.redeem(r)
		if fault != "" {
			writeJSON(w, http.StatusBadRequest, claims{"error": fault, "error_description": "got " + r.PostForm.Encode()})
			return
		}
		writeJSON(w, http.StatusOK, claims{"access_token": token, "token_type": "Bearer", "id_token": idToken(g.tokens[token])})
	})
}

// protect serves a path to tokens with a scope, or to all tokens if that is empty.
func (g *grantServer) protect(path, scope string, serve func(http.ResponseWriter, *http.Request) any) {
	g.routes.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
		switch asked, found := g.tokens[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]; {
		case !found:
			w.WriteHeader(http.StatusUnauthorized)
		case r.UserAgent() == "", scope != "" && !slices.Contains(strings.Fields(asked.Get("scope")), scope):
			w.WriteHeader(http.StatusForbidden)
		default:
			writeJSON(w, http.StatusOK, serve(w, r))
		}
	})
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value)
}

// startGitHub is an Enterprise Server. Its token endpoint answers a form, with 200 even for an error.
func startGitHub(d *dashboard, login string, organizations, teams []string) *grantServer {
	g := newGrantServer(d, "/login/oauth/authorize", "read:org")
	g.routes.HandleFunc("POST /login/oauth/access_token", func(w http.ResponseWriter, r *http.Request) {
		token, fault := g.redeem(r)
		answer := url.Values{"access_token": {token}, "token_type": {"bearer"}}
		if fault != "" {
			answer = url.Values{"error": {map[string]string{"invalid_client": "incorrect_client_credentials", "invalid_grant": "bad_verification_code"}[fault]}}
		}
		w.Header().Set("Content-Type", "application/x-www-form-urlencoded")
		fmt.Fprint(w, answer.Encode())
	})
	g.protect("/api/v3/user", "", func(http.ResponseWriter, *http.Request) any { return claims{"login": login, "name": "Someone Else"} })
	list := func(path string, all []string, entry func(string) claims) {
		g.protect(path, "read:org", func(w http.ResponseWriter, r *http.Request) any {
			size, _ := strconv.Atoi(r.FormValue("per_page"))
			number, _ := strconv.Atoi(r.FormValue("page"))
			size, number = min(cmp.Or(size, 30), 100), cmp.Or(number, 1)
			if number*size < len(all) {
				w.Header().Set("Link", fmt.Sprintf(`<%s%s?per_page=%d&page=%d>; rel="next"`, g.URL, path, size, number+1))
			}
			entries := []claims{}
			for _, name := range all[min((number-1)*size, len(all)):min(number*size, len(all))] {
				entries = append(entries, entry(name))
			}
			return entries
		})
	}
	list("/api/v3/user/orgs", organizations, func(name string) claims { return claims{"login": name} })
	list("/api/v3/user/teams", teams, func(name string) claims {
		organization, slug, _ := strings.Cut(name, "/")
		return claims{"name": "The " + slug, "slug": slug, "organization": claims{"login": organization}}
	})
	return g
}

// startGitLab is self-managed, under /git. Only userinfo has inherited groups.
func startGitLab(d *dashboard, username string, groups []string) *grantServer {
	g := newGrantServer(d, "/git/oauth/authorize", "openid")
	g.serveTokens("/git/oauth/token", func(url.Values) string { return "" })
	g.protect("/git/oauth/userinfo", "openid", func(http.ResponseWriter, *http.Request) any {
		return claims{"sub": "7", "name": "Someone Else", "nickname": username, "groups": groups}
	})
	return g
}

// issuer gives the answers that no real OIDC provider can be made to give.
type issuer struct {
	*grantServer
	// These are laid over valid documents. A nil value removes a claim.
	discovery, idToken, userinfo claims
	signer                       *ecdsa.PrivateKey
}

func newSigner(t testing.TB) *ecdsa.PrivateKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	return key
}

func (c claims) with(changes claims) claims {
	maps.Copy(c, changes)
	maps.DeleteFunc(c, func(_ string, value any) bool { return value == nil })
	return c
}

func startIssuer(d *dashboard) *issuer {
	i := &issuer{grantServer: newGrantServer(d, "/authorize", "openid", "email", "profile"), signer: newSigner(d.t)}
	i.routes.Handle("/keys", &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: i.signer.Public(), KeyID: "1", Algorithm: oidc.ES256}}})
	i.routes.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, claims{
			"issuer": i.URL, "authorization_endpoint": i.URL + "/authorize", "token_endpoint": i.URL + "/token", "jwks_uri": i.URL + "/keys",
			"userinfo_endpoint": i.URL + "/userinfo", "id_token_signing_alg_values_supported": []string{oidc.ES256},
		}.with(i.discovery))
	})
	i.serveTokens("/token", func(asked url.Values) string {
		payload, _ := json.Marshal(claims{
			"iss": i.URL, "aud": clientID, "sub": "7", "exp": time.Now().Add(time.Hour).Unix(), "nonce": asked.Get("nonce"),
			"email": "ada@example.com", "email_verified": true, "groups": []string{"ops"},
		}.with(i.idToken))
		return oidctest.SignIDToken(i.signer, "1", oidc.ES256, string(payload))
	})
	i.protect("/userinfo", "openid", func(http.ResponseWriter, *http.Request) any { return claims{"sub": "7"}.with(i.userinfo) })
	return i
}

// settings takes further fields, each after a comma.
func (i *issuer) settings(more string) string {
	return fmt.Sprintf("oidc: {issuer: %q, clientID: winch, clientSecretFile: client.secret, caFile: ca.pem%s}", i.URL, more)
}

// withIssuer returns a dashboard whose provider sso signs in ada@example.com of ops.
func withIssuer(t *testing.T) (*dashboard, *issuer) {
	d := newDashboard(t)
	i := startIssuer(d)
	return d.load("providers: [{name: sso, %s}]", i.settings("")), i
}

func (b *browser) isAda() {
	b.t.Helper()
	b.is("sso:ada@example.com", "sso:ops")
}

package signin

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"hash/crc32"
	"html"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/winchcd/winch/dashboard/internal/identity"
)

const (
	clientID     = "winch"
	clientSecret = "a-client-secret-that-no-log-shows"
)

type files map[string]string

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Fatalf("%s is %v, want %v", what, got, wanted)
	}
}

func writeFolder(t testing.TB, content files) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range content {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

func certificateOf(server *httptest.Server) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

// dashboard is sign-in at one address. Each load puts a new instance there, as a restart or another replica would.
type dashboard struct {
	*httptest.Server
	t       *testing.T
	files   files
	current atomic.Pointer[SignIn]
	skipped atomic.Int64

	mu  sync.Mutex
	log bytes.Buffer
}

func newDashboard(t *testing.T) *dashboard { return serveDashboard(t, httptest.NewTLSServer) }

func serveDashboard(t *testing.T, serve func(http.Handler) *httptest.Server) *dashboard {
	d := &dashboard{t: t, files: files{keyFile: rand.Text() + rand.Text(), "client.secret": clientSecret + "\n"}}
	d.Server = serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/whoami" {
			_ = json.NewEncoder(w).Encode(d.current.Load().User(r))
			return
		}
		d.current.Load().ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		d.Close()
		d.neverLogged(clientSecret, d.files[keyFile])
		if t.Failed() {
			t.Log(d.logs())
		}
	})
	return d
}

// load takes sign-in.yaml without its url.
func (d *dashboard) load(format string, args ...any) *dashboard {
	d.t.Helper()
	content := maps.Clone(d.files)
	content[configFile] = "url: " + d.URL + "\n" + fmt.Sprintf(format, args...)
	s, err := New(d.t.Context(), Options{Dir: writeFolder(d.t, content)}, slog.New(slog.NewTextHandler(d, nil)))
	must(d.t, err)
	// The clock stands still, so that a slow machine changes no count.
	start := time.Now()
	s.now = func() time.Time { return start.Add(time.Duration(d.skipped.Load())) }
	// With the random seed, two names would share a slot in a rare run.
	s.limits.names.hash = func(key string) uint64 { return uint64(crc32.ChecksumIEEE([]byte(key))) }
	d.current.Store(s)
	return d
}

func (d *dashboard) skip(time time.Duration) { d.skipped.Add(int64(time)) }

func (d *dashboard) Write(line []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.log.Write(line)
}

func (d *dashboard) logs() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.log.String()
}

func (d *dashboard) logged(part string) {
	d.t.Helper()
	if !strings.Contains(d.logs(), part) {
		d.t.Fatalf("the log lacks %q", part)
	}
}

func (d *dashboard) neverLogged(secrets ...string) {
	d.t.Helper()
	for _, secret := range secrets {
		if strings.Contains(d.logs(), secret) {
			d.t.Errorf("the log shows %q", secret)
		}
	}
}

// browser follows no redirect by itself, so it goes only where a test sends it.
type browser struct {
	*dashboard
	client *http.Client
	header http.Header
}

type page struct {
	status   int
	header   http.Header
	body     string
	location string
	cookies  []*http.Cookie
}

func (d *dashboard) browser() *browser {
	jar, err := cookiejar.New(nil)
	must(d.t, err)
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	d.t.Cleanup(transport.CloseIdleConnections)
	return &browser{dashboard: d, header: http.Header{}, client: &http.Client{
		Jar: jar, Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

func (b *browser) try(method, address, contentType, body string) (page, error) {
	request, err := http.NewRequestWithContext(b.t.Context(), method, address, strings.NewReader(body))
	if err != nil {
		return page{}, err
	}
	request.Header = b.header.Clone()
	request.Header.Set("Content-Type", contentType)
	response, err := b.client.Do(request)
	if err != nil {
		return page{}, err
	}
	defer response.Body.Close()
	read, err := io.ReadAll(response.Body)
	return page{response.StatusCode, response.Header, string(read), response.Header.Get("Location"), response.Cookies()}, err
}

func (b *browser) do(method, address, contentType, body string) page {
	b.t.Helper()
	answer, err := b.try(method, address, contentType, body)
	must(b.t, err)
	return answer
}

func (b *browser) get(address string) page {
	b.t.Helper()
	return b.do(http.MethodGet, address, "", "")
}

func (b *browser) post(address string, form url.Values) page {
	b.t.Helper()
	return b.do(http.MethodPost, address, "application/x-www-form-urlencoded", form.Encode())
}

var hiddenInput = regexp.MustCompile(`<input type="hidden" name="([^"]+)" value="([^"]*)"`)

func (p page) form() url.Values {
	form := url.Values{}
	for _, input := range hiddenInput.FindAllStringSubmatch(p.body, -1) {
		form.Set(input[1], html.UnescapeString(input[2]))
	}
	return form
}

func (b *browser) login(provider, next string) page {
	b.t.Helper()
	return b.get(b.URL + "/auth/" + provider + "/login?next=" + url.QueryEscape(next))
}

// authorize returns the callback to which an OAuth provider that asks no questions sends the browser.
func (b *browser) authorize(provider, next string) string {
	b.t.Helper()
	start := b.login(provider, next)
	if !strings.HasPrefix(start.location, "http") {
		b.t.Fatalf("login answered %d and went to %q", start.status, start.location)
	}
	answer := b.get(start.location)
	if !strings.HasPrefix(answer.location, b.URL+"/auth/"+provider+"/callback?") {
		b.t.Fatalf("the provider answered %d, %q: %s", answer.status, answer.location, answer.body)
	}
	return answer.location
}

func (b *browser) signIn(provider string) page {
	b.t.Helper()
	return b.get(b.authorize(provider, "/apps"))
}

func (b *browser) user() *identity.User {
	b.t.Helper()
	var user *identity.User
	must(b.t, json.Unmarshal([]byte(b.get(b.URL+"/whoami").body), &user))
	return user
}

func (b *browser) is(name string, groups ...string) {
	b.t.Helper()
	if user := b.user(); user == nil || user.Name != name || !slices.Equal(user.Groups, slices.Sorted(slices.Values(groups))) {
		b.t.Fatalf("the user is %+v, want %s in %q", user, name, groups)
	}
}

func (b *browser) isNobody() {
	b.t.Helper()
	if user := b.user(); user != nil {
		b.t.Fatalf("%+v is signed in", user)
	}
}

func (b *browser) failed(answer page, wanted code, cause string) {
	b.t.Helper()
	equal(b.t, "the destination", answer.location, "/?sign-in-error="+string(wanted))
	b.logged(cause)
	b.isNobody()
}

// holding returns a browser that sends just these cookies.
func (d *dashboard) holding(cookies ...*http.Cookie) *browser {
	b := d.browser()
	for _, cookie := range cookies {
		b.header.Add("Cookie", cookie.Name+"="+cookie.Value)
	}
	return b
}

func (b *browser) cookies() []*http.Cookie {
	site, err := url.Parse(b.URL)
	must(b.t, err)
	return b.client.Jar.Cookies(site)
}

func numbered(format string, count int) []string {
	var names []string
	for i := range count {
		names = append(names, fmt.Sprintf(format, i))
	}
	return names
}

func prefixed(prefix string, names []string) []string {
	var all []string
	for _, name := range names {
		all = append(all, prefix+name)
	}
	return all
}

package pulls

import (
	"cmp"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const goodToken = "s3cr3t-token"

type object = map[string]any

type fakeRequest struct {
	number int
	// state is in GitLab's words.
	state  string
	labels []string
}

// fakeHost stands in for both GitHub Enterprise Server and GitLab, with the private repository acme/shop.
type fakeHost struct {
	*httptest.Server
	// appKey is that of App 12, whose installation 34 is acme's.
	appKey *rsa.PublicKey

	mu        sync.Mutex
	stored    []*fakeRequest
	requests  int
	intercept func(http.ResponseWriter, *http.Request) bool
}

func newFakeHost(t *testing.T, open int) *fakeHost {
	return startFakeHost(t, open, (*httptest.Server).Start)
}

func startFakeHost(t *testing.T, open int, start func(*httptest.Server)) *fakeHost {
	f, mux := &fakeHost{}, http.NewServeMux()
	for range open {
		f.add("opened")
	}
	mux.HandleFunc("GET /api/v3/repos/acme/shop/pulls", f.private(f.gitHub))
	mux.HandleFunc("GET /api/v4/projects/acme%2Fshop/merge_requests", f.private(f.gitLab))
	mux.HandleFunc("GET /api/v3/orgs/acme/installation", f.asApp(object{"id": 34}))
	mux.HandleFunc("POST /api/v3/app/installations/34/access_tokens", f.asApp(object{"token": goodToken, "expires_at": time.Now().Add(time.Hour)}))
	mux.HandleFunc("/", notFound)
	f.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.requests++; f.intercept == nil || !f.intercept(w, r) {
			mux.ServeHTTP(w, r)
		}
	}))
	f.Config.ErrorLog = log.New(io.Discard, "", 0)
	start(f.Server)
	t.Cleanup(f.Close)
	return f
}

func (f *fakeHost) add(state string, labels ...string) {
	f.stored = append(f.stored, &fakeRequest{len(f.stored) + 1, state, labels})
}

// counted returns the number of requests since it was last called.
func (f *fakeHost) counted() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	count := f.requests
	f.requests = 0
	return count
}

// generator returns the field of a host, with further fields in it.
func (f *fakeHost) generator(host string, more ...string) string {
	place := map[string]string{"github": "owner: acme, repo: shop", "gitlab": "project: acme/shop", "gitea": "owner: acme, repo: shop"}[host]
	return fmt.Sprintf("%s: {%s}", host, strings.Join(append(more, place, fmt.Sprintf("api: %q", f.URL+"/")), ", "))
}

// answer has one page answered otherwise, or with page "" every request.
func (f *fakeHost) answer(page string, code int, body string, header ...string) {
	f.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		if page != "" && r.FormValue("page") != page {
			return false
		}
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(code)
		fmt.Fprint(w, body)
		return true
	}
}

func reply(w http.ResponseWriter, code int, body any) {
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body)
}

func notFound(w http.ResponseWriter, _ *http.Request) {
	reply(w, http.StatusNotFound, object{"message": "Not Found"})
}

func (f *fakeHost) private(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch token := r.Header.Get("Authorization"); token {
		case "":
			notFound(w, r)
		case "Bearer " + goodToken:
			next(w, r)
		default:
			reply(w, http.StatusUnauthorized, object{"message": "Bad credentials: " + token})
		}
	}
}

func (f *fakeHost) asApp(body object) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, err := jwt.Parse(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), func(*jwt.Token) (any, error) { return f.appKey, nil },
			jwt.WithIssuer("12"), jwt.WithValidMethods([]string{"RS256"}), jwt.WithExpirationRequired())
		if err != nil {
			reply(w, http.StatusUnauthorized, object{"message": err.Error()})
			return
		}
		reply(w, http.StatusOK, body)
	}
}

func (f *fakeHost) gitHub(w http.ResponseWriter, r *http.Request) {
	listed := []object{}
	for _, s := range f.stored {
		state := map[bool]string{true: "open", false: "closed"}[s.state == "opened"]
		if wanted := cmp.Or(r.FormValue("state"), "open"); wanted != "all" && wanted != state {
			continue
		}
		labels := []object{}
		for _, name := range s.labels {
			labels = append(labels, object{"id": 1, "name": name})
		}
		listed = append(listed, object{
			"id": 9000 + s.number, "number": s.number, "state": state, "title": "A change", "user": object{"login": "ana"}, "labels": labels,
			"head": object{"label": "acme:work", "ref": "work", "sha": "1234"}, "base": object{"ref": "main", "sha": "5678"},
		})
	}
	page(w, r, listed, r.FormValue("direction"), 30)
}

func (f *fakeHost) gitLab(w http.ResponseWriter, r *http.Request) {
	listed := []object{}
	wanted := strings.FieldsFunc(r.FormValue("labels"), func(r rune) bool { return r == ',' })
	for _, s := range f.stored {
		if state := cmp.Or(r.FormValue("state"), "all"); (state != "all" && state != s.state) ||
			slices.ContainsFunc(wanted, func(name string) bool { return !slices.Contains(s.labels, name) }) {
			continue
		}
		listed = append(listed, object{
			"id": 9000 + s.number, "iid": s.number, "state": s.state, "title": "A change", "author": object{"username": "ana", "name": "Ana"},
			"labels": s.labels, "source_branch": "work", "target_branch": "main", "sha": "1234",
		})
	}
	w.Header().Set("X-Total", strconv.Itoa(len(listed)))
	page(w, r, listed, r.FormValue("sort"), 20)
}

func page(w http.ResponseWriter, r *http.Request, listed []object, order string, defaultSize int) {
	if order != "asc" {
		slices.Reverse(listed)
	}
	size, _ := strconv.Atoi(r.FormValue("per_page"))
	number, _ := strconv.Atoi(r.FormValue("page"))
	size, number = min(cmp.Or(size, defaultSize), 100), max(number, 1)
	if listed = listed[min((number-1)*size, len(listed)):]; len(listed) > size {
		listed = listed[:size]
		w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?page=%d>; rel="next"`, r.Host, r.URL.EscapedPath(), number+1))
	}
	reply(w, http.StatusOK, listed)
}

package main

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"connectrpc.com/connect"

	pb "github.com/winchcd/winch/dashboard/api/v1"
	"github.com/winchcd/winch/dashboard/internal/access"
)

type answer struct {
	status int
	header http.Header
	body   string
}

func (f *fixture) http(method, path, body string, headers ...string) answer {
	f.Helper()
	request, err := http.NewRequestWithContext(f.Context(), method, shared.url+path, strings.NewReader(body))
	f.Must(err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	response, err := http.DefaultClient.Do(request)
	f.Must(err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	f.Must(err)
	return answer{response.StatusCode, response.Header, string(content)}
}

type doer func(*http.Request) (*http.Response, error)

func (d doer) Do(request *http.Request) (*http.Response, error) { return d(request) }

func TestScriptsUseJSONOrGRPC(t *testing.T) {
	f := newFixture(t)
	viewer := f.account("viewer", "viewer", access.TokenAudience)
	f.kustomization("shop")
	f.lists(viewer, "shop")
	body := f.http(http.MethodPost, pb.DashboardServiceListApplicationsProcedure, "{}", "Content-Type: application/json", "Authorization: Bearer "+viewer.token).body
	f.Equal("whether the JSON has the application", strings.Contains(strings.ReplaceAll(body, " ", ""), `"name":"shop"`), true)

	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	defer transport.CloseIdleConnections()
	grpc := pb.NewDashboardServiceClient(doer(func(request *http.Request) (*http.Response, error) {
		request.Header.Set("Authorization", "Bearer "+viewer.token)
		return transport.RoundTrip(request)
	}), shared.url, connect.WithGRPC())
	snapshot, err := first(grpc.WatchApplications(t.Context(), &pb.WatchApplicationsRequest{}))
	f.Must(err)
	f.Equal("the name over gRPC", snapshot.Changed[0].Ref.Name, "shop")

	_, err = f.account("elsewhere", "viewer", "another-service").ListApplications(t.Context(), &pb.ListApplicationsRequest{})
	f.refused(err, connect.CodeUnauthenticated, "sign in")
}

func TestAnotherOriginCanNeitherCallNorFrameIt(t *testing.T) {
	f := newFixture(t)
	const asJSON = "Content-Type: application/json"
	call := pb.DashboardServiceGetSessionProcedure
	for _, c := range []struct {
		method, path string
		headers      []string
		status       int
	}{
		{http.MethodPost, call, []string{asJSON, "Sec-Fetch-Site: same-origin"}, http.StatusOK},
		{http.MethodPost, call, []string{asJSON, "Sec-Fetch-Site: same-site"}, http.StatusForbidden},
		{http.MethodPost, call, []string{asJSON, "Origin: https://other.invalid"}, http.StatusForbidden},
		{http.MethodPost, call, []string{"Content-Type: text/plain"}, http.StatusUnsupportedMediaType},
		{http.MethodGet, pb.DashboardServiceSyncProcedure + "?encoding=json&message={}", nil, http.StatusMethodNotAllowed},
		{http.MethodPost, "/auth/logout", []string{"Sec-Fetch-Site: cross-site"}, http.StatusForbidden},
		{http.MethodPost, "/auth/sso/password", []string{asJSON, "Sec-Fetch-Site: cross-site"}, http.StatusForbidden},
		{http.MethodGet, "/kustomization/shop/web", nil, http.StatusOK},
		{http.MethodGet, "/assets/absent.js", nil, http.StatusNotFound},
	} {
		response := f.http(c.method, c.path, "{}", c.headers...)
		policy := response.header.Get("Content-Security-Policy")
		if response.status != c.status || !f.ContainsAll(policy, []string{"default-src 'none'", "frame-ancestors 'none'"}) ||
			strings.Contains(policy, "unsafe") || response.header.Get("Access-Control-Allow-Origin") != "" {
			t.Errorf("%s %s with %q: got %d and %v, want %d", c.method, c.path, c.headers, response.status, response.header, c.status)
		}
	}
}

func TestItIsNeverOpen(t *testing.T) {
	t.Parallel()
	for _, signIn := range []string{"", `{url: "http://127.0.0.1:8080", providers: []}`} {
		s, err := startServer(t.Context(), signIn)
		if err == nil {
			s.Kill()
		}
		if err == nil || !strings.Contains(err.Error(), "sign-in.yaml") {
			t.Errorf("with %q: got %v, want a refusal to start", signIn, err)
		}
	}
}

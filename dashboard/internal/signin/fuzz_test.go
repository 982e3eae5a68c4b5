package signin

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
)

func FuzzNextLeadsOnlyToAPageOfThisSite(f *testing.F) {
	for _, next := range []string{
		"/apps/a?tab=diff#top", "/apps/é", "", "https://example.com", "//example.com", `/\example.com`, "/\t/example.com", "/.//example.com",
		"/a/..//example.com", "/%2Fexample.com", "/\r\nSet-Cookie: a=b", "/a/../auth/sso/login", "/a#/../auth/sso/login",
	} {
		f.Add(next)
	}
	// A browser reads \ as /, and skips tabs and line ends.
	asBrowser := strings.NewReplacer(`\`, "/", "\t", "", "\r", "", "\n", "")
	route := regexp.MustCompile(`^/auth/\w`)
	f.Fuzz(func(t *testing.T, next string) {
		// Redirect cleans the path once more, so its header is what counts.
		answer := httptest.NewRecorder()
		http.Redirect(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/auth/sso/callback", nil), localPath(next), http.StatusSeeOther)
		location := answer.Header().Get("Location")
		if asBrowser.Replace(location) != location || !strings.HasPrefix(location, "/") || strings.HasPrefix(location, "//") {
			t.Errorf("%q leads to %q, which may be another site", next, location)
		}
		if route.MatchString(location) {
			t.Errorf("%q leads to %q, which is part of signing in", next, location)
		}
	})
}

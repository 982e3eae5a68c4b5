package site

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/winchcd/winch/dashboard/internal/service"
)

func TestAClientThatStallsIsLetGo(t *testing.T) {
	patience = 50 * time.Millisecond
	ended := make(chan error, 1)
	server := httptest.NewServer(withDeadlines(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		var err error
		for err == nil {
			_, err = w.Write(make([]byte, 1<<20))
		}
		ended <- err
	})))
	defer server.Close()
	post := func(body io.Reader, want int) io.Closer {
		t.Helper()
		response, err := server.Client().Post(server.URL, "text/plain", body)
		if err != nil || response.StatusCode != want {
			t.Fatalf("got %v and %v, want %d", response, err, want)
		}
		return response.Body
	}
	unfinished, sender := io.Pipe()
	defer sender.Close()
	defer post(io.MultiReader(strings.NewReader("a"), unfinished), http.StatusRequestTimeout).Close()
	defer post(nil, http.StatusOK).Close()
	if err := <-ended; !strings.Contains(err.Error(), "timeout") {
		t.Errorf("a write to a client that does not read ended with %v", err)
	}

	recorder := httptest.NewRecorder()
	server.Config.Handler.ServeHTTP(recorder, httptest.NewRequest(http.MethodPost, "/", strings.NewReader(strings.Repeat("a", service.LargestRequest+1))))
	if recorder.Code != http.StatusRequestEntityTooLarge {
		t.Errorf("a large request got %d", recorder.Code)
	}
}

package site

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/winchcd/winch/dashboard/internal/service"
)

// patience is how long a client may take to send its request, or to take one write. Tests shorten it.
var patience = 20 * time.Second

// withDeadlines keeps a client that stalls from holding memory or a stream. The server's own timeouts would end every stream.
// A writer with no deadlines has no connection to hold, so their errors are dropped.
func withDeadlines(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		_ = control.SetReadDeadline(time.Now().Add(patience))
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, service.LargestRequest))
		if _, large := errors.AsType[*http.MaxBytesError](err); large {
			http.Error(w, "The request is too large.", http.StatusRequestEntityTooLarge)
			return
		} else if err != nil {
			http.Error(w, "The request did not arrive whole.", http.StatusRequestTimeout)
			return
		}
		_ = control.SetReadDeadline(time.Time{})
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(timedWriter{w, control}, r)
	})
}

type timedWriter struct {
	http.ResponseWriter
	control *http.ResponseController
}

func (w timedWriter) timed() (end func()) {
	_ = w.control.SetWriteDeadline(time.Now().Add(patience))
	return func() { _ = w.control.SetWriteDeadline(time.Time{}) }
}

func (w timedWriter) Write(content []byte) (int, error) {
	defer w.timed()()
	return w.ResponseWriter.Write(content)
}

// Flush leaves its error to the next Write.
func (w timedWriter) Flush() {
	defer w.timed()()
	_ = w.control.Flush()
}

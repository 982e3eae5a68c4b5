//go:build e2e

package limits

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/e2e/stack"
)

// sendPush sends a signed body of size bytes, and returns the answer.
func (w *world) sendPush(url string, size int, declared bool, wantStatus int) string {
	w.Helper()
	const head, tail = `{"ref":"refs/heads/main","padding":"`, `"}`
	body := func() io.Reader {
		return io.MultiReader(strings.NewReader(head), io.LimitReader(endless('x'), int64(size-len(head)-len(tail))), strings.NewReader(tail))
	}
	mac := hmac.New(sha256.New, []byte(stack.WebhookToken))
	_, err := io.Copy(mac, body())
	w.must(err)
	request, err := http.NewRequestWithContext(w.Context(), http.MethodPost, url, body())
	w.must(err)
	request.Header = http.Header{
		"Content-Type": {"application/json"}, "X-Github-Event": {"push"}, "X-Hub-Signature-256": {fmt.Sprintf("sha256=%x", mac.Sum(nil))},
	}
	if declared {
		request.ContentLength = int64(size)
		// A refusal could otherwise be lost to a failed write.
		request.Header.Set("Expect", "100-continue")
	}
	answer, err := stack.Call(http.DefaultClient, request, wantStatus)
	w.must(err)
	return answer
}

func TestTheSizeOfAWebhook(t *testing.T) {
	const limit = 25 << 20
	a := newWorld(t).newApp("hooked")
	a.start(a.commit("first"))
	url, err := a.stack.Receive(t.Context(), a.repo.Name)
	a.must(err)
	otherURL, err := a.stack.Receive(t.Context(), a.bystander.repo.Name)
	a.must(err)
	requestedAt := func() string {
		source := stack.GitRepository(a.repo, time.Hour)
		a.must(a.stack.Client.Get(t.Context(), client.ObjectKeyFromObject(source), source))
		return source.Annotations[meta.RequestedAtAnnotation]
	}

	for _, declared := range []bool{true, false} {
		below := fmt.Sprint("below, declared ", declared)
		commit := a.commit(below)
		a.sendPush(url, limit, declared, http.StatusOK)
		a.reaches(commit)
		before := requestedAt()

		a.commit("above")
		if answer := a.sendPush(url, limit+1, declared, http.StatusRequestEntityTooLarge); !strings.Contains(answer, "26214400 bytes (--receiver-max-body-size)") {
			t.Errorf("the answer is %q", answer)
		}
		commit = a.bystander.commit(below)
		a.must(stack.SendPush(t.Context(), otherURL, commit))
		a.bystander.reaches(commit)
		if after := requestedAt(); after != before {
			t.Errorf("the refused call asked for a fetch at %s", after)
		}
		a.holds(below)
	}
}

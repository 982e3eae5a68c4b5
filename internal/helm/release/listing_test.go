package release

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/winchcd/winch/internal/testenv"
)

// heldListing keeps the answer to the first list of Secrets from its asker.
type heldListing struct {
	*fixture
	answered, release chan struct{}

	mu        sync.Mutex
	selectors []string
}

func holdFirstListing(t *testing.T) *heldListing {
	h := &heldListing{fixture: newFixture(t), answered: make(chan struct{}), release: make(chan struct{})}
	h.useProxy().Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		h.mu.Lock()
		h.selectors = append(h.selectors, r.URL.Query().Get("labelSelector"))
		first := len(h.selectors) == 1
		h.mu.Unlock()
		if first {
			server.ServeHTTP(httptest.NewRecorder(), r)
			close(h.answered)
			select {
			case <-h.release:
			case <-r.Context().Done():
				return
			}
		}
		server.ServeHTTP(w, r)
	})
	return h
}

// ask lists a release's revisions in the background, and sends their numbers or the error.
func (h *heldListing) ask(ctx context.Context, user, name string) <-chan string {
	config := h.config
	config.User, config.Place.Name = user, name
	s, err := unwatchedStorage(config, h.client.cluster)
	h.must(err)
	answer := make(chan string, 1)
	go func() {
		all, err := s.list(ctx)
		var versions []int
		for _, e := range all {
			versions = append(versions, e.version)
		}
		if err != nil {
			answer <- err.Error()
		} else {
			answer <- fmt.Sprint(versions)
		}
	}()
	return answer
}

func (h *heldListing) awaitAskers(count int) {
	testenv.Eventually(h, func() error {
		listings.mu.Lock()
		defer listings.mu.Unlock()
		if waiting := listings.waiting[h.client.storage.shelf]; len(waiting) != 1 || waiting[0].askers != count {
			return errors.New("not all have asked")
		}
		return nil
	})
}

func (h *heldListing) storeAs(name string, version int) {
	env.MustApply(h, h.namespace, fmt.Sprintf(`{apiVersion: v1, kind: Secret,
  metadata: {name: sh.helm.release.v1.%s.v%d, labels: {owner: helm, name: %[1]s, version: "%[2]d"}}}`, name, version))
}

func TestReleasesShareAListThatBeginsAfterTheyAsk(t *testing.T) {
	h := holdFirstListing(t)
	first := h.ask(t.Context(), "", "a")
	<-h.answered
	h.storeAs("a", 1)
	h.storeAs("b", 2)
	h.storeAs("b", 3)
	leaving, leave := context.WithCancel(t.Context())
	gone := h.ask(leaving, "", "d")
	h.awaitAskers(1)
	a, b, c := h.ask(t.Context(), "", "a"), h.ask(t.Context(), "", "b"), h.ask(t.Context(), "", "c")
	h.awaitAskers(4)
	leave()
	h.equal(true, strings.HasSuffix(<-gone, "context canceled"))
	h.equal(true, strings.Contains(<-h.ask(t.Context(), "", "x),owner in (helm"), "cannot be a release's"))

	close(h.release)
	<-first
	h.equal([]string{"[1]", "[2 3]", "[]"}, []string{<-a, <-b, <-c})
	h.equal([]string{"owner=helm,name in (a)", "owner=helm,name in (a,b,c,d)"}, h.selectors)
}

func TestAListIsNotSharedBetweenIdentities(t *testing.T) {
	h := holdFirstListing(t)
	h.storeAs("a", 1)
	first := h.ask(t.Context(), "", "a")
	<-h.answered
	h.equal(true, strings.Contains(<-h.ask(t.Context(), "stranger", "a"), "forbidden"))
	close(h.release)
	h.equal("[1]", <-first)
}

func TestAListThatNobodyAwaitsHoldsUpNoOther(t *testing.T) {
	h := holdFirstListing(t)
	h.storeAs("b", 1)
	leaving, leave := context.WithCancel(t.Context())
	h.ask(leaving, "", "a")
	<-h.answered
	b := h.ask(t.Context(), "", "b")
	leave()
	h.equal("[1]", <-b)
}

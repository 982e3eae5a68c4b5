package release

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/metadata"

	"github.com/winchcd/winch/internal/cluster"
)

const (
	// mostNamesInAListing keeps a listing's URL short.
	mostNamesInAListing = 50
	// When requests follow each other, a pause between them lets more join the next. It is longer after a slow one.
	pausePerListing       = 3
	longestPauseInListing = time.Second
)

// listings lets the releases of one namespace share their requests. To answer a list by label, the API
// server may read every Secret of the namespace, so a list for each release costs the square of their number.
var listings = listingQueues{waiting: map[shelf][]*listing{}}

// shelf is a namespace's Secrets as one identity sees them.
type shelf struct {
	cluster         *cluster.Cluster
	user, namespace string
}

type listingQueues struct {
	mu sync.Mutex
	// waiting has a key while a request is under way, and holds the listings that are not sent yet.
	waiting map[shelf][]*listing
}

// listing is one request. It is sent after all its askers have joined, so none is given an answer older than its question.
type listing struct {
	names  []string
	askers int
	ctx    context.Context //nolint:containedctx // It ends when the last asker leaves.
	cancel context.CancelFunc

	done  chan struct{}
	items []metav1.PartialObjectMetadata
	err   error
}

// list returns the metadata of a release's Secrets, among those of other releases. It may not be changed.
func (q *listingQueues) list(ctx context.Context, at shelf, client metadata.ResourceInterface, name string) ([]metav1.PartialObjectMetadata, error) {
	// One bad name must not fail, or widen, the others' request.
	if faults := validation.IsValidLabelValue(name); len(faults) > 0 {
		return nil, fmt.Errorf("the name %q cannot be a release's: %s", name, faults[0])
	}
	l := q.join(ctx, at, client, name)
	defer q.leave(l)
	select {
	case <-l.done:
		return l.items, l.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (q *listingQueues) join(ctx context.Context, at shelf, client metadata.ResourceInterface, name string) *listing {
	q.mu.Lock()
	defer q.mu.Unlock()
	waiting, underWay := q.waiting[at]
	if last := len(waiting) - 1; last < 0 || waiting[last].askers == 0 || len(waiting[last].names) == mostNamesInAListing {
		l := &listing{done: make(chan struct{})}
		l.ctx, l.cancel = context.WithCancel(context.WithoutCancel(ctx))
		waiting = append(waiting, l)
		q.waiting[at] = waiting
	}
	l := waiting[len(waiting)-1]
	l.names, l.askers = append(l.names, name), l.askers+1
	if !underWay {
		go q.send(at, client)
	}
	return l
}

func (q *listingQueues) leave(l *listing) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if l.askers--; l.askers == 0 {
		l.cancel()
	}
}

// send makes a shelf's requests one after another, until none waits.
func (q *listingQueues) send(at shelf, client metadata.ResourceInterface) {
	for l := q.next(at); l != nil; l = q.next(at) {
		slices.Sort(l.names)
		selector := fmt.Sprintf("owner=helm,name in (%s)", strings.Join(slices.Compact(l.names), ","))
		began := time.Now()
		found, err := client.List(l.ctx, metav1.ListOptions{LabelSelector: selector})
		if l.err = err; err == nil {
			l.items = found.Items
		}
		crowded := q.hasWaiting(at)
		if close(l.done); crowded {
			time.Sleep(min(pausePerListing*time.Since(began), longestPauseInListing))
		}
	}
}

func (q *listingQueues) hasWaiting(at shelf) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.waiting[at]) > 0
}

func (q *listingQueues) next(at shelf) *listing {
	q.mu.Lock()
	defer q.mu.Unlock()
	waiting := q.waiting[at]
	if len(waiting) == 0 {
		delete(q.waiting, at)
		return nil
	}
	q.waiting[at] = waiting[1:]
	return waiting[0]
}

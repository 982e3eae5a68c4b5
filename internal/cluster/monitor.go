package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
)

// ErrNoAnswerYet means that the first probe of a cluster is still under way.
var ErrNoAnswerYet = errors.New("it has not answered yet")

// Pace is how a cluster is probed.
type Pace struct {
	// Patience is how long after the first question anyone waits for the first answer.
	Patience time.Duration
	// Timeout bounds a probe.
	Timeout time.Duration
	// Interval lies between probes of a cluster that answers. Retry is the least that lies between any two.
	Interval, Retry time.Duration
}

// DefaultPace notices a silent cluster in about twenty seconds, and one that refuses connections in two.
var DefaultPace = Pace{Patience: 2 * time.Second, Timeout: 5 * time.Second, Interval: 10 * time.Second, Retry: time.Second}

// monitor probes one connection. While the cluster is down its requests fail at once, so that they hold no worker.
type monitor struct {
	pace     Pace
	confined bool
	// ctx ends when the last holder lets go.
	ctx   context.Context
	stop  context.CancelFunc
	start sync.Once
	// settled is closed once nobody is to wait for the first probe.
	settled chan struct{}
	// suspect hears of a request that failed, and answers counts those that did not.
	suspect chan struct{}
	answers atomic.Int64

	mu    sync.Mutex
	err   error
	wakes map[*func()]bool
	// up ends, with err as its cause, when the cluster goes down.
	up   context.Context
	down context.CancelCauseFunc
}

// Monitored describes a connection that Reachable can be asked about.
type Monitored struct {
	// Key is equal for those that may be shared.
	Key       any
	Configure func() (*rest.Config, error)
	Pace      Pace
	// Confined says that it has rights in some namespaces only.
	Confined bool
}

// Confined reports whether a watch must keep to one namespace.
func (c *Cluster) Confined() bool { return c.monitor != nil && c.monitor.confined }

// AcquireMonitored is Acquire for such a connection. Until release, wake is called whenever Reachable's answer changes. It must not block.
func (p *Pool) AcquireMonitored(remote Monitored, wake func()) (*Cluster, func(), error) {
	type monitored struct{ key any }
	m := &monitor{pace: remote.Pace, confined: remote.Confined, settled: make(chan struct{}), suspect: make(chan struct{}, 1), err: ErrNoAnswerYet, wakes: map[*func()]bool{}}
	m.ctx, m.stop = context.WithCancel(context.Background())
	m.up, m.down = context.WithCancelCause(context.Background())
	cluster, release, err := p.acquire(monitored{remote.Key}, "", m, remote.Configure)
	if err != nil {
		return nil, nil, err
	}
	m = cluster.monitor
	m.mu.Lock()
	defer m.mu.Unlock()
	m.wakes[&wake] = true
	return cluster, sync.OnceFunc(func() {
		m.mu.Lock()
		delete(m.wakes, &wake)
		m.mu.Unlock()
		release()
	}), nil
}

// Reachable returns why a monitored cluster cannot be used, or nil. The first call starts the probes.
func (c *Cluster) Reachable(ctx context.Context) error {
	m := c.monitor
	if m == nil {
		return nil
	}
	m.start.Do(func() { go m.run(c) })
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-m.settled:
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.err != nil {
		return fmt.Errorf("cluster %s cannot be reached: %w", c.Name, m.err)
	}
	return nil
}

func (m *monitor) run(c *Cluster) {
	settle := sync.OnceFunc(func() { close(m.settled) })
	defer settle()
	time.AfterFunc(m.pace.Patience, settle)
	// One lost probe does not end the syncs of a cluster that has been answering.
	forgiven := false
	for pause := m.pace.Retry; ; {
		before := m.answers.Load()
		err := m.probe(c)
		switch {
		case m.ctx.Err() != nil:
			return
		case err == nil || m.answers.Load() != before:
			forgiven, pause = true, m.pace.Interval
			m.record(nil)
		case forgiven:
			forgiven, pause = false, m.pace.Retry
		default:
			m.record(err)
			// A connection that swallows packets would otherwise be used again.
			utilnet.CloseIdleConnectionsFor(c.transport)
			pause = min(2*pause, m.pace.Interval)
		}
		settle()
		m.wait(m.pace.Retry, nil)
		m.wait(pause-m.pace.Retry, m.suspect)
	}
}

func (m *monitor) wait(longest time.Duration, sooner <-chan struct{}) {
	select {
	case <-m.ctx.Done():
	case <-time.After(longest):
	case <-sooner:
	}
}

type probeKey struct{}

// probe's error reads the same each time, and quotes nothing that the server said.
func (m *monitor) probe(c *Cluster) error {
	ctx, cancel := context.WithTimeout(context.WithValue(m.ctx, probeKey{}, true), m.pace.Timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.client.Get().AbsPath("/version").URL().String(), nil)
	if err != nil {
		return err
	}
	response, err := httpClient(c.transport, 0).Do(request)
	if err != nil {
		if ctx.Err() != nil {
			return fmt.Errorf("it did not answer in %s", m.pace.Timeout)
		}
		if failed, is := errors.AsType[*net.OpError](err); is {
			return failed.Err
		}
		if failed, is := errors.AsType[*url.Error](err); is {
			return failed.Err
		}
		return err
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 4<<10)
	switch {
	case response.StatusCode == http.StatusUnauthorized:
		return errors.New("it refuses the credentials (401)")
	case !isAnswer(response):
		return fmt.Errorf("it answered %d", response.StatusCode)
	}
	return nil
}

// isAnswer leaves out what a gateway says when nothing is behind it.
func isAnswer(response *http.Response) bool {
	return response.StatusCode != http.StatusUnauthorized && response.StatusCode < http.StatusInternalServerError
}

func (m *monitor) record(err error) {
	m.mu.Lock()
	if fmt.Sprint(err) == fmt.Sprint(m.err) {
		m.mu.Unlock()
		return
	}
	if m.err = err; err != nil {
		m.down(fmt.Errorf("the cluster cannot be reached: %w", err))
	} else if m.up.Err() != nil {
		m.up, m.down = context.WithCancelCause(context.Background())
	}
	wakes := make([]func(), 0, len(m.wakes))
	for wake := range m.wakes {
		wakes = append(wakes, *wake)
	}
	m.mu.Unlock()
	for _, wake := range wakes {
		wake()
	}
}

func (m *monitor) guard(next http.RoundTripper) http.RoundTripper { return guarded{m, next} }

// guarded ends requests, watches included, when the cluster goes down.
type guarded struct {
	*monitor
	next http.RoundTripper
}

func (g guarded) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Context().Value(probeKey{}) != nil {
		return g.next.RoundTrip(request)
	}
	g.mu.Lock()
	up := g.up
	g.mu.Unlock()
	if up.Err() != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, context.Cause(up)
	}
	ctx, cancel := context.WithCancelCause(request.Context())
	forget := context.AfterFunc(up, func() { cancel(context.Cause(up)) })
	done := func() {
		forget()
		cancel(nil)
	}
	response, err := g.next.RoundTrip(request.WithContext(ctx))
	if err == nil && isAnswer(response) {
		g.answers.Add(1)
	} else {
		select {
		case g.suspect <- struct{}{}:
		default:
		}
	}
	if err != nil {
		done()
		if up.Err() != nil {
			err = context.Cause(up)
		}
		return nil, err
	}
	response.Body = guardedBody{response.Body, done}
	return response, nil
}

// WrappedRoundTripper lets the pool close idle connections.
func (g guarded) WrappedRoundTripper() http.RoundTripper { return g.next }

type guardedBody struct {
	io.ReadCloser
	done func()
}

func (b guardedBody) Close() error {
	defer b.done()
	return b.ReadCloser.Close()
}

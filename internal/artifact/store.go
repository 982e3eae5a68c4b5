package artifact

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/spf13/pflag"

	"github.com/winchcd/winch/internal/bounds"
)

const (
	defaultRetries = 9
	defaultKeepFor = time.Minute
)

var errClosed = errors.New("the artifact store is closed")

// Options configure a Store. A zero limit means its default.
type Options struct {
	// Dir holds scratch files. The default is the system's temporary folder.
	Dir string
	// Retries is how often a failed download is tried again.
	Retries int
	// MaxSize limits an artifact's unpacked bytes.
	MaxSize int64
	// MaxFiles limits an artifact's files.
	MaxFiles int
	// KeepFor is how long an artifact that nobody holds is kept.
	KeepFor time.Duration
}

// BindFlags adds the options' flags.
func (o *Options) BindFlags(flags *pflag.FlagSet) {
	flags.IntVar(&o.Retries, "http-retry", defaultRetries, "How often a failed artifact download is tried again.")
	bounds.BindFlags(flags, &o.MaxSize, &o.MaxFiles)
}

func (o Options) withDefaults() Options {
	o.MaxSize = cmp.Or(o.MaxSize, bounds.Default.Size)
	o.MaxFiles = cmp.Or(o.MaxFiles, bounds.Default.Files)
	o.KeepFor = cmp.Or(o.KeepFor, defaultKeepFor)
	return o
}

func (o Options) tooLarge() error {
	return fmt.Errorf("larger than the limit of %d bytes unpacked (--max-source-size)", o.MaxSize)
}

// Store shares downloaded artifacts among the consumers in a process.
type Store struct {
	opts   Options
	client *http.Client

	mu     sync.Mutex
	slots  map[location]*slot
	closed bool
}

// location includes the URL because knowing a digest must not be enough to
// read another tenant's files.
type location struct{ url, digest string }

// slot is a download, in progress or done. Store.mu guards it.
type slot struct {
	done   chan struct{}
	cancel context.CancelFunc
	tree   *tree
	// err is the latest failure, which is final once done is closed.
	err     error
	holders int
	expiry  *time.Timer
}

// NewStore returns an empty store.
func NewStore(opts Options) (*Store, error) {
	if opts.Retries < 0 || opts.MaxSize < 0 || opts.MaxFiles < 0 {
		return nil, errors.New("--http-retry, --max-source-size and --max-source-files must not be negative")
	}
	if opts.Dir != "" {
		if err := os.MkdirAll(opts.Dir, 0o700); err != nil {
			return nil, fmt.Errorf("making the artifact folder: %w", err)
		}
	}
	// The digest is that of the bytes as served, so nothing may unzip them.
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext,
		DisableCompression: true, IdleConnTimeout: time.Minute,
	}
	return &Store{opts: opts.withDefaults(), client: &http.Client{Transport: transport}, slots: map[location]*slot{}}, nil
}

// Open returns the artifact that url serves, which must have the given digest.
// Callers share one download, which goes on for as long as any of them waits.
// The caller must release the artifact.
func (s *Store) Open(ctx context.Context, url, digest string) (*Artifact, error) {
	at := location{url, digest}
	sl, err := s.hold(at)
	if err != nil {
		return nil, err
	}
	select {
	case <-sl.done:
	case <-ctx.Done():
	}
	s.mu.Lock()
	t, err := sl.tree, sl.err
	s.mu.Unlock()
	if t != nil {
		return &Artifact{tree: t, digest: digest, release: func() { s.release(at, sl) }}, nil
	}
	s.release(at, sl)
	switch {
	case err == nil:
		err = ctx.Err()
	case ctx.Err() != nil:
		err = fmt.Errorf("%w, after: %w", ctx.Err(), err)
	}
	return nil, fmt.Errorf("artifact %s: %w", url, err)
}

// Close ends all downloads. Artifacts that are held stay readable until released.
func (s *Store) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for at, sl := range s.slots {
		sl.cancel()
		if sl.holders == 0 {
			s.drop(at, sl)
		}
	}
	s.client.CloseIdleConnections()
}

func (s *Store) hold(at location) (*slot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errClosed
	}
	sl := s.slots[at]
	if sl == nil {
		ctx, cancel := context.WithCancel(context.Background())
		sl = &slot{done: make(chan struct{}), cancel: cancel}
		s.slots[at] = sl
		go s.fill(ctx, at, sl)
	}
	if sl.expiry != nil {
		sl.expiry.Stop()
	}
	sl.holders++
	return sl, nil
}

func (s *Store) fill(ctx context.Context, at location, sl *slot) {
	t, err := s.fetch(ctx, at, func(err error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		sl.err = err
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	sl.tree, sl.err = t, err
	if err != nil || sl.holders == 0 {
		s.drop(at, sl)
	}
	close(sl.done)
}

func (s *Store) release(at location, sl *slot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if sl.holders--; sl.holders > 0 {
		return
	}
	if sl.tree == nil || s.closed {
		s.drop(at, sl)
		return
	}
	sl.expiry = time.AfterFunc(s.opts.KeepFor, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if sl.holders == 0 {
			s.drop(at, sl)
		}
	})
}

// drop needs s.mu. It may be called more than once for a slot.
func (s *Store) drop(at location, sl *slot) {
	sl.cancel()
	if s.slots[at] == sl {
		delete(s.slots, at)
	}
	if sl.tree != nil {
		sl.tree.content.Discard()
		sl.tree = nil
	}
}

package signature

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/sigstore/sigstore-go/pkg/tuf"
	"github.com/sigstore/sigstore-go/pkg/verify"
	"github.com/theupdateframework/go-tuf/v2/metadata"
	"github.com/theupdateframework/go-tuf/v2/metadata/config"
	"github.com/theupdateframework/go-tuf/v2/metadata/trustedmetadata"
	"github.com/theupdateframework/go-tuf/v2/metadata/updater"

	"github.com/winchcd/winch/internal/access"
)

// PublicMirror is the TUF repository of the public Sigstore.
const PublicMirror = tuf.DefaultMirror

const (
	// refreshAfter is the age at which a trust root is fetched again, when next needed.
	refreshAfter = time.Hour
	// retryAfter spares each signature a new attempt while the mirror is down and the old root still holds.
	retryAfter = time.Minute
	// refreshTimeout leaves a pass the time to go on with the old root.
	refreshTimeout = 10 * time.Second
	// copyLifetime is how long the copy of a route that nobody uses is kept.
	copyLifetime = 7 * 24 * time.Hour
)

// Mirror keeps in memory the trust root that a TUF repository publishes.
type Mirror struct {
	url         *url.URL
	initialRoot []byte
	connections access.Pool
	now         func() time.Time

	mu sync.Mutex
	// Each route has its own copy, so that one tenant's proxy can neither stall another nor feed it old metadata.
	copies map[access.RouteKey]*rootCopy
}

type rootCopy struct {
	// used is guarded by the Mirror's mutex, and all that follows by holding turn.
	used time.Time
	turn chan struct{}

	verifier     *verify.Verifier
	due, expires time.Time
	// tufRoot and version are the newest seen, which a later refresh must not go back on.
	tufRoot              []byte
	rootVersion, version int64
}

// NewMirror makes no request. initialRoot is a root.json of the repository, or nil for the public Sigstore's.
func NewMirror(address string, initialRoot []byte) (*Mirror, error) {
	parsed, err := url.Parse(address)
	if err != nil || !access.IsHTTP(parsed) || parsed.User != nil {
		return nil, errors.New("the mirror must be an http:// or https:// URL without credentials")
	}
	if initialRoot == nil {
		initialRoot = tuf.DefaultRoot()
	} else if _, err := trustedmetadata.New(initialRoot); err != nil {
		return nil, fmt.Errorf("the initial root is not a TUF root.json: %w", err)
	}
	return &Mirror{url: parsed, initialRoot: initialRoot, now: time.Now, copies: map[access.RouteKey]*rootCopy{}}, nil
}

// Trust returns the mirror's trust root. It is fetched by the route, and only once a signature needs it.
func (m *Mirror) Trust(route access.Route) Trust {
	route.TLS = route.TLS.WithoutClientCertificate()
	return Trust{
		fingerprint: fmt.Sprintf("%s %x", m.url, sha256.Sum256(m.initialRoot)),
		verifier: func(ctx context.Context) (*verify.Verifier, error) {
			verifier, err := m.current(ctx, route)
			if err != nil {
				return nil, fmt.Errorf("getting Sigstore's trust root from %s: %w", m.url, err)
			}
			return verifier, nil
		},
	}
}

func (m *Mirror) copyFor(route access.Route) *rootCopy {
	m.mu.Lock()
	defer m.mu.Unlock()
	key, now := route.Key(), m.now()
	if m.copies[key] == nil {
		maps.DeleteFunc(m.copies, func(_ access.RouteKey, c *rootCopy) bool { return now.Sub(c.used) > copyLifetime })
		m.copies[key] = &rootCopy{turn: make(chan struct{}, 1), tufRoot: m.initialRoot}
	}
	m.copies[key].used = now
	return m.copies[key]
}

func (m *Mirror) current(ctx context.Context, route access.Route) (*verify.Verifier, error) {
	held := m.copyFor(route)
	select {
	case held.turn <- struct{}{}:
		defer func() { <-held.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	valid := m.now().Before(held.expires)
	if valid && m.now().Before(held.due) {
		return held.verifier, nil
	}
	if valid {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, refreshTimeout)
		defer cancel()
	}
	switch err := m.refresh(ctx, route, held); {
	case err == nil:
		held.due = m.now().Add(refreshAfter)
	case valid:
		held.due = m.now().Add(retryAfter)
	default:
		return nil, err
	}
	return held.verifier, nil
}

func (m *Mirror) refresh(ctx context.Context, route access.Route, held *rootCopy) error {
	settings, err := config.New(m.url.String(), held.tufRoot)
	if err != nil {
		return err
	}
	// Even without a cache, the updater looks for metadata in this folder.
	settings.DisableLocalCache, settings.LocalMetadataDir = true, os.DevNull
	settings.Fetcher = fetcher{ctx: ctx, client: &http.Client{Transport: m.connections.Transport(route)}}
	update, err := updater.New(settings)
	if err != nil {
		return err
	}
	if err := update.Refresh(); err != nil {
		return err
	}
	target, err := update.GetTargetInfo(trustedRootName)
	if err != nil {
		return err
	}
	_, content, err := update.DownloadTarget(target, os.DevNull, "")
	if err != nil {
		return err
	}
	verifier, err := verifierFor(content)
	if err != nil {
		return fmt.Errorf("%s %w", trustedRootName, err)
	}
	set := update.GetTrustedMetadataSet()
	// A new TUF root may start the versions afresh.
	if set.Root.Signed.Version == held.rootVersion && set.Timestamp.Signed.Version < held.version {
		return errors.New("it has gone back to older metadata")
	}
	tufRoot, err := set.Root.ToBytes(false)
	if err != nil {
		return err
	}
	held.verifier, held.tufRoot = verifier, tufRoot
	held.rootVersion, held.version = set.Root.Signed.Version, set.Timestamp.Signed.Version
	held.expires = slices.MinFunc([]time.Time{
		set.Root.Signed.Expires, set.Timestamp.Signed.Expires, set.Snapshot.Signed.Expires, set.Targets[metadata.TARGETS].Signed.Expires,
	}, time.Time.Compare)
	return nil
}

// fetcher is the updater's way to the network. Its own takes no context.
type fetcher struct {
	ctx    context.Context
	client *http.Client
}

func (f fetcher) DownloadFile(address string, limit int64, _ time.Duration) ([]byte, error) {
	request, err := http.NewRequestWithContext(f.ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := f.client.Do(request)
	if err != nil {
		// The URL in the error may be a redirect's signed one.
		return nil, cmp.Or(errors.Unwrap(err), err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, &metadata.ErrDownloadHTTP{StatusCode: response.StatusCode, URL: address}
	}
	content, err := io.ReadAll(io.LimitReader(response.Body, limit+1))
	if int64(len(content)) > limit {
		return nil, fmt.Errorf("%s is longer than %d bytes", address, limit)
	}
	return content, err
}

package signin

import (
	"hash/maphash"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

const (
	nameBurst, nameInterval       = 5, time.Minute
	addressBurst, addressInterval = 30, 10 * time.Second
	limiterSlots                  = 1 << 16
)

type limits struct{ names, entries, addresses *limiter }

func newLimits() *limits {
	return &limits{
		names: newLimiter(nameBurst, nameInterval), entries: newLimiter(nameBurst, nameInterval),
		addresses: newLimiter(addressBurst, addressInterval),
	}
}

// limiter allows each key a burst of attempts, and then one per interval. Keys are hashed into a table of
// fixed size. Two may share a slot, which only makes it stricter, and a flood of keys cannot push one out.
type limiter struct {
	burst    int
	interval time.Duration
	// hash has a secret seed, so that nobody can choose keys that share a slot.
	hash  func(string) uint64
	start time.Time

	mu sync.Mutex
	// forgiven is when, after start, each slot has its whole burst again.
	forgiven [limiterSlots]time.Duration
}

func newLimiter(burst int, interval time.Duration) *limiter {
	seed := maphash.MakeSeed()
	return &limiter{burst: burst, interval: interval, start: time.Now(), hash: func(key string) uint64 { return maphash.String(seed, key) }}
}

func (l *limiter) slot(key string) *time.Duration {
	return &l.forgiven[l.hash(key)%limiterSlots]
}

// take counts an attempt and returns zero, or returns how long to wait.
func (l *limiter) take(key string, now func() time.Time) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	slot, elapsed := l.slot(key), now().Sub(l.start)
	forgiven := max(*slot, elapsed) + l.interval
	if wait := forgiven - elapsed - time.Duration(l.burst)*l.interval; wait > 0 {
		return wait
	}
	*slot = forgiven
	return 0
}

func (l *limiter) giveBack(key string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	*l.slot(key) -= l.interval
}

type limitError struct{ wait time.Duration }

func (e *limitError) Error() string { return "too many attempts: the next is in " + e.wait.String() }

// attempt is what one guess has been charged.
type attempt struct {
	now     func() time.Time
	refunds []func()
}

func (a *attempt) charge(l *limiter, key string) error {
	if wait := l.take(key, a.now); wait > 0 {
		return &limitError{wait}
	}
	a.refunds = append(a.refunds, func() { l.giveBack(key) })
	return nil
}

func (a *attempt) refund() {
	for _, giveBack := range a.refunds {
		giveBack()
	}
}

// nameKey is the same for the spellings that a directory takes for one name.
func nameKey(username string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || !unicode.IsGraphic(r) {
			return -1
		}
		return r
	}, cases.Fold().String(norm.NFKC.String(username)))
}

// addressKey takes an IPv6 network for one client, which has all of its addresses to choose from.
func addressKey(address netip.Addr) string {
	if address.Is6() {
		return netip.PrefixFrom(address, 64).Masked().String()
	}
	return address.String()
}

// client reads X-Forwarded-For from its end, for as long as a trusted proxy wrote it. The rest is the client's own word.
func (s *SignIn) client(r *http.Request) netip.Addr {
	address := parseAddress(r.RemoteAddr)
	for _, hop := range slices.Backward(strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")) {
		earlier := parseAddress(strings.TrimSpace(hop))
		if !earlier.IsValid() || !slices.ContainsFunc(s.proxies, func(proxy netip.Prefix) bool { return proxy.Contains(address) }) {
			break
		}
		address = earlier
	}
	return address
}

// parseAddress takes one with or without a port, and returns the zero Addr for anything else.
func parseAddress(text string) netip.Addr {
	address, _ := netip.ParseAddr(text)
	if withPort, err := netip.ParseAddrPort(text); err == nil {
		address = withPort.Addr()
	}
	return address.Unmap().WithZone("")
}

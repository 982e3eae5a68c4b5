package signin

import (
	"net/http"
	"net/netip"
	"strconv"
	"testing"
	"time"
)

func TestAFloodOfNamesFreesNone(t *testing.T) {
	t.Parallel()
	l := newLimiter(1, time.Hour)
	equal(t, "the first wait", l.take("ada", time.Now), 0)
	for i := range 2 * limiterSlots {
		l.take(strconv.Itoa(i), time.Now)
	}
	equal(t, "limited", l.take("ada", time.Now) > 0, true)
}

func TestTheClientBehindProxies(t *testing.T) {
	t.Parallel()
	s := &SignIn{proxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}}
	for _, c := range []struct {
		peer      string
		forwarded []string
		client    string
	}{
		{"192.0.2.1:1", []string{"192.0.2.2"}, "192.0.2.1"},
		{"10.0.0.1:1", nil, "10.0.0.1"},
		{"10.0.0.1:1", []string{"192.0.2.2, unknown"}, "10.0.0.1"},
		{"10.0.0.1:1", []string{"192.0.2.3", "192.0.2.2:80 , 10.0.0.2"}, "192.0.2.2"},
		{"[::ffff:10.0.0.1]:1", []string{"10.0.0.2,[2001:db8::1]:80"}, "2001:db8::1"},
	} {
		request := &http.Request{RemoteAddr: c.peer, Header: http.Header{"X-Forwarded-For": c.forwarded}}
		equal(t, "the client", s.client(request).String(), c.client)
	}
}

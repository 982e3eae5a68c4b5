package cloudtest

import (
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"
)

var quiet = log.New(io.Discard, "", 0)

// Proxy is an HTTP proxy that answers for the stand-ins' hosts itself. It never opens a connection.
type Proxy struct {
	URL string

	cloud   *Cloud
	front   *httptest.Server
	inner   *http.Server
	tunnels tunnels

	mu    sync.Mutex
	asked []string
}

// NewProxy starts a further proxy, such as an object's own. The caller closes it.
func (c *Cloud) NewProxy() *Proxy {
	p := &Proxy{cloud: c, tunnels: tunnels{opened: make(chan net.Conn), closed: make(chan struct{})}}
	p.inner = &http.Server{
		Handler:   http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { c.handlerOf(r.TLS.ServerName).ServeHTTP(w, r) }),
		TLSConfig: &tls.Config{GetCertificate: c.certificate, MinVersion: tls.VersionTLS12},
		ErrorLog:  quiet, ReadHeaderTimeout: time.Minute,
	}
	go func() { _ = p.inner.ServeTLS(p.tunnels, "", "") }()
	p.front = httptest.NewServer(http.HandlerFunc(p.connect))
	p.URL = p.front.URL
	return p
}

// Close stops the proxy.
func (p *Proxy) Close() {
	p.front.Close()
	_ = p.inner.Close()
}

// Asked lists the hosts that clients have asked for, refused ones too.
func (p *Proxy) Asked() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.asked)
}

func (c *Cloud) handlerOf(host string) http.Handler {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.hosts[strings.ToLower(host)]
}

func (p *Proxy) connect(w http.ResponseWriter, r *http.Request) {
	host := r.URL.Hostname()
	p.mu.Lock()
	if !slices.Contains(p.asked, host) {
		p.asked = append(p.asked, host)
	}
	p.mu.Unlock()
	if r.Method != http.MethodConnect || r.URL.Port() != "443" || p.cloud.handlerOf(host) == nil {
		http.Error(w, "not a stand-in", http.StatusForbidden)
		return
	}
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
	select {
	case p.tunnels.opened <- conn:
	case <-p.tunnels.closed:
		_ = conn.Close()
	}
}

// tunnels is a listener of the connections that CONNECT opened.
type tunnels struct {
	opened chan net.Conn
	closed chan struct{}
}

func (t tunnels) Accept() (net.Conn, error) {
	select {
	case conn := <-t.opened:
		return conn, nil
	case <-t.closed:
		return nil, net.ErrClosed
	}
}

func (t tunnels) Close() error { close(t.closed); return nil }
func (tunnels) Addr() net.Addr { return &net.TCPAddr{} }

// certificate certifies any host that is asked for.
func (c *Cloud) certificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	a := c.authority
	if strings.HasSuffix(hello.ServerName, clusterDomain) {
		a = c.clusterAuthority
	}
	server, err := a.Server(hello.ServerName)
	if err != nil {
		return nil, err
	}
	return &server.TLS, nil
}

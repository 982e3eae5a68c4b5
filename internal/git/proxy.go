package git

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/url"

	"golang.org/x/net/proxy"

	"github.com/winchcd/winch/internal/access"
)

// dialThrough opens a TCP stream through the proxy or, without one, as ALL_PROXY and NO_PROXY say.
func dialThrough(ctx context.Context, via *url.URL, address string) (net.Conn, error) {
	if via == nil {
		return proxy.Dial(ctx, "tcp", address)
	}
	if via.Scheme == "http" || via.Scheme == "https" {
		return tunnel(ctx, via, address)
	}
	socks, err := proxy.FromURL(via, proxy.Direct)
	if err != nil {
		return nil, err
	}
	return socks.(proxy.ContextDialer).DialContext(ctx, "tcp", address)
}

// tunnel asks an HTTP proxy to CONNECT.
func tunnel(ctx context.Context, via *url.URL, address string) (net.Conn, error) {
	var dialer proxy.ContextDialer = new(net.Dialer)
	if via.Scheme == "https" {
		dialer = new(tls.Dialer)
	}
	conn, err := dialer.DialContext(ctx, "tcp", access.HostPort(via))
	if err != nil {
		return nil, fmt.Errorf("proxy: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if via.User != nil {
		password, _ := via.User.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+access.BasicToken(via.User.Username(), password))
	}
	// An SSH server speaks first, so its greeting may already be in the buffer.
	buffered := &bufferedConn{Conn: conn, reader: bufio.NewReader(conn)}
	if err := connect(buffered, request); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("proxy: %w", err)
	}
	return buffered, nil
}

func connect(conn *bufferedConn, request *http.Request) error {
	if err := request.Write(conn); err != nil {
		return err
	}
	response, err := http.ReadResponse(conn.reader, request) //nolint:bodyclose // The body is the tunnel.
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("CONNECT was answered with %s", access.StatusText(response))
	}
	return nil
}

type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c *bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

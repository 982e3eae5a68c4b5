package access

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
)

var defaultPorts = map[string]string{"http": "80", "https": "443", "ssh": "22", "socks5": "1080", "socks5h": "1080"}

// HostPort returns the URL's host and port, which is the scheme's if it has none.
func HostPort(u *url.URL) string {
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPorts[u.Scheme]))
}

// IsHTTP reports whether a URL is an http or https one, with a host.
func IsHTTP(u *url.URL) bool {
	return (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}

// BasicToken returns what follows "Basic " in an Authorization header.
func BasicToken(username, password string) string {
	return base64.StdEncoding.EncodeToString([]byte(username + ":" + password))
}

// MayHidePassword reports whether an @ after the host may end a password that was not escaped.
// In "user:12/34@host/repo" it passes for a port and a path, and would be shown with them.
func MayHidePassword(u *url.URL) bool {
	_, hasPassword := u.User.Password()
	// An SSH user is followed by a host, since SSH takes no password.
	hasPort := strings.Contains(u.Host[strings.LastIndexByte(u.Host, ']')+1:], ":") && (u.Scheme != "ssh" || u.User == nil)
	// RawPath tells %40 from @ even where EscapedPath would encode the path afresh.
	return (hasPassword || hasPort) && strings.Contains(cmp.Or(u.RawPath, u.Path)+u.RawQuery+u.Fragment, "@")
}

// HasStrayAt is MayHidePassword for a repository, whose only honest @ is in one of Bitbucket's personal paths: "/~ann@example.com/repo".
func HasStrayAt(u *url.URL) bool {
	beforeHome, _, _ := strings.Cut(u.EscapedPath()+u.RawQuery+u.Fragment, "/~")
	return strings.Contains(beforeHome, "@") || MayHidePassword(u)
}

// VouchesFor reports whether credentials meant for home may go to other: the
// same scheme, host and port, or the same host's HTTPS in place of its HTTP.
func VouchesFor(home, other *url.URL) bool {
	if home.Scheme == "http" && other.Scheme == "https" && home.Port() == "" && other.Port() == "" {
		return strings.EqualFold(home.Hostname(), other.Hostname())
	}
	return home.Scheme == other.Scheme && strings.EqualFold(HostPort(home), HostPort(other))
}

// StatusText describes a response in our words, not the server's. A bad
// response is never quoted: the URL could name any service that the controller can reach.
func StatusText(response *http.Response) string {
	return fmt.Sprintf("%d %s", response.StatusCode, http.StatusText(response.StatusCode))
}

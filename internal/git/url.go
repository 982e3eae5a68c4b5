package git

import (
	"errors"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/winchcd/winch/internal/access"
)

const schemeSSH = "ssh"

var schemes = []string{"http", "https", schemeSSH}

// URL is the address of a remote repository. Printing it never shows credentials.
type URL struct {
	parsed url.URL
	// relative is set if the path is sent without its first slash, so that it starts in the user's home.
	relative bool
}

// ParseAddress is ParseURL, and also takes Git's short form, user@host:path.
func ParseAddress(raw string) (URL, error) {
	expanded := ExpandSCP(raw)
	u, err := ParseURL(expanded)
	u.relative = expanded != raw && !strings.Contains(raw, ":/")
	return u, err
}

// ParseURL parses an http, https or ssh URL. Its errors do not quote the URL,
// which may hold a password.
func ParseURL(raw string) (URL, error) {
	const escapeHint = "characters such as / ? # % in a user name or password must be percent-encoded"
	parsed, err := url.Parse(raw)
	if err != nil {
		return URL{}, errors.New("the URL cannot be parsed: write scheme://[user@]host[:port]/path, with a slash before the path; " + escapeHint)
	}
	if !slices.Contains(schemes, parsed.Scheme) {
		return URL{}, errors.New("the URL must begin with http://, https:// or ssh://")
	}
	if parsed.Hostname() == "" {
		return URL{}, errors.New("the URL names no host")
	}
	if access.HasStrayAt(parsed) {
		return URL{}, errors.New("the URL has an @ after its host (write it as %40); " + escapeHint)
	}
	return URL{parsed: *parsed}, nil
}

// String is the URL without user, password and query.
func (u URL) String() string {
	return (&url.URL{Scheme: u.parsed.Scheme, Host: u.parsed.Host, Path: u.parsed.Path}).String()
}

// IsSSH reports whether the repository is reached over SSH.
func (u URL) IsSSH() bool { return u.parsed.Scheme == schemeSSH }

// HostPort is the server's address, with the scheme's port if the URL has none.
func (u URL) HostPort() string { return access.HostPort(&u.parsed) }

func (u URL) vouchesFor(other URL) bool { return access.VouchesFor(&u.parsed, &other.parsed) }

var scpLike = regexp.MustCompile(`^([\w.-]+@)?([\w.-]+):([^:].*)$`)

// submodule resolves a URL from the .gitmodules of the repository at u.
func (u URL) submodule(raw string) (URL, error) {
	if strings.HasPrefix(raw, "./") || strings.HasPrefix(raw, "../") {
		u.parsed.Path, u.parsed.RawPath = path.Join("/", u.parsed.Path, raw), ""
		return u, nil
	}
	if u.relative {
		return ParseAddress(raw)
	}
	return ParseURL(ExpandSCP(raw))
}

// ExpandSCP turns Git's short form, git@host:path, into an ssh:// URL. It leaves other addresses alone.
func ExpandSCP(raw string) string {
	if m := scpLike.FindStringSubmatch(raw); m != nil && m[2] != "file" && !strings.Contains(raw, "://") {
		return "ssh://" + m[1] + m[2] + "/" + strings.TrimPrefix(m[3], "/")
	}
	return raw
}

package sources

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/winchcd/winch/internal/access"
)

const (
	schemeSSH   = "ssh"
	schemeOCI   = "oci"
	schemeHTTP  = "http"
	schemeHTTPS = "https"
)

// shortForm is Git's user@host:path. A template's may end at the host.
var shortForm = regexp.MustCompile(`^([\w.-]+@[\w.-]+)(?::(.*))?$`)

// address is a repository's URL, in any of the forms that Argo CD takes.
type address struct {
	// url has a user only for SSH, where that is no secret.
	url url.URL
	// login is what an HTTP or OCI URL had before its host.
	login *url.Userinfo
	// short is the URL as it was written, if it has the short form.
	short string
	// bare is set for a registry that was written without a scheme.
	bare bool
}

// parseAddress quotes nothing in its errors, since a URL may hold a password.
func parseAddress(raw string) (a address, err error) {
	raw = strings.TrimSpace(raw)
	switch parts := shortForm.FindStringSubmatch(raw); {
	case raw == "":
		return a, errors.New("is empty")
	case strings.Contains(raw, "://"):
	case parts != nil:
		a.short, raw = raw, "ssh://"+parts[1]+"/"+strings.TrimPrefix(parts[2], "/")
	default:
		a.bare, raw = true, "oci://"+raw
	}
	const escapeHint = "percent-encode / ? # % in a user name or password"
	parsed, err := url.Parse(raw)
	if err != nil || parsed.Hostname() == "" {
		return a, errors.New("is not of the form scheme://host[:port]/path or user@host:path; " + escapeHint)
	}
	// In "user:12/34@host/repo" the password would pass for a port and a path. "/~ann@example.com/repo" is Bitbucket's.
	beforeHome, _, _ := strings.Cut(parsed.EscapedPath(), "/~")
	_, hasPassword := parsed.User.Password()
	switch {
	case !slices.Contains([]string{schemeHTTP, schemeHTTPS, schemeSSH, schemeOCI}, parsed.Scheme):
		return a, errors.New("must start with https://, http://, ssh:// or oci://")
	case strings.Contains(beforeHome, "@"):
		return a, errors.New("has an @ after its host; " + escapeHint)
	case strings.ContainsAny(raw, "?#"):
		return a, errors.New("has a query or a fragment, which is not supported; " + escapeHint)
	case climbs(parsed.Path):
		return a, errors.New("has . or .. in its path")
	case parsed.Scheme == schemeSSH && hasPassword:
		return a, errors.New("has a password, but SSH needs a key")
	case parsed.Scheme != schemeSSH:
		a.login, parsed.User = parsed.User, nil
	}
	parsed.Host = strings.ToLower(parsed.Host)
	a.url = *parsed
	return a, nil
}

// climbs reports whether a server might resolve the path to one outside the prefix that it starts with.
func climbs(path string) bool {
	return slices.ContainsFunc(strings.FieldsFunc(path, func(r rune) bool { return strings.ContainsRune(`/\;`, r) }),
		func(element string) bool { return element == "." || element == ".." })
}

// String is the address as it was written, less its login.
func (a address) String() string {
	if a.bare {
		return strings.TrimPrefix(a.forSpec(), "oci://")
	}
	return a.forSpec()
}

// forSpec is the address as a source takes it.
func (a address) forSpec() string { return strings.TrimRight(cmp.Or(a.short, a.url.String()), "/") }

func (a address) isSSH() bool      { return a.url.Scheme == schemeSSH }
func (a address) isRegistry() bool { return a.url.Scheme == schemeOCI }

// origin is equal for addresses that the same credentials may be shown to.
func (a address) origin() string {
	u, user := a.url, ""
	switch u.Scheme {
	case schemeOCI:
		u.Scheme = schemeHTTPS
	case schemeSSH:
		user = cmp.Or(u.User.Username(), "git")
	}
	return a.url.Scheme + "://" + user + "@" + access.HostPort(&u)
}

// path is the same for all spellings of one repository's.
func (a address) path() string {
	return strings.TrimSuffix(strings.TrimRight(strings.ToLower(a.url.Path), "/"), ".git")
}

func (a address) lastElement() string { return a.path()[strings.LastIndexByte(a.path(), '/')+1:] }

func (a address) sameAs(other address) bool {
	return a.origin() == other.origin() && a.path() == other.path()
}

// startsWith compares only the paths as text, so that a prefix cannot reach a host with a longer name.
func (a address) startsWith(prefix address) bool {
	return a.sameAs(prefix) || (a.origin() == prefix.origin() && strings.HasPrefix(a.path(), strings.ToLower(prefix.url.Path)))
}

// below reports whether a is in the folder that parent names.
func (a address) below(parent address) bool {
	return a.origin() == parent.origin() && strings.HasPrefix(a.path()+"/", parent.path()+"/")
}

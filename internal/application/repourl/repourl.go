// Package repourl reads a repository's URL, so that what a project checks is what is fetched.
package repourl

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

// Address is a repository's URL, in any of the forms that Argo CD takes.
type Address struct {
	// URL has a user only for SSH, where that is no secret.
	URL url.URL
	// Login is what an HTTP or OCI URL had before its host.
	Login *url.Userinfo
	// short is the URL as it was written, if it has the short form.
	short string
	// Bare is set for a registry that was written without a scheme.
	Bare bool
}

// Parse quotes nothing in its errors, since a URL may hold a password.
func Parse(raw string) (a Address, err error) {
	raw = strings.TrimSpace(raw)
	switch parts := shortForm.FindStringSubmatch(raw); {
	case raw == "":
		return a, errors.New("is empty")
	case strings.Contains(raw, "://"):
	case parts != nil:
		a.short, raw = raw, "ssh://"+parts[1]+"/"+strings.TrimPrefix(parts[2], "/")
	default:
		a.Bare, raw = true, "oci://"+raw
	}
	const escapeHint = "percent-encode / ? # % in a user name or password"
	parsed, err := url.Parse(raw)
	if err != nil || parsed.Hostname() == "" {
		return a, errors.New("is not of the form scheme://host[:port]/path or user@host:path; " + escapeHint)
	}
	// The short form cannot escape white space, which would be lost at the end of ForSpec.
	short := strings.TrimRight(a.short, "/")
	_, hasPassword := parsed.User.Password()
	switch {
	case !slices.Contains([]string{schemeHTTP, schemeHTTPS, schemeSSH, schemeOCI}, parsed.Scheme):
		return a, errors.New("must start with https://, http://, ssh:// or oci://")
	case strings.ContainsAny(raw, "?#"):
		return a, errors.New("has a query or a fragment, which is not supported; " + escapeHint)
	case access.HasStrayAt(parsed):
		return a, errors.New("has an @ after its host (write it as %40); " + escapeHint)
	case Climbs(parsed.Path):
		return a, errors.New("has . or .. in its path")
	case short != strings.TrimSpace(short):
		return a, errors.New("has white space before its final /")
	case parsed.Scheme == schemeSSH && hasPassword:
		return a, errors.New("has a password, but SSH needs a key")
	case parsed.Scheme != schemeSSH:
		a.Login, parsed.User = parsed.User, nil
	}
	parsed.Host = strings.ToLower(parsed.Host)
	a.URL = *parsed
	return a, nil
}

// Repository is equal for the URLs of one repository, whether they reach it over HTTP or SSH.
func Repository(raw string) string {
	a, err := Parse(raw)
	if err != nil {
		return raw
	}
	if port := a.URL.Port(); a.IsSSH() || port == "80" || port == "443" {
		return a.URL.Hostname() + a.Path()
	}
	return a.URL.Host + a.Path()
}

// Climbs reports whether a server might resolve the path to one outside the prefix that it starts with.
func Climbs(path string) bool {
	return slices.ContainsFunc(strings.FieldsFunc(path, func(r rune) bool { return strings.ContainsRune(`/\;`, r) }),
		func(element string) bool { return element == "." || element == ".." })
}

// String is the address as it was written, less its login.
func (a Address) String() string {
	// Once "host:/%2F" is decoded, the host would pass for a scheme.
	if bare := strings.TrimPrefix(a.ForSpec(), "oci://"); a.Bare && !strings.Contains(bare, "://") {
		return bare
	}
	return a.ForSpec()
}

// ForSpec is the address as a source takes it.
func (a Address) ForSpec() string { return strings.TrimRight(cmp.Or(a.short, a.URL.String()), "/") }

// IsSSH reports whether it is a Git repository that needs a key.
func (a Address) IsSSH() bool { return a.URL.Scheme == schemeSSH }

// IsRegistry reports whether it is in an OCI registry.
func (a Address) IsRegistry() bool { return a.URL.Scheme == schemeOCI }

// Origin is equal for addresses that the same credentials may be shown to.
func (a Address) Origin() string {
	u, user := a.URL, ""
	switch u.Scheme {
	case schemeOCI:
		u.Scheme = schemeHTTPS
	case schemeSSH:
		user = cmp.Or(u.User.Username(), "git")
	}
	return a.URL.Scheme + "://" + user + "@" + access.HostPort(&u)
}

// Path is the same for all spellings of one repository's.
func (a Address) Path() string {
	return strings.TrimSuffix(strings.TrimRight(strings.ToLower(a.URL.Path), "/"), ".git")
}

// LastElement is that of Path.
func (a Address) LastElement() string { return a.Path()[strings.LastIndexByte(a.Path(), '/')+1:] }

// SameAs reports whether both name one repository.
func (a Address) SameAs(other Address) bool {
	return a.Origin() == other.Origin() && a.Path() == other.Path()
}

// StartsWith compares only the paths as text, so that a prefix cannot reach a host with a longer name.
func (a Address) StartsWith(prefix Address) bool {
	return a.SameAs(prefix) || (a.Origin() == prefix.Origin() && strings.HasPrefix(a.Path(), strings.ToLower(prefix.URL.Path)))
}

// Below reports whether a is in the folder that parent names.
func (a Address) Below(parent Address) bool {
	return a.Origin() == parent.Origin() && strings.HasPrefix(a.Path()+"/", parent.Path()+"/")
}

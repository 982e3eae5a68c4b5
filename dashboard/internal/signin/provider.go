package signin

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
)

const kinds = "one of oidc, github, gitlab, ldap and saml"

// account is someone as their provider knows them.
type account struct {
	name   string
	groups []string
	// until, unless it is zero, is when the provider wants the session to end.
	until time.Time
}

// redirector is a provider to which the browser is sent.
type redirector interface {
	// begin returns where to send it.
	begin(context.Context, *flow) (string, error)
	// answerMethod is how it comes back, and stateField is the part of the answer that repeats the flow's state.
	answerMethod() string
	stateField() string
	finish(ctx context.Context, f *flow, answer url.Values) (*account, error)
}

// provider has a redirector or a directory.
type provider struct {
	name, label string
	// fingerprint changes with the provider's settings, and so ends the sessions that were admitted under others.
	fingerprint string
	names       naming
	redirector  redirector
	directory   *directory
}

// Every field here and below has omitempty, so that a release which adds one keeps the fingerprints.
type providerConfig struct {
	Name   string        `json:"name,omitempty"`
	Label  string        `json:"label,omitempty"`
	Prefix *string       `json:"prefix,omitempty"`
	OIDC   *oidcConfig   `json:"oidc,omitempty"`
	GitHub *githubConfig `json:"github,omitempty"`
	GitLab *gitlabConfig `json:"gitlab,omitempty"`
	LDAP   *ldapConfig   `json:"ldap,omitempty"`
	SAML   *samlConfig   `json:"saml,omitempty"`
}

func (c providerConfig) prefix() string {
	if c.Prefix == nil {
		return c.Name + ":"
	}
	return *c.Prefix
}

func (c providerConfig) admitsAll() bool {
	return c.GitHub != nil && c.GitHub.Organizations == nil || c.GitLab != nil && c.GitLab.Groups == nil
}

func (c providerConfig) fingerprint() string {
	c.Label = ""
	encoded, _ := json.Marshal(c) // It came from JSON.
	sum := sha256.Sum256(encoded)
	return base64.RawURLEncoding.EncodeToString(sum[:16])
}

func (c providerConfig) kind() (string, error) {
	var found []string
	for kind, given := range map[string]bool{"oidc": c.OIDC != nil, "github": c.GitHub != nil, "gitlab": c.GitLab != nil, "ldap": c.LDAP != nil, "saml": c.SAML != nil} {
		if given {
			found = append(found, kind)
		}
	}
	if len(found) != 1 {
		return "", errors.New("it needs exactly " + kinds)
	}
	return found[0], nil
}

func newProvider(c providerConfig, site string, dir folder) (*provider, error) {
	if len(validation.IsDNS1123Label(c.Name)) > 0 {
		return nil, fmt.Errorf("name must be a DNS label, of lower-case letters, digits and hyphens, not %q", c.Name)
	}
	p := &provider{name: c.Name, label: cmp.Or(c.Label, c.Name), fingerprint: c.fingerprint(), names: naming{prefix: c.prefix()}}
	if _, err := p.names.qualify("x"); err != nil {
		return nil, fmt.Errorf("prefix %q makes a name that %w", p.names.prefix, err)
	}
	kind, err := c.kind()
	if err != nil {
		return nil, err
	}
	routes := site + "/auth/" + c.Name
	switch {
	case c.OIDC != nil:
		p.redirector, err = newOIDC(c.OIDC, routes, dir)
	case c.GitHub != nil:
		p.redirector, err = newGitHub(c.GitHub, routes, dir)
	case c.GitLab != nil:
		p.redirector, err = newGitLab(c.GitLab, routes, dir)
	case c.SAML != nil:
		p.redirector, err = newSAML(c.SAML, routes, dir)
	default:
		p.directory, err = newDirectory(c.LDAP, dir)
	}
	if err != nil {
		return nil, fmt.Errorf("%s.%w", kind, err)
	}
	return p, nil
}

package signin

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/go-ldap/ldap/v3"
)

const (
	usernameMark, dnMark = "{username}", "{dn}"
	// groupPage is within the page sizes that servers allow by default.
	groupPage = 500
)

type ldapConfig struct {
	URL               string      `json:"url,omitempty"`
	StartTLS          bool        `json:"startTLS,omitempty"`
	InsecurePlaintext bool        `json:"insecurePlaintext,omitempty"`
	CAFile            string      `json:"caFile,omitempty"`
	BindDN            string      `json:"bindDN,omitempty"`
	BindPasswordFile  string      `json:"bindPasswordFile,omitempty"`
	Users             ldapSearch  `json:"users,omitzero"`
	Groups            *ldapSearch `json:"groups,omitempty"`
}

type ldapSearch struct {
	BaseDN        string `json:"baseDN,omitempty"`
	Filter        string `json:"filter,omitempty"`
	NameAttribute string `json:"nameAttribute,omitempty"`
}

// directory is an LDAP server.
type directory struct {
	address              string
	ldaps, startTLS      bool
	trust                *tls.Config
	bindDN, bindPassword string
	users                ldapSearch
	groups               *ldapSearch
}

func newDirectory(c *ldapConfig, dir folder) (*directory, error) {
	server, err := c.server()
	if err != nil {
		return nil, err
	}
	d := &directory{ldaps: server.Scheme == "ldaps", startTLS: c.StartTLS, bindDN: c.BindDN, users: c.Users}
	port := ldap.DefaultLdapPort
	if d.ldaps {
		port = ldap.DefaultLdapsPort
	}
	d.address = net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), port))
	if d.trust, err = dir.trust(c.CAFile); err != nil {
		return nil, err
	}
	d.trust.ServerName = server.Hostname()
	switch {
	case c.BindDN != "":
		if d.bindPassword, err = dir.read("bindPasswordFile", c.BindPasswordFile); err != nil {
			return nil, err
		}
	case c.BindPasswordFile != "":
		return nil, errors.New("bindDN is required with bindPasswordFile")
	}
	d.users.NameAttribute = cmp.Or(d.users.NameAttribute, "uid")
	d.users.Filter = cmp.Or(d.users.Filter, "("+d.users.NameAttribute+"="+usernameMark+")")
	if err := d.users.validate("users", usernameMark); err != nil {
		return nil, err
	}
	if c.Groups == nil {
		return d, nil
	}
	d.groups = &ldapSearch{BaseDN: c.Groups.BaseDN, Filter: cmp.Or(c.Groups.Filter, "(member="+dnMark+")"), NameAttribute: cmp.Or(c.Groups.NameAttribute, "cn")}
	return d, d.groups.validate("groups", dnMark, usernameMark)
}

func (c *ldapConfig) server() (*url.URL, error) {
	server, err := url.Parse(c.URL)
	if err != nil || server.Hostname() == "" || server.Scheme != "ldaps" && server.Scheme != "ldap" ||
		server.User != nil || server.RawQuery != "" || strings.Trim(server.Path, "/") != "" {
		return nil, errors.New("url must be ldaps://HOST or ldap://HOST, with at most a port after it")
	}
	switch plain := server.Scheme == "ldap" && !c.StartTLS; {
	case server.Scheme == "ldaps" && c.StartTLS:
		return nil, errors.New("startTLS is for an ldap:// url, since ldaps:// is encrypted already")
	case plain && !c.InsecurePlaintext && !isLoopback(server.Hostname()):
		return nil, errors.New("url would send passwords unencrypted: use ldaps://, or set startTLS, or else insecurePlaintext")
	}
	return server, nil
}

// validate wants one of the marks in the filter, since without one it would find the same for everybody.
func (s *ldapSearch) validate(field string, marks ...string) error {
	if s.BaseDN == "" {
		return fmt.Errorf("%s.baseDN is required", field)
	}
	if _, err := ldap.ParseDN(s.BaseDN); err != nil {
		return fmt.Errorf("%s.baseDN: %w", field, err)
	}
	filled := s.Filter
	for _, mark := range marks {
		filled = strings.ReplaceAll(filled, mark, "x")
	}
	if filled == s.Filter {
		return fmt.Errorf("%s.filter must hold %s", field, strings.Join(marks, " or "))
	}
	if _, err := ldap.CompileFilter(filled); err != nil {
		return fmt.Errorf("%s.filter: %w", field, err)
	}
	return nil
}

// request fills the filter in one pass, so that a mark in a name stays text.
func (s *ldapSearch) request(username, dn string, limit int) *ldap.SearchRequest {
	filter := strings.NewReplacer(usernameMark, ldap.EscapeFilter(username), dnMark, ldap.EscapeFilter(dn)).Replace(s.Filter)
	return ldap.NewSearchRequest(s.BaseDN, ldap.ScopeWholeSubtree, ldap.NeverDerefAliases, limit, 0, false, filter, []string{s.NameAttribute}, nil)
}

// check calls allow with the entry's DN, before the password is tried.
// Its errors leave out the typed name, which is sometimes a password in the wrong field.
func (d *directory) check(ctx context.Context, username, password string, allow func(entry string) error) (*account, error) {
	// A bind without a password is an anonymous one, and succeeds.
	if username = strings.TrimSpace(username); username == "" || password == "" {
		return nil, denied.because("the name or the password is empty")
	}
	conn, err := d.connect(ctx)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", d.address, err)
	}
	defer conn.Close()
	entry, err := d.find(conn, username)
	if err != nil {
		return nil, err
	}
	if err := allow(entry.DN); err != nil {
		return nil, err
	}
	switch err := conn.Bind(entry.DN, password); {
	// Servers differ in how they turn away a locked or disabled account.
	case ldap.IsErrorAnyOf(err, ldap.LDAPResultInvalidCredentials, ldap.LDAPResultInappropriateAuthentication,
		ldap.LDAPResultConstraintViolation, ldap.LDAPResultUnwillingToPerform, ldap.LDAPResultInsufficientAccessRights):
		return nil, denied.because("binding as %q: %w", entry.DN, err)
	case err != nil:
		return nil, fmt.Errorf("binding as %q: %w", entry.DN, err)
	}
	// Values have no order, so of several, none is the name.
	names := entry.GetEqualFoldAttributeValues(d.users.NameAttribute)
	if len(names) != 1 {
		return nil, refused.because("%q has %d values of %s, and users.nameAttribute needs one", entry.DN, len(names), d.users.NameAttribute)
	}
	groups, err := d.groupsOf(conn, names[0], entry.DN)
	return &account{name: names[0], groups: groups}, err
}

// connect returns a connection that ends within providerTimeout, whatever the server does.
func (d *directory) connect(ctx context.Context) (*ldap.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	dial := new(net.Dialer).DialContext
	if d.ldaps {
		dial = (&tls.Dialer{Config: d.trust}).DialContext
	}
	socket, err := dial(ctx, "tcp", d.address)
	if err != nil {
		return nil, err
	}
	conn := ldap.NewConn(socket, d.ldaps)
	conn.Start()
	conn.SetTimeout(providerTimeout)
	deadline, _ := ctx.Deadline()
	if err = socket.SetDeadline(deadline); err == nil && d.startTLS {
		err = conn.StartTLS(d.trust)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func (d *directory) bindToSearch(conn *ldap.Conn) error {
	if d.bindDN == "" {
		return nil
	}
	if err := conn.Bind(d.bindDN, d.bindPassword); err != nil {
		return fmt.Errorf("binding as bindDN: %w", err)
	}
	return nil
}

func (d *directory) find(conn *ldap.Conn, username string) (*ldap.Entry, error) {
	if err := d.bindToSearch(conn); err != nil {
		return nil, err
	}
	found, err := conn.Search(d.users.request(username, "", 2))
	switch {
	case ldap.IsErrorWithCode(err, ldap.LDAPResultSizeLimitExceeded), err == nil && len(found.Entries) > 1:
		return nil, refused.because("users.filter finds more than one entry for the name")
	case err != nil:
		return nil, fmt.Errorf("searching users.baseDN: %w", err)
	case len(found.Entries) == 0:
		return nil, denied.because("users.filter finds no entry for the name")
	}
	return found.Entries[0], nil
}

func (d *directory) groupsOf(conn *ldap.Conn, name, dn string) ([]string, error) {
	if d.groups == nil {
		return nil, nil
	}
	if err := d.bindToSearch(conn); err != nil {
		return nil, err
	}
	found, err := conn.SearchWithPaging(d.groups.request(name, dn, 0), groupPage)
	if err != nil {
		return nil, fmt.Errorf("searching groups.baseDN: %w", err)
	}
	var groups []string
	for _, entry := range found.Entries {
		groups = append(groups, entry.GetEqualFoldAttributeValues(d.groups.NameAttribute)...)
	}
	return groups, nil
}

package signin

import (
	"encoding/binary"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/winchcd/winch/dashboard/internal/identity"
)

// New contacts nobody, and no test of this file signs in.
const (
	someOIDC = "oidc: {issuer: 'https://id.invalid', clientID: a}"
	someLDAP = "url: 'ldaps://ldap.invalid', users: {baseDN: dc=a}"
)

func utf16File(text string) string {
	encoded := []byte("\xff\xfe")
	for _, unit := range utf16.Encode([]rune(text)) {
		encoded = binary.LittleEndian.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

// folderWith adds a url to settings that start without one.
func folderWith(t *testing.T, settings string) string {
	if !strings.HasPrefix(settings, "url:") {
		settings = "url: https://winch.invalid\n" + settings
	}
	return writeFolder(t, files{configFile: settings, keyFile: strings.Repeat("k", 32), "secret": clientSecret, "empty": "\n"})
}

func wantRefusal(t *testing.T, dir string, parts ...string) {
	t.Helper()
	_, err := New(t.Context(), Options{Dir: dir}, slog.New(slog.DiscardHandler))
	if err == nil || strings.Contains(err.Error(), clientSecret) || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(err.Error(), part) }) {
		t.Errorf("the error is %v, want %q and no secret", err, parts)
	}
}

func TestTheDashboardIsNeverOpen(t *testing.T) {
	t.Parallel()
	for _, dir := range []string{filepath.Join(t.TempDir(), "absent"), t.TempDir()} {
		wantRefusal(t, dir, filepath.Join(dir, configFile), "create it", keyFile)
	}
	for _, content := range []string{"", "# later\n", "url: https://winch.invalid\nproviders: []"} {
		wantRefusal(t, writeFolder(t, files{configFile: content}), "has no providers", "add one")
	}
	dir := folderWith(t, "providers: [{name: a, "+someOIDC+"}]")
	must(t, os.WriteFile(filepath.Join(dir, previousKeyFile), []byte(strings.Repeat("k", 31)+"\n"), 0o600))
	wantRefusal(t, dir, "session.previous.key has 31 bytes")
	must(t, os.Remove(filepath.Join(dir, keyFile)))
	wantRefusal(t, dir, "session.key is missing", "openssl rand")
}

func TestBadSettings(t *testing.T) {
	t.Parallel()
	const valid = "\nproviders: [{name: a, " + someOIDC + "}]"
	cases := map[string]string{
		"url:" + valid:                                  "url is required",
		"url: winch.invalid" + valid:                    "url must be an https:// URL",
		"url: http://winch.invalid" + valid:             "only for localhost",
		"url: http://127.0.0.1.invalid" + valid:         "only for localhost",
		"url: https://winch.invalid/winch" + valid:      "url must have no path",
		"url: https://winch.invalid?a" + valid:          "no query",
		"url: https://a:" + clientSecret + "@b" + valid: "no user name or password",
		"sessionLifetime: 1d" + valid:                   "sessionLifetime must be a duration",
		"sessionLifetime: 0s" + valid:                   "sessionLifetime must be a duration",
		"sessionlifetime: 1h" + valid:                   `unknown field "sessionlifetime"`,
		"trustedProxies: [proxy]" + valid:               "trustedProxies[0] must be a network",
		valid + valid:                                   `"providers" already set`,
		valid + "\n---\nsessionLifetime: 1h":            "more than one YAML document",
		valid + "\n--- {sessionLifetime: 1h}":           "more than one YAML document",
		"providers: {name: a}":                          "providers must be a list",
		"providers: [":                                  "line 2",
	}
	for provider, wanted := range map[string]string{
		"name: A_1, " + someOIDC:                            "providers[0]: name must be a DNS label",
		"name: system, " + someOIDC:                         `prefix "system:"`,
		"name: a, prefix: ' a', " + someOIDC:                "starts or ends with a space",
		"name: a, " + someOIDC + "}, {name: a, " + someOIDC: `providers[1]: the name "a" is taken`,
		"name: a": "exactly one of",
		"name: a, ldap: {" + someLDAP + "}, " + someOIDC:      "exactly one of",
		"name: a, oidc: {clientSecret: " + clientSecret + "}": `unknown field "providers[0].oidc.clientSecret"`,
		"name: a, oidc: {clientID: 0123}":                     ": providers.oidc.clientID must be text (put it in quotes)",
		"name: a, oidc: {clientID: a}":                        "oidc.issuer is required",
		"name: a, oidc: {issuer: 'http://id.invalid'}":        "oidc.issuer must be an https:// URL",
		"name: a, oidc: {issuer: 'https://id.invalid'}":       "oidc.clientID is required",

		"name: a, github: {clientID: a}":                                         "github.clientSecretFile is required",
		"name: a, github: {clientID: a, clientSecretFile: " + clientSecret + "}": "no such file",
		"name: a, github: {clientID: a, clientSecretFile: ../secret}":            "must name a file inside",
		"name: a, github: {clientID: a, clientSecretFile: empty}":                "names an empty file",
		"name: a, github: {clientID: a, caFile: secret}":                         "github.caFile holds no PEM certificate",
		"name: a, github: {organizations: []}":                                   "github.organizations must hold names",
		"name: a, github: {organizations: acme}":                                 "organizations must be a list",
		"name: a, gitlab: {groups: }":                                            "gitlab.groups must hold names",

		"name: a, ldap: {url: 'ldap://ldap.invalid'}":                                      "would send passwords unencrypted",
		"name: a, ldap: {url: 'ldaps://ldap.invalid/dc=a'}":                                "ldap.url must be",
		"name: a, ldap: {url: 'ldaps://ldap.invalid'}":                                     "ldap.users.baseDN is required",
		"name: a, ldap: {startTLS: true, " + someLDAP + "}":                                "ldap.startTLS is for",
		"name: a, ldap: {bindDN: cn=a, " + someLDAP + "}":                                  "ldap.bindPasswordFile is required",
		"name: a, ldap: {bindPasswordFile: secret, " + someLDAP + "}":                      "ldap.bindDN is required",
		"name: a, ldap: {groups: {baseDN: a}, " + someLDAP + "}":                           "ldap.groups.baseDN: ",
		"name: a, ldap: {groups: {baseDN: dc=a, filter: (cn=*)}, " + someLDAP + "}":        "ldap.groups.filter must hold {dn} or {username}",
		"name: a, ldap: {groups: {baseDN: dc=a, filter: 'member={dn}'}, " + someLDAP + "}": "ldap.groups.filter: ",
		"name: a, saml: {}":                                                                    "saml.metadataURL or metadataFile is required",
		"name: a, saml: {metadataFile: secret}":                                                "saml.metadataFile has no SAML metadata",
		"name: a, saml: {metadataURL: 'http://idp.invalid'}":                                   "saml.metadataURL must be an https:// URL",
		"name: a, saml: {metadataURL: 'https://idp.invalid', certFile: secret}":                "saml.keyFile is required",
		"name: a, saml: {metadataURL: 'https://a.invalid', certFile: secret, keyFile: secret}": "saml.certFile and keyFile: ",
	} {
		cases["providers: [{"+provider+"}]"] = wanted
	}
	for settings, wanted := range cases {
		wantRefusal(t, folderWith(t, settings), configFile, wanted)
	}
}

func TestSettingsAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	const settings = `# Sign-in
---
url: http://[::1]:8080/
providers:
  - name: sso
    label: Société
    ` + someOIDC + `
  - name: corp
    ldap: {url: 'ldap://ldap.invalid', insecurePlaintext: true, users: {baseDN: dc=a}}
---
`
	windows := strings.ReplaceAll(settings, "\n", "\r\n")
	for _, saved := range []string{settings, windows, "\uFEFF" + windows, utf16File(windows)} {
		s, err := New(t.Context(), Options{Dir: writeFolder(t, files{configFile: saved, keyFile: strings.Repeat("k", 32)})}, slog.New(slog.DiscardHandler))
		must(t, err)
		equal(t, "the url", s.url, "http://[::1]:8080")
		if wanted := []identity.Method{{Name: "sso", Label: "Société"}, {Name: "corp", Label: "corp", Password: true}}; !slices.Equal(s.Methods(), wanted) {
			t.Errorf("the methods are %v, want %v", s.Methods(), wanted)
		}
	}
}

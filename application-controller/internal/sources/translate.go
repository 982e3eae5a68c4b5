package sources

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"

	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/access"
	"github.com/winchcd/winch/internal/application/repourl"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/support"
)

// entries are a Secret's data.
type entries map[string][]byte

// set leaves out an empty value.
func (e entries) set(key, value string) {
	if value != "" {
		e[key] = []byte(value)
	}
}

// connection is how a repository is reached, in source-controller's terms.
type connection struct {
	// login and certificates share a Secret.
	login, certificates, proxy entries
	gitHubApp, plainHTTP       bool
}

// connection translates the wish's Secrets from Argo CD's format.
func (w wish) connection(trusted trust) (c connection, err error) {
	secret := w.credentials.merged()
	c = connection{login: entries{}, certificates: entries{}, plainHTTP: secret.Flag("insecureOCIForceHttp")}
	if key := support.RepositoryKey(secret, w.kind); key != "" {
		return c, lifecycle.Unsupported("%s in %s", key, w.credentials)
	}
	insecure := secret.Flag("insecure")
	switch {
	case w.address.IsSSH():
		insecure = insecure || secret.Flag("insecureIgnoreHostKey")
		c.login.set("identity", secret.Text("sshPrivateKey"))
		c.certificates.set("known_hosts", trusted.knownHosts())
	case w.kind == sourcev1.GitRepositoryKind && secret.Word("githubAppPrivateKey") != "":
		c.readGitHubApp(secret, w.address)
	default:
		c.readPassword(secret, w)
	}
	if !w.address.IsSSH() {
		c.certificates.set("ca.crt", trusted.authoritiesOf(w.address))
		c.certificates.set("tls.crt", secret.Text("tlsClientCertData"))
		c.certificates.set("tls.key", secret.Text("tlsClientCertKey"))
	}
	if insecure {
		c.certificates.set(access.SkipVerifyKey, "true")
	}
	c.proxy, err = readProxy(secret, w.address)
	switch err = cmp.Or(secret.Err, err); {
	case err != nil:
		err = fmt.Errorf("%s: %w", w.credentials, err)
	case w.address.IsSSH() && len(c.login) == 0:
		err = fmt.Errorf("%s needs a repository or repo-creds Secret with sshPrivateKey, and the project may use none", w.address)
	case w.address.IsSSH() && len(c.certificates) == 0:
		err = fmt.Errorf("%s needs its host's key in %s of the ConfigMap '%s'", w.address, knownHostsKey, knownHostsMap)
	default:
		return c, nil
	}
	return c, lifecycle.Fail(sourcev1.AuthenticationFailedReason, err)
}

func (c *connection) readPassword(secret *access.Secret, w wish) {
	username, password := secret.Text("username"), secret.Text("password")
	if password == "" && w.address.Login != nil {
		username = w.address.Login.Username()
		password, _ = w.address.Login.Password()
	}
	username = cmp.Or(username, w.address.Login.Username())
	if w.kind == sourcev1.GitRepositoryKind {
		c.login.set("bearerToken", secret.Word("bearerToken"))
		if password != "" {
			// A host that takes a token as the password takes any name with it.
			username = cmp.Or(username, "x-access-token")
		}
	}
	if username != "" || password != "" {
		c.login["username"], c.login["password"] = []byte(username), []byte(password)
	}
}

func (c *connection) readGitHubApp(secret *access.Secret, a repourl.Address) {
	c.gitHubApp = true
	for _, key := range []string{"githubAppID", "githubAppInstallationID", "githubAppPrivateKey"} {
		c.login.set(key, secret.Word(key))
	}
	c.login.set("githubAppBaseURL", secret.Word("githubAppEnterpriseBaseUrl"))
	if id := secret.Word("githubAppInstallationID"); id == "" || id == "0" {
		delete(c.login, "githubAppInstallationID")
		owner, _, _ := strings.Cut(strings.TrimPrefix(a.URL.Path, "/"), "/")
		c.login.set("githubAppInstallationOwner", owner)
	}
}

func readProxy(secret *access.Secret, a repourl.Address) (entries, error) {
	proxy, exceptions := secret.Word("proxy"), secret.Word("noProxy")
	if proxy == "" {
		return nil, nil
	}
	if !strings.Contains(proxy, "://") {
		proxy = "http://" + proxy
	}
	data := entries{"address": []byte(proxy)}
	if _, err := access.ReadProxy(data); err != nil {
		return nil, errors.New("proxy must be http://, https:// or socks5://, followed by host:port")
	}
	if exceptions != "" {
		choose := (&httpproxy.Config{HTTPSProxy: proxy, NoProxy: exceptions}).ProxyFunc()
		if via, err := choose(&url.URL{Scheme: "https", Host: a.URL.Host}); via == nil {
			return nil, err
		}
	}
	return data, nil
}

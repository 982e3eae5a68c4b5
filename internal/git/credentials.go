package git

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/winchcd/winch/internal/access"
	"github.com/winchcd/winch/internal/githubapp"
)

// Credentials authenticate a client to one host, and that host to the client.
// The zero value is anonymous, and trusts the system's certificate authorities.
type Credentials struct {
	username, password string
	bearerToken        string
	tls                access.TLS
	identities         []ssh.Signer
	knownHosts         *knownHosts
	app                *githubapp.App
	// anyHostKey leaves the SSH key of the repository's own host unchecked.
	anyHostKey bool
}

// ReadCredentials takes what is needed to reach the URL from a Secret's data,
// which is nil if there is no Secret.
func ReadCredentials(u URL, data map[string][]byte) (Credentials, error) {
	var c Credentials
	secret := &access.Secret{Data: data}
	read := c.readHTTP
	if u.IsSSH() {
		read = c.readSSH
	}
	err := read(secret)
	if secret.Err != nil {
		return Credentials{}, secret.Err
	}
	if err == nil && c.password != "" && c.bearerToken == "" && c.username == "" && u.parsed.User.Username() == "" {
		err = errors.New("password is set without username")
	}
	return c, err
}

func (c *Credentials) readHTTP(secret *access.Secret) error {
	c.username, c.password = secret.Text("username"), secret.Text("password")
	c.bearerToken = secret.Word("bearerToken")
	if strings.ContainsAny(c.bearerToken, "\r\n") {
		return errors.New("bearerToken has more than one line")
	}
	var err error
	c.tls, err = access.ReadTLS(secret.Data)
	return err
}

func (c *Credentials) readSSH(secret *access.Secret) error {
	identity, hosts := secret.Text("identity"), secret.Text("known_hosts")
	anyHostKey := secret.Flag(access.SkipVerifyKey)
	if identity == "" || (hosts == "" && !anyHostKey) {
		return errors.New("SSH needs both identity and known_hosts")
	}
	key, err := readIdentity(secret)
	if err != nil {
		return err
	}
	*c, err = SSHCredentials([]ssh.Signer{key}, hosts)
	c.anyHostKey = anyHostKey
	return err
}

// SSHCredentials offer each key in turn, as a person's SSH client does.
func SSHCredentials(keys []ssh.Signer, knownHosts string) (Credentials, error) {
	hosts, err := parseKnownHosts(knownHosts)
	return Credentials{identities: keys, knownHosts: hosts}, err
}

func readIdentity(secret *access.Secret) (ssh.Signer, error) {
	identity := []byte(secret.Text("identity"))
	key, err := ssh.ParsePrivateKey(identity)
	if _, encrypted := errors.AsType[*ssh.PassphraseMissingError](err); encrypted {
		passphrase := secret.Text("password")
		if passphrase == "" {
			return nil, errors.New("identity is encrypted: put its passphrase in password")
		}
		key, err = ssh.ParsePrivateKeyWithPassphrase(identity, []byte(passphrase))
	}
	if err != nil {
		return nil, fmt.Errorf("identity: %w", err)
	}
	return key, nil
}

// TLS returns whom the credentials trust, and their client certificate.
func (c Credentials) TLS() access.TLS { return c.tls }

// WithLogin keeps the TLS settings, and signs in with the bearer token or else the password.
func (c Credentials) WithLogin(username, password, bearerToken string) Credentials {
	return Credentials{username: username, password: password, bearerToken: bearerToken, tls: c.tls}
}

// forStranger keeps only what is safe to use with another host.
func (c Credentials) forStranger() Credentials {
	return Credentials{tls: c.tls.WithoutClientCertificate()}
}

// WithGitHubApp returns credentials that sign in as the GitHub App in a
// Secret's data, in place of any password or token.
func (c Credentials) WithGitHubApp(data map[string][]byte) (Credentials, error) {
	app, err := githubapp.Read(data)
	if err != nil {
		return c, err
	}
	c.app, c.bearerToken = app, ""
	return c, nil
}

// Package access is how Winch reaches the hosts that users name: credentials
// from Secrets, TLS, proxies, pooled connections and throttling.
package access

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/winchcd/winch/internal/text"
)

// Secret reads a Secret's entries as text, and keeps the first error in Err.
type Secret struct {
	Data map[string][]byte
	Err  error
}

// Text returns an entry without the line end that --from-file leaves on it.
func (s *Secret) Text(key string) string {
	text, err := text.Decode(s.Data[key])
	if err != nil && s.Err == nil {
		s.Err = fmt.Errorf("%s: %w", key, err)
	}
	return strings.TrimRight(string(text), "\r\n")
}

// Word returns an entry without any white space around it.
func (s *Secret) Word(key string) string { return strings.TrimSpace(s.Text(key)) }

// Flag returns an entry that is true or false. A missing one is false.
func (s *Secret) Flag(key string) bool {
	value, err := strconv.ParseBool(cmp.Or(s.Word(key), "false"))
	if err != nil && s.Err == nil {
		s.Err = fmt.Errorf("%s is neither true nor false", key)
	}
	return value
}

// SkipVerifyKey is the entry that leaves a server's certificate or host key unchecked. It is in the
// Secret, and not in a spec, because it is the Secret's credentials that it puts at risk.
const SkipVerifyKey = "insecureSkipVerify"

// TLS says whom to trust and who we are, in PEM. The zero value trusts the system's authorities.
type TLS struct {
	authorities, certificate, key string
	skipVerify                    bool
}

// ReadTLS takes SkipVerifyKey, ca.crt, tls.crt and tls.key from a Secret's data, or caFile, certFile and keyFile.
func ReadTLS(data map[string][]byte) (TLS, error) {
	secret := &Secret{Data: data}
	pick := func(key, legacy string) string {
		if len(data[key]) == 0 && len(data[legacy]) > 0 {
			return legacy
		}
		return key
	}
	caKey, certKey, keyKey := pick("ca.crt", "caFile"), pick("tls.crt", "certFile"), pick("tls.key", "keyFile")
	t := TLS{authorities: secret.Text(caKey), certificate: secret.Text(certKey), key: secret.Text(keyKey)}
	t.skipVerify = secret.Flag(SkipVerifyKey)
	switch {
	case secret.Err != nil:
		return TLS{}, secret.Err
	case t.authorities != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(t.authorities)):
		return TLS{}, fmt.Errorf("%s holds no PEM certificate", caKey)
	case (t.certificate == "") != (t.key == ""):
		return TLS{}, fmt.Errorf("%s and %s must be set together", certKey, keyKey)
	case t.certificate != "":
		if _, err := tls.X509KeyPair([]byte(t.certificate), []byte(t.key)); err != nil {
			return TLS{}, fmt.Errorf("%s and %s: %w", certKey, keyKey, err)
		}
	}
	return t, nil
}

// WithoutClientCertificate keeps only what is safe to use with another host.
func (t TLS) WithoutClientCertificate() TLS {
	return TLS{authorities: t.authorities, skipVerify: t.skipVerify}
}

// SkipsVerification reports whether any certificate is accepted.
func (t TLS) SkipsVerification() bool { return t.skipVerify }

// String keeps the key out of logs.
func (TLS) String() string { return "TLS settings" }

// Config returns a new configuration, which trusts the system's authorities too.
func (t TLS) Config() *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: t.skipVerify}
	if t.authorities != "" {
		var err error
		if config.RootCAs, err = x509.SystemCertPool(); err != nil {
			config.RootCAs = x509.NewCertPool()
		}
		config.RootCAs.AppendCertsFromPEM([]byte(t.authorities))
	}
	if pair, err := tls.X509KeyPair([]byte(t.certificate), []byte(t.key)); err == nil {
		config.Certificates = []tls.Certificate{pair}
	}
	return config
}

// ReadProxy takes a proxy's address, username and password from a Secret's data.
func ReadProxy(data map[string][]byte) (*url.URL, error) {
	secret := &Secret{Data: data}
	address, username, password := secret.Word("address"), secret.Text("username"), secret.Text("password")
	if secret.Err != nil {
		return nil, secret.Err
	}
	proxy, err := url.Parse(address)
	if err != nil || proxy.Hostname() == "" || proxy.Scheme == "ssh" || defaultPorts[proxy.Scheme] == "" ||
		strings.Trim(proxy.Path, "/")+proxy.RawQuery+proxy.Fragment != "" {
		return nil, errors.New("address must be http://, https:// or socks5://, followed by host:port")
	}
	if username != "" || password != "" {
		proxy.User = url.UserPassword(username, password)
	}
	return proxy, nil
}

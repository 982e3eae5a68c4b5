package destination

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/lifecycle"
)

// Config is the JSON under a cluster Secret's key "config".
type Config struct {
	BearerToken        string      `json:"bearerToken,omitempty"`
	Username           string      `json:"username,omitempty"`
	Password           string      `json:"password,omitempty"`
	TLS                TLSConfig   `json:"tlsClientConfig"`
	AWS                *AWSConfig  `json:"awsAuthConfig,omitempty"`
	Exec               *ExecConfig `json:"execProviderConfig,omitempty"`
	ProxyURL           string      `json:"proxyUrl,omitempty"`
	DisableCompression bool        `json:"disableCompression,omitempty"`
}

// TLSConfig says whom to trust and who we are, in PEM.
type TLSConfig struct {
	Insecure   bool   `json:"insecure"`
	ServerName string `json:"serverName,omitempty"`
	CAData     []byte `json:"caData,omitempty"`
	CertData   []byte `json:"certData,omitempty"`
	KeyData    []byte `json:"keyData,omitempty"`
}

// AWSConfig signs in to EKS with the controller's identity.
type AWSConfig struct {
	ClusterName string `json:"clusterName,omitempty"`
	RoleARN     string `json:"roleARN,omitempty"`
	Profile     string `json:"profile,omitempty"`
}

// ExecConfig is a program that prints credentials.
type ExecConfig struct {
	Command     string            `json:"command,omitempty"`
	Args        []string          `json:"args,omitempty"`
	Env         map[string]string `json:"env,omitempty"`
	APIVersion  string            `json:"apiVersion,omitempty"`
	InstallHint string            `json:"installHint,omitempty"`
}

// parseConfig's errors quote no value.
func parseConfig(text, server string) (*Config, error) {
	config := &Config{}
	if text == "" {
		return config, nil
	}
	if err := json.Unmarshal([]byte(text), config); err != nil {
		if syntax, is := errors.AsType[*json.SyntaxError](err); is {
			return nil, fmt.Errorf("config is not valid JSON, at byte %d", syntax.Offset)
		}
		if mismatch, is := errors.AsType[*json.UnmarshalTypeError](err); is && mismatch.Field != "" {
			return nil, fmt.Errorf("config.%s has the wrong type", mismatch.Field)
		}
		if _, is := errors.AsType[base64.CorruptInputError](err); is {
			return nil, errors.New("config.tlsClientConfig: caData, certData and keyData must be in base64")
		}
		return nil, errors.New("config must be a JSON object")
	}
	config.BearerToken = strings.TrimSpace(config.BearerToken)
	return config, config.check(server)
}

func (c *Config) check(server string) error {
	signsIn := c.BearerToken+c.Username+c.Password != "" || len(c.TLS.CertData) > 0 || c.AWS != nil || c.Exec != nil
	switch {
	case signsIn && server == argov1.LocalServer:
		// To pass over them would give Applications the controller's rights in place of these.
		return fmt.Errorf("%w; a project's destinationServiceAccounts limits rights there", lifecycle.Unsupported("config with credentials for the local cluster"))
	case signsIn && !strings.HasPrefix(server, "https://"):
		return errors.New("server must be an https:// URL, since config holds credentials")
	case len(c.TLS.CAData) > 0 && !x509.NewCertPool().AppendCertsFromPEM(c.TLS.CAData):
		return errors.New("config.tlsClientConfig.caData holds no PEM certificate")
	case c.AWS != nil && c.AWS.ClusterName == "":
		return errors.New("config.awsAuthConfig needs clusterName")
	case c.Exec != nil && c.Exec.Command == "":
		return errors.New("config.execProviderConfig needs command")
	}
	if len(c.TLS.CertData)+len(c.TLS.KeyData) > 0 {
		if _, err := tls.X509KeyPair(c.TLS.CertData, c.TLS.KeyData); err != nil {
			return errors.New("config.tlsClientConfig: certData and keyData are not a certificate and its key, in PEM")
		}
	}
	_, err := c.proxy()
	return err
}

func (c *Config) proxy() (*url.URL, error) {
	if c.ProxyURL == "" {
		return nil, nil
	}
	proxy, err := url.Parse(c.ProxyURL)
	if err != nil || proxy.Hostname() == "" || !slices.Contains([]string{"http", "https", "socks5"}, proxy.Scheme) {
		return nil, errors.New("config.proxyUrl must be http://, https:// or socks5://, followed by host:port")
	}
	return proxy, nil
}

package keyring

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/getsops/sops/v3/hcvault"
	"github.com/getsops/sops/v3/keyservice"
	vault "github.com/hashicorp/vault/api"

	"github.com/winchcd/winch/internal/access"
	"github.com/winchcd/winch/internal/render/egress"
)

// vaultPath has no dots at the start of a step. With "..", a file could spend
// the token on any endpoint of the server.
var vaultPath = regexp.MustCompile(`^/?\w[\w.@-]*(/\w[\w.@-]*)*/?$`)

// maxVaultAnswer keeps a server of the file's choosing from filling our memory.
const maxVaultAnswer = 1 << 20

func (k *Keyring) unwrapVault(ctx context.Context, key *keyservice.VaultKey, wrapped string) ([]byte, error) {
	address, err := url.Parse(key.GetVaultAddress())
	if err != nil || !access.IsHTTP(address) || address.User != nil {
		return nil, errors.New("the address must be an http or https URL")
	}
	if !vaultPath.MatchString(key.GetEnginePath()) || !vaultPath.MatchString(key.GetKeyName()) || strings.Contains(key.GetKeyName(), "/") {
		return nil, errors.New("the engine path or the key name is invalid")
	}
	token, err := k.vaultToken(key.GetVaultAddress())
	if err != nil {
		return nil, err
	}
	k.credentials.Add(token)
	transport, err := newVaultTransport(address, listed(k.vaultAddresses, key.GetVaultAddress()))
	if err != nil {
		return nil, err
	}

	master := hcvault.NewMasterKey(key.GetVaultAddress(), key.GetEnginePath(), key.GetKeyName())
	master.EncryptedKey = wrapped
	hcvault.Token(token).ApplyToMasterKey(master)
	hcvault.NewHTTPClient(&http.Client{Transport: transport}).ApplyToMasterKey(master)
	dataKey, err := master.DecryptContext(ctx)
	if refusal, ok := errors.AsType[*vault.ResponseError](err); ok {
		// A page that is not Vault's may be one that the repository's author cannot see.
		if refusal.RawError {
			refusal.Errors = nil
		}
		return nil, fmt.Errorf("%s answered %d %s", address.Host, refusal.StatusCode, strings.Join(refusal.Errors, "; "))
	}
	return dataKey, err
}

// vaultToken chooses the token that may be sent to an address.
func (k *Keyring) vaultToken(address string) (string, error) {
	if k.has(vaultTokenEntry) {
		switch {
		case len(k.entries[vaultTokenEntry]) == 0:
			return "", fmt.Errorf("%s of the decryption Secret is empty", vaultTokenEntry)
		case k.has(vaultPinEntry) && !listed(strings.Fields(string(k.entries[vaultPinEntry])), address):
			return "", fmt.Errorf("%s is not in %s of the decryption Secret", address, vaultPinEntry)
		}
		return string(k.entries[vaultTokenEntry]), nil
	}
	token := os.Getenv(vault.EnvVaultToken)
	switch {
	case token == "":
		return "", fmt.Errorf("the decryption Secret has no %s", vaultTokenEntry)
	case !listed(k.vaultAddresses, address):
		return "", fmt.Errorf("the decryption Secret has no %s, and the controller's own token is not allowed to go to %s", vaultTokenEntry, address)
	}
	return token, nil
}

func listed(addresses []string, address string) bool {
	return slices.ContainsFunc(addresses, func(allowed string) bool {
		return strings.TrimRight(allowed, "/") == strings.TrimRight(address, "/")
	})
}

// vaultTransport talks to one server. Unless the controller's operator listed
// that server, it gets none of the controller's certificates or headers.
type vaultTransport struct {
	next    *http.Transport
	server  *url.URL
	trusted bool
}

func newVaultTransport(server *url.URL, trusted bool) (*vaultTransport, error) {
	settings := vault.DefaultConfig() // For VAULT_CACERT and the proxy.
	next, ok := settings.HttpClient.Transport.(*http.Transport)
	if settings.Error != nil || !ok {
		return nil, errors.Join(errors.New("the controller's VAULT_ settings are invalid"), settings.Error)
	}
	next.DialContext = egress.Dial
	next.DisableKeepAlives = true
	if !trusted {
		next.TLSClientConfig.Certificates, next.TLSClientConfig.GetClientCertificate = nil, nil
	}
	return &vaultTransport{next: next, server: server, trusted: trusted}, nil
}

func (t *vaultTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != t.server.Scheme || request.URL.Host != t.server.Host {
		return nil, fmt.Errorf("a redirect to %s is not followed", request.URL.Host)
	}
	if !t.trusted {
		request = request.Clone(request.Context())
		for name := range request.Header {
			if !slices.Contains([]string{vault.AuthHeaderName, vault.NamespaceHeaderName, vault.RequestHeaderName}, name) {
				request.Header.Del(name)
			}
		}
	}
	response, err := t.next.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxVaultAnswer)
	}
	return response, err
}

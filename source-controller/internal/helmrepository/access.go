package helmrepository

import (
	"errors"
	"fmt"
	"strings"

	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/access"
	"github.com/winchcd/winch/internal/connect"
	"github.com/winchcd/winch/internal/helm/repository"
	"github.com/winchcd/winch/internal/registry"
	"github.com/winchcd/winch/source-controller/internal/source"
)

// Connect returns a client for a repository of the default type. Its errors are faults.
func Connect(runtime *source.Runtime, spec *sourcev1.HelmRepositorySpec, secrets connect.Secrets) (repository.Client, error) {
	if strings.HasPrefix(spec.URL, registry.Scheme) {
		return repository.Client{}, source.FetchStall(sourcev1.URLInvalidReason, errors.New("spec.url is an oci:// URL, which needs spec.type: oci"))
	}
	credentials, err := connect.ReadSecret(secrets, "spec.secretRef", spec.SecretRef, readPassword)
	if err != nil {
		return repository.Client{}, err
	}
	route, err := ReadRoute(spec, secrets)
	if err != nil {
		return repository.Client{}, err
	}
	credentials.TLS, credentials.PassOn = route.TLS, spec.PassCredentials
	if route.Proxy != nil {
		credentials.Proxy = route.Proxy.String()
	}
	client, err := repository.New(&runtime.Connections, spec.URL, credentials)
	if err != nil {
		return client, source.FetchStall(sourcev1.URLInvalidReason, fmt.Errorf("spec.url: %w", err))
	}
	return client, nil
}

func readPassword(data map[string][]byte) (repository.Credentials, error) {
	secret := &access.Secret{Data: data}
	credentials := repository.Credentials{Username: secret.Text("username"), Password: secret.Text("password")}
	// Some hosts take a token as either, and want the other empty.
	_, hasUsername := data["username"]
	_, hasPassword := data["password"]
	if secret.Err != nil || (hasUsername && hasPassword) {
		return credentials, secret.Err
	}
	if tls, err := access.ReadTLS(data); hasUsername || hasPassword || (err == nil && tls == access.TLS{}) {
		return credentials, errors.New("it needs both username and password")
	}
	return credentials, nil
}

// ReadRoute reads spec.proxySecretRef, and spec.certSecretRef or else the certificates that older manifests keep in spec.secretRef.
func ReadRoute(spec *sourcev1.HelmRepositorySpec, secrets connect.Secrets) (access.Route, error) {
	route, err := secrets.Route(spec.CertSecretRef, spec.ProxySecretRef)
	if err == nil && spec.CertSecretRef == nil {
		route.TLS, err = connect.ReadSecret(secrets, "spec.secretRef", spec.SecretRef, access.ReadTLS)
	}
	return route, err
}

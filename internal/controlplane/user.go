package controlplane

import (
	"errors"
	"fmt"
	"os"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// AdminGroup is the group whose members may do anything.
const AdminGroup = "system:masters"

// User holds the credentials of one name.
type User struct {
	// Config has no client-side rate limit.
	Config *rest.Config
	// Kubeconfig is the path of a file with the credentials inline.
	Kubeconfig string
}

// User issues credentials for name. The user has the rights that RBAC gives to
// the name and groups: all of them with AdminGroup, none by default. A name of
// the form system:serviceaccount:NAMESPACE:NAME has that account's bindings.
func (c *Cluster) User(name string, groups ...string) (*User, error) {
	pair, err := c.ca.Client(name, groups...)
	if err != nil {
		return nil, fmt.Errorf("issue a certificate for %s: %w", name, err)
	}
	const contextName = "winch-local"
	data, err := clientcmd.Write(clientcmdapi.Config{
		CurrentContext: contextName,
		Contexts:       map[string]*clientcmdapi.Context{contextName: {Cluster: contextName, AuthInfo: name}},
		Clusters:       map[string]*clientcmdapi.Cluster{contextName: {Server: c.url, CertificateAuthorityData: c.ca.Cert}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {ClientCertificateData: pair.Cert, ClientKeyData: pair.Key}},
	})
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.RESTConfigFromKubeConfig(data)
	if err != nil {
		return nil, err
	}
	config.QPS = -1

	file, err := os.CreateTemp(c.Dir, "kubeconfig-")
	if err != nil {
		return nil, err
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	return &User{Config: config, Kubeconfig: file.Name()}, nil
}

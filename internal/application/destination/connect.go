package destination

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/winchcd/winch/internal/applier"
	"github.com/winchcd/winch/internal/cloud"
	"github.com/winchcd/winch/internal/cluster"
)

// Connect returns a shared connection, and the function to call when it is no longer used. It makes no request to the cluster.
// Until then, wake is called whenever the answer of the connection's Reachable changes: when the cluster dies, and when it returns.
func Connect(ctx context.Context, engine *applier.Runtime, c Cluster, wake func()) (reached *cluster.Cluster, release func(), err error) {
	if err := c.Problem(); err != nil {
		return nil, nil, err
	}
	if c.IsLocal() {
		return engine.Acquire(applier.Remote{})
	}
	identity, err := engine.Clouds.Identity(ctx, nil, cloud.Request{})
	if err != nil {
		return nil, nil, err
	}
	pool, kubeconfigs, tokens := engine.Remotes()
	trust := Trust{KubeconfigOptions: kubeconfigs, Identity: identity, Address: tokens.Trusts(c.Server)}
	return pool.AcquireMonitored(cluster.Monitored{
		Key: c.Connection, Pace: cluster.DefaultPace, Confined: len(c.Namespaces) > 0,
		Configure: func() (*rest.Config, error) { return c.RESTConfig(trust) },
	}, wake)
}

// Trust is what a cluster Secret may ask of the process that reads it.
type Trust struct {
	cluster.KubeconfigOptions
	// Identity signs in to clouds.
	Identity cloud.Identity
	// Address lets a cloud's token go to a server that is not under that cloud's own domain.
	Address bool
}

// RESTConfig returns how to reach a remote cluster.
func (c Cluster) RESTConfig(trust Trust) (*rest.Config, error) {
	if c.problem != nil {
		return nil, c.Problem()
	}
	if c.IsLocal() || c.config == nil {
		return nil, errors.New("no Secret says how to reach this cluster")
	}
	config, err := c.config.rest(c.Server, trust)
	return config, c.blame(err)
}

func (c *Config) rest(server string, trust Trust) (*rest.Config, error) {
	config := &rest.Config{Host: server, DisableCompression: c.DisableCompression, TLSClientConfig: rest.TLSClientConfig{
		ServerName: c.TLS.ServerName, CAData: c.TLS.CAData, CertData: c.TLS.CertData, KeyData: c.TLS.KeyData,
	}}
	if c.TLS.Insecure {
		if !trust.AllowInsecureTLS {
			return nil, errors.New("config.tlsClientConfig.insecure needs the controller's --insecure-kubeconfig-tls; give caData instead")
		}
		config.Insecure, config.CAData = true, nil
	}
	if proxy, _ := c.proxy(); proxy != nil {
		config.Proxy = http.ProxyURL(proxy)
	}
	switch signIn := c.cloudSignIn(); {
	case signIn != nil:
		token, err := signIn.tokens(server, c.ProxyURL != "", trust)
		if err != nil {
			return nil, err
		}
		config.WrapTransport = cluster.Renewing(token)
	case c.Exec != nil && !trust.AllowExec:
		return nil, errors.New("config.execProviderConfig would run a program, which needs the controller's --insecure-kubeconfig-exec")
	case c.Exec != nil:
		config.ExecProvider = &clientcmdapi.ExecConfig{
			Command: c.Exec.Command, Args: c.Exec.Args, APIVersion: c.Exec.APIVersion, InstallHint: c.Exec.InstallHint,
			InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
		}
		for _, name := range slices.Sorted(maps.Keys(c.Exec.Env)) {
			config.ExecProvider.Env = append(config.ExecProvider.Env, clientcmdapi.ExecEnvVar{Name: name, Value: c.Exec.Env[name]})
		}
	case c.BearerToken != "":
		config.BearerToken = c.BearerToken
	default:
		config.Username, config.Password = c.Username, c.Password
	}
	return config, nil
}

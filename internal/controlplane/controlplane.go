// Package controlplane runs a real Kubernetes control plane on loopback, for
// tests, the demo and the benchmark. It needs no root, and has no nodes.
package controlplane

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/winchcd/winch/internal/process"
	"github.com/winchcd/winch/internal/testcerts"
)

// AdminUser is the name behind Cluster.Config and Cluster.Kubeconfig.
const AdminUser = "admin"

// Options chooses what runs besides etcd and kube-apiserver.
type Options struct {
	// CRDs has Winch's installed.
	CRDs bool
	// ControllerManager also runs kube-controller-manager. Without it, nothing
	// collects garbage, finishes deleting namespaces or aggregates roles.
	ControllerManager bool
	// Audit records requests for Cluster.Audit.
	Audit bool
	// Issuer names the cluster in its ServiceAccounts' tokens. The default is https://kubernetes.default.svc.
	Issuer string
	// APIServerFlags and ControllerManagerFlags are added to those programs' own.
	APIServerFlags, ControllerManagerFlags []string
	// APIServerEnv is added to kube-apiserver's environment.
	APIServerEnv []string
}

// Cluster is a running control plane.
type Cluster struct {
	// Config is the administrator's, with no client-side rate limit.
	Config *rest.Config
	// Kubeconfig is the path of the administrator's file, credentials inline.
	Kubeconfig string
	// Dir holds data, keys and logs until Stop. Callers may add files.
	Dir string

	url       string
	etcdURL   string
	ca        *testcerts.Pair
	http      *http.Client
	processes []*process.Process
	// apiServer is how the one at apiServerIndex in processes was started.
	apiServer      process.Spec
	apiServerIndex int
}

// Start returns when the cluster serves requests. ctx bounds only the start:
// the cluster runs until Stop, or until this process ends.
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	dir, err := os.MkdirTemp("", "winch-cluster-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{Dir: dir}
	if err := c.start(ctx, opts); err != nil {
		c.Stop()
		return nil, fmt.Errorf("start the control plane: %w", err)
	}
	return c, nil
}

// Stop ends every process and removes Dir. It may be called twice.
func (c *Cluster) Stop() {
	// The data is thrown away, so a graceful shutdown would only take time.
	for _, p := range slices.Backward(c.processes) {
		p.Kill()
	}
	_ = os.RemoveAll(c.Dir)
}

// Err tells which process has ended, if any has.
func (c *Cluster) Err() error {
	for _, p := range c.processes {
		if err := p.Err(); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) start(ctx context.Context, opts Options) error {
	var apiAddr, etcdAddr, peerAddr string
	for _, addr := range []*string{&apiAddr, &etcdAddr, &peerAddr} {
		var err error
		if *addr, err = process.FreeAddr(ctx); err != nil {
			return err
		}
	}
	c.url, c.etcdURL = "https://"+apiAddr, "http://"+etcdAddr
	if err := c.writeCredentials(); err != nil {
		return err
	}
	if err := c.startEtcd(ctx, etcdAddr, peerAddr); err != nil {
		return err
	}
	if err := c.startAPIServer(ctx, apiAddr, etcdAddr, opts); err != nil {
		return err
	}
	// The garbage collector would take half a minute to hear of CRDs that come after it.
	if opts.CRDs {
		if err := c.InstallCRDs(ctx); err != nil {
			return err
		}
	}
	if opts.ControllerManager {
		return c.startControllerManager(ctx, opts.ControllerManagerFlags)
	}
	return nil
}

func (c *Cluster) writeCredentials() error {
	var err error
	if c.ca, err = testcerts.NewAuthority("winch-local-ca"); err != nil {
		return err
	}
	server, err := c.ca.Server("localhost", net.IPv4(127, 0, 0, 1))
	if err != nil {
		return err
	}
	for name, data := range map[string][]byte{"ca.crt": c.ca.Cert, "server.crt": server.Cert, "server.key": server.Key} {
		if err := os.WriteFile(c.path(name), data, 0o600); err != nil {
			return err
		}
	}
	admin, err := c.User(AdminUser, AdminGroup)
	if err != nil {
		return err
	}
	c.Config, c.Kubeconfig = admin.Config, admin.Kubeconfig
	c.http, err = rest.HTTPClientFor(c.Config)
	return err
}

func (c *Cluster) startEtcd(ctx context.Context, addr, peerAddr string) error {
	url, peerURL := "http://"+addr, "http://"+peerAddr
	var env []string
	if runtime.GOARCH != "amd64" {
		env = []string{"ETCD_UNSUPPORTED_ARCH=" + runtime.GOARCH} // etcd 3.4 asks for this on arm64.
	}
	return c.run(ctx, process.Spec{Name: "etcd", Env: env, Args: []string{
		"--data-dir=" + c.path("etcd"),
		"--unsafe-no-fsync",
		"--listen-client-urls=" + url,
		"--advertise-client-urls=" + url,
		"--listen-peer-urls=" + peerURL,
		"--initial-advertise-peer-urls=" + peerURL,
		"--initial-cluster=default=" + peerURL,
	}}, process.HTTPOK(http.DefaultClient, url+"/health"))
}

func (c *Cluster) startAPIServer(ctx context.Context, addr, etcdAddr string, opts Options) error {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return err
	}
	args := []string{
		"--etcd-servers=http://" + etcdAddr,
		"--bind-address=" + host,
		"--advertise-address=" + host,
		"--secure-port=" + port,
		"--endpoint-reconciler-type=none", // Endpoints may not hold a loopback address.
		"--cert-dir=" + c.Dir,
		"--tls-cert-file=" + c.path("server.crt"),
		"--tls-private-key-file=" + c.path("server.key"),
		"--client-ca-file=" + c.path("ca.crt"),
		"--authorization-mode=RBAC",
		"--allow-privileged",
		"--service-cluster-ip-range=10.96.0.0/16",
		"--service-account-issuer=" + cmp.Or(opts.Issuer, "https://kubernetes.default.svc"),
		"--service-account-key-file=" + c.path("server.key"),
		"--service-account-signing-key-file=" + c.path("server.key"),
	}
	if !opts.ControllerManager {
		// Nothing would create the default account that the plugin wants for a Pod.
		args = append(args, "--disable-admission-plugins=ServiceAccount")
	}
	if opts.Audit {
		flags, err := c.auditFlags()
		if err != nil {
			return err
		}
		args = append(args, flags...)
	}
	c.apiServer = process.Spec{Name: "kube-apiserver", Args: append(args, opts.APIServerFlags...), Env: opts.APIServerEnv}
	c.apiServerIndex = len(c.processes)
	return c.run(ctx, c.apiServer,
		process.HTTPOK(c.http, c.url+"/readyz"),
		process.HTTPOK(c.http, c.url+"/api/v1/namespaces/default"))
}

func (c *Cluster) startControllerManager(ctx context.Context, flags []string) error {
	user, err := c.User(controllerManagerUser, AdminGroup)
	if err != nil {
		return err
	}
	return c.run(ctx, process.Spec{Name: "kube-controller-manager", Args: append([]string{
		"--kubeconfig=" + user.Kubeconfig,
		"--leader-elect=false",
		"--secure-port=0",
		"--root-ca-file=" + c.path("ca.crt"),
		"--service-account-private-key-file=" + c.path("server.key"),
		"--flex-volume-plugin-dir=" + c.path("volume-plugins"),
	}, flags...)}, process.HTTPOK(c.http, c.url+"/api/v1/namespaces/default/serviceaccounts/default"))
}

// run starts the tool that spec names, and waits for each check in turn.
func (c *Cluster) run(ctx context.Context, spec process.Spec, checks ...func(context.Context) error) error {
	p, err := c.launch(spec)
	if err != nil {
		return err
	}
	c.processes = append(c.processes, p)
	for _, check := range checks {
		if err := p.Await(ctx, check); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) launch(spec process.Spec) (*process.Process, error) {
	var err error
	if spec.Path, err = FindTool(spec.Name); err != nil {
		return nil, err
	}
	spec.LogFile = c.path(spec.Name + ".log")
	return process.Start(spec)
}

func (c *Cluster) path(name string) string { return filepath.Join(c.Dir, name) }

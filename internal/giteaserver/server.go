// Package giteaserver runs the real Gitea, for tests, the demo and the benchmark.
package giteaserver

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/process"
)

// Server is a Gitea with one user, who is an administrator.
type Server struct {
	// URL has no trailing slash.
	URL string
	// Token has every scope of the user.
	Username, Password, Token string

	dir, gitea, git string
	client          *http.Client
	process         *process.Process
}

// Options configure a Server. The zero value serves only HTTP, on loopback.
type Options struct {
	// Host is the IPv4 address to listen on.
	Host string
	// SSH serves Git over SSH too.
	SSH bool
}

// Start runs Gitea in a new temporary folder. ctx bounds the start alone.
func Start(ctx context.Context) (*Server, error) { return StartWith(ctx, Options{}) }

// StartWith is Start with options.
func StartWith(ctx context.Context, options Options) (*Server, error) {
	s := &Server{Username: "dev", Password: rand.Text(), client: &http.Client{Transport: &http.Transport{}}}
	var err error
	if s.gitea, err = controlplane.FindTool("gitea"); err != nil {
		return nil, err
	}
	if s.git, err = controlplane.FindTool("git"); err != nil {
		return nil, err
	}
	if s.dir, err = os.MkdirTemp("", "winch-gitea-"); err != nil {
		return nil, err
	}
	if err = s.serve(ctx, options); err == nil {
		err = s.createUser(ctx)
	}
	if err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// Stop ends Gitea and removes its data.
func (s *Server) Stop() {
	if s.process != nil {
		s.process.Kill()
	}
	s.client.CloseIdleConnections()
	_ = os.RemoveAll(s.dir)
}

func (s *Server) serve(ctx context.Context, options Options) error {
	host, ssh := cmp.Or(options.Host, "127.0.0.1"), "DISABLE_SSH = true"
	port, err := freePort(ctx)
	if err == nil && options.SSH {
		ssh, err = s.configureSSH(ctx, host)
	}
	if err := cmp.Or(err, s.makeTokenKey()); err != nil {
		return err
	}
	s.URL = "http://" + net.JoinHostPort(host, port)
	if err := os.WriteFile(s.configFile(), fmt.Appendf(nil, config, s.dir, host, port, ssh), 0o600); err != nil {
		return err
	}
	s.process, err = process.Start(process.Spec{
		Name: "gitea", Path: s.gitea, Args: s.arguments("web"), Env: s.environment(), LogFile: filepath.Join(s.dir, "gitea.log"),
	})
	if err != nil {
		return err
	}
	return s.process.Await(ctx, process.HTTPOK(s.client, s.URL+"/api/healthz"))
}

func freePort(ctx context.Context) (string, error) {
	addr, err := process.FreeAddr(ctx)
	_, port, _ := net.SplitHostPort(addr)
	return port, err
}

// configureSSH makes the host key itself, because Gitea's own, RSA of 4096 bits, takes seconds.
func (s *Server) configureSSH(ctx context.Context, host string) (string, error) {
	port, err := freePort(ctx)
	if err != nil {
		return "", err
	}
	_, key, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return "", err
	}
	file := filepath.Join(s.dir, "host-key")
	return fmt.Sprintf(sshConfig, host, port, file), writeKey(file, key)
}

// makeTokenKey saves the same seconds. An ES256 key would be quicker still, but Gitea publishes
// its coordinates without leading zeros, which makes one key in 128 invalid.
func (s *Server) makeTokenKey() error {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return err
	}
	return writeKey(filepath.Join(s.dir, tokenKeyFile), key)
}

func writeKey(file string, key any) error {
	encoded, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	return os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}), 0o600)
}

func (s *Server) createUser(ctx context.Context) error {
	cmd := exec.CommandContext(ctx, s.gitea, s.arguments("admin", "user", "create", "--admin", "--must-change-password=false",
		"--username", s.Username, "--password", s.Password, "--email", authorEmail)...)
	cmd.Env = append(os.Environ(), s.environment()...)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("gitea admin user create: %w: %s", err, output)
	}
	var err error
	s.Token, err = s.CreateToken(ctx, "all")
	return err
}

func (s *Server) configFile() string { return filepath.Join(s.dir, "app.ini") }

func (s *Server) arguments(command ...string) []string {
	return append([]string{"--work-path", s.dir, "--config", s.configFile()}, command...)
}

// environment keeps Gitea, which writes to ~/.ssh and ~/.gitconfig, out of the user's home.
func (s *Server) environment() []string { return []string{"HOME=" + s.dir} }

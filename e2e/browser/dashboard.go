// Package browser runs bin/dashboard and the scripts in dashboard/web/e2e, for the benchmark
// and for its own tests, which have the build tag "browser".
//
// With WINCH_BROWSER_STAY=FILE, the test runs no spec. It describes its cluster in that file, and keeps it
// until the file is removed. Give go test -timeout=0, and then, in dashboard/web:
//
//	WINCH_WORLD=FILE WINCH_UI=../internal/assets/dist/ui npx playwright test
//
// WINCH_UI serves the latest `npm run build` in place of the embedded one. WINCH_SCREENSHOTS=1 has a
// run write docs/images, and nothing else.
package browser

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/process"
	"github.com/winchcd/winch/internal/testenv"
)

// ownRole stands in for account.yaml, which names the role as the profiles rename it.
const ownRole = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: winch-dashboard},
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: dashboard},
subjects: [{kind: ServiceAccount, name: dashboard, namespace: flux-system}]}`

// StartDashboard serves at addr, with the rights that the default profile gives it. The caller must Kill it.
// providers is that list of sign-in.yaml, and files are those that it names.
func StartDashboard(ctx context.Context, env *testenv.Env, addr, providers string, files map[string]string) (*process.Process, error) {
	root, err := controlplane.ProjectRoot()
	if err != nil {
		return nil, err
	}
	for _, name := range []string{"role.yaml", "user-roles.yaml", "project-roles.yaml", "cluster-admin.yaml"} {
		manifests, err := os.ReadFile(filepath.Join(root, "manifests", "dashboard", name))
		if err == nil {
			err = env.Apply(ctx, manifests)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := env.Apply(ctx, []byte("---\n"+ownRole)); err != nil {
		return nil, err
	}
	account, err := env.User("system:serviceaccount:" + meta.DefaultNamespace + ":dashboard")
	if err != nil {
		return nil, err
	}
	folder := map[string]string{"sign-in.yaml": fmt.Sprintf("url: http://%s\nproviders: %s\n", addr, providers), "session.key": rand.Text() + rand.Text()}
	maps.Copy(folder, files)
	dir, err := os.MkdirTemp(env.Dir, "sign-in-")
	if err != nil {
		return nil, err
	}
	for name, content := range folder {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			return nil, err
		}
	}
	probes, err := process.FreeAddr(ctx)
	if err != nil {
		return nil, err
	}
	dashboard, err := process.Start(process.Spec{
		Name: "dashboard", Path: filepath.Join(root, "bin", "dashboard"), LogFile: filepath.Join(env.Dir, "dashboard.log"),
		Args: []string{"--addr=" + addr, "--health-addr=" + probes, "--sign-in-dir=" + dir},
		Env:  []string{"KUBECONFIG=" + account.Kubeconfig, "TMPDIR=" + env.Dir},
	})
	if err != nil {
		return nil, fmt.Errorf("run `make dashboard` first: %w", err)
	}
	if err := dashboard.Await(ctx, process.HTTPOK(http.DefaultClient, "http://"+addr+"/")); err != nil {
		dashboard.Kill()
		return nil, err
	}
	return dashboard, nil
}

// Node returns the command that runs Node.js in dashboard/web.
func Node(ctx context.Context, args ...string) (*exec.Cmd, error) {
	root, err := controlplane.ProjectRoot()
	if err != nil {
		return nil, err
	}
	node, err := controlplane.FindTool("node")
	if err != nil {
		return nil, err
	}
	command := exec.CommandContext(ctx, node, args...)
	command.Dir, command.Env, command.Stderr = filepath.Join(root, "dashboard", "web"), os.Environ(), os.Stderr
	// An interrupt lets Playwright close its browser.
	command.Cancel = func() error { return command.Process.Signal(os.Interrupt) }
	return command, nil
}

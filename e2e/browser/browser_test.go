//go:build browser

package browser

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/winchcd/winch/e2e/stack"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/giteaserver"
	"github.com/winchcd/winch/internal/process"
	"github.com/winchcd/winch/internal/testenv"
)

// world is what the specs are told. dashboard/web/e2e/world.ts has the same fields.
type world struct {
	URL        string `json:"url"`
	LocalURL   string `json:"localUrl"`
	Password   string `json:"password"`
	Kubectl    string `json:"kubectl"`
	Kubeconfig string `json:"kubeconfig"`
	Checkout   string `json:"checkout"`
	Markup     string `json:"markup"`
}

// markup would show as an element, and raise a policy violation, if it were ever taken for HTML.
const markup = `<img id=injected src=x onerror=alert(1)><b>bold</b>`

// The directory's port is reserved, and nothing listens on it.
const providers = `
  - name: sso
    label: Gitea
    prefix: ""
    oidc: {issuer: %q, clientID: %q, clientSecretFile: sso.secret, usernameClaim: preferred_username, groupsClaim: groups}
  - name: directory
    label: the directory
    ldap: {url: "ldap://%s", users: {baseDN: "dc=example,dc=com"}}`

type harness struct {
	*testing.T
	stack *stack.Stack
}

func (h harness) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h harness) freeAddr() string {
	addr, err := process.FreeAddr(h.Context())
	h.must(err)
	return addr
}

// own ends a process with the test, and shows its log if that has failed.
func (h harness) own(p *process.Process, err error) *process.Process {
	h.Helper()
	h.must(err)
	h.Cleanup(func() {
		if p.Kill(); h.Failed() {
			h.Log(process.Tail(p.Logs(), 20))
		}
	})
	return p
}

func TestTheDashboardInChromium(t *testing.T) {
	h, ctx := harness{T: t}, t.Context()
	var err error
	h.stack, err = stack.Start(ctx, stack.SimulatedCluster())
	h.must(err)
	t.Cleanup(h.stack.Stop)
	h.must(h.stack.StartAllControllers(ctx))
	h.simulateNode()

	w := world{Password: rand.Text(), Kubectl: testenv.Tool(t, "kubectl"), Kubeconfig: h.stack.Kubeconfig, Markup: markup}
	w.Checkout = h.seed()
	w.URL, w.LocalURL = h.serveBehindGitea(w.Password), h.serveLocally()
	h.awaitFleet()

	described, err := json.Marshal(w)
	h.must(err)
	if file := os.Getenv("WINCH_BROWSER_STAY"); file != "" {
		h.must(os.WriteFile(file, described, 0o600))
		t.Logf("%s is up until %s is removed", w.URL, file)
		for ; err == nil; _, err = os.Stat(file) {
			time.Sleep(time.Second)
		}
		return
	}
	file := filepath.Join(t.TempDir(), "world.json")
	h.must(os.WriteFile(file, described, 0o600))
	playwright, err := Node(ctx, filepath.Join("node_modules", "@playwright", "test", "cli.js"), "test")
	h.must(err)
	playwright.Env, playwright.Stdout = append(playwright.Env, "WINCH_WORLD="+file), os.Stdout
	h.must(playwright.Run())
	h.must(h.stack.Err())
}

// serveBehindGitea makes the people of testdata/people.yaml, and sam, who has no role.
func (h harness) serveBehindGitea(password string) string {
	ctx, addr := h.Context(), h.freeAddr()
	gitea, err := giteaserver.Start(ctx)
	h.must(err)
	h.Cleanup(gitea.Stop)
	for _, name := range []string{"ada", "olga", "vic", "sam"} {
		h.must(gitea.Call(ctx, http.MethodPost, "/admin/users", map[string]any{
			"username": name, "email": name + "@example.com", "password": password, "must_change_password": false,
		}, nil))
	}
	h.must(gitea.Call(ctx, http.MethodPost, "/admin/users/ada/orgs", map[string]any{"username": "platform"}, nil))
	var client struct {
		ID     string `json:"client_id"`
		Secret string `json:"client_secret"`
	}
	h.must(gitea.Call(ctx, http.MethodPost, "/user/applications/oauth2", map[string]any{
		"name": "Winch", "confidential_client": true, "redirect_uris": []string{"http://" + addr + "/auth/sso/callback"},
	}, &client))
	h.own(StartDashboard(ctx, h.stack.Env, addr, fmt.Sprintf(providers, gitea.URL, client.ID, h.freeAddr()), map[string]string{"sso.secret": client.Secret}))
	h.apply("people.yaml", nil)
	return "http://" + addr
}

// serveLocally returns the address that `winch ui` prints.
func (h harness) serveLocally() (address string) {
	root, err := controlplane.ProjectRoot()
	h.must(err)
	ui := h.own(process.Start(process.Spec{
		Name: "winch ui", Path: filepath.Join(root, "bin", "winch"), Args: []string{"ui", "--kubeconfig", h.stack.Kubeconfig},
		LogFile: filepath.Join(h.stack.Dir, "winch-ui.log"),
	}))
	printed := regexp.MustCompile(`http://\S+#token=\S+`)
	h.must(ui.Await(h.Context(), func(context.Context) error {
		address = printed.FindString(ui.Logs())
		return testenv.Want(address != "", "an address")
	}))
	return address
}

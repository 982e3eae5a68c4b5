package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"connectrpc.com/connect"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	pb "github.com/winchcd/winch/dashboard/api/v1"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/gitserver"
	"github.com/winchcd/winch/internal/process"
	"github.com/winchcd/winch/internal/testenv"
)

const (
	dashboardUser = "dashboard"
	control       = "argocd"
	// anySignIn is never used, and never reached: these tests send tokens.
	anySignIn = `{url: "http://127.0.0.1:8080", providers: [{name: sso, oidc: {issuer: "http://127.0.0.1:1", clientID: winch, clientSecretFile: sso.secret}}]}`
)

var (
	env    *testenv.Env
	git    *gitserver.Server
	root   string
	shared *server
)

// server is a dashboard with the rights that the default profile gives it.
type server struct {
	*process.Process
	url string
}

func TestMain(m *testing.M) {
	testenv.Main(m, controlplane.Options{Audit: true}, func(e *testenv.Env) (err error) {
		env = e
		if root, err = controlplane.ProjectRoot(); err != nil {
			return err
		}
		if git, err = gitserver.Start(gitserver.Options{Dir: filepath.Join(e.Dir, "git")}); err != nil {
			return err
		}
		if err := install(context.Background()); err != nil {
			return err
		}
		for _, name := range []string{"source-controller", "kustomize-controller", "application-controller"} {
			options := controlplane.ControllerOptions{Name: name, Binary: filepath.Join(root, "bin", name), Storage: name == "source-controller"}
			if _, err := e.StartShared(options); err != nil {
				return fmt.Errorf("%w; 'make build' builds it", err)
			}
		}
		shared, err = startServer(context.Background(), anySignIn)
		return err
	})
}

func install(ctx context.Context) error {
	for _, name := range []string{"common/approvals.yaml", "dashboard/role.yaml", "dashboard/user-roles.yaml", "dashboard/project-roles.yaml"} {
		manifests, err := os.ReadFile(filepath.Join(root, "manifests", name))
		if err == nil {
			err = env.Apply(ctx, manifests)
		}
		if err != nil {
			return err
		}
	}
	return env.Apply(ctx, []byte("{apiVersion: v1, kind: Namespace, metadata: {name: "+control+"}}"))
}

func startServer(ctx context.Context, signIn string, args ...string) (*server, error) {
	dir, err := os.MkdirTemp(env.Dir, "dashboard-")
	if err != nil {
		return nil, err
	}
	for name, content := range map[string]string{"sign-in.yaml": signIn, "session.key": rand.Text() + rand.Text(), "sso.secret": "unused"} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	user, userErr := env.User(dashboardUser, controlplane.AdminGroup)
	addr, addrErr := process.FreeAddr(ctx)
	health, healthErr := process.FreeAddr(ctx)
	if err = errors.Join(err, userErr, addrErr, healthErr); err != nil {
		return nil, err
	}
	p, err := process.Start(process.Spec{
		Name: "dashboard", Path: filepath.Join(root, "bin", "dashboard"), LogFile: dir + ".log", Env: []string{"KUBECONFIG=" + user.Kubeconfig, "TMPDIR=" + dir},
		Args: append([]string{"--addr=" + addr, "--health-addr=" + health, "--sign-in-dir=" + dir, "--recheck-interval=300ms"}, args...),
	})
	if err != nil {
		return nil, err
	}
	return &server{p, "http://" + addr}, p.Await(ctx, process.HTTPOK(http.DefaultClient, "http://"+health+"/readyz"))
}

// fixture is a namespace and a repository. In text, @ns@ and @repo@ stand for them.
type fixture struct {
	testenv.Objects
	repo *gitserver.Repo
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	f := &fixture{Objects: testenv.Objects{T: t, Env: env, NS: env.Namespace(t)}}
	var err error
	f.repo, err = git.NewRepo(f.NS)
	f.Must(err)
	return f
}

func (f *fixture) declare(manifests string) {
	f.Helper()
	f.Apply(strings.ReplaceAll(manifests, "@repo@", f.repo.URL))
}

// commit gives the folder of that name a ConfigMap of that name.
func (f *fixture) commit(name, value string) {
	f.Helper()
	_, err := f.repo.Publish("Set "+value, map[string]string{
		name + "/map.yaml": fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {value: %q}}", name, value),
	})
	f.Must(err)
}

// kustomization declares one that needs approval, for the folder of its name.
func (f *fixture) kustomization(name string) *pb.Ref {
	f.Helper()
	f.declare(fmt.Sprintf(`---
{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: repo}, spec: {url: "@repo@", interval: 1s, ref: {branch: main}}}
---
{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: %[1]s},
  spec: {interval: 1h, prune: true, path: %[1]s, targetNamespace: "@ns@", sourceRef: {kind: GitRepository, name: repo}, sync: {mode: Manual}}}`, name))
	return &pb.Ref{Kind: "Kustomization", Namespace: f.NS, Name: name}
}

// caller is a ServiceAccount with a token.
type caller struct {
	pb.DashboardServiceClient
	name, token string
}

func (c *caller) Do(request *http.Request) (*http.Response, error) {
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	return http.DefaultClient.Do(request)
}

func callerWith(name, token string) *caller {
	c := &caller{name: name, token: token}
	c.DashboardServiceClient = pb.NewDashboardServiceClient(c, shared.url)
	return c
}

// account has a role of the dashboard's in the fixture's namespace, unless role is "".
func (f *fixture) account(name, role string, audiences ...string) *caller {
	f.Helper()
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: f.NS, Name: name}}
	f.Must(env.Client.Create(f.Context(), account))
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: audiences}}
	f.Must(env.Client.SubResource("token").Create(f.Context(), account, request))
	if role != "" {
		f.bind(name, "ClusterRole", "winch-dashboard-"+role)
	}
	return callerWith("system:serviceaccount:"+f.NS+":"+name, request.Status.Token)
}

func (f *fixture) bind(account, kind, role string) {
	f.Helper()
	f.Apply(fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %[1]s},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: %s, name: %s}, subjects: [{kind: ServiceAccount, name: %[1]s, namespace: "@ns@"}]}`, account, kind, role))
}

// await returns an application's detail once check accepts it.
func (f *fixture) await(c *caller, ref *pb.Ref, what string, check func(*pb.ApplicationDetail) bool) (detail *pb.ApplicationDetail) {
	f.Helper()
	testenv.Eventually(f.T, func() error {
		response, err := c.GetApplication(f.Context(), &pb.GetApplicationRequest{Ref: ref})
		if err != nil {
			return err
		}
		detail = response.Detail
		return testenv.Want(check(detail), "%s, not %v", what, detail.Application)
	})
	return detail
}

func (f *fixture) awaitsApproval(c *caller, ref *pb.Ref) *pb.Application {
	f.Helper()
	return f.await(c, ref, "a render to approve", func(d *pb.ApplicationDetail) bool {
		return d.Application.Attention == pb.Attention_ATTENTION_AWAITING_APPROVAL && d.Application.TargetDigest != ""
	}).Application
}

// lists waits until a caller's list has exactly these names.
func (f *fixture) lists(c *caller, names ...string) {
	f.Helper()
	testenv.Eventually(f.T, func() error {
		response, err := c.ListApplications(f.Context(), &pb.ListApplicationsRequest{})
		if err != nil {
			return err
		}
		var got []string
		for _, app := range response.Applications {
			got = append(got, app.Ref.Name)
		}
		return testenv.Want(strings.Join(got, " ") == f.Expand(strings.Join(names, " ")), "%s to see %q, not %q", c.name, names, got)
	})
}

func outcome(err error) string {
	if err == nil {
		return "ok"
	}
	return connect.CodeOf(err).String()
}

func (f *fixture) refused(err error, code connect.Code, part string) {
	f.Helper()
	if err == nil || connect.CodeOf(err) != code || !strings.Contains(err.Error(), part) {
		f.Fatalf("got %v, want %s with %q", err, code, part)
	}
}

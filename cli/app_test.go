package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/gitserver"
)

// newAppProject is a project whose repository is read by the Application app, with manual sync. Its namespace is
// the control namespace and the destination's. spec replaces the local destination.
func newAppProject(t *testing.T, content files, spec string, prerequisites func(*project)) (*project, *gitserver.Server) {
	p := newBareProject(t)
	git := p.serveGit(gitserver.Options{})
	p.push(content)
	prerequisites(p)
	runApplicationController(t, env, p.namespace)
	p.addArgo(applicationKind, "app", "", fmt.Sprintf("source: {repoURL: %q, path: apps}, %s", p.repo.URL, strings.ReplaceAll(spec, "NS", p.namespace)))
	return p, git
}

func (p *project) push(content files) (commit string) {
	p.t.Helper()
	commit, err := p.repo.Publish("A change", content)
	check(p.t, err)
	return commit
}

func TestAppDiffSyncAndRollback(t *testing.T) {
	const secret = "---\n{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: %s}}\n"
	const hook = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {argocd.argoproj.io/hook: PreSync}}, data: {v: ran}}\n"
	const guarded = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: guarded, annotations: {argocd.argoproj.io/sync-options: Prune=confirm}}, data: {v: kept}}\n"
	p, git := newAppProject(t, only(configMap("a", "v: one")+configMap("b", "v: one")+guarded+fmt.Sprintf(secret, "hunter2-first")+hook),
		// No garbage collector runs, which a deletion in the foreground would wait for.
		`destination: {name: in-cluster, namespace: NS}, syncPolicy: {syncOptions: [PrunePropagationPolicy=background]}`, func(*project) {})
	out := p.winch("app diff app --refresh").exits(exitFailure, []string{"hooks are not compared"})
	contains(t, out, p.header("ConfigMap", "a"), "+  v: one", p.header("Secret", "login"))
	lacks(t, out, "hunter2", "hook")
	p.winch("app sync app --dry-run").succeeds("nothing was requested")
	p.holds("a", "")
	first := p.winch("app sync app")
	first.succeeds("sync 1 succeeded")
	lacks(t, first.progress(), "warning")
	p.holds("hook", "ran")
	p.winch("app wait app").succeeds()
	wantOutput(t, p.winch("app diff app").succeeds(), "")
	p.answers("trace cm/a", 0, "Applied by:   Application/NS/app", p.repo.URL+" path apps", "Subject:    A change", "Approver:   admin")
	p.answers("why app app", 0)

	// A sync looks for the newest commit by itself, and one that is limited leaves the rest.
	second := p.push(only(configMap("a", "v: two") + configMap("c", "v: two") + fmt.Sprintf(secret, "hunter2-second")))
	lacks(t, p.winch("app sync app --resource :ConfigMap:c").succeeds(), p.header("ConfigMap", "a"))
	p.holds("a", "one")
	p.holds("c", "two")
	out = p.winch("app diff app -o markdown").exits(exitFailure, nil)
	contains(t, out, "```diff", "stays until a sync with --prune")
	lacks(t, out, "hunter2")
	p.winch("app sync app --async").succeeds()
	p.winch("app wait app --operation").succeeds()
	p.holds("a", "two")
	p.holds("b", "one")
	p.answers("app get app", 0, "OutOfSync at "+second, "requires pruning")

	p.winch("app confirm-deletion app").fails("no deletion that waits")
	p.winch("app sync app --prune --async").succeeds()
	p.answers("app confirm-deletion app --dry-run", 0, "ConfigMap/NS/guarded")
	p.holds("b", "")
	p.holds("guarded", "kept")
	p.winch("app confirm-deletion app").succeeds("confirmed")
	p.winch("app wait app").succeeds()
	p.holds("guarded", "")

	p.answers("app history app", 0, "Manual,prune", "Manual,limited", "A change")
	contains(t, p.winch("app rollback app 1").succeeds("succeeded"), "-  v: two", "+  v: one")
	p.holds("a", "one")
	p.push(only(configMap("a", "v: three")))
	contains(t, p.winch("app sync app --dry-run --revision "+second).succeeds("the dry run succeeded"), "ConfigMap/"+p.namespace+"/a")
	p.holds("a", "one")
	p.winch("app sync app --revision " + second).succeeds("the sync succeeded at revision " + second)
	p.holds("a", "two")

	// No ignore rule applies to an Application, and a link is followed.
	checkout := t.TempDir()
	check(t, os.Mkdir(filepath.Join(checkout, "apps"), 0o700))
	check(t, os.WriteFile(filepath.Join(checkout, ".sourceignore"), []byte("*.yaml"), 0o600))
	check(t, os.WriteFile(filepath.Join(checkout, "shared.yaml"), []byte(strings.ReplaceAll(configMap("a", "v: local"), "\n", "\r\n")), 0o600))
	check(t, os.Symlink("../shared.yaml", filepath.Join(checkout, "apps", "a.yaml")))
	contains(t, p.winch("app diff app --local "+filepath.Join(checkout, "apps")).exits(exitFailure, nil), "+  v: local")
	p.winch("app diff app --local=").exits(exitDiffTrouble, []string{"--local must not be empty"})
	p.winch("app diff nothing").exits(exitDiffTrouble, []string{"does not exist"})
	p.winch("reconcile app app").succeeds()

	check(t, git.Close())
	p.winch("app sync app").fails("could not be refreshed")
	p.answers("why app app", exitFailure, "GitRepository/NS/", "via Application/NS/app")
	contains(t, p.winch("app diff app").exits(exitFailure, []string{"may not be the newest revision"}), "+  v: three")
}

// The test's own API server stands in for the remote one, reached by its address as another user.
func TestAppDiffReachesADestinationAsTheProjectsAccount(t *testing.T) {
	var setConfig func(config any)
	p, _ := newAppProject(t, only(configMap("a", "v: one")), `project: team, destination: {name: far, namespace: NS}`, func(p *project) {
		user, err := env.User(p.namespace, controlplane.AdminGroup)
		check(t, err)
		setConfig = func(config any) {
			encoded, err := json.Marshal(config)
			check(t, err)
			env.MustApply(t, p.namespace, fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: far, labels: {argocd.argoproj.io/secret-type: cluster}},
  stringData: {name: far, server: %q, config: %q}}`, user.Config.Host, encoded))
		}
		setConfig(fields{"tlsClientConfig": fields{"caData": user.Config.CAData, "certData": user.Config.CertData, "keyData": user.Config.KeyData}})
		p.addArgo(appProjectKind, "team", "", `sourceRepos: ["*"], destinations: [{server: "*", namespace: "*"}], namespaceResourceBlacklist: [{group: "", kind: Service}],
			destinationServiceAccounts: [{server: "*", namespace: "*", defaultServiceAccount: deployer}]`)
	})
	p.winch("app diff app --refresh").exits(exitDiffTrouble, []string{`User "system:serviceaccount:` + p.namespace + `:deployer" cannot`})
	p.kubectl("create rolebinding deployer --clusterrole cluster-admin --serviceaccount " + p.namespace + ":deployer")
	p.answers("app diff app --refresh", exitFailure, "+  v: one")
	p.winch("app sync app").succeeds("succeeded")
	p.answers("tree app app", 0, "applies to a remote cluster", "ConfigMap/NS/a (remote)")

	p.push(only(configMap("a", "v: one") + "---\n{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}"))
	contains(t, p.winch("app diff app --refresh").exits(exitDiffTrouble, nil), "! AppProject 'team'")
	p.answers("why app app", exitFailure, "AppProject 'team'")
	p.push(only(configMap("a", "v: two")))
	p.winch("app get app --hard-refresh").succeeds()

	// With the controller out of the way, only the command could act on these Secrets.
	p.winch("suspend app app").succeeds()
	ran := filepath.Join(t.TempDir(), "ran")
	setConfig(fields{"execProviderConfig": fields{"command": "touch", "args": []string{ran}, "apiVersion": "client.authentication.k8s.io/v1"}})
	p.winch("app diff app").exits(exitDiffTrouble, []string{"--destination-context"})
	if _, err := os.Stat(ran); err == nil {
		t.Error("the Secret's program ran")
	}
	setConfig(fields{"awsAuthConfig": fields{"clusterName": "far", "profile": "admin"}})
	p.winch("app diff app").exits(exitDiffTrouble, []string{"would sign in with your cloud credentials"})
	kubeconfig, err := clientcmd.LoadFromFile(env.Kubeconfig)
	check(t, err)
	contains(t, p.winch("app diff app --destination-context "+kubeconfig.CurrentContext).exits(exitFailure, nil), "+  v: two")
}

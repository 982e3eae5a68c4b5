package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/gitserver"
	"github.com/winchcd/winch/internal/registryserver"
	"github.com/winchcd/winch/internal/testenv"
)

// Covers Application: spec.source.repoURL, spec.source.targetRevision, spec.source.tagPrefix
func TestGitIsReadAsArgoCDReadsIt(t *testing.T) {
	f := newFixture(t)
	f.Must(os.MkdirAll(filepath.Join(f.repo.Dir, "app"), 0o750))
	f.Must(os.Symlink("../common/linked.yaml", filepath.Join(f.repo.Dir, "app", "linked.yaml")))
	commits := files{}
	for _, tag := range []string{"web/1.0.0", "web/1.1.0", "1.2.0", "web/2.0.0"} {
		var err error
		commits[tag], err = f.repo.Publish(tag, files{
			".sourceignore": "app/ignored.yaml", "app/ignored.yaml": configMap("ignored", tag), "common/linked.yaml": configMap("linked", tag),
		})
		f.Must(err)
		f.Must(f.repo.Tag(tag, tag))
	}
	f.Must(f.repo.Push())
	for _, c := range [][2]string{
		{"", "web/2.0.0"}, {"targetRevision: 1.x", "1.2.0"}, {"targetRevision: 1.x, tagPrefix: web/", "web/1.1.0"},
		{fmt.Sprintf("targetRevision: %q", commits["web/1.0.0"][:8]), "web/1.0.0"},
	} {
		f.app("app", `source: {repoURL: "@repo@", path: app, `+c[0]+`}`)
		f.synced("app", commits[c[1]])
		f.valueIs("ignored", c[1])
		f.valueIs("linked", c[1])
	}
	f.app("app", `source: {repoURL: "@repo@", path: app, targetRevision: gone}`)
	f.sourceFails("app", `there is no branch, tag or ref "gone"`)
	f.valueIs("linked", "web/1.0.0")
}

func TestSubmodulesAreRead(t *testing.T) {
	f := newFixture(t)
	lib, err := git.NewRepo(f.name("lib"))
	f.Must(err)
	_, err = lib.Publish("A library", files{"cm.yaml": configMap("a", "1")})
	f.Must(err)
	_, err = f.repo.Git("submodule", "add", lib.URL, "app")
	f.Must(err)
	commit := f.commit(files{"README": "The app is a submodule."})
	f.app("app", "")
	f.synced("app", commit)
	f.valueIs("a", "1")
}

func TestValuesComeFromASecondSource(t *testing.T) {
	f := newFixture(t)
	charts, err := git.NewRepo(f.name("charts"))
	f.Must(err)
	chart, err := charts.Publish("A chart", files{"web/Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0}", "web/templates/cm.yaml": configMap("a", "{{ .Values.colour }}")})
	f.Must(err)
	first := f.commit(files{"prod.yaml": "colour: red"})
	sources := fmt.Sprintf(`source: null, sources: [{repoURL: %q, path: web, helm: {valueFiles: [$values/prod.yaml]}}, {repoURL: "@repo@", ref: values}]`, charts.URL)
	f.app("app", "{"+sources+"}")
	app := f.synced("app", first)
	f.Equal("the revisions", []any{app.Status.Sync.Revision, app.Status.Sync.Revisions}, []any{"", []string{chart, first}})
	f.valueIs("a", "red")

	second := f.commit(files{"prod.yaml": "colour: blue"})
	f.Equal("the history's revisions", f.synced("app", second).Status.History[1].Revisions, []string{chart, second})
	f.valueIs("a", "blue")

	f.app("app", "{syncPolicy: null, "+sources+"}")
	f.ended(f.operate("app", fmt.Sprintf("{sync: {revision: %q}}", first)), argov1.OperationError, "1 revisions for 2 sources")
	f.ended(f.operate("app", fmt.Sprintf("{sync: {revisions: [%q, %q]}}", chart, first)), argov1.OperationSucceeded)
	f.valueIs("a", "red")
}

func TestCredentialsForHTTPSAreTheProjectsOwn(t *testing.T) {
	f := newFixture(t)
	controller := f.unpolled()
	server := f.moveRepo(gitserver.Options{TLS: true, Username: "ann", Password: "first-hunter2", ReadOnlyToken: "second-hunter2"})
	commit := f.commit(files{"app/cm.yaml": configMap("a", "1")})
	f.permissiveProject("team", "")
	f.app("team", "project: team")
	f.sourceFails("team", "unknown authority")
	f.trustMap("argocd-tls-certs-cm", files{"127.0.0.1": string(server.CACert)})
	f.sourceFails("team", "401", "no repository or repo-creds Secret")
	f.repositorySecret("org", "repo-creds", files{"url": server.URL + "/org", "project": "team", "username": "ann", "password": "first-hunter2"})
	source := f.onlySource(f.synced("team", commit))

	// Neither what was fetched for the project, nor for a URL's password, serves anyone else.
	withLogin := func(password string) string {
		return fmt.Sprintf("{syncPolicy: null, source: {path: app, repoURL: %q}}", strings.Replace(f.repo.URL, "://", "://ann:"+password+"@", 1))
	}
	f.app("other", "syncPolicy: null")
	f.app("inline", withLogin("first-hunter2"))
	f.app("guess", withLogin("wrong-hunter2"))
	f.await("inline", func(app *application) error { return testenv.Want(app.Status.Sync.Revision == commit, "a comparison") })
	refused := []*application{f.sourceFails("other", "401"), f.sourceFails("guess", "401")}

	fetches := f.repo.Counts().Fetches
	f.repositorySecret("org", "repo-creds", files{"url": server.URL + "/org", "project": "team", "username": "ann", "password": "wrong-hunter2"})
	refused = append(refused, f.sourceFails("team", "401", "the Secret 'org'"))
	f.repositorySecret("org", "repo-creds", files{"url": server.URL + "/org", "project": "team", "username": "ann", "password": "second-hunter2"})
	f.Equal("the source after a new password", f.onlySource(f.synced("team", commit)), source)
	f.Equal("fetches", f.repo.Counts().Fetches, fetches)

	var sources sourcev1.GitRepositoryList
	f.Must(env.Client.List(f.Context(), &sources, client.InNamespace(f.control.NS)))
	var conditions []any
	for _, app := range refused {
		conditions = append(conditions, app.Status.Conditions, app.Status.Winch.Conditions)
	}
	shown := f.asJSON(sources) + controller.Logs() + f.asJSON(conditions)
	if at := strings.Index(shown, "hunter2"); at >= 0 {
		t.Errorf("a password is shown after %q", shown[max(0, at-200):at])
	}

	f.repositorySecret("app", "repository", files{"url": f.repo.URL, "project": "team", "enableLfs": "true"})
	f.sourceFails("team", "enableLfs", "not supported")
}

func TestTheShortSSHFormNeedsAKeyAndAKnownHost(t *testing.T) {
	f := newFixture(t)
	f.unpolled()
	server := f.moveRepo(gitserver.Options{SSH: true})
	commit := f.commit(files{"app/cm.yaml": configMap("a", "1")})
	key, err := server.NewDeployKey(gitserver.ReadOnly)
	f.Must(err)
	f.app("app", `source: {repoURL: "git@git.invalid:org/app.git", path: app}`)
	f.sourceFails("app", "sshPrivateKey")

	// The short form has no port, so a proxy leads to the server.
	secret := files{
		"url": "ssh://git@git.invalid/org/app", "sshPrivateKey": string(key),
		"proxy": f.tunnelTo("git.invalid:22", strings.TrimPrefix(server.SSHURL, "ssh://git@")),
	}
	f.repositorySecret("app", "repository", secret)
	f.sourceFails("app", "argocd-ssh-known-hosts-cm")
	_, hostKey, _ := strings.Cut(string(server.KnownHosts), " ")
	f.trustMap("argocd-ssh-known-hosts-cm", files{"ssh_known_hosts": "# Hosts\r\ngit.invalid " + hostKey})
	f.synced("app", commit)
	f.trustMap("argocd-ssh-known-hosts-cm", files{"ssh_known_hosts": "other.invalid " + hostKey})
	f.sourceFails("app", "known_hosts has no entry")
	secret["insecure"] = "true"
	f.repositorySecret("app", "repository", secret)
	f.synced("app", commit)
	f.valueIs("a", "1")
}

// Covers AppProject: spec.signatureKeys[].keyID
func TestOnlyWhatAProjectsKeysSignedIsSynced(t *testing.T) {
	f := newFixture(t)
	f.unpolled()
	home, err := os.MkdirTemp("", "gpg") //nolint:usetesting // The agent's socket needs a short path.
	f.Must(err)
	t.Cleanup(func() {
		f.runTool("gpgconf", "--homedir", home, "--kill", "gpg-agent")
		_ = os.RemoveAll(home) // The agent may still be removing its sockets.
	})
	ids, keys := files{}, files{}
	for _, user := range []string{"ours@example.com", "theirs@example.com"} {
		f.runTool("gpg", "--homedir", home, "--batch", "--passphrase", "", "--quick-generate-key", user, "ed25519", "sign", "never")
		ids[user] = regexp.MustCompile(`[0-9A-F]{40}`).FindString(f.runTool("gpg", "--homedir", home, "--with-colons", "--list-keys", user))[24:]
		keys[ids[user]] = f.runTool("gpg", "--homedir", home, "--armor", "--export", user)
	}
	f.repo.Env = []string{"GNUPGHOME=" + home}
	tree := func(value string) files {
		return files{"app/cm.yaml": configMap("a", value), "app/kustomization.yaml": "resources: [cm.yaml]"}
	}
	signed := func(user, value string) string {
		f.commit(tree(value))
		_, err := f.repo.Git("commit", "--amend", "--no-edit", "-S"+user)
		f.Must(err)
		f.Must(f.repo.Push())
		commit, err := f.repo.Git("rev-parse", "HEAD")
		f.Must(err)
		return commit
	}
	unsigned := f.commit(tree("unsigned"))
	f.app("lax", "syncPolicy: null")
	f.outOfSync("lax", unsigned)

	f.permissiveProject("strict", fmt.Sprintf("signatureKeys: [{keyID: %q}]", strings.ToLower(ids["ours@example.com"])))
	f.app("app", "project: strict")
	f.sourceFails("app", "argocd-gpg-keys-cm")
	f.trustMap("argocd-gpg-keys-cm", keys)
	f.sourceFails("app", "is not signed")
	f.Absent("ConfigMap", "a")
	good := signed("ours@example.com", "ours")
	f.refreshSources("app")
	f.synced("app", good)
	signed("theirs@example.com", "theirs")
	f.refreshSources("app")
	f.sourceFails("app", "not among the trusted keys")
	f.valueIs("a", "ours")

	// What was synced before the project asked for signatures cannot be returned to.
	f.permissiveProject("later", "")
	const manual = `{project: later, syncPolicy: null, source: {repoURL: "@repo@", path: app, targetRevision: %q, kustomize: {namePrefix: later-}}}`
	approve := func(revision string) int64 {
		f.app("later", fmt.Sprintf(manual, revision))
		sync := f.outOfSync("later", revision).Status.Winch.Sync
		answer := f.send("later", meta.SyncRequest{Action: meta.ActionSync, Revision: sync.Revision, Digest: sync.Digest})
		f.synced("later", revision)
		return answer.Sync
	}
	before := approve(unsigned)
	f.editProject("later", fmt.Sprintf("signatureKeys: [{keyID: %q}]", ids["ours@example.com"]))
	approve(good)
	if refusal := f.send("later", meta.SyncRequest{Action: meta.ActionRollback, To: before}).Refusal; !strings.Contains(refusal, "spec.signatureKeys") {
		t.Fatalf("a rollback to an unsigned commit got %q", refusal)
	}
	f.valueIs("later-a", "ours")

	f.app("chart", `{project: strict, source: {repoURL: "@repo@", chart: web}}`)
	f.sourceFails("chart", "signatureKeys", "not supported")
}

// Covers Application: spec.source.chart, spec.source.helm.passCredentials
func TestChartsAndDependenciesFromAnIndex(t *testing.T) {
	f := newFixture(t)
	f.unpolled()
	dir := t.TempDir()
	index, packages := f.chartHost(dir, "secret"), f.chartHost(dir, "secret")
	f.indexChart(dir, packages, "web", "1.0.0")
	f.repositorySecret("charts", "repository", files{"url": index, "type": "helm", "name": "ours", "username": "ann", "password": "secret"})
	chartApp := func(short, version string, pass bool) {
		f.app(short, fmt.Sprintf("source: {repoURL: %q, chart: web, targetRevision: %s, helm: {passCredentials: %t}}", index, version, pass))
	}
	chartApp("app", "1.x", false)
	f.sourceFails("app", "see passCredentials")
	chartApp("app", "1.x", true)
	f.synced("app", "1.0.0")
	f.valueIs(f.name("app-web"), "1.0.0")

	// A refresh reaches the index, and so does a version that the stored one lacks.
	f.indexChart(dir, packages, "web", "1.1.0")
	f.refreshSources("app")
	f.synced("app", "1.1.0")
	f.indexChart(dir, index, "web", "2.0.0")
	chartApp("next", "2.0.0", true)
	f.synced("next", "2.0.0")
	chartApp("next", "3.0.0", true)
	f.sourceFails("next", "no version of the chart 'web' matches '3.0.0'")

	f.indexChart(dir, index, "db", "4.0.0")
	commit := f.commit(files{"app/Chart.yaml": fmt.Sprintf(`{apiVersion: v2, name: parent, version: 0.1.0, dependencies: [
  {name: web, version: 1.x, repository: "@ours"}, {name: db, version: 4.0.0, repository: %q}]}`, index)})
	f.app("parent", "")
	f.synced("parent", commit)
	f.valueIs(f.name("parent-web"), "1.1.0")
	f.valueIs(f.name("parent-db"), "4.0.0")
}

func TestAPasswordInADependencysURLIsUsedAndNotShown(t *testing.T) {
	f := newFixture(t)
	controller := f.unpolled()
	const password = "correct-horse"
	dir := t.TempDir()
	index := f.chartHost(dir, password)
	f.indexChart(dir, index, "web", "1.0.0")
	commit := func(version string) string {
		return f.commit(files{"app/Chart.yaml": fmt.Sprintf(`{apiVersion: v2, name: parent, version: 0.1.0, dependencies: [{name: web, version: %s, repository: %q}]}`,
			version, strings.Replace(index, "://", "://ann:"+password+"@", 1))})
	}
	first := commit("1.x")
	f.app("parent", "")
	shown := f.asJSON(f.synced("parent", first))
	f.valueIs(f.name("parent-web"), "1.0.0")
	commit("9.x")
	f.refreshSources("parent")
	shown += f.asJSON(f.sourceFails("parent", "9.x"))
	shown += f.runTool("kubectl", "--kubeconfig", env.Kubeconfig, "get", "events,helmrepositories,helmcharts", "-n", f.control.NS, "-o", "yaml")
	if strings.Contains(shown+controller.Logs(), password) {
		t.Fatalf("the password is shown:\n%s\n%s", shown, controller.Logs())
	}
}

// Covers ApplicationSet: spec.generators[].git.requeueAfterSeconds
func TestAGitGeneratorSetsHowOftenItsRepositoryIsPolled(t *testing.T) {
	f := newFixture(t)
	f.unpolled()
	first := f.commit(foldersOf("1", "a"))
	f.set("set", strings.Replace(everyFolder, "HEAD,", "HEAD, requeueAfterSeconds: 1,", 1), strings.ReplaceAll(folderTemplate, "{{name}}", "{{path}}"))
	f.generatedFrom("set", first)
	f.synced("a", first)
	f.synced("b", f.commit(foldersOf("1", "a", "b")))
}

func TestChartsAndManifestsFromARegistry(t *testing.T) {
	f := newFixture(t)
	f.unpolled()
	registry, err := registryserver.Start(t.Context(), registryserver.Options{TLS: true, Username: "ann", Password: "secret"})
	f.Must(err)
	t.Cleanup(func() { f.Must(registry.Close()) })
	push := func(repository, tag string, artifact registryserver.Artifact) string {
		digest, err := registry.Push(t.Context(), repository, tag, artifact)
		f.Must(err)
		return digest
	}
	chart := push("org/web", "1.0.0", versionChart("web", "1.0.0"))
	manifests := push("org/config", "1.2.0", registryserver.Files(files{"./app/cm.yaml": configMap("plain", "1"), ".sourceignore": "app"}))
	f.trustMap("argocd-tls-certs-cm", files{"127.0.0.1": string(registry.CACert)})
	f.repositorySecret("org", "repo-creds", files{"url": registry.Host + "/org", "type": "helm", "enableOCI": "true", "username": "ann", "password": "secret"})
	commit := f.commit(files{"app/Chart.yaml": fmt.Sprintf(
		`{apiVersion: v2, name: parent, version: 0.1.0, dependencies: [{name: web, version: 1.x, repository: %q}]}`, registry.URL("org"))})

	f.app("bare", fmt.Sprintf("source: {repoURL: %q, chart: web, targetRevision: 1.0.0}", registry.Host+"/org"))
	f.app("whole", fmt.Sprintf("source: {repoURL: %q, chart: web, targetRevision: 1.0.0}", registry.URL("org/web")))
	f.app("path", fmt.Sprintf("source: {repoURL: %q, path: ., targetRevision: 1.0.0}", registry.URL("org/web")))
	f.app("plain", fmt.Sprintf("source: {repoURL: %q, path: app, targetRevision: 1.x}", registry.URL("org/config")))
	f.app("parent", "")
	for short, revision := range (files{"bare": "1.0.0", "whole": "1.0.0", "path": chart, "parent": commit}) {
		f.synced(short, revision)
		f.valueIs(f.name(short+"-web"), "1.0.0")
	}
	f.synced("plain", manifests)
	f.valueIs("plain", "1")
}

func TestShardsShareOneSourceWithFewRequests(t *testing.T) {
	const apps = 30
	f := newFixture(t)
	f.unpolled("--watch-label-selector=!shard")
	env.RunController(t, controlplane.ControllerOptions{
		Name: f.name("shard"), Args: []string{"--control-namespace=" + f.control.NS, "--watch-label-selector=shard", "--poll-interval=2h"},
	})
	f.repositorySecret("app", "repository", files{"url": f.repo.URL, "username": "ann", "password": "unused"})
	first := f.commit(files{"app/cm.yaml": configMap("a", "1")})
	recorders := []func() []controlplane.AuditEntry{env.Requests(t, f.NS), env.Requests(t, f.name("shard"))}
	requests := func() []controlplane.AuditEntry {
		return slices.DeleteFunc(append(recorders[0](), recorders[1]()...), func(e controlplane.AuditEntry) bool {
			return e.Namespace != f.control.NS || e.Verb == "list" || (e.Group != sourcev1.GroupVersion.Group && e.Resource != "secrets")
		})
	}
	var manifests strings.Builder
	for i := range apps {
		manifest := f.appManifest(fmt.Sprint(i), "syncPolicy: null")
		if i%2 == 1 {
			manifest = strings.Replace(manifest, "\nmetadata:\n", "\nmetadata:\n  labels: {shard: two}\n", 1)
		}
		manifests.WriteString(manifest)
	}
	f.declare(manifests.String())
	source := f.onlySource(f.outOfSync("0", first))
	for i := range apps {
		f.Equal("the source", f.onlySource(f.outOfSync(fmt.Sprint(i), first)), source)
	}
	f.Equal("fetches", f.repo.Counts().Fetches, 1)
	made := requests()
	if len(made) == 0 || len(made) > 16 {
		t.Errorf("%d requests made one source: %v", len(made), made)
	}
	f.control.Becomes(source.Kind, source.Name, "1h0m0s", "spec", "interval")

	// A new commit costs only the request that asked for it.
	before, second := len(requests()), f.commit(files{"app/cm.yaml": configMap("a", "2")})
	f.refreshSources("0")
	for i := range apps {
		f.outOfSync(fmt.Sprint(i), second)
	}
	f.Equal("requests for a refresh", len(requests())-before, 1)

	f.control.Patch(source.Kind, source.Name, "test", "spec: {suspend: true, keepAllFiles: false}")
	f.control.Becomes(source.Kind, source.Name, "true", "spec", "keepAllFiles")
	f.Equal("suspend", testenv.Field(f.control.Exists(source.Kind, source.Name), "spec", "suspend"), "true")
}

func TestOnlyUnreadSourcesThatWereMadeHereAreRemoved(t *testing.T) {
	f := newFixture(t)
	patient := f.unpolled("--watch-label-selector=!shard")
	f.repositorySecret("app", "repository", files{"url": f.repo.URL, "username": "ann", "password": "unused"})
	commit := f.commit(files{"app/cm.yaml": configMap("a", "1")})
	f.app("stays", "syncPolicy: null")
	f.app("goes", `{syncPolicy: null, source: {repoURL: "@repo@", path: app, targetRevision: main}}`)
	f.app("chart", `{syncPolicy: null, source: {repoURL: "@repo@", chart: web}}`)
	kept, gone := f.onlySource(f.outOfSync("stays", commit)), f.onlySource(f.outOfSync("goes", commit))
	chart := f.onlySource(f.sourceFails("chart", "HelmRepository"))
	index := testenv.Field(f.control.Exists(chart.Kind, chart.Name), "spec", "sourceRef", "name")
	f.control.Exists("Secret", gone.Name+"-login")
	uid := f.control.Exists(kept.Kind, kept.Name).GetUID()
	foreign := func(name string, labels map[string]string) {
		f.declare(fmt.Sprintf(`{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: %s, labels: %s},
  spec: {url: "@repo@", interval: 1h, suspend: true}}`, name, f.asJSON(labels)))
	}
	foreign("copy", f.control.Exists(gone.Kind, gone.Name).GetLabels())

	// A busy machine's first pass can take longer than this grace period to list its sources.
	patient.Kill()
	f.startController("--source-grace-period=1s", "--watch-label-selector=!shard", "--poll-interval=1h", "--requeue-dependency=1h")

	// Another shard's Application counts, though no pass is run for it here.
	f.control.Patch("Application", f.name("stays"), "test", "metadata: {labels: {shard: two}}")
	f.control.Remove("Application", f.name("goes"))
	f.control.Remove("Application", f.name("chart"))
	f.control.Goes(gone.Kind, gone.Name)
	f.control.Goes("Secret", gone.Name+"-login")
	f.control.Goes(chart.Kind, chart.Name)
	f.control.Goes(sourcev1.HelmRepositoryKind, index)
	f.Equal("the source that is still read", f.control.Exists(kept.Kind, kept.Name).GetUID(), uid)
	f.control.Exists(gone.Kind, "copy")
	f.control.Exists("Secret", "app")

	foreign(gone.Name, map[string]string{})
	f.app("goes", `{syncPolicy: null, source: {repoURL: "@repo@", path: app, targetRevision: main}}`)
	f.sourceFails("goes", "was not made by application-controller")
	f.control.Remove("Application", f.name("goes"))
	f.control.Goes("Secret", gone.Name+"-login")
	f.Equal("the generation of someone else's source", f.control.Exists(gone.Kind, gone.Name).GetGeneration(), int64(1))
}

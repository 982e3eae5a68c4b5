package sources

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/application/repourl"
)

type texts = map[string]string

func decode[T any](t *testing.T, fields string) (value T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

// secretsOf takes "name: {entries}" pairs, in order.
func secretsOf(t *testing.T, pairs ...string) (secrets []corev1.Secret) {
	t.Helper()
	for _, pair := range pairs {
		for name, data := range decode[map[string]texts](t, pair) {
			secret := corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: entries{}}
			for key, value := range data {
				secret.Data[key] = []byte(value)
			}
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

func wishFor(t *testing.T, k known, source string) (wish, error) {
	t.Helper()
	w, err := readSource(Request{Source: decode[argov1.Source](t, source)})
	w.credentials = k.choose(w.address, k.repositoryAt(w.address, false))
	return w, err
}

func secretNames(c credentials) string {
	var names []string
	for _, e := range c {
		names = append(names, e.name)
	}
	return strings.Join(names, " ")
}

func TestWhichSecretsARepositoryGets(t *testing.T) {
	repositories := secretsOf(t,
		`app: {url: "\uFEFFhttps://Git.example.com:443/org/App.git/\r\n", password: p}`,
		`app-of-a: {url: "https://git.example.com/org/app", password: p, project: a}`,
		`only-b: {url: "https://git.example.com/b/app", password: p, project: b}`,
		`settings: {url: "https://git.example.com/org/plain", insecure: "true"}`,
		`ssh: {url: "git@git.example.com:org/app.git", sshPrivateKey: k}`,
		`registry: {url: "registry.example.com/charts", enableOCI: "true", password: p}`,
		`broken: {url: "https://", password: p}`,
	)
	templates := secretsOf(t,
		`host: {url: "https://git.example.com", password: p}`,
		`org: {url: "https://git.example.com/org/", password: p}`,
		`team: {url: "https://git.example.com/org/team-", password: p}`,
		`one: {url: "https://git.example.com/solo/app.git", password: p}`,
		`template-of-b: {url: "https://git.example.com/org/deep", password: p, project: b}`,
		`ssh-host: {url: "git@git.example.com", sshPrivateKey: k}`,
		`half-a-host: {url: "https://other", password: p}`,
	)
	for _, c := range []struct{ project, url, want string }{
		{"", "https://git.example.com/org/app", "app"},
		{"b", "https://ann@GIT.example.com/org/app.git", "app"},
		{"a", "https://git.example.com/org/app.git", "app-of-a"},
		{"b", "https://git.example.com/b/app", "only-b"},
		{"a", "https://git.example.com/b/app", "host"},
		{"", "https://git.example.com/b/app", "host"},
		{"a", "https://git.example.com/org/plain", "settings org"},
		{"a", "https://git.example.com/org/app2", "org"},
		{"a", "https://git.example.com/org/team-web", "team"},
		{"a", "https://git.example.com/org-of-others/app", "host"},
		{"a", "https://git.example.com/solo/app", "one"},
		{"a", "https://git.example.com/solo/app2", "host"},
		{"a", "https://git.example.com/org/deep/app", "org"},
		{"b", "https://git.example.com/org/deep/app", "template-of-b"},
		{"a", "ssh://git.example.com:22/org/app", "ssh"},
		{"a", "git@git.example.com:org/other", "ssh-host"},
		{"a", "oci://registry.example.com/charts/", "registry"},
		{"a", "registry.example.com/charts/more", ""},
		{"a", "root@git.example.com:org/app", ""},
		{"a", "git@git.example.com.example.net:org/app", ""},
		{"a", "http://git.example.com/org/app", ""},
		{"a", "https://git.example.com:8443/org/app", ""},
		{"a", "https://git.example.com.example.net/org/app", ""},
		{"a", "https://git.example.com@example.net/org/app", ""},
		{"a", "https://other.example.com/app", ""},
	} {
		k := known{usable(repositories, c.project), usable(templates, c.project)}
		a, err := repourl.Parse(c.url)
		if got := secretNames(k.choose(a, k.repositoryAt(a, false))); err != nil || got != c.want {
			t.Errorf("%s in project %q: got %q and %v, want %q", c.url, c.project, got, err, c.want)
		}
	}
}

func TestDependenciesFindTheirRepositories(t *testing.T) {
	k := known{repositories: usable(secretsOf(t,
		`first: {url: "https://charts.example.com", type: helm, name: one, password: p}`,
		`second: {url: "https://charts.example.com", type: helm, name: two, password: p}`,
		`git: {url: "https://git.example.com/app", name: git}`,
		`foreign: {url: "https://b.example.com", type: helm, name: foreign, project: b}`,
		`registry: {url: "registry.example.com/org", type: helm, enableOCI: "true", name: oci, password: p}`,
	), "a")}
	for repository, want := range (texts{
		"@two":                                "https://charts.example.com second",
		"alias:oci":                           "oci://registry.example.com/org registry",
		"https://charts.example.com/":         "https://charts.example.com first",
		"https://charts.example.com/below":    "https://charts.example.com/below ",
		"oci://registry.example.com/org/db":   "oci://registry.example.com/org/db registry",
		"oci://registry.example.com/organist": "oci://registry.example.com/organist ",
		"@git":                                `the project may use no repository Secret of type helm with the name "git"`,
		"@foreign":                            `the project may use no repository Secret of type helm with the name "foreign"`,
	}) {
		w, err := readDependency(argov1.ChartDependency{Repository: repository, Name: "db"}, k)
		got := w.url() + " " + secretNames(w.credentials)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", repository, got, want)
		}
	}
}

func TestBadSourcesAreRefusedWithoutTheirPasswords(t *testing.T) {
	for source, want := range (texts{
		`repoURL: ""`: "is empty",
		`repoURL: "https://ann:hunter2%@git.example.com/app"`:     "percent-encode",
		`repoURL: "https://ann:12/hunter2@git.example.com/app"`:   "has an @ after its host",
		`repoURL: "https://ann:12#hunter2@git.example.com/app"`:   "query or a fragment",
		`repoURL: "https://charts.example.com?key=hunter2"`:       "query or a fragment",
		`repoURL: "ssh://git:hunter2@git.example.com/app"`:        "SSH needs a key",
		`repoURL: "ann:hunter2@git.example.com/app"`:              "has no scheme",
		`repoURL: "https://git.example.com/org/%2e%2e/other/app"`: "has . or ..",
		`repoURL: "git@git.example.com:org/../other/app"`:         "has . or ..",
		`repoURL: "ftp://git.example.com/app"`:                    "must start with",
		`repoURL: "git@git.example.com:org/app", chart: web`:      "give its path",
		`repoURL: registry.example.com/org, chart: ../other/web`:  "not the name of a chart",
		`repoURL: "oci://registry.example.com/a", tagPrefix: v`:   "tagPrefix with a source that is not a Git repository is not supported",
	}) {
		if _, err := wishFor(t, known{}, source); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
}

func TestSourcesAreSharedOnlyWhenAllIsEqual(t *testing.T) {
	const app, chart = `repoURL: "https://git.example.com/org/app"`, `repoURL: "https://git.example.com/org/app", chart: web`
	name := func(source, secret string, signers ...string) string {
		w, err := wishFor(t, known{repositories: usable(secretsOf(t, secret), "a")}, source)
		if err != nil {
			t.Fatal(err)
		}
		w.signers = signers
		names := w.names("")
		name := names[len(names)-1].Name
		if faults := append(validation.IsDNS1123Subdomain(name), validation.IsValidLabelValue(name+loginSuffix)...); len(faults) > 0 {
			t.Errorf("%s: %v", name, faults)
		}
		return name
	}
	secret := func(name, more string) string {
		return name + `: {url: "https://git.example.com/org/app", ` + more + `}`
	}
	seen := map[string]int{}
	for i, equal := range [][]string{
		{name(app, ""), name(`repoURL: "https://GIT.example.com/org/app/", targetRevision: HEAD, path: b, helm: {passCredentials: true}`, "")},
		{name(app, secret("s", "password: old")), name(app, secret("s", "password: new"))},
		{name(app, secret("other", "password: old"))},
		{name(app, secret("s", "password: old, project: a"))},
		{name(app, "", "AA")},
		{name(app, "", "AA", "BB")},
		{name(app+", targetRevision: 1.x", "")},
		{name(app+", targetRevision: 1.x, tagPrefix: web/", "")},
		{name(chart, ""), name(chart+`, targetRevision: "*"`, "")},
		{name(chart, secret("s", "password: old"))},
		{name(chart+", helm: {passCredentials: true}", "")},
		{name(`repoURL: registry.example.com/org, chart: web`, ""), name(`repoURL: "oci://registry.example.com/org", chart: web`, ""),
			name(`repoURL: "oci://registry.example.com/org/web", chart: web`, "")},
		{name(`repoURL: registry.example.com/org/web, chart: web`, "")},
		{name(`repoURL: "https://git.example.com/_é `+strings.Repeat("long.", 30)+`"`, "")},
		{name(`repoURL: "https://git.example.com/日本"`, "")},
	} {
		if j, taken := seen[equal[0]]; taken {
			t.Errorf("cases %d and %d share %s", j, i, equal[0])
		}
		seen[equal[0]] = i
		for _, other := range equal {
			if other != equal[0] {
				t.Errorf("case %d has both %s and %s", i, equal[0], other)
			}
		}
	}
}

func TestSecretsAreTranslated(t *testing.T) {
	const git, ssh, chart = `repoURL: "https://git.example.com/Org/app"`, `repoURL: "git@git.example.com:app"`, `repoURL: "https://git.example.com/c", chart: web`
	trusted := trust{knownHostsMap: {knownHostsKey: "HOSTS\n"}, certificatesMap: {"git.example.com": "CA", "other.example.com": "OTHER"}}
	for _, c := range []struct{ source, secret, want, fault string }{
		{source: git, secret: `username: "ann\r\n", password: "\uFEFF p \n", sshPrivateKey: k`, want: `username: ann, password: " p "`},
		{source: git, secret: `password: p`, want: `username: x-access-token, password: p`},
		{source: git, secret: `bearerToken: t, insecure: "True", enableLfs: "false"`, want: `bearerToken: t, insecureSkipVerify: "true"`},
		{source: git, secret: `tlsClientCertData: c, tlsClientCertKey: k`, want: `tls.crt: c, tls.key: k`},
		{source: `repoURL: "https://bob:a%2Fb@git.example.com/app"`, want: `username: bob, password: a/b`},
		{source: `repoURL: "https://bob:old@git.example.com/app"`, secret: `password: p`, want: `username: bob, password: p`},
		{source: git, secret: `githubAppID: "1", githubAppInstallationID: "2", githubAppPrivateKey: k, githubAppEnterpriseBaseUrl: u`,
			want: `githubAppID: "1", githubAppInstallationID: "2", githubAppPrivateKey: k, githubAppBaseURL: u, provider: github`},
		{source: git, secret: `githubAppID: "1", githubAppPrivateKey: k`, want: `githubAppID: "1", githubAppInstallationOwner: Org, githubAppPrivateKey: k, provider: github`},
		{source: git, secret: `proxy: "proxy.example.com:3128", noProxy: .example.net`, want: `address: "http://proxy.example.com:3128"`},
		{source: git, secret: `proxy: "http://proxy.example.com:3128", noProxy: "a, .example.com"`},
		{source: ssh, secret: `sshPrivateKey: k, password: p`, want: `identity: k, known_hosts: HOSTS, ca.crt: ""`},
		{source: chart, secret: `username: ann, password: p, bearerToken: t`, want: `username: ann, password: p`},
		{source: ssh, secret: `password: p`, fault: "needs a repository or repo-creds Secret with sshPrivateKey"},
		{source: chart, secret: `bearerToken: t`, fault: "bearerToken in the Secret 's' is not supported"},
		{source: git, secret: `enableLfs: "true"`, fault: "enableLfs in the Secret 's' is not supported"},
		{source: git, secret: `gcpServiceAccountKey: k`, fault: "gcpServiceAccountKey in the Secret 's' is not supported"},
		{source: git, secret: `insecure: "yes"`, fault: "the Secret 's': insecure is neither true nor false"},
		{source: git, secret: `proxy: "ftp://ann:hunter2@proxy"`, fault: "the Secret 's': proxy must be"},
	} {
		w, err := wishFor(t, known{}, c.source)
		if err != nil {
			t.Fatal(err)
		}
		w.credentials = credentials{{name: "s", data: secretsOf(t, "s: {"+c.secret+"}")[0].Data}}
		blueprints, err := w.blueprints(w.names(""), trusted)
		if c.fault != "" || err != nil {
			if c.fault == "" || !strings.Contains(fmt.Sprint(err), c.fault) {
				t.Errorf("%s: got %v, want %q", c.secret, err, c.fault)
			}
			continue
		}
		got, want := texts{"ca.crt": ""}, decode[texts](t, c.want)
		if _, given := want["ca.crt"]; !given {
			want["ca.crt"] = "CA"
		}
		for _, data := range blueprints[0].secrets {
			for key, value := range data {
				got[key] = string(value)
			}
		}
		var repo sourcev1.GitRepository
		if blueprints[0].shape(&repo, metav1.Duration{}); repo.Spec.Provider != "" {
			got["provider"] = repo.Spec.Provider
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", c.secret, diff)
		}
	}
}

func TestOCIRevisions(t *testing.T) {
	digest := "sha256:" + strings.Repeat("a", 64)
	for revision, want := range map[string]sourcev1.OCIReference{
		"HEAD": {Tag: "latest"}, "stable": {Tag: "stable"}, "1.2": {Tag: "1.2"}, "1.2.3+b": {Tag: "1.2.3_b"},
		"1.x": {SemVer: "1.x"}, ">=1.0.0 <2": {SemVer: ">=1.0.0 <2"}, digest: {Digest: digest},
	} {
		if got := *ociReference(revision); got != want {
			t.Errorf("%s: got %+v, want %+v", revision, got, want)
		}
	}
}

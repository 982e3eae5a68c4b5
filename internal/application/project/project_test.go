package project

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/application/destination"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/lifecycle"
)

const anywhere = "destinations: [{server: '*', namespace: '*'}]"

var prod = destination.Cluster{Name: "prod", Server: "https://team1-prod.invalid"}

// parse takes the entries of a spec.
func parse(t *testing.T, spec string) Project {
	t.Helper()
	p := Project{&argov1.AppProject{ObjectMeta: metav1.ObjectMeta{Namespace: "argocd", Name: "shop"}}}
	if err := yaml.UnmarshalStrict([]byte("{"+spec+"}"), &p.Spec); err != nil {
		t.Fatal(err)
	}
	return p
}

func appIn(namespace string) *argov1.Application {
	return &argov1.Application{
		ObjectMeta: metav1.ObjectMeta{Namespace: "argocd", Name: "web"}, Spec: argov1.ApplicationSpec{Destination: argov1.Destination{Namespace: namespace}},
	}
}

// judge wants no error if want is empty.
func judge(t *testing.T, what string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(strings.ToUpper(err.Error()), "HUSH")) {
		t.Errorf("%s: got %v, want %q", what, err, want)
	}
}

func TestGlobs(t *testing.T) {
	for _, c := range []struct {
		syntax       syntax
		pattern      string
		matches, not []string
	}{
		{plain, "*", []string{"", "a/b"}, nil},
		{plain, "team-*-prod", []string{"team-a-prod"}, []string{"team-prod", "xteam-a-prod", "team-a-prod\n"}},
		{plain, "a.?", []string{"a.é"}, []string{"abc", "a."}},
		{plain, "{dev,qa-[0-9]}-[!x]", []string{"dev-a", "qa-1-b"}, []string{"dev", "dev-x", "qa-a-b"}},
		{plain, `é\*,}`, []string{"é*,}"}, []string{"éa,}"}},
		{paths, "a/*", []string{"a/b"}, []string{"a/b/c"}},
		{paths, "a/**", []string{"a/b/c"}, []string{"ab/c"}},
		{namespaces, "/^(a|b)-.+$/", []string{"a-1"}, []string{"c-1"}},
	} {
		for i, text := range append(c.matches, c.not...) {
			if want := i < len(c.matches); c.syntax.match(c.pattern, text) != want {
				t.Errorf("%q matches %q: %t", c.pattern, text, !want)
			}
		}
	}
	for _, spec := range []string{
		"sourceRepos: ['![a']", "sourceNamespaces: ['/(/']", "destinations: [{name: '!{a'}]", "syncWindows: [{clusters: ['[z-a]']}]",
		"clusterResourceBlacklist: [{group: '', kind: A, name: '[]'}]", "namespaceResourceBlacklist: [{group: '[', kind: A}]",
		"destinationServiceAccounts: [{server: '{', defaultServiceAccount: a}]",
	} {
		field, _, _ := strings.Cut(spec, ":")
		judge(t, spec, parse(t, spec).Validate(), "AppProject 'shop': spec."+field+"[0] is not a valid pattern")
	}
}

// Covers AppProject: spec.sourceRepos
func TestRepositories(t *testing.T) {
	const unlisted, vetoed = "spec.sourceRepos does not allow", "spec.sourceRepos[1] forbids"
	for rules, addresses := range map[string]map[string]string{
		"":                        {"https://a.invalid/b": unlisted},
		"'*'":                     {"https://a.invalid/b/c": "", "git@a.invalid:b": "", "a.invalid/charts": ""},
		"'!https://a.invalid/**'": {"https://b.invalid/a": unlisted},
		"'https://a.invalid/org/*.git', 'https://*.b.invalid/**'": {
			"https://A.invalid/Org/x": "", "\thttps://me:HUSH@a.invalid:443/org/x.git/\n": "", "https://git.b.invalid/x/y": "",
			"https://a.invalid/org/x/y": unlisted, "http://a.invalid/org/x": unlisted, "https://a.invalid:444/org/x": unlisted,
			"https://a.invalid:HUSH@c.invalid/org/x": unlisted, "https://c.invalid?HUSH.b.invalid/x": "has a query", "https://c.invalid/.b.invalid/x": unlisted,
			"https://git.b.invalid/x/../y": "has . or ..", "https://git.b.invalid/x/%2e%2e/y": "has . or ..", "https://git.b.invalid/x%5Cy": "a backslash",
		},
		"'*', '!https://a.invalid/org/secret'": {
			"https://a.invalid/org/secrets": "", "https://a.invalid/org/secret.git": vetoed, "https://me@a.invalid.//org/%53ecret/": vetoed,
			"https://a.invalid/org/secret/.git": vetoed, "https://a.invalid/org/secret#x": "or a fragment",
		},
		"'git@a.invalid:org/*', '!ssh://git@A.invalid:org/secret'": {
			"ssh://git@a.invalid:22/org/x.git": "", "git@a.invalid:org/x@y": "an @ after its host", "ssh://git@a.invalid:2222/org/x": unlisted,
			"git@a.invalid:org/secret.git": vetoed, "a@b@a.invalid:/org/secret": unlisted,
		},
		"'oci://a.invalid/**', 'b.invalid/charts'": {"a.invalid/x/y": "", "oci://b.invalid/charts": "", "https://a.invalid/x": unlisted},
	} {
		p := parse(t, "sourceRepos: ["+rules+"]")
		judge(t, rules, p.Validate(), "")
		for address, want := range addresses {
			judge(t, rules+" "+address, p.PermitRepository(address), want)
		}
	}
}

func TestAProjectsOwnRepositoriesNeedNoEntry(t *testing.T) {
	var secrets []corev1.Secret
	for address, project := range map[string]string{"https://a.invalid/own.git": "shop", "https://a.invalid/*": "shop", "https://a.invalid/no": "shop", "https://a.invalid/other": ""} {
		secrets = append(secrets, corev1.Secret{Data: map[string][]byte{"url": []byte(address), "project": []byte(project)}})
	}
	p := parse(t, "sourceRepos: ['!https://a.invalid/no']")
	wider := p.WithRepositories(secrets)
	judge(t, "its own", wider.PermitRepository("https://a.invalid/own"), "")
	judge(t, "everyone's", wider.PermitRepository("https://a.invalid/other"), "does not allow")
	judge(t, "a vetoed one", wider.PermitRepository("https://a.invalid/no"), "forbids")
	judge(t, "the project itself", p.PermitRepository("https://a.invalid/own"), "does not allow")
}

// Covers Application: spec.destination.namespace
// Covers AppProject: spec.destinations[].server, spec.destinations[].name, spec.destinations[].namespace, spec.permitOnlyProjectScopedClusters
func TestDestinations(t *testing.T) {
	const all, unlisted, vetoed = ", {server: '*', namespace: '*'}", "does not allow namespace 'web' of cluster 'prod'", "spec.destinations[0] forbids"
	for rules, want := range map[string]string{
		"": unlisted,
		"{server: 'https://team1-prod.invalid/', namespace: 'w*'}": "",
		"{name: prod, namespace: web}":                             "",
		"{server: 'https://other', name: 'p*', namespace: web}":    "",
		"{name: prod, namespace: db}, {name: dev, namespace: web}": unlisted,
		"{name: prod}":                                        unlisted,
		"{namespace: web}":                                    unlisted,
		"{server: '*', namespace: '!db'}":                     "only entries with '!'",
		"{server: '*', namespace: '!db'}" + all:               "",
		"{server: '*', namespace: '!web'}" + all:              vetoed,
		"{namespace: '!web'}" + all:                           vetoed,
		"{name: dev, namespace: '!web'}" + all:                "",
		"{server: '!https://team1-*', namespace: '*'}" + all:  vetoed,
		"{server: '!https://team1-*', namespace: db}" + all:   "",
		"{server: '!https://team1-*', namespace: '!a'}" + all: vetoed,
		"{name: '!prod', namespace: db}" + all:                vetoed,
	} {
		judge(t, rules, parse(t, "destinations: ["+rules+"]").Admit(appIn("web"), prod), want)
	}
	own := prod
	own.Project = "shop"
	scoped := parse(t, "permitOnlyProjectScopedClusters: true, "+anywhere)
	judge(t, "everyone's cluster", scoped.Admit(appIn("web"), prod), "spec.permitOnlyProjectScopedClusters forbids")
	judge(t, "its own cluster", scoped.Admit(appIn("web"), own), "")
	judge(t, "its own, with no entry", parse(t, "").Admit(appIn("web"), own), "")
	judge(t, "its own, with a veto", parse(t, "destinations: [{namespace: '!web'}]").Admit(appIn("web"), own), vetoed)
}

// Covers AppProject: spec.sourceNamespaces, spec.sourceIntegrity
func TestAdmit(t *testing.T) {
	app := appIn("web")
	app.Namespace = "team-a"
	judge(t, "no list", parse(t, anywhere).Admit(app, prod), "spec.sourceNamespaces does not allow Applications in namespace team-a")
	judge(t, "a match", parse(t, anywhere+", sourceNamespaces: [x, 'team-*']").Admit(app, prod), "")
	err := parse(t, anywhere+", sourceIntegrity: {git: {}}").Admit(appIn("web"), prod)
	if judge(t, "sourceIntegrity", err, "spec.sourceIntegrity is not supported"); lifecycle.AsFailure(err).Reason != meta.UnsupportedReason {
		t.Errorf("the reason is %s", lifecycle.AsFailure(err).Reason)
	}
}

// Covers AppProject: spec.orphanedResources.warn, spec.orphanedResources.ignore[].group
// Covers AppProject: spec.orphanedResources.ignore[].kind, spec.orphanedResources.ignore[].name
func TestALookForOrphansIsSaidToBeUnsupported(t *testing.T) {
	for spec, warnings := range map[string]int{
		"": 0, "orphanedResources: {warn: false}": 0, "orphanedResources: {warn: true}": 1, "orphanedResources: {ignore: [{group: a, kind: B, name: c}]}": 1,
	} {
		if got := parse(t, spec).Warnings(); len(got) != warnings || warnings > 0 && !strings.Contains(got[0].Message, "spec.orphanedResources is not supported") {
			t.Errorf("%s: %v", spec, got)
		}
	}
}

// Covers AppProject: spec.clusterResourceWhitelist[].group, spec.clusterResourceWhitelist[].kind, spec.clusterResourceWhitelist[].name
// Covers AppProject: spec.clusterResourceBlacklist[].group, spec.clusterResourceBlacklist[].kind, spec.clusterResourceBlacklist[].name
// Covers AppProject: spec.namespaceResourceWhitelist[].group, spec.namespaceResourceWhitelist[].kind
// Covers AppProject: spec.namespaceResourceBlacklist[].group, spec.namespaceResourceBlacklist[].kind
func TestObjects(t *testing.T) {
	namespace, deployment := inventory.ID{Kind: "Namespace", Name: "team-a"}, inventory.ID{Group: "apps", Kind: "Deployment", Namespace: "web", Name: "a"}
	const allKinds = "clusterResourceWhitelist: [{group: '*', kind: '*'}], "
	for _, c := range []struct {
		id         inventory.ID
		spec, want string
	}{
		{namespace, "", "spec.clusterResourceWhitelist does not allow Namespace/team-a"},
		{namespace, "clusterResourceWhitelist: [{group: '', kind: Namespace, name: 'team-*'}]", ""},
		{namespace, "clusterResourceWhitelist: [{group: '', kind: Namespace, name: b}, {group: a, kind: '*'}, {group: '', kind: Node}]", "does not allow"},
		{namespace, allKinds + "clusterResourceBlacklist: [{group: '', kind: 'Name*'}]", "spec.clusterResourceBlacklist forbids"},
		{namespace, allKinds + "clusterResourceBlacklist: [{group: '', kind: '*', name: 'kube-*'}, {group: a, kind: '*'}, {group: '', kind: Node}]", ""},
		{deployment, "", ""},
		{deployment, "namespaceResourceWhitelist: []", "spec.namespaceResourceWhitelist does not allow Deployment/web/a"},
		{deployment, "namespaceResourceWhitelist: [{group: '', kind: '*'}, {group: apps, kind: DaemonSet}]", "does not allow"},
		{deployment, "namespaceResourceWhitelist: [{group: apps, kind: '*'}], namespaceResourceBlacklist: [{group: '', kind: '*'}, {group: apps, kind: A}]", ""},
		{deployment, "namespaceResourceWhitelist: [{group: apps, kind: '*'}], namespaceResourceBlacklist: [{group: '*', kind: Deployment}]", "Blacklist forbids"},
	} {
		judge(t, c.spec, parse(t, anywhere+", "+c.spec).PermitObject(c.id, prod), c.want)
	}
	judge(t, "an object's own namespace", parse(t, "destinations: [{name: prod, namespace: db}]").PermitObject(deployment, prod), "where Deployment/web/a is")

	open, limited := parse(t, allKinds+anywhere), destination.Cluster{Secret: "s", Namespaces: []string{"db"}}
	judge(t, "the Secret's namespaces", open.PermitObject(deployment, limited), "cluster Secret 's': namespaces does not allow")
	judge(t, "no clusterResources", open.PermitObject(namespace, limited), "without clusterResources")
	limited.Namespaces, limited.ClusterResources = []string{"db", "web"}, true
	judge(t, "a listed namespace", open.PermitObject(deployment, limited), "")
	judge(t, "clusterResources", open.PermitObject(namespace, limited), "")
}

// Covers AppProject: spec.syncWindows[].kind, spec.syncWindows[].schedule, spec.syncWindows[].duration, spec.syncWindows[].timeZone
// Covers AppProject: spec.syncWindows[].applications, spec.syncWindows[].namespaces, spec.syncWindows[].clusters
// Covers AppProject: spec.syncWindows[].andOperator, spec.syncWindows[].manualSync
func TestWindows(t *testing.T) {
	const deny = "kind: deny, schedule: '0 12 * * *', duration: 1h, "
	noon := time.Date(2026, time.January, 5, 12, 30, 0, 0, time.UTC)
	for spec, want := range map[string][2]bool{
		deny + "applications: ['w*']":                                                 {false, false},
		deny + "applications: ['w*'], manualSync: true":                               {false, true},
		deny + "applications: ['w*'], timeZone: Asia/Tokyo":                           {true, true},
		deny + "applications: [db]":                                                   {true, true},
		deny + "applications: [db], namespaces: [shop]":                               {false, false},
		deny + "applications: [db], namespaces: [shop], andOperator: true":            {true, true},
		deny + "clusters: [prod], namespaces: [shop], andOperator: true":              {false, false},
		deny + "clusters: ['https://team1-*']":                                        {false, false},
		deny + "andOperator: true":                                                    {true, true},
		"kind: allow, schedule: '0 12 * * *', duration: 1h, clusters: ['*']":          {true, true},
		"kind: allow, schedule: '0 12 * * *', duration: 10m, clusters: ['*']":         {false, false},
		"kind: allow, schedule: never, duration: 10m, clusters: [another-ones-fault]": {true, true},
	} {
		schedule, err := parse(t, "syncWindows: [{"+spec+"}]").Windows(appIn("shop"), prod)
		if got := [2]bool{schedule.Open(noon, false), schedule.Open(noon, true)}; err != nil || got != want {
			t.Errorf("%s: automatic and manual syncs may start: %v, %v", spec, got, err)
		}
	}
	for spec, field := range map[string]string{
		"kind: Deny": "kind", "kind: deny, duration: 1d": "duration", "kind: deny, duration: 1h, schedule: '* *'": "schedule", deny + "timeZone: Mars": "timeZone",
	} {
		_, err := parse(t, "syncWindows: [{}, {applications: ['*'], "+spec+"}]").Windows(appIn("shop"), prod)
		judge(t, spec, err, "AppProject 'shop': spec.syncWindows[1]."+field+":")
	}
}

// Covers AppProject: spec.destinationServiceAccounts[].server, spec.destinationServiceAccounts[].namespace
// Covers AppProject: spec.destinationServiceAccounts[].defaultServiceAccount
func TestUser(t *testing.T) {
	p := parse(t, `destinationServiceAccounts: [
  {server: 'https://other', namespace: '*', defaultServiceAccount: other}, {server: 'https://team1-*', namespace: web, defaultServiceAccount: 'ops:robot'},
  {server: '*', namespace: 'w*', defaultServiceAccount: deployer}, {server: '*', defaultServiceAccount: rootless},
  {server: '*', namespace: bad, defaultServiceAccount: ''}]`)
	for namespace, want := range map[string][2]string{
		"web": {"ops:robot", ""}, "www": {"www:deployer", ""}, "": {"argocd:rootless", ""},
		"bad": {"", "[4].defaultServiceAccount"}, "w:admin": {"", "[2].defaultServiceAccount"}, "db": {"", "has no entry for namespace 'db'"},
	} {
		user, err := p.User(appIn(namespace), prod)
		if judge(t, namespace, err, want[1]); strings.TrimPrefix(user, "system:serviceaccount:") != want[0] {
			t.Errorf("%s: got %q", namespace, user)
		}
	}
	if user, err := parse(t, "").User(appIn("web"), prod); user != "" || err != nil {
		t.Errorf("with no accounts: %q, %v", user, err)
	}
}

package destination

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
)

// secret takes keys and values in turn.
func secret(name string, entries ...string) corev1.Secret {
	s := corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string][]byte{}}
	for i := 0; i < len(entries); i += 2 {
		s.Data[entries[i]] = []byte(entries[i+1])
	}
	return s
}

func wantError(t *testing.T, what string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "HUSH")) {
		t.Errorf("%s: got %v, want %q", what, err, want)
	}
}

func TestListReadsEveryKeyAndShowsNoCredential(t *testing.T) {
	full := secret("a", "name", "prod\r\n", "server", "\ufeffhttps://a.invalid/\n", "project", "shop", "shard", "3",
		"namespaces", "web, db,", "clusterResources", "true", "config", `{"bearerToken": "HUSH"}`)
	full.Annotations = map[string]string{
		"team": "a", corev1.LastAppliedConfigAnnotation: "HUSH", "kapp.k14s.io/original": "HUSH", "objectset.rio.cattle.io/applied": "HUSH",
	}
	clusters, err := List([]corev1.Secret{
		full, secret("b", "server", "https://b.invalid", "config", "{HUSH"), secret("c", "name", "c"), secret("d", "server", "https://me:HUSH@d.invalid"),
	})
	wantError(t, "a missing server", err, "cluster Secret 'c': server must be")
	wantError(t, "a server with a password", err, "cluster Secret 'd': server must be")
	want := []Cluster{
		{
			Name: "prod", Server: "https://a.invalid", Project: "shop", Secret: "a", Annotations: map[string]string{"team": "a"},
			Namespaces: []string{"web", "db"}, ClusterResources: true,
		},
		{Name: "https://b.invalid", Server: "https://b.invalid", Secret: "b"},
		{Name: argov1.LocalName, Server: argov1.LocalServer},
	}
	if diff := cmp.Diff(want, clusters, cmpopts.IgnoreUnexported(Cluster{}), cmpopts.IgnoreFields(Cluster{}, "Connection")); diff != "" {
		t.Error(diff)
	}
	if shown := fmt.Sprintf("%+v %#v", clusters, clusters); strings.Contains(shown, "HUSH") || len(full.Annotations) != 4 {
		t.Errorf("a credential is shown, or the Secret was changed: %s", shown)
	}
}

func TestAConfigIsReadAsPeopleSaveIt(t *testing.T) {
	const config = "{\r\n \"bearerToken\": \"tök\"\r\n}\r\n"
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(config)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, saved := range []string{config, "\ufeff" + config, string(wide)} {
		s := secret("a", "server", "https://a.invalid", "config", saved)
		if got, err := read(&s).RESTConfig(Trust{}); err != nil || got.BearerToken != "tök" {
			t.Errorf("%q: %v", saved, err)
		}
	}
}

func TestOnlyClustersThatAreReachedAlikeShareAConnection(t *testing.T) {
	connection := func(entries ...string) [32]byte {
		s := secret("a", append([]string{"server", "https://a.invalid", "config", `{"bearerToken": "a"}`}, entries...)...)
		return read(&s).Connection
	}
	if connection() != connection("name", "other", "project", "shop") {
		t.Error("a new name needs a new connection")
	}
	for _, other := range [][]string{{"server", "https://b.invalid"}, {"config", `{"bearerToken": "b"}`}, {"namespaces", "a"}, {"clusterResources", "maybe"}} {
		if connection() == connection(other...) {
			t.Errorf("%v shares the connection", other)
		}
	}
}

// Covers Application: spec.destination.server, spec.destination.name
func TestFind(t *testing.T) {
	secrets := []corev1.Secret{
		secret("all", "name", "prod", "server", "https://prod.invalid/"),
		secret("shops", "name", "prod", "server", "https://prod.invalid", "project", "shop"),
		secret("private", "name", "private", "server", "https://private.invalid", "project", "shop"),
		secret("one", "name", "one", "server", "https://twice.invalid"),
		secret("two", "name", "two", "server", "https://twice.invalid"),
		secret("broken", "name", "broken"),
	}
	renamed := []corev1.Secret{secret("here", "name", "here", "server", argov1.LocalServer, "namespaces", "a")}
	for _, c := range []struct {
		secrets                            []corev1.Secret
		server, name, project, want, fails string
	}{
		{secrets, argov1.LocalServer + "/", "", "a", "", ""},
		{secrets, "", "in-cluster", "a", "", ""},
		{secrets, "https://prod.invalid", "", "a", "all", ""},
		{secrets, "", "prod", "shop", "shops", ""},
		{secrets, "", "two", "a", "two", ""},
		{secrets, "", "private", "a", "", "for project 'shop' only"},
		{secrets, "https://twice.invalid", "", "a", "", "both cluster Secret 'one' and cluster Secret 'two'"},
		{secrets, "", "broken", "a", "", "cluster Secret 'broken': server must be"},
		{secrets, "", "absent", "a", "", "spec.destination.name: no cluster Secret has the name 'absent'"},
		{secrets, "https://prod.invalid", "prod", "a", "", "both server and name"},
		{secrets, "", "", "a", "", "needs server or name"},
		{renamed, argov1.LocalServer, "", "a", "here", ""},
		// The Secret's limits cannot be passed by under the built-in name.
		{renamed, "", "in-cluster", "a", "", "no cluster Secret has the name"},
		{[]corev1.Secret{secret("false", "name", "in-cluster", "server", "https://a.invalid")}, "", "in-cluster", "a", "", "and the local cluster"},
	} {
		found, err := Find(c.secrets, argov1.Destination{Server: c.server, Name: c.name}, c.project)
		if wantError(t, c.server+c.name, err, c.fails); found.Secret != c.want {
			t.Errorf("%s%s: got Secret %q, want %q", c.server, c.name, found.Secret, c.want)
		}
	}
}

func TestABadConfigNamesItsCause(t *testing.T) {
	for config, want := range map[string]string{
		`{"bearerToken": HUSH}`: "not valid JSON, at byte",
		`"HUSH"`:                "must be a JSON object",
		`{"tlsClientConfig": {"insecure": "HUSH"}}`:                                          "config.tlsClientConfig.insecure has the wrong type",
		`{"tlsClientConfig": {"keyData": "HUSH!"}}`:                                          "must be in base64",
		`{"tlsClientConfig": {"caData": "HUSH"}}`:                                            "caData holds no PEM",
		`{"tlsClientConfig": {"keyData": "HUSH"}}`:                                           "not a certificate and its key",
		`{"tlsClientConfig": {"insecure": true}}`:                                            "--insecure-kubeconfig-tls",
		`{"proxyUrl": "ftp://me:HUSH@p.invalid"}`:                                            "config.proxyUrl must be",
		`{"awsAuthConfig": {}}`:                                                              "needs clusterName",
		`{"awsAuthConfig": {"clusterName": "a"}}`:                                            "--kubeconfig-trusted-address=https://a.invalid",
		`{"execProviderConfig": {}}`:                                                         "needs command",
		`{"execProviderConfig": {"command": "a", "args": ["HUSH"]}}`:                         "--insecure-kubeconfig-exec",
		`{"execProviderConfig": {"command": "argocd-k8s-auth", "args": ["gcp"]}}`:            "not under gcp's own domain",
		`{"execProviderConfig": {"command": "argocd-k8s-auth", "args": ["gcp", "--other"]}}`: "--insecure-kubeconfig-exec",
		`{"execProviderConfig": {"command": "argocd-k8s-auth", "args": ["azure"], "env": {"AZURE_CLIENT_ID": "HUSH"}}}`: "--insecure-kubeconfig-exec",
	} {
		s := secret("a", "server", "https://a.invalid", "config", config)
		_, err := read(&s).RESTConfig(Trust{})
		wantError(t, config, err, want)
		wantError(t, config, err, "cluster Secret 'a': config")
	}
	for server, want := range map[string]string{"http://a.invalid": "since config holds credentials", argov1.LocalServer: "local cluster is not supported"} {
		s := secret("a", "server", server, "config", `{"bearerToken": "HUSH"}`)
		wantError(t, server, read(&s).Problem(), want)
	}
}

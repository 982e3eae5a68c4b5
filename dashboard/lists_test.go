package main

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	pb "github.com/winchcd/winch/dashboard/api/v1"
	"github.com/winchcd/winch/internal/testenv"
)

func TestComponentsShowNoCredential(t *testing.T) {
	f := newFixture(t)
	viewer := f.account("viewer", "viewer")
	f.Apply(`---
{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: a}, spec: {url: "https://ann:hunter2@git.invalid/shop", interval: 1h, suspend: true}}
---
{apiVersion: image.toolkit.fluxcd.io/v1, kind: ImagePolicy, metadata: {name: b}, spec: {imageRepositoryRef: {name: shop}, policy: {semver: {range: 1.x}}}}
---
{apiVersion: notification.toolkit.fluxcd.io/v1beta3, kind: Provider, metadata: {name: c}, spec: {type: slack, channel: ops, address: "https://chat.invalid/hunter2"}}
---
{apiVersion: notification.toolkit.fluxcd.io/v1beta3, kind: Alert, metadata: {name: d}, spec: {providerRef: {name: c}, eventSources: [{kind: HelmRelease, name: "*"}]}}
---
{apiVersion: notification.toolkit.fluxcd.io/v1, kind: Receiver, metadata: {name: e}, spec: {type: generic, secretRef: {name: token}, resources: [{kind: GitRepository, name: a}]}}`)
	f.SetStatus("ImagePolicy", "b", "latestRef: {name: shop, tag: 1.2.0}")
	f.SetStatus("Receiver", "e", `webhookPath: /hook/hunter2,
  conditions: [{type: Ready, status: "True", reason: Succeeded, message: "path: /hook/hunter2", observedGeneration: 1, lastTransitionTime: "2026-01-01T00:00:00Z"}]`)
	want := []string{"https://***@git.invalid/shop  Unknown", "semver 1.x 1.2.0 Unknown", "slack ops  ", "info from HelmRelease  ", "generic for GitRepository  True"}
	testenv.Eventually(t, func() error {
		all, err := first(viewer.WatchComponents(t.Context(), &pb.WatchComponentsRequest{}))
		f.Must(err)
		if strings.Contains(all.String(), "hunter2") {
			t.Fatalf("a credential is shown: %v", all)
		}
		var got []string
		for _, c := range all.Components {
			got = append(got, c.Subject+" "+c.Revision+" "+c.Ready)
		}
		return testenv.Want(slices.Equal(got, want), "%q, not %q", want, got)
	})
}

func TestClustersAreNamedAndProbed(t *testing.T) {
	f := newFixture(t)
	viewer, registrar := f.account("viewer", "viewer"), f.account("registrar", "")
	up := httptest.NewTLSServer(env.Handler(t))
	t.Cleanup(up.Close)
	refusing := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	t.Cleanup(refusing.Close)
	for name, server := range map[string]*httptest.Server{"up": up, "refusing": refusing} {
		config, err := json.Marshal(map[string]any{"bearerToken": "hunter2", "tlsClientConfig": map[string]any{"caData": certificateOf(server)}})
		f.Must(err)
		f.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: argocd, labels: {argocd.argoproj.io/secret-type: cluster}},
  stringData: {name: %[1]s, server: %q, config: %q}}`, name, server.URL, config))
	}
	f.Apply(fmt.Sprintf(`---
{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: a}, spec: {destination: {server: %q}}}
---
{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: b},
  spec: {interval: 1h, prune: false, suspend: true, sourceRef: {kind: GitRepository, name: none}, kubeConfig: {secretRef: {name: absent}}}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: registrar, namespace: argocd},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: registrar, namespace: "@ns@"}]}`, up.URL+"/"))
	for c, want := range map[*caller]string{
		viewer:    "in-cluster Reachable, @ns@/absent Unknown, up Reachable",
		registrar: "in-cluster Reachable, refusing Unreachable, up Reachable",
	} {
		testenv.Eventually(t, func() error {
			response, err := c.ListClusters(t.Context(), &pb.ListClustersRequest{})
			f.Must(err)
			var got []string
			for _, cluster := range response.Clusters {
				got = append(got, cluster.Name+" "+cluster.Reachability)
			}
			return testenv.Want(strings.Join(got, ", ") == f.Expand(want) && !strings.Contains(response.String(), "hunter2"), "%s, not %v", want, response)
		})
	}
}

func certificateOf(server *httptest.Server) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}

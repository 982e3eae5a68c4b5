package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/testenv"
)

// configMapEditor lets a subject do anything to the namespace's ConfigMaps, and nothing else.
func configMapEditor(subject string) string {
	return `---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: editor}, rules: [{apiGroups: [""], resources: [configmaps], verbs: ["*"]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: editor},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: editor}, subjects: [` + subject + `]}
`
}

func (f *fixture) tenant(name string) {
	f.Helper()
	f.Apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: ` + name + "}}\n" +
		configMapEditor(`{kind: ServiceAccount, name: `+name+`, namespace: "@ns@"}`))
}

// Covers Kustomization: spec.serviceAccountName
func TestEveryRequestIsMadeWithTheTenantsRights(t *testing.T) {
	f := newFixture(t)
	f.tenant("tenant")
	revision := f.publish(files{"a.yaml": configMap("a", "1") + deployment("web", "x")})
	f.kustomize("app", "")
	f.ready("app", revision)

	// What the controller verified for itself does not count for the tenant.
	f.kustomize("app", "serviceAccountName: tenant")
	f.failing("app", kustomizev1.ReconciliationFailedReason, "system:serviceaccount:@ns@:tenant", "deployments")
	revision = f.publish(files{"a.yaml": configMap("a", "2")})
	f.failing("app", kustomizev1.PruneFailedReason, "forbidden")
	f.Exists("Deployment", "web")

	f.kustomize("app", "{prune: false, serviceAccountName: tenant, retryInterval: 1s, healthChecks: [{kind: Deployment, name: web}]}")
	f.failing("app", meta.HealthCheckFailedReason, "forbidden")
	f.RollOut("web", 1)
	f.passes(shared, "app", 2)
	f.failing("app", meta.HealthCheckFailedReason, "forbidden")

	f.kustomize("app", "serviceAccountName: tenant")
	f.ready("app", revision)
	f.Remove("ServiceAccount", "tenant")
	f.Remove("Kustomization", "app")
	f.Goes("Kustomization", "app")
	f.valueIs("a", "2")
}

// Covers Kustomization: spec.sourceRef.namespace
func TestTheTenantFlags(t *testing.T) {
	f := newFixture(t)
	other := &fixture{Objects: env.Objects(t, env.Namespace(t))}
	borrowed := "{path: borrowed, sourceRef: {kind: GitRepository, name: repo, namespace: " + f.NS + "}}"
	revision := f.publish(files{
		"borrowed/README": "", "app/a.yaml": configMap("a", "1"), "escalate/a.yaml": deployment("web", "x"),
		"remote/kustomization.yaml": "resources: [" + f.server.URL + "/base.yaml]",
	})
	f.artifacts.Store("/base.yaml", []byte(f.Expand(configMap("remote", "1"))))
	other.kustomize("borrowed", borrowed)
	other.ready("borrowed", revision)
	f.kustomize("remote", "path: remote")
	f.ready("remote", revision)
	f.valueIs("remote", "1")

	f.ownController(flags("--no-cross-namespace-refs", "--no-remote-bases", "--default-service-account=fallback"))
	f.tenant("fallback")
	other.shard = f.shard
	other.kustomize("refused", borrowed)
	other.failing("refused", meta.AccessDeniedReason, "--no-cross-namespace-refs")
	f.kustomize("no-remote", "path: remote")
	f.failing("no-remote", kustomizev1.BuildFailedReason, "--no-remote-bases")
	f.kustomize("escalate", "path: escalate")
	f.failing("escalate", kustomizev1.ReconciliationFailedReason, "system:serviceaccount:@ns@:fallback")
	f.kustomize("app", "path: app")
	f.ready("app", revision)
}

func TestACustomStageIsAppliedBeforeTheRestIsValidated(t *testing.T) {
	f := newFixture(t)
	// A tenant may bind only a Role that exists, even in a dry run.
	f.Apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: tenant}}` + "\n" + strings.Replace(
		configMapEditor(`{kind: ServiceAccount, name: tenant, namespace: "@ns@"}`),
		"rules: [", "rules: [{apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [get, create, patch]}, ", 1))
	revision := f.publish(files{"a.yaml": strings.ReplaceAll(configMapEditor("{kind: User, name: jo}"), "name: editor", "name: granted")})
	spec := "{serviceAccountName: tenant, targetNamespace: '@ns@'}"
	f.kustomize("plain", spec)
	f.failing("plain", kustomizev1.ReconciliationFailedReason, "RoleBinding/@ns@/granted")
	f.ownController(flags("--custom-apply-stage-kinds=rbac.authorization.k8s.io/Role"))
	f.kustomize("staged", spec)
	f.ready("staged", revision)
}

// kubeconfigSecret stores the kubeconfig at path, after edit, under a key of the Secret "cluster".
func (f *fixture) kubeconfigSecret(key, path string, edit func(*clientcmdapi.Cluster, *clientcmdapi.AuthInfo)) {
	f.Helper()
	config, err := clientcmd.LoadFromFile(path)
	f.Must(err)
	context := config.Contexts[config.CurrentContext]
	edit(config.Clusters[context.Cluster], config.AuthInfos[context.AuthInfo])
	content, err := clientcmd.Write(*config)
	f.Must(err)
	f.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: cluster}, stringData: {%s: %q}}`, key, content))
}

func unedited(*clientcmdapi.Cluster, *clientcmdapi.AuthInfo) {}

// Covers Kustomization: spec.kubeConfig.secretRef.name, spec.kubeConfig.secretRef.key, spec.interval
func TestARemoteCluster(t *testing.T) {
	f := newFixture(t)
	remote := testenv.New(t, controlplane.Options{})
	remoteValue := func(name, value string) {
		t.Helper()
		testenv.Eventually(t, func() error {
			got := testenv.Field(f.In(remote).Find("ConfigMap", name), "data", "value")
			return testenv.Want(got == value, "remote %s to be %s, not %s", name, value, got)
		})
	}
	edit := func() {
		f.Must(remote.Client.Patch(f.Context(), f.Ref("ConfigMap", "a"), f.MergePatch("data: {value: hand}")))
	}
	remote.MustApply(t, "", f.Expand("{apiVersion: v1, kind: Namespace, metadata: {name: '@ns@'}}"))
	revision := f.publish(files{"a.yaml": configMap("a", "1") + configMap("b", "1")})
	f.kustomize("app", "kubeConfig: {secretRef: {name: cluster}}")
	f.failing("app", kustomizev1.ReconciliationFailedReason, "Secret '@ns@/cluster'", "not found")
	f.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: cluster}, stringData: {value: ""}}`)
	f.failing("app", kustomizev1.ReconciliationFailedReason, "no kubeconfig under 'value' or 'value.yaml'")

	f.kubeconfigSecret("value.yaml", remote.Kubeconfig, unedited)
	f.ready("app", revision)
	f.Absent("ConfigMap", "a", "b")
	edit()
	remoteValue("a", "1")
	revision = f.publish(files{"a.yaml": configMap("a", "2")})
	f.ready("app", revision)
	remoteValue("b", "<nil>")

	f.kustomize("app", "{kubeConfig: {secretRef: {name: cluster}}, serviceAccountName: nobody}")
	f.failing("app", kustomizev1.ReconciliationFailedReason, "system:serviceaccount:@ns@:nobody")

	// These credentials may not watch the whole cluster, so the interval takes over.
	limited, err := remote.User("limited")
	f.Must(err)
	remote.MustApply(t, f.NS, configMapEditor("{kind: User, name: limited}"))
	f.kubeconfigSecret("limited", limited.Kubeconfig, unedited)
	f.kustomize("app", "{kubeConfig: {secretRef: {name: cluster, key: limited}}, interval: 1s}")
	f.syncIs("app", meta.Synced, "configmaps may not be watched", "every 1s")
	edit()
	remoteValue("a", "2")

	f.Remove("Kustomization", "app")
	f.Goes("Kustomization", "app")
	remoteValue("a", "<nil>")
}

func TestAKubeconfigReadsNoFileAndRunsNoProgram(t *testing.T) {
	f := newFixture(t)
	dir := t.TempDir()
	ran := filepath.Join(dir, "ran")
	save := func(name string, content []byte) string {
		f.Must(os.WriteFile(filepath.Join(dir, name), content, 0o600))
		return filepath.Join(dir, name)
	}
	revision := f.publish(files{"a.yaml": configMap("a", "1")})
	for i, c := range []struct {
		edit  func(*clientcmdapi.Cluster, *clientcmdapi.AuthInfo)
		cause string
	}{
		{func(_ *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
			*user = clientcmdapi.AuthInfo{
				ClientCertificate: save("crt", user.ClientCertificateData), ClientKey: save("key", user.ClientKeyData),
				TokenFile: save("token", []byte(user.Token)),
			}
		}, "anonymous"},
		{func(_ *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
			*user = clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
				APIVersion: "client.authentication.k8s.io/v1", Command: "touch", Args: []string{ran}, InteractiveMode: "Never",
			}}
		}, "anonymous"},
		{func(server *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
			server.CertificateAuthorityData, server.InsecureSkipTLSVerify = nil, true
		}, "certificate"},
		{func(server *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
			server.ProxyURL = "socks5h://jo:planted@" + f.server.Listener.Addr().String()
		}, "spec.kubeConfig: Secret '@ns@/cluster': the kubeconfig's proxy-url must start with"},
	} {
		key := fmt.Sprint("case", i)
		f.kubeconfigSecret(key, env.Kubeconfig, c.edit)
		f.kustomize("app", "kubeConfig: {secretRef: {name: cluster, key: "+key+"}}")
		f.failing("app", kustomizev1.ReconciliationFailedReason, c.cause)
	}
	f.Absent("ConfigMap", "a")
	if _, err := os.Stat(ran); err == nil {
		t.Fatal("the kubeconfig's program was run")
	}

	f.ownController(flags("--insecure-kubeconfig-tls"))
	f.kustomize("insecure", "kubeConfig: {secretRef: {name: cluster, key: case2}}")
	f.ready("insecure", revision)
}

package detail

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"github.com/spf13/pflag"

	pb "github.com/winchcd/winch/dashboard/api/v1"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/render"
	"github.com/winchcd/winch/internal/testenv"
)

// neighbour returns another namespace, with a ConfigMap that the dashboard's own role could read.
func (f *fixture) neighbour() testenv.Objects {
	other := testenv.Objects{T: f.T, Env: env, NS: env.Namespace(f.T)}
	other.Apply(configMap("theirs", "v: PRIVATE"))
	return other
}

func TestTheAccountBoundsTheLoan(t *testing.T) {
	f := newFixture(t, kindKs, configMap("a, namespace: @ns@", "v: one"))
	other := f.neighbour()
	f.create("")
	f.synced(1)
	f.edit("targetNamespace: null, sync: {mode: Manual}")
	f.commit(configMap("a, namespace: @ns@", "v: one") + configMap("theirs, namespace: "+other.NS, "v: mine"))
	theirs := &pb.Ref{Kind: "ConfigMap", Namespace: other.NS, Name: "theirs"}
	bounded := func(account string) {
		t.Helper()
		refusal := `"system:serviceaccount:@ns@:` + account + `" cannot`
		f.has(printed(f.diff(f.lent(), nil)), refusal, "!PRIVATE")
		response := f.resource(f.lent(), theirs)
		f.has(response.LiveNote, refusal)
		f.has(response.EventsNote, refusal)
		f.has(response.String(), "!PRIVATE")
		f.has(outline(f.look(f.lent())), "ConfigMap theirs OutOfSync Unknown Forbidden")
	}
	bounded("deployer")

	// The controller is cluster-admin here, and must not get to apply it.
	f.edit("suspend: true, serviceAccountName: null")
	f.configure(Options{DefaultServiceAccount: "default"})
	bounded("default")

	f.edit(`serviceAccountName: "a:b"`)
	_, err := f.Diff(t.Context(), f.lent(), nil)
	f.refused(err, connect.CodeFailedPrecondition, "is not the name of a ServiceAccount")
}

func TestARefusedImpersonationIsNotMadeUpFor(t *testing.T) {
	f := newFixture(t, kindKs, configMap("a", "v: one"))
	f.create("")
	f.synced(1)
	f.grant("weak-dashboard", `{apiGroups: ["*"], resources: [kustomizations, gitrepositories, configmaps], verbs: ["*"]}`)
	weak, err := env.User("weak-dashboard")
	f.Must(err)
	subject := f.lent()
	subject.Own = weak.Config
	_, err = f.Diff(t.Context(), subject, nil)
	f.refused(err, connect.CodePermissionDenied, "cannot impersonate")
	f.has(outline(f.look(subject)), "ConfigMap a Synced Unknown Forbidden", "warning Its objects cannot be read")
	response := f.resource(subject, f.ref("ConfigMap", "a"))
	f.has(response.LiveNote, "cannot impersonate")
	f.Equal("the YAML", response.LiveYaml, "")
}

func TestTheControllersLimitsOnSourcesHold(t *testing.T) {
	f := newFixture(t, kindKs, configMap("a", "v: one"))
	other := f.neighbour()
	other.Apply(fmt.Sprintf(`{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: app}, spec: {interval: 1h, url: %q, ref: {branch: main}}}`, f.repo.URL))
	other.Becomes("GitRepository", "app", "1", "status", "observedGeneration")
	f.create("suspend: true")
	f.edit("sourceRef: {namespace: " + other.NS + "}")
	f.has(printed(f.diff(f.lent(), nil)), "+  v: one")

	f.configure(Options{NoCrossNamespaceRefs: true, Render: render.Options{NoRemoteBases: true}})
	_, err := f.Diff(t.Context(), f.lent(), nil)
	f.refused(err, connect.CodePermissionDenied, "--no-cross-namespace-refs")
	f.has(outline(f.look(f.lent())), "source GitRepository app Unknown Forbidden")
	f.has(f.resource(f.lent(), &pb.Ref{Kind: "GitRepository", Namespace: other.NS, Name: "app"}).LiveNote, `"nobody" cannot`)
	_, err = f.Resource(t.Context(), f.lent(), f.ref("ConfigMap", "a"))
	f.refused(err, connect.CodeNotFound)

	commit, err := f.repo.Publish("Add a remote base", map[string]string{"remote/kustomization.yaml": fmt.Sprintf("resources: [%q]", f.repo.URL+"/base.yaml")})
	f.Must(err)
	f.Patch("GitRepository", "app", "test", "metadata: {annotations: {reconcile.fluxcd.io/requestedAt: now}}")
	f.Becomes("GitRepository", "app", "main@sha1:"+commit, "status", "artifact", "revision")
	f.edit("sourceRef: {namespace: null}, path: remote")
	_, err = f.Diff(t.Context(), f.lent(), nil)
	f.refused(err, connect.CodeFailedPrecondition, "--no-remote-bases")

	f.Apply(`{apiVersion: source.toolkit.fluxcd.io/v1, kind: ExternalArtifact, metadata: {name: app}, spec: {}}`)
	f.edit("sourceRef: {kind: ExternalArtifact}")
	_, err = f.Diff(t.Context(), f.lent(), nil)
	f.refused(err, connect.CodePermissionDenied, "no ArtifactGenerator makes")
}

func TestTheProjectBoundsTheLoan(t *testing.T) {
	f := newFixture(t, kindApp, configMap("a", "v: one"))
	other := f.neighbour()
	f.create("")
	f.synced(1)
	f.hold()
	// With no account, nothing but the project stands between the Application and the dashboard's rights.
	f.home.Patch("AppProject", f.NS, "test", "spec: {destinationServiceAccounts: null}")
	f.publish(configMap("a", "v: two") + configMap("theirs, namespace: "+other.NS, "v: mine"))
	f.home.Patch(f.kind, f.NS, "test", "metadata: {annotations: {argocd.argoproj.io/refresh: normal}}")
	lent := func() Subject {
		subject := f.lent()
		subject.Own = env.Config
		return subject
	}
	testenv.Eventually(t, func() error {
		response, err := f.Diff(t.Context(), lent(), nil)
		if err != nil {
			return err
		}
		return f.match(printed(response), []string{"+  v: two", "does not allow namespace", "!PRIVATE"})
	})
	_, err := f.Resource(t.Context(), lent(), &pb.Ref{Kind: "ConfigMap", Namespace: other.NS, Name: "theirs"})
	f.refused(err, connect.CodeNotFound)

	// Status is taken at its word only as far as the project goes.
	forged := lent()
	status := forged.Object.Object["status"].(map[string]any)["winch"].(map[string]any)
	status["inventory"] = map[string]any{"entries": []any{map[string]any{"id": other.NS + "_theirs__ConfigMap", "v": "v1"}}}
	f.has(f.resource(forged, &pb.Ref{Kind: "ConfigMap", Namespace: other.NS, Name: "theirs"}).String(), "does not allow namespace", "!PRIVATE")
	f.has(printed(f.diff(forged, &pb.GetDiffRequest{Prune: true})), "!PRIVATE")
	forged.Object.SetNamespace(f.NS)
	_, err = f.Diff(t.Context(), forged, nil)
	f.refused(err, connect.CodePermissionDenied, "spec.sourceNamespaces")
	f.has(outline(f.look(forged)), "source GitRepository", `"nobody" cannot get resource "gitrepositories"`)

	f.home.Patch("AppProject", f.NS, "test", `spec: {sourceRepos: ["https://example.com/*"]}`)
	_, err = f.Diff(t.Context(), lent(), &pb.GetDiffRequest{RollbackTo: 1})
	f.refused(err, connect.CodePermissionDenied, "spec.sourceRepos")
}

func TestAChildsObjectsAreNotLent(t *testing.T) {
	f := newFixture(t, kindKs, `{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: child},
  spec: {interval: 1h, path: child, prune: true, targetNamespace: @ns@, sourceRef: {kind: GitRepository, name: app}}}`)
	_, err := f.repo.Publish("Add the child", map[string]string{"child/all.yaml": deployment("one")})
	f.Must(err)
	f.Patch("GitRepository", "app", "test", "metadata: {annotations: {reconcile.fluxcd.io/requestedAt: now}}")
	f.create("")
	f.Becomes(kindKs, "child", "Progressing", "status", "health", "status")
	child := f.lent()
	child.Object = f.Exists(kindKs, "child")
	child.Own = env.Config
	var pod string
	testenv.Eventually(t, func() error {
		nodes := f.look(child).Nodes
		pod = nodes[len(nodes)-1].Ref.Name
		return testenv.Want(nodes[len(nodes)-1].Ref.Kind == "Pod", "the child's pod")
	})
	f.failPull(pod, "PRIVATE")

	f.has(outline(f.look(f.lent())), "managed Kustomization>Kustomization child Synced Progressing", "!cause Failing", "!>Deployment", "!>Pod")
	_, err = f.Resource(t.Context(), f.lent(), f.ref("Deployment", "web"))
	f.refused(err, connect.CodeNotFound)
	admin := f.as("root", controlplane.AdminGroup)
	admin.Own = own
	f.has(outline(f.look(admin)), "cause Failing ImagePullBackOff Pod "+pod+" container main: ImagePullBackOff: (open Kustomization/@ns@/child for the message)")
}

func TestOnlyWhatIsInTheTreeIsServed(t *testing.T) {
	f := newFixture(t, kindKs, deployment("one"))
	f.create("")
	pod := f.pod()
	set := pod[:strings.LastIndex(pod, "-")]
	f.synced(1)
	f.Apply(configMap("stranger", "v: PRIVATE") + `---
{apiVersion: v1, kind: Pod, metadata: {name: stranger, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: ` + set + `, uid: another}]},
  spec: {nodeName: ` + nodeName + `, containers: [{name: main, image: web}]}}`)
	for _, subject := range []Subject{f.lent(), f.as("root", controlplane.AdminGroup)} {
		f.has(f.resource(subject, f.ref("Pod", pod)).String(), "image: web:1", "ReplicaSet/@ns@/"+set+" made it", "!managedFields")
		f.has(f.resource(subject, f.ref("GitRepository", "app")).LiveYaml, f.repo.URL)
		for _, ref := range []*pb.Ref{f.ref("ConfigMap", "stranger"), f.ref("Pod", "stranger"), f.ref("Pod", "absent"), f.ref("GitRepository", "other"), {Group: "apps", Kind: "Deployment", Name: "web"}} {
			_, err := f.Resource(t.Context(), subject, ref)
			f.refused(err, connect.CodeNotFound, "is not in the tree")
		}
		err := f.Logs(t.Context(), subject, &pb.FollowLogsRequest{Pod: f.ref("Pod", "stranger")}, nil)
		f.refused(err, connect.CodeNotFound, "is not in the tree")
	}
	for _, ref := range []*pb.Ref{nil, f.ref("Pod", "../secrets/a"), f.ref("", "a")} {
		_, err := f.Resource(t.Context(), f.lent(), ref)
		f.refused(err, connect.CodeInvalidArgument)
	}
}

// The test's own API server stands in for the remote one, reached as another user.
func TestARemoteClusterIsReadThroughItsKubeconfig(t *testing.T) {
	f := newFixture(t, kindKs, configMap("a", "v: one"))
	remote, err := env.User(f.NS, controlplane.AdminGroup)
	f.Must(err)
	kubeconfig, err := os.ReadFile(remote.Kubeconfig)
	f.Must(err)
	f.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: far}, stringData: {value: %q}}`, kubeconfig))
	f.create("kubeConfig: {secretRef: {name: far}}")
	f.synced(1)
	f.has(f.resource(f.lent(), f.ref("ConfigMap", "a")).LiveYaml, "v: one")
	f.Equal("the digest", f.diff(f.lent(), nil).Digest, f.describe().Delivery.Syncs[0].Digest)
	f.has(outline(f.look(f.as("nobody"))), "ConfigMap a Synced Unknown Forbidden")

	f.edit("suspend: true, serviceAccountName: default")
	f.has(f.resource(f.lent(), f.ref("ConfigMap", "a")).LiveNote, `"system:serviceaccount:@ns@:default" cannot`)
	f.Remove("Secret", "far")
	f.has(outline(f.look(f.lent())), "ConfigMap a Synced Unknown Unreadable", "warning Its objects cannot be read: spec.kubeConfig")
	f.edit("kubeConfig: null")
	f.has(f.resource(f.lent(), f.ref("ConfigMap", "a")).LiveNote, "in another cluster")
}

func TestFlags(t *testing.T) {
	parse := func(line string) (o Options, err error) {
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		o.BindFlags(flags)
		err = flags.Parse(strings.Fields(line))
		return o, err
	}
	o, err := parse("--no-remote-bases=true --no-cross-namespace-refs=true --default-service-account=default --sops-age-secret=a/b --feature-gates=UseHelm3Defaults=true,ExternalArtifact=true")
	if err != nil || !o.Render.NoRemoteBases || !o.NoCrossNamespaceRefs || o.DefaultServiceAccount != "default" || o.AgeSecret.String() != "a/b" || !o.Helm.Helm3Defaults || !o.ExternalArtifacts {
		t.Errorf("%v: %+v", err, o)
	}
	for line, want := range map[string]string{
		"--sops-age-secret=b": "NAMESPACE/NAME", "--feature-gates=Other=true": `not "Other"`, "--feature-gates=AllowDNSLookups": "true or false",
	} {
		if _, err := parse(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", line, err)
		}
	}
}

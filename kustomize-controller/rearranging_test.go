package main

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	generatorv1 "github.com/winchcd/winch/apis/generator/v1beta1"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/lifecycle"
)

func TestAPassThatANewSpecOvertookPrunesNothing(t *testing.T) {
	f := newFixture(t)
	proxy := env.Proxy(t)
	f.ownController(controlplane.ControllerOptions{Kubeconfig: proxy.Kubeconfig})
	f.kustomize("app", "path: old")
	f.ready("app", f.publish(files{"old/all.yaml": configMap("a", "1") + configMap("x", "1")}))
	uid := f.Exists("ConfigMap", "x").GetUID()

	applying, resume := make(chan struct{}), make(chan struct{})
	pause := sync.OnceFunc(func() { close(applying); <-resume })
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/configmaps/a") {
			pause()
		}
		server.ServeHTTP(w, r)
	})
	revision := f.publish(files{"old/all.yaml": configMap("a", "2"), "new/all.yaml": configMap("a", "2") + configMap("x", "1")})
	<-applying
	f.kustomize("app", "path: new")
	close(resume)
	f.ready("app", revision)
	f.Equal("the uid of x", f.Exists("ConfigMap", "x").GetUID(), uid)
}

func TestAnOutputOfAGeneratorsOldSpecPrunesNothing(t *testing.T) {
	f := newFixture(t)
	f.Apply(generatorOf("a"))
	a := f.output("a", generatorOf("a")+configMap("x", "1"))
	f.generated(f.commit(files{"version": "1"}), map[string]*meta.Artifact{"a": a})
	f.kustomize("a", from("ExternalArtifact", "a"))
	f.ready("a", a.Revision)
	uid := f.Exists("ConfigMap", "x").GetUID()

	// The commit moves x to a folder that only the generator's new spec copies.
	widened := strings.Replace(generatorOf("a"), "@repo/a/**", "@repo/{a,more}/**", 1)
	input := f.commit(files{"version": "2"})
	a = f.output("a", widened)
	f.ready("a", a.Revision)
	f.stillHolds("a", "ArtifactGenerator @ns@/split is not up to date")
	a = f.output("a", widened+configMap("x", "1"))
	f.generated(input, map[string]*meta.Artifact{"a": a})
	f.ready("a", a.Revision)
	f.Equal("the uid of x", f.Exists("ConfigMap", "x").GetUID(), uid)
}

func TestTreesOfKustomizationsGoWithTheirFolders(t *testing.T) {
	f := newFixture(t)
	tree := files{"root/keep.yaml": configMap("keep", "1")}
	for _, team := range []string{"red", "blue"} {
		tree["root/"+team+".yaml"] = f.child(team, "path: "+team)
		tree[team+"/app.yaml"] = f.child(team+"-app", "path: "+team+"-app")
		tree[team+"-app/all.yaml"] = configMap(team, "1")
	}
	first := f.publish(tree)
	f.kustomize("root", "path: root")
	f.ready("red-app", first)
	f.ready("blue-app", first)

	f.publish(files{"root/keep.yaml": configMap("keep", "1")})
	for _, team := range []string{"red", "blue"} {
		f.Goes("Kustomization", team)
		f.Goes("ConfigMap", team)
	}
}

func TestAMovedKustomizationIsStillAwaited(t *testing.T) {
	f := newFixture(t)
	f.kustomize("a", "path: a")
	f.kustomize("b", "path: b")
	late := f.ownController(flags())
	moved := f.child("moved", "path: moved")
	tree := twoFolders(moved+configMap("x", "1"), "")
	tree["moved/all.yaml"] = configMap("m", "1")
	first := f.publish(tree)
	f.ready("moved", first)
	uid := f.Exists("ConfigMap", "x").GetUID()
	f.ready("b", first)

	late.Kill()
	tree = twoFolders("", moved)
	tree["moved/all.yaml"] = configMap("m", "1") + configMap("x", "1")
	revision := f.publish(tree)
	f.ready("b", revision)
	f.ready("a", revision)
	f.stillHolds("a", "@ns@/moved")
	f.Must(late.Restart(f.Context()))
	f.handedOver(uid, "a", "moved")
}

func TestATenantThatNamesAnotherNamespacesSourceHoldsNoPrune(t *testing.T) {
	f := newFixture(t)
	f.ownController(flags("--no-cross-namespace-refs"))
	f.kustomize("platform", "")
	f.ready("platform", f.publish(configMaps("keep", "x")))

	// Neither is ever told AccessDenied: no controller takes the generator, and the other has an earlier fault.
	tenant := &fixture{Objects: env.Objects(t, env.Namespace(t)), shard: f.shard}
	theirs := "kind: GitRepository, name: repo, namespace: " + f.NS
	tenant.Apply(strings.Replace(generatorOf("a"), "kind: GitRepository, name: repo", theirs, 1))
	tenant.kustomize("generated", from("ExternalArtifact", "a"))
	tenant.kustomize("direct", fmt.Sprintf("{sourceRef: {%s}, dependsOn: [{name: other, readyExpr: '('}]}", theirs))
	tenant.failing("generated", meta.ArtifactFailedReason)
	tenant.failing("direct", meta.InvalidCELExpressionReason)

	f.publish(configMaps("keep"))
	f.Goes("ConfigMap", "x")
}

func TestARollbackDoesNotReadAnEarlierSourceWithTheNewPath(t *testing.T) {
	f := newFixture(t)
	commit := func(value string) string {
		tarball := f.tarball(files{"mine/all.yaml": configMap("a", value), "others/all.yaml": configMap("stray", "1")})
		return f.publishAs(tarball, func(a *meta.Artifact) { a.Path = "gitrepository/" + f.NS + "/repo" + a.Path })
	}
	f.kustomize("app", "path: mine")
	good := commit("good")
	f.ready("app", good)
	bad := f.ready("app", commit("bad"))
	f.granted("app", meta.SyncRequest{Action: meta.ActionRollback, To: 1})
	f.ready("app", good)

	// The output renders what the repository did, so the hold stands.
	f.source("OCIRepository", "mine", "interval: 1h, url: 'oci://registry.example.com/mine'")
	output := f.serve(f.tarball(files{"all.yaml": configMap("a", "bad")}))
	f.advertise("OCIRepository", "mine", output)
	f.kustomize("app", from("OCIRepository", "mine"))
	held := f.failing("app", kustomizev1.BuildFailedReason, "another source", "gitrepository/@ns@/repo")
	f.valueIs("a", "good")
	f.granted("app", meta.SyncRequest{Action: meta.ActionSync, Revision: output.Revision, Digest: bad.Status.Sync.Digest})
	f.ready("app", output.Revision)
	// The pass that ends the hold no longer fails for it, since there may be no other for an interval.
	synced := f.firstAfter(held, func(k *kustomization) bool {
		return k.Status.Rollback == nil && k.Status.Syncs[0].Result == meta.ResultSucceeded
	})
	f.Equal("the revision that its pass reported", synced.Status.LastAppliedRevision, output.Revision)
	f.Equal("the reason", lifecycle.Ready(synced).Reason, kustomizev1.ReconciliationSucceededReason)
	f.refused("app", meta.SyncRequest{Action: meta.ActionRollback, To: 1}, "another source")
	f.Absent("ConfigMap", "stray")
}

func TestAnOutputOfTwoCommitsOfOneRepositoryPrunesNothing(t *testing.T) {
	f := newFixture(t)
	f.source("GitRepository", "twin", "interval: 1h, url: 'https://git.example.com/repo.git'")
	f.Apply(strings.Replace(generatorOf("a"), "sources: [", "sources: [{alias: twin, kind: GitRepository, name: twin}, ", 1))
	generate := func(twin, repo *meta.Artifact, manifests string) {
		f.advertise("GitRepository", "twin", twin)
		a := f.output("a", manifests)
		f.generated(repo, map[string]*meta.Artifact{"a": a})
		f.SetStatus("ArtifactGenerator", "split", fmt.Sprintf("observedSourcesDigest: %q", generatorv1.SourcesDigest([]*meta.Artifact{twin, repo})))
		f.kustomize("a", from("ExternalArtifact", "a"))
		f.ready("a", a.Revision)
	}
	first := f.commit(files{"version": "1"})
	generate(first, first, configMap("x", "1")+configMap("gone", "1"))
	second := f.commit(files{"version": "2"})
	generate(first, second, "")
	f.stillHolds("a", "ArtifactGenerator @ns@/split")
	generate(second, second, configMap("x", "1"))
	f.Goes("ConfigMap", "gone")
}

package main

import (
	"fmt"
	"strings"
	"testing"

	generatorv1 "github.com/winchcd/winch/apis/generator/v1beta1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/testenv"
)

func (f *fixture) source(kind, name, spec string) {
	f.Helper()
	f.Apply(fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}, spec: {%s}}", f.Ref(kind, name).GetAPIVersion(), kind, name, spec))
}

func from(kind, name string) string {
	return fmt.Sprintf("sourceRef: {kind: %s, name: %s}", kind, name)
}

// generatorOf returns an ArtifactGenerator that makes an output of each of the repository's named folders.
func generatorOf(folders ...string) string {
	var outputs []string
	for _, name := range folders {
		outputs = append(outputs, fmt.Sprintf("{name: %[1]s, copy: [{from: '@repo/%[1]s/**', to: '@artifact/'}]}", name))
	}
	return fmt.Sprintf(`---
apiVersion: source.extensions.fluxcd.io/v1beta1
kind: ArtifactGenerator
metadata: {name: split, namespace: "@ns@"}
spec: {sources: [{alias: repo, kind: GitRepository, name: repo}], artifacts: [%s]}
`, strings.Join(outputs, ", "))
}

// output does one step of the generator's work, so that a test can stop between two.
func (f *fixture) output(name, manifests string) *meta.Artifact {
	f.Helper()
	f.source("ExternalArtifact", name, from("ArtifactGenerator", "split"))
	artifact := f.serve(f.tarball(files{"all.yaml": configMap(name, "1") + manifests}))
	artifact.Revision = "latest@" + artifact.Digest
	f.advertise("ExternalArtifact", name, artifact)
	return artifact
}

// generated is the generator's last step.
func (f *fixture) generated(input *meta.Artifact, outputs map[string]*meta.Artifact) {
	f.Helper()
	var entries []string
	for name, artifact := range outputs {
		entries = append(entries, fmt.Sprintf("{name: %s, namespace: %s, digest: %q, filename: f}", name, f.NS, artifact.Digest))
	}
	f.SetStatus("ArtifactGenerator", "split", fmt.Sprintf("observedGeneration: %d, observedSourcesDigest: %q, inventory: [%s]",
		f.Exists("ArtifactGenerator", "split").GetGeneration(), generatorv1.SourcesDigest([]*meta.Artifact{input}), strings.Join(entries, ", ")))
}

func (f *fixture) commit(tree files) *meta.Artifact {
	f.Helper()
	artifact := f.serve(f.tarball(tree))
	f.advertise("GitRepository", "repo", artifact)
	return artifact
}

// stillHolds has a Kustomization think again, and checks that it goes on waiting with x in place.
func (f *fixture) stillHolds(name string, awaited ...string) {
	f.Helper()
	f.prunePending(name, awaited...)
	f.request(name)
	f.prunePending(name, awaited...)
	f.Exists("ConfigMap", "x")
}

func TestOCIRepositoriesAndBucketsAreFollowed(t *testing.T) {
	f := newFixture(t)
	f.source("OCIRepository", "oci", "interval: 1h, url: 'oci://registry.example.com/app'")
	f.source("Bucket", "bucket", "interval: 1h, endpoint: s3.example.com, bucketName: app")
	for kind, name := range map[string]string{"OCIRepository": "oci", "Bucket": "bucket"} {
		f.kustomize(name, from(kind, name))
		f.failing(name, meta.ArtifactFailedReason, kind+"/@ns@/"+name, "has no artifact")
		for _, value := range []string{"1", "2"} {
			artifact := f.serve(f.tarball(files{"a.yaml": configMap(name, value)}))
			artifact.Metadata = map[string]string{meta.OriginRevisionKey: "v" + value}
			f.advertise(kind, name, artifact)
			f.Equal("origin", f.ready(name, artifact.Revision).Status.LastAppliedOriginRevision, "v"+value)
			f.valueIs(name, value)
		}
	}
}

func TestOnlyAGeneratedArtifactNeedsNoGate(t *testing.T) {
	f := newFixture(t)
	foreign := f.serve(f.tarball(configMaps("foreign")))
	f.source("ExternalArtifact", "foreign", "")
	f.advertise("ExternalArtifact", "foreign", foreign)
	f.kustomize("refused", from("ExternalArtifact", "foreign"))
	f.failing("refused", meta.AccessDeniedReason, "ExternalArtifact=true")

	// Naming a generator is not enough.
	f.Apply(generatorOf("a"))
	a := f.output("a", "")
	f.kustomize("a", from("ExternalArtifact", "a"))
	f.failing("a", meta.ArtifactFailedReason, "no ArtifactGenerator makes")
	f.Absent("ConfigMap", "a", "foreign")
	f.generated(f.commit(files{}), map[string]*meta.Artifact{"a": a})
	f.ready("a", a.Revision)

	f.ownController(flags("--feature-gates=ExternalArtifact=true"))
	f.kustomize("allowed", from("ExternalArtifact", "foreign"))
	f.ready("allowed", foreign.Revision)
	f.Exists("ConfigMap", "foreign")
}

func TestHandoverWaitsForEveryStepOfAGenerator(t *testing.T) {
	f := newFixture(t)
	x := configMap("x", "1")
	f.Apply(generatorOf("a", "b", "idle"))
	outputs := map[string]*meta.Artifact{"a": f.output("a", x+configMap("gone", "1")), "b": f.output("b", ""), "idle": f.output("idle", "")}
	f.generated(f.commit(files{"version": "1"}), outputs)
	f.kustomize("a", from("ExternalArtifact", "a"))
	late := f.ownController(flags())
	for _, name := range []string{"b", "idle"} {
		f.kustomize(name, from("ExternalArtifact", name))
	}
	for name, artifact := range outputs {
		f.ready(name, artifact.Revision)
	}
	uid := f.Exists("ConfigMap", "x").GetUID()

	late.Kill()
	input := f.commit(files{"version": "2"})
	outputs["a"] = f.output("a", "")
	f.stillHolds("a", "@ns@/b (ArtifactGenerator @ns@/split is not up to date)")
	outputs["b"] = f.output("b", x)
	f.generated(input, outputs)
	// The one whose output is as it was need not be heard from.
	f.await("a", func(k *kustomization) error {
		return testenv.Want(strings.Contains(fmt.Sprint(k.Status.Conditions), "claim them: "+f.NS+"/b}"), "only b to be awaited")
	})
	f.Exists("ConfigMap", "x")
	f.Must(late.Restart(f.Context()))
	f.handedOver(uid, "a", "b")
	f.Absent("ConfigMap", "gone")
}

func TestHandoverToAnOutputThatTheSameCommitAdds(t *testing.T) {
	f := newFixture(t)
	f.Apply(generatorOf("a"))
	outputs := map[string]*meta.Artifact{"a": f.output("a", "")}
	f.kustomize("root", "")
	first := f.commit(files{"all.yaml": generatorOf("a") + configMap("x", "1")})
	f.generated(first, outputs)
	f.ready("root", first.Revision)
	uid := f.Exists("ConfigMap", "x").GetUID()

	child := strings.Replace(f.child("new", ""), from("GitRepository", "repo"), from("ExternalArtifact", "new"), 1)
	input := f.commit(files{"all.yaml": generatorOf("a", "new") + child})
	f.failing("new", meta.ArtifactFailedReason, "does not exist")
	f.stillHolds("root", "@ns@/new (ArtifactGenerator @ns@/split is not up to date)")
	outputs["new"] = f.output("new", configMap("x", "1"))
	f.generated(input, outputs)
	f.handedOver(uid, "root", "new")
}

func TestASuspendedGeneratorHoldsNoPrune(t *testing.T) {
	f := newFixture(t)
	f.Apply(generatorOf("a"))
	a := f.output("a", "")
	first := f.commit(configMaps("keep", "x"))
	f.generated(first, map[string]*meta.Artifact{"a": a})
	f.kustomize("a", from("ExternalArtifact", "a"))
	f.kustomize("root", "")
	f.ready("a", a.Revision)
	f.ready("root", first.Revision)
	f.commit(configMaps("keep"))
	f.stillHolds("root", "ArtifactGenerator @ns@/split")
	f.Patch("ArtifactGenerator", "split", "test", "metadata: {annotations: {"+generatorv1.ReconcileAnnotation+": Disabled}}")
	f.Goes("ConfigMap", "x")
}

// So it is when a repository that the source includes has moved an object.
func TestHandoverWithinOneRevision(t *testing.T) {
	f := newFixture(t)
	revision := f.publish(twoFolders(configMap("x", "1"), ""))
	f.kustomize("a", "path: a")
	f.ownController(flags())
	f.kustomize("b", "path: b")
	f.ready("a", revision)
	f.ready("b", revision)
	uid := f.Exists("ConfigMap", "x").GetUID()

	f.publishAs(f.tarball(twoFolders("", configMap("x", "1"))), func(a *meta.Artifact) { a.Revision = revision })
	f.request("a")
	f.handedOver(uid, "a", "b")
}

package main

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestReconcileWaitsForTheEndOfItsOwnPass(t *testing.T) {
	s := newStage(t)
	c := s.winch("reconcile kustomization app")
	token := s.kustomization.requested()
	s.kustomization.report("earlier", "False", "a pass from before the request", oldRevision)
	s.kustomization.report("earlier", "True", "and another", oldRevision)
	s.kustomization.report(token, "Unknown", "waiting for Deployment/web", oldRevision)
	c.says("waiting for Deployment/web")
	s.kustomization.report(token, "True", "done", newRevision)
	c.succeeds("ready at revision " + newRevision)
}

func TestReconcileFailsWithTheCause(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		happen func(a actor, token string)
		want   string
	}{
		"failed":    {func(a actor, token string) { a.report(token, "False", "no such path", oldRevision) }, "failed: BuildFailed: no such path"},
		"suspended": {func(a actor, _ string) { a.edit(`{"spec":{"suspend":true}}`) }, "is suspended"},
		"deleted":   {func(a actor, _ string) { check(a.t, env.Client.Delete(a.t.Context(), a.read())) }, "was deleted"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			c := s.winch("reconcile ks app")
			test.happen(s.kustomization, s.kustomization.requested())
			c.fails(test.want)
		})
	}
}

func TestReconcileSaysWhenNoControllerAnswers(t *testing.T) {
	newStage(t).winch("reconcile source git app --timeout=10s").fails("--timeout of 10s passed", "no controller has answered")
}

func TestReconcileSaysWhenItMayNotWatch(t *testing.T) {
	s := newStage(t)
	user := s.userWith(`{apiGroups: ["*"], resources: ["*"], verbs: [get, patch]}`)
	start(t, user, "reconcile ks app -n "+s.namespace).fails("cannot be watched", "forbidden")
}

func TestALaterRequestServesAnEarlierOne(t *testing.T) {
	s := newStage(t)
	c := s.winch("reconcile ks app")
	s.kustomization.requested()
	s.kustomization.edit(`{"metadata":{"annotations":{"reconcile.fluxcd.io/requestedAt":"a webhook"}}}`)
	s.kustomization.report("a webhook", "True", "done", newRevision)
	c.succeeds("ready at revision " + newRevision)
}

func TestWithSourceEndsAtTheSourcesNewRevision(t *testing.T) {
	s := newStage(t)
	elsewhere := &stage{t: t, namespace: env.Namespace(t)}
	consumer := elsewhere.addKustomization("app", "{kind: GitRepository, name: app, namespace: "+s.namespace+"}")
	c := elsewhere.winch("reconcile ks app --with-source")
	token := s.source.requested()
	if consumer.token() != "" {
		t.Error("the Kustomization was asked before its source had answered")
	}
	s.source.report(token, "True", "stored", newRevision)
	token = consumer.requested()
	consumer.report(token, "True", "the new artifact is not seen yet", oldRevision)
	consumer.report(token, "True", "done", newRevision)
	c.succeeds(consumer.String() + ": ready at revision " + newRevision)
}

func TestWithSourceStopsAtABadSource(t *testing.T) {
	s := newStage(t)
	c := s.winch("reconcile ks app --with-source")
	s.source.report(s.source.requested(), "False", "bad credentials", oldRevision)
	c.fails("GitRepository", "bad credentials")

	s.winch("suspend source git app").succeeds()
	s.winch("reconcile ks app --with-source").fails("`winch resume source git app -n " + s.namespace + "`")
	if s.kustomization.token() != "" {
		t.Error("the Kustomization was asked")
	}
	env.MustApply(t, s.namespace, "{apiVersion: source.toolkit.fluxcd.io/v1, kind: ExternalArtifact, metadata: {name: app}, spec: {}}")
	s.addKustomization("foreign", "{kind: ExternalArtifact, name: app}")
	s.winch("reconcile ks foreign --with-source").fails("ExternalArtifact", "winch cannot reconcile")
}

func TestSuspendAndResume(t *testing.T) {
	s := newStage(t)
	other := s.addKustomization("other", "{kind: GitRepository, name: app}")
	s.winch("suspend ks app missing other").fails("app: suspended", "other: suspended", "missing does not exist")
	raw := s.kustomization.read()
	if suspended, _, _ := unstructured.NestedBool(raw.Object, "spec", "suspend"); !suspended {
		t.Fatal("spec.suspend is not set")
	}
	if !slices.ContainsFunc(raw.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == "winch" }) {
		t.Errorf("no field belongs to winch: %v", raw.GetManagedFields())
	}
	s.winch("reconcile ks app").fails("is suspended")
	if s.kustomization.token() != "" {
		t.Error("a suspended object was annotated")
	}

	c := s.winch("resume ks app other")
	token := s.kustomization.requested()
	for _, a := range []actor{s.kustomization, other} {
		if _, found, _ := unstructured.NestedBool(a.read().Object, "spec", "suspend"); found {
			t.Errorf("%s still has spec.suspend", a.ref)
		}
	}
	s.kustomization.report(token, "False", "no such path", oldRevision)
	other.report(other.requested(), "True", "done", newRevision)
	c.fails("app failed: BuildFailed: no such path", "other: ready at revision "+newRevision)
}

// This test is not parallel, because -A reaches the objects of all others.
func TestSuspendAndResumeAll(t *testing.T) {
	here, there := newSerialStage(t), newSerialStage(t)
	actors := []actor{here.source, here.kustomization, there.source, there.kustomization}
	wantSuspended := func(want ...bool) {
		t.Helper()
		for i, a := range actors {
			if got, _, _ := unstructured.NestedBool(a.read().Object, "spec", "suspend"); got != want[i] {
				t.Errorf("%s: suspend is %t", a.ref, got)
			}
		}
	}
	here.winch("resume --all").succeeds("nothing to resume")
	here.winch("suspend ks --all").succeeds()
	wantSuspended(false, true, false, false)
	there.winch("suspend sources --all").succeeds()
	wantSuspended(false, true, true, false)
	here.winch("suspend --all").succeeds()
	wantSuspended(true, true, true, false)

	c := there.winch("resume --all")
	there.source.report(there.source.requested(), "True", "done", newRevision)
	c.succeeds()
	wantSuspended(true, true, false, false)
	if there.kustomization.token() != "" {
		t.Error("an object that was not suspended was reconciled")
	}
	here.winch("suspend --all -A").succeeds()
	wantSuspended(true, true, true, true)
	// Its end is not awaited: nobody answers for what earlier tests left behind.
	here.winch("resume --all -A").says("waiting for the controller")
	wantSuspended(false, false, false, false)
}

func TestWithSourceGoesThroughAGenerator(t *testing.T) {
	p := newProject(t, "", only(configMap("a", "v: one")), "")
	env.MustApply(t, p.namespace, `
apiVersion: source.extensions.fluxcd.io/v1beta1
kind: ArtifactGenerator
metadata: {name: split, labels: {`+realLabel+`}}
spec:
  sources: [{alias: repo, kind: GitRepository, name: app}]
  artifacts: [{name: apps, copy: [{from: "@repo/apps/", to: "@artifact/"}]}]`)
	p.winch("reconcile artifact generator split").succeeds()
	p.kustomization.edit(`{"spec":{"sourceRef":{"kind":"ExternalArtifact","name":"apps"}}}`)
	p.commit("Change a", only(configMap("a", "v: two"))).succeeds("GitRepository", "ArtifactGenerator", "ready at revision latest@sha256:")
	p.holds("a", "two")
	contains(t, p.winch("get all").succeeds(), "artifactgenerator/split ", "externalartifact/apps ")

	p.winch("suspend artifact generator split").succeeds()
	p.winch("reconcile ks app --with-source").fails("`winch resume artifact generator split")
	p.winch("resume --all").succeeds("split: resumed", "split: ready")
}

func TestAnOCIHelmRepositoryIsNotAwaited(t *testing.T) {
	s := newStage(t)
	env.MustApply(t, s.namespace, `
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: charts}
spec: {type: oci, url: "oci://registry.invalid/charts", suspend: true}`)
	s.winch("resume source helm charts").succeeds("resumed")
	s.winch("reconcile source helm charts").succeeds("has no index to fetch")
	contains(t, s.winch("get sources helm").succeeds(), "False       True")
}

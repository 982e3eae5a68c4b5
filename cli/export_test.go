package main

import (
	"encoding/base64"
	"strings"
	"testing"
)

func TestEveryKindRoundTripsThroughExport(t *testing.T) {
	from := newBareProject(t)
	to := &stage{t: t, namespace: env.Namespace(t)}
	for line := range createdSpecs {
		check(t, env.Apply(t.Context(), []byte(createOffline(t, line+" -n "+from.namespace).succeeds())))
	}
	env.MustApply(t, from.namespace, `
apiVersion: source.extensions.fluxcd.io/v1beta1
kind: ArtifactGenerator
metadata: {name: a}
spec: {sources: [{alias: r, kind: GitRepository, name: r}], artifacts: [{name: out, copy: [{from: "@r/a", to: "@artifact/a"}]}]}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: ExternalArtifact
metadata: {name: a}
spec: {sourceRef: {kind: Other, name: o}}
---
{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: a}, spec: {sourceRepos: ["*"]}}
---
{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: a}, spec: {destination: {name: in-cluster}}}
---
{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {name: a}, spec: {generators: [], template: {metadata: {name: a}}}}`)
	for _, k := range kinds {
		first := from.winch("export " + k.spelling() + " --all").succeeds()
		contains(t, first, "\nkind: "+k.name+"\n")
		moved := strings.ReplaceAll(first, from.namespace, to.namespace)
		check(t, env.Apply(t.Context(), []byte(moved)))
		if second := to.winch("export " + k.spelling() + " --all").succeeds(); second != moved {
			t.Errorf("first:\n%s\nthen:\n%s", moved, second)
		}
		name := parsePrinted(t, moved)[0]["metadata"].(fields)["name"].(string)
		to.winch("delete " + k.spelling() + " " + name + " --silent").succeeds("deleted")
		to.winch("export " + k.spelling() + " " + name).fails("does not exist")
	}
	contains(t, from.winch("export alert -A").succeeds(), "namespace: "+from.namespace+"\n")
	from.winch("export ks a1 --all").exits(exitUsage, []string{"does not go with"})
}

func TestExportLeavesOutWhatNobodyCommits(t *testing.T) {
	p := newProject(t, manual, only(configMap("a", "v: one")), "")
	p.winch("sync ks app").succeeds()
	p.kustomization.edit(`{"metadata": {"labels": {"kustomize.toolkit.fluxcd.io/name": "root", "kustomize.toolkit.fluxcd.io/namespace": "x"},
		"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{}", "kustomize.toolkit.fluxcd.io/prune": "disabled"}}}`)
	got := parsePrinted(t, p.winch("export ks app").succeeds())[0]
	delete(got, "spec")
	equalsYAML(t, "the manifest", got, `{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: app, namespace: `+p.namespace+`,
  labels: {`+realLabel+`}, annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}}}`)

	env.MustApply(t, p.namespace, `
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmChart
metadata: {name: made, annotations: {winch.dev/helm-release: a/b}}
spec: {interval: 1h, chart: c, sourceRef: {kind: HelmRepository, name: r}}`)
	lacks(t, p.winch("export source chart --all").succeeds("left out HelmChart"), "made")
}

func TestExportShowsSecretsOnlyWhenAsked(t *testing.T) {
	s := newStage(t)
	env.MustApply(t, s.namespace, `
apiVersion: v1
kind: Secret
metadata: {name: login, annotations: {kubectl.kubernetes.io/last-applied-configuration: older-password, other-tool/original: hunter2}}
stringData: {password: hunter2}
data: {binary: /wA=}`)
	s.source.edit(`{"spec": {"secretRef": {"name": "login"}, "proxySecretRef": {"name": "login"}}}`)
	encoded := base64.StdEncoding.EncodeToString([]byte("hunter2"))

	masked := s.winch("export secret login").succeeds("--show-secrets")
	contains(t, masked, "password: '***'")
	lacks(t, masked+s.winch("export source git --all").succeeds(), "hunter2", encoded, "older-password")
	if err := env.Apply(t.Context(), []byte(masked)); err == nil {
		t.Error("the masks were applied over the values")
	}
	for line, objects := range map[string]int{"export secret login --show-secrets": 1, "export source git app --with-credentials": 2} {
		out := s.winch(line).succeeds()
		contains(t, out, "password: "+encoded, "binary: /wA=")
		if lacks(t, out, "older-password"); len(parsePrinted(t, out)) != objects {
			t.Errorf("%s printed:\n%s", line, out)
		}
	}
	s.winch("export secret --all --show-secrets").exits(exitUsage, []string{"only by name"})
	s.source.edit(`{"spec": {"verify": {"secretRef": {"name": "absent"}}}}`)
	if out := s.winch("export source git app --with-credentials").fails("reading Secret " + s.namespace + "/absent"); out != "" {
		t.Errorf("a part was printed:\n%s", out)
	}
}

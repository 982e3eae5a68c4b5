package main

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/testenv"
)

// answers repeats a command until it exits with code and prints the texts, in which NS stands for the namespace.
func (s *stage) answers(line string, code int, texts ...string) string {
	s.t.Helper()
	return s.answersTo(env.Kubeconfig, line, code, texts...)
}

func (s *stage) answersTo(kubeconfig, line string, code int, texts ...string) (out string) {
	s.t.Helper()
	testenv.Eventually(s.t, func() error {
		c := start(s.t, kubeconfig, line+" -n "+s.namespace)
		<-c.done
		out = strings.ReplaceAll(c.stdout.String(), s.namespace, "NS")
		all := out + strings.ReplaceAll(c.progress(), s.namespace, "NS")
		for _, text := range texts {
			if !strings.Contains(all, text) {
				return fmt.Errorf("winch %s: want %q in:\n%s", line, text, all)
			}
		}
		if c.code != code {
			return fmt.Errorf("winch %s: exit code %d, want %d:\n%s", line, c.code, code, all)
		}
		return nil
	})
	return out
}

// liveObject waits for an object, given as "apiVersion Kind name".
func (s *stage) liveObject(id string) *unstructured.Unstructured {
	s.t.Helper()
	parts, raw := strings.Fields(id), &unstructured.Unstructured{}
	raw.SetAPIVersion(parts[0])
	raw.SetKind(parts[1])
	testenv.Eventually(s.t, func() error {
		return env.Client.Get(s.t.Context(), types.NamespacedName{Namespace: s.namespace, Name: parts[2]}, raw)
	})
	return raw
}

// stageStatus plays the part of Kubernetes' own controllers, which the cluster lacks.
func (s *stage) stageStatus(id, status string) {
	s.t.Helper()
	patch, err := yaml.YAMLToJSON([]byte("status: " + status))
	check(s.t, err)
	check(s.t, env.Client.Status().Patch(s.t.Context(), s.liveObject(id), client.RawPatch(types.MergePatchType, patch)))
}

func (s *stage) ownerField(id string) string {
	owner := s.liveObject(id)
	return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s, controller: true}]",
		owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID())
}

const (
	webTemplate   = "selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: c, image: i}]}}"
	webDeployment = "---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {" + webTemplate + "}}\n"
	webIsUp       = `{observedGeneration: 1, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1, conditions: [
  {type: Available, status: "True"}, {type: Progressing, status: "True", reason: NewReplicaSetAvailable}]}`
)

// rollOutWeb gives the Deployment web the ReplicaSet web-1 and the Pod web-1-a.
func (s *stage) rollOutWeb(podSpec string) {
	env.MustApply(s.t, s.namespace, fmt.Sprintf("{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: web-1, labels: {app: web}, %s}, spec: {%s}}",
		s.ownerField("apps/v1 Deployment web"), webTemplate))
	s.addOwnedPod("web-1-a", "apps/v1 ReplicaSet web-1", "app: web", podSpec)
}

func (s *stage) addOwnedPod(name, owner, labels, spec string) {
	env.MustApply(s.t, s.namespace, fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {%s}, %s}, spec: {containers: [{name: c, image: i}], %s}}",
		name, labels, s.ownerField(owner), spec))
}

// nestedKustomization reads a folder of the project's repository.
func (s *stage) nestedKustomization(name, spec string) string {
	return fmt.Sprintf(`---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: %[1]s, labels: {%[2]s}}
spec: {interval: 1h, path: ./%[1]s, prune: true, targetNamespace: %[3]s, sourceRef: {kind: GitRepository, name: app}, %[4]s}
`, name, realLabel, s.namespace, spec)
}

// publishOnly does not wait for the Kustomization, which may fail.
func (p *project) publishOnly(subject string, content files) string {
	p.t.Helper()
	commit, err := p.repo.Publish(subject, content)
	check(p.t, err)
	p.winch("reconcile source git app").succeeds()
	return commit
}

// inventoryOf takes ids in which NS stands for the namespace.
func (s *stage) inventoryOf(ids ...string) *meta.Inventory {
	listed := &meta.Inventory{Entries: []meta.InventoryEntry{}}
	for _, id := range ids {
		listed.Entries = append(listed.Entries, meta.InventoryEntry{ID: strings.ReplaceAll(id, "NS", s.namespace), Version: "v1"})
	}
	return listed
}

const readsWinchOnly = "{apiGroups: [kustomize.toolkit.fluxcd.io, helm.toolkit.fluxcd.io, source.toolkit.fluxcd.io], resources: ['*'], verbs: [get, list]}"

func TestInquiriesNameMistakes(t *testing.T) {
	s := newStage(t)
	for line, text := range map[string]string{
		"trace":                                "got 0 names",
		"trace deploy":                         "needs a name",
		"why source git":                       "needs a name",
		"trace deploy/a b":                     `"b" is not KIND/NAME`,
		"trace Deployment/shop/web":            "the namespace with -n",
		"trace deploy a/b":                     "is not a name",
		"trace a --api-version v1":             "needs --kind",
		"trace a --kind x --api-version a/b/c": "is not [GROUP/]VERSION",
		"why ks a b":                           "takes one object",
		"tree ks app -o wide":                  "use one of json, yaml",
		"tree source git app":                  "does not know",
	} {
		s.answers(line, exitUsage, text)
	}
	for line, text := range map[string]string{
		"tree ks absent":      "Kustomization NS/absent does not exist: `winch get kustomization -A`",
		"why hr/absent":       "HelmRelease NS/absent does not exist",
		"trace deploy/absent": "`kubectl get deployment.apps -A`",
		"why gizmoid a":       `no kind "gizmoid"`,
		"trace a --kind Deployment --api-version batch/v1": `no kind "batch/v1 Deployment"`,
	} {
		s.answers(line, exitFailure, text)
	}
	s.answers("why ks app --timeout=1ns", exitTimeout, "--timeout of 1ns passed")
	s.answersTo(s.userWith(readsWinchOnly), "trace deploy/web", exitFailure, "forbidden", "kubectl auth can-i")
	for _, line := range []string{"why ks", "why source git", "trace ks", "tree ks"} {
		var offers strings.Builder
		run(t.Context(), append(strings.Fields("__complete "+line), "-n", s.namespace, "--kubeconfig", env.Kubeconfig, "a"), nil, &offers, &strings.Builder{})
		contains(t, offers.String(), "app\n")
	}
}

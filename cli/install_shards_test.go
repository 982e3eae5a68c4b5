package main

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/winchcd/winch/cli/internal/install"
	"github.com/winchcd/winch/internal/testenv"
)

// shardedFolder does what docs/fleet.md says, in the folder flux-system of the root that it returns.
func shardedFolder(t *testing.T, exported, patches string) (root string) {
	root = t.TempDir()
	check(t, os.CopyFS(root+"/flux-system/sharding", os.DirFS("../manifests/sharding")))
	for name, content := range map[string]string{
		"gotk-components.yaml": exported,
		"kustomization.yaml":   "resources: [gotk-components.yaml]\ncomponents: [sharding]\n" + patches,
		// A dash is part of the name.
		"sharding/shard3/kustomization.yaml": "{resources: [../base], nameSuffix: -eu-west, transformers: [../transformers]}",
	} {
		check(t, os.WriteFile(filepath.Join(root, "flux-system", name), []byte(content), 0o600))
	}
	return root
}

func buildSharded(t *testing.T, exported, patches string) map[string]*unstructured.Unstructured {
	dir := shardedFolder(t, exported, patches) + "/flux-system"
	built, err := exec.CommandContext(t.Context(), testenv.Tool(t, "kustomize"), "build", "--load-restrictor=LoadRestrictionsNone", dir).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, built)
	}
	return parseObjects(t, string(built))
}

func deploymentIn(t *testing.T, objects map[string]*unstructured.Unstructured, name string) (deployment appsv1.Deployment) {
	t.Helper()
	object := objects["Deployment/"+name]
	if object == nil {
		t.Fatalf("there is no Deployment %s", name)
	}
	check(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &deployment))
	return deployment
}

// selectedBy names the Deployments whose pods an object's selector takes.
func selectedBy(t *testing.T, objects map[string]*unstructured.Unstructured, id string, path ...string) (names []string) {
	selector, _, _ := unstructured.NestedStringMap(objects[id].Object, path...)
	for _, object := range objects {
		if object.GetKind() == "Deployment" && labels.SelectorFromSet(selector).Matches(labels.Set(deploymentIn(t, objects, object.GetName()).Spec.Template.Labels)) {
			names = append(names, object.GetName())
		}
	}
	return names
}

func TestShardsAreCutFromTheInstall(t *testing.T) {
	always := []string{"source-controller", "kustomize-controller", "helm-controller"}
	for _, profile := range install.Profiles() {
		for extra, components := range map[string][]string{"": always, withApplications + withDashboard: slices.Concat(always, []string{install.ApplicationController})} {
			exported := export(t, "--registry winch.invalid --image-pull-secret login -n gitops --profile "+profile+extra).succeeds()
			plain, built := parseObjects(t, exported), buildSharded(t, exported, "")
			want := slices.Collect(maps.Keys(plain))
			for _, shard := range []string{"shard1", "shard2", "eu-west"} {
				want = append(want, "Service/source-controller-"+shard, "PodDisruptionBudget/source-controller-"+shard)
				for _, component := range components {
					want = append(want, "Deployment/"+component+"-"+shard)
					checkShard(t, deploymentIn(t, plain, component), deploymentIn(t, built, component+"-"+shard), shard)
				}
			}
			slices.Sort(want)
			if diff := cmp.Diff(want, slices.Sorted(maps.Keys(built))); diff != "" {
				t.Fatalf("%s%s: %s", profile, extra, diff)
			}
			for id, object := range plain {
				if object.GetKind() == "Deployment" && slices.Contains(components, object.GetName()) {
					args := slices.Concat(argumentsIn(t, plain, object.GetName()), []string{"--watch-label-selector=!sharding.fluxcd.io/key"})
					if diff := cmp.Diff(args, argumentsIn(t, built, object.GetName())); diff != "" {
						t.Errorf("%s: %s", id, diff)
					}
				} else if diff := cmp.Diff(object, built[id]); diff != "" {
					t.Errorf("sharding changed %s: %s", id, diff)
				}
			}
			checkSelectors(t, built)
		}
	}
}

func argumentsIn(t *testing.T, objects map[string]*unstructured.Unstructured, name string) []string {
	return deploymentIn(t, objects, name).Spec.Template.Spec.Containers[0].Args
}

// checkShard holds a shard to the image, account and flags of its controller: the flags are what confines tenants.
func checkShard(t *testing.T, origin, made appsv1.Deployment, shard string) {
	from, pod := origin.Spec.Template.Spec, made.Spec.Template.Spec
	args := slices.Concat(from.Containers[0].Args, []string{"--watch-label-selector=sharding.fluxcd.io/key=$(SHARD)"})
	if origin.Name == "source-controller" {
		args = append(args, "--storage-adv-addr=source-controller-$(SHARD).$(RUNTIME_NAMESPACE).svc.cluster.local.")
	}
	want := []any{origin.Namespace, int32(2), shard, true, args, from.Containers[0].Image, from.ServiceAccountName, from.ImagePullSecrets}
	got := []any{
		made.Namespace, *made.Spec.Replicas, made.Spec.Template.Labels["winch.dev/shard"], install.IsControllerPod(made.Spec.Template.Labels),
		pod.Containers[0].Args, pod.Containers[0].Image, pod.ServiceAccountName, pod.ImagePullSecrets,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s: %s", made.Name, diff)
	}
}

func checkSelectors(t *testing.T, built map[string]*unstructured.Unstructured) {
	for id, object := range built {
		name, path := object.GetName(), []string{"spec", "selector", "matchLabels"}
		switch {
		case object.GetKind() == "Deployment":
			for _, policy := range []string{"NetworkPolicy/allow-egress", "NetworkPolicy/allow-scraping"} {
				if !slices.Contains(selectedBy(t, built, policy, "spec", "podSelector", "matchLabels"), name) {
					t.Errorf("%s does not cover %s", policy, name)
				}
			}
		case strings.HasPrefix(id, "Service/source-controller"):
			path = path[:2]
		case object.GetKind() != "PodDisruptionBudget":
			continue
		}
		if got := selectedBy(t, built, id, path...); !slices.Equal(got, []string{name}) {
			t.Errorf("%s selects the pods of %v", id, got)
		}
	}
}

func TestAPatchReachesAControllersShardsOrOneOfThem(t *testing.T) {
	const patch = "- {target: {kind: Deployment, name: %s}, patch: '- {op: add, path: /spec/template/spec/containers/0/args/-, value: %s}'}\n"
	built := buildSharded(t, export(t, "--registry winch.invalid").succeeds(),
		"patches:\n"+fmt.Sprintf(patch, "helm-controller", "--for-all")+fmt.Sprintf(patch, "helm-controller-shard1", "--for-one"))
	for name, want := range map[string][2]bool{
		"helm-controller": {true, false}, "helm-controller-shard1": {true, true}, "helm-controller-shard2": {true, false}, "kustomize-controller-shard1": {},
	} {
		if args := argumentsIn(t, built, name); want != [2]bool{slices.Contains(args, "--for-all"), slices.Contains(args, "--for-one")} {
			t.Errorf("%s has %v", name, args)
		}
	}
}

// A bootstrapped cluster builds the folder with Winch's renderer, and not with the kustomize program.
func TestWinchRendersItsOwnShards(t *testing.T) {
	root := shardedFolder(t, export(t, "--registry winch.invalid").succeeds(), "")
	file := writeFile(t, "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: root, namespace: flux-system}\nspec: {path: ./flux-system}\n")
	built := start(t, filepath.Join(root, "no-kubeconfig"), "build ks root --path "+root+"/flux-system --kustomization-file "+file).succeeds()
	contains(t, built, "app: source-controller-eu-west\n", "app: helm-controller-shard1\n", "--watch-label-selector=!sharding.fluxcd.io/key")
	lacks(t, built, "winch.dev/shard: unnamed", "notification-controller-shard1")
}

func (s site) refusesBesideAShard(t *testing.T) {
	shard := buildSharded(t, export(t, "--registry winch.invalid -n gitops").succeeds(), "")["Deployment/helm-controller-shard1"]
	check(t, unstructured.SetNestedField(shard.Object, int64(0), "spec", "replicas")) // No pod may outlive this step.
	check(t, s.client.Create(t.Context(), shard))
	s.winch(t, installLine).fails("helm-controller-shard1 is a shard", "nothing was changed")
	check(t, s.client.Delete(t.Context(), shard))
}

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
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/winchcd/winch/cli/internal/install"
	"github.com/winchcd/winch/internal/testenv"
	"github.com/winchcd/winch/manifests"
)

const withApplications = " --components-extra application-controller"

// export needs no cluster, so it gets a kubeconfig that does not exist.
func export(t *testing.T, flags string) *command {
	return start(t, filepath.Join(t.TempDir(), "none"), "install --export "+flags)
}

func parseObjects(t *testing.T, stream string) map[string]*unstructured.Unstructured {
	objects := map[string]*unstructured.Unstructured{}
	for document := range strings.SplitSeq(strings.TrimPrefix(stream, "---\n"), "\n---\n") {
		object := &unstructured.Unstructured{}
		check(t, yaml.Unmarshal([]byte(document), object))
		objects[object.GetKind()+"/"+object.GetName()] = object
	}
	return objects
}

func TestExportEqualsKustomizeBuild(t *testing.T) {
	t.Parallel()
	for _, profile := range []string{"default", "multi-tenant"} {
		overlay := t.TempDir()
		check(t, os.CopyFS(overlay+"/winch", manifests.FS))
		check(t, os.WriteFile(overlay+"/kustomization.yaml", []byte("namespace: gitops\nresources: [winch/profiles/"+profile+"]"), 0o600))
		for namespace, dir := range map[string]string{"flux-system": "../manifests/profiles/" + profile, "gitops": overlay} {
			built, err := exec.CommandContext(t.Context(), testenv.Tool(t, "kustomize"), "build", dir).CombinedOutput()
			if err != nil {
				t.Fatalf("%v: %s", err, built)
			}
			exported := export(t, "--registry registry.invalid --profile "+profile+" -n "+namespace).succeeds()
			want := parseObjects(t, string(built))
			// The pinned program does not know that these have no namespace. The API server ignores it.
			for id, object := range want {
				if strings.HasPrefix(id, "ValidatingAdmissionPolicy") {
					object.SetNamespace("")
				}
			}
			if diff := cmp.Diff(want, parseObjects(t, exported)); diff != "" {
				t.Errorf("%s in %s: %s", profile, namespace, diff)
			}
		}
	}
}

func TestApplicationControllerIsOptional(t *testing.T) {
	t.Parallel()
	for _, profile := range install.Profiles() {
		flags := "--registry registry.invalid -n gitops --profile " + profile
		for id := range parseObjects(t, export(t, flags).succeeds()) {
			lacks(t, id, "argo", "application")
		}
		overlay := t.TempDir()
		check(t, os.CopyFS(overlay+"/winch", manifests.FS))
		base := "winch/profiles/" + profile
		check(t, os.WriteFile(overlay+"/kustomization.yaml", []byte("namespace: gitops\nresources: ["+base+", "+base+"/application-controller]"), 0o600))
		built, err := exec.CommandContext(t.Context(), testenv.Tool(t, "kustomize"), "build", overlay).CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, built)
		}
		exported := parseObjects(t, export(t, flags+withApplications).succeeds())
		control := exported["Namespace/argocd"]
		if control == nil || install.IsMarked(control) || control.GetAnnotations()["kustomize.toolkit.fluxcd.io/prune"] != "disabled" {
			t.Errorf("%s: the control namespace could be deleted: %v", profile, control)
		}
		delete(exported, "Namespace/argocd")
		if diff := cmp.Diff(slices.Sorted(maps.Keys(parseObjects(t, string(built)))), slices.Sorted(maps.Keys(exported))); diff != "" {
			t.Errorf("%s: %s", profile, diff)
		}
	}
}

func TestExportFollowsItsFlags(t *testing.T) {
	t.Parallel()
	for _, profile := range install.Profiles() {
		exported := export(t, "--registry winch.invalid:5000/team/ --tag 1.10 -n 123 --image-pull-secret true --profile "+profile+withApplications+withDashboard).succeeds()
		for _, leftover := range []string{"flux-system", "registry.invalid"} {
			if strings.Contains(exported, leftover) {
				t.Errorf("%s still names %s", profile, leftover)
			}
		}
		objects := parseObjects(t, exported)
		if objects["Namespace/123"] == nil {
			t.Errorf("%s has no namespace named by the string 123", profile)
		}
		for _, component := range install.Components() {
			deployment := objects["Deployment/"+component]
			pod, _, _ := unstructured.NestedMap(deployment.Object, "spec", "template", "spec")
			selector, _, _ := unstructured.NestedStringMap(deployment.Object, "spec", "selector", "matchLabels")
			container := pod["containers"].([]any)[0].(map[string]any)
			got := []any{deployment.GetNamespace(), selector, container["name"], container["image"], pod["imagePullSecrets"]}
			want := []any{"123", map[string]string{"app": component}, "manager", "winch.invalid:5000/team/" + component + ":1.10", []any{map[string]any{"name": "true"}}}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s, %s: %s", profile, component, diff)
			}
		}
		for id, object := range objects {
			subjects, _, _ := unstructured.NestedSlice(object.Object, "subjects")
			for _, subject := range subjects {
				if namespace := subject.(map[string]any)["namespace"]; namespace != "123" && subject.(map[string]any)["kind"] != "Group" {
					t.Errorf("%s, %s: the subject's namespace is %#v", profile, id, namespace)
				}
			}
		}
	}
}

func TestExportWithTwoSourceReplicas(t *testing.T) {
	t.Parallel()
	objects := parseObjects(t, export(t, "--registry registry.invalid --source-replicas 2").succeeds())
	for component, want := range map[string]int64{"source-controller": 2, "kustomize-controller": 1, "helm-controller": 1} {
		if got, _, _ := unstructured.NestedInt64(objects["Deployment/"+component].Object, "spec", "replicas"); got != want {
			t.Errorf("%s has %d replicas, want %d", component, got, want)
		}
	}
}

func TestExportOfOneComponentHoldsNothingOfTheOther(t *testing.T) {
	t.Parallel()
	objects := parseObjects(t, export(t, "--registry winch.invalid --profile multi-tenant --components source-controller").succeeds())
	for id := range objects {
		if strings.Contains(id, "kustomiz") || strings.Contains(id, "helm-") || strings.Contains(id, "helmreleases") ||
			strings.Contains(id, "admin") || strings.Contains(id, "watch") {
			t.Errorf("it holds %s", id)
		}
	}
	if objects["Deployment/source-controller"] == nil || objects["Namespace/flux-system"] == nil {
		t.Fatal("it lacks the Deployment or the namespace")
	}
	if !strings.Contains(fmt.Sprint(objects["Deployment/source-controller"]), "--no-cross-namespace-refs=true") {
		t.Error("a tenant's ArtifactGenerator may read other namespaces' sources")
	}
}

func TestEveryControllerKeepsTenantsApart(t *testing.T) {
	t.Parallel()
	objects := parseObjects(t, export(t, "--registry winch.invalid --profile multi-tenant").succeeds())
	for _, component := range install.DefaultComponents() {
		contains(t, fmt.Sprint(objects["Deployment/"+component]), "--no-cross-namespace-refs=true", "--default-service-account=default")
	}
}

func TestControllersSendEventsOnlyWhereSomeoneTakesThem(t *testing.T) {
	t.Parallel()
	const senders = "source-controller,kustomize-controller,helm-controller,image-automation-controller"
	for components, want := range map[string]bool{senders: false, senders + ",notification-controller": true} {
		objects := parseObjects(t, export(t, "--registry winch.invalid --components "+components).succeeds())
		for sender := range strings.SplitSeq(senders, ",") {
			deployment := fmt.Sprint(objects["Deployment/"+sender])
			if strings.Contains(deployment, "--events-addr=http://notification-controller.") != want || !strings.Contains(deployment, "--log-level") {
				t.Errorf("with %s: %s", components, deployment)
			}
		}
		for _, id := range []string{"Service/notification-controller", "Service/webhook-receiver", "NetworkPolicy/allow-webhooks"} {
			if (objects[id] != nil) != want {
				t.Errorf("with %s, %s is there: %t", components, id, !want)
			}
		}
	}
}

func TestExportOfOneApplierHoldsWhatItsBindingsName(t *testing.T) {
	t.Parallel()
	for applier, other := range map[string]string{"helm-controller": "kustomize-controller", "kustomize-controller": "helm-controller"} {
		objects := parseObjects(t, export(t, "--registry winch.invalid --profile multi-tenant --components source-controller,"+applier).succeeds())
		if objects["Deployment/"+other] != nil || !strings.Contains(fmt.Sprint(objects["Deployment/"+applier]), "--default-service-account=default") {
			t.Errorf("%s is not alone, or does not impersonate", applier)
		}
		for id, object := range objects {
			subjects, _, _ := unstructured.NestedSlice(object.Object, "subjects")
			role, _, _ := unstructured.NestedStringMap(object.Object, "roleRef")
			for _, subject := range subjects {
				account := subject.(map[string]any)["name"].(string)
				found := objects[role["kind"]+"/"+role["name"]] != nil || (role["name"] == "cluster-admin" && account == "winch-admin")
				if !found || objects["ServiceAccount/"+account] == nil {
					t.Errorf("with %s, %s binds %s to %s", applier, id, account, role["name"])
				}
			}
		}
	}
}

func TestEveryCRDIsInstalledEditableAndKnownToTheCommands(t *testing.T) {
	t.Parallel()
	objects := parseObjects(t, export(t, "--registry winch.invalid"+withApplications).succeeds())
	rules, _, _ := unstructured.NestedSlice(objects["ClusterRole/winch-edit"].Object, "rules")
	more, _, _ := unstructured.NestedSlice(objects["ClusterRole/winch-application-edit"].Object, "rules")
	rules = append(rules, more...)
	files, err := os.ReadDir("../manifests/crds")
	check(t, err)
	for _, file := range files {
		group, resource, isCRD := strings.Cut(strings.TrimSuffix(file.Name(), ".yaml"), "_")
		if !isCRD {
			continue
		}
		if crd := objects["CustomResourceDefinition/"+resource+"."+group]; crd == nil || crd.GetLabels()["app.kubernetes.io/component"] == "" {
			t.Errorf("manifests/crds/kustomization.yaml does not list and label %s", file.Name())
		}
		editable := slices.ContainsFunc(rules, func(rule any) bool { return slices.Contains(rule.(map[string]any)["resources"].([]any), any(resource)) })
		if editable != (resource != "appprojects") {
			t.Errorf("the edit role may change %s: %t", resource, editable)
		}
		if !slices.ContainsFunc(kinds, func(k *kind) bool { return k.resource.Resource == resource }) {
			t.Errorf("kinds.go lacks %s", resource)
		}
	}
}

func TestInstallNamesABadFlag(t *testing.T) {
	t.Parallel()
	const registry = "--registry winch.invalid "
	for flags, want := range map[string]string{
		"":                                             "no images of Winch are published",
		"--registry team":                              "HOST/PATH:TAG",
		"--registry https://winch.invalid":             "no scheme",
		"--registry winch.invalid/Team":                "HOST/PATH:TAG",
		registry + "--tag v1+x":                        `--tag "v1+x"`,
		registry + "--tag=":                            `--tag ""`,
		registry + "--profile ../common":               "not one of default, multi-tenant",
		registry + "--components helm":                 `"helm" is not one of`,
		registry + "--source-replicas 0":               "must be at least 1",
		registry + "--components=":                     "--components is empty",
		registry + "--components kustomize-controller": "needs source-controller",
		registry + "--components helm-controller":      "needs source-controller",
		registry + "--components dashboard":            "needs source-controller",
		registry + "--control-namespace A":             "not a namespace's name",
		registry + "--image-pull-secret a_b":           "not a Secret's name",
	} {
		wantOutput(t, export(t, flags).fails(want), "")
	}
}

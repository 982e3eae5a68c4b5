package apply_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/application"
	"github.com/winchcd/winch/internal/apply"
	"github.com/winchcd/winch/internal/inventory"
)

var clientSide = []string{"apply", "--field-manager=argocd-controller"}

// argoSync stands in for Argo CD, which marks the manifests and hands them to kubectl's code.
func (f *fixture) argoSync(byLabel bool, command []string, documents ...string) {
	f.Helper()
	var input strings.Builder
	for _, document := range documents {
		object := f.object(document)
		switch kind := object.GroupVersionKind(); {
		case kind.Kind == "CustomResourceDefinition":
		case byLabel:
			f.Must(unstructured.SetNestedField(object.Object, "shop", "metadata", "labels", argov1.TrackingLabel))
		default:
			id := fmt.Sprintf("shop:%s/%s:%s/%s", kind.Group, kind.Kind, f.NS, object.GetName())
			f.Must(unstructured.SetNestedField(object.Object, id, "metadata", "annotations", argov1.TrackingAnnotation))
		}
		text, err := yaml.Marshal(object.Object)
		f.Must(err)
		input.WriteString("---\n" + string(text))
	}
	f.kubectl(input.String(), append([]string{"--validate=false", "-f", "-"}, command...)...)
}

func (f *fixture) adopt(former []argov1.ResourceStatus, documents ...string) {
	f.Helper()
	f.Must(application.Adopt(f.Context(), f.applier, f.render(documents...), former, func(id inventory.ID) error {
		if id.Name == "forbidden" {
			return errors.New("the project forbids it")
		}
		return nil
	}, f.record))
}

func secret(data string) string {
	return "{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {" + data + "}}"
}

func TestTakeover(t *testing.T) {
	for name, test := range map[string]struct {
		command          []string
		byLabel, unasked bool
	}{
		"client-side":            {command: clientSide},
		"by label":               {command: []string{"apply", "--field-manager=argocd-application-controller"}, byLabel: true},
		"server-side":            {command: []string{"apply", "--server-side", "--field-manager=argocd-controller"}},
		"created":                {command: []string{"create", "--field-manager=argocd-controller"}},
		"by a sync":              {command: clientSide, unasked: true},
		"by a sync, and a label": {command: clientSide, byLabel: true, unasked: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "")
			before := []string{
				deployment("minReadySeconds: 5", "", "image: one, env: [{name: A, value: a}, {name: B, value: b}], livenessProbe: {tcpSocket: {port: 80}}"),
				service("app: web, tier: front", 80), secret("a: a, b: b"), configMap("a", "labels: {old: x}", "a: a, b: b"), widgetCRD,
			}
			f.argoSync(test.byLabel, test.command, before...)
			f.Patch("ConfigMap", "a", "kubectl-edit", "data: {mine: x}")
			identity := func() (all []string) {
				for _, object := range []*unstructured.Unstructured{f.Exists("Deployment", "web"), f.Exists("Service", "web"), f.Exists("Secret", "keys")} {
					all = append(all, fmt.Sprint(object.GetUID(), object.GetGeneration(), object.GetAnnotations(), object.Object["spec"], object.Object["data"]))
				}
				return all
			}
			original := identity()
			f.Equal("the differences beforehand", f.differences(before...), "")
			if test.unasked {
				f.Equal("the first sync", f.sync(before...), "")
			} else {
				f.adopt(nil, before...)
				f.adopt(nil, before...)
			}
			f.Equal("the inventory's size", len(f.known), len(before))
			f.has("Deployment", "web", ownerLabel, "shop")
			f.Equal("the differences", f.differences(before...), "")
			if test.byLabel {
				f.Equal("the heal", f.heal(before...), "")
			}
			f.Equal("the objects", identity(), original)

			f.Patch("Service", "web", "rollouts-controller", "spec: {selector: {hash: abc}}")
			after := []string{deployment("", "", "image: one, env: [{name: A, value: a}]"), service("app: web", 80), secret("a: a"), configMap("a", "", "a: a")}
			f.start("")
			f.sync(after...)
			f.has("Deployment", "web", "spec minReadySeconds", "<nil>")
			f.has("Deployment", "web", container+"env", "[map[name:A value:a]]")
			f.has("Deployment", "web", container+"livenessProbe", "<nil>")
			f.has("Secret", "keys", "data", "map[a:YQ==]")
			f.has("Secret", "keys", "metadata annotations kubectl.kubernetes.io/last-applied-configuration", "<nil>")
			f.has("ConfigMap", "a", "data", "map[a:a mine:x]")
			f.has("ConfigMap", "a", "metadata labels old", "<nil>")
			f.has("Service", "web", "spec selector hash", "abc")
			// Without a last applied manifest, nothing says that the key came from Git.
			if len(test.command) == 2 && test.command[0] == "apply" {
				f.has("Service", "web", "spec selector tier", "<nil>")
			}
			f.Equal("the heal afterwards", f.heal(after...), "")
		})
	}
}

func TestTakeoverKeepsDefaultsAndRepeatedKeys(t *testing.T) {
	for _, env := range []string{"[{name: A, value: a}]", "[{name: A, value: a}, {name: A, value: b}]"} {
		t.Run(env, func(t *testing.T) {
			f := newFixture(t, "")
			// The default was Always for the first image, and would not be for the second.
			pinned := deployment("", "", "image: 'web:1', env: "+env)
			f.argoSync(false, clientSide, deployment("", "", "image: web, env: "+env))
			f.argoSync(false, clientSide, pinned)
			f.Equal("the first sync", f.sync(pinned), "")
			f.has("Deployment", "web", "metadata generation", "2")
			f.sync(deployment("replicas: 2", "", "image: 'web:1'"))
			f.has("Deployment", "web", container+"imagePullPolicy", "Always")
			f.has("Deployment", "web", container+"env", "<nil>")
		})
	}
}

func TestAFieldThatLeftGitBeforeTheTakeoverGoes(t *testing.T) {
	f := newFixture(t, "")
	first := deployment("minReadySeconds: 5", "", "image: one, livenessProbe: {tcpSocket: {port: 80}}")
	// Its fields are still held by the tool that made it before Argo CD came.
	f.kubectl(first, "apply", "--validate=false", "-f", "-")
	f.argoSync(false, clientSide, first)
	second := deployment("", "", "image: one")
	f.Equal("the differences", f.differences(second), "web Update [/spec/minReadySeconds /spec/template/spec/containers/0/livenessProbe]")
	f.sync(second)
	f.has("Deployment", "web", "spec minReadySeconds", "<nil>")
	f.has("Deployment", "web", container+"livenessProbe", "<nil>")
}

func TestAdoptTakesOnlyWhatArgoTracked(t *testing.T) {
	f := newFixture(t, options("CreateNamespace=true"))
	const label = "labels: {app.kubernetes.io/instance: shop}, "
	tracked := func(app, name string) string {
		return fmt.Sprintf(`annotations: {argocd.argoproj.io/tracking-id: "%s:/ConfigMap:@ns@/%s"`, app, name)
	}
	f.another("mall", "").sync(configMap("winchs", label, ""))
	f.Patch("Namespace", "@ns@", "argocd-controller", `metadata: {annotations: {argocd.argoproj.io/tracking-id: "shop:/Namespace:/@ns@"}}`)
	former := []argov1.ResourceStatus{
		{Resource: argov1.Resource{Version: "v1", Kind: "Namespace", Name: f.NS}},
		{Resource: argov1.Resource{Group: "example.com", Version: "v1", Kind: "Unserved", Name: "a"}},
		{Resource: argov1.Resource{Version: "v1", Kind: "ConfigMap", Namespace: f.NS, Name: "absent"}},
	}
	for name, metadata := range map[string]string{
		"leftover": tracked("shop", "leftover") + "}", "rendered": label,
		"labelled": label, "copy": tracked("shop", "leftover") + "}", "theirs": label + tracked("mall", "theirs") + "}",
		"forbidden": tracked("shop", "forbidden") + "}", "hook": tracked("shop", "hook") + ", helm.sh/hook: pre-install}", "unmarked": "",
		"elsewhere": tracked("shop", "elsewhere") + ", argocd.argoproj.io/installation-id: west}",
	} {
		if name == "rendered" || name == "labelled" {
			// A label counts only on what Argo CD wrote.
			f.argoSync(true, clientSide, configMap(name, "", ""))
		} else {
			f.Apply(configMap(name, metadata, ""))
		}
		former = append(former, argov1.ResourceStatus{Resource: argov1.Resource{Version: "v1", Kind: "ConfigMap", Namespace: f.NS, Name: name}})
	}
	f.adopt(former, configMap("rendered", "", ""), configMap("theirs", "", ""), configMap("winchs", "", ""), configMap("unmarked", "", ""))
	f.Equal("the inventory", fmt.Sprint(f.known.IDs()), f.Expand("[ConfigMap/@ns@/leftover ConfigMap/@ns@/rendered]"))
	f.Equal("the prune", f.prune(apply.PruneRequest{}), "ConfigMap/leftover deleted, ConfigMap/rendered deleted")
}

func TestAHookThatArgoLeftIsRunAgain(t *testing.T) {
	f := newFixture(t, "")
	f.argoSync(false, clientSide, job("annotations: {helm.sh/hook: pre-install}", "one"))
	hook := strings.Replace(job("annotations: {argocd.argoproj.io/hook: PreSync}", "two"), "name: main", "name: main, env: [{name: A}, {name: A}]", 1)
	state, err := f.applier.RunHook(f.Context(), f.render(hook)[0], "1", false)
	f.Must(err)
	f.Equal("whether it exists", state.Exists, true)
	f.has("Job", "task", container+"image", "two")
	f.has("Job", "task", trackingID, "shop:batch/Job:@ns@/task")
}

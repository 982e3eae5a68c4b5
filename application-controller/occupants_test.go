package main

import (
	"strings"
	"testing"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
)

const innerNamespace = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: '@ns@-inner'}}\n"

func (f *fixture) innerNamespaceIsKept() {
	f.Helper()
	f.Equal("the Namespace is being deleted", f.Exists("Namespace", "@ns@-inner").GetDeletionTimestamp() != nil, false)
}

func TestAPruneOfANamespaceAloneTakesNoLeftoverWithIt(t *testing.T) {
	f := newFixture(t)
	const data = `---
{apiVersion: v1, kind: ConfigMap, metadata: {name: data, namespace: '@ns@-inner', annotations: {argocd.argoproj.io/sync-options: Prune=false}}}`
	first := f.commit(files{"app/all.yaml": configMap("a", "1") + innerNamespace + data})
	f.app("web", "syncPolicy: {automated: {}}")
	f.synced("web", first)
	second := f.commit(files{"app/all.yaml": configMap("a", "2")})
	f.Becomes("ConfigMap", "a", "2", "data", "value")
	f.outOfSync("web", second)

	state := f.operate("web", f.Expand("{sync: {prune: true, resources: [{kind: Namespace, name: '@ns@-inner'}]}}"))
	f.ended(state, argov1.OperationSucceeded)
	f.innerNamespaceIsKept()
}

func TestANamespaceIsKeptForAnApplicationThatIsNotAdoptedYet(t *testing.T) {
	f := newFixture(t)
	revision := f.commit(files{"app/all.yaml": configMap("a", "1") + innerNamespace})
	f.inherit(`source: {repoURL: "@repo@", path: app, plugin: {name: none}}`, `resources: [{version: v1, kind: ConfigMap, namespace: "@ns@-inner", name: theirs}]`)
	f.app("infra", "", cascade)
	f.synced("infra", revision)

	f.deleteApp("infra")
	f.appGoes("infra")
	f.innerNamespaceIsKept()
}

func TestADeletionDoesNotWaitForAChildThatIsLeftInPlace(t *testing.T) {
	f := newFixture(t)
	// It has the labels of one that was applied and then left in place.
	labels := "  labels: {" + argov1.NameLabel + ": '@ns@-root', " + argov1.NamespaceLabel + ": '@control@'}\n"
	revision := f.commit(files{
		"app/all.yaml":   innerNamespace,
		"child/all.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: inside, namespace: '@ns@-inner'}}",
	})
	f.app("root", "", cascade)
	f.synced("root", revision)
	f.declare(strings.Replace(f.appManifest("child", inFolder("child"), cascade), "metadata:\n", "metadata:\n"+labels, 1))
	f.synced("child", revision)

	f.deleteApp("root")
	f.appGoes("root")
	f.innerNamespaceIsKept()
}

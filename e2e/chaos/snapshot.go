package main

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// shape says where the checks find things in a kind.
type shape struct {
	apiVersion, namespace string
	// content is an object's map of values. conditions and commit are in an applier's status.
	content, conditions, commit []string
}

var shapes = map[string]shape{
	configMap:   {apiVersion: "v1", namespace: namespace, content: []string{"data"}},
	secret:      {apiVersion: "v1", namespace: namespace, content: []string{"data"}},
	deployment:  {apiVersion: "apps/v1", namespace: namespace, content: []string{"spec", "template", "metadata", "annotations"}},
	podTemplate: {apiVersion: "v1", namespace: namespace, content: []string{"template", "metadata", "annotations"}},
	helmRelease: {apiVersion: "helm.toolkit.fluxcd.io/v2", conditions: []string{"status", "conditions"}},
	kustomization: {
		apiVersion: "kustomize.toolkit.fluxcd.io/v1",
		conditions: []string{"status", "conditions"}, commit: []string{"status", "lastAppliedRevision"},
	},
	application: {
		apiVersion: "argoproj.io/v1alpha1",
		conditions: []string{"status", "winch", "conditions"}, commit: []string{"status", "sync", "revision"},
	},
}

var ownerLabels = map[string]string{
	kustomization: "kustomize.toolkit.fluxcd.io/name", helmRelease: "helm.toolkit.fluxcd.io/name", application: "winch.dev/application",
}

// snapshot is what the cluster holds.
type snapshot struct {
	objects   map[string]liveObject
	revisions []revision
}

type liveObject struct {
	uid, owner  string
	content     map[string]string
	terminating bool
	// trouble is a phrase that says why an applier is not done, and text is all of the applier.
	trouble, text string
}

// revision is a record in Helm's storage.
type revision struct {
	release, status string
	number          int
}

// takeSnapshot asks the API server, since a cache would itself be a victim of the faults.
func takeSnapshot(ctx context.Context, kube client.Reader, commit string) (*snapshot, error) {
	got := &snapshot{objects: map[string]liveObject{}}
	for _, kind := range slices.Sorted(maps.Keys(shapes)) {
		items, err := list(ctx, kube, shapes[kind].apiVersion, kind, client.InNamespace(shapes[kind].namespace))
		if err != nil {
			return nil, err
		}
		for i := range items {
			if name := items[i].GetName(); name != "kube-root-ca.crt" {
				if got.objects[key(kind, name)], err = describe(&items[i], commit); err != nil {
					return nil, err
				}
			}
		}
	}
	records, err := list(ctx, kube, "v1", secret, client.MatchingLabels{"owner": "helm"})
	if err != nil {
		return nil, err
	}
	for i := range records {
		labels := records[i].GetLabels()
		number, err := strconv.Atoi(labels["version"])
		if err != nil {
			return nil, fmt.Errorf("the version of %s: %w", records[i].GetName(), err)
		}
		got.revisions = append(got.revisions, revision{release: labels["name"], status: labels["status"], number: number})
	}
	return got, nil
}

func list(ctx context.Context, kube client.Reader, apiVersion, kind string, options ...client.ListOption) ([]unstructured.Unstructured, error) {
	all := &unstructured.UnstructuredList{}
	all.SetAPIVersion(apiVersion)
	all.SetKind(kind + "List")
	err := kube.List(ctx, all, options...)
	return all.Items, err
}

func describe(item *unstructured.Unstructured, commit string) (liveObject, error) {
	live := liveObject{uid: string(item.GetUID()), terminating: item.GetDeletionTimestamp() != nil}
	for _, kind := range applierKinds {
		if name := item.GetLabels()[ownerLabels[kind]]; name != "" {
			live.owner += key(kind, name)
		}
	}
	form := shapes[item.GetKind()]
	if form.conditions != nil {
		text, err := item.MarshalJSON()
		live.trouble, live.text = trouble(item, form, commit), string(text)
		return live, err
	}
	var err error
	if live.content, _, err = unstructured.NestedStringMap(item.Object, form.content...); err != nil || item.GetKind() != secret {
		return live, err
	}
	for name, encoded := range live.content {
		plain, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil {
			return live, err
		}
		live.content[name] = string(plain)
	}
	return live, nil
}

func trouble(item *unstructured.Unstructured, form shape, commit string) string {
	byType := map[any]map[string]any{}
	conditions, _, _ := unstructured.NestedSlice(item.Object, form.conditions...)
	for _, entry := range conditions {
		if condition, ok := entry.(map[string]any); ok {
			byType[condition["type"]] = condition
		}
	}
	ready, pending := byType["Ready"], byType["PrunePending"]
	sync, _, _ := unstructured.NestedString(item.Object, "status", "sync", "status")
	at, _, _ := unstructured.NestedString(item.Object, form.commit...)
	switch {
	case pending["status"] == "True" && ready["status"] == "True":
		return fmt.Sprintf("holds a prune: %v", pending["message"])
	case ready["observedGeneration"] != item.GetGeneration():
		return "has not been reconciled"
	case ready["status"] != "True":
		return fmt.Sprintf("is not ready (%v): %v", ready["reason"], ready["message"])
	case form.commit != nil && !strings.HasSuffix(at, commit):
		return fmt.Sprintf("is at %q, not at %.7s", at, commit)
	case sync != "Synced":
		return fmt.Sprintf("has the sync status %q", sync)
	}
	return ""
}

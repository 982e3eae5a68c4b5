// Package portable makes a manifest of a live object: what one would commit, and could apply to another cluster.
package portable

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	generatorv1 "github.com/winchcd/winch/apis/generator/v1beta1"
	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	notificationv1beta3 "github.com/winchcd/winch/apis/notification/v1beta3"
	"github.com/winchcd/winch/internal/application"
	"github.com/winchcd/winch/internal/redact"
)

const managedByLabel = "app.kubernetes.io/managed-by"

// What says who applied an object, or asks something of a controller once.
var (
	labels = []string{
		kustomizev1.NameLabel, kustomizev1.NamespaceLabel, helmv2.NameLabel, helmv2.NamespaceLabel,
		generatorv1.GeneratorLabel, corev1.LabelMetadataName, "fluxcd.io/sync-gc-mark", argov1.NameLabel, argov1.NamespaceLabel,
	}
	annotations = []string{
		corev1.LastAppliedConfigAnnotation, meta.RequestedAtAnnotation, helmv2.ForceAtAnnotation, helmv2.ResetAtAnnotation,
		meta.SyncRequestAnnotation, meta.ApproverAnnotation, meta.HookRunAnnotation, notificationv1beta3.TestRequestAnnotation,
		helmv2.ChartReleaseAnnotation, helmv2.ChartMetadataAnnotation, "meta.helm.sh/release-name", "meta.helm.sh/release-namespace",
		"kustomize.toolkit.fluxcd.io/checksum", "fluxcd.io/sync-checksum",
		argov1.TrackingAnnotation, argov1.RefreshAnnotation, argov1.ApplicationSetRefreshAnnotation, argov1.DeletionApprovedAnnotation,
	}
)

// Manifest returns a copy without status, and without what the server, the controllers and the appliers have added.
func Manifest(live *unstructured.Unstructured) *unstructured.Unstructured {
	manifest := live.DeepCopy()
	delete(manifest.Object, "status")
	delete(manifest.Object, "metadata")
	if live.GetKind() == "Namespace" {
		delete(manifest.Object, "spec") // It holds only finalizers.
	}
	manifest.SetName(live.GetName())
	manifest.SetNamespace(live.GetNamespace())
	if live.GroupVersionKind().Group == argov1.GroupVersion.Group {
		delete(manifest.Object, "operation")
		// This finalizer is the user's word on what a deletion takes with it.
		for _, finalizer := range live.GetFinalizers() {
			if application.IsResourcesFinalizer(finalizer) {
				manifest.SetFinalizers(append(manifest.GetFinalizers(), finalizer))
			}
		}
	}
	own := live.GetLabels()
	if own[managedByLabel] == "Helm" || own[generatorv1.GeneratorLabel] != "" {
		delete(own, managedByLabel)
	}
	manifest.SetLabels(without(own, labels))
	manifest.SetAnnotations(without(live.GetAnnotations(), annotations))
	return manifest
}

// without returns nil if nothing is left.
func without(entries map[string]string, keys []string) map[string]string {
	if maps.DeleteFunc(entries, func(key, _ string) bool { return slices.Contains(keys, key) }); len(entries) == 0 {
		return nil
	}
	return entries
}

// Mask hides a Secret's values, and its annotations, in which tools keep copies. The mask
// is not base64, so an API server refuses the result rather than overwrite the real values.
func Mask(secret *unstructured.Unstructured) {
	for _, path := range [][]string{{"data"}, {"metadata", "annotations"}} {
		found, _, _ := unstructured.NestedFieldNoCopy(secret.Object, path...)
		entries, _ := found.(map[string]any)
		for key := range entries {
			entries[key] = redact.Mask
		}
	}
}

// Generated reports whether a controller makes the object from another's spec, so that it has no place in Git.
func Generated(live *unstructured.Unstructured) bool {
	if owner := metav1.GetControllerOf(live); owner != nil && owner.Kind == argov1.ApplicationSetKind {
		return true
	}
	return live.GetAnnotations()[helmv2.ChartReleaseAnnotation] != "" || live.GetLabels()[generatorv1.GeneratorLabel] != "" ||
		live.GetLabels()[argov1.MadeLabel] == live.GetName()
}

// SecretNames returns the Secrets that a source's spec refers to, at any depth.
func SecretNames(spec any) (names []string) {
	fields, _ := spec.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		reference, _ := fields[key].(map[string]any)
		if name, _ := reference["name"].(string); name != "" && strings.HasSuffix(strings.ToLower(key), "secretref") {
			names = append(names, name)
		}
		names = append(names, SecretNames(reference)...)
	}
	return names
}

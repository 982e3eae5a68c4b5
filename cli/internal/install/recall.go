package install

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/winchcd/winch/internal/recognise"
)

// Marker returns the label by which Winch's own objects are known.
func Marker() map[string]string { return map[string]string{PartOfLabel: "winch"} }

// IsMarked reports whether an object has a label of Winch's manifests. A Kustomization's commonMetadata may have replaced the other.
func IsMarked(object metav1.Object) bool {
	return object.GetLabels()[PartOfLabel] == "winch" || object.GetLabels()[profileLabel] != ""
}

// IsControllerPod reports whether these are the labels of a controller's pod, in any shard.
func IsControllerPod(labels map[string]string) bool {
	return labels[PartOfLabel] == "winch" && slices.Contains(Components(), labels[componentLabel])
}

// Recall returns the options that Winch's Deployments in a namespace were made with, as far as they show.
// The default profile is left empty, so that a stricter one from elsewhere counts.
func Recall(deployments []appsv1.Deployment, namespace string) Options {
	opts := Options{Namespace: namespace}
	for i := range deployments {
		d := &deployments[i]
		if d.Namespace != namespace || !recognise.Winch(d) || !slices.Contains(Components(), d.Name) {
			continue
		}
		opts.Components = append(opts.Components, d.Name)
		if profile := d.Labels[profileLabel]; profile != "" && profile != DefaultProfile {
			opts.Profile = profile
		}
		pod := d.Spec.Template.Spec
		for _, container := range pod.Containers {
			image, _, _ := strings.Cut(container.Image, "@")
			if registry, tag, found := strings.Cut(image, "/"+d.Name+":"); found {
				opts.Registry, opts.Tag = registry, tag
			}
		}
		if len(pod.ImagePullSecrets) > 0 {
			opts.ImagePullSecret = pod.ImagePullSecrets[0].Name
		}
		if d.Name == ApplicationController {
			opts.ControlNamespace, opts.ApplicationFlags = ControlNamespaceOf(d), carriedFlagsOf(d)
		} else if d.Name == Dashboard && opts.ControlNamespace == "" {
			opts.ControlNamespace = ControlNamespaceOf(d)
		}
		if d.Name == "source-controller" && d.Spec.Replicas != nil {
			opts.SourceReplicas = int(*d.Spec.Replicas)
		}
	}
	slices.Sort(opts.Components)
	return opts
}

// ComponentOf returns the component that an object of an install belongs to, or "" if all share it.
func ComponentOf(object metav1.Object) string { return object.GetLabels()[componentLabel] }

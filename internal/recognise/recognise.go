// Package recognise tells Winch's Deployments, and Flux's, from all others.
package recognise

import (
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

const partOfLabel = "app.kubernetes.io/part-of"

// fluxPrograms are Flux's controllers, and the operator that would bring them back.
var fluxPrograms = []string{
	"source-controller", "kustomize-controller", "helm-controller", "notification-controller",
	"image-reflector-controller", "image-automation-controller", "source-watcher", "flux-operator",
}

// Winch also reads the pod template, whose label a Kustomization's commonMetadata cannot replace.
func Winch(deployment *appsv1.Deployment) bool {
	return deployment.Labels[partOfLabel] == "winch" || deployment.Spec.Template.Labels[partOfLabel] == "winch"
}

// Flux needs a name and a second sign, because other projects also have a
// "helm-controller", and Flux's authors publish more than Flux.
func Flux(deployment *appsv1.Deployment) bool {
	return !Winch(deployment) && slices.ContainsFunc(deployment.Spec.Template.Spec.Containers, func(c corev1.Container) bool {
		image, _, _ := strings.Cut(path.Base(c.Image), ":")
		image = strings.TrimSuffix(image, "@sha256")
		named := slices.ContainsFunc(fluxPrograms, func(program string) bool {
			return strings.HasSuffix(image, program) || deployment.Name == program
		})
		return named && (deployment.Labels[partOfLabel] == "flux" || strings.Contains(c.Image, "flux") ||
			slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == "RUNTIME_NAMESPACE" }))
	})
}

// Controller reports whether a Deployment is one of Winch's, or one of Flux's that Winch would take over.
func Controller(raw *unstructured.Unstructured) bool {
	var deployment appsv1.Deployment
	return runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, &deployment) == nil && (Winch(&deployment) || Flux(&deployment))
}

package install

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"
)

// Selector takes Winch's pods, those of shards included.
const Selector = PartOfLabel + "=winch"

// Manager returns the controller's container, which an injected sidecar may precede.
func Manager(pod *corev1.PodSpec) *corev1.Container {
	return &pod.Containers[max(slices.IndexFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == "manager" }), 0)]
}

// Obstacle says why a Deployment's controller does not run as it should, or returns "".
func Obstacle(ctx context.Context, kube kubernetes.Interface, deployment *appsv1.Deployment) (string, error) {
	if *deployment.Spec.Replicas == 0 {
		return "it is scaled to zero", nil
	}
	return obstacle(ctx, kube, deployment.Namespace, deployment.Name)
}

// Needed returns the CRDs and admission policies that some components cannot do without in a profile, which may be empty.
func Needed(components []string, profile string) ([]*unstructured.Unstructured, error) {
	chosen, rendered := Options{Components: components}, DefaultComponents()
	if chosen.includes(ApplicationController) {
		rendered = Components()
	}
	objects, err := Render(Options{Namespace: "default", Registry: placeholderRegistry, Tag: "any", Profile: profile, Components: rendered, SourceReplicas: 1})
	return slices.DeleteFunc(objects, func(object *unstructured.Unstructured) bool {
		needed := []string{"CustomResourceDefinition", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"}
		return !slices.Contains(needed, object.GetKind()) || !chosen.includes(object.GetLabels()[componentLabel])
	}), err
}

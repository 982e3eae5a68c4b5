package install

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// pollInterval paces the waits. They poll, because a cause may show on a Deployment, a ReplicaSet or a pod.
const pollInterval = 500 * time.Millisecond

// revisionAnnotation is equal on a Deployment and its newest ReplicaSet.
const revisionAnnotation = "deployment.kubernetes.io/revision"

func awaitCRD(ctx context.Context, kube client.Client, crd *unstructured.Unstructured) error {
	err := wait.PollUntilContextCancel(ctx, pollInterval/5, true, func(ctx context.Context) (bool, error) {
		live, err := read(ctx, kube, crd)
		if err != nil {
			return false, err
		}
		conditions, _, _ := unstructured.NestedSlice(live.Object, "status", "conditions")
		return slices.ContainsFunc(conditions, func(each any) bool {
			condition, _ := each.(map[string]any)
			return condition["type"] == "Established" && condition["status"] == "True"
		}), nil
	})
	if err != nil {
		return fmt.Errorf("waiting for %s to be established: %w", describe(crd), err)
	}
	return nil
}

// Await waits until the named Deployments have rolled out. It prints each obstacle as it appears.
// None ends the wait: a missing pull secret or image may still arrive, and so may a node.
func (i Installer) Await(ctx context.Context, namespace string, names []string) error {
	kube, err := kubernetes.NewForConfig(i.Config)
	if err != nil {
		return err
	}
	const ready = "ready"
	states, printed := map[string]string{}, map[string]bool{}
	err = wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		done := true
		for _, component := range names {
			state, err := obstacle(ctx, kube, namespace, component)
			if err != nil {
				// The rate limiter gives up just before the deadline, so an error is not final either.
				if states[component] != "" && nearDeadline(ctx) {
					return false, nil
				}
				state = err.Error()
			} else if state == "" {
				state = ready
			}
			states[component] = state
			// A kubelet that backs off goes round the same few messages.
			if line := component + ": " + state; !printed[line] {
				printed[line] = true
				i.Progress("%s", line)
			}
			done = done && state == ready
		}
		return done, nil
	})
	if err == nil {
		return nil
	}
	errs := []error{fmt.Errorf("the manifests are applied, but %w before every controller ran", context.Cause(ctx))}
	for _, component := range names {
		if states[component] != ready {
			errs = append(errs, fmt.Errorf("%s: %s", component, states[component]))
		}
	}
	return errors.Join(errs...)
}

func nearDeadline(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ctx.Err() != nil || (ok && time.Until(deadline) < pollInterval)
}

// obstacle says why a Deployment has not rolled out, or returns "" if it has.
func obstacle(ctx context.Context, kube kubernetes.Interface, namespace, name string) (string, error) {
	deployment, err := kube.AppsV1().Deployments(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	status, wanted := deployment.Status, *deployment.Spec.Replicas
	if status.ObservedGeneration < deployment.Generation {
		return "waiting for the rollout to start", nil
	}
	if status.UpdatedReplicas == wanted && status.Replicas == wanted && status.AvailableReplicas == wanted {
		return "", nil
	}
	for _, condition := range status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
			return condition.Message, nil
		}
	}
	pods, err := newestPods(ctx, kube, deployment)
	if err != nil {
		return "", err
	}
	for i := range pods {
		if cause := podObstacle(&pods[i]); cause != "" {
			return cause, nil
		}
	}
	return "waiting for its pod to be ready", nil
}

// newestPods leaves out the pods of earlier rollouts, whose troubles this install may be mending.
func newestPods(ctx context.Context, kube kubernetes.Interface, deployment *appsv1.Deployment) ([]corev1.Pod, error) {
	selecting := func(selector *metav1.LabelSelector) metav1.ListOptions {
		return metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(selector)}
	}
	sets, err := kube.AppsV1().ReplicaSets(deployment.Namespace).List(ctx, selecting(deployment.Spec.Selector))
	if err != nil {
		return nil, err
	}
	for _, set := range sets.Items {
		if set.Annotations[revisionAnnotation] == deployment.Annotations[revisionAnnotation] {
			pods, err := kube.CoreV1().Pods(deployment.Namespace).List(ctx, selecting(set.Spec.Selector))
			if err != nil {
				return nil, err
			}
			return pods.Items, nil
		}
	}
	return nil, nil
}

// podObstacle quotes what a container wrote as it ended, which health.OfPod must not: these pods are Winch's own.
func podObstacle(pod *corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return "its pod cannot be scheduled: " + condition.Message
		}
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting, exit := container.State.Waiting, container.LastTerminationState.Terminated
		switch {
		case container.Ready:
		case waiting != nil && strings.Contains(waiting.Reason, "Image"):
			return fmt.Sprintf("cannot pull %s; check --registry, --tag and --image-pull-secret (%s)", container.Image, waiting.Message)
		case exit != nil:
			lines := strings.Split(strings.TrimSpace(exit.Message), "\n")
			return fmt.Sprintf("container %s exited with code %d (%s): %s", container.Name, exit.ExitCode, exit.Reason, lines[len(lines)-1])
		case waiting != nil && waiting.Message != "":
			return waiting.Reason + ": " + waiting.Message
		}
	}
	return ""
}

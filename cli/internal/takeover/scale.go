package takeover

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// replicasAnnotation holds the replicas that a workload had before it was stopped.
const replicasAnnotation = "winch.dev/replicas-before-takeover"

func wasStopped(object client.Object) bool { return object.GetAnnotations()[replicasAnnotation] != "" }

// workload is a Deployment or a StatefulSet. Its pointers lead into the object, so they follow each read.
type workload struct {
	client.Object
	kind     string
	replicas **int32
	selector **metav1.LabelSelector
	template *corev1.PodTemplateSpec
	observed *int64
}

func ofDeployment(d *appsv1.Deployment) workload {
	return workload{d, "Deployment", &d.Spec.Replicas, &d.Spec.Selector, &d.Spec.Template, &d.Status.ObservedGeneration}
}

func ofStatefulSet(s *appsv1.StatefulSet) workload {
	return workload{s, "StatefulSet", &s.Spec.Replicas, &s.Spec.Selector, &s.Spec.Template, &s.Status.ObservedGeneration}
}

func (w workload) size() int32 { return **w.replicas }

func (w workload) forgetSize() { delete(w.GetAnnotations(), replicasAnnotation) }

// scaler stops and starts another tool's controllers.
type scaler struct {
	kube               client.Client
	tool, fieldManager string
	progress           func(format string, args ...any)
}

// await asks until nothing is awaited, and says each new thing that is.
func (s scaler) await(ctx context.Context, awaited func() (string, error)) error {
	var last string
	err := wait.PollUntilContextCancel(ctx, 250*time.Millisecond, true, func(context.Context) (bool, error) {
		now, err := awaited()
		if err == nil && now != "" && now != last {
			last = now
			s.progress("waiting for %s", now)
		}
		return now == "", err
	})
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%w while waiting for %s", context.Cause(ctx), last)
	}
	return err
}

// stop holds the workloads at zero until their pods are gone: a controller that is ending may undo it once more.
func (s scaler) stop(ctx context.Context, workloads []workload) error {
	return s.await(ctx, func() (awaited string, _ error) {
		for _, w := range workloads {
			err := s.edit(ctx, w, func() {
				if !wasStopped(w) || w.size() > 0 {
					annotations := map[string]string{}
					maps.Copy(annotations, w.GetAnnotations())
					annotations[replicasAnnotation] = strconv.Itoa(int(w.size()))
					w.SetAnnotations(annotations)
				}
				*w.replicas = new(int32(0))
			})
			if err != nil {
				return "", err
			}
			runs, err := s.runs(ctx, w)
			if err != nil {
				return "", err
			}
			if runs && awaited == "" {
				awaited = fmt.Sprintf("%s's %s to stop", s.tool, w.GetName())
			}
		}
		return awaited, nil
	})
}

func (s scaler) runs(ctx context.Context, w workload) (bool, error) {
	selector, err := metav1.LabelSelectorAsSelector(*w.selector)
	if err != nil {
		return false, err
	}
	var pods corev1.PodList
	err = s.kube.List(ctx, &pods, client.InNamespace(w.GetNamespace()), client.MatchingLabelsSelector{Selector: selector})
	return *w.observed < w.GetGeneration() || slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
		return pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
	}), err
}

// afterFailure gives a moment to clear up, even after an interrupt or a timeout.
func afterFailure(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
}

// restart undoes stop after a failure, and returns that with the outcome.
func (s scaler) restart(ctx context.Context, workloads []workload, failure error) error {
	ctx, cancel := afterFailure(ctx)
	defer cancel()
	var err error
	for _, w := range workloads {
		err = errors.Join(err, s.edit(ctx, w, func() {
			if replicas, err := strconv.ParseInt(w.GetAnnotations()[replicasAnnotation], 10, 32); err == nil {
				*w.replicas = new(int32(replicas))
			}
			w.forgetSize()
		}))
	}
	if err != nil {
		return errors.Join(failure, fmt.Errorf("starting %s again: %w", s.tool, err))
	}
	return fmt.Errorf("%w\n%s was started again", failure, s.tool)
}

// edit reads a workload afresh, and writes what change does to its size, if anything.
func (s scaler) edit(ctx context.Context, w workload, change func()) error {
	if err := s.kube.Get(ctx, client.ObjectKeyFromObject(w), w.Object); err != nil {
		return fmt.Errorf("reading %s %s: %w", w.kind, w.GetName(), err)
	}
	live, size := w.DeepCopyObject().(client.Object), w.size()
	change()
	if w.size() == size && wasStopped(live) == wasStopped(w) {
		return nil
	}
	if err := s.kube.Patch(ctx, w.Object, client.MergeFrom(live), client.FieldOwner(s.fieldManager)); err != nil {
		return fmt.Errorf("scaling %s %s: %w", w.kind, w.GetName(), err)
	}
	return nil
}

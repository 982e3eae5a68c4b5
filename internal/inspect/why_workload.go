package inspect

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/health"
)

const (
	appsGroup  = "apps"
	batchGroup = "batch"
	// rolloutAnnotation is equal on a Deployment and its newest ReplicaSet.
	rolloutAnnotation = "deployment.kubernetes.io/revision"
	// mostPods bounds how many unready pods of one workload are asked about.
	mostPods = 5
)

var (
	podKind        = schema.GroupKind{Kind: "Pod"}
	deploymentKind = schema.GroupKind{Group: appsGroup, Kind: "Deployment"}
	replicaSetKind = schema.GroupKind{Group: appsGroup, Kind: "ReplicaSet"}
	jobKind        = schema.GroupKind{Group: batchGroup, Kind: "Job"}
	podOwners      = []schema.GroupKind{replicaSetKind, {Group: appsGroup, Kind: "StatefulSet"}, {Group: appsGroup, Kind: "DaemonSet"}, jobKind}
)

// ofApplied explains an object that is of no kind of Winch's.
func (w *walk) ofApplied(ctx context.Context, o *object, judge *health.Judge, quote quoter) causes {
	if o.deleting() {
		return ofFinalizers(o, quote)
	}
	result, kind := judge.Judge(o.raw), o.GroupKind()
	if kind == podKind && !podIsWell(o) {
		return w.ofPod(ctx, o, quote)
	}
	if result.Status == health.Current {
		return nil
	}
	own := because(o.Ref, Waiting, meta.ProgressingReason, "it is not ready: "+quote(result.Message))
	switch {
	case result.Paused:
		return because(o.Ref, Held, ReasonPaused, "it is paused: "+quote(result.Message))
	case result.Status == health.Failed:
		own = because(o.Ref, Failing, meta.FailedReason, "it has failed: "+quote(result.Message))
	}
	var behind causes
	switch {
	case kind == deploymentKind:
		behind = w.ofDeployment(ctx, o, quote)
	case slices.Contains(podOwners, kind):
		behind = w.ofPodOwner(ctx, o, quote)
	case o.isCore("PersistentVolumeClaim"):
		return w.ofClaim(ctx, o, quote)
	default:
		behind = w.ofWarning(ctx, o, quote)
	}
	return behind.orElse(own)
}

// ofDeployment leaves out the pods of earlier rollouts, whose troubles the newest may be mending.
func (w *walk) ofDeployment(ctx context.Context, o *object, quote quoter) causes {
	sets, err := w.selectedBy(ctx, o, replicaSetKind)
	if err != nil {
		return inOrder(ofReplicaFailure(o, quote), becauseUnlisted(o.Ref, "ReplicaSets", err))
	}
	for _, set := range sets {
		if set.raw.GetAnnotations()[rolloutAnnotation] == o.raw.GetAnnotations()[rolloutAnnotation] {
			return w.ofPodOwner(ctx, set, quote).via(o.Ref).orElse(ofReplicaFailure(o, quote))
		}
	}
	return w.ofPodOwner(ctx, o, quote)
}

func ofReplicaFailure(o *object, quote quoter) causes {
	if failure := o.holds("ReplicaFailure"); failure != nil {
		return because(o.Ref, Failing, failure.Reason, "its pods cannot be created: "+quote(failure.Message))
	}
	return nil
}

// ofPodOwner explains the newest pod that has a known trouble.
func (w *walk) ofPodOwner(ctx context.Context, o *object, quote quoter) causes {
	if found := ofReplicaFailure(o, quote); found != nil {
		return found
	}
	pods, err := w.selectedBy(ctx, o, podKind)
	if err != nil {
		return becauseUnlisted(o.Ref, "pods", err)
	}
	pods = slices.DeleteFunc(pods, func(pod *object) bool {
		// An evicted pod has been replaced. Only a Job's tell why it failed.
		return podIsWell(pod) || (pod.text("status", "phase") == string(corev1.PodFailed) && o.GroupKind() != jobKind)
	})
	// What a pod's status shows comes before what only events could.
	slices.SortStableFunc(pods, func(a, b *object) int { return cmp.Compare(vagueness(a), vagueness(b)) })
	var vague causes
	for _, pod := range pods[:min(len(pods), mostPods)] {
		found := w.ofApplied(ctx, pod, &health.Judge{}, quote).via(o.Ref)
		if len(found) > 0 && found[0].Severity == Failing {
			return found
		} else if vague == nil {
			vague = found
		}
	}
	// A StatefulSet, DaemonSet or Job tells of a quota or a refusal only by an event.
	if len(pods) == 0 {
		return w.ofWarning(ctx, o, quote, "FailedCreate")
	}
	return vague
}

func vagueness(pod *object) int {
	switch {
	case pod.deleting():
		return 2
	case health.OfPod(pod.raw).Cause == "":
		return 1
	}
	return 0
}

// selectedBy returns a workload's own objects of a kind, newest first.
func (w *walk) selectedBy(ctx context.Context, o *object, kind schema.GroupKind) ([]*object, error) {
	var stated metav1.LabelSelector
	if err := o.decode(&stated, "spec", "selector"); err != nil {
		return nil, err
	}
	selector, err := metav1.LabelSelectorAsSelector(&stated)
	if err != nil || selector.Empty() {
		return nil, err
	}
	found, err := w.list(ctx, listing{kind: kind, namespace: o.Namespace, labels: selector.String()})
	found = slices.DeleteFunc(slices.Clone(found), func(each *object) bool {
		owner := metav1.GetControllerOf(each.raw)
		return owner != nil && owner.UID != o.raw.GetUID()
	})
	slices.SortStableFunc(found, func(a, b *object) int {
		return b.raw.GetCreationTimestamp().Compare(a.raw.GetCreationTimestamp().Time)
	})
	return found, err
}

func replicasOf(o *object) int64 {
	replicas, _, _ := unstructured.NestedInt64(o.raw.Object, "spec", "replicas")
	return replicas
}

func podIsWell(pod *object) bool {
	return pod.text("status", "phase") == string(corev1.PodSucceeded) || pod.holds(string(corev1.PodReady)) != nil
}

func (w *walk) ofPod(ctx context.Context, pod *object, quote quoter) causes {
	trouble := health.OfPod(pod.raw)
	if trouble.Cause == "" {
		// A volume that cannot be mounted shows only in events.
		waiting := because(pod.Ref, Waiting, meta.ProgressingReason, "it is not ready: its phase is "+pod.text("status", "phase"))
		return inOrder(w.ofClaimsOf(ctx, pod, quote), w.ofWarning(ctx, pod, quote)).orElse(waiting)
	}
	own := because(pod.Ref, Failing, cmp.Or(trouble.Reason, meta.FailedReason), strings.TrimSuffix(trouble.Cause, trouble.Quote)+quote(trouble.Quote))
	own[0].Container = trouble.Container
	switch {
	case trouble.Reason == corev1.PodReasonUnschedulable && strings.Contains(strings.ToLower(trouble.Quote), "persistentvolumeclaim"):
		return w.ofClaimsOf(ctx, pod, quote).orElse(own)
	case trouble.Reason == health.ContainerNotReady:
		probe := w.ofWarning(ctx, pod, quote, "Unhealthy")
		if !probe.explains() {
			own[0].Severity = Waiting
			return inOrder(own, probe)
		}
		own[0].Message += ": " + probe[0].Message
	}
	return own
}

func (w *walk) ofClaimsOf(ctx context.Context, pod *object, quote quoter) causes {
	var spec corev1.PodSpec
	if err := pod.decode(&spec, "spec"); err != nil {
		return becauseOfGap(pod.Ref, err)
	}
	var found []causes
	for _, volume := range spec.Volumes {
		ref := Ref{"", "PersistentVolumeClaim", pod.Namespace, pod.Name + "-" + volume.Name}
		if volume.PersistentVolumeClaim != nil {
			ref.Name = volume.PersistentVolumeClaim.ClaimName
		} else if volume.Ephemeral == nil {
			continue
		}
		if claim, err := w.get(ctx, ref); err != nil {
			found = append(found, becauseOfGap(ref, err))
		} else {
			found = append(found, w.ofApplied(ctx, claim, &health.Judge{}, quote))
		}
	}
	return worstFirst(found...).via(pod.Ref)
}

func (w *walk) ofClaim(ctx context.Context, claim *object, quote quoter) causes {
	own := because(claim.Ref, Waiting, ReasonClaimUnbound, "it is not bound to a volume")
	warning := w.ofWarning(ctx, claim, quote)
	if !warning.explains() {
		return inOrder(own, warning)
	}
	return because(claim.Ref, Failing, ReasonClaimUnbound, own[0].Message+": "+warning[0].Message)
}

// ofWarning returns an object's newest Warning event, among those with the given reasons if there are any.
func (w *walk) ofWarning(ctx context.Context, o *object, quote quoter, reasons ...string) causes {
	warnings, err := w.warningsOf(ctx, o)
	if err != nil {
		return becauseUnlisted(o.Ref, "events", err)
	}
	for _, event := range warnings {
		switch {
		case len(reasons) > 0 && !slices.Contains(reasons, event.reason):
		// It may quote a secret that has since been rotated.
		case w.view != nil && EditedSince(o.raw, event.at):
		case event.reason == "FailedScheduling" && o.text("spec", "nodeName") != "":
		case o.GroupKind() == podKind && event.reason == "Unhealthy":
			return because(o.Ref, Failing, event.reason, quote(WithoutOutput(event.reason, event.message)))
		case o.GroupKind() == podKind && WithoutOutput(event.reason, event.message) != event.message:
			return because(o.Ref, Failing, event.reason, event.reason)
		default:
			return because(o.Ref, Failing, event.reason, event.reason+": "+quote(event.message))
		}
	}
	return nil
}

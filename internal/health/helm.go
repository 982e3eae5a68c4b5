package health

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Completion returns the Judge for Helm's hooks: Jobs and Pods, which must run to their end.
func Completion() *Judge {
	return &Judge{instead: func(object *unstructured.Unstructured) Result {
		if object.GroupVersionKind().GroupKind() == podKind {
			return ofHookPod(object)
		}
		return ofJobRun(object)
	}}
}

// Completes reports whether a kind's objects run to an end.
func Completes(kind schema.GroupKind) bool { return kind == podKind || kind == jobKind }

// Legacy returns the Judge for Helm 3's wait, in which nothing but a Job can fail.
func Legacy() *Judge {
	return &Judge{instead: func(object *unstructured.Unstructured) Result {
		kind := object.GroupVersionKind().GroupKind()
		if kind == jobKind {
			return ofJob(object)
		}
		rule := legacyRules[kind]
		if rule == nil {
			return Result{Status: Current}
		}
		lack := rule(fields(object.Object))
		if counted := kind.Group == "apps" || kind.Kind == "ReplicationController"; counted &&
			fields(object.Object).number("status", "observedGeneration") != object.GetGeneration() {
			lack = unobserved
		}
		if paused, _, _ := unstructured.NestedBool(object.Object, "spec", "paused"); lack == "" || paused {
			return Result{Status: Current}
		}
		return Result{Status: InProgress, Message: lack}
	}}
}

// LegacyAwaits reports whether Helm 3 waits for a kind's objects.
func LegacyAwaits(kind schema.GroupKind) bool { return kind == jobKind || legacyRules[kind] != nil }

// legacyRules say what an object still lacks, or "".
var legacyRules = map[schema.GroupKind]func(fields) string{
	podKind: func(f fields) string { return unless(f.condition("Ready"), "it is not ready") },
	{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}: func(f fields) string {
		return unless(f.condition("Established"), "it is not established")
	},
	{Kind: "PersistentVolumeClaim"}: func(f fields) string { return unless(f.get("status", "phase") == "Bound", "it is not bound") },
	{Kind: "Service"}: func(f fields) string {
		return unless(f.get("spec", "type") != "LoadBalancer" || f.get("spec", "externalIPs") != nil || f.get("status", "loadBalancer", "ingress") != nil,
			"it has no load balancer yet")
	},
	{Kind: "ReplicationController"}:     allReplicasReady,
	{Group: "apps", Kind: "ReplicaSet"}: allReplicasReady,
	{Group: "apps", Kind: "Deployment"}: func(f fields) string {
		wanted := f.number("spec", "replicas")
		// Counting every old pod as ready gives the fewest new ones that can be.
		ready := f.number("status", "readyReplicas") - (f.number("status", "replicas") - f.number("status", "updatedReplicas"))
		return atLeast(max(ready, 0), wanted-f.share(wanted, false, "spec", "strategy", "rollingUpdate", "maxUnavailable"), "new pods are ready")
	},
	{Group: "apps", Kind: "DaemonSet"}: func(f fields) string {
		wanted := f.number("status", "desiredNumberScheduled")
		if f.get("spec", "updateStrategy", "type") != "RollingUpdate" {
			return ""
		} else if lack := atLeast(f.number("status", "updatedNumberScheduled"), wanted, "pods are updated"); lack != "" {
			return lack
		}
		return atLeast(f.number("status", "numberReady"), wanted-f.share(wanted, true, "spec", "updateStrategy", "rollingUpdate", "maxUnavailable"), "pods are ready")
	},
	{Group: "apps", Kind: "StatefulSet"}: func(f fields) string {
		partition := f.number("spec", "updateStrategy", "rollingUpdate", "partition")
		if f.get("spec", "updateStrategy", "type") != "RollingUpdate" {
			return ""
		} else if lack := atLeast(f.number("status", "updatedReplicas"), f.number("spec", "replicas")-partition, "pods are updated"); lack != "" {
			return lack
		} else if partition == 0 && f.get("status", "currentRevision") != f.get("status", "updateRevision") {
			return "its update is not finished"
		}
		return allReplicasReady(f)
	},
}

func allReplicasReady(f fields) string {
	return atLeast(f.number("status", "readyReplicas"), f.number("spec", "replicas"), "pods are ready")
}

func atLeast(have, need int64, what string) string {
	return unless(have >= need, fmt.Sprintf("%d of %d %s", have, need, what))
}

func unless(fine bool, lack string) string {
	if fine {
		return ""
	}
	return lack
}

type fields map[string]any

func (f fields) get(path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(f, path...)
	return value
}

func (f fields) number(path ...string) int64 {
	number, _ := f.get(path...).(int64)
	return number
}

// share reads a count, or a percentage of total.
func (f fields) share(total int64, roundUp bool, path ...string) int64 {
	percentage, isText := f.get(path...).(string)
	if !isText {
		return f.number(path...)
	}
	count, _ := intstr.GetScaledValueFromIntOrPercent(new(intstr.FromString(percentage)), int(total), roundUp) // The server validated it.
	return int64(count)
}

func (f fields) text(path ...string) string {
	text, _ := f.get(path...).(string)
	return text
}

func (f fields) condition(name string) bool { return f.conditionOf(name).text("status") == "True" }

func (f fields) conditionOf(name string) fields {
	conditions, _ := f.get("status", "conditions").([]any)
	for _, item := range conditions {
		if condition, _ := item.(map[string]any); condition["type"] == name {
			return condition
		}
	}
	return nil
}

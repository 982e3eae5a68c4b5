package inspect

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// probeFailure keeps what the kubelet wrote, and not what an exec probe or a server printed.
var probeFailure = regexp.MustCompile(`^\w+ probe (?:failed|errored)(?:: (?:HTTP probe failed with statuscode: \d+|(?:Get "[^"]*": )?(?:dial tcp \S+ [a-z/: ]+|context deadline exceeded)))?`)

// WithoutOutput returns the message of a pod's event, less what it quotes of a container's output.
func WithoutOutput(reason, message string) string {
	switch {
	case reason == "Unhealthy":
		return cmp.Or(probeFailure.FindString(message), "a probe failed")
	case reason == "ProbeWarning" || strings.HasSuffix(reason, "Hook"):
		return "(its message is left out: it quotes the container)"
	}
	return message
}

// LastSeen returns when an event last happened.
func LastSeen(event *corev1.Event) time.Time {
	seen := cmp.Or(event.Series, &corev1.EventSeries{}).LastObservedTime.Time
	return cmp.Or(seen, event.LastTimestamp.Time, event.EventTime.Time, event.CreationTimestamp.Time)
}

// EditedSince reports whether an object may have had another spec at some time.
func EditedSince(raw *unstructured.Unstructured, at time.Time) bool {
	return raw.GetGeneration() > 1 && at.Before(lastEdit(raw))
}

type warning struct {
	reason, message string
	at              time.Time
}

// warningsOf returns the newest first, and none of an earlier object with the same name.
func (in *Inspector) warningsOf(ctx context.Context, o *object) ([]warning, error) {
	selector := fields.Set{"involvedObject.kind": o.Kind, "involvedObject.name": o.Name, "type": corev1.EventTypeWarning}
	events, err := in.list(ctx, listing{
		kind: schema.GroupKind{Kind: "Event"}, namespace: cmp.Or(o.Namespace, metav1.NamespaceDefault), fields: selector.AsSelector().String(),
	})
	var warnings []warning
	for _, each := range events {
		var event corev1.Event
		if each.decode(&event) != nil || (event.InvolvedObject.UID != "" && event.InvolvedObject.UID != o.raw.GetUID()) {
			continue
		}
		warnings = append(warnings, warning{event.Reason, event.Message, LastSeen(&event)})
	}
	slices.SortStableFunc(warnings, func(a, b warning) int { return b.at.Compare(a.at) })
	return warnings, err
}

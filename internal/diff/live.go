package diff

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/redact"
)

// Live is an object of the cluster that is fit to show, with its status and without managedFields.
type Live struct {
	Object Object
	// Doubted is true if a value is masked only because nothing says that it is not a secret.
	Doubted bool
	// Confidential is true if it holds a secret, or may. What was said of an earlier spec may then quote one that is no longer known.
	Confidential bool
	// Hidden is what to Scrub from whatever is said of the object.
	Hidden *redact.Values
}

// stockValues are what Kubernetes itself puts into workloads. Showing one gives nothing away.
var stockValues = strings.Fields(`default default-scheduler ClusterFirst Always IfNotPresent File /dev/termination-log TCP HTTP
	PreemptLowerPriority Exists NoExecute NoSchedule node.kubernetes.io/not-ready node.kubernetes.io/unreachable 300 420 600 3607
	/var/run/secrets/kubernetes.io/serviceaccount kube-root-ca.crt ca.crt token namespace metadata.namespace v1
	RollingUpdate 25% OrderedReady Retain NonIndexed TerminatingOrFailed ClusterIP Cluster None SingleStack IPv4 IPv6`)

// stockKeys hold what a scheduler or a workload's controller chose.
var stockKeys = []string{"nodeName", "pod-template-hash", "controller-revision-hash"}

// Live masks an object as the cluster has it. owner is the result for the object that made it, or nil for one that was rendered.
// With suspect, the object may hold secrets even if the applier is not known to have any.
//
// A pod keeps the values of the render that it came from, long after those have been rotated. So where there
// are secret inputs, what an owner made shows only the values that the owner shows too.
func (m *Masker) Live(object *unstructured.Unstructured, owner *Live, suspect bool) *Live {
	id := inventory.IDOf(object)
	body := maps.Clone(object.Object)
	if metadata, found := body["metadata"].(Object); found {
		metadata = maps.Clone(metadata)
		delete(metadata, "managedFields")
		body["metadata"] = metadata
	}
	delete(body, "status")

	live := &Live{Hidden: m.Secrets()}
	w, root := m.begin(id, body, body)
	if owner != nil {
		live.Hidden.Merge(owner.Hidden)
		vouching := maps.Clone(owner.Object)
		delete(vouching, "status")
		eachLeaf(vouching, func(text string) { w.rendered[text] = true })
	}
	if w.unexplained = w.unexplained || suspect; w.unexplained {
		w.doubts = func(f field) bool {
			text := fmt.Sprint(f.live)
			doubted := !w.rendered[text] && text != id.Name && text != id.Namespace && !isStock(f)
			live.Doubted = live.Doubted || doubted
			return doubted
		}
	}
	masked, _ := w.walk(root)
	live.Object, _ = masked.(Object)
	// A short one, such as a revision's number, would be found in every count.
	live.Hidden.Add(slices.DeleteFunc(w.hidden, func(value string) bool { return len(value) < shortestInWord })...)

	live.Confidential = w.confidential || live.Doubted
	if status, found := object.Object["status"]; found && live.Confidential && isOfEarlierSpec(object) {
		live.Object["status"] = redact.Mask + " (of an earlier spec)"
	} else if found {
		echoes := NewMasker(Provenance{Desired: Render{Secrets: live.Hidden}})
		wrapped, _ := echoes.Object(id, Object{"status": status}).(Object)
		live.Object["status"] = wrapped["status"]
	}
	return live
}

// isOfEarlierSpec reports whether a status, or else one of its conditions, says that it has not caught up with an edit.
func isOfEarlierSpec(object *unstructured.Unstructured) bool {
	status, _ := object.Object["status"].(Object)
	dated := []any{status}
	if status["observedGeneration"] == nil {
		dated, _ = status["conditions"].([]any)
	}
	return object.GetGeneration() > 1 && slices.ContainsFunc(dated, func(each any) bool {
		fields, _ := each.(Object)
		observed, found := fields["observedGeneration"].(int64)
		return found && observed < object.GetGeneration()
	})
}

// isStock reports whether a value is one that no author's secret ends up as.
func isStock(f field) bool {
	switch value := f.live.(type) {
	case nil, bool:
		return true
	case int64:
		if value > -100 && value < 100 {
			return true
		}
	case string:
		if value == "" || strings.HasPrefix(value, "kube-api-access-") {
			return true
		}
	}
	identifies := len(f.path) > 1 && f.path[0] == "metadata" && f.path[1] != "labels" && f.path[1] != "annotations"
	return identifies || slices.Contains(stockKeys, f.path[len(f.path)-1]) || slices.Contains(stockValues, fmt.Sprint(f.live))
}

package detail

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/health"
	"github.com/winchcd/winch/internal/inspect"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/text"
)

const (
	longestMessage = 1000
	// listedDifferences is how many an applier's status has room for.
	listedDifferences = 20
)

// state is how a node stands.
type state struct {
	*node
	sync       meta.SyncState
	health     meta.HealthState
	summary    string
	containers []string
	// plain begins the message, and is safe to show. quote is the rest, which may repeat the application's secrets.
	plain, quote string
}

func (s *state) troubled() bool {
	return s.health != "" && s.health != meta.Healthy && s.health != meta.HealthSuspended
}

// message takes the quote as the veil left it, or "" if that is not known yet.
func (s *state) message(quoted string) string {
	return text.Cut(tidy(strings.TrimSuffix(s.plain+quoted, ": ")), longestMessage)
}

func (s *scope) statesOf(nodes []*node) []*state {
	syncOf := s.syncStates()
	applied := map[inspect.Ref]bool{}
	for _, n := range nodes {
		applied[n.ref] = applied[n.ref] || n.role == roleManaged || n.role == roleHook
	}
	states := make([]*state, len(nodes))
	for i, n := range nodes {
		each := &state{node: n}
		switch {
		case n.Err != nil:
			each.describeGap()
		case n.ref.IsWinch():
			each.describeWinch()
		default:
			each.describe(s.judge)
		}
		switch {
		case n.role == roleManaged:
			each.sync = syncOf(n.id())
		case n.role == roleApplication, n.role == roleSource && !applied[n.ref]:
			// Its controller masks its own secrets, and it has none of the application's.
			each.plain, each.quote = each.plain+each.quote, ""
		}
		states[i] = each
	}
	return states
}

// syncStates returns what status says of a member, by its inventory id.
func (s *scope) syncStates() func(id string) meta.SyncState {
	status := s.app.Delivery
	sync := cmp.Or(status.Sync, &meta.SyncStatus{Status: meta.SyncUnknown})
	if sync.Status != meta.OutOfSync {
		return func(string) meta.SyncState { return sync.Status }
	}
	said := map[string]meta.SyncState{}
	if app := s.app.Application; app != nil {
		for _, r := range app.Status.Resources {
			said[inventory.IDOfResource(r.Resource).Key()] = meta.SyncState(r.Status)
		}
	}
	claims, differences := cmp.Or(status.Claims, &meta.Claims{}), s.differences()
	for _, id := range slices.Concat(claims.Added, claims.Dropped) {
		said[id] = meta.OutOfSync
	}
	for id := range differences {
		said[id] = meta.OutOfSync
	}
	// A list that is full may have left an object out, and one that is empty has not compared them.
	rest := meta.Synced
	if len(differences) == 0 || len(differences) >= listedDifferences {
		rest = meta.SyncUnknown
	}
	return func(id string) meta.SyncState { return cmp.Or(said[id], rest) }
}

func (s *state) describeGap() {
	switch {
	case inspect.GapOf(s.Err) != inspect.Missing:
		s.health, s.plain = meta.HealthUnknown, s.Err.Error()
	// These may remove themselves.
	case s.role != roleHook && s.ref.GroupKind() != jobKind:
		s.health, s.plain = meta.HealthMissing, "it does not exist"
	}
}

func (s *state) describeWinch() {
	d, err := inspect.Describe(s.Object)
	if err != nil {
		s.health, s.plain = meta.HealthUnknown, "it cannot be decoded"
		return
	}
	if d.Delivery.Sync != nil && s.role == roleApplication {
		s.sync = d.Delivery.Sync.Status
	}
	if s.role == roleSource {
		s.summary = field(s.Object, "status", "artifact", "revision")
	}
	if d.Ready != nil && d.Ready.Status != metav1.ConditionTrue {
		s.quote = d.Ready.Message
	}
	switch own := d.Delivery.Health; {
	case d.Static:
	case own != nil:
		if s.health = own.Status; s.troubled() {
			s.quote = cmp.Or(s.quote, own.Message)
		}
	case d.Suspended:
		s.health = meta.HealthSuspended
	case d.Ready == nil:
		s.health, s.plain = meta.HealthProgressing, "no controller has answered its latest spec yet"
	case d.Ready.Status == metav1.ConditionTrue:
		s.health = meta.Healthy
	case d.Ready.Status == metav1.ConditionFalse:
		s.health = meta.HealthDegraded
	default:
		s.health = meta.HealthProgressing
	}
}

func (s *state) describe(judge *health.Judge) {
	result := judge.Judge(s.Object)
	if s.health = inspect.HealthOf(s.Object, result); result.Status != health.Current {
		s.quote = result.Message
	}
	count := func(have, of int64, what string) string { return fmt.Sprintf("%d/%d %s", have, of, what) }
	switch o := s.Object; s.ref.GroupKind() {
	case deploymentKind, replicaSetKind, statefulKind:
		s.summary = count(number(o, "status", "readyReplicas"), number(o, "spec", "replicas"), "ready")
	case daemonKind:
		s.summary = count(number(o, "status", "numberReady"), number(o, "status", "desiredNumberScheduled"), "ready")
	case jobKind:
		s.summary = count(number(o, "status", "succeeded"), max(number(o, "spec", "completions"), 1), "completed")
	case podKind:
		s.describePod()
	}
}

func (s *state) describePod() {
	s.containers = containersOf(s.Object)
	var ready, restarts int64
	statuses := entries(s.Object, "status", "containerStatuses")
	for _, status := range statuses {
		if status["ready"] == true {
			ready++
		}
		count, _ := status["restartCount"].(int64)
		restarts += count
	}
	s.summary = field(s.Object, "status", "phase")
	trouble := health.OfPod(s.Object)
	if trouble.Cause != "" {
		s.plain, s.quote = strings.TrimSuffix(trouble.Cause, trouble.Quote), trouble.Quote
	}
	switch {
	case s.Object.GetDeletionTimestamp() != nil:
		s.summary = "Terminating"
	case trouble.Reason != "" && trouble.Reason != health.ContainerNotReady:
		s.summary = trouble.Reason
	case s.summary == "Running":
		s.summary = fmt.Sprintf("%d/%d ready", ready, len(statuses))
	}
	if restarts == 1 {
		s.summary += ", 1 restart"
	} else if restarts > 1 {
		s.summary += fmt.Sprintf(", %d restarts", restarts)
	}
}

func containersOf(pod *unstructured.Unstructured) (names []string) {
	for _, list := range []string{"containers", "ephemeralContainers", "initContainers"} {
		for _, container := range entries(pod, "spec", list) {
			name, _ := container["name"].(string)
			names = append(names, name)
		}
	}
	return names
}

// entries returns the mappings in a list, which are the object's own.
func entries(object *unstructured.Unstructured, path ...string) (found []map[string]any) {
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
	list, _ := value.([]any)
	for _, item := range list {
		if entry, ok := item.(map[string]any); ok {
			found = append(found, entry)
		}
	}
	return found
}

func field(object *unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(object.Object, path...)
	return value
}

func number(object *unstructured.Unstructured, path ...string) int64 {
	value, _, _ := unstructured.NestedInt64(object.Object, path...)
	return value
}

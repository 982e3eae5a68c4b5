package takeover

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/cli/internal/install"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/text"
)

// comparison is what application-controller has found while it is held.
type comparison struct {
	// awaited names the objects that it has yet to report on.
	awaited []string
	// changes has a line for each that it would change by itself, or cannot judge.
	changes []string
}

func (s *stored) compare(installed install.Options) (c comparison) {
	note := func(kind string, object lifecycle.Object, judge func(ready *metav1.Condition) (change string, known bool)) {
		if object.Suspended() || object.GetDeletionTimestamp() != nil || !installed.HandlesApplicationsIn(object.GetNamespace()) {
			return
		}
		var change string
		ready, known := lifecycle.Ready(object), false
		if ready != nil && ready.ObservedGeneration == object.GetGeneration() {
			change, known = judge(ready)
		}
		if !known {
			c.awaited = append(c.awaited, nameOf(kind, object))
		} else if change != "" {
			c.changes = append(c.changes, nameOf(kind, object)+": "+change)
		}
	}
	rolling := map[string]*argov1.ApplicationSet{}
	for _, set := range s.sets {
		if strategy := set.Spec.Strategy; strategy != nil && strategy.Type == "RollingSync" {
			rolling[string(set.UID)] = set
		}
		note(argov1.ApplicationSetKind, set, func(ready *metav1.Condition) (string, bool) { return changeOfSet(set, ready) })
	}
	for _, app := range s.applications {
		automated := app.Spec.Automation()
		if owner := metav1.GetControllerOf(app); owner != nil && rolling[string(owner.UID)] != nil {
			// Its set starts its syncs, and may prune.
			automated = &argov1.Automated{Prune: true, SelfHeal: true}
			if state := app.Status.OperationState; state != nil && (state.Phase == argov1.OperationFailed || state.Phase == argov1.OperationError) {
				note(argov1.ApplicationKind, app, func(*metav1.Condition) (string, bool) {
					return "its last sync failed, so its set would start another", true
				})
				continue
			}
		}
		note(argov1.ApplicationKind, app, func(*metav1.Condition) (string, bool) { return changeOfApplication(app, automated) })
	}
	return c
}

func changeOfSet(set *argov1.ApplicationSet, ready *metav1.Condition) (change string, known bool) {
	switch {
	case ready.Status == metav1.ConditionTrue:
		return "", true
	case strings.HasPrefix(ready.Message, argov1.HeldMessage):
		return ready.Message, true
	}
	for _, condition := range set.Status.Conditions {
		if condition.Type == argov1.ErrorOccurred && condition.Status == string(metav1.ConditionTrue) {
			return "not compared: " + condition.Message, true
		}
	}
	return "", false
}

// changeOfApplication takes nil for one that only a person syncs.
func changeOfApplication(app *argov1.Application, automated *argov1.Automated) (change string, known bool) {
	for _, condition := range app.Status.Conditions {
		if condition.Type == argov1.ComparisonError || condition.Type == argov1.InvalidSpecError {
			return "not compared: " + condition.Message, true
		}
	}
	sync, syncs := app.Status.Winch.Sync, app.Status.Winch.Syncs
	switch {
	case sync == nil || sync.Status == meta.SyncUnknown:
		return "", false
	case automated == nil:
		return "", true
	case sync.Status == meta.Synced && (len(syncs) == 0 || syncs[0].Trigger == meta.TriggerInSync):
		// A leftover with IgnoreExtraneous is listed, but goes only with or after a real sync.
		return "", true
	case sync.Status == meta.OutOfSync && !slices.ContainsFunc(app.Status.Resources, func(r argov1.ResourceStatus) bool { return r.Status == string(meta.OutOfSync) }):
		return "a sync would run, with its hooks, though no object differs", true
	}
	isDrift := len(syncs) > 0 && syncs[0].Digest == sync.Digest && syncs[0].Result == meta.ResultSucceeded
	var steps []string
	for _, r := range app.Status.Resources {
		switch object := strings.ReplaceAll(fmt.Sprintf("%s/%s/%s", r.Kind, r.Namespace, r.Name), "//", "/"); {
		case r.Status != string(meta.OutOfSync):
		case !r.RequiresPruning && (automated.SelfHeal || !isDrift):
			steps = append(steps, "write "+object)
		case r.RequiresPruning && automated.Prune:
			steps = append(steps, "prune "+object)
		}
	}
	if len(steps) == 0 {
		return "", true
	}
	return "a sync would " + text.List(steps, ", "), true
}

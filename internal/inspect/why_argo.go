package inspect

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/application"
	"github.com/winchcd/winch/internal/text"
)

// ofArgoCDs repeats what Argo CD says of an object that it still runs.
func ofArgoCDs(o *object) (found causes) {
	say := func(severity Severity, message string) {
		found = append(found, because(o.Ref, severity, ReasonArgoCD, "Argo CD reports "+strings.TrimSuffix(message, ": "))...)
	}
	if o.set != nil {
		for _, condition := range o.set.Status.Conditions {
			if condition.Type == argov1.ErrorOccurred && condition.Status == string(metav1.ConditionTrue) {
				say(Failing, condition.Reason+": "+condition.Message)
			}
		}
		return found
	}
	for _, condition := range o.application.Status.Conditions {
		if strings.HasSuffix(condition.Type, "Error") {
			say(Failing, condition.Type+": "+condition.Message)
		}
	}
	switch health := o.delivery.Health; health.Status {
	case meta.Healthy, meta.HealthSuspended:
	case meta.HealthDegraded:
		say(Failing, "that it is Degraded: "+health.Message)
	default:
		say(Waiting, fmt.Sprintf("that its health is %s: %s", health.Status, health.Message))
	}
	if sync := o.delivery.Sync.Status; sync != meta.Synced {
		say(Waiting, "that its sync is "+string(sync))
	}
	return found
}

// ofWarnings returns the conditions of an Application that stop nothing.
func ofWarnings(o *object) (found causes) {
	for _, condition := range o.application.Status.Conditions {
		if strings.HasSuffix(condition.Type, "Warning") {
			found = append(found, because(o.Ref, Untidy, condition.Type, condition.Message)...)
		}
	}
	return found
}

// ofGenerated explains an ApplicationSet's Applications, beginning with those that its RollingSync waits for.
func (w *walk) ofGenerated(ctx context.Context, set *object) causes {
	members, err := w.applicationsOf(ctx, set)
	if err != nil {
		return becauseUnlisted(set.Ref, "Applications", err)
	}
	var rollout causes
	if step, awaited := awaitedByRollout(set, math.MaxInt); len(awaited) > 0 {
		rollout = w.ofRollout(ctx, set, step, awaited)
	}
	var found []causes
	for _, ref := range members {
		found = append(found, w.follow(ctx, set, ref, false))
	}
	return inOrder(rollout, worstFirst(found...))
}

// ofTurn explains an Application that its set's RollingSync has not reached.
func (w *walk) ofTurn(ctx context.Context, o *object) causes {
	owner := metav1.GetControllerOf(o.raw)
	if owner == nil || owner.Kind != argov1.ApplicationSetKind {
		return nil
	}
	ref := winchRef(owner.Kind, o.Namespace, owner.Name)
	set, err := w.get(ctx, ref)
	if GapOf(err) == Missing {
		return nil
	} else if err != nil {
		return becauseOfGap(ref, err).via(o.Ref)
	}
	for _, entry := range set.set.Status.ApplicationStatus {
		if entry.Application == o.Name && entry.Status == "Waiting" {
			own, _ := strconv.Atoi(entry.Step) // No step comes before 0.
			if step, awaited := awaitedByRollout(set, own); len(awaited) > 0 {
				return w.ofRollout(ctx, set, step, awaited).via(o.Ref)
			}
		}
	}
	return nil
}

// awaitedByRollout returns the first step before a given one that is not over, and the Applications that keep it so.
func awaitedByRollout(set *object, before int) (step int, awaited []string) {
	for _, entry := range set.set.Status.ApplicationStatus {
		switch at, _ := strconv.Atoi(entry.Step); {
		case at < 1 || at >= before || entry.Status == string(meta.Healthy):
		case step == 0 || at < step:
			step, awaited = at, []string{entry.Application}
		case at == step:
			awaited = append(awaited, entry.Application)
		}
	}
	return step, awaited
}

func (w *walk) ofRollout(ctx context.Context, set *object, step int, awaited []string) causes {
	var found []causes
	for _, name := range awaited {
		found = append(found, w.follow(ctx, set, winchRef(argov1.ApplicationKind, set.Namespace, name), false))
	}
	behind := worstFirst(found...)
	own := because(set.Ref, Waiting, ReasonRolloutHalted,
		fmt.Sprintf("its RollingSync stays at step %d until these are synced and healthy: %s", step, text.List(awaited, ", ")))
	if len(behind) > 0 && behind[0].Severity == Failing {
		return inOrder(behind, own)
	}
	return inOrder(own, behind)
}

// holdsDeletion reports whether application-controller has a deletion to finish.
func holdsDeletion(o *object) bool {
	return !o.isArgoCDs() && !o.static() && slices.ContainsFunc(o.raw.GetFinalizers(), func(name string) bool {
		return application.IsResourcesFinalizer(name) || application.IsHookFinalizer(name)
	})
}

func summaryOfArgoCDs(o *object) string {
	summary := "Argo CD runs it, and reports no fault"
	if o.application != nil {
		summary += " at revision " + cmp.Or(o.delivery.Sync.Revision, "unknown")
	}
	return summary
}

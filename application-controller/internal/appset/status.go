package appset

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/events"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/text"
)

// Argo CD's condition types and reasons, which people's scripts and health checks read.
const (
	errorOccurred       = argov1.ErrorOccurred
	parametersGenerated = "ParametersGenerated"
	resourcesUpToDate   = "ResourcesUpToDate"
	rolloutProgressing  = "RolloutProgressing"

	upToDateReason        = "ApplicationSetUpToDate"
	modifiedReason        = "ApplicationSetModified"
	rolloutCompleteReason = "ApplicationSetRolloutComplete"
	generationErrorReason = "ApplicationGenerationFromParamsError"
	createErrorReason     = "CreateApplicationError"
	updateErrorReason     = "UpdateApplicationError"
	deleteErrorReason     = "DeleteApplicationError"
)

const (
	// listedApplications keeps the status within the size limit of an object.
	listedApplications = 2000
	longestMessage     = 4000
)

func (r *run) setConditions(generated bool, waitsFor string, err error) {
	const allWell = "The Applications are as generated"
	var reason, message string
	failed := false
	if err != nil {
		failure := lifecycle.AsFailure(err)
		reason, message, failed = failure.Reason, failure.Error(), !failure.Waiting
	}
	switch {
	case generated:
		r.setCondition(parametersGenerated, true, parametersGenerated, "The generators have run")
	case failed:
		reason = generationErrorReason
		fallthrough
	default:
		r.setCondition(parametersGenerated, false, reason, message)
	}
	if failed {
		r.setCondition(errorOccurred, true, reason, message)
		r.setCondition(resourcesUpToDate, false, errorOccurred, message)
	} else if waitsFor = cmp.Or(message, waitsFor); waitsFor != "" {
		r.setCondition(errorOccurred, false, modifiedReason, waitsFor)
		r.setCondition(resourcesUpToDate, false, modifiedReason, waitsFor)
	} else {
		r.setCondition(errorOccurred, false, upToDateReason, allWell)
		r.setCondition(resourcesUpToDate, true, upToDateReason, allWell)
	}
}

func (r *run) setCondition(conditionType string, holds bool, reason, message string) {
	condition := argov1.ApplicationSetCondition{
		Type: conditionType, Status: string(metav1.ConditionFalse), Reason: reason, Message: text.Cut(message, longestMessage), LastTransitionTime: now(),
	}
	if holds {
		condition.Status = string(metav1.ConditionTrue)
	}
	if before := r.removeCondition(conditionType); before != nil && before.Status == condition.Status {
		condition.LastTransitionTime = before.LastTransitionTime
	}
	r.set.Status.Conditions = append(r.set.Status.Conditions, condition)
	slices.SortFunc(r.set.Status.Conditions, func(a, b argov1.ApplicationSetCondition) int { return cmp.Compare(a.Type, b.Type) })
}

func (r *run) removeCondition(conditionType string) (removed *argov1.ApplicationSetCondition) {
	r.set.Status.Conditions = slices.DeleteFunc(r.set.Status.Conditions, func(c argov1.ApplicationSetCondition) bool {
		if c.Type == conditionType {
			removed = &c
		}
		return c.Type == conditionType
	})
	return removed
}

func now() *metav1.Time { return new(metav1.Now().Rfc3339Copy()) }

func (r *run) listChildren() {
	status := &r.set.Status
	status.Resources, status.ResourcesCount = nil, int64(len(r.children))
	names := slices.Sorted(maps.Keys(r.children))
	for _, name := range names[:min(len(names), listedApplications)] {
		app := r.children[name]
		entry := argov1.GeneratedApplication{Status: app.Status.Sync.Status, Resource: argov1.Resource{
			Group: argov1.GroupVersion.Group, Version: argov1.GroupVersion.Version, Kind: argov1.ApplicationKind, Namespace: app.Namespace, Name: name,
		}}
		if health := app.Status.Health; health.Status != "" {
			entry.Health = &argov1.HealthStatus{Status: health.Status, LastTransitionTime: health.LastTransitionTime.DeepCopy()}
		}
		status.Resources = append(status.Resources, entry)
	}
}

// listSources keeps the sources from being collected. Generators that failed may not have got to all of theirs.
func (r *run) listSources(world *world, complete bool) {
	listed := &r.set.Status.Winch.Sources
	if complete {
		*listed = nil
	}
	for _, a := range world.sourceAnswers() {
		if !slices.Contains(*listed, a.source.Reference) {
			*listed = append(*listed, a.source.Reference)
		}
	}
}

func (r *run) reportRollout(d decision) {
	before := map[string]argov1.RolloutStatus{}
	for _, status := range r.set.Status.ApplicationStatus {
		before[status.Application] = status
	}
	statuses := d.statuses[:min(len(d.statuses), listedApplications)]
	for i := range statuses {
		status := &statuses[i]
		if status.LastTransitionTime = now(); before[status.Application].Status == status.Status {
			status.LastTransitionTime = before[status.Application].LastTransitionTime
		}
	}
	r.set.Status.ApplicationStatus = statuses
	if d.holdUp != "" {
		r.setCondition(rolloutProgressing, true, modifiedReason, d.holdUp)
	} else {
		r.setCondition(rolloutProgressing, false, rolloutCompleteReason, "Every step is synced and healthy")
	}
}

// announce records one event for the pass's writes.
func (r *run) announce() {
	if len(r.news) > 0 {
		r.pass.Event(events.Event{Severity: events.Info, Reason: meta.ProgressingReason, Message: strings.Join(r.news, "\n")})
	}
}

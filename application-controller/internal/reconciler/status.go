package reconciler

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/application"
	"github.com/winchcd/winch/internal/delivery"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/text"
)

// listedResources keeps an Application of many objects within the size that the API server stores.
const listedResources = 2000

// describe derives the fields of Argo CD's status from a pass's outcome.
func (h *host) describe(in *delivery.Input, outcome delivery.Outcome, err error) {
	spec, status := &h.app.Spec, &h.app.Status
	sync := argov1.SyncStatus{
		Status: string(status.Winch.Sync.Status),
		ComparedTo: &argov1.ComparedTo{
			Source: spec.Source, Sources: spec.Sources, Destination: spec.Destination, IgnoreDifferences: spec.IgnoreDifferences,
		},
	}
	if in.Source != nil {
		sync.Revision, sync.Revisions = h.revisions(application.InputsOf(h.app, in.Source.Digest))
	}
	if !equality.Semantic.DeepEqual(sync, status.Sync) {
		status.Sync, status.ReconciledAt = sync, new(metav1.Now().Rfc3339Copy())
	}
	status.ControllerNamespace = h.control.Name
	h.setHealth(string(status.Winch.Health.Status), status.Winch.Health.Message)
	if h.rendered != nil {
		status.Summary, status.SourceType, status.SourceTypes = h.rendered.Summary, "", h.rendered.Types
		if len(spec.Sources) == 0 {
			status.SourceType, status.SourceTypes = h.rendered.Types[0], nil
		}
	}
	if status.Winch.Adopted {
		h.listResources(in, outcome)
	}
	h.describeSync(outcome)
	h.setConditions(h.conditions(in, outcome, err))
}

// revisions spells those of some inputs, which may be nil, for spec.source or for spec.sources.
func (h *host) revisions(inputs *argov1.Inputs) (one string, several []string) {
	if inputs == nil {
		return "", nil
	}
	for _, artifact := range inputs.Artifacts {
		several = append(several, application.Revision(artifact))
	}
	if len(several) == 1 && len(h.app.Spec.Sources) == 0 {
		return several[0], nil
	}
	return "", several
}

func (h *host) setHealth(state, message string) {
	health := &h.app.Status.Health
	if health.Status != state {
		health.LastTransitionTime = new(metav1.Now().Rfc3339Copy())
	}
	health.Status, health.Message = state, text.Cut(message, longestMessage)
}

func resourceOf(id inventory.ID, version string) argov1.Resource {
	return argov1.Resource{Group: id.Group, Version: version, Kind: id.Kind, Namespace: id.Namespace, Name: id.Name}
}

// listResources lists those that differ first, if there is no room for all.
func (h *host) listResources(in *delivery.Input, outcome delivery.Outcome) {
	status := &h.app.Status
	if outcome.Rendered == nil || in.Head == nil {
		for i := range status.Resources {
			status.Resources[i].Status = string(meta.SyncUnknown)
		}
		return
	}
	differing, waves := map[string]meta.DifferenceKind{}, map[inventory.ID]int32{}
	for _, d := range outcome.Differences {
		if !d.Healed {
			differing[d.ID.Key()] = d.Kind
		}
	}
	for _, manifest := range in.Head.Resources() {
		if manifest.Wave != 0 {
			bare := manifest.ID
			bare.Namespace = ""
			waves[manifest.ID], waves[bare] = manifest.Wave, manifest.Wave
		}
	}
	all := outcome.Rendered.With(outcome.Leftovers)
	var resources []argov1.ResourceStatus
	for _, id := range all.IDs() {
		key := id.Key()
		entry := argov1.ResourceStatus{Resource: resourceOf(id, all[key]), Status: string(meta.Synced), SyncWave: int64(waves[id])}
		switch _, entry.RequiresPruning = outcome.Leftovers[key]; {
		case differing[key] != "" || entry.RequiresPruning:
			entry.Status = string(meta.OutOfSync)
			entry.RequiresDeletionConfirmation = slices.Contains(outcome.Unconfirmed, id)
		case !outcome.Compared:
			entry.Status = string(meta.SyncUnknown)
		}
		resources = append(resources, entry)
	}
	status.Resources = limit(resources, listedResources, func(r argov1.ResourceStatus) bool { return r.Status == string(meta.OutOfSync) })
}

// limit cuts a list to size, and keeps what matters before the rest.
func limit[T any](items []T, size int, matters func(T) bool) []T {
	if len(items) <= size {
		return items
	}
	first := slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !matters(item) })
	return append(first, slices.DeleteFunc(items, matters)...)[:size]
}

func (h *host) conditions(in *delivery.Input, outcome delivery.Outcome, err error) (conditions []argov1.Condition) {
	add := func(conditionType, message string) {
		conditions = append(conditions, argov1.Condition{Type: conditionType, Message: message})
	}
	cause := cmp.Or(in.HeadErr, h.outdated)
	switch {
	case cause == nil || isWaiting(cause):
	case slices.Contains([]string{argov1.InvalidSpecReason, argov1.NotPermittedReason}, lifecycle.AsFailure(cause).Reason):
		add(argov1.InvalidSpecError, cause.Error())
	case lifecycle.AsFailure(cause).Reason == meta.UnsupportedReason:
		add(argov1.InvalidSpecError, meta.UnsupportedReason+": "+cause.Error())
	default:
		add(argov1.ComparisonError, cause.Error())
	}
	if sync := h.app.Status.Winch.Sync; cause == nil && sync.Status == meta.SyncUnknown {
		add(argov1.ComparisonError, sync.Message)
	}
	if err != nil && cause == nil && !isWaiting(err) && !outcome.Retrying {
		add(argov1.SyncError, err.Error())
	}
	var shared, repeated []string
	for _, d := range outcome.Differences {
		if d.Kind == meta.DifferenceShared {
			shared = append(shared, fmt.Sprintf("%s is part of the Application '%s' too", d.ID, d.HeldBy))
		}
	}
	if len(shared) > 0 {
		add(argov1.SharedResourceWarning, text.List(shared, "; "))
	}
	if h.rendered != nil && len(h.rendered.Repeated) > 0 {
		for _, id := range h.rendered.Repeated {
			repeated = append(repeated, id.String())
		}
		add(argov1.RepeatedResourceWarning, "These are rendered more than once, and the last counts: "+text.List(repeated, ", "))
	}
	if h.project.AppProject != nil {
		conditions = append(conditions, h.project.Warnings()...)
	}
	return conditions
}

// setConditions keeps the time of each that reads as before.
func (h *host) setConditions(conditions []argov1.Condition) {
	before := h.app.Status.Conditions
	for i := range conditions {
		c := &conditions[i]
		c.Message, c.LastTransitionTime = text.Cut(c.Message, 2*longestMessage), new(metav1.Now().Rfc3339Copy())
		if j := slices.IndexFunc(before, func(old argov1.Condition) bool { return old.Type == c.Type && old.Message == c.Message }); j >= 0 {
			c.LastTransitionTime = before[j].LastTransitionTime
		}
	}
	h.app.Status.Conditions = conditions
}

package inspect

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
)

const ociSourceKey = "org.opencontainers.image.source"

// Applier is a Kustomization, HelmRelease, Application or ApplicationSet, as it bears on one of its objects.
type Applier struct {
	Ref
	Path string `json:"path,omitempty"`
	// Project is an Application's.
	Project string `json:"project,omitempty"`
	// Release is Helm's, as namespace/name.
	Release   string                 `json:"release,omitempty"`
	Ready     metav1.ConditionStatus `json:"ready"`
	Suspended bool                   `json:"suspended,omitempty"`
	// Commit is what the object was last applied from. It is nil if nothing has been applied.
	Commit *Commit `json:"commit,omitempty"`
	// Sync is the sync that did so. It is nil if none is recorded, as after Flux.
	Sync *Sync `json:"sync,omitempty"`
	// SameAt is a later revision that has been found to render the same.
	SameAt string `json:"sameAt,omitempty"`
	// Pending says what a gate holds back.
	Pending string `json:"pending,omitempty"`
	// Drift says how the object has been changed since.
	Drift string `json:"drift,omitempty"`
	// Source is nil for an ApplicationSet that reads none. MoreSources has those after the first.
	Source      *Source   `json:"source,omitempty"`
	MoreSources []*Source `json:"moreSources,omitempty"`
}

// Commit describes a revision of a source.
type Commit struct {
	Revision string `json:"revision"`
	// Origin is the revision that a chart or an artifact was built from.
	Origin  string `json:"origin,omitempty"`
	Subject string `json:"subject,omitempty"`
	Author  string `json:"author,omitempty"`
}

// Sync is an entry of status.syncs.
type Sync struct {
	ID        int64            `json:"id"`
	Trigger   meta.SyncTrigger `json:"trigger"`
	Approver  string           `json:"approver,omitempty"`
	StartedAt metav1.Time      `json:"startedAt"`
	Result    meta.Result      `json:"result"`
	// Partial is true if the sync has not applied everything, so that the object may still be as an earlier one left it.
	Partial bool `json:"partial,omitempty"`
}

// Source is a link in the chain from an applier to the origin.
type Source struct {
	Ref
	// URL holds no credentials.
	URL   string `json:"url,omitempty"`
	Chart string `json:"chart,omitempty"`
	// Path is the folder that an Application renders.
	Path string `json:"path,omitempty"`
	// BuiltFrom is the repository that an OCI artifact names as its source.
	BuiltFrom string `json:"builtFrom,omitempty"`
	// Revision is the one behind what was applied, where that is recorded. Newest is the source's own, if that is another.
	Revision string    `json:"revision,omitempty"`
	Newest   string    `json:"newest,omitempty"`
	Gap      Gap       `json:"gap,omitempty"`
	Sources  []*Source `json:"sources,omitempty"`
}

func stateOf(o *object) Applier {
	a := Applier{Ref: o.Ref, Path: o.text("spec", "path"), Ready: metav1.ConditionUnknown, Suspended: o.suspended()}
	if ready := o.ready(); ready != nil {
		a.Ready = ready.Status
	}
	return a
}

func (t *tracer) describeApplier(ctx context.Context, o *object, member Ref) Applier {
	a := stateOf(o)
	if pending := o.holds(meta.SyncPendingCondition); pending != nil {
		a.Pending = pending.Message
	}
	for _, d := range driftOf(o) {
		if d.object == member {
			a.Drift = d.message
		}
	}
	artifact := meta.ArtifactReference{Revision: o.text("status", "lastAppliedRevision"), OriginRevision: o.text("status", "lastAppliedOriginRevision")}
	if o.application != nil {
		artifact.Revision = o.application.Status.Winch.LastAppliedRevision
	}
	if o.release != nil && len(o.release.Status.History) > 0 {
		newest := o.release.Status.History[0]
		a.Release, artifact.Revision = newest.Namespace+"/"+newest.Name, newest.ChartVersion
	}
	if record := appliedBy(o, member); record != nil {
		a.Sync = &Sync{record.ID, record.Trigger, record.Approver, record.StartedAt, record.Result, record.Result != meta.ResultSucceeded && record.Applied != meta.AppliedFully}
		if o.release == nil && record.Result == meta.ResultSucceeded && len(record.Resources) == 0 && artifact.Revision != record.Artifact.Revision {
			a.SameAt = artifact.Revision
		}
		artifact = record.Artifact
	}
	if o.application != nil {
		t.describeApplication(ctx, &a, o, appliedBy(o, member))
		return a
	}

	var source Ref
	if inputs := o.inputs(); len(inputs) > 0 {
		source = inputs[0].Ref
	}
	if served := sourceAt(artifact.Path); served.Name != "" && served != source {
		t.note("%s now names %s, from which this was not applied", o.Ref, source)
		source = served
	}
	// Without a record, the source can still describe the revision that it serves.
	if serving, err := t.get(ctx, source); a.Sync == nil && err == nil && serving.status.Artifact != nil && serving.status.Artifact.Revision == artifact.Revision {
		artifact = serving.status.Artifact.Reference()
	}
	if artifact.Revision != "" {
		a.Commit = &Commit{artifact.Revision, artifact.OriginRevision, artifact.Subject, artifact.Author}
	}
	used := version{Revision: artifact.Revision, From: json.RawMessage(artifact.MadeFrom), origin: artifact.OriginRevision}
	// Only a HelmChart has a chart's version for its revision.
	if a.Sync == nil && o.release != nil && !source.is(sourcev1.HelmChartKind) {
		used = version{}
	}
	a.Source = t.describeSource(ctx, source, used, nil)
	return a
}

// appliedBy returns the newest sync that reached an object, or nil.
func appliedBy(o *object, member Ref) *meta.SyncRecord {
	for i, record := range o.delivery.Syncs {
		reached := record.Result == meta.ResultSucceeded || record.Applied != "" || (o.release != nil && leftInPlace(o.release, record))
		if reached && record.Trigger != meta.TriggerDeletion && (len(record.Resources) == 0 || slices.Contains(record.Resources, member.key())) {
			return &o.delivery.Syncs[i]
		}
	}
	return nil
}

// leftInPlace reports whether a release's sync, which has not succeeded, made a revision that no remedy has undone.
func leftInPlace(hr *helmv2.HelmRelease, record meta.SyncRecord) bool {
	if record.Result == meta.ResultRunning {
		return true
	}
	if len(hr.Status.History) == 0 {
		return false
	}
	newest := hr.Status.History[0]
	succeeded := slices.ContainsFunc(hr.Status.Syncs, func(other meta.SyncRecord) bool { return other.Release == newest.Version })
	return !succeeded && newest.Action != helmv2.ActionRollback && !newest.LastDeployed.Before(&record.StartedAt)
}

// sourceAt names the source that stores an artifact at <kind>/<namespace>/<name>/<file>, if the path has that form.
func sourceAt(path string) Ref {
	if parts := strings.Split(path, "/"); len(parts) == 4 {
		for kind := range winchGroups {
			if strings.ToLower(kind) == parts[0] {
				return winchRef(kind, parts[1], parts[2])
			}
		}
	}
	return Ref{}
}

// version is what is recorded of the revision that was taken from a source. It is also an entry of meta.MadeFromKey.
type version struct {
	Revision string `json:"revision"`
	// From maps a generator's aliases to the versions that it used.
	From   json.RawMessage `json:"from"`
	origin string
}

func (t *tracer) describeSource(ctx context.Context, ref Ref, used version, above []Ref) *Source {
	s := &Source{Ref: ref, Revision: used.Revision}
	o, err := t.get(ctx, ref)
	if err != nil {
		s.Gap = GapOf(err)
		return s
	}
	if !o.IsWinch() || slices.Contains(above, ref) {
		return s
	}
	s.URL, s.Chart = HideInURL(o.text("spec", "url")), o.text("spec", "chart")
	if o.is(sourcev1.BucketKind) {
		s.URL = HideInURL(o.text("spec", "endpoint")) + "/" + o.text("spec", "bucketName")
	}
	if served := o.status.Artifact; served != nil && used.Revision == served.Revision {
		s.BuiltFrom = HideInURL(served.Metadata[ociSourceKey])
		used.origin = cmp.Or(used.origin, served.Metadata[meta.OriginRevisionKey])
	} else if served != nil && used.Revision != "" {
		s.Newest = served.Revision
	}
	var byAlias map[string]version
	_ = json.Unmarshal(used.From, &byAlias) // Without it, every source of a generator is shown, with no revision.
	for _, from := range o.inputs() {
		next, known := byAlias[from.alias]
		switch {
		case o.is(sourcev1.ExternalArtifactKind):
			next = version{From: used.From}
		case o.is(sourcev1.HelmChartKind):
			next = version{Revision: used.origin}
		case len(byAlias) > 0 && !known:
			continue
		}
		s.Sources = append(s.Sources, t.describeSource(ctx, from.Ref, next, append(above, ref)))
	}
	return s
}

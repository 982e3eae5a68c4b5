package delivery

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/apply"
	"github.com/winchcd/winch/internal/events"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/stream"
	"github.com/winchcd/winch/internal/text"
)

const (
	listedResources = 20
	listedFields    = 10
)

// previewOf compares the cluster with a render.
func (r *run) previewOf(ctx context.Context, render *Render) ([]apply.Difference, error) {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	r.previewed = true
	return r.Applier.Preview(ctx, apply.PreviewRequest{
		Manifests: render.resources, Inventory: r.knownResources(), Prune: r.Prune, Force: r.Force, Interval: r.Interval,
	})
}

// report writes status.sync and status.health.
func (r *run) report(ctx context.Context) {
	status := &meta.SyncStatus{Status: meta.SyncUnknown}
	var messages []string
	if r.Head != nil {
		status.Status, status.Revision, status.Digest = meta.Synced, r.Head.Artifact.Revision, r.Head.Digest
		if r.outcome.Compared = r.active != nil && r.active.Digest == r.Head.Digest; !r.outcome.Compared {
			status.Status = meta.OutOfSync
			// A sync that is under way, or only waits its turn, is not worth a dry run of everything.
			op := r.latest()
			if !r.uncompared && (r.Blocked == nil || r.Status.Rollback != nil) && (op == nil || op.Digest != r.Head.Digest || !r.unfinished(op)) {
				pending, err := r.previewOf(ctx, r.Head)
				r.differences = append(r.differences, pending...)
				if r.outcome.Compared = err == nil; err != nil {
					status.Status, messages = meta.SyncUnknown, []string{err.Error()}
				}
			}
		}
		if r.Application != nil {
			if err := r.compareLeftovers(ctx); err != nil {
				status.Status, messages = meta.SyncUnknown, append(messages, err.Error())
			}
		}
	}
	if status.Status == meta.Synced && r.outcome.SyncPending.Reason != "" && r.Application != nil && r.Application.Unprepared {
		status.Status = meta.OutOfSync
	}
	for _, d := range r.differences {
		if !d.Healed && status.Status == meta.Synced {
			status.Status = meta.OutOfSync
		}
	}
	r.differences = append(r.differences, r.Shared...)
	status.Resources = r.listResources(ctx)

	messages = append(messages, r.outcome.SyncPending.Message, r.outcome.PrunePending.Message)
	for _, resource := range status.Resources {
		if !resource.Healed && IsDrift(resource) {
			messages = append(messages, DescribeDrift(resource))
		}
	}
	broken, blindSpots := r.blindSpots()
	if broken {
		status.Status, r.outcome.Unverified = meta.SyncUnknown, true
	}
	if now := time.Now(); !r.Windows.Open(now, false) {
		if next := r.Windows.NextOpen(now); !next.IsZero() {
			status.NextWindow = &metav1.Time{Time: next}
			r.lookAgain(next.Sub(now))
		}
	}
	messages = slices.DeleteFunc(append(blindSpots, messages...), func(m string) bool { return m == "" })
	status.Message = text.Cut(r.secrets().Text(text.List(messages, "; ")), 2*longestMessage)
	r.Status.Sync, r.Status.Health = status, r.summarizeHealth(ctx, broken)
}

// blindSpots says what is not being watched, so that silence is not taken for health.
func (r *run) blindSpots() (anyBroken bool, messages []string) {
	unwatched := r.Applier.Unwatched()
	maps.Copy(unwatched, r.Host.Unwatched())
	var forbidden, broken []string
	for _, resource := range slices.Sorted(maps.Keys(unwatched)) {
		if stream.NotAllowed(unwatched[resource]) {
			forbidden = append(forbidden, resource)
		} else {
			broken = append(broken, resource)
		}
	}
	if len(broken) > 0 {
		messages = append(messages, fmt.Sprintf("the watch on %s is broken", strings.Join(broken, ", ")))
	}
	if len(forbidden) > 0 {
		messages = append(messages, fmt.Sprintf("%s may not be watched, and are checked every %s", strings.Join(forbidden, ", "), r.Interval))
	}
	return len(broken) > 0, messages
}

// listResources returns the capped list for status, and records an event for drift that is news.
func (r *run) listResources(ctx context.Context) []meta.ResourceDifference {
	var before []meta.ResourceDifference
	if r.Status.Sync != nil {
		before = r.Status.Sync.Resources
	}
	var standing, healed []meta.ResourceDifference
	var news []string
	severity, listed := events.Info, map[inventory.ID]bool{}
	for _, d := range r.differences {
		if listed[d.ID] || (!d.Healed && len(standing) == listedResources) {
			continue
		}
		entry := r.entryFor(d)
		if d.Healed {
			healed, news = append(healed, entry), append(news, DescribeDrift(entry))
			continue
		}
		i := slices.IndexFunc(before, func(old meta.ResourceDifference) bool {
			return idOf(old) == idOf(entry) && !old.Healed && old.Difference == entry.Difference &&
				old.Manager == entry.Manager && slices.Equal(old.Fields, entry.Fields)
		})
		if i >= 0 && entry.Manager == "" {
			// The server has no time for it, so it stays the time when it was first seen.
			entry.Time = before[i].Time
		} else if i < 0 && IsDrift(entry) {
			news, severity = append(news, DescribeDrift(entry)), events.Error
		}
		standing, listed[d.ID] = append(standing, entry), true
	}
	if len(news) > 0 && (!r.QuietDrift || len(healed) > 0) {
		log.FromContext(ctx).Info("Found drift", "drift", news)
		r.event(severity, meta.DriftDetectedReason, strings.Join(news, "\n"))
	}
	for _, old := range before {
		if old.Healed && !r.began && !listed[idOf(old)] && !slices.ContainsFunc(healed, func(entry meta.ResourceDifference) bool { return idOf(entry) == idOf(old) }) {
			healed = append(healed, old)
		}
	}
	all := slices.Concat(standing, healed)
	return all[:min(len(all), listedResources)]
}

func (r *run) entryFor(d apply.Difference) meta.ResourceDifference {
	secrets := r.secrets()
	entry := meta.ResourceDifference{
		Group: d.ID.Group, Kind: d.ID.Kind, Namespace: d.ID.Namespace, Name: d.ID.Name,
		Difference: d.Kind, Healed: d.Healed, Message: d.Message,
	}
	if d.Err != nil {
		entry.Message = d.Err.Error()
	}
	entry.Message = text.Cut(secrets.Text(entry.Message), longestMessage/4)
	for _, field := range d.Fields[:min(len(d.Fields), listedFields)] {
		entry.Fields = append(entry.Fields, secrets.Text(field))
	}
	if d.Kind == meta.DifferenceEdited || d.Kind == meta.DifferenceDeleted {
		entry.Manager, entry.Time = d.Manager, new(metav1.NewTime(d.Time).Rfc3339Copy())
	}
	if d.HeldBy.Name != "" {
		entry.HeldBy = d.HeldBy.String()
	}
	return entry
}

func idOf(entry meta.ResourceDifference) inventory.ID {
	return inventory.ID{Group: entry.Group, Kind: entry.Kind, Namespace: entry.Namespace, Name: entry.Name}
}

// IsDrift tells a change to the cluster from what a sync would do.
func IsDrift(entry meta.ResourceDifference) bool {
	return entry.Difference == meta.DifferenceEdited || entry.Difference == meta.DifferenceDeleted || entry.Difference == meta.DifferenceShared
}

// DescribeDrift puts drift in one line.
func DescribeDrift(entry meta.ResourceDifference) string {
	line := idOf(entry).String()
	switch entry.Difference {
	case meta.DifferenceDeleted:
		line += " was deleted"
	case meta.DifferenceEdited:
		line += fmt.Sprintf(" was changed (%s)", strings.Join(entry.Fields, ", "))
	}
	if entry.Manager != "" {
		line += " by " + entry.Manager
	}
	if entry.Time != nil {
		line += " at " + entry.Time.UTC().Format(time.RFC3339)
	}
	if entry.Healed {
		line += ", and has been put back"
	} else if entry.Message != "" {
		line += ": " + entry.Message
	}
	return line
}

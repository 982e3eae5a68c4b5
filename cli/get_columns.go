package main

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/utils/ptr"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/inspect"
)

// columns says which of the optional columns `get` prints.
type columns struct{ namespace, kind, delivery, wide bool }

// getCells holds every column of a row.
type getCells struct {
	namespace, name, revision, suspended, ready, sync, health, source, interval, age, message string
}

func (c columns) pick(all getCells) []string {
	picked := []string{all.name, all.revision, all.suspended, all.ready}
	if c.namespace {
		picked = slices.Insert(picked, 0, all.namespace)
	}
	if c.delivery {
		picked = append(picked, all.sync, all.health)
	}
	if c.wide {
		return append(picked, all.source, all.interval, all.age, all.message)
	}
	picked = append(picked, all.message)
	for i, cell := range picked {
		picked[i] = shortenDigests(cell)
	}
	return picked
}

func (c columns) header() []string {
	return c.pick(getCells{"NAMESPACE", "NAME", "REVISION", "SUSPENDED", "READY", "SYNC", "HEALTH", "SOURCE", "INTERVAL", "AGE", "MESSAGE"})
}

func (c columns) row(o *object) []string {
	all := c.cellsOf(o)
	all.age = ageOf(o.raw.GetCreationTimestamp().Time)
	return c.pick(all)
}

// state is row, less what changes by itself.
func (c columns) state(o *object) []string { return c.pick(c.cellsOf(o)) }

func (c columns) deletedRow(o *object) []string {
	return c.pick(getCells{namespace: o.namespace, name: c.cellsOf(o).name, message: "deleted"})
}

func (c columns) cellsOf(o *object) getCells {
	ready := o.ready()
	all := getCells{
		namespace: o.namespace, name: o.name, revision: o.revision, suspended: string(metav1.ConditionFalse), ready: string(ready.Status),
		sync:   string(ptr.Deref(o.delivery.Sync, meta.SyncStatus{}).Status),
		health: string(ptr.Deref(o.delivery.Health, meta.HealthStatus{}).Status),
		source: sourceCell(o), interval: o.text("spec", "interval"), message: ready.Message,
	}
	if c.kind {
		all.name = strings.ToLower(o.kind.name) + "/" + o.name
	}
	if o.suspended {
		all.suspended = string(metav1.ConditionTrue)
	}
	// Ready speaks of what was applied, which is not the news while a gate holds something else.
	if pending := o.condition(meta.SyncPendingCondition); pending != nil && ready.Status == metav1.ConditionTrue {
		all.message = pending.Message
	}
	return all
}

// sourceCell names what an object reads: other objects, or an address.
func sourceCell(o *object) string {
	var named []string
	if o.application != nil {
		for _, source := range o.application.Spec.AllSources() {
			named = append(named, inspect.HideInURL(source.RepoURL))
		}
		return strings.Join(slices.Compact(named), ",")
	}
	for _, source := range o.readsFrom() {
		name := source.name
		if source.namespace != o.namespace {
			name = source.namespace + "/" + name
		}
		named = append(named, source.kind.name+"/"+name)
	}
	return cmp.Or(strings.Join(named, ","), withoutCredentials(o.text("spec", "url")), o.text("spec", "image"),
		joinPresent("/", o.text("spec", "endpoint"), o.text("spec", "bucketName")))
}

func ageOf(when time.Time) string { return duration.HumanDuration(max(time.Since(when), 0)) }

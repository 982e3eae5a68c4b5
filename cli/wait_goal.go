package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/cli/internal/plain"
)

// shortestCommit is as in Git's own abbreviations.
const shortestCommit = 7

// waitGoal is the value of `wait --for`. All that is set must hold at once, and nothing set means ready.
type waitGoal struct {
	ready, synced, healthy, created, deleted bool
	revision                                 string
	// idle is for Applications: no sync is running or asked for.
	idle bool
}

func (g *waitGoal) Type() string   { return "string" }
func (g *waitGoal) String() string { return "" }

func (g *waitGoal) Set(text string) error {
	word, revision, _ := strings.Cut(text, "=")
	flag := map[string]*bool{
		"ready": &g.ready, "condition=ready": &g.ready, "synced": &g.synced, "healthy": &g.healthy, "create": &g.created, "delete": &g.deleted,
	}[strings.ToLower(text)]
	switch {
	case flag != nil:
		*flag = true
	case word != "revision" || revision == "":
		return errors.New("use ready, synced, healthy, revision=REVISION, create or delete")
	case g.revision != "":
		return errors.New("an object has only one revision")
	default:
		g.revision = revision
	}
	if g.deleted && *g != (waitGoal{deleted: true}) {
		return errors.New("delete goes with nothing else")
	}
	return nil
}

func (g *waitGoal) needsReady() bool { return g.ready || g.revision != "" || *g == waitGoal{} }

// needsAPass is true of the goals that only a controller can bring about.
func (g *waitGoal) needsAPass() bool { return g.needsReady() || g.synced || g.healthy || g.idle }

func (g *waitGoal) reached() string {
	when := func(holds bool, word string) string {
		if holds {
			return word
		}
		return ""
	}
	return cmp.Or(joinPresent(", ", when(g.needsReady(), "ready"), when(g.synced, "synced"), when(g.healthy, "healthy"),
		when(g.idle, "no sync is running"), when(g.revision != "", "at revision "+g.revision), when(g.deleted, "gone")), "exists")
}

// obstacle says what an object lacks, or returns "". It fails if waiting cannot help.
func (g *waitGoal) obstacle(o *object) (string, error) {
	ready, leaving := o.ready(), o.raw.GetDeletionTimestamp() != nil
	switch {
	case g.deleted && leaving:
		return "its deletion is held by " + strings.Join(o.raw.GetFinalizers(), ", "), nil
	case g.deleted:
		return "nobody has deleted it", nil
	case leaving:
		return "it is being deleted", nil
	case !g.needsAPass():
		return "", nil
	}
	if o.application != nil {
		if obstacle, err := g.applicationObstacle(o); obstacle != "" || err != nil || *g == (waitGoal{idle: true}) {
			return obstacle, err
		}
	}
	obstacle := g.unmet(o, ready)
	stalled := o.condition(meta.StalledCondition)
	if stalled == nil || stalled.ObservedGeneration < o.raw.GetGeneration() {
		return obstacle, nil
	} else if g.mayMend(o) {
		return cmp.Or(obstacle, joinPresent(": ", stalled.Reason, stalled.Message)), nil
	}
	return "", fmt.Errorf("%s is stalled, so waiting cannot help: %s: %s\n`winch events --for %s/%s -n %s` shows what led to it",
		o.ref, stalled.Reason, plain.Line(stalled.Message), o.kind.name, o.name, o.namespace)
}

// mayMend is true if the awaited revision has not been tried yet, since it may be the fix.
func (g *waitGoal) mayMend(o *object) bool {
	attempted := o.text("status", "lastAttemptedRevision")
	if o.application != nil && o.delivery.Claims != nil {
		attempted = o.delivery.Claims.Revision
	}
	return g.revision != "" && attempted != "" && !isRevision(attempted, g.revision)
}

func (g *waitGoal) unmet(o *object, ready metav1.Condition) string {
	sync := ptr.Deref(o.delivery.Sync, meta.SyncStatus{Status: meta.SyncUnknown})
	health := ptr.Deref(o.delivery.Health, meta.HealthStatus{Status: meta.HealthUnknown})
	gate := ptr.Deref(o.condition(meta.SyncPendingCondition), metav1.Condition{})
	vouched := o.application != nil && !g.needsReady() && vouchesUnready(o, ready)
	switch {
	// Until a pass has succeeded, sync and health may be those of an earlier spec or revision.
	case !vouched && (ready.Status == metav1.ConditionUnknown || ready.Status == metav1.ConditionFalse):
		return joinPresent(": ", ready.Reason, ready.Message)
	case g.revision != "" && !isRevision(o.revision, g.revision) && !isRevision(o.text("status", "lastAppliedOriginRevision"), g.revision) &&
		(o.application == nil || !runsRevision(o.application, g.revision)):
		return joinPresent(": ", "it is at revision "+cmp.Or(shortenDigests(o.revision), "none"), gate.Message)
	case g.synced && sync.Status != meta.Synced:
		return joinPresent(": ", "sync is "+string(sync.Status), cmp.Or(gate.Message, sync.Message))
	case g.healthy && health.Status != meta.Healthy:
		return joinPresent(": ", "health is "+string(health.Status), health.Message)
	}
	return ""
}

// isRevision reports whether wanted is the whole of a revision, its tag or version, or the start of its digest.
func isRevision(revision, wanted string) bool {
	name, digest := "", revision
	if at := strings.LastIndex(revision, "@"); at >= 0 {
		name, digest = revision[:at], revision[at+1:]
	}
	version, _, _ := strings.Cut(revision, "+")
	if wanted == revision || wanted == name || wanted == version {
		return true
	}
	_, hex, isDigest := strings.Cut(digest, ":")
	return isDigest && slices.ContainsFunc([]string{revision, digest, hex}, func(form string) bool {
		return strings.HasPrefix(form, wanted) && len(hex)-(len(form)-len(wanted)) >= shortestCommit
	})
}

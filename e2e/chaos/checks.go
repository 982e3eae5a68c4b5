package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// errViolation marks what no amount of waiting can undo.
var errViolation = errors.New("violation")

// unsettled lists what keeps the cluster from being as Git says. It may be non-empty while work goes on.
func unsettled(want map[string]wanted, got *snapshot) []string {
	return slices.Concat(differences(want, got), orphans(want, got), unfinishedReleases(want, got))
}

func differences(want map[string]wanted, got *snapshot) (found []string) {
	for _, id := range slices.Sorted(maps.Keys(want)) {
		switch live, exists := got.objects[id]; {
		case !exists:
			found = append(found, id+" is missing")
		case live.owner != want[id].owner:
			found = append(found, fmt.Sprintf("%s belongs to %q, and should to %q", id, live.owner, want[id].owner))
		case !maps.Equal(live.content, want[id].content):
			found = append(found, fmt.Sprintf("%s holds %v, and should hold %v", id, live.content, want[id].content))
		case live.trouble != "":
			found = append(found, id+" "+live.trouble)
		}
	}
	return found
}

func orphans(want map[string]wanted, got *snapshot) (found []string) {
	for _, id := range slices.Sorted(maps.Keys(got.objects)) {
		if _, listed := want[id]; !listed {
			found = append(found, strings.TrimSpace(fmt.Sprintf("%s, of %q, is orphaned %s", id, got.objects[id].owner, got.objects[id].trouble)))
		}
	}
	for _, r := range got.revisions {
		if _, listed := want[key(helmRelease, r.release)]; !listed {
			found = append(found, fmt.Sprintf("revision %d of the release %s is orphaned", r.number, r.release))
		}
	}
	return found
}

func unfinishedReleases(want map[string]wanted, got *snapshot) (found []string) {
	newest := map[string]revision{}
	for _, r := range got.revisions {
		if strings.HasPrefix(r.status, "pending") || r.status == "uninstalling" {
			found = append(found, fmt.Sprintf("revision %d of the release %s is %s", r.number, r.release, r.status))
		}
		if r.number > newest[r.release].number {
			newest[r.release] = r
		}
	}
	for _, id := range slices.Sorted(maps.Keys(want)) {
		if name, isRelease := strings.CutPrefix(id, key(helmRelease, "")); isRelease && newest[name].status != "deployed" {
			found = append(found, fmt.Sprintf("the newest revision of the release %s is %q, not deployed", name, newest[name].status))
		}
	}
	return found
}

// identities holds the UID that each object was first seen with, by key. A delete by hand drops the entry.
type identities map[string]string

// check fails if an object that Git still holds has been deleted since it was seen, whether or not it is back.
func (known identities) check(want map[string]wanted, got *snapshot) error {
	maps.DeleteFunc(known, func(id, _ string) bool {
		_, listed := want[id]
		return !listed
	})
	for _, id := range slices.Sorted(maps.Keys(want)) {
		live, exists := got.objects[id]
		switch first := known[id]; {
		case live.terminating, first != "" && !exists:
			return fmt.Errorf("%w: %s was deleted, though Git holds it", errViolation, id)
		case first != "" && live.uid != first:
			return fmt.Errorf("%w: %s was recreated, though Git holds it: its UID was %s, and is %s", errViolation, id, first, live.uid)
		case exists:
			known[id] = live.uid
		}
	}
	return nil
}

// crashes fails on a report of the race detector, or a panic, even one that was recovered.
func crashes(where, log string) error {
	for _, sign := range []string{"WARNING: DATA RACE", "Observed a panic", "panic: ", "fatal error: ", " panicked", "internal error ("} {
		if i := strings.Index(log, sign); i >= 0 {
			return fmt.Errorf("%w: %s says:\n%s", errViolation, where, log[i:min(len(log), i+6000)])
		}
	}
	return nil
}

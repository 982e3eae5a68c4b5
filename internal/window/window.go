// Package window decides when sync windows let a sync start.
package window

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // The controllers' images hold no zone files.

	"github.com/robfig/cron/v3"

	"github.com/winchcd/winch/apis/meta"
)

// NextOpen gives up after this long, or after passing this many windows.
const (
	searchHorizon = 5 * 366 * 24 * time.Hour
	searchSteps   = 50_000
)

// Schedule is a set of windows. The zero Schedule is always open.
type Schedule struct {
	allow, deny []window
}

// window is open from each start, inclusive, until duration later, exclusive.
type window struct {
	starts     *cron.SpecSchedule
	zone       *time.Location
	duration   time.Duration
	manualSync bool
}

// Parse checks the windows of spec.sync.
func Parse(windows []meta.SyncWindow) (Schedule, error) {
	var s Schedule
	for i, spec := range windows {
		if err := s.Add(spec); err != nil {
			return Schedule{}, fmt.Errorf("spec.sync.windows[%d].%w", i, err)
		}
	}
	return s, nil
}

// Add checks one more window. Its error starts with the name of a field.
func (s *Schedule) Add(spec meta.SyncWindow) error {
	w, err := parseWindow(spec)
	switch {
	case err != nil:
		return err
	case spec.Kind == meta.WindowAllow:
		s.allow = append(s.allow, w)
	default:
		s.deny = append(s.deny, w)
	}
	return nil
}

func parseWindow(spec meta.SyncWindow) (window, error) {
	if spec.Kind != meta.WindowAllow && spec.Kind != meta.WindowDeny {
		return window{}, fmt.Errorf("kind: %q is neither %s nor %s", spec.Kind, meta.WindowAllow, meta.WindowDeny)
	}
	starts, err := parseCron(spec.Schedule)
	if err != nil {
		return window{}, fmt.Errorf("schedule: %q %w", spec.Schedule, err)
	}
	if spec.Duration.Duration <= 0 {
		return window{}, errors.New("duration: must be more than zero")
	}
	zone, err := time.LoadLocation(spec.TimeZone)
	// The machine's own zone would differ between the CLI and the controller.
	if err != nil || spec.TimeZone == "Local" || spec.TimeZone == "localtime" {
		return window{}, fmt.Errorf("timeZone: unknown zone %q; use an IANA name such as Europe/Berlin", spec.TimeZone)
	}
	return window{starts: starts, zone: zone, duration: spec.Duration.Duration, manualSync: spec.ManualSync}, nil
}

func parseCron(expression string) (*cron.SpecSchedule, error) {
	// The library would let a TZ= prefix override timeZone, and panics on a bare one.
	if strings.Contains(expression, "TZ=") {
		return nil, errors.New("names a time zone; put that in timeZone")
	}
	parsed, err := cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow).Parse(expression)
	if err != nil {
		return nil, fmt.Errorf("is not a five-field cron expression: %w", err)
	}
	starts, ok := parsed.(*cron.SpecSchedule)
	// The library searches five years, which from here include a 29 February.
	if !ok || starts.Next(time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return nil, errors.New("never fires")
	}
	return starts, nil
}

// IsEmpty reports whether there are no windows.
func (s Schedule) IsEmpty() bool { return len(s.allow)+len(s.deny) == 0 }

// Open reports whether a sync may start. A manual one also may if every window
// that blocks it sets manualSync. With no Allow window open, all of them block.
func (s Schedule) Open(now time.Time, manual bool) bool {
	for _, w := range s.deny {
		if exempt := manual && w.manualSync; !exempt && w.isOpen(now) {
			return false
		}
	}
	blocked := false
	for _, w := range s.allow {
		if w.isOpen(now) {
			return true
		}
		blocked = blocked || !manual || !w.manualSync
	}
	return !blocked
}

// NextOpen returns when automatic syncs are next allowed: now if they are, and
// the zero time if a bounded search finds no such moment.
func (s Schedule) NextOpen(now time.Time) time.Time {
	at, horizon := now, now.Add(searchHorizon)
	for range searchSteps {
		later := s.skipClosed(at)
		switch {
		case later.IsZero() || later.After(horizon):
			return time.Time{}
		case later.Equal(at):
			return at.In(now.Location())
		}
		at = later
	}
	return time.Time{}
}

// skipClosed returns at if the schedule is open then. Otherwise it returns a
// later time before which it stays closed, or zero if it does for good.
func (s Schedule) skipClosed(at time.Time) time.Time {
	for _, w := range s.deny {
		if w.isOpen(at) {
			return w.recentStart(at).Add(w.duration)
		}
	}
	if len(s.allow) == 0 {
		return at
	}
	var first time.Time
	for _, w := range s.allow {
		switch start := w.startAfter(at.Add(-w.duration)); {
		case start.IsZero():
		case !start.After(at):
			return at
		case first.IsZero() || start.Before(first):
			first = start
		}
	}
	return first
}

func (w window) isOpen(at time.Time) bool {
	start := w.startAfter(at.Add(-w.duration))
	return !start.IsZero() && !start.After(at)
}

// recentStart returns a start that holds an open window open. It prefers a late
// one, so that a search crosses overlapping openings in long strides.
func (w window) recentStart(at time.Time) time.Time {
	for back := time.Minute; back < w.duration/2; back *= 2 {
		if start := w.startAfter(at.Add(-back)); !start.IsZero() && !start.After(at) {
			return start
		}
	}
	return w.startAfter(at.Add(-w.duration))
}

// startAfter returns the first start later than t, or zero. A time of day that
// the clocks skip starts the window as they jump, so that a freeze is never
// left out; one that they repeat starts it twice.
//
// The library steps by whole hours and days, and goes astray where clocks move
// by half an hour or at midnight. So it is asked about one UTC offset at a time.
func (w window) startAfter(t time.Time) time.Time {
	for period := t.In(w.zone); ; {
		_, offset := period.Zone()
		_, end := period.ZoneBounds()
		start := w.starts.Next(t.In(time.FixedZone("", offset)))
		if !end.IsZero() && !end.After(period) {
			// ZoneBounds ends a leap year a day early where it works from a rule.
			end = end.Add(24 * time.Hour)
		}
		if start.IsZero() || end.IsZero() || start.Before(end) {
			return start
		}
		if _, next := end.Zone(); start.Before(end.Add(time.Duration(next-offset) * time.Second)) {
			return end
		}
		t, period = end.Add(-time.Nanosecond), end
	}
}

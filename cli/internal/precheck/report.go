// Package precheck says what would happen if Winch took over from Flux or Argo CD, in a cluster or in a repository.
package precheck

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/winchcd/winch/cli/internal/plain"
)

// Level sorts findings.
type Level string

// The levels. The first three block a takeover.
const (
	Unsupported Level = "unsupported"
	Invalid     Level = "invalid"
	Unjudged    Level = "unjudged"
	Deprecated  Level = "deprecated"
	Argo        Level = "argo"
	Differs     Level = "differs"
	Rewritten   Level = "rewritten"
	Carried     Level = "carried"
	Ignored     Level = "ignored"
)

// Blocks reports whether a finding must be dealt with before a takeover.
func (l Level) Blocks() bool { return l == Unsupported || l == Invalid || l == Unjudged }

// Finding is one thing to know. It holds no secret value.
type Finding struct {
	Level Level `json:"level"`
	// File and Line are set in a repository.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	// Object is Kind/namespace/name.
	Object  string `json:"object,omitempty"`
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
}

func (f Finding) String() string {
	place := f.File
	if f.Line > 0 {
		place = fmt.Sprintf("%s:%d", f.File, f.Line)
	}
	return strings.Join(slices.DeleteFunc([]string{place, f.Object, f.Field, f.Message}, func(part string) bool { return part == "" }), ": ")
}

// Outcome is what the first reconcile of a Kustomization or HelmRelease comes to.
type Outcome string

// The outcomes.
const (
	Unchanged Outcome = "no change"
	Changed   Outcome = "changes"
	Suspended Outcome = "suspended"
	// NotPreviewed goes with a finding that says why. The steps, if any, are not all.
	NotPreviewed Outcome = "not previewed"
)

// Action is the kind of a Step.
type Action string

// The actions.
const (
	Create Action = "create"
	Change Action = "change"
	Prune  Action = "prune"
	Hook   Action = "hook"
	// Release is an action of Helm's.
	Release Action = "release"
)

// Step is one thing that a reconcile would do.
type Step struct {
	Action Action `json:"action"`
	Object string `json:"object"`
	Note   string `json:"note,omitempty"`
}

// Plan is the first reconcile of one Kustomization or HelmRelease.
type Plan struct {
	Object   string  `json:"object"`
	Revision string  `json:"revision,omitempty"`
	Outcome  Outcome `json:"outcome"`
	Steps    []Step  `json:"steps,omitempty"`
}

// Report is the result of a check.
type Report struct {
	// Objects counts the other tool's objects that were read.
	Objects  int       `json:"objects"`
	Findings []Finding `json:"findings"`
	// Plans is empty for a repository.
	Plans []Plan `json:"firstReconcile"`
	// Flags are those of application-controller that stand for Argo CD's settings.
	Flags []string `json:"-"`

	// tool is Flux or Argo CD.
	tool string
}

// Blocked reports whether something is unsupported, invalid, or could not be judged.
func (r *Report) Blocked() bool { return r.blockers() > 0 }

func (r *Report) blockers() int {
	return len(slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool { return !f.Level.Blocks() }))
}

// Changes reports whether the first reconcile would create, change or prune an object, run a hook or make a Helm revision.
func (r *Report) Changes() bool {
	return slices.ContainsFunc(r.Plans, func(p Plan) bool { return len(p.Steps) > 0 })
}

func (r *Report) sort() {
	slices.SortFunc(r.Findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.String(), b.String()), cmp.Compare(a.Level, b.Level))
	})
	r.Findings = slices.Compact(r.Findings)
}

var sections = []struct {
	Level
	title string
}{
	{Rewritten, "Rewritten"}, {Unsupported, "Unsupported"}, {Invalid, "Invalid"}, {Unjudged, "Could not be judged"},
	{Deprecated, "References to deprecated API versions"}, {Argo, "Argo CD annotations that would start to act"}, {Differs, "Would behave differently"},
	{Carried, "Would become flags of application-controller"}, {Ignored, "Would have no effect"},
}

// Print writes the report for a person.
func (r *Report) Print(w io.Writer) error {
	var out strings.Builder
	section := func(title string, lines []string) {
		if len(lines) > 0 {
			fmt.Fprintf(&out, "%s:\n  %s\n\n", title, strings.Join(lines, "\n  "))
		}
	}
	for _, s := range sections {
		var lines []string
		for _, f := range r.Findings {
			if f.Level == s.Level {
				lines = append(lines, plain.Line(f.String()))
			}
		}
		section(s.title, lines)
	}
	var lines []string
	for _, p := range r.Plans {
		lines = append(lines, p.lines()...)
	}
	section("First reconcile", lines)
	fmt.Fprintln(&out, r.summary())
	_, err := io.WriteString(w, out.String())
	return err
}

func (p Plan) lines() []string {
	head := p.Object
	if p.Revision != "" {
		head += " at " + p.Revision
	}
	lines := []string{plain.Line(head + ": " + string(p.Outcome))}
	for _, s := range p.Steps {
		lines = append(lines, fmt.Sprintf("  %-8s%s", s.Action, plain.Line(strings.TrimSuffix(s.Object+": "+s.Note, ": "))))
	}
	return lines
}

func (r *Report) summary() string {
	verdict := "Nothing blocks a takeover."
	if n := r.blockers(); n == 1 {
		verdict = "1 finding blocks a takeover."
	} else if n > 1 {
		verdict = fmt.Sprintf("%d findings block a takeover.", n)
	}
	switch {
	case r.Changes():
		verdict += " The first reconcile would make changes."
	case len(r.Plans) > 0 && !slices.ContainsFunc(r.Plans, func(p Plan) bool { return p.Outcome == NotPreviewed }):
		verdict += " The first reconcile would change nothing."
	}
	return fmt.Sprintf("Checked %d of %s's objects. %s", r.Objects, r.tool, verdict)
}

// PrintJSON writes the report for a program. No list in it is null.
func (r *Report) PrintJSON(w io.Writer) error {
	return plain.WriteJSON(w, struct {
		Blocked bool `json:"blocked"`
		Changes bool `json:"changes"`
		Report
	}{r.Blocked(), r.Changes(), Report{Objects: r.Objects, Findings: append([]Finding{}, r.Findings...), Plans: append([]Plan{}, r.Plans...)}})
}

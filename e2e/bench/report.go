package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/winchcd/winch/internal/controlplane"
)

// row is one line of the report. A zero or nil limit means that there is none.
type row struct {
	title string

	time      time.Duration
	maxFloors float64
	// maxFloorsAtScale is for a time that must not follow the number of apps.
	maxFloorsAtScale float64
	// maxTime is for what a person waits for, which a slow API server does not excuse.
	maxTime time.Duration

	requests    []controlplane.AuditEntry
	maxRequests *int

	mib, maxMiB float64

	growth    []growth
	maxGrowth float64

	remark string
	// failure fails the run, once every row is reported.
	failure error
}

// growth is one figure of a row, at two sizes.
type growth struct {
	what, format string
	from, to     float64
}

func (g growth) String() string {
	return fmt.Sprintf("%s x%.1f ("+g.format+" to "+g.format+")", g.what, g.to/g.from, g.from, g.to)
}

func (r row) tooManyRequests() bool { return r.maxRequests != nil && len(r.requests) > *r.maxRequests }

func (r row) cells(floor time.Duration) []string {
	var measured, target, over []string
	if r.maxFloors > 0 {
		floors := r.time.Seconds() / floor.Seconds()
		measured = append(measured, fmt.Sprintf("%.3f floors (%.3f s)", floors, r.time.Seconds()))
		target = append(target, fmt.Sprintf("%g floors", r.maxFloors))
		if floors > r.maxFloors {
			over = append(over, "time")
		}
	}
	if r.time > 0 && r.maxFloors == 0 {
		measured = append(measured, fmt.Sprintf("%.3f s", r.time.Seconds()))
	}
	if r.maxTime > 0 {
		target = append(target, fmt.Sprintf("%g s", r.maxTime.Seconds()))
		if r.time > r.maxTime {
			over = append(over, "time")
		}
	}
	if r.maxRequests != nil || len(r.requests) > 0 {
		measured = append(measured, fmt.Sprintf("%d requests", len(r.requests)))
	}
	if r.maxRequests != nil {
		target = append(target, fmt.Sprintf("%d requests", *r.maxRequests))
	}
	if r.tooManyRequests() {
		over = append(over, "requests")
	}
	if r.mib > 0 {
		measured = append(measured, fmt.Sprintf("%.0f MiB", r.mib))
	}
	if r.mib > 0 && r.maxMiB > 0 {
		target = append(target, fmt.Sprintf("%.0f MiB", r.maxMiB))
	}
	if r.maxMiB > 0 && r.mib > r.maxMiB {
		over = append(over, "memory")
	}
	for _, g := range r.growth {
		measured = append(measured, g.String())
		if g.to > g.from*r.maxGrowth {
			over = append(over, "growth of "+g.what)
		}
	}
	if len(r.growth) > 0 {
		target = append(target, fmt.Sprintf("x%g", r.maxGrowth))
	}
	if r.remark != "" {
		measured = append(measured, r.remark)
	}
	result := "met"
	switch {
	case r.failure != nil:
		result = "FAILED"
	case len(over) > 0:
		result = "MISSED: " + strings.Join(over, ", ")
	case len(target) == 0:
		result = "-"
	}
	return []string{r.title, strings.Join(measured, ", "), strings.Join(target, ", "), result}
}

// report prints the rows, and fails if one failed or made too many requests. Times
// depend on what else the machine is doing, so they are shown but fail nothing.
func report(out io.Writer, floor time.Duration, rows []row, showRequests bool) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\nWorkload\tMeasured\tAt most\tResult")
	for _, r := range rows {
		fmt.Fprintln(table, strings.Join(r.cells(floor), "\t"))
	}
	errs := []error{table.Flush()}
	for _, r := range rows {
		if r.failure != nil {
			errs = append(errs, fmt.Errorf("%s: %w", r.title, r.failure))
		}
		if r.tooManyRequests() {
			errs = append(errs, fmt.Errorf("%s: %d requests, over the limit of %d", r.title, len(r.requests), *r.maxRequests))
		}
		if r.tooManyRequests() || showRequests && len(r.requests) > 0 {
			fmt.Fprintf(out, "\n%s\n%s", r.title, breakdown(r.requests))
		}
	}
	return errors.Join(errs...)
}

// breakdown counts requests by controller, verb and resource, most frequent first.
func breakdown(requests []controlplane.AuditEntry) string {
	counts := map[string]int{}
	for _, r := range requests {
		kind := fmt.Sprintf("%s %s %s", r.User, r.Verb, cmp.Or(path.Join(r.Resource, r.Subresource), "(discovery)"))
		if r.DryRun {
			kind += " (dry run)"
		}
		if r.Code >= 400 {
			kind += fmt.Sprintf(" (%d)", r.Code)
		}
		counts[kind]++
	}
	var out strings.Builder
	for _, kind := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	}) {
		fmt.Fprintf(&out, "%7d  %s\n", counts[kind], kind)
	}
	return out.String()
}

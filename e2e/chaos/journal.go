package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// journal keeps what was done, for the report of a success or a failure.
type journal struct {
	start time.Time
	round string
	// steps are the faults, commits and edits of this round.
	steps []string

	faults         map[string]int
	commits, edits int
}

func (j *journal) begin(round string) {
	j.round, j.steps = round, nil
	j.say("Starting " + round)
}

func (j *journal) say(text string) { fmt.Printf("%5.0fs  %s\n", time.Since(j.start).Seconds(), text) }

func (j *journal) note(format string, args ...any) {
	// The time is written as in the controllers' logs.
	j.steps = append(j.steps, time.Now().UTC().Format("15:04:05.000 ")+fmt.Sprintf(format, args...))
}

func (j *journal) fault(name string) {
	j.faults[name]++
	j.note("FAULT: %s", name)
	j.say("  " + name)
}

func (j *journal) explain(opts options, err error) error {
	target, size := "chaos", fmt.Sprintf("--faults %d", opts.faults)
	if opts.raceBinaries != "" {
		target = "race"
	}
	if opts.churn > 0 {
		size = fmt.Sprintf("--churn %d", opts.churn)
	}
	return fmt.Errorf("seed %d, %s: %w\n\nIts steps:\n  %s\n\nTo repeat it: make %s ARGS=\"--seed %d %s\"",
		opts.seed, j.round, err, strings.Join(j.steps, "\n  "), target, opts.seed, size)
}

func (j *journal) summary(seed uint64) string {
	var table strings.Builder
	total := 0
	for _, name := range slices.Sorted(maps.Keys(j.faults)) {
		total += j.faults[name]
		fmt.Fprintf(&table, "%6d  %s\n", j.faults[name], name)
	}
	return fmt.Sprintf("\nSeed %d passed in %s: %d commits, %d hand edits and %d faults.\n%s",
		seed, time.Since(j.start).Round(time.Second), j.commits, j.edits, total, table.String())
}

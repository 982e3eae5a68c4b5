package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"text/tabwriter"
	"time"
)

const (
	churnBatch = 100
	// rest outlasts the idle timeouts of render workers and of HTTP connections.
	rest = 100 * time.Second

	watchesMetric = "winch_watches"
	lastGCMetric  = "go_memstats_last_gc_time_seconds"
)

// A gauge may end above its baseline by slack, and by share of that baseline.
type gauge struct {
	title, metric string
	slack, share  float64
}

var gauges = []gauge{
	{title: "goroutines", metric: "go_goroutines", slack: 10},
	{title: "watches", metric: watchesMetric},
	{title: "open files", metric: "process_open_fds", slack: 5},
	{title: "bytes of live heap", metric: "go_gc_heap_live_bytes", slack: 2 << 20, share: 0.1},
}

// readings holds each controller's metrics.
type readings map[string]map[string]float64

func (w *world) churn(ctx context.Context, count int) error {
	// Pools and maps grow to a batch's size once, which is no leak.
	w.journal.begin("the warm-up")
	if err := w.comeAndGo(ctx, min(count, churnBatch), configMap); err != nil {
		return err
	}
	baseline, err := w.readAtRest(ctx)
	if err != nil {
		return err
	}
	for done := 0; done < count; done += churnBatch {
		w.journal.begin(fmt.Sprint("batch ", done/churnBatch+1))
		// Nothing else uses PodTemplates, so their watches must start and end.
		if err := w.comeAndGo(ctx, min(churnBatch, count-done), configMap, podTemplate); err != nil {
			return err
		}
	}
	w.journal.begin("the comparison with the baseline")
	after, err := w.readAtRest(ctx)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\nController\tGauge\tBaseline\tAfter %d applications\n", count)
	for _, name := range w.Names() {
		for _, g := range gauges {
			fmt.Fprintf(table, "%s\t%s\t%.0f\t%.0f\n", name, g.title, baseline[name][g.metric], after[name][g.metric])
		}
	}
	return errors.Join(table.Flush(), growth(baseline, after))
}

func (w *world) comeAndGo(ctx context.Context, count int, objectKinds ...string) error {
	var visitors []*applier
	for i := range count {
		visitors = append(visitors, w.fleet.addApplier(applierKinds[i%len(applierKinds)], objectKinds...))
	}
	if err := w.publish(ctx, fmt.Sprintf("Add %d applications", count)); err != nil {
		return err
	}
	if err := w.settle(ctx); err != nil {
		return err
	}
	for _, a := range visitors {
		w.fleet.removeApplier(a)
	}
	if err := w.publish(ctx, fmt.Sprintf("Remove %d applications", count)); err != nil {
		return err
	}
	return w.settle(ctx)
}

// readAtRest waits for a collection after the rest, since the live heap is that of the last one. Go makes one every two minutes.
func (w *world) readAtRest(ctx context.Context) (readings, error) {
	w.journal.say("  waiting for the controllers to rest, and to collect their garbage")
	if err := sleep(ctx, rest); err != nil {
		return nil, err
	}
	rested, all := float64(time.Now().Unix()), readings{}
	for _, name := range w.Names() {
		err := w.until(ctx, func() (err error) {
			if all[name], err = w.Controller(name).MetricTotals(ctx); err == nil && all[name][lastGCMetric] < rested {
				err = fmt.Errorf("%s has not collected its garbage", name)
			}
			return errors.Join(w.alive(), err)
		})
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// growth fails on each gauge that is past its baseline, or missing.
func growth(baseline, after readings) error {
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(baseline)) {
		for _, g := range gauges {
			was, is := baseline[name][g.metric], after[name][g.metric]
			expected := g.metric != watchesMetric || slices.Contains(applierControllers, name)
			if expected && (was == 0 || is == 0) {
				errs = append(errs, fmt.Errorf("%s does not report %s", name, g.metric))
			} else if limit := was*(1+g.share) + g.slack; is > limit {
				errs = append(errs, fmt.Errorf("%s went from %.0f to %.0f %s, past the limit of %.0f", name, was, is, g.title, limit))
			}
		}
	}
	return errors.Join(errs...)
}

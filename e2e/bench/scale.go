package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
)

const (
	scaleRow = "scale"
	// scaleFactor is how many times --apps the full size is.
	scaleFactor            = 10
	maxFloorsToLiveAtScale = 0.3
	// scaleQPS keeps kube-controller-manager from pacing thousands of rollouts.
	scaleQPS = 1000
)

var (
	// growing are measured at both sizes.
	growing = among(workloads, "create", "one-app", "all-apps", "memory", "helm")
	// atFullSize follow those, on the larger cluster.
	atFullSize = []workload{{name: "restart", needsApps: true, needsReleases: true, measure: (*bench).restart}}
	// apart have a cluster each.
	apart = []workload{
		{name: "large-app", measure: (*bench).largeApp},
		{name: "large-repo", measure: (*bench).largeRepo},
		{name: "unrelated", needsApps: true, needsReleases: true, measure: (*bench).unrelated},
	}
)

// scaleRows run only on request, since they are slow.
func scaleRows() []string {
	return slices.Concat([]string{scaleRow}, namesOf(atFullSize), namesOf(apart))
}

// measureScale runs those of chosen that are scale rows. It returns the rows that it has, also after an error.
func (o settings) measureScale(ctx context.Context, chosen []string) ([]row, error) {
	o.atScale, o.qps = true, cmp.Or(o.qps, scaleQPS)
	rows, err := o.measureGrowth(ctx, chosen)
	for _, w := range among(apart, chosen...) {
		more, failure := o.runOnCluster(ctx, w.name, []workload{w})
		rows, err = append(rows, more...), errors.Join(err, failure)
	}
	return rows, err
}

func (o settings) measureGrowth(ctx context.Context, chosen []string) ([]row, error) {
	var both []workload
	if slices.Contains(chosen, scaleRow) {
		both = growing
	}
	small, err := o.runOnCluster(ctx, fmt.Sprintf("scale-%d", o.apps), both)
	if err != nil {
		return nil, err
	}
	o.apps *= scaleFactor
	rows, err := o.runOnCluster(ctx, fmt.Sprintf("scale-%d", o.apps), slices.Concat(both, among(atFullSize, chosen...)))
	for i := range min(len(small), len(rows)) {
		rows[i] = grown(small[i], rows[i])
	}
	return rows, err
}

func (o settings) runOnCluster(ctx context.Context, name string, todo []workload) (rows []row, err error) {
	if len(todo) == 0 {
		return nil, nil
	}
	err = o.onCluster(ctx, kustomizations, name, func(b *bench) (err error) {
		rows, err = b.runAll(ctx, todo)
		return err
	})
	return rows, err
}

// grown compares a row at full size with the same row at the smaller one.
func grown(small, full row) row {
	result := row{title: full.title, requests: full.requests, maxRequests: full.maxRequests, maxGrowth: scaleFactor, remark: full.remark}
	if full.maxFloorsAtScale > 0 {
		result.time, result.maxFloors = full.time, full.maxFloorsAtScale
	}
	result.growth = slices.DeleteFunc([]growth{
		{"time", "%.2f s", small.time.Seconds(), full.time.Seconds()},
		{"requests", "%.0f", float64(len(small.requests)), float64(len(full.requests))},
		{"memory", "%.0f MiB", small.mib, full.mib},
	}, func(g growth) bool { return g.from == 0 })
	return result
}

// withoutTargets is for rows on a workload that their targets were not set for. It puts that in their titles.
func withoutTargets(workload string, rows []row) []row {
	for i := range rows {
		r := &rows[i]
		r.title, r.maxFloors, r.maxRequests, r.maxMiB = workload+": "+r.title, 0, nil, 0
	}
	return rows
}

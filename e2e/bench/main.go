// Command bench measures Winch against its targets. `make bench` runs it;
// docs/performance.md describes the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/winchcd/winch/e2e/stack"
	"github.com/winchcd/winch/internal/controlplane"
)

// standardApps is the size that the targets are set for.
const standardApps = 200

// settings are what the flags say of every cluster of a run.
type settings struct {
	apps int
	// qps is kube-controller-manager's request limit, or zero for its own.
	qps          int
	showRequests bool
	// profiles is the folder for them, if they are wanted.
	profiles string
	// atScale is set for the clusters of the scale rows.
	atScale bool
}

func main() {
	var o settings
	flag.IntVar(&o.apps, "apps", standardApps, "number of apps")
	rows := flag.String("rows", strings.Join(namesOf(workloads), ","), "rows to measure; on request there are also "+strings.Join(scaleRows(), ","))
	kindNames := flag.String("kinds", kustomizations.name+","+applications.name, "kinds that sync the apps, each on a cluster of its own")
	flag.BoolVar(&o.showRequests, "requests", false, "break each row's requests down by verb and resource")
	flag.IntVar(&o.qps, "kube-api-qps", 0, "kube-controller-manager's request limit, which paces rollouts (default: its own)")
	flag.StringVar(&o.profiles, "profiles", "", "a folder for each row's CPU and heap profiles, and each process's CPU seconds")
	flag.Parse()
	stack.Main(func(ctx context.Context) error {
		return o.run(ctx, strings.Split(*kindNames, ","), strings.Split(*rows, ","))
	})
}

func (o settings) run(ctx context.Context, kindNames, chosen []string) error {
	known := append(namesOf(workloads), scaleRows()...)
	for _, name := range chosen {
		if !slices.Contains(known, name) {
			return fmt.Errorf("--rows: no row is named %q; there are %s", name, strings.Join(known, ", "))
		}
	}
	if o.apps < 1 {
		return fmt.Errorf("--apps must be at least 1, not %d", o.apps)
	}
	var runs []func() error
	for _, name := range kindNames {
		i := slices.IndexFunc(kinds, func(k *kind) bool { return strings.EqualFold(k.name, name) })
		if i < 0 {
			return fmt.Errorf("--kinds: %q is neither %s nor %s", name, kustomizations.name, applications.name)
		}
		todo := slices.DeleteFunc(slices.Clone(chosen), func(name string) bool {
			return kinds[i] != kustomizations && !slices.Contains(rowsOfEveryKind, name)
		})
		if len(todo) > 0 {
			runs = append(runs, func() error { return o.measure(ctx, kinds[i], todo) })
		}
	}
	if len(runs) == 0 {
		return fmt.Errorf("--rows: Applications have only %s", strings.Join(rowsOfEveryKind, ", "))
	}
	var errs []error
	for _, run := range runs {
		errs = append(errs, run())
	}
	return errors.Join(errs...)
}

// measure reports on one kind.
func (o settings) measure(ctx context.Context, k *kind, chosen []string) error {
	var floor time.Duration
	var rows []row
	err := o.onCluster(ctx, k, k.name, func(b *bench) (err error) {
		progress("Measuring the floor")
		if floor, err = b.floor(ctx); err != nil {
			return fmt.Errorf("floor: %w", err)
		}
		rows, err = b.runAll(ctx, among(workloads, chosen...))
		return err
	})
	if err != nil {
		return err
	}
	// These are slow, so a failure does not throw away what was measured.
	more, err := o.measureScale(ctx, chosen)

	fmt.Printf("\n%d apps as %ss on %s/%s, %d cores. One floor is %.2f s.\n", o.apps, k.name, runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), floor.Seconds())
	if o.apps != standardApps {
		fmt.Printf("The targets for time and memory are those of %d apps; request limits are scaled.\n", standardApps)
	}
	return errors.Join(err, report(os.Stdout, floor, append(rows, more...), o.showRequests))
}

// onCluster gives use a cluster of its own, so that no other's memory or objects count against it.
func (o settings) onCluster(ctx context.Context, k *kind, name string, use func(*bench) error) error {
	progress("Starting the control plane and the controllers: " + name)
	s, err := stack.Start(ctx, controlplane.Options{Audit: true, ControllerManagerFlags: o.controllerManagerFlags()})
	if err != nil {
		return err
	}
	defer s.Stop()
	if err := k.start(s, ctx, "--concurrent=20", fmt.Sprintf("--profiling=%t", o.profiles != "")); err != nil {
		return err
	}
	b := newBench(s, k, o.apps)
	defer b.close()
	if o.profiles != "" {
		if b.profiler, err = newProfiler(s, filepath.Join(o.profiles, name)); err != nil {
			return err
		}
	}
	return use(b)
}

func (o settings) controllerManagerFlags() (flags []string) {
	if o.qps > 0 {
		flags = append(flags, fmt.Sprintf("--kube-api-qps=%d", o.qps), fmt.Sprintf("--kube-api-burst=%d", o.qps))
	}
	if o.atScale {
		// Nothing waits for a Service's endpoints.
		flags = append(flags, "--controllers=*,-endpoints-controller,-endpointslice-controller,-endpointslice-mirroring-controller")
	}
	return flags
}

func progress(message string) { fmt.Fprintln(os.Stderr, message) }

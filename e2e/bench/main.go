// Command bench measures Winch against its targets. `make bench` runs it;
// docs/performance.md describes the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/winchcd/winch/e2e/stack"
	"github.com/winchcd/winch/internal/controlplane"
)

// standardApps is the size that the targets are set for.
const standardApps = 200

func main() {
	apps := flag.Int("apps", standardApps, "number of apps")
	rows := flag.String("rows", strings.Join(workloadNames(), ","), "rows to measure")
	kindNames := flag.String("kinds", kustomizations.name+","+applications.name, "kinds that sync the apps, each on a cluster of its own")
	requests := flag.Bool("requests", false, "break each row's requests down by verb and resource")
	qps := flag.Int("kube-api-qps", 0, "kube-controller-manager's request limit, which paces rollouts (default: its own)")
	flag.Parse()
	cluster := controlplane.Options{Audit: true}
	if *qps > 0 {
		cluster.ControllerManagerFlags = []string{fmt.Sprintf("--kube-api-qps=%d", *qps), fmt.Sprintf("--kube-api-burst=%d", *qps)}
	}
	stack.Main(func(ctx context.Context) error {
		return run(ctx, cluster, *apps, strings.Split(*kindNames, ","), strings.Split(*rows, ","), *requests)
	})
}

func run(ctx context.Context, cluster controlplane.Options, apps int, kindNames, chosen []string, showRequests bool) error {
	for _, name := range chosen {
		if !slices.Contains(workloadNames(), name) {
			return fmt.Errorf("--rows: no row is named %q; there are %s", name, strings.Join(workloadNames(), ", "))
		}
	}
	if apps < 1 {
		return fmt.Errorf("--apps must be at least 1, not %d", apps)
	}
	var runs []func() error
	for _, name := range kindNames {
		i := slices.IndexFunc(kinds, func(k *kind) bool { return strings.EqualFold(k.name, name) })
		if i < 0 {
			return fmt.Errorf("--kinds: %q is neither %s nor %s", name, kustomizations.name, applications.name)
		}
		todo := slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool {
			return !slices.Contains(chosen, w.name) || (kinds[i] != kustomizations && !slices.Contains(rowsOfEveryKind, w.name))
		})
		if len(todo) > 0 {
			runs = append(runs, func() error { return measure(ctx, cluster, apps, kinds[i], todo, showRequests) })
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

// measure has a cluster of its own, so that no kind's memory or objects count against another.
func measure(ctx context.Context, cluster controlplane.Options, apps int, k *kind, todo []workload, showRequests bool) error {
	progress("Starting the control plane and the controllers, for " + k.name + "s")
	s, err := stack.Start(ctx, cluster)
	if err != nil {
		return err
	}
	defer s.Stop()
	if err := k.start(s, ctx, "--concurrent=20"); err != nil {
		return err
	}
	b := newBench(s, k, apps)
	defer b.usage.stop()

	progress("Measuring the floor")
	floor, err := b.floor(ctx)
	if err != nil {
		return fmt.Errorf("floor: %w", err)
	}
	var rows []row
	for _, w := range todo {
		progress("Measuring " + w.name)
		measured, err := b.run(ctx, w)
		if err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
		rows = append(rows, measured...)
	}

	fmt.Printf("\n%d apps as %ss on %s/%s, %d cores. One floor is %.2f s.\n", apps, k.name, runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), floor.Seconds())
	if apps != standardApps {
		fmt.Printf("The targets for time and memory are those of %d apps; request limits are scaled.\n", standardApps)
	}
	return report(os.Stdout, floor, rows, showRequests)
}

func progress(message string) { fmt.Fprintln(os.Stderr, message) }

// Command chaos changes Git and the cluster while it breaks things, and checks
// that nothing is lost. `make chaos` runs it; docs/faults.md describes the method.
package main

import (
	"context"
	"debug/buildinfo"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"runtime/debug"
	"slices"

	"github.com/winchcd/winch/e2e/stack"
)

type options struct {
	seed          uint64
	faults, churn int
	raceBinaries  string
}

func main() {
	var opts options
	flag.Uint64Var(&opts.seed, "seed", rand.Uint64N(1_000_000), "chooses the commits, edits and faults")
	flag.IntVar(&opts.faults, "faults", len(faults), "number of faults; the default is each kind once")
	flag.IntVar(&opts.churn, "churn", 0, "in place of faults, have this many applications come and go, and look for leaks")
	flag.StringVar(&opts.raceBinaries, "race-binaries", "", "folder of controllers built with -race, to run in place of bin/")
	flag.Parse()
	stack.Main(func(ctx context.Context) error { return run(ctx, opts) })
}

func run(ctx context.Context, opts options) error {
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case opts.faults < 1:
		return fmt.Errorf("--faults must be at least 1, not %d", opts.faults)
	case opts.churn < 0:
		return fmt.Errorf("--churn must not be negative, as %d is", opts.churn)
	}
	if opts.raceBinaries != "" {
		if err := requireRaceDetector(opts.raceBinaries); err != nil {
			return fmt.Errorf("--race-binaries: %w", err)
		}
	}
	fmt.Printf("Seed %d. Starting the control plane and the controllers.\n", opts.seed)
	w := newWorld(opts.seed)
	defer w.stop()
	err := w.start(ctx, opts.raceBinaries)
	switch {
	case err != nil:
	case opts.churn > 0:
		err = w.churn(ctx, opts.churn)
	default:
		err = w.rounds(ctx, opts.faults)
	}
	if err == nil {
		err = w.finish(ctx)
	}
	if err != nil && ctx.Err() == nil {
		return errors.Join(w.journal.explain(opts, err), w.keepEvidence(ctx))
	}
	if err == nil {
		fmt.Print(w.journal.summary(opts.seed))
	}
	return err
}

// requireRaceDetector keeps a run from passing because nothing could have reported a race.
func requireRaceDetector(dir string) error {
	programs, err := filepath.Glob(filepath.Join(dir, "*-controller"))
	if err != nil || len(programs) == 0 {
		return fmt.Errorf("%s holds no controllers", dir)
	}
	for _, program := range programs {
		info, err := buildinfo.ReadFile(program)
		if err != nil {
			return err
		}
		if !slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
			return fmt.Errorf("%s was built without -race", program)
		}
	}
	return nil
}

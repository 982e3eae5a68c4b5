package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const blockedByCheck = "the check found something that is unsupported, or that it could not judge"

func (a *app) migrateCommand() *cobra.Command {
	migrate := group("migrate", "Take a cluster over from another tool", "  winch migrate flux --check\n  winch migrate argocd --check")
	migrate.AddCommand(a.migrateFluxCommand(), a.migrateArgoCDCommand())
	return migrate
}

// takeoverFlags are those that every takeover has.
type takeoverFlags struct{ check, dryRun, force, yes bool }

// offer makes a command the check with --check, and otherwise the takeover. Each refuses the other's flags.
func (f *takeoverFlags) offer(cmd *cobra.Command, check *checker, bind func(*pflag.FlagSet), run func(context.Context) error) {
	checkFlags, swapFlags := pflag.NewFlagSet("", pflag.ContinueOnError), pflag.NewFlagSet("", pflag.ContinueOnError)
	cmd.Flags().BoolVar(&f.check, "check", false, "List what would be unsupported or behave differently, and change nothing in the cluster")
	check.bind(checkFlags)
	bind(swapFlags)
	swapFlags.BoolVar(&f.dryRun, "dry-run", false, "Print the steps, and change nothing")
	swapFlags.BoolVar(&f.force, "force", false, "Go on in spite of objections, such as something that is unsupported")
	swapFlags.BoolVarP(&f.yes, "yes", "y", false, "Do not ask")
	cmd.Flags().AddFlagSet(checkFlags)
	cmd.Flags().AddFlagSet(swapFlags)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if f.check {
			if err := refuseFlags(swapFlags, "is for the takeover itself: leave out --check"); err != nil {
				return err
			}
			return check.timed(func(ctx context.Context, _ []string) error { return check.run(ctx) })(cmd, args)
		}
		if err := refuseFlags(checkFlags, "needs --check"); err != nil {
			return err
		}
		return run(cmd.Context())
	}
}

func refuseFlags(flags *pflag.FlagSet, why string) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && err == nil {
			err = usagef("--%s %s", flag.Name, why)
		}
	})
	return err
}

// weigh prints a plan, and fails if there are objections that were not accepted.
func (f *takeoverFlags) weigh(a *app, steps, objections []string) error {
	for _, step := range steps {
		a.progress("will %s", step)
	}
	for _, objection := range objections {
		a.progress("objection: %s", objection)
	}
	if len(objections) > 0 && !f.force {
		return errors.New("nothing was changed: meet the objections, or accept them with --force")
	}
	return nil
}

// swap asks, and only then starts the clock of --timeout.
func (f *takeoverFlags) swap(ctx context.Context, a *app, question string, run func(context.Context) error) error {
	if !f.yes {
		if err := a.confirm(ctx, question); err != nil {
			return err
		}
	}
	ctx, cancel := a.withTimeout(ctx)
	defer cancel()
	return run(ctx)
}

package main

import (
	"context"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/winchcd/winch/cli/internal/precheck"
)

// checker is `winch migrate TOOL --check`.
type checker struct {
	*app
	flags        *pflag.FlagSet
	path, output string
	// rewrite is nil for a tool whose files need none.
	rewrite    *bool
	repository func(ctx context.Context, path string) (*precheck.Report, error)
	cluster    func(ctx context.Context) (*precheck.Report, error)
}

func (c *checker) bind(flags *pflag.FlagSet) {
	c.flags = flags
	flags.StringVar(&c.path, "path", "", "With --check: read this repository, folder or file, and no cluster")
	if c.rewrite != nil {
		flags.BoolVar(c.rewrite, "rewrite", false, "With --check and --path: update deprecated API versions in the files")
	}
	flags.StringVarP(&c.output, "output", "o", "text", "With --check: text or json")
}

// run prints the report, and returns errDifferent if something blocks a takeover.
func (c *checker) run(ctx context.Context) error {
	report, err := c.inspect(ctx)
	if err != nil {
		return err
	}
	write := report.Print
	if c.output == "json" {
		write = report.PrintJSON
	}
	if err := write(c.stdout); err != nil || !report.Blocked() {
		return err
	}
	return errDifferent
}

func (c *checker) inspect(ctx context.Context) (*precheck.Report, error) {
	switch {
	case c.output != "text" && c.output != "json":
		return nil, usagef("--output must be text or json, not %q", c.output)
	case c.path != "":
		report, err := c.repository(ctx, c.path)
		if err != nil {
			return nil, fmt.Errorf("--path: %w", err)
		}
		return report, nil
	case c.flags.Changed("path"):
		// An unset variable in a script must not quietly check a cluster instead.
		return nil, usagef("--path must not be empty")
	case c.rewrite != nil && *c.rewrite:
		return nil, usagef("--rewrite changes a repository's files, and never a cluster: give it --path")
	}
	return c.cluster(ctx)
}

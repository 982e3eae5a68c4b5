package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/winchcd/winch/cli/internal/plain"
	"github.com/winchcd/winch/internal/diff"
	"github.com/winchcd/winch/internal/preview"
)

func (a *app) imageDiffCommand(k *kind) *cobra.Command {
	return &cobra.Command{
		Use:     "NAME",
		Short:   "Show the commit that an ImageUpdateAutomation would make. Exits 0 for none, 1 for a commit and 2 for an error",
		Example: "  winch diff image update my-app",
		Args:    names(1),
		RunE:    a.timed(func(ctx context.Context, args []string) error { return a.diffImages(ctx, k, args[0]) }),
	}
}

func (a *app) diffImages(ctx context.Context, k *kind, name string) error {
	found, err := a.get(ctx, k, name)
	if err != nil {
		return err
	}
	config, err := a.restConfig()
	if err != nil {
		return err
	}
	commit, err := preview.ImageUpdate(ctx, config, found.raw)
	if err != nil {
		return fmt.Errorf("%s: %w", found.ref, err)
	}
	for _, problem := range commit.Problems {
		a.progress("warning: %s", problem)
	}
	if len(commit.Files) == 0 {
		a.progress("%s at %s: nothing to commit", found.ref, commit.Revision)
		return nil
	}
	entries := make([]diff.Entry, len(commit.Files))
	for i, file := range commit.Files {
		entries[i] = diff.EditedLines(file.Path, file.Before, file.After)
	}
	lines := []string{"Branch: " + plain.Line(commit.Branch), "Author: " + plain.Line(commit.Author), ""}
	for line := range strings.Lines(strings.TrimSpace(commit.Message)) {
		lines = append(lines, strings.TrimRight("    "+plain.Line(line), " "))
	}
	if _, err := io.WriteString(a.stdout, strings.Join(append(lines, "", diff.Text(entries, a.wantsColour())), "\n")); err != nil {
		return err
	}
	a.progress("%s at %s: %s", found.ref, commit.Revision, diff.Summary(entries))
	return errDifferent
}

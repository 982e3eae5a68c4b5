package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/diff"
	"github.com/winchcd/winch/internal/preview"
	"github.com/winchcd/winch/internal/text"
)

var (
	// errDifferent sets the exit code, and is not printed.
	errDifferent   = errors.New("the cluster differs")
	errNotCompared = errors.New("not every object could be compared: the lines that start with ! say why")
)

func (a *app) diffCommand() *cobra.Command {
	verb := applierVerb("diff", "Show what a sync would change. Exits 0 for nothing, 1 for a difference and 2 for an error", func(k *kind) *cobra.Command {
		in := &inputs{app: a}
		var output string
		cmd := &cobra.Command{RunE: a.timed(func(ctx context.Context, args []string) error {
			if output != "text" && output != "markdown" {
				return fmt.Errorf("--output must be text or markdown, not %q", output)
			}
			return in.render(ctx, args[0], true, func(s *subject, r *preview.Render) error { return a.diff(ctx, s, r, output == "markdown") })
		})}
		in.bind(cmd, k)
		cmd.Example = "  winch diff kustomization my-app --path ./apps/my-app -o markdown"
		switch k {
		case helmReleaseKind:
			cmd.Example = "  winch diff helmrelease my-app -f ./apps/my-app/release.yaml"
		case applicationKind:
			cmd.Example = "  winch diff application my-app --refresh\n  winch diff application my-app --local ./k8s/overlays/production -o markdown"
		}
		cmd.Flags().StringVarP(&output, "output", "o", "text", "text, or markdown for a pull request")
		return cmd
	})
	addKinds(verb, []*kind{imageUpdateKind}, a.imageDiffCommand)
	return verb
}

func (a *app) diff(ctx context.Context, s *subject, r *preview.Render, markdown bool) error {
	c, err := s.Compare(ctx, r, false)
	if err != nil {
		return err
	}
	if markdown {
		_, err = io.WriteString(a.stdout, diff.Markdown(s.ref.String(), entriesOf(c)))
	} else {
		err = a.printDiff(c)
	}
	if err != nil {
		return err
	}
	a.summarize(s.ref, c)
	a.warnOfOtherDigest(s.sync, c)
	switch {
	case hasProblems(c):
		return errNotCompared
	case len(c.Items) > 0:
		return errDifferent
	}
	return nil
}

func entriesOf(c *preview.Comparison) []diff.Entry {
	entries := make([]diff.Entry, len(c.Items))
	for i, item := range c.Items {
		entries[i] = item.Entry
	}
	return entries
}

func hasProblems(c *preview.Comparison) bool {
	return slices.ContainsFunc(c.Items, func(item preview.Item) bool { return item.Problem != "" })
}

func (a *app) printDiff(c *preview.Comparison) error {
	_, err := io.WriteString(a.stdout, diff.Text(entriesOf(c), a.wantsColour()))
	return err
}

func (a *app) summarize(target ref, c *preview.Comparison) {
	a.progress("%s: %s", joinPresent(" at ", target.String(), c.Revision), diff.Summary(entriesOf(c)))
	if len(c.Hooks) > 0 {
		a.progress("hooks are not compared: %s", text.List(c.Hooks, ", "))
	}
	if c.Revises && len(c.Items) == 0 {
		a.progress("a Helm revision is due all the same, and runs the chart's hooks")
	}
	if c.Empty && len(c.Items) > 0 && target.kind == applicationKind {
		a.progress("warning: the render is empty; pruning everything takes spec.syncPolicy.automated.allowEmpty or `winch app sync --prune`")
	} else if c.Empty && len(c.Items) > 0 {
		a.progress("warning: the render is empty; pruning everything takes spec.sync.allowEmpty or `winch sync --prune`")
	}
}

func (a *app) warnOfOtherDigest(status *meta.SyncStatus, c *preview.Comparison) {
	if status != nil && status.Digest != "" && c.Digest != "" && c.Revision != "" && status.Revision == c.Revision && status.Digest != c.Digest {
		a.progress("warning: the controller rendered this revision differently (%s, here %s), so it may refuse to sync what is shown: "+
			"the spec or something that it reads has just changed, or it has other settings", shortenDigests(status.Digest), shortenDigests(c.Digest))
	}
}

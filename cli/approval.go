package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/preview"
)

// approval is what sync and rollback share: show, ask, submit.
type approval struct {
	*app
	renderFlags
	yes, dryRun, prune, async bool
}

func (p *approval) bind(cmd *cobra.Command, k *kind) {
	p.renderFlags.bind(cmd, k)
	cmd.Flags().BoolVarP(&p.yes, "yes", "y", false, "Do not ask, even on a terminal")
	cmd.Flags().BoolVar(&p.dryRun, "dry-run", false, "Show the diff, and request nothing")
	// Helm always deletes what a release no longer has.
	switch k {
	case kustomizationKind:
		cmd.Flags().BoolVar(&p.prune, "prune", false, "Delete what the render lacks, even if pruning is off or held")
	case applicationKind:
		cmd.Flags().BoolVar(&p.prune, "prune", false, "Delete the objects that have left the sources")
		cmd.Flags().BoolVar(&p.async, "async", false, "Return once the sync has begun")
	}
}

// target reads the applier, and refuses a suspended one.
func (p *approval) target(ctx context.Context, name string) (*object, error) {
	ctx, cancel := p.withTimeout(ctx)
	defer cancel()
	found, err := p.get(ctx, p.kind, name)
	if err == nil && found.suspended {
		return nil, errSuspended(found.ref)
	} else if err != nil {
		return nil, err
	}
	return found, p.checkAnswerable(ctx, found)
}

type renderFunc = func(preview.Applier, context.Context) (*preview.Render, error)

// compare returns nil, and says why, if the user can get no diff. Approving takes fewer rights than rendering.
func (p *approval) compare(ctx context.Context, o *object, render renderFunc) (*preview.Comparison, error) {
	ctx, cancel := p.withTimeout(ctx)
	defer cancel()
	s, err := p.open(ctx, p.renderFlags, o, local{})
	if err != nil {
		return nil, err
	}
	defer s.Close()
	var c *preview.Comparison
	rendered, err := render(s.Applier, ctx)
	if err == nil {
		c, err = s.Compare(ctx, rendered, p.prune)
	}
	if err == nil {
		err = refusal(c)
	}
	switch {
	case err == nil:
		return c, nil
	case errors.Is(err, preview.ErrNoReturn):
		return nil, err
	case ctx.Err() != nil:
		return nil, fmt.Errorf("%w: %w", context.Cause(ctx), err)
	}
	p.progress("warning: no diff can be shown to you: %v", err)
	if p.prune {
		p.progress("warning: --prune deletes every object that the render lacks, shown or not")
	}
	return nil, nil
}

func refusal(c *preview.Comparison) error {
	for _, item := range c.Items {
		if item.Forbidden {
			return errors.New(item.Problem)
		}
	}
	return nil
}

func (p *approval) show(o *object, c *preview.Comparison) error {
	if err := p.printDiff(c); err != nil {
		return err
	}
	p.summarize(o.ref, c)
	switch {
	case !hasProblems(c):
	case p.dryRun:
		return errNotCompared
	default:
		// It is not certain: an earlier wave or a hook may bring what the object lacks.
		p.progress("warning: the sync is likely to fail where a line starts with !")
	}
	return nil
}

// decide asks, for as long as the user likes, and submits.
func (p *approval) decide(ctx context.Context, o *object, question string, request meta.SyncRequest) error {
	if p.dryRun {
		p.progress("dry run: nothing was requested")
		return nil
	}
	if err := p.ask(ctx, question); err != nil {
		return err
	}
	return p.submit(ctx, o, request)
}

func (p *approval) ask(ctx context.Context, question string) error {
	if p.yes {
		return nil
	}
	return p.confirm(ctx, shortenDigests(question))
}

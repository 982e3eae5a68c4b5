package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/inventory"
)

func (a *app) confirmDeletionCommand() *cobra.Command {
	p := &approval{app: a, renderFlags: renderFlags{kind: applicationKind}}
	cmd := &cobra.Command{
		Use: "confirm-deletion NAME", Short: "Let the deletions go ahead that an Application's sync, or its own deletion, is waiting with",
		Example: "  winch app confirm-deletion my-app\n  winch app confirm-deletion my-app --dry-run",
		Args:    names(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return p.confirmDeletion(cmd.Context(), args[0]) },
	}
	cmd.Flags().BoolVarP(&p.yes, "yes", "y", false, "Do not ask, even on a terminal")
	cmd.Flags().BoolVar(&p.dryRun, "dry-run", false, "Show what waits, and confirm nothing")
	return cmd
}

func (p *approval) confirmDeletion(ctx context.Context, name string) error {
	o, err := p.target(ctx, name)
	if err != nil {
		return err
	}
	pending, since := o.condition(meta.PrunePendingCondition), o.raw.GetDeletionTimestamp()
	if pending == nil || since == nil && len(o.delivery.Syncs) == 0 {
		return fmt.Errorf("%s has no deletion that waits: a sync with --prune comes first, and asks for a confirmation if one is needed", o.ref)
	}
	rows := [][]string{{"WAITING"}}
	for _, r := range o.application.Status.Resources {
		if r.RequiresPruning || since != nil && !r.Hook {
			rows = append(rows, []string{inventory.IDOfResource(r.Resource).String()})
		}
	}
	if err := printTable(p.stdout, rows); err != nil {
		return err
	}
	if p.progress("%s: %s", o.ref, pending.Message); p.dryRun {
		p.progress("dry run: nothing was confirmed")
		return nil
	}
	if err := p.ask(ctx, fmt.Sprintf("Delete these objects of %s?", o.ref)); err != nil {
		return err
	}
	// The time covers every sync that began by then. This machine's clock may run ahead, and confirm those still to come.
	if since == nil {
		since = &o.delivery.Syncs[0].StartedAt
	}
	client, err := p.client()
	if err != nil {
		return err
	}
	ctx, cancel := p.withTimeout(ctx)
	defer cancel()
	_, err = o.patch(ctx, client, fields{"metadata": fields{"uid": o.raw.GetUID(), "annotations": fields{argov1.DeletionApprovedAnnotation: timeText(since)}}})
	if err == nil {
		p.progress("%s: the deletions are confirmed", o.ref)
	}
	return err
}

package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/preview"
)

// lastGood stands for an ID that was not given.
const lastGood = -1

func (a *app) rollbackCommand() *cobra.Command {
	return applierVerb("rollback", "Return to an earlier sync, and hold there until the next change", func(k *kind) *cobra.Command {
		p := &approval{app: a}
		var to int64
		cmd := &cobra.Command{
			Example: "  winch rollback " + k.command + " my-app --to 7",
			RunE: func(cmd *cobra.Command, args []string) error {
				given := cmd.Flags().Changed("to")
				if len(args) > 1 {
					id, err := strconv.ParseInt(args[1], 10, 64)
					if err != nil || given {
						return usagef("give one ID that `winch app history` lists, after the name or with --to")
					}
					to, given = id, true
				}
				switch {
				case !given:
					to = lastGood
				// Argo CD counts from 0.
				case to < 0 || to == 0 && k != applicationKind:
					return usagef("--to must be an ID that `winch history` lists, not %d", to)
				}
				return p.rollback(cmd.Context(), args[0], to)
			},
		}
		if k == applicationKind {
			cmd.Use, cmd.Args, cmd.Example = "NAME [ID]", names(2), "  winch rollback application my-app 7 --prune"
		}
		p.bind(cmd, k)
		cmd.Flags().Int64Var(&to, "to", 0, "The ID of the sync to return to (default: the last whole one that succeeded with another render)")
		return cmd
	})
}

func (p *approval) rollback(ctx context.Context, name string, to int64) error {
	o, err := p.target(ctx, name)
	if err != nil {
		return err
	}
	if o.raw.GetDeletionTimestamp() != nil {
		return fmt.Errorf("%s is being deleted", o.ref)
	}
	if o.application != nil && o.application.Spec.Automation() != nil {
		return fmt.Errorf("automated sync would undo a rollback of %s: set spec.syncPolicy.automated.enabled to false first, or revert the commit", o.ref)
	}
	sync, err := rollbackTarget(o, to)
	if err != nil {
		return err
	} else if entry := o.history().Inherited(sync.ID); entry != nil {
		return p.rollbackByRevision(ctx, o, entry)
	}
	revision := sync.Artifact.Revision
	if o.release != nil {
		if sync.Result != meta.ResultSucceeded || sync.Release == 0 {
			return fmt.Errorf("sync %d of %s left no good Helm revision to return to", sync.ID, o.ref)
		}
		revision += fmt.Sprintf(" (Helm revision %d)", sync.Release)
	}
	p.progress("sync %d, at %s: %s", sync.ID, revision, joinPresent(": ", sync.Artifact.Author, sync.Artifact.Subject, string(sync.Result)))

	request := meta.SyncRequest{Action: meta.ActionRollback, To: sync.ID, Prune: p.prune}
	c, err := p.compare(ctx, o, func(s preview.Applier, ctx context.Context) (*preview.Render, error) {
		return s.RenderRollback(ctx, sync)
	})
	if err != nil {
		return err
	}
	if c != nil {
		request.Digest = c.Digest
		if err := p.show(o, c); err != nil {
			return err
		}
		if c.Digest != "" && c.Digest != sync.Digest {
			p.progress("warning: this revision no longer renders as it did in sync %d: a rollback uses today's spec and variables", sync.ID)
		}
	}
	return p.decide(ctx, o, fmt.Sprintf("Roll %s back to %s?", o.ref, revision), request)
}

func rollbackTarget(o *object, to int64) (meta.SyncRecord, error) {
	syncs := o.history().Syncs()
	at := slices.IndexFunc(syncs, func(s meta.SyncRecord) bool {
		if to != lastGood {
			return s.ID == to
		} else if o.history().Inherited(s.ID) != nil {
			return s.Artifact.Revision != lastSyncedRevision(o)
		}
		return s.Result == meta.ResultSucceeded && len(s.Resources) == 0 && s.Digest != syncs[0].Digest
	})
	switch {
	case at >= 0:
		return syncs[at], nil
	case to != lastGood:
		return meta.SyncRecord{}, fmt.Errorf("%s has no sync %d: `winch history %s` lists those that are kept", o.ref, to, o.arguments())
	}
	return meta.SyncRecord{}, fmt.Errorf("%s has no earlier sync that succeeded with another render: see `winch history %s`", o.ref, o.arguments())
}

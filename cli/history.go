package main

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/winchcd/winch/apis/meta"
)

func (a *app) historyCommand() *cobra.Command {
	return applierVerb("history", "List the last syncs: what was applied, who approved it, and how it ended", func(k *kind) *cobra.Command {
		return &cobra.Command{RunE: a.timed(func(ctx context.Context, args []string) error {
			found, err := a.get(ctx, k, args[0])
			if err != nil {
				return err
			}
			return a.printHistory(found)
		})}
	})
}

func (a *app) printHistory(o *object) error {
	syncs := o.history().Syncs()
	if len(syncs) == 0 {
		a.progress("%s has not synced yet", o.ref)
		return nil
	}
	var rows [][]string
	row := func(id, started, revision, release string, rest ...string) {
		cells := []string{id, started, revision}
		if o.release != nil {
			cells = append(cells, release)
		}
		rows = append(rows, append(cells, rest...))
	}
	row("ID", "STARTED", "REVISION", "RELEASE", "TRIGGER", "APPROVER", "RESULT", "AUTHOR", "SUBJECT")
	for _, sync := range syncs {
		result := string(sync.Result)
		if sync.Result == meta.ResultFailed && sync.Reason != "" {
			result += ":" + sync.Reason
		}
		trigger := []string{string(sync.Trigger)}
		if sync.Prune {
			trigger = append(trigger, "prune")
		}
		if len(sync.Resources) > 0 {
			trigger = append(trigger, "limited")
		}
		release := ""
		if sync.Release != 0 {
			release = strconv.Itoa(sync.Release)
		}
		row(strconv.FormatInt(sync.ID, 10), sync.StartedAt.UTC().Format(time.RFC3339), sync.Artifact.Revision, release,
			strings.Join(trigger, ","), sync.Approver, result, sync.Artifact.Author, sync.Artifact.Subject)
	}
	if hold := o.delivery.Rollback; hold != nil {
		until := "a commit changes its render"
		if o.release != nil {
			until = "its chart or values change"
		} else if o.application != nil {
			until = "the next sync"
		}
		a.progress("%s is held at %s until %s", o.ref, shortenDigests(hold.Artifact.Revision), until)
	}
	return printTable(a.stdout, rows)
}

package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/cli/internal/plain"
	"github.com/winchcd/winch/internal/helm/release"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/preview"
)

type syncer struct {
	approval
	terminate bool
	resources []string
	// revisions and refreshing are for an Application.
	revisions  []string
	refreshing refreshFlags
}

func (a *app) syncCommand() *cobra.Command {
	return applierVerb("sync", "Show what would change, approve exactly that, and wait for it", func(k *kind) *cobra.Command {
		s := &syncer{approval: approval{app: a}}
		cmd := &cobra.Command{
			Example: "  winch sync " + k.command + " my-app --terminate",
			RunE: func(cmd *cobra.Command, args []string) error {
				if s.dryRun && !cmd.Flags().Changed("refresh") {
					s.refreshing.normal = false
				}
				return s.run(cmd.Context(), args[0])
			},
		}
		s.bind(cmd, k)
		cmd.Flags().BoolVar(&s.terminate, "terminate", false, "End the sync that is running")
		cmd.MarkFlagsMutuallyExclusive("terminate", "dry-run")
		if k == helmReleaseKind {
			cmd.Flags().BoolVar(&s.prune, "prune", false, "Upgrade even if the chart renders nothing, which deletes every object")
		} else {
			cmd.Example += "\n  winch sync " + k.command + " my-app --resource Deployment/shop/web --dry-run"
			cmd.Flags().StringArrayVar(&s.resources, "resource", nil, "Sync only this object, and run no hooks: Kind/[namespace/]name or GROUP:Kind:[namespace/]name. May be repeated")
			cmd.MarkFlagsMutuallyExclusive("terminate", "resource")
		}
		if k == applicationKind {
			cmd.Example += "\n  winch sync application my-app --revision v1.4.2 --prune"
			cmd.Flags().StringArrayVar(&s.revisions, "revision", nil, "Sync to this revision in place of targetRevision, with no diff. Give one for each source")
			s.refreshing.bind(cmd, true)
			cmd.Flags().Lookup("refresh").Usage += ", unless this is a dry run"
			cmd.MarkFlagsMutuallyExclusive("terminate", "revision")
			cmd.MarkFlagsMutuallyExclusive("resource", "revision")
		}
		cmd.MarkFlagsMutuallyExclusive("terminate", "prune")
		return cmd
	})
}

func (s *syncer) run(ctx context.Context, name string) error {
	selectors := make([]selector, len(s.resources))
	for i, text := range s.resources {
		var err error
		if selectors[i], err = parseSelector(text); err != nil {
			return err
		}
	}
	// An unset variable in a script must not quietly sync the newest revision instead.
	if slices.Contains(s.revisions, "") {
		return usagef("--revision must not be empty")
	}
	o, err := s.target(ctx, name)
	switch {
	case err != nil:
		return err
	case o.release != nil && o.raw.GetDeletionTimestamp() != nil:
		return fmt.Errorf("%s is being deleted", o.ref)
	case s.terminate:
		return s.submit(ctx, o, meta.SyncRequest{Action: meta.ActionTerminate})
	case o.raw.GetDeletionTimestamp() != nil:
		return s.releaseDeletion(ctx, o)
	case len(s.revisions) > 0:
		return s.syncRevisions(ctx, o, fmt.Sprintf("Sync %s to %s?", o.ref, strings.Join(s.revisions, ",")), s.revisions)
	}
	if o, err = s.refreshed(ctx, o); err != nil {
		return err
	}

	request := meta.SyncRequest{Action: meta.ActionSync, Prune: s.prune}
	c, err := s.compare(ctx, o, preview.Applier.Render)
	if err == nil && c != nil {
		err = s.reviewDiff(o, c, selectors, &request)
	} else if err == nil {
		err = s.reviewStatus(o, selectors, &request)
	}
	if err != nil {
		return err
	}
	return s.decide(ctx, o, fmt.Sprintf("Sync %s to %s?", o.ref, request.Revision), request)
}

// refreshed goes on without a refresh for someone who may only approve.
func (s *syncer) refreshed(ctx context.Context, o *object) (*object, error) {
	ctx, cancel := s.withTimeout(ctx)
	defer cancel()
	fresh, err := s.refreshToRender(ctx, o, s.refreshing)
	if apierrors.IsForbidden(err) {
		s.progress("warning: you may not ask for a refresh, so this is the revision that the controller saw last")
		return o, nil
	}
	return fresh, err
}

// reviewDiff shows the local render's diff, and binds the request to it.
func (s *syncer) reviewDiff(o *object, c *preview.Comparison, selectors []selector, request *meta.SyncRequest) (err error) {
	request.Revision, request.Digest = c.Revision, c.Digest
	known := managedIDs(o)
	for _, item := range c.Items {
		known = append(known, item.ID)
	}
	if request.Resources, err = selectResources(selectors, known); err != nil {
		return err
	}
	if len(selectors) > 0 {
		c.Hooks = nil
		c.Items = slices.DeleteFunc(c.Items, func(item preview.Item) bool { return !slices.Contains(request.Resources, item.ID.Key()) })
	}
	if err := s.show(o, c); err != nil {
		return err
	}
	s.warnOfOtherDigest(o.delivery.Sync, c)
	return nil
}

// reviewStatus shows what the controller found, and binds the request to the controller's render.
func (s *syncer) reviewStatus(o *object, selectors []selector, request *meta.SyncRequest) (err error) {
	status := o.delivery.Sync
	if status == nil || status.Revision == "" || status.Digest == "" {
		return fmt.Errorf("%s has no render to approve: %s", o.ref, plain.Line(o.ready().Message))
	}
	request.Revision, request.Digest = status.Revision, status.Digest
	idOf := func(r meta.ResourceDifference) inventory.ID {
		return inventory.ID{Group: r.Group, Kind: r.Kind, Namespace: r.Namespace, Name: r.Name}
	}
	known := managedIDs(o)
	for _, r := range status.Resources {
		known = append(known, idOf(r))
	}
	if request.Resources, err = selectResources(selectors, known); err != nil {
		return err
	}
	rows := [][]string{{"DIFFERENCE", "OBJECT", "FIELDS", "MESSAGE"}}
	for _, r := range status.Resources {
		if !r.Healed && (len(selectors) == 0 || slices.Contains(request.Resources, idOf(r).Key())) {
			rows = append(rows, []string{string(r.Difference), idOf(r).String(), strings.Join(r.Fields, ","), r.Message})
		}
	}
	if o.release != nil && release.CurrentPlace(o.release) != release.WantedPlace(o.release) {
		s.progress("warning: the release moves, so it is uninstalled first, which deletes its objects")
	}
	s.progress("%s is %s at %s; its status lists up to twenty objects that differ", o.ref, status.Status, status.Revision)
	return printTable(s.stdout, rows)
}

// managedIDs returns the objects that the applier has, or is about to have.
func managedIDs(o *object) []inventory.ID {
	var keys []string
	for key := range inventory.FromStatus(o.delivery.Inventory) {
		keys = append(keys, key)
	}
	if claims := o.delivery.Claims; claims != nil {
		keys = append(keys, claims.Added...)
	}
	var ids []inventory.ID
	for _, key := range keys {
		if parsed, err := inventory.Parse(key); err == nil {
			ids = append(ids, parsed[0])
		}
	}
	return ids
}

// releaseDeletion lets a deletion that a guard holds go on.
func (s *syncer) releaseDeletion(ctx context.Context, o *object) error {
	if o.application != nil && len(s.resources)+len(s.revisions) > 0 {
		return fmt.Errorf("%s is being deleted, so neither --resource nor --revision can be asked of it", o.ref)
	} else if o.application == nil && (!s.prune || len(s.resources) > 0) {
		return fmt.Errorf("%s is being deleted, so only --prune, for all of its objects, or --terminate can be asked of it", o.ref)
	}
	rows := [][]string{{"REMAINING"}}
	if o.delivery.Inventory != nil {
		for _, entry := range o.delivery.Inventory.Entries {
			rows = append(rows, []string{readableID(entry.ID)})
		}
	}
	if err := printTable(s.stdout, rows); err != nil {
		return err
	}
	state := o.ready().Message
	if pending := o.condition(meta.PrunePendingCondition); pending != nil {
		state = pending.Message
	}
	s.progress("%s is being deleted: %s", o.ref, state)
	return s.decide(ctx, o, fmt.Sprintf("Delete the remaining objects of %s?", o.ref), meta.SyncRequest{Action: meta.ActionSync, Prune: s.prune})
}

package detail

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"connectrpc.com/connect"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/winchcd/winch/apis/meta"
	pb "github.com/winchcd/winch/dashboard/api/v1"
	"github.com/winchcd/winch/dashboard/internal/view"
	"github.com/winchcd/winch/internal/delivery"
	"github.com/winchcd/winch/internal/inspect"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/preview"
)

// mostDiffLines bounds a response. The objects past it are listed without their lines.
const mostDiffLines = 100_000

// Diff renders and compares.
func (r *Reader) Diff(ctx context.Context, subject Subject, request *pb.GetDiffRequest) (*pb.GetDiffResponse, error) {
	s, err := r.open(ctx, subject)
	if err != nil {
		return nil, failure(err)
	}
	past, err := s.rollbackTarget(request.GetRollbackTo())
	if err != nil {
		return nil, err
	}
	c, warnings, err := s.compare(ctx, past, request.GetPrune())
	if err != nil {
		return nil, failure(err)
	}
	// With the application's own account, a refusal is one that the sync would meet too.
	if at := slices.IndexFunc(c.Items, func(item preview.Item) bool { return item.Forbidden }); at >= 0 && !s.lent {
		return nil, refusal(connect.CodePermissionDenied, "a diff takes the verb inspect on the application, or the rights to apply it: %s", c.Items[at].Problem)
	}
	response := &pb.GetDiffResponse{
		Revision: c.Revision, Digest: c.Digest, Generation: s.raw.GetGeneration(), Warnings: append(warnings, s.caveats(c, past)...),
	}
	if response.Differences = s.differencesIn(c, past == nil); shorten(response.Differences) {
		response.Warnings = append(response.Warnings, "The diff is too long to show whole: `winch diff` prints all of it")
	}
	for _, step := range c.Steps {
		shown := &pb.Step{Phase: string(step.Phase), Wave: step.Wave, Objects: int32(step.Objects)}
		for _, hook := range step.Hooks {
			shown.Hooks = append(shown.Hooks, view.Ref(inspect.Ref(hook)))
		}
		response.Steps = append(response.Steps, shown)
	}
	return response, nil
}

// rollbackTarget returns nil for 0.
func (s *scope) rollbackTarget(id int64) (*meta.SyncRecord, error) {
	syncs := s.app.Delivery.Syncs
	switch at := slices.IndexFunc(syncs, func(sync meta.SyncRecord) bool { return sync.ID == id }); {
	case id == 0:
		return nil, nil
	case at < 0 && s.app.History().Inherited(id) != nil:
		return nil, refusal(connect.CodeFailedPrecondition, "rollback_to: only the revision of sync %d is known, and not what it rendered", id)
	case at < 0:
		return nil, refusal(connect.CodeNotFound, "rollback_to: %s has no sync %d", s.app.Ref, id)
	case s.app.Release != nil && (syncs[at].Result != meta.ResultSucceeded || syncs[at].Release == 0):
		return nil, refusal(connect.CodeFailedPrecondition, "rollback_to: sync %d left no good Helm revision to return to", id)
	default:
		return &syncs[at], nil
	}
}

func (s *scope) compare(ctx context.Context, past *meta.SyncRecord, prune bool) (c *preview.Comparison, warnings []string, err error) {
	if err := cmp.Or(s.unreachable, s.permitRender(ctx)); err != nil {
		return nil, nil, err
	}
	ctx, done, err := s.takeTurn(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer done()
	opened, err := s.newSession(ctx, false)
	if err != nil {
		return nil, nil, err
	}
	defer opened.Close()
	var rendered *preview.Render
	if past != nil {
		rendered, err = opened.RenderRollback(ctx, *past)
	} else {
		rendered, err = opened.Render(ctx)
	}
	if err == nil {
		c, err = opened.Compare(ctx, rendered, prune)
	}
	// What was cut short may have left prunes out.
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return c, opened.warnings, err
}

// differencesIn takes who drifted an object from status, which remembers, and otherwise from managedFields.
func (s *scope) differencesIn(c *preview.Comparison, newest bool) (all []*pb.Difference) {
	recorded, public := s.differences(), inventory.FromStatus(s.app.Delivery.Inventory).With(s.coming())
	for _, item := range c.Items {
		id := item.Masked
		// A name that status has is no secret, and a sync takes it only as it is.
		if _, listed := public[item.ID.Key()]; listed {
			id = item.ID
		}
		d := &pb.Difference{
			Id: id.Key(), Ref: view.Ref(inspect.Ref(id)), Kind: string(item.Kind), Manager: tidy(item.Manager), Time: view.Time(&metav1.Time{Time: item.Time}),
			Message: tidy(item.Note), Problem: tidy(item.Problem), Lines: tidyLines(inspect.Ref(id), item.Lines),
		}
		for _, pointer := range item.Fields {
			d.Fields = append(d.Fields, tidy(pointer))
		}
		// Helm's note on a prune says how it goes, and the others' why it does not.
		prunes := item.Kind == meta.DifferencePrune
		d.Kept = prunes && item.Note != "" && s.app.Release == nil
		if said, found := recorded[item.ID.Key()]; found && newest && delivery.IsDrift(said) && !prunes {
			d.Kind, d.Manager, d.Time = string(said.Difference), cmp.Or(said.Manager, d.Manager), cmp.Or(view.Time(said.Time), d.Time)
		}
		all = append(all, d)
	}
	return all
}

// shorten drops the lines that there is no room for, and reports whether there were any.
func shorten(differences []*pb.Difference) (shortened bool) {
	room := mostDiffLines
	for _, d := range differences {
		if len(d.Lines) <= room {
			room -= len(d.Lines)
			continue
		}
		left := fmt.Sprintf("its %d lines are left out", len(d.Lines))
		if d.Message != "" {
			left = d.Message + "; " + left
		}
		d.Message, d.Lines, shortened = left, nil, true
	}
	return shortened
}

// caveats returns what a person should know before approving a comparison.
func (s *scope) caveats(c *preview.Comparison, past *meta.SyncRecord) (warnings []string) {
	status := cmp.Or(s.app.Delivery.Sync, &meta.SyncStatus{})
	note := func(applies bool, warning string) {
		if applies {
			warnings = append(warnings, warning)
		}
	}
	note(s.project.unread, "The limits of its project are not taken into account: you may not read it")
	note(s.app.Suspended && s.app.Application != nil && past == nil, "It is suspended, so this may not be the newest revision")
	note(past == nil && status.Digest != "" && status.Revision == c.Revision && status.Digest != c.Digest,
		"The controller rendered this revision differently, so it may refuse to sync what is shown: something that it reads has just changed, or it has other settings")
	note(past != nil && c.Digest != "" && c.Digest != past.Digest, "This revision no longer renders as it did: a rollback uses today's spec and variables")
	note(past != nil && s.app.Release != nil, "The revision's rollback hooks, if it has any, run too and are not listed")
	note(c.Revises && len(c.Items) == 0, "No object differs, but a Helm revision is due all the same, and runs the chart's hooks")
	note(c.Empty && len(c.Items) > 0, "The render is empty: deleting everything takes allowEmpty, or a sync with prune")
	return warnings
}

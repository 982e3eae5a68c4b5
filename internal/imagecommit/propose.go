package imagecommit

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	imagev1 "github.com/winchcd/winch/apis/image/v1"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/bounds"
	"github.com/winchcd/winch/internal/git"
	"github.com/winchcd/winch/internal/imageupdate"
	"github.com/winchcd/winch/internal/lifecycle"
)

// Look is what one listing says of a repository.
type Look struct {
	Checkout git.Target
	// Tip is the push branch's commit, or empty if there is no such branch.
	Tip string

	settings *Settings
	remote   *git.Remote
	limits   bounds.Source
	opened   []*git.Snapshot
}

// Look lists the remote's refs. The caller must Close the result.
func (s *Settings) Look(ctx context.Context, remote *git.Remote, limits bounds.Source) (*Look, error) {
	l := &Look{settings: s, remote: remote, limits: limits}
	var err error
	if l.Checkout, err = remote.Resolve(ctx, s.Checkout); err == nil {
		l.Tip, err = remote.Tip(ctx, s.PushBranch)
	}
	return l, l.fault(err)
}

// Close frees what was fetched.
func (l *Look) Close() {
	for _, snapshot := range l.opened {
		snapshot.Close()
	}
}

// Proposal is what a run would do.
type Proposal struct {
	// Base is the commit to build on, and Update what changes in it, which may be nothing.
	Base   *git.Snapshot
	Update *imageupdate.Update
	// Whole is what the checkout lacks. It is set if the branch is rebuilt.
	Whole *imageupdate.Update
	// Needless means that the checkout surely lacks nothing, and that the push branch holds nobody else's work.
	Needless bool

	files []git.File
}

// Review is what is known of the push branch's latest pull request.
type Review struct {
	Open bool
	// Merged is the commit that it merged, perhaps squashed, or is empty.
	Merged string
}

// Propose fetches and examines the files.
func (l *Look) Propose(ctx context.Context, policies imageupdate.Policies, review Review) (*Proposal, error) {
	s := l.settings
	if s.Separate() && l.Tip != "" && !s.rebuilds {
		return l.examineTip(ctx, policies)
	}
	fresh, err := l.examine(ctx, l.Checkout, policies)
	if err != nil {
		return nil, err
	}
	fresh.Whole, fresh.Needless = fresh.Update, len(fresh.Update.Files) == 0
	if !s.Separate() || l.Tip == "" || l.Tip == review.Merged || l.Tip == fresh.Base.Commit() {
		return fresh, nil
	}
	return l.rebuildOrExtend(ctx, fresh, policies, review.Open)
}

// rebuildOrExtend decides what becomes of a push branch that exists.
func (l *Look) rebuildOrExtend(ctx context.Context, fresh *Proposal, policies imageupdate.Policies, awaitsMerge bool) (*Proposal, error) {
	// A branch from before spec.update.path was changed may not have that folder, and can still be replaced.
	onTop, unplanned := l.examineTip(ctx, policies)
	if onTop == nil {
		return nil, unplanned
	}
	onTop.Whole = fresh.Whole
	current, err := l.isCurrent(fresh, onTop)
	if err != nil {
		return nil, err
	}
	current = current && unplanned == nil
	if current && !fresh.Needless && awaitsMerge {
		return onTop, nil
	}
	// Two branches are replaced only once they are merged: a current one, whose update may then have been reverted, and
	// one that another pushed last, or two automations with one address would replace each other's work for ever.
	own := l.Tip == l.settings.automation.Status.LastPushCommit && (!current || fresh.Needless)
	if free, err := l.isFree(ctx, fresh.Base, onTop.Base, own); err != nil || !free {
		return onTop, cmp.Or(err, unplanned)
	}
	// Unless the branch goes against a policy, it may be waiting for one that is absent or has not chosen.
	if contradicts := len(onTop.Update.Files) > 0; !current && !contradicts && (policies.Undecided || len(fresh.Whole.Problems) > 0) {
		fresh.Needless = false
	}
	return fresh, nil
}

// isCurrent reports whether the branch's marked files are as a rebuild would leave them.
func (l *Look) isCurrent(fresh, onTop *Proposal) (bool, error) {
	dir, automation := l.settings.Dir, l.settings.automation
	// Other automations commit to other folders, which matter only if this one may have written there before an edit.
	if automation.Status.ObservedGeneration != automation.Generation {
		dir = "."
	}
	wanted, wantedErr := fresh.Whole.Digest(fresh.files, dir)
	held, err := new(imageupdate.Update).Digest(onTop.files, dir)
	return wanted == held, cmp.Or(wantedErr, err)
}

// isFree reports whether the checkout has every commit of the push branch. With exceptOwn, it need not have the automation's.
func (l *Look) isFree(ctx context.Context, checkout, tip *git.Snapshot, exceptOwn bool) (free bool, err error) {
	start := tip.Commit()
	if exceptOwn {
		start, err = l.remote.Beneath(ctx, tip, l.settings.automation.Spec.Git.Commit.Author.Email, l.limits)
	}
	if err == nil {
		free, err = l.remote.Contains(ctx, checkout.Commit(), start, l.limits)
	}
	if errors.Is(err, git.ErrTooLarge) || errors.Is(err, git.ErrTooManyFiles) {
		return false, nil
	}
	return free, l.fault(err)
}

func (l *Look) examineTip(ctx context.Context, policies imageupdate.Policies) (*Proposal, error) {
	target, err := l.remote.Resolve(ctx, git.Ref{Branch: l.settings.PushBranch})
	if err != nil {
		return nil, l.fault(err)
	}
	return l.examine(ctx, target, policies)
}

// examine returns a proposal to change nothing beside its error, if it could fetch the files and not plan on them.
func (l *Look) examine(ctx context.Context, target git.Target, policies imageupdate.Policies) (*Proposal, error) {
	snapshot, err := l.remote.Fetch(ctx, target, l.limits)
	if err != nil {
		return nil, l.fault(err)
	}
	l.opened = append(l.opened, snapshot)
	p := &Proposal{Base: snapshot, Update: new(imageupdate.Update)}
	if p.files, err = snapshot.Files(ctx, git.Selection{}); err != nil {
		return nil, l.fault(err)
	}
	update, err := imageupdate.Plan(ctx, p.files, l.settings.Dir, policies)
	if err != nil {
		return p, lifecycle.Fail(imagev1.UpdateFailedReason, fmt.Errorf("%s: %w", snapshot.Revision(), err))
	}
	p.Update = update
	return p, nil
}

// Message renders the commit message. Unless it uses a removed field, a failure is retried, since it may depend on what changed.
func (s *Settings) Message(ctx context.Context, update *imageupdate.Update) (string, error) {
	message, err := s.Template.Message(ctx, client.ObjectKeyFromObject(s.automation), s.automation.Spec.Git.Commit.MessageTemplateValues, update)
	if err == nil || errors.Is(err, imageupdate.ErrRemovedField) {
		return message, templateFault(err)
	}
	return "", lifecycle.Fail(imagev1.InvalidTemplateReason, fmt.Errorf("spec.git.commit.messageTemplate: %w", err))
}

// fault keeps nil.
func (l *Look) fault(err error) error {
	if err == nil {
		return nil
	}
	return lifecycle.FailOrRetry(sourcev1.GitOperationFailedReason, git.NameLimit(err, l.limits))
}

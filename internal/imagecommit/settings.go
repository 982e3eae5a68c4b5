// Package imagecommit works out the commit that an ImageUpdateAutomation would make, for its controller and for the CLI.
package imagecommit

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	imagev1 "github.com/winchcd/winch/apis/image/v1"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/connect"
	"github.com/winchcd/winch/internal/git"
	"github.com/winchcd/winch/internal/imageupdate"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/tarball"
)

const branchPrefix = "refs/heads/"

// Settings are an automation's spec, checked.
type Settings struct {
	Checkout git.Ref
	// CheckoutBranch is empty if a tag or a commit is checked out.
	CheckoutBranch string
	PushBranch     string
	// Refspec is nil without a second push.
	Refspec *git.Refspec
	Options []string
	// Dir is clean and relative.
	Dir      string
	Template *imageupdate.Template

	automation *imagev1.ImageUpdateAutomation
	rebuilds   bool
}

// Rebuild keeps a separate push branch at one commit on top of the checkout, for as long as it is the automation's
// alone. A branch that the checkout names beside a commit or a tag is never replaced.
func (s *Settings) Rebuild() {
	s.rebuilds = s.PushBranch != cmp.Or(s.CheckoutBranch, s.Checkout.Branch)
}

// Separate reports whether commits go to another branch than the checked-out one.
func (s *Settings) Separate() bool { return s.PushBranch != s.CheckoutBranch }

// Read's errors are stalls.
func Read(automation *imagev1.ImageUpdateAutomation, repo *sourcev1.GitRepository) (*Settings, error) {
	s, spec := &Settings{automation: automation}, automation.Spec.Git
	if spec == nil {
		return nil, invalid(errors.New("spec.git is needed, with at least commit.author.email"))
	}
	ref := repo.Spec.Reference
	if spec.Checkout != nil {
		ref = &spec.Checkout.Reference
	} else if repo.Spec.Revision != "" {
		return nil, invalid(errors.New("spec.git.checkout is needed, because the GitRepository has spec.revision and no spec.ref"))
	}
	s.Checkout = connect.GitRef(ref)
	s.CheckoutBranch = s.Checkout.FollowedBranch()
	if err := s.Checkout.Validate(); err != nil {
		return nil, invalid(fmt.Errorf("the ref to check out: %w", err))
	}
	err := s.readPush(cmp.Or(spec.Push, new(imagev1.PushSpec)))
	if err != nil {
		return nil, invalid(err)
	}
	if s.Dir, err = tarball.CleanPath(cmp.Or(automation.Spec.Update, new(imagev1.UpdateSpec)).Path); err != nil {
		return nil, invalid(fmt.Errorf("spec.update.path: %w", err))
	}
	if err := git.CheckPerson(spec.Commit.Author.Name, spec.Commit.Author.Email); err != nil {
		return nil, invalid(fmt.Errorf("spec.git.commit.author: %w", err))
	}
	s.Template, err = imageupdate.CompileTemplate(spec.Commit.MessageTemplate)
	return s, templateFault(err)
}

func (s *Settings) readPush(push *imagev1.PushSpec) error {
	s.PushBranch = push.Branch
	// The default branch is checked out, but pushing to it must be asked for.
	if s.PushBranch == "" && s.Checkout != (git.Ref{}) {
		s.PushBranch = cmp.Or(s.CheckoutBranch, s.Checkout.Branch)
	}
	if s.PushBranch == "" {
		return errors.New("spec.git.push.branch is needed, because the ref to check out names no branch")
	}
	if err := git.CheckRefName(branchPrefix + s.PushBranch); err != nil {
		return fmt.Errorf("the branch to push to: %w", err)
	}
	if request := push.PullRequest; request != nil {
		if !s.Separate() || s.CheckoutBranch == "" {
			return errors.New("spec.git.push.pullRequest needs a branch to check out, and another in spec.git.push.branch")
		}
		if request.Address != "" && request.SecretRef == nil {
			return errors.New("spec.git.push.pullRequest.address needs a secretRef: the GitRepository's credentials go only to its own host")
		}
		s.Rebuild()
	}
	for _, name := range slices.Sorted(maps.Keys(push.Options)) {
		option := name
		if value := push.Options[name]; value != "" {
			option += "=" + value
		}
		if strings.ContainsAny(option, "\n\x00") {
			return fmt.Errorf("spec.git.push.options: %q must be on one line", name)
		}
		s.Options = append(s.Options, option)
	}
	return s.readRefspec(push.Refspec)
}

func (s *Settings) readRefspec(text string) error {
	if text == "" {
		return nil
	}
	refspec, err := git.ParseRefspec(text)
	switch {
	case err != nil:
	case !slices.Contains([]string{"HEAD", s.PushBranch, branchPrefix + s.PushBranch}, refspec.Source):
		err = fmt.Errorf("its left side must be HEAD or %s%s, which is where the commit is", branchPrefix, s.PushBranch)
	case refspec.Force && refspec.Ref == branchPrefix+cmp.Or(s.CheckoutBranch, s.Checkout.Branch):
		err = errors.New("the checked-out branch is never forced: remove the +")
	}
	if err != nil {
		return fmt.Errorf("spec.git.push.refspec: %w", err)
	}
	s.Refspec = &refspec
	return nil
}

func invalid(err error) error { return lifecycle.Stall(imagev1.InvalidSourceConfigurationReason, err) }

// templateFault keeps nil.
func templateFault(err error) error {
	if err == nil {
		return nil
	}
	reason := imagev1.InvalidTemplateReason
	if errors.Is(err, imageupdate.ErrRemovedField) {
		reason = imagev1.RemovedTemplateFieldReason
	}
	return lifecycle.Stall(reason, fmt.Errorf("spec.git.commit.messageTemplate: %w", err))
}

package gitrepository

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/connect"
	"github.com/winchcd/winch/internal/git"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/tree"
	"github.com/winchcd/winch/source-controller/internal/source"
)

// settings is a spec, parsed.
type settings struct {
	url       git.URL
	ref       git.Ref
	selection git.Selection
	// copies has one entry for each of spec.include.
	copies []copyPaths
}

type copyPaths struct{ from, to string }

// readSpec parses a spec. Its errors stall, since only an edit can mend them.
func readSpec(spec *sourcev1.GitRepositorySpec) (s settings, err error) {
	if s.url, err = connect.GitURL(spec); err != nil {
		return s, err
	}
	if err := checkCombinations(spec); err != nil {
		return s, source.FetchStall(sourcev1.GitOperationFailedReason, err)
	}
	s.ref = connect.SelectedRef(spec)
	if err := s.ref.Validate(); err != nil {
		return s, source.FetchStall(sourcev1.GitOperationFailedReason, fmt.Errorf("spec.ref: %w", err))
	}
	if mode := verificationMode(spec.Verification); checksTag(mode) && !s.ref.SelectsTag() {
		return s, source.VerificationFault(lifecycle.Stall(sourcev1.InvalidVerificationModeReason,
			fmt.Errorf("spec.verify.mode %s needs a spec.ref that selects a tag", mode)))
	}
	if s.selection, err = readSelection(spec); err != nil {
		return s, source.FetchStall(sourcev1.GitOperationFailedReason, err)
	}
	for i, include := range spec.Include {
		from, fromErr := tree.CleanPath(include.FromPath)
		to, toErr := tree.CleanPath(cmp.Or(include.ToPath, include.Repository.Name))
		if err := cmp.Or(fromErr, toErr); err != nil {
			return s, includeFault(lifecycle.Stall(meta.FailedReason, fmt.Errorf("spec.include[%d]: %w", i, err)))
		}
		s.copies = append(s.copies, copyPaths{from, to})
	}
	return s, nil
}

func checkCombinations(spec *sourcev1.GitRepositorySpec) error {
	switch {
	case spec.Revision != "" && spec.Reference != nil:
		return errors.New("spec.revision cannot be combined with spec.ref")
	case spec.TagPrefix != "" && spec.Revision == "":
		return errors.New("spec.tagPrefix needs spec.revision")
	case spec.KeepAllFiles && spec.Ignore != nil:
		return errors.New("spec.keepAllFiles cannot be combined with spec.ignore")
	case spec.ResolveSymlinks && len(spec.SparseCheckout) > 0:
		return errors.New("spec.resolveSymlinks cannot be combined with spec.sparseCheckout")
	}
	return nil
}

func readSelection(spec *sourcev1.GitRepositorySpec) (git.Selection, error) {
	selection := git.Selection{Submodules: spec.RecurseSubmodules, Links: spec.ResolveSymlinks}
	for _, directory := range spec.SparseCheckout {
		clean, err := tree.CleanPath(directory)
		if err != nil {
			return selection, fmt.Errorf("spec.sparseCheckout: %w", err)
		}
		selection.Directories = append(selection.Directories, clean)
	}
	if slices.Contains(selection.Directories, ".") {
		selection.Directories = nil
	}
	return selection, nil
}

package imagecommit

import (
	"strings"
	"testing"

	imagev1 "github.com/winchcd/winch/apis/image/v1"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
)

func TestOnlyABranchThatIsNotCheckedOutIsRebuilt(t *testing.T) {
	for ref, want := range map[sourcev1.GitReference]bool{
		{Branch: "main"}: true, {Tag: "v1"}: true, {Name: "refs/heads/main", Branch: "updates"}: true,
		{Branch: "updates"}: false, {Name: "refs/heads/updates"}: false, {Tag: "v1", Branch: "updates"}: false,
	} {
		spec := &imagev1.GitSpec{Commit: imagev1.CommitSpec{Author: imagev1.Author{Email: "bot@winch.example"}}, Push: &imagev1.PushSpec{Branch: "updates"}}
		settings, err := Read(
			&imagev1.ImageUpdateAutomation{Spec: imagev1.ImageUpdateAutomationSpec{Git: spec}},
			&sourcev1.GitRepository{Spec: sourcev1.GitRepositorySpec{Reference: &ref}})
		if err != nil {
			t.Fatal(err)
		}
		if settings.Rebuild(); settings.rebuilds != want {
			t.Errorf("%+v: rebuilt is %t", ref, !want)
		}
	}
}

func TestARevisionIsNotTakenForTheDefaultBranch(t *testing.T) {
	spec := &imagev1.GitSpec{Commit: imagev1.CommitSpec{Author: imagev1.Author{Email: "bot@winch.example"}}, Push: &imagev1.PushSpec{Branch: "main"}}
	_, err := Read(
		&imagev1.ImageUpdateAutomation{Spec: imagev1.ImageUpdateAutomationSpec{Git: spec}},
		&sourcev1.GitRepository{Spec: sourcev1.GitRepositorySpec{Revision: "main"}})
	if err == nil || !strings.Contains(err.Error(), "spec.git.checkout is needed") {
		t.Errorf("got %v", err)
	}
}

package delivery

import (
	"testing"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/inventory"
)

func TestAStaleChildIsDoomedOnlyIfItsParentMayDeleteIt(t *testing.T) {
	child := inventory.ID{Group: "argoproj.io", Kind: "Application", Namespace: "argocd", Name: "child"}
	root := child
	root.Name = "root"
	for parent, want := range map[inventory.ID]bool{root: true, {}: false} {
		n := Neighbour{ID: child, Parent: parent, Status: &meta.Delivery{}}
		if got := (Neighbours{n}).doomed(n, inventory.Set{child.Key(): "v1alpha1"}); got != want {
			t.Errorf("with the parent %q, doomed is %t", parent, got)
		}
	}
}

package apply_test

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/winchcd/winch/internal/apply"
	"github.com/winchcd/winch/internal/inventory"
)

const ownNamespace = "{apiVersion: v1, kind: Namespace, metadata: {name: '@ns@'}}"

func TestNamespaceStaysWithAnObjectSparedDuringThePrune(t *testing.T) {
	f := newFixture(t, "")
	f.sync(ownNamespace, configMap("data", "", ""), configMap("other", "", ""))
	// Keep is asked between an object's read and its deletion.
	deleted := f.prune(apply.PruneRequest{Keep: func(id inventory.ID, _ *unstructured.Unstructured) string {
		if id.Name == "data" {
			f.Patch("ConfigMap", "data", "kubectl-annotate", "metadata: {"+withOptions("Prune=false")+"}")
		}
		return ""
	}})
	f.Equal("what was deleted", deleted, "ConfigMap/other deleted")
	f.Exists("Namespace", f.NS)
}

func TestNamespaceIsGivenUpWithASparedObjectThoughASiblingIsHeld(t *testing.T) {
	f := newFixture(t, "")
	f.sync(ownNamespace, configMap("data", "", ""), configMap("held", "", ""))
	f.sync()
	report, err := f.applier.Prune(f.Context(), apply.PruneRequest{Stale: f.known, Keep: func(id inventory.ID, _ *unstructured.Unstructured) string {
		if id.Name == "data" {
			f.Patch("ConfigMap", "data", "kubectl-annotate", "metadata: {"+withOptions("Prune=false")+"}")
		}
		return map[string]string{"held": "it is awaited"}[id.Name]
	}})
	f.Must(err)
	f.Equal("what a later prune may delete", report.Remaining.IDs(), []inventory.ID{{Kind: "ConfigMap", Namespace: f.NS, Name: "held"}})
}

func TestPreviewLeavesOutANamespaceThatStaysWithASparedObject(t *testing.T) {
	f := newFixture(t, "")
	f.sync(ownNamespace, configMap("data", withOptions("Prune=false"), ""), configMap("other", "", ""))
	differences, err := f.applier.Preview(f.Context(), apply.PreviewRequest{Inventory: f.known, Prune: true, Detail: true})
	f.Must(err)
	var shown []string
	for _, d := range differences {
		shown = append(shown, fmt.Sprint(d.ID.Name, " ", d.Kind))
	}
	f.Equal("the preview", shown, []string{"other Prune"})
	f.Equal("what was deleted", f.prune(apply.PruneRequest{}), "ConfigMap/other deleted")
}

func TestNamespaceIsGivenUpWithASparedObjectThoughAnotherIsStillRendered(t *testing.T) {
	f := newFixture(t, "")
	f.sync(ownNamespace, configMap("data", withOptions("Prune=false"), ""), configMap("other", "", ""))
	f.sync(configMap("other", "", ""))
	stale := f.known.Without(inventory.Set{inventory.ID{Kind: "ConfigMap", Namespace: f.NS, Name: "other"}.Key(): ""})
	f.Equal("the stale objects", len(stale), 2)
	report, err := f.applier.Prune(f.Context(), apply.PruneRequest{Stale: stale})
	f.Must(err)
	f.Equal("how many a later prune may delete", len(report.Remaining), 0)
	f.Equal("how many were deleted", len(report.Changes), 0)
}

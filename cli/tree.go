package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/winchcd/winch/internal/inspect"
)

func (a *app) treeCommand() *cobra.Command {
	tree := group("tree", "Show what an object has applied, through nested ones", `  winch tree kustomization flux-system --compact
  winch tree helmrelease my-app -n apps
  winch tree application my-app
  winch tree artifact generator my-app`)
	addKinds(tree, append(slices.Clone(appliers), applicationSetKind, generatorKind), func(k *kind) *cobra.Command {
		q, compact := &inquiry{app: a}, false
		cmd := &cobra.Command{
			Use:     "NAME",
			Short:   "Show the objects of one " + k.name + ", with their state",
			Example: fmt.Sprintf("  winch tree %[1]s my-app\n  winch tree %[1]s my-app -o json", k.spelling()),
			Args:    names(1),
			RunE: a.timed(func(ctx context.Context, args []string) error {
				return q.tree(ctx, a.ref(k, args[0]).inspected(), compact)
			}),
		}
		q.bindOutput(cmd)
		if k != generatorKind {
			cmd.Flags().BoolVar(&compact, "compact", false, "List only objects of Winch's own kinds")
		}
		return cmd
	})
	return tree
}

func (q *inquiry) tree(ctx context.Context, subject inspect.Ref, compact bool) error {
	inspector, err := q.inspector()
	if err != nil {
		return err
	}
	root, err := inspector.Tree(ctx, subject, compact)
	if err != nil {
		return q.unanswered(ctx, subject, err)
	}
	if q.output != "" {
		return q.printDocument(q.output, root)
	}
	q.printBranch(root, "", "")
	return nil
}

// printBranch puts lead before the node's own line, and indent before those below it.
func (q *inquiry) printBranch(n *inspect.Node, lead, indent string) {
	line := n.Resource.String()
	if state := treeNodeState(n); state != "" {
		line += " (" + state + ")"
	}
	q.printLine(lead, line)
	for i, child := range n.Children {
		if i < len(n.Children)-1 {
			q.printBranch(child, indent+"├── ", indent+"│   ")
		} else {
			q.printBranch(child, indent+"└── ", indent+"    ")
		}
	}
}

func treeNodeState(n *inspect.Node) string {
	var words []string
	add := func(applies bool, word string) {
		if applies && word != "" && !slices.Contains(words, word) {
			words = append(words, word)
		}
	}
	add(true, string(n.Gap))
	add(n.Deleting, "Terminating")
	add(n.Suspended, "Suspended")
	add(n.Ready == metav1.ConditionTrue, "Ready")
	add(n.Ready == metav1.ConditionFalse, "not Ready")
	add(n.Ready == metav1.ConditionUnknown, "Ready unknown")
	add(true, joinPresent(": ", strings.Replace(string(n.Sync), "Unknown", "sync unknown", 1), string(n.Difference)))
	add(true, strings.Replace(string(n.Health), "Unknown", "health unknown", 1))
	add(n.ArgoCD, "run by Argo CD")
	add(n.AppliesRemotely, "applies to a remote cluster")
	add(n.Remote, "remote")
	add(n.Repeated, "see above")
	add(n.InventoryGap != "", "its objects are not known: "+n.Error)
	add(n.Gap == inspect.Unreadable, n.Error)
	return strings.Join(words, ", ")
}

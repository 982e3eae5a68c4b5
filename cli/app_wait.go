package main

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/cli/internal/plain"
)

func (a *app) appWaitCommand() *cobra.Command {
	w := &waiter{app: a}
	cmd := &cobra.Command{
		Use: "wait (NAME... | -l SELECTOR | --all)", Short: "Wait until Applications are synced, healthy and done syncing, or gone",
		Example: "  winch app wait shop billing\n  winch app wait -l team=shop --health --timeout 10m\n  winch app wait my-app --delete",
		Args:    w.checkNames,
		RunE: a.timed(func(ctx context.Context, args []string) error {
			if w.goal == (waitGoal{}) {
				w.goal = waitGoal{synced: true, healthy: true, idle: true}
			}
			return w.wait(ctx, []*kind{applicationKind}, w.refs(applicationKind, args))
		}),
	}
	flags := cmd.Flags()
	flags.BoolVar(&w.goal.synced, "sync", false, "Wait until it is Synced")
	flags.BoolVar(&w.goal.healthy, "health", false, "Wait until it is Healthy")
	flags.BoolVar(&w.goal.idle, "operation", false, "Wait until no sync is running or asked for. Given alone, it fails if the last one did")
	flags.BoolVar(&w.goal.deleted, "delete", false, "Wait until it is gone")
	flags.BoolVar(&w.all, "all", false, "Take every Application in the namespace")
	flags.VarP(&w.labels, "selector", "l", "Take the Applications with these labels, such as team=shop")
	flags.BoolVarP(&w.allNamespaces, "all-namespaces", "A", false, "With --all or --selector, take every namespace")
	for _, other := range []string{"sync", "health", "operation"} {
		cmd.MarkFlagsMutuallyExclusive("delete", other)
	}
	return cmd
}

// pendingWork says what an Application has been asked and has not finished, or returns "".
func pendingWork(o *object) string {
	var asked meta.SyncRequest
	_ = json.Unmarshal([]byte(o.raw.GetAnnotations()[meta.SyncRequestAnnotation]), &asked) // A malformed request is refused, and starts nothing.
	state, answered := o.application.Status.OperationState, o.delivery.LastSyncRequest
	switch {
	case isRunning(state):
		return joinPresent(": ", "a sync is "+strings.ToLower(string(state.Phase)), state.Message)
	case o.application.Operation != nil, asked.ID != "" && (answered == nil || answered.ID != asked.ID):
		return "a sync is asked for"
	}
	return ""
}

// applicationObstacle is obstacle for the goals that only an Application has. It fails if the end of a sync is all that was awaited, and that failed.
func (g *waitGoal) applicationObstacle(o *object) (string, error) {
	state := o.application.Status.OperationState
	switch pending := pendingWork(o); {
	case o.raw.GetAnnotations()[argov1.RefreshAnnotation] != "":
		return "a refresh is asked for", nil
	case g.idle && pending != "":
		return pending, nil
	case *g == waitGoal{idle: true} && state != nil && state.Phase != argov1.OperationSucceeded:
		return "", fmt.Errorf("%s: its last sync ended as %s: %s", o.ref, state.Phase, plain.Line(state.Message))
	}
	return "", nil
}

// vouchesUnready reports whether an Application's sync and health can be taken at their word although it is not Ready.
func vouchesUnready(o *object, ready metav1.Condition) bool {
	if o.isArgoCDs() {
		return !slices.ContainsFunc(o.application.Status.Conditions, func(c argov1.Condition) bool { return strings.HasSuffix(c.Type, "Error") })
	}
	gate := o.condition(meta.SyncPendingCondition)
	return gate != nil && ready.Status == metav1.ConditionFalse && ready.Reason == gate.Reason
}

// runsRevision reports whether one of an Application's sources is synced at a revision, or a commit that starts so.
func runsRevision(application *argov1.Application, wanted string) bool {
	sync := application.Status.Sync
	return sync.Status == string(meta.Synced) && slices.ContainsFunc(append([]string{sync.Revision}, sync.Revisions...), func(revision string) bool {
		return isRevision(revision, wanted) || fullCommit.MatchString(revision) && isRevision("sha1:"+revision, wanted)
	})
}

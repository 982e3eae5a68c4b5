package main

import (
	"fmt"
	"strings"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/inspect"
)

func nextStepFor(cause inspect.Cause) string {
	switch cause.Reason {
	case string(inspect.Forbidden):
		return "ask for that right, or ask someone who has it: the cause may lie there"
	case string(inspect.Unreadable):
		return "try again: the cause may lie there"
	case string(inspect.Missing):
		return "create it, or correct what names it"
	case inspect.ReasonDependencyCycle:
		return "remove one of the dependsOn entries"
	case inspect.ReasonFinalizer:
		return "check the controller that each finalizer belongs to"
	case inspect.ReasonArgoCD:
		return "ask Argo CD, which runs it until `winch migrate argocd` takes it over"
	case argov1.ClusterUnreachableReason:
		return "check that the cluster runs, and the credentials in its Secret: `winch cluster list` names that"
	case inspect.ReasonNotReconciled, inspect.ReasonControllerDown:
		return "`winch check` shows whether the controllers run"
	}
	if k := kindOfInspected(cause.Object); k != nil {
		return nextWinchStep(ref{k, cause.Object.Namespace, cause.Object.Name}, cause.Reason)
	}
	where := cause.Object.Name
	if cause.Object.Namespace != "" {
		where += " -n " + cause.Object.Namespace
	}
	switch {
	case strings.Contains(cause.Reason, "Image"):
		return "check the image's name, tag and pull secret"
	case cause.Reason == "CrashLoopBackOff":
		return fmt.Sprintf("see `kubectl logs %s -c %s --previous`", where, cause.Container)
	case cause.Container != "" && !strings.HasPrefix(cause.Reason, "Create"):
		return fmt.Sprintf("see `kubectl logs %s -c %s`", where, cause.Container)
	}
	return fmt.Sprintf("see `kubectl describe %s %s`", kubectlKind(cause.Object), where)
}

func nextWinchStep(at ref, reason string) string {
	steps := map[string]string{
		inspect.ReasonSuspended:        "`winch resume %s` starts it again",
		inspect.ReasonOutOfSync:        "`winch diff %s` shows what differs",
		inspect.ReasonTestFailed:       "mend the Provider, then run `winch test %s`",
		inspect.ReasonRolloutHalted:    "`winch tree %s --compact` shows how its Applications stand",
		argov1.NotPermittedReason:      "change what it asks for, or have the AppProject allow it: `winch get %s -o yaml` shows the spec",
		meta.AwaitingApprovalReason:    "`winch sync %s` shows the change and approves it",
		meta.WindowClosedReason:        "wait, or where the windows have manualSync, run `winch sync %s`",
		meta.RolledBackReason:          "commit a fix, or end the hold with `winch sync %s`",
		meta.SyncTerminatedReason:      "`winch sync %s` starts another sync",
		meta.HookFailedReason:          "`winch sync %s` runs the hooks again",
		meta.DriftDetectedReason:       "`winch diff %[1]s` shows it, and `winch sync %[1]s` undoes it",
		meta.PrunePendingReason:        "`winch sync %s --prune --dry-run` shows what forcing it would delete",
		kustomizev1.PruneBlockedReason: "`winch sync %s --prune --dry-run` shows what forcing it would delete",
		helmv2.RetriesExceededReason:   "mend the cause, then run `winch reconcile %s --reset`",
	}
	step, known := steps[reason]
	switch {
	case known:
		return fmt.Sprintf(step, at.arguments())
	case at.kind == alertKind:
		return fmt.Sprintf("mend the cause, then run `winch test %s`", at.arguments())
	}
	return fmt.Sprintf("`winch events --for %s/%s -n %s` shows what led to it", at.kind.name, at.name, at.namespace)
}

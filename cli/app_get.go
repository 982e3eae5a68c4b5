package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/cli/internal/plain"
	"github.com/winchcd/winch/internal/inspect"
)

func (a *app) appGetCommand() *cobra.Command {
	var refresh refreshFlags
	var output string
	cmd := &cobra.Command{
		Use: "get NAME", Short: "Show an Application's sources, state, last sync and objects",
		Example: "  winch app get my-app\n  winch app get team-a/my-app --refresh -o yaml",
		Args:    names(1),
		RunE: a.timed(func(ctx context.Context, args []string) error {
			o, err := a.get(ctx, applicationKind, args[0])
			if err == nil {
				o, err = a.refresh(ctx, o, refresh)
			}
			if err != nil {
				return err
			} else if output != "" {
				return a.printDocument(output, printableObject(o))
			}
			return a.printApplication(o)
		}),
	}
	refresh.bind(cmd, false)
	choiceFlag(cmd, cmd.Flags(), &output, "output", "o", "Print the object", "json", "yaml")
	return cmd
}

// appField prints nothing for an empty value.
func (a *app) appField(label, value string) {
	if value != "" {
		fmt.Fprintf(a.stdout, "%-16s%s\n", label+":", plain.Line(value))
	}
}

func (a *app) printApplication(o *object) error {
	spec, status := &o.application.Spec, &o.application.Status
	a.appField("Name", o.namespace+"/"+o.name)
	a.appField("Project", spec.ProjectName())
	a.appField("Server", clusterOf(o.application))
	a.appField("Namespace", spec.Destination.Namespace)
	for _, source := range spec.AllSources() {
		a.appField("Source", inspect.HideInURL(source.RepoURL))
		a.appField("  Target", cmp.Or(source.TargetRevision, "HEAD"))
		a.appField("  Path", source.Path)
		a.appField("  Chart", source.Chart)
		a.appField("  Ref", source.Ref)
	}
	for _, info := range spec.Info {
		a.appField("Info", info.Name+": "+info.Value)
	}
	a.appField("Sync Policy", syncPolicyOf(spec))
	a.appField("Sync Status", joinPresent(" at ", cmp.Or(status.Sync.Status, string(meta.SyncUnknown)), revisionsText(status.Sync.Revision, status.Sync.Revisions)))
	a.appField("Health Status", joinPresent(": ", cmp.Or(status.Health.Status, string(meta.HealthUnknown)), status.Health.Message))
	for _, note := range notesOn(o) {
		a.appField("Note", shortenDigests(note))
	}
	if operation := status.OperationState; operation != nil {
		fmt.Fprintln(a.stdout)
		a.printOperation(operation)
	}
	var conditions [][]string
	for _, condition := range status.Conditions {
		conditions = append(conditions, []string{condition.Type, timeText(condition.LastTransitionTime), condition.Message})
	}
	return cmp.Or(a.printSection([]string{"CONDITION", "SINCE", "MESSAGE"}, conditions),
		a.printSection([]string{"GROUP", "KIND", "NAMESPACE", "NAME", "STATUS", "HOOK", "MESSAGE"}, resourceRows(status)))
}

// notesOn returns what holds an Application, and has no place in Argo CD's fields.
func notesOn(o *object) (notes []string) {
	if o.raw.GetDeletionTimestamp() != nil {
		notes = append(notes, "it is being deleted")
	}
	if o.suspended {
		notes = append(notes, "it is suspended, so its status may be out of date")
	}
	if ready := o.ready(); ready.Status == metav1.ConditionUnknown && ready.Reason == "" {
		notes = append(notes, ready.Message)
	}
	for _, name := range []string{meta.SyncPendingCondition, meta.PrunePendingCondition} {
		if held := o.condition(name); held != nil {
			notes = append(notes, held.Message)
		}
	}
	return notes
}

func (a *app) printOperation(state *argov1.OperationState) {
	a.appField("Operation", joinPresent(": ", string(state.Phase), state.Message))
	if result := state.SyncResult; result != nil {
		a.appField("  Revision", revisionsText(result.Revision, result.Revisions))
	}
	if by := state.Operation.InitiatedBy; by.Automated {
		a.appField("  By", "automation")
	} else {
		a.appField("  By", by.Username)
	}
	a.appField("  Started", timeText(state.StartedAt))
	a.appField("  Finished", timeText(state.FinishedAt))
	if state.RetryCount > 0 {
		a.appField("  Retries", fmt.Sprint(state.RetryCount))
	}
}

func (a *app) printSection(header []string, rows [][]string) error {
	if len(rows) > 0 {
		fmt.Fprintln(a.stdout)
	}
	return (&growingTable{out: a.stdout, header: header}).print(rows...)
}

// resourceRows lists the objects, and then the hooks of the last sync.
func resourceRows(status *argov1.ApplicationStatus) (rows [][]string) {
	var results []argov1.ResourceResult
	if state := status.OperationState; state != nil && state.SyncResult != nil {
		results = state.SyncResult.Resources
	}
	for _, r := range status.Resources {
		message := ""
		if at := slices.IndexFunc(results, func(result argov1.ResourceResult) bool { return result.Resource == r.Resource }); at >= 0 {
			message = results[at].Message
		}
		switch {
		case r.Hook:
			continue
		case r.RequiresDeletionConfirmation && r.RequiresPruning:
			message = "requires pruning, and a confirmation"
		case r.RequiresPruning:
			message = "requires pruning"
		}
		rows = append(rows, []string{r.Group, r.Kind, r.Namespace, r.Name, r.Status, "", message})
	}
	for _, r := range results {
		if r.HookType != "" {
			rows = append(rows, []string{r.Group, r.Kind, r.Namespace, r.Name, string(r.HookPhase), r.HookType, r.Message})
		}
	}
	return rows
}

// revisionsText takes the pair of fields in which Argo CD keeps the revision of one source, or those of several.
func revisionsText(revision string, revisions []string) string {
	return cmp.Or(strings.Join(revisions, ","), revision)
}

func timeText(when *metav1.Time) string {
	if when.IsZero() {
		return ""
	}
	return when.UTC().Format(time.RFC3339)
}

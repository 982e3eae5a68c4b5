package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/winchcd/winch/cli/internal/plain"
	"github.com/winchcd/winch/internal/inspect"
	"github.com/winchcd/winch/internal/text"
)

// longestCauseShown keeps a build's whole error from filling the screen. --all and -o show all of it.
const longestCauseShown = 600

func (a *app) whyCommand() *cobra.Command {
	q, all := &inquiry{app: a}, false
	cmd := &cobra.Command{
		Use:   "why (KIND NAME | KIND/NAME)",
		Short: "Find the root cause of an object's trouble",
		Example: `  winch why kustomization apps
  winch why helmrelease my-app -n apps --all
  winch why source git flux-system
  winch why deploy/web -n shop -o json`,
		Args:              names(0),
		ValidArgsFunction: q.completeSpelt,
		RunE: a.timed(func(ctx context.Context, args []string) error {
			objects, err := speltObjects(args)
			if err != nil {
				return err
			} else if len(objects) > 1 {
				return usagef("why takes one object, and got %d", len(objects))
			}
			return q.why(ctx, objects[0], all)
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "Show every cause, and not only the first")
	q.bindOutput(cmd)
	return cmd
}

func (q *inquiry) why(ctx context.Context, object speltObject, all bool) error {
	subject, err := q.resolve(object, "")
	if err != nil {
		return err
	}
	inspector, err := q.inspector()
	if err != nil {
		return err
	}
	answer, err := inspector.Why(ctx, subject)
	switch {
	case err != nil:
		return q.unanswered(ctx, subject, err)
	case q.output != "":
		err = q.printDocument(q.output, answer)
	case answer.Well:
		q.printLine("", joinPresent(": ", answer.Object.String()+" is healthy", shortenDigests(answer.Summary)))
	case all:
		for _, cause := range answer.Causes {
			q.printCause(cause)
		}
	default:
		q.printFirstCause(answer.Causes[0], answer.Causes[1:])
	}
	if err == nil && !answer.Well {
		return errDifferent
	}
	return err
}

func (q *inquiry) printFirstCause(first inspect.Cause, rest []inspect.Cause) {
	first.Message = text.Cut(shortenDigests(plain.Line(first.Message)), longestCauseShown)
	q.printCause(first)
	// What could not be read may hide a deeper cause.
	if i := slices.IndexFunc(rest, func(c inspect.Cause) bool { return c.Severity == inspect.Unknown }); i >= 0 && first.Severity != inspect.Unknown {
		q.progress("warning: %s: %s", rest[i].Object, rest[i].Message)
		rest = slices.Delete(rest, i, i+1)
	}
	if len(rest) > 0 {
		q.progress("--all shows %d more", len(rest))
	}
}

// printCause gives the cause in one line, and the way to it and the next step in another.
func (q *inquiry) printCause(cause inspect.Cause) {
	q.printLine("", fmt.Sprintf("%s: %s", cause.Object, shortenDigests(cause.Message)))
	var way []string
	for _, step := range cause.Via {
		way = append(way, step.String())
	}
	line := nextStepFor(cause)
	if len(way) > 0 {
		line = "via " + strings.Join(way, " > ") + "; " + line
	}
	q.printLine("  ", line)
}

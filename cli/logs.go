package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/cli/internal/podlog"
)

type logViewer struct {
	*app
	kindWord, name, level, sinceTime, home string
	kind                                   *kind
	since                                  time.Duration
	tail                                   int
	allNamespaces, follow                  bool
}

func (a *app) logsCommand() *cobra.Command {
	l := &logViewer{app: a}
	cmd := &cobra.Command{
		Use:   "logs",
		Short: "Print what the controllers log about objects",
		Example: `  winch logs -A --level error --since 1h
  winch logs --kind Kustomization --name my-app -n apps --follow
  winch logs -A --tail 20 --flux-namespace gitops`,
		Args: cobra.NoArgs,
		RunE: a.timedUnless(&l.follow, func(ctx context.Context, _ []string) error { return l.run(ctx) }),
	}
	flags := cmd.Flags()
	flags.StringVar(&l.kindWord, "kind", "", "Take only the lines about this kind, such as GitRepository")
	flags.StringVar(&l.name, "name", "", "Take only the lines about objects of this name")
	flags.BoolVarP(&l.allNamespaces, "all-namespaces", "A", false, "Take the lines about every namespace")
	choiceFlag(cmd, flags, &l.level, "level", "", "Take only the lines of this level", "trace", "debug", "info", "error")
	flags.BoolVarP(&l.follow, "follow", "f", false, "Go on, and print each new line. Only a --timeout that you give ends it")
	flags.DurationVar(&l.since, "since", 0, "Take only the lines of the last while, such as 10m")
	flags.StringVar(&l.sinceTime, "since-time", "", "Take only the lines from this time on, such as 2026-03-02T09:00:00Z")
	flags.IntVar(&l.tail, "tail", -1, "Print only the last so many of the lines that are taken; -1 is all")
	flags.StringVar(&l.home, "flux-namespace", meta.DefaultNamespace, "Namespace that the controllers run in")
	cmd.MarkFlagsMutuallyExclusive("since", "since-time")
	completeFlag(cmd, "kind", completeWords(kindNames()...))
	completeFlag(cmd, "flux-namespace", a.completeNamespaces)
	completeFlag(cmd, "name", func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		return a.completeNames(cmp.Or(kindSpelt(l.kindWord), kustomizationKind))(cmd, args, prefix)
	})
	return cmd
}

// earliest checks the flags, and returns the time of the first line to take.
func (l *logViewer) earliest() (time.Time, error) {
	switch l.kind = kindSpelt(l.kindWord); {
	case l.kindWord != "" && l.kind == nil:
		return time.Time{}, usagef("--kind %q is not one of %s", l.kindWord, kindList())
	case l.home == "":
		return time.Time{}, usagef("--flux-namespace must not be empty")
	case l.tail < -1:
		return time.Time{}, usagef("--tail must be a count of lines, or -1 for all, not %d", l.tail)
	case l.since < 0:
		return time.Time{}, usagef("--since must be positive, not %s", l.since)
	case l.since > 0:
		return time.Now().Add(-l.since), nil
	case l.sinceTime == "":
		return time.Time{}, nil
	}
	when, err := time.Parse(time.RFC3339, l.sinceTime)
	if err != nil {
		return when, usagef("--since-time %q is not a time such as 2026-03-02T09:00:00Z", l.sinceTime)
	}
	return when, nil
}

func (l *logViewer) run(ctx context.Context) error {
	since, err := l.earliest()
	if err != nil {
		return err
	}
	client, err := l.typedClient()
	if err != nil {
		return err
	}
	reader := &podlog.Reader{Pods: client.CoreV1().Pods(l.home), Since: since, Keep: l.keep}
	entries, err := reader.Past(ctx)
	switch {
	case errors.Is(err, podlog.ErrNoPods):
		return fmt.Errorf("%w in namespace %s: if it runs in another, name that with --flux-namespace", err, l.home)
	case err != nil && len(entries) == 0:
		return err
	case len(entries) == 0:
		l.progress("no lines found about %s", l.scope(l.allNamespaces))
	case l.tail >= 0:
		entries = entries[max(len(entries)-l.tail, 0):]
	}
	for _, entry := range entries {
		if err := l.print(entry); err != nil {
			return err
		}
	}
	if !l.follow {
		return err
	}
	// A pod that could not be read is tried again, and reported then.
	if err = reader.Follow(ctx, l.print, l.warnOf); ctx.Err() == nil {
		return err
	}
	return nil
}

func (l *logViewer) print(entry podlog.Entry) error {
	_, err := fmt.Fprintln(l.stdout, entry)
	return err
}

// keep also spells the line's kind as manifests do.
func (l *logViewer) keep(e *podlog.Entry) bool {
	// No filter may hide a crash.
	if e.Level == "" || slices.Contains([]string{"dpanic", "panic", "fatal"}, e.Level) {
		return true
	}
	k := kindSpelt(e.Kind)
	if k != nil {
		e.Kind = k.name
	}
	return (l.level == "" || e.Level == l.level) && (l.kind == nil || k == l.kind) && (l.name == "" || e.Name == l.name) &&
		(l.allNamespaces || cmp.Or(e.Namespace, l.home) == l.namespaceOf(k))
}

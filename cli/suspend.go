package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/client-go/dynamic"

	"github.com/winchcd/winch/internal/ask"
)

func (a *app) suspendCommand() *cobra.Command {
	s := &switcher{app: a, verb: "suspend", short: "Stop reconciling %s", act: a.suspend}
	return s.command()
}

func (a *app) suspend(ctx context.Context, client dynamic.Interface, targets []ref) error {
	var errs []error
	// Appliers go before their sources, since they are what changes the cluster.
	slices.SortStableFunc(targets, func(x, y ref) int { return slices.Index(kinds, y.kind) - slices.Index(kinds, x.kind) })
	for _, target := range targets {
		_, err := target.patch(ctx, client, ask.Suspension(target.kind.name, true))
		if err == nil {
			a.progress("%s: suspended", target)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (a *app) resumeCommand() *cobra.Command {
	s := &switcher{app: a, verb: "resume", short: "Reconcile %s again, and wait for the outcome", act: a.resume, onlySuspended: true}
	return s.command()
}

func (a *app) resume(ctx context.Context, client dynamic.Interface, targets []ref) error {
	// All are resumed before any is awaited, so that one long wait leaves none suspended.
	var errs []error
	var resumed []ref
	for _, target := range targets {
		patched, err := target.patch(ctx, client, ask.Suspension(target.kind.name, false))
		if err != nil {
			errs = append(errs, err)
			continue
		}
		a.progress("%s: resumed", target)
		if !patched.passive && a.checkAnswerable(ctx, patched) == nil {
			resumed = append(resumed, target)
		}
	}
	for _, target := range resumed {
		_, err := a.await(ctx, client, request{target: target})
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// switcher is a verb that takes a kind and names, or --all.
type switcher struct {
	*app
	// short has a %s for the objects.
	verb, short string
	act         func(context.Context, dynamic.Interface, []ref) error
	// onlySuspended narrows --all.
	onlySuspended bool

	all, allNamespaces bool
}

func (s *switcher) command() *cobra.Command {
	verb := group(s.verb, fmt.Sprintf(s.short, "objects"),
		fmt.Sprintf("  winch %[1]s source git my-app\n  winch %[1]s kustomization shop billing -n apps\n  winch %[1]s --all -A", s.verb))
	verb.PersistentFlags().BoolVar(&s.all, "all", false, "Take every object in the namespace: of one kind, or without a kind, all but those of notifications")
	verb.PersistentFlags().BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "With --all, take every namespace")
	families := addKinds(verb, suspendable, func(k *kind) *cobra.Command {
		return &cobra.Command{
			Use:     "(NAME... | --all)",
			Short:   fmt.Sprintf(s.short, k.name+" objects"),
			Example: fmt.Sprintf("  winch %[1]s %[2]s my-app\n  winch %[1]s %[2]s --all", s.verb, k.spelling()),
			Args: func(cmd *cobra.Command, args []string) error {
				switch {
				case s.all && len(args) > 0:
					return errors.New("names and --all do not go together")
				case s.all:
					return nil
				case s.allNamespaces:
					return errors.New("--all-namespaces needs --all")
				}
				return names(0)(cmd, args)
			},
			RunE: s.run([]*kind{k}),
		}
	})
	// An emergency stop must not silence the alerts, nor its end wake those that someone silenced.
	s.takeAll(verb, without(suspendable, func(k *kind) bool { return k.notifies }))
	for family, cmd := range families {
		s.takeAll(cmd, kindsOf(suspendable, family))
	}
	return verb
}

// takeAll lets a group act on all of its kinds.
func (s *switcher) takeAll(cmd *cobra.Command, members []*kind) {
	// A misspelt flag must not be dropped from a command that touches everything.
	cmd.FParseErrWhitelist.UnknownFlags = false
	askForKind := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !s.all || len(args) > 0 {
			return askForKind(cmd, args)
		}
		return s.run(members)(cmd, nil)
	}
}

func (s *switcher) run(members []*kind) func(*cobra.Command, []string) error {
	return s.timed(func(ctx context.Context, args []string) error {
		client, err := s.client()
		if err != nil {
			return err
		}
		var targets []ref
		for _, name := range args {
			targets = append(targets, s.ref(members[0], name))
		}
		if !s.all {
			return s.act(ctx, client, targets)
		}
		// A kind that cannot be listed does not keep the others running.
		objects, listErr := s.list(ctx, client, members, s.allNamespaces)
		for _, o := range objects {
			if o.suspended || !s.onlySuspended {
				targets = append(targets, o.ref)
			}
		}
		if len(targets) == 0 && listErr == nil {
			s.progress("nothing to %s in %s", s.verb, s.scope(s.allNamespaces))
		}
		return errors.Join(listErr, s.act(ctx, client, targets))
	})
}

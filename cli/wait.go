package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/winchcd/winch/cli/internal/feed"
	"github.com/winchcd/winch/cli/internal/plain"
)

type waiter struct {
	*app
	goal               waitGoal
	all, allNamespaces bool
	labels             labelFlag
}

func (a *app) waitCommand() *cobra.Command {
	w := &waiter{app: a}
	verb := group("wait", "Wait until objects are ready, synced, healthy, at a revision, or gone", `  winch wait kustomization shop billing -n apps
  winch wait ks/shop hr/database --for healthy
  winch wait kustomization shop --for revision=5d1c07a2 --timeout 10m
  winch wait --all -A`)
	flags := verb.PersistentFlags()
	flags.Var(&w.goal, "for", "What to wait for: ready (the default), synced, healthy, revision=REVISION, create or delete. May be repeated")
	flags.BoolVar(&w.all, "all", false, "Take every object in the namespace: of one kind, or without a kind, of all")
	flags.VarP(&w.labels, "label-selector", "l", "Take the objects with these labels, such as team=shop")
	flags.BoolVarP(&w.allNamespaces, "all-namespaces", "A", false, "With --all or --label-selector, take every namespace")
	completeFlag(verb, "for", completeWords("ready", "synced", "healthy", "revision=", "create", "delete"))

	families := addKinds(verb, kinds, func(k *kind) *cobra.Command {
		return &cobra.Command{
			Use:     "(NAME... | --all | -l SELECTOR)",
			Short:   "Wait for " + k.name + " objects",
			Example: fmt.Sprintf("  winch wait %[1]s my-app\n  winch wait %[1]s --all --for delete", k.spelling()),
			Args:    w.checkNames,
			RunE:    a.timed(func(ctx context.Context, args []string) error { return w.wait(ctx, []*kind{k}, w.refs(k, args)) }),
		}
	})
	for family, cmd := range families {
		w.takeKinds(cmd, kindsOf(kinds, family))
	}
	w.takeKinds(verb, kinds)
	verb.Use = "wait (KIND NAME... | KIND/NAME... | --all | -l SELECTOR)"
	verb.ValidArgsFunction = func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) == 0 && !strings.Contains(prefix, "/") {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		if len(args) > 0 && !strings.Contains(args[0], "/") && kindSpelt(args[0]) != nil {
			return a.completeNames(kindSpelt(args[0]))(cmd, args[1:], prefix)
		}
		return a.completeKindAndName(cmd, args, prefix)
	}
	return verb
}

func (w *waiter) selects() bool { return w.all || w.labels.selector != nil }

func (w *waiter) checkNames(cmd *cobra.Command, args []string) error {
	switch selector := cmd.Flags().ShorthandLookup("l").Name; {
	case w.selects() && len(args) > 0:
		return usagef("names do not go together with --all or --%s", selector)
	case w.selects():
		return nil
	case w.allNamespaces:
		return usagef("--all-namespaces needs --all or --%s", selector)
	case len(args) == 0 || slices.Contains(args, ""):
		return usagef("%q needs names, --all or --%s", cmd.CommandPath(), selector)
	}
	return nil
}

func (w *waiter) refs(k *kind, args []string) (named []ref) {
	for _, name := range args {
		named = append(named, w.ref(k, name))
	}
	return named
}

// takeKinds lets a group wait for all of its kinds, and for objects as kubectl spells them.
func (w *waiter) takeKinds(cmd *cobra.Command, members []*kind) {
	cmd.FParseErrWhitelist.UnknownFlags = false
	askForKind := cmd.RunE
	cmd.RunE = w.timed(func(ctx context.Context, args []string) error {
		chosen, rest := members, args
		var named []ref
		if len(args) > 0 && !strings.Contains(args[0], "/") {
			k := kindSpelt(args[0])
			if !slices.Contains(members, k) {
				return askForKind(cmd, args)
			}
			if err := w.checkArgoNames(k, args[1:]...); err != nil {
				return err
			}
			chosen, rest, named = []*kind{k}, args[1:], w.refs(k, args[1:])
			w.namespace = w.namespaceOf(k)
		}
		for _, arg := range rest[len(named):] {
			_, name, _ := strings.Cut(arg, "/")
			if kindSpelt(arg) == nil || name == "" {
				return usagef("%q is not KIND/NAME, with a KIND of %s", arg, kindList())
			} else if err := w.checkArgoNames(kindSpelt(arg), name); err != nil {
				return err
			}
			named = append(named, w.ref(kindSpelt(arg), name))
		}
		if err := w.checkNames(cmd, rest); err != nil {
			return err
		}
		return w.wait(ctx, chosen, named)
	})
}

// wait takes the named objects, or if there are none, those of members that the flags select.
func (w *waiter) wait(ctx context.Context, members []*kind, named []ref) error {
	feeds, err := w.open(ctx, members, named)
	if err != nil {
		return err
	}
	v := &vigil{waiter: w, named: len(named) > 0, obstacles: map[ref]string{}, spared: map[ref]bool{}}
	present := map[ref]*object{}
	var order []ref
	for _, f := range feeds {
		for _, raw := range f.Initial {
			o, err := parseFed(raw)
			if err != nil {
				return err
			}
			present[o.ref], order = o, append(order, o.ref)
		}
	}
	if v.named {
		order = named
	}
	var errs []error
	for _, target := range order {
		if present[target] == nil && !w.goal.created && !w.goal.deleted {
			errs = append(errs, target.errAbsent())
		} else {
			errs = append(errs, v.see(target, present[target]))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	if done, err := v.done(); done || err != nil {
		return err
	}
	err = feed.Follow(ctx, feeds, w.warnOf, v.hear)
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%w while waiting for:\n%s", context.Cause(ctx), strings.Join(v.awaited(), "\n"))
	}
	return err
}

func (w *waiter) open(ctx context.Context, members []*kind, named []ref) ([]*feed.Feed, error) {
	if w.goal.synced || w.goal.healthy {
		members = without(members, func(k *kind) bool { return !k.applies })
		if len(members) == 0 || slices.ContainsFunc(named, func(r ref) bool { return !r.kind.applies }) {
			return nil, usagef("only a Kustomization, a HelmRelease or an Application can be synced or healthy: wait --for ready")
		}
	}
	client, err := w.client()
	if err != nil {
		return nil, err
	}
	if len(named) == 0 {
		return w.openFeeds(ctx, client, members, w.allNamespaces)
	}
	var feeds []*feed.Feed
	for _, target := range named {
		opened, err := target.openFeeds(ctx, client)
		if err != nil {
			return nil, err
		}
		feeds = append(feeds, opened...)
	}
	return feeds, nil
}

// vigil is the state of one wait.
type vigil struct {
	*waiter
	named bool
	// obstacles has each awaited object, with "" if it is at the goal.
	obstacles map[ref]string
	// spared has the suspended objects that a selection leaves out.
	spared map[ref]bool
}

func (v *vigil) hear(change feed.Change) (bool, error) {
	o, err := parseFed(change.Object)
	if err != nil {
		return false, err
	}
	if change.Type == watch.Deleted {
		err = v.see(o.ref, nil)
	} else {
		err = v.see(o.ref, o)
	}
	if err != nil {
		return false, err
	}
	return v.done()
}

// see takes an object's state, which is nil if it does not exist. It fails if the goal is out of reach.
func (v *vigil) see(target ref, o *object) error {
	last, known := v.obstacles[target]
	var obstacle string
	var err error
	switch {
	// A label that goes does not end the wait for an object.
	case !v.named && !known && (o == nil || !v.labels.takes(o)):
		return nil
	case o == nil && v.goal.deleted:
	case o == nil && !v.named:
		delete(v.obstacles, target)
		v.progress("%s: deleted, so it is not awaited", target)
		return nil
	case o == nil && v.goal.created:
		obstacle = "it does not exist yet"
	case o == nil:
		return fmt.Errorf("%s %w", target, errDeleted)
	case o.suspended && v.goal.needsAPass() && v.named:
		return errSuspended(target)
	case o.suspended && v.goal.needsAPass():
		if delete(v.obstacles, target); !v.spared[target] {
			v.spared[target] = true
			v.progress("%s: suspended, so it is not awaited", target)
		}
		return nil
	default:
		obstacle, err = v.goal.obstacle(o)
	}
	if err != nil || (known && obstacle == last) {
		return err
	}
	if v.obstacles[target] = obstacle; obstacle == "" {
		v.progress("%s: %s", target, v.goal.reached())
	} else {
		v.progress("%s: waiting: %s", target, obstacle)
	}
	return nil
}

// done takes an empty selection for a mistake, so that a misspelt label does not pass a pipeline.
func (v *vigil) done() (bool, error) {
	if len(v.obstacles) == 0 && !v.goal.created && !v.goal.deleted {
		return false, fmt.Errorf("found nothing to wait for in %s\n`--for create --for ready` waits for objects that are still to come", v.scope(v.allNamespaces))
	}
	return len(v.awaited()) == 0, nil
}

func (v *vigil) awaited() (lines []string) {
	if len(v.obstacles) == 0 && v.goal.created {
		return []string{"any object to be created"}
	}
	for target, obstacle := range v.obstacles {
		if obstacle != "" {
			lines = append(lines, plain.Line(target.String()+": "+obstacle))
		}
	}
	slices.Sort(lines)
	return lines
}

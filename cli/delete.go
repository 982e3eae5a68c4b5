package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/cli/internal/plain"
)

type deleter struct {
	*app
	silent, wait bool
}

func (a *app) deleteCommand() *cobra.Command {
	d := &deleter{app: a}
	verb := group("delete", "Say what goes with an object, ask, and delete it", `  winch delete kustomization my-app
  winch delete source git my-app --silent`)
	flags := verb.PersistentFlags()
	flags.BoolVarP(&d.silent, "silent", "s", false, "Do not ask. Without a terminal, nothing is deleted unless this is given")
	flags.BoolVarP(&d.silent, "yes", "y", false, "The same as --silent")
	flags.BoolVar(&d.wait, "wait", true, "Wait until the object is gone")
	addKinds(verb, kinds, func(k *kind) *cobra.Command {
		return &cobra.Command{
			Use: "NAME", Short: "Delete one " + k.name, Example: "  winch delete " + k.spelling() + " my-app", Args: names(1),
			RunE: func(cmd *cobra.Command, args []string) error {
				return d.run(cmd, a.ref(k, args[0]))
			},
		}
	})
	return verb
}

// run has --timeout for each side of the question, and none for the question.
func (d *deleter) run(cmd *cobra.Command, target ref) error {
	client, err := d.client()
	if err != nil {
		return err
	}
	var shown *deletionForecast
	err = d.timed(func(ctx context.Context, _ []string) (err error) {
		if shown, err = d.foresee(ctx, client, target); err != nil {
			return err
		}
		shown.describeAftermath(ctx)
		return ctx.Err()
	})(cmd, nil)
	if err != nil {
		return err
	}
	for _, line := range shown.lines {
		d.progress("%s", line)
	}
	if !d.silent {
		if !isTerminal(d.stdin) {
			return usagef("there is no terminal to ask on, so %s was not deleted: pass --silent to delete it", target)
		}
		if err := d.confirm(cmd.Context(), fmt.Sprintf("Delete %s?", target)); err != nil {
			return err
		}
	}
	return d.timed(func(ctx context.Context, _ []string) error {
		deleted, err := d.deleteAsShown(ctx, client, shown)
		if err != nil {
			return err
		}
		if !d.wait {
			d.progress("%s: its deletion has begun", target)
			return nil
		}
		return d.awaitGone(ctx, client, deleted)
	})(cmd, nil)
}

// deleteAsShown looks again before each attempt. A precondition can name only a resourceVersion,
// which every write of status moves, so this is what holds the deletion to the spec and objects that were shown.
func (d *deleter) deleteAsShown(ctx context.Context, client dynamic.Interface, shown *deletionForecast) (*object, error) {
	for {
		now, err := d.foresee(ctx, client, shown.target.ref)
		if err != nil {
			return nil, err
		}
		target := now.target
		if !now.equal(shown) {
			return nil, fmt.Errorf("%s, or what would go with it, has changed meanwhile, so nothing was deleted: run this again", target.ref)
		}
		read := &metav1.Preconditions{UID: new(target.raw.GetUID()), ResourceVersion: new(target.raw.GetResourceVersion())}
		err = target.api(client).Delete(ctx, target.name, metav1.DeleteOptions{Preconditions: read})
		if err == nil {
			return target, nil
		} else if !apierrors.IsConflict(err) {
			return nil, fmt.Errorf("%s: %w", target.ref, err)
		}
	}
}

func (d *deleter) awaitGone(ctx context.Context, client dynamic.Interface, deleted *object) error {
	// What the object said before is no news about its deletion.
	obstacle := func(o *object) string {
		if held := o.condition(meta.PrunePendingCondition); held != nil {
			return held.Message
		} else if ready := o.ready(); ready.Status == metav1.ConditionFalse {
			return ready.Message
		}
		return ""
	}
	state, last := "check that its controller's pod runs", obstacle(deleted)
	err := follow(ctx, client, deleted, func(o *object) (bool, error) {
		if now := obstacle(o); now != "" && now != last {
			state, last = now, now
			d.progress("%s: %s", o.ref, now)
		}
		return false, nil
	})
	switch {
	case errors.Is(err, errDeleted):
		d.progress("%s: deleted", deleted.ref)
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("%w while waiting for %s to go, and its deletion goes on: %s", context.Cause(ctx), deleted.ref, plain.Line(state))
	}
	return err
}

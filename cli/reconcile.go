package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/client-go/dynamic"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
)

func (a *app) reconcileCommand() *cobra.Command {
	reconcile := group("reconcile", "Reconcile an object now, and wait for the outcome", `  winch reconcile source git my-app
  winch reconcile kustomization my-app --with-source`)
	addKinds(reconcile, reconcilable, func(k *kind) *cobra.Command {
		var withSource, force, reset bool
		cmd := &cobra.Command{
			Use:     "NAME",
			Short:   "Reconcile a " + k.name + " now, and wait for the outcome",
			Example: "  winch reconcile " + k.spelling() + " my-app",
			Args:    names(1),
			RunE: a.timed(func(ctx context.Context, args []string) error {
				r := request{target: a.ref(k, args[0])}
				if force {
					r.extras = append(r.extras, helmv2.ForceAtAnnotation)
				}
				if reset {
					r.extras = append(r.extras, helmv2.ResetAtAnnotation)
				}
				return a.reconcile(ctx, r, withSource)
			}),
		}
		if k.sourceRef != nil || k == helmReleaseKind {
			cmd.Flags().BoolVar(&withSource, "with-source", false, "Reconcile what it is made from first")
			cmd.Example += "\n" + cmd.Example + " --with-source"
		}
		if k == helmReleaseKind {
			cmd.Flags().BoolVar(&force, "force", false, "Install or upgrade once, even if nothing changed or the retries are used up")
			cmd.Flags().BoolVar(&reset, "reset", false, "Clear the failure counts, so that the retries start again")
		}
		return cmd
	})
	return reconcile
}

func (a *app) reconcile(ctx context.Context, r request, withSource bool) error {
	client, err := a.client()
	if err != nil {
		return err
	}
	found, err := getActive(ctx, client, r.target)
	if err == nil {
		err = a.checkAnswerable(ctx, found)
	}
	if err != nil {
		return err
	}
	if found.passive {
		a.progress("%s: %s", r.target, found.ready().Message)
		return nil
	}
	if !withSource {
		_, err = a.await(ctx, client, r)
		return err
	}
	_, err = a.reconcileChain(ctx, client, found, r.extras, nil)
	return err
}

// reconcileChain reconciles an object after everything that it reads, and returns it as it is then.
func (a *app) reconcileChain(ctx context.Context, client dynamic.Interface, consumer *object, extras []string, trail []ref) (*object, error) {
	if slices.Contains(trail, consumer.ref) {
		return nil, fmt.Errorf("%s is made from itself", consumer.ref)
	}
	sources, err := consumer.sources()
	if err != nil {
		return nil, err
	}
	request := request{target: consumer.ref, extras: extras}
	for _, source := range sources {
		before, err := getActive(ctx, client, source)
		if errors.Is(err, errAbsent) && consumer.release != nil && consumer.release.Spec.Chart != nil {
			// The pass that is asked for makes the HelmChart.
			before, err = getActive(ctx, client, repositoryOf(consumer.release))
		}
		if err != nil {
			return nil, err
		}
		after, err := a.reconcileChain(ctx, client, before, nil, append(trail, consumer.ref))
		switch {
		case err != nil:
			return nil, err
		case after.revision == before.revision:
		case consumer.kind == generatorKind:
			request.superseded = consumer.revision
		case consumer.kind.applies && before.ref == source:
			request.superseded = before.revision
		}
	}
	if consumer.passive {
		return consumer.get(ctx, client)
	}
	return a.await(ctx, client, request)
}

func getActive(ctx context.Context, client dynamic.Interface, target ref) (*object, error) {
	found, err := target.get(ctx, client)
	if err == nil && found.suspended {
		return nil, errSuspended(target)
	}
	return found, err
}

func errSuspended(target ref) error {
	return fmt.Errorf("%s is suspended: `winch resume %s` lets it run", target, target.arguments())
}

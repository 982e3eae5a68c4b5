package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/cli/internal/plain"
	"github.com/winchcd/winch/internal/ask"
)

// refreshFlags ask an Application's controller to look at the sources first.
type refreshFlags struct{ normal, hard bool }

func (f *refreshFlags) bind(cmd *cobra.Command, byDefault bool) {
	cmd.Flags().BoolVar(&f.normal, "refresh", byDefault, "Have the controller look for a new revision first")
	cmd.Flags().BoolVar(&f.hard, "hard-refresh", false, "Like --refresh, and have it render and compare without its caches")
}

// refresh returns the Application as it is afterwards. The controller removes the annotation once its status has the outcome.
func (a *app) refresh(ctx context.Context, o *object, flags refreshFlags) (*object, error) {
	depth := "normal"
	switch {
	case !flags.normal && !flags.hard:
		return o, nil
	case o.suspended:
		return nil, errSuspended(o.ref)
	case o.raw.GetDeletionTimestamp() != nil:
		return nil, fmt.Errorf("%s is being deleted, so it cannot be refreshed", o.ref)
	case flags.hard || o.raw.GetAnnotations()[argov1.RefreshAnnotation] == "hard":
		depth = "hard"
	}
	client, err := a.client()
	if err != nil {
		return nil, err
	}
	requested, err := o.patch(ctx, client, ask.Annotating(argov1.RefreshAnnotation, depth))
	if err != nil {
		return nil, err
	}
	a.progress("%s: waiting for the controller to refresh it", o.ref)
	err = follow(ctx, client, requested, func(now *object) (bool, error) {
		if o = now; o.suspended {
			return false, errSuspended(o.ref)
		}
		return o.raw.GetAnnotations()[argov1.RefreshAnnotation] == "", nil
	})
	if err != nil && ctx.Err() != nil {
		return nil, fmt.Errorf("%w before %s was refreshed: `winch why %s` may say why", context.Cause(ctx), o.ref, o.arguments())
	}
	return o, err
}

// refreshToRender fails if the sources did not answer: an earlier revision must not pass for the newest, which was asked for.
func (a *app) refreshToRender(ctx context.Context, o *object, flags refreshFlags) (*object, error) {
	fresh, err := a.refresh(ctx, o, flags)
	if err != nil || fresh == o {
		return fresh, err
	}
	if ready := fresh.ready(); ready.Status == metav1.ConditionFalse && ready.Reason == meta.ArtifactFailedReason &&
		slices.ContainsFunc(fresh.application.Status.Conditions, func(c argov1.Condition) bool { return c.Type == argov1.ComparisonError }) {
		return nil, fmt.Errorf("%s could not be refreshed: %s\n--refresh=false takes the revision that the controller saw last", o.ref, plain.Line(ready.Message))
	}
	return fresh, nil
}

package main

import (
	"context"
	"slices"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	imagev1 "github.com/winchcd/winch/apis/image/v1"
	"github.com/winchcd/winch/cli/internal/portable"
	"github.com/winchcd/winch/internal/inspect"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/text"
)

// describeAftermath adds what the deletion does to the objects that stay, and what they do about it.
func (f *deletionForecast) describeAftermath(ctx context.Context) {
	f.describeUsers(ctx)
	if parent := appliedBy(ctx, f.client, f.target.raw); parent != nil && parent.ref != f.target.ref {
		f.say("warning: %s applies it, and will create it again%s: remove it from that one's source instead", parent.ref, parent.when)
	} else if portable.Generated(f.target.raw) {
		f.say("warning: a controller generates it from another object's spec, and will create it again")
	}
}

// describeUsers names the objects that refer to the target, as far as the user may list them.
func (f *deletionForecast) describeUsers(ctx context.Context) {
	var users []string
	for _, k := range without(kinds, func(k *kind) bool { return k == externalKind }) {
		objects, _, _ := listVisible(ctx, f.client, k, f.target.namespace) // These are only warnings.
		for _, o := range objects {
			if !slices.Contains(neededBy(o), f.target.ref) {
				continue
			}
			if _, goesToo := f.doomed[o.ref]; goesToo {
				continue
			}
			users = append(users, o.String())
			if !isRemoteApplier(o) && f.holdsWinch(ctx, inventory.FromStatus(o.delivery.Inventory).IDs()) {
				f.say("warning: without it, %s cannot upgrade Winch itself, nor apply a commit that mends this", o.ref)
			}
		}
	}
	if len(users) > 0 && f.target.kind == appProjectKind && f.target.name == argov1.DefaultProject {
		f.say("warning: without it, the project permits everything to these: %s", text.List(users, ", "))
	} else if len(users) > 0 {
		f.say("warning: these need it, and will stop working, but delete nothing: %s", text.List(users, ", "))
	}
}

// neededBy returns the objects of Winch's kinds that an object cannot work without.
func neededBy(o *object) (needed []ref) {
	if o.application != nil {
		return []ref{{appProjectKind, inspect.ControlNamespace(o.raw), o.application.Spec.ProjectName()}}
	}
	add := func(reference any, k *kind) {
		named, _ := reference.(fields)
		to := ref{k, o.namespace, ""}
		to.name, _ = named["name"].(string)
		if namespace, _ := named["namespace"].(string); namespace != "" {
			to.namespace = namespace
		}
		if name, _ := named["kind"].(string); name != "" {
			to.kind = kindNamed(name)
		}
		needed = append(needed, to)
	}
	spec, _ := o.raw.Object["spec"].(fields)
	needed, _ = o.sources() // A source that winch does not know is not the one that it deletes.
	if o.release != nil && o.release.Spec.Chart != nil {
		needed = append(needed, repositoryOf(o.release))
	}
	add(spec["providerRef"], providerKind)
	add(spec["imageRepositoryRef"], kindNamed(imagev1.ImageRepositoryKind))
	add(spec["sourceRef"], nil)
	dependencies, _ := spec["dependsOn"].([]any)
	for _, dependency := range dependencies {
		add(dependency, o.kind)
	}
	return needed
}

package uninstall

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	generatorv1 "github.com/winchcd/winch/apis/generator/v1beta1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/cli/internal/install"
	"github.com/winchcd/winch/internal/application"
)

const pollInterval = 500 * time.Millisecond

// Remove carries out a plan. The controllers are gone before any object of theirs is touched.
func (u *Uninstaller) Remove(ctx context.Context, p *Plan) error {
	err := u.drain(ctx, "the controllers", u.running, func(ctx context.Context, o *Object) error {
		if o.Kind == "Pod" {
			return nil
		}
		return u.delete(ctx, o, metav1.DeletePropagationForeground)
	})
	if err != nil {
		return err
	}
	// Deleting the CRDs would delete these too, but then the garbage collector would take whatever they own.
	resources := func(ctx context.Context) ([]*Object, error) { return u.resources(ctx, p.kinds) }
	if err := u.drain(ctx, "the objects of Winch's kinds", resources, u.abandon); err != nil {
		return err
	}
	inBackground := func(ctx context.Context, o *Object) error {
		return u.delete(ctx, o, metav1.DeletePropagationBackground)
	}
	if err := u.drain(ctx, "the CRDs, roles and other parts", u.remaining(p.Parts), inBackground); err != nil {
		return err
	}
	for _, reason := range p.Kept {
		u.Progress("%s", reason)
	}
	if p.Namespace == nil {
		return nil
	}
	// Something may have arrived since the plan was made.
	namespace, reason, err := u.judgeNamespace(ctx, p)
	if namespace == nil {
		if reason != "" {
			u.Progress("%s", reason)
		}
		return err
	}
	return u.drain(ctx, "namespace "+u.Namespace, u.remaining([]*Object{namespace}), inBackground)
}

// drain removes whatever find returns, until that is nothing. It goes on
// removing, because a controller that is ending may yet put another back.
func (u *Uninstaller) drain(ctx context.Context, what string, find func(context.Context) ([]*Object, error), remove func(context.Context, *Object) error) error {
	var left []*Object
	reported := ""
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		found, err := find(ctx)
		if err != nil || len(found) == 0 {
			return err == nil, err
		}
		if left == nil {
			u.Progress("removing %s", what)
		} else if stuck := some(found) + finalizers(found); len(found) == len(left) && stuck != reported {
			reported = stuck
			u.Progress("waiting for %s", stuck)
		}
		left = found
		for _, object := range found {
			// After a conflict, the next round has the newer object.
			if err := remove(ctx, object); !isAbsent(err) && !apierrors.IsConflict(err) {
				return false, fmt.Errorf("deleting %s: %w", Describe(object), err)
			}
		}
		return false, nil
	})
	if deadline, has := ctx.Deadline(); err != nil && has && time.Until(deadline) < pollInterval {
		// The client gives up just before the deadline.
		<-ctx.Done()
	}
	if err != nil && ctx.Err() != nil && left != nil {
		err = fmt.Errorf("%w while waiting for the end of %s%s", context.Cause(ctx), some(left), finalizers(left))
	}
	if err != nil {
		return fmt.Errorf("%w\nrun the same command again to go on", err)
	}
	return nil
}

func finalizers(objects []*Object) string {
	var names []string
	for _, object := range objects {
		names = append(names, object.Finalizers...)
	}
	if slices.Sort(names); len(names) == 0 {
		return ""
	}
	return " (finalizers: " + strings.Join(slices.Compact(names), ", ") + ")"
}

// running lists the controllers' Deployments, and their pods, which may outlast them.
func (u *Uninstaller) running(ctx context.Context) ([]*Object, error) {
	found, err := u.controllers(ctx)
	if err != nil {
		return nil, err
	}
	var pods corev1.PodList
	if err := u.kube.List(ctx, &pods, client.MatchingLabels(install.Marker())); err != nil {
		return nil, fmt.Errorf("listing pods: %w", err)
	}
	for _, pod := range pods.Items {
		if phase := pod.Status.Phase; install.IsControllerPod(pod.Labels) && phase != corev1.PodSucceeded && phase != corev1.PodFailed {
			found = append(found, &Object{TypeMeta: metav1.TypeMeta{Kind: "Pod"}, ObjectMeta: pod.ObjectMeta})
		}
	}
	return found, nil
}

// remaining finds those of the objects that still exist.
func (u *Uninstaller) remaining(objects []*Object) func(context.Context) ([]*Object, error) {
	return func(ctx context.Context) ([]*Object, error) {
		var left []*Object
		for _, object := range objects {
			live, err := u.get(ctx, object.GroupVersionKind(), client.ObjectKeyFromObject(object))
			if err != nil {
				return nil, err
			}
			if live != nil && live.UID == object.UID {
				left = append(left, live)
			}
		}
		objects = left
		return left, nil
	}
}

// isOurFinalizer also accepts the one that Flux leaves on an ArtifactGenerator, and Argo CD's, which nothing else would remove.
func isOurFinalizer(name string) bool {
	return name == meta.Finalizer || name == new(generatorv1.ArtifactGenerator).FormerFinalizer() ||
		application.IsResourcesFinalizer(name) || application.IsHookFinalizer(name)
}

// abandon deletes an object of Winch's kinds, and nothing with it.
func (u *Uninstaller) abandon(ctx context.Context, o *Object) error {
	if kept := slices.DeleteFunc(slices.Clone(o.Finalizers), isOurFinalizer); len(kept) < len(o.Finalizers) {
		metadata := map[string]any{"finalizers": kept, "resourceVersion": o.ResourceVersion}
		patch := map[string]any{"metadata": metadata}
		// A controller that runs outside the cluster cannot be stopped from here, but prunes nothing for a suspended object.
		switch o.Kind {
		case "Kustomization", "HelmRelease":
			patch["spec"] = map[string]any{"suspend": true}
		case argov1.ApplicationKind, argov1.ApplicationSetKind:
			metadata["annotations"] = map[string]any{argov1.SkipReconcileAnnotation: "true"}
		}
		body, err := json.Marshal(patch)
		if err != nil {
			return err
		}
		if err := u.kube.Patch(ctx, o, client.RawPatch(types.MergePatchType, body), client.FieldOwner(u.FieldManager)); err != nil {
			return err
		}
	}
	if o.DeletionTimestamp != nil {
		return nil
	}
	// The version is the one without the finalizer, or the one that is suspended.
	return u.kube.Delete(ctx, o, client.PropagationPolicy(metav1.DeletePropagationOrphan), client.Preconditions{UID: &o.UID, ResourceVersion: &o.ResourceVersion})
}

func (u *Uninstaller) delete(ctx context.Context, o *Object, policy metav1.DeletionPropagation) error {
	if o.DeletionTimestamp != nil {
		return nil
	}
	return u.kube.Delete(ctx, o, client.PropagationPolicy(policy), client.Preconditions{UID: &o.UID})
}

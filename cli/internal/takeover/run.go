package takeover

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/winchcd/winch/apis/meta"
)

// Run swaps the controllers. Until the commit is pushed, a failure starts Flux again.
func (p *Plan) Run(ctx context.Context) error {
	// Flux must not start again if it would then apply Winch's manifests.
	reversible := len(p.replaced) == 0 && (p.commit == nil || p.commit.needed || p.owner.Spec.Suspend)
	var tip string
	err := p.stop(ctx)
	if err == nil {
		err = p.protectLeftovers(ctx)
	}
	if err == nil && p.commit != nil {
		if tip, err = p.commit.push(ctx); err == nil {
			p.Progress("%s holds Winch at commit %.8s", p.commit.path, tip)
		} else if p.commit.needed {
			landed, unknown := p.commit.landed(ctx)
			if reversible = reversible && !landed; unknown != nil {
				err = fmt.Errorf("%w\nsee whether the commit arrived all the same: if so, Flux will apply it", err)
			}
		}
	}
	if err != nil && reversible {
		return p.scaler().restart(ctx, p.workloads(), err)
	}
	if err == nil {
		err = p.start(ctx, tip)
	}
	if err != nil {
		return fmt.Errorf("%w\nworkloads keep running, but nothing may be reconciling them: mend the cause, and run this command again", p.mask(err))
	}
	return nil
}

// start holds back whatever applies or commits until the source has let go of Flux's manifests,
// and kustomize-controller until it would find nothing to do.
func (p *Plan) start(ctx context.Context, tip string) error {
	var first, second, last []*unstructured.Unstructured
	for _, object := range p.objects {
		switch deployment := asDeployment(object); {
		case deployment == nil || slices.Contains([]string{sourceController, notificationController}, programOf(deployment)):
			first = append(first, object)
		case programOf(deployment) == kustomizeController:
			last = append(last, object)
		default:
			second = append(second, object)
		}
	}
	for _, step := range []func() error{
		func() error { return p.replace(ctx, first) },
		func() error { return p.awaitSource(ctx, tip) },
		func() error { return p.replace(ctx, second) },
		func() error { return p.deleteLeftovers(ctx) },
		func() error { return p.replace(ctx, last) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	// source-controller's annotation, which says that the takeover has begun, goes last.
	for _, object := range slices.Concat(last, second, first) {
		if deployment := asDeployment(object); deployment != nil {
			w := ofDeployment(deployment)
			if err := p.scaler().edit(ctx, w, w.forgetSize); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Plan) replace(ctx context.Context, objects []*unstructured.Unstructured) error {
	var deployments []string
	for _, object := range objects {
		if err := p.takeFields(ctx, object); err != nil {
			return fmt.Errorf("taking over %s %s: %w", object.GetKind(), object.GetName(), err)
		}
		if asDeployment(object) != nil {
			deployments = append(deployments, object.GetName())
		}
	}
	if err := p.installer().Apply(ctx, objects); err != nil {
		return err
	}
	return p.installer().Await(ctx, p.Namespace, deployments)
}

// takeFields makes the next apply remove the fields that only Flux's manifests had.
func (p *Plan) takeFields(ctx context.Context, desired *unstructured.Unstructured) error {
	if p.policy == nil {
		return nil
	}
	return retry.OnError(retry.DefaultBackoff, apierrors.IsConflict, func() error {
		live := new(unstructured.Unstructured)
		live.SetGroupVersionKind(desired.GroupVersionKind())
		if err := p.kube.Get(ctx, client.ObjectKeyFromObject(desired), live); err != nil {
			return client.IgnoreNotFound(err)
		}
		operations, err := p.policy.Takeover(desired, live)
		if err != nil || operations == nil {
			return err
		}
		patch, err := json.Marshal(operations)
		if err != nil {
			return err
		}
		return p.kube.Patch(ctx, live, client.RawPatch(types.JSONPatchType, patch), client.FieldOwner(p.policy.FieldManager))
	})
}

// awaitSource waits until the owner's source serves Winch's manifests.
func (p *Plan) awaitSource(ctx context.Context, tip string) error {
	if p.commit == nil {
		return nil
	}
	source, token := p.commit.source, time.Now().Format(time.RFC3339Nano)
	key, before := client.ObjectKeyFromObject(source), source.DeepCopy()
	metav1.SetMetaDataAnnotation(&source.ObjectMeta, meta.RequestedAtAnnotation, token)
	if err := p.kube.Patch(ctx, source, client.MergeFrom(before), client.FieldOwner(p.FieldManager)); err != nil {
		return fmt.Errorf("asking GitRepository %s to fetch: %w", key, err)
	}
	err := p.scaler().await(ctx, func() (string, error) {
		if err := p.kube.Get(ctx, key, source); err != nil {
			return "", err
		}
		// A webhook may have replaced the token, and its pass serves as well.
		ready := apimeta.FindStatusCondition(source.Status.Conditions, meta.ReadyCondition)
		handled := source.Status.LastHandledReconcileAt == source.Annotations[meta.RequestedAtAnnotation]
		switch {
		case handled && ready != nil && ready.Status == metav1.ConditionTrue && source.Status.Artifact != nil:
			return "", nil
		case handled && ready != nil:
			return fmt.Sprintf("GitRepository %s: %s", key, ready.Message), nil
		}
		return fmt.Sprintf("GitRepository %s to fetch", key), nil
	})
	if err != nil || strings.HasSuffix(source.Status.Artifact.Revision, ":"+tip) {
		return err
	}
	rendered, err := p.render(ctx, "")
	if err == nil && p.fluxIn(rendered) != "" {
		err = errors.New("it still holds Flux")
	}
	if err != nil {
		return fmt.Errorf("GitRepository %s serves %s, and not commit %.8s: %w", key, source.Status.Artifact.Revision, tip, err)
	}
	return nil
}

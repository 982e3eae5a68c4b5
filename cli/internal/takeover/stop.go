package takeover

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	"github.com/winchcd/winch/apis/meta"
)

func (p *Plan) scaler() scaler { return scaler{p.kube, "Flux", p.FieldManager, p.Progress} }

// stop leaves notification-controller to be rolled over, so that no webhook is refused.
func (p *Plan) stop(ctx context.Context) error {
	// kustomize-controller would start the others again.
	if err := p.scaleDown(ctx, kustomizeController, imageAutomation, imageReflector); err != nil {
		return err
	}
	if slices.ContainsFunc(p.remaining, func(d *appsv1.Deployment) bool { return programOf(d) == helmController && *d.Spec.Replicas > 0 }) {
		if err := p.stopHelm(ctx); err != nil {
			return err
		}
	}
	return p.scaleDown(ctx, helmController, sourceWatcher, sourceController)
}

// stopHelm picks an idle moment: a release that is cut short has failed, and mending it makes a revision.
func (p *Plan) stopHelm(ctx context.Context) error {
	if err := p.scaler().await(ctx, func() (string, error) { return p.busyRelease(ctx) }); err != nil {
		return err
	}
	if err := p.scaleDown(ctx, helmController); err != nil {
		return err
	}
	busy, err := p.busyRelease(ctx)
	if busy != "" {
		return fmt.Errorf("helm-controller began new work as it was stopped: wait for %s, and run this command again", busy)
	}
	return err
}

func (p *Plan) busyRelease(ctx context.Context) (string, error) {
	var releases helmv2.HelmReleaseList
	if err := p.kube.List(ctx, &releases); err != nil {
		return "", err
	}
	for _, release := range releases.Items {
		ready := apimeta.FindStatusCondition(release.Status.Conditions, meta.ReadyCondition)
		if !release.Spec.Suspend && ready != nil && ready.Status == metav1.ConditionUnknown {
			return fmt.Sprintf("Flux to finish with HelmRelease %s/%s", release.Namespace, release.Name), nil
		}
	}
	return "", nil
}

func (p *Plan) scaleDown(ctx context.Context, programs ...string) error {
	return p.scaler().stop(ctx, p.workloads(programs...))
}

// workloads returns Flux's that run the programs, or with none named, all.
func (p *Plan) workloads(programs ...string) (workloads []workload) {
	for _, deployment := range p.remaining {
		if len(programs) == 0 || slices.Contains(programs, programOf(deployment)) {
			workloads = append(workloads, ofDeployment(deployment))
		}
	}
	return workloads
}

package reconciler

import (
	"context"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/applier"
	"github.com/winchcd/winch/internal/apply"
	"github.com/winchcd/winch/internal/delivery"
	"github.com/winchcd/winch/internal/events"
)

// target is a Kustomization's applier, with what it was made from.
type target struct {
	*apply.Applier
	reference   *meta.KubeConfigReference
	remote      applier.Remote
	ignore      []meta.IgnoreRule
	healthRules []meta.HealthCheckExpr
	release     func()
}

func (t *target) close() {
	if t != nil {
		t.Close()
		t.release()
	}
}

// connect gives the state a target that fits the spec, and makes sure that the status is about its cluster.
func (h *host) connect(ctx context.Context) error {
	if err := h.chooseTarget(ctx); err != nil {
		return err
	}
	status, reached := &h.pass.Object.Status, h.state.target.Cluster
	if status.Cluster != "" && status.Cluster != reached.ID {
		// A mistyped address must not cost the inventory.
		if _, err := reached.ResolveAny(ctx, schema.GroupVersionKind{Kind: "Namespace"}); err != nil {
			return fmt.Errorf("spec.kubeConfig: %w", err)
		}
		h.leaveCluster()
	}
	status.Cluster = reached.ID
	return nil
}

func (h *host) leaveCluster() {
	status := &h.pass.Object.Status
	if left := h.state.driver.Move(&status.Delivery); left > 0 {
		h.pass.Event(events.Event{Severity: events.Info, Reason: kustomizev1.PruneBlockedReason, Message: fmt.Sprintf(
			"%d objects were left in the previous cluster, because spec.kubeConfig now leads to another", left)})
	}
	status.LastAppliedRevision, status.LastAppliedOriginRevision = "", ""
	h.distrust()
}

// chooseTarget keeps the present target, and all that it has verified, unless the cluster, the identity or the rules changed.
func (h *host) chooseTarget(ctx context.Context) error {
	r, k, s := h.reconciler, h.pass.Object, h.state
	found, err := r.FindRemote(ctx, h.pass.Refs, k.Namespace, k.Spec.KubeConfig)
	if err != nil {
		return err
	}
	user := r.User(k.Namespace, k.Spec.ServiceAccountName)
	if t := s.target; t != nil && t.User == user && reflect.DeepEqual(t.reference, k.Spec.KubeConfig) && t.remote == found &&
		reflect.DeepEqual(t.ignore, k.Spec.Ignore) && reflect.DeepEqual(t.healthRules, k.Spec.HealthCheckExprs) {
		return nil
	}

	t := &target{reference: k.Spec.KubeConfig, remote: found, ignore: k.Spec.Ignore, healthRules: k.Spec.HealthCheckExprs}
	key := client.ObjectKeyFromObject(k)
	config := apply.Config{
		User: user, Judge: s.rules.judge, Concurrency: r.Settings.Concurrency,
		Policy: s.rules.policy, Claims: r.claims, Taken: r.TakenFrom(kustomizev1.KustomizationKind),
		Wake: func() { r.controller.Wake(key) },
	}
	config.Policy.OverrideManagers, config.Policy.CustomStage = r.Settings.OverrideManagers, r.customStage
	if k.Spec.KubeConfig == nil {
		config.Protected = r.Protected
	}
	if config.Cluster, t.release, err = r.Acquire(found); err != nil {
		return err
	}
	if t.Applier, err = apply.New(r.Watcher, config); err != nil {
		t.release()
		return err
	}
	if s.target != nil && !reflect.DeepEqual(s.target.reference, t.reference) {
		// What was applied to one cluster is nothing to heal another to.
		s.driver = delivery.Driver{}
	}
	s.target.close()
	s.target = t
	return nil
}

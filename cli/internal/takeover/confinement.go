package takeover

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/winchcd/winch/internal/recognise"
)

func (p *Plan) objectTo(format string, args ...any) {
	p.Objections = append(p.Objections, fmt.Sprintf(format, args...))
}

// objectsOf returns those of Winch's objects that are of one kind.
func objectsOf[T any](p *Plan, kind string) ([]T, error) {
	var typed []T
	for _, object := range p.objects {
		if object.GetKind() != kind {
			continue
		}
		var each T
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &each); err != nil {
			return nil, fmt.Errorf("%s %s: %w", kind, object.GetName(), err)
		}
		typed = append(typed, each)
	}
	return typed, nil
}

func isClusterAdmin(ctx context.Context, kube client.Client, namespace, account string) (bool, error) {
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:               "system:serviceaccount:" + namespace + ":" + account,
		ResourceAttributes: &authorizationv1.ResourceAttributes{Group: "*", Resource: "*", Verb: "*"},
	}}
	if err := kube.Create(ctx, review); err != nil {
		return false, fmt.Errorf("asking what %s may do: %w", account, err)
	}
	return review.Status.Allowed, nil
}

// compareRights objects if a controller whose rights the user has narrowed would get them all again.
func (p *Plan) compareRights(ctx context.Context) error {
	bindings, err := objectsOf[rbacv1.ClusterRoleBinding](p, "ClusterRoleBinding")
	for _, binding := range bindings {
		for _, subject := range binding.Subjects {
			if binding.RoleRef.Name != "cluster-admin" || subject.Kind != rbacv1.ServiceAccountKind {
				continue
			}
			admin, err := isClusterAdmin(ctx, p.kube, subject.Namespace, subject.Name)
			if err != nil {
				return err
			}
			if !admin {
				p.objectTo("%s would become cluster-admin, which it is not now: patch the ClusterRoleBinding %s as you did Flux's", subject.Name, binding.Name)
			}
		}
	}
	return err
}

// compareIsolation objects if Winch's network policies would let through what the namespace's do not.
func (p *Plan) compareIsolation(ctx context.Context) error {
	policies, err := objectsOf[networkingv1.NetworkPolicy](p, "NetworkPolicy")
	if err != nil {
		return err
	}
	var live networkingv1.NetworkPolicyList
	if err := p.kube.List(ctx, &live, client.InNamespace(p.Namespace)); err != nil {
		return fmt.Errorf("listing network policies: %w", err)
	}
	uncovers := false
	for _, now := range policies {
		i := slices.IndexFunc(live.Items, func(old networkingv1.NetworkPolicy) bool { return old.Name == now.Name })
		switch {
		case i < 0 && len(live.Items) > 0:
			p.objectTo("the new NetworkPolicy %s would allow more than the namespace's own policies do: patch it, or delete it by a patch", now.Name)
		case i < 0:
		case !equality.Semantic.DeepEqual(peers(live.Items[i]), peers(now)):
			p.objectTo("NetworkPolicy %s would lose your changes to whom it allows: make them in a patch that targets it by name", now.Name)
		default:
			uncovers = uncovers || live.Items[i].Spec.PodSelector.Size() == 0 && now.Spec.PodSelector.Size() > 0
		}
	}
	if !uncovers {
		return nil
	}
	var all appsv1.DeploymentList
	if err := p.kube.List(ctx, &all, client.InNamespace(p.Namespace)); err != nil {
		return err
	}
	for i := range all.Items {
		if other := &all.Items[i]; !recognise.Flux(other) && !recognise.Winch(other) {
			p.objectTo("the pods of %s would no longer be covered by Flux's network policies, since Winch's select only its own: give them a policy", other.Name)
		}
	}
	return nil
}

// peers leaves out the ports of ingress rules, which Winch narrows.
func peers(policy networkingv1.NetworkPolicy) networkingv1.NetworkPolicySpec {
	kept := networkingv1.NetworkPolicySpec{Egress: policy.Spec.Egress}
	for _, rule := range policy.Spec.Ingress {
		kept.Ingress = append(kept.Ingress, networkingv1.NetworkPolicyIngressRule{From: rule.From})
	}
	return kept
}

package takeover

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/cli/internal/install"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/plan"
)

// leftover is one of Flux's own objects that Winch does not have.
type leftover struct {
	*unstructured.Unstructured
	// why says what keeps it.
	why string
}

func (l leftover) id() inventory.ID { return inventory.IDOf(l.Unstructured) }

// findLeftovers goes by name, since users give Flux's labels to objects of their own.
func (p *Plan) findLeftovers(ctx context.Context) error {
	type candidates struct {
		kind      schema.GroupVersionKind
		namespace string
		names     []string
	}
	// Some ways of installing Flux add the namespace to a name.
	suffixed := func(names ...string) []string {
		for _, name := range slices.Clone(names) {
			names = append(names, name+"-"+p.Namespace)
		}
		return names
	}
	var folded []string
	for _, deployment := range p.remaining {
		if isFolded(deployment) {
			folded = append(folded, deployment.Name)
		}
	}
	// Bindings go before the roles that they would keep.
	for _, c := range []candidates{
		{rbacv1.SchemeGroupVersion.WithKind("ClusterRoleBinding"), "", suffixed("cluster-reconciler", "crd-controller")},
		{rbacv1.SchemeGroupVersion.WithKind("ClusterRole"), "", suffixed("crd-controller", "flux-edit", "flux-view")},
		{corev1.SchemeGroupVersion.WithKind("ResourceQuota"), p.Namespace, suffixed("critical-pods")},
		{corev1.SchemeGroupVersion.WithKind("Service"), p.Namespace, []string{sourceWatcher}},
		{corev1.SchemeGroupVersion.WithKind("ServiceAccount"), p.Namespace, []string{imageReflector, sourceWatcher}},
		{appsv1.SchemeGroupVersion.WithKind("Deployment"), p.Namespace, folded},
	} {
		for _, name := range c.names {
			if err := p.consider(ctx, c.kind, client.ObjectKey{Namespace: c.namespace, Name: name}); err != nil {
				return fmt.Errorf("looking at %s %s: %w", c.kind.Kind, name, err)
			}
		}
	}
	return nil
}

func (p *Plan) consider(ctx context.Context, kind schema.GroupVersionKind, key client.ObjectKey) (err error) {
	left := leftover{Unstructured: new(unstructured.Unstructured)}
	left.SetGroupVersionKind(kind)
	if err := p.kube.Get(ctx, key, left.Unstructured); err != nil {
		return client.IgnoreNotFound(err)
	}
	isFluxs := kind.Kind == "Deployment" || left.GetLabels()[install.PartOfLabel] == "flux"
	if !isFluxs || ownerOf(left) != ownerOf(p.deployments()[0]) || p.stillRendered(left.id()) {
		return nil
	}
	if left.why, err = p.use(ctx, left); left.why == "" {
		p.removed = append(p.removed, left)
	} else {
		p.kept = append(p.kept, left)
	}
	return err
}

func (p *Plan) stillRendered(id inventory.ID) bool {
	return p.rendered != nil && slices.ContainsFunc(p.rendered.Manifests, func(m plan.Manifest) bool {
		return m.ID.GroupKind() == id.GroupKind() && m.ID.Name == id.Name && (id.Namespace == "" || m.ID.Namespace == id.Namespace)
	})
}

// use says what other than Flux may depend on a leftover.
func (p *Plan) use(ctx context.Context, left leftover) (string, error) {
	switch left.GetKind() {
	case "ResourceQuota":
		return "without which some clusters admit no critical pod to the namespace", nil
	case "ClusterRoleBinding":
		subjects, _, err := unstructured.NestedSlice(left.Object, "subjects")
		for _, each := range subjects {
			subject, _ := each.(map[string]any)
			name, _ := subject["name"].(string)
			if subject["namespace"] != p.Namespace || !slices.Contains(install.DefaultComponents(), name) && install.Successors[name] == "" {
				return "which also binds " + name, nil
			}
		}
		return "", err
	case "ClusterRole":
		return p.binder(ctx, left.GetName())
	}
	return "", nil
}

func (p *Plan) binder(ctx context.Context, role string) (string, error) {
	for _, kind := range []string{"ClusterRoleBinding", "RoleBinding"} {
		bindings := new(unstructured.UnstructuredList)
		bindings.SetGroupVersionKind(rbacv1.SchemeGroupVersion.WithKind(kind + "List"))
		if err := p.kube.List(ctx, bindings); err != nil {
			return "", err
		}
		for i := range bindings.Items {
			binding := leftover{Unstructured: &bindings.Items[i]}
			ref, _, _ := unstructured.NestedStringMap(binding.Object, "roleRef")
			goes := slices.ContainsFunc(p.removed, func(l leftover) bool { return l.GetUID() == binding.GetUID() })
			if ref["kind"] == "ClusterRole" && ref["name"] == role && !goes {
				return fmt.Sprintf("which %s uses", binding.id()), nil
			}
		}
	}
	return "", nil
}

// protectLeftovers keeps the owner from pruning what stays, whichever controller applies the commit.
func (p *Plan) protectLeftovers(ctx context.Context) error {
	if p.owner == nil {
		return nil
	}
	for _, left := range p.kept {
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"disabled"}}}`, kustomizev1.PruneKey)
		if err := p.kube.Patch(ctx, left.Unstructured, client.RawPatch(types.MergePatchType, patch), client.FieldOwner(p.FieldManager)); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("keeping %s: %w", left.id(), err)
		}
	}
	return nil
}

// deleteLeftovers leaves the owner nothing to prune.
func (p *Plan) deleteLeftovers(ctx context.Context) error {
	for _, left := range p.removed {
		if err := p.kube.Delete(ctx, left.Unstructured, client.Preconditions{UID: new(left.GetUID())}); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting %s: %w", left.id(), err)
		}
		p.Progress("%s deleted", left.id())
	}
	return nil
}

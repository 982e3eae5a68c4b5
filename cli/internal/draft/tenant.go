package draft

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/recognise"
)

// TenantLabel names the tenant that a Namespace, ServiceAccount or RoleBinding is for.
const TenantLabel = "toolkit.fluxcd.io/tenant"

const defaultTenantRole = "cluster-admin"

// The kinds that make a tenant.
var (
	NamespaceKind      = corev1.SchemeGroupVersion.WithKind("Namespace")
	ServiceAccountKind = corev1.SchemeGroupVersion.WithKind("ServiceAccount")
	RoleBindingKind    = rbacv1.SchemeGroupVersion.WithKind("RoleBinding")
)

// Tenant is the form of `create tenant`.
func Tenant() *Form {
	f := newForm(schema.GroupVersionKind{Kind: "tenant"},
		"shop --with-namespace shop-staging,shop-production",
		"shop --with-namespace shop --cluster-role admin --export")
	f.need("with-namespace")
	namespaces := f.Flags.StringSlice("with-namespace", nil, "The tenant's namespaces, with commas between them")
	account := f.parsed("with-service-account", "Name of the tenant's ServiceAccount. The default is the tenant's name", objectName)
	role := f.Flags.String("cluster-role", defaultTenantRole, "The ClusterRole that the tenant has within its namespaces")
	skip := f.Flags.Bool("skip-namespace", false, "Leave the namespaces, which must exist, as they are")
	f.then(func(r *filling) error {
		tenant := r.Name
		r.Draft = nil
		if len(tenant) > 63 {
			return errors.New("a tenant's name is a label's value, and so has at most 63 characters")
		}
		if err := r.checkRole(*role); err != nil {
			return fmt.Errorf("--cluster-role: %w", err)
		}
		r.labels[TenantLabel] = tenant
		for i, namespace := range *namespaces {
			if slices.Contains((*namespaces)[:i], namespace) {
				continue
			}
			if err := r.checkTenantNamespace(tenant, namespace); err != nil {
				return fmt.Errorf("--with-namespace: %w", err)
			}
			if !*skip {
				r.plan.Drafts = append(r.plan.Drafts, r.draft(NamespaceKind, "", namespace))
			}
			serviceAccount := r.draft(ServiceAccountKind, namespace, cmp.Or(*account, tenant))
			binding := r.tenantBinding(tenant, serviceAccount)
			if f.has("cluster-role") {
				binding.put(*role, "roleRef", "name")
				binding.put("ClusterRole", "roleRef", "kind")
			}
			r.plan.Drafts = append(r.plan.Drafts, serviceAccount, binding)
		}
		return nil
	})
	return f
}

func (r *filling) tenantBinding(tenant string, account *Draft) *Draft {
	binding := r.draft(RoleBindingKind, account.Namespace, tenant+"-reconciler")
	binding.defaults = []edit{{[]string{"roleRef"}, fields{"apiGroup": rbacv1.GroupName, "kind": "ClusterRole", "name": defaultTenantRole}}}
	subjects := []any{
		fields{"apiGroup": rbacv1.GroupName, "kind": rbacv1.UserKind, "name": "gotk:" + account.Namespace + ":reconciler"},
		fields{"kind": rbacv1.ServiceAccountKind, "name": account.Name, "namespace": account.Namespace},
	}
	binding.put(subjects, "subjects")
	binding.reviews = append(binding.reviews, func(live, next *unstructured.Unstructured) error {
		bound, _ := live.DeepCopy().Object["subjects"].([]any)
		for _, subject := range subjects {
			if !slices.ContainsFunc(bound, func(other any) bool { return reflect.DeepEqual(subject, other) }) {
				bound = append(bound, subject)
			}
		}
		next.Object["subjects"] = bound
		return nil
	})
	return binding
}

// checkRole catches a misspelt role, which Kubernetes would bind without a word.
func (r *filling) checkRole(role string) error {
	if role == "" {
		return errors.New("it is empty")
	}
	if r.request.Cluster == nil {
		return nil
	}
	_, err := r.cluster().Resource(rbacv1.SchemeGroupVersion.WithResource("clusterroles")).Get(r.ctx, role, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("there is no ClusterRole %s: `kubectl get clusterroles` lists them", role)
	}
	// Whoever may not read roles may still be allowed to bind one.
	return nil
}

// checkTenantNamespace refuses a namespace whose ServiceAccounts, which a tenant may act as, have rights beyond it.
func (r *filling) checkTenantNamespace(tenant, namespace string) error {
	if _, err := namespaceName(namespace); err != nil {
		return err
	}
	refuse := func(why string) error {
		return fmt.Errorf("%s %s, where a tenant could act as the controllers and so be cluster-admin: give the tenant a namespace of its own", namespace, why)
	}
	switch {
	case namespace == metav1.NamespaceSystem:
		return refuse("is Kubernetes' own namespace")
	case namespace == meta.DefaultNamespace:
		return refuse("is Winch's own namespace")
	case r.request.Cluster == nil && namespace == r.request.Namespace:
		return refuse("is, by --namespace, Winch's own namespace")
	case r.request.Cluster == nil:
		return nil
	}
	deployments, err := r.cluster().Resource(appsv1.SchemeGroupVersion.WithResource("deployments")).Namespace(namespace).List(r.ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("cannot tell whether Winch runs in %s: %w", namespace, err)
	}
	if slices.ContainsFunc(deployments.Items, func(d unstructured.Unstructured) bool { return recognise.Controller(&d) }) {
		return refuse("is Winch's own namespace")
	}
	live, err := (&Draft{Kind: NamespaceKind, Name: namespace}).read(r.ctx, r.cluster())
	if live == nil {
		return err
	}
	if other := live.GetLabels()[TenantLabel]; other != "" && other != tenant {
		return fmt.Errorf("%s belongs to tenant %s: choose another, or remove its label %s", namespace, other, TenantLabel)
	}
	return nil
}

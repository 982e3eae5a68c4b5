// Package clusters registers other clusters as destinations of Applications: an account there, and its Secret here.
package clusters

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

// These labels mark what is made for an account. Nothing without them is changed or deleted.
const (
	accountLabel          = "winch.dev/account"
	accountNamespaceLabel = "winch.dev/account-namespace"
)

// Account is the ServiceAccount that Winch acts as in another cluster.
type Account struct {
	Kube client.Client
	client.ObjectKey
}

func (a Account) labels() labels.Set {
	return labels.Set{accountLabel: a.Name, accountNamespaceLabel: a.Namespace}
}

func (a Account) owns(object client.Object) bool {
	return a.labels().AsSelector().Matches(labels.Set(object.GetLabels()))
}

func (a Account) serviceAccount() *corev1.ServiceAccount {
	return &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: a.Namespace, Name: a.Name}}
}

func (a Account) tokenSecret() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: a.Namespace, Name: a.Name + "-token"}}
}

func (a Account) describe(object client.Object) string {
	kind, _ := a.Kube.GroupVersionKindFor(object)
	if object.GetNamespace() == "" {
		return kind.Kind + " " + object.GetName()
	}
	return kind.Kind + " " + object.GetNamespace() + "/" + object.GetName()
}

// Grant gives the account every right in the namespaces and no other, or without any, in the whole cluster. It returns its token.
func (a Account) Grant(ctx context.Context, namespaces []string) (string, error) {
	for _, name := range namespaces {
		if err := a.Kube.Get(ctx, client.ObjectKey{Name: name}, &corev1.Namespace{}); apierrors.IsNotFound(err) {
			return "", fmt.Errorf("--namespace: that cluster has no namespace %s: create it first", name)
		}
	}
	account, secret := a.serviceAccount(), a.tokenSecret()
	if err := a.write(ctx, account, func() { account.AutomountServiceAccountToken = new(false) }); err != nil {
		return "", err
	}
	scopes := namespaces
	if len(scopes) == 0 {
		scopes = []string{metav1.NamespaceAll}
	}
	for _, scope := range scopes {
		if err := a.grantIn(ctx, scope); err != nil {
			return "", err
		}
	}
	if err := a.withdraw(ctx, scopes); err != nil {
		return "", err
	}
	err := a.write(ctx, secret, func() {
		secret.Type = corev1.SecretTypeServiceAccountToken
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, corev1.ServiceAccountNameKey, a.Name)
	})
	if err != nil {
		return "", err
	}
	var token string
	err = wait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, func(ctx context.Context) (done bool, err error) {
		token, err = a.token(ctx)
		return token != "", err
	})
	if err != nil {
		return "", fmt.Errorf("waiting for that cluster to put a token in %s: %w", a.describe(secret), err)
	}
	return token, nil
}

func (a Account) token(ctx context.Context) (string, error) {
	secret := a.tokenSecret()
	err := a.Kube.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	return string(secret.Data[corev1.ServiceAccountTokenKey]), err
}

func (a Account) grantIn(ctx context.Context, namespace string) error {
	name := metav1.ObjectMeta{Namespace: namespace, Name: a.Name}
	rules := []rbacv1.PolicyRule{{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"*"}}}
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: a.Namespace, Name: a.Name}}
	ref := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: a.Name}
	if namespace == metav1.NamespaceAll {
		role, binding := &rbacv1.ClusterRole{ObjectMeta: name}, &rbacv1.ClusterRoleBinding{ObjectMeta: name}
		if err := a.write(ctx, role, func() { role.Rules = rules }); err != nil {
			return err
		}
		ref.Kind = "ClusterRole"
		return a.write(ctx, binding, func() { binding.RoleRef, binding.Subjects = ref, subjects })
	}
	role, binding := &rbacv1.Role{ObjectMeta: name}, &rbacv1.RoleBinding{ObjectMeta: name}
	if err := a.write(ctx, role, func() { role.Rules = rules }); err != nil {
		return err
	}
	return a.write(ctx, binding, func() { binding.RoleRef, binding.Subjects = ref, subjects })
}

func (a Account) write(ctx context.Context, object client.Object, fill func()) error {
	_, err := controllerutil.CreateOrUpdate(ctx, a.Kube, object, func() error {
		if object.GetResourceVersion() != "" && !a.owns(object) {
			return errNotOurs
		}
		marked := a.labels()
		maps.Copy(marked, object.GetLabels())
		object.SetLabels(marked)
		fill()
		return nil
	})
	if err != nil {
		return fmt.Errorf("writing %s in that cluster: %w", a.describe(object), err)
	}
	return nil
}

// withdraw deletes the account's bindings and roles, but for those in kept. The empty namespace is the whole cluster.
func (a Account) withdraw(ctx context.Context, kept []string) error {
	for _, list := range []client.ObjectList{&rbacv1.ClusterRoleBindingList{}, &rbacv1.RoleBindingList{}, &rbacv1.ClusterRoleList{}, &rbacv1.RoleList{}} {
		if err := a.Kube.List(ctx, list, client.MatchingLabels(a.labels())); err != nil {
			return fmt.Errorf("looking for the account's earlier rights: %w", err)
		}
		err := apimeta.EachListItem(list, func(item runtime.Object) error {
			if object, _ := item.(client.Object); object.GetName() == a.Name && !slices.Contains(kept, object.GetNamespace()) {
				return a.delete(ctx, object)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (a Account) delete(ctx context.Context, object client.Object) error {
	if err := a.Kube.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting %s in that cluster: %w", a.describe(object), err)
	}
	return nil
}

// Revoke deletes all that Grant made.
func (a Account) Revoke(ctx context.Context) error {
	if err := a.withdraw(ctx, nil); err != nil {
		return err
	}
	for _, object := range []client.Object{a.serviceAccount(), a.tokenSecret()} {
		if err := a.Kube.Get(ctx, client.ObjectKeyFromObject(object), object); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("reading %s in that cluster: %w", a.describe(object), err)
		}
		if !a.owns(object) {
			continue
		}
		if err := a.delete(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

var errNotOurs = errors.New("it exists, and `winch cluster add` did not make it for this account: choose another --service-account")

package clusters

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/application/destination"
)

const clusterType = "cluster"

// Registry is the cluster Secrets of a control namespace, as they were when it was opened.
type Registry struct {
	// Clusters includes the local one.
	Clusters []destination.Cluster
	// Unusable names the Secrets that describe no server.
	Unusable error

	kube      client.Client
	namespace string
	secrets   []corev1.Secret
}

func newClient(config *rest.Config) (client.Client, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), argov1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	return client.New(config, client.Options{Scheme: scheme})
}

// Open reads the Secrets.
func Open(ctx context.Context, config *rest.Config, namespace string) (*Registry, error) {
	kube, err := newClient(config)
	if err != nil {
		return nil, err
	}
	if err := kube.Get(ctx, client.ObjectKey{Name: namespace}, &corev1.Namespace{}); apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("there is no namespace %s: pass --control-namespace, or run `winch install --components-extra application-controller` first", namespace)
	}
	var list corev1.SecretList
	if err := kube.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabels{argov1.SecretTypeLabel: clusterType}); err != nil {
		return nil, fmt.Errorf("listing the cluster Secrets: %w", err)
	}
	r := &Registry{kube: kube, namespace: namespace, secrets: list.Items}
	r.Clusters, r.Unusable = destination.List(r.secrets)
	slices.SortStableFunc(r.Clusters, func(a, b destination.Cluster) int { return strings.Compare(a.Name, b.Name) })
	return r, nil
}

func (r *Registry) secretOf(c destination.Cluster) *corev1.Secret {
	return r.secrets[slices.IndexFunc(r.secrets, func(s corev1.Secret) bool { return s.Name == c.Secret })].DeepCopy()
}

func (r *Registry) where(match func(destination.Cluster) bool) []destination.Cluster {
	return slices.DeleteFunc(slices.Clone(r.Clusters), func(c destination.Cluster) bool { return !match(c) })
}

// Applications lists those of every namespace, or those of the control namespace for a user who may see no more.
func (r *Registry) Applications(ctx context.Context, needsAll bool) ([]argov1.Application, error) {
	var list argov1.ApplicationList
	err := r.kube.List(ctx, &list)
	if apierrors.IsForbidden(err) && !needsAll {
		err = r.kube.List(ctx, &list, client.InNamespace(r.namespace))
	}
	if err != nil && !apimeta.IsNoMatchError(err) {
		return nil, fmt.Errorf("listing the Applications: %w", err)
	}
	return list.Items, nil
}

// Users returns the Applications that name a cluster.
func Users(c destination.Cluster, apps []argov1.Application) []argov1.Application {
	return slices.DeleteFunc(slices.Clone(apps), func(app argov1.Application) bool {
		return app.Spec.Destination.Name != c.Name && strings.TrimRight(app.Spec.Destination.Server, "/") != c.Server
	})
}

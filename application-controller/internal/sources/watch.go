package sources

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/application-controller/internal/control"
)

// anySource is the reference that wakes every consumer.
var anySource argov1.SourceReference

func (p *Provider) notify(ref argov1.SourceReference) {
	for _, changed := range p.listeners {
		changed(ref)
	}
}

func (p *Provider) watch(ctx context.Context) error {
	made, err := labels.Parse(madeLabel)
	if err != nil {
		return err
	}
	p.local, err = p.namespace.NewCache(p.mgr, map[client.Object]cache.ByObject{
		&corev1.Secret{}:    {Label: made},
		&corev1.ConfigMap{}: {Transform: keepTrustOnly},
	})
	if err != nil {
		return err
	}
	err = errors.Join(
		p.namespace.OnChange(func(changed control.SecretType) {
			if changed == control.RepositorySecret || changed == control.TemplateSecret {
				p.notify(anySource)
			}
		}),
		follow(ctx, p.local, new(corev1.ConfigMap), func(configMap, _ *corev1.ConfigMap, _ bool) {
			if slices.Contains(trustMaps, configMap.Name) {
				p.notify(anySource)
			}
		}),
		follow(ctx, p.local, new(corev1.Secret), func(secret, _ *corev1.Secret, _ bool) {
			if ref, derived := sourceOf(secret); derived {
				p.notifyReaders(ctx, ref)
			}
		}),
	)
	for _, kind := range kinds {
		err = errors.Join(err, follow(ctx, p.mgr.GetCache(), newSource(kind), func(object, before source, updated bool) {
			if object.GetNamespace() == p.namespace.Name && (!updated || differs(before, object)) {
				p.notifyReaders(ctx, argov1.SourceReference{Kind: kind, Name: object.GetName()})
			}
		}))
	}
	return err
}

func keepTrustOnly(item any) (any, error) {
	if configMap, ok := item.(*corev1.ConfigMap); ok && !slices.Contains(trustMaps, configMap.Name) {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
			Namespace: configMap.Namespace, Name: configMap.Name, ResourceVersion: configMap.ResourceVersion,
		}}, nil
	}
	return item, nil
}

func follow[T client.Object](ctx context.Context, from cache.Cache, empty T, changed func(object, before T, updated bool)) error {
	informer, err := from.GetInformer(ctx, empty)
	if err != nil {
		return err
	}
	return control.Follow(informer, changed)
}

// differs leaves out what no consumer sees, such as a fetch in progress or a new request.
func differs(before, after source) bool {
	seen := func(s source) []any {
		return []any{s.GetUID(), s.GetGeneration(), madeHere(s), s.GetArtifact(), failed(s), s.CommonStatus().LastHandledReconcileAt}
	}
	return (requested(before) && !requested(after)) || !equality.Semantic.DeepEqual(seen(before), seen(after))
}

// notifyReaders reports a HelmRepository as its charts, which are what consumers list.
func (p *Provider) notifyReaders(ctx context.Context, ref argov1.SourceReference) {
	if ref.Kind != sourcev1.HelmRepositoryKind {
		p.notify(ref)
		return
	}
	var charts sourcev1.HelmChartList
	if err := p.mgr.GetCache().List(ctx, &charts, client.InNamespace(p.namespace.Name), client.UnsafeDisableDeepCopy); err != nil {
		p.notify(anySource)
	}
	for i := range charts.Items {
		if chart := &charts.Items[i]; repositoryOf(chart) == ref {
			p.notify(argov1.SourceReference{Kind: sourcev1.HelmChartKind, Name: chart.Name})
		}
	}
}

// sourceOf returns the source that a Secret was made for.
func sourceOf(secret *corev1.Secret) (ref argov1.SourceReference, derived bool) {
	ref.Kind, ref.Name, derived = strings.Cut(secret.Annotations[sourceAnnotation], "/")
	return ref, derived
}

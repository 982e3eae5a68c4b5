package main

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
)

// listVisible lists a kind in every namespace, or if that is forbidden, in one. whole says which it did.
func listVisible(ctx context.Context, client dynamic.Interface, k *kind, namespace string) (objects []*object, whole bool, err error) {
	list, err := client.Resource(k.resource).List(ctx, metav1.ListOptions{})
	if whole = !apierrors.IsForbidden(err); !whole {
		list, err = client.Resource(k.resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
	}
	if err != nil {
		return nil, whole, err
	}
	for i := range list.Items {
		o, err := parseObject(k, &list.Items[i])
		if err != nil {
			return nil, whole, err
		}
		objects = append(objects, o)
	}
	return objects, whole, nil
}

// prunersOf names the appliers that delete what leaves a source, also where other sources lie between.
func (c *creator) prunersOf(ctx context.Context, client dynamic.Interface, source ref) (pruners []string, err error) {
	readers := map[ref][]*object{}
	for _, k := range without(kinds, func(k *kind) bool {
		return k.isArgo() || !k.applies && k.sourceRef == nil && k.family != source.kind.family
	}) {
		objects, whole, err := listVisible(ctx, client, k, source.namespace)
		switch {
		case apierrors.IsNotFound(err), apierrors.IsForbidden(err) && !k.applies:
		case err != nil:
			return nil, fmt.Errorf("listing %s: %w", k.resource.Resource, err)
		case !whole && k.applies:
			c.progress("warning: you may not list the %s of other namespaces, which may read it too", k.resource.Resource)
		}
		for _, o := range objects {
			for _, from := range contentSources(o) {
				readers[from] = append(readers[from], o)
			}
		}
	}
	reached := []ref{source}
	for i := 0; i < len(reached); i++ {
		for _, o := range readers[reached[i]] {
			if slices.Contains(reached, o.ref) {
				continue
			}
			reached = append(reached, o.ref)
			if prunes, _, _ := unstructured.NestedBool(o.raw.Object, "spec", "prune"); prunes || o.release != nil && len(o.release.Status.History) > 0 {
				pruners = append(pruners, o.String())
			}
		}
	}
	return pruners, nil
}

// contentSources returns the objects whose files go into an object's artifact or render.
func contentSources(o *object) []ref {
	sources := o.readsFrom()
	if o.release != nil && o.release.Spec.Chart != nil {
		sources = append(sources, repositoryOf(o.release))
	}
	includes, _, _ := unstructured.NestedSlice(o.raw.Object, "spec", "include")
	for _, each := range includes {
		include, _ := each.(fields)
		name, _, _ := unstructured.NestedString(include, "repository", "name")
		sources = append(sources, ref{o.kind, o.namespace, name})
	}
	return sources
}

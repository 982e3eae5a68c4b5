package main

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	fieldselect "k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/dynamic"

	"github.com/winchcd/winch/cli/internal/feed"
)

// list leaves out the kinds that are not installed. It returns what it could list even with an error.
func (a *app) list(ctx context.Context, client dynamic.Interface, members []*kind, allNamespaces bool) ([]*object, error) {
	return a.listLabelled(ctx, client, members, allNamespaces, "")
}

func (a *app) listLabelled(ctx context.Context, client dynamic.Interface, members []*kind, allNamespaces bool, selector string) ([]*object, error) {
	var objects []*object
	var errs []error
	err := a.forServedKinds(ctx, members, allNamespaces, func(k *kind, namespace string) error {
		list, err := client.Resource(k.resource).Namespace(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			return fmt.Errorf("listing %s: %w", k.resource.Resource, err)
		}
		for i := range list.Items {
			o, err := parseObject(k, &list.Items[i])
			if errs = append(errs, err); err == nil {
				objects = append(objects, o)
			}
		}
		return nil
	})
	return objects, errors.Join(append(errs, err)...)
}

// openFeeds is list for a command that goes on to watch.
func (a *app) openFeeds(ctx context.Context, client dynamic.Interface, members []*kind, allNamespaces bool) ([]*feed.Feed, error) {
	var feeds []*feed.Feed
	err := a.forServedKinds(ctx, members, allNamespaces, func(k *kind, namespace string) error {
		f, err := feed.Open(ctx, k.resource.Resource, client.Resource(k.resource).Namespace(namespace), "")
		if err == nil {
			feeds = append(feeds, f)
		}
		return err
	})
	return feeds, err
}

// openFeeds watches one object, which need not exist.
func (r ref) openFeeds(ctx context.Context, client dynamic.Interface) ([]*feed.Feed, error) {
	f, err := feed.Open(ctx, r.kind.resource.Resource, r.api(client), fieldselect.OneTermEqualSelector("metadata.name", r.name).String())
	if notServed(err) {
		return nil, r.kind.errNotServed()
	} else if err != nil {
		return nil, err
	}
	return []*feed.Feed{f}, nil
}

// parseFed reads an object of a feed, which may hold several kinds.
func parseFed(raw *unstructured.Unstructured) (*object, error) {
	return parseObject(kindNamed(raw.GetKind()), raw)
}

// forServedKinds goes on after a kind that fails, unless the others would fail alike.
func (a *app) forServedKinds(ctx context.Context, members []*kind, allNamespaces bool, visit func(k *kind, namespace string) error) error {
	members = a.ownKinds(ctx, members)
	var errs []error
	absent := 0
	for _, k := range members {
		err := visit(k, a.listedNamespace(k, allNamespaces))
		if notServed(err) {
			absent++
			continue
		}
		// Whoever is confined to flux-system did not ask for argocd.
		if apierrors.IsForbidden(err) && !allNamespaces && a.namespaceOf(k) != a.namespace {
			a.progress("warning: you may not list the %s of namespace %s", k.resource.Resource, a.namespaceOf(k))
			continue
		}
		errs = append(errs, err)
		if err != nil && (apierrors.IsUnauthorized(err) || !holdsError[*apierrors.StatusError](err)) {
			break
		}
	}
	if absent == len(members) {
		return members[0].errNotServed()
	}
	return errors.Join(errs...)
}

func (a *app) listedNamespace(k *kind, allNamespaces bool) string {
	if allNamespaces {
		return metav1.NamespaceAll
	}
	return a.namespaceOf(k)
}

// scope says where list looked.
func (a *app) scope(allNamespaces bool) string {
	if allNamespaces {
		return "any namespace"
	}
	return "namespace " + a.namespace + "; -A looks in all of them"
}

// labelFlag is the value of -l. It takes every object until it is set.
type labelFlag struct{ selector labels.Selector }

func (l *labelFlag) Type() string { return "string" }

func (l *labelFlag) Set(text string) (err error) {
	l.selector, err = labels.Parse(text)
	return err
}

func (l *labelFlag) String() string {
	if l.selector == nil {
		return ""
	}
	return l.selector.String()
}

// takes is for watches. Were the server to select, an object that loses its label would seem deleted.
func (l *labelFlag) takes(o *object) bool {
	return l.selector == nil || l.selector.Matches(labels.Set(o.raw.GetLabels()))
}

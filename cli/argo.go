package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/inspect"
)

// isArgo is true of the kinds that Winch shares with Argo CD, whose CRDs may be absent or not Winch's.
func (k *kind) isArgo() bool { return k != nil && k.resource.Group == argov1.GroupVersion.Group }

// namespaceOf returns where to look for a kind, which may be nil.
func (a *app) namespaceOf(k *kind) string {
	if k.isArgo() && !a.namespaceIsGiven() {
		return argov1.DefaultControlNamespace
	}
	return a.namespace
}

func (a *app) namespaceIsGiven() bool { return a.namespaceFlag != nil && a.namespaceFlag.Changed }

// ref names an object as the command line does. Argo CD's kinds may be NAMESPACE/NAME.
func (a *app) ref(k *kind, name string) ref {
	if namespace, rest, found := strings.Cut(name, "/"); found && k.isArgo() {
		return ref{k, namespace, rest}
	}
	return ref{k, a.namespaceOf(k), name}
}

// checkArgoNames refuses what ref would misread.
func (a *app) checkArgoNames(k *kind, names ...string) error {
	for _, name := range names {
		switch named := a.ref(k, name); {
		case !k.isArgo():
		case named.name == "" || strings.Contains(named.name, "/") || len(validation.IsDNS1123Label(named.namespace)) > 0:
			return usagef("%q is neither NAME nor NAMESPACE/NAME", name)
		case a.namespaceIsGiven() && named.namespace != a.namespace:
			return usagef("%q is not in the namespace %s, which -n names: give one or the other", name, a.namespace)
		}
	}
	return nil
}

// clusterOf names an Application's destination.
func clusterOf(application *argov1.Application) string {
	return cmp.Or(application.Spec.Destination.Name, inspect.HideInURL(application.Spec.Destination.Server))
}

// lacksWinchCRDs is true if the Argo kinds are known to be absent, or Argo CD's own, which give an
// Application no status subresource. It asks discovery: a listing is forbidden before it is found absent.
func (a *app) lacksWinchCRDs(ctx context.Context) bool {
	client, err := a.typedClient()
	if err != nil {
		return false
	}
	var served metav1.APIResourceList
	if err := client.Discovery().RESTClient().Get().AbsPath("/apis", argov1.GroupVersion.String()).Do(ctx).Into(&served); err != nil {
		return apierrors.IsNotFound(err)
	}
	return !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == applicationKind.resource.Resource+"/status" })
}

// ownKinds keeps a command about all kinds off the objects that Argo CD itself runs.
func (a *app) ownKinds(ctx context.Context, members []*kind) []*kind {
	if len(members) > 1 && slices.ContainsFunc(members, (*kind).isArgo) && a.lacksWinchCRDs(ctx) {
		return without(members, (*kind).isArgo)
	}
	return members
}

// checkAnswerable refuses to ask of an object what only Winch's controller would answer.
func (a *app) checkAnswerable(ctx context.Context, o *object) error {
	if o.kind.isArgo() && !o.passive && len(o.status.Conditions) == 0 && a.lacksWinchCRDs(ctx) {
		return fmt.Errorf("%s is Argo CD's, as its CRD is: `winch migrate argocd` takes it over", o.ref)
	}
	return nil
}

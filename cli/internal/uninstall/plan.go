// Package uninstall removes Winch from a cluster, and leaves what Winch has deployed.
//
// It plans from what is there, so a run that was interrupted can be repeated.
package uninstall

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/cli/internal/install"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/recognise"
)

// Object is as much of one as is needed to delete it.
type Object = metav1.PartialObjectMetadata

// Describe names an object, as in "Deployment flux-system/helm-controller".
func Describe(o *Object) string {
	return o.Kind + " " + strings.TrimPrefix(o.Namespace+"/"+o.Name, "/")
}

// Uninstaller removes the install in one namespace.
type Uninstaller struct {
	Config        *rest.Config
	FieldManager  string
	Namespace     string
	KeepNamespace bool
	// Progress prints one line.
	Progress func(format string, args ...any)

	kube      client.Client
	discovery discovery.DiscoveryInterface
}

// Plan is what an uninstall deletes, in that order.
type Plan struct {
	Controllers []*Object
	// Resources are the objects of Winch's kinds, in every namespace.
	Resources []*Object
	// Parts are the CRDs, roles, Services and the rest of the manifests.
	Parts []*Object
	// Namespace is nil if it stays.
	Namespace *Object
	// Kept says what stays although it might be expected to go, and why.
	Kept []string

	// kinds are those that Winch's CRDs define.
	kinds []schema.GroupVersionKind
}

// Objects lists all that the plan deletes.
func (p *Plan) Objects() []*Object {
	all := slices.Concat(p.Controllers, p.Resources, p.Parts)
	if p.Namespace != nil {
		all = append(all, p.Namespace)
	}
	return all
}

// Plan reads the cluster, and writes nothing.
func (u *Uninstaller) Plan(ctx context.Context) (p *Plan, err error) {
	// Listing every kind of a namespace would warn of each deprecated one.
	config := rest.CopyConfig(u.Config)
	config.WarningHandler = rest.NoWarnings{}
	if u.kube, err = client.New(config, client.Options{}); err != nil {
		return nil, err
	}
	if u.discovery, err = discovery.NewDiscoveryClientForConfig(config); err != nil {
		return nil, err
	}
	p = &Plan{}
	if p.Controllers, err = u.controllers(ctx); err != nil {
		return nil, err
	}
	if err := u.planParts(ctx, p); err != nil {
		return nil, err
	}
	if p.Resources, err = u.resources(ctx, p.kinds); err != nil {
		return nil, err
	}
	namespace, reason, err := u.judgeNamespace(ctx, p)
	if p.Namespace = namespace; reason != "" {
		p.Kept = append(p.Kept, reason)
	}
	return p, err
}

// controllers returns Winch's Deployments, shards included. It fails if any other
// controller of these kinds would go on running, since that would see their deletion and prune.
func (u *Uninstaller) controllers(ctx context.Context) ([]*Object, error) {
	var list appsv1.DeploymentList
	if err := u.kube.List(ctx, &list); err != nil {
		return nil, fmt.Errorf("listing Deployments: %w", err)
	}
	var found []*Object
	for i := range list.Items {
		d := &list.Items[i]
		switch isController := install.IsControllerPod(d.Spec.Template.Labels) || (recognise.Winch(d) && slices.Contains(install.Components(), d.Name)); {
		case recognise.Flux(d):
			return nil, fmt.Errorf("this cluster runs Flux (%s/%s), whose objects and CRDs have the same names as Winch's\n"+
				"nothing was changed: remove Flux with its own command, or finish `winch migrate flux` first", d.Namespace, d.Name)
		case isController && d.Namespace != u.Namespace:
			return nil, fmt.Errorf("the Deployment %[1]s/%[2]s runs a controller of Winch outside namespace %[3]s\n"+
				"nothing was changed: pass --namespace %[1]s, or delete that Deployment first", d.Namespace, d.Name, u.Namespace)
		case isController:
			found = append(found, &Object{TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}, ObjectMeta: d.ObjectMeta})
		}
	}
	return found, nil
}

// planParts takes an object for Winch's if it has both a name from the manifests and their label.
func (u *Uninstaller) planParts(ctx context.Context, p *Plan) error {
	// This profile has every object of the other.
	manifests, err := install.Render(install.Options{
		Namespace: u.Namespace, Registry: "registry.invalid", Tag: "any", Profile: "multi-tenant", Components: install.Components(), SourceReplicas: 1,
	})
	if err != nil {
		return err
	}
	objects, err := dynamic.NewForConfig(u.Config)
	if err != nil {
		return err
	}
	argoCD, err := install.ArgoCDsCRD(ctx, objects)
	if err != nil {
		return err
	}
	for _, manifest := range manifests {
		if kind := manifest.GetKind(); kind == "Namespace" || kind == "Deployment" || argoCD != "" && slices.Contains(argov1.CRDNames(), manifest.GetName()) {
			continue
		}
		live, err := u.get(ctx, manifest.GroupVersionKind(), client.ObjectKeyFromObject(manifest))
		switch {
		case err != nil:
			return err
		case live == nil:
		case !install.IsMarked(live):
			p.Kept = append(p.Kept, Describe(live)+" stays, because it is not labelled as Winch's")
		default:
			p.Parts = append(p.Parts, live)
			if live.Kind == "CustomResourceDefinition" {
				p.kinds = append(p.kinds, definedBy(manifest))
			}
		}
	}
	if err := u.planShards(ctx, p); err != nil {
		return err
	}
	leases, err := u.list(ctx, schema.GroupVersionKind{Group: "coordination.k8s.io", Version: "v1", Kind: "Lease"}, u.Namespace)
	for _, lease := range leases {
		if slices.ContainsFunc(install.Components(), func(name string) bool { return strings.HasPrefix(lease.Name, name+"-leader-election") }) {
			p.Parts = append(p.Parts, lease)
		}
	}
	return err
}

// planShards adds what manifests/sharding makes beside its Deployments.
func (u *Uninstaller) planShards(ctx context.Context, p *Plan) error {
	for _, kind := range []schema.GroupVersionKind{{Version: "v1", Kind: "Service"}, {Group: "policy", Version: "v1", Kind: "PodDisruptionBudget"}} {
		found, err := u.list(ctx, kind, u.Namespace)
		if err != nil {
			return err
		}
		for _, object := range found {
			if install.IsMarked(object) && object.Name == "source-controller-"+object.Labels[install.ShardLabel] {
				p.Parts = append(p.Parts, object)
			}
		}
	}
	return nil
}

// definedBy reads one of Winch's CRDs, which each have one version.
func definedBy(crd *unstructured.Unstructured) (kind schema.GroupVersionKind) {
	kind = inventory.DefinedBy(crd).WithVersion("")
	versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	for _, each := range versions {
		if version, _ := each.(map[string]any); version["storage"] == true {
			kind.Version, _ = version["name"].(string)
		}
	}
	return kind
}

func (u *Uninstaller) resources(ctx context.Context, kinds []schema.GroupVersionKind) ([]*Object, error) {
	var all []*Object
	for _, kind := range kinds {
		found, err := u.list(ctx, kind, metav1.NamespaceAll)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

func isAbsent(err error) bool {
	return client.IgnoreNotFound(err) == nil || apimeta.IsNoMatchError(err)
}

// get returns nil if there is no such object.
func (u *Uninstaller) get(ctx context.Context, kind schema.GroupVersionKind, key client.ObjectKey) (*Object, error) {
	object := &Object{}
	object.SetGroupVersionKind(kind)
	switch err := u.kube.Get(ctx, key, object); {
	case err == nil:
		return object, nil
	case isAbsent(err):
		return nil, nil
	default:
		return nil, fmt.Errorf("reading %s %s: %w", kind.Kind, key.Name, err)
	}
}

func (u *Uninstaller) list(ctx context.Context, kind schema.GroupVersionKind, namespace string) ([]*Object, error) {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := u.kube.List(ctx, list, client.InNamespace(namespace)); !isAbsent(err) {
		return nil, fmt.Errorf("listing the objects of kind %s: %w", kind.Kind, err)
	}
	objects := make([]*Object, len(list.Items))
	for i := range list.Items {
		objects[i] = &list.Items[i]
		objects[i].SetGroupVersionKind(kind)
	}
	return objects, nil
}

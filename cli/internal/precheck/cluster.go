package precheck

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/winchcd/winch/cli/internal/install"
)

var (
	crdResource        = apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")
	deploymentResource = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}
)

// survey reads a cluster into an inspection.
type survey struct {
	*inspection
	config  *rest.Config
	api     dynamic.Interface
	objects []*object
}

// FluxCluster checks Flux's objects and controllers in every namespace, and previews the first reconcile.
// It only reads, and makes dry runs.
func FluxCluster(ctx context.Context, config *rest.Config, progress func(format string, args ...any)) (*Report, error) {
	api, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	s := &survey{inspection: newInspection("Flux"), config: config, api: api}
	s.secret = func(namespace, name string) map[string][]byte { return s.readSecret(ctx, namespace, name) }
	crds, err := s.fluxCRDs(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the cluster's CRDs: %w", err)
	}
	if len(crds) == 0 {
		return nil, fmt.Errorf("the cluster at %s has none of Flux's CRDs: choose another with --context, or a repository with --path", config.Host)
	}
	for _, crd := range crds {
		s.readKind(ctx, crd)
	}
	s.readControllers(ctx)
	s.judge(s.objects)
	for _, o := range s.objects {
		s.reportVersions(o)
	}
	s.previewAll(ctx, progress)
	return s.finish(), nil
}

func (in *inspection) reportVersions(o *object) {
	for _, u := range in.usesIn(o) {
		u.reportUnserved()
	}
}

// fluxCRDs lists names first, since a cluster's other CRDs may be many and large.
func (s *survey) fluxCRDs(ctx context.Context) (crds []*apiextensionsv1.CustomResourceDefinition, err error) {
	names, err := metadata.NewForConfig(s.config)
	if err != nil {
		return nil, err
	}
	all, err := names.Resource(crdResource).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, item := range all.Items {
		if _, group, _ := strings.Cut(item.Name, "."); !isFluxGroup(group) {
			continue
		}
		crd := &apiextensionsv1.CustomResourceDefinition{}
		if err := s.get(ctx, crdResource, "", item.Name, crd); err != nil {
			return nil, err
		}
		crds = append(crds, crd)
	}
	return crds, nil
}

func (s *survey) get(ctx context.Context, resource schema.GroupVersionResource, namespace, name string, into any) error {
	found, err := s.api.Resource(resource).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructured(found.Object, into)
}

func (s *survey) readKind(ctx context.Context, crd *apiextensionsv1.CustomResourceDefinition) {
	wanted := servedVersions()[schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}]
	var version string
	for _, v := range crd.Spec.Versions {
		if v.Served && (version == "" || v.Name == wanted) {
			version = v.Name
		}
	}
	if stale := slices.DeleteFunc(slices.Clone(crd.Status.StoredVersions), func(v string) bool { return v == wanted }); wanted != "" && len(stale) > 0 {
		steps := fmt.Sprintf("run `flux migrate`; or store each object again with `kubectl get %[1]s -A -o json | kubectl replace -f -`, and then run "+
			"`kubectl patch crd %[1]s --subresource=status --type=merge -p '{\"status\":{\"storedVersions\":[%[2]q]}}'`", crd.Name, wanted)
		if !slices.ContainsFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Storage && v.Name == wanted }) {
			steps = "upgrade Flux to a release that stores " + wanted + ", and then " + steps
		}
		s.Findings = append(s.Findings, Finding{
			Level: Unsupported, Object: "CustomResourceDefinition/" + crd.Name, Field: "status.storedVersions",
			Message: fmt.Sprintf("objects may still be stored as %s, and Winch serves only %s: %s", strings.Join(stale, " or "), wanted, steps),
		})
	}
	if version != "" {
		s.list(ctx, schema.GroupVersionResource{Group: crd.Spec.Group, Version: version, Resource: crd.Spec.Names.Plural}, "", everything)
	}
}

func (s *survey) readControllers(ctx context.Context) {
	s.list(ctx, deploymentResource, "", func(o *object) bool { return controllerOf(o) != nil })
	for retired, successor := range install.Successors {
		for _, name := range []string{retired, successor} {
			s.list(ctx, corev1.SchemeGroupVersion.WithResource("serviceaccounts"), "metadata.name="+name, everything)
		}
	}
}

// list reads from every namespace.
func (s *survey) list(ctx context.Context, resource schema.GroupVersionResource, fields string, keep func(*object) bool) {
	s.listIn(ctx, resource, metav1.NamespaceAll, metav1.ListOptions{FieldSelector: fields}, keep)
}

// listIn makes a failure a finding, so it is never taken for an empty list.
func (s *survey) listIn(ctx context.Context, resource schema.GroupVersionResource, namespace string, selecting metav1.ListOptions, keep func(*object) bool) {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return s.api.Resource(resource).Namespace(namespace).List(ctx, options)
	})
	err := pages.EachListItemWithAlloc(ctx, selecting, func(item runtime.Object) error {
		if o := (&object{Unstructured: *item.(*unstructured.Unstructured), report: &s.Report}); keep(o) {
			s.objects = append(s.objects, o)
		}
		return nil
	})
	if err != nil {
		s.Findings = append(s.Findings, Finding{Level: Unjudged, Message: fmt.Sprintf("%s could not be listed: %v", resource.GroupResource(), err)})
	}
}

func (s *survey) readSecret(ctx context.Context, namespace, name string) map[string][]byte {
	var secret corev1.Secret
	if err := s.get(ctx, corev1.SchemeGroupVersion.WithResource("secrets"), namespace, name, &secret); client.IgnoreNotFound(err) != nil {
		s.Findings = append(s.Findings, Finding{Level: Unjudged, Object: "Secret/" + namespace + "/" + name, Message: "it could not be read: " + err.Error()})
	}
	return secret.Data
}

package install

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/application"
)

const (
	controlNamespaceFlag = "--control-namespace="
	// NamespacesFlag takes globs for the other namespaces whose Applications are handled.
	NamespacesFlag = "--application-namespaces="
	// HoldFlag has application-controller compare, and change nothing by itself.
	HoldFlag = "--hold"
	// carriedAnnotation tells Options.ApplicationFlags, which an upgrade keeps, from the flags that users patch in.
	carriedAnnotation = "winch.dev/carried-flags"
)

func carriedFlagsOf(deployment *appsv1.Deployment) []string {
	return slices.Collect(strings.FieldsSeq(deployment.Annotations[carriedAnnotation]))
}

// IsHeld reports whether application-controller's Deployment has the HoldFlag of an unfinished takeover.
func IsHeld(deployment *appsv1.Deployment) bool {
	return slices.Contains(carriedFlagsOf(deployment), HoldFlag)
}

// configureApplications gives application-controller's Deployment its flags.
func configureApplications(deployment *unstructured.Unstructured, opts Options) {
	flags := []any{controlNamespaceFlag + opts.controlNamespace()}
	for _, flag := range opts.ApplicationFlags {
		flags = append(flags, flag)
	}
	replaceArgument(deployment, controlNamespaceFlag, flags...)
	if len(opts.ApplicationFlags) > 0 {
		annotations := map[string]string{carriedAnnotation: strings.Join(opts.ApplicationFlags, " ")}
		maps.Copy(annotations, deployment.GetAnnotations())
		deployment.SetAnnotations(annotations)
	}
}

func (o Options) controlNamespace() string {
	return cmp.Or(o.ControlNamespace, argov1.DefaultControlNamespace)
}

// HandlesApplicationsIn reports whether application-controller reconciles those of a namespace.
func (o Options) HandlesApplicationsIn(namespace string) bool {
	var others []string
	for _, flag := range o.ApplicationFlags {
		if patterns, found := strings.CutPrefix(flag, NamespacesFlag); found {
			others = append(others, strings.Split(patterns, ",")...)
		}
	}
	return application.IsHandled(namespace, o.controlNamespace(), others)
}

// controlNamespace holds users' Applications and credentials. So it is not labelled as Winch's, and no applier may delete it.
func controlNamespace(name string) *unstructured.Unstructured {
	namespace := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Namespace"}}
	namespace.SetName(name)
	namespace.SetAnnotations(map[string]string{
		"kustomize.toolkit.fluxcd.io/prune": "disabled", "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
	})
	return namespace
}

// ControlNamespaceOf reads an optional component's arguments, of which the last counts.
func ControlNamespaceOf(deployment *appsv1.Deployment) string {
	name := argov1.DefaultControlNamespace
	if pod := &deployment.Spec.Template.Spec; len(pod.Containers) > 0 {
		args := Manager(pod).Args
		for i, arg := range args {
			if value, found := strings.CutPrefix(arg, controlNamespaceFlag); found {
				name = value
			} else if arg+"=" == controlNamespaceFlag && i+1 < len(args) {
				name = args[i+1]
			}
		}
	}
	return name
}

// ArgoCDsCRD names one of the argoproj.io CRDs that is Argo CD's own, or returns "" if they are Winch's or absent.
func ArgoCDsCRD(ctx context.Context, kube dynamic.Interface) (string, error) {
	crds := kube.Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"})
	// Labels outlast a replacement, so the Application's schema decides. It comes first, and speaks for the other two.
	winchs := false
	for _, name := range argov1.CRDNames() {
		crd, err := crds.Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return "", fmt.Errorf("reading the CRD %s: %w", name, err)
		}
		if kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind"); kind == argov1.ApplicationKind {
			if winchs = hasWinchStatus(crd); !winchs {
				return name, nil
			}
		} else if crd.GetLabels()[PartOfLabel] == "argocd" || !winchs && !IsMarked(crd) {
			return name, nil
		}
	}
	return "", nil
}

func hasWinchStatus(crd *unstructured.Unstructured) bool {
	found, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions")
	versions, _ := found.([]any)
	return slices.ContainsFunc(versions, func(each any) bool {
		version, _ := each.(map[string]any)
		_, has, _ := unstructured.NestedFieldNoCopy(version, "schema", "openAPIV3Schema", "properties", "status", "properties", "winch")
		return has
	})
}

func (i Installer) refuseArgoCD(ctx context.Context) error {
	kube, err := dynamic.NewForConfig(i.Config)
	if err != nil {
		return err
	}
	theirs, err := ArgoCDsCRD(ctx, kube)
	if theirs != "" {
		return fmt.Errorf("the CRD %s is Argo CD's, and %s would replace it\n"+
			"nothing was changed: to take Argo CD over, run `winch migrate argocd --check`, and then `winch migrate argocd`", theirs, ApplicationController)
	}
	return err
}

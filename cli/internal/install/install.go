package install

import (
	"context"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Installer puts Winch on one cluster. It never deletes anything.
type Installer struct {
	Config       *rest.Config
	FieldManager string
	// ReplacesArgoCD lets Preflight pass Argo CD's CRDs. It is for a caller that has stopped Argo CD, or is about to.
	ReplacesArgoCD bool
	// Progress prints one line. Its arguments may hold text from the cluster.
	Progress func(format string, args ...any)
}

// Install applies the manifests, and waits until the controllers run.
func (i Installer) Install(ctx context.Context, opts Options) error {
	opts, err := i.Preflight(ctx, opts)
	if err != nil {
		return err
	}
	if err := i.refuseManaged(ctx, opts); err != nil {
		return err
	}
	if err := i.refuseSharded(ctx, opts.Namespace); err != nil {
		return err
	}
	objects, err := Render(opts)
	if err != nil {
		return err
	}
	if err := i.CheckSignIn(ctx, objects); err != nil {
		return err
	}
	i.Progress("installing in namespace %s, with profile %s", opts.Namespace, opts.Profile)
	if err := i.Apply(ctx, objects); err != nil {
		return err
	}
	if err := i.Await(ctx, opts.Namespace, opts.Components); err != nil {
		return err
	}
	i.Progress("Winch is running")
	return nil
}

// Preflight refuses a cluster that the install would harm, and writes nothing.
// It returns the options with their profile and control namespace settled.
func (i Installer) Preflight(ctx context.Context, opts Options) (Options, error) {
	typed, err := kubernetes.NewForConfig(i.Config)
	if err != nil {
		return opts, err
	}
	if opts.Profile, err = survey(ctx, typed, opts); err != nil {
		return opts, err
	}
	if opts, err = i.surveyOptional(ctx, opts); err != nil {
		return opts, err
	}
	objects, err := Render(opts)
	if err != nil {
		return opts, err
	}
	return opts, i.CheckNamespace(ctx, objects[0])
}

// Apply applies the objects in their order, and waits until each CRD is established.
func (i Installer) Apply(ctx context.Context, objects []*unstructured.Unstructured) error {
	kube, err := client.New(i.Config, client.Options{})
	if err != nil {
		return err
	}
	unchanged := 0
	for _, object := range objects {
		action, err := i.apply(ctx, kube, object)
		if err != nil {
			return err
		}
		if action == "" {
			unchanged++
		} else {
			i.Progress("%s %s", describe(object), action)
		}
		if object.GetKind() == "CustomResourceDefinition" {
			if err := awaitCRD(ctx, kube, object); err != nil {
				return err
			}
		}
	}
	if unchanged > 0 {
		i.Progress("%d of %d objects unchanged", unchanged, len(objects))
	}
	return nil
}

// apply returns "created", "configured", or nothing if the object was right already.
func (i Installer) apply(ctx context.Context, kube client.Client, desired *unstructured.Unstructured) (string, error) {
	before, err := read(ctx, kube, desired)
	if client.IgnoreNotFound(err) != nil {
		return "", err
	}
	after := desired.DeepCopy()
	if err := kube.Apply(ctx, client.ApplyConfigurationFromUnstructured(after), client.FieldOwner(i.FieldManager), client.ForceOwnership); err != nil {
		return "", fmt.Errorf("applying %s: %w", describe(desired), err)
	}
	if before == nil {
		return "created", nil
	}
	// Controllers write status at any moment, so resourceVersion cannot tell what this apply did.
	for _, object := range []*unstructured.Unstructured{before, after} {
		delete(object.Object, "status")
		object.SetResourceVersion("")
		object.SetManagedFields(nil)
	}
	if reflect.DeepEqual(before, after) {
		return "", nil
	}
	return "configured", nil
}

func read(ctx context.Context, kube client.Client, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(object.GroupVersionKind())
	if err := kube.Get(ctx, client.ObjectKeyFromObject(object), live); err != nil {
		return nil, fmt.Errorf("reading %s: %w", describe(object), err)
	}
	return live, nil
}

func describe(object *unstructured.Unstructured) string {
	return object.GetKind() + "/" + object.GetName()
}

package takeover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
)

// refuseOperator gives the steps, and takes none: in the wrong order, they make the operator delete what it made.
func (f *Flux) refuseOperator(ctx context.Context) error {
	var stop, forget []string
	for _, deployment := range f.remaining {
		if programOf(deployment) == operator {
			stop = append(stop, fmt.Sprintf("kubectl -n %s delete deployment %s --cascade=foreground", deployment.Namespace, deployment.Name))
		}
	}
	for _, kind := range []string{"FluxInstance", "ResourceSet", "ResourceSetInputProvider"} {
		objects := new(metav1.PartialObjectMetadataList)
		objects.SetGroupVersionKind(schema.GroupVersionKind{Group: "fluxcd.controlplane.io", Version: "v1", Kind: kind + "List"})
		if err := f.kube.List(ctx, objects); err != nil && !apimeta.IsNoMatchError(err) {
			return fmt.Errorf("looking for the Flux Operator: %w", err)
		}
		for _, object := range objects.Items {
			forget = append(forget,
				fmt.Sprintf(`kubectl -n %s patch %s %s --type=merge -p '{"metadata":{"finalizers":null}}'`, object.Namespace, strings.ToLower(kind), object.Name),
				fmt.Sprintf("kubectl -n %s delete %s %s --cascade=orphan", object.Namespace, strings.ToLower(kind), object.Name))
		}
	}
	if len(stop)+len(forget) == 0 {
		return nil
	}
	return withSteps("the Flux Operator manages Flux here, and would bring it back",
		[]string{"Suspend each Kustomization and HelmRelease that applies the operator, its FluxInstance or a ResourceSet."},
		append([]string{"Stop the operator. While it runs, deleting one of its objects deletes all that the object made."}, stop...),
		append([]string{"Delete its objects. Flux, and whatever else they made, goes on running."}, forget...),
		[]string{"In Git, remove the operator and its FluxInstance, and replace each ResourceSet with the manifests that it made."},
		[]string{"Resume the Kustomizations. Leave the HelmReleases suspended until they are pruned, so that nothing is uninstalled."},
	)
}

func (f *Flux) refuseHelm(ctx context.Context) error {
	for _, deployment := range f.remaining {
		if err := refuseHelm(ctx, f.kube, "Flux", deployment); err != nil {
			return err
		}
	}
	return nil
}

// refuseHelm goes by what an upgrade or an uninstall of the tool's object needs: a HelmRelease, or the release's records.
func refuseHelm(ctx context.Context, kube client.Client, tool string, object client.Object) error {
	installed := fmt.Sprintf(" installed %[1]s; upgrading it would bring %[1]s back, and uninstalling it would delete the CRDs", tool)
	labels, annotations := object.GetLabels(), object.GetAnnotations()
	if key := (client.ObjectKey{Namespace: labels[helmv2.NamespaceLabel], Name: labels[helmv2.NameLabel]}); key.Name != "" {
		if err := kube.Get(ctx, key, new(helmv2.HelmRelease)); err == nil {
			return withSteps("HelmRelease "+key.String()+installed,
				[]string{"Suspend it, so that deleting it uninstalls nothing.", fmt.Sprintf("winch suspend helmrelease %s -n %s", key.Name, key.Namespace)},
				[]string{"Remove it from Git and from the cluster."})
		} else if !apierrors.IsNotFound(err) && !apimeta.IsNoMatchError(err) {
			return fmt.Errorf("reading HelmRelease %s: %w", key, err)
		}
	}
	release := annotations["meta.helm.sh/release-name"]
	if release == "" {
		return nil
	}
	namespace := cmp.Or(annotations["meta.helm.sh/release-namespace"], object.GetNamespace())
	records := new(metav1.PartialObjectMetadataList)
	records.SetGroupVersionKind(schema.GroupVersionKind{Version: "v1", Kind: "SecretList"})
	if err := kube.List(ctx, records, client.InNamespace(namespace), client.MatchingLabels{"owner": "helm", "name": release}); err != nil {
		return fmt.Errorf("looking for the Helm release %s: %w", release, err)
	}
	if len(records.Items) == 0 {
		return nil
	}
	return withSteps("the Helm release "+release+installed,
		[]string{"Take it out of any tool that runs Helm, without uninstalling it."},
		[]string{
			"Have Helm forget the release. " + tool + "'s controllers go on running.",
			fmt.Sprintf("kubectl -n %s delete secrets -l owner=helm,name=%s", namespace, release),
		},
	)
}

// withSteps numbers the steps. Each is a sentence, and then commands.
func withSteps(cause string, steps ...[]string) error {
	lines := []string{cause, "nothing was changed; to go on:"}
	for i, step := range append(steps, []string{"Run this command again."}) {
		lines = append(lines, fmt.Sprintf("%3d. %s", i+1, strings.Join(step, "\n       ")))
	}
	return errors.New(strings.Join(lines, "\n"))
}

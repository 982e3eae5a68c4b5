package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/internal/recognise"
)

// Deployments returns Winch's Deployments in a namespace.
func Deployments(ctx context.Context, kube kubernetes.Interface, namespace string) ([]appsv1.Deployment, error) {
	list, err := kube.AppsV1().Deployments(namespace).List(ctx, metav1.ListOptions{LabelSelector: PartOfLabel + "=winch"})
	if err != nil {
		return nil, fmt.Errorf("listing Deployments: %w", err)
	}
	return list.Items, nil
}

// RefuseFlux returns an error if any of a cluster's Deployments is Flux's.
func RefuseFlux(deployments []appsv1.Deployment) error {
	var flux []string
	for i := range deployments {
		if d := &deployments[i]; recognise.Flux(d) {
			flux = append(flux, d.Namespace+"/"+d.Name)
		}
	}
	if len(flux) > 0 {
		return fmt.Errorf("this cluster runs Flux (%s), which serves the same APIs as Winch, so the two would fight\n"+
			"nothing was changed: to take it over, run `winch migrate flux --check`, and then `winch migrate flux`", strings.Join(flux, ", "))
	}
	return nil
}

// survey refuses a cluster where other controllers would fight the new ones
// over the same objects. It returns the profile to install: without --profile, the
// installed one, so that a forgotten flag does not make a shared cluster's controllers cluster-admin.
func survey(ctx context.Context, kube kubernetes.Interface, opts Options) (profile string, err error) {
	list, err := kube.AppsV1().Deployments(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", fmt.Errorf("looking for Flux in every namespace: %w", err)
	}
	if err := RefuseFlux(list.Items); err != nil {
		return "", err
	}
	var leftOut []*appsv1.Deployment
	for i := range list.Items {
		deployment := &list.Items[i]
		id := deployment.Namespace + "/" + deployment.Name
		ours := slices.Contains(Components(), deployment.Name)
		switch {
		case !ours:
		case !recognise.Winch(deployment):
			if deployment.Namespace == opts.Namespace && slices.Contains(opts.Components, deployment.Name) {
				return "", fmt.Errorf("the Deployment %s is not Winch's, and would be overwritten: choose another --namespace", id)
			}
		case deployment.Namespace != opts.Namespace:
			return "", fmt.Errorf("this cluster already runs Winch in namespace %[1]s, and a second one would fight it: upgrade it with --namespace %[1]s", deployment.Namespace)
		default:
			// After a change of profile that stopped half-way, the stricter one counts.
			if profile == "" || profile == DefaultProfile {
				profile = deployment.Labels[profileLabel]
			}
			if !slices.Contains(opts.Components, deployment.Name) {
				leftOut = append(leftOut, deployment)
			}
		}
	}
	// One controller of the default profile would make every tenant cluster-admin.
	profile = cmp.Or(opts.Profile, profile, DefaultProfile)
	for _, deployment := range leftOut {
		if has := cmp.Or(deployment.Labels[profileLabel], DefaultProfile); has != profile {
			return "", fmt.Errorf("%s would go on running with profile %s: add it to --components, or delete its Deployment", deployment.Name, has)
		}
	}
	return profile, nil
}

// refuseManaged leaves alone a Winch that a Kustomization applies, since that would undo the install at once.
func (i Installer) refuseManaged(ctx context.Context, opts Options) error {
	kube, err := client.New(i.Config, client.Options{})
	if err != nil {
		return err
	}
	for _, component := range opts.Components {
		var deployment appsv1.Deployment
		if err := kube.Get(ctx, client.ObjectKey{Namespace: opts.Namespace, Name: component}, &deployment); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("reading Deployment %s: %w", component, err)
		}
		key := client.ObjectKey{Namespace: deployment.Labels[kustomizev1.NamespaceLabel], Name: deployment.Labels[kustomizev1.NameLabel]}
		owner := new(unstructured.Unstructured)
		owner.SetGroupVersionKind(kustomizev1.GroupVersion.WithKind("Kustomization"))
		if key.Name == "" || kube.Get(ctx, key, owner) != nil {
			continue
		}
		if suspended, _, _ := unstructured.NestedBool(owner.Object, "spec", "suspend"); !suspended {
			return fmt.Errorf("the Kustomization %s applies Winch, and would undo this: upgrade with `winch bootstrap`, or suspend it first", key)
		}
	}
	return nil
}

// ErrLockOut is how CheckNamespace refuses.
var ErrLockOut = errors.New("pods that Winch's restricted pod security would lock out")

type warnings []string

func (w *warnings) HandleWarningHeader(_ int, _, text string) { *w = append(*w, text) }

// CheckNamespace refuses to restrict a namespace whose pods could then not be
// replaced. The API server judges them, in the warnings of a dry run.
func (i Installer) CheckNamespace(ctx context.Context, namespace *unstructured.Unstructured) error {
	var heard warnings
	config := rest.CopyConfig(i.Config)
	config.WarningHandler = &heard
	kube, err := client.New(config, client.Options{})
	if err != nil {
		return err
	}
	if _, err := i.apply(ctx, client.NewDryRunClient(kube), namespace); err != nil {
		return err
	}
	if slices.ContainsFunc(heard, func(text string) bool { return strings.Contains(text, "violate the new PodSecurity") }) {
		return fmt.Errorf("namespace %s holds %w: choose another --namespace\n%s", namespace.GetName(), ErrLockOut, strings.Join(heard, "\n"))
	}
	return nil
}

// Package takeover replaces Flux's controllers with Winch's, in a cluster and in the Git
// repository that would bring them back, or Argo CD's. A takeover is surveyed, planned and
// run in turn; only the last writes, and it can be repeated after any failure.
package takeover

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/cli/internal/install"
	"github.com/winchcd/winch/internal/recognise"
)

// Flux's programs.
const (
	sourceController       = "source-controller"
	kustomizeController    = "kustomize-controller"
	helmController         = "helm-controller"
	notificationController = "notification-controller"
	imageAutomation        = "image-automation-controller"
	imageReflector         = "image-reflector-controller"
	sourceWatcher          = "source-watcher"
	operator               = "flux-operator"
)

// ErrDone means that the cluster runs Winch, and nothing of Flux.
var ErrDone = errors.New("this cluster runs Winch, and no controller of Flux")

// Flux is an installation of Flux, which an earlier run may have partly replaced.
type Flux struct {
	Namespace string
	// Components are those of Winch that do its work.
	Components []string
	// Begun is true if an earlier run got as far as stopping its source-controller.
	Begun bool

	config *rest.Config
	kube   client.Client
	// remaining are still Flux's, and replaced are Winch's already.
	remaining, replaced []*appsv1.Deployment
	// owner applies its manifests. It is nil if nothing does.
	owner *kustomizev1.Kustomization
}

// Survey finds Flux, and refuses one that something out of reach would bring back.
func Survey(ctx context.Context, config *rest.Config) (*Flux, error) {
	kube, err := newClient(config)
	if err != nil {
		return nil, err
	}
	f := &Flux{config: config, kube: kube}
	var all appsv1.DeploymentList
	if err := kube.List(ctx, &all); err != nil {
		return nil, fmt.Errorf("looking for Flux in every namespace: %w", err)
	}
	for i := range all.Items {
		if deployment := &all.Items[i]; recognise.Flux(deployment) {
			f.remaining = append(f.remaining, deployment)
		} else if recognise.Winch(deployment) {
			f.replaced = append(f.replaced, deployment)
		}
	}
	if err := f.refuseOperator(ctx); err != nil {
		return nil, err
	}
	for _, step := range []func(context.Context) error{f.locate, f.refuseHelm, f.findOwner} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	return f, nil
}

func newClient(config *rest.Config) (client.Client, error) {
	kinds := runtime.NewScheme()
	if err := errors.Join(scheme.AddToScheme(kinds), sourcev1.AddToScheme(kinds), kustomizev1.AddToScheme(kinds), helmv2.AddToScheme(kinds)); err != nil {
		return nil, err
	}
	return client.New(config, client.Options{Scheme: kinds})
}

func (f *Flux) deployments() []*appsv1.Deployment { return slices.Concat(f.remaining, f.replaced) }

func (f *Flux) locate(context.Context) error {
	switch {
	case len(f.deployments()) == 0:
		return errors.New("this cluster does not run Flux: use `winch bootstrap` or `winch install`")
	case len(f.remaining) == 0 && !slices.ContainsFunc(f.replaced, func(d *appsv1.Deployment) bool { return wasStopped(d) }):
		return ErrDone
	}
	f.Namespace = f.deployments()[0].Namespace
	// The annotation alone may be left from a run that the user undid by hand.
	f.Begun = slices.ContainsFunc(f.deployments(), func(d *appsv1.Deployment) bool {
		return programOf(d) == sourceController && wasStopped(d) && (recognise.Winch(d) || *d.Spec.Replicas == 0)
	})
	for _, deployment := range f.deployments() {
		if deployment.Namespace != f.Namespace {
			return fmt.Errorf("controllers run in the namespaces %s and %s, and a cluster has one Winch: merge the two installations first", f.Namespace, deployment.Namespace)
		}
		if component := componentOf(deployment); component != "" && !slices.Contains(f.Components, component) {
			f.Components = append(f.Components, component)
		}
	}
	slices.Sort(f.Components)
	return nil
}

// programOf goes by the image first, since a shard has a name of its own.
func programOf(deployment *appsv1.Deployment) string {
	programs := append(install.DefaultComponents(), imageReflector, sourceWatcher, operator)
	for _, container := range deployment.Spec.Template.Spec.Containers {
		image, _, _ := strings.Cut(path.Base(container.Image), "@")
		image, _, _ = strings.Cut(image, ":")
		if i := slices.IndexFunc(programs, func(program string) bool { return strings.HasSuffix(image, program) }); i >= 0 {
			return programs[i]
		}
	}
	if slices.Contains(programs, deployment.Name) {
		return deployment.Name
	}
	return ""
}

func componentOf(deployment *appsv1.Deployment) string {
	program := programOf(deployment)
	if component, folded := install.Successors[program]; folded {
		return component
	}
	return program
}

func isFolded(deployment *appsv1.Deployment) bool {
	return install.Successors[programOf(deployment)] != ""
}

func ownerOf(object metav1.Object) types.NamespacedName {
	labels := object.GetLabels()
	return types.NamespacedName{Namespace: labels[kustomizev1.NamespaceLabel], Name: labels[kustomizev1.NameLabel]}
}

func (f *Flux) findOwner(ctx context.Context) error {
	first := f.deployments()[0]
	key := ownerOf(first)
	for _, deployment := range f.remaining {
		if ownerOf(deployment) != key {
			return fmt.Errorf("the Deployments %s and %s are not applied by the same Kustomization, and one commit must replace both: move them into one first", first.Name, deployment.Name)
		}
	}
	if key.Name == "" {
		return nil
	}
	f.owner = new(kustomizev1.Kustomization)
	err := f.kube.Get(ctx, key, f.owner)
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("reading Kustomization %s, which applies Flux: %w", key, err)
	}
	if err != nil || f.owner.Spec.KubeConfig != nil {
		return fmt.Errorf("the labels of Flux's Deployments name Kustomization %s, which must be in another cluster, and would bring Flux back\n"+
			"once it no longer applies them, and has pruned none, remove the labels:\n  kubectl -n %s label deployments --all %s- %s-",
			key, f.Namespace, kustomizev1.NameLabel, kustomizev1.NamespaceLabel)
	}
	return nil
}

// serviceAccount returns nil if there is none.
func (f *Flux) serviceAccount(ctx context.Context, name string) (*corev1.ServiceAccount, error) {
	account := new(corev1.ServiceAccount)
	if err := f.kube.Get(ctx, client.ObjectKey{Namespace: f.Namespace, Name: name}, account); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return account, nil
}

package takeover

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/cli/internal/install"
	"github.com/winchcd/winch/internal/recognise"
)

const (
	argoCD  = "Argo CD"
	crdKind = "CustomResourceDefinition"
)

// ErrArgoCDDone means that Winch runs the Applications, and Argo CD does not.
var ErrArgoCDDone = errors.New("this cluster's Applications are Winch's, and no controller of Argo CD runs")

// ArgoCD is an installation of Argo CD, which an earlier run may have partly replaced.
type ArgoCD struct {
	// Namespace is the control namespace.
	Namespace string
	// Begun is true if an earlier run got as far as swapping a CRD.
	Begun bool

	config *rest.Config
	kube   client.Client
	// programs holds its workloads, by what they run.
	programs    map[string][]workload
	deployments []appsv1.Deployment
	// successor is Winch's application-controller, if that is installed.
	successor *appsv1.Deployment
	crds      []*unstructured.Unstructured
	stored    stored
}

// SurveyArgoCD finds Argo CD, and refuses one that something would bring back, or that is in the middle of its work.
func SurveyArgoCD(ctx context.Context, config *rest.Config) (*ArgoCD, error) {
	kube, err := newClient(config)
	if err != nil {
		return nil, err
	}
	a := &ArgoCD{config: config, kube: kube, programs: map[string][]workload{}}
	for _, step := range []func(context.Context) error{a.findWorkloads, a.readCRDs, a.locate, a.readObjects, a.refuseInstallers} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	if busy := a.stored.busy(); busy != "" && !a.Begun {
		return nil, fmt.Errorf("%s\nnothing was changed: let Argo CD finish, or end the sync with `argocd app terminate-op`, and run this command again", busy)
	}
	return a, nil
}

func (a *ArgoCD) findWorkloads(ctx context.Context) error {
	var deployments appsv1.DeploymentList
	var sets appsv1.StatefulSetList
	if err := errors.Join(a.kube.List(ctx, &deployments), a.kube.List(ctx, &sets)); err != nil {
		return fmt.Errorf("looking for Argo CD in every namespace: %w", err)
	}
	a.deployments = deployments.Items
	var all []workload
	for i := range deployments.Items {
		deployment := &deployments.Items[i]
		if all = append(all, ofDeployment(deployment)); recognise.Winch(deployment) && deployment.Name == install.ApplicationController {
			a.successor = deployment
		}
	}
	for i := range sets.Items {
		all = append(all, ofStatefulSet(&sets.Items[i]))
	}
	for _, w := range all {
		if program, _ := install.ArgoCDProgram(&w.template.Spec); program != "" {
			a.programs[program] = append(a.programs[program], w)
		}
	}
	return nil
}

// running returns the workloads that run the programs.
func (a *ArgoCD) running(programs ...string) (workloads []workload) {
	for _, program := range programs {
		workloads = append(workloads, a.programs[program]...)
	}
	return workloads
}

// requesters start syncs, or write to Applications.
func (a *ArgoCD) requesters() []workload {
	return a.running(install.ArgoServer, install.ArgoSets, install.ArgoNotifications)
}

// workloads returns all that are to stop. The repo server only answers the others.
func (a *ArgoCD) workloads() []workload {
	return append(a.requesters(), a.running(install.ArgoApplications)...)
}

func (a *ArgoCD) readCRDs(ctx context.Context) error {
	a.crds = nil
	for _, name := range argov1.CRDNames() {
		crd := new(unstructured.Unstructured)
		crd.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind(crdKind))
		switch err := a.kube.Get(ctx, client.ObjectKey{Name: name}, crd); {
		case apierrors.IsNotFound(err):
		case err != nil:
			return fmt.Errorf("reading the CRD %s: %w", name, err)
		case crd.GetDeletionTimestamp() != nil:
			return fmt.Errorf("the CRD %s is being deleted, and all its objects with it", name)
		default:
			a.crds = append(a.crds, crd)
		}
	}
	return nil
}

func (a *ArgoCD) locate(ctx context.Context) error {
	api, err := dynamic.NewForConfig(a.config)
	if err != nil {
		return err
	}
	theirs, err := install.ArgoCDsCRD(ctx, api)
	if err != nil {
		return err
	}
	atRest := !slices.ContainsFunc(a.workloads(), func(w workload) bool { return w.size() > 0 })
	a.Begun = atRest && slices.ContainsFunc(a.crds, func(crd *unstructured.Unstructured) bool { return crd.GetLabels()[install.PartOfLabel] == "winch" })
	switch controllers := a.programs[install.ArgoApplications]; {
	case atRest && theirs == "" && a.successor != nil && !install.IsHeld(a.successor):
		return ErrArgoCDDone
	case len(a.crds) > 0 && len(controllers) > 0:
		a.Namespace = controllers[0].GetNamespace()
	case a.Begun && a.successor != nil:
		a.Namespace = install.Recall(a.deployments, a.successor.Namespace).ControlNamespace
	case theirs != "":
		return errors.New("the cluster has Argo CD's CRDs, but no application controller that could be stopped: an Argo CD that runs elsewhere would fight Winch")
	default:
		return fmt.Errorf("this cluster does not run Argo CD: use `winch install --components-extra %s`", install.ApplicationController)
	}
	for _, w := range a.workloads() {
		if w.GetNamespace() != a.Namespace {
			return fmt.Errorf("the namespaces %s and %s both run Argo CD, which share the CRDs, and a cluster has one Winch: merge the two installations first", a.Namespace, w.GetNamespace())
		}
	}
	return nil
}

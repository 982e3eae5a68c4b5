package main

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/cli/internal/install"
	"github.com/winchcd/winch/internal/testenv"
)

func (s site) applicationCRD(t *testing.T) (*unstructured.Unstructured, error) {
	crd := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}}
	return crd, s.client.Get(t.Context(), client.ObjectKey{Name: "applications.argoproj.io"}, crd)
}

func (s site) applicationCRDGoes(t *testing.T) {
	testenv.Eventually(t, func() error {
		_, err := s.applicationCRD(t)
		return testenv.Want(apierrors.IsNotFound(err), "the CRD gone")
	})
}

func (s site) leavesArgoCDAlone(t *testing.T) {
	// The label of Winch's is what an install of Argo CD over Winch would leave.
	check(t, s.Apply(t.Context(), []byte(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: applications.argoproj.io, labels: {winch.dev/profile: default}}
spec:
  group: argoproj.io
  scope: Namespaced
  names: {kind: Application, plural: applications}
  versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`)))
	s.winch(t, installLine+withApplications).fails("applications.argoproj.io is Argo CD's", "winch migrate argocd")
	doomed := s.winch(t, "uninstall -n gitops --dry-run").succeeds()
	contains(t, doomed, "CustomResourceDefinition kustomizations")
	lacks(t, doomed, "argoproj")
	contains(t, s.winch(t, "check -n gitops").fails(), "the Applications are Argo CD's")
	crd, err := s.applicationCRD(t)
	check(t, err)
	if crd.GetGeneration() != 1 {
		t.Errorf("the CRD was changed: %v", crd)
	}
	check(t, s.client.Delete(t.Context(), crd))
	s.applicationCRDGoes(t)
}

func (s site) addsApplications(t *testing.T) {
	s.runPods(t, s.winch(t, installLine+withApplications+" --control-namespace apps"), install.ApplicationController).succeeds("Namespace/apps created")
	s.wantRights(t, map[string]bool{
		"application-controller watch apps/deployments others":                        true,
		"application-controller create apps/deployments others":                       false,
		"application-controller update coordination.k8s.io/leases gitops":             true,
		"application-controller patch argoproj.io/applications/status apps":           true,
		"application-controller create source.toolkit.fluxcd.io/gitrepositories apps": true,
		"application-controller impersonate /serviceaccounts others":                  true,
		"notification-controller patch argoproj.io/applicationsets apps":              true,
		"notification-controller patch argoproj.io/appprojects apps":                  false,
		"view list argoproj.io/appprojects others":                                    true,
		"edit create argoproj.io/applications others":                                 true,
		"admin create argoproj.io/appprojects others":                                 false,
		"admin patch argoproj.io/applications/status others":                          false,
	})
	contains(t, s.winch(t, "check -n gitops").succeeds(), "winch-application-status is in force")

	// An upgrade with no further flag neither leaves it behind, nor moves it.
	s.runPods(t, s.winch(t, installLine+" --tag v3"), install.ApplicationController).succeeds()
	var deployment appsv1.Deployment
	check(t, s.client.Get(t.Context(), client.ObjectKey{Namespace: "gitops", Name: install.ApplicationController}, &deployment))
	manager := install.Manager(&deployment.Spec.Template.Spec)
	contains(t, manager.Image+strings.Join(manager.Args, " "), "application-controller:v3", "--control-namespace=apps", "--default-service-account=default")
}

func (s site) uninstallsApplications(t *testing.T) {
	check(t, s.Apply(t.Context(), fmt.Appendf(nil, `
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: shop, namespace: apps, finalizers: [%[1]s]}
spec: {}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: shop, namespace: apps, finalizers: [%[1]s/background, %[2]s/cleanup]}
spec: {destination: {name: in-cluster}}`, argov1.ResourcesFinalizer, argov1.PostDeleteFinalizer)))
	watcher, err := client.NewWithWatch(s.Config, client.Options{Scheme: testenv.Scheme()})
	check(t, err)
	changes, err := watcher.Watch(t.Context(), &argov1.ApplicationList{})
	check(t, err)
	defer changes.Stop()

	s.winch(t, "uninstall -n gitops --keep-namespace --silent").succeeds()
	s.applicationCRDGoes(t)
	// A controller outside the cluster would act on an Application that is deleted with its finalizer.
	last := ""
	for change := range changes.ResultChan() {
		if app, is := change.Object.(*argov1.Application); is && app.DeletionTimestamp != nil && strings.Contains(fmt.Sprint(app.Finalizers), "argocd") {
			t.Errorf("it was deleted with %v", app.Finalizers)
		}
		if last = string(change.Type); last == "DELETED" {
			break
		}
	}
	contains(t, last, "DELETED")
	var namespace corev1.Namespace
	if err := s.client.Get(t.Context(), client.ObjectKey{Name: "apps"}, &namespace); err != nil || namespace.DeletionTimestamp != nil {
		t.Errorf("the control namespace was deleted: %v", err)
	}
}

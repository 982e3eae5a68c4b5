package install

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/winchcd/winch/internal/recognise"
)

// The components that are installed only if they are asked for.
const (
	ApplicationController = "application-controller"
	Dashboard             = "dashboard"
)

// optional components have a folder in each profile, and take the control namespace.
var optional = []string{ApplicationController, Dashboard}

// installedOptional returns Winch's Deployments of the optional components, in their order.
func (i Installer) installedOptional(ctx context.Context, namespace string) (installed []*appsv1.Deployment, err error) {
	kube, err := client.New(i.Config, client.Options{})
	if err != nil {
		return nil, err
	}
	for _, component := range optional {
		deployment := new(appsv1.Deployment)
		if err := kube.Get(ctx, client.ObjectKey{Namespace: namespace, Name: component}, deployment); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("reading Deployment %s: %w", component, err)
		}
		if recognise.Winch(deployment) {
			installed = append(installed, deployment)
		}
	}
	return installed, nil
}

// KeepOptional adds the optional components that are installed, so that an upgrade does not leave them behind.
func (i Installer) KeepOptional(ctx context.Context, opts Options) (Options, error) {
	installed, err := i.installedOptional(ctx, opts.Namespace)
	for _, deployment := range installed {
		opts.Add(deployment.Name)
	}
	return opts, err
}

// surveyOptional settles the control namespace and application-controller's flags, and refuses to replace Argo CD's CRDs.
func (i Installer) surveyOptional(ctx context.Context, opts Options) (Options, error) {
	if !slices.ContainsFunc(optional, opts.includes) {
		return opts, nil
	}
	installed, err := i.installedOptional(ctx, opts.Namespace)
	if err != nil {
		return opts, err
	}
	for _, deployment := range installed {
		has := ControlNamespaceOf(deployment)
		opts.ControlNamespace = cmp.Or(opts.ControlNamespace, has)
		switch chosen := opts.includes(deployment.Name); {
		// The dashboard would give people the roles of other projects than the controller enforces.
		case !chosen && has != opts.ControlNamespace:
			return opts, fmt.Errorf("%s would go on running with control namespace %s: add it to --components, or delete its Deployment", deployment.Name, has)
		case chosen && deployment.Name == ApplicationController && opts.ApplicationFlags == nil:
			opts.ApplicationFlags = carriedFlagsOf(deployment)
		}
	}
	opts.ControlNamespace = opts.controlNamespace()
	if opts.includes(ApplicationController) && !i.ReplacesArgoCD {
		err = i.refuseArgoCD(ctx)
	}
	return opts, err
}

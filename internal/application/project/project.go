// Package project decides what an AppProject allows. Its errors name the project and the field that forbids.
package project

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/application/destination"
	"github.com/winchcd/winch/internal/lifecycle"
)

// Project is an AppProject, which may not be changed.
type Project struct{ *argov1.AppProject }

// Load reads a project, and refuses one with a malformed pattern. The default one permits everything while it does not exist.
func Load(ctx context.Context, reader client.Reader, controlNamespace, name string) (Project, error) {
	p := Project{&argov1.AppProject{}}
	switch err := reader.Get(ctx, client.ObjectKey{Namespace: controlNamespace, Name: name}, p.AppProject); {
	case apierrors.IsNotFound(err) && name == argov1.DefaultProject:
		return Project{&argov1.AppProject{
			ObjectMeta: metav1.ObjectMeta{Namespace: controlNamespace, Name: name},
			Spec: argov1.AppProjectSpec{
				SourceRepos:              []string{"*"},
				Destinations:             []argov1.Destination{{Server: "*", Namespace: "*"}},
				ClusterResourceWhitelist: []argov1.ClusterKind{{KindPattern: argov1.KindPattern{Group: "*", Kind: "*"}}},
			},
		}}, nil
	case apierrors.IsNotFound(err):
		return Project{}, fmt.Errorf("spec.project: there is no AppProject '%s' in namespace %s", name, controlNamespace)
	case err != nil:
		return Project{}, fmt.Errorf("reading AppProject '%s': %w", name, err)
	}
	if err := p.Validate(); err != nil {
		return Project{}, err
	}
	return p, nil
}

func (p Project) errorf(format string, args ...any) error {
	return fmt.Errorf("AppProject '%s': %w", p.Name, fmt.Errorf(format, args...))
}

// Admit checks an Application's own namespace and its destination, and that the project asks for nothing unsupported.
func (p Project) Admit(app *argov1.Application, cluster destination.Cluster) error {
	if p.HasSourceIntegrity() {
		return p.errorf("%w", lifecycle.Unsupported("spec.sourceIntegrity"))
	}
	if err := p.AdmitNamespace(app.Namespace); err != nil {
		return err
	}
	if err := p.permitDestination(cluster, app.Spec.Destination.Namespace); err != nil {
		return p.errorf("%w", err)
	}
	return nil
}

// HasSourceIntegrity reports whether the project asks for a verification that Winch does not make.
func (p Project) HasSourceIntegrity() bool {
	return p.Spec.SourceIntegrity != nil && string(p.Spec.SourceIntegrity.Raw) != "{}"
}

// AdmitNamespace checks the namespace of an Application or an ApplicationSet.
func (p Project) AdmitNamespace(namespace string) error {
	if namespace != p.Namespace && !slices.ContainsFunc(p.Spec.SourceNamespaces, func(pattern string) bool { return namespaces.match(pattern, namespace) }) {
		return p.errorf("spec.sourceNamespaces does not allow Applications in namespace %s", namespace)
	}
	return nil
}

// Warnings returns a condition for each setting that has no effect, and that is no reason to stop a sync.
func (p Project) Warnings() []argov1.Condition {
	if orphans := p.Spec.OrphanedResources; orphans == nil || orphans.Warn != nil && !*orphans.Warn {
		return nil
	}
	return []argov1.Condition{{
		Type:    argov1.OrphanedResourceWarning,
		Message: fmt.Sprintf("AppProject '%s': spec.orphanedResources is not supported by Winch, so nothing looks for orphaned objects", p.Name),
	}}
}

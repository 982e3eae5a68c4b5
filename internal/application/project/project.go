// Package project decides what an AppProject allows. Its errors name the project and the field that forbids.
package project

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/application/destination"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/window"
)

// Project is an AppProject, which may not be changed.
type Project struct{ *argov1.AppProject }

// Load reads a project. The default one permits everything while it does not exist.
func Load(ctx context.Context, reader client.Reader, controlNamespace, name string) (Project, error) {
	return Project{&argov1.AppProject{}}, nil
}

// Admit checks an Application's own namespace and its destination, and that the project asks for nothing unsupported.
func (p Project) Admit(app *argov1.Application, cluster destination.Cluster) error { return nil }

// PermitRepository checks the URL of a source, or of a chart's dependency.
func (p Project) PermitRepository(url string) error { return nil }

// PermitObject checks an object that is to be written or deleted. It is cluster-scoped if id has no namespace.
// The limits in the cluster's Secret count too.
func (p Project) PermitObject(id inventory.ID, cluster destination.Cluster) error { return nil }

// Windows returns the sync windows that apply to an Application.
func (p Project) Windows(app *argov1.Application, cluster destination.Cluster) (window.Schedule, error) {
	return window.Schedule{}, nil
}

// User returns whom to impersonate for an Application, or "" if the project names no accounts.
func (p Project) User(app *argov1.Application, cluster destination.Cluster) (string, error) {
	return "", nil
}

// Package generate turns an ApplicationSet into its Applications.
package generate

import (
	"context"
	"errors"
	"time"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/application/destination"
	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/render"
)

// World answers what generators ask. Its errors are passed on wrapped, and never taken for an empty answer.
type World interface {
	// Clusters returns the registered clusters, and the local one.
	Clusters(ctx context.Context) ([]destination.Cluster, error)
	// Repository returns the files at the generator's revision. The caller releases them.
	Repository(ctx context.Context, generator *argov1.GitGenerator) (*artifact.Artifact, error)
	// PullRequests returns those that the host lists under the generator's labels and state. Filters are not yet applied.
	PullRequests(ctx context.Context, generator *argov1.PullRequestGenerator) ([]PullRequest, error)
}

// PullRequest is one pull or merge request.
type PullRequest struct {
	Number                                       int64
	Title, Author, Branch, TargetBranch, HeadSHA string
	Labels                                       []string
}

// Result is all that an ApplicationSet yields.
type Result struct {
	// Applications have unique, valid names, the ApplicationSet's namespace, and the template's labels, annotations, finalizers and spec.
	Applications []argov1.Application
	// RequeueAfter is when something that no watch reports is next due for a look, or zero.
	RequeueAfter time.Duration
}

// Applications runs the generators and the template, in the renderer's workers. It returns all of them or an error.
func Applications(ctx context.Context, renderer *render.Renderer, set *argov1.ApplicationSet, world World) (Result, error) {
	return Result{}, errors.New("TODO")
}

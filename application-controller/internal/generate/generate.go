// Package generate turns an ApplicationSet into its Applications.
package generate

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/application/destination"
	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/render"
)

const (
	defaultMaxApplications = 10_000
	defaultTimeout         = time.Minute
	defaultListingInterval = 30 * time.Minute
	longestListingInterval = 365 * 24 * time.Hour
)

// World answers what generators ask. Its errors are passed on wrapped, and never taken for an empty answer.
type World interface {
	// Clusters returns the registered clusters, and the local one.
	Clusters(ctx context.Context) ([]destination.Cluster, error)
	// Repository returns the files at the generator's revision. The caller releases them.
	// The generator has the template that is in effect for it.
	// After a lifecycle.Wait the other repositories are still asked for, so that all are fetched at once.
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

// ListingInterval returns the time between a generator's listings, or zero if it lists only on request.
func ListingInterval(generator *argov1.PullRequestGenerator) time.Duration {
	if generator.RequeueAfterSeconds == nil {
		return defaultListingInterval
	}
	return time.Duration(min(max(*generator.RequeueAfterSeconds, 0), int64(longestListingInterval/time.Second))) * time.Second
}

// Result is all that an ApplicationSet yields.
type Result struct {
	// Applications have unique, valid names, the ApplicationSet's namespace, and the template's labels, annotations, finalizers and spec.
	Applications []argov1.Application
	// RequeueAfter is when something that no watch reports is next due for a look, or zero.
	RequeueAfter time.Duration
}

// Options are the flags of generation. Zero means a field's default.
type Options struct {
	MaxApplications int
	// Timeout does not count the time that the World takes.
	Timeout time.Duration
	// NewFileGlobbing keeps the * of a files generator within one folder.
	NewFileGlobbing bool
}

// BindFlags adds the options' flags.
func (o *Options) BindFlags(flags *pflag.FlagSet) {
	flags.IntVar(&o.MaxApplications, "max-set-applications", defaultMaxApplications, "The most Applications that one ApplicationSet may yield.")
	flags.DurationVar(&o.Timeout, "template-timeout", defaultTimeout, "How long one ApplicationSet's generators and templates may compute.")
	flags.BoolVar(&o.NewFileGlobbing, "enable-new-git-file-globbing", false, "In a Git files generator, let * stop at a slash and ** cross folders.")
}

// Applications runs the generators and the template, in the renderer's workers. It returns all of them or an error.
func (o Options) Applications(ctx context.Context, renderer *render.Renderer, set *argov1.ApplicationSet, world World) (Result, error) {
	// The worker parses it again. Only here can an error keep its type.
	if _, err := parse(&set.Spec); err != nil {
		return Result{}, err
	}
	spec, err := json.Marshal(set.Spec)
	if err != nil {
		return Result{}, err
	}
	maxSize, _ := renderer.Limits()
	task := &job{
		Spec: spec, MaxSize: maxSize, NewFileGlobbing: o.NewFileGlobbing,
		MaxApplications: cmp.Or(max(o.MaxApplications, 0), defaultMaxApplications),
	}
	h := &host{world: world, maxFileSize: maxSize}
	yielded, err := h.run(ctx, renderer, task, cmp.Or(max(o.Timeout, 0), defaultTimeout))
	if err != nil {
		return Result{}, err
	}
	result := Result{Applications: make([]argov1.Application, len(yielded.Applications)), RequeueAfter: h.requeueAfter}
	for i, encoded := range yielded.Applications {
		app := &result.Applications[i]
		if err := json.Unmarshal(encoded, app); err != nil {
			return Result{}, fmt.Errorf("reading a generated Application: %w", err)
		}
		app.APIVersion, app.Kind, app.Namespace = argov1.GroupVersion.String(), argov1.ApplicationKind, set.Namespace
	}
	return result, nil
}

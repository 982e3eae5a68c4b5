package generate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/render"
	"github.com/winchcd/winch/internal/render/build"
)

// host answers a worker's questions during one run.
type host struct {
	world       World
	maxFileSize int64

	repositories []*artifact.Artifact
	requeueAfter time.Duration
	// failed and awaited are the World's errors, whose types would not survive the way through the worker.
	failed, awaited error
}

func (h *host) run(ctx context.Context, renderer *render.Renderer, task *job, timeout time.Duration) (*output, error) {
	defer func() {
		for _, files := range h.repositories {
			files.Release()
		}
	}()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	deadline := time.Now().Add(timeout)
	timer := time.AfterFunc(timeout, func() { cancel(fmt.Errorf("stopped at the time limit of %s (--template-timeout)", timeout)) })
	defer timer.Stop()

	yielded, _, err := renderer.Do(ctx, task, func(ctx context.Context, asked any) (any, error) {
		left := time.Until(deadline)
		if timer.Stop() {
			defer func() {
				deadline = time.Now().Add(left)
				timer.Reset(left)
			}()
		}
		return h.reply(ctx, asked.(question))
	})
	switch {
	case h.failed != nil:
		return nil, h.failed
	case h.awaited != nil:
		return nil, h.awaited
	case errors.Is(err, context.DeadlineExceeded):
		// The renderer's words name a field that this kind lacks.
		return nil, fmt.Errorf("running the generators and the template: %w", context.DeadlineExceeded)
	case err != nil:
		return nil, err
	}
	return yielded.(*output), nil
}

func (h *host) reply(ctx context.Context, q question) (a answer, err error) {
	switch q.Verb {
	case askClusters:
		a.Clusters, err = h.clusters(ctx)
	case askRepository:
		a.Repository, err = h.repository(ctx, q.Generator)
	case askFile:
		a.Content, err = h.file(q.Repository, q.Path)
	case askPullRequests:
		a.PullRequests, err = h.pullRequests(ctx, q.Generator)
	}
	if err == nil {
		return a, nil
	}
	err = fmt.Errorf("%s: %w", q.Where, err)
	if q.Verb == askRepository && lifecycle.AsFailure(err).Waiting {
		// The run goes on only to learn what else it needs. Its result is thrown away.
		if h.awaited == nil {
			h.awaited = err
		}
		return answer{}, nil
	}
	h.failed = err
	return answer{}, err
}

func (h *host) clusters(ctx context.Context) ([]cluster, error) {
	found, err := h.world.Clusters(ctx)
	clusters := make([]cluster, len(found))
	for i, c := range found {
		clusters[i] = cluster{Name: c.Name, Server: c.Server, Project: c.Project, HasSecret: c.Secret != "", Labels: c.Labels, Annotations: c.Annotations}
	}
	return clusters, err
}

func (h *host) repository(ctx context.Context, encoded []byte) (repository, error) {
	var generator argov1.GitGenerator
	if err := json.Unmarshal(encoded, &generator); err != nil {
		return repository{}, err
	}
	files, err := h.world.Repository(ctx, &generator)
	if err != nil {
		return repository{}, err
	}
	listed := repository{ID: len(h.repositories)}
	h.repositories = append(h.repositories, files)
	for queue := []string{"."}; len(queue) > 0; queue = queue[1:] {
		for _, child := range files.List(queue[0]) {
			if name := path.Join(queue[0], child.Name); child.Kind == artifact.Folder {
				listed.Folders, queue = append(listed.Folders, name), append(queue, name)
			} else {
				listed.Files = append(listed.Files, name)
			}
		}
	}
	slices.Sort(listed.Folders)
	slices.Sort(listed.Files)
	return listed, nil
}

func (h *host) file(repository int, name string) ([]byte, error) {
	files := h.repositories[repository]
	if files.Stat(name).Size > h.maxFileSize {
		return nil, build.TooLarge(name, h.maxFileSize)
	}
	return files.ReadFile(name)
}

func (h *host) pullRequests(ctx context.Context, encoded []byte) ([]PullRequest, error) {
	var generator argov1.PullRequestGenerator
	if err := json.Unmarshal(encoded, &generator); err != nil {
		return nil, err
	}
	if interval := ListingInterval(&generator); interval > 0 && (h.requeueAfter == 0 || interval < h.requeueAfter) {
		h.requeueAfter = interval
	}
	return h.world.PullRequests(ctx, &generator)
}

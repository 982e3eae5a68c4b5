package render

import (
	"context"
	"errors"
	"fmt"

	"github.com/winchcd/winch/internal/redact"
	"github.com/winchcd/winch/internal/render/build"
)

type (
	// Application says how a folder of an Application's source is built.
	Application = build.Application
	// UnsupportedError names something in the files that Winch does not implement.
	UnsupportedError = build.UnsupportedError
)

// Built is a folder of an Application's source, rendered.
type Built struct {
	// Objects may repeat one another, and may have only a generateName.
	Objects []Object
	// Secrets holds the rendered Secrets' values.
	Secrets *redact.Values
	// Remote says that something was fetched, so that the reads are not all of the inputs.
	Remote bool
}

// Build renders a folder as Argo CD would, within ctx's deadline. Reuse is up to the caller, since
// an Application's render may read several artifacts. Its errors hold no secret values.
func (r *Renderer) Build(ctx context.Context, reads *Reads, dir string, how Application) (*Built, error) {
	host := &host{reads: reads, opts: r.opts}
	defer host.close()
	job := &build.Job{Path: dir, Application: &how, MaxFileSize: r.opts.MaxFileSize, MaxObjects: r.opts.MaxObjects}
	switch done, err := r.pool.run(ctx, toWorker{Job: job}, host.answer); {
	case err != nil:
		return nil, fmt.Errorf("rendering %s: %w", dir, err)
	case done.Unsupported:
		return nil, &UnsupportedError{Feature: done.Failure}
	case done.Failure != "":
		return nil, errors.New(done.Failure)
	default:
		return &Built{Objects: done.Output.Objects, Secrets: redact.New(done.Secrets...), Remote: host.fetchedRemote}, nil
	}
}

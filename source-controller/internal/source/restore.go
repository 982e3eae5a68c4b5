package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/source-controller/internal/storage"
)

const (
	// requestedPriority puts what a client is waiting for ahead of the rest.
	requestedPriority = 1
	// requestPause is how far requests can shorten the backoff after a failure.
	requestPause = 5 * time.Second
)

// restorer fetches again the past artifacts that a history names and the disk
// lacks. It takes one at a time, holds none of the controller's workers, and
// writes no status.
type restorer struct {
	keeper
	queue    priorityqueue.PriorityQueue[meta.ArtifactReference]
	failures map[meta.ArtifactReference]restoreFailure
}

type restoreFailure struct {
	reason string
	time   time.Time
}

func newRestorer(k keeper) *restorer {
	queue := priorityqueue.New(k.folder+"-history", func(o *priorityqueue.Opts[meta.ArtifactReference]) {
		o.RateLimiter = workqueue.NewTypedItemExponentialFailureRateLimiter[meta.ArtifactReference](k.Options.MinRetryDelay, k.Options.MaxRetryDelay)
	})
	return &restorer{keeper: k, queue: queue, failures: map[meta.ArtifactReference]restoreFailure{}}
}

// requested hears of a download that failed. Only a named artifact is fetched for it.
func (r *restorer) requested(owner storage.Owner, path, digest string) {
	for _, ref := range r.History.Named(owner) {
		if ref.Path == path && ref.Digest == digest {
			r.queue.AddWithOpts(priorityqueue.AddOpts{Priority: new(requestedPriority)}, ref)
		}
	}
}

// Start works until ctx ends.
func (r *restorer) Start(ctx context.Context) error {
	context.AfterFunc(ctx, r.queue.ShutDown)
	// Not sooner, or a standby's queue would grow for ever.
	r.History.OnNamed(r.folder, r.queue.Add)
	for {
		ref, priority, stopped := r.queue.GetWithPriority()
		if stopped {
			return nil
		}
		r.work(ctx, ref, priority)
		r.queue.Done(ref)
	}
}

func (r *restorer) work(ctx context.Context, ref meta.ArtifactReference, priority int) {
	last := r.failures[ref]
	if pause := requestPause - time.Since(last.time); priority == requestedPriority && pause > 0 {
		r.queue.AddWithOpts(priorityqueue.AddOpts{After: pause, Priority: &priority}, ref)
		return
	}
	logger := log.FromContext(ctx).WithValues("artifact", ref.Path, "revision", ref.Revision, "digest", ref.Digest)
	switch err := r.restore(log.IntoContext(ctx, logger), ref); {
	case err == nil || ctx.Err() != nil:
		delete(r.failures, ref)
		r.queue.Forget(ref)
	case errors.Is(err, ErrNotYet):
		r.queue.AddWithOpts(priorityqueue.AddOpts{After: NotYetDelay, Priority: &priority}, ref)
	default:
		// Messages differ between attempts, by a port for example, so only a new reason is news.
		reason := lifecycle.AsFailure(err).Reason
		if last.time.IsZero() || reason != last.reason {
			logger.Error(err, "Could not rebuild an artifact that a history names")
		}
		r.failures[ref] = restoreFailure{reason: reason, time: time.Now()}
		r.queue.AddWithOpts(priorityqueue.AddOpts{RateLimited: true}, ref)
	}
}

// restore returns nil if the artifact is there afterwards, or is not this process's to hold.
func (r *restorer) restore(ctx context.Context, ref meta.ArtifactReference) error {
	owner, _, _ := storage.ParsePath(ref.Path)
	if !slices.Contains(r.History.Named(owner), ref) || r.Storage.Holds(ref) {
		return nil
	}
	product, err := r.producer.Find(ctx, owner.NamespacedName)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	madeHere := err == nil && r.handles(product.Maker)
	// After its source has moved to another shard, an artifact is still sought at its old address.
	servedHere := ref.URL == r.Storage.URL(&meta.Artifact{Path: ref.Path})
	if !madeHere && !servedHere {
		return nil
	}
	return r.Recall(ctx, owner, ref, func(write func(io.Writer) error) error {
		if err := r.Storage.Restore(ref, write); err != nil {
			return fmt.Errorf("storing the artifact: %w", err)
		}
		log.FromContext(ctx).Info("Rebuilt an artifact that a history names")
		return nil
	})
}

package source

import (
	"context"
	"errors"
	"fmt"
	"io"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/manager"
	"github.com/winchcd/winch/source-controller/internal/storage"
)

// Product is a source, and the object whose passes make its artifact. For most kinds they are one.
type Product struct {
	Source sourcev1.Source
	Maker  lifecycle.Object
}

// Sink takes a function that writes an artifact, and calls it before it returns.
type Sink func(write func(io.Writer) error) error

// Producer is what retention and rebuilding need to know of a kind.
type Producer interface {
	// Find returns a source from the cache. Its error is NotFound if no shard makes one of that name.
	Find(ctx context.Context, key types.NamespacedName) (Product, error)
	// Rebuild makes a past artifact again. It goes by the reference's Revision and MadeFrom alone.
	Rebuild(ctx context.Context, product Product, past meta.ArtifactReference, sink Sink) error
}

// keeper looks after one kind's folder in storage between passes.
type keeper struct {
	*Runtime
	folder   string
	producer Producer
}

// Keep applies retention to the artifacts of a kind, in lower case, and rebuilds those that are
// lost. wake gives a source's maker a pass. It must be called before the manager starts.
func (r *Runtime) Keep(ctx context.Context, kind string, producer Producer, wake func(types.NamespacedName)) error {
	k := keeper{Runtime: r, folder: kind, producer: producer}
	if r.producers == nil {
		r.producers, r.wakers = map[string]Producer{}, map[string]func(types.NamespacedName){}
	}
	r.producers[kind], r.wakers[kind] = producer, wake
	restorer := newRestorer(k)
	r.Storage.OnMissing(kind, func(owner storage.Owner, path, digest string) {
		// A consumer that is refused the current artifact need not wait for the next poll.
		current, err := k.advertised(ctx, owner)
		if err == nil && current != nil && current.Path == path && (digest == "" || digest == current.Digest) {
			wake(owner.NamespacedName)
		}
		restorer.requested(owner, path, digest)
	})
	// A standby collects its copies by the same rules.
	return errors.Join(r.Add(restorer), r.Add(manager.OnEveryReplica(func(ctx context.Context) error {
		wait.UntilWithContext(ctx, k.sweep, r.Storage.CollectionPeriod())
		return nil
	})))
}

func (k keeper) advertised(ctx context.Context, owner storage.Owner) (*meta.Artifact, error) {
	product, err := k.producer.Find(ctx, owner.NamespacedName)
	if err != nil {
		return nil, err
	}
	return product.Source.GetArtifact(), nil
}

// sweep collects artifacts that grew old between passes, and those of objects
// that went without being finalized here, as after a move to another shard.
func (k keeper) sweep(ctx context.Context) {
	owners := k.Storage.Owners(k.folder)
	if len(owners) == 0 || !k.History.Complete(ctx) {
		return
	}
	for _, owner := range owners {
		artifact, err := k.advertised(ctx, owner)
		if err == nil {
			k.Collect(ctx, owner, artifact)
		} else if apierrors.IsNotFound(err) {
			logCollection(ctx, owner, k.Storage.Remove(owner, k.History.Named(owner)))
		}
	}
}

// Collect applies retention to one source, whose status has the advertised artifact. History must be Complete.
func (r *Runtime) Collect(ctx context.Context, owner storage.Owner, advertised *meta.Artifact) {
	named := r.History.Named(owner)
	if advertised != nil {
		named = append(named, advertised.Reference())
	}
	logCollection(ctx, owner, r.Storage.Collect(owner, named))
}

// logCollection only logs, because a file too many harms no consumer.
func logCollection(ctx context.Context, owner storage.Owner, err error) {
	if err != nil {
		log.FromContext(ctx).Error(err, "Could not remove old artifacts", "source", owner.Kind+"/"+owner.String())
	}
}

// Recall makes a source's past artifact again, and does not store it. The source may be another shard's.
func (r *Runtime) Recall(ctx context.Context, owner storage.Owner, past meta.ArtifactReference, sink Sink) error {
	producer := r.producers[owner.Kind]
	if producer == nil {
		return fmt.Errorf("this controller does not make artifacts of the kind %s", owner.Kind)
	}
	product, err := producer.Find(ctx, owner.NamespacedName)
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		return err
	case err != nil || !product.Maker.GetDeletionTimestamp().IsZero():
		return lifecycle.Fail(meta.FailedReason, errors.New("its source was deleted"))
	case product.Maker.Suspended():
		return lifecycle.Fail("Suspended", errors.New("its source is suspended"))
	}
	// The current artifact goes first.
	if err := r.AwaitProduct(product); err != nil {
		return err
	}
	return producer.Rebuild(ctx, product, past, sink)
}

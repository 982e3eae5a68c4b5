package sources

import (
	"context"
	"errors"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
)

// roundsPerGrace is how often the caches are read in one grace period.
const roundsPerGrace = 4

// collector removes the sources that nothing reads. Every shard runs one, and all come to the same verdicts.
type collector struct {
	*Provider
	// unreadSince is lost in a restart, which only keeps sources for longer.
	unreadSince map[argov1.SourceReference]time.Time
}

func (c *collector) run(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := c.collect(ctx); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Could not remove the sources that nothing reads")
		}
	}, c.options.gracePeriod/roundsPerGrace)
	return nil
}

func (c *collector) collect(ctx context.Context) error {
	made, err := c.made(ctx)
	if err != nil {
		return err
	}
	c.asked.Range(func(key, _ any) bool {
		if ref := key.(argov1.SourceReference); made[ref] == nil && !c.askedLately(ref) {
			c.asked.Delete(ref)
		}
		return true
	})
	if len(made) == 0 {
		return nil
	}
	if err := c.dropRead(ctx, c.mgr.GetCache(), made); err != nil {
		return err
	}
	before := c.unreadSince
	c.unreadSince = map[argov1.SourceReference]time.Time{}
	for ref := range made {
		if c.unreadSince[ref] = before[ref]; before[ref].IsZero() {
			c.unreadSince[ref] = time.Now()
		}
	}
	maps.DeleteFunc(made, func(ref argov1.SourceReference, objects []client.Object) bool {
		// Another shard may have made it anew between two rounds.
		unread := min(time.Since(c.unreadSince[ref]), time.Since(objects[0].GetCreationTimestamp().Time))
		return unread < c.options.gracePeriod || c.askedLately(ref)
	})
	if len(made) == 0 {
		return nil
	}
	// A cache may be out of date for as long as its watch is broken.
	if err := c.dropRead(ctx, c.mgr.GetAPIReader(), made); err != nil {
		return err
	}
	for ref, objects := range made {
		err = errors.Join(err, c.removeUnlessAsked(ctx, ref, objects))
	}
	return err
}

func (c *collector) askedLately(ref argov1.SourceReference) bool {
	at, asked := c.asked.Load(ref)
	return asked && time.Since(at.(time.Time)) < c.options.gracePeriod
}

// made returns, by source, the source itself and those of its Secrets that it does not own, since it was never made.
func (c *collector) made(ctx context.Context) (map[argov1.SourceReference][]client.Object, error) {
	made := map[argov1.SourceReference][]client.Object{}
	add := func(ref argov1.SourceReference, object client.Object) {
		if madeHere(object) && object.GetDeletionTimestamp() == nil {
			made[ref] = append(made[ref], object)
		}
	}
	for _, kind := range kinds {
		empty, err := c.mgr.GetScheme().New(sourcev1.GroupVersion.WithKind(kind + "List"))
		if err != nil {
			return nil, err
		}
		list := empty.(client.ObjectList)
		if err := c.mgr.GetCache().List(ctx, list, client.InNamespace(c.namespace.Name)); err != nil {
			return nil, err
		}
		err = apimeta.EachListItem(list, func(item runtime.Object) error {
			object := item.(client.Object)
			add(argov1.SourceReference{Kind: kind, Name: object.GetName()}, object)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	var secrets corev1.SecretList
	err := c.local.List(ctx, &secrets)
	for i := range secrets.Items {
		if ref, derived := sourceOf(&secrets.Items[i]); derived && len(secrets.Items[i].OwnerReferences) == 0 {
			add(ref, &secrets.Items[i])
		}
	}
	return made, err
}

// dropRead takes out of sources those that an Application, an ApplicationSet or a HelmChart reads.
func (c *collector) dropRead(ctx context.Context, reader client.Reader, sources map[argov1.SourceReference][]client.Object) error {
	var (
		apps   argov1.ApplicationList
		sets   argov1.ApplicationSetList
		charts sourcev1.HelmChartList
		read   []argov1.SourceReference
	)
	everywhere := client.InNamespace(c.mgr.WatchedNamespace())
	err := errors.Join(
		reader.List(ctx, &apps, everywhere, client.UnsafeDisableDeepCopy),
		reader.List(ctx, &sets, everywhere, client.UnsafeDisableDeepCopy),
		reader.List(ctx, &charts, client.InNamespace(c.namespace.Name), client.UnsafeDisableDeepCopy),
	)
	for i := range apps.Items {
		read = append(read, apps.Items[i].Status.Winch.Sources...)
	}
	for i := range sets.Items {
		read = append(read, sets.Items[i].Status.Winch.Sources...)
	}
	for i := range charts.Items {
		read = append(read, repositoryOf(&charts.Items[i]))
	}
	for _, ref := range read {
		delete(sources, ref)
	}
	return err
}

func (c *collector) removeUnlessAsked(ctx context.Context, ref argov1.SourceReference, objects []client.Object) error {
	defer c.lock(ref.Name)()
	if c.askedLately(ref) {
		return nil
	}
	log.FromContext(ctx).Info("Removing a source that nothing reads", "kind", ref.Kind, "name", ref.Name)
	var err error
	for _, object := range objects {
		err = errors.Join(err, c.remove(ctx, object))
	}
	return err
}

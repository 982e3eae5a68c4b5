package appset

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/stream"
)

// findChildren reads the set's Applications from the cache, and puts in the writes that it does not show yet.
func (r *run) findChildren(ctx context.Context) error {
	// These come first: a write that is found in the cache is in the list too.
	for name, written := range r.written {
		cached, err := r.find(ctx, r.engine.GetCache(), name)
		if err != nil {
			return err
		}
		if cached != nil && !stream.Newer(written.ResourceVersion, cached.ResourceVersion) {
			delete(r.written, name)
		} else if cached == nil {
			// The cache is behind, or it is gone already.
			if r.written[name], err = r.find(ctx, r.engine.GetAPIReader(), name); err != nil {
				r.written[name] = written
				return err
			} else if r.written[name] == nil {
				delete(r.written, name)
			}
		}
	}
	var list argov1.ApplicationList
	err := r.engine.GetCache().List(ctx, &list,
		client.InNamespace(r.set.Namespace), client.MatchingFields{ownerIndex: string(r.set.UID)}, client.UnsafeDisableDeepCopy)
	if err != nil {
		return fmt.Errorf("listing the Applications: %w", err)
	}
	r.children = make(map[string]*application, len(list.Items))
	for i := range list.Items {
		r.children[list.Items[i].Name] = &list.Items[i]
	}
	for _, written := range r.written {
		r.wrote(written)
	}
	return nil
}

// find returns nil if the set's namespace has no Application of that name.
func (r *run) find(ctx context.Context, reader client.Reader, name string) (*application, error) {
	app := &application{}
	if err := reader.Get(ctx, types.NamespacedName{Namespace: r.set.Namespace, Name: name}, app); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return app, nil
}

func (r *run) wrote(app *application) {
	app.ManagedFields = nil
	r.written[app.Name] = app
	if metav1.IsControlledBy(app, r.set) {
		r.children[app.Name] = app
	} else {
		delete(r.children, app.Name)
	}
}

// confirm is asked before the set gains or deletes an Application. A cache that has not heard of the
// set's deletion would adopt again what was just orphaned, and so hand it to the garbage collector.
func (r *run) confirm(ctx context.Context) error {
	if r.confirmed {
		return nil
	}
	var stored applicationSet
	err := r.engine.GetAPIReader().Get(ctx, r.key, &stored)
	if apierrors.IsNotFound(err) ||
		(err == nil && (stored.UID != r.set.UID || stored.Generation != r.set.Generation || stored.Suspended() != r.set.Suspended() || !stored.DeletionTimestamp.Equal(r.set.DeletionTimestamp))) {
		return errStale
	}
	r.confirmed = err == nil
	return err
}

func (r *run) create(ctx context.Context, app *application) error {
	if err := r.engine.GetClient().Create(ctx, app); err != nil {
		return asStale(err)
	}
	r.wrote(app)
	return nil
}

// patch fails unless live is as stored.
func (r *run) patch(ctx context.Context, live, changed *application) error {
	if err := r.engine.GetClient().Patch(ctx, changed, client.MergeFromWithOptions(live, client.MergeFromWithOptimisticLock{})); err != nil {
		return asStale(err)
	}
	r.wrote(changed)
	return nil
}

// remove fails unless live is as stored, and so still the set's own.
func (r *run) remove(ctx context.Context, live *application) error {
	going := live.DeepCopy()
	err := r.engine.GetClient().Delete(ctx, going, client.Preconditions{UID: &live.UID, ResourceVersion: &live.ResourceVersion})
	if err != nil {
		return asStale(err)
	}
	going.DeletionTimestamp = new(metav1.Now())
	r.children[live.Name] = going
	r.news = append(r.news, "Application/"+live.Name+" deleted")
	return nil
}

func asStale(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) {
		return errStale
	}
	return err
}

func isLeaving(app *application) bool { return !app.DeletionTimestamp.IsZero() }

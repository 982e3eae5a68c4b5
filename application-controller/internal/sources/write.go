package sources

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/stream"
)

const (
	madeLabel = argov1.MadeLabel
	// sourceAnnotation names a Secret's source, as KIND/NAME, before that exists to own it.
	sourceAnnotation = "winch.dev/source"

	attempts        = 4
	cacheLag        = 5 * time.Millisecond
	longestCacheLag = 5 * time.Second
)

var (
	errForeign = errors.New("it exists, and was not made by application-controller: rename or delete it")
	errLeaving = errors.New("it is being deleted")
)

func madeHere(object metav1.Object) bool { return object.GetLabels()[madeLabel] == object.GetName() }

func (p *Provider) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: p.namespace.Name, Name: name}
}

// lock keeps the other consumers of an object waiting until the cache shows what the first wrote. No two may be held at once.
func (p *Provider) lock(name string) (unlock func()) {
	mutex := &p.locks[maphash.String(p.seed, name)%uint64(len(p.locks))]
	mutex.Lock()
	return mutex.Unlock
}

// realize makes a source and its Secrets match the blueprint.
func (p *Provider) realize(ctx context.Context, b blueprint, interval time.Duration) (source, error) {
	defer p.lock(b.Name)()
	_, askedBefore := p.asked.Swap(b.SourceReference, time.Now())
	// The Secrets go first, or the source would fail for want of them, and alert someone.
	if err := p.ensureSecrets(ctx, b, nil); err != nil {
		return nil, err
	}
	object, err := ensure(ctx, p, p.mgr.GetCache(), b.Name, newSource(b.Kind), func(object source) {
		// Consumers and shards may differ. Each process lengthens an interval only once, so the shortest stays.
		if askedBefore && object.GetUID() != "" && object.Interval() >= shortestInterval {
			interval = min(interval, object.Interval())
		}
		b.shape(object, metav1.Duration{Duration: interval})
	})
	if errors.Is(err, errLeaving) {
		return nil, p.waitFor(b.SourceReference, "is being deleted, and will be made again")
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", p.describe(b.SourceReference), err)
	}
	return object, p.ensureSecrets(ctx, b, object)
}

// ensureSecrets, once it is given the source, makes that their owner and removes those that it no longer refers to.
func (p *Provider) ensureSecrets(ctx context.Context, b blueprint, owner source) (err error) {
	for _, suffix := range suffixes {
		name, data := b.Name+suffix, b.secrets[suffix]
		if len(data) > 0 {
			_, err = ensure(ctx, p, p.local, name, new(corev1.Secret), func(secret *corev1.Secret) {
				secret.Data = data
				metav1.SetMetaDataAnnotation(&secret.ObjectMeta, sourceAnnotation, b.Kind+"/"+b.Name)
				if owner != nil {
					secret.OwnerReferences = []metav1.OwnerReference{
						{APIVersion: sourcev1.GroupVersion.String(), Kind: b.Kind, Name: b.Name, UID: owner.GetUID()},
					}
				}
			})
		} else if owner != nil {
			var secret corev1.Secret
			if err = p.local.Get(ctx, p.key(name), &secret); err == nil {
				err = p.remove(ctx, &secret)
			}
			err = client.IgnoreNotFound(err)
		}
		if err != nil {
			return fmt.Errorf("the Secret '%s': %w", p.key(name), err)
		}
	}
	return nil
}

// ensure creates or updates the object of that name, unless shape leaves the cached one as it is.
func ensure[T client.Object](ctx context.Context, p *Provider, cache client.Reader, name string, empty T, shape func(T)) (object T, err error) {
	reader := cache
	for range attempts {
		live := clone(empty)
		err = reader.Get(ctx, p.key(name), live)
		exists := err == nil
		switch {
		case client.IgnoreNotFound(err) != nil:
			return object, err
		case exists && !madeHere(live):
			return object, errForeign
		case exists && live.GetDeletionTimestamp() != nil:
			return object, errLeaving
		}
		object = clone(live)
		object.SetNamespace(p.namespace.Name)
		object.SetName(name)
		object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{madeLabel: name}))
		shape(object)
		// An older CRD would drop the fields that it lacks, and the source would follow another branch.
		strict := client.FieldValidation(metav1.FieldValidationStrict)
		switch {
		case !exists:
			err = p.mgr.GetClient().Create(ctx, object, strict)
		case !equality.Semantic.DeepEqual(live, object):
			err = p.mgr.GetClient().Update(ctx, object, strict)
		}
		if err == nil {
			if reader != cache || object.GetResourceVersion() != live.GetResourceVersion() {
				awaitCache(ctx, cache, object)
			}
			return object, nil
		}
		if stale := apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) || (exists && apierrors.IsNotFound(err)); !stale {
			break
		}
		reader = p.mgr.GetAPIReader()
	}
	return object, err
}

func clone[T client.Object](object T) T { return object.DeepCopyObject().(T) }

// awaitCache gives up in silence: a cache that lags only costs requests.
func awaitCache(ctx context.Context, cache client.Reader, written client.Object) {
	_ = wait.PollUntilContextTimeout(ctx, cacheLag, longestCacheLag, true, func(ctx context.Context) (bool, error) {
		cached := clone(written)
		err := cache.Get(ctx, client.ObjectKeyFromObject(written), cached)
		return err == nil && !stream.Newer(written.GetResourceVersion(), cached.GetResourceVersion()), nil
	})
}

// remove deletes an object that was made here, provided that it is still as it was read.
func (p *Provider) remove(ctx context.Context, object client.Object) error {
	if !madeHere(object) || object.GetDeletionTimestamp() != nil {
		return nil
	}
	err := p.mgr.GetClient().Delete(ctx, object, client.PropagationPolicy(metav1.DeletePropagationBackground),
		client.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())})
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

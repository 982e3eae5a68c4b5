package flow

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/bucketserver"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/registryserver"
)

// release has a source fetch again, and waits until the cluster holds the named ConfigMap alone.
func (w *world) release(kind, name string) *kustomizev1.Kustomization {
	w.Helper()
	source := new(unstructured.Unstructured)
	source.SetGroupVersionKind(sourcev1.GroupVersion.WithKind(kind))
	source.SetNamespace(meta.DefaultNamespace)
	source.SetName(rootName)
	w.annotate(source, map[string]string{meta.RequestedAtAnnotation: time.Now().String()})
	k := w.await(name, func(k *kustomizev1.Kustomization) bool {
		// An object is listed before it is written, while Ready may still be that of the revision before.
		return lifecycle.IsReady(k) && k.Status.LastAppliedRevision == k.Status.LastAttemptedRevision &&
			len(k.Status.Inventory.Entries) == 1 && k.Status.Inventory.Entries[0].ID == "default_"+name+"__ConfigMap"
	})
	w.holds(name)
	return k
}

func TestFromARegistryAndBackAfterALostDisk(t *testing.T) {
	w := newWorld(t, flags{})
	registry, err := registryserver.Start(w.Context(), registryserver.Options{})
	w.must(err)
	t.Cleanup(func() { _ = registry.Close() })
	w.env.MustApply(t, meta.DefaultNamespace, fmt.Sprintf(`
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {name: %s}
spec: {interval: 1h, url: %q, insecure: true}`, rootName, registry.URL("app")))
	w.follow(sourcev1.OCIRepositoryKind, rootName)
	digests := map[string]string{}
	var history []meta.SyncRecord
	for _, name := range []string{"a", "b"} {
		digests[name], err = registry.Push(w.Context(), "app", "latest", registryserver.Files(map[string]string{"all.yaml": configMaps(name)}))
		w.must(err)
		history = w.release(sourcev1.OCIRepositoryKind, name).Status.Syncs
	}

	// The tag has moved, so only the digest leads back.
	w.wipeSource()
	w.must(w.kustomize.Restart(w.Context()))
	w.must(w.source.Restart(w.Context()))
	w.rollBack(history, "latest@"+digests["a"])
	w.holds("a")
}

func TestFromABucket(t *testing.T) {
	w := newWorld(t, flags{})
	server, err := bucketserver.Start(w.Context(), t.TempDir())
	w.must(err)
	t.Cleanup(func() { _ = server.Close() })
	bucket, err := server.NewBucket(w.Context(), "app")
	w.must(err)
	w.must(bucket.MakePublic(w.Context()))
	w.env.MustApply(t, meta.DefaultNamespace, fmt.Sprintf(`
apiVersion: source.toolkit.fluxcd.io/v1
kind: Bucket
metadata: {name: %s}
spec: {interval: 1h, endpoint: %q, bucketName: app, insecure: true}`, rootName, server.Endpoint))
	w.follow(sourcev1.BucketKind, rootName)
	for _, name := range []string{"a", "b"} {
		w.must(bucket.Put(w.Context(), map[string]string{"all.yaml": configMaps(name)}))
		w.release(sourcev1.BucketKind, name)
	}
}

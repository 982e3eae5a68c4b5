package release

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"

	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/health"
	"github.com/winchcd/winch/internal/live"
)

var secrets = cluster.Resource{GroupVersionResource: corev1.SchemeGroupVersion.WithResource("secrets"), Namespaced: true}

// storage is a release's Secrets, in the format of Helm's Secrets driver. That
// driver would drop apply_method, and decodes every revision to find the newest.
type storage struct {
	place    Place
	shelf    shelf
	secrets  dynamic.ResourceInterface
	metadata metadata.ResourceInterface

	// newest and next follow the Secret of the revision numbered followed, and the one after it.
	watch        *live.Subscription
	newest, next *live.Handle
	followed     int
	// known describes the newest revision. It is nil if there is none, or if it must be read again.
	known *summary
}

// summary is what is kept of a record between actions: not its chart, and not its values.
type summary struct {
	revision   *Revision
	objects    Objects
	unreadable error
	seen       live.Record
}

func summarize(r *record) *summary {
	s := &summary{revision: r.revision()}
	s.objects, s.unreadable = r.parse()
	if s.revision.Owner.Name == "" {
		s.revision.Owner = ownerInManifests(s.objects.Manifests)
	}
	return s
}

// entry is what a Secret's metadata says of a revision.
type entry struct {
	version int
	status  string
	uid     types.UID
}

// history lists revisions, oldest first.
type history []entry

func (h history) newest() int {
	if len(h) == 0 {
		return 0
	}
	return h[len(h)-1].version
}

// lastDeployed returns the index of the newest deployed revision, or -1.
func (h history) lastDeployed() int {
	for i, e := range slices.Backward(h) {
		if e.status == Deployed {
			return i
		}
	}
	return -1
}

func newStorage(config Config, client dynamic.Interface, wake func()) (*storage, error) {
	s, err := unwatchedStorage(config, client)
	if err == nil {
		s.watch, s.followed = config.Watcher.Subscribe(config.Cluster, &health.Judge{}, false, wake), config.LikelyNewest
	}
	return s, err
}

// unwatchedStorage serves only for list, get and need.
func unwatchedStorage(config Config, client dynamic.Interface) (*storage, error) {
	metadataClient, err := config.Cluster.MetadataAs(config.User)
	if err != nil {
		return nil, err
	}
	return &storage{
		place: config.Place, shelf: shelf{config.Cluster, config.User, config.Place.StorageNamespace},
		secrets:  secrets.In(client, config.Place.StorageNamespace),
		metadata: metadataClient.Resource(secrets.GroupVersionResource).Namespace(config.Place.StorageNamespace),
	}, nil
}

func (s *storage) nameOf(version int) string {
	return fmt.Sprintf("sh.helm.release.v1.%s.v%d", s.place.Name, version)
}

func (s *storage) failure(doing string, version int, err error) error {
	return fmt.Errorf("%s the Secret %s/%s: %w", doing, s.place.StorageNamespace, s.nameOf(version), err)
}

// unchanged reports whether known still describes the newest revision.
func (s *storage) unchanged() bool {
	// The watch sees only what has the origin labels.
	if s.known == nil || s.known.revision.Owner.Name == "" || s.newest.Err() != nil {
		return false
	}
	now := s.newest.Latest()
	return now.UID == s.known.seen.UID && now.Content == s.known.seen.Content && s.next.Latest().Gone()
}

// follow watches a revision and the next. It is called before either is read or written.
func (s *storage) follow(ctx context.Context, version int) error {
	s.known = nil
	var handles [2]*live.Handle
	for i := range handles {
		var err error
		if handles[i], err = s.watch.Track(ctx, secrets, types.NamespacedName{Namespace: s.place.StorageNamespace, Name: s.nameOf(version + i)}, true); err != nil {
			return err
		}
	}
	s.watch.Sweep()
	s.newest, s.next, s.followed = handles[0], handles[1], version
	s.next.ObserveAbsent(s.next.Latest())
	return nil
}

// load reads the history, and the newest revision if there is one.
func (s *storage) load(ctx context.Context) (history, *record, error) {
	const attempts = 4
	version := s.followed
	for range attempts {
		if err := s.follow(ctx, version); err != nil {
			return nil, nil, err
		}
		all, err := s.list(ctx)
		if err != nil {
			return nil, nil, err
		}
		if version = all.newest(); version != s.followed {
			continue
		} else if version == 0 {
			return nil, nil, nil
		}
		if newest, err := s.get(ctx, version); err != nil || newest != nil {
			return all, newest, err
		}
	}
	return nil, nil, fmt.Errorf("something else keeps changing the release %s", s.place.Name)
}

func (s *storage) list(ctx context.Context) (history, error) {
	items, err := listings.list(ctx, s.shelf, s.metadata, s.place.Name)
	if err != nil {
		return nil, fmt.Errorf("listing the release's Secrets in %s: %w", s.place.StorageNamespace, err)
	}
	var all history
	for i := range items {
		item := &items[i]
		if item.Labels["name"] != s.place.Name {
			continue
		}
		if version, err := strconv.Atoi(item.Labels["version"]); err == nil && version > 0 && item.Name == s.nameOf(version) {
			all = append(all, entry{version, item.Labels["status"], item.UID})
		}
	}
	slices.SortFunc(all, func(a, b entry) int { return cmp.Compare(a.version, b.version) })
	return all, nil
}

// get returns nil for a revision that is not stored.
func (s *storage) get(ctx context.Context, version int) (*record, error) {
	secret, err := s.secrets.Get(ctx, s.nameOf(version), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil //nolint:nilnil // Absence is an answer.
	} else if err != nil {
		return nil, s.failure("reading", version, err)
	}
	r, err := decode(secret)
	if err != nil {
		return nil, s.failure("decoding", version, err)
	}
	r.Version, r.Labels = version, secret.GetLabels()
	s.saw(r, secret)
	return r, nil
}

func (s *storage) need(ctx context.Context, version int) (*record, error) {
	r, err := s.get(ctx, version)
	if r == nil && err == nil {
		err = fmt.Errorf("the release has no revision %d", version)
	}
	return r, err
}

// saw notes the Secret that a record was just read from or written to.
func (s *storage) saw(r *record, secret *unstructured.Unstructured) {
	if r.Version == s.followed && s.newest != nil {
		seen := s.newest.Observe(secret)
		s.known = summarize(r)
		s.known.seen = seen
	}
	delete(secret.Object, "data")
	r.secret = secret
}

// secretOf lays a record over the Secret that it has, and notes the time in the given label.
func (s *storage) secretOf(r *record, content []byte, timeLabel string) *unstructured.Unstructured {
	secret := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Secret", "type": "helm.sh/release.v1"}}
	if r.secret != nil {
		secret = r.secret.DeepCopy()
	} else {
		delete(r.Labels, "modifiedAt")
	}
	maps.Copy(r.Labels, map[string]string{
		"owner": "helm", "name": s.place.Name, "status": string(r.Info.Status), "version": strconv.Itoa(r.Version),
		timeLabel: strconv.FormatInt(time.Now().Unix(), 10),
	})
	secret.SetName(s.nameOf(r.Version))
	secret.SetLabels(r.Labels)
	secret.SetManagedFields(nil)
	secret.Object["data"] = map[string]any{"release": base64.StdEncoding.EncodeToString(content)}
	return secret
}

// create stores a new revision, given as encoded. Its name is the lock: of two actions at once, one fails here.
func (s *storage) create(ctx context.Context, r *record, content []byte) error {
	if err := s.follow(ctx, r.Version); err != nil {
		return err
	}
	// A write that was cut off would leave it unknown whether the revision exists.
	ctx, cancel := lasting(ctx)
	defer cancel()
	secret, err := s.secrets.Create(ctx, s.secretOf(r, content, "createdAt"), metav1.CreateOptions{})
	if err != nil {
		return s.failure("creating", r.Version, err)
	}
	// It is pending, so it is not worth a summary yet.
	delete(secret.Object, "data")
	r.secret = secret
	return nil
}

// update stores a changed revision, also after ctx has ended. With a resourceVersion, only if the Secret still has it.
func (s *storage) update(ctx context.Context, r *record, resourceVersion string) error {
	if r.Version == s.followed {
		s.known = nil
	}
	content, err := r.encode(0)
	if err != nil {
		return err
	}
	ctx, cancel := lasting(ctx)
	defer cancel()
	if r.Labels == nil {
		r.Labels = map[string]string{}
	}
	wanted := s.secretOf(r, content, "modifiedAt")
	wanted.SetResourceVersion(resourceVersion)
	for pause := 100 * time.Millisecond; ; pause *= 2 {
		secret, err := s.secrets.Update(ctx, wanted, metav1.UpdateOptions{})
		if err == nil {
			s.saw(r, secret)
			return nil
		}
		// Giving up at a hiccup would turn an action that succeeded into one that was interrupted.
		if !isTransient(err) || !sleep(ctx, pause) {
			return s.failure("updating", r.Version, err)
		}
	}
}

func (s *storage) delete(ctx context.Context, e entry) error {
	if e.version == s.followed {
		s.known = nil
	}
	err := s.secrets.Delete(ctx, s.nameOf(e.version), metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &e.uid}})
	if err != nil && !apierrors.IsNotFound(err) {
		return s.failure("deleting", e.version, err)
	}
	return nil
}

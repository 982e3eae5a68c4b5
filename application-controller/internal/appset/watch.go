package appset

import (
	"context"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/application-controller/internal/control"
	"github.com/winchcd/winch/internal/lifecycle"
)

// ownerIndex finds Applications by the UID of their ApplicationSet.
const ownerIndex = "applicationSet"

// topic is something other than its own Applications that a set reads.
type topic struct{ kind, name string }

var (
	clustersTopic = topic{kind: "clusters"}
	// credentialsTopic is read with every source, and anySourceTopic while a source's name is not yet known.
	credentialsTopic = topic{kind: "credentials"}
	anySourceTopic   = topic{kind: "sources"}
)

func sourceTopic(source argov1.SourceReference) topic { return topic{source.Kind, source.Name} }

func applicationTopic(key types.NamespacedName) topic {
	return topic{argov1.ApplicationKind, key.String()}
}

// statusTopic is any change to the Application that an object's labels name.
func statusTopic(owner types.NamespacedName) topic { return topic{"status", owner.String()} }

// interests records which sets hear of which topics.
type interests struct {
	mu     sync.Mutex
	topics map[types.NamespacedName]map[topic]bool
}

func (i *interests) set(key types.NamespacedName, t topic, hears bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.topics == nil {
		i.topics = map[types.NamespacedName]map[topic]bool{}
	}
	if i.topics[key] == nil {
		i.topics[key] = map[topic]bool{}
	}
	i.topics[key][t] = hears
}

// replace narrows a set's topics to some that it has already.
func (i *interests) replace(key types.NamespacedName, topics map[topic]bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if len(topics) == 0 {
		delete(i.topics, key)
		return
	}
	i.topics[key] = topics
}

func (i *interests) in(topics ...topic) (keys []types.NamespacedName) {
	i.mu.Lock()
	defer i.mu.Unlock()
	for key, heard := range i.topics {
		if slices.ContainsFunc(topics, func(t topic) bool { return heard[t] }) {
			keys = append(keys, key)
		}
	}
	return keys
}

// follow is called before a read, so that a change just after it is not missed.
func (r *run) follow(t topic) {
	r.topics[t] = true
	r.interests.set(r.key, t, true)
}

func (h *handler) watch(ctx context.Context, controller *lifecycle.Controller[*applicationSet]) error {
	wake := func(topics ...topic) {
		for _, key := range h.interests.in(topics...) {
			controller.Wake(key)
		}
	}
	h.provider.OnChange(func(source argov1.SourceReference) {
		if source == (argov1.SourceReference{}) {
			wake(credentialsTopic)
		} else {
			wake(sourceTopic(source), anySourceTopic)
		}
	})
	if err := h.namespace.OnChange(func(changed control.SecretType) {
		if changed == control.ClusterSecret {
			wake(clustersTopic)
		}
	}); err != nil {
		return err
	}
	if err := h.engine.GetFieldIndexer().IndexField(ctx, &application{}, ownerIndex, func(app client.Object) []string {
		if owner := owningSet(app); owner != nil {
			return []string{string(owner.UID)}
		}
		return nil
	}); err != nil {
		return err
	}
	if err := controller.Watch(&application{}, h.affectedByApplication); err != nil {
		return err
	}
	if err := controller.Watch(&argov1.AppProject{}, func(_ context.Context, before, after client.Object) []types.NamespacedName {
		if after == nil {
			after = before
		}
		return h.interests.in(topic{argov1.AppProjectKind, after.GetName()})
	}); err != nil {
		return err
	}
	return controller.Watch(&applicationSet{}, func(_ context.Context, before, after client.Object) []types.NamespacedName {
		if before == nil || after == nil ||
			(before.GetLabels()[meta.ShardLabel] == after.GetLabels()[meta.ShardLabel] && slices.Equal(before.GetFinalizers(), after.GetFinalizers())) {
			return nil
		}
		return []types.NamespacedName{client.ObjectKeyFromObject(after)}
	})
}

func owningSet(app metav1.Object) *metav1.OwnerReference {
	if owner := metav1.GetControllerOfNoCopy(app); owner != nil && owner.Kind == argov1.ApplicationSetKind {
		return owner
	}
	return nil
}

// affectedByApplication returns its owner, and the sets that want its name.
func (h *handler) affectedByApplication(_ context.Context, before, after client.Object) (keys []types.NamespacedName) {
	edited := before == nil || after == nil || !sameOutsideStatus(before, after)
	for _, app := range []client.Object{before, after} {
		if app == nil {
			continue
		}
		if owner := owningSet(app); owner != nil {
			keys = append(keys, types.NamespacedName{Namespace: app.GetNamespace(), Name: owner.Name})
		}
		if typed, ok := app.(*application); ok {
			keys = append(keys, h.interests.in(statusTopic(types.NamespacedName{Namespace: typed.Namespace, Name: typed.LabelValue()}))...)
		}
		if edited {
			keys = append(keys, h.interests.in(applicationTopic(client.ObjectKeyFromObject(app)))...)
		}
	}
	return keys
}

func sameOutsideStatus(a, b metav1.Object) bool {
	return a.GetUID() == b.GetUID() && a.GetGeneration() == b.GetGeneration() &&
		maps.Equal(a.GetLabels(), b.GetLabels()) && maps.Equal(a.GetAnnotations(), b.GetAnnotations()) &&
		slices.Equal(a.GetFinalizers(), b.GetFinalizers()) && equality.Semantic.DeepEqual(a.GetOwnerReferences(), b.GetOwnerReferences())
}

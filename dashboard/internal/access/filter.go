package access

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/winchcd/winch/dashboard/internal/catalog"
)

const concurrentReviews = 16

// Filter returns the entries that the user may get. It makes a few requests for each namespace, and none for an object that no rule names.
func (r *Rights) Filter(ctx context.Context, entries []*catalog.Entry) ([]*catalog.Entry, error) {
	byPlace := map[question][]int{}
	for i, e := range entries {
		place := question{verb: "get", resource: e.Kind.Resource.GroupResource(), namespace: e.Namespace}
		byPlace[place] = append(byPlace[place], i)
	}
	visible := make([]*catalog.Entry, len(entries))
	var reviews errgroup.Group
	reviews.SetLimit(concurrentReviews)
	for place, members := range byPlace {
		reviews.Go(func() error {
			all, names, err := r.reach(ctx, place)
			for _, i := range members {
				e := entries[i]
				allowed := all || r.byProject(View, e)
				if err == nil && !allowed && slices.Contains(names, e.Name) {
					place.name = e.Name
					allowed, err = r.recall(ctx, place)
				}
				if allowed {
					visible[i] = e
				}
			}
			return err
		})
	}
	if err := reviews.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(visible, func(e *catalog.Entry) bool { return e == nil }), nil
}

// reach says whether a verb is allowed throughout a namespace, and else which names are worth asking about.
// The namespace's rules only choose the questions: nothing is allowed on their word.
func (r *Rights) reach(ctx context.Context, place question) (all bool, names []string, err error) {
	if all, err = r.recall(ctx, question{verb: place.verb, resource: place.resource}); all || err != nil {
		return all, nil, err
	}
	rules, err := r.rules.get(place.namespace, func() (*authorizationv1.SubjectRulesReviewStatus, error) {
		review, err := r.reviews.SelfSubjectRulesReviews().Create(ctx,
			&authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: place.namespace}}, metav1.CreateOptions{})
		if err != nil {
			return nil, fmt.Errorf("asking the cluster what %s may do: %w", r.Name, err)
		}
		return &review.Status, nil
	})
	if err != nil {
		return false, nil, err
	}
	worthAsking := rules.Incomplete
	for _, rule := range rules.ResourceRules {
		if covers(rule, place.verb, place.resource) {
			worthAsking, names = worthAsking || len(rule.ResourceNames) == 0, append(names, rule.ResourceNames...)
		}
	}
	if worthAsking {
		all, err = r.recall(ctx, place)
	}
	return all, names, err
}

func covers(rule authorizationv1.ResourceRule, verb string, resource schema.GroupResource) bool {
	has := func(list []string, value string) bool {
		return slices.Contains(list, value) || slices.Contains(list, "*")
	}
	return has(rule.Verbs, verb) && has(rule.APIGroups, resource.Group) && has(rule.Resources, resource.Resource)
}

func (r *Rights) recall(ctx context.Context, q question) (bool, error) {
	return r.verdicts.get(q, func() (bool, error) { return r.May(ctx, q.verb, q.resource, q.namespace, q.name) })
}

// memo asks each question once, however many want the answer at a time. It keeps no failure.
type memo[K comparable, V any] struct{ answers sync.Map }

type answer[V any] struct {
	sync.Mutex
	value V
	known bool
}

func (m *memo[K, V]) get(key K, ask func() (V, error)) (V, error) {
	found, _ := m.answers.LoadOrStore(key, &answer[V]{})
	a := found.(*answer[V])
	a.Lock()
	defer a.Unlock()
	var err error
	if !a.known {
		a.value, err = ask()
		a.known = err == nil
	}
	return a.value, err
}

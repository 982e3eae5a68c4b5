// Package appset keeps the Applications of each ApplicationSet equal to what its generators yield.
package appset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/application-controller/internal/control"
	"github.com/winchcd/winch/application-controller/internal/generate"
	"github.com/winchcd/winch/application-controller/internal/pulls"
	"github.com/winchcd/winch/application-controller/internal/sources"
	"github.com/winchcd/winch/internal/applier"
	"github.com/winchcd/winch/internal/lifecycle"
)

// +kubebuilder:rbac:groups=argoproj.io,resources=applicationsets,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=argoproj.io,resources=applicationsets/status,verbs=patch
// +kubebuilder:rbac:groups=argoproj.io,resources=applicationsets/finalizers,verbs=update
// +kubebuilder:rbac:groups=argoproj.io,resources=applications,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=argoproj.io,resources=appprojects,verbs=get;list;watch

// staleRetry gives the cache time to catch up with a write that got in first.
const staleRetry = 100 * time.Millisecond

// errStale means that an object changed after the pass read it.
var errStale = errors.New("it has changed since it was read")

type (
	application    = argov1.Application
	applicationSet = argov1.ApplicationSet
)

// Options are the flags about ApplicationSets.
type Options struct{ generation generate.Options }

// BindFlags adds the options' flags.
func (o *Options) BindFlags(flags *pflag.FlagSet) { o.generation.BindFlags(flags) }

type handler struct {
	options   Options
	engine    *applier.Runtime
	namespace *control.Namespace
	provider  *sources.Provider
	pulls     *pulls.Lister
	interests interests

	mu       sync.Mutex
	memories map[types.NamespacedName]*memory
}

// memory is what is kept about a set between passes. Nothing in it is needed after a restart.
type memory struct {
	yield *yield
	// refreshing is when the refresh that is under way was asked for.
	refreshing time.Time
	deleting   doubt
	// written has the writes to Applications that the cache may not show yet.
	written map[string]*application
	// heard has the revision of each source of a rollout's Applications, and heardAt is when one last changed.
	heard   map[argov1.SourceReference]string
	heardAt time.Time
}

// run is one pass over a set.
type run struct {
	*handler
	*memory
	pass *lifecycle.Pass[*applicationSet]
	set  *applicationSet
	key  types.NamespacedName

	// children are the set's own Applications. None may be changed.
	children map[string]*application
	// topics are what the pass has read, and is to hear of.
	topics map[topic]bool
	// confirmed is true once the API server has shown that set is up to date.
	confirmed bool
	// news are the lines of the pass's event.
	news []string
	next time.Duration
}

// Setup adds the ApplicationSet controller to the engine's manager.
func Setup(ctx context.Context, engine *applier.Runtime, namespace *control.Namespace, provider *sources.Provider, options Options) error {
	h := &handler{
		options: options, engine: engine, namespace: namespace, provider: provider, pulls: pulls.New(namespace),
		memories: map[types.NamespacedName]*memory{},
	}
	controller, err := lifecycle.New(engine.Manager, func() *applicationSet { return &applicationSet{} }, h)
	if err != nil {
		return err
	}
	return h.watch(ctx, controller)
}

func (h *handler) Handles(object client.Object) bool {
	return h.namespace.Handles(object.GetNamespace())
}

func (h *handler) Annotations() []string { return []string{argov1.ApplicationSetRefreshAnnotation} }

func (h *handler) Forget(key types.NamespacedName) {
	h.interests.replace(key, nil)
	h.pulls.Forget(key)
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.memories, key)
}

func (h *handler) begin(pass *lifecycle.Pass[*applicationSet]) *run {
	key := client.ObjectKeyFromObject(pass.Object)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.memories[key] == nil {
		h.memories[key] = &memory{written: map[string]*application{}}
	}
	return &run{handler: h, memory: h.memories[key], pass: pass, set: pass.Object, key: key, topics: map[topic]bool{}}
}

func (r *run) end() {
	r.interests.replace(r.key, r.topics)
	r.announce()
}

// lookAgain asks for a pass after at most delay.
func (r *run) lookAgain(delay time.Duration) {
	if delay = max(delay, time.Millisecond); r.next == 0 || delay < r.next {
		r.next = delay
	}
}

func (h *handler) Reconcile(ctx context.Context, pass *lifecycle.Pass[*applicationSet]) (lifecycle.Outcome, error) {
	r := h.begin(pass)
	defer r.end()
	if err := r.findChildren(ctx); err != nil {
		return lifecycle.Outcome{}, err
	}
	generated, waiting, err := r.work(ctx)
	if errors.Is(err, errStale) {
		return lifecycle.Outcome{Postponed: true, RequeueAfter: staleRetry}, nil
	}
	r.listChildren()
	r.setConditions(generated, waiting, err)
	if err != nil {
		failure := lifecycle.AsFailure(err)
		if r.next > 0 && r.next < cmp.Or(failure.RetryAfter, r.engine.Options.RequeueDependency) {
			failure.RetryAfter = r.next
		}
		return lifecycle.Outcome{}, failure
	}
	return lifecycle.Outcome{
		Reason: meta.SucceededReason, Message: cmp.Or(waiting, fmt.Sprintf("Applications generated: %d", len(r.yield.applications))),
		InProgress: waiting != "", RequeueAfter: r.next,
	}, nil
}

// work says whether the generators yielded, and what the Applications still wait for.
func (r *run) work(ctx context.Context) (generated bool, waiting string, err error) {
	order, orderErr := parseStrategy(r.set.Spec.Strategy)
	rules, rulesErr := parseRules(r.set, order.rolling())
	if order.reverse && !slices.ContainsFunc(r.set.Finalizers, r.Finalizes) {
		r.pass.Afterwards(func(set *applicationSet) { controllerutil.AddFinalizer(set, argov1.ResourcesFinalizer) })
	}
	world := r.newWorld()
	err = r.generate(ctx, world)
	r.listSources(world, err == nil)
	r.endRefresh(world)
	if err != nil {
		return false, "", err
	}
	if err := cmp.Or(orderErr, rulesErr); err != nil {
		return true, "", lifecycle.Stall(argov1.InvalidSpecReason, err)
	}

	if r.namespace.Held {
		waiting, err = r.forecast(rules, world)
		return true, waiting, cmp.Or(err, world.doubt())
	}
	outcome, err := r.converge(ctx, rules, world)
	if err != nil {
		return true, "", err
	}
	if outcome.upToDate {
		r.set.Status.Winch.GeneratedFrom = world.revisions()
	}
	rollErr := r.roll(ctx, order, outcome.behind)
	if errors.Is(rollErr, errStale) {
		return true, "", rollErr
	}
	return true, outcome.waiting, cmp.Or(outcome.failure, world.doubt(), rollErr)
}

package reconciler

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/application-controller/internal/control"
	"github.com/winchcd/winch/internal/application"
	"github.com/winchcd/winch/internal/application/destination"
	"github.com/winchcd/winch/internal/application/project"
	"github.com/winchcd/winch/internal/apply"
	"github.com/winchcd/winch/internal/cluster"
	"github.com/winchcd/winch/internal/events"
	"github.com/winchcd/winch/internal/inventory"
	"github.com/winchcd/winch/internal/lifecycle"
)

// connection is an Application's hold on its cluster.
type connection struct {
	*cluster.Cluster
	identity [32]byte
	server   string
	release  func()
}

// target is an Application's applier, with what it was made from.
type target struct {
	*apply.Applier
	rules string
	// permit is replaced by each pass, because a change to the project leaves the verdicts true.
	permit func(inventory.ID) error
}

func (s *state) disconnect() {
	if s.target != nil {
		s.target.Close()
	}
	if s.connection != nil {
		s.connection.release()
	}
	s.target, s.connection = nil, nil
}

// prepare finds the project and the cluster. Its error means that nothing can be done, not even healing.
func (h *host) prepare(ctx context.Context) error {
	if h.app.Spec.SourceHydrator != nil {
		return lifecycle.Unsupported("spec.sourceHydrator")
	}
	if err := h.findCluster(ctx); err != nil {
		return err
	}
	if err := h.findProject(ctx); err != nil {
		return err
	}
	var err error
	if h.windows, err = h.project.Windows(h.app, h.cluster); err != nil {
		return h.fail(argov1.InvalidSpecReason, err)
	}
	if _, err := parseRetry(h.specRetry()); err != nil {
		return h.fail(argov1.InvalidSpecReason, fmt.Errorf("spec.syncPolicy.%w", err))
	}
	return h.connect(ctx)
}

func (h *host) findCluster(ctx context.Context) error {
	secrets, err := h.control.Secrets(ctx, control.ClusterSecret)
	if err == nil {
		h.cluster, err = destination.Find(secrets, h.app.Spec.Destination, h.app.Spec.ProjectName())
	}
	if err != nil {
		// Credentials that were withdrawn must not go on being used by watches.
		h.state.disconnect()
	}
	return h.fail(argov1.InvalidSpecReason, err)
}

func (h *host) findProject(ctx context.Context) (err error) {
	if h.project, err = project.Load(ctx, h.GetCache(), h.control.Name, h.app.Spec.ProjectName()); err != nil {
		return h.fail(argov1.InvalidSpecReason, err)
	}
	repositories, err := h.control.Secrets(ctx, control.RepositorySecret)
	if err != nil {
		return err
	}
	h.project = h.project.WithRepositories(repositories)
	return h.fail(argov1.NotPermittedReason, h.project.Admit(h.app, h.cluster))
}

// connect gives the state a target that fits the spec, and makes sure that the status is about its cluster.
func (h *host) connect(ctx context.Context) error {
	s, key, controller := h.state, h.key, h.controller
	if s.connection == nil || s.connection.identity != h.cluster.Connection || s.connection.server != h.cluster.Server {
		reached, release, err := destination.Connect(ctx, h.Runtime, h.cluster, func() { controller.Wake(key) })
		s.disconnect()
		if err != nil {
			return h.fail(argov1.InvalidSpecReason, err)
		}
		s.connection = &connection{reached, h.cluster.Connection, h.cluster.Server, release}
	}
	if err := s.connection.Reachable(ctx); err != nil {
		return h.fail(argov1.ClusterUnreachableReason, err)
	}
	if err := h.chooseTarget(ctx); err != nil {
		return err
	}
	status := &h.app.Status.Winch
	if status.Cluster != "" && status.Cluster != s.connection.ID {
		// A mistyped address must not cost the inventory.
		if _, err := s.connection.ResolveAny(ctx, schema.GroupVersionKind{Kind: "Namespace"}); err != nil {
			return h.fail(argov1.ClusterUnreachableReason, fmt.Errorf("spec.destination: %w", err))
		}
		if left := s.driver.Move(&status.Delivery); left > 0 {
			h.pass.Event(events.Event{Severity: events.Info, Reason: kustomizev1.PruneBlockedReason, Message: fmt.Sprintf(
				"%d objects were left in the previous cluster, because spec.destination now leads to another", left)})
		}
		status.LastAppliedRevision, status.Rollback = "", nil
		if state := h.app.Status.OperationState; state != nil && state.Phase == argov1.OperationRunning {
			state.Phase, state.Message, state.FinishedAt = argov1.OperationFailed, "spec.destination now leads to another cluster", new(metav1.Now().Rfc3339Copy())
		}
		h.distrust()
	}
	status.Cluster = s.connection.ID
	return nil
}

// chooseTarget keeps the present target, and all that it has verified, unless the identity or the rules changed.
func (h *host) chooseTarget(ctx context.Context) error {
	r, s, key := h.reconciler, h.state, h.key
	user, err := h.project.User(h.app, h.cluster)
	if err != nil {
		return h.fail(argov1.NotPermittedReason, err)
	}
	// Another cluster's Secret is its limit.
	if user == "" && h.cluster.IsLocal() {
		user = r.User(h.app.Namespace, "")
	}
	rules, err := application.NewRules(ctx, h.app, r.control.Name, h.pass.Refs)
	if err != nil {
		return h.fail(argov1.InvalidSpecReason, err)
	}
	if s.target == nil || s.target.User != user || s.target.rules != rules.Fingerprint {
		t, local := &target{rules: rules.Fingerprint}, h.cluster.IsLocal()
		rules.Policy.OverrideManagers = append(rules.Policy.OverrideManagers, r.Settings.OverrideManagers...)
		t.Applier, err = apply.New(r.Watcher, apply.Config{
			Cluster: s.connection.Cluster, User: user, Policy: rules.Policy, Judge: rules.Judge, Concurrency: r.Settings.Concurrency,
			Claims: r.claims, Taken: r.TakenFrom(argov1.ApplicationKind), Wake: func() { r.controller.Wake(key) },
			Permit: func(id inventory.ID) error { return t.permit(id) },
			Protected: func(id inventory.ID) string {
				if refusal := t.permit(id); refusal != nil {
					return refusal.Error()
				} else if local {
					return r.protected(key.Namespace, id)
				}
				return ""
			},
		})
		if err != nil {
			return h.fail(argov1.InvalidSpecReason, err)
		}
		if s.target != nil {
			s.target.Close()
		}
		s.target = t
	}
	allowed, cluster := h.project, h.cluster
	s.target.permit = func(id inventory.ID) error { return allowed.PermitObject(id, cluster) }
	return nil
}

// protected takes the namespace of the Application that would delete the object.
func (r *reconciler) protected(own string, id inventory.ID) string {
	switch {
	case id.IsNamespace() && id.Name == r.control.Name:
		return "it is the control namespace"
	case id.IsNamespace() && id.Name == own:
		return "the Application itself is in it"
	}
	return r.Protected(id)
}

// distrust drops what was rendered and verified, so that the pass starts from scratch.
func (h *host) distrust() {
	h.forgetRenders(h.state)
	h.state.target.Distrust()
}

package reconciler

import (
	"cmp"
	"context"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/applier"
	"github.com/winchcd/winch/internal/events"
	"github.com/winchcd/winch/internal/health"
	"github.com/winchcd/winch/internal/helm/release"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/plan"
)

// target is a HelmRelease's client, with what it was made from.
type target struct {
	*release.Client
	settings   settings
	disconnect func()
}

type settings struct {
	place       release.Place
	user        string
	remote      applier.Remote
	ignore      []meta.IgnoreRule
	healthRules []meta.HealthCheckExpr
}

func (s settings) equal(other settings) bool {
	return s.place == other.place && s.user == other.user && s.remote == other.remote &&
		reflect.DeepEqual(s.ignore, other.ignore) && reflect.DeepEqual(s.healthRules, other.healthRules)
}

func (t *target) close() {
	if t != nil {
		t.Close()
		t.disconnect()
	}
}

func keyOf(hr *helmRelease) types.NamespacedName { return client.ObjectKeyFromObject(hr) }

func driftDetectionOf(hr *helmRelease) helmv2.DriftDetection {
	return *cmp.Or(hr.Spec.DriftDetection, &helmv2.DriftDetection{})
}

// connect gives the state a target that fits, and makes sure that the status is about its cluster.
func (w *work) connect(ctx context.Context) error {
	if err := w.chooseTarget(ctx); err != nil {
		return err
	}
	status, reached := &w.hr.Status, w.state.target.Applier.Cluster
	if status.Cluster == "" || status.Cluster == reached.ID {
		status.Cluster = reached.ID
		return nil
	}
	// A mistyped address must not cost the history.
	if _, err := reached.ResolveAny(ctx, schema.GroupVersionKind{Kind: "Namespace"}); err != nil {
		return fmt.Errorf("spec.kubeConfig: %w", err)
	}
	if len(status.History) > 0 {
		w.pass.Event(events.Event{Severity: events.Info, Reason: helmv2.ReleaseConflictReason, Advisory: true, Message: fmt.Sprintf(
			"The release %s was left in the previous cluster, because spec.kubeConfig now leads to another", nameOf(status.History[0]))})
	}
	if len(status.Syncs) > 0 {
		status.SyncsElsewhere = status.Syncs[0].ID
	}
	w.forgetRelease()
	status.Cluster, status.Syncs, status.Rollback, status.LastAttemptedGeneration = reached.ID, nil, nil, 0
	return w.chooseTarget(ctx)
}

// chooseTarget keeps the present target, and all that it has verified, unless the release's place, the cluster, the identity or the rules changed.
func (w *work) chooseTarget(ctx context.Context) (err error) {
	hr, s := w.hr, w.state
	wanted := settings{place: release.CurrentPlace(hr), user: w.User(hr.Namespace, hr.Spec.ServiceAccountName)}
	// A deletion must not be held up by rules that do not compile.
	if hr.DeletionTimestamp.IsZero() {
		wanted.ignore, wanted.healthRules = driftDetectionOf(hr).Ignore, hr.Spec.HealthCheckExprs
	}
	if wanted.remote, err = w.FindRemote(ctx, w.pass.Refs, hr.Namespace, hr.Spec.KubeConfig); err != nil {
		return err
	}
	if s.target != nil && s.target.settings.equal(wanted) {
		if s.distrusted {
			s.target.Distrust()
			s.distrusted, s.preview = false, nil
		}
		return nil
	}

	key, controller := keyOf(hr), w.controller
	config := release.Config{
		User: wanted.user, Watcher: w.Watcher, Renderer: w.Renderer, Owner: key, Place: wanted.place,
		OverrideManagers: w.Settings.OverrideManagers, Concurrency: w.Settings.Concurrency,
		Wake: func() { controller.Wake(key) },
	}
	if len(hr.Status.History) > 0 {
		config.LikelyNewest = hr.Status.History[0].Version
	}
	if config.Judge, err = health.NewJudge(wanted.healthRules); err != nil {
		return lifecycle.Stall(meta.InvalidCELExpressionReason, err)
	}
	if config.Ignore, err = plan.ParseIgnore(wanted.ignore); err != nil {
		return lifecycle.Stall(meta.FailedReason, fmt.Errorf("spec.driftDetection: %w", err))
	}
	t := &target{settings: wanted}
	if config.Cluster, t.disconnect, err = w.Acquire(wanted.remote); err != nil {
		return err
	}
	config.Protected, config.Taken = w.protector(hr, config.Cluster, wanted.user), w.TakenFrom(helmv2.HelmReleaseKind)
	if t.Client, err = release.New(config); err != nil {
		t.disconnect()
		return err
	}
	s.target.close()
	s.target, s.distrusted, s.preview = t, false, nil
	return nil
}
